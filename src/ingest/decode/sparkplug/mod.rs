//! Sparkplug B: edge nodes that declare their metrics at birth and then send only changes.

mod address;
mod metrics;
mod node;
mod sequence;
mod wire;

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashMap;
use prost::Message as _;
use serde::{Deserialize, Serialize};

use self::address::{Address, Verb};
pub(in crate::ingest) use self::address::{NAMESPACES, strip_namespace};
use self::metrics::{Birth, Reader};
use self::node::{Device, Node};
use self::wire::{Metric, Payload, Value, datatype, unpack};
use super::clock::Clock;
use super::context::Stop;
use super::vocabulary::Vocabulary;
use crate::engine::Time;
use crate::ingest::batch::{Batch, NameRef, Style};
use crate::ingest::settings::MAX_NAME_BYTES;
use crate::ingest::{Message, PassedOver, Rebirth, Rejection};

const MAX_NODES: usize = 50_000;
/// The most metrics and devices of all births together, some 150 MB.
const MAX_METRICS: usize = 1_000_000;
/// A node is asked for a rebirth at most once in this long.
const REBIRTH_PAUSE: Duration = Duration::from_secs(300);
/// Between two requests to any nodes, so that a plant does not send all its births at once.
const REBIRTH_SPACING: Duration = Duration::from_millis(100);

/// What is known of every edge node.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(in crate::ingest) struct Nodes {
    /// By `group/node`.
    nodes: HashMap<String, Node>,
    metrics: usize,
    #[serde(skip)]
    pub changed: bool,
    #[serde(skip)]
    pub rebirths: VecDeque<Rebirth>,
    #[serde(skip)]
    pub newly_lost: u64,
    #[serde(skip)]
    next_rebirth: Time,
}

/// What decoding may do.
#[derive(Clone, Copy)]
pub(super) struct Permissions {
    pub rebirth: bool,
    pub payload_bytes: usize,
}

impl Nodes {
    /// Adds a message's samples to the batch, as those of `mapped` if that names an asset.
    pub(super) fn decode(
        &mut self,
        message: &Message<'_>,
        mapped: Option<&str>,
        permissions: Permissions,
        vocabulary: &mut Vocabulary,
        batch: &mut Batch,
    ) -> Result<(), Stop> {
        let address @ Address { verb, device, .. } = Address::of(message.topic)?;
        let payload = unpack(message.payload, permissions.payload_bytes)?;
        if message.topic.len() > MAX_NAME_BYTES {
            return Err(Rejection::NameTooLong.into());
        }
        let key = batch.name(address.group);
        let key = batch.join(key, address.node);
        let asset =
            if let Some(asset) = mapped { batch.name(asset) } else { batch.join(key, device) };
        let node = match self.nodes.get_mut(batch.get(key)) {
            Some(node) => node,
            None => admit(&mut self.nodes, batch.get(key))?,
        };

        let is_live = !message.retain && !address.is_copy;
        let mut declared = Birth::default();
        let birth = match node.devices.get_mut(device).filter(|_| verb != Verb::Birth) {
            Some(known) => {
                known.is_absent &= !is_live;
                &mut known.birth
            }
            None => &mut declared,
        };
        let time = payload.timestamp.and_then(|ms| Clock::count(ms as f64));
        let mut reader = Reader::new(batch, vocabulary, asset, birth, verb == Verb::Birth);
        reader.read_all(payload.metrics, time.unwrap_or(message.arrived))?;
        let Reader { unknown, historical, session, .. } = reader;
        batch.style = Style::Changes;

        let is_other_session = session.zip(node.session).is_some_and(|(new, old)| new != old);
        let ends_session = match verb {
            // The will of an earlier session may come after the birth of the next.
            Verb::Death => is_live && !(device.is_empty() && is_other_session),
            Verb::Birth => is_live && device.is_empty() && is_other_session,
            Verb::Data => false,
        };
        if ends_session {
            batch.reset.push(asset);
            self.metrics = self.metrics.saturating_sub(node.end(key, device, batch));
            self.changed = true;
        }
        if is_live && (verb != Verb::Death || !device.is_empty()) {
            if verb == Verb::Birth && device.is_empty() {
                node.sequence.restart();
                node.devices.values_mut().for_each(|device| device.is_absent = true);
            }
            node.is_heard = true;
            let seq = payload.seq.filter(|_| !message.redelivered);
            let is_news = node.is_fresh || node.sequence.lost == 0;
            let lost = seq.map_or(0, |seq| node.sequence.advance(seq as u8, message.arrived));
            if lost > 0 {
                self.newly_lost += lost;
                if is_news {
                    let node = batch.get(key);
                    tracing::warn!(?node, "Sparkplug messages were lost: held values may be old");
                }
                node.is_fresh = false;
            }
        }

        match verb {
            Verb::Death => Err(PassedOver::Offline.into()),
            Verb::Birth => {
                if device.is_empty() {
                    self.changed |= node.session != session;
                    node.session = session;
                    node.is_fresh = true;
                }
                node.is_unreadable = false;
                self.declare(key, device, declared, asset, batch)
            }
            Verb::Data => {
                node.is_unreadable |= unknown > 0;
                let now = message.arrived;
                let may_ask =
                    permissions.rebirth && now >= node.next_rebirth.max(self.next_rebirth);
                if may_ask && is_live && (unknown > 0 || !node.is_fresh) {
                    node.next_rebirth = now + REBIRTH_PAUSE;
                    node.is_fresh = true;
                    self.next_rebirth = now + REBIRTH_SPACING;
                    self.rebirths.truncate(MAX_NODES);
                    self.rebirths.push_back(rebirth(address.group, address.node, now));
                }
                if unknown > 0 {
                    batch.flaw = batch.flaw.or(Some(Rejection::UnknownAlias));
                } else if historical > 0 && batch.entries.is_empty() {
                    return Err(PassedOver::Historical.into());
                }
                Ok(())
            }
        }
    }

    /// Keeps the birth of a device of the node `key`.
    fn declare(
        &mut self,
        key: NameRef,
        name: &str,
        birth: Birth,
        asset: NameRef,
        batch: &mut Batch,
    ) -> Result<(), Stop> {
        let Some(node) = self.nodes.get_mut(batch.get(key)) else { return Ok(()) };
        let device = Device { birth, ..Device::default() };
        let mut total = self.metrics + device.size();
        if let Some(known) = node.devices.get_mut(name) {
            if known.birth == device.birth {
                known.is_absent = false;
                return Ok(());
            }
            known.reset(asset, batch);
            total = total.saturating_sub(known.size());
        }
        if total > MAX_METRICS {
            return Err(Rejection::TooManyTags.into());
        }
        node.devices.insert(name.into(), device);
        self.metrics = total;
        self.changed = true;
        Ok(())
    }

    /// Notes the assets that a mapping made of a message, so that they live and die with its device.
    pub fn note_mapped(&mut self, topic: &str, batch: &Batch) {
        let Ok(Address { group, node, device, .. }) = Address::of(topic) else { return };
        let node = self.nodes.get_mut(&format!("{group}/{node}"));
        let Some(device) = node.and_then(|node| node.devices.get_mut(device)) else { return };
        for asset in batch.entries.iter().map(|entry| batch.get(entry.asset)) {
            if !device.mapped.contains(asset) && device.mapped.len() < device.size() {
                device.mapped.insert(asset.into());
            }
        }
    }

    /// Gives `sink` every asset whose session is known to stand.
    pub fn online(&self, mut sink: impl FnMut(&str)) {
        self.nodes.iter().for_each(|(key, node)| node.online(key, &mut sink));
    }

    pub fn doubt_sessions(&mut self) {
        self.nodes.values_mut().for_each(|node| node.is_heard = false);
    }

    pub fn unreadable(&self) -> impl Iterator<Item = &str> {
        self.nodes.iter().filter(|(_, node)| node.is_unreadable).map(|(name, _)| name.as_str())
    }

    pub fn lost(&self) -> impl Iterator<Item = (&str, u64)> {
        let counts = self.nodes.iter().map(|(name, node)| (name.as_str(), node.sequence.lost));
        counts.filter(|&(_, lost)| lost > 0)
    }
}

/// Makes room for a new node. Those with no birth give way.
fn admit<'a>(nodes: &'a mut HashMap<String, Node>, key: &str) -> Result<&'a mut Node, Rejection> {
    if nodes.len() == MAX_NODES {
        nodes.retain(|_, node| !node.devices.is_empty());
    }
    if nodes.len() == MAX_NODES {
        return Err(Rejection::TooManyAssets);
    }
    Ok(nodes.entry(key.into()).or_default())
}

fn rebirth(group: &str, node: &str, now: Time) -> Rebirth {
    let timestamp = u64::try_from(now.micros() / 1000).ok();
    let metric = Metric {
        name: Some(Bytes::from_static(b"Node Control/Rebirth")),
        timestamp,
        datatype: Some(datatype::BOOLEAN),
        value: Some(Value::Boolean(true)),
        ..Metric::default()
    };
    let payload =
        Payload { timestamp, metrics: vec![metric.encode_to_vec().into()], ..Payload::default() };
    Rebirth { topic: format!("spBv1.0/{group}/NCMD/{node}"), payload: payload.encode_to_vec() }
}
