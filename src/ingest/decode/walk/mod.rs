//! Finds the samples in JSON of any shape.
//!
//! An object with a value is one sample, named by its id, its key or the topic. Any other object
//! is a record of tags, unless it has an envelope, which then holds them all. The innermost time
//! wins.

mod identity;
mod pointers;

use std::borrow::Cow;

use super::members::{self, Clock, Members, UNCERTAIN, is_good};
use super::route::{Dialect, Route};
use super::senders::Senders;
use super::siemens::Dictionary;
use super::vocabulary::{Quality, Role, Vocabulary};
use super::{Stop, is_in_topic};
use crate::engine::Time;
use crate::ingest::batch::{Batch, NameRef, Style};
use crate::ingest::text::json::{Json, Kind};
use crate::ingest::{Mapping, Message, PassedOver, Rejection};

/// The most items of an array that are tags, such as phases or axes. More are a waveform.
const MAX_CHANNELS: usize = 16;
/// The kinds of OPC UA and Shelly message that carry measurements.
const KINDS_WITH_DATA: &[&str] =
    &["ua-data", "ua-keyframe", "ua-deltaframe", "NotifyStatus", "NotifyFullStatus"];

/// Keys that tell samples apart where nothing else does.
const LESSER_NAMES: &[&str] = &["label", "channel", "address", "register", "type", "kind"];

pub(super) struct Walk<'a> {
    pub message: &'a Message<'a>,
    pub route: &'a Route,
    pub clock: Clock<'a>,
    pub batch: &'a mut Batch,
    pub vocabulary: &'a mut Vocabulary,
    pub senders: &'a mut Senders,
    pub dictionary: Option<&'a Dictionary>,
    /// The roles of the members of the objects that are open.
    pub roles: &'a mut Vec<Role>,
    /// Why there may be no samples.
    pub excuse: Option<Stop>,
}

/// What a value inherits from those around it.
#[derive(Clone, Copy)]
struct Scope {
    asset: NameRef,
    /// The start of its tag's name.
    path: NameRef,
    time: Time,
    good: bool,
    /// Whether a key has added to the path.
    nested: bool,
    /// Whether it is one of several objects of the same moment.
    listed: bool,
    /// Whether the asset is settled, or the time, so that the payload has no further say.
    asset_fixed: bool,
    time_fixed: bool,
}

impl Walk<'_> {
    /// Adds the samples of a whole payload to the batch.
    pub fn run(mut self, root: Json<'_>, mapping: Option<&Mapping>) -> Result<(), Stop> {
        let Route { record, dialect, is_mapped, .. } = self.route;
        let mut scope = Scope {
            asset: self.batch.name(&record.asset),
            path: self.batch.name(&record.tag),
            time: self.message.arrived,
            good: true,
            nested: false,
            listed: false,
            asset_fixed: *is_mapped,
            time_fixed: false,
        };
        if *dialect == Dialect::AssetsAsKeys && root.kind() == Kind::Object {
            for device in root.children() {
                scope.asset = self.batch.name(&device.key());
                self.any(device, Scope { asset_fixed: true, ..scope });
            }
        } else if let Some(mapping) = mapping.filter(|mapping| mapping.has_pointers()) {
            // Pointers that miss an array apply to each of its rows.
            if let Err(unmatched) = self.mapped(root, mapping, scope) {
                root.children().next().filter(|_| root.kind() == Kind::Array).ok_or(unmatched)?;
                root.children().try_for_each(|row| self.mapped(row, mapping, scope))?;
            }
        } else {
            self.any(root, scope);
        }
        match self.excuse {
            Some(excuse) if self.batch.samples().next().is_none() => Err(excuse),
            _ => Ok(()),
        }
    }

    fn nest(&mut self, scope: Scope, key: &str) -> Scope {
        let path = self.batch.join(scope.path, key);
        Scope { path, nested: scope.nested || !key.is_empty(), listed: false, ..scope }
    }

    #[inline]
    fn any(&mut self, json: Json<'_>, scope: Scope) {
        match json.kind() {
            Kind::Object => self.object(json, scope),
            Kind::Array => self.array(json, scope),
            Kind::Text => {
                let text = json.text().unwrap_or_default();
                self.push(scope, self.vocabulary.value(self.batch.get(scope.path), &text));
            }
            _ => self.push(scope, members::value(json)),
        }
    }

    #[inline]
    fn push(&mut self, scope: Scope, value: Option<f64>) {
        let tag = if scope.path.is_empty() {
            self.batch.name(&self.route.scalar.tag)
        } else {
            scope.path
        };
        self.batch.push(scope.asset, tag, scope.time, value.filter(|_| scope.good));
    }

    fn array(&mut self, array: Json<'_>, scope: Scope) {
        let is_short = array.children().nth(MAX_CHANNELS).is_none();
        let mut moments = array.children().map(|item| self.own_time(item));
        let (first, second) = (moments.next().flatten(), moments.next());
        let listed = second == Some(first);
        for (index, item) in array.children().enumerate() {
            let mut pair = item.children().filter(|_| item.kind() == Kind::Array);
            if let (Some(time), Some(value), None) = (pair.next(), pair.next(), pair.next())
                && let Some(time) = self.clock.read(time)
            {
                self.any(value, Scope { time, ..scope });
            } else if item.kind() == Kind::Object
                && (!scope.nested || first.is_some() || self.has_name(item))
            {
                self.object(item, Scope { listed, ..scope });
            } else if is_short {
                let inner = self.nest(scope, &index.to_string());
                self.any(item, inner);
            }
        }
    }

    fn own_time(&mut self, item: Json<'_>) -> Option<Time> {
        Members::of(item, self.vocabulary, &self.clock, &mut Vec::new()).time.map(|(_, time)| time)
    }

    fn has_name(&mut self, item: Json<'_>) -> bool {
        let mut named = item.children().filter(|child| child.name().is_some());
        named.any(|child| {
            matches!(self.vocabulary.role(&child.key()), Role::Name { .. } | Role::Device(_))
        })
    }

    fn object(&mut self, object: Json<'_>, outer: Scope) {
        let base = self.roles.len();
        let mut members = Members::of(object, self.vocabulary, &self.clock, self.roles);
        let kind = members.kind.and_then(Json::text).unwrap_or_default();
        let is_protocol = kind.starts_with("ua-") || kind.starts_with("Notify");
        if is_protocol && !KINDS_WITH_DATA.contains(&&*kind) {
            self.excuse = Some(PassedOver::Metadata.into());
        } else if members.has_radio && !members.has_envelope {
            self.excuse = Some(Rejection::Undecoded.into());
        } else {
            // `{"flow": 3}` on `pump/flow` is that topic's value.
            let tag = &self.route.scalar.tag;
            if members.plain == 1
                && members.value.is_none()
                && !outer.nested
                && !self.route.is_mapped
            {
                let own = object
                    .children()
                    .zip(&mut self.roles[base..])
                    .find(|(child, _)| child.key() == *tag);
                if let Some((child, role @ Role::Plain)) =
                    own.filter(|(child, _)| !child.is_container())
                {
                    (*role, members.plain, members.value) =
                        (Role::Value, 0, Some((Role::Value, child)));
                }
            }
            members.has_envelope |= is_protocol;
            if members.is_sample() {
                self.sample(object, base, &members, outer);
            } else {
                self.record(object, base, &members, outer);
            }
        }
        self.roles.truncate(base);
    }

    fn sample(&mut self, object: Json<'_>, base: usize, members: &Members<'_>, mut outer: Scope) {
        let Route { scalar, is_shared, is_machine, .. } = self.route;
        let mut name = members
            .name
            .and_then(|(_, json)| json.name())
            .filter(|_| !outer.nested || outer.listed);
        if name.is_none() && !outer.nested && (outer.listed || *is_shared) {
            name = LESSER_NAMES.iter().find_map(|key| object.get(key)?.name());
        }
        let is_alone = members.plain <= usize::from(members.has_t);
        let is_topics =
            |name: &Cow<'_, str>| !outer.listed && is_in_topic(name, self.message.topic);
        if !outer.nested && !outer.asset_fixed && is_alone && name.as_ref().is_none_or(is_topics) {
            // The topic's last level names it, unless that level is the machine or says nothing.
            if *is_machine || *is_shared && members.device.is_some() {
                outer.path = self.batch.name("value");
            } else {
                (outer.asset, outer.path) =
                    (self.batch.name(&scalar.asset), self.batch.name(&scalar.tag));
            }
            if !self.vocabulary.is_measurement(&scalar.tag) {
                self.excuse = Some(PassedOver::Metadata.into());
                return;
            }
            name = None;
        }
        let scope = self.enter(object, members, outer);
        let mut inner = Scope { nested: true, listed: false, ..scope };
        inner.good &= members.quality.is_none_or(|(quality, json)| is_good(quality, json));
        if let Some(name) = &name {
            let name =
                self.dictionary.and_then(|names| names.get(&**name)).map_or(&**name, |name| name);
            let is_kepware = name.contains('.') && !name.contains('=') && object.get("v").is_some();
            let (device, tag) = if is_kepware { split_item(name) } else { ("", name) };
            if !self.vocabulary.is_measurement(tag)
                || is_kepware && name.split('.').any(|part| part.starts_with('_'))
            {
                return;
            }
            (inner.asset, inner.path) =
                (self.batch.join(inner.asset, device), self.batch.join(inner.path, tag));
            if is_kepware || self.route.dialect == Dialect::Siemens {
                self.batch.style = Style::Changes;
            }
        } else if !is_alone && inner.path.is_empty() {
            inner.path =
                self.batch.name(&members.value.map(|(_, json)| json.key()).unwrap_or_default());
        }
        if is_alone && self.batch.style == Style::Record && (!outer.nested || name.is_some()) {
            self.batch.style = Style::Parts;
        }
        match members.value {
            Some((_, value)) => self.any(value, inner),
            None => self.push(inner, None),
        }
        for (index, child) in object.children().enumerate().filter(|_| !is_alone) {
            if self.roles[base + index] == Role::Plain {
                let beside = self.nest(if name.is_some() { inner } else { scope }, &child.key());
                self.any(child, beside);
            }
        }
    }

    fn record(&mut self, object: Json<'_>, base: usize, members: &Members<'_>, outer: Scope) {
        let mut scope = self.enter(object, members, outer);
        let name = members.name.and_then(|(_, json)| json.name());
        if members.has_fields {
            let labels = members.labels.into_iter().flat_map(Json::children);
            let labels = labels.filter_map(|label| Some((label.key(), label.name()?)));
            let series =
                super::influx::Series { topic: self.message.topic, fixed: scope.asset_fixed };
            let measurement = name.unwrap_or_default();
            let good;
            (scope.asset, scope.path, good) =
                series.names(self.batch, scope.asset, scope.path, &measurement, labels.collect());
            scope = Scope { asset_fixed: true, good: scope.good && good, ..scope };
        } else if let Some(name) =
            name.filter(|_| outer.nested && outer.listed && members.device.is_none())
        {
            scope.path = self.batch.join(scope.path, &name);
        }
        // A quality speaks for a whole record only where it cannot be a measurement of its own.
        let verdict = members.quality.filter(|&(quality, json)| match (quality, json.number()) {
            (Quality::Classic, Some(code)) => code == 192.0,
            (Quality::Classic, None) => json.key().eq_ignore_ascii_case("quality"),
            (Quality::Status | Quality::Code, code) => {
                code >= Some(UNCERTAIN) || json.get("Code").is_some()
            }
            _ => false,
        });
        scope.good &= verdict.is_none_or(|(quality, json)| is_good(quality, json));
        scope.listed = false;

        for (index, child) in object.children().enumerate() {
            let is_plain = match self.roles[base + index] {
                Role::Envelope | Role::Fields => {
                    self.any(child, Scope { nested: scope.nested || members.has_fields, ..scope });
                    false
                }
                Role::Errors => {
                    for failed in child.children() {
                        let inner = self.nest(scope, &failed.key());
                        self.push(inner, None);
                    }
                    false
                }
                _ if members.has_envelope => false,
                Role::Wrapper | Role::Labels => {
                    let is_list_of_words = child.children().all(|item| item.kind() == Kind::Text);
                    if child.kind() == Kind::Object || !is_list_of_words {
                        self.any(child, scope);
                    }
                    false
                }
                Role::Packed => {
                    self.excuse = Some(Rejection::Packed.into());
                    false
                }
                Role::Plain | Role::Value | Role::ValueOrPlain | Role::Attribute => true,
                Role::Name { is_id, .. } => !is_id && child.kind() != Kind::Text,
                Role::Quality(Quality::Code | Quality::Http | Quality::Siemens) => false,
                Role::Quality(_) => verdict.is_none(),
                _ => false,
            };
            if is_plain {
                let key = child.key();
                let is_item = self.route.dialect == Dialect::Kepware && !scope.nested;
                let (device, tag) = if is_item { split_item(&key) } else { ("", &*key) };
                let inner =
                    Scope { asset: self.batch.join(scope.asset, device), ..self.nest(scope, tag) };
                match members.times {
                    Some(times) if child.kind() == Kind::Array => self.series(times, child, inner),
                    _ => self.any(child, inner),
                }
            }
        }
    }

    /// Adds an array of values that goes with an array of times.
    fn series(&mut self, times: Json<'_>, values: Json<'_>, scope: Scope) {
        for (time, value) in times.children().zip(values.children()) {
            let time = self.clock.read(time).unwrap_or(scope.time);
            self.push(Scope { time, ..scope }, members::value(value));
        }
    }
}

/// Splits Kepware's `channel.device.tag` before the tag, which may lie in groups.
fn split_item(id: &str) -> (&str, &str) {
    id.match_indices('.').take(2).last().map_or(("", id), |(at, _)| (&id[..at], &id[at + 1..]))
}
