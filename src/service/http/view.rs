//! What the page and the API both show, fetched from the service.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use crate::engine::{AlarmKind, Detail, Outage, Priority, Summary};
use crate::service::{Handle, Problem, Stopped};
use crate::state::Record;

/// About a point for each pixel of a chart.
const READINGS: usize = 500;
/// Enough history to explain everything on an asset's charts.
const RECORDS: usize = 100;
const UNREADABLE_NODES: usize = 100;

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
        let mut assets = handle.summaries().await?;
        let outage = handle.inspect(|engine| engine.outage()).await?;
        let count =
            |holds: fn(&Summary) -> bool| assets.iter().filter(|asset| holds(asset)).count();
        let counts = Counts {
            assets: assets.len(),
            alarmed: count(|asset| asset.alarms.active),
            called: count(|asset| asset.alarms.priority == Some(Priority::High)),
            silent: count(|asset| asset.silent),
            shelved: count(|asset| asset.alarms.shelved_until.is_some()),
            learning: count(|asset| asset.learning.is_some()),
        };
        for word in query.search.to_lowercase().split_whitespace() {
            assets.retain(|asset| asset.alarms.asset.to_lowercase().contains(word));
        }
        let matching = assets.len();
        assets.sort_by_cached_key(|asset| (rank(asset), asset.alarms.asset.clone()));
        let assets = assets.into_iter().skip(query.offset).take(query.limit).collect();
        Ok(Self { counts, outage, matching, assets })
    }
}

/// Lower is worse. It rests on states and not on scores, so that rows keep still under the pointer.
fn rank(asset: &Summary) -> impl Ord + use<> {
    let state = &asset.alarms;
    let alarms = state.alarms.iter().filter(|_| state.active);
    let worst = alarms.map(|alarm| (alarm.acknowledged, alarm.kind)).min();
    let worst = worst.unwrap_or((true, AlarmKind::Drift));
    (
        Reverse(state.priority),
        worst,
        Reverse(asset.silent),
        state.shelved_until.is_none(),
        asset.learning.is_some(),
    )
}

#[derive(Deserialize)]
pub struct AssetQuery {
    pub name: String,
}

#[derive(Serialize)]
pub struct Asset {
    #[serde(flatten)]
    pub detail: Detail,
    /// Newest first.
    pub history: Vec<Record>,
}

impl Asset {
    pub async fn fetch(handle: &Handle, name: &str) -> Result<Option<Self>, Stopped> {
        let history = handle.history(Some(name), RECORDS).await?;
        let name = name.to_owned();
        let detail = handle.inspect(move |engine| engine.detail(&name, READINGS)).await?;
        Ok(detail.map(|detail| Self { detail, history }))
    }
}

/// The messages that gave no samples.
#[derive(Serialize)]
pub struct Messages {
    pub rejected: Vec<Problem>,
    pub passed_over: Vec<Problem>,
    /// Sparkplug nodes whose birth has not been seen.
    pub unreadable_nodes: Vec<String>,
}

impl Messages {
    pub async fn fetch(handle: &Handle) -> Result<Self, Stopped> {
        let (rejected, passed_over) =
            handle.problems().await?.into_iter().partition(|problem| problem.rejected);
        Ok(Self {
            rejected,
            passed_over,
            unreadable_nodes: handle.unreadable_nodes(UNREADABLE_NODES).await?,
        })
    }
}
