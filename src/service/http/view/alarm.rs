//! One alarm, with all that it takes to judge it.

use jiff::tz::TimeZone;
use serde::Deserialize;

use super::asset::{Asset, READINGS, present};
use super::period::PeriodQuery;
use super::read;
use crate::archive::{self, Frame, Range};
use crate::engine::{Name, TagDetail, Time};
use crate::plot::alarm::Latest;
use crate::review::{CloseUp, POINTS, similar};
use crate::service::http::Failure;
use crate::service::{Handle, now};
use crate::state::{self, AlarmRecord};

/// A tag's latest value is looked for among so many readings, since not each has every tag.
const LATEST_READINGS: usize = 16;

#[derive(Deserialize)]
pub struct AlarmQuery {
    pub asset: String,
    pub id: u64,
    /// Which alarm of that id is meant, since ids start again after a warm start.
    pub raised: Option<Time>,
}

impl AlarmQuery {
    /// Its record, and whether that is the latest of its id, which commands reach.
    pub async fn record(&self, handle: &Handle) -> Result<Option<(AlarmRecord, bool)>, Failure> {
        let (asset, id, raised) = (self.asset.clone(), self.id, self.raised);
        let active = handle.active_record(&asset, id).await?;
        read(handle, move |dir| {
            let store = state::Reader::open(dir)?;
            let latest = if active.is_some() { active } else { store.alarm(&asset, id)? };
            match (latest, raised) {
                (Some(latest), Some(raised)) if latest.raised != raised => {
                    Ok(store.alarm_raised_at(&asset, id, raised)?.map(|earlier| (earlier, false)))
                }
                (latest, _) => Ok(latest.map(|latest| (latest, true))),
            }
        })
        .await
    }
}

/// What there is to see around an alarm.
pub struct Surroundings {
    pub close_up: CloseUp,
    /// Its asset's tags, if the engine has the asset.
    pub tags: Vec<TagDetail>,
    /// The latest values of its leading tags.
    pub latest: Vec<Latest>,
    pub similar: Vec<AlarmRecord>,
}

impl Surroundings {
    /// Reads them, over the period that `query` asks for or else the one that suits the alarm. With
    /// no query, the close-up's readings and the similar alarms are left out.
    pub async fn fetch(
        handle: &Handle,
        alarm: &AlarmRecord,
        query: Option<&PeriodQuery>,
        zone: &TimeZone,
    ) -> Result<Self, Failure> {
        let has_archive = handle.settings().archive.enabled;
        let readings = if has_archive { LATEST_READINGS } else { READINGS };
        let (alarm, asset) = (alarm.clone(), Asset::fetch(handle, &alarm.asset, readings).await?);
        let end = asset.as_ref().map_or_else(now, |asset| present(&asset.detail.summary));
        let asked = query.map(|query| query.ends(zone, end)).transpose()?;
        let tags = asset.as_ref().map(|asset| asset.tags_as_drawn(handle)).unwrap_or_default();
        let recent = asset.as_ref().map(Asset::recent_frame).unwrap_or_default();
        let unwritten = handle.unarchived(&alarm.asset).await?;
        read(handle, move |dir| {
            let archive = archive::Reader::open(dir)?.with_unwritten(unwritten);
            let (mut period, mut alike) = ([alarm.raised; 2], Vec::new());
            if let Some([from, to]) = asked {
                let suited = CloseUp::period(&archive, &alarm, end)?;
                period = [from.unwrap_or(suited[0]), to.unwrap_or(suited[1])];
                alike = similar(&state::Reader::open(dir)?, &alarm)?;
            }
            let mut close_up = CloseUp::read(&archive, &alarm, &tags, period)?;
            let last = match recent.times[..] {
                [first, ..] if has_archive => {
                    archive.frame(&Range::of(&alarm.asset, [first, end]), POINTS)?
                }
                _ => recent.clone(),
            };
            if !has_archive {
                close_up.frame = recent.within(period);
            }
            let quantities = tags.iter().filter(|tag| !tag.counter && !tag.state);
            let latest = quantities.filter_map(|tag| last_value(&last, &tag.tag)).collect();
            Ok(Self { close_up, tags, latest, similar: alike })
        })
        .await
    }
}

fn last_value(frame: &Frame, tag: &Name) -> Option<Latest> {
    let series = frame.series(tag)?;
    let row = series.values.iter().rposition(|value| !value.is_nan())?;
    Some((tag.clone(), series.values[row], series.band(row)))
}
