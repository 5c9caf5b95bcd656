//! How assets are judged, and how many the engine takes.

use std::time::Duration;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::evidence::MOST_ADDED;
use super::{Condition, Evidence, Period, Ratio, TagRule};
use crate::detectors::Kind;

/// Bounds on the engine's tables.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    /// The most assets.
    pub assets: usize,
    /// The most tags in one asset.
    pub tags: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { assets: 20_000, tags: 1_000 }
    }
}

/// How one asset is learned and judged.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Detection {
    /// Readings to learn from before scoring, at least 8. Unset, it is 300 readings and five
    /// minutes, or 96 readings and a day.
    pub warmup: Option<u32>,
    /// The false-alarm budget: about one false call per asset in this long. At least a minute.
    #[serde(with = "humantime_serde")]
    pub false_alarm_every: Duration,
    /// Flag on the forest's score alone, above this value from 0 to 1, in place of the budget.
    pub score_threshold: Option<f32>,
    /// Flag on the forest's score alone, for this share of readings up to 0.5, in place of the budget.
    pub contamination: Option<f32>,
    /// The most readings between retrainings, at least 64. Young and slow assets retrain sooner.
    pub retrain_every: u32,
    /// Trees in the forest, 1 to 1,000. Each costs about 1 KB an asset.
    pub trees: usize,
    /// Readings that each tree is grown on, 8 to 1,024. Above 256, a tree takes three times the memory.
    pub samples: usize,
    /// Seeds every random choice.
    pub seed: u64,
    /// The plant's time zone, for times of day. Unset, the engine uses UTC.
    #[serde(with = "jiff::fmt::serde::tz::optional")]
    pub time_zone: Option<TimeZone>,
    /// A numeric tag whose values are states, as those of text tags are.
    pub mode_tag: Option<String>,
    /// Evidence that is not to raise alarms.
    pub without: Vec<Evidence>,
    /// Further detectors to join the verdict, at most 6. Their limits follow from the same budget.
    pub detectors: Vec<Kind>,
    /// Rules for single tags. Where several match a tag, later ones win.
    pub tag: Vec<TagRule>,
    /// Ratios of tags, watched as further tags.
    pub ratio: Vec<Ratio>,
    /// Readings of which this does not hold are neither judged nor learned.
    pub judge_while: Option<Condition>,
    /// Periods in which the asset is shelved.
    pub maintenance: Vec<Period>,
}

impl Default for Detection {
    fn default() -> Self {
        Self {
            warmup: None,
            false_alarm_every: Duration::from_secs(30 * 86_400),
            score_threshold: None,
            contamination: None,
            retrain_every: 2_048,
            trees: 48,
            samples: 256,
            seed: 0,
            time_zone: None,
            mode_tag: None,
            without: Vec::new(),
            detectors: Vec::new(),
            tag: Vec::new(),
            ratio: Vec::new(),
            judge_while: None,
            maintenance: Vec::new(),
        }
    }
}

/// A setting that is out of range.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{key}` {rule}")]
pub struct InvalidSetting {
    /// The setting's key, relative to its table.
    pub key: &'static str,
    /// What it must be.
    pub rule: &'static str,
}

pub(super) fn require(
    holds: bool,
    key: &'static str,
    rule: &'static str,
) -> Result<(), InvalidSetting> {
    holds.then_some(()).ok_or(InvalidSetting { key, rule })
}

impl Detection {
    /// Checks every setting's range.
    pub fn validate(&self) -> Result<(), InvalidSetting> {
        let within = |value: Option<f32>, most| value.is_none_or(|x| (0.0..=most).contains(&x));
        require(self.warmup.is_none_or(|readings| readings >= 8), "warmup", "must be at least 8")?;
        require(
            self.false_alarm_every.as_secs() >= 60,
            "false_alarm_every",
            "must be at least 1m",
        )?;
        require(within(self.score_threshold, 1.0), "score_threshold", "must be from 0 to 1")?;
        require(within(self.contamination, 0.5), "contamination", "must be from 0 to 0.5")?;
        require(
            self.score_threshold.and(self.contamination).is_none(),
            "contamination",
            "cannot be set together with score_threshold",
        )?;
        require(self.retrain_every >= 64, "retrain_every", "must be at least 64")?;
        require((1..=1_000).contains(&self.trees), "trees", "must be from 1 to 1000")?;
        require((8..=1_024).contains(&self.samples), "samples", "must be from 8 to 1024")?;
        require(self.detectors.len() <= MOST_ADDED, "detectors", "must name at most 6")?;
        self.tag.iter().try_for_each(TagRule::validate)?;
        self.judge_while.iter().try_for_each(Condition::validate)?;
        require(
            self.maintenance.iter().all(|period| period.from < period.to),
            "maintenance",
            "must end after it begins",
        )?;
        let distinct = |ratio: &Ratio| ratio.name != ratio.of && ratio.name != ratio.per;
        require(
            self.ratio.iter().all(distinct),
            "ratio.name",
            "must differ from the tags that it divides",
        )
    }

    /// All rules that match a tag, merged into one.
    pub fn rule_for(&self, tag: &str) -> Option<TagRule> {
        let matching = self.tag.iter().filter(|rule| rule.matches(tag)).cloned();
        matching.reduce(|earlier, rule| rule.over(earlier))
    }

    /// Tells whether settings have changed, without tying a stored format to their shape.
    /// Maintenance comes and goes, and changes nothing that was learned.
    pub(super) fn digest(&self) -> u32 {
        let lasting = Self { maintenance: Vec::new(), ..self.clone() };
        crc32fast::hash(format!("{lasting:?}").as_bytes())
    }

    /// Whether the same tags and readings give the same model under `other`.
    pub(super) fn trains_like(&self, other: &Self) -> bool {
        let of_model = |settings: &Self| Self {
            false_alarm_every: Duration::ZERO,
            tag: Vec::new(),
            judge_while: None,
            maintenance: Vec::new(),
            ..settings.clone()
        };
        of_model(self) == of_model(other)
    }

    pub(super) fn names_mode(&self, tag: &str) -> bool {
        self.mode_tag.as_deref().is_some_and(|name| same_name(name, tag))
    }

    pub(super) fn uses(&self, evidence: Evidence) -> bool {
        !self.without.contains(&evidence)
    }

    /// The names of the tags that the mode, the ratios and the condition are taken from.
    pub fn needed_tags(&self) -> impl Iterator<Item = &String> {
        let ratios = self.ratio.iter().flat_map(|ratio| [&ratio.of, &ratio.per]);
        let condition = self.judge_while.iter().map(|condition| &condition.tag);
        self.mode_tag.iter().chain(ratios).chain(condition)
    }

    /// The names in these settings that none of an asset's tags has.
    pub(super) fn unmatched<'a>(&self, tags: impl Iterator<Item = &'a str> + Clone) -> Vec<String> {
        let plain = self.needed_tags().filter(|name| !tags.clone().any(|tag| same_name(name, tag)));
        // A tag that is ignored never joins its asset.
        let rules = self.tag.iter().filter(|rule| rule.ignore != Some(true));
        let rules = rules.filter(|rule| !tags.clone().any(|tag| rule.matches(tag)));
        plain.chain(rules.map(|rule| &rule.name)).cloned().collect()
    }
}

/// Whether a name in the settings means this tag.
pub fn same_name(name: &str, tag: &str) -> bool {
    name.to_lowercase() == tag.to_lowercase()
}
