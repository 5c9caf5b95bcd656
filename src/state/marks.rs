//! What alarm records can be listed by without reading them, which the inbox needs of 100,000.

use rusqlite::params;

use super::{AlarmRecord, Error, Reader, Selection, Table};
use crate::engine::{AlarmKind, Priority, Time};

/// A few facts of an alarm record, as the bits that are stored beside it. Its kind is the lowest two.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Marks(pub(super) u8);

const KIND: u8 = 0b11;
const HIGH: u8 = 1 << 2;
const REVIEWED: u8 = 1 << 3;
const JUDGED: u8 = 1 << 4;
const ADMITTED: u8 = 1 << 5;

impl Marks {
    pub(super) fn of(record: &AlarmRecord) -> Self {
        let flags = [
            (HIGH, record.priority == Priority::High),
            (REVIEWED, record.is_reviewed()),
            (JUDGED, record.judgement().is_some()),
            (ADMITTED, record.admitted.is_some()),
        ];
        let set = flags.into_iter().filter(|&(_, is_set)| is_set);
        Self(set.fold(record.kind as u8, |marks, (flag, _)| marks | flag))
    }

    /// The alarm's kind.
    pub fn kind(self) -> AlarmKind {
        AlarmKind::ALL[usize::from(self.0 & KIND) % AlarmKind::ALL.len()]
    }

    /// Whether it has been at high priority.
    pub fn is_high(self) -> bool {
        self.0 & HIGH != 0
    }

    /// As [`AlarmRecord::is_reviewed`].
    pub fn is_reviewed(self) -> bool {
        self.0 & REVIEWED != 0
    }

    /// Whether a judgement of it stands.
    pub fn is_judged(self) -> bool {
        self.0 & JUDGED != 0
    }

    /// Whether a known pattern came from it.
    pub fn is_admitted(self) -> bool {
        self.0 & ADMITTED != 0
    }
}

/// An alarm record that has been found, and not read.
#[derive(Debug, Clone, Copy)]
pub struct Listed {
    row: i64,
    /// A number that the alarms of one asset share.
    pub asset: u64,
    /// When it was raised.
    pub raised: Time,
    /// Its marks.
    pub marks: Marks,
}

impl Reader {
    /// The alarms that were active at some time in the selection, and that are `wanted` by their
    /// asset and their marks. The last to be raised comes first.
    pub fn list_alarms(
        &self,
        selection: &Selection,
        wanted: impl Fn(&str, Marks) -> bool,
    ) -> Result<Vec<Listed>, Error> {
        let limit = selection.limit.map_or(usize::MAX, |limit| limit as usize);
        let list = || -> anyhow::Result<Vec<Listed>> {
            let mut select = self.connection.prepare_cached(
                "SELECT id, asset, first, marks FROM entries INDEXED BY by_marks
                 WHERE marks IS NOT NULL AND last >= ?1 AND first <= ?2 AND (?3 IS NULL OR asset = ?3)
                 ORDER BY first DESC",
            )?;
            let [from, to] = selection.span();
            let (mut rows, mut found) =
                (select.query(params![from, to, selection.asset])?, Vec::new());
            while found.len() < limit
                && let Some(row) = rows.next()?
            {
                let (asset, marks) = (row.get_ref(1)?.as_str()?, Marks(row.get(3)?));
                if wanted(asset, marks) {
                    let asset = xxhash_rust::xxh64::xxh64(asset.as_bytes(), 0);
                    let raised = Time::from_micros(row.get(2)?);
                    found.push(Listed { row: row.get(0)?, asset, raised, marks });
                }
            }
            Ok(found)
        };
        list().map_err(|e| Error::of(self.dir(), e))
    }

    /// The records of listed alarms, less those that have gone since.
    pub fn read_alarms(&self, listed: &[Listed]) -> Result<Vec<AlarmRecord>, Error> {
        let mut records = Vec::new();
        for Listed { row, .. } in listed {
            for key in self.query_keys("SELECT key FROM entries WHERE id = ?", [row])? {
                records.extend(self.json(Table::AlarmRecords, &key)?);
            }
        }
        Ok(records)
    }
}
