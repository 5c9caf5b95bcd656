//! One asset: as the engine has it now, and over any period.

use std::time::Duration;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::period::PeriodQuery;
use super::read;
use crate::archive::{self, Frame, Range, Series};
use crate::engine::{Detail, Name, Summary, TagDetail, Time};
use crate::review::POINTS;
use crate::service::http::Failure;
use crate::service::{Handle, Stopped, now};
use crate::state::{self, AlarmRecord, Record, Selection};

/// The engine's latest readings that come with an asset.
pub const READINGS: usize = 500;
const RECORDS: usize = 100;
/// The most alarms that are shaded in a period.
pub const MOST_ALARMS: u32 = 500;

/// The periods on offer: as an address spells them, in words, and in seconds.
pub const PERIODS: [(&str, &str, u64); 8] = [
    ("1m", "Minute", 60),
    ("15m", "15 min", 900),
    ("1h", "Hour", 3_600),
    ("8h", "8 hours", 28_800),
    ("1d", "Day", 86_400),
    ("7d", "Week", 604_800),
    ("30d", "Month", 2_592_000),
    ("365d", "Year", 31_536_000),
];
/// In place of a period's start, this asks for all that there is.
pub const ALL: &str = "all";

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

/// Some tags of an asset over a period.
pub struct Stretch {
    pub period: [Time; 2],
    pub frame: Frame,
    /// The alarms that were active in it, the latest first.
    pub alarms: Vec<AlarmRecord>,
}

/// The present by an asset's own clock, which may be far from ours.
pub fn present(asset: &Summary) -> Time {
    if asset.silent { now().max(asset.newest) } else { asset.newest }
}

impl Asset {
    pub async fn fetch(
        handle: &Handle,
        name: &str,
        readings: usize,
    ) -> Result<Option<Self>, Stopped> {
        let history = handle.history(Some(name), RECORDS).await?;
        let name = name.to_owned();
        let detail = handle.inspect(move |engine| engine.detail(&name, readings)).await?;
        Ok(detail.map(|detail| Self { detail, history }))
    }

    /// The shortest of [`PERIODS`] that holds its latest readings.
    pub fn usual_period(&self) -> &'static str {
        let Detail { summary, times, .. } = &self.detail;
        let seconds = times.first().map_or(0.0, |first| present(summary).seconds_since(*first));
        PERIODS.iter().find(|period| period.2 as f64 >= seconds).map_or(ALL, |period| period.0)
    }

    /// Reads `tags` over the period that `query` asks for.
    pub async fn stretch(
        &self,
        handle: &Handle,
        query: &PeriodQuery,
        zone: &TimeZone,
        tags: Vec<Name>,
    ) -> Result<Stretch, Failure> {
        let (asset, end) =
            (self.detail.summary.alarms.asset.clone(), present(&self.detail.summary));
        let from = if query.from == ALL { String::new() } else { query.from.clone() };
        let [from, to] = PeriodQuery { from, to: query.to.clone() }.ends(zone, end)?;
        let unwritten = handle.unarchived(&asset).await?;
        let recent = (!handle.settings().archive.enabled).then(|| self.recent_frame());
        read(handle, move |dir| {
            let (archive, to) =
                (archive::Reader::open(dir)?.with_unwritten(unwritten), to.unwrap_or(end));
            let from = match (from, &recent) {
                (Some(from), _) => Some(from),
                (None, Some(recent)) => recent.times.first().copied(),
                (None, None) => archive.extent(&asset)?.map(|[first, _]| first),
            };
            let period = [from.unwrap_or(to).min(to - Duration::from_secs(1)), to];
            let range = Range {
                tags: tags.iter().map(Name::to_string).collect(),
                ..Range::of(&asset, period)
            };
            let frame = match recent {
                Some(recent) => recent.within(period),
                None if tags.is_empty() => archive.times(&range, POINTS)?,
                None => archive.frame(&range, POINTS)?,
            };
            let Range { from, to, .. } = range;
            let selection =
                Selection { asset: Some(range.asset), from, to, limit: Some(MOST_ALARMS) };
            Ok(Stretch { period, frame, alarms: state::Reader::open(dir)?.alarms(&selection)? })
        })
        .await
    }

    /// Its tags, as its frames hold them. The engine's own readings have counters as rates already.
    pub fn tags_as_drawn(&self, handle: &Handle) -> Vec<TagDetail> {
        let has_totals = handle.settings().archive.enabled;
        let drawn =
            |tag: &TagDetail| TagDetail { counter: tag.counter && has_totals, ..tag.clone() };
        self.detail.series.iter().map(drawn).collect()
    }

    /// The engine's latest readings, which are all there is without an archive. The engine does not
    /// keep what it expected of them.
    pub fn recent_frame(&self) -> Frame {
        let Detail { times, scores, series, .. } = &self.detail;
        let rows = times.len();
        let series =
            series.iter().map(|tag| Series::of_values(tag.tag.clone(), tag.values.clone()));
        Frame {
            times: times.clone(),
            readings: vec![1; rows],
            scores: scores.clone(),
            wear: vec![f32::NAN; rows],
            series: series.collect(),
        }
    }
}
