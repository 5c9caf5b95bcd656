//! What an engineer knows of a machine: rules for its tags, when to judge it, and when it is serviced.
//! A rule and a condition have the same fields in the settings and in a command.

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::settings::{InvalidSetting, require, same_name};
use super::{Time, is_text, text_value};

/// What an engineer knows about a tag.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct TagRule {
    /// The tag's name, in any letter case, with `*` for any text and `?` for one character.
    #[arg(id = "tag", value_name = "TAG")]
    pub name: String,
    /// Leave the tag out altogether.
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub ignore: Option<bool>,
    /// It explains other tags and is never blamed itself, as the weather or a set speed.
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub input: Option<bool>,
    /// Which way it must stray to matter.
    #[arg(long)]
    pub direction: Option<Direction>,
    /// How far it must be from its usual value to matter, in its own unit.
    #[arg(long, value_name = "NUMBER", value_parser = number, allow_negative_numbers = true)]
    pub min_deviation: Option<f64>,
    /// A hard limit: a lower value raises an alarm, even while learning, if `judge_while` holds.
    #[arg(long, value_name = "NUMBER", value_parser = number, allow_negative_numbers = true)]
    pub min: Option<f64>,
    /// A hard limit: a higher value raises an alarm, even while learning, if `judge_while` holds.
    #[arg(long, value_name = "NUMBER", value_parser = number, allow_negative_numbers = true)]
    pub max: Option<f64>,
    /// How far back inside a hard limit it must come for the breach to end.
    #[arg(long, value_name = "NUMBER", value_parser = number, allow_negative_numbers = true)]
    pub deadband: Option<f64>,
}

/// Which way a tag must stray to matter.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    /// Only above its usual value.
    Up,
    /// Only below it.
    Down,
    /// Either way.
    Both,
}

impl TagRule {
    /// Whether it is about this tag.
    pub fn matches(&self, tag: &str) -> bool {
        WildMatch::new_case_insensitive(&self.name).matches(tag)
    }

    /// This rule, with what it leaves out taken from an `earlier` one.
    pub(super) fn over(self, earlier: Self) -> Self {
        Self {
            name: self.name,
            ignore: self.ignore.or(earlier.ignore),
            input: self.input.or(earlier.input),
            direction: self.direction.or(earlier.direction),
            min_deviation: self.min_deviation.or(earlier.min_deviation),
            min: self.min.or(earlier.min),
            max: self.max.or(earlier.max),
            deadband: self.deadband.or(earlier.deadband),
        }
    }

    /// Whether it says something of all that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        self.clone().over(other.clone()) == *self
    }

    /// Whether straying this far from what is expected matters.
    pub fn matters(&self, deviation: f64) -> bool {
        let harmless = if deviation > 0.0 { Direction::Down } else { Direction::Up };
        self.input != Some(true)
            && self.direction != Some(harmless)
            && deviation.abs() >= self.min_deviation.unwrap_or(0.0)
    }

    /// The hard limits, which may be infinite.
    pub fn hard_limits(&self) -> [f64; 2] {
        [self.min.unwrap_or(f64::NEG_INFINITY), self.max.unwrap_or(f64::INFINITY)]
    }

    /// The way in which a value breaches the hard limits, given how the one `before` did.
    pub fn breach(&self, x: f64, before: Option<Direction>) -> Option<Direction> {
        let [min, max] = self.hard_limits();
        let band = |way| if before == Some(way) { self.deadband.unwrap_or(0.0) } else { 0.0 };
        if x > max || x >= min && x > max - band(Direction::Up) {
            Some(Direction::Up)
        } else {
            (x < min + band(Direction::Down)).then_some(Direction::Down)
        }
    }

    /// Checks every setting's range.
    pub fn validate(&self) -> Result<(), InvalidSetting> {
        let [min, max] = self.hard_limits();
        let least = self.min_deviation.unwrap_or(0.0);
        require(least >= 0.0, "tag.min_deviation", "must be 0 or more")?;
        require(min <= max, "tag.min", "must be a number no higher than max")?;
        require(
            self.deadband.is_none_or(|band| (0.0..max - min).contains(&band)),
            "tag.deadband",
            "must be 0 or more, and less than the distance from min to max",
        )
    }
}

/// One tag divided by another, such as power by flow.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ratio {
    /// The name of the new tag.
    pub name: String,
    /// The tag to divide.
    pub of: String,
    /// The tag to divide by. The ratio is missing while this is zero.
    pub per: String,
}

/// Something that holds of one tag's value. All that is given must hold.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct Condition {
    /// The tag's name, in any letter case.
    #[arg(value_name = "TAG")]
    pub tag: String,
    /// It is one of these texts or numbers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[arg(long, value_name = "VALUES", value_delimiter = ',')]
    pub is: Vec<String>,
    /// It is higher than this.
    #[arg(long, value_name = "NUMBER", value_parser = number, allow_negative_numbers = true)]
    pub above: Option<f64>,
    /// It is lower than this.
    #[arg(long, value_name = "NUMBER", value_parser = number, allow_negative_numbers = true)]
    pub below: Option<f64>,
}

impl Condition {
    /// Whether it is about this tag.
    pub fn matches(&self, tag: &str) -> bool {
        same_name(&self.tag, tag)
    }

    /// Whether it holds of a value. It does of a missing one, so that a dead tag hides nothing.
    pub fn holds(&self, x: f64) -> bool {
        x.is_nan() || self.holds_within([x, x])
    }

    /// Whether it holds of some value in a range.
    pub fn holds_within(&self, [low, high]: [f64; 2]) -> bool {
        let is_within = |state: &String| {
            let value = if is_text(low) { Some(text_value(state)) } else { state.parse().ok() };
            value.is_some_and(|value| (low..=high).contains(&value))
        };
        (self.is.is_empty() || self.is.iter().any(is_within))
            && self.above.is_none_or(|above| high > above)
            && self.below.is_none_or(|below| low < below)
    }

    /// Checks that it says something, and can hold.
    pub fn validate(&self) -> Result<(), InvalidSetting> {
        let has_bound = self.above.or(self.below).is_some();
        require(has_bound || !self.is.is_empty(), "judge_while", "needs `is`, `above` or `below`")?;
        require(
            self.above.unwrap_or(f64::MIN) < self.below.unwrap_or(f64::MAX),
            "judge_while.above",
            "must be a number lower than below",
        )
    }
}

/// A stretch of time, which includes its start and not its end.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Period {
    /// Its start.
    pub from: Time,
    /// Its end.
    pub to: Time,
}

impl Period {
    /// Whether a time lies in it.
    pub fn contains(&self, time: Time) -> bool {
        (self.from..self.to).contains(&time)
    }
}

fn number(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|x: &f64| x.is_finite()).ok_or("it must be a number such as 7.5")
}
