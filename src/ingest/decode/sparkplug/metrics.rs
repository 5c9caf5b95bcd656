//! The samples in one Sparkplug payload, and what a birth says of its metrics.

use std::collections::BTreeMap;

use bytes::Bytes;
use foldhash::HashMap;
use prost::Message as _;
use serde::{Deserialize, Serialize};

use super::wire::{Metric, Value, datatype};
use crate::engine::{Name, Time};
use crate::ingest::Rejection;
use crate::ingest::batch::{Batch, NameRef};
use crate::ingest::decode::clock::Clock;
use crate::ingest::decode::vocabulary::Vocabulary;
use crate::ingest::settings::MAX_DEPTH;

/// Folders of metrics that control or describe a node or a device.
const HOUSEKEEPING: &[&str] =
    &["Node Control/", "Device Control/", "Properties/", "Node Info/", "Device Info/", "_types_/"];

/// The metrics that a node or a device declared.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Birth {
    aliases: HashMap<u64, Name>,
    types: HashMap<Name, u32>,
}

impl Birth {
    pub fn len(&self) -> usize {
        self.aliases.len().max(self.types.len())
    }
}

pub(super) struct Reader<'a> {
    batch: &'a mut Batch,
    vocabulary: &'a mut Vocabulary,
    asset: NameRef,
    birth: &'a mut Birth,
    /// Whether the payload is a birth, which declares its metrics.
    declares: bool,
    /// Templates of bad quality, which ends the values of members that the payload leaves out too.
    bad_templates: BTreeMap<String, Time>,
    /// Metrics that cannot be read without a birth, or contradict the one that is known.
    pub unknown: usize,
    pub historical: usize,
    /// The session's number, which ties a death to its birth.
    pub session: Option<u64>,
}

impl<'a> Reader<'a> {
    pub fn new(
        batch: &'a mut Batch,
        vocabulary: &'a mut Vocabulary,
        asset: NameRef,
        birth: &'a mut Birth,
        declares: bool,
    ) -> Self {
        Self {
            batch,
            vocabulary,
            asset,
            birth,
            declares,
            bad_templates: BTreeMap::new(),
            unknown: 0,
            historical: 0,
            session: None,
        }
    }

    /// Reads the metrics of a payload that was sent at `time`.
    pub fn read_all(&mut self, metrics: Vec<Bytes>, time: Time) -> Result<(), Rejection> {
        self.read(metrics, NameRef::default(), time, true, 0)?;
        if self.bad_templates.is_empty() {
            return Ok(());
        }
        for member in self.birth.types.keys() {
            let mut folders = member.match_indices('/').map(|(end, _)| &member[..end]);
            if let Some(&time) = folders.find_map(|folder| self.bad_templates.get(folder)) {
                let tag = self.batch.name(member);
                self.batch.push(self.asset, tag, time, None);
            }
        }
        Ok(())
    }

    /// Reads a payload's or a template's metrics, which have no values unless it `is_good`.
    fn read(
        &mut self,
        metrics: Vec<Bytes>,
        folder: NameRef,
        time: Time,
        is_good: bool,
        depth: usize,
    ) -> Result<(), Rejection> {
        if depth == MAX_DEPTH {
            return Err(Rejection::TooDeep);
        }
        for bytes in metrics {
            let metric = Metric::decode(bytes).map_err(|_| Rejection::MalformedSparkplug)?;
            let tag = match (metric.name.as_deref().filter(|name| !name.is_empty()), metric.alias) {
                (Some(name), _) => self.batch.join(folder, &String::from_utf8_lossy(name)),
                (None, Some(alias)) if self.birth.aliases.contains_key(&alias) => {
                    self.batch.name(&self.birth.aliases[&alias])
                }
                (None, _) => {
                    self.unknown += 1;
                    continue;
                }
            };
            let name = self.batch.get(tag);
            // A name that is too long reads as empty, and its alias must not stand for that.
            if self.declares && !name.is_empty() {
                let name = Name::from(name);
                self.birth.aliases.extend(metric.alias.map(|alias| (alias, name.clone())));
                self.birth.types.insert(name, metric.datatype.unwrap_or(datatype::UNKNOWN));
            }
            let datatype = metric.datatype.filter(|&datatype| datatype != datatype::UNKNOWN);
            let datatype =
                datatype.or_else(|| self.birth.types.get(name).copied()).unwrap_or_default();
            // A birth gives the present values, whenever each last changed.
            let own_time =
                metric.timestamp.filter(|_| !self.declares).and_then(|ms| Clock::count(ms as f64));
            let time = own_time.unwrap_or(time);
            let is_good = is_good && metric.is_good();
            let is_usable = is_good && !metric.is_null;
            match metric.value {
                Some(Value::Long(session)) if name == "bdSeq" => self.session = Some(session),
                Some(Value::Int(session)) if name == "bdSeq" => self.session = Some(session.into()),
                _ if HOUSEKEEPING.iter().any(|folder| name.starts_with(folder)) => {}
                _ if metric.is_historical => self.historical += 1,
                Some(Value::Template(template)) if template.is_definition => {}
                _ if !is_usable && !self.declares && datatype == datatype::TEMPLATE => {
                    self.bad_templates.insert(name.into(), time);
                    self.batch.has_bad_quality |= !is_good;
                }
                Some(Value::Template(template)) => {
                    self.read(template.metrics, tag, time, is_usable, depth + 1)?
                }
                Some(Value::Text(text)) if self.vocabulary.is_text(name) => {
                    let value = self.vocabulary.value(name, &String::from_utf8_lossy(&text));
                    self.batch.push(self.asset, tag, time, value.filter(|_| is_usable));
                }
                Some(Value::Text(_)) => {}
                _ if datatype > datatype::BOOLEAN || !self.vocabulary.is_measurement(name) => {}
                Some(value) if is_usable => match value.number(datatype) {
                    Some(number) => self.batch.push(self.asset, tag, time, Some(number)),
                    None => self.unknown += 1,
                },
                _ => {
                    self.batch.has_bad_quality |= !is_good;
                    self.batch.push(self.asset, tag, time, None);
                }
            }
        }
        Ok(())
    }
}
