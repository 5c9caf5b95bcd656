//! The settings that steer decoding, made ready for use.

use jiff::tz::TimeZone;
use wildmatch::WildMatch;

use crate::ingest::batch::Batch;
use crate::ingest::settings::zone;
use crate::ingest::topic::Pattern;
use crate::ingest::{InvalidSettings, Mapping, Settings};

pub(super) struct Rules {
    pub mappings: Vec<Rule>,
    pub excluded_topics: Vec<String>,
    pub zone: Option<TimeZone>,
    excluded_tags: Wildcards,
}

pub(super) struct Rule {
    pub pattern: Pattern,
    pub mapping: Mapping,
    pub zone: Option<TimeZone>,
    include: Wildcards,
    exclude: Wildcards,
}

/// Names with `*` and `?`, in any letter case.
pub(super) struct Wildcards(Vec<WildMatch>);

impl Wildcards {
    pub fn new<'a>(patterns: impl IntoIterator<Item = &'a String>) -> Self {
        Self(patterns.into_iter().map(|pattern| WildMatch::new_case_insensitive(pattern)).collect())
    }

    pub fn matches(&self, name: &str) -> bool {
        self.0.iter().any(|pattern| pattern.matches(name))
    }
}

impl Rules {
    pub fn new(settings: &Settings) -> Result<Self, InvalidSettings> {
        settings.validate()?;
        let rule = |mapping: &Mapping| {
            Ok(Rule {
                pattern: Pattern::parse(&mapping.topic).expect("it was validated"),
                mapping: mapping.clone(),
                zone: zone("time_zone", mapping.time_zone.as_deref())?,
                include: Wildcards::new(&mapping.include),
                exclude: Wildcards::new(&mapping.exclude),
            })
        };
        Ok(Self {
            mappings: settings.mapping.iter().map(rule).collect::<Result<_, _>>()?,
            excluded_topics: settings.exclude_topics.clone(),
            zone: zone("time_zone", settings.time_zone.as_deref())?,
            excluded_tags: Wildcards::new(&settings.exclude_tags),
        })
    }

    /// Drops the tags that are not wanted, and moves levels from tags to assets where a rule says so.
    pub fn apply(&self, rule: Option<&Rule>, batch: &mut Batch) {
        if rule.is_none() && self.excluded_tags.0.is_empty() {
            return;
        }
        let mut entries = std::mem::take(&mut batch.entries);
        entries.retain_mut(|entry| {
            let levels = rule.map_or(0, |rule| rule.mapping.asset_levels);
            let tag = batch.get(entry.tag);
            if let Some((end, _)) = tag.match_indices(['/', '.']).take(levels).last() {
                let (machine, tag) = (tag[..end].to_owned(), tag[end + 1..].to_owned());
                (entry.asset, entry.tag) = (batch.join(entry.asset, &machine), batch.name(&tag));
            }
            let tag = batch.get(entry.tag);
            !self.excluded_tags.matches(tag)
                && rule.is_none_or(|Rule { include, exclude, .. }| {
                    (include.0.is_empty() || include.matches(tag)) && !exclude.matches(tag)
                })
        });
        batch.entries = entries;
    }
}
