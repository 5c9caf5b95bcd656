//! A tag that faults are added to: a quantity in its value, and a counter in its rate.

use foldhash::HashMap;

use crate::detectors::Welford;
use crate::engine::{Name, Reading, TagDetail, Time};

/// A tag to add faults to.
pub struct Target {
    pub tag: Name,
    pub is_counter: bool,
    /// The standard deviation of its values, or of a counter's rate a second.
    pub deviation: f64,
}

/// One value of a tag.
#[derive(Clone, Copy)]
struct Sample {
    time: Time,
    value: f64,
}

impl Sample {
    /// How far a counter has risen since `last`, and in how many seconds; `None` across a reset.
    fn rise_since(self, last: Option<Self>) -> Option<(f64, f64)> {
        let last = last?;
        let (rise, seconds) = (self.value - last.value, self.time.seconds_since(last.time));
        (rise >= 0.0 && seconds > 0.0).then_some((rise, seconds))
    }
}

impl Target {
    /// Those of an asset's `tags` that have numbers among its readings.
    pub fn all<'a>(tags: &[TagDetail], readings: impl Iterator<Item = Reading<'a>>) -> Vec<Self> {
        let places: HashMap<&Name, usize> = tags.iter().map(|tag| &tag.tag).zip(0..).collect();
        let mut seen = vec![(Welford::default(), None); tags.len()];
        for reading in readings {
            for (column, tag) in reading.tags.iter().enumerate() {
                let Some(&place) = places.get(tag) else { continue };
                let Some(sample) = sample_at(&reading, column) else { continue };
                let (moments, last) = &mut seen[place];
                if !tags[place].counter {
                    moments.learn(sample.value);
                } else if let Some((rise, seconds)) = sample.rise_since(last.replace(sample)) {
                    moments.learn(rise / seconds);
                }
            }
        }
        let target = |(tag, (moments, _)): (&TagDetail, (Welford, _))| {
            let target =
                Self { tag: tag.tag.clone(), is_counter: tag.counter, deviation: moments.spread() };
            (!tag.state && moments.count() > 0).then_some(target)
        };
        tags.iter().zip(seen).filter_map(target).collect()
    }

    /// Starts a fault of this size, after the reading `before`.
    pub fn injector(&self, offset: f64, before: &Reading) -> Injector<'_> {
        let last = self.column(before).and_then(|column| sample_at(before, column));
        Injector { target: self, offset, last, added: 0.0 }
    }

    fn column(&self, reading: &Reading) -> Option<usize> {
        reading.tags.iter().position(|tag| *tag == self.tag)
    }
}

/// A reading's value, unless it is missing or carried over.
fn sample_at(reading: &Reading, column: usize) -> Option<Sample> {
    let sample = Sample { time: reading.time, value: reading.values[column] };
    (!sample.value.is_nan() && reading.held.get(column) != Some(&true)).then_some(sample)
}

/// A fault under way.
pub struct Injector<'a> {
    target: &'a Target,
    offset: f64,
    last: Option<Sample>,
    /// What the fault adds to the tag by now.
    added: f64,
}

impl Injector<'_> {
    /// Adds the fault to `values`, a copy of the reading's. Says whether it brought a new value.
    pub fn inject(&mut self, reading: &Reading, values: &mut [f64]) -> bool {
        let Some(column) = self.target.column(reading) else { return false };
        let is_new = sample_at(reading, column).is_some_and(|sample| self.advance(sample));
        values[column] += self.added;
        is_new
    }

    fn advance(&mut self, sample: Sample) -> bool {
        if !self.target.is_counter {
            self.added = self.offset;
            return true;
        }
        let Some((rise, seconds)) = sample.rise_since(self.last.replace(sample)) else {
            return false;
        };
        // At worst a counter stops. The margin keeps rounding from making that a fall.
        self.added += (self.offset * seconds).max(-0.999 * rise);
        true
    }
}
