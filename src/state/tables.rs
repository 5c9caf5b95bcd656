//! Tables of bytes in redb.

use redb::{Database, ReadableDatabase, ReadableTable, ReadableTableMetadata, TableDefinition};

use crate::engine::Name;

/// Values are stored in numbered parts of this size. redb rounds a value up to a power of two, and a
/// part with its key nearly fills one, so this takes 40% less disk than a whole asset would.
const PART_BYTES: usize = 16_000;

/// A table of the store. Keys are text and values are bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Table {
    /// By asset: [`Engine::save`].
    Learning,
    /// By asset, for those with a retained alarm topic: [`Engine::save_alarms`].
    Alarms,
    /// Forgotten assets whose retained topic is yet to be cleared.
    Forgotten,
    /// Recent commands, by which repeats are known.
    Commands,
    /// The newest [`Record`](super::Record)s.
    History,
    /// The newest [`Label`](super::Label)s.
    Labels,
    /// Single values of the service.
    Service,
}

impl Table {
    const ALL: [Self; 7] = [
        Self::Learning,
        Self::Alarms,
        Self::Forgotten,
        Self::Commands,
        Self::History,
        Self::Labels,
        Self::Service,
    ];

    fn definition(self) -> TableDefinition<'static, (&'static str, u32), &'static [u8]> {
        TableDefinition::new(match self {
            Self::Learning => "learning",
            Self::Alarms => "alarms",
            Self::Forgotten => "forgotten",
            Self::Commands => "commands",
            Self::History => "history",
            Self::Labels => "labels",
            Self::Service => "service",
        })
    }

    /// The most entries that it keeps, dropping the lowest keys. Other limits bound the rest.
    pub fn capacity(self) -> usize {
        match self {
            Self::History => 10_000,
            Self::Labels => 100_000,
            _ => usize::MAX,
        }
    }
}

/// A value to store or to delete.
#[derive(Debug)]
pub struct Change {
    /// The table.
    pub table: Table,
    /// The key.
    pub key: Name,
    /// The value; `None` deletes.
    pub value: Option<Vec<u8>>,
}

pub(super) fn create(database: &Database) -> Result<(), redb::Error> {
    let transaction = database.begin_write()?;
    for table in Table::ALL {
        transaction.open_table(table.definition())?;
    }
    Ok(transaction.commit()?)
}

/// Gives `each` the keys and values of a table, in order.
pub(super) fn visit(
    database: &impl ReadableDatabase,
    table: Table,
    mut each: impl FnMut(&str, &[u8]),
) -> Result<(), redb::Error> {
    let mut value = Vec::new();
    for entry in database.begin_read()?.open_table(table.definition())?.iter()? {
        let (key, part) = entry?;
        value.extend_from_slice(part.value());
        if part.value().len() < PART_BYTES {
            each(key.value().0, &value);
            value.clear();
        }
    }
    Ok(())
}

pub(super) fn entries(
    database: &impl ReadableDatabase,
    table: Table,
) -> Result<Vec<(Name, Vec<u8>)>, redb::Error> {
    let mut entries = Vec::new();
    visit(database, table, |key, value| entries.push((key.into(), value.to_vec())))?;
    Ok(entries)
}

pub(super) fn commit<'a>(
    database: &Database,
    changes: impl IntoIterator<Item = &'a Change>,
) -> Result<(), redb::Error> {
    let transaction = database.begin_write()?;
    let changes: Vec<&Change> = changes.into_iter().collect();
    for changes in changes.chunk_by(|a, b| a.table == b.table) {
        let mut table = transaction.open_table(changes[0].table.definition())?;
        for Change { key, value, .. } in changes {
            let mut number = 0;
            for part in value.iter().flat_map(|value| parts(value)) {
                table.insert((&**key, number), part)?;
                number += 1;
            }
            while table.remove((&**key, number))?.is_some() {
                number += 1;
            }
        }
        // The values of a table that has a capacity are all of one part.
        while table.len()? > changes[0].table.capacity() as u64 {
            table.pop_first()?;
        }
    }
    Ok(transaction.commit()?)
}

/// The last part is the one that is not full, even if it must be empty for that.
fn parts(value: &[u8]) -> impl Iterator<Item = &[u8]> {
    let full = value.chunks_exact(PART_BYTES);
    let last = full.remainder();
    full.chain([last])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::Store;

    #[test]
    fn values_come_back_whole_as_they_grow_and_shrink() {
        let folder = tempfile::tempdir().unwrap();
        let mut store = Store::open(&folder).unwrap();
        let change = |key: &str, value| Change { table: Table::Learning, key: key.into(), value };
        store.write(&[change("b", Some(vec![1]))]).unwrap();
        for length in [0, 3 * PART_BYTES + 1, 2 * PART_BYTES, 5] {
            let value: Vec<u8> = (0..length).map(|n| (n % 251) as u8).collect();
            store.write(&[change("a", Some(value.clone()))]).unwrap();
            let expected = [("a".into(), value), ("b".into(), vec![1])];
            assert!(store.entries(Table::Learning).unwrap() == expected, "{length}");
        }
        store.write(&[change("a", None)]).unwrap();
        assert_eq!(store.entries(Table::Learning).unwrap().len(), 1);
    }

    #[test]
    fn the_history_keeps_its_newest() {
        let folder = tempfile::tempdir().unwrap();
        let mut store = Store::open(&folder).unwrap();
        let most = Table::History.capacity();
        let record = |n| Change::json(Table::History, &format!("{n:06}"), &n);
        store.write(&(0..most + 5).map(record).collect::<Vec<_>>()).unwrap();
        let kept = store.entries(Table::History).unwrap();
        assert_eq!((kept.len(), &*kept[0].0), (most, "000005"));
    }
}
