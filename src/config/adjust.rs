//! Adjustments: single changes for one asset or a group, which come after all other settings.
//! The file's are its `[[adjust]]` tables, and the service adds its live changes to them.

use std::fmt;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::overrides::Pattern;
use crate::engine::{Condition, Detection, InvalidSetting, Period, TagRule};
use crate::ingest::{self, Assets, Rename};

/// One `[[adjust]]`. It displays as what it changes, without its asset.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Adjustment {
    /// An asset's name, or a pattern with `*` for any text and `?` for one character.
    pub asset: String,
    /// Whether `asset` is a name although it has `*` or `?`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub exact: bool,
    /// A rule for a tag, which comes after the asset's other rules.
    pub tag: Option<TagRule>,
    /// When to judge it, in place of any earlier condition.
    pub judge_while: Option<Condition>,
    /// A period in which it is shelved.
    pub maintenance: Option<Period>,
    /// The name that it goes by.
    pub rename: Option<String>,
    /// The name that one of its tags goes by.
    pub rename_tag: Option<TagRename>,
    /// The machine that it is a part of.
    pub gather: Option<Gather>,
}

/// Another name for a tag.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct TagRename {
    /// The tag's name so far.
    #[arg(id = "tag", value_name = "TAG")]
    pub from: String,
    /// Its new name.
    #[arg(value_name = "NAME")]
    pub to: String,
}

/// The machine that an asset is a part of.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct Gather {
    /// The machine's name, which may be new.
    #[arg(value_name = "NAME")]
    pub into: String,
    /// What the part's tags start with there. Unset, it is the last level of the part's name.
    #[arg(long, value_name = "NAME")]
    pub prefix: Option<String>,
}

/// Whether a name stands for a group of assets.
pub fn is_pattern(asset: &str) -> bool {
    asset.contains(['*', '?'])
}

/// Whether settings can mean an asset or a tag by this name, and no other.
fn is_plain_name(name: &str) -> bool {
    ingest::is_name(name) && !is_pattern(name) && Pattern::try_from(name.to_owned()).is_ok()
}

impl Adjustment {
    /// One that changes nothing yet, for an asset or a group.
    pub fn blank(asset: &str, is_group: bool) -> Self {
        Self { asset: asset.to_owned(), exact: !is_group && is_pattern(asset), ..Self::default() }
    }

    fn is_for_group(&self) -> bool {
        !self.exact && is_pattern(&self.asset)
    }

    /// Whether it is surely for every asset that `other` is for.
    pub fn covers(&self, other: &Self) -> bool {
        if !other.is_for_group() {
            return self.matches(&other.asset);
        }
        // A `?` would match the other's `*`, which stands for more.
        let is_wider = !self.asset.contains('?') && self.matches(&other.asset);
        self.is_for_group() && (self.asset == other.asset || is_wider)
    }

    /// Whether it is for this asset.
    pub fn matches(&self, asset: &str) -> bool {
        self.asset == asset || self.is_for_group() && WildMatch::new(&self.asset).matches(asset)
    }

    /// Whether it is for this asset, or sends readings to it.
    pub fn concerns(&self, asset: &str) -> bool {
        self.matches(asset) || self.renames().any(|rule| rule.target() == Some(asset))
    }

    /// The name or the pattern of the tags that it is about, if it is about any.
    pub fn tag_name(&self) -> Option<&str> {
        let rule = self.tag.as_ref().map(|rule| &*rule.name);
        let condition = self.judge_while.as_ref().map(|condition| &*condition.tag);
        rule.or(condition).or(self.rename_tag.as_ref().map(|names| &*names.from))
    }

    /// Whether it is about this tag.
    pub fn names(&self, tag: &str) -> bool {
        self.tag.as_ref().is_some_and(|rule| rule.matches(tag))
            || self.judge_while.as_ref().is_some_and(|condition| condition.matches(tag))
            || self.rename_tag.as_ref().is_some_and(|names| names.from == tag)
    }

    /// Whether it and `other` rename an asset in opposite directions.
    pub fn reverses(&self, other: &Self) -> bool {
        self.rename.as_ref() == Some(&other.asset) && other.rename.as_ref() == Some(&self.asset)
    }

    /// This adjustment, under the names that a later one gives to its asset or its tag.
    #[must_use]
    pub fn following(mut self, later: &Self) -> Self {
        // Renames of assets apply one after the other, so each keeps the name that it knew.
        if !later.covers(&self) || self.rename.is_some() || self.gather.is_some() {
            return self;
        }
        if let Some(to) = &later.rename {
            self.asset.clone_from(to);
            self.exact = false;
        }
        if let Some(TagRename { from, to }) = &later.rename_tag {
            let rule = self.tag.iter_mut().map(|rule| &mut rule.name);
            let names = rule.chain(self.judge_while.iter_mut().map(|it| &mut it.tag));
            names
                .filter(|name| name.to_lowercase() == from.to_lowercase())
                .for_each(|name| name.clone_from(to));
        }
        self
    }

    /// Checks every setting's range.
    pub fn validate(&self) -> Result<(), InvalidSetting> {
        let mut detection = Detection::default();
        self.apply(&mut detection);
        detection.validate()?;
        let gather = self.gather.as_ref();
        for (key, name) in [
            ("rename", self.rename.as_ref()),
            ("rename_tag.to", self.rename_tag.as_ref().map(|rename| &rename.to)),
            ("gather.into", gather.map(|gather| &gather.into)),
            ("gather.prefix", gather.and_then(|gather| gather.prefix.as_ref())),
        ] {
            if name.is_some_and(|name| !is_plain_name(name)) {
                let rule = "must be a name of 1 to 512 bytes, with no wildcard such as * or #";
                return Err(InvalidSetting { key, rule });
            }
        }
        if self.rename.is_some() && self.is_for_group() {
            let rule = "is for one asset: use `gather` to make one of several";
            return Err(InvalidSetting { key: "rename", rule });
        }
        Ok(())
    }

    /// Makes its changes to an asset's settings.
    pub fn apply(&self, detection: &mut Detection) {
        detection.tag.extend(self.tag.clone());
        detection.maintenance.extend(self.maintenance);
        if let Some(condition) = &self.judge_while {
            detection.judge_while = Some(as_ingested(condition));
        }
    }

    /// What it does to names.
    pub fn renames(&self) -> impl Iterator<Item = Rename> + use<> {
        let asset = || self.asset.clone();
        let assets =
            || if self.is_for_group() { Assets::Group(asset()) } else { Assets::One(asset()) };
        let own = self.rename.clone().map(|to| Rename::Asset { from: asset(), to });
        let gather = self.gather.clone();
        let gather =
            gather.map(|Gather { into, prefix }| Rename::Gather { parts: assets(), into, prefix });
        let tag = self.rename_tag.clone();
        let tag = tag.map(|TagRename { from, to }| Rename::Tag { assets: assets(), from, to });
        [own, gather, tag].into_iter().flatten()
    }

    /// As a table to add to the settings file.
    pub fn to_toml(&self) -> String {
        let asset = toml::Value::from(&*self.asset);
        format!("[[adjust]]\nasset = {asset}\n{}\n", self.lines().join("\n"))
    }

    /// What it changes, as lines of TOML.
    fn lines(&self) -> Vec<String> {
        let mut table = toml::Table::try_from(self).expect("an adjustment is plain data");
        table.remove("asset");
        table.iter().map(|(key, value)| format!("{key} = {value}")).collect()
    }
}

impl fmt::Display for Adjustment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.lines().join(", "))
    }
}

/// A condition that also names the numbers which words such as `running` become on the way in.
pub(super) fn as_ingested(condition: &Condition) -> Condition {
    let mut condition = condition.clone();
    for number in condition.is.clone().iter().filter_map(|state| ingest::number_of(state)) {
        if !condition.is.contains(&number.to_string()) {
            condition.is.push(number.to_string());
        }
    }
    condition
}

/// Finds an asset's adjustments among thousands.
pub(super) struct Index {
    all: Vec<Adjustment>,
    by_name: HashMap<String, Vec<usize>>,
    by_pattern: Vec<usize>,
}

impl Index {
    pub fn new(all: &[Adjustment]) -> Self {
        let mut index =
            Self { all: all.to_vec(), by_name: HashMap::default(), by_pattern: Vec::new() };
        for (at, adjustment) in all.iter().enumerate() {
            if adjustment.is_for_group() {
                index.by_pattern.push(at);
            } else {
                index.by_name.entry(adjustment.asset.clone()).or_default().push(at);
            }
        }
        index
    }

    /// An asset's `settings` after its adjustments, if it has any.
    pub fn adjust(&self, asset: &str, settings: &Detection) -> Option<Detection> {
        let mut places = self.by_name.get(asset).cloned().unwrap_or_default();
        places.extend(self.by_pattern.iter().filter(|&&at| self.all[at].matches(asset)));
        places.sort_unstable();
        let mut settings = (!places.is_empty()).then(|| settings.clone())?;
        places.into_iter().for_each(|at| self.all[at].apply(&mut settings));
        Some(settings)
    }
}
