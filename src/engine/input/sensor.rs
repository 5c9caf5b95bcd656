//! Faults of a sensor rather than its machine: frozen, missing, or showing an error code.

use serde::{Deserialize, Serialize};

use crate::engine::Evidence;
use crate::engine::time::{DAY, Lapse};

/// What devices send in place of a measurement: probes' error codes, fill values, and the ends of
/// integer ranges, plain and scaled. They count only when far outside a tag's history.
#[rustfmt::skip]
const CODES: [f64; 21] = [
    -127.0, -999.0, -999.9, -9_999.0, -99_999.0, 9_999.0, 99_999.0, 32_767.0, -32_767.0, -32_768.0,
    3_276.7, -3_276.7, -3_276.8, 327.67, -327.68, 65_535.0, 6_553.5, 655.35, 2_147_483_647.0,
    -2_147_483_648.0, 4_294_967_295.0,
];
/// No measurement is this large, and its square still fits an `f32`.
const HUGE: f64 = 1e18;
/// A value is far outside a tag's history at this many times its range.
const FAR: f64 = 3.0;
/// Values, or changes, before anything is expected of a tag.
const KNOWN: u64 = 32;
/// A run of repeats or of gaps is a fault at this many times the longest so far, or after a day.
const LONGER: u64 = 4;
/// And never sooner than this.
const FROZEN: Lapse = Lapse { readings: 20, seconds: 10.0 };
const MISSING: Lapse = Lapse { readings: 30, seconds: 60.0 };

/// A run of repeats or gaps, and how long such runs get on a healthy sensor.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub now: Lapse,
    pub longest: u64,
}

impl Run {
    fn is_too_long(&self, least: Lapse) -> bool {
        self.now.reaches(least) && self.now.readings >= LONGER * self.longest
    }

    fn end(&mut self, faulty: bool) {
        if !faulty {
            self.longest = self.longest.max(self.now.readings);
        }
        self.now = Lapse::default();
    }
}

/// One tag's health.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Sensor {
    /// `Frozen`, `Missing` or `Impossible`.
    pub fault: Option<Evidence>,
    /// The last value that was not missing.
    pub last: f64,
    /// The lowest and highest plausible values.
    pub range: Option<[f64; 2]>,
    /// Whether `last` lies far outside that range.
    pub far: bool,
    pub values: u64,
    pub changes: u64,
    pub repeats: Run,
    pub gap: Run,
    /// A code that this tag was found to use.
    pub code: Option<f64>,
}

impl Sensor {
    /// Checks the next value, and returns it if it is a measurement, or else NaN. Runs are only
    /// learned, never faults, unless `judging`.
    pub fn check(&mut self, x: f64, held: bool, seconds: f32, judging: bool) -> f64 {
        if x.is_nan() {
            self.gap.now.add(seconds);
            let for_a_day = Lapse { seconds: DAY, ..MISSING };
            let overdue = self.gap.is_too_long(MISSING) || self.gap.now.reaches(for_a_day);
            if judging && self.values >= KNOWN && overdue {
                self.fault = Some(Evidence::Missing);
            }
            return x;
        }
        if self.gap.now.readings > 0 {
            let faulty = self.fault.take_if(|fault| *fault == Evidence::Missing).is_some();
            self.gap.end(faulty);
        }
        let mut freezing = false;
        if x != self.last || self.values == 0 {
            self.change(x);
        } else if !held {
            freezing = self.repeat(seconds, judging);
        }
        let unproven = self.far && self.range.is_none();
        if self.fault.is_some() || freezing || unproven { f64::NAN } else { x }
    }

    /// Whether a value is one of the well-known codes, and far outside the tag's history.
    pub fn is_error_code(&self, x: f64) -> bool {
        // Codes may have passed through an f32 on their way.
        let listed = || CODES.iter().any(|&code| code as f32 == x as f32);
        x.abs() >= HUGE || self.is_fill(x) || self.is_far(x) && listed()
    }

    /// Whether a value can be a measurement.
    pub fn trusts(&self, x: f64) -> bool {
        !(self.is_error_code(x) || self.code == Some(x) && self.is_far(x))
    }

    fn change(&mut self, x: f64) {
        let fault = self.fault.take();
        self.repeats.end(fault.is_some());
        let was_far = std::mem::replace(&mut self.far, false);
        self.last = x;
        self.values += 1;
        self.changes += 1;
        if !self.trusts(x) {
            self.far = true;
            // Before any measurement, a code may as well be a setting that never changes.
            self.fault = self.range.map(|_| Evidence::Impossible);
        } else if self.is_far(x) && self.is_lively() && (!was_far || fault.is_some()) {
            // One far value is a spike or a code. Two different ones are a new level.
            self.far = true;
        } else {
            let [low, high] = self.range.unwrap_or([x, x]);
            self.range = Some([low.min(x), high.max(x)]);
        }
    }

    /// Counts a repeat. Says whether the tag is probably freezing: it is then no longer believed,
    /// so that it raises no process alarm first.
    fn repeat(&mut self, seconds: f32, judging: bool) -> bool {
        self.repeats.now.add(seconds);
        if self.fault.is_some() {
            return false;
        }
        self.values += 1;
        // A machine that is off reads exactly zero.
        if self.last == 0.0 || !self.is_lively() {
            return false;
        }
        let (repeats, usual) = (self.repeats.now.readings, 2 * self.repeats.longest);
        if self.far && repeats >= usual.max(2) {
            // A far value that a lively tag repeats exactly is a code that we did not know.
            self.fault = Some(Evidence::Impossible);
            self.code = Some(self.last);
        } else if judging && self.repeats.is_too_long(FROZEN) {
            self.fault = Some(Evidence::Frozen);
        }
        judging && repeats > usual.max(FROZEN.readings / LONGER)
    }

    /// Whether the tag changes at one value in four, or more.
    fn is_lively(&self) -> bool {
        self.changes >= KNOWN && 4 * self.changes + self.repeats.now.readings >= self.values
    }

    fn is_far(&self, x: f64) -> bool {
        self.range.is_none_or(|[low, high]| (x - high).max(low - x) > FAR * (high - low))
    }

    /// Whether a value is a round negative number, such as -200, for a tag that is never negative.
    fn is_fill(&self, x: f64) -> bool {
        x <= -99.0
            && (x % 100.0 == 0.0 || x == -99.0)
            && self.range.is_none_or(|[low, _]| low >= 0.0)
    }

    /// The seconds that the present fault has lasted.
    pub fn faulty_seconds(&self) -> f64 {
        self.gap.now.seconds.max(self.repeats.now.seconds)
    }

    /// Ends the present fault, and learns nothing from it.
    pub fn recover(&mut self) {
        if self.fault.take().is_some() {
            self.repeats.end(true);
            self.gap.end(true);
            self.last = f64::NAN;
        }
    }
}
