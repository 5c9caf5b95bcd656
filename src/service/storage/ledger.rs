//! Keeps each alarm's record up to date. A change is staged with the batch that holds its alarm.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};

use super::Keeper;
use crate::engine::{AlarmState, Engine, Expectation, Name, Reading, Time, Transition};
use crate::state::{self, AlarmRecord, Selection};

/// A worst value that keeps getting worse is saved once in this long, to spare flash.
const WORST_EVERY: Duration = Duration::from_secs(30);
/// The most cleared records held for a store that is slow or failing.
const MOST_CLOSING: usize = 10_000;

pub struct Ledger {
    /// The records of the active alarms of the assets in memory.
    open: HashMap<Name, Vec<AlarmRecord>>,
    /// Cleared records that the store may not have yet, each with its batch.
    closing: VecDeque<(u64, AlarmRecord)>,
    /// The assets whose worst values have changed since `saved`.
    worsened: HashSet<Name>,
    saved: Instant,
}

impl Ledger {
    /// Takes up the records of the active alarms. A record whose alarm is gone, as when a warm start
    /// has replaced its asset, is closed.
    pub fn restore(
        engine: &Engine,
        is_resting: impl Fn(&str) -> bool,
        keeper: &mut Keeper,
        now: Time,
    ) -> Result<Self, state::Error> {
        let (open, closing, worsened) = Default::default();
        let mut ledger = Self { open, closing, worsened, saved: Instant::now() };
        engine.summaries().for_each(|summary| ledger.adopt(&summary.alarms, keeper));
        let lasting = Selection { from: Some(Time::from_micros(i64::MAX)), ..Selection::default() };
        for record in keeper.store.alarms(&lasting)? {
            let mut adopted = ledger.open.get(&record.asset).into_iter().flatten();
            let is_active =
                adopted.any(|open| (open.id, open.raised) == (record.id, record.raised));
            if !is_active && !is_resting(&record.asset) {
                ledger.close(record, now, keeper);
            }
        }
        Ok(ledger)
    }

    /// Takes up the records of an asset that has come from the store. An alarm that has none gets one.
    pub fn adopt(&mut self, state: &AlarmState, keeper: &mut Keeper) {
        for alarm in &state.alarms {
            let stored =
                keeper.store.alarm_raised_at(&state.asset, alarm.id, alarm.since).ok().flatten();
            let mut record =
                stored.clone().unwrap_or_else(|| AlarmRecord::new(state.asset.clone(), alarm));
            record.cleared = None;
            record.update(alarm, alarm.since);
            if stored.as_ref() != Some(&record) {
                keeper.writer.stage(record.change());
            }
            self.open.entry(state.asset.clone()).or_default().push(record);
        }
    }

    pub fn handle_change(
        &mut self,
        state: &AlarmState,
        transitions: &[Transition],
        keeper: &mut Keeper,
    ) {
        let before = self.open.remove(&state.asset).unwrap_or_default();
        let mut records = before.clone();
        for record in AlarmRecord::follow(&mut records, state, transitions) {
            self.close(record, state.time, keeper);
        }
        for record in records {
            if !before.contains(&record) {
                keeper.writer.stage(record.change());
            }
            self.open.entry(state.asset.clone()).or_default().push(record);
        }
    }

    fn close(&mut self, mut record: AlarmRecord, time: Time, keeper: &mut Keeper) {
        record.cleared.get_or_insert(time);
        keeper.writer.stage(record.change());
        if self.closing.len() >= MOST_CLOSING {
            self.closing.pop_front();
        }
        self.closing.push_back((keeper.writer.latest(), record));
    }

    /// Notes a reading of an asset that is in alarm, with what was `expected` of its values.
    pub fn handle_reading(&mut self, reading: &Reading<'_>, expected: &[Expectation]) {
        for record in self.open.get_mut(reading.asset).into_iter().flatten() {
            if record.observe(reading, expected) {
                self.worsened.insert(record.asset.clone());
            }
        }
    }

    /// The record of the latest of an asset's alarms that had this id.
    pub fn find(&self, asset: &str, id: u64, keeper: &Keeper) -> Option<AlarmRecord> {
        let closing = self.closing.iter().rev().map(|(_, record)| record);
        let mut held = self.active(asset).iter().chain(closing);
        let found = held.find(|record| record.id == id && *record.asset == *asset).cloned();
        found.or_else(|| keeper.store.alarm(asset, id).ok()?)
    }

    /// The highest id among an asset's latest records; 0 if it has none.
    pub fn last_id(&self, asset: &str, keeper: &Keeper) -> u64 {
        let latest =
            Selection { asset: Some(asset.into()), limit: Some(16), ..Selection::default() };
        let stored = keeper.store.alarms(&latest).unwrap_or_default();
        let closing = self.closing.iter().map(|(_, record)| record);
        let own = stored.iter().chain(closing).filter(|record| *record.asset == *asset);
        own.map(|record| record.id).max().unwrap_or(0)
    }

    /// Changes that record, if there is one, and returns it.
    pub fn amend(
        &mut self,
        asset: &str,
        id: u64,
        keeper: &mut Keeper,
        change: impl FnOnce(&mut AlarmRecord),
    ) -> Option<AlarmRecord> {
        let mut record = self.find(asset, id, keeper)?;
        change(&mut record);
        match self.open.get_mut(asset).into_iter().flatten().find(|open| open.id == id) {
            Some(open) => {
                open.clone_from(&record);
                keeper.writer.stage(record.change());
            }
            None => self.close(record.clone(), record.raised, keeper),
        }
        Some(record)
    }

    /// Changes every record of an asset, even in its id or its asset.
    pub fn rewrite(
        &mut self,
        asset: &str,
        keeper: &mut Keeper,
        mut change: impl FnMut(&mut AlarmRecord),
    ) {
        let selection = Selection { asset: Some(asset.to_owned()), ..Selection::default() };
        let stored = keeper.store.alarms(&selection).unwrap_or_default();
        let (closing, others): (VecDeque<_>, _) =
            self.closing.drain(..).partition(|(_, record)| *record.asset == *asset);
        self.closing = others;
        let closing = closing.into_iter().map(|(_, record)| record);
        let all =
            stored.into_iter().chain(closing).chain(self.open.remove(asset).unwrap_or_default());
        let latest: BTreeMap<_, _> =
            all.map(|record| ((record.raised, record.id), record)).collect();
        latest.values().for_each(|record| keeper.writer.stage(record.change().deletion()));
        for mut record in latest.into_values() {
            change(&mut record);
            match record.cleared {
                Some(cleared) => self.close(record, cleared, keeper),
                None => {
                    keeper.writer.stage(record.change());
                    self.open.entry(record.asset.clone()).or_default().push(record);
                }
            }
        }
    }

    /// Closes the records of an asset that is gone for good.
    pub fn handle_forgotten(&mut self, asset: &str, now: Time, keeper: &mut Keeper) {
        for record in self.open.remove(asset).unwrap_or_default() {
            self.close(record, now, keeper);
        }
    }

    /// Leaves the records of an asset that rests to the store.
    pub fn handle_rest(&mut self, asset: &str, keeper: &mut Keeper) {
        self.save_worst(keeper);
        self.open.remove(asset);
    }

    pub fn handle_tick(&mut self, keeper: &mut Keeper) {
        while self.closing.pop_front_if(|(batch, _)| *batch <= keeper.writer.saved()).is_some() {}
        if self.saved.elapsed() >= WORST_EVERY {
            self.save_worst(keeper);
        }
    }

    pub fn save_worst(&mut self, keeper: &mut Keeper) {
        self.saved = Instant::now();
        let records = self.worsened.drain().filter_map(|asset| self.open.get(&asset)).flatten();
        records.for_each(|record| keeper.writer.stage(record.change()));
    }

    /// An asset's active alarms, which may be newer than the store's.
    pub fn active(&self, asset: &str) -> &[AlarmRecord] {
        self.open.get(asset).map_or(&[], Vec::as_slice)
    }
}
