//! Finds the samples in JSON of any shape.
//!
//! An object with a value is one sample, named by its id, its key or the topic. Any other object
//! is a record of tags, unless it has an envelope, which then holds them all. The innermost time
//! wins.

mod identity;
mod list;
mod pointers;
mod record;
mod sample;

use super::context::{Context, Stop};
use super::members::{self, Members};
use super::route::{Dialect, Route};
use super::siemens::Dictionary;
use super::vocabulary::Role;
use crate::engine::Time;
use crate::ingest::batch::{NameRef, Style};
use crate::ingest::text::json::{Json, Kind};
use crate::ingest::text::words::Words;
use crate::ingest::{Mapping, PassedOver, Presence, Rejection};

/// What a kind of message is for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    /// It carries measurements.
    Data,
    /// It carries all values of a sender that may also send changes.
    Keyframe,
    Changes,
    /// It says that a sender with no changes is there.
    KeepAlive,
    Metadata,
    Command,
}

/// Kinds of OPC UA and Shelly message. Their other kinds carry no measurements.
const KINDS: &[(&str, Purpose)] = &[
    ("ua-data", Purpose::Data),
    ("ua-keyframe", Purpose::Keyframe),
    ("ua-deltaframe", Purpose::Changes),
    ("ua-keepalive", Purpose::KeepAlive),
    ("NotifyStatus", Purpose::Data),
    ("NotifyFullStatus", Purpose::Data),
];
/// First words that make a method or a command a request, as in `setValue` or `Switch.Set`.
const REQUESTS: &[&str] = &["set", "write"];

impl Purpose {
    fn of_object(members: &Members<'_>) -> Option<Self> {
        let kind = members.kind?.text()?;
        if let Some(&(_, purpose)) = KINDS.iter().find(|(name, _)| *name == kind) {
            return Some(purpose);
        } else if kind.starts_with("ua-") || kind.starts_with("Notify") {
            return Some(Self::Metadata);
        }
        let verb = Words::of(kind.rsplit('.').next().unwrap_or(&kind));
        // A bare `set` sets all that stands beside it. `SET_SPEED` takes one value or a group of
        // parameters, so beside several values it is the last command in a machine's report.
        let has_group = members.has_envelope || members.has_wrapper;
        let is_report = !verb.is(REQUESTS) && members.plain > 1 && !has_group;
        (verb.begins_in(REQUESTS) && !is_report).then_some(Self::Command)
    }
}

pub(super) struct Walk<'a> {
    context: Context<'a>,
    dictionary: Option<&'a Dictionary>,
    /// The roles of the members of the objects that are open.
    roles: &'a mut Vec<Role>,
    /// Whether bytes that are not UTF-8 were replaced, so that different keys may read the same.
    is_lossy: bool,
    /// Why there may be no samples.
    excuse: Option<Stop>,
}

/// What a value inherits from those around it.
#[derive(Clone, Copy, Default)]
struct Scope {
    asset: NameRef,
    /// The start of its tag's name.
    path: NameRef,
    /// The end of its tag's name, which tells it from a series that is otherwise named the same.
    suffix: NameRef,
    time: Time,
    is_bad: bool,
    /// Whether a key has added to the path.
    nested: bool,
    /// Whether it is an item of an array.
    in_list: bool,
    /// Whether it is one of several objects of the same moment.
    listed: bool,
    /// Whether a sender's identity has been added to the asset.
    identified: bool,
    /// Whether the asset is settled, or the time, so that the payload has no further say.
    asset_fixed: bool,
    time_fixed: bool,
}

impl<'a> Walk<'a> {
    pub fn new(
        context: Context<'a>,
        dictionary: Option<&'a Dictionary>,
        roles: &'a mut Vec<Role>,
        is_lossy: bool,
    ) -> Self {
        Self { context, dictionary, roles, is_lossy, excuse: None }
    }

    /// Adds the samples of a whole payload to the batch, by the pointers of `mapping` if given.
    pub fn run(mut self, root: Json<'_>, mapping: Option<&Mapping>) -> Result<(), Stop> {
        let Route { record, dialect, is_mapped, .. } = self.context.route;
        let mut scope = Scope {
            asset: self.context.batch.name(&record.asset),
            path: self.context.batch.name(&record.tag),
            time: self.context.message.arrived,
            asset_fixed: *is_mapped,
            ..Scope::default()
        };
        if *dialect == Dialect::AssetsAsKeys && root.kind() == Kind::Object {
            for device in root.children() {
                scope.asset = self.context.batch.name(&device.key());
                self.any(device, Scope { asset_fixed: true, ..scope });
            }
        } else if let Some(mapping) = mapping {
            // Pointers that miss an array apply to each of its rows.
            if let Err(unmatched) = self.mapped(root, mapping, scope) {
                root.children().next().filter(|_| root.kind() == Kind::Array).ok_or(unmatched)?;
                root.children().try_for_each(|row| self.mapped(row, mapping, scope))?;
            }
        } else {
            self.any(root, scope);
        }
        match self.excuse {
            Some(excuse) if self.context.batch.samples().next().is_none() => Err(excuse),
            _ => Ok(()),
        }
    }

    #[inline]
    fn nest(&mut self, scope: Scope, key: &str) -> Scope {
        let path = self.context.batch.join(scope.path, key);
        let nested = scope.nested || !key.is_empty();
        Scope { path, nested, listed: false, in_list: false, ..scope }
    }

    #[inline]
    fn any(&mut self, json: Json<'_>, scope: Scope) {
        match json.kind() {
            Kind::Object => self.object(json, scope),
            Kind::Array => self.array(json, scope),
            Kind::Text => {
                let Context { vocabulary, batch, .. } = &self.context;
                let value =
                    vocabulary.value(batch.get(scope.path), &json.text().unwrap_or_default());
                self.push(scope, value);
            }
            _ => self.push(scope, members::value(json)),
        }
    }

    #[inline(always)]
    fn push(&mut self, scope: Scope, value: Option<f64>) {
        let Context { batch, route, .. } = &mut self.context;
        let mut tag =
            if scope.path.is_empty() { batch.name(&route.scalar.tag) } else { scope.path };
        if !scope.suffix.is_empty() {
            tag = batch.join_stored(tag, scope.suffix);
        }
        batch.has_bad_quality |= scope.is_bad;
        batch.push(scope.asset, tag, scope.time, value.filter(|_| !scope.is_bad));
    }

    /// Sorts out an object's members, and adds their roles to those that are open.
    #[inline]
    fn members<'j>(&mut self, object: Json<'j>) -> Members<'j> {
        let Context { vocabulary, clock, route, .. } = &mut self.context;
        Members::of(object, vocabulary, clock, route.dialect == Dialect::Radio, self.roles)
    }

    /// The same, for an object that is only looked at.
    fn glance<'j>(&mut self, object: Json<'j>) -> Members<'j> {
        let base = self.roles.len();
        let members = self.members(object);
        self.roles.truncate(base);
        members
    }

    fn object(&mut self, object: Json<'_>, mut outer: Scope) {
        let base = self.roles.len();
        let mut members = self.members(object);
        let purpose = Purpose::of_object(&members);
        let sends_changes = &self.context.route.habits.sends_changes;
        if matches!(purpose, Some(Purpose::Changes | Purpose::KeepAlive)) {
            sends_changes.set(true);
        }
        if matches!(purpose, Some(Purpose::Changes | Purpose::Keyframe)) && sends_changes.get() {
            self.context.batch.style = Style::Changes;
            self.context.batch.restates |= purpose == Some(Purpose::Keyframe);
        }
        match purpose {
            Some(Purpose::KeepAlive) => {
                let asset = self.enter(object, &members, outer).asset;
                self.context.batch.presence.push((asset, Presence::Alive));
                self.excuse = Some(PassedOver::Metadata.into());
            }
            Some(Purpose::Metadata) => self.excuse = Some(PassedOver::Metadata.into()),
            Some(Purpose::Command) => self.excuse = Some(PassedOver::Command.into()),
            _ if members.has_radio && !members.has_envelope => {
                self.excuse = Some(Rejection::Undecoded.into());
            }
            _ => {
                members.has_envelope |= purpose.is_some();
                self.find_value(object, base, &mut members, outer);
                if outer.in_list {
                    outer = self.apply_labels(object, base, &mut members, outer);
                }
                if members.is_sample() {
                    self.sample(object, base, &members, outer);
                } else {
                    self.record(object, base, &members, outer);
                }
            }
        }
        self.roles.truncate(base);
    }
}

/// Splits Kepware's `channel.device.tag` before the tag, which may lie in groups.
fn split_item(id: &str) -> (&str, &str) {
    let dots = id.bytes().enumerate().filter(|&(_, byte)| byte == b'.');
    dots.take(2).last().map_or(("", id), |(at, _)| (&id[..at], &id[at + 1..]))
}
