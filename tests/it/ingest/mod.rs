//! From messages and files to readings.

mod assembling;
mod commands;
mod exports;
mod files;
mod fuzz;
mod mapping;
mod payloads;
mod series;
pub mod sparkplug;

use std::time::Duration;

use isowatch::engine::{Limits, Reading, Time};
use isowatch::ingest::{Ingest, Message, Outcome, Settings};

/// Milliseconds from 1970 to the tests' time zero, in 2026.
const START_MS: u64 = 1_773_480_000_000;

fn at(ms: u64) -> Time {
    Time::default() + Duration::from_millis(START_MS + ms)
}

/// A reading as `asset: a=1 b=(2)`, with held values in brackets.
fn describe(reading: &Reading<'_>) -> String {
    let values = reading.tags.iter().zip(reading.values).enumerate().map(|(i, (tag, value))| {
        let is_held = reading.held.get(i) == Some(&true);
        if is_held { format!(" {tag}=({value})") } else { format!(" {tag}={value}") }
    });
    format!("{}:{}", reading.asset, values.collect::<String>())
}

/// An `Ingest` on a virtual clock.
struct Rig {
    ingest: Ingest,
    settings: Settings,
    readings: Vec<(Time, String)>,
}

impl Rig {
    fn new() -> Self {
        Self::with(serde_json::json!({}), Limits::default())
    }

    fn with(settings: serde_json::Value, limits: Limits) -> Self {
        let settings = serde_json::from_value(settings).unwrap();
        Self {
            ingest: Ingest::new(&settings, limits, "isowatch").unwrap(),
            settings,
            readings: Vec::new(),
        }
    }

    fn send(&mut self, ms: u64, topic: &str, payload: impl AsRef<[u8]>) -> Outcome {
        self.handle(&Message::new(topic, payload.as_ref(), at(ms)))
    }

    fn handle(&mut self, message: &Message<'_>) -> Outcome {
        let sink =
            &mut |reading: &Reading<'_>| self.readings.push((reading.time, describe(reading)));
        self.ingest.handle_tick(message.arrived, sink);
        self.ingest.handle_message(message, sink)
    }

    /// The samples of one message, as `asset|tag=value`.
    fn samples(&mut self, topic: &str, payload: impl AsRef<[u8]>) -> String {
        let outcome = self.send(0, topic, payload);
        let samples: Vec<_> =
            self.ingest.samples().map(|s| format!("{}|{}={}", s.asset, s.tag, s.value)).collect();
        match outcome {
            Outcome::Samples(_) => samples.join(" "),
            Outcome::PassedOver(why) => why.label().into(),
            Outcome::Rejected(why) => [samples, vec![why.label().into()]].concat().join(" "),
        }
    }

    /// The readings so far, which are then forgotten.
    fn take(&mut self) -> Vec<String> {
        self.readings.drain(..).map(|(_, reading)| reading).collect()
    }

    /// Like `take`, after every burst has settled.
    fn settle(&mut self) -> Vec<String> {
        self.ingest.flush(&mut |reading| self.readings.push((reading.time, describe(reading))));
        self.take()
    }

    fn restart(&mut self) {
        let saved = self.ingest.save();
        self.ingest = Ingest::new(&self.settings, Limits::default(), "isowatch").unwrap();
        self.ingest.restore(&saved).unwrap();
    }
}
