//! What is kept of one tag in one training row.
//!
//! These cells are half of an asset's memory, so only the value is kept in full. Each lag is kept
//! as its distance from the value, in one byte, on a scale that the three share.

use serde::{Deserialize, Serialize};

use super::MOST_SURPRISE;
use super::lags::LAGS;
use crate::engine::rows::Blank;

/// The byte that stands for a missing number. All others run from -127 to 127.
const MISSING: i8 = i8::MIN;
const STEPS: f32 = i8::MAX as f32;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[repr(C, packed)]
pub struct Cell {
    value: f32,
    trails: [i8; LAGS],
    /// The exponent, as in an `f32`, of a power of two that is above every trail.
    exponent: u8,
    surprise: i8,
}

impl Cell {
    /// A tag's value, its lags and its mean surprise. Any of them may be NaN.
    pub fn new(value: f32, lags: [f32; LAGS], surprise: f32) -> Self {
        let trails = lags.map(|lag| lag - value);
        let longest = trails.iter().fold(0.0, |most: f32, trail| most.max(trail.abs()));
        let exponent = ((longest.to_bits() >> 23) + 1).min(254) as u8;
        let trails = trails.map(|trail| pack(trail / power(exponent)));
        Self { value, trails, exponent, surprise: pack(surprise / MOST_SURPRISE) }
    }

    pub fn value(self) -> f32 {
        self.value
    }

    #[inline(always)]
    pub fn lags(self) -> [f32; LAGS] {
        std::array::from_fn(|lag| self.value + unpack(self.trails[lag]) * power(self.exponent))
    }

    pub fn surprise(self) -> f32 {
        unpack(self.surprise) * MOST_SURPRISE
    }
}

fn power(exponent: u8) -> f32 {
    f32::from_bits(u32::from(exponent) << 23)
}

/// A number from -1 to 1 as a byte.
fn pack(x: f32) -> i8 {
    if x.is_nan() { MISSING } else { (x.clamp(-1.0, 1.0) * STEPS).round() as i8 }
}

fn unpack(byte: i8) -> f32 {
    if byte == MISSING { f32::NAN } else { f32::from(byte) / STEPS }
}

impl Blank for Cell {
    const BLANK: Self =
        Self { value: f32::NAN, trails: [MISSING; LAGS], exponent: 0, surprise: MISSING };
    const BYTES: usize = f32::BYTES + LAGS + 2;

    fn write(self, bytes: &mut [u8]) {
        let (value, rest) = bytes.split_at_mut(f32::BYTES);
        self.value.write(value);
        let [a, b, c] = self.trails.map(i8::cast_unsigned);
        rest.copy_from_slice(&[a, b, c, self.exponent, self.surprise.cast_unsigned()]);
    }

    fn read(bytes: &[u8]) -> Self {
        let (value, rest) = bytes.split_at(f32::BYTES);
        Self {
            value: f32::read(value),
            trails: std::array::from_fn(|lag| rest[lag].cast_signed()),
            exponent: rest[LAGS],
            surprise: rest[LAGS + 1].cast_signed(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_lags_within_a_hundredth_of_the_longest_trail_at_any_size() {
        for size in [1e-9, 1.0, 3e12] {
            let lags = [1.01, 0.4, 2.0].map(|x| x * size);
            let cell = Cell::new(size, lags, -2.5);
            assert_eq!(cell.value(), size);
            assert!(cell.lags().iter().zip(lags).all(|(a, b)| (a - b).abs() < 0.01 * size));
            assert!((cell.surprise() + 2.5).abs() < 0.04);
        }
    }

    #[test]
    fn keeps_what_is_settled_and_what_is_missing() {
        assert_eq!(Cell::new(7.0, [7.0; LAGS], 0.0).lags(), [7.0; LAGS]);
        let cell = Cell::new(7.0, [f32::NAN; LAGS], f32::NAN);
        assert!(cell.lags().iter().all(|lag| lag.is_nan()) && cell.surprise().is_nan());
    }
}
