//! The workbench: what can be done with exported history, before trusting isowatch live.

pub mod alarm_log;
mod batch;
pub mod discover;
pub mod evaluate;
pub mod generate;
pub mod model;
mod progress;
pub mod replay;

pub use progress::Progress;
