//! The last day of one tag in blocks of two hours, from which its slow channels come.

use serde::{Deserialize, Serialize};

use crate::engine::evidence::{IDLE, Lane, SCATTER, WEAR};
use crate::engine::model::expectation::Expected;

pub const BLOCK_SECONDS: f32 = 7_200.0;
pub const BLOCKS: usize = 12;
/// The baseline is the mean residual of this many.
const BASELINE_BLOCKS: usize = 6;
/// Wear cannot show on an idle machine, so such a reading has this weight in the day's mean.
const IDLE_WEIGHT: f32 = 0.1;

/// A running mean of the numbers that are not missing.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Mean {
    sum: f64,
    count: f32,
}

impl Mean {
    fn add(&mut self, x: f32, weight: f32) {
        if !x.is_nan() {
            self.sum += f64::from(x * weight);
            self.count += weight;
        }
    }

    /// NaN if there were none.
    fn get(&self) -> f32 {
        (self.sum / f64::from(self.count)) as f32
    }
}

/// The means of one block.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Block {
    pub count: f32,
    pub value: f32,
    /// The mean of the value less its expectation.
    pub error: f32,
    /// The share of it in which the machine ran, and wear could show.
    running: f32,
    residual: f32,
    /// The mean size of the residual beyond the baseline.
    scatter: f32,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Day {
    /// Oldest first.
    pub blocks: Vec<Block>,
    open: [Mean; 4],
}

impl Day {
    pub fn add(&mut self, value: f32, expected: &Expected, residual: f32, beyond: f32) {
        let weight = if expected.idle { IDLE_WEIGHT } else { 1.0 };
        self.open[0].add(value, 1.0);
        self.open[1].add(value - expected.value, 1.0);
        self.open[2].add(residual, weight);
        self.open[3].add(beyond.abs(), weight);
    }

    /// Closes the open block and computes the slow channels. Returns the baseline: the day's mean
    /// residual, in which hours that were not seen count as healthy.
    pub fn close(&mut self, lane: &mut Lane) -> f32 {
        let open = std::mem::take(&mut self.open);
        let [value, error, residual, scatter] = open.map(|mean| mean.get());
        if self.blocks.len() == BLOCKS {
            self.blocks.remove(0);
        }
        self.blocks.reserve_exact(BLOCKS - self.blocks.len());
        let (count, running) = (open[0].count, open[2].count / open[0].count);
        self.blocks.push(Block { count, value, error, running, residual, scatter });

        let wear = self.mean(BLOCKS, |block| block.residual);
        let seen = self.blocks.iter().filter(|block| !block.residual.is_nan()).count();
        lane[WEAR..=IDLE].fill(f32::NAN);
        if seen > BLOCKS / 2 {
            lane[WEAR] = wear;
            lane[SCATTER] = self.mean(BLOCKS, |block| block.scatter);
        }
        if self.blocks.iter().filter(|block| block.count > 0.0).count() == BLOCKS {
            lane[IDLE] = self.blocks[self.lowest()].value;
        }
        let recent = self.mean(BASELINE_BLOCKS, |block| block.residual);
        if recent.is_nan() { 0.0 } else { recent * (seen as f32 / BASELINE_BLOCKS as f32).min(1.0) }
    }

    /// The mean over the hours in which the machine ran.
    fn mean(&self, blocks: usize, of: impl Fn(&Block) -> f32) -> f32 {
        let mut mean = Mean::default();
        for block in self.blocks.iter().rev().take(blocks).filter(|block| block.running > 0.0) {
            mean.add(of(block), block.running);
        }
        mean.get()
    }

    /// The block with the lowest mean value.
    pub fn lowest(&self) -> usize {
        let seen = (0..self.blocks.len()).filter(|&at| self.blocks[at].count > 0.0);
        seen.min_by(|&a, &b| self.blocks[a].value.total_cmp(&self.blocks[b].value)).unwrap_or(0)
    }

    /// Puts `baseline` in place of the residuals of the last so many seconds.
    pub fn erase(&mut self, seconds: f64, baseline: f32) {
        self.open[2..].fill(Mean::default());
        let count = (seconds as f32 / BLOCK_SECONDS).ceil() as usize;
        for block in self.blocks.iter_mut().rev().take(count) {
            block.residual = baseline;
            block.scatter = f32::NAN;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::evidence::BLANK;

    #[test]
    fn a_leak_shows_in_the_idle_level_once_the_last_tight_night_has_gone() {
        let (mut day, mut lane) = (Day::default(), BLANK);
        let idle: Vec<_> = (0..36)
            .map(|block| {
                let leak = if block >= 14 { 0.25 } else { 0.0 };
                day.add(
                    if block % 12 == 0 { leak } else { 0.5 + leak },
                    &Expected::NOTHING,
                    0.0,
                    0.0,
                );
                day.close(&mut lane);
                lane[IDLE]
            })
            .collect();
        assert!(idle[10].is_nan());
        assert_eq!([idle[11], idle[23], idle[24]], [0.0, 0.0, 0.25]);
    }
}
