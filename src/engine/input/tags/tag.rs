//! One tag: its sensor, its signal, its rule, and where its value is in a reading.

use serde::{Deserialize, Serialize};

use super::GONE;
use crate::engine::input::sensor::Sensor;
use crate::engine::input::signal::Signal;
use crate::engine::reading::is_text;
use crate::engine::{Detection, Direction, Evidence, Name, Reading, TagRule};

/// One tag of an asset.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tag {
    pub name: Name,
    pub sensor: Sensor,
    pub signal: Signal,
    /// The way in which its latest measurement breached its hard limits.
    #[serde(default)]
    pub beyond: Option<Direction>,
    /// Present only where settings say something about the tag.
    #[serde(skip)]
    pub(super) rule: Option<Box<TagRule>>,
    /// Whether settings say that it gives the operating mode.
    #[serde(skip)]
    pub(super) names_mode: bool,
    #[serde(skip)]
    pub(super) source: Source,
}

impl Tag {
    /// The name of a place whose tag has been replaced by another of the asset's.
    pub const VACANT: &str = "";

    pub fn new(name: Name, sensor: Sensor, signal: Signal) -> Self {
        let source = Source::Absent;
        Self { name, sensor, signal, beyond: None, rule: None, names_mode: false, source }
    }

    pub(super) fn apply(&mut self, settings: &Detection) {
        self.rule = settings.rule_for(&self.name).map(Box::new);
        self.names_mode = settings.names_mode(&self.name);
    }

    /// A converted value in the tag's own unit.
    pub fn unconvert(&self, x: f32) -> f64 {
        self.signal.origin() + f64::from(x)
    }

    /// A converted range in the tag's own unit. It stops at zero if the tag has never been negative.
    pub fn unconvert_range(&self, range: [f32; 2]) -> [f64; 2] {
        let [low, high] = range.map(|x| self.unconvert(x));
        let never_negative = self.sensor.range.is_some_and(|[low, _]| low >= 0.0);
        let positive = never_negative && self.sensor.last >= 0.0 && high > 0.0;
        [if positive && self.sensor.last > 0.0 { low.max(0.0) } else { low }, high]
    }

    /// Whether straying this far from what is expected matters to the user.
    pub fn matters(&self, deviation: f32) -> bool {
        self.rule.as_ref().is_none_or(|rule| rule.matters(deviation.into()))
    }

    /// Whether settings call some of its deviations harmless.
    pub fn has_leeway(&self) -> bool {
        let lenient = |rule: &TagRule| rule.direction.is_some() || rule.min_deviation.is_some();
        self.rule.as_deref().is_some_and(lenient)
    }

    /// The hard limits, which may be infinite.
    pub fn hard_limits(&self) -> [f64; 2] {
        self.rule.as_deref().unwrap_or(&TagRule::default()).hard_limits()
    }

    /// The way in which a value breaches its hard limits, if it is a measurement.
    pub(super) fn breach(&self, x: f64) -> Option<Direction> {
        let way = self.rule.as_ref()?.breach(x, self.beyond)?;
        (!is_text(x) && !self.sensor.is_error_code(x)).then_some(way)
    }

    pub fn is_ignored(&self) -> bool {
        self.rule.as_ref().is_some_and(|rule| rule.ignore == Some(true))
            || *self.name == *Self::VACANT
    }

    pub fn is_input(&self) -> bool {
        self.rule.as_ref().is_some_and(|rule| rule.input == Some(true))
    }

    /// Its place among the values of the latest reading, if it has one.
    pub fn column(&self) -> Option<usize> {
        if let Source::Given(column) = self.source { Some(column) } else { None }
    }

    pub(super) fn is_absent(&self) -> bool {
        matches!(self.source, Source::Absent)
    }

    /// What is wrong with its sensor, unless the tag is ignored or has left.
    pub fn fault(&self) -> Option<Evidence> {
        let fault = self.sensor.fault?;
        let gone = self.is_absent() && self.sensor.gap.now.seconds > GONE;
        (!gone && !self.is_ignored()).then_some(fault)
    }
}

/// Where a tag's value is among a reading's.
#[derive(Debug, Clone, Copy, Default)]
pub(super) enum Source {
    #[default]
    Absent,
    Given(usize),
    Ratio(usize, usize),
}

impl Source {
    /// The value, and whether it is held over.
    pub(super) fn read(self, reading: &Reading) -> (f64, bool) {
        let value = |i: usize| reading.values.get(i).copied().unwrap_or(f64::NAN);
        let held = |i: usize| reading.held.get(i) == Some(&true);
        match self {
            Self::Absent => (f64::NAN, false),
            Self::Given(i) => (value(i), held(i)),
            Self::Ratio(_, per) if value(per) == 0.0 => (f64::NAN, false),
            Self::Ratio(of, per) => (value(of) / value(per), held(of) && held(per)),
        }
    }
}
