//! A map that knows which of its entries the store has yet to hear of.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Deref, RangeBounds};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// A key, and the value to store under it. `None` deletes.
pub type Row = (String, Option<Vec<u8>>);

/// Each entry is one row of JSON, whose key is the map's name and then the entry's key as JSON.
pub struct Rows<K, V> {
    name: &'static str,
    entries: BTreeMap<K, V>,
    changed: BTreeSet<K>,
}

impl<K, V> Deref for Rows<K, V> {
    type Target = BTreeMap<K, V>;

    fn deref(&self) -> &Self::Target {
        &self.entries
    }
}

impl<K, V> Rows<K, V>
where
    K: Ord + Clone + Serialize + DeserializeOwned,
    V: PartialEq + Serialize + DeserializeOwned,
{
    pub fn new(name: &'static str) -> Self {
        Self { name, entries: BTreeMap::new(), changed: BTreeSet::new() }
    }

    pub fn insert(&mut self, key: K, value: V) {
        if self.entries.get(&key) != Some(&value) {
            self.changed.insert(key.clone());
            self.entries.insert(key, value);
        }
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        let value = self.entries.remove(key)?;
        self.changed.insert(key.clone());
        Some(value)
    }

    /// Removes the entries with these keys, and gives them.
    pub fn take(&mut self, keys: impl RangeBounds<K>) -> Vec<(K, V)> {
        let taken: Vec<_> = self.entries.extract_if(keys, |_, _| true).collect();
        self.changed.extend(taken.iter().map(|(key, _)| key.clone()));
        taken
    }

    pub fn retain(&mut self, mut keeps: impl FnMut(&K, &V) -> bool) {
        let removed = self.entries.extract_if(.., |key, value| !keeps(key, value));
        self.changed.extend(removed.map(|(key, _)| key));
    }

    pub fn clear(&mut self) {
        self.retain(|_, _| false);
    }

    /// Takes a stored row. Returns false if it is not one of this map's, or cannot be read.
    pub fn restore(&mut self, key: &str, value: &[u8]) -> bool {
        let key = key.strip_prefix(self.name).and_then(|key| serde_json::from_str(key).ok());
        let Some((key, value)) = key.zip(serde_json::from_slice(value).ok()) else { return false };
        self.entries.insert(key, value);
        true
    }

    /// The rows that have changed since the last call.
    pub fn take_changes(&mut self) -> impl Iterator<Item = Row> {
        const PLAIN: &str = "an entry is plain data";
        std::mem::take(&mut self.changed).into_iter().map(|key| {
            let value = self.entries.get(&key).map(|value| serde_json::to_vec(value).expect(PLAIN));
            (format!("{}{}", self.name, serde_json::to_string(&key).expect(PLAIN)), value)
        })
    }
}
