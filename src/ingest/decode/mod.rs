//! From a message to its samples.
//!
//! The topic gives a route, which is worked out once. The payload is then Sparkplug B, JSON, Influx
//! line protocol, pairs of keys and values, rows of numbers or a plain value. Vendors' vocabulary is
//! in the tables of `route` and `keys`.

mod clock;
mod context;
mod delimited;
mod habits;
mod influx;
mod keys;
mod members;
mod plain;
mod route;
mod rules;
mod senders;
mod senml;
mod siemens;
pub(super) mod sparkplug;
mod vocabulary;
mod walk;

use std::borrow::Cow;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use self::clock::Clock;
pub(crate) use self::clock::is_plausible;
use self::context::Context;
pub(super) use self::context::Stop;
use self::route::{Dialect, Route, Router};
use self::rules::Rules;
use self::senders::Senders;
use self::siemens::Dictionaries;
use self::sparkplug::{Nodes, Permissions};
use self::vocabulary::{Role, Vocabulary};
use self::walk::Walk;
use super::batch::{Batch, Style};
use super::settings::MAX_NAME_BYTES;
use super::text::json::{Document, Json};
use super::{InvalidSettings, Message, PassedOver, Rejection, Settings};

/// Memory for routes, which is enough for some 400,000 topics.
const MAX_ROUTES_BYTES: usize = 128 << 20;
/// A topic holds the names of an asset and of a tag.
const MAX_TOPIC_BYTES: usize = 2 * MAX_NAME_BYTES;

/// What the decoder has been told, and keeps across a restart.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Memory {
    pub nodes: Nodes,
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
        } else if route.dialect == Dialect::SiemensDictionary {
            let text = plain::text_of(message.payload)?;
            for topic in memory.dictionaries.learn(document.parse(&plain::unquote(&text))?)? {
                let asset = batch.name(&router.route(&topic, rules).record.asset);
                batch.reset.push(asset);
                memory.changed = true;
            }
            return Err(PassedOver::Metadata.into());
        } else {
            let is_whole = route.dialect == Dialect::Plain && route.record.tag.is_empty();
            batch.style = match route.dialect {
                Dialect::Changes | Dialect::Kepware => Style::Changes,
                Dialect::Radio | Dialect::AssetsAsKeys => Style::Record,
                _ if is_whole => Style::Record,
                _ => Style::Parts,
            };
            let clock = Clock {
                arrived: message.arrived,
                zone: rule.and_then(|rule| rule.zone.as_ref()).or(rules.zone.as_ref()),
                counts_from_boot: &route.habits.counts_from_boot,
            };
            let senders = &mut memory.senders;
            let mut context = Context { message, route, clock, batch, vocabulary, senders };
            let text = plain::text_of(message.payload)?;
            let is_lossy = matches!(text, Cow::Owned(_));
            let text = plain::unquote(&text);
            let json = if plain::is_json(&text) {
                Some(text)
            } else {
                plain::decode(&text, &mut context)?.map(Cow::Owned)
            };
            if let Some(text) = json {
                let (inner, mut inner_document);
                let mut root = document.parse(&text)?;
                // ChirpStack 3 gives the decoded uplink as JSON within a string.
                if text.contains("\"objectJSON\":\"{")
                    && let Some(object) = root.get("objectJSON").and_then(Json::text)
                {
                    (inner, inner_document) = (object, Document::default());
                    root = inner_document.parse(&inner)?;
                }
                let mapping = rule.map(|rule| &rule.mapping).filter(|m| m.has_pointers());
                if senml::is_pack(root) && mapping.is_none() {
                    senml::decode(root, &mut context);
                } else {
                    let is_siemens = route.dialect == Dialect::Siemens;
                    let dictionary = is_siemens.then(|| memory.dictionaries.get(message.topic));
                    Walk::new(context, dictionary.flatten(), roles, is_lossy).run(root, mapping)?;
                }
            }
        }
        let found = batch.entries.len();
        rules.apply(rule, batch);
        if rule.is_some() && route.dialect == Dialect::Sparkplug {
            memory.nodes.note_mapped(message.topic, batch);
        }
        if found > 0 && batch.entries.is_empty() {
            Err(PassedOver::Excluded.into())
        } else {
            Ok(())
        }
    }
}
