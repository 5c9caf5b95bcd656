//! What keeps the service from its promises. Each is logged, shown on the page and a metric.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use prometheus::IntGaugeVec;
use serde::Serialize;

use super::telemetry::Throttle;

/// A caution about something that has happened, and is not a state, is shown for this long.
const SHOWN_FOR: Duration = Duration::from_secs(86_400);

/// What a caution is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum About {
    /// The broker delivers at QoS 0.
    BrokerQos,
    /// The broker keeps the session for less long than was asked.
    BrokerExpiry,
    /// The broker retains nothing.
    BrokerRetain,
    /// The broker had forgotten the session.
    SessionLost,
    /// The broker has dropped messages.
    MessagesDropped,
    /// The broker has not taken an output.
    OutputRefused,
    /// Another client uses the same id.
    SharedId,
    /// None of the plant's messages has arrived.
    NothingHeard,
    /// The settings file is not what the service runs with.
    Settings,
    /// Something stored was damaged.
    Damage,
    /// Assets were refused for want of memory.
    Memory,
    /// The archive cannot be written.
    Archive,
    /// A route's messages do not get through.
    Notifications,
}

const LABELS: [&str; 13] = [
    "broker_qos",
    "broker_expiry",
    "broker_retain",
    "session_lost",
    "messages_dropped",
    "output_refused",
    "shared_id",
    "nothing_heard",
    "settings",
    "damage",
    "memory",
    "archive",
    "notifications",
];

impl About {
    fn is_event(self) -> bool {
        matches!(
            self,
            Self::SessionLost
                | Self::MessagesDropped
                | Self::OutputRefused
                | Self::Damage
                | Self::Memory
        )
    }
}

/// Something that an operator should know of the service itself.
#[derive(Debug, Clone, Serialize)]
pub struct Caution {
    /// What it is about, as in the metric's label.
    pub about: &'static str,
    /// What is wrong, with its cure if there is one.
    pub detail: String,
}

/// The cautions that stand, each with the time when it was last raised.
pub struct Cautions {
    standing: Mutex<BTreeMap<About, (String, Instant)>>,
    logs: [Throttle; LABELS.len()],
    gauges: IntGaugeVec,
}

impl Cautions {
    pub fn new(gauges: IntGaugeVec) -> Self {
        Self { standing: Mutex::default(), logs: Default::default(), gauges }
    }

    pub fn raise(&self, about: About, detail: String) {
        if self.logs[about as usize].allows() {
            tracing::warn!("{detail}");
        }
        self.standing().insert(about, (detail, Instant::now()));
    }

    /// Raises a caution if there is a `detail`, and otherwise withdraws it.
    pub fn set(&self, about: About, detail: Option<String>) {
        match detail {
            Some(detail) => self.raise(about, detail),
            None => drop(self.standing().remove(&about)),
        }
    }

    /// Those that stand. This also brings the metric up to date.
    pub fn list(&self) -> Vec<Caution> {
        let mut standing = self.standing();
        standing.retain(|about, (_, raised)| !about.is_event() || raised.elapsed() < SHOWN_FOR);
        let caution = |(&about, (detail, _)): (&About, &(String, Instant))| Caution {
            about: LABELS[about as usize],
            detail: detail.clone(),
        };
        let cautions: Vec<Caution> = standing.iter().map(caution).collect();
        for label in LABELS {
            let stands = cautions.iter().any(|caution| caution.about == label);
            self.gauges.with_label_values(&[label]).set(stands.into());
        }
        cautions
    }

    fn standing(&self) -> MutexGuard<'_, BTreeMap<About, (String, Instant)>> {
        self.standing.lock().expect("nothing panics under this lock")
    }
}
