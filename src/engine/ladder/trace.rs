//! The fast channels of one tag: running means of its value and of its residual.

use serde::{Deserialize, Serialize};

use super::day::BLOCK_SECONDS;
use crate::engine::evidence::*;
use crate::engine::input::clock::Step;
use crate::engine::limits::Gauge;

/// The weight of a new value in the mean that steps are measured from.
const STEP_WEIGHT: f32 = 0.33;
/// Running means say nothing for this many values.
const SETTLING: f32 = 8.0;
/// They start afresh after this many readings without a value.
const LONGEST_GAP: f32 = 64.0;
/// No mean of residuals is longer than this many seconds. The slow channels take over there.
const LONGEST_MEAN: f32 = 6.0 * BLOCK_SECONDS;
/// A long mean near its limit hurries back once the short one has fallen to this share of it.
const OVER: f32 = 0.6;

/// The last four values, newest first; NaN before a break.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Recent([f32; 4]);

impl Default for Recent {
    fn default() -> Self {
        Self([f32::NAN; 4])
    }
}

impl Recent {
    /// Adds a value, and returns the lesser of this step and the one before last. A lone spike or
    /// jump shows in only one of the two, so this measures how lively the tag is.
    fn push(&mut self, x: f32) -> f32 {
        let [a, b, c, _] = self.0;
        self.0 = [x, a, b, c];
        lesser((x - a).abs(), (b - c).abs())
    }
}

/// The one of two numbers that is nearer zero; zero if they differ in sign, and NaN if either is.
fn lesser(a: f32, b: f32) -> f32 {
    // On noise the signs are as good as random, so a branch would often be guessed wrong.
    let (product, smaller) = (a * b, if a.abs() < b.abs() { a } else { b });
    let agree = u32::from(product > 0.0).wrapping_neg();
    f32::from_bits(smaller.to_bits() & agree | (product * 0.0).to_bits() & !agree)
}

/// Moves a running mean toward `x`, unless that is missing.
fn follow(mean: &mut f32, x: f32, weight: f32) {
    if !x.is_nan() {
        *mean += weight * (x - *mean);
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Trace {
    /// Seconds since the last fresh value.
    elapsed: f32,
    /// The readings in a row in which the sensor gave no value.
    missing: f32,
    values: Recent,
    seen: f32,
    before: f32,
    level: f32,
    activity: f32,

    residuals: Recent,
    residuals_seen: f32,
    /// The means of [`SHORT`], [`MEDIUM`] and [`LONG`].
    means: [f32; 3],
    /// The means of [`NOISE`] and [`LONG_NOISE`].
    noises: [f32; 2],
    /// The mean residual of the last day, which is the slow channels' to judge.
    pub baseline: f32,
}

impl Trace {
    pub fn wait(&mut self, step: &Step) {
        self.elapsed += step.seconds;
        if step.skipped {
            self.values = Recent::default();
            self.interrupt();
        }
    }

    /// Notes a reading without a value. After many, what came before is no guide to what follows.
    pub fn miss(&mut self) {
        self.missing += 1.0;
        if self.missing > LONGEST_GAP {
            *self = Self { baseline: self.baseline, ..Self::default() };
        }
    }

    pub fn interrupt(&mut self) {
        self.residuals = Recent::default();
    }

    pub fn recent(&self) -> f32 {
        self.means[1]
    }

    /// As much of [`Self::recent`] as the last few residuals bear out.
    pub fn latest(&self) -> f32 {
        lesser(self.means[0], self.means[1])
    }

    pub fn follow_value(&mut self, x: f32, gauge: &Gauge, lane: &mut Lane) {
        // One wild value must not ring through the means.
        let [low, high] = gauge.range(VALUE, 1.0);
        let tame = x.max(low).min(high);
        if self.values.0[0].is_nan() {
            // After a break, a tag that was already beyond its limits has not jumped there.
            let level = if self.seen > 0.0 { self.level } else { tame };
            self.before = x.max(low.min(level)).min(high.max(level));
        }
        let last = self.values.0[0];
        let step = self.values.push(x);
        self.seen += 1.0;
        self.missing = 0.0;
        let weight = |channel: usize| CHANNELS[channel].length.min(self.seen).recip();
        let excess = lesser(x - tame, last - last.max(low).min(high));
        if excess == 0.0 {
            let [low, high] = gauge.range(LEVEL, 1.2);
            self.level = self.level.max(low).min(high);
        }
        follow(&mut self.level, tame + excess, weight(LEVEL));
        self.activity = self.activity.min(gauge.range(ACTIVITY, 4.0)[1].powi(2));
        follow(&mut self.activity, step, weight(ACTIVITY));

        lane[VALUE] = x;
        if self.seen > SETTLING {
            lane[LEVEL] = self.level;
            lane[STEP] = x - self.before;
            // The last step but one, less the trend before it, if the newest step has not undone it.
            let [now, last, earlier, first] = self.values.0;
            let trend = earlier - first;
            let kept = lesser(last - earlier, now - earlier);
            // The return from a spike ends where the tag was before it.
            lane[SHIFT] = lesser(lesser(last - earlier - trend, last - first), kept);
        }
        if self.seen > 2.0 * SETTLING {
            lane[ACTIVITY] = self.activity.sqrt();
        }
        follow(&mut self.before, tame + excess, STEP_WEIGHT);
    }

    /// How far a residual is beyond what is already accounted for: anything between health, the
    /// baseline and the `offsets` of known states. A repair is therefore no new fault.
    pub fn beyond(&self, residual: f32, offsets: [f32; 2]) -> f32 {
        residual - residual.clamp(offsets[0].min(self.baseline), offsets[1].max(self.baseline))
    }

    /// Returns the residual, held within its limits.
    pub fn follow_residual(
        &mut self,
        residual: f32,
        offsets: [f32; 2],
        gauge: &Gauge,
        lane: &mut Lane,
    ) -> f32 {
        let elapsed = std::mem::take(&mut self.elapsed);
        if residual.is_nan() {
            return residual;
        }
        let step = self.residuals.push(residual);
        let now = self.beyond(residual, offsets);
        lane[RESIDUAL] = now;
        let [low, high] = gauge.range(RESIDUAL, 1.0);
        let tame = residual - (now - now.max(low).min(high));
        self.residuals_seen += 1.0;

        let short_weight = CHANNELS[SHORT].length.recip();
        for (index, channel) in [SHORT, MEDIUM, LONG].into_iter().enumerate() {
            let mut weight = CHANNELS[channel].length.recip().max(elapsed / LONGEST_MEAN).min(0.5);
            let (mean, short) = (self.beyond(self.means[index], offsets), lane[SHORT]);
            let [low, high] = gauge.range(channel, 0.6);
            if channel != SHORT && (mean < low || mean > high) && short / mean < OVER {
                weight = weight.max(short_weight);
            }
            follow(&mut self.means[index], tame, weight);
            lane[channel] = self.beyond(self.means[index], offsets);
        }
        for (index, channel) in [NOISE, LONG_NOISE].into_iter().enumerate() {
            let mut weight = CHANNELS[channel].length.min(self.residuals_seen).recip();
            if self.noises[index] > gauge.range(channel, 0.6)[1].powi(2)
                && step < self.noises[index]
            {
                weight = weight.max(if self.noises[0] < 0.7 * self.noises[1] {
                    short_weight
                } else {
                    0.0
                });
            }
            self.noises[index] = self.noises[index].min(gauge.range(channel, 4.0)[1].powi(2));
            follow(&mut self.noises[index], step, weight);
            if self.residuals_seen > CHANNELS[channel].length {
                lane[channel] = self.noises[index].sqrt();
            }
        }
        tame
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The channels after each of these residuals.
    fn lanes(trace: &mut Trace, residuals: impl IntoIterator<Item = f32>) -> Vec<Lane> {
        let lane = |residual| {
            let mut lane = BLANK;
            trace.follow_value(residual, &Gauge::OPEN, &mut lane);
            trace.follow_residual(residual, [0.0; 2], &Gauge::OPEN, &mut lane);
            lane
        };
        residuals.into_iter().map(lane).collect()
    }

    #[test]
    fn a_jump_that_stays_is_a_shift_and_neither_it_nor_a_spike_is_noise() {
        let spike = lanes(&mut Trace::default(), (0..60).map(|i| f32::from(i == 50)));
        let jump = lanes(&mut Trace::default(), (0..60).map(|i| f32::from(i >= 50)));
        let highest = |lanes: &[Lane], channel| {
            lanes.iter().map(|lane: &Lane| f32::abs(lane[channel])).fold(0.0, f32::max)
        };
        assert_eq!([highest(&spike, SHIFT), highest(&jump, SHIFT)], [0.0, 1.0]);
        assert_eq!([highest(&spike, NOISE), highest(&jump, NOISE)], [0.0, 0.0]);
    }

    #[test]
    fn a_return_from_the_baseline_is_no_evidence_but_going_further_is() {
        let mut trace = Trace { baseline: 5.0, ..Trace::default() };
        let lanes = lanes(&mut trace, [5.0, 5.0, 0.0, 0.0, 8.0]);
        assert_eq!([lanes[3][RESIDUAL], lanes[4][RESIDUAL]], [0.0, 3.0]);
    }
}
