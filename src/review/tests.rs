//! Alarm records for this module's tests.

use std::time::Duration;

use tempfile::TempDir;

use crate::engine::{Alarm, AlarmKind, Contribution, Explanation, Priority, Statistic, Time};
use crate::state::{Action, AlarmRecord, Store};

/// A process alarm of ten seconds at low priority, on too much vibration. Its id is its `second`.
pub fn record(asset: &str, second: i64) -> AlarmRecord {
    let since = Time::from_micros(second * 1_000_000);
    let part = Contribution {
        tag: "vibration".into(),
        statistic: Statistic::Value,
        value: Some(7.1),
        from: since,
        to: since,
        expected: Some([2.0, 3.2]),
        share: 1.0,
    };
    let alarm = Alarm {
        id: second as u64,
        kind: AlarmKind::Process,
        priority: Priority::Low,
        cause: Some(part.tag.clone()),
        since,
        acknowledged: false,
        resembles: None,
        explanation: Explanation { tags: vec![part], ..Explanation::default() },
    };
    let cleared = Some(since + Duration::from_secs(10));
    AlarmRecord { cleared, ..AlarmRecord::new(asset.into(), &alarm) }
}

pub fn confirmed(mut record: AlarmRecord, fault: &str) -> AlarmRecord {
    let (command, fault) = ("confirm".to_owned(), Some(fault.to_owned()));
    record.add(Action { time: record.raised, by: None, command, fault, note: None });
    record
}

pub fn store_of(records: impl IntoIterator<Item = AlarmRecord>) -> (TempDir, Store) {
    let folder = TempDir::new().unwrap();
    let mut store = Store::open(&folder).unwrap();
    store.write(&records.into_iter().map(|record| record.change()).collect::<Vec<_>>()).unwrap();
    (folder, store)
}
