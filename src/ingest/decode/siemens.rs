//! Siemens Industrial Edge, whose values go by ids that a dictionary on another topic names.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::ingest::Rejection;
use crate::ingest::settings::MAX_NAME_BYTES;
use crate::ingest::text::json::Json;

/// The most names in all dictionaries together.
const MAX_NAMES: usize = 500_000;

/// Tags' names by id.
pub(super) type Dictionary = BTreeMap<String, String>;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Dictionaries {
    /// By the topic that the values come on.
    by_topic: HashMap<String, Dictionary>,
    names: usize,
}

impl Dictionaries {
    pub fn get(&self, topic: &str) -> Option<&Dictionary> {
        self.by_topic.get(topic)
    }

    /// Takes a connector's metadata, and gives the topics whose names have changed.
    pub fn learn(&mut self, metadata: Json<'_>) -> Result<Vec<String>, Rejection> {
        fn items<'a>(json: Json<'a>, key: &str) -> impl Iterator<Item = Json<'a>> + use<'a> {
            json.get(key).into_iter().flat_map(Json::children)
        }
        let text = |json: Json<'_>, key| {
            Some(json.get(key)?.name()?.into_owned()).filter(|name| name.len() <= MAX_NAME_BYTES)
        };
        let mut changed = Vec::new();
        for points in
            items(metadata, "connections").flat_map(|connection| items(connection, "dataPoints"))
        {
            let definitions = items(points, "dataPointDefinitions");
            let names: Dictionary = definitions
                .filter_map(|tag| Some((text(tag, "id")?, text(tag, "name")?)))
                .collect();
            let Some(topic) = text(points, "topic").filter(|_| !names.is_empty()) else { continue };
            let known = self.by_topic.get(&topic);
            if known != Some(&names) {
                let total = self.names.saturating_sub(known.map_or(0, BTreeMap::len)) + names.len();
                if total > MAX_NAMES {
                    return Err(Rejection::TooManyTags);
                }
                self.names = total;
                self.by_topic.insert(topic.clone(), names);
                changed.push(topic);
            }
        }
        Ok(changed)
    }
}
