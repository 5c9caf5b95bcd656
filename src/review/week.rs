//! What a week's report tells, or that of any other period.

use std::cmp::Reverse;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use super::CloseUp;
use crate::archive::{self, Piece};
use crate::engine::{Name, Priority, TagDetail, Time};
use crate::health::{Health, Siblings};
use crate::state::{AlarmRecord, Error, Reader, Selection};

/// The calls that get a close-up.
const MOST_CLOSE_UPS: usize = 12;
/// A tag is noisy from this many alarms on, and this many such tags are listed.
const NOISY_ALARMS: usize = 2;
const MOST_NOISY: usize = 10;

pub struct Week {
    pub period: [Time; 2],
    /// The alarms that were active in it, high priority first, and then in order of time.
    pub alarms: Vec<AlarmRecord>,
    /// Those of the first calls among `alarms`, each with its asset's tags.
    pub close_ups: Vec<(CloseUp, Vec<TagDetail>)>,
    /// How many assets there are.
    pub assets: usize,
    /// Those that are past their limit of wear or heading there, the most worn first.
    pub worsening: Vec<Health>,
    pub siblings: Arc<Siblings>,
}

/// A tag that raised several alarms.
pub struct Noisy<'a> {
    pub asset: &'a Name,
    pub tag: &'a Name,
    pub alarms: Vec<&'a AlarmRecord>,
}

impl Week {
    /// The period between these ends. By default it ends `now`, and lasts a week.
    pub fn period([from, to]: [Option<Time>; 2], now: Time) -> [Time; 2] {
        let to = to.unwrap_or(now);
        [from.unwrap_or(to - Duration::from_secs(7 * 86_400)).min(to), to]
    }

    /// Gathers a period from the state folder `dir`. `health` is that of every asset. `of_asset`
    /// gives an asset's tags, and its readings that are not in the archive yet.
    pub fn gather(
        dir: &Path,
        period @ [from, to]: [Time; 2],
        mut health: Vec<Health>,
        siblings: Arc<Siblings>,
        mut of_asset: impl FnMut(&Name) -> (Vec<TagDetail>, Vec<Piece>),
    ) -> Result<Self, Error> {
        let selection = Selection { from: Some(from), to: Some(to), ..Selection::default() };
        let mut alarms = Reader::with_records(dir, |store| store.alarms(&selection))?;
        alarms.sort_by_key(|alarm| (Reverse(alarm.priority), alarm.raised));

        let mut close_ups = Vec::new();
        let calls = alarms.iter().take_while(|alarm| alarm.priority == Priority::High);
        for alarm in calls.take(MOST_CLOSE_UPS) {
            let (tags, unwritten) = of_asset(&alarm.asset);
            let archive = archive::Reader::open(dir)?.with_unwritten(unwritten);
            let period = CloseUp::period(&archive, alarm, to)?;
            close_ups.push((CloseUp::read(&archive, alarm, &tags, period)?, tags));
        }

        let assets = health.len();
        health.retain(|asset| asset.outlook.is_worsening());
        health.sort_by(|a, b| b.wear.total_cmp(&a.wear));
        Ok(Self { period, alarms, close_ups, assets, worsening: health, siblings })
    }

    /// The tags that raised the most alarms.
    pub fn noisiest(&self) -> Vec<Noisy<'_>> {
        let mut by_tag: HashMap<_, Vec<_>> = HashMap::default();
        for alarm in &self.alarms {
            if let Some(tag) = &alarm.cause {
                by_tag.entry((&alarm.asset, tag)).or_default().push(alarm);
            }
        }
        let noisy = by_tag.into_iter().filter(|(_, alarms)| alarms.len() >= NOISY_ALARMS);
        let mut noisy: Vec<_> =
            noisy.map(|((asset, tag), alarms)| Noisy { asset, tag, alarms }).collect();
        noisy.sort_by_key(|noisy| (Reverse(noisy.alarms.len()), noisy.asset, noisy.tag));
        noisy.truncate(MOST_NOISY);
        noisy
    }
}
