//! The settings that put a wrong guess right.

use isowatch::engine::{Limits, Reading};
use isowatch::ingest::Settings;
use isowatch::ingest::file::{FileError, Readings};
use serde_json::json;

use super::{Rig, at, describe};
use crate::support::Desk;

#[test]
fn mappings_name_assets_and_choose_values() {
    let nested = r#"{"who":{"unit":"m7"},"n":7,"process":{"x":1,"y":2},"rssi":-3}"#;
    #[rustfmt::skip]
    let cases = [
        (json!({"topic": "p/{asset}/{tag...}"}), "p/m/oil/temp", "3", "m|oil/temp=3"),
        (json!({"topic": "p/{asset}/{tag...}"}), "p/m/oil", r#"{"x":3,"y":4}"#, "m|oil/x=3 m|oil/y=4"),
        (json!({"topic": "p/{asset}/{tag...}"}), "p/m/oil", r#"{"value":3}"#, "m|oil=3"),
        (json!({"topic": "p/{asset}/{tag...}"}), "p/m/oil/set", "3", "command"),
        (json!({"topic": "p/{asset}/{tag}/set"}), "p/m/oil/set", "3", "m|oil=3"),
        (json!({"topic": "p/{tag}/{asset}"}), "p/uptime/m", "3", "metadata"),
        (json!({"topic": "p/{asset}/#"}), "p/m/data", r#"{"device":"d","x":3}"#, "m|x=3"),
        (json!({"topic": "p/#", "asset": "/who/unit", "values": ["/process"]}), "p/a", nested, "m7|x=1 m7|y=2"),
        (json!({"topic": "p/#", "values": ["/process/x", "/rssi"]}), "p/a", nested, "p/a|process/x=1 p/a|rssi=-3"),
        (json!({"topic": "p/#", "asset": "/n", "exclude": ["*/Y"]}), "p/a", nested, "7|process/x=1"),
        (json!({"topic": "p/#", "asset": "/n"}), "p/a", r#"[{"n":1,"x":3},{"n":2,"x":4}]"#, "1|x=3 2|x=4"),
        (json!({"topic": "p/#", "asset": "/gone"}), "p/a", nested, "mapping_unmatched"),
        (json!({"topic": "p/#", "include": ["z"]}), "p/a", nested, "excluded"),
        (json!({"topic": "p/#", "asset_levels": 1}), "p/a", nested, "p/a|n=7 p/a/process|x=1 p/a/process|y=2"),
    ];
    for (mapping, topic, payload, expected) in cases {
        let mut rig = Rig::with(json!({ "mapping": [mapping] }), Limits::default());
        assert_eq!(rig.samples(topic, payload), expected, "{mapping}");
    }
}

#[test]
fn topics_and_tags_are_excluded_and_kept() {
    let settings =
        json!({ "exclude_topics": ["lab/#"], "exclude_tags": ["*_sp"], "keep_tags": ["rssi"] });
    let mut rig = Rig::with(settings, Limits::default());
    assert_eq!(rig.samples("lab/a", r#"{"x":1}"#), "excluded");
    assert_eq!(rig.samples("p/a", r#"{"x":1,"x_sp":2,"rssi":-3}"#), "p/a|x=1 p/a|rssi=-3");
}

#[test]
fn a_text_tag_is_the_same_number_in_a_message_and_in_a_table() {
    let mut rig = Rig::with(json!({ "text_tags": ["recipe"] }), Limits::default());
    // FNV-1a of "a" is 0xe40c292c.
    assert_eq!(rig.samples("p/a", r#"{"recipe":"a","note":"a"}"#), "p/a|recipe=9000000000002220");
    assert_eq!(rig.samples("p/a/recipe", "a"), "p/a|recipe=9000000000002220");
    let desk = Desk::new();
    desk.write("a.csv", "x,recipe\n1,a\n2,b\n");
    let file = Readings::open(
        &desk.path().join("a.csv"),
        &Default::default(),
        &rig.settings,
        Limits::default(),
    );
    let mut readings = Vec::new();
    let keep = |reading: &Reading<'_>, _| {
        readings.push(describe(reading));
        Ok::<_, FileError>(())
    };
    file.unwrap().for_each(keep).unwrap();
    assert_eq!(readings[0], "a: recipe=9000000000002220 x=1");
}

#[test]
fn a_key_that_is_kept_is_no_quality_and_no_command() {
    let mut rig = Rig::with(json!({ "keep_tags": ["valid", "command"] }), Limits::default());
    assert_eq!(rig.samples("p/a", r#"{"x":1,"valid":false}"#), "p/a|x=1 p/a|valid=0");
    assert_eq!(rig.samples("p/a", r#"{"x":1,"command":"SET_SPEED"}"#), "p/a|x=1");
}

#[test]
fn zones_are_known_on_a_machine_that_has_none() {
    assert!(jiff::tz::TimeZoneDatabase::bundled().get("Europe/Berlin").is_ok());
}

#[test]
fn a_zone_makes_local_times_usable() {
    let mapping = json!({ "topic": "east/#", "time": "/when", "time_zone": "+02:00" });
    let mut rig =
        Rig::with(json!({ "time_zone": "+01:00", "mapping": [mapping] }), Limits::default());
    rig.send(9000, "west/a", r#"{"time":"2026-03-14T10:20:01","x":1}"#);
    rig.send(9000, "east/a", r#"{"when":"2026-03-14 11:20:02","ts":1773480005,"x":1}"#);
    assert_eq!(rig.readings, [(at(1000), "west/a: x=1".into()), (at(2000), "east/a: x=1".into())]);
}

#[test]
fn bad_settings_are_refused_by_name() {
    for (settings, key) in [
        (json!({ "time_zone": "Mars/Base" }), "time_zone"),
        (json!({ "settle": "0s" }), "settle"),
        (json!({ "exclude_topics": ["a/#/b"] }), "exclude_topics"),
        (json!({ "mapping": [{}] }), "mapping[0].topic"),
        (json!({ "mapping": [{ "topic": "a", "values": ["x"] }] }), "mapping[0].values"),
    ] {
        let settings: Settings = serde_json::from_value(settings).unwrap();
        assert_eq!(settings.validate().unwrap_err().key, key);
    }
}
