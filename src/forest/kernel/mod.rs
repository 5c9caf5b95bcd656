//! The inner loops of fitting and scoring, for each kind of CPU.
//!
//! | Job | Portable | AVX2 | AVX-512 |
//! |---|---|---|---|
//! | Fit ([`sample`]) | branchless partition | eight rows at a time | sixteen |
//! | One row ([`row`]) | four steps a block | three in one comparison | all four in one |
//! | Many rows ([`tile`]) | one split for a tile of rows | the same code, wider | and wider again |
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod row;
mod sample;
mod tile;

use std::fmt;
use std::sync::LazyLock;

use ndarray::ArrayView2;

use super::Forest;
pub(super) use sample::{Sample, SampleJob};
use tile::Plan;

/// A set of inner loops that this CPU can run. Every kernel gives the same bits, so the choice
/// matters only to tests and benchmarks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Kernel(Level);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Level {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl Kernel {
    /// The kernels that this CPU can run, fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        let levels = [
            #[cfg(target_arch = "x86_64")]
            (Level::Avx512, avx512::is_available()),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2, avx2::is_available()),
            (Level::Portable, true),
        ];
        levels.into_iter().filter_map(|(level, present)| present.then_some(Self(level)))
    }

    /// The fastest kernel that this CPU can run.
    pub fn best() -> Self {
        static BEST: LazyLock<Kernel> =
            LazyLock::new(|| Kernel::available().next().unwrap_or(Kernel(Level::Portable)));
        *BEST
    }

    /// Runs `job` on a sample with room for `samples` of the `rows`.
    pub(super) fn with_sample<J: SampleJob>(
        self,
        rows: ArrayView2<f32>,
        samples: usize,
        job: J,
    ) -> J::Output {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: a kernel of this level exists only on a CPU that has its features.
            Level::Avx512 => unsafe { avx512::with_sample(rows, samples, job) },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: as above.
            Level::Avx2 => unsafe { avx2::with_sample(rows, samples, job) },
            Level::Portable => job.run(sample::Parts::new(rows, samples)),
        }
    }

    /// The sum of a row's path lengths over all trees.
    pub(super) fn row_total(self, forest: &Forest, row: &[f32]) -> u32 {
        assert_eq!(row.len(), forest.features, "a row needs one value for each feature");
        if row.iter().all(|value| value.is_nan()) {
            return 0;
        }
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the CPU has the features, as above, and the row's length has been checked.
            Level::Avx512 => unsafe { avx512::row_total(forest, row) },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: as above.
            Level::Avx2 => unsafe { avx2::row_total(forest, row) },
            // SAFETY: the row's length has been checked.
            Level::Portable => unsafe { row::total(forest, row) },
        }
    }

    /// The [`row_total`](Self::row_total) of each row.
    pub(super) fn batch_totals(self, forest: &Forest, rows: ArrayView2<f32>) -> Vec<u32> {
        assert_eq!(rows.ncols(), forest.features, "a row needs one value for each feature");
        let Some(plan) = Plan::if_worthwhile(forest, rows.nrows()) else {
            let mut copy = vec![0.0; forest.features];
            let total = |row: ndarray::ArrayView1<f32>| match row.as_slice() {
                Some(row) => self.row_total(forest, row),
                None => {
                    row.assign_to(copy.as_mut_slice());
                    self.row_total(forest, &copy)
                }
            };
            return rows.rows().into_iter().map(total).collect();
        };
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: a kernel of this level exists only on a CPU that has its features.
            Level::Avx512 => unsafe { avx512::tile_totals(&plan, rows) },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: as above.
            Level::Avx2 => unsafe { avx2::tile_totals(&plan, rows) },
            Level::Portable => plan.totals::<32>(rows),
        }
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self.0 {
            Level::Portable => "portable",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => "avx2",
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => "avx512",
        })
    }
}
