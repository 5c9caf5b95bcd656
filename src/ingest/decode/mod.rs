//! From a message to its samples.
//!
//! The topic gives a route, which is worked out once. The payload is then a plain value, JSON,
//! Influx line protocol or Sparkplug B. Vendors' vocabulary is in the tables of `route` and
//! `vocabulary`.

mod influx;
mod members;
mod route;
mod rules;
mod senders;
mod senml;
mod siemens;
mod sparkplug;
mod vocabulary;
mod walk;

use std::borrow::Cow;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use self::members::Clock;
pub(crate) use self::members::is_plausible;
use self::route::{Dialect, Route, Router};
use self::rules::Rules;
use self::senders::Senders;
use self::siemens::Dictionaries;
use self::sparkplug::{Nodes, Permissions};
use self::vocabulary::{RECEIVER, Role, Vocabulary};
use self::walk::Walk;
use super::batch::{Batch, Style};
use super::settings::MAX_NAME_BYTES;
use super::text::json::{Document, Json};
use super::{InvalidSettings, Message, PassedOver, Rebirth, Rejection, Settings};

/// Memory for routes, which is enough for some 400,000 topics.
const MAX_ROUTES_BYTES: usize = 128 << 20;
/// A topic holds the names of an asset and of a tag.
const MAX_TOPIC_BYTES: usize = 2 * MAX_NAME_BYTES;

/// Why a message gives no samples.
#[derive(Debug, Clone, Copy, thiserror::Error)]
pub(super) enum Stop {
    #[error(transparent)]
    PassedOver(#[from] PassedOver),
    #[error(transparent)]
    Rejected(#[from] Rejection),
}

/// What the decoder has been told, and keeps across a restart.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Memory {
    nodes: Nodes,
    dictionaries: Dictionaries,
    senders: Senders,
    #[serde(skip)]
    changed: bool,
}

impl Memory {
    pub fn take_changed(&mut self) -> bool {
        let flags = [&mut self.changed, &mut self.nodes.changed, &mut self.senders.changed];
        flags.map(std::mem::take).contains(&true)
    }

    pub fn poll_rebirth(&mut self) -> Option<Rebirth> {
        self.nodes.rebirths.pop_front()
    }

    pub fn unreadable_nodes(&self) -> impl Iterator<Item = &str> {
        self.nodes.unreadable()
    }
}

pub(super) struct Decoder {
    pub memory: Memory,
    rules: Rules,
    router: Router,
    routes: HashMap<Box<str>, Route>,
    routes_bytes: usize,
    vocabulary: Vocabulary,
    permissions: Permissions,
    document: Document,
    roles: Vec<Role>,
}

impl Decoder {
    pub fn new(settings: &Settings, own_prefix: &str) -> Result<Self, InvalidSettings> {
        Ok(Self {
            memory: Memory::default(),
            rules: Rules::new(settings)?,
            router: Router::new(own_prefix),
            routes: HashMap::default(),
            routes_bytes: 0,
            vocabulary: Vocabulary::new(settings),
            permissions: Permissions {
                rebirth: settings.sparkplug_rebirth,
                payload_bytes: settings.max_payload_bytes,
            },
            document: Document::default(),
            roles: Vec::new(),
        })
    }

    /// Fills an empty batch.
    pub fn decode(&mut self, message: &Message<'_>, batch: &mut Batch) -> Result<(), Stop> {
        let Self {
            memory,
            rules,
            router,
            routes,
            routes_bytes,
            vocabulary,
            permissions,
            document,
            roles,
        } = self;
        let route = match routes.get(message.topic) {
            Some(route) => route,
            None if message.topic.len() > MAX_TOPIC_BYTES => {
                let passed_over = router.route(message.topic, rules).passed_over;
                return Err(passed_over.map_or(Rejection::NameTooLong.into(), Stop::from));
            }
            None => {
                *routes_bytes += size_of::<Route>() + 4 * message.topic.len();
                if *routes_bytes > MAX_ROUTES_BYTES {
                    (*routes, *routes_bytes) = (HashMap::default(), 0);
                }
                routes.entry(message.topic.into()).or_insert(router.route(message.topic, rules))
            }
        };
        route.passed_over.map_or(Ok(()), Err)?;
        if message.payload.len() > permissions.payload_bytes {
            return Err(Rejection::TooLarge.into());
        }
        let rule = route.mapping.map(|at| &rules.mappings[at]);

        if route.dialect == Dialect::Sparkplug {
            let mapped = route.is_mapped.then_some(&*route.record.asset);
            memory.nodes.decode(message, mapped, *permissions, vocabulary, batch)?;
        } else {
            let text = text_of(message.payload)?;
            let text = unwrap_json(&text);
            let is_whole = route.dialect == Dialect::Plain && route.record.tag.is_empty();
            batch.style = match route.dialect {
                Dialect::Changes | Dialect::Kepware => Style::Changes,
                Dialect::Radio | Dialect::AssetsAsKeys => Style::Record,
                _ if is_whole => Style::Record,
                _ => Style::Parts,
            };
            if !is_json(&text) {
                decode_text(&text, message, route, vocabulary, batch)?;
            } else if route.dialect == Dialect::SiemensDictionary {
                for topic in memory.dictionaries.learn(document.parse(&text)?)? {
                    let asset = batch.name(&router.route(&topic, rules).record.asset);
                    batch.reset.push(asset);
                    memory.changed = true;
                }
                return Err(PassedOver::Metadata.into());
            } else {
                let (inner, mut inner_document);
                let mut root = document.parse(&text)?;
                // ChirpStack 3 gives the decoded uplink as JSON within a string.
                if text.contains("\"objectJSON\":\"{")
                    && let Some(object) = root.get("objectJSON").and_then(Json::text)
                {
                    (inner, inner_document) = (object, Document::default());
                    root = inner_document.parse(&inner)?;
                }
                let mapping = rule.map(|rule| &rule.mapping);
                if senml::is_pack(root) && !mapping.is_some_and(|mapping| mapping.has_pointers()) {
                    senml::decode(root, message, route, vocabulary, batch);
                } else {
                    let zone = rule.and_then(|rule| rule.zone.as_ref()).or(rules.zone.as_ref());
                    let is_siemens = route.dialect == Dialect::Siemens;
                    let walk = Walk {
                        message,
                        route,
                        clock: Clock { arrived: message.arrived, zone, route },
                        batch,
                        vocabulary,
                        senders: &mut memory.senders,
                        dictionary: is_siemens
                            .then(|| memory.dictionaries.get(message.topic))
                            .flatten(),
                        roles,
                        excuse: None,
                    };
                    walk.run(root, mapping)?;
                }
            }
        }
        let found = batch.entries.len();
        rules.apply(rule, batch);
        if found > 0 && batch.entries.is_empty() {
            Err(PassedOver::Excluded.into())
        } else {
            Ok(())
        }
    }
}

/// A payload's text, without a byte-order mark or the rest of a C buffer.
fn text_of(payload: &[u8]) -> Result<Cow<'_, str>, Stop> {
    let start = payload.strip_prefix(b"\xef\xbb\xbf").unwrap_or(payload).trim_ascii();
    let is_json = matches!(start, [b'{', b'"' | b' ' | b'\r' | b'\n', ..] | [b'[', b'{', ..]);
    let end = memchr::memchr(0, start)
        .filter(|&end| is_json || end > 0 && start[end..].iter().all(|&b| b == 0));
    let bytes = start[..end.unwrap_or(start.len())].trim_ascii_end();
    if payload.trim_ascii().is_empty() {
        return Err(PassedOver::Empty.into());
    }
    let text = str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed);
    // Latin-1 has the signs for degrees, squares, cubes and micro; logs have colour codes.
    let is_sign = |byte: &u8| byte.is_ascii() || b"\xb0\xb2\xb3\xb5".contains(byte);
    let is_control = |byte: &u8| byte.is_ascii_control() && !b"\t\r\n\x1b".contains(byte);
    if !is_json
        && (bytes.iter().any(is_control)
            || matches!(text, Cow::Owned(_)) && !bytes.iter().all(is_sign))
    {
        return Err(Rejection::Binary.into());
    }
    Ok(text)
}

/// Takes the quotes off a value, or off JSON that was encoded twice.
fn unwrap_json(text: &str) -> Cow<'_, str> {
    let inner = text.starts_with('"').then(|| serde_json::from_str::<String>(text).ok());
    inner.flatten().map_or(text.into(), Cow::Owned)
}

/// Whether text starts as an object or an array, and not as a log line such as `[D][probe]`.
fn is_json(text: &str) -> bool {
    let inside = || text[1..].trim_start().bytes().next();
    text.starts_with('{')
        || text.starts_with('[') && !inside().is_some_and(|b| b.is_ascii_uppercase())
}

/// Decodes a plain value or Influx line protocol.
fn decode_text(
    text: &str,
    message: &Message<'_>,
    route: &Route,
    vocabulary: &mut Vocabulary,
    batch: &mut Batch,
) -> Result<(), Stop> {
    if text.contains('=') && influx::decode(text, message, route, vocabulary, batch) {
        return Ok(());
    }
    let (asset, tag) = (&route.scalar.asset, &route.scalar.tag);
    if !vocabulary.is_measurement(tag)
        || route.dialect == Dialect::Radio && RECEIVER.contains(&&**tag)
    {
        return Err(PassedOver::Metadata.into());
    }
    if batch.style == Style::Record {
        batch.style = Style::Parts;
    }
    let value = vocabulary.value(tag, text);
    let (asset, tag) = (batch.name(asset), batch.name(tag));
    batch.push(asset, tag, message.arrived, value);
    Ok(())
}

/// Whether a name is already one or more whole levels of `topic`.
fn is_in_topic(name: &str, topic: &str) -> bool {
    let mut starts = [0].into_iter().chain(topic.match_indices('/').map(|(at, _)| at + 1));
    starts.any(|start| {
        topic[start..].split_at_checked(name.len()).is_some_and(|(levels, rest)| {
            (rest.is_empty() || rest.starts_with('/')) && levels.eq_ignore_ascii_case(name)
        })
    })
}
