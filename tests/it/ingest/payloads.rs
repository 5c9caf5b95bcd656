//! What is understood of devices' payloads, with no settings.

use std::collections::BTreeSet;

use base64::prelude::*;
use isowatch::engine::{Limits, Time};
use isowatch::ingest::{Message, Outcome};
use serde_json::{Value, json};

use super::{Rig, START_MS, at};

/// A message of `tests/data/payloads*.jsonl`, whose expectations are model-labelled.
pub struct Sent {
    pub topic: String,
    pub payload: Vec<u8>,
    retain: bool,
}

/// Each case, with the messages that lead up to it and then its own.
pub fn cases() -> impl Iterator<Item = (Value, Vec<Sent>)> {
    let sent = |message: &Value| Sent {
        topic: message["topic"].as_str().unwrap().into(),
        payload: match message["payload"].as_str() {
            Some(text) => text.into(),
            None => BASE64_STANDARD.decode(message["payload_base64"].as_str().unwrap()).unwrap(),
        },
        retain: message["retain"] == true,
    };
    let files =
        [include_str!("../../data/payloads.jsonl"), include_str!("../../data/payloads_hard.jsonl")];
    files.into_iter().flat_map(str::lines).map(move |line| {
        let case: Value = serde_json::from_str(line).unwrap();
        let before = case["before"].as_array().into_iter().flatten();
        let messages = before.chain([&case]).map(sent).collect();
        (case, messages)
    })
}

#[test]
fn every_recorded_case_is_understood() {
    for (case, messages) in cases() {
        let (mut rig, name, expect) = (Rig::new(), &case["name"], &case["expect"]);
        let send = |Sent { topic, payload, retain }: &Sent| {
            rig.handle(&Message { retain: *retain, ..Message::new(topic, payload, at(420_000)) })
        };
        let outcome = messages.iter().map(send).collect::<Vec<_>>().pop().unwrap();
        let samples: Vec<_> = rig.ingest.samples().collect();
        assert_eq!(matches!(outcome, Outcome::Rejected(_)), expect["reject"].is_string(), "{name}");
        let Some(values) = expect["values"].as_array() else {
            assert_eq!(samples, [], "{name}");
            continue;
        };
        let with = |value: &Value| {
            let value = value.as_f64().unwrap();
            samples.iter().filter(move |sample| (sample.value - value).abs() <= 1e-6 * value.abs())
        };
        assert!(values.iter().all(|value| with(value).count() > 0), "{name}: {samples:?}");
        assert_eq!(
            expect["not_values"].as_array().unwrap().iter().flat_map(with).count(),
            0,
            "{name}"
        );
        let tags: BTreeSet<_> = values.iter().flat_map(with).map(|s| (s.asset, s.tag)).collect();
        let assets: BTreeSet<_> = tags.iter().map(|(asset, _)| asset).collect();
        assert_eq!(expect["tags"], tags.len(), "{name}");
        assert!(expect.get("assets").is_none_or(|count| *count == assets.len()), "{name}");
        assert!(expect.get("asset").is_none_or(|asset| *asset == samples[0].asset), "{name}");
        let time: Option<Time> = serde_json::from_value(expect["time"].clone()).unwrap();
        assert!(samples[0].time.seconds_since(time.unwrap_or(at(420_000))).abs() <= 1e-3, "{name}");
    }
}

#[test]
fn assets_and_tags_are_named_as_documented() {
    #[rustfmt::skip]
    let cases = [
        ("hall/press/oil/value", "3", "hall/press|oil=3"),
        ("hall/press/oil", r#"{"oil":3}"#, "hall/press|oil=3"),
        ("plant/pump", r#"{"value":3}"#, "plant/pump|value=3"),
        ("pump/temperature", r#"{"value":3}"#, "pump|temperature=3"),
        ("hall/press/batch_id", "4711", "metadata"),
        ("isowatch/score/a", r#"{"score":0.5}"#, "own_output"),
        ("node/sensor/oil/state", "3", "node|oil=3"),
        ("node/sensor/wifi_signal/state", "-67", "metadata"),
        ("homie/5/mixer/drive/speed", "3", "mixer|drive/speed=3"),
        ("shellypro/status/switch:0", r#"{"id":0,"apower":8}"#, "shellypro|switch:0/apower=8"),
        ("shellypro/events/rpc", r#"{"method":"NotifyEvent","params":{"n":1}}"#, "metadata"),
        ("tele/room/STATE", r#"{"Heap":25,"POWER":"ON","Wifi":{"AP":1}}"#, "room|POWER=1"),
        ("a/p", r#"{"cycle_time":2,"start_time":1773480413,"status":1}"#, "a/p|cycle_time=2 a/p|status=1"),
        ("a/p", r#"{"header":{"seq":3},"body":{"x":1,"y":[2,3]}}"#, "a/p|x=1 a/p|y/0=2 a/p|y/1=3"),
        ("a/p", r#"{"ts":[1773480413,1773480414],"x":[1,2]}"#, "a/p|x=1 a/p|x=2"),
        ("a/p", r#"{"x":[[1773480413,1],[1773480414,2]]}"#, "a/p|x=1 a/p|x=2"),
        ("a/p", r#"[{"type":"x","value":1},{"type":"y","value":2}]"#, "a/p|x=1 a/p|y=2"),
        ("a/p", r#"{"fans":[{"name":"m","x":1},{"name":"n","x":2}]}"#, "a/p|fans/m/x=1 a/p|fans/n/x=2"),
        ("a/p", r#"[{"id":1,"x":1},{"id":2,"x":2}]"#, "a/p/1|x=1 a/p/2|x=2"),
        ("a/p", r#"{"x":1,"anomaly":0,"label":1}"#, "a/p|x=1"),
        ("a/p", r#"[{"point":"m","x":1},{"point":"n","x":2}]"#, "a/p/m|x=1 a/p/n|x=2"),
        ("a/p", "{'x': True}\n{'x': None}", "a/p|x=1"),
        ("a/p", r#""{\"x\":1}""#, "a/p|x=1"),
        ("a/p", &json!({ "x": 1, "wave": vec![0; 64] }).to_string(), "a/p|x=1"),
        ("rtl_433/h/events", r#"{"model":"M","id":7,"freq":433,"x":1}"#, "rtl_433/h/events/M/7|x=1"),
        ("iotgateway", r#"[{"id":"C.D.G.x","v":1},{"id":"_System._Time","v":2}]"#, "iotgateway/C.D|G.x=1"),
        ("iotgateway", r#"{"values":{"C.D.x":1}}"#, "iotgateway/C.D|x=1"),
        ("/neuron/n", r#"{"tags":[{"name":"x","value":1},{"name":"y","error":2014}]}"#, "neuron/n|x=1"),
        ("opc/a/b", r#"{"x":{"UaType":11,"Value":2,"Status":{"Code":1073741824}}}"#, "bad_quality"),
        ("opc/a/b", r#"{"DisplayName":"x","NodeId":"i=1","Value":{"Value":3}}"#, "opc/a/b|x=3"),
        ("umh/v1/a/_raw/spindle/load", r#"{"value":3}"#, "umh/v1/a|spindle/load=3"),
        ("t/air", "air,bay=3 x=1,on=t\nbroken", "t/air/bay=3|x=1 t/air/bay=3|on=1 malformed_line"),
        ("s/x", r#"[{"bn":"a/","n":"t","v":1},{"bn":"b/","n":"t","vb":true}]"#, "s/x/a|t=1 s/x/b|t=1"),
        ("application/1/device/e/event/up", r#"{"dr":5,"object":{"x":3},"rxInfo":[]}"#, "e|x=3"),
        ("application/1/device/e/event/up", r#"{"objectJSON":"{\"x\":3}","rxInfo":[]}"#, "e|x=3"),
        ("application/1/device/e/event/up", r#"{"dr":5,"data":"1234","rxInfo":[]}"#, "undecoded_uplink"),
        ("application/1/device/e/event/status", r#"{"margin":6}"#, "metadata"),
        ("io/m", r#"{"payload":{"/port[1]/pdin":{"code":200,"data":"0274"}}}"#, "packed_process_data"),
    ];
    for (topic, payload, expected) in cases {
        assert_eq!(Rig::new().samples(topic, payload), expected, "{topic} {payload}");
    }
}

#[test]
fn a_siemens_dictionary_names_ids_and_survives_a_restart() {
    let (mut rig, topic) = (Rig::new(), "ie/d/j/simatic/v1/s7c1/dp/r/Filler/default");
    let values = r#"{"records":[{"rseq":1,"vals":[{"id":"7","qc":3,"val":1.5}]}]}"#;
    assert_eq!(rig.samples(topic, values), "s7c1/Filler|7=1.5");
    let points = json!({ "topic": topic, "dataPointDefinitions": [{ "id": "7", "name": "Bowl" }] });
    let metadata = json!({ "connections": [{ "dataPoints": [points] }] }).to_string();
    rig.handle(&Message {
        retain: true,
        ..Message::new("ie/m/j/simatic/v1/s7c1/dp", metadata.as_bytes(), at(0))
    });
    assert!(rig.ingest.take_changed());
    rig.restart();
    rig.send(1000, topic, values);
    assert_eq!(rig.settle(), ["s7c1/Filler: 7=1.5", "s7c1/Filler: Bowl=1.5"]);
}

#[test]
fn devices_on_one_topic_are_told_apart_and_message_numbers_are_not_devices() {
    let assets = |key: &str, ids: &[Value]| {
        let mut rig = Rig::new();
        for id in ids {
            rig.send(0, "hall/pumps", json!({ key: id, "x": 1 }).to_string());
            rig.restart();
        }
        rig.take().iter().map(|reading| reading.replace(": x=1", "")).collect::<Vec<_>>()
    };
    let [a, b] = [json!("a"), json!("b")];
    assert_eq!(
        assets("device", &[a.clone(), b.clone(), a, b]),
        ["hall/pumps", "hall/pumps/b"].repeat(2)
    );
    assert_eq!(assets("signal", &["red", "green"].map(Value::from)), ["hall/pumps"; 2]);
    assert_eq!(
        assets("serial", &(0..40).map(Value::from).collect::<Vec<_>>())[30..],
        ["hall/pumps"; 10]
    );
    assert_eq!(assets("id", &[1, 2, 3, 4].map(Value::from)), ["hall/pumps"; 4]);
    assert_eq!(assets("id", &[1, 2, 1, 2].map(Value::from))[2..], ["hall/pumps/1", "hall/pumps/2"]);
}

#[test]
fn a_count_since_boot_is_not_believed_when_it_grows_into_a_date() {
    let mut rig = Rig::new();
    let now = START_MS / 1000 - 5;
    for count in [900_000_000, 1_200_000_000, now] {
        rig.send(0, "a/p", json!({ "ts": count, "x": 1 }).to_string());
    }
    let ages: Vec<_> = rig.readings.iter().map(|(time, _)| at(0).seconds_since(*time)).collect();
    assert_eq!(ages, [0.0, 0.0, 5.0]);
}

#[test]
fn input_past_a_limit_is_rejected_and_nothing_else_is_lost() {
    let mut rig = Rig::with(json!({ "max_payload_bytes": 1000 }), Limits { assets: 1, tags: 2 });
    assert_eq!(rig.samples("a/p", " ".repeat(1001)), "too_large");
    assert_eq!(rig.samples("a/p", "[".repeat(100)), "too_deep");
    assert_eq!(
        rig.samples("a/p", json!({ "x": 1, "y".repeat(600): 2 }).to_string()),
        "a/p|x=1 name_too_long"
    );
    assert!(rig.samples("a/p", r#"{"x":1,"y":2,"z":3}"#).ends_with("too_many_tags"));
    assert_eq!(rig.take(), ["a/p: x=1", "a/p: x=1 y=2"]);
}

#[test]
fn a_flood_of_topics_does_not_cost_an_established_asset_its_held_values() {
    let mut rig = Rig::with(json!({}), Limits { assets: 5, tags: 10 });
    rig.send(0, "a/p/slow", "7");
    for second in 0..20 {
        rig.send(second * 1000, "a/p/fast", "1");
    }
    let outcomes: Vec<_> =
        (0..5000).map(|n| rig.send(20_000 + n, &format!("junk/{n}/x"), "1")).collect();
    assert!(
        outcomes.iter().filter(|outcome| matches!(outcome, Outcome::Rejected(_))).count() > 4900
    );
    rig.send(30_000, "a/p/fast", "2");
    assert_eq!(rig.settle().last().unwrap(), "a/p: fast=2 slow=(7)");
}
