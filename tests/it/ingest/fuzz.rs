//! Mutated input never panics and never gives a value that is not finite.
//!
//! Each test makes a few thousand seeded mutations. The longer search is in `tests/fuzz`.

use isowatch::engine::Limits;
use isowatch::ingest::file::FileOptions;
use rand::prelude::*;
use serde_json::json;

use super::payloads::{Sent, cases};
use super::{Rig, files};

#[rustfmt::skip]
const TOKENS: &[&str] = &[
    "\"", "\\", "{", "}", "[", "]", ",", ";", ":", "\n", " ", "=", "/", ".", "-", "温", "\0", "null",
    "1e308", "-1e308", "99999999999999999999", "0", "9999-12-31T23:59:60-99:99", "1600-01-01",
    "\"value\":", "\"ts\":", "\"id\":", "\"values\":", "[[1773480413,1]]", "\\ud800", "{}", "[]",
];

fn mutate(rng: &mut StdRng, seed: &[u8], other: &[u8]) -> Vec<u8> {
    let mut bytes = seed.to_vec();
    for _ in 0..rng.random_range(1..5) {
        let start = rng.random_range(0..=bytes.len());
        let end = bytes.len().min(start + [0, 1, 1, 4, 30].choose(rng).unwrap());
        let from = rng.random_range(0..=other.len());
        let new = match rng.random_range(0..5) {
            0 => Vec::new(),
            1 => (start..end).map(|_| rng.random()).collect(),
            2 => other[from..other.len().min(from + rng.random_range(0..60))].to_vec(),
            3 => bytes[start..end].repeat(rng.random_range(2..40)),
            _ => TOKENS.choose(rng).unwrap().as_bytes().to_vec(),
        };
        bytes.splice(start..end, new);
    }
    bytes
}

fn repeat(rounds: u64, mut step: impl FnMut(&mut StdRng)) {
    let mut rng = StdRng::seed_from_u64(0);
    (0..rounds).for_each(|_| step(&mut rng));
}

fn fuzz_messages(wanted: fn(&str) -> bool) {
    let cases = cases().filter(|(case, _)| wanted(case["kind"].as_str().unwrap()));
    let seeds: Vec<Sent> =
        cases.flat_map(|(_, sent)| sent).filter(|sent| sent.payload.len() < 2000).collect();
    let mapping = json!([{ "topic": "plant/{asset...}", "values": ["/flow", "/0"], "asset_levels": 1 }, { "topic": "iotgateway", "time": "/timestamp" }]);
    let settings = [
        json!({}),
        json!({ "sparkplug_rebirth": true, "time_zone": "+01:00", "mapping": mapping }),
    ];
    let mut rigs = settings.map(|settings| Rig::with(settings, Limits { assets: 50, tags: 50 }));
    let mut now = 0;
    repeat(3000, |rng| {
        let [seed, other] = [(); 2].map(|()| seeds.choose(rng).unwrap());
        let topic = match rng.random_range(0..10) {
            0 => {
                String::from_utf8_lossy(&mutate(rng, seed.topic.as_bytes(), other.topic.as_bytes()))
                    .into()
            }
            1 => other.topic.clone(),
            _ => seed.topic.clone(),
        };
        let payload = if rng.random_bool(0.1) {
            seed.payload.clone()
        } else {
            mutate(rng, &seed.payload, &other.payload)
        };
        now += [0, 1, 100, 1000].choose(rng).unwrap();
        let rig = rigs.choose_mut(rng).unwrap();
        rig.send(now, &topic, &payload);
        assert!(rig.ingest.samples().all(|sample| sample.value.is_finite()));
        rig.take();
        if rng.random_bool(0.001) {
            let saved = rig.ingest.save();
            let mut scratch = Rig::new();
            drop(scratch.ingest.restore(&mutate(rng, &saved, &payload)));
            scratch.send(now, &seed.topic, &seed.payload);
            scratch.settle();
            rig.ingest.restore(&saved).unwrap();
        }
    });
}

#[test]
fn json_and_plain_values() {
    fuzz_messages(|kind| !["sparkplug-b", "influx-line", "senml"].contains(&kind));
}

#[test]
fn sparkplug() {
    fuzz_messages(|kind| kind.starts_with("sparkplug"));
}

#[test]
fn line_protocol() {
    fuzz_messages(|kind| kind == "influx-line");
}

#[test]
fn senml() {
    fuzz_messages(|kind| kind == "senml");
}

#[test]
fn pairs_and_rows() {
    let seeds =
        ["temp=61,2 °C; vib=2.4;q=192", "a: 1, b: 2\na: 3, b: 4", "t,x\n1773480413,2.4\n", "m|1|2"];
    let mut rig = Rig::with(json!({}), Limits { assets: 50, tags: 50 });
    repeat(3000, |rng| {
        let [seed, other] = [(); 2].map(|()| seeds.choose(rng).unwrap().as_bytes());
        rig.send(0, "a/p", mutate(rng, seed, other));
        assert!(rig.ingest.samples().all(|sample| sample.value.is_finite()));
        rig.take();
    });
}

#[test]
fn tables_and_captures() {
    let mut seeds = files::forms();
    seeds.push(
        b"{\"tst\":\"2027-01-02T11:21:23.287768Z+0000\",\"topic\":\"a/b\",\"payload\":{\"x\":1}}\n"
            .repeat(2),
    );
    for file in std::fs::read_dir(crate::support::repository("tests/data/exports")).unwrap() {
        let mut content = std::fs::read(file.unwrap().path()).unwrap();
        content.truncate(1200);
        seeds.push(content);
    }
    // The order of a folder's files differs from one machine to the next.
    seeds.sort();
    repeat(300, |rng| {
        let [seed, other] = [(); 2].map(|()| seeds.choose(rng).unwrap());
        let content = mutate(rng, seed, other);
        if let Ok((readings, _)) = files::stream(&content, &FileOptions::default()) {
            assert!(readings.iter().all(|reading| !reading.ends_with("=inf")));
        }
        if let Ok(table) = files::table(&content) {
            assert!(table.times.is_none_or(|times| times.len() == table.rows));
        }
    });
}
