//! One route at work: its rules, the thread that sends its message, and its metrics.

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use prometheus::{IntCounterVec, IntGaugeVec, Registry};

use crate::engine::{Name, Time};
use crate::notify::{Dispatcher, Failure, Retry, Route, Sender, Wording};
use crate::service::status::telemetry::{opts, register};
use crate::service::storage::Keeper;
use crate::state::Table;

const SENT: &str = "sent";
const FAILED: &str = "failed";

/// The metrics of all routes.
#[derive(Clone)]
pub struct Meters {
    attempts: IntCounterVec,
    dropped: IntCounterVec,
    waiting: IntGaugeVec,
}

impl Meters {
    pub fn new(registry: &Registry) -> Self {
        let attempts = opts("notifications_total", "Attempts to send a message by a route.");
        let dropped = opts("notifications_dropped_total", "News that was dropped unsent.");
        let waiting = opts("notifications_waiting", "News that is yet to be sent.");
        Self {
            attempts: register(registry, IntCounterVec::new(attempts, &["route", "outcome"])),
            dropped: register(registry, IntCounterVec::new(dropped, &["route"])),
            waiting: register(registry, IntGaugeVec::new(waiting, &["route"])),
        }
    }
}

pub struct Line {
    name: String,
    pub dispatcher: Dispatcher,
    wording: Wording,
    sender: Arc<Sender>,
    sending: Option<JoinHandle<Result<(), Failure>>>,
    /// What is wrong, until a message gets through.
    pub trouble: Option<String>,
    meters: Meters,
}

impl Line {
    pub fn new(Route { name, rules, wording, sender }: Route, meters: Meters) -> Self {
        // A series that exists from the start lets `increase()` see its first step.
        for outcome in [SENT, FAILED] {
            meters.attempts.with_label_values(&[&*name, outcome]).reset();
        }
        let dispatcher = Dispatcher::new(rules);
        Self { name, dispatcher, wording, sender, sending: None, trouble: None, meters }
    }

    /// The same line, with the settings of `route`.
    pub fn with(mut self, Route { rules, wording, sender, .. }: Route) -> Self {
        self.dispatcher.set_rules(rules);
        Self { wording, sender, trouble: None, ..self }
    }

    /// Deletes what is stored of it, and its series.
    pub fn close(mut self, keeper: &mut Keeper) {
        self.dispatcher.clear();
        self.save(keeper);
        let Meters { attempts, dropped, waiting } = &self.meters;
        for outcome in [SENT, FAILED] {
            let _ = attempts.remove_label_values(&[&*self.name, outcome]);
        }
        let _ = dropped.remove_label_values(&[&self.name]);
        let _ = waiting.remove_label_values(&[&self.name]);
    }

    /// Stages what has changed. In the store, its keys start with its name and a slash.
    pub fn save(&mut self, keeper: &mut Keeper) {
        for (row, value) in self.dispatcher.take_changes() {
            keeper.stage(Table::Notifications, &format!("{}/{row}", self.name).into(), value);
        }
    }

    pub fn is_sending(&self) -> bool {
        self.sending.is_some()
    }

    /// Starts the next message, if one is due.
    pub fn send(&mut self, instance: &Name, now: Time) {
        let Some(batch) = self.dispatcher.poll_news(now) else { return };
        let (sender, wording) = (self.sender.clone(), self.wording.clone());
        let instance = instance.clone();
        let send = move || sender.send(&wording.message(&instance, &batch));
        match thread::Builder::new().name("notifying".into()).spawn(send) {
            Ok(thread) => self.sending = Some(thread),
            Err(error) => self.conclude(Err(Failure::new(error.to_string())), now),
        }
    }

    /// Takes the outcome of the message that is under way, if it has one.
    pub fn collect(&mut self, now: Time) {
        if let Some(thread) = self.sending.take_if(|thread| thread.is_finished()) {
            let panicked = |_| Err(Failure::new("sending failed unexpectedly"));
            self.conclude(thread.join().unwrap_or_else(panicked), now);
        }
    }

    fn conclude(&mut self, sent: Result<(), Failure>, now: Time) {
        let (outcome, retry) = match &sent {
            Ok(()) => {
                tracing::info!(route = self.name, "notification sent");
                (SENT, Retry::Never)
            }
            Err(Failure { cause, retry }) => {
                tracing::warn!(route = self.name, "notification failed: {cause}");
                (FAILED, retry.clone())
            }
        };
        self.meters.attempts.with_label_values(&[&*self.name, outcome]).inc();
        self.dispatcher.handle_outcome(retry, now);
        self.trouble = sent.err().map(|failure| failure.cause);
    }

    /// Brings the metrics of its queue up to date.
    pub fn measure(&mut self) {
        let dropped = self.dispatcher.take_dropped();
        if dropped > 0 {
            self.trouble.get_or_insert_with(|| "its queue is full, so news is dropped".to_owned());
        }
        self.meters.dropped.with_label_values(&[&self.name]).inc_by(dropped);
        self.meters.waiting.with_label_values(&[&self.name]).set(self.dispatcher.waiting() as i64);
    }
}
