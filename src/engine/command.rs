//! What operators can tell the engine about an asset.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Time;

/// An operator's command.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Command {
    /// Mark the active alarms as seen.
    Acknowledge,
    /// Keep the asset quiet for this long; zero ends shelving.
    Shelve(Duration),
    /// Take the present behaviour as the new normal.
    Accept,
    /// Drop what was learned and start again, as after a repair.
    Relearn,
    /// Remove the asset.
    Forget,
    /// The latest alarm was false: its pattern is normal.
    FalseAlarm,
    /// The latest alarm was a real fault of this name: never learn it, and recognise it next time.
    Confirm(String),
}

/// Why a command was not carried out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum CommandError {
    /// There is no asset of that name.
    #[error("no such asset")]
    UnknownAsset,
    /// The command is about an alarm, and the asset has none.
    #[error("the asset has no alarm that this applies to")]
    NoAlarm,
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
