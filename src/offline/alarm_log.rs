//! The records of a replay's alarms, and their form as JSON Lines.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::engine::{AlarmKind, Event, Expectation, Explanation, Name, Priority, Reading, Time};
use crate::state::AlarmRecord;

#[derive(Default)]
pub struct AlarmLog {
    /// In the order in which they cleared.
    cleared: Vec<AlarmRecord>,
    active: BTreeMap<Name, Vec<AlarmRecord>>,
}

impl AlarmLog {
    /// Notes an event of the engine.
    pub fn event(&mut self, event: &Event) {
        match event {
            Event::AlarmsChanged { state, transitions } => {
                let active = self.active.entry(state.asset.clone()).or_default();
                self.cleared.extend(AlarmRecord::follow(active, state, transitions));
            }
            Event::PatternAdmitted(asset, pattern) => {
                let active = self.active.get_mut(asset).into_iter().flatten();
                let mut latest_first = active.chain(self.cleared.iter_mut().rev());
                let is_its_own =
                    |record: &&mut AlarmRecord| record.id == pattern.id && record.asset == *asset;
                if let Some(record) = latest_first.find(is_its_own) {
                    record.admitted = Some(pattern.origin);
                }
            }
            _ => {}
        }
    }

    /// Notes a reading of an asset that is in alarm, with what was `expected` of its values.
    pub fn reading(&mut self, reading: &Reading<'_>, expected: &[Expectation]) {
        for record in self.active.get_mut(reading.asset).into_iter().flatten() {
            record.observe(reading, expected);
        }
    }

    /// The alarms that have cleared, and then those that have not.
    pub fn finish(self) -> Vec<AlarmRecord> {
        self.cleared.into_iter().chain(self.active.into_values().flatten()).collect()
    }
}

/// What `replay --alarms` tells of an alarm.
#[derive(Serialize)]
struct Line<'a> {
    id: u64,
    asset: &'a Name,
    kind: AlarmKind,
    priority: Priority,
    cause: &'a Option<Name>,
    raised: Time,
    cleared: Option<Time>,
    explanation: &'a Explanation,
}

/// A line of JSON for each alarm.
pub fn json_lines(alarms: &[AlarmRecord]) -> Vec<u8> {
    let mut lines = Vec::new();
    for &AlarmRecord {
        id,
        ref asset,
        kind,
        priority,
        ref cause,
        raised,
        cleared,
        ref explanation,
        ..
    } in alarms
    {
        let line = Line { id, asset, kind, priority, cause, raised, cleared, explanation };
        serde_json::to_writer(&mut lines, &line).expect("an alarm is plain data");
        lines.push(b'\n');
    }
    lines
}
