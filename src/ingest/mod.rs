//! From messages and files to readings.
//!
//! [`Ingest`] decodes a message into samples and assembles samples into readings. Like the engine
//! it does no IO and reads no clock. [`file`](mod@file) reads tables and captures.

mod assemble;
mod batch;
mod decode;
pub mod file;
mod intake;
mod message;
mod settings;
mod text;
pub mod topic;

pub(crate) use decode::is_plausible;
pub use intake::{Ingest, Rebirth, RestoreError};
pub use message::{Message, Outcome, PassedOver, Presence, Rejection, Sample};
pub(crate) use settings::parse_zone;
pub use settings::{InvalidSettings, Mapping, Settings};
#[cfg(fuzzing)]
pub use text::oracles;
