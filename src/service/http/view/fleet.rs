//! The fleet, worst first.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use crate::engine::{AlarmKind, Engine, Outage, Priority, Summary};
use crate::review::Search;
use crate::service::{Handle, Stopped};

/// Which part of the fleet to list.
#[derive(Deserialize)]
#[serde(default)]
pub struct FleetQuery {
    /// Words that an asset's name must all contain, in any letter case.
    pub search: String,
    pub offset: usize,
    pub limit: usize,
}

impl Default for FleetQuery {
    fn default() -> Self {
        Self { search: String::new(), offset: 0, limit: 50 }
    }
}

impl FleetQuery {
    /// How many of `assets` match, and those that are asked for, by `rank` and then by name.
    pub fn choose<R: Ord>(
        &self,
        assets: &[Summary],
        rank: impl Fn(&Summary) -> R,
    ) -> (usize, Vec<Summary>) {
        let search = Search::new(&self.search);
        let found = assets.iter().filter(|asset| search.finds(&asset.alarms.asset));
        let mut ranked: Vec<_> = found.map(|asset| (rank(asset), asset)).collect();
        let order = |a: &(R, &Summary), b: &(R, &Summary)| {
            a.0.cmp(&b.0)
                .then_with(|| alphanumeric_sort::compare_str(&a.1.alarms.asset, &b.1.alarms.asset))
        };
        let (matching, end) = (ranked.len(), self.offset.saturating_add(self.limit));
        if end < matching {
            ranked.select_nth_unstable_by(end, order);
            ranked.truncate(end);
        }
        ranked.sort_by(order);
        (matching, ranked.into_iter().skip(self.offset).map(|(_, asset)| asset.clone()).collect())
    }
}

#[derive(Serialize)]
pub struct Fleet {
    pub counts: Counts,
    pub outage: Outage,
    /// How many assets match the search.
    pub matching: usize,
    /// Those of them that were asked for, worst first.
    pub assets: Vec<Summary>,
}

/// Assets of the whole fleet, whatever is searched for.
#[derive(Serialize)]
pub struct Counts {
    pub assets: usize,
    pub alarmed: usize,
    /// Of those, the ones with an alarm at high priority.
    pub called: usize,
    pub silent: usize,
    pub shelved: usize,
    pub learning: usize,
}

impl Fleet {
    pub async fn fetch(handle: &Handle, query: &FleetQuery) -> Result<Self, Stopped> {
        let all = handle.of_every_asset(Engine::outline).await?;
        let count = |holds: fn(&Summary) -> bool| all.iter().filter(|asset| holds(asset)).count();
        let counts = Counts {
            assets: all.len(),
            alarmed: count(|asset| asset.alarms.active),
            called: count(|asset| asset.alarms.priority == Some(Priority::High)),
            silent: count(|asset| asset.silent),
            shelved: count(|asset| asset.alarms.shelved_until.is_some()),
            learning: count(|asset| asset.learning.is_some()),
        };
        let (matching, chosen) = query.choose(&all, rank);
        let names = chosen.into_iter().map(|asset| asset.alarms.asset).collect();
        let assets = handle.of_assets(names, Engine::summary).await?;
        Ok(Self { counts, outage: handle.inspect(Engine::outage).await?, matching, assets })
    }
}

/// Lower is worse. It rests on what changes seldom, so that rows keep still under the pointer.
fn rank(asset: &Summary) -> impl Ord + use<> {
    let state = &asset.alarms;
    let alarms = state.alarms.iter().filter(|_| state.active);
    let worst = alarms.map(|alarm| (alarm.acknowledged, alarm.kind)).min();
    (
        Reverse(state.priority),
        worst.unwrap_or((true, AlarmKind::Drift)),
        Reverse(asset.silent),
        state.shelved_until.is_none(),
        by_wear(asset),
    )
}

/// The most worn first, by the tenths that the page shows.
pub fn by_wear(asset: &Summary) -> impl Ord + use<> {
    (asset.learning.is_some(), Reverse((10.0 * asset.wear).round() as u32))
}
