//! Distances from a row to a set of reference points.
//!
//! The sets hold a few thousand points at most. At that size a vectorised scan is as quick as a
//! search tree, does not slow down further with many features, and can pass over missing values.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::with_scratch;

/// Points whose distances are summed side by side, in registers.
const GROUP: usize = 32;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Points {
    count: usize,
    /// For each group of points, for each feature, the group's values.
    values: Vec<[f32; GROUP]>,
}

impl Points {
    pub fn new(rows: &Array2<f32>) -> Self {
        let (count, features) = rows.dim();
        let mut values = vec![[0.0; GROUP]; count.div_ceil(GROUP) * features];
        for ((point, feature), &value) in rows.indexed_iter() {
            values[point / GROUP * features + feature][point % GROUP] = value;
        }
        Self { count, values }
    }

    pub fn len(&self) -> usize {
        self.count
    }

    /// Lends the squared distance from `row` to each point, over the features that `row` has.
    pub fn with_distances<T>(&self, row: &[f32], work: impl FnOnce(&mut [f32]) -> T) -> T {
        with_scratch(self.count.next_multiple_of(GROUP), |distances| {
            let groups = self.values.chunks_exact(row.len());
            for (distances, group) in distances.as_chunks_mut::<GROUP>().0.iter_mut().zip(groups) {
                let mut sums = [0.0; GROUP];
                for (values, own) in group.iter().zip(row).filter(|(_, own)| !own.is_nan()) {
                    for (sum, value) in sums.iter_mut().zip(values) {
                        *sum += (value - own) * (value - own);
                    }
                }
                *distances = sums;
            }
            work(&mut distances[..self.count])
        })
    }

    /// The number of the nearest point, and the squared distance to it.
    pub fn nearest(&self, row: &[f32]) -> (usize, f32) {
        self.with_distances(row, |distances| {
            let closer =
                |best: (usize, f32), next: (usize, f32)| if next.1 < best.1 { next } else { best };
            distances.iter().copied().enumerate().fold((0, f32::MAX), closer)
        })
    }
}
