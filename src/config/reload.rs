//! Which settings a running service can take from its file again.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::sources::Table;
use super::{Secret, Settings};

/// The tables that take effect at once. All else needs a restart.
const LIVE: [&str; 5] = ["detection", "override", "adjust", "ingest", "notify"];

/// The settings that need a restart, as they were given, by keys such as `broker.url`.
#[derive(Debug, Clone, Default)]
pub(super) struct Fixed(BTreeMap<String, Secret>);

impl Fixed {
    pub fn of(tables: &Table) -> Self {
        let mut fixed = BTreeMap::new();
        for (table, value) in tables.iter().filter(|(table, _)| !LIVE.contains(&table.as_str())) {
            let mut note = |key, value: &Value| fixed.insert(key, Secret::new(value.to_string()));
            match value.clone().try_deserialize().unwrap_or_default() {
                Value::Object(keys) => {
                    keys.iter().for_each(|(key, value)| _ = note(format!("{table}.{key}"), value));
                }
                value => _ = note(table.clone(), &value),
            }
        }
        Self(fixed)
    }
}

impl Settings {
    /// Takes from `new` what a running service can. Returns the keys that differ and need a restart.
    pub fn reload(&mut self, new: Self) -> Vec<String> {
        self.detection = new.detection;
        self.overrides = new.overrides;
        self.adjustments = new.adjustments;
        self.ingest = new.ingest;
        self.notify = new.notify;
        let (old, new) = (&self.fixed.0, &new.fixed.0);
        let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
        keys.into_iter().filter(|&key| old.get(key) != new.get(key)).cloned().collect()
    }
}
