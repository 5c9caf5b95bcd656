//! The daily digest: the alarms that stand at low priority, and those that passed without a call.

use std::cmp::Reverse;

use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};
use serde::{Deserialize, Serialize};

use super::rows::Rows;
use crate::engine::{Alarm, AlarmState, Name, Priority, Time};
use crate::notify::message::{clip, count};
use crate::notify::news::Facts;

/// The assets that a digest names, and the bytes for each. Together they fit into any message.
const MOST_NAMED: usize = 15;
const LINE_BYTES: usize = 220;

/// An asset's alarms of low priority.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    standing: usize,
    passed: usize,
    /// The sentence of the latest.
    summary: String,
}

pub struct Digest {
    pub passed: Rows<Name, Tally>,
    /// When the last digest was made.
    pub made: Rows<(), Time>,
}

impl Digest {
    pub fn new() -> Self {
        Self { passed: Rows::new("passed"), made: Rows::new("digest") }
    }

    /// Takes an alarm that has cleared and was never told.
    pub fn handle_passed(&mut self, asset: &Name, alarm: &Alarm) {
        let passed = self.passed.get(asset).map_or(0, |tally| tally.passed) + 1;
        let summary = alarm.explanation.summary.clone();
        self.passed.insert(asset.clone(), Tally { standing: 0, passed, summary });
    }

    /// Whether the time of day `at` has come since the last digest, or since this was first asked.
    pub fn is_due(&mut self, at: civil::Time, zone: &TimeZone, now: Time) -> bool {
        let made = self.made.get(&()).map_or(now, |&made| made.min(now));
        self.made.insert((), made);
        let [made, now] = [made, now].map(|time| zone.to_datetime(Timestamp::from(time)));
        let day = if made.time() < at { Ok(made.date()) } else { made.date().tomorrow() };
        day.is_ok_and(|day| day.to_datetime(at) <= now)
    }

    /// Ends the day, given the assets' alarms as they are. With nothing to list there is no digest.
    pub fn make(&mut self, states: impl Iterator<Item = AlarmState>, now: Time) -> Option<Facts> {
        let mut tallies = (*self.passed).clone();
        for state in states {
            for alarm in state.alarms.iter().rev().filter(|alarm| alarm.priority == Priority::Low) {
                let tally = tallies.entry(state.asset.clone()).or_default();
                tally.standing += 1;
                tally.summary.clone_from(&alarm.explanation.summary);
            }
        }
        let since = self.made.get(&()).copied().unwrap_or(now);
        self.made.insert((), now);
        self.passed.clear();
        if tallies.is_empty() {
            return None;
        }

        let mut tallies = Vec::from_iter(tallies);
        tallies.sort_by_key(|(_, tally)| Reverse((tally.standing, tally.passed)));
        let machines = count(tallies.len(), "machine");
        let mut details = vec![format!("{machines} had alarms of low priority.")];
        for (asset, Tally { standing, passed, summary }) in tallies.iter().take(MOST_NAMED) {
            let line = format!("{asset} ({standing} standing, {passed} passed): {summary}");
            details.push(clip(&line, LINE_BYTES));
        }
        if tallies.len() > MOST_NAMED {
            details.push(format!("And {} more.", tallies.len() - MOST_NAMED));
        }
        Some(Facts::new(since, details))
    }
}
