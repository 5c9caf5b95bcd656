//! Detectors that judge a row by its nearest training rows.

use std::cell::RefCell;
use std::collections::HashSet;

use ndarray::{Array2, Axis};
use serde::{Deserialize, Serialize};

use super::points::Points;
use super::scale::{Training, rows_of};
use super::{Detector, with_scratch};

/// Every score scans the reference rows, so more training rows than this are subsampled.
const MAX_ROWS: usize = 2_048;
/// Keeps densities finite where points all but coincide.
const LEAST_REACH: f32 = 1e-10;

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Neighbourhood {
    points: Points,
    k: usize,
}

impl Neighbourhood {
    fn new(rows: &Array2<f32>, k: usize) -> Self {
        Self { points: Points::new(rows), k: k.min(rows.nrows() - 1).max(1) }
    }

    /// Lends the number of, and the distance to, each of the row's k nearest points, nearest first.
    /// One point that equals the row is taken to be the row itself, so that training rows score as
    /// new ones do.
    fn with_nearest<T>(
        &self,
        row: &[f32],
        work: impl FnOnce(&mut dyn Iterator<Item = (usize, f32)>) -> T,
    ) -> T {
        thread_local!(static NEAR: RefCell<Vec<u64>> = const { RefCell::new(Vec::new()) });
        self.points.with_distances(row, |squares| {
            let bound = bound_on_nearest(squares, self.k + 1);
            // Squares are not negative, so their bits sort as they do; the point's number follows.
            NEAR.with_borrow_mut(|near| {
                near.clear();
                for (first, squares) in (0..).step_by(16).zip(squares.chunks(16)) {
                    if squares.iter().fold(false, |any, &square| any | (square <= bound)) {
                        let within = (first..).zip(squares).filter(|(_, square)| **square <= bound);
                        near.extend(
                            within.map(|(point, square)| u64::from(square.to_bits()) << 32 | point),
                        );
                    }
                }
                if near.len() > self.k + 1 {
                    near.select_nth_unstable(self.k);
                    near.truncate(self.k + 1);
                }
                near.sort_unstable();
                let itself = usize::from(near.len() > 1 && near[0] >> 32 == 0);
                let unpack =
                    |&key: &u64| (key as u32 as usize, f32::from_bits((key >> 32) as u32).sqrt());
                work(&mut near.iter().skip(itself).take(self.k).map(unpack))
            })
        })
    }

    fn kth_distance(&self, row: &[f32]) -> f32 {
        self.with_nearest(row, |nearest| nearest.last().map_or(0.0, |(_, distance)| distance))
    }
}

/// A value that at least `count` of `squares` do not exceed, and not many more. The squares are
/// dealt into piles; the `count`-th smallest of the piles' minima is such a value.
fn bound_on_nearest(squares: &[f32], count: usize) -> f32 {
    let piles = (2 * count).next_multiple_of(16);
    if squares.len() < piles {
        return f32::INFINITY;
    }
    with_scratch(piles, |minima| {
        minima.fill(f32::INFINITY);
        for round in squares.chunks(piles) {
            for (least, &square) in minima.iter_mut().zip(round) {
                *least = if square < *least { square } else { *least };
            }
        }
        *minima.select_nth_unstable_by_key(count - 1, |least| least.to_bits()).1
    })
}

/// The distance to the k-th nearest training row.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Knn(Neighbourhood);

impl Knn {
    pub fn fit(training: &Training, k: usize) -> Self {
        Self(Neighbourhood::new(&training.sample(MAX_ROWS), k))
    }
}

impl Detector for Knn {
    fn score(&self, row: &[f32]) -> f32 {
        self.0.kth_distance(row)
    }
}

/// The local outlier factor of Breunig, Kriegel, Ng and Sander (SIGMOD 2000): about 1 inside a
/// cluster, however dense.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Lof {
    neighbourhood: Neighbourhood,
    kth_distances: Vec<f32>,
    densities: Vec<f32>,
}

impl Lof {
    pub fn fit(training: &Training, k: usize) -> Self {
        // A pile of equal rows would be infinitely dense, and make outliers of all around it.
        let (sample, mut seen) = (training.sample(MAX_ROWS), HashSet::new());
        let bits = |row: usize| sample.row(row).mapv(f32::to_bits);
        let distinct: Vec<_> = (0..sample.nrows()).filter(|&row| seen.insert(bits(row))).collect();
        let sample = sample.select(Axis(0), &distinct);
        let neighbourhood = Neighbourhood::new(&sample, k);
        let kth_distances = rows_of(&sample).map(|row| neighbourhood.kth_distance(row)).collect();
        let mut lof =
            Self { densities: vec![0.0; neighbourhood.points.len()], neighbourhood, kth_distances };
        lof.densities = rows_of(&sample).map(|row| lof.reach_and_density(row).0.recip()).collect();
        lof
    }

    /// The means, over the row's neighbours, of its reachability distance and of their density.
    fn reach_and_density(&self, row: &[f32]) -> (f32, f32) {
        let (mut reach, mut density) = (0.0, 0.0);
        self.neighbourhood.with_nearest(row, |nearest| {
            for (point, distance) in nearest {
                reach += distance.max(self.kth_distances[point]);
                density += self.densities[point];
            }
        });
        let k = self.neighbourhood.k as f32;
        (reach / k + LEAST_REACH, density / k)
    }
}

impl Detector for Lof {
    fn score(&self, row: &[f32]) -> f32 {
        let (reach, density) = self.reach_and_density(row);
        reach * density
    }
}
