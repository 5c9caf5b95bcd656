//! What a tag can be predicted from: another tag, a state, or the time of day.
//!
//! Each source turns a reading into a few numbers, its basis, and a prediction is a weighted sum
//! of bases. Training and scoring both run this code.

use std::mem::discriminant;

use jiff::civil::Weekday;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::profile::Profile;
use crate::engine::{Evidence, Time};

/// Numbers in a basis.
pub const BASIS: usize = 8;

pub type Basis = [f32; BASIS];

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Source {
    /// A tag's value, and a hinge `max(0, value - knot)` at each knot.
    Tag { tag: usize, profile: Profile },
    /// How far each of a tag's first `count` lags trails its value: zero once all has settled.
    Lags { tag: usize, profile: Profile, count: usize },
    /// A one for the present state, if it is among the commonest. `known` has a bit for each state
    /// that training saw enough of.
    State { tag: usize, commonest: Vec<u8>, known: u64 },
    /// The first three harmonics of the local day.
    Day,
    /// The same and a constant, on Saturdays and Sundays only.
    Weekend,
}

/// The time of day as the two sources see it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Calendar {
    harmonics: Basis,
    /// How much they change in an hour.
    hourly: Basis,
    weekend: bool,
}

impl Calendar {
    pub fn at(time: Time, zone: Option<&TimeZone>) -> Self {
        let local = zone.unwrap_or(&TimeZone::UTC).to_datetime(time.into());
        let minutes = f32::from(local.hour()) * 60.0 + f32::from(local.minute());
        let (s1, c1) = (minutes / 1_440.0 * std::f32::consts::TAU).sin_cos();
        let (s2, c2) = (2.0 * s1 * c1, c1 * c1 - s1 * s1);
        let (s3, c3) = (s2 * c1 + c2 * s1, c2 * c1 - s2 * s1);
        let hour = std::f32::consts::TAU / 24.0;
        Self {
            harmonics: [s1, c1, s2, c2, s3, c3, 0.0, 0.0],
            hourly: [c1, -s1, 2.0 * c2, -2.0 * s2, 3.0 * c3, -3.0 * s3, 0.0, 0.0].map(|x| x * hour),
            weekend: matches!(local.weekday(), Weekday::Saturday | Weekday::Sunday),
        }
    }
}

impl Source {
    /// The tag that it reads, if any.
    pub fn tag(&self) -> Option<usize> {
        match *self {
            Self::Tag { tag, .. } | Self::Lags { tag, .. } | Self::State { tag, .. } => Some(tag),
            Self::Day | Self::Weekend => None,
        }
    }

    /// Whether it is of the same kind as `other`, and reads the same tag.
    pub fn is_like(&self, other: &Self) -> bool {
        discriminant(self) == discriminant(other) && self.tag() == other.tag()
    }

    /// What a departure from this source's prediction is called.
    pub fn evidence(&self) -> Evidence {
        match self {
            Self::Tag { .. } | Self::Lags { .. } => Evidence::Relation,
            Self::State { .. } => Evidence::Mode,
            Self::Day | Self::Weekend => Evidence::TimeOfDay,
        }
    }

    /// The basis, given its tag's value and lags; `None` if that is missing or an unknown state.
    #[inline(always)]
    pub fn basis(&self, x: f32, lagged: &[f32], calendar: &Calendar) -> Option<Basis> {
        let mut basis = [0.0; BASIS];
        match self {
            _ if x.is_nan() && self.tag().is_some() => return None,
            Self::Tag { profile, .. } => {
                let (x, scale) = (profile.clamp(x), profile.span().recip());
                basis[0] = (x - profile.median) * scale;
                for (hinge, knot) in basis[1..].iter_mut().zip(profile.knots) {
                    *hinge = (x - knot).max(0.0) * scale;
                }
            }
            Self::Lags { profile, count, .. } => {
                let (x, scale) = (profile.clamp(x), profile.span().recip());
                for (trail, &lag) in basis.iter_mut().zip(&lagged[..*count]) {
                    *trail = if lag.is_nan() { 0.0 } else { (profile.clamp(lag) - x) * scale };
                }
            }
            Self::State { commonest, known, .. } => {
                if known >> (x as u32) & 1 == 0 {
                    return None;
                }
                if let Some(at) = commonest.iter().position(|&state| state == x as u8) {
                    basis[at] = 1.0;
                }
            }
            Self::Day => basis = calendar.harmonics,
            Self::Weekend if calendar.weekend => {
                basis = calendar.harmonics;
                basis[BASIS - 1] = 1.0;
            }
            Self::Weekend => {}
        }
        Some(basis)
    }

    /// How much the basis changes if the clock is an hour off, as it is around a change to summer time.
    pub fn hourly(&self, calendar: &Calendar) -> Option<Basis> {
        let applies =
            matches!(self, Self::Day) || matches!(self, Self::Weekend) && calendar.weekend;
        applies.then_some(calendar.hourly)
    }

    /// How much a prediction with these weights changes for each unit of the tag: over its whole
    /// range, or for lags, at most.
    pub fn gain(&self, weights: &Basis) -> f32 {
        let at = |x: f32| {
            self.basis(x, &[], &Calendar::default()).map_or(0.0, |basis| dot(&basis, weights))
        };
        match self {
            Self::Tag { profile, .. } => (at(profile.high) - at(profile.low)) / profile.span(),
            Self::Lags { profile, .. } => {
                weights.iter().map(|weight| weight.abs()).sum::<f32>() / profile.span()
            }
            _ => 0.0,
        }
    }
}

pub fn dot(a: &Basis, b: &Basis) -> f32 {
    let pairs: [f32; 4] = std::array::from_fn(|i| a[i] * b[i] + a[i + 4] * b[i + 4]);
    (pairs[0] + pairs[2]) + (pairs[1] + pairs[3])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_of_day_is_local_through_a_change_of_clocks() {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let at =
            |utc: &str| Calendar::at(utc.parse::<jiff::Timestamp>().unwrap().into(), Some(&zone));
        let [summer, winter] = [at("2026-10-23T04:00:00Z"), at("2026-10-26T05:00:00Z")];
        assert_eq!(summer.harmonics, winter.harmonics);
        assert!(at("2026-10-23T22:30:00Z").weekend && !summer.weekend);
    }
}
