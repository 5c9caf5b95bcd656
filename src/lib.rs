//! Streaming anomaly detection for factory sensors.

pub mod engine;
