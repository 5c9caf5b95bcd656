//! Detection settings for some assets, laid over the general ones.

use std::sync::Arc;

use config::{Value, ValueKind};
use serde::Deserialize;
use wildmatch::WildMatch;

use super::Error;
use super::sources::{self, Flags, Table};
use crate::engine::Detection;

/// One `[[override]]` of the file, after [`inherit`].
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Override {
    assets: Vec<Pattern>,
    pub detection: Arc<Detection>,
}

impl Override {
    pub fn matches(&self, asset: &str) -> bool {
        self.assets.iter().any(|pattern| pattern.matches(asset))
    }
}

/// Asset names, with `*` for any text and `?` for one character.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(WildMatch);

impl Pattern {
    pub fn matches(&self, asset: &str) -> bool {
        self.0.matches(asset)
    }
}

impl TryFrom<String> for Pattern {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        // Someone who thinks in topic filters would otherwise match nothing, and never know.
        if text.split('/').any(|level| level == "+" || level == "#") {
            return Err("an asset pattern takes * in place of MQTT's + and #");
        }
        Ok(Self(WildMatch::new(&text)))
    }
}

/// Completes each override's `detection` table from the general one. Flags still come last.
pub fn inherit(tables: &mut Table, flags: &Flags) -> Result<(), Error> {
    let general = tables.get("detection").cloned().unwrap_or_else(|| Table::new().into());
    let Some(ValueKind::Array(entries)) = tables.get_mut("override").map(|list| &mut list.kind)
    else {
        return Ok(());
    };
    for entry in entries {
        let ValueKind::Table(entry) = &mut entry.kind else { continue };
        let mut detection = general.clone();
        if let Some(own) = entry.remove("detection") {
            merge(&mut detection, own);
        }
        let mut flagged = sources::layer(Table::from([("detection".into(), detection)]), flags)?;
        entry.extend(flagged.remove_entry("detection"));
        if let Some(assets) = entry.get_mut("assets")
            && matches!(assets.kind, ValueKind::String(_))
        {
            *assets = vec![assets.clone()].into();
        }
    }
    Ok(())
}

/// Tables merge by key and lists of tables, such as the rules for tags, add up. All else replaces.
fn merge(general: &mut Value, own: Value) {
    let is_table = |value: &Value| matches!(value.kind, ValueKind::Table(_));
    match (&mut general.kind, own.kind) {
        (ValueKind::Table(general), ValueKind::Table(own)) => {
            for (key, value) in own {
                merge(general.entry(key).or_default(), value);
            }
        }
        (ValueKind::Array(general), ValueKind::Array(own)) if own.iter().any(is_table) => {
            general.extend(own);
        }
        (general, own) => *general = own,
    }
}
