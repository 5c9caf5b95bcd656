//! What would have become of one past alarm under other settings.

use serde::{Deserialize, Serialize};

use crate::engine::{
    AlarmKind, Contribution, Detection, Evidence, Name, Period, Statistic, TagRule, Time,
};
use crate::state::AlarmRecord;

/// A tag with this share of an alarm's evidence might have raised it alone.
const LEADING: f32 = 0.25;

/// What would have become of an alarm.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    /// It would have been raised all the same.
    Stays,
    /// Another of its tags may have raised it.
    OtherTag,
    /// It would not have been raised.
    Gone,
}

impl Fate {
    /// In a few plain words.
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Stays => "still raised",
            Self::OtherTag => "perhaps raised on another tag",
            Self::Gone => "not raised",
        }
    }

    /// An estimate from the values that the alarm's record quotes.
    pub(super) fn under_rules(record: &AlarmRecord, settings: &Detection) -> Self {
        let alarms =
            |tag: &Name| settings.rule_for(tag).is_none_or(|rule| still_alarms(record, tag, &rule));
        if record.cause.as_ref().is_none_or(alarms) {
            Self::Stays
        } else if parts(record).any(|part| part.share >= LEADING && alarms(&part.tag)) {
            Self::OtherTag
        } else {
            Self::Gone
        }
    }

    /// An alarm would not have been raised if the machine was off duty for all of it.
    pub(super) fn off_duty(record: &AlarmRecord, off_duty: &[Period]) -> Self {
        let begun = &off_duty[..off_duty.partition_point(|period| period.from <= record.raised)];
        // An alarm clears only a while after its cause, which may have ended with the stop.
        let last_sign = record.worst.as_ref().map_or(record.raised, |worst| worst.time);
        let last_sign = parts(record).map(|part| part.to).fold(last_sign, Time::max);
        let is_hidden =
            record.cause.is_some() && begun.last().is_some_and(|stop| last_sign <= stop.to);
        if is_hidden { Self::Gone } else { Self::Stays }
    }
}

fn parts(record: &AlarmRecord) -> impl Iterator<Item = &Contribution> {
    record.first_explanation.tags.iter().chain(&record.explanation.tags)
}

/// Whether anything that a record quotes of a tag matters under a rule.
fn still_alarms(record: &AlarmRecord, tag: &Name, rule: &TagRule) -> bool {
    if rule.ignore == Some(true) || record.kind == AlarmKind::Sensor {
        return rule.ignore != Some(true);
    }
    let parts = parts(record).filter(|part| part.tag == *tag);
    let worst = record.worst.iter().filter(|worst| worst.tag == *tag);
    let mut quotes = (parts.map(|part| (part.statistic, part.value, part.expected)))
        .chain(worst.map(|worst| (Statistic::Value, Some(worst.value), worst.expected)));
    let was_breach = record.first_explanation.evidence.contains(&Evidence::Limit);
    quotes.any(|(statistic, value, expected)| match (statistic, value, expected) {
        (Statistic::Value | Statistic::Reading, Some(x), _) if rule.breach(x, None).is_some() => {
            true
        }
        (Statistic::Fluctuation | Statistic::Scatter, Some(size), _) => {
            rule.matters(size) || rule.matters(-size)
        }
        (Statistic::Value | Statistic::Mean | Statistic::Rate, Some(x), Some([low, high])) => {
            !(low..=high).contains(&x) && rule.matters(x - 0.5 * (low + high))
        }
        _ => !was_breach && rule.input != Some(true),
    })
}
