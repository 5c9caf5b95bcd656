//! An asset's tags: matches a reading's to them by name, then checks and converts its values.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::clock::Step;
use super::sensor::Sensor;
use super::signal::{Kind, Signal};
use crate::engine::reading::is_text;
use crate::engine::settings::same_name;
use crate::engine::time::DAY;
use crate::engine::{Detection, Direction, Evidence, Name, Reading, Refusal, TagRule, Tags};

/// A tag that readings have not named for this many seconds has left its asset.
const GONE: f64 = 7.0 * DAY;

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
    rule: Option<Box<TagRule>>,
    /// Whether settings say that it gives the operating mode.
    #[serde(skip)]
    names_mode: bool,
    #[serde(skip)]
    source: Source,
}

impl Tag {
    /// The name of a place whose tag has been replaced by another of the asset's.
    pub const VACANT: &str = "";

    pub fn new(name: Name, sensor: Sensor, signal: Signal) -> Self {
        let source = Source::Absent;
        Self { name, sensor, signal, beyond: None, rule: None, names_mode: false, source }
    }

    fn apply(&mut self, settings: &Detection) {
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
    fn breach(&self, x: f64) -> Option<Direction> {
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

    fn is_absent(&self) -> bool {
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
enum Source {
    #[default]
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

/// An asset's tags. Each keeps its place, unless it has left and a new tag needs the room.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TagTable {
    pub all: Vec<Tag>,
    /// The latest reading's converted values; NaN where missing or not to be trusted.
    #[serde(skip)]
    pub values: Vec<f32>,
    /// Which of them are carried over from earlier samples.
    #[serde(skip)]
    pub held: Vec<bool>,
    /// The places whose values have changed their meaning, so that their past is to be forgotten.
    #[serde(skip)]
    pub renewed: Vec<usize>,
    #[serde(skip)]
    layout: Option<Tags>,
    /// Whether the sources are those of `layout` under the present settings.
    #[serde(skip)]
    is_arranged: bool,
    /// The place in `layout` of the tag that says whether to judge.
    #[serde(skip)]
    condition: Option<usize>,
}

impl TagTable {
    pub fn new(all: Vec<Tag>, settings: &Detection) -> Self {
        let mut table = Self { all, ..Self::default() };
        table.apply(settings);
        table
    }

    /// Gives the tags their rules. The next reading is matched to them afresh.
    pub fn apply(&mut self, settings: &Detection) {
        self.all.iter_mut().for_each(|tag| tag.apply(settings));
        self.is_arranged = false;
    }

    /// The names of its tags, and of the ignored ones in the latest reading, which never joined.
    pub fn names(&self) -> impl Iterator<Item = &Name> + Clone {
        let joined = self.all.iter().map(|tag| &tag.name).filter(|name| ***name != *Tag::VACANT);
        let offered = self.layout.iter().flat_map(|layout| layout.iter());
        joined.chain(offered.filter(|name| self.position(name).is_none()))
    }

    /// Whether settings say that this reading is not to be judged.
    pub fn is_off_duty(&self, reading: &Reading, settings: &Detection) -> bool {
        let value = self.condition.and_then(|column| reading.values.get(column));
        value.zip(settings.judge_while.as_ref()).is_some_and(|(&x, condition)| !condition.holds(x))
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.all.iter().position(|tag| *tag.name == *name)
    }

    pub fn is_arranged_for(&self, names: &Tags) -> bool {
        let is_same = |layout: &Tags| Arc::ptr_eq(layout, names) || layout == names;
        self.is_arranged && self.layout.as_ref().is_some_and(is_same)
    }

    /// Prepares for readings with these tags, taking on the new ones. Says whether there were any.
    pub fn arrange(
        &mut self,
        names: &Tags,
        settings: &Detection,
        most: usize,
    ) -> Result<bool, Refusal> {
        if self.is_arranged_for(names) {
            return Ok(false);
        }
        let offered = offered(names, settings);
        let mut unmatched: HashMap<_, _> =
            offered.iter().map(|(name, source)| (&**name, *source)).collect();
        let sources: Vec<_> = self.all.iter().map(|tag| unmatched.remove(&*tag.name)).collect();
        let mut joining = Vec::new();
        for (name, source) in &offered {
            if unmatched.remove(&**name).is_some() {
                let mut tag = Tag::new(name.clone(), Sensor::default(), Signal::default());
                tag.apply(settings);
                tag.source = *source;
                joining.extend((!tag.is_ignored()).then_some(tag));
            }
        }
        let most = most.min(MOST_TAGS);
        if !joining.is_empty() && sources.iter().flatten().count() + joining.len() > most {
            return Err(Refusal::TooManyTags);
        }

        for (tag, source) in self.all.iter_mut().zip(sources) {
            tag.source = source.filter(|_| !tag.is_ignored()).unwrap_or_default();
        }
        let mut vacant: Vec<_> =
            (0..self.all.len()).filter(|&place| self.all[place].is_absent()).collect();
        vacant.sort_by_key(|&place| self.all[place].sensor.gap.now.readings);
        let joined = !joining.is_empty();
        for tag in joining {
            let is_free = |&mut place: &mut usize| {
                self.all.len() >= most || self.all[place].sensor.gap.now.seconds > GONE
            };
            match vacant.pop_if(is_free) {
                Some(place) => {
                    self.all[place] = tag;
                    self.renewed.push(place);
                }
                None => self.all.push(tag),
            }
        }
        self.layout = Some(names.clone());
        self.is_arranged = true;
        let condition = settings.judge_while.as_ref();
        self.condition = condition.and_then(|it| names.iter().position(|name| it.matches(name)));
        Ok(joined)
    }

    /// Checks and converts the next reading into [`Self::values`]. `is_climbing` says whether a tag
    /// that used to stand still is in alarm.
    pub fn take(
        &mut self,
        reading: &Reading,
        step: &Step,
        judging: bool,
        is_climbing: impl Fn(usize) -> bool,
    ) {
        self.values.clear();
        self.held.clear();
        for place in 0..self.all.len() {
            let (x, held) = self.read(place, reading);
            let tag = &mut self.all[place];
            if tag.rule.is_some() && !x.is_nan() {
                tag.beyond = tag.breach(x);
            }
            let known = tag.sensor.values > 0;
            if tag.signal.review(x, tag.names_mode, is_climbing(place)) && known {
                tag.sensor = Sensor::default();
                self.renewed.push(place);
            }
            // A counter or a state stands still whenever its machine does, and a ratio has no sensor.
            let rests = held || matches!(tag.signal.kind, Kind::Counter | Kind::State);
            let judging = judging && !matches!(tag.source, Source::Ratio(..));
            let x = if is_text(x) && tag.signal.kind != Kind::State { f64::NAN } else { x };
            let x = tag.sensor.check(x, rests, step.seconds, judging);
            self.values.push(tag.signal.convert(x, held, step));
            self.held.push(held);
        }
    }

    /// A tag's value in a reading. A ratio has none while one of its tags is not believed.
    fn read(&self, place: usize, reading: &Reading) -> (f64, bool) {
        let source = self.all[place].source;
        if let Source::Ratio(of, per) = source {
            let is_input =
                |tag: &Tag| matches!(tag.source, Source::Given(i) if i == of || i == per);
            if self.all.iter().zip(&self.values).any(|(tag, x)| is_input(tag) && x.is_nan()) {
                return (f64::NAN, false);
            }
        }
        source.read(reading)
    }

    /// Converts a reading that is out of order, and changes nothing.
    pub fn peek(&self, reading: &Reading) -> Vec<f32> {
        let convert = |tag: &Tag| {
            let x = tag.source.read(reading).0;
            let fits = is_text(x) <= (tag.signal.kind == Kind::State);
            if fits && tag.sensor.trusts(x) { tag.signal.peek(x) } else { f32::NAN }
        };
        self.all.iter().map(convert).collect()
    }

    /// The tags that a reading has outside their hard limits, with their values.
    pub fn breaches<'a>(&'a self, reading: &'a Reading) -> impl Iterator<Item = (usize, f64)> + 'a {
        let ruled = self.all.iter().enumerate().filter(|(_, tag)| tag.rule.is_some());
        ruled.filter_map(|(place, tag)| {
            let x = tag.source.read(reading).0;
            tag.breach(x).map(|_| (place, x))
        })
    }

    /// The seconds for which the asset has known its present states, or its `age` if it has none.
    pub fn experience(&self, age: f64) -> f64 {
        let states = self.all.iter().zip(&self.values);
        let newest = states.filter_map(|(tag, &x)| tag.signal.first_seen(x)).fold(0.0, f64::max);
        age - newest
    }
}

/// The forest numbers its features in 16 bits, and takes two for each tag.
const MOST_TAGS: usize = 1 << 15;

/// The tags that a reading offers: its own, and the ratios of them.
fn offered(names: &Tags, settings: &Detection) -> Vec<(Name, Source)> {
    let mut offered: Vec<_> = names.iter().cloned().zip((0..).map(Source::Given)).collect();
    for ratio in &settings.ratio {
        let position = |name: &str| names.iter().position(|given| same_name(given, name));
        if let (Some(of), Some(per)) = (position(&ratio.of), position(&ratio.per)) {
            offered.push((ratio.name.as_str().into(), Source::Ratio(of, per)));
        }
    }
    offered
}
