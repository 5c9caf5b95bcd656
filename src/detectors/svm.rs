//! The one-class support vector machine of Schölkopf and others (2001), with a Gaussian kernel.

use ndarray::{Array1, Array2, Axis};
use serde::{Deserialize, Serialize};

use super::Detector;
use super::points::Points;
use super::scale::{Training, rows_of};

/// The kernel matrix grows with the square of the rows, so more than this are subsampled.
const MAX_ROWS: usize = 1_024;
/// The share of the training rows left outside the boundary; scikit-learn's default. A smaller one
/// bends the boundary round any outliers among them.
const NU: f64 = 0.5;
/// The solver stops when no pair of weights is further than this from its optimum.
const TOLERANCE: f64 = 1e-4;
/// It usually takes one or two steps a row.
const MAX_STEPS_A_ROW: usize = 100;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct OneClassSvm {
    support: Points,
    weights: Vec<f32>,
    /// The weighted sum of kernels on the boundary.
    level: f32,
}

impl OneClassSvm {
    /// Minimises aᵀKa over weights from 0 to 1 that sum to `NU` times the rows, by moving weight
    /// between the two rows that most violate the optimum.
    pub fn fit(training: &Training) -> Self {
        let sample = training.sample(MAX_ROWS);
        let (count, features) = sample.dim();
        let (points, mut kernel) = (Points::new(&sample), Array2::zeros((count, count)));
        for (row, kernels) in rows_of(&sample).zip(kernel.rows_mut()) {
            points.with_distances(row, |squares| {
                for (kernel, square) in kernels.into_iter().zip(squares) {
                    *kernel = f64::from((-*square / features as f32).exp());
                }
            });
        }
        let mut weights = Array1::from_elem(count, NU);
        let mut sums = kernel.dot(&weights);
        let mut level = 0.0;
        for _ in 0..MAX_STEPS_A_ROW * count {
            let by_sum = |a: &usize, b: &usize| f64::total_cmp(&sums[*a], &sums[*b]);
            let gainer = (0..count).filter(|&row| weights[row] < 1.0).min_by(by_sum);
            let giver = (0..count).filter(|&row| weights[row] > 0.0).max_by(by_sum);
            let (Some(gainer), Some(giver)) = (gainer, giver) else { break };
            level = sums[gainer].midpoint(sums[giver]);
            let gap = sums[giver] - sums[gainer];
            if gap < TOLERANCE {
                break;
            }
            let curvature = (2.0 - 2.0 * kernel[[gainer, giver]]).max(f64::EPSILON);
            let step = (gap / curvature).min(1.0 - weights[gainer]).min(weights[giver]);
            for (row, step) in [(gainer, step), (giver, -step)] {
                weights[row] += step;
                sums.scaled_add(step, &kernel.row(row));
            }
        }
        let support: Vec<_> = (0..count).filter(|&row| weights[row] > 0.0).collect();
        Self {
            support: Points::new(&sample.select(Axis(0), &support)),
            weights: support.iter().map(|&row| weights[row] as f32).collect(),
            level: level as f32,
        }
    }
}

impl Detector for OneClassSvm {
    /// The logarithm of the boundary's level over the row's: 0 on the boundary. It orders rows as
    /// the usual decision function does, but goes on rising where that levels off.
    fn score(&self, row: &[f32]) -> f32 {
        let width = row.len() as f32;
        self.support.with_distances(row, |squares| {
            let least = squares.iter().copied().fold(f32::MAX, f32::min);
            let kernels = squares.iter().map(|square| ((least - square) / width).exp());
            let sum: f32 = kernels.zip(&self.weights).map(|(kernel, weight)| kernel * weight).sum();
            least / width + (self.level / sum).ln()
        })
    }
}
