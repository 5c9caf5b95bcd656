//! The whole fleet at a glance, without holding up scoring.

use super::{Handle, Stopped};
use crate::engine::{Engine, Name, Summary};

/// Assets summarised between two readings: a few milliseconds' work.
const ASSETS_PER_TURN: usize = 1_000;

impl Handle {
    /// Every asset's summary. A large fleet takes several turns, so they are not of one instant.
    pub async fn summaries(&self) -> Result<Vec<Summary>, Stopped> {
        let names: Vec<Name> = self.inspect(|engine| engine.assets().cloned().collect()).await?;
        let mut summaries = Vec::with_capacity(names.len());
        for names in names.chunks(ASSETS_PER_TURN).map(<[Name]>::to_vec) {
            let summarise = move |engine: &Engine| -> Vec<_> {
                names.iter().filter_map(|name| engine.summary(name)).collect()
            };
            summaries.extend(self.inspect(summarise).await?);
        }
        Ok(summaries)
    }
}
