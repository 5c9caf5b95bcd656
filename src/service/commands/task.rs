//! What each verb comes down to: a command of the engine's, or a change to the settings.

use std::time::Duration;

use jiff::tz::TimeZone;

use super::verbs::{Shelving, Verb, WarmStart};
use super::{Refusal, malformed};
use crate::config::Adjustment;
use crate::engine::{Command, Period, TagRule, Time};

pub enum Task {
    /// The engine does it, to each asset that is meant.
    Command(Command),
    /// A live change. With `replace`, it may take a name that is in use.
    Adjust {
        adjustment: Adjustment,
        replace: bool,
    },
    /// What a live change would have done.
    Preview(Adjustment),
    /// Takes back the live change of this number.
    Remove(u64),
    WarmStart(WarmStart),
}

/// Whom a verb is for, and when.
pub struct Address<'a> {
    /// An asset's name, or the pattern of a group.
    pub asset: &'a str,
    pub is_group: bool,
    /// The plant's time zone.
    pub zone: &'a TimeZone,
    pub now: Time,
}

impl Task {
    /// The task of a verb, if the verb makes sense at that address.
    pub fn of(verb: Verb, address: &Address<'_>) -> Result<Self, Refusal> {
        let task = Self::translate(verb, address)?;
        if let Self::Adjust { adjustment, .. } | Self::Preview(adjustment) = &task {
            adjustment.validate().map_err(malformed)?;
            let is_blank = |rule: &TagRule| {
                TagRule { name: String::new(), ..rule.clone() } == TagRule::default()
            };
            if adjustment.tag.as_ref().is_some_and(is_blank) {
                return Err(malformed("`rule` needs something to say of the tag"));
            }
        }
        let takes_group = matches!(
            task,
            Self::Adjust { .. } | Self::Remove(_) | Self::Command(Command::Shelve(_))
        );
        if address.is_group && !takes_group {
            return Err(malformed("this is for one asset, and not for a group"));
        }
        Ok(task)
    }

    fn translate(verb: Verb, address: &Address<'_>) -> Result<Self, Refusal> {
        let blank = Adjustment::blank(address.asset, address.is_group);
        let adjust = |adjustment, replace| Self::Adjust { adjustment, replace };
        let offer = |adjustment, preview| {
            if preview { Self::Preview(adjustment) } else { adjust(adjustment, false) }
        };
        Ok(match verb {
            Verb::Acknowledge(which) => Self::Command(Command::Acknowledge(which.alarm)),
            Verb::Confirm { fault, which } => Self::Command(Command::Confirm(which.alarm, fault)),
            Verb::FalseAlarm(which) => Self::Command(Command::FalseAlarm(which.alarm)),
            Verb::Accept(which) => Self::Command(Command::Accept(which.alarm)),
            Verb::Keep(that) => Self::Command(Command::Keep(that.alarm)),
            Verb::Revoke(that) => Self::Command(Command::Revoke(that.alarm)),
            Verb::Undo(that) => Self::Command(Command::Undo(that.alarm)),
            Verb::Note(that) => Self::Command(Command::Note(that.alarm)),
            Verb::Shelve(shelving) if address.is_group || shelving.from.is_some() => {
                let maintenance = Some(period(&shelving, address)?);
                adjust(Adjustment { maintenance, ..blank }, false)
            }
            Verb::Shelve(shelving) => Self::Command(Command::Shelve(shelving.duration)),
            Verb::Unshelve => Self::Command(Command::Shelve(Duration::ZERO)),
            Verb::Repaired => Self::Command(Command::Repaired),
            Verb::SensorReplaced { tag } => Self::Command(Command::SensorReplaced(tag)),
            Verb::Rule { rule, trial } => {
                offer(Adjustment { tag: Some(rule), ..blank }, trial.preview)
            }
            Verb::JudgeWhile { condition, trial } => {
                offer(Adjustment { judge_while: Some(condition), ..blank }, trial.preview)
            }
            Verb::Rename { to, taken } => {
                adjust(Adjustment { rename: Some(to), ..blank }, taken.replace)
            }
            Verb::RenameTag { names, taken } => {
                adjust(Adjustment { rename_tag: Some(names), ..blank }, taken.replace)
            }
            Verb::Gather(gather) => adjust(Adjustment { gather: Some(gather), ..blank }, false),
            Verb::Remove { change } => Self::Remove(change),
            Verb::WarmStart(warm_start) => Self::WarmStart(warm_start),
            Verb::Relearn => Self::Command(Command::Relearn),
            Verb::Forget => Self::Command(Command::Forget),
        })
    }
}

fn period(shelving: &Shelving, address: &Address<'_>) -> Result<Period, Refusal> {
    let zone = shelving.zone.time_zone.as_ref().unwrap_or(address.zone);
    let from = shelving.from.map_or(Ok(address.now), |from| from.resolve(zone))?;
    let to = from + shelving.duration;
    if to <= address.now {
        return Err(malformed("that period is already over"));
    }
    Ok(Period { from, to })
}
