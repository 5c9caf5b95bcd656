//! Other names for assets and tags, given before samples are assembled into readings.

use foldhash::HashMap;
use wildmatch::WildMatch;

use super::batch::{Batch, NameRef};

/// The most assets whose new names are remembered. Working them out again is only slower.
const MOST_PLANS: usize = 100_000;

/// A rule that gives samples other names. A pattern has `*` for any text and `?` for one character.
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
        /// A pattern of their names.
        parts: String,
        /// The machine.
        into: String,
        /// What their tags start with, before a `/`. Unset, it is the last level of each one's name.
        prefix: Option<String>,
    },
    /// A tag goes by another name.
    Tag {
        /// A pattern of the assets, by the names that they have after all other rules.
        assets: String,
        /// Its whole name so far.
        from: String,
        /// Its new name.
        to: String,
    },
}

/// What the rules make of one asset's samples.
#[derive(Debug, Default)]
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
                    if *into != plan.asset && WildMatch::new(parts).matches(&plan.asset) =>
                {
                    let own = plan.asset.rsplit('/').next().unwrap_or_default();
                    plan.prefix = format!("{}/{}", prefix.as_deref().unwrap_or(own), plan.prefix);
                    plan.asset.clone_from(into);
                }
                _ => {}
            }
        }
        for rule in rules {
            if let Rename::Tag { assets, from, to } = rule
                && WildMatch::new(assets).matches(&plan.asset)
            {
                plan.tags.push([from.clone(), to.clone()]);
            }
        }
        (plan.asset != asset || !plan.prefix.is_empty() || !plan.tags.is_empty()).then_some(plan)
    }

    pub fn tag(&self, tag: &str) -> String {
        let rename = |tag, [from, to]: &[String; 2]| if tag == *from { to.clone() } else { tag };
        self.tags.iter().fold(format!("{}{tag}", self.prefix), rename)
    }
}

impl Rename {
    /// The asset that it sends samples to, if that is another.
    pub fn target(&self) -> Option<&str> {
        match self {
            Self::Asset { to: target, .. } | Self::Gather { into: target, .. } => Some(target),
            Self::Tag { .. } => None,
        }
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
        for at in 0..batch.reset.len() {
            batch.reset[at] = self.asset(batch.reset[at], batch);
        }
        for at in 0..batch.presence.len() {
            batch.presence[at].0 = self.asset(batch.presence[at].0, batch);
        }
    }

    fn asset(&mut self, asset: NameRef, batch: &mut Batch) -> NameRef {
        self.plan(batch.get(asset)).map_or(asset, |plan| batch.name(&plan.asset))
    }
}
