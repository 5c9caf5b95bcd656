//! The assets that have long been gone, and are only in the store until they send again.

use std::time::Duration;

use foldhash::HashMap;

use super::Keeper;
use crate::config::Limits;
use crate::engine::{Engine, Name, Time};
use crate::state::{self, Change, Rest, Table};

/// The most assets that start to leave in one tick. Each is saved first.
const LEAVING_AT_ONCE: usize = 16;

/// An asset leaves memory only once its last save is known to be on the disk.
pub struct Resting {
    assets: HashMap<Name, Rest>,
    /// The assets that were saved in order to leave, and the batch that holds the last of them.
    leaving: (Vec<Name>, u64),
    after: Duration,
    most: usize,
}

impl Resting {
    pub fn restore(store: &state::Reader, limits: &Limits) -> Result<Self, state::Error> {
        let mut assets = HashMap::default();
        for asset in store.keys(Table::Resting)? {
            let unknown = Rest { since: crate::service::now(), tags: 0 };
            let rest = store.json(Table::Resting, &asset)?.unwrap_or(unknown);
            assets.insert(asset, rest);
        }
        Ok(Self {
            assets,
            leaving: Default::default(),
            after: limits.rest_after,
            most: limits.assets,
        })
    }

    pub fn count(&self) -> usize {
        self.assets.len()
    }

    pub fn names(&self) -> impl Iterator<Item = &Name> {
        self.assets.keys()
    }

    pub fn get(&self, asset: &str) -> Option<Rest> {
        if self.assets.is_empty() { None } else { self.assets.get(asset).copied() }
    }

    /// The next assets to save so that they can leave. Tell [`await_batch`](Self::await_batch) after.
    pub fn next_to_save(&mut self, engine: &Engine, now: Time) -> Vec<Name> {
        if !self.leaving.0.is_empty() {
            return Vec::new();
        }
        self.leaving.0 = engine.gone(now, self.after).take(LEAVING_AT_ONCE).cloned().collect();
        self.leaving.0.clone()
    }

    pub fn await_batch(&mut self, batch: u64) {
        self.leaving.1 = batch;
    }

    /// Keeps an asset that was about to leave, since it has changed after its save.
    pub fn keep(&mut self, asset: &str) {
        self.leaving.0.retain(|leaving| **leaving != *asset);
    }

    /// The assets that are saved and have sent nothing since, and so can leave now.
    pub fn next_to_leave(&mut self, engine: &Engine, keeper: &Keeper) -> Vec<Name> {
        if !keeper.writer.is_working() {
            self.leaving.0.clear();
        } else if keeper.writer.saved() < self.leaving.1 {
            return Vec::new();
        }
        self.leaving.0.drain(..).filter(|asset| !keeper.has_changed(asset, engine)).collect()
    }

    /// Notes that an asset has left. If too many rest, the one that has rested longest is forgotten,
    /// and returned.
    pub fn insert(&mut self, asset: Name, rest: Rest, keeper: &mut Keeper) -> Option<Name> {
        keeper.writer.stage(Change::json(Table::Resting, asset.clone(), &rest));
        self.assets.insert(asset, rest);
        if self.assets.len() > self.most
            && let Some((oldest, _)) = self.assets.iter().min_by_key(|(_, rest)| rest.since)
        {
            let oldest = oldest.clone();
            tracing::warn!(asset = ?oldest, "more assets rest than `limits.assets`, so the longest gone is forgotten");
            self.remove(&oldest, keeper);
            keeper.stage(Table::Learning, &oldest, None);
            keeper.stage(Table::Alarms, &oldest, None);
            return Some(oldest);
        }
        None
    }

    pub fn remove(&mut self, asset: &Name, keeper: &mut Keeper) {
        self.assets.remove(asset);
        keeper.stage(Table::Resting, asset, None);
    }
}
