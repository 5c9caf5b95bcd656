//! What the report of a replay tells.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::{CloseUp, POINTS};
use crate::archive::{Frame, Range, Reader};
use crate::engine::{Engine, Name, Priority, TagDetail, Time};
use crate::health::{Health, SPECIMEN_ROWS, Siblings};
use crate::state::{AlarmRecord, Error};

/// The assets that are drawn from beginning to end, and the tags of each.
const MOST_DRAWN: usize = 24;
const MOST_TAGS: usize = 16;
/// The alarms that get a close-up, those at high priority first: a report of some 8 MB.
const MOST_CLOSE_UPS: usize = 250;

/// An asset's readings: all, those after its learning, and those that were flagged.
#[derive(Debug, Clone, Copy, Default)]
pub struct Counts {
    pub readings: u64,
    pub scored: u64,
    pub flagged: u64,
}

pub struct Recording {
    /// Those with the most alarms at high priority first, then with the most alarms, then the most worn.
    pub assets: Vec<Recorded>,
    pub siblings: Siblings,
}

/// One asset of a recording.
pub struct Recorded {
    pub name: Name,
    pub counts: Counts,
    /// Its health and its tags at the end, unless it had to leave memory.
    pub health: Option<Health>,
    pub tags: Vec<TagDetail>,
    /// High priority first, and then in order of time.
    pub alarms: Vec<(AlarmRecord, Option<CloseUp>)>,
    pub overview: Option<Overview>,
}

/// An asset from beginning to end.
pub struct Overview {
    pub period: [Time; 2],
    pub frame: Frame,
    /// The tags that are drawn, each with the number of alarms that it caused, the most first.
    pub tags: Vec<(Name, usize)>,
    /// How many are not.
    pub further_tags: usize,
}

impl Recording {
    pub fn gather(
        archive: &Reader,
        counts: HashMap<Name, Counts>,
        mut alarms: Vec<AlarmRecord>,
        engine: &Engine,
    ) -> Result<Self, Error> {
        let mut assets: HashMap<_, _> = counts
            .into_iter()
            .map(|(name, counts)| (name.clone(), Recorded::new(name, counts, engine)))
            .collect();
        alarms.sort_by_key(|alarm| (Reverse(alarm.priority), alarm.raised));
        for (place, alarm) in alarms.into_iter().enumerate() {
            if let Some(asset) = assets.get_mut(&alarm.asset) {
                let close_up =
                    (place < MOST_CLOSE_UPS).then(|| asset.close_up(archive, &alarm, engine));
                asset.alarms.push((alarm, close_up.transpose()?));
            }
        }

        let mut assets: Vec<_> = assets.into_values().collect();
        assets.sort_by(|a, b| alphanumeric_sort::compare_str(&a.name, &b.name));
        assets.sort_by_cached_key(|asset| {
            let wear = asset.health.as_ref().map_or(0, |health| (10.0 * health.wear) as u32);
            Reverse((asset.calls(), asset.alarms.len(), wear))
        });
        for asset in assets.iter_mut().take(MOST_DRAWN) {
            asset.overview = asset.read_overview(archive)?;
        }
        let kinships =
            engine.assets().filter_map(|asset| Some((asset.clone(), engine.kinship(asset)?)));
        let siblings = Siblings::compare(kinships, |asset| engine.specimen(asset, SPECIMEN_ROWS));
        Ok(Self { assets, siblings })
    }
}

impl Recorded {
    fn new(name: Name, counts: Counts, engine: &Engine) -> Self {
        let tags = engine.detail(&name, 0).map(|detail| detail.series).unwrap_or_default();
        Self {
            health: Health::of(engine, &name),
            name,
            counts,
            tags,
            alarms: Vec::new(),
            overview: None,
        }
    }

    /// How many of its alarms reached high priority.
    pub fn calls(&self) -> usize {
        self.alarms.iter().filter(|(alarm, _)| alarm.priority == Priority::High).count()
    }

    /// An alarm at low priority is shown by its cause alone.
    fn close_up(
        &self,
        archive: &Reader,
        alarm: &AlarmRecord,
        engine: &Engine,
    ) -> Result<CloseUp, Error> {
        let newest = match engine.outline(&self.name) {
            Some(asset) => Some(asset.newest),
            None => archive.extent(&self.name)?.map(|[_, last]| last),
        };
        let period = CloseUp::period(archive, alarm, newest.unwrap_or(alarm.raised))?;
        let mut close_up = CloseUp::read(archive, alarm, &self.tags, period)?;
        if alarm.priority == Priority::Low {
            close_up.leading.truncate(1);
            close_up.drivers.clear();
        }
        Ok(close_up)
    }

    fn read_overview(&self, archive: &Reader) -> Result<Option<Overview>, Error> {
        let Some(period) = archive.extent(&self.name)? else { return Ok(None) };
        let caused = |tag: Name| {
            let count =
                self.alarms.iter().filter(|(alarm, _)| alarm.cause.as_ref() == Some(&tag)).count();
            (tag, count)
        };
        let whole = Range::of(&self.name, period);
        let mut tags: Vec<_> = archive.tags(&whole)?.into_iter().map(caused).collect();
        tags.sort_by_key(|(_, count)| Reverse(*count));
        let further_tags = tags.drain(MOST_TAGS.min(tags.len())..).count();
        let range = Range { tags: tags.iter().map(|(tag, _)| tag.to_string()).collect(), ..whole };
        Ok(Some(Overview { period, frame: archive.frame(&range, POINTS)?, tags, further_tags }))
    }
}
