//! Other names for assets and tags, given before samples are assembled into readings.

use foldhash::HashMap;
use wildmatch::WildMatch;

use super::Presence;
use super::batch::Batch;
use crate::engine::Name;

/// The most assets whose new names are remembered. Working them out again is only slower.
const MOST_PLANS: usize = 100_000;

/// The assets that a rule is for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Assets {
    /// The one of this name.
    One(String),
    /// Those that match a pattern, with `*` for any text and `?` for one character.
    Group(String),
}

impl Assets {
    fn include(&self, asset: &str) -> bool {
        match self {
            Self::One(name) => name == asset,
            Self::Group(pattern) => WildMatch::new(pattern).matches(asset),
        }
    }
}

/// A rule that gives samples other names.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Rename {
    /// One asset goes by another name.
    Asset {
        /// Its whole name so far.
        from: String,
        /// Its new name.
        to: String,
    },
    /// Assets are parts of one machine, and their tags are its tags.
    Gather {
        /// Those assets.
        parts: Assets,
        /// The machine.
        into: String,
        /// What their tags start with, before a `/`. Unset, it is the last level of each one's name.
        prefix: Option<String>,
    },
    /// A tag goes by another name.
    Tag {
        /// The assets, by the names that they have after all other rules.
        assets: Assets,
        /// Its whole name so far.
        from: String,
        /// Its new name.
        to: String,
    },
}

/// What the rules make of one asset's samples.
#[derive(Debug, Clone, Default)]
pub(super) struct Plan {
    pub asset: String,
    prefix: String,
    tags: Vec<[String; 2]>,
}

impl Plan {
    /// `None` if the rules leave the asset and its tags as they are.
    pub fn of(rules: &[Rename], asset: &str) -> Option<Self> {
        let mut plan = Self { asset: asset.to_owned(), ..Self::default() };
        for rule in rules {
            match rule {
                Rename::Asset { from, to } if *from == plan.asset => plan.asset.clone_from(to),
                Rename::Gather { parts, into, prefix }
                    if *into != plan.asset && parts.include(&plan.asset) =>
                {
                    let own = plan.asset.rsplit('/').next().unwrap_or_default();
                    plan.prefix = format!("{}/{}", prefix.as_deref().unwrap_or(own), plan.prefix);
                    plan.asset.clone_from(into);
                }
                _ => {}
            }
        }
        plan.tags = tag_renames(rules, &plan.asset);
        (plan.asset != asset || plan.is_part() || !plan.tags.is_empty()).then_some(plan)
    }

    pub fn tag(&self, tag: &str) -> String {
        let rename = |tag, [from, to]: &[String; 2]| if tag == *from { to.clone() } else { tag };
        self.tags.iter().fold(format!("{}{tag}", self.prefix), rename)
    }

    fn is_part(&self) -> bool {
        !self.prefix.is_empty()
    }

    /// Whether a tag of the machine comes from this part.
    pub fn supplies(&self, tag: &str) -> bool {
        let mut name = tag;
        for [from, to] in self.tags.iter().rev() {
            if name == to {
                name = from;
            }
        }
        name.starts_with(&self.prefix)
    }
}

/// The former and the next name of each tag that the rules rename in an asset, in their order.
fn tag_renames(rules: &[Rename], asset: &str) -> Vec<[String; 2]> {
    let names = |rule: &Rename| match rule {
        Rename::Tag { assets, from, to } if assets.include(asset) => {
            Some([from.clone(), to.clone()])
        }
        _ => None,
    };
    rules.iter().filter_map(names).collect()
}

impl Rename {
    /// The asset that it sends samples to, if that is another.
    pub fn target(&self) -> Option<&str> {
        match self {
            Self::Asset { to: target, .. } | Self::Gather { into: target, .. } => Some(target),
            Self::Tag { .. } => None,
        }
    }

    /// The asset that gets the samples which are sent under this name.
    pub fn destination(rules: &[Self], asset: &str) -> String {
        Plan::of(rules, asset).map_or_else(|| asset.to_owned(), |plan| plan.asset)
    }

    /// Whether the samples that reach these `tags` under some rules and name of their asset
    /// still do under others.
    pub fn keeps_tags(tags: &[Name], before: (&[Self], &str), after: (&[Self], &str)) -> bool {
        let [before, after] = [before, after]
            .map(|(rules, asset)| Plan { tags: tag_renames(rules, asset), ..Plan::default() });
        before.tags.iter().chain(&after.tags).all(|[sent, _]| {
            let name = before.tag(sent);
            name == after.tag(sent) || tags.iter().all(|tag| **tag != *name)
        })
    }

    /// Whether no sample can reach an asset of this name any more under `rules`.
    pub fn leaves_empty(rules: &[Self], asset: &str) -> bool {
        let away =
            |from: usize| Plan::of(&rules[from..], asset).is_some_and(|to| to.asset != asset);
        let mut arrivals = (0..rules.len()).filter(|&at| rules[at].target() == Some(asset));
        away(0) && arrivals.all(|at| away(at + 1))
    }
}

/// Applies rules in their order.
#[derive(Debug, Default)]
pub(super) struct Renamer {
    rules: Vec<Rename>,
    plans: HashMap<String, Option<Plan>>,
}

impl Renamer {
    pub fn new(rules: &[Rename]) -> Self {
        Self { rules: rules.to_vec(), plans: HashMap::default() }
    }

    pub fn rules(&self) -> &[Rename] {
        &self.rules
    }

    /// The asset that gets the samples which are sent under this name.
    pub fn destination<'a>(&'a mut self, asset: &'a str) -> &'a str {
        if self.rules.is_empty() {
            return asset;
        }
        self.plan(asset).map_or(asset, |plan| &plan.asset)
    }

    fn plan(&mut self, asset: &str) -> Option<&Plan> {
        if !self.plans.contains_key(asset) {
            if self.plans.len() >= MOST_PLANS {
                self.plans.clear();
            }
            self.plans.insert(asset.to_owned(), Plan::of(&self.rules, asset));
        }
        self.plans[asset].as_ref()
    }

    /// Whether an asset loses or gains samples, or has tags renamed.
    pub fn concerns(&mut self, asset: &str) -> bool {
        !self.rules.is_empty()
            && (self.plan(asset).is_some()
                || self.rules.iter().any(|rule| rule.target() == Some(asset)))
    }

    pub fn apply(&mut self, batch: &mut Batch) {
        if self.rules.is_empty() {
            return;
        }
        for entry in std::mem::take(&mut batch.entries) {
            let (mut asset, mut tag) = (entry.asset, entry.tag);
            if let Some(plan) = self.plan(batch.get(asset)) {
                asset = batch.name(&plan.asset);
                tag = batch.name(&plan.tag(batch.get(tag)));
            }
            batch.push(asset, tag, entry.time, Some(entry.value));
        }
        for asset in std::mem::take(&mut batch.reset) {
            match self.plan(batch.get(asset)) {
                Some(plan) if plan.is_part() => batch.reset_parts.push(plan.clone()),
                plan => {
                    let asset = plan.map_or(asset, |plan| batch.name(&plan.asset));
                    batch.reset.push(asset);
                }
            }
        }
        for (asset, presence) in std::mem::take(&mut batch.presence) {
            let plan = self.plan(batch.get(asset));
            // A machine outlives the death of one of its parts.
            if presence == Presence::Alive || !plan.is_some_and(Plan::is_part) {
                let asset = plan.map_or(asset, |plan| batch.name(&plan.asset));
                batch.presence.push((asset, presence));
            }
        }
    }
}
