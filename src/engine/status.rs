//! What the engine shows of its assets, for metrics, pages and reports.

use ndarray::Array2;
use serde::Serialize;

use super::{Alarm, AlarmState, Feedback, KnownPattern, Name, Time};

/// An asset at a glance.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Summary {
    /// Its name, alarms and shelving.
    #[serde(flatten)]
    pub alarms: AlarmState,
    /// Progress from 0 to 1 while it is learning; `None` once it is scored.
    pub learning: Option<f32>,
    /// Whether it has stopped sending, alone or in an outage.
    pub silent: bool,
    /// Whether it is not being judged, since its `judge_while` does not hold.
    pub off_duty: bool,
    /// How many tags it has.
    pub tags: usize,
    /// Readings so far.
    pub readings: u64,
    /// The time of its newest reading.
    pub newest: Time,
    /// The newest reading's [`severity`](super::Verdict::severity).
    pub severity: f32,
    /// The newest reading's [`wear`](super::Verdict::wear).
    pub wear: f32,
    /// The tag behind that wear, once there is any.
    pub wear_cause: Option<Name>,
    /// How its model is doing; `None` while learning.
    pub model: Option<ModelStatus>,
}

/// How an asset's model is doing.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct ModelStatus {
    /// Seconds of the asset's own time since the model took over.
    pub age_seconds: f64,
    /// The model's age as a multiple of the time between retrainings; well above 1 is stale.
    pub staleness: f32,
    /// The median of recent scores.
    pub score_median: f32,
    /// The 95th percentile of recent scores.
    pub score_p95: f32,
    /// The limit of the score's running mean, or the fixed threshold where settings give one.
    pub threshold: f32,
    /// The distance between recent scores and those of the model's training data, in units of
    /// score: near 0 on a steady machine.
    pub score_drift: f32,
    /// Calls per period of the false-alarm budget: at most 1 on a healthy machine.
    pub alarm_rate: f32,
}

/// What was expected of one tag in one reading, in the tag's own unit.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Expectation {
    /// The expected value, given the other tags.
    pub value: f64,
    /// How far from that a healthy value may lie, on either side.
    pub margin: f32,
}

impl Expectation {
    /// Nothing is expected while an asset learns, nor of a counter's total or a state.
    pub const NONE: Self = Self { value: f64::NAN, margin: f32::NAN };

    /// The lowest and highest value expected, if anything is.
    pub fn range(&self) -> Option<[f64; 2]> {
        let margin = f64::from(self.margin);
        (!margin.is_nan()).then_some([self.value - margin, self.value + margin])
    }
}

/// Some of the readings that an asset has learned from.
#[derive(Debug, Clone, PartialEq)]
pub struct Specimen {
    /// Its tags in the order of their names, but for states and angles.
    pub tags: Vec<Name>,
    /// A row for each reading, in the tags' own units. A counter is a rate, and NaN is missing.
    pub rows: Array2<f64>,
}

/// An asset in full.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Detail {
    /// The asset at a glance.
    #[serde(flatten)]
    pub summary: Summary,
    /// The times of its recent readings, oldest first.
    pub times: Vec<Time>,
    /// Their scores; NaN while learning.
    pub scores: Vec<f32>,
    /// Its tags.
    pub series: Vec<TagDetail>,
    /// What operators said of its alarms, oldest first.
    pub feedback: Vec<Feedback>,
    /// The alarms that have cleared and can still be judged, newest first.
    pub cleared: Vec<Alarm>,
    /// What has been admitted as normal, oldest first.
    pub patterns: Vec<KnownPattern>,
    /// The names in its settings that match none of its tags.
    pub unmatched_settings: Vec<String>,
}

/// One tag of an asset.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct TagDetail {
    /// The tag's name.
    pub tag: Name,
    /// Whether it is a counter, shown as a rate per second.
    pub counter: bool,
    /// Whether it is text, shown as the number of each state in order of appearance.
    pub state: bool,
    /// The tags that it is expected from.
    pub predictors: Vec<Name>,
    /// A value for each of [`Detail::times`]; NaN where missing.
    pub values: Vec<f64>,
    /// The lowest and highest value expected now.
    pub expected: Option<[f64; 2]>,
    /// Its slow departure from health as a multiple of the limit: above 1 is drift.
    pub drift: f32,
}
