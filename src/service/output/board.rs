//! The alarm board: every change is made durable, written into the history, and then published.

use std::collections::VecDeque;

use foldhash::HashSet;

use super::outage::Notice;
use super::outputs::Outputs;
use crate::engine::{AlarmKind, AlarmState, Engine, KnownPattern, Name, Time, Transition, Turn};
use crate::service::storage::Keeper;
use crate::state::{self, Change, Happening, Record, Selection, Store, Table};

/// After connecting, alarms are published again only while fewer outputs than this are pending.
const REPUBLISH_AHEAD: usize = 256;
/// The latest events that are also kept in memory, for the page.
const RECENT_EVENTS: u32 = 10_000;
/// The key of the outage's notice in the store.
const OUTAGE: &str = "outage";

/// What the broker and the store have been told of alarms.
pub struct Board {
    /// The assets that have a retained topic.
    announced: HashSet<Name>,
    /// Assets that have left, whose topic the broker may still retain.
    forgotten: HashSet<Name>,
    /// Of those, the ones whose clearing is under way, with the number of outputs up to it.
    clearing: VecDeque<(u64, Name)>,
    to_republish: Vec<Name>,
    /// Assets whose topic the broker retained at the start, from whichever instance.
    pub strays: HashSet<Name>,
    history: VecDeque<Record>,
    pub notice: Notice,
}

impl Board {
    pub fn restore(
        store: &Store,
        engine: &Engine,
        is_resting: impl Fn(&str) -> bool,
    ) -> Result<Self, state::Error> {
        // An alarm whose own copy was lost to damage may have come back with its asset's learning.
        let alarmed = engine
            .summaries()
            .map(|summary| summary.alarms)
            .filter(|state| !state.alarms.is_empty());
        let stored = store.keys(Table::Alarms)?.into_iter().filter(|asset| !is_resting(asset));
        let announced = stored.chain(alarmed.map(|state| state.asset));
        let recent = Selection { limit: Some(RECENT_EVENTS), ..Selection::default() };
        Ok(Self {
            announced: announced.collect(),
            forgotten: store.keys(Table::Forgotten)?.into_iter().collect(),
            clearing: VecDeque::new(),
            to_republish: Vec::new(),
            strays: HashSet::default(),
            history: store.history(&recent)?.into_iter().rev().collect(),
            notice: Notice::restore(
                store.json(Table::Service, OUTAGE)?.unwrap_or_default(),
                engine,
            ),
        })
    }

    /// The latest of the history, oldest first.
    pub fn history(&self) -> &VecDeque<Record> {
        &self.history
    }

    /// The number that the next record gets.
    pub fn next_number(&self) -> u64 {
        self.history.back().map_or(0, |last| last.number + 1)
    }

    /// Changes every line of an asset's history.
    pub fn rewrite(&mut self, asset: &Name, keeper: &mut Keeper, change: impl Fn(&mut Record)) {
        let selection = Selection { asset: Some(asset.to_string()), ..Selection::default() };
        let mut older = keeper.store.history(&selection).unwrap_or_default();
        older
            .retain(|record| self.history.front().is_none_or(|first| record.number < first.number));
        let recent = self.history.iter_mut().filter(|record| record.asset.as_ref() == Some(asset));
        for record in older.iter_mut().chain(recent) {
            change(record);
            keeper.writer.stage(record.change());
        }
    }

    /// Adds to the history, giving `record` its number.
    pub fn record(&mut self, mut record: Record, keeper: &mut Keeper) {
        record.number = self.next_number();
        keeper.writer.stage(record.change());
        if self.history.len() >= RECENT_EVENTS as usize {
            self.history.pop_front();
        }
        self.history.push_back(record);
    }

    /// Saves an asset's alarms, if it has ever had any.
    pub fn save(&self, asset: &Name, engine: &Engine, keeper: &mut Keeper) {
        if self.announced.contains(asset) {
            keeper.stage(Table::Alarms, asset, engine.save_alarms(asset));
        }
    }

    pub fn handle_change(
        &mut self,
        state: &AlarmState,
        transitions: Vec<Transition>,
        engine: &Engine,
        keeper: &mut Keeper,
        outputs: &mut Outputs,
    ) {
        self.announced.insert(state.asset.clone());
        for Transition { turn, alarm } in transitions {
            let mut record = |event: Happening, kind: AlarmKind, detail: &str| {
                let asset = &state.asset;
                tracing::info!(
                    ?asset,
                    id = alarm.id,
                    ?detail,
                    "{} alarm {}",
                    kind.as_str(),
                    event.as_str()
                );
                let plain = Record::new(state.time, Some(asset.clone()), event, detail.to_owned());
                let (alarm, priority) = (Some(alarm.id), Some(alarm.priority));
                self.record(Record { kind: Some(kind), alarm, priority, ..plain }, keeper);
            };
            let summary = &alarm.explanation.summary;
            match turn {
                Turn::Raised => record(Happening::Raised, alarm.kind, summary),
                Turn::Called => record(Happening::Called, alarm.kind, summary),
                Turn::Cleared => record(Happening::Cleared, alarm.kind, ""),
                Turn::Lasted => {
                    record(Happening::Cleared, AlarmKind::Process, "it goes on as drift");
                    record(Happening::Raised, alarm.kind, summary);
                }
            }
        }
        self.save(&state.asset, engine, keeper);
        outputs.alarms(state, keeper.writer.latest());
    }

    pub fn handle_admitted(&mut self, asset: Name, pattern: &KnownPattern, keeper: &mut Keeper) {
        let detail =
            format!("now normal, since {}: {}", pattern.origin.in_words(), pattern.summary);
        tracing::info!(?asset, id = pattern.id, ?detail, "pattern admitted");
        let record = Record::new(pattern.since, Some(asset), Happening::Admitted, detail);
        self.record(Record { alarm: Some(pattern.id), ..record }, keeper);
    }

    /// Publishes the outage's notice, if the engine's tick has changed it.
    pub fn handle_tick(
        &mut self,
        engine: &Engine,
        now: Time,
        keeper: &mut Keeper,
        outputs: &mut Outputs,
    ) {
        let Some(outage) = self.notice.update(engine, now) else { return };
        let detail = match outage.assets.len() {
            0 => "the outage is over".to_owned(),
            count => format!("{count} assets are silent together"),
        };
        tracing::warn!("{detail}");
        keeper.writer.stage(Change::json(Table::Service, OUTAGE, outage));
        outputs.outage(outage, keeper.writer.latest());
        self.record(Record::new(now, None, Happening::Outage, detail), keeper);
    }

    /// Clears the retained topic of an asset that is forgotten or resting.
    pub fn withdraw(&mut self, asset: &Name, keeper: &mut Keeper, outputs: &mut Outputs) {
        if self.announced.remove(asset) {
            self.clear_durably(asset, keeper, outputs);
        }
    }

    /// Publishes the alarms of an asset that is back from the store, if it has ever had any.
    pub fn handle_return(&mut self, state: &AlarmState, keeper: &Keeper, outputs: &mut Outputs) {
        if state.time != Time::default() {
            self.announced.insert(state.asset.clone());
            outputs.alarms(state, keeper.writer.latest());
        }
    }

    /// Clears the strays that are this instance's own, unless it has alarms of its own on their topics.
    pub fn clear_strays(
        &mut self,
        is_own: impl Fn(&str) -> bool,
        keeper: &mut Keeper,
        outputs: &mut Outputs,
    ) {
        for asset in self.strays.extract_if(|asset| is_own(asset)).collect::<Vec<_>>() {
            if !self.announced.contains(&asset) && !self.forgotten.contains(&asset) {
                tracing::info!(?asset, "clearing an outdated alarm topic at the broker");
                self.clear_durably(&asset, keeper, outputs);
            }
        }
    }

    fn clear_durably(&mut self, asset: &Name, keeper: &mut Keeper, outputs: &mut Outputs) {
        keeper.stage(Table::Forgotten, asset, Some(Vec::new()));
        self.forgotten.insert(asset.clone());
        self.clear(asset, keeper, outputs);
    }

    /// Lines up every retained topic to be published again: the broker may have lost it, or the
    /// last run may have ended between saving a change and publishing it.
    pub fn handle_connect(&mut self, keeper: &Keeper, outputs: &mut Outputs) {
        outputs.outage(self.notice.outage(), keeper.writer.latest());
        self.to_republish = self.announced.iter().chain(&self.forgotten).cloned().collect();
    }

    /// Goes on with republishing, and drops the forgotten assets whose topic is cleared.
    pub fn advance(&mut self, engine: &Engine, keeper: &mut Keeper, outputs: &mut Outputs) {
        while outputs.outbox.pending() < REPUBLISH_AHEAD
            && let Some(asset) = self.to_republish.pop()
        {
            match engine.summary(&asset).filter(|_| self.announced.contains(&asset)) {
                Some(summary) => outputs.alarms(&summary.alarms, keeper.writer.latest()),
                None => self.clear(&asset, keeper, outputs),
            }
        }
        let settled = outputs.outbox.settled();
        while let Some((_, asset)) = self.clearing.pop_front_if(|(made, _)| *made <= settled) {
            self.forgotten.remove(&asset);
            keeper.stage(Table::Forgotten, &asset, None);
        }
    }

    fn clear(&mut self, asset: &Name, keeper: &Keeper, outputs: &mut Outputs) {
        outputs.clear_alarms(asset, keeper.writer.latest());
        self.clearing.push_back((outputs.outbox.made(), asset.clone()));
    }
}
