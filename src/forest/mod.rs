//! The Isolation Forest of Liu, Ting and Zhou (ICDM 2008).
//!
//! Each tree cuts a small random sample of the rows at random until every row stands alone. A row
//! that is unlike the others is cut off early, so a short mean path makes a high score.
//!
//! ```
//! use isowatch::forest::{Forest, Params};
//! use ndarray::Array2;
//!
//! let rows = Array2::from_shape_fn((1000, 2), |(row, tag)| ((row * (tag + 2)) as f32).sin().powi(3));
//! let forest = Forest::fit(rows.view(), &Params::default())?;
//! assert!(forest.score(&[5.0, -5.0]) > forest.score(&[0.0, 0.0]));
//! # Ok::<(), isowatch::forest::Error>(())
//! ```
//!
//! NaN means missing. At a split on a feature that it lacks, a row goes the way that most of the
//! training rows went, so it is judged by the values that it has. A row with none scores 1.

mod attribute;
mod block;
mod fit;
mod kernel;
mod params;
mod stored;
#[cfg(test)]
mod tests;

use ndarray::{Array1, ArrayView2};
use serde::Deserialize;

use block::{Block, LENGTH_UNIT};
pub use kernel::Kernel;
pub use params::{Error, Params};

/// A fitted forest: an immutable value that any number of threads can score with.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "stored::Stored")]
pub struct Forest {
    /// The top block of each tree, then all lower blocks.
    ///
    /// The kernels rely on two things, which `fit` and `stored` each ensure: every feature is
    /// below `features`, and every child is a later block of this slice.
    blocks: Box<[Block]>,
    trees: usize,
    samples: usize,
    features: usize,
    /// c(samples): the path length of a row that scores 0.5.
    typical_length: f32,
}

impl Forest {
    /// Grows a forest on `rows`, of shape (rows, features), in any memory order.
    ///
    /// The same rows and parameters give the same forest on every machine.
    pub fn fit(rows: ArrayView2<f32>, params: &Params) -> Result<Self, Error> {
        Self::fit_with(Kernel::best(), rows, params)
    }

    /// [`fit`](Self::fit) on a chosen kernel.
    pub fn fit_with(kernel: Kernel, rows: ArrayView2<f32>, params: &Params) -> Result<Self, Error> {
        let (count, features) = rows.dim();
        if !(2..=params::MAX_ROWS).contains(&count) {
            return Err(Error::Rows(count));
        }
        if !(1..=params::MAX_FEATURES).contains(&features) {
            return Err(Error::Features(features));
        }
        let samples = params.samples().min(count);
        let blocks = fit::grow(kernel, rows, params.trees(), samples, params.seed());
        Ok(Self::from_blocks(blocks, params.trees(), samples, features))
    }

    fn from_blocks(blocks: Vec<Block>, trees: usize, samples: usize, features: usize) -> Self {
        let typical_length = expected_length(samples) as f32;
        Self { blocks: blocks.into(), trees, samples, features, typical_length }
    }

    /// The number of trees.
    pub fn trees(&self) -> usize {
        self.trees
    }

    /// The rows that each tree was grown on: those asked for, or all if there were fewer.
    pub fn samples(&self) -> usize {
        self.samples
    }

    /// The number of values that a row must have.
    pub fn features(&self) -> usize {
        self.features
    }

    /// The heap memory that the forest holds, in bytes.
    pub fn heap_bytes(&self) -> usize {
        size_of_val(&*self.blocks)
    }

    /// The mean number of cuts that it takes to isolate `row`. Allocates nothing.
    ///
    /// # Panics
    /// If `row` does not have [`features`](Self::features) values.
    pub fn path_length(&self, row: &[f32]) -> f32 {
        self.mean_length(Kernel::best().row_total(self, row))
    }

    /// The score of a mean path length: 2^(-length / c(samples)).
    pub fn score_of(&self, path_length: f32) -> f32 {
        (-path_length / self.typical_length).exp2()
    }

    /// How strange `row` is, from 0 to 1; ordinary rows score about 0.5 or less. Allocates nothing.
    ///
    /// # Panics
    /// If `row` does not have [`features`](Self::features) values.
    pub fn score(&self, row: &[f32]) -> f32 {
        self.score_with(Kernel::best(), row)
    }

    /// [`score`](Self::score) on a chosen kernel.
    pub fn score_with(&self, kernel: Kernel, row: &[f32]) -> f32 {
        self.score_of(self.mean_length(kernel.row_total(self, row)))
    }

    /// The [`path_length`](Self::path_length) of each row, on the calling thread.
    ///
    /// # Panics
    /// If `rows` does not have [`features`](Self::features) columns.
    pub fn path_length_batch(&self, rows: ArrayView2<f32>) -> Array1<f32> {
        let totals = Kernel::best().batch_totals(self, rows);
        totals.into_iter().map(|total| self.mean_length(total)).collect()
    }

    /// The [`score`](Self::score) of each row, on the calling thread.
    ///
    /// # Panics
    /// If `rows` does not have [`features`](Self::features) columns.
    pub fn score_batch(&self, rows: ArrayView2<f32>) -> Array1<f32> {
        self.score_batch_with(Kernel::best(), rows)
    }

    /// [`score_batch`](Self::score_batch) on a chosen kernel.
    pub fn score_batch_with(&self, kernel: Kernel, rows: ArrayView2<f32>) -> Array1<f32> {
        let totals = kernel.batch_totals(self, rows);
        totals.into_iter().map(|total| self.score_of(self.mean_length(total))).collect()
    }

    fn mean_length(&self, total: u32) -> f32 {
        total as f32 / (self.trees as f32 * LENGTH_UNIT)
    }
}

/// The paper's limit on a tree's depth: ceil(log2(samples)).
fn height_limit(samples: usize) -> u32 {
    samples.next_power_of_two().ilog2()
}

/// The paper's c(n): the mean depth of a leaf in a random tree of `rows` leaves. It stands in for
/// the part of a tree that the height limit left ungrown.
fn expected_length(rows: usize) -> f64 {
    let n = rows as f64;
    match rows {
        0 | 1 => 0.0,
        2 => 1.0,
        _ => 2.0 * ((n - 1.0).ln() + std::f64::consts::EULER_GAMMA) - 2.0 * (n - 1.0) / n,
    }
}
