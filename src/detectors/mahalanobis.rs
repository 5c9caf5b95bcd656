//! The Mahalanobis distance from the mean.

use ndarray::{Array2, s};
use serde::{Deserialize, Serialize};

use super::scale::{Training, or_mean};
use super::{Detector, add_scaled, dot, with_scratch};

/// A covariance is exact enough from this many rows.
const MAX_ROWS: usize = 20_000;
/// Added to each variance, so that constant and duplicated features leave the matrix invertible.
const RIDGE: f64 = 1e-5;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Mahalanobis {
    /// For each feature, its column of the inverse Cholesky factor, end to end. The sum of the
    /// columns, each times its value, has the distance as its length.
    columns: Vec<f32>,
}

impl Mahalanobis {
    pub fn fit(training: &Training) -> Self {
        let sample = training.sample(MAX_ROWS).mapv(f64::from);
        let (rows, features) = sample.dim();
        let mut lower = sample.t().dot(&sample) / rows as f64;
        // Cholesky's factorisation, in place.
        for i in 0..features {
            for j in 0..=i {
                let rest = lower[[i, j]] - lower.slice(s![i, ..j]).dot(&lower.slice(s![j, ..j]));
                lower[[i, j]] =
                    if i == j { (rest.max(0.0) + RIDGE).sqrt() } else { rest / lower[[j, j]] };
            }
        }
        let mut columns = Array2::<f64>::eye(features);
        for (first, mut column) in columns.rows_mut().into_iter().enumerate() {
            for i in first..features {
                let known = lower.slice(s![i, first..i]).dot(&column.slice(s![first..i]));
                column[i] = (column[i] - known) / lower[[i, i]];
            }
        }
        Self { columns: columns.iter().map(|&value| value as f32).collect() }
    }
}

impl Detector for Mahalanobis {
    /// A missing feature takes the value that makes the distance least, which gives exactly the
    /// distance over the other features: its column is projected out, by Gram and Schmidt.
    fn score(&self, row: &[f32]) -> f32 {
        let features = row.len();
        let columns = || self.columns.chunks_exact(features).zip(row);
        let missing = row.iter().filter(|value| value.is_nan()).count();
        with_scratch(features * (1 + missing), |scratch| {
            let (whitened, basis) = scratch.split_at_mut(features);
            for (first, (column, &value)) in columns().enumerate() {
                add_scaled(&mut whitened[first..], &column[first..], or_mean(value));
            }
            for (nth, (column, _)) in columns().filter(|(_, value)| value.is_nan()).enumerate() {
                let (earlier, rest) = basis.split_at_mut(nth * features);
                let direction = &mut rest[..features];
                direction.copy_from_slice(column);
                earlier.chunks_exact(features).for_each(|other| project_out(direction, other));
                let length = dot(direction, direction).sqrt().max(f32::MIN_POSITIVE);
                direction.iter_mut().for_each(|value| *value /= length);
                project_out(whitened, direction);
            }
            dot(whitened, whitened).sqrt().min(f32::MAX)
        })
    }
}

fn project_out(vector: &mut [f32], unit: &[f32]) {
    add_scaled(vector, unit, -dot(vector, unit));
}
