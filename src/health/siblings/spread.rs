//! How far siblings lie from each other in one tag, and which lie further than build explains.

use super::family::Levels;
use super::{MOST_SHOWN, Standout};
use crate::engine::Name;
use crate::numeric::{quantile, sorted};

/// The median absolute deviation of a bell, times this, is its standard deviation.
const MAD_TO_SPREAD: f64 = 1.4826;
/// The limit is this many spreads, and this many more divided by the number of siblings, since the
/// spread of a few may be far too small.
const SPREADS: f64 = 4.0;
const DOUBT: f64 = 36.0;
/// That doubt is at most this share of the tag's size.
const MOST_DOUBT: f64 = 0.15;
/// A difference is material from this share of the tag's size on.
const MATERIAL: f64 = 0.05;
/// What conditions account for is trusted to within this share of itself.
const TRUST: f64 = 0.25;
/// If more than this share lie beyond the limit, they are machines of several types.
const MOST_APART: f64 = 0.25;

pub struct Spread {
    pub levels: Levels,
    /// Each member's distance from the middle one, at equal conditions.
    offsets: Vec<f64>,
    /// That as a multiple of its limit; 0 where nothing can be said.
    severities: Vec<f32>,
}

impl Spread {
    pub fn new(levels: Levels) -> Self {
        let Levels { means, explained, noise, .. } = &levels;
        let mut offsets: Vec<_> =
            means.iter().zip(explained).map(|(all, part)| all - part).collect();
        let middle = median(offsets.iter().copied());
        offsets.iter_mut().for_each(|offset| *offset -= middle);

        let known = offsets.iter().filter(|offset| !offset.is_nan()).count() as f64;
        let spread = MAD_TO_SPREAD * median(offsets.iter().map(|offset| offset.abs()));
        let usual = median(explained.iter().copied());
        let severity = |member: usize| {
            let (offset, expected) = (offsets[member], means[member] - offsets[member]);
            let doubt = (DOUBT / known * spread).min(MOST_DOUBT * expected.abs());
            let limit = (SPREADS * spread + doubt).max(MATERIAL * expected.abs());
            let limit = limit.max(*noise) + TRUST * (explained[member] - usual).abs();
            // A tag that never varies is a setting, and no sign of health.
            if *noise > 0.0 && !offset.is_nan() { (offset.abs() / limit) as f32 } else { 0.0 }
        };
        let mut severities: Vec<_> = (0..offsets.len()).map(severity).collect();
        let apart = severities.iter().filter(|&&severity| severity > 1.0).count();
        if apart as f64 > MOST_APART * known {
            severities.fill(0.0);
        }
        Self { levels, offsets, severities }
    }

    pub fn severity(&self, member: usize) -> f32 {
        self.severities[member]
    }

    /// How a member stands apart in this spread's `tag`, if it does.
    pub fn standout(&self, member: usize, tag: usize, names: &[Name]) -> Option<Standout> {
        let (value, severity) = (self.levels.means[member], self.severity(member));
        let middle = value - self.offsets[member];
        let alike = (0..self.offsets.len()).filter(|&other| self.severity(other) <= 1.0);
        let others = alike.map(|other| middle + self.offsets[other]).filter(|mean| !mean.is_nan());
        (severity > 1.0).then(|| Standout {
            tag: names[tag].clone(),
            value,
            expected: [
                others.clone().fold(f64::NAN, f64::min),
                others.clone().fold(f64::NAN, f64::max),
            ],
            others: others.take(MOST_SHOWN).collect(),
            conditions: self.levels.conditions.iter().map(|&tag| names[tag].clone()).collect(),
            severity,
        })
    }
}

/// The median of the values that are not missing; NaN if there are none.
fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = values.filter(|value| !value.is_nan()).peekable();
    // Counted from one of them, they lose no digits as `f32`.
    let base = values.peek().copied().unwrap_or(f64::NAN);
    base + f64::from(quantile(&sorted(values.map(|value| (value - base) as f32)), 0.5))
}
