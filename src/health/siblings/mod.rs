//! Compares assets that have the same tags, to find one that was bad from its first day.
//!
//! Within a `family`, each tag's mean is brought to equal conditions, and then held to the
//! `spread` of the siblings' means. A fault in one tag also puts off the tags that are judged by
//! it. So the tag is named without which the rest fit best, and they are judged again without it.

mod family;
mod spread;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use serde::Serialize;

use self::family::Family;
use self::spread::Spread;
use crate::engine::{Name, Specimen};

/// The rows to ask of each asset.
pub const SPECIMEN_ROWS: usize = 128;
/// Among fewer, nobody can tell which is the odd one.
const FEWEST_SIBLINGS: usize = 4;
/// The most tags that are named for one asset.
const MOST_TAGS: usize = 3;
/// The most siblings whose means come with a standout.
const MOST_SHOWN: usize = 100;

/// What the comparison of all assets has found.
#[derive(Debug, Default)]
pub struct Siblings(HashMap<Name, Kin>);

/// One asset among its siblings.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Kin {
    /// How many other assets have the same tags.
    pub siblings: usize,
    /// The tags in which it stands apart from them, the furthest first.
    pub standouts: Vec<Standout>,
}

/// A tag in which an asset stands apart from its siblings.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Standout {
    /// The tag.
    pub tag: Name,
    /// Its mean.
    pub value: f64,
    /// The lowest and highest mean that its siblings would show in its conditions.
    pub expected: [f64; 2],
    /// Those means, of up to 100 siblings.
    pub others: Vec<f64>,
    /// The tags that stand for its conditions.
    pub conditions: Vec<Name>,
    /// Its distance from the siblings, as a multiple of the limit for that.
    pub severity: f32,
}

impl Siblings {
    /// Compares `assets`, each given with its [kinship](crate::engine::Engine::kinship). `specimen`
    /// is asked once for each that has enough siblings.
    pub fn compare(
        assets: impl IntoIterator<Item = (Name, u64)>,
        mut specimen: impl FnMut(&Name) -> Option<Specimen>,
    ) -> Self {
        let mut families: BTreeMap<u64, Vec<Name>> = BTreeMap::new();
        for (asset, kinship) in assets {
            families.entry(kinship).or_default().push(asset);
        }
        let mut found = HashMap::default();
        for mut names in families.into_values().filter(|names| names.len() >= FEWEST_SIBLINGS) {
            names.sort();
            let members = names.into_iter().filter_map(|name| Some((specimen(&name)?, name)));
            let family = Family::new(members);
            if family.members.len() >= FEWEST_SIBLINGS {
                let mut judge = Judge::new(&family);
                for (place, member) in family.members.iter().enumerate() {
                    let (siblings, standouts) = (family.members.len() - 1, judge.standouts(place));
                    found.insert(member.name.clone(), Kin { siblings, standouts });
                }
            }
        }
        Self(found)
    }

    /// One asset among its siblings, if it has enough.
    pub fn of(&self, asset: &str) -> Option<&Kin> {
        self.0.get(asset)
    }

    /// How many assets were compared.
    pub fn compared(&self) -> usize {
        self.0.len()
    }

    /// The assets that stand apart, the furthest first.
    pub fn apart(&self) -> Vec<(&Name, &Kin)> {
        let mut apart: Vec<_> =
            self.0.iter().filter(|(_, kin)| !kin.standouts.is_empty()).collect();
        let severity = |kin: &Kin| kin.standouts[0].severity;
        apart.sort_by(|a, b| severity(b.1).total_cmp(&severity(a.1)).then(a.0.cmp(b.0)));
        apart
    }
}

/// Judges the members of one family.
struct Judge<'a> {
    family: &'a Family,
    /// By tag, and the tags that may not be its conditions.
    spreads: HashMap<(usize, Vec<usize>), Spread>,
}

impl<'a> Judge<'a> {
    fn new(family: &'a Family) -> Self {
        let tags = Vec::from_iter(0..family.tags.len());
        let spreads = family.levels(&tags, &[]).into_iter().map(Spread::new);
        Self { family, spreads: tags.iter().map(|&tag| (tag, Vec::new())).zip(spreads).collect() }
    }

    fn standouts(&mut self, member: usize) -> Vec<Standout> {
        let mut named: Vec<usize> = Vec::new();
        while named.len() < MOST_TAGS {
            let suspects = self.suspects(member, &named);
            let left =
                |suspect: usize| (self.misfit(member, &[&named[..], &[suspect]].concat()), suspect);
            match suspects.into_iter().map(left).min_by(|a, b| a.0.total_cmp(&b.0)) {
                Some((_, tag)) => named.push(tag),
                None => break,
            }
        }
        let tags = &self.family.tags;
        let standout = |&tag: &usize| self.spread(tag, &named).standout(member, tag, tags);
        let mut standouts: Vec<_> = named.iter().filter_map(standout).collect();
        standouts.sort_by(|a, b| b.severity.total_cmp(&a.severity));
        standouts
    }

    /// A member's furthest tags beyond their limits, but for those `named`, with their conditions.
    fn suspects(&mut self, member: usize, named: &[usize]) -> BTreeSet<usize> {
        let mut beyond: Vec<_> =
            self.severities(member, named).filter(|pair| pair.0 > 1.0).collect();
        beyond.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut suspects = BTreeSet::new();
        for &(_, tag) in beyond.iter().take(MOST_TAGS) {
            suspects.insert(tag);
            suspects.extend(&self.spread(tag, named).levels.conditions);
        }
        suspects
    }

    /// How far a member is from its siblings in all tags but those `named`. None counts for more than
    /// its limit, or a second fault would decide which tag takes the blame for the first.
    fn misfit(&mut self, member: usize, named: &[usize]) -> f32 {
        self.severities(member, named).map(|(severity, _)| severity.min(1.0).powi(2)).sum()
    }

    fn severities(&mut self, member: usize, named: &[usize]) -> impl Iterator<Item = (f32, usize)> {
        let others = (0..self.family.tags.len()).filter(|tag| !named.contains(tag));
        others.map(move |tag| (self.spread(tag, named).severity(member), tag))
    }

    /// The spread of a tag, at conditions that none of the `suspects` is among.
    fn spread(&mut self, tag: usize, suspects: &[usize]) -> &Spread {
        let mut key = (tag, Vec::new());
        loop {
            let fit = || Spread::new(self.family.levels(&[tag], &key.1).remove(0));
            let conditions = &self.spreads.entry(key.clone()).or_insert_with(fit).levels.conditions;
            match conditions.iter().find(|condition| suspects.contains(condition)) {
                Some(&suspect) => key.1.push(suspect),
                None => return &self.spreads[&key],
            }
        }
    }
}
