//! Which assets a live change reaches: groups, resting assets, parts of a machine, and none of
//! another instance.

use serde_json::{Value, json};

use super::PUMP;
use super::changes::{asset, refusal, tell};
use super::renames::send;
use crate::support::plant::FAULT;
use crate::support::{Desk, Plant, Service, until};

#[test]
fn a_change_for_a_group_brings_no_answers_for_the_assets_of_others() {
    let (service, port) = Service::embedded(&[]);
    let plant = Plant::connect(port);
    plant.feed("line/a", 0..2, 0.0);
    let done = tell(&service, "line/*", json!({ "command": "rule", "tag": "tag3", "max": 95 }));
    send(&plant, "line/b", json!({ "command": "relearn" }));
    send(&plant, "line/b", json!({ "command": "remove", "change": 9_999 }));
    send(&plant, "line/b", json!({ "command": "remove", "change": done["change"] }));
    plant.await_latest("reply/line/b", |reply| reply["ok"] == true);
    assert_eq!(plant.heard("reply/line/b").len(), 1);
}

#[test]
fn a_name_with_a_wildcard_means_only_its_asset() {
    let (mut service, port) = Service::embedded(&[]);
    let names = ["pump?", "pump1"];
    let plant = Plant::connect(port);
    names.iter().for_each(|name| plant.feed(name, 0..2, 0.0));
    tell(&service, "pump?", json!({ "command": "rule", "tag": "tag3", "max": 95 }));
    tell(&service, "pump?", json!({ "command": "rename_tag", "tag": "tag0", "to": "flow" }));
    assert!(service.read_state("changes").contains("exact = true"));
    service.stop();
    service.restart();
    let plant = Plant::connect(port);
    names.iter().for_each(|name| plant.feed(name, 2..4, FAULT));
    let [own, other] = ["pump%3F", "pump1"].map(|name| asset(&service, name));
    assert_eq!([&own["series"][0]["tag"], &other["series"][0]["tag"]], ["flow", "tag0"]);
    assert_eq!(other["tags"], 8);
    assert_eq!((own["alarms"].as_array().unwrap().len(), &other["alarms"]), (1, &json!([])));
}

#[test]
fn a_groups_commands_reach_its_resting_assets() {
    let (service, port) = Service::embedded(&["--set", "limits.rest_after=2s"]);
    let plant = Plant::connect(port);
    let rest = || {
        until("it to rest", || service.metric("assets{") == 0.0);
        plant.feed("line/b", 0..2, 0.0);
    };
    plant.feed("line/a", 0..2, 0.0);
    tell(&service, "line/a", json!({ "command": "shelve", "duration": "1h" }));
    rest();
    tell(&service, "line/*", json!({ "command": "unshelve" }));
    rest();
    tell(&service, "line/*", json!({ "command": "rename_tag", "tag": "tag0", "to": "flow" }));
    plant.feed("line/a", 2..3, 0.0);
    let a = asset(&service, "line/a");
    assert_eq!(
        json!([a["tags"], a["series"][0]["tag"], a["shelved_until"]]),
        json!([8, "flow", null])
    );
}

#[test]
fn a_part_rests_with_its_alarms_cleared_however_it_was_gathered() {
    let desk = Desk::new();
    let limit = "[[detection.tag]]\nname = 'tag3'\nmax = 95\n";
    desk.write("settings.toml", limit);
    let file = desk.path().join("settings.toml");
    let (mut service, port) = Service::embedded(&["--config", file.to_str().unwrap()]);
    let plant = Plant::connect(port);
    for part in ["press/oil", "mill/oil"] {
        plant.feed(part, 0..3, FAULT);
        plant.await_alarm(part, true);
    }
    tell(&service, "press/*", json!({ "command": "gather", "into": "press" }));
    service.stop();
    let gather = "[[adjust]]\nasset = 'mill/*'\ngather = { into = 'mill' }\n";
    desk.write("settings.toml", format!("{limit}{gather}"));
    service.restart();

    for part in ["press/oil", "mill/oil"] {
        let preview = json!({ "command": "rule", "tag": "tag3", "max": 9, "preview": true });
        assert!(refusal(&service, part, preview).contains("its readings go to"));
        tell(&service, part, json!({ "command": "confirm", "alarm": 1, "fault": "leak" }));
        let record = service.json(&format!("/api/alarm?asset={part}&id=1"));
        assert_ne!(record["cleared"], Value::Null);
    }
    assert_eq!(service.json("/api/assets")["assets"], json!([]));
    tell(&service, "mill/oil", json!({ "command": "forget" }));
    assert!(
        refusal(&service, "mill/oil", json!({ "command": "forget" })).contains("no such asset")
    );
}

#[test]
fn neither_a_removal_nor_a_reload_sets_rules_at_odds() {
    let desk = Desk::new();
    desk.write("settings.toml", "");
    let file = desk.path().join("settings.toml");
    let (service, port) = Service::embedded(&["--config", file.to_str().unwrap()]);
    Plant::connect(port).feed(PUMP, 0..2, 0.0);
    let limit = |tag: &str, side: &str, value: u32| {
        tell(&service, PUMP, json!({ "command": "rule", "tag": tag, side: value }))["change"]
            .clone()
    };
    limit("tag3", "max", 50);
    let raised = limit("tag3", "max", 100);
    limit("tag3", "min", 70);
    let removal = json!({ "command": "remove", "change": raised });
    assert!(refusal(&service, PUMP, removal).contains("no higher than max"));

    limit("tag0", "min", 40);
    desk.write("settings.toml", "[[detection.tag]]\nname = 'tag0'\nmax = 30\n");
    service.process.signal("HUP");
    until("the refusal", || service.json("/api/status").to_string().contains("no higher than max"));
}
