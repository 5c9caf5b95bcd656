//! Means, spreads and quantiles.

use rand::RngExt;
use serde::{Deserialize, Serialize};

/// A feature that never varied is taken to vary by this share of its level, so any real change of
/// it stands out.
const CONSTANT_SPREAD: f64 = 1e-3;

/// The mean of the values that are not missing; NaN if there are none.
pub fn mean(values: impl Iterator<Item = f32>) -> f32 {
    let present = values.filter(|x| !x.is_nan());
    let (sum, count) =
        present.fold((0.0, 0_u64), |(sum, count), x| (sum + f64::from(x), count + 1));
    (sum / count as f64) as f32
}

/// The values that are not missing, lowest first.
pub fn sorted(values: impl Iterator<Item = f32>) -> Vec<f32> {
    // With its other bits flipped if it is negative, a float sorts as an integer, which is quicker.
    let flip = |bits: i32| bits ^ (bits >> 31 & i32::MAX);
    let mut keys = Vec::with_capacity(values.size_hint().0);
    keys.extend(values.filter(|x| !x.is_nan()).map(|x| flip(x.to_bits().cast_signed())));
    keys.sort_unstable();
    keys.into_iter().map(|key| f32::from_bits(flip(key).cast_unsigned())).collect()
}

/// The one of `sorted` that `share` of them lie below. Unlike a [`quantile`], it is a value that
/// has occurred, which matters for a switch or a coarse sensor.
pub fn ranked(sorted: &[f32], share: f32) -> f32 {
    sorted[rank(sorted.len(), share)]
}

/// [`ranked`] for a few shares of values in any order, less the missing ones, if any are left.
pub fn select<const N: usize>(values: &[f32], shares: [f32; N]) -> Option<[f32; N]> {
    let mut present = values.to_vec();
    present.retain(|x| !x.is_nan());
    let count = present.len();
    let at = |share| *present.select_nth_unstable_by(rank(count, share), f32::total_cmp).1;
    (count > 0).then(|| shares.map(at))
}

fn rank(count: usize, share: f32) -> usize {
    ((share * count as f32) as usize).min(count - 1)
}

/// The median of the values that are not missing, if there are any.
pub fn median(values: &[f32]) -> Option<f32> {
    select(values, [0.5]).map(|[median]| median)
}

/// The value that `share` of `sorted` lies below, interpolated; NaN if there are none.
pub fn quantile(sorted: &[f32], share: f64) -> f32 {
    let place = share * sorted.len().saturating_sub(1) as f64;
    let at = |place: f64| sorted.get(place as usize).map_or(f64::NAN, |&value| value.into());
    (at(place.floor()) + place.fract() * (at(place.ceil()) - at(place.floor()))) as f32
}

/// A standard normal value, by Box and Muller's method.
pub fn normal(random: &mut impl RngExt) -> f32 {
    let (radius, angle): (f32, f32) = random.random();
    (-2.0 * (1.0 - radius).ln()).sqrt() * (std::f32::consts::TAU * angle).cos()
}

/// A running mean and variance by Welford's method, which stays exact far from zero.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Welford {
    count: u64,
    mean: f64,
    squares: f64,
}

impl Welford {
    /// Takes in a value, unless it is missing or infinite.
    pub fn learn(&mut self, value: f64) {
        if value.is_finite() {
            self.count += 1;
            let step = value - self.mean;
            self.mean += step / self.count as f64;
            self.squares += step * (value - self.mean);
        }
    }

    /// The number of values taken in.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Their mean; 0 if there are none.
    pub fn mean(&self) -> f64 {
        self.mean
    }

    /// Their standard deviation, as a population; 0 if there are none.
    pub fn deviation(&self) -> f64 {
        (self.squares / self.count.max(1) as f64).sqrt()
    }

    /// The standard deviation, or a small stand-in if that is 0.
    pub fn spread(&self) -> f64 {
        match self.deviation() {
            0.0 => CONSTANT_SPREAD * self.mean.abs().max(1.0),
            deviation => deviation,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn missing_values_are_passed_over_and_negative_ones_sort_first() {
        let values = [3.0, f32::NAN, -0.5, f32::INFINITY, -7.0, 1.0];
        let all = sorted(values.into_iter());
        assert_eq!(all, [-7.0, -0.5, 1.0, 3.0, f32::INFINITY]);
        assert_eq!(select(&values, [0.3, 1.0]), Some([ranked(&all, 0.3), f32::INFINITY]));
        assert_eq!((median(&values), median(&[f32::NAN])), (Some(1.0), None));
        assert_eq!((quantile(&all, 0.375), mean(values[..3].iter().copied())), (0.25, 1.25));
    }
}
