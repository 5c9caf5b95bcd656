//! Sparkplug B, against payloads that are encoded here by hand.

use std::io::Write;

use isowatch::engine::Limits;
use isowatch::ingest::{Assets, Outcome, Presence, Rejection, Rename};
use serde_json::json;

use super::{Rig, START_MS};

const NODE: [&str; 3] = ["spBv1.0/g/NBIRTH/n", "spBv1.0/g/NDATA/n", "spBv1.0/g/NDEATH/n"];
pub const BIRTH: &str = "spBv1.0/g/DBIRTH/n/d";
pub const DATA: &str = "spBv1.0/g/DDATA/n/d";

fn varint(number: u64) -> Vec<u8> {
    if number < 128 {
        vec![number as u8]
    } else {
        [vec![number as u8 | 128], varint(number >> 7)].concat()
    }
}

fn number(field: u64, value: u64) -> Vec<u8> {
    [varint(field << 3), varint(value)].concat()
}

fn bytes(field: u64, value: impl AsRef<[u8]>) -> Vec<u8> {
    [&varint(field << 3 | 2), &varint(value.as_ref().len() as u64), value.as_ref()].concat()
}

/// A metric of a birth, of type Double.
pub fn declared(name: &str, alias: u64, value: f64) -> Vec<u8> {
    [bytes(1, name), number(4, 10), changed(alias, value)].concat()
}

pub fn changed(alias: u64, value: f64) -> Vec<u8> {
    [number(2, alias), varint(13 << 3 | 1), value.to_le_bytes().into()].concat()
}

fn session(id: u64) -> Vec<u8> {
    [bytes(1, "bdSeq"), number(4, 4), number(11, id)].concat()
}

pub fn payload(ms: u64, metrics: &[Vec<u8>]) -> Vec<u8> {
    metrics.iter().fold(number(1, START_MS + ms), |all, metric| [all, bytes(2, metric)].concat())
}

fn born() -> Rig {
    let mut rig = Rig::new();
    rig.send(0, NODE[0], payload(0, &[session(5)]));
    rig.send(0, BIRTH, payload(0, &[declared("a", 1, 1.0), declared("b", 2, 2.0)]));
    rig
}

#[test]
fn unchanged_metrics_are_held_also_across_a_restart() {
    let mut rig = born();
    assert!(rig.ingest.take_changed());
    rig.restart();
    rig.send(1000, DATA, payload(1000, &[changed(2, 3.0)]));
    assert_eq!(rig.settle(), ["g/n/d: a=1 b=2", "g/n/d: a=(1) b=3"]);
}

fn numbered(seq: u64, ms: u64, metrics: &[Vec<u8>]) -> Vec<u8> {
    [payload(ms, metrics), number(3, seq)].concat()
}

/// What is said of each asset's presence, the last word counting.
fn presence(rig: &mut Rig) -> Vec<(String, Presence)> {
    let mut said = std::collections::BTreeMap::new();
    rig.ingest.poll_presence(|asset, presence| {
        said.insert(asset.to_owned(), presence);
    });
    said.into_iter().collect()
}

#[test]
fn a_death_or_another_sessions_birth_ends_aliases_but_an_earlier_sessions_death_does_not() {
    for (topic, id, expected) in [
        (NODE[2], 5, "unknown_alias"),
        (NODE[2], 4, "g/n/d|b=3"),
        ("spBv1.0/g/DDEATH/n/d", 5, "unknown_alias"),
        (NODE[0], 6, "unknown_alias"),
        (NODE[0], 5, "g/n/d|b=3"),
    ] {
        let mut rig = born();
        rig.send(1000, topic, payload(1000, &[session(id)]));
        rig.restart();
        assert_eq!(rig.samples(DATA, payload(2000, &[changed(2, 3.0)])), expected, "{topic} {id}");
    }
}

#[test]
fn a_death_ends_held_values_also_of_the_assets_that_a_mapping_makes() {
    let mapping = json!({ "mapping": [{ "topic": "spBv1.0/#", "asset_levels": 1 }] });
    let mut rig = Rig::with(mapping, Limits::default());
    rig.send(0, BIRTH, payload(0, &[declared("m/a", 1, 1.0), declared("m/b", 2, 2.0)]));
    rig.send(1000, NODE[2], payload(1000, &[]));
    assert!(presence(&mut rig).contains(&("g/n/d/m".into(), Presence::Offline)));
    rig.send(2000, DATA, payload(2000, &[declared("m/b", 2, 3.0)]));
    assert_eq!(rig.settle(), ["g/n/d/m: a=1 b=2", "g/n/d/m: b=3"]);
}

#[test]
fn a_device_is_alive_from_its_birth_to_its_death_unless_that_may_have_been_missed() {
    let said = |device| [("g/n".to_owned(), Presence::Alive), ("g/n/d".to_owned(), device)];
    let mut rig = born();
    assert_eq!(presence(&mut rig), said(Presence::Alive));
    assert_eq!(presence(&mut rig), said(Presence::Alive));
    rig.ingest.handle_reconnect();
    assert_eq!(presence(&mut rig), []);
    rig.send(1000, NODE[1], payload(1000, &[]));
    assert_eq!(presence(&mut rig), said(Presence::Alive));
    rig.send(2000, "spBv1.0/g/DDEATH/n/d", payload(2000, &[]));
    assert_eq!(presence(&mut rig), said(Presence::Offline));
    assert_eq!(presence(&mut rig), said(Presence::Offline)[..1]);
}

#[test]
fn a_gap_in_seq_asks_for_a_rebirth_and_a_swap_a_repeat_or_the_wrap_does_not() {
    for (numbers, lost) in [
        ([254, 255, 0, 1, 2], 0),
        ([254, 0, 255, 1, 1], 0),
        ([254, 255, 254, 0, 1], 0),
        ([254, 1, 2, 3, 4], 2),
    ] {
        let mut rig = Rig::with(json!({ "sparkplug_rebirth": true }), Limits::default());
        rig.send(0, NODE[0], numbered(253, 0, &[declared("a", 1, 1.0)]));
        for (seq, ms) in numbers.into_iter().zip((1000..).step_by(1000)) {
            let outcome = rig.send(ms, NODE[1], numbered(seq, ms, &[changed(1, 2.0)]));
            assert_eq!(outcome, Outcome::Samples(1));
        }
        assert_eq!(rig.ingest.lost_messages().map(|(_, count)| count).sum::<u64>(), lost);
        assert_eq!([(); 2].map(|()| rig.ingest.take_newly_lost()), [lost, 0]);
        assert_eq!(rig.ingest.poll_rebirth().is_some(), lost > 0, "{numbers:?}");
    }
}

#[test]
fn a_topic_whose_dot_the_broker_turned_into_a_slash_is_read() {
    let (mut rig, [birth, data]) = (Rig::new(), [BIRTH, DATA].map(|it| it.replace('.', "/")));
    rig.send(0, &birth, payload(0, &[declared("a", 1, 1.0)]));
    assert_eq!(rig.samples(&data, payload(1000, &[changed(1, 2.0)])), "g/n/d|a=2");
}

#[test]
fn the_alias_of_a_name_that_is_too_long_stands_for_nothing() {
    let mut rig = Rig::new();
    rig.send(0, BIRTH, payload(0, &[declared(&"a".repeat(600), 1, 1.0)]));
    assert_eq!(rig.samples(DATA, payload(1000, &[changed(1, 2.0)])), "unknown_alias");
}

#[test]
fn a_template_of_bad_quality_ends_every_members_value() {
    let members = |metrics: &[Vec<u8>]| {
        bytes(18, metrics.iter().flat_map(|m| bytes(2, m)).collect::<Vec<_>>())
    };
    let fan = [bytes(1, "Fan"), number(4, 19)].concat();
    let mut rig = Rig::new();
    let whole = [fan.clone(), members(&[declared("a", 1, 1.0), declared("b", 2, 2.0)])].concat();
    rig.send(0, BIRTH, payload(0, &[whole, declared("c", 3, 3.0)]));
    let stale = bytes(9, [bytes(1, "Quality"), bytes(2, number(3, 500))].concat());
    let part = [fan, stale, members(&[declared("a", 1, 9.0)])].concat();
    rig.send(1000, DATA, payload(1000, &[part, changed(3, 4.0)]));
    assert_eq!(rig.settle()[1..], ["g/n/d: c=4 Fan/a=NaN Fan/b=NaN"]);
}

#[test]
fn a_new_birth_replaces_aliases_and_tags() {
    let mut rig = born();
    rig.send(1000, BIRTH, payload(1000, &[declared("c", 1, 4.0)]));
    assert_eq!(
        rig.samples(DATA, payload(2000, &[changed(1, 5.0), changed(2, 6.0)])),
        "g/n/d|c=5 unknown_alias"
    );
    assert_eq!(rig.settle()[1..], ["g/n/d: c=4", "g/n/d: c=5"]);
}

#[test]
fn a_templates_members_keep_their_types() {
    let fan = |member: Vec<u8>| bytes(18, bytes(2, [bytes(1, "Trim"), member].concat()));
    let mut rig = Rig::new();
    let instance =
        [bytes(1, "Fan"), number(2, 9), number(4, 19), fan([number(4, 2), number(10, 1)].concat())];
    assert_eq!(rig.samples(NODE[0], payload(0, &[instance.concat()])), "g/n|Fan/Trim=1");
    let update = [number(2, 9), fan(number(10, 0xfffe))].concat();
    assert_eq!(rig.samples(NODE[1], payload(0, &[update])), "g/n|Fan/Trim=-2");
}

#[test]
fn rebirths_are_asked_for_only_if_allowed_and_then_rarely() {
    for allowed in [false, true] {
        let mut rig = Rig::with(json!({ "sparkplug_rebirth": allowed }), Limits::default());
        for second in 0..400 {
            let outcome = rig.send(second * 1000, DATA, payload(0, &[changed(1, 1.0)]));
            assert_eq!(outcome, Outcome::Rejected(Rejection::UnknownAlias));
        }
        assert_eq!(rig.ingest.unreadable_nodes().collect::<Vec<_>>(), ["g/n"]);
        let requests: Vec<_> = std::iter::from_fn(|| rig.ingest.poll_rebirth()).collect();
        assert_eq!(requests.len(), if allowed { 2 } else { 0 });
        let command =
            [bytes(1, "Node Control/Rebirth"), number(3, START_MS), number(4, 11), number(14, 1)];
        let expected = ("spBv1.0/g/NCMD/n", &payload(0, &[command.concat()]));
        assert!(requests.first().is_none_or(|first| (&*first.topic, &first.payload) == expected));
        rig.send(400_000, BIRTH, payload(0, &[declared("a", 1, 1.0)]));
        assert_eq!(rig.ingest.unreadable_nodes().count(), 0);
    }
}

#[test]
fn compressed_payloads_are_read_up_to_the_size_limit() {
    let compress = |inner: Vec<u8>| {
        let mut body = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
        body.write_all(&inner).unwrap();
        [bytes(4, "SPBV1.0_COMPRESSED"), bytes(5, body.finish().unwrap())].concat()
    };
    let mut rig = born();
    assert_eq!(rig.samples(DATA, compress(payload(0, &[changed(1, 7.0)]))), "g/n/d|a=7");
    assert_eq!(rig.samples(DATA, compress(vec![0; 5 << 20])), "too_large");
}

#[test]
fn the_births_senders_and_held_values_that_the_first_release_saved_still_count() {
    let mut rig = Rig::new();
    rig.ingest.restore(include_bytes!("../../data/release-0.1.0/ingest.bin")).unwrap();
    rig.send(1000, "hall/pumps", r#"{"device":"q","x":4}"#);
    rig.send(1000, DATA, payload(1000, &[changed(2, 3.0)]));
    assert_eq!(rig.settle(), ["hall/pumps/q: x=4", "g/n/d: a=(1) b=3"]);
}

#[test]
fn the_death_of_a_part_ends_only_its_own_tags() {
    let mut rig = Rig::new();
    let (parts, assets) = (Assets::Group("g/n/*".into()), Assets::One("press".into()));
    rig.ingest.set_renames(&[
        Rename::Gather { parts, into: "press".into(), prefix: None },
        Rename::Tag { assets, from: "e/b".into(), to: "oil".into() },
    ]);
    rig.send(0, BIRTH, payload(0, &[declared("a", 1, 1.0), declared("b", 2, 2.0)]));
    rig.send(
        0,
        "spBv1.0/g/DBIRTH/n/e",
        payload(0, &[declared("a", 3, 3.0), declared("b", 4, 4.0)]),
    );
    rig.send(1000, "spBv1.0/g/DDEATH/n/e", payload(1000, &[]));
    assert!(!presence(&mut rig).contains(&("press".into(), Presence::Offline)));
    rig.send(2000, DATA, payload(2000, &[changed(2, 5.0)]));
    assert_eq!(rig.settle().last().unwrap(), "press: d/a=(1) d/b=5");
}
