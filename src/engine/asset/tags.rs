//! An asset's tags: matches a reading's to them by name, checks and converts its values.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::sensor::Sensor;
use super::signal::{self, Signal};
use super::window::Window;
use crate::engine::model::nature::Hint;
use crate::engine::{Detection, Direction, Name, Reading, Refusal, TagRule, Tags};

/// One tag of an asset.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tag {
    pub name: Name,
    pub sensor: Sensor,
    pub signal: Signal,
    /// Whether it is a ratio of other tags.
    derived: bool,
    /// Present only where settings say something about the tag.
    #[serde(skip)]
    pub rule: Option<Box<TagRule>>,
}

impl Tag {
    /// A converted value in the tag's own unit.
    pub fn unconvert(&self, x: f32) -> f64 {
        self.signal.origin() + f64::from(x)
    }

    /// A converted range in the tag's own unit. It stops at zero if the tag has never been negative.
    pub fn unconvert_range(&self, range: [f32; 2]) -> [f64; 2] {
        let [low, high] = range.map(|x| self.unconvert(x));
        let positive = self.signal.counter
            || self.sensor.range.is_some_and(|[low, _]| low >= 0.0) && self.sensor.last >= 0.0;
        [if positive && high > 0.0 { low.max(0.0) } else { low }, high]
    }

    /// Whether straying this far from the usual value matters to the user.
    pub fn matters(&self, deviation: f32) -> bool {
        self.rule.as_ref().is_none_or(|rule| {
            let harmless = if deviation > 0.0 { Direction::Down } else { Direction::Up };
            rule.direction != Some(harmless)
                && f64::from(deviation.abs()) >= rule.min_deviation.unwrap_or(0.0)
        })
    }

    /// The hard limits, which may be infinite.
    pub fn hard_limits(&self) -> [f64; 2] {
        let (min, max) = self.rule.as_ref().map_or((None, None), |rule| (rule.min, rule.max));
        [min.unwrap_or(f64::NEG_INFINITY), max.unwrap_or(f64::INFINITY)]
    }

    pub fn is_ignored(&self) -> bool {
        self.rule.as_ref().is_some_and(|rule| rule.ignore == Some(true))
    }
}

/// Where a tag's value is among a reading's.
#[derive(Debug, Clone, Copy)]
enum Source {
    Absent,
    Given(usize),
    Ratio(usize, usize),
}

impl Source {
    /// The value, and whether it is held over.
    fn read(self, reading: &Reading) -> (f64, bool) {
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

/// An asset's tags, in order of first appearance. A tag that leaves keeps its place.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct TagTable {
    pub all: Vec<Tag>,
    /// The latest reading's converted values.
    #[serde(skip)]
    pub values: Vec<f32>,
    /// Whether any tag has a rule.
    #[serde(skip)]
    pub ruled: bool,
    #[serde(skip)]
    layout: Option<Tags>,
    #[serde(skip)]
    sources: Vec<Source>,
}

impl TagTable {
    /// Prepares for readings with these tags, taking on the new ones.
    pub fn arrange(
        &mut self,
        names: &Tags,
        settings: &Detection,
        most: usize,
    ) -> Result<(), Refusal> {
        if self.layout.as_ref().is_some_and(|layout| Arc::ptr_eq(layout, names) || layout == names)
        {
            return Ok(());
        }
        let mut offered: Vec<_> = names.iter().cloned().zip((0..).map(Source::Given)).collect();
        for ratio in &settings.ratio {
            let position = |name: &str| names.iter().position(|given| **given == *name);
            if let (Some(of), Some(per)) = (position(&ratio.of), position(&ratio.per)) {
                offered.push((ratio.name.as_str().into(), Source::Ratio(of, per)));
            }
        }
        let mut unmatched: HashMap<_, _> =
            offered.iter().map(|(name, source)| (&**name, *source)).collect();
        let mut sources: Vec<_> = self
            .all
            .iter()
            .map(|tag| {
                unmatched.remove(&*tag.name).filter(|_| !tag.is_ignored()).unwrap_or(Source::Absent)
            })
            .collect();
        let mut joining = Vec::new();
        for (name, source) in offered.iter().filter(|(name, _)| unmatched.remove(&**name).is_some())
        {
            let tag = Tag {
                name: name.clone(),
                sensor: Sensor::default(),
                signal: Signal::default(),
                derived: matches!(source, Source::Ratio(..)),
                rule: rule(settings, name),
            };
            if !tag.is_ignored() {
                joining.push(tag);
                sources.push(*source);
            }
        }
        if !joining.is_empty() && sources.len() > most.min(u16::MAX.into()) {
            return Err(Refusal::TooManyTags);
        }
        self.all.append(&mut joining);
        self.ruled = self.all.iter().any(|tag| tag.rule.is_some());
        (self.layout, self.sources) = (Some(names.clone()), sources);
        Ok(())
    }

    /// Looks up the rules of tags that were restored.
    pub fn apply(&mut self, settings: &Detection) {
        for tag in &mut self.all {
            tag.rule = rule(settings, &tag.name);
            if tag.is_ignored() {
                tag.sensor = Sensor::default();
            }
        }
    }

    /// Forgets what the tags have shown. They keep their places, which the journal refers to.
    pub fn restart(&mut self) {
        self.all.iter_mut().for_each(|tag| (tag.sensor, tag.signal) = Default::default());
    }

    /// Checks and converts the next reading into [`Self::values`].
    pub fn take(&mut self, reading: &Reading, seconds: f32, interval: f64, judging: bool) {
        self.values.clear();
        for (tag, source) in self.all.iter_mut().zip(&self.sources) {
            let (mut x, held) = source.read(reading);
            if let Source::Ratio(of, per) = *source {
                let inputs = self.sources.iter().zip(&self.values);
                let mut inputs = inputs.filter(
                    |(source, _)| matches!(source, Source::Given(i) if [of, per].contains(i)),
                );
                x = if inputs.any(|(_, x)| x.is_nan()) { f64::NAN } else { x };
            }
            // A counter stands still whenever its machine does, and a ratio has no sensor.
            let x =
                tag.sensor.check(x, held || tag.signal.counter, seconds, judging && !tag.derived);
            self.values.push(tag.signal.convert(x, held, seconds, interval));
        }
    }

    /// Converts a reading that is out of order, and changes nothing else.
    pub fn peek(&mut self, reading: &Reading) {
        self.values.clear();
        self.values.extend(self.all.iter().zip(&self.sources).map(|(tag, source)| {
            let x = source.read(reading).0;
            if tag.sensor.trusts(x) { tag.signal.peek(x) } else { f32::NAN }
        }));
    }

    /// The first tag outside its hard limits in the reading just taken, with its value.
    pub fn breach(&self, reading: &Reading) -> Option<(usize, f64)> {
        let values =
            self.all.iter().zip(&self.sources).map(|(tag, source)| (tag, source.read(reading).0));
        values.enumerate().find_map(|(index, (tag, x))| {
            let [min, max] = tag.hard_limits();
            ((x < min || x > max) && tag.sensor.trusts(x)).then_some((index, x))
        })
    }

    /// Decides afresh which tags are counters, rewrites the window to suit, and returns the tags
    /// that changed.
    pub fn review(&mut self, window: &mut Window, interval: f64) -> Vec<usize> {
        let mut changed = Vec::new();
        for (index, tag) in self.all.iter_mut().enumerate() {
            if tag.signal.counts() == tag.signal.counter {
                continue;
            }
            tag.signal.counter ^= true;
            changed.push(index);
            let mut before = f32::NAN;
            for (row, stamp) in window.stamps.iter().enumerate() {
                let cell = &mut window.values.row_mut(row)[index];
                let rise = *cell - std::mem::replace(&mut before, *cell);
                *cell = if tag.signal.counter {
                    signal::rate(rise, stamp.seconds, interval)
                } else {
                    f32::NAN
                };
            }
        }
        changed
    }

    pub fn hints(&self, settings: &Detection, interval: f64) -> Vec<Hint> {
        let hint = |tag: &Tag| Hint {
            origin: tag.signal.origin() as f32,
            tick: tag.signal.tick(interval),
            names_mode: settings.mode_tag.as_deref() == Some(&tag.name),
        };
        self.all.iter().map(hint).collect()
    }
}

fn rule(settings: &Detection, tag: &str) -> Option<Box<TagRule>> {
    Some(settings.rule_for(tag)).filter(|rule| *rule != TagRule::default()).map(Box::new)
}
