//! An asset's own time, which goes on steadily whatever its timestamps do.

use serde::{Deserialize, Serialize};

use crate::engine::time::{DAY, HOUR, Lapse};
use crate::engine::{Reading, Time};

/// A pause of this many usual intervals is a gap: nobody knows what the machine did in it.
const GAP: f64 = 20.0;
/// After this many usual intervals, a reading no longer follows on from the one before.
const SKIP: f32 = 3.0;
/// This many late readings in a row, in order among themselves, mean that the clock was set back.
const SET_BACK: u32 = 5;
/// Late readings that fall in the last gap are backfill, unless this many come with no live one.
const BACKFILL: u32 = 256;
/// A timestamp has stuck once this many readings share it, or fewer that took minutes to arrive.
const STUCK: u32 = 10_000;
const STUCK_ARRIVING: Lapse = Lapse { readings: 32, seconds: 120.0 };

/// How a reading moves its asset on.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Step {
    pub time: Time,
    /// The asset's age in seconds, this step included.
    pub age: f64,
    /// Seconds since the reading before. A long gap counts as a short one.
    pub seconds: f32,
    /// The usual seconds between readings; never zero.
    pub interval: f32,
    /// Whether readings are missing before this one, so that the change since the last is no step.
    pub skipped: bool,
}

impl Step {
    pub fn new(time: Time, age: f64, seconds: f32, interval: f32) -> Self {
        Self { time, age, seconds, interval, skipped: seconds > SKIP * interval.max(1.0) }
    }

    /// Whether so much time is missing that lags and rates mean nothing.
    pub fn follows_gap(&self) -> bool {
        f64::from(self.seconds) >= GAP * f64::from(self.interval)
    }
}

/// Decides which readings move an asset on, and by how long.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Clock {
    /// The asset's life so far, without its long gaps.
    pub age: Lapse,
    pub newest: Time,
    interval: f64,
    /// The seconds before the latest reading.
    previous: f64,
    /// The times on either side of the last gap.
    gap: Option<[Time; 2]>,
    /// How many late readings have come in a row, and the last one's time.
    late: (u32, Time),
    /// The readings that have shared the newest time, and how long they took to arrive.
    repeats: Lapse,
    arrived: Time,
    /// Whether different readings have shared a timestamp.
    coarse: bool,
}

impl Clock {
    /// The clock of an asset that is this old, and sends this often.
    pub fn resume(age: Lapse, newest: Time, interval: f64) -> Self {
        Self { age, newest, interval, previous: interval, ..Self::default() }
    }

    /// How a reading moves the asset on; `None` if it is late or a repeat.
    /// `known` says whether a reading of the same time and values has been seen.
    pub fn advance(&mut self, reading: &Reading, known: impl FnOnce() -> bool) -> Option<Step> {
        let time = reading.time;
        let elapsed = if self.age.readings == 0 { 0.0 } else { time.seconds_since(self.newest) };
        let mut seconds = elapsed;
        if elapsed == 0.0 && self.age.readings > 0 {
            seconds = self.repeat(reading, known())?;
        } else if elapsed < 0.0 {
            if known() || !self.is_set_back(reading) {
                return None;
            }
            seconds = self.interval;
            self.gap = None;
        } else if elapsed > HOUR.max(GAP * self.interval) {
            seconds = HOUR.max(GAP * self.interval);
        }
        if elapsed > GAP * self.interval {
            self.gap = Some([self.newest, time]);
        }
        if elapsed != 0.0 {
            self.repeats = Lapse::default();
        }
        let interval = if self.age.readings > 1 { self.interval() } else { seconds.max(1e-4) };
        self.learn_interval(seconds);
        self.newest = time;
        self.arrived = reading.arrived;
        self.late.0 = 0;
        self.age.add(seconds as f32);
        let mut step = Step::new(time, self.age.seconds, seconds as f32, interval as f32);
        step.skipped |= elapsed < 0.0;
        Some(step)
    }

    /// The step of a reading that does not move the asset on.
    pub fn standstill(&self) -> Step {
        Step::new(self.newest, self.age.seconds, 0.0, self.interval() as f32)
    }

    /// The seconds before a reading that has the same time as the last; `None` if it is the same one.
    fn repeat(&mut self, reading: &Reading, known: bool) -> Option<f64> {
        let waited = reading.arrived.seconds_since(self.arrived).clamp(0.0, HOUR);
        self.coarse |= !known;
        // A device that sends the same time and values again and again is stuck, which must show.
        let duplicate = !self.coarse && self.repeats.readings < u64::from(SET_BACK);
        if known && reading.redelivered {
            return None;
        }
        self.repeats.add(waited as f32);
        self.arrived = reading.arrived;
        if known && duplicate {
            return None;
        }
        Some(match self.stuck_for() {
            None => 0.0,
            // A file has no times of arrival.
            Some(0.0) => self.interval.max(1.0),
            Some(_) => waited,
        })
    }

    /// The seconds for which the timestamp has stood still, if it has stuck.
    pub fn stuck_for(&self) -> Option<f64> {
        let stuck = self.repeats.reaches(STUCK_ARRIVING) || self.repeats.readings > STUCK.into();
        stuck.then_some(self.repeats.seconds)
    }

    fn is_set_back(&mut self, reading: &Reading) -> bool {
        let time = reading.time;
        let gap = self.gap.filter(|[before, after]| (*before..*after).contains(&time));
        // No gateway stores a month. The last times were from the future, and the clock has returned.
        if gap.is_some_and(|[_, after]| after.seconds_since(time) > 30.0 * DAY) {
            return true;
        }
        if !reading.redelivered {
            let in_order = time >= self.late.1;
            self.late = (if in_order { self.late.0 + 1 } else { 1 }, time);
        }
        self.late.0 >= if gap.is_some() { BACKFILL } else { SET_BACK }
    }

    fn learn_interval(&mut self, seconds: f64) {
        if self.age.readings == 0 {
            return;
        }
        // A gap in a steady flow says nothing of the rate. Between batches, it is the rate.
        let steady = self.previous > 0.1 * self.interval;
        let counted = if steady { seconds.min(GAP * self.interval) } else { seconds };
        self.interval += (counted - self.interval) / self.age.readings.min(256) as f64;
        self.previous = seconds;
    }

    /// The usual seconds between readings; never zero.
    pub fn interval(&self) -> f64 {
        self.interval.max(1e-4)
    }
}
