//! What the members of one JSON object are to each other: its time, its name, its value.

use jiff::tz::TimeZone;

use super::route::{Dialect, Route};
use super::vocabulary::{Quality, RECEIVER, Role, Vocabulary};
use crate::engine::Time;
use crate::ingest::text::json::{Json, Kind};
use crate::ingest::text::stamp::{self, Stamp};
use crate::ingest::text::{number, words};

/// Microseconds from 1970 to 2002 and to 2106. Earlier is a clock that was never set, or a count
/// since the device started.
const PLAUSIBLE: std::ops::Range<i64> = 1_009_843_200_000_000..4_294_967_296_000_000;
/// In seconds. A count that has grown into a plausible date is still this far from the present.
const SYNCHRONISED: f64 = 86_400.0;

/// Whether a message with this time would be believed.
pub(crate) fn is_plausible(time: Time) -> bool {
    PLAUSIBLE.contains(&time.micros())
}

/// Reads a message's times.
#[derive(Clone, Copy)]
pub(super) struct Clock<'a> {
    pub arrived: Time,
    pub zone: Option<&'a TimeZone>,
    pub route: &'a Route,
}

impl Clock<'_> {
    /// The time that a count since 1970 stands for, if it can be one.
    pub fn count(count: f64) -> Option<Time> {
        stamp::epoch(count).filter(|&time| is_plausible(time))
    }

    /// The time that a value gives, unless the arrival time is the better guess.
    pub fn read(&self, json: Json<'_>) -> Option<Time> {
        let text = json.text();
        if let Some(count) = json.number().or_else(|| number::exact(text.as_ref()?.as_bytes())) {
            return Self::count(count);
        }
        let stamp = Stamp::parse(&text?, None).filter(|stamp| stamp.timed)?;
        // Of the two meanings of an hour that comes twice, this picks the one nearer to the arrival.
        let recently = Time::from_micros(self.arrived.micros() - 1_800_000_000);
        let time = stamp.instant().or_else(|| Some(stamp.in_zone(self.zone?, Some(recently))));
        time.filter(|&time| is_plausible(time))
    }

    /// Like `read`, for a key that is surely a time. Milliseconds since a device started look like
    /// seconds since 1970 after 13 days, so a topic that has sent such counts stays suspect.
    fn read_stated(&self, json: Json<'_>) -> Option<Time> {
        let (time, suspect) = (self.read(json), &self.route.counts_from_boot);
        match (json.number(), time) {
            (Some(1e6..4.3e9), None) => suspect.set(true),
            (Some(..4.3e9), Some(time)) if suspect.get() => {
                suspect.set(time.seconds_since(self.arrived).abs() > SYNCHRONISED);
                return (!suspect.get()).then_some(time);
            }
            _ => {}
        }
        time
    }
}

/// The members of an object that are more than measurements.
#[derive(Default)]
pub(super) struct Members<'a> {
    pub time: Option<(u8, Time)>,
    /// An array of times, for arrays of values beside it.
    pub times: Option<Json<'a>>,
    pub value: Option<(Role, Json<'a>)>,
    pub name: Option<(u8, Json<'a>)>,
    pub device: Option<(u8, Json<'a>)>,
    pub quality: Option<(Quality, Json<'a>)>,
    pub labels: Option<Json<'a>>,
    pub kind: Option<Json<'a>>,
    /// How many are measurements or groups of them.
    pub plain: usize,
    /// Whether one of those is a `t`.
    pub has_t: bool,
    pub has_envelope: bool,
    pub has_fields: bool,
    pub has_radio: bool,
}

impl<'a> Members<'a> {
    /// Sorts out an object's members, and adds each one's role here to `roles`.
    #[inline]
    pub fn of(
        object: Json<'a>,
        vocabulary: &mut Vocabulary,
        clock: &Clock<'_>,
        roles: &mut Vec<Role>,
    ) -> Self {
        let mut members = Self::default();
        for child in object.children() {
            let key = child.key();
            let role = match vocabulary.role(&key) {
                Role::Plain if clock.route.dialect != Dialect::Radio => Role::Plain,
                Role::Plain if RECEIVER.contains(&&*key) => Role::Housekeeping,
                role => members.note(child, role, vocabulary, clock),
            };
            let counts = || child.kind() != Kind::Text || value(child).is_some();
            members.plain += usize::from(role == Role::Plain && counts());
            roles.push(role);
        }
        members
    }

    /// Notes a member, and gives the role that its key and its value together give it.
    fn note(
        &mut self,
        child: Json<'a>,
        role: Role,
        vocabulary: &mut Vocabulary,
        clock: &Clock<'_>,
    ) -> Role {
        let holds_objects =
            child.kind() == Kind::Object || child.children().any(Json::is_container);
        match role {
            Role::Time(_) if child.kind() == Kind::Array => self.times = Some(child),
            Role::Time(rank) => keep_best(&mut self.time, rank, clock.read_stated(child)),
            Role::TimeOrPlain | Role::MomentOrPlain => match clock.read(child) {
                Some(time) if role == Role::TimeOrPlain => {
                    keep_best(&mut self.time, u8::MAX, Some(time))
                }
                Some(_) => {}
                None => {
                    self.has_t |= role == Role::TimeOrPlain;
                    return Role::Plain;
                }
            },
            Role::Device(rank) if child.is_container() => {
                let inner = self.note_inner(child, vocabulary, clock);
                keep_best(&mut self.device, rank, inner);
                return Role::Plain;
            }
            Role::About => {
                self.note_inner(child, vocabulary, clock);
            }
            Role::Device(_) | Role::Name { .. }
                if child.is_container()
                    || matches!(child.kind(), Kind::Bool(_))
                    || child.text().is_some_and(|text| number::state(&text).is_some()) =>
            {
                return Role::Plain;
            }
            Role::Device(rank) => keep_best(&mut self.device, rank, child.name().map(|_| child)),
            Role::Name { rank, .. } => keep_best(&mut self.name, rank, child.name().map(|_| child)),
            Role::Quality(quality) => {
                if self.quality.is_none_or(|(known, json)| is_good(known, json)) {
                    self.quality = Some((quality, child));
                }
            }
            Role::Envelope | Role::Fields if holds_objects => {
                self.has_envelope = true;
                self.has_fields |= role == Role::Fields;
            }
            Role::Wrapper if holds_objects => self.plain += 1,
            Role::Envelope | Role::Wrapper | Role::Fields
                if child.key().len() == 1 || child.is_container() =>
            {
                return Role::Plain;
            }
            Role::Envelope | Role::Wrapper | Role::Fields | Role::ValueOrPlain => {
                self.value.get_or_insert((Role::ValueOrPlain, child));
                return Role::ValueOrPlain;
            }
            Role::Value => self.value = Some((role, child)),
            Role::Labels => self.labels = Some(child),
            Role::Kind => self.kind = Some(child),
            Role::Radio => self.has_radio = true,
            Role::Errors if child.kind() != Kind::Object => return Role::Plain,
            Role::Plain | Role::Errors | Role::Attribute | Role::Packed | Role::Housekeeping => {}
        }
        role
    }

    /// Takes the time and the sender from an object about the message, and gives its name.
    fn note_inner(
        &mut self,
        object: Json<'a>,
        vocabulary: &mut Vocabulary,
        clock: &Clock<'_>,
    ) -> Option<Json<'a>> {
        let mut name = None;
        for child in object.children().filter(|child| child.name().is_some()) {
            match vocabulary.role(&child.key()) {
                Role::Time(rank) => keep_best(&mut self.time, rank, clock.read(child)),
                Role::Device(rank) => keep_best(&mut self.device, rank, Some(child)),
                Role::Name { rank, .. } => keep_best(&mut name, rank, Some(child)),
                _ => {}
            }
        }
        name.map(|(_, name)| name)
    }

    /// Whether the object is one sample, with what else it holds describing that sample.
    pub fn is_sample(&self) -> bool {
        match (self.value, self.quality) {
            _ if self.has_envelope || self.times.is_some() => false,
            (Some((Role::Value, _)), _) => true,
            (Some(_), quality) => self.plain == usize::from(self.has_t && quality.is_some()),
            // A value that could not be read leaves only its bad quality.
            (None, Some((Quality::Error, _))) => self.plain == 0 && self.name.is_some(),
            (None, Some((Quality::Code | Quality::Http | Quality::Siemens, _))) => self.plain == 0,
            (None, _) => false,
        }
    }
}

fn keep_best<T>(best: &mut Option<(u8, T)>, rank: u8, found: Option<T>) {
    if let Some(found) = found
        && best.as_ref().is_none_or(|(known, _)| rank < *known)
    {
        *best = Some((rank, found));
    }
}

/// The number that a JSON value stands for.
#[inline]
pub(super) fn value(json: Json<'_>) -> Option<f64> {
    match json.kind() {
        Kind::Number(number) => Some(number),
        Kind::Bool(on) => Some(f64::from(on)),
        Kind::Text => number::scalar(&json.text()?),
        Kind::Null | Kind::Array | Kind::Object => None,
    }
}

/// The lowest OPC UA status code that is uncertain or bad.
pub(super) const UNCERTAIN: f64 = (1 << 30) as f64;

/// Whether a quality vouches for its value.
pub(super) fn is_good(quality: Quality, json: Json<'_>) -> bool {
    let code = match (json.kind(), json.text()) {
        (Kind::Bool(on), _) => return on != (quality == Quality::Error),
        (Kind::Object, _) => {
            let parts = ["Code", "Symbol", "code", "symbol"].map(|key| json.get(key));
            return parts.into_iter().flatten().all(|part| is_good(Quality::Code, part));
        }
        (Kind::Number(code), _) => code,
        (_, Some(text)) => match number::exact(text.as_bytes()) {
            Some(code) => code,
            None => return words::is_good_quality(&text),
        },
        _ => return true,
    };
    match quality {
        Quality::Classic | Quality::ClassicOrPlain => words::is_good_quality_code(code),
        Quality::Siemens => code >= 2.0,
        Quality::Code | Quality::Status => (0.0..UNCERTAIN).contains(&code),
        Quality::Http => code == 0.0 || (200.0..300.0).contains(&code),
        Quality::Error => code == 0.0,
    }
}
