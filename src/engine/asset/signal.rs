//! Turns a tag's values into the small numbers that models take: offsets, or a counter's rate.

use serde::{Deserialize, Serialize};

use super::clock::GAP;

/// A tag that has risen this often, and never fallen, is a counter.
const RISES: u32 = 16;

/// A counter's few slips are forgiven after this many rises in a row.
const FORGIVEN: u32 = 256;

/// How one tag's values are converted.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Signal {
    pub counter: bool,
    /// The first value. Subtracting it keeps small changes of large values within an `f32`.
    first: f64,
    last: Option<f64>,
    /// Seconds since the last fresh value.
    elapsed: f32,
    rate: Option<f32>,
    rises: u32,
    /// Falls that were no reset.
    falls: u32,
    resets: u32,
    /// Rises since the last fall.
    streak: u32,
    last_rise: f64,
    /// The smallest difference between two rises: one count.
    count: Option<f64>,
}

impl Signal {
    /// What was subtracted from the converted values.
    pub fn origin(&self) -> f64 {
        if self.counter { 0.0 } else { self.first }
    }

    /// The rate that one count a reading makes, for a counter.
    pub fn tick(&self, interval: f64) -> f32 {
        self.count.filter(|_| self.counter).map_or(0.0, |count| (count / interval) as f32)
    }

    /// Converts a value out of order, which tells nothing of a rate.
    pub fn peek(&self, x: f64) -> f32 {
        if self.counter || self.last.is_none() { f32::NAN } else { (x - self.first) as f32 }
    }

    /// Converts the next value, `seconds` after the last reading of an asset that sends every `interval`.
    pub fn convert(&mut self, x: f64, held: bool, seconds: f32, interval: f64) -> f32 {
        self.elapsed += seconds;
        if x.is_nan() {
            return f32::NAN;
        }
        if !held || self.last.is_none() {
            match self.last.replace(x) {
                Some(last) => self.step(last, x, interval),
                None => self.first = x,
            }
            self.elapsed = 0.0;
            // Who knows how much of a gap the machine ran for?
            self.rate.take_if(|_| f64::from(seconds) > 0.5 * GAP * interval);
        }
        if self.counter { self.rate.unwrap_or(f32::NAN) } else { (x - self.first) as f32 }
    }

    fn step(&mut self, last: f64, x: f64, interval: f64) {
        let rise = x - last;
        if rise < 0.0 {
            // A reset or an overflow falls most of the way to zero.
            let tally =
                if x < 0.5 * last && last > 0.0 { &mut self.resets } else { &mut self.falls };
            *tally = tally.saturating_add(1);
            (self.rate, self.streak) = (None, 0);
            return;
        }
        self.streak = self.streak.saturating_add(u32::from(rise > 0.0));
        if self.streak >= FORGIVEN && self.falls <= self.rises / 20 {
            self.falls = 0;
        }
        if self.counter || self.falls == 0 {
            self.rises = self.rises.saturating_add(u32::from(rise > 0.0));
            let difference = (rise - std::mem::replace(&mut self.last_rise, rise)).abs();
            if difference > 0.0 && self.rises > 1 {
                self.count = Some(self.count.map_or(difference, |count| count.min(difference)));
            }
            self.rate = Some(rate(rise as f32, self.elapsed, interval));
        }
    }

    /// Whether the tag has so far behaved like a counter. One that is may slip back now and then.
    pub fn counts(&self) -> bool {
        let slips = if self.counter { 2 + self.rises / 1_000 } else { 0 };
        self.falls <= slips && self.rises / RISES > if self.counter { 0 } else { self.resets }
    }
}

/// A rise per second. Readings that share a timestamp or arrive in a bunch are taken to be the
/// usual interval apart.
pub fn rate(rise: f32, seconds: f32, interval: f64) -> f32 {
    let interval = interval as f32;
    if rise < 0.0 {
        f32::NAN
    } else {
        rise / if seconds >= 0.5 * interval { seconds } else { interval }
    }
}
