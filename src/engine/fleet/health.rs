//! What the engine tells of its assets' health over weeks.

use super::Engine;
use crate::engine::{Specimen, WearDay};

impl Engine {
    /// An asset's wear on each of its last 63 days, oldest first.
    pub fn wear_days(&self, asset: &str) -> Vec<WearDay> {
        let days = self.assets.get(asset).into_iter().flat_map(|asset| &asset.wear.days);
        days.copied().collect()
    }

    /// A number that assets with the same tags share; `None` while the asset learns.
    pub fn kinship(&self, asset: &str) -> Option<u64> {
        self.assets.get(asset)?.kinship()
    }

    /// Up to `rows` of the readings that an asset has learned from, drawn from its whole life.
    pub fn specimen(&self, asset: &str, rows: usize) -> Option<Specimen> {
        Some(self.assets.get(asset)?.specimen(rows))
    }
}
