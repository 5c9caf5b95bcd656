//! The JSON that the service publishes.

use std::fmt;

use bytes::{BufMut, Bytes, BytesMut};
use serde::{Serialize, Serializer};
use xxhash_rust::xxh64::Xxh64;

use super::outbox::Outbox;
use super::topics::Kind;
use crate::config::Output;
use crate::engine::{AlarmState, Anomaly, Name, Outage, Priority, Reading, Time, Verdict};
use crate::mqtt::Publication;
use crate::service::status::telemetry::{Dropped, Telemetry};

/// Messages are carved from blocks of this size, so that most need no allocation.
const BLOCK_BYTES: usize = 32 << 10;
/// The most assets that an outage's notice names: some 40 KB, which any broker takes.
const OUTAGE_NAMES: usize = 1_000;

/// A hash of what an output is about, the same each time that it is published.
#[derive(Clone, Copy)]
struct Id(u64);

impl Id {
    fn of_reading(reading: &Reading<'_>) -> Self {
        let mut hash = Xxh64::new(reading.time.micros() as u64);
        hash.update(reading.asset.as_bytes());
        // Fast sensors stamp whole seconds, so the time alone does not tell readings apart.
        for value in reading.values.iter().filter(|value| !value.is_nan()) {
            hash.update(&value.to_le_bytes());
        }
        Self(hash.digest())
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[derive(Serialize)]
struct Identified<'a, T> {
    id: Id,
    #[serde(flatten)]
    body: &'a T,
}

#[derive(Serialize)]
struct Score<'a> {
    id: Id,
    asset: &'a str,
    time: Time,
    score: Option<f32>,
    severity: f32,
    anomaly: bool,
    alarm: bool,
    sensor_fault: bool,
    drift: bool,
    priority: Option<Priority>,
    wear: f32,
    cause: Option<&'a Name>,
}

/// Turns what happens into messages in the outbox.
pub struct Outputs {
    pub outbox: Outbox,
    settings: Output,
    instance: Name,
    /// See [`origin`](super::broker::sweep::origin).
    origin: Option<String>,
    topics: BytesMut,
    payloads: BytesMut,
    json: Vec<u8>,
    telemetry: Telemetry,
}

impl Outputs {
    pub fn new(
        settings: Output,
        instance: Name,
        origin: Option<String>,
        telemetry: Telemetry,
    ) -> Self {
        let (topics, payloads, json) = Default::default();
        let outbox = Outbox::new(&settings.prefix, telemetry.clone());
        Self { outbox, settings, instance, origin, topics, payloads, json, telemetry }
    }

    pub fn prefix(&self) -> &str {
        &self.settings.prefix
    }

    pub fn instance(&self) -> &Name {
        &self.instance
    }

    /// Publishes a reading's score if that is asked for, at QoS 1 if the reading is `assured`.
    pub fn score(&mut self, reading: &Reading<'_>, verdict: &Verdict, assured: bool) {
        if !self.settings.scores || self.sheds(reading.asset, assured) {
            return;
        }
        let &Verdict {
            score,
            severity,
            anomaly,
            alarm,
            sensor_fault,
            drift,
            priority,
            wear,
            ref cause,
            ..
        } = verdict;
        let &Reading { asset, time, .. } = reading;
        let (id, cause) = (Id::of_reading(reading), cause.as_ref());
        let body = Score {
            id,
            asset,
            time,
            score,
            severity,
            anomaly,
            alarm,
            sensor_fault,
            drift,
            priority,
            wear,
            cause,
        };
        let message = self.message(Kind::Score, asset, &body);
        self.outbox.push(Publication { confirm: assured, ..message }, None);
    }

    pub fn anomaly(&mut self, reading: &Reading<'_>, anomaly: &Anomaly, assured: bool) {
        if !self.sheds(reading.asset, assured) {
            let body = Identified { id: Id::of_reading(reading), body: anomaly };
            let message = self.message(Kind::Anomaly, &anomaly.asset, &body);
            self.outbox.push(message, None);
        }
    }

    /// Publishes an asset's alarms once the store has written the batch `after`.
    pub fn alarms(&mut self, state: &AlarmState, after: u64) {
        // The id is a hash of the rest of the object, so it is put in once that is written.
        self.write_json(state);
        let id = Id(xxhash_rust::xxh64::xxh64(&self.json, 0));
        self.json.splice(1..1, format!("\"id\":\"{id}\",").into_bytes());
        let message = self.message_of_json(Kind::Alarm, &state.asset);
        self.outbox.push(message, Some(after));
    }

    /// Clears an asset's retained topic once the store has written the batch `after`.
    pub fn clear_alarms(&mut self, asset: &str, after: u64) {
        let message = self.message(Kind::Alarm, asset, &());
        self.outbox.push(Publication { payload: Bytes::new(), ..message }, Some(after));
    }

    /// Answers a command with the first reply if the batch `after` is saved, or else with the second.
    pub fn reply(&mut self, asset: &str, replies: &[impl Serialize; 2], after: u64) {
        let [saved, unsaved] =
            replies.each_ref().map(|reply| self.message(Kind::Reply, asset, reply));
        self.outbox.push_if_saved(saved, after, unsaved.payload);
    }

    /// Publishes the outage's notice once the store has written the batch `after`.
    pub fn outage(&mut self, Outage { time, assets }: &Outage, after: u64) {
        let body = serde_json::json!({
            "active": !assets.is_empty(),
            "time": (*time != Time::default()).then_some(time),
            "count": assets.len(),
            "assets": assets[..assets.len().min(OUTAGE_NAMES)],
        });
        self.about_instance(Kind::Outage, &body, Some(after));
    }

    /// The payload of the status topic.
    pub fn status_of(&self, online: bool) -> serde_json::Value {
        let (instance, origin, version) = (&self.instance, &self.origin, env!("CARGO_PKG_VERSION"));
        serde_json::json!({ "online": online, "instance": instance, "origin": origin, "version": version })
    }

    pub fn status(&mut self, online: bool) {
        self.about_instance(Kind::Status, &self.status_of(online), None);
    }

    pub fn probe(&mut self, number: u64) {
        self.about_instance(Kind::Probe, &number, None);
    }

    fn about_instance(&mut self, kind: Kind, body: &impl Serialize, after: Option<u64>) {
        let message = self.message(kind, &self.instance.clone(), body);
        self.outbox.push(message, after);
    }

    /// Whether to drop an output for want of room. Only a reading that came at QoS 0 loses any:
    /// the others are held back at the broker.
    fn sheds(&self, asset: &str, assured: bool) -> bool {
        let sheds = !assured && self.outbox.is_full();
        if sheds {
            self.telemetry.output_dropped(Dropped::Overflow, asset, &"the broker is too slow");
        }
        sheds
    }

    fn message(&mut self, kind: Kind, name: &str, body: &impl Serialize) -> Publication {
        self.write_json(body);
        self.message_of_json(kind, name)
    }

    fn write_json(&mut self, body: &impl Serialize) {
        self.json.clear();
        serde_json::to_writer(&mut self.json, body).expect("an output is plain data");
    }

    fn message_of_json(&mut self, kind: Kind, name: &str) -> Publication {
        for block in [&mut self.topics, &mut self.payloads] {
            if block.capacity() < self.json.len() + name.len() {
                block.reserve(BLOCK_BYTES);
            }
        }
        kind.spell(&self.settings.prefix, name, |part| self.topics.put_slice(part.as_bytes()));
        self.payloads.put_slice(&self.json);
        Publication {
            topic: self.topics.split().freeze(),
            payload: self.payloads.split().freeze(),
            confirm: true,
            retain: matches!(kind, Kind::Alarm | Kind::Status | Kind::Outage),
        }
    }
}
