//! Streaming anomaly detection for factory sensors.

pub mod archive;
#[doc(hidden)]
pub mod cli;
pub mod config;
pub mod detectors;
pub mod engine;
pub mod forest;
mod health;
pub mod ingest;
#[cfg(not(fuzzing))]
mod mqtt;
#[cfg(fuzzing)]
pub mod mqtt;
mod notify;
mod numeric;
pub mod offline;
mod plant;
pub mod plot;
mod review;
pub mod service;
pub mod state;
