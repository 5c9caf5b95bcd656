//! What a change would have done to past alarms.
//!
//! Hard limits and conditions are held against the archived readings. The other rules are held
//! against what each alarm's record quotes, since the models of that time are gone.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::fate::Fate;
use super::operate::{Effect, Finish, Work};
use super::{Refusal, inapplicable};
use crate::archive::{self, Range};
use crate::config::Adjustment;
use crate::engine::{Detection, Name, Period, Time, is_text};
use crate::service::scoring::pipeline::Pipeline;
use crate::state::{self, AlarmRecord, Selection};

/// The most alarms and breaches that are listed. All are counted.
const LISTED: usize = 20;

/// What a change would have done.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Preview {
    /// The latest of the alarms that it bears on, newest first.
    pub alarms: Vec<PastAlarm>,
    /// The latest of the periods in which a tag was beyond the new hard limits, newest first.
    pub breaches: Vec<Period>,
}

/// An alarm that a change bears on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PastAlarm {
    /// Its id.
    pub id: u64,
    /// When it was raised.
    pub raised: Time,
    /// Its sentence.
    pub summary: String,
    /// The fault that it was confirmed as.
    pub confirmed: Option<String>,
    /// What would have become of it.
    pub fate: Fate,
}

impl Pipeline {
    pub(super) fn preview(&self, adjustment: Adjustment) -> Result<Work, Refusal> {
        self.concerned(&adjustment)?;
        let (asset, scorer) = (&*adjustment.asset, &self.scorer);
        let mut tags = scorer.engine.tags_of(asset);
        let unwritten = scorer.archivist.iter().flat_map(|it| it.unwritten(asset)).collect();
        let (dir, settings) =
            (scorer.keeper.store.dir().to_owned(), self.settings_with(asset, &adjustment));
        let condition = settings.judge_while.as_ref();
        let duty_tag = condition.and_then(|it| tags.iter().find(|tag| it.matches(tag))).cloned();
        tags.retain(|tag| adjustment.names(tag));
        Ok(Box::new(move || {
            let archive =
                archive::Reader::open(&dir).map_err(inapplicable)?.with_unwritten(unwritten);
            let trial = Trial { adjustment, settings, tags, duty_tag, archive };
            let effect = trial.run(&dir).map_err(inapplicable)?;
            Ok(Box::new(|_: &mut Pipeline| Ok(effect)) as Finish)
        }))
    }
}

/// An adjustment, with the asset's settings after it and the tags that it names.
struct Trial {
    adjustment: Adjustment,
    settings: Detection,
    tags: Vec<Name>,
    /// The tag that the condition in those settings is about.
    duty_tag: Option<Name>,
    archive: archive::Reader,
}

impl Trial {
    fn run(&self, dir: &Path) -> Result<Effect, state::Error> {
        let asset = Some(self.adjustment.asset.clone());
        let records =
            state::Reader::open(dir)?.alarms(&Selection { asset, ..Selection::default() })?;
        let (mut preview, mut findings) = (Preview::default(), String::new());
        let mut alarms = Vec::new();
        if self.adjustment.judge_while.is_some() {
            let off_duty = self.off_duty()?;
            findings =
                format!(" Readings not judged: {} of {}.", off_duty.within, off_duty.readings);
            alarms.extend(
                records
                    .iter()
                    .map(|record| past(record, Fate::off_duty(record, &off_duty.periods))),
            );
        }
        if let Some(rule) = &self.adjustment.tag {
            let is_on_tag =
                |record: &&AlarmRecord| record.cause.as_ref().is_some_and(|tag| rule.matches(tag));
            alarms.extend(
                records
                    .iter()
                    .filter(is_on_tag)
                    .map(|record| past(record, Fate::under_rules(record, &self.settings))),
            );
            if rule.min.or(rule.max).or(rule.deadband).is_some() {
                preview.breaches = self.breaches()?;
                findings =
                    format!(" Breaches of the limits in the archive: {}.", preview.breaches.len());
            }
        }
        let result = count(&alarms) + &findings;
        // Those that would have gone are the ones to look at.
        alarms.sort_by_key(|alarm| alarm.fate == Fate::Stays);
        alarms.truncate(LISTED);
        alarms.sort_by_key(|alarm| std::cmp::Reverse(alarm.raised));
        preview.alarms = alarms;
        preview.breaches.truncate(LISTED);
        let mut effect = Effect::told(result);
        effect.done.preview = Some(preview);
        Ok(effect)
    }

    fn off_duty(&self) -> Result<Stretches, state::Error> {
        let Some((condition, tag)) = self.settings.judge_while.as_ref().zip(self.duty_tag.as_ref())
        else {
            return Ok(Stretches::default());
        };
        self.stretches(tag, |range| !range[0].is_nan() && !condition.holds_within(range))
    }

    /// Newest first, without those that lie wholly where nothing is judged.
    fn breaches(&self) -> Result<Vec<Period>, state::Error> {
        let mut all = Vec::new();
        for tag in &self.tags {
            let (rule, mut way) = (self.settings.rule_for(tag).unwrap_or_default(), None);
            let is_beyond = |[low, high]: [f64; 2]| {
                if !low.is_nan() && !is_text(high) {
                    way = rule.breach(high, way).or(rule.breach(low, way));
                }
                way.is_some()
            };
            all.extend(self.stretches(tag, is_beyond)?.periods);
        }
        let off_duty = self.off_duty()?.periods;
        all.retain(|breach| {
            let begun = off_duty.partition_point(|period| period.from <= breach.from);
            off_duty[..begun].last().is_none_or(|period| period.to < breach.to)
        });
        all.sort_by_key(|period| std::cmp::Reverse(period.from));
        Ok(all)
    }

    /// Where something `holds` of a tag's lowest and highest value in each archived row.
    fn stretches(
        &self,
        tag: &str,
        mut holds: impl FnMut([f64; 2]) -> bool,
    ) -> Result<Stretches, state::Error> {
        let asset = self.adjustment.asset.clone();
        let range = Range { asset, tags: vec![tag.to_owned()], ..Range::default() };
        let (mut found, mut held) = (Stretches::default(), false);
        self.archive.for_each(&range, |frame| {
            let Some(series) = frame.series.first() else { return Ok(()) };
            for (row, (&time, &readings)) in frame.times.iter().zip(&frame.readings).enumerate() {
                let goes_on =
                    std::mem::replace(&mut held, holds([series.low[row], series.high[row]]));
                match found.periods.last_mut() {
                    Some(period) if goes_on => period.to = time,
                    _ if held => found.periods.push(Period { from: time, to: time }),
                    _ => {}
                }
                found.readings += u64::from(readings);
                found.within += if held { u64::from(readings) } else { 0 };
            }
            Ok::<_, state::Error>(())
        })?;
        Ok(found)
    }
}

/// Periods in order of time, the readings within them, and all readings.
#[derive(Default)]
struct Stretches {
    periods: Vec<Period>,
    within: u64,
    readings: u64,
}

fn past(record: &AlarmRecord, fate: Fate) -> PastAlarm {
    PastAlarm {
        id: record.id,
        raised: record.raised,
        summary: record.first_explanation.summary.clone(),
        confirmed: record.judgement().and_then(|action| action.fault.clone()),
        fate,
    }
}

fn count(alarms: &[PastAlarm]) -> String {
    let of = |fate| alarms.iter().filter(move |alarm| alarm.fate == fate);
    let mut text = format!("Past alarms that it bears on: {}", alarms.len());
    for fate in
        [Fate::Gone, Fate::OtherTag, Fate::Stays].into_iter().filter(|&it| of(it).count() > 0)
    {
        text += &format!("; {}: {}", fate.in_words(), of(fate).count());
    }
    match of(Fate::Gone).filter(|alarm| alarm.confirmed.is_some()).count() {
        0 => text + ".",
        faults => format!("{text}. Confirmed faults that it would have hidden: {faults}."),
    }
}
