//! Operators' commands: one mechanism behind MQTT, the API, the command line and the page.
//!
//! ```text
//! JSON or arguments ── order ── task ── operate ─┬─ judge        the engine's commands
//!                        ▲                       ├─ changes      live changes, and their `rename`s
//!                 table of verbs                 └─ preview, warm_start      beside the scoring
//! ```

mod changes;
mod fate;
mod judge;
mod members;
mod names;
mod operate;
mod order;
mod preview;
mod rename;
mod request;
mod table;
mod task;
mod values;
mod verbs;
mod warm_start;

use serde::{Deserialize, Serialize};

pub(super) use self::changes::Changes;
pub use self::fate::Fate;
pub(super) use self::operate::{Asker, Background};
pub use self::order::Order;
pub use self::preview::{PastAlarm, Preview};
pub(super) use self::request::Recent;
pub use self::request::{Reply, Request};
pub use self::table::{Entry, Field, Takes};
use crate::engine::CommandError;

/// What came of a command that was carried out. Most have nothing to tell.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Done {
    /// What it did, in a sentence or two.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<String>,
    /// The number of the live change that it made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<u64>,
    /// What the change would have done, if that was asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preview: Option<Preview>,
}

/// Why a command was refused.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// It cannot be read.
    #[error("malformed: {0}")]
    Malformed(String),
    /// It is too old, or from the future.
    #[error("stale: its time is more than 5 minutes from the service's clock")]
    Stale,
    /// It was answered before.
    #[error("repeated: a command with this id was already answered")]
    Repeated,
    /// No more can be remembered.
    #[error("too many commands in the last 10 minutes")]
    TooMany,
    /// It would be lost, so it was not carried out.
    #[error("not carried out: the state folder's disk is full, or cannot be written")]
    NotSaving,
    /// It was carried out, and then the disk failed.
    #[error(
        "not saved: the state folder cannot be written, so a restart before it can be undoes \
         this command"
    )]
    Unsaved,
    /// It makes sense, but not as things stand.
    #[error("{0}")]
    Inapplicable(String),
    /// It does not apply to the asset.
    #[error("{0}")]
    Engine(#[from] CommandError),
}

fn malformed(cause: impl ToString) -> Refusal {
    Refusal::Malformed(cause.to_string())
}

fn inapplicable(cause: impl ToString) -> Refusal {
    Refusal::Inapplicable(cause.to_string())
}
