//! The store's tables, which share one table of SQLite.

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, params};
use serde::Serialize;

use super::seal::{self, Heading};
use crate::engine::{Name, Time};

/// The columns before `sealed` repeat its heading, so that rows can be selected.
pub(super) const SCHEMA: &str = "\
CREATE TABLE entries (id INTEGER PRIMARY KEY, kind, key, asset, first, last, marks, sealed);
CREATE UNIQUE INDEX by_key ON entries (kind, key);
CREATE INDEX by_asset ON entries (kind, asset, key) WHERE asset IS NOT NULL;
CREATE INDEX by_marks ON entries (first, last, marks, asset) WHERE marks IS NOT NULL";

/// A table of the store. Keys are text and values are bytes. The numbers are stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Table {
    /// By asset: [`Engine::save`](crate::engine::Engine::save).
    Learning = 0,
    /// By asset, for those that have had an alarm: [`Engine::save_alarms`](crate::engine::Engine::save_alarms).
    Alarms = 1,
    /// Assets that have left, and whose retained topic is yet to be cleared.
    Forgotten = 2,
    /// Recent commands, by which repeats are known.
    Commands = 3,
    /// The newest [`Record`](super::Record)s.
    History = 4,
    /// The newest [`Label`](super::Label)s.
    Labels = 5,
    /// Single values of the service.
    Service = 6,
    /// The newest [`AlarmRecord`](super::AlarmRecord)s.
    AlarmRecords = 7,
    /// By asset, for those that are out of memory: a [`Rest`](super::Rest).
    Resting = 8,
    /// The newest values that were found damaged, as they were found.
    SetAside = 9,
    /// By route: what it has been told, and what waits for it.
    Notifications = 12,
    /// The [`LiveChange`](super::LiveChange)s.
    LiveChanges = 20,
    /// By asset, for those that have been renamed or had a tag renamed: a [`Lineage`](super::Lineage).
    Lineages = 21,
}

/// The most entries that some tables keep, dropping the lowest keys. Other limits bound the rest.
const CAPACITIES: [(Table, i64); 4] = [
    (Table::History, 200_000),
    (Table::Labels, 100_000),
    (Table::AlarmRecords, 100_000),
    (Table::SetAside, 100),
];

/// The tables whose entries mean something by being there, and are soon deleted. A copy that is
/// found loose in a damaged file is most likely outdated.
pub(super) const FLEETING: [Table; 4] =
    [Table::Forgotten, Table::Commands, Table::Resting, Table::Notifications];

/// A value to store or to delete.
#[derive(Debug)]
pub struct Change {
    /// The table.
    pub table: Table,
    /// The key.
    pub key: Name,
    /// The value; `None` deletes.
    pub value: Option<Vec<u8>>,
    asset: Option<Name>,
    span: Option<[i64; 2]>,
    marks: Option<u8>,
}

impl Change {
    /// The change that stores `value`, or with none, deletes.
    pub fn new(table: Table, key: impl Into<Name>, value: Option<Vec<u8>>) -> Self {
        Self { table, key: key.into(), value, asset: None, span: None, marks: None }
    }

    /// The change that stores `value` as JSON.
    pub fn json(table: Table, key: impl Into<Name>, value: &impl Serialize) -> Self {
        Self::new(table, key, Some(serde_json::to_vec(value).expect("a record is plain data")))
    }

    /// The change that deletes what this one stores.
    #[must_use]
    pub fn deletion(self) -> Self {
        Self::new(self.table, self.key, None)
    }

    /// Lets a [`Selection`](super::Selection) find the value. With no `last` time, it still goes on.
    pub(super) fn about(self, asset: Option<&Name>, first: Time, last: Option<Time>) -> Self {
        let last = last.map_or(i64::MAX, |last| last.max(first).micros());
        Self { asset: asset.cloned(), span: Some([first.micros(), last]), ..self }
    }

    /// Lets the value be listed by these marks too.
    pub(super) fn marked(self, marks: u8) -> Self {
        Self { marks: Some(marks), ..self }
    }

    pub(super) fn apply(&self, connection: &Connection, written: Time) -> Result<()> {
        let (kind, key) = (self.table as u8, &*self.key);
        let Some(value) = &self.value else {
            let delete = "DELETE FROM entries WHERE kind = ? AND key = ?";
            connection.prepare_cached(delete)?.execute(params![kind, key])?;
            return Ok(());
        };
        let (asset, written) = (self.asset.as_deref(), written.micros());
        put(
            connection,
            &Heading { kind, key, asset, span: self.span, marks: self.marks, written },
            value,
        )
    }
}

fn put(connection: &Connection, heading: &Heading<'_>, value: &[u8]) -> Result<()> {
    let mut insert = connection.prepare_cached(
        "INSERT INTO entries (kind, key, asset, first, last, marks, sealed)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
         ON CONFLICT (kind, key) DO UPDATE
         SET asset = ?3, first = ?4, last = ?5, marks = ?6, sealed = ?7",
    )?;
    let [first, last] = [0, 1].map(|end| heading.span.map(|span| span[end]));
    let sealed = seal::seal(heading, value);
    let Heading { kind, key, asset, marks, .. } = heading;
    insert.execute(params![kind, key, asset, first, last, marks, sealed])?;
    Ok(())
}

/// Stores a salvaged value, unless a newer copy of it is there.
pub(super) fn keep_newest(
    connection: &Connection,
    heading: &Heading<'_>,
    value: &[u8],
) -> Result<()> {
    let stored = sealed(connection, heading.kind, heading.key)?;
    let stored = stored.as_deref().and_then(seal::unseal);
    if stored.is_some_and(|(stored, _)| stored.written >= heading.written) {
        return Ok(());
    }
    put(connection, heading, value)
}

/// An entry as it is stored.
pub(super) fn sealed(connection: &Connection, kind: u8, key: &str) -> Result<Option<Vec<u8>>> {
    let select = "SELECT CAST(ifnull(sealed, '') AS BLOB) FROM entries WHERE kind = ? AND key = ?";
    let mut select = connection.prepare_cached(select)?;
    Ok(select.query_row(params![kind, key], |row| row.get(0)).optional()?)
}

/// Drops what is past each table's capacity.
pub(super) fn trim(connection: &Connection) -> Result<()> {
    let mut delete = connection.prepare_cached(
        "DELETE FROM entries WHERE kind = ?1 AND key <=
         (SELECT key FROM entries WHERE kind = ?1 ORDER BY key DESC LIMIT 1 OFFSET ?2)",
    )?;
    for (table, capacity) in CAPACITIES {
        delete.execute(params![table as u8, capacity])?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::Store;

    #[test]
    fn a_table_with_a_capacity_keeps_its_newest() {
        let folder = tempfile::tempdir().unwrap();
        let mut store = Store::open(&folder).unwrap();
        let entry = |n| Change::json(Table::SetAside, format!("{n:06}"), &n);
        store.write(&(0..1_005).map(entry).collect::<Vec<_>>()).unwrap();
        let kept = store.entries(Table::SetAside).unwrap();
        assert_eq!((kept.len(), &*kept[0].0), (100, "000905"));
    }
}
