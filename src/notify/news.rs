//! The things that there are to tell.

use serde::{Deserialize, Serialize};

use crate::engine::{Alarm, AlarmKind, Name, Time};

/// What a piece of news is about. A message lists subjects in this order.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Broker,
    Store,
    Outage,
    /// An asset's fault, by the id of its first alarm.
    Alarm(Name, u64),
    Digest,
    Test,
}

impl Subject {
    pub fn asset(&self) -> Option<&Name> {
        match self {
            Self::Alarm(asset, _) => Some(asset),
            _ => None,
        }
    }

    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Broker => "broker",
            Self::Store => "store",
            Self::Outage => "outage",
            Self::Alarm(..) => "alarm",
            Self::Digest => "digest",
            Self::Test => "test",
        }
    }
}

/// What has happened to a subject, from the most pressing to the least.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Called,
    Worse,
    Reminder,
    /// It cleared while its call was still waiting to be sent.
    Passed,
    Cleared,
    /// A digest or a test.
    Report,
}

impl Event {
    /// Whether someone is asked to act.
    pub fn is_urgent(self) -> bool {
        self <= Self::Reminder
    }
}

/// What is known of a subject.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    pub alarm: Option<AlarmFacts>,
    /// When it began and ended. For an alarm, those are the asset's own times.
    pub since: Time,
    pub ended: Option<Time>,
    /// What is wrong, and then any remarks.
    pub details: Vec<String>,
}

/// The latest alarm of a fault.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AlarmFacts {
    pub id: u64,
    pub kind: AlarmKind,
    pub cause: Option<Name>,
}

impl Facts {
    pub fn new(since: Time, details: Vec<String>) -> Self {
        Self { alarm: None, since, ended: None, details }
    }

    pub fn of(alarm: &Alarm) -> Self {
        let mut details = vec![alarm.explanation.summary.clone()];
        details.extend(alarm.resembles.iter().map(|fault| format!("It resembles \"{fault}\".")));
        let facts = AlarmFacts { id: alarm.id, kind: alarm.kind, cause: alarm.cause.clone() };
        Self { alarm: Some(facts), ..Self::new(alarm.since, details) }
    }
}

/// One thing to tell.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct News {
    /// Unique on its route, and the same in each attempt to send it.
    pub number: i64,
    /// When it was queued.
    pub time: Time,
    pub subject: Subject,
    pub event: Event,
    pub facts: Facts,
    /// The mailboxes that have deferred it, if the others have it, and when they last did.
    pub only_for: Vec<String>,
    pub deferred_at: Option<Time>,
}

impl News {
    pub fn new(number: i64, time: Time, subject: Subject, event: Event, facts: Facts) -> Self {
        Self { number, time, subject, event, facts, only_for: Vec::new(), deferred_at: None }
    }

    pub fn is_deferred(&self) -> bool {
        self.deferred_at.is_some()
    }
}
