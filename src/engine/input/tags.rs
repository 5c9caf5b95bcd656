//! An asset's tags: matches a reading's to them by name, then checks and converts its values.

mod tag;

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use self::tag::Source;
pub use self::tag::Tag;
use super::clock::Step;
use super::sensor::Sensor;
use super::signal::{Kind, Signal};
use crate::engine::reading::is_text;
use crate::engine::settings::same_name;
use crate::engine::time::DAY;
use crate::engine::{Detection, Name, Reading, Refusal, Tags};

/// A tag that readings have not named for this many seconds has left its asset.
const GONE: f64 = 7.0 * DAY;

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
