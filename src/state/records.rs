//! What is kept for people to read: the history, and operators' feedback. Both are stored as JSON.

use serde::{Deserialize, Serialize};

use super::{Change, Error, Reader, Selection, Table};
use crate::engine::{AlarmKind, Feedback, Name, Priority, Time};

/// One line of the history.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// Its place in the history, counted from 0.
    pub number: u64,
    /// When it happened: for an alarm in the asset's time, otherwise by the service's clock.
    pub time: Time,
    /// The asset; `None` for an outage.
    pub asset: Option<Name>,
    /// What happened.
    pub event: Happening,
    /// The kind of alarm that it is about.
    pub kind: Option<AlarmKind>,
    /// That alarm's id, or a known pattern's.
    #[serde(default)]
    pub alarm: Option<u64>,
    /// That alarm's priority at the time.
    #[serde(default)]
    pub priority: Option<Priority>,
    /// The alarm's explanation, or the command and what came of it.
    pub detail: String,
}

/// What a [`Record`] is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Happening {
    /// An alarm was raised.
    Raised,
    /// An alarm reached high priority.
    Called,
    /// A pattern was admitted as normal.
    Admitted,
    /// An alarm cleared.
    Cleared,
    /// A command was carried out.
    Command,
    /// A command was refused.
    Refused,
    /// An outage began, changed or ended.
    Outage,
    /// An asset that had long been gone left memory, or came back.
    Rest,
}

impl Happening {
    /// The word as users read it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Raised => "raised",
            Self::Called => "called",
            Self::Admitted => "admitted",
            Self::Cleared => "cleared",
            Self::Command => "command",
            Self::Refused => "refused",
            Self::Outage => "outage",
            Self::Rest => "rest",
        }
    }
}

impl Record {
    /// A record that is about no single alarm, and has no number yet.
    pub fn new(time: Time, asset: Option<Name>, event: Happening, detail: String) -> Self {
        Self { number: 0, time, asset, event, kind: None, alarm: None, priority: None, detail }
    }

    /// The change that stores it.
    pub fn change(&self) -> Change {
        let change = Change::json(Table::History, format!("{:020}", self.number), self);
        change.about(self.asset.as_ref(), self.time, Some(self.time))
    }
}

/// An operator's judgement of one alarm. It outlives the asset.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Label {
    /// The asset.
    pub asset: Name,
    /// The alarm's id, which a label of release 0.1.0 lacks.
    #[serde(default)]
    pub alarm: Option<u64>,
    /// The judgement.
    #[serde(flatten)]
    pub feedback: Feedback,
}

impl Label {
    /// The change that stores it, in place of any earlier judgement of the same alarm.
    pub fn change(&self) -> Change {
        let Feedback { start, end, .. } = self.feedback;
        let change = Change::json(Table::Labels, Self::key(&self.asset, self.alarm, start), self);
        change.about(Some(&self.asset), start, Some(end))
    }

    /// The change that deletes the judgement of the alarm that was raised at `start`.
    pub fn withdrawal(asset: &str, alarm: Option<u64>, start: Time) -> Change {
        Change::new(Table::Labels, Self::key(asset, alarm, start), None)
    }

    fn key(asset: &str, alarm: Option<u64>, start: Time) -> String {
        let id = alarm.map(|id| format!("#{id}")).unwrap_or_default();
        format!("{:020}{id} {asset}", start.micros())
    }
}

/// An asset that is in the store, and not in memory.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Rest {
    /// When it left memory.
    pub since: Time,
    /// How many tags it has, which tells the memory that it needs.
    pub tags: usize,
}

impl Reader {
    /// The history, newest first.
    pub fn history(&self, selection: &Selection) -> Result<Vec<Record>, Error> {
        self.select(Table::History, selection)
    }

    /// The labels, newest first.
    pub fn labels(&self, selection: &Selection) -> Result<Vec<Label>, Error> {
        self.select(Table::Labels, selection)
    }
}
