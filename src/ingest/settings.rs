//! What users can set where a guess is wrong, and the limits on what is taken in.

use std::time::Duration;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::Rename;
use super::topic::{self, Pattern};

/// The deepest nesting of JSON or of Sparkplug templates. Real envelopes stay under ten.
pub(super) const MAX_DEPTH: usize = 32;
/// The longest name of an asset or a tag. Names go into topics, labels and tables.
pub(super) const MAX_NAME_BYTES: usize = 512;

/// How messages become readings: the `[ingest]` table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The largest payload that is read, in bytes; at least 1. Decoding takes some 20 times that.
    pub max_payload_bytes: usize,
    /// How long an asset whose tags come in separate messages must be quiet before they count as
    /// one reading; 1 ms to 1 h.
    #[serde(with = "humantime_serde")]
    pub settle: Duration,
    /// The zone of timestamps that name none, such as "Europe/Berlin". Unset, such a timestamp
    /// gives way to the arrival time.
    pub time_zone: Option<String>,
    /// Topic filters whose messages are passed over.
    pub exclude_topics: Vec<String>,
    /// Tags to leave out, with `*` and `?` as wildcards.
    pub exclude_tags: Vec<String>,
    /// Tags to keep although they are named like housekeeping, such as "rssi".
    pub keep_tags: Vec<String>,
    /// Tags whose text is a state, beside those with names such as `state`, `recipe` and `phase`;
    /// with `*` and `?` as wildcards.
    pub text_tags: Vec<String>,
    /// Whether to ask Sparkplug nodes whose birth was missed for a new one. That sends a command
    /// into the plant.
    pub sparkplug_rebirth: bool,
    /// Rules for topics that are guessed wrongly. The first that matches applies.
    pub mapping: Vec<Mapping>,
    /// Other names for assets and tags. They are set by `[[adjust]]` tables.
    #[serde(skip)]
    pub renames: Vec<Rename>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            max_payload_bytes: 4 << 20,
            settle: Duration::from_millis(250),
            time_zone: None,
            exclude_topics: Vec::new(),
            exclude_tags: Vec::new(),
            keep_tags: Vec::new(),
            text_tags: Vec::new(),
            sparkplug_rebirth: false,
            mapping: Vec::new(),
            renames: Vec::new(),
        }
    }
}

/// How to read the messages of some topics: an `[[ingest.mapping]]` table.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mapping {
    /// A topic filter in which `{asset}` and `{tag}` name a level, and `{asset...}` or `{tag...}`
    /// several: "plant/{asset}/{tag...}".
    pub topic: String,
    /// A JSON pointer to the asset's name, such as "/device/name".
    pub asset: Option<String>,
    /// A JSON pointer to the time.
    pub time: Option<String>,
    /// JSON pointers to the values, or to objects that hold them.
    pub values: Vec<String>,
    /// How many leading parts of a tag's name, between `/` or `.`, belong to the asset's: with 1,
    /// the tag `Press1/Oil/Temp` becomes `Oil/Temp` of an asset that ends in `Press1`.
    pub asset_levels: usize,
    /// If not empty, the only tags to use, with `*` and `?` as wildcards.
    pub include: Vec<String>,
    /// Tags to leave out, with `*` and `?` as wildcards.
    pub exclude: Vec<String>,
    /// The zone of timestamps that name none, in place of `ingest.time_zone`.
    pub time_zone: Option<String>,
}

impl Mapping {
    pub(super) fn has_pointers(&self) -> bool {
        self.asset.is_some() || self.time.is_some() || !self.values.is_empty()
    }
}

/// A setting that cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{key}` {rule}")]
pub struct InvalidSettings {
    /// The setting's key, relative to the `[ingest]` table.
    pub key: String,
    /// What is wrong with it.
    pub rule: String,
}

impl Settings {
    /// Checks every setting.
    pub fn validate(&self) -> Result<(), InvalidSettings> {
        if self.max_payload_bytes == 0 {
            return Err(invalid("max_payload_bytes", "must be at least 1"));
        }
        if !(Duration::from_millis(1)..=Duration::from_secs(3600)).contains(&self.settle) {
            return Err(invalid("settle", "must be from 1ms to 1h"));
        }
        zone("time_zone", self.time_zone.as_deref())?;
        for filter in &self.exclude_topics {
            topic::check_filter(filter).map_err(|rule| invalid("exclude_topics", rule))?;
        }
        for (index, mapping) in self.mapping.iter().enumerate() {
            let key = |name| format!("mapping[{index}].{name}");
            Pattern::parse(&mapping.topic).map_err(|rule| invalid(key("topic"), rule))?;
            zone(&key("time_zone"), mapping.time_zone.as_deref())?;
            let pointers = (mapping.asset.iter().map(|pointer| ("asset", pointer)))
                .chain(mapping.time.iter().map(|pointer| ("time", pointer)))
                .chain(mapping.values.iter().map(|pointer| ("values", pointer)));
            for (name, pointer) in pointers {
                if !pointer.starts_with('/') {
                    let rule = format!("must be a JSON pointer, such as \"/{pointer}\"");
                    return Err(invalid(key(name), rule));
                }
            }
        }
        Ok(())
    }
}

fn invalid(key: impl Into<String>, rule: impl Into<String>) -> InvalidSettings {
    InvalidSettings { key: key.into(), rule: rule.into() }
}

/// Looks up the zone that the setting `key` names.
pub(super) fn zone(key: &str, name: Option<&str>) -> Result<Option<TimeZone>, InvalidSettings> {
    name.map(|name| parse_zone(name).map_err(|rule| invalid(key, rule))).transpose()
}

/// Whether an asset or a tag can have this name.
pub(crate) fn is_name(name: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len())
}

/// Reads a zone's name or a fixed offset.
pub(crate) fn parse_zone(name: &str) -> Result<TimeZone, String> {
    jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(name).map_err(|_| {
        format!("must be a zone such as Europe/Berlin or an offset such as +01:00, not {name:?}")
    })
}
