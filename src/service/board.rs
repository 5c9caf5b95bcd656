//! The alarm board: every change is made durable, written into the history, and then published.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use super::keeper::Keeper;
use super::outage::Notice;
use super::outputs::Outputs;
use crate::engine::{AlarmKind, AlarmState, Engine, Name, Time};
use crate::state::{self, Change, Happening, Record, Store, Table};

/// After connecting, alarms are published again only while fewer outputs than this are pending.
const REPUBLISH_AHEAD: usize = 256;
/// The key of the outage's notice in the store.
const OUTAGE: &str = "outage";

/// What the broker and the store have been told of alarms.
pub struct Board {
    /// The assets that have a retained topic, with the kinds of alarm in it.
    announced: HashMap<Name, Vec<AlarmKind>>,
    /// Forgotten assets whose topic the broker may still retain.
    forgotten: HashSet<Name>,
    /// Of those, the ones whose clearing is under way, with the number of outputs up to it.
    clearing: VecDeque<(u64, Name)>,
    to_republish: Vec<Name>,
    history: VecDeque<Record>,
    pub notice: Notice,
}

impl Board {
    pub fn restore(store: &Store, engine: &Engine) -> Result<Self, state::Error> {
        let kinds =
            |asset: &str| engine.summary(asset).map(|s| kinds(&s.alarms)).unwrap_or_default();
        let announced = store.entries(Table::Alarms)?.into_iter().map(|(asset, _)| asset);
        Ok(Self {
            announced: announced.map(|asset| (asset.clone(), kinds(&asset))).collect(),
            forgotten: store.entries(Table::Forgotten)?.into_iter().map(|(key, _)| key).collect(),
            clearing: VecDeque::new(),
            to_republish: Vec::new(),
            history: store.history()?.into(),
            notice: Notice::restore(store.json(OUTAGE)?, engine),
        })
    }

    /// The history, oldest first.
    pub fn history(&self) -> &VecDeque<Record> {
        &self.history
    }

    /// Adds to the history, giving `record` its number.
    pub fn record(&mut self, mut record: Record, keeper: &mut Keeper) {
        record.number = self.history.back().map_or(0, |last| last.number + 1);
        keeper.writer.stage(record.change());
        if self.history.len() >= Table::History.capacity() {
            self.history.pop_front();
        }
        self.history.push_back(record);
    }

    /// Saves an asset's alarms, if it has ever had any.
    pub fn save(&self, asset: &Name, engine: &Engine, keeper: &mut Keeper) {
        if self.announced.contains_key(asset) {
            keeper.stage(Table::Alarms, asset, engine.save_alarms(asset));
        }
    }

    pub fn handle_change(
        &mut self,
        state: &AlarmState,
        raised: &[AlarmKind],
        engine: &Engine,
        keeper: &mut Keeper,
        outputs: &mut Outputs,
    ) {
        let now = kinds(state);
        let before = self.announced.insert(state.asset.clone(), now.clone()).unwrap_or_default();
        let cleared = before.into_iter().filter(|kind| !now.contains(kind));
        let cleared = cleared.map(|kind| (Happening::Cleared, kind, String::new()));
        let raised = state.alarms.iter().filter(|alarm| raised.contains(&alarm.kind));
        let raised = raised.map(|a| (Happening::Raised, a.kind, a.explanation.summary.clone()));
        for (event, kind, detail) in cleared.chain(raised) {
            let (asset, time) = (&state.asset, state.time);
            tracing::info!(?asset, ?detail, "{} alarm {}", kind.as_str(), event.as_str());
            let (asset, kind) = (Some(asset.clone()), Some(kind));
            self.record(Record { number: 0, time, asset, event, kind, detail }, keeper);
        }
        self.save(&state.asset, engine, keeper);
        outputs.alarms(state, keeper.writer.latest());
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
        let event = Happening::Outage;
        self.record(
            Record { number: 0, time: now, asset: None, event, kind: None, detail },
            keeper,
        );
    }

    pub fn handle_forgotten(&mut self, asset: &Name, keeper: &mut Keeper, outputs: &mut Outputs) {
        if self.announced.remove(asset).is_some() {
            keeper.stage(Table::Alarms, asset, None);
            keeper.stage(Table::Forgotten, asset, Some(Vec::new()));
            self.forgotten.insert(asset.clone());
            self.clear(asset, keeper, outputs);
        }
    }

    /// Lines up every retained topic to be published again: the broker may have lost it, or the
    /// last run may have ended between saving a change and publishing it.
    pub fn handle_connect(&mut self, keeper: &Keeper, outputs: &mut Outputs) {
        outputs.outage(self.notice.outage(), keeper.writer.latest());
        self.to_republish = self.announced.keys().chain(&self.forgotten).cloned().collect();
    }

    /// Goes on with republishing, and drops the forgotten assets whose topic is cleared.
    pub fn advance(&mut self, engine: &Engine, keeper: &mut Keeper, outputs: &mut Outputs) {
        while outputs.outbox.pending() < REPUBLISH_AHEAD
            && let Some(asset) = self.to_republish.pop()
        {
            match engine.summary(&asset).filter(|_| self.announced.contains_key(&asset)) {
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

fn kinds(state: &AlarmState) -> Vec<AlarmKind> {
    state.alarms.iter().map(|alarm| alarm.kind).collect()
}
