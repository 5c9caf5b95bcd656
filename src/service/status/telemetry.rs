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

use super::cautions::{About, Cautions};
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

/// The reason of a reading whose asset does not fit into memory.
pub const NO_MEMORY: &str = "no_memory";
const DROPPED_LABELS: [&str; 3] = ["overflow", "refused", "too_large"];

/// Shared by every thread of the service.
#[derive(Clone)]
pub struct Telemetry(Arc<Instruments>);

pub struct Instruments {
    pub registry: Registry,
    pub received: IntCounter,
    pub rejected: IntCounterVec,
    pub passed_over: IntCounterVec,
    pub sparkplug_lost: IntCounter,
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
    pub archive_bytes: IntGauge,
    pub archive_budget: IntGauge,
    pub archive_lost: IntCounter,
    pub memory_booked: Gauge,
    pub memory_budget: Gauge,
    pub assets_resting: IntGauge,
    pub cautions: Cautions,
    damaged: IntCounter,
    broker_dropped: IntCounter,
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
pub fn register<M: Collector + Clone + 'static>(
    registry: &Registry,
    metric: prometheus::Result<M>,
) -> M {
    let metric = metric.expect("a metric's name and labels are valid");
    registry.register(Box::new(metric.clone())).expect("a metric is registered once");
    metric
}

/// A metric's name, in the service's namespace, and its help.
pub fn opts(name: &str, help: &str) -> Opts {
    Opts::new(name, help).namespace("isowatch")
}

impl Telemetry {
    pub fn new() -> Self {
        let registry = Registry::new();
        let counter = |name, help| register(&registry, IntCounter::with_opts(opts(name, help)));
        let whole = |name, help| register(&registry, IntGauge::with_opts(opts(name, help)));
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
        let gauge = |name, help| register(&registry, Gauge::with_opts(opts(name, help)));
        let cautions = opts("caution", "1 while the service cannot keep one of its promises.");
        let instruments = Instruments {
            received: counter("messages_received_total", "Messages from the broker."),
            rejected: counters(
                "messages_rejected_total",
                "Messages that could not be read or were past a limit.",
                "reason",
                &[
                    Rejection::TooLarge.label(),
                    Rejection::TooManyAssets.label(),
                    Rejection::TooManyTags.label(),
                    NO_MEMORY,
                ],
            ),
            passed_over: counters(
                "messages_passed_over_total",
                "Messages that were understood and held nothing to score.",
                "reason",
                &[PassedOver::Retained.label()],
            ),
            sparkplug_lost: counter(
                "sparkplug_messages_lost_total",
                "Messages that a Sparkplug node's `seq` shows to be missing.",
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
            connected: whole("broker_connected", "1 while connected and subscribed."),
            lag: gauge("lag_seconds", "How long a message waits at the broker before it is read."),
            latency: histogram(
                "latency_seconds",
                "Time from reading a batch of messages to having its outputs ready to send.",
                1e-5,
            ),
            training: histogram("training_seconds", "Time to train one model.", 2.5e-4),
            state_saves: counter("state_saves_total", "Transactions written to the state folder."),
            state_errors: counter("state_errors_total", "Failed writes to the state folder."),
            state_writable: whole("state_writable", "1 unless the latest write failed."),
            archive_bytes: whole("archive_bytes", "The size of the archive's contents."),
            archive_budget: whole("archive_budget_bytes", "The most disk that the archive takes."),
            archive_lost: counter(
                "archive_readings_lost_total",
                "Readings that could not be archived.",
            ),
            memory_booked: gauge("memory_booked_bytes", "The memory that is booked for assets."),
            memory_budget: gauge("memory_budget_bytes", "Past this, new assets are refused."),
            assets_resting: whole(
                "resting_assets",
                "Assets that are in the store and not in memory.",
            ),
            cautions: Cautions::new(register(&registry, IntGaugeVec::new(cautions, &["about"]))),
            damaged: counter(
                "state_damaged_total",
                "Stored values and files that were found damaged.",
            ),
            broker_dropped: counter(
                "broker_dropped_total",
                "Messages that the broker is known to have dropped.",
            ),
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

    pub fn output_dropped(&self, reason: Dropped, about: &str, cause: &dyn Display) {
        self.dropped.with_label_values(&[DROPPED_LABELS[reason as usize]]).inc();
        if self.dropped_log[reason as usize].allows() {
            let detail = format!("the broker did not take an output for {about:?}: {cause}");
            match reason {
                Dropped::Overflow => tracing::warn!("{detail}"),
                _ => self.cautions.raise(About::OutputRefused, detail),
            }
        }
    }

    /// Reports that `what` was found damaged, and what is done about it.
    pub fn damaged(&self, what: &dyn Display, outcome: &str) {
        self.damaged.inc();
        tracing::error!("{what} is damaged; {outcome}");
        let count = self.damaged.get();
        let detail = format!(
            "damage in the state folder: {count} found and named in the log; check the disk"
        );
        self.cautions.raise(About::Damage, detail);
    }

    pub fn broker_dropped(&self, messages: u64, whose: &str) {
        self.broker_dropped.inc_by(messages);
        let detail = format!(
            "the broker has dropped {} or more messages {whose}",
            self.broker_dropped.get()
        );
        self.cautions.raise(About::MessagesDropped, detail);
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
