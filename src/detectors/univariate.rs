//! Detectors that judge each feature alone, and give the worst.

use serde::{Deserialize, Serialize};

use super::scale::Training;
use super::{Detector, Welford, quantile};

/// Quartiles are exact enough from this many rows.
const MAX_ROWS: usize = 20_000;
/// The interquartile range of a standardised bell curve. It stands in where half the values tie.
const BELL_RANGE: f32 = 1.349;
/// Fewer values than this say too little about their spread to judge the next by.
const RUNNING_WARMUP: u64 = 30;

/// The largest absolute z-score.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct ZScore;

impl Detector for ZScore {
    fn score(&self, row: &[f32]) -> f32 {
        row.iter().fold(0.0, |largest, value| value.abs().max(largest))
    }
}

/// The largest distance beyond a quartile, in interquartile ranges: 1.5 is Tukey's fence, and a
/// row within all quartiles scores from -0.5 to 0.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Iqr {
    quartiles: Vec<[f32; 2]>,
}

impl Iqr {
    pub fn fit(training: &Training) -> Self {
        let sample = training.sample_with_gaps(MAX_ROWS);
        let quartiles = sample.columns().into_iter().map(|column| {
            let mut sorted: Vec<f32> =
                column.iter().copied().filter(|value| !value.is_nan()).collect();
            sorted.sort_unstable_by(f32::total_cmp);
            [0.25, 0.75].map(|share| quantile(&sorted, share))
        });
        Self { quartiles: quartiles.collect() }
    }
}

impl Detector for Iqr {
    fn score(&self, row: &[f32]) -> f32 {
        let beyond = |(value, &[low, high]): (&f32, &[f32; 2])| match high - low {
            0.0 => (value - low).abs() / BELL_RANGE - 0.5,
            range => (low - value).max(value - high) / range,
        };
        row.iter().zip(&self.quartiles).map(beyond).fold(-0.5, f32::max)
    }
}

/// The z-score of a stream: each row is judged by the rows before it, in constant memory.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RunningZScore {
    moments: Vec<Welford>,
}

impl RunningZScore {
    /// A detector that has seen nothing.
    pub fn new(features: usize) -> Self {
        Self { moments: vec![Welford::default(); features] }
    }

    /// Each value's absolute z-score; `None` if it is missing or its feature is still being learned.
    pub fn z_scores(&self, row: &[f32]) -> impl Iterator<Item = Option<f32>> {
        self.moments.iter().zip(row).map(|(moments, &value)| {
            let z = (f64::from(value) - moments.mean()).abs() / moments.spread();
            (moments.count() >= RUNNING_WARMUP && !z.is_nan()).then_some(z as f32)
        })
    }

    /// Takes in a row. Score it first.
    pub fn learn(&mut self, row: &[f32]) {
        self.moments.iter_mut().zip(row).for_each(|(moments, &value)| moments.learn(value.into()));
    }
}

impl Detector for RunningZScore {
    /// The largest absolute z-score, or NaN while there is none.
    fn score(&self, row: &[f32]) -> f32 {
        self.z_scores(row).flatten().fold(f32::NAN, f32::max)
    }
}
