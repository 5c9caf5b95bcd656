//! What operators have changed while the service ran: settings, and names. Both are stored as JSON.

use serde::{Deserialize, Serialize};

use super::{Change, Error, Reader, Table};
use crate::config::Adjustment;
use crate::engine::{Name, Time};

/// An adjustment that was made by a command.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LiveChange {
    /// By this it is removed. Later changes have higher ones, and none is used twice.
    pub number: u64,
    /// When it was made.
    pub time: Time,
    /// Who made it, if they said.
    pub by: Option<String>,
    /// What they wrote.
    pub note: Option<String>,
    /// What it changes.
    pub adjustment: Adjustment,
}

impl LiveChange {
    /// The change that stores it.
    pub fn change(&self) -> Change {
        Change::json(Table::LiveChanges, format!("{:020}", self.number), self)
    }

    /// As a table to add to the settings file, under a comment on its making.
    pub fn to_toml(&self) -> String {
        let by = self.by.as_ref().map(|by| format!(", by {by}")).unwrap_or_default();
        let note = self.note.as_ref().map(|note| format!(": {note}")).unwrap_or_default();
        let time = jiff::Timestamp::from(self.time);
        let comment = format!("Change {}, {time:.0}{by}{note}", self.number);
        format!("# {}\n{}", comment.replace(char::is_control, " "), self.adjustment.to_toml())
    }
}

/// The names under which an asset's readings were archived.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lineage {
    /// The asset's names, each with the first and last microsecond in which it meant this asset.
    pub names: Vec<(Name, [i64; 2])>,
    /// The renamings of its tags, oldest first.
    pub tags: Vec<FormerTag>,
}

/// A name that a tag once had.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FormerTag {
    /// That name.
    pub from: Name,
    /// The name that it got next.
    pub to: Name,
    /// The time of its last reading under the former name, or later.
    pub until: Time,
}

impl Lineage {
    /// That of an asset which has had only this name, since this microsecond.
    pub fn since(asset: &str, since: i64) -> Self {
        Self { names: vec![(asset.into(), [since, i64::MAX])], tags: Vec::new() }
    }

    /// Adds the past of an asset that became this one at `until`.
    pub fn absorb(&mut self, former: Self, until: Time) {
        let end =
            |(name, [first, last]): (Name, [i64; 2])| (name, [first, last.min(until.micros())]);
        self.names.extend(former.names.into_iter().map(end));
        self.tags.splice(..0, former.tags);
    }

    /// The change that stores it.
    pub fn change(&self, asset: &str) -> Change {
        Change::json(Table::Lineages, asset, self)
    }
}

impl Reader {
    /// The live changes, oldest first.
    pub fn live_changes(&self) -> Result<Vec<LiveChange>, Error> {
        let keys = self.keys(Table::LiveChanges)?;
        keys.iter().filter_map(|key| self.json(Table::LiveChanges, key).transpose()).collect()
    }

    /// An asset's lineage.
    pub fn lineage(&self, asset: &str) -> Result<Lineage, Error> {
        Ok(self.json(Table::Lineages, asset)?.unwrap_or_else(|| Lineage::since(asset, i64::MIN)))
    }
}
