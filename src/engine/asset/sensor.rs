//! Faults of a sensor rather than its machine: frozen, missing, or showing an error code.

use serde::{Deserialize, Serialize};

use super::clock::{DAY, Lapse};
use crate::engine::Evidence;

/// What devices send in place of a measurement: probes' error codes, fill values, and the ends of
/// integer ranges, plain and scaled. They count only when far outside a tag's history.
const CODES: [f64; 21] = [
    -127.0,
    -999.0,
    -999.9,
    -9_999.0,
    -99_999.0,
    9_999.0,
    99_999.0,
    32_767.0,
    -32_767.0,
    -32_768.0,
    3_276.7,
    -3_276.7,
    -3_276.8,
    327.67,
    -327.68,
    65_535.0,
    6_553.5,
    655.35,
    2_147_483_647.0,
    -2_147_483_648.0,
    4_294_967_295.0,
];
/// No measurement is this large, and its square still fits an `f32`.
const HUGE: f64 = 1e18;
/// A value is far outside a tag's history at this many times its range.
const FAR: f64 = 3.0;
/// A far value that a lively tag repeats exactly, this often, is a code that we did not know.
const CODE_REPEATS: u64 = 3;
/// A tag that has shown a code this often in a week uses it for its gaps, and is judged by those.
const HABIT: u32 = 3;
/// Values, or changes, before anything is expected of a tag.
const KNOWN: u64 = 32;
/// A run of repeats or of gaps is a fault at this many times the longest so far.
const LONGER: u64 = 4;
/// And never before this many readings and seconds.
const FROZEN: (u64, f64) = (20, 10.0);
const MISSING: (u64, f64) = (30, 60.0);
/// A lively tag is not believed after this many repeats, so that its freezing raises no process alarm first.
const STUCK: u64 = 6;
/// A tag that has been missing this many seconds has left its asset.
const GONE: f64 = 7.0 * DAY;

/// A run of repeats or gaps, and how long such runs get.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Run {
    now: Lapse,
    longest: u64,
}

impl Run {
    fn is_too_long(&self, (readings, seconds): (u64, f64)) -> bool {
        self.now.reaches(readings.max(LONGER * self.longest), seconds)
    }

    /// Ends the run. One that raised an alarm only doubles the patience, so that a habit stops
    /// raising alarms after a few times while a repeated fault is still caught.
    fn end(&mut self, fewest: u64, faulty: bool) {
        let most = if faulty { 2 * self.longest.max(fewest / LONGER) } else { u64::MAX };
        self.longest = self.longest.max(std::mem::take(&mut self.now).readings.min(most));
    }
}

/// One tag's health.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Sensor {
    /// `Frozen`, `Missing` or `Impossible`.
    pub fault: Option<Evidence>,
    /// The last value that was not missing.
    pub last: f64,
    /// The lowest and highest plausible values.
    pub range: Option<[f64; 2]>,
    /// Whether `last` lies far outside that range.
    far: bool,
    /// Whether it has repeated so often that it is probably freezing, and is no longer believed.
    stuck: bool,
    values: u64,
    changes: u64,
    repeats: Run,
    gap: Run,
    /// A code that this tag was found to use.
    code: Option<f64>,
    /// How often it has shown a code of late, and the seconds since it last did.
    coded: (u32, f64),
    /// A code that an operator has accepted as a measurement.
    accepted: Option<f64>,
    gone: bool,
}

impl Sensor {
    /// Checks the next value, and returns it if it is a measurement, or else NaN. Runs are only
    /// learned, never faults, unless `judging`.
    pub fn check(&mut self, mut x: f64, held: bool, seconds: f32, judging: bool) -> f64 {
        self.coded.1 += f64::from(seconds);
        if self.coded.0 >= HABIT
            && self.fault != Some(Evidence::Impossible)
            && !self.trusts(x)
            && self.coded.1 < GONE
        {
            (x, self.coded.1) = (f64::NAN, 0.0);
        }
        if x.is_nan() {
            self.gap.now.add(seconds);
            self.gone |= self.gap.now.seconds > GONE && self.fault == Some(Evidence::Missing);
            if self.gone {
                self.fault = None;
            } else if judging && self.values >= KNOWN && self.gap.is_too_long(MISSING) {
                self.fault = Some(Evidence::Missing);
            }
            return x;
        }
        if self.gap.now.readings > 0 {
            let faulty = self.fault.take_if(|fault| *fault == Evidence::Missing).is_some();
            self.gap.end(MISSING.0, faulty || std::mem::take(&mut self.gone));
        }
        if x != self.last || self.values == 0 {
            self.change(x);
        } else if !held {
            self.repeat(seconds, judging);
        }
        if self.fault.is_some() || self.stuck || self.far && self.range.is_none() {
            f64::NAN
        } else {
            x
        }
    }

    /// Whether a value that came out of order can be trusted.
    pub fn trusts(&self, x: f64) -> bool {
        !(self.is_far(x) && self.is_code(x))
    }

    fn change(&mut self, x: f64) {
        let fault = self.fault.take();
        self.stuck = false;
        self.repeats.end(FROZEN.0, fault.is_some());
        if fault == Some(Evidence::Impossible) {
            self.coded = (if self.coded.1 < GONE { self.coded.0 + 1 } else { 1 }, 0.0);
        }
        let was_far = std::mem::replace(&mut self.far, false);
        (self.last, self.values, self.changes) = (x, self.values + 1, self.changes + 1);
        let far = self.is_far(x);
        if far && self.is_code(x) {
            // Before any measurement, a code may as well be a setting that never changes.
            (self.far, self.fault) = (true, self.range.map(|_| Evidence::Impossible));
        } else if far && self.is_lively() && (!was_far || fault.is_some()) {
            // One far value is a spike or a code. Two different ones are a new level.
            self.far = true;
        } else {
            let [low, high] = self.range.unwrap_or([x, x]);
            self.range = Some([low.min(x), high.max(x)]);
        }
    }

    fn repeat(&mut self, seconds: f32, judging: bool) {
        self.repeats.now.add(seconds);
        if self.fault.is_some() {
            return;
        }
        self.values += 1;
        // A machine that is off reads exactly zero.
        if self.last == 0.0 || !self.is_lively() || self.accepted == Some(self.last) {
            return;
        }
        if self.far && self.repeats.now.readings + 1 >= CODE_REPEATS.max(2 * self.repeats.longest) {
            (self.fault, self.code) = (Some(Evidence::Impossible), Some(self.last));
        } else if judging && self.repeats.is_too_long(FROZEN) {
            self.fault = Some(Evidence::Frozen);
        } else {
            self.stuck = judging && self.repeats.now.readings > STUCK.max(2 * self.repeats.longest);
        }
    }

    /// Whether the tag changes at one value in four, or more.
    fn is_lively(&self) -> bool {
        self.changes >= KNOWN && 4 * self.changes + self.repeats.now.readings >= self.values
    }

    fn is_far(&self, x: f64) -> bool {
        let outside = |[low, high]: [f64; 2]| (x - high).max(low - x) > FAR * (high - low);
        self.range.is_none_or(outside) || x.abs() >= HUGE || self.is_fill(x)
    }

    /// Whether a value is a round negative number, such as -200, for a tag that is never negative.
    fn is_fill(&self, x: f64) -> bool {
        x <= -99.0
            && (x % 100.0 == 0.0 || x == -99.0)
            && self.range.is_none_or(|[low, _]| low >= 0.0)
    }

    fn is_code(&self, x: f64) -> bool {
        // Codes may have passed through an f32 on their way.
        let listed = || CODES.iter().any(|&code| code as f32 == x as f32);
        x.abs() >= HUGE
            || self.accepted != Some(x) && (self.code == Some(x) || listed() || self.is_fill(x))
    }

    /// The seconds that the present fault has lasted.
    pub fn faulty_seconds(&self) -> f64 {
        self.gap.now.seconds.max(self.repeats.now.seconds)
    }

    /// Ends the present fault, and learns nothing from it.
    pub fn recover(&mut self) {
        if self.fault.take().is_some() {
            (self.repeats.now, self.gap.now, self.last) =
                (Lapse::default(), Lapse::default(), f64::NAN);
        }
    }

    /// Takes the present fault as normal.
    pub fn accept(&mut self) {
        match self.fault {
            Some(Evidence::Missing) => self.gone = true,
            Some(_) if self.last.abs() < HUGE => self.accepted = Some(self.last),
            _ => return,
        }
        (self.fault, self.stuck) = (None, false);
    }
}
