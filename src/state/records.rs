//! What is kept for people to read: the history, and operators' feedback. Both are stored as JSON.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Change, Error, Store, Table};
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
        Change::json(Table::History, &format!("{:020}", self.number), self)
    }

    /// The history in the folder `dir`, oldest first, whether or not the service is running.
    pub fn read_all(dir: &Path) -> Result<Vec<Self>, Error> {
        parse_all(dir, Store::peek(dir, Table::History)?)
    }
}

/// An operator's judgement of one alarm. It outlives the asset.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Label {
    /// The asset.
    pub asset: Name,
    /// The judgement.
    #[serde(flatten)]
    pub feedback: Feedback,
}

impl Label {
    /// The change that stores it, in place of any earlier judgement of the same alarm.
    pub fn change(&self) -> Change {
        Change::json(
            Table::Labels,
            &format!("{:020} {}", self.feedback.start.micros(), self.asset),
            self,
        )
    }

    /// The labels in the folder `dir`, oldest first, whether or not the service is running.
    pub fn read_all(dir: &Path) -> Result<Vec<Self>, Error> {
        parse_all(dir, Store::peek(dir, Table::Labels)?)
    }
}

impl Store {
    /// The history, oldest first.
    pub fn history(&self) -> Result<Vec<Record>, Error> {
        parse_all(self.dir(), self.entries(Table::History)?)
    }

    /// One of the service's single values.
    pub fn value(&self, key: &str) -> Result<Option<Vec<u8>>, Error> {
        let mut entries = self.entries(Table::Service)?.into_iter();
        Ok(entries.find(|(name, _)| **name == *key).map(|(_, value)| value))
    }

    /// One of the service's single values that is kept as JSON, or its default.
    pub fn json<T: DeserializeOwned + Default>(&self, key: &str) -> Result<T, Error> {
        self.value(key)?.map_or_else(|| Ok(T::default()), |value| parse(self.dir(), &value))
    }
}

impl Change {
    /// The change that stores `value` as JSON.
    pub fn json(table: Table, key: &str, value: &impl Serialize) -> Self {
        let value = serde_json::to_vec(value).expect("a record is plain data");
        Self { table, key: key.into(), value: Some(value) }
    }
}

fn parse<T: DeserializeOwned>(dir: &Path, value: &[u8]) -> Result<T, Error> {
    serde_json::from_slice(value).map_err(|cause| Error::Damaged(dir.to_owned(), cause.to_string()))
}

fn parse_all<T: DeserializeOwned>(
    dir: &Path,
    entries: Vec<(Name, Vec<u8>)>,
) -> Result<Vec<T>, Error> {
    entries.iter().map(|(_, value)| parse(dir, value)).collect()
}
