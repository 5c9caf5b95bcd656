//! The other side of the broker: sensors that publish, and a listener for all that the service says.
//! It runs on rumqttc's own client, and so checks the service's against another.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use rand::prelude::*;
use rumqttc::{Client, Event, MqttOptions, Packet, QoS};
use serde_json::{Value, json};

use super::until;

/// The time of second 0, in 2026.
const START: i64 = 1_780_000_000;
/// What is added to `tag3` for a fault: 25 standard deviations.
pub const FAULT: f64 = 25.0;

/// Eight tags of noise at a given second, the same each time, with `shift` added to `tag3`.
pub fn reading(second: usize, shift: f64) -> Value {
    let mut rng = StdRng::seed_from_u64(second as u64);
    let mut reading = json!({ "timestamp": (START + second as i64) * 1_000 });
    for tag in 0..8 {
        let noise = (0..12).map(|_| rng.random::<f64>()).sum::<f64>() - 6.0;
        let value = 50.0 + 10.0 * f64::from(tag) + noise + if tag == 3 { shift } else { 0.0 };
        reading[format!("tag{tag}")] = json!((value * 1e3).round() / 1e3);
    }
    reading
}

/// A second as RFC 3339.
pub fn time_of(second: usize) -> String {
    jiff::Timestamp::from_second(START + second as i64).unwrap().to_string()
}

/// The second of the reading that an output is about.
pub fn second_of(output: &Value) -> usize {
    let time: jiff::Timestamp = output["time"].as_str().unwrap().parse().unwrap();
    (time.as_second() - START) as usize
}

#[derive(Default)]
struct Heard {
    messages: Vec<(String, Value)>,
    subscriptions: usize,
    unconfirmed: usize,
}

/// A client of the broker on a port of loopback, subscribed to `isowatch/#`.
pub struct Plant {
    client: Client,
    heard: Arc<Mutex<Heard>>,
}

impl Plant {
    pub fn connect(port: u16) -> Self {
        Self::login(port, None)
    }

    pub fn login(port: u16, login: Option<(&str, &str)>) -> Self {
        let mut options =
            MqttOptions::new(format!("t{}", rand::random::<u32>()), "127.0.0.1", port);
        options.set_max_packet_size(1 << 27, 1 << 27).set_inflight(500);
        if let Some((user, password)) = login {
            options.set_credentials(user, password);
        }
        let (client, mut connection) = Client::new(options, 1_000);
        connection.eventloop.network_options.set_tcp_nodelay(true);
        let heard = Arc::new(Mutex::new(Heard::default()));
        let shared = heard.clone();
        std::thread::spawn(move || {
            for event in connection.iter().map_while(Result::ok) {
                let mut heard = shared.lock().unwrap();
                match event {
                    Event::Incoming(Packet::Publish(message)) => {
                        let json = serde_json::from_slice(&message.payload).unwrap_or_default();
                        heard.messages.push((message.topic, json));
                    }
                    Event::Incoming(Packet::SubAck(_)) => heard.subscriptions += 1,
                    Event::Incoming(Packet::PubAck(_)) => heard.unconfirmed -= 1,
                    _ => {}
                }
            }
        });
        client.subscribe("isowatch/#", QoS::AtMostOnce).unwrap();
        until("the subscription", || heard.lock().unwrap().subscriptions > 0);
        Self { client, heard }
    }

    /// Publishes at QoS 1.
    pub fn publish(&self, topic: &str, payload: impl Into<Vec<u8>>, retain: bool) {
        self.heard.lock().unwrap().unconfirmed += 1;
        self.client.publish(topic, QoS::AtLeastOnce, retain, payload).unwrap();
    }

    /// Publishes at QoS 0.
    pub fn publish_unassured(&self, topic: &str, payload: impl Into<Vec<u8>>) {
        self.client.publish(topic, QoS::AtMostOnce, false, payload).unwrap();
    }

    /// Waits until the broker has all that was published.
    pub fn flush(&self) {
        until("the broker's confirmations", || self.heard.lock().unwrap().unconfirmed == 0);
    }

    /// Publishes an asset's [`reading`]s, and flushes.
    pub fn feed(&self, asset: &str, seconds: Range<usize>, shift: f64) {
        seconds.for_each(|second| self.publish(asset, reading(second, shift).to_string(), false));
        self.flush();
    }

    /// The payloads heard on `isowatch/<topic>`; null for an empty one.
    pub fn heard(&self, topic: &str) -> Vec<Value> {
        let (heard, topic) = (self.heard.lock().unwrap(), format!("isowatch/{topic}"));
        heard.messages.iter().filter(|(on, _)| *on == topic).map(|(_, json)| json.clone()).collect()
    }

    /// Waits until the latest payload on `isowatch/<topic>` is `wanted`, and gives it.
    #[track_caller]
    pub fn await_latest(&self, topic: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        let mut latest = None;
        let found = super::eventually(|| {
            latest = self.heard(topic).pop();
            latest.as_ref().is_some_and(&wanted)
        });
        assert!(found, "the latest on {topic} is {latest:?}");
        latest.unwrap()
    }

    /// Waits until each of an asset's readings in `seconds` has a score.
    #[track_caller]
    pub fn await_scores(&self, asset: &str, seconds: Range<usize>) {
        let mut missing: BTreeSet<usize> = seconds.collect();
        let mut seen = 0;
        let topic = format!("isowatch/score/{asset}");
        let done = super::eventually(|| {
            let messages = &self.heard.lock().unwrap().messages;
            for (on, output) in &messages[std::mem::replace(&mut seen, messages.len())..] {
                if *on == topic && !output["score"].is_null() {
                    missing.remove(&second_of(output));
                }
            }
            missing.is_empty()
        });
        assert!(done, "{} readings have no score, from {:?}", missing.len(), missing.first());
    }

    /// Waits for an asset's process alarm to be raised or cleared, and gives the message.
    #[track_caller]
    pub fn await_alarm(&self, asset: &str, raised: bool) -> Value {
        self.await_latest(&format!("alarm/{asset}"), |state| {
            process_alarm(state).is_some() == raised
        })
    }
}

/// The process alarm in a message of the alarm topic.
pub fn process_alarm(state: &Value) -> Option<&Value> {
    state["alarms"].as_array()?.iter().find(|alarm| alarm["kind"] == "process")
}
