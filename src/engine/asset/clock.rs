//! An asset's own time, which goes on steadily whatever its timestamps do.

use serde::{Deserialize, Serialize};

use crate::engine::Time;

pub const HOUR: f64 = 3_600.0;
pub const DAY: f64 = 24.0 * HOUR;

/// A pause of this many usual intervals is a gap.
pub const GAP: f64 = 20.0;
/// This many late readings in a row, in order among themselves, mean that the clock was set back.
const SET_BACK: u32 = 5;
/// A reading that repeats in time and values more often than this comes from a stuck device.
const REPEATS: u32 = 3;

/// A count of readings and the seconds that they took. Rates run from 100 a second to one an hour,
/// so neither alone says how long something has lasted.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Lapse {
    pub readings: u64,
    pub seconds: f64,
}

impl Lapse {
    pub fn add(&mut self, seconds: f32) {
        self.readings += 1;
        self.seconds += f64::from(seconds);
    }

    pub fn reaches(&self, readings: u64, seconds: f64) -> bool {
        self.readings >= readings && self.seconds >= seconds
    }
}

/// Decides which readings move an asset on, and by how long.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Clock {
    /// The asset's life so far, without its long gaps.
    pub age: Lapse,
    pub newest: Time,
    /// The usual seconds between readings.
    interval: f64,
    /// The seconds before the latest reading.
    previous: f64,
    /// The newest time before the latest jump forward.
    before_jump: Option<Time>,
    /// How many late readings have come in a row, and the last one's time.
    late: (u32, Time),
    repeats: u32,
    /// Whether different readings have shared a timestamp.
    coarse: bool,
}

impl Clock {
    /// The seconds by which a reading moves the asset on; `None` if it is late or a repeat.
    /// `known` says whether a reading of the same time and values has been seen.
    pub fn advance(
        &mut self,
        time: Time,
        redelivered: bool,
        known: impl FnOnce() -> bool,
    ) -> Option<f32> {
        let mut seconds =
            if self.age.readings == 0 { 0.0 } else { time.seconds_since(self.newest) };
        if seconds == 0.0 && self.age.readings > 0 {
            let known = known();
            self.coarse |= !known;
            self.repeats = self.repeats.saturating_add(1);
            if known && (redelivered || !self.coarse && self.repeats <= REPEATS) {
                return None;
            }
        } else if seconds < 0.0 {
            if known() || !self.is_set_back(time, redelivered) {
                return None;
            }
            (seconds, self.before_jump) = (self.interval, None);
        } else {
            self.repeats = 0;
            let longest = HOUR.max(GAP * self.interval);
            if seconds > longest {
                (seconds, self.before_jump) = (longest, Some(self.newest));
            } else {
                self.before_jump = None;
            }
        }
        if self.age.readings > 0 {
            // A gap in a steady flow says nothing of the rate. Between batches, it is the rate.
            let steady = self.previous > 0.1 * self.interval;
            let counted = if steady { seconds.min(GAP * self.interval) } else { seconds };
            self.interval += (counted - self.interval) / self.age.readings.min(256) as f64;
            self.previous = seconds;
        }
        (self.newest, self.late.0) = (time, 0);
        self.age.add(seconds as f32);
        Some(seconds as f32)
    }

    fn is_set_back(&mut self, time: Time, redelivered: bool) -> bool {
        // One reading from the future, and now the clock goes on where it was.
        if self.before_jump.is_some_and(|before| time >= before) {
            return true;
        }
        if !redelivered {
            self.late = (if time >= self.late.1 { self.late.0 + 1 } else { 1 }, time);
        }
        self.late.0 >= SET_BACK
    }

    /// The usual seconds between readings; never zero.
    pub fn interval(&self) -> f64 {
        self.interval.max(1e-4)
    }
}
