//! What a tag's normal values look like: their range, their grain and their usual steps.

use serde::{Deserialize, Serialize};

use crate::numeric::{ranked, sorted};

/// A tag has no profile until it has this many values, or half of all rows.
pub const FEWEST_VALUES: usize = 48;
/// This share of values at either end is left out of the range, so that spikes do not set it.
const TRIM: f32 = 0.004;
/// A tag that never varied is taken to resolve this share of its value, so that it may move by
/// about a hundredth: one tick of a coarse sensor.
const CONSTANT_RESOLUTION: f32 = 0.004;
/// Bends in the curve through which a tag predicts others.
pub const KNOTS: usize = 4;
/// They are chosen among this many quantiles, and lie at least this share of the range apart.
const MARKS: usize = 32;
const APART: f32 = 0.02;
/// Values fall into two groups, such as off and running, if this share of their range is empty.
const GAP: f32 = 0.25;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Profile {
    pub low: f32,
    pub high: f32,
    pub median: f32,
    /// Where the curve bends through which it predicts others. A knot at `high` bends nothing.
    pub knots: [f32; KNOTS],
    /// The smallest change that it shows. Always above zero.
    pub resolution: f32,
    /// The size of its values, origin included.
    pub magnitude: f32,
    /// How many different values it has had, counted up to three.
    pub distinct: u8,
    /// Whether its values fall into groups, such as off and running.
    pub is_split: bool,
}

impl Profile {
    /// The profile of a tag's values, from which `origin` was subtracted.
    pub fn of(values: &[f32], origin: f32) -> Option<Self> {
        let all = sorted(values.iter().copied());
        if all.len() < FEWEST_VALUES.min(values.len() / 2).max(1) {
            return None;
        }
        let [low, median, high] = [TRIM, 0.5, 1.0 - TRIM].map(|share| ranked(&all, share));

        let steps = || all.windows(2).map(|pair| pair[1] - pair[0]).filter(|&step| step > 0.0);
        let distinct = 1 + steps().take(2).count() as u8;
        let magnitude = (origin + low).abs().max((origin + high).abs());
        let resolution = match steps().reduce(|least, step| if step < least { step } else { least })
        {
            None => CONSTANT_RESOLUTION * magnitude,
            Some(step) => step,
        };
        let resolution = resolution.max(4.0 * f32::EPSILON * median.abs()).max(1e-12);
        let marks: [f32; MARKS] =
            std::array::from_fn(|mark| ranked(&all, (mark as f32 + 0.5) / MARKS as f32));
        let is_split = marks.windows(2).any(|pair| pair[1] - pair[0] > GAP * (high - low));
        let knots = knots(&marks, low, high);
        Some(Self { low, high, median, knots, resolution, magnitude, distinct, is_split })
    }

    pub fn span(&self) -> f32 {
        self.high - self.low
    }

    pub fn clamp(&self, x: f32) -> f32 {
        x.clamp(self.low, self.high)
    }

    /// The smallest change in its mean that means anything. A switch's duty cycle is finely divided.
    pub fn tick(&self) -> f32 {
        if self.is_switch() { 0.02 * self.resolution } else { self.resolution }
    }

    /// Whether it switches between two values, as a relay does, and does not just tick now and then.
    pub fn is_switch(&self) -> bool {
        self.distinct == 2 && self.span() > 0.1 * self.magnitude
    }
}

/// Takes in turn the mark that is farthest from the ends and from the knots so far. That spreads
/// the knots evenly over a range that is filled, and gives one to each recipe or speed otherwise.
fn knots(marks: &[f32; MARKS], low: f32, high: f32) -> [f32; KNOTS] {
    let mut distances = marks.map(|mark| (mark - low).min(high - mark));
    std::array::from_fn(|_| {
        let farthest = (0..MARKS).max_by(|&a, &b| distances[a].total_cmp(&distances[b]));
        let Some(at) = farthest.filter(|&at| distances[at] > APART * (high - low)) else {
            return high;
        };
        for (distance, mark) in distances.iter_mut().zip(marks) {
            *distance = distance.min((mark - marks[at]).abs());
        }
        marks[at]
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spike_does_not_set_the_range_and_a_stop_does_not_take_the_knots() {
        let mut values: Vec<f32> = (0..1_000).map(|i| (i - 700).max(0) as f32).collect();
        values[0] = 1e6;
        let profile = Profile::of(&values, 0.0).unwrap();
        assert!(profile.high < 300.0 && profile.median == 0.0 && profile.resolution == 1.0);
        assert!(profile.knots.iter().all(|knot| (50.0..270.0).contains(knot)), "{profile:?}");
    }

    #[test]
    fn each_recipe_gets_a_knot_however_rare_it_is() {
        let recipes = [0.0, 10.0, 10.0, 10.0, 10.0, 10.0, 10.0, 25.0, 70.0, 100.0];
        let profile = Profile::of(&recipes.repeat(50), 0.0).unwrap();
        assert_eq!((profile.knots, profile.is_split), ([70.0, 25.0, 10.0, 100.0], true));
    }

    #[test]
    fn a_relay_is_a_switch_and_a_coarse_thermometer_is_not() {
        let values: Vec<f32> = (0..100).map(|i| (i % 2) as f32).collect();
        assert!(Profile::of(&values, 0.0).unwrap().is_switch());
        assert!(!Profile::of(&values, 21.0).unwrap().is_switch());
    }
}
