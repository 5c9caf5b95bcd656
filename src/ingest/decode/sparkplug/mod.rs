//! Sparkplug B: edge nodes that declare their metrics at birth and then send only changes.

mod metrics;
mod wire;

use std::collections::{BTreeMap, VecDeque};
use std::io::Read;
use std::time::Duration;

use bytes::Bytes;
use flate2::read::{GzDecoder, ZlibDecoder};
use foldhash::HashMap;
use prost::Message as _;
use serde::{Deserialize, Serialize};

use self::metrics::{Birth, Reader};
use self::wire::{Metric, Payload, Value, datatype};
use super::Stop;
use super::members::Clock;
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
pub(super) struct Nodes {
    /// By `group/node`.
    nodes: HashMap<String, Node>,
    metrics: usize,
    #[serde(skip)]
    pub changed: bool,
    #[serde(skip)]
    pub rebirths: VecDeque<Rebirth>,
    #[serde(skip)]
    next_rebirth: Time,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Node {
    /// By device; the node's own under the empty name.
    births: BTreeMap<String, Birth>,
    session: Option<u64>,
    /// Whether this process has seen or asked for its birth. A saved one may be out of date.
    #[serde(skip)]
    is_fresh: bool,
    #[serde(skip)]
    is_unreadable: bool,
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
    pub fn decode(
        &mut self,
        message: &Message<'_>,
        mapped: Option<&str>,
        permissions: Permissions,
        vocabulary: &mut Vocabulary,
        batch: &mut Batch,
    ) -> Result<(), Stop> {
        // Some brokers keep births under this prefix.
        let topic = message.topic.trim_start_matches("$sparkplug/certificates/");
        let mut levels = topic.splitn(5, '/').skip(1);
        let (Some(group), Some(verb), Some(node)) = (levels.next(), levels.next(), levels.next())
        else {
            return Err(PassedOver::Metadata.into());
        };
        let (is_birth, is_death) = match verb {
            "NBIRTH" | "DBIRTH" => (true, false),
            "NDATA" | "DDATA" => (false, false),
            "NDEATH" | "DDEATH" => (false, true),
            "NCMD" | "DCMD" => return Err(PassedOver::Command.into()),
            _ => return Err(PassedOver::Metadata.into()),
        };
        let device = levels.next().unwrap_or_default();
        let payload = unpack(message.payload, permissions.payload_bytes)?;
        let key = batch.name(group);
        let key = batch.join(key, node);
        let asset =
            if let Some(asset) = mapped { batch.name(asset) } else { batch.join(key, device) };
        if topic.len() > MAX_NAME_BYTES {
            return Err(Rejection::NameTooLong.into());
        }
        if !self.nodes.contains_key(batch.get(key)) {
            if self.nodes.len() == MAX_NODES {
                self.nodes.retain(|_, node| !node.births.is_empty());
            }
            if self.nodes.len() == MAX_NODES {
                return Err(Rejection::TooManyAssets.into());
            }
            self.nodes.insert(batch.get(key).into(), Node::default());
        }
        let state = self.nodes.get_mut(batch.get(key)).expect("it was just put there");

        let mut declared = Birth::default();
        let known = state.births.get_mut(device).filter(|_| !is_birth);
        let birth = known.unwrap_or(&mut declared);
        let time =
            payload.timestamp.and_then(|ms| Clock::count(ms as f64)).unwrap_or(message.arrived);
        let mut reader = Reader {
            batch,
            vocabulary,
            asset,
            birth,
            declares: is_birth,
            unknown: 0,
            historical: 0,
            session: None,
        };
        reader.read(payload.metrics, NameRef::default(), time, 0)?;
        let Reader { unknown, historical, session, .. } = reader;
        batch.style = Style::Changes;

        if is_death {
            batch.entries.clear();
            // The will of an earlier session may come after the birth of the next.
            if !message.retain
                && (session.is_none() || state.session.is_none() || session == state.session)
            {
                let gone = state.births.keys().filter(|name| device.is_empty() && !name.is_empty());
                let gone: Vec<NameRef> = gone.map(|name| batch.join(key, name)).collect();
                batch.reset.extend(gone.into_iter().chain([asset]));
            }
            return Err(PassedOver::Offline.into());
        }
        if is_birth {
            let replaced = state.births.get(device);
            if replaced != Some(&declared) {
                let total =
                    self.metrics.saturating_sub(replaced.map_or(0, |birth| birth.len() + 1))
                        + declared.len()
                        + 1;
                if total > MAX_METRICS {
                    return Err(Rejection::TooManyTags.into());
                }
                batch.reset.extend(replaced.map(|_| asset));
                state.births.insert(device.into(), declared);
                (self.metrics, self.changed) = (total, true);
            }
            if device.is_empty() {
                self.changed |= state.session != session;
                (state.session, state.is_fresh) = (session, true);
            }
            state.is_unreadable = false;
            return Ok(());
        }

        state.is_unreadable |= unknown > 0;
        let now = message.arrived;
        let wants_birth = unknown > 0 || !state.is_fresh;
        if permissions.rebirth
            && wants_birth
            && !message.retain
            && now >= state.next_rebirth.max(self.next_rebirth)
        {
            (state.next_rebirth, self.next_rebirth) = (now + REBIRTH_PAUSE, now + REBIRTH_SPACING);
            state.is_fresh = true;
            self.rebirths.truncate(MAX_NODES);
            self.rebirths.push_back(rebirth(group, node, now));
        }
        if unknown > 0 {
            batch.flaw = batch.flaw.or(Some(Rejection::UnknownAlias));
        } else if historical > 0 && batch.entries.is_empty() {
            return Err(PassedOver::Historical.into());
        }
        Ok(())
    }

    pub fn unreadable(&self) -> impl Iterator<Item = &str> {
        self.nodes.iter().filter(|(_, node)| node.is_unreadable).map(|(name, _)| name.as_str())
    }
}

/// Decodes a payload, which Eclipse Tahu may have compressed into the body of another.
fn unpack(bytes: &[u8], limit: usize) -> Result<Payload, Rejection> {
    let decode = |bytes| Payload::decode(bytes).map_err(|_| Rejection::MalformedSparkplug);
    let payload = decode(Bytes::copy_from_slice(bytes))?;
    let (Some("SPBV1.0_COMPRESSED"), Some(body)) = (payload.uuid.as_deref(), &payload.body) else {
        return Ok(payload);
    };
    let inflater: Box<dyn Read> = if body.starts_with(b"\x1f\x8b") {
        Box::new(GzDecoder::new(&**body))
    } else {
        Box::new(ZlibDecoder::new(&**body))
    };
    let mut inner = Vec::new();
    match inflater.take((limit as u64).saturating_add(1)).read_to_end(&mut inner) {
        Ok(length) if length > limit => Err(Rejection::TooLarge),
        Ok(_) => decode(inner.into()),
        Err(_) => Err(Rejection::MalformedSparkplug),
    }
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
