//! The fleet by wear, and the comparison of siblings.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde::Serialize;
use tokio::runtime;

use super::fleet::{FleetQuery, by_wear};
use crate::engine::{Engine, Name};
use crate::health::{Health, SPECIMEN_ROWS, Siblings};
use crate::service::{Handle, Stopped};

/// A comparison stands for at least this long, and for this many times as long as it took.
const FRESH_FOR: Duration = Duration::from_secs(15);
const REST: u32 = 100;
/// A page waits this long for a new comparison, and then shows the one before.
const PATIENCE: Duration = Duration::from_millis(40);

#[derive(Serialize)]
pub struct Ranking {
    /// How many assets match the search.
    pub matching: usize,
    /// Those of them that were asked for, the most worn first.
    pub assets: Vec<Health>,
}

impl Ranking {
    pub async fn fetch(handle: &Handle, query: &FleetQuery) -> Result<Self, Stopped> {
        let (matching, chosen) =
            query.choose(&handle.of_every_asset(Engine::outline).await?, by_wear);
        let names = chosen.into_iter().map(|asset| asset.alarms.asset).collect();
        Ok(Self { matching, assets: handle.of_assets(names, Health::of).await? })
    }
}

/// Compares siblings when somebody asks, off the scoring thread.
pub struct Comparer {
    handle: Handle,
    /// With the time until which it stands.
    latest: Mutex<Option<(Arc<Siblings>, Instant)>>,
    turn: tokio::sync::Mutex<()>,
}

impl Comparer {
    pub fn new(handle: Handle) -> Arc<Self> {
        Arc::new(Self { handle, latest: Mutex::default(), turn: Default::default() })
    }

    /// A fresh comparison.
    pub async fn compare(self: &Arc<Self>) -> Result<Arc<Siblings>, Stopped> {
        let this = self.clone();
        // A task of its own finishes, although whoever asked has stopped waiting.
        tokio::spawn(async move { this.renew().await }).await.map_err(|_| Stopped)?
    }

    /// The latest comparison, which is renewed meanwhile if it is old; `None` before the first.
    pub async fn at_hand(self: &Arc<Self>) -> Option<Arc<Siblings>> {
        let is_idle = self.turn.try_lock().is_ok();
        if is_idle {
            let _ = tokio::time::timeout(PATIENCE, self.compare()).await;
        }
        self.latest().map(|(siblings, _)| siblings)
    }

    fn latest(&self) -> Option<(Arc<Siblings>, Instant)> {
        self.latest.lock().expect("nothing panics under this lock").clone()
    }

    async fn renew(&self) -> Result<Arc<Siblings>, Stopped> {
        let _turn = self.turn.lock().await;
        let began = Instant::now();
        if let Some((siblings, _)) = self.latest().filter(|(_, until)| began < *until) {
            return Ok(siblings);
        }
        let kinship =
            |engine: &Engine, asset: &str| Some((Name::from(asset), engine.kinship(asset)?));
        let (assets, handle) = (self.handle.of_every_asset(kinship).await?, self.handle.clone());
        let compare = move || {
            Siblings::compare(assets, |asset| {
                let asset = asset.clone();
                let specimen = handle.inspect(move |engine| engine.specimen(&asset, SPECIMEN_ROWS));
                runtime::Handle::current().block_on(specimen).ok()?
            })
        };
        let siblings = Arc::new(tokio::task::spawn_blocking(compare).await.map_err(|_| Stopped)?);
        let until = Instant::now() + FRESH_FOR.max(REST * began.elapsed());
        *self.latest.lock().expect("nothing panics under this lock") =
            Some((siblings.clone(), until));
        Ok(siblings)
    }
}
