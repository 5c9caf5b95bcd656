//! The workbench: what can be done with exported history, before trusting isowatch live.

pub(crate) mod alarm_log;
pub(crate) mod archiving;
mod batch;
pub mod discover;
pub mod evaluate;
pub mod generate;
pub mod model;
mod progress;
pub(crate) mod recorder;
pub mod replay;

pub use progress::Progress;
