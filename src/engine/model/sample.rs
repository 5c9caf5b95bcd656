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

/// The older rows are this many times the recent ones. With fewer, a mode that takes a tenth of
/// the time comes and goes from one model to the next.
const OLDER: f32 = 1.0;

impl Sample {
    /// How many recent and older rows are kept: enough to relate the tags of a group to each other.
    fn capacities(&self) -> (usize, usize) {
        let all = (16 * self.recent.width() / FEATURES).clamp(640, 1_024);
        let recent = (all as f32 / (1.0 + OLDER)) as usize;
        (recent, all - recent)
    }

    /// Adds a row. Rows are forgotten at a rate that leaves a trace of the last `horizon`.
    pub fn push(&mut self, features: &[f32], horizon: u64) {
        self.widen(features.len());
        let (recent, older) = self.capacities();
        if self.recent.len() >= recent {
            self.retired += 1;
            if self.older.len() < older {
                self.older.push(self.recent.row(0), older);
            } else {
                // Reservoir sampling, which forgets exponentially once past the horizon.
                let slot = draw(self.retired, self.retired.min(horizon.max(2 * older as u64)));
                if slot < older {
                    self.older.row_mut(slot).copy_from_slice(self.recent.row(0));
                }
            }
        }
        self.recent.push(features, recent);
    }

    /// Gives the recent rows a lasting share of the older ones, however short their stay.
    pub fn imprint(&mut self) {
        if self.older.len() < self.capacities().1 {
            return;
        }
        for (index, row) in self.recent.iter().enumerate().step_by(3) {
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
