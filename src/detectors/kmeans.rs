//! The distance to the nearest centre of a large cluster.

use ndarray::{Array2, Axis};
use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;
use serde::{Deserialize, Serialize};

use super::Detector;
use super::points::Points;
use super::scale::{Training, rows_of};

/// Centres are exact enough from this many rows.
const MAX_ROWS: usize = 10_000;
/// Lloyd's rounds; the centres hardly move after these.
const MAX_ROUNDS: usize = 50;
/// A cluster with less than this part of an even share of the rows is itself a group of outliers.
const SMALL: f64 = 0.25;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct KMeans {
    centres: Points,
}

impl KMeans {
    pub fn fit(training: &Training, clusters: usize) -> Self {
        let sample = training.sample(MAX_ROWS);
        let mut centres = first_centres(training, &sample, clusters);
        let mut sizes = vec![0; centres.nrows()];
        for _ in 0..MAX_ROUNDS {
            let (points, mut means) = (Points::new(&centres), Array2::zeros(centres.dim()));
            sizes.fill(0);
            for (row, values) in rows_of(&sample).zip(sample.rows()) {
                let (cluster, _) = points.nearest(row);
                sizes[cluster] += 1;
                means.row_mut(cluster).scaled_add(1.0, &values);
            }
            for (mut mean, &size) in means.rows_mut().into_iter().zip(&sizes) {
                mean /= size.max(1) as f32;
            }
            if std::mem::replace(&mut centres, means) == centres {
                break;
            }
        }
        let least = SMALL * sample.nrows() as f64 / sizes.len() as f64;
        let large: Vec<_> =
            (0..sizes.len()).filter(|&cluster| f64::from(sizes[cluster]) >= least).collect();
        Self { centres: Points::new(&centres.select(Axis(0), &large)) }
    }
}

/// k-means++: each centre is a row, drawn by its squared distance from the centres so far.
fn first_centres(training: &Training, sample: &Array2<f32>, clusters: usize) -> Array2<f32> {
    let (points, mut random) = (Points::new(sample), training.random());
    let mut nearest = vec![f64::INFINITY; sample.nrows()];
    let (mut chosen, mut newest) = (vec![0], 0);
    while chosen.len() < clusters {
        points.with_distances(&sample.row(newest).to_vec(), |squares| {
            nearest
                .iter_mut()
                .zip(squares)
                .for_each(|(least, square)| *least = least.min((*square).into()));
        });
        // With no weight left, every row is a centre already.
        let Ok(weights) = WeightedIndex::new(&nearest) else { break };
        newest = weights.sample(&mut random);
        chosen.push(newest);
    }
    sample.select(Axis(0), &chosen)
}

impl Detector for KMeans {
    fn score(&self, row: &[f32]) -> f32 {
        self.centres.nearest(row).1.sqrt()
    }
}
