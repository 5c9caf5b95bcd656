//! The readings before, during and after an alarm, of the tags that it is about.

use std::time::Duration;

use super::POINTS;
use crate::archive::{Frame, Range, Reader};
use crate::engine::{AlarmKind, Name, TagDetail, Time};
use crate::state::{AlarmRecord, Error};

/// The most tags that lead an alarm, and that drive those.
const MOST_LEADING: usize = 3;
const MOST_DRIVERS: usize = 4;
/// After the cause, a tag leads from this share of the evidence on.
const LEADING_SHARE: f32 = 0.15;
/// The time before an alarm holds at least this many readings.
const READINGS_BEFORE: f64 = 100.0;
/// They are looked for in these spans of seconds, in turn.
const SPANS: [f64; 4] = [600.0, 3.0 * 3_600.0, 2.0 * 86_400.0, 30.0 * 86_400.0];
/// Wear takes weeks to show.
const BEFORE_DRIFT: f64 = 14.0 * 86_400.0;

pub struct CloseUp {
    /// The first and last time that it covers.
    pub period: [Time; 2],
    pub frame: Frame,
    /// The tags that are off, the cause first.
    pub leading: Vec<Name>,
    /// The tags that those are expected from.
    pub drivers: Vec<Name>,
}

impl CloseUp {
    /// The period that shows an alarm best. `end` is the present, by its asset's clock.
    pub fn period(archive: &Reader, alarm: &AlarmRecord, end: Time) -> Result<[Time; 2], Error> {
        let quoted = alarm.first_explanation.tags.iter().map(|part| part.from);
        let began = quoted.fold(alarm.raised, Time::min);
        let ended = alarm.cleared.unwrap_or(end).max(alarm.raised);
        let least = match alarm.kind {
            AlarmKind::Drift => BEFORE_DRIFT,
            _ => run_up(archive, &alarm.asset, began)?,
        };
        let around = Duration::from_secs_f64(least.max(0.75 * ended.seconds_since(began)));
        Ok([began - around, (ended + around).min(end.max(ended))])
    }

    /// Reads an alarm's close-up. `tags` are those of its asset, as far as they are known.
    pub fn read(
        archive: &Reader,
        alarm: &AlarmRecord,
        tags: &[TagDetail],
        period: [Time; 2],
    ) -> Result<Self, Error> {
        let mut leading = Vec::from_iter(alarm.cause.clone());
        let parts = alarm.explanation.tags.iter().chain(&alarm.first_explanation.tags);
        let strong = parts.filter(|part| part.share >= LEADING_SHARE).map(|part| &part.tag);
        // A silence has no tag of its own, and shows in any.
        let any = tags.iter().map(|tag| &tag.tag).filter(|_| alarm.cause.is_none());
        add_new(&mut leading, strong.chain(any), MOST_LEADING);

        let mut shown = leading.clone();
        let details = leading.iter().filter_map(|name| tags.iter().find(|tag| tag.tag == *name));
        let sources = details.flat_map(|tag| &tag.predictors).filter(|_| alarm.cause.is_some());
        add_new(&mut shown, sources, leading.len() + MOST_DRIVERS);

        let tags = shown.iter().map(Name::to_string).collect();
        let frame = archive.frame(&Range { tags, ..Range::of(&alarm.asset, period) }, POINTS)?;
        Ok(Self { period, frame, drivers: shown.split_off(leading.len()), leading })
    }
}

/// The seconds before `time` in which an asset sent enough readings to show what is usual.
fn run_up(archive: &Reader, asset: &str, time: Time) -> Result<f64, Error> {
    for span in SPANS {
        let period = [time - Duration::from_secs_f64(span), time];
        let rows = archive.times(&Range::of(asset, period), POINTS)?;
        let mut readings = 0.0;
        for (first, count) in rows.times.iter().zip(&rows.readings).rev() {
            readings += f64::from(*count);
            if readings >= READINGS_BEFORE {
                return Ok(time.seconds_since(*first).max(1.0));
            }
        }
    }
    Ok(SPANS[0])
}

fn add_new<'a>(list: &mut Vec<Name>, names: impl Iterator<Item = &'a Name>, most: usize) {
    for name in names {
        if list.len() < most && !list.contains(name) {
            list.push(name.clone());
        }
    }
}
