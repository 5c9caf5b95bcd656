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
mod rename;
mod settings;
mod text;
pub mod topic;

pub(crate) use decode::is_plausible;
pub use intake::{Ingest, Rebirth, RestoreError};
pub use message::{Message, Outcome, PassedOver, Presence, Rejection, Sample};
pub use rename::{Assets, Rename};
pub use settings::{InvalidSettings, Mapping, Settings};
pub(crate) use settings::{is_name, parse_zone};
pub(crate) use text::number::scalar as number_of;
#[cfg(fuzzing)]
pub use text::oracles;
