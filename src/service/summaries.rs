//! Looking at many assets without holding up scoring.

use super::{Handle, Stopped};
use crate::engine::{Engine, Name, Summary};

/// Assets looked at between two readings: a few milliseconds' work.
const ASSETS_PER_TURN: usize = 1_000;

/// Copies what is wanted of one asset, if the engine has it.
type Look<T> = fn(&Engine, &str) -> Option<T>;

impl Handle {
    /// Every asset's summary. A large fleet takes several turns, so they are not of one instant.
    pub async fn summaries(&self) -> Result<Vec<Summary>, Stopped> {
        self.of_every_asset(Engine::summary).await
    }

    pub(super) async fn of_every_asset<T: Send + 'static>(
        &self,
        look: Look<T>,
    ) -> Result<Vec<T>, Stopped> {
        let names = self.inspect(|engine| engine.assets().cloned().collect()).await?;
        self.of_assets(names, look).await
    }

    pub(super) async fn of_assets<T: Send + 'static>(
        &self,
        names: Vec<Name>,
        look: Look<T>,
    ) -> Result<Vec<T>, Stopped> {
        let mut seen = Vec::with_capacity(names.len());
        for names in names.chunks(ASSETS_PER_TURN).map(<[Name]>::to_vec) {
            let turn = move |engine: &Engine| -> Vec<_> {
                names.iter().filter_map(|name| look(engine, name)).collect()
            };
            seen.extend(self.inspect(turn).await?);
        }
        Ok(seen)
    }
}
