//! Anomaly detectors behind one trait, to set beside the forest or to join it.
//!
//! ```
//! use isowatch::detectors::{self, Detector, Kind};
//! use ndarray::Array2;
//!
//! // Two tags that rise and fall together.
//! let rows = Array2::from_shape_fn((500, 2), |(row, tag)| (row as f32 + 0.1 * tag as f32).sin());
//! let detector = detectors::fit(Kind::Mahalanobis, rows.view(), 0)?;
//! assert!(detector.score(&[0.5, -0.5]) > 5.0 * detector.score(&[0.5, 0.5]));
//! # Ok::<(), detectors::Error>(())
//! ```
//!
//! Every detector but the forest, which needs none, works on standardised features, so units do
//! not matter. NaN means missing: such a row is judged by its other values.

mod autoencoder;
mod ensemble;
mod fitted;
mod kmeans;
mod limit;
mod mahalanobis;
mod neighbours;
mod points;
mod scale;
mod spec;
mod svm;
#[cfg(test)]
mod tests;
mod univariate;

use std::cell::RefCell;

use ndarray::ArrayView2;

use crate::forest::Forest;
use crate::numeric::dot;
pub use crate::numeric::{Welford, quantile};
pub use fitted::Fitted;
pub use limit::far_limits;
pub use spec::{Combine, Error, Kind, Member, Spec};
pub use univariate::RunningZScore;

/// Something that tells how strange a row is.
pub trait Detector {
    /// Higher is stranger; the scale is the detector's own. `row` has a value for each feature
    /// that the detector was fitted on, or NaN.
    fn score(&self, row: &[f32]) -> f32;
}

impl Detector for Forest {
    fn score(&self, row: &[f32]) -> f32 {
        self.score(row)
    }
}

/// Fits a detector with its default settings on `rows`, of shape (rows, features).
pub fn fit(kind: Kind, rows: ArrayView2<f32>, seed: u64) -> Result<Fitted, Error> {
    Spec { seed, ..Spec::new(kind) }.fit(rows)
}

/// Lends `length` zeros from this thread's stock, so that scoring allocates only the first time.
fn with_scratch<T>(length: usize, work: impl FnOnce(&mut [f32]) -> T) -> T {
    thread_local!(static STOCK: RefCell<Vec<Vec<f32>>> = const { RefCell::new(Vec::new()) });
    let mut buffer = STOCK.with_borrow_mut(Vec::pop).unwrap_or_default();
    buffer.clear();
    buffer.resize(length, 0.0);
    let result = work(&mut buffer);
    STOCK.with_borrow_mut(|stock| stock.push(buffer));
    result
}

/// Adds `factor` times each of `values` to `sum`.
fn add_scaled(sum: &mut [f32], values: &[f32], factor: f32) {
    sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}
