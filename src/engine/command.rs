//! What operators can tell the engine about an asset.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Time;

/// An operator's command. Those about an alarm name it by its id.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Command {
    /// Mark an alarm as seen, or with no id, all that are active.
    Acknowledge(Option<u64>),
    /// Keep the asset quiet for this long; zero ends shelving.
    Shelve(Duration),
    /// Take the state that raised an alarm as normal, or with no id, the present behaviour.
    Accept(Option<u64>),
    /// Drop what was learned and start again.
    Relearn,
    /// Remove the asset.
    Forget,
    /// An alarm was false: its pattern is normal. No id will do where there is only one candidate.
    FalseAlarm(Option<u64>),
    /// An alarm was a real fault of this name: never learn it, and recognise it next time.
    Confirm(Option<u64>, String),
    /// The known pattern with this id is not normal after all.
    Revoke(u64),
    /// The known pattern with this id, which was admitted without a person, is normal indeed.
    Keep(u64),
    /// Take back what was said of an alarm, and leave it as if nobody had reviewed it.
    Undo(u64),
    /// Change nothing. The driver keeps a note with the alarm.
    Note(u64),
    /// The machine was repaired: clear its alarms, and hold it to its health before it wore.
    Repaired,
    /// This tag has a new sensor: learn it afresh.
    SensorReplaced(String),
}

impl Command {
    /// The id of the alarm or known pattern that it names, if any.
    pub fn subject(&self) -> Option<u64> {
        match *self {
            Self::Acknowledge(id)
            | Self::Accept(id)
            | Self::FalseAlarm(id)
            | Self::Confirm(id, _) => id,
            Self::Revoke(id) | Self::Keep(id) | Self::Undo(id) | Self::Note(id) => Some(id),
            Self::Shelve(_)
            | Self::Relearn
            | Self::Forget
            | Self::Repaired
            | Self::SensorReplaced(_) => None,
        }
    }
}

/// Why a command was not carried out.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum CommandError {
    /// There is no asset of that name.
    #[error("no such asset")]
    UnknownAsset,
    /// The asset has no tag of that name.
    #[error("the asset has no tag {0:?}")]
    UnknownTag(String),
    /// The command is about an alarm, and the asset has none, or none of that id.
    #[error("the asset has no alarm that this applies to")]
    NoAlarm,
    /// The command names no alarm, and could mean any of these.
    #[error("say which alarm is meant: {0}")]
    Ambiguous(String),
    /// The alarm is a hard limit's.
    #[error("a hard limit stands until the settings change")]
    HardLimit,
    /// There is no known pattern of that id.
    #[error("the asset has no such known pattern")]
    NoPattern,
    /// There is nothing to undo.
    #[error("nobody has acknowledged or judged that alarm")]
    NotJudged,
    /// The command needs a model.
    #[error("the asset is still learning")]
    StillLearning,
}

/// An operator's judgement of an alarm.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Feedback {
    /// When the alarm was raised, in the asset's time.
    pub start: Time,
    /// When it cleared, or was judged if still active.
    pub end: Time,
    /// The fault's name; `None` for a false alarm.
    pub fault: Option<String>,
}
