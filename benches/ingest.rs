//! The cost of a reading from message to engine's door, by format: `cargo bench --bench ingest`.

use std::hint::black_box;
use std::time::{Duration, Instant};

use isowatch::engine::{Limits, Time};
use isowatch::ingest::{Ingest, Message, Settings};
use prost::encoding::{bytes, double, string, uint64};
use rand::prelude::*;

const START_MS: u64 = 1_780_000_000_000;
/// Values in one run, whatever the number of tags.
const VALUES: usize = 800_000;
const ROUNDS: usize = 200;
/// The best of these runs counts, since other work only ever adds time.
const RUNS: usize = 7;

/// The messages that carry one asset's values of one second.
type Format = fn(asset: usize, ms: u64, values: &[f64]) -> Vec<(String, Vec<u8>)>;

fn join(values: &[f64], each: impl Fn((usize, &f64)) -> String) -> String {
    values.iter().enumerate().map(each).collect::<Vec<_>>().join(",")
}

const FORMATS: [(&str, Format); 5] = [
    ("flat JSON", |asset, ms, values| {
        let tags = join(values, |(tag, value)| format!("\"tag{tag}\":{value}"));
        vec![(format!("plant/pump{asset}"), format!("{{\"timestamp\":{ms},{tags}}}").into())]
    }),
    ("a topic per tag", |asset, _, values| {
        let message =
            |(tag, value)| (format!("plant/pump{asset}/tag{tag}"), format!("{value}").into());
        values.iter().enumerate().map(message).collect()
    }),
    ("Kepware", |asset, ms, values| {
        let items = join(values, |(tag, value)| {
            format!(r#"{{"id":"Hall.Pump{asset}.tag{tag}","v":{value},"q":true,"t":{ms}}}"#)
        });
        vec![("iotgateway".into(), format!(r#"{{"timestamp":{ms},"values":[{items}]}}"#).into())]
    }),
    ("line protocol", |asset, ms, values| {
        let fields = join(values, |(tag, value)| format!("tag{tag}={value}"));
        vec![("telegraf/pump".into(), format!("pump,unit=p{asset} {fields} {ms}000000").into())]
    }),
    ("Sparkplug B", |asset, ms, values| {
        let mut payload = Vec::new();
        uint64::encode(1, &ms, &mut payload);
        for (alias, value) in (0..).zip(values) {
            let mut metric = Vec::new();
            if ms == START_MS {
                string::encode(1, &format!("tag{alias}"), &mut metric);
                uint64::encode(4, &10, &mut metric);
            }
            uint64::encode(2, &alias, &mut metric);
            double::encode(13, value, &mut metric);
            bytes::encode(2, &metric, &mut payload);
        }
        let verb = if ms == START_MS { "DBIRTH" } else { "DDATA" };
        vec![(format!("spBv1.0/plant/{verb}/edge/pump{asset}"), payload)]
    }),
];

fn microseconds(format: Format, tags: usize) -> f64 {
    let (mut rng, assets) = (StdRng::seed_from_u64(0), VALUES / ROUNDS / tags);
    let mut messages = Vec::new();
    for ms in (START_MS..).step_by(1000).take(ROUNDS) {
        for asset in 0..assets {
            let values: Vec<f64> =
                (0..tags).map(|_| f64::from(rng.random_range(0..100_000)) / 1e3).collect();
            let arrived = Time::default() + Duration::from_millis(ms);
            messages
                .extend(format(asset, ms, &values).into_iter().map(|message| (message, arrived)));
        }
    }
    let run = |_| {
        let mut ingest = Ingest::new(&Settings::default(), Limits::default(), "isowatch").unwrap();
        let (start, mut readings) = (Instant::now(), 0);
        for ((topic, payload), arrived) in &messages {
            ingest.handle_message(&Message::new(topic, payload, *arrived), &mut |reading| {
                readings += usize::from(black_box(reading).values.len() == tags);
            });
        }
        assert_eq!(readings, assets * ROUNDS);
        start.elapsed().as_secs_f64() * 1e6 / readings as f64
    };
    (0..RUNS).map(run).fold(f64::INFINITY, f64::min)
}

fn main() {
    println!("{:16}{:>10}{:>10}{:>10}   (microseconds a reading)", "tags", 8, 64, 500);
    for (name, format) in FORMATS {
        let [few, some, many] = [8, 64, 500].map(|tags| microseconds(format, tags));
        println!("{name:16}{few:10.2}{some:10.2}{many:10.2}");
    }
}
