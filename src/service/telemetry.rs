//! The service's own counters, gauges and histograms. What is both counted and logged has one
//! method that does both.

use std::fmt::Display;
use std::ops::Deref;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use prometheus::core::Collector;
use prometheus::{
    Gauge, Histogram, HistogramOpts, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts,
    Registry, exponential_buckets,
};

use crate::engine::{AlarmKind, Transition, Turn};
use crate::ingest::{PassedOver, Rejection};

/// A message that could repeat for ever is logged once in this long.
const LOG_EVERY: Duration = Duration::from_secs(60);

/// Limits how often one message is logged.
#[derive(Default)]
pub struct Throttle(Mutex<Option<Instant>>);

impl Throttle {
    pub fn allows(&self) -> bool {
        let mut last = self.0.lock().expect("nothing panics under this lock");
        let allows = last.is_none_or(|last| last.elapsed() >= LOG_EVERY);
        if allows {
            *last = Some(Instant::now());
        }
        allows
    }
}

/// Why an output never reached the broker.
#[derive(Debug, Clone, Copy)]
pub enum Dropped {
    /// The outbox was full, and its reading came at QoS 0.
    Overflow,
    /// The broker would not take it.
    Refused,
    /// It is past the broker's size limit.
    TooLarge,
}

const DROPPED_LABELS: [&str; 3] = ["overflow", "refused", "too_large"];

/// Shared by every thread of the service.
#[derive(Clone)]
pub struct Telemetry(Arc<Instruments>);

pub struct Instruments {
    pub registry: Registry,
    pub received: IntCounter,
    pub rejected: IntCounterVec,
    pub passed_over: IntCounterVec,
    pub published: IntCounter,
    pub readings: IntCounter,
    pub anomalies: IntCounter,
    pub connections: IntCounter,
    pub connected: IntGauge,
    pub lag: Gauge,
    pub latency: Histogram,
    pub training: Histogram,
    pub state_saves: IntCounter,
    pub state_errors: IntCounter,
    pub state_writable: IntGauge,
    dropped: IntCounterVec,
    dropped_log: [Throttle; 3],
    calls: IntCounter,
    raised: IntCounterVec,
    commands: IntCounterVec,
    refused_log: Throttle,
}

impl Deref for Telemetry {
    type Target = Instruments;

    fn deref(&self) -> &Instruments {
        &self.0
    }
}

/// Adds a metric to `registry`.
fn register<M: Collector + Clone + 'static>(
    registry: &Registry,
    metric: prometheus::Result<M>,
) -> M {
    let metric = metric.expect("a metric's name and labels are valid");
    registry.register(Box::new(metric.clone())).expect("a metric is registered once");
    metric
}

/// A metric's name, in the service's namespace, and its help.
fn opts(name: &str, help: &str) -> Opts {
    Opts::new(name, help).namespace("isowatch")
}

impl Telemetry {
    pub fn new() -> Self {
        let registry = Registry::new();
        let counter = |name, help| register(&registry, IntCounter::with_opts(opts(name, help)));
        let flag = |name, help| register(&registry, IntGauge::with_opts(opts(name, help)));
        // A series that exists from the start lets `increase()` see its first step.
        let counters = |name, help, label, values: &[&str]| {
            let family = register(&registry, IntCounterVec::new(opts(name, help), &[label]));
            values.iter().for_each(|value| family.with_label_values(&[value]).reset());
            family
        };
        let histogram = |name, help, from| {
            let buckets = exponential_buckets(from, 2.5, 12).expect("the bounds are positive");
            let opts = HistogramOpts::from(opts(name, help)).buckets(buckets);
            register(&registry, Histogram::with_opts(opts))
        };
        let build = IntGaugeVec::new(opts("build_info", "The release, as a label."), &["version"]);
        register(&registry, build).with_label_values(&[env!("CARGO_PKG_VERSION")]).set(1);
        #[cfg(target_os = "linux")]
        registry
            .register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))
            .expect("a metric is registered once");
        let lag = opts("lag_seconds", "How long a message waits at the broker before it is read.");
        let instruments = Instruments {
            received: counter("messages_received_total", "Messages from the broker."),
            rejected: counters(
                "messages_rejected_total",
                "Messages that could not be read or were past a limit.",
                "reason",
                &[Rejection::TooLarge, Rejection::TooManyAssets, Rejection::TooManyTags]
                    .map(|rejection| rejection.label()),
            ),
            passed_over: counters(
                "messages_passed_over_total",
                "Messages that were understood and held nothing to score.",
                "reason",
                &[PassedOver::Retained.label()],
            ),
            published: counter("messages_published_total", "Messages that the broker took."),
            dropped: counters(
                "outputs_dropped_total",
                "Messages that never reached the broker.",
                "reason",
                &DROPPED_LABELS,
            ),
            readings: counter("readings_total", "Readings learned from or scored."),
            anomalies: counter("anomalies_total", "Readings that were flagged."),
            calls: counter("calls_total", "Alarms that reached high priority."),
            raised: counters(
                "alarms_raised_total",
                "Alarms that were raised.",
                "kind",
                &AlarmKind::ALL.map(AlarmKind::as_str),
            ),
            commands: counters(
                "commands_total",
                "Operators' commands.",
                "outcome",
                &["done", "refused"],
            ),
            connections: counter("broker_connections_total", "Connections made to the broker."),
            connected: flag("broker_connected", "1 while connected and subscribed."),
            lag: register(&registry, Gauge::with_opts(lag)),
            latency: histogram(
                "latency_seconds",
                "Time from reading a batch of messages to having its outputs ready to send.",
                1e-5,
            ),
            training: histogram("training_seconds", "Time to train one model.", 2.5e-4),
            state_saves: counter("state_saves_total", "Transactions written to the state folder."),
            state_errors: counter("state_errors_total", "Failed writes to the state folder."),
            state_writable: flag("state_writable", "1 unless the latest write failed."),
            dropped_log: Default::default(),
            refused_log: Throttle::default(),
            registry: registry.clone(),
        };
        instruments.state_writable.set(1);
        Self(Arc::new(instruments))
    }

    pub fn alarm_turned(&self, Transition { turn, alarm }: &Transition) {
        match turn {
            Turn::Raised | Turn::Lasted => {
                self.raised.with_label_values(&[alarm.kind.as_str()]).inc()
            }
            Turn::Called => self.calls.inc(),
            Turn::Cleared => {}
        }
    }

    pub fn output_dropped(&self, reason: Dropped, about: &str, cause: &str) {
        self.dropped.with_label_values(&[DROPPED_LABELS[reason as usize]]).inc();
        if self.dropped_log[reason as usize].allows() {
            tracing::warn!(?about, "the broker did not take an output: {cause}");
        }
    }

    pub fn command_done(&self, asset: &str, command: &str) {
        self.commands.with_label_values(&["done"]).inc();
        tracing::info!(?asset, ?command, "command carried out");
    }

    pub fn command_refused(&self, asset: &str, cause: &dyn Display) {
        self.commands.with_label_values(&["refused"]).inc();
        if self.refused_log.allows() {
            tracing::warn!(?asset, cause = ?cause.to_string(), "command refused");
        }
    }
}
