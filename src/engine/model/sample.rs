//! The normal readings that models are trained on: the latest, and a random few of all earlier ones.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};
use serde::{Deserialize, Serialize};

use super::lane::FEATURES;
use super::rows::Rows;

/// Rows of features. The older ones keep last night and last week's recipe known.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Sample {
    recent: Rows,
    older: Rows,
    /// Rows that have left `recent`.
    retired: u64,
}

impl Sample {
    /// How many rows of each kind are kept: enough to relate the tags of a group to each other, and
    /// to know a mode that takes a tenth of the time.
    fn half(&self) -> usize {
        (8 * self.recent.width() / FEATURES).clamp(256, 512)
    }

    /// Adds a row. Rows are forgotten at a rate that leaves a trace of the last `horizon`, but a
    /// scarce one gives way only to another.
    pub fn push(&mut self, features: &[f32], horizon: u64, is_scarce: impl Fn(&[f32]) -> bool) {
        self.widen(features.len());
        let half = self.half();
        if self.recent.len() >= half {
            self.retired += 1;
            if self.older.len() < half {
                self.older.push(self.recent.row(0), half);
            } else {
                // Reservoir sampling, which forgets exponentially once past the horizon.
                let slot = draw(self.retired, self.retired.min(horizon.max(4 * half as u64)));
                if slot < half
                    && (!is_scarce(self.older.row(slot)) || is_scarce(self.recent.row(0)))
                {
                    self.older.row_mut(slot).copy_from_slice(self.recent.row(0));
                }
            }
        }
        self.recent.push(features, half);
    }

    /// Gives the recent rows a lasting share of the older ones, however short their stay.
    pub fn imprint(&mut self) {
        if self.older.len() < self.half() {
            return;
        }
        for (index, row) in self.recent.iter().enumerate().step_by(8) {
            let slot = draw(!(self.retired + index as u64), self.older.len() as u64);
            self.older.row_mut(slot).copy_from_slice(row);
        }
    }

    /// Takes back up to `count` of the newest rows, always leaving some.
    pub fn retract(&mut self, count: usize) {
        self.recent.retract(count.min(self.recent.len() / 4));
    }

    pub fn widen(&mut self, features: usize) {
        self.recent.widen(features);
        self.older.widen(features);
    }

    pub fn forget(&mut self, feature: usize) {
        self.recent.blank(feature);
        self.older.blank(feature);
    }

    pub fn iter(&self) -> impl Iterator<Item = &[f32]> + Clone {
        self.older.iter().chain(self.recent.iter())
    }
}

/// A number below `bound` that depends only on `key`.
fn draw(key: u64, bound: u64) -> usize {
    ((u128::from(Xoshiro256PlusPlus::seed_from_u64(key).next_u64()) * u128::from(bound)) >> 64)
        as usize
}
