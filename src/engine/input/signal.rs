//! Turns a tag's values into the small numbers that models take: an offset, a counter's rate, an
//! angle without its jump at north, or the number of a state.

use serde::{Deserialize, Serialize};

use super::clock::Step;
use crate::engine::reading::is_text;

/// A tag that has risen this often, and hardly ever fallen, is a counter.
const RISES: u32 = 16;
/// A counter may fall once for this many rises, as when two sources disagree in the last digit.
const RISES_A_FALL: u32 = 100;
/// Text with more values than this is a serial number or a message, and no state.
pub const MOST_STATES: usize = 64;

/// What a tag's values are.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    Quantity,
    /// A total that only rises. Its rate per second is watched.
    Counter,
    /// Degrees, which pass from 359 to 0.
    Angle,
    /// Text, or the tag that settings name as the mode.
    State,
}

/// How one tag's values are converted.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Signal {
    pub kind: Kind,
    /// An early value. Subtracting it keeps small changes of large values within an `f32`.
    origin: f64,
    last: Option<f64>,
    /// A counter's value before a fall that may be a glitch.
    before_fall: Option<f64>,
    /// Seconds since the last fresh value.
    elapsed: f32,
    /// The seconds between the two fresh values before.
    pace: f32,
    rate: Option<f32>,
    mean_step: f64,
    /// Whether it has been outside 0 to 360, and so is no angle.
    off_dial: bool,
    rises: u32,
    /// Falls that were no reset.
    falls: u32,
    resets: u32,
    /// Values in a row that were text.
    texts: u32,
    /// The value of each state, and the asset's age when it first came.
    states: Vec<(f64, f64)>,
}

impl Signal {
    /// A signal whose kind and origin are known.
    pub fn resume(kind: Kind, origin: f64, last: Option<f64>) -> Self {
        let (rises, falls) = if kind == Kind::Counter { (RISES, 0) } else { (RISES, RISES) };
        Self { kind, origin, last, rises, falls, ..Self::default() }
    }

    /// What was subtracted from the converted values.
    pub fn origin(&self) -> f64 {
        if matches!(self.kind, Kind::Counter | Kind::State) { 0.0 } else { self.origin }
    }

    /// The values of the states that it has shown.
    pub fn states(&self) -> impl Iterator<Item = f64> {
        self.states.iter().map(|state| state.0)
    }

    /// The asset's age when the state of this number first came.
    pub fn first_seen(&self, state: f32) -> Option<f64> {
        self.states.get(state as usize).filter(|_| !state.is_nan()).map(|&(_, age)| age)
    }

    /// Converts a value out of order, which tells nothing of a rate.
    pub fn peek(&self, x: f64) -> f32 {
        match self.kind {
            _ if self.last.is_none() => f32::NAN,
            Kind::Quantity => (x - self.origin) as f32,
            Kind::Angle => turn(x - self.origin) as f32,
            Kind::Counter => f32::NAN,
            Kind::State if self.states.len() > MOST_STATES => f32::NAN,
            Kind::State => {
                self.states.iter().position(|state| state.0 == x).map_or(f32::NAN, |at| at as f32)
            }
        }
    }

    /// Converts the next value.
    pub fn convert(&mut self, x: f64, held: bool, step: &Step) -> f32 {
        self.elapsed += step.seconds;
        if x.is_nan() {
            return f32::NAN;
        }
        if self.kind == Kind::State {
            self.last = Some(x);
            if self.states.len() <= MOST_STATES && self.peek(x).is_nan() {
                self.states.push((x, step.age));
            }
        } else if let Some(last) = self.last {
            if !held {
                self.follow(last, x, step);
            }
        } else {
            self.origin = x;
            self.last = Some(x);
            self.elapsed = 0.0;
        }
        if self.kind == Kind::Counter { self.rate.unwrap_or(f32::NAN) } else { self.peek(x) }
    }

    fn follow(&mut self, last: f64, x: f64, step: &Step) {
        let rise = x - last;
        let elapsed = std::mem::take(&mut self.elapsed);
        let pace = std::mem::replace(&mut self.pace, elapsed);
        self.last = Some(x);
        self.off_dial |= !(0.0..=360.0).contains(&x);
        // A dead sensor's fall to zero is no turn, unless it is from the last degree.
        let reach = if x == 0.0 { 1.5 } else { 10.0 * self.mean_step };
        let passes_north = rise.abs() > 300.0 && turn(rise).abs() < reach;
        if self.kind == Kind::Quantity && passes_north && !self.off_dial {
            self.kind = Kind::Angle;
        }
        if rise != 0.0 {
            let changes = self.rises.saturating_add(self.falls).clamp(1, 64);
            self.mean_step += (rise.abs() - self.mean_step) / f64::from(changes);
        }

        if rise < 0.0 {
            // A reset or an overflow falls most of the way to zero.
            let reset = x < 0.5 * last && last > 0.0;
            let tally = if reset { &mut self.resets } else { &mut self.falls };
            *tally = tally.saturating_add(1);
            self.before_fall = Some(last);
            self.rate = None;
            return;
        }
        if rise > 0.0 && self.before_fall.take().is_some_and(|before| x >= before) {
            // It is back where it was, so the fall was a glitch and this is no rise.
            if self.kind == Kind::Counter || last == 0.0 {
                self.resets = self.resets.saturating_sub(1);
                return;
            }
        }
        self.rises = self.rises.saturating_add(u32::from(rise > 0.0));
        let glitching = self.before_fall.is_some() && x == 0.0;
        // Who knows how much of a gap the machine ran for?
        self.rate = if step.skipped || glitching {
            None
        } else {
            Some(self.rate_of(rise as f32, elapsed, pace, step.interval))
        };
    }

    /// A rise per second. When a reading is early or late, either the clock or the counter may have
    /// jumped, so the rate is the one nearest to the last that either reading of it allows.
    fn rate_of(&self, rise: f32, elapsed: f32, pace: f32, interval: f32) -> f32 {
        // Readings that share a timestamp or arrive in a bunch are the usual interval apart.
        let per = |seconds: f32| rise / if seconds >= 0.1 * interval { seconds } else { interval };
        let (by_clock, by_habit) = (per(elapsed), per(pace));
        let rate = self.rate.unwrap_or(by_clock);
        rate.max(by_clock.min(by_habit)).min(by_clock.max(by_habit))
    }

    /// Starts afresh if the next value shows that the tag is not what it seemed, and says so.
    /// While a tag that has always stood still is `in_alarm`, its climb is a fault and no counting.
    pub fn review(&mut self, x: f64, names_mode: bool, in_alarm: bool) -> bool {
        // A quantity may be sent as a word now and then, while ON and OFF are numbers already.
        let is_state = |last: f64| last == 0.0 || last == 1.0;
        self.texts = if is_text(x) { self.texts.saturating_add(1) } else { 0 };
        let kind = match self.kind {
            _ if names_mode
                || is_text(x) && (self.texts > RISES || self.last.is_none_or(is_state)) =>
            {
                Kind::State
            }
            Kind::Quantity if self.counts() && !in_alarm => Kind::Counter,
            Kind::Counter if self.falls > 2 + self.rises / RISES_A_FALL => Kind::Quantity,
            Kind::Angle if self.off_dial => Kind::Quantity,
            kind => kind,
        };
        // An f32 would lose these steps: the first value was junk.
        let changes = self.rises.saturating_add(self.falls);
        let is_lost = |last: f64| x != last && (x - self.origin).abs() > 1e5 * (x - last).abs();
        let rebase = kind == Kind::Quantity && changes < RISES && self.last.is_some_and(is_lost);
        if rebase {
            *self = Self { falls: changes, ..Self::default() };
        } else if kind == self.kind {
            return false;
        }
        self.kind = kind;
        true
    }

    fn counts(&self) -> bool {
        self.rises / RISES > self.resets && self.falls <= self.rises / RISES_A_FALL
    }
}

/// A difference of degrees, from -180 to 180.
fn turn(degrees: f64) -> f64 {
    (degrees + 180.0).rem_euclid(360.0) - 180.0
}
