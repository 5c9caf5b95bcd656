//! One alarm, with all that it takes to judge it.

use jiff::tz::TimeZone;
use serde::Deserialize;

use super::asset::{Asset, present};
use super::period::PeriodQuery;
use super::read;
use crate::archive::{self, Frame, Range};
use crate::engine::{Name, TagDetail, Time};
use crate::plot::alarm::Latest;
use crate::review::{CloseUp, similar};
use crate::service::http::Failure;
use crate::service::{Handle, now};
use crate::state::{self, AlarmRecord};

#[derive(Deserialize)]
pub struct AlarmQuery {
    pub asset: String,
    pub id: u64,
    /// Which alarm of that id is meant, since ids start again if an asset is forgotten.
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
            Ok(
                match raised
                    .filter(|&raised| latest.as_ref().is_some_and(|latest| latest.raised != raised))
                {
                    Some(raised) => {
                        store.alarm_raised_at(&asset, id, raised)?.map(|earlier| (earlier, false))
                    }
                    None => latest.map(|latest| (latest, true)),
                },
            )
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
    /// Reads them, over the period that `query` asks for or else the one that suits the alarm.
    pub async fn fetch(
        handle: &Handle,
        alarm: &AlarmRecord,
        query: &PeriodQuery,
        zone: &TimeZone,
    ) -> Result<Self, Failure> {
        let (alarm, asset) = (alarm.clone(), Asset::fetch(handle, &alarm.asset).await?);
        let end = asset.as_ref().map_or_else(now, |asset| present(&asset.detail.summary));
        let ([from, to], unwritten) =
            (query.ends(zone, end)?, handle.unarchived(&alarm.asset).await?);
        let has_archive = handle.settings().archive.enabled;
        read(handle, move |dir| {
            let archive = archive::Reader::open(dir)?.with_unwritten(unwritten);
            let suited = CloseUp::period(&archive, &alarm, end)?;
            let period = [from.unwrap_or(suited[0]), to.unwrap_or(suited[1])];
            let tags = asset.as_ref().map(|asset| asset.detail.series.clone()).unwrap_or_default();
            let mut close_up = CloseUp::read(&archive, &alarm, &tags, period)?;
            let mut latest = Vec::new();
            if let Some(asset) = asset {
                let newest = [asset.detail.summary.newest; 2];
                let last = if has_archive {
                    archive.frame(&Range::of(&alarm.asset, newest), 1)?
                } else {
                    close_up.frame = asset.recent_frame().within(period);
                    asset.recent_frame().within(newest)
                };
                let is_quantity = |tag: &&TagDetail| !tag.counter && !tag.state;
                latest.extend(
                    tags.iter().filter(is_quantity).filter_map(|tag| last_value(&last, &tag.tag)),
                );
            }
            Ok(Self {
                close_up,
                tags,
                latest,
                similar: similar(&state::Reader::open(dir)?, &alarm)?,
            })
        })
        .await
    }
}

fn last_value(frame: &Frame, tag: &Name) -> Option<Latest> {
    let (series, row) = (frame.series(tag)?, frame.len().checked_sub(1)?);
    Some((tag.clone(), series.values[row], series.band(row)))
}
