//! What each tag usually reads at each time of day, on weekdays and at weekends.

use serde::{Deserialize, Serialize};

use crate::engine::Time;

/// Half hours in a day.
const SLOTS: i64 = 48;
/// Microseconds in one.
const SLOT: i64 = 86_400_000_000 / SLOTS;
/// Days that a slot must have seen before it expects anything.
const FEWEST_DAYS: f32 = 2.0;
/// The profile is a mean over about this many of the latest days.
const DAYS: f32 = 7.0;

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
struct Mean {
    value: f32,
    count: f32,
}

impl Mean {
    fn add(&mut self, x: f32, longest: f32) {
        if !x.is_nan() {
            self.count = (self.count + 1.0).min(longest);
            self.value += (x - self.value) / self.count;
        }
    }
}

/// Each tag's mean in each half hour, in UTC.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Daily {
    /// For each tag, the weekday slots and then the weekend's.
    profiles: Vec<Mean>,
    /// The half hour being gathered, counted from 1970.
    period: i64,
    gathered: Vec<Mean>,
}

impl Daily {
    pub fn add(&mut self, time: Time, values: &[f32]) {
        if period(time) != self.period {
            self.profiles.resize(
                self.gathered.len().max(values.len()) * 2 * SLOTS as usize,
                Mean::default(),
            );
            let profiles = self.profiles.chunks_exact_mut(2 * SLOTS as usize);
            for (profile, mean) in profiles.zip(self.gathered.drain(..)) {
                if mean.count > 0.0 {
                    profile[slot(self.period)].add(mean.value, DAYS);
                }
            }
            self.period = period(time);
        }
        self.gathered.resize(values.len(), Mean::default());
        self.gathered.iter_mut().zip(values).for_each(|(mean, &x)| mean.add(x, f32::MAX));
    }

    pub fn forget(&mut self, tag: usize) {
        let profile = self.profiles.chunks_exact_mut(2 * SLOTS as usize).nth(tag);
        profile
            .into_iter()
            .flatten()
            .chain(self.gathered.get_mut(tag))
            .for_each(|mean| *mean = Mean::default());
    }

    /// Each tag's usual value at `time`, and NaN for tags without one.
    pub fn expected(&self, time: Time) -> impl Iterator<Item = f32> {
        // A slot's mean belongs to its middle, so lean toward the nearer neighbour.
        let offset = time.micros().rem_euclid(SLOT) as f32 / SLOT as f32 - 0.5;
        let slots = [period(time), period(time) + offset.signum() as i64].map(slot);
        let usual = move |profile: &[Mean]| match slots.map(|slot| profile[slot]) {
            [own, _] if own.count < FEWEST_DAYS => f32::NAN,
            [own, next] if next.count < FEWEST_DAYS => own.value,
            [own, next] => own.value + offset.abs() * (next.value - own.value),
        };
        self.profiles.chunks_exact(2 * SLOTS as usize).map(usual).chain(std::iter::repeat(f32::NAN))
    }
}

fn period(time: Time) -> i64 {
    time.micros().div_euclid(SLOT)
}

fn slot(period: i64) -> usize {
    // Day 0 was a Thursday.
    let weekend = matches!(period.div_euclid(SLOTS).rem_euclid(7), 2 | 3);
    (period.rem_euclid(SLOTS) + if weekend { SLOTS } else { 0 }) as usize
}
