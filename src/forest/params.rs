//! A forest's parameters, and why one may be refused.

use serde::{Deserialize, Serialize};

/// The 16-bit path lengths of this many trees still sum within 32 bits.
pub(super) const MAX_TREES: usize = 1 << 16;
/// The longest path of such a tree still fits 16 bits.
pub(super) const MAX_SAMPLES: usize = 1 << 24;
/// Features are numbered in 16 bits.
pub(super) const MAX_FEATURES: usize = 1 << 16;
/// Rows are numbered in 32 bits.
pub(super) const MAX_ROWS: usize = u32::MAX as usize;

/// Why a forest could not be made.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The number of trees is out of range.
    #[error("a forest takes 1 to {MAX_TREES} trees, not {0}")]
    Trees(usize),
    /// The number of samples is out of range.
    #[error("a tree takes 2 to {MAX_SAMPLES} samples, not {0}")]
    Samples(usize),
    /// The number of training rows is out of range.
    #[error("a forest is fitted on 2 to {MAX_ROWS} rows, not {0}")]
    Rows(usize),
    /// The number of features is out of range.
    #[error("a forest takes 1 to {MAX_FEATURES} features, not {0}")]
    Features(usize),
    /// A stored forest contradicts itself.
    #[error("the stored forest is damaged")]
    Damaged,
}

/// The size and seed of a forest, known to be valid. The default is the paper's 100 trees of 256.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "(usize, usize, u64)", into = "(usize, usize, u64)")]
pub struct Params {
    trees: usize,
    samples: usize,
    seed: u64,
}

impl Params {
    /// Checks the number of trees and the rows drawn for each.
    pub fn new(trees: usize, samples: usize, seed: u64) -> Result<Self, Error> {
        if !(1..=MAX_TREES).contains(&trees) {
            return Err(Error::Trees(trees));
        }
        if !(2..=MAX_SAMPLES).contains(&samples) {
            return Err(Error::Samples(samples));
        }
        Ok(Self { trees, samples, seed })
    }

    /// The same size with another seed.
    #[must_use]
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The number of trees. A tree of 256 samples takes about 1.1 KB.
    pub fn trees(&self) -> usize {
        self.trees
    }

    /// The rows drawn, without replacement, for each tree.
    pub fn samples(&self) -> usize {
        self.samples
    }

    /// The seed of every random choice.
    pub fn seed(&self) -> u64 {
        self.seed
    }
}

impl Default for Params {
    fn default() -> Self {
        Self { trees: 100, samples: 256, seed: 0 }
    }
}

impl TryFrom<(usize, usize, u64)> for Params {
    type Error = Error;

    fn try_from((trees, samples, seed): (usize, usize, u64)) -> Result<Self, Error> {
        Self::new(trees, samples, seed)
    }
}

impl From<Params> for (usize, usize, u64) {
    fn from(params: Params) -> Self {
        (params.trees, params.samples, params.seed)
    }
}
