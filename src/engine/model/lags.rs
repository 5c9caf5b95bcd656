//! Exponential means of each tag, through which it predicts tags that follow it slowly, as a
//! bearing's temperature follows the load.

use serde::{Deserialize, Serialize};

use super::profile::Profile;
use crate::engine::input::clock::Step;

/// Lags of each tag.
pub const LAGS: usize = 3;
/// Each lag's time constant is the longer of these readings and seconds.
const LENGTHS: [(f32, f32); LAGS] = [(1.0, 90.0), (4.0, 720.0), (16.0, 3_600.0)];

/// A tag's usual steps are up to this many times their mean.
const USUAL_STEPS: f32 = 12.0;
/// This share of an upheaval is left after each reading.
const SETTLES: f32 = 0.7;

/// Each lag's time constant in seconds, for an asset that sends every `interval`.
pub fn time_constants(interval: f32) -> [f32; LAGS] {
    LENGTHS.map(|(readings, seconds)| seconds.max(readings * interval))
}

/// Zero in place of a size that has all but died away. It would otherwise stay among the subnormal
/// numbers for good, on which CPUs are slow.
fn faded(size: f32) -> f32 {
    if size < 1e-30 { 0.0 } else { size }
}

/// One tag's lags.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Lag {
    started: bool,
    /// The means of its values as they came, which are kept to train on.
    pub free: [f32; LAGS],
    /// The means of its values within the range that the model knows, which are predicted from.
    /// A fault in the tag then does not linger in the expectations of others.
    pub bounded: [f32; LAGS],
    /// How far those may be off, after a stay outside that range or a gap.
    pub doubt: f32,
    last: f32,
    mean_step: f32,
    /// The share of its range by which it has just moved, beyond its usual steps. In a changeover,
    /// tags are not sampled at one instant and do not move in step, so little can be expected.
    pub upheaval: f32,
    /// Seconds since its value last changed.
    pub unchanged: f32,
}

impl Lag {
    pub fn settled() -> Self {
        Self { unchanged: f32::MAX, ..Self::default() }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Lags(pub Vec<Lag>);

impl Lags {
    pub fn advance(&mut self, values: &[f32], step: &Step, profiles: &[Option<Profile>]) {
        self.0.resize(values.len(), Lag::default());
        let weights = time_constants(step.interval).map(|tau| step.seconds / (step.seconds + tau));
        for (tag, (lag, &x)) in self.0.iter_mut().zip(values).enumerate() {
            if x.is_nan() {
                continue;
            }
            let profile = profiles.get(tag).and_then(Option::as_ref);
            let bounded = profile.map_or(x, |profile| profile.clamp(x));
            if !lag.started {
                *lag = Lag {
                    started: true,
                    free: [x; LAGS],
                    bounded: [bounded; LAGS],
                    last: x,
                    ..Lag::settled()
                };
            }
            for (index, weight) in weights.into_iter().enumerate() {
                lag.free[index] += weight * (x - lag.free[index]);
                lag.bounded[index] += weight * (bounded - lag.bounded[index]);
            }
            let span = profile.map_or(0.0, Profile::span);
            lag.unchanged = if x == lag.last { lag.unchanged + step.seconds } else { 0.0 };
            let moved = (x - std::mem::replace(&mut lag.last, x)).abs().min(span);
            let beyond = (moved - USUAL_STEPS * lag.mean_step) / span;
            lag.upheaval = faded(SETTLES * lag.upheaval).max(beyond);
            lag.mean_step += (moved - lag.mean_step) / 256.0;
            let unknown = if step.follows_gap() { span } else { (x - bounded).abs().min(span) };
            lag.doubt = faded(lag.doubt + weights[1] * (unknown - lag.doubt));
        }
    }

    /// Takes a tag's values as they came, now that a model knows them.
    pub fn release(&mut self, profiles: &[Option<Profile>]) {
        for (lag, profile) in self.0.iter_mut().zip(profiles) {
            if let Some(profile) = profile {
                lag.bounded = lag.free.map(|x| profile.clamp(x));
            }
        }
    }

    pub fn forget(&mut self, tag: usize) {
        if let Some(lag) = self.0.get_mut(tag) {
            *lag = Lag::default();
        }
    }
}
