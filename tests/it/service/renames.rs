//! Renaming assets and tags, and gathering several topics into one machine.

use serde_json::{Value, json};

use super::PUMP;
use super::changes::{after_two_alarms, asset, refusal, tell};
use crate::support::plant::{FAULT, process_alarm, reading, time_of};
use crate::support::{Desk, Plant, Service};

const NEW: &str = "site/feed-pump";

fn names(service: &Service) -> Value {
    let fleet = service.json("/api/assets");
    fleet["assets"].as_array().unwrap().iter().map(|asset| asset["asset"].clone()).collect()
}

#[test]
fn a_renamed_asset_and_tag_keep_their_learning_rules_alarms_and_archive() {
    let (mut service, plant, port) = after_two_alarms(&[]);
    tell(&service, PUMP, json!({ "command": "confirm", "alarm": 2, "fault": "worn bearing" }));
    tell(&service, PUMP, json!({ "command": "rule", "tag": "tag3", "direction": "up" }));
    tell(&service, PUMP, json!({ "command": "rename_tag", "tag": "tag3", "to": "vibration" }));
    plant.feed(PUMP, 1_200..1_250, 0.0);
    tell(&service, PUMP, json!({ "command": "rename", "to": NEW }));
    plant.feed(PUMP, 1_250..1_300, 0.0);
    plant.await_latest(&format!("alarm/{PUMP}"), Value::is_null);
    service.stop();
    service.restart();

    let plant = Plant::connect(port);
    plant.feed(PUMP, 1_300..1_310, -4.0 * FAULT);
    plant.feed(PUMP, 1_310..1_400, 0.0);
    plant.feed(PUMP, 1_400..1_410, FAULT);
    let state = plant.await_alarm(NEW, true);
    let alarm = process_alarm(&state).unwrap();
    assert_eq!(
        json!([alarm["id"], alarm["since"], alarm["cause"], alarm["resembles"]]),
        json!([3, time_of(1_400), "vibration", "worn bearing"])
    );
    assert_eq!((names(&service), &asset(&service, NEW)["tags"]), (json!([NEW]), &json!(8)));
    assert_eq!(service.json(&format!("/api/alarm?asset={NEW}&id=1"))["cause"], "vibration");
    for table in ["alarms", "history"] {
        assert_eq!(service.json(&format!("/api/{table}?asset={PUMP}")), json!([]));
    }
    assert!(service.read_state("labels").contains(NEW));
    let frame = service.json(&format!("/api/readings?asset={NEW}&tag=vibration&points=2000"));
    let values = frame["series"][0]["values"].as_array().unwrap();
    assert_eq!((values.len(), &values[900]), (1_410, &reading(900, FAULT)["tag3"]));
    assert!(!values.contains(&Value::Null));
    assert!(!service.read_state(&format!("export --asset {NEW}")).contains("tag3"));

    assert!(
        refusal(&service, NEW, json!({ "command": "rename", "to": "a/#" })).contains("wildcard")
    );
    tell(&service, NEW, json!({ "command": "rename", "to": PUMP }));
    plant.feed(PUMP, 1_410..1_420, FAULT);
    assert_eq!(service.read_state("changes").matches("\nrename = ").count(), 1);
    assert_eq!(
        (names(&service), &asset(&service, PUMP)["readings"]),
        (json!([PUMP]), &json!(1_420))
    );
    assert_eq!(service.json(&format!("/api/alarm?asset={PUMP}&id=3"))["cleared"], Value::Null);
}

#[test]
fn an_asset_whose_topic_has_changed_takes_the_place_of_its_double() {
    let (service, plant, _) = after_two_alarms(&["--set", "detection.tag=[{name='tag3',max=200}]"]);
    plant.feed(NEW, 1_200..1_201, 8.0 * FAULT);
    plant.feed(NEW, 1_201..1_250, 0.0);
    assert!(refusal(&service, PUMP, json!({ "command": "rename", "to": NEW })).contains("taken"));
    let orphaning = json!({ "command": "rename_tag", "tag": "tag3", "to": "vibration" });
    assert!(refusal(&service, PUMP, orphaning).contains("would not apply"));
    tell(&service, PUMP, json!({ "command": "rename", "to": NEW, "replace": "true" }));

    plant.feed(NEW, 1_250..1_260, 4.0 * FAULT);
    plant.await_alarm(NEW, true);
    let records = service.json(&format!("/api/alarms?asset={NEW}"));
    let records = records.as_array().unwrap().iter().rev();
    let records: Vec<_> = records.map(|record| json!([record["id"], record["raised"]])).collect();
    let expected = [(1, 600), (2, 900), (3, 1_200), (4, 1_250)];
    assert_eq!(records, expected.map(|(id, second)| json!([id, time_of(second)])));
    assert_eq!(names(&service), json!([NEW]));
}

#[test]
fn topics_are_gathered_into_one_machine_and_part_again() {
    let (service, port) = Service::embedded(&[]);
    let plant = Plant::connect(port);
    let feed = |seconds: std::ops::Range<usize>| {
        for second in seconds {
            plant.feed("press/drive", second..second + 1, 0.0);
            plant.feed("press/oil", second..second + 1, 0.0);
        }
    };
    feed(0..5);
    let number =
        tell(&service, "press/*", json!({ "command": "gather", "into": "press" }))["change"]
            .clone();
    feed(5..25);
    let press = asset(&service, "press");
    assert_eq!(
        json!([names(&service), press["tags"], press["readings"]]),
        json!([["press"], 16, 20])
    );
    assert_eq!(
        [&press["series"][0]["tag"], &press["series"][8]["tag"]],
        ["drive/tag0", "oil/tag0"]
    );

    let desk = Desk::new();
    desk.write("live.toml", service.read_state("changes"));
    let rows = (0..30).flat_map(|second| {
        ["drive", "oil"].map(|part| {
            format!("{},press/{part},{}\n", time_of(second), reading(second, 0.0)["tag0"])
        })
    });
    desk.write("parts.csv", format!("time,machine,load\n{}", rows.collect::<String>()));
    let rows = desk.rows("replay parts.csv --asset-column machine --config live.toml");
    assert!(rows.iter().all(|row| row["asset"] == "press"));
    // The first reading is made before the second part is known.
    assert_eq!(rows.len(), 31);

    tell(&service, "press", json!({ "command": "remove", "change": number }));
    feed(25..26);
    assert_eq!(asset(&service, "press/oil")["readings"], 6);
}

/// Publishes a command, and does not wait for its reply.
pub fn send(plant: &Plant, asset: &str, mut order: Value) {
    order["id"] = format!("{order}").into();
    order["time"] = jiff::Timestamp::now().as_second().into();
    plant.publish(&format!("isowatch/command/{asset}"), order.to_string(), false);
}

#[test]
fn renames_sent_back_to_back_keep_the_archive_and_each_alarms_label() {
    let (mut service, port) = Service::embedded(&["--set", "detection.tag=[{name='tag3',max=95}]"]);
    let plant = Plant::connect(port);
    for name in ["a", "b"] {
        plant.feed(name, 0..10, FAULT);
        plant.await_alarm(name, true);
        send(
            &plant,
            name,
            json!({ "command": "confirm", "alarm": 1, "fault": format!("leak-{name}") }),
        );
    }
    plant.feed("c", 0..10, 0.0);
    for (from, to) in [("a", "b"), ("b", "last"), ("c", "d"), ("d", "e")] {
        send(&plant, from, json!({ "command": "rename", "to": to, "replace": true }));
    }
    plant.await_latest("reply/d", |reply| reply["ok"] == true);
    service.stop();
    service.restart();
    let frame = service.json("/api/readings?asset=e&tag=tag3");
    assert_eq!(frame["series"][0]["values"].as_array().unwrap().len(), 10);

    // Both alarms were raised at the same time.
    let labels = service.read_state("labels");
    assert_eq!(labels.matches("\nlast,").count(), 2, "{labels}");
    tell(&service, "last", json!({ "command": "undo", "alarm": 2 }));
    let labels = service.read_state("labels");
    assert!(labels.contains("leak-a") && !labels.contains("leak-b"), "{labels}");
}

#[test]
fn a_rename_that_would_lose_a_setting_or_misroute_readings_is_refused() {
    let desk = Desk::new();
    let overrides = "[[override]]\nassets = 'ratio/*'\n\
        detection.ratio = [{ name = 'load', of = 'tag0', per = 'tag1' }]\n\
        [[override]]\nassets = 'mode/*'\ndetection.mode_tag = 'tag0'\n";
    desk.write("settings.toml", overrides);
    let file = desk.path().join("settings.toml");
    let (service, port) = Service::embedded(&["--config", file.to_str().unwrap()]);
    let plant = Plant::connect(port);
    for group in ["ratio", "mode", "condition", "maintenance", "names"] {
        plant.feed(&format!("{group}/a"), 0..2, 0.0);
    }
    let rename = |to: &str| json!({ "command": "rename", "to": to });
    let rename_tag = json!({ "command": "rename_tag", "tag": "tag0", "to": "flow" });
    tell(&service, "condition/*", json!({ "command": "judge_while", "tag": "tag0", "above": 1 }));
    tell(&service, "maintenance/*", json!({ "command": "shelve", "duration": "1h" }));
    tell(&service, "names/*", rename_tag.clone());

    for asset in ["ratio/a", "mode/a", "condition/a"] {
        assert!(refusal(&service, asset, rename_tag.clone()).contains("would not follow"));
    }
    tell(&service, "condition/*", rename_tag);
    for group in ["ratio", "mode", "condition", "maintenance", "names"] {
        let cause = refusal(&service, &format!("{group}/a"), rename("elsewhere"));
        assert!(cause.contains(&format!("the {group}")), "{cause}");
        tell(&service, &format!("{group}/a"), rename(&format!("{group}/b")));
    }
    plant.feed("mode/c", 0..2, 0.0);
    assert!(refusal(&service, "mode/c", rename("mode/a")).contains("taken"));
    tell(&service, "mode/b", rename("mode/a"));
}
