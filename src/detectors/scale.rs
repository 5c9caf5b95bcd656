//! Standardising features, and sampling the training rows.

use ndarray::{Array2, ArrayView2};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

use crate::numeric::Welford;

/// Standardised values are held within this, so that sums of their squares stay finite.
const LARGEST: f32 = 1e12;

/// Each feature's mean, and the inverse of its spread. A feature that training never saw has NaN
/// for both, and so stays missing.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Scaler(Vec<(f32, f32)>);

impl Scaler {
    fn fit(rows: ArrayView2<f32>) -> Self {
        let mut moments = vec![Welford::default(); rows.ncols()];
        for row in rows.rows() {
            moments.iter_mut().zip(row).for_each(|(moments, &value)| moments.learn(value.into()));
        }
        let pair = |moments: Welford| match moments.count() {
            0 => (f32::NAN, f32::NAN),
            _ => (moments.mean() as f32, (moments.spread().recip() as f32).min(f32::MAX)),
        };
        Self(moments.into_iter().map(pair).collect())
    }

    pub fn features(&self) -> usize {
        self.0.len()
    }

    pub fn apply<'a>(&self, row: impl IntoIterator<Item = &'a f32>, scaled: &mut [f32]) {
        assert_eq!(scaled.len(), self.0.len(), "a row needs one value for each feature");
        for ((scaled, value), (mean, factor)) in scaled.iter_mut().zip(row).zip(&self.0) {
            *scaled = ((value - mean) * factor).clamp(-LARGEST, LARGEST);
        }
    }
}

/// Training rows, from which each detector draws as many as it can afford.
pub(super) struct Training<'a> {
    rows: ArrayView2<'a, f32>,
    pub scaler: Scaler,
    seed: u64,
}

impl<'a> Training<'a> {
    pub fn new(rows: ArrayView2<'a, f32>, seed: u64) -> Self {
        Self { rows, scaler: Scaler::fit(rows), seed }
    }

    pub fn random(&self) -> Xoshiro256PlusPlus {
        Xoshiro256PlusPlus::seed_from_u64(self.seed)
    }

    /// Up to `most` standardised rows in random order, with their gaps.
    pub fn sample_with_gaps(&self, most: usize) -> Array2<f32> {
        let (count, features) = self.rows.dim();
        let chosen = rand::seq::index::sample(&mut self.random(), count, most.min(count));
        let mut sample = Array2::zeros((chosen.len(), features));
        for (mut scaled, row) in sample.rows_mut().into_iter().zip(chosen) {
            self.scaler
                .apply(self.rows.row(row), scaled.as_slice_mut().expect("rows are contiguous"));
        }
        sample
    }

    /// The same, with the mean in each gap.
    pub fn sample(&self, most: usize) -> Array2<f32> {
        self.sample_with_gaps(most).mapv_into(or_mean)
    }
}

/// A standardised value, or the mean if it is missing.
pub(super) fn or_mean(value: f32) -> f32 {
    if value.is_nan() { 0.0 } else { value }
}

/// The rows of a sample, as slices.
pub(super) fn rows_of(sample: &Array2<f32>) -> std::slice::ChunksExact<'_, f32> {
    sample.as_slice().expect("a sample is row-major").chunks_exact(sample.ncols())
}
