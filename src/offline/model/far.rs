//! Raises the scores of rows that have a value far beyond its column.
//!
//! A tree cuts only between its training rows, so a forest scores 10,000 °C like the warmest normal
//! reading, and a new category like the rarest known one. Other detectors level off too. Such a row
//! is put above the default threshold, and the further out its value, the higher.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::feature::Schema;
use crate::detectors::{Kind, quantile};

/// A detector's scale of scores, as far as raising them needs it.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Scale {
    kind: Kind,
    /// The default threshold, and how far that is above the median training score.
    pub limit: f32,
    reach: f32,
}

impl Scale {
    pub fn new(kind: Kind, limit: f32, sorted_scores: &[f32]) -> Self {
        Self { kind, limit, reach: (limit - quantile(sorted_scores, 0.5)).max(f32::EPSILON) }
    }

    /// Raises the scores of the rows that have a far value, and says whether there were any.
    pub fn raise_all(self, schema: &Schema, rows: &Array2<f32>, scores: &mut [f32]) -> bool {
        let mut excesses = vec![0.0_f32; scores.len()];
        for (feature, column) in schema.features.iter().zip(rows.columns()) {
            for (most, &value) in excesses.iter_mut().zip(column) {
                *most = most.max(feature.excess(value));
            }
        }
        for (score, &excess) in scores.iter_mut().zip(&excesses) {
            if excess > 0.0 {
                *score = self.raise(*score, excess);
            }
        }
        excesses.iter().any(|&excess| excess > 0.0)
    }

    fn raise(self, score: f32, excess: f32) -> f32 {
        let raised = match self.kind {
            // The forest's scores end at 1, so the gap to that shrinks.
            Kind::Iforest => 1.0 - (1.0 - score.max(self.limit)) / (1.0 + excess),
            _ => (self.limit + self.reach * excess).min(f32::MAX),
        };
        raised.max(score).max(self.limit.next_up())
    }
}
