//! What the service tells of itself: its metrics, its cautions, and the messages that gave no reading.

pub mod cautions;
pub mod fleet_metrics;
pub mod problems;
pub mod telemetry;
