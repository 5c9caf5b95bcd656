//! Live changes and reloading, through the API and the command line.

use std::fs;

use serde_json::{Value, json};

use super::PUMP;
use crate::support::plant::{FAULT, process_alarm, reading, time_of};
use crate::support::{Desk, Plant, Service, isowatch, stdout_of, until};

/// A service whose pump has had `tag3` too low from the second 600, and too high from 900.
pub fn after_two_alarms(args: &[&str]) -> (Service, Plant, u16) {
    let (service, port) = Service::embedded(&[&["--warmup", "300"], args].concat());
    let plant = Plant::connect(port);
    plant.feed(PUMP, 0..600, 0.0);
    plant.feed(PUMP, 600..610, -2.0 * FAULT);
    plant.feed(PUMP, 610..900, 0.0);
    plant.feed(PUMP, 900..910, FAULT);
    plant.feed(PUMP, 910..1_200, 0.0);
    until("two alarms to have cleared", || {
        let alarms = service.json("/api/alarms");
        !alarms[1].is_null() && !alarms[0]["cleared"].is_null()
    });
    (service, plant, port)
}

/// The answer to a command that must be carried out.
#[track_caller]
pub fn tell(service: &Service, asset: &str, mut order: Value) -> Value {
    order["asset"] = asset.into();
    let (status, body) = service.command_over_http(&order);
    assert_eq!(status, 200, "{body}");
    serde_json::from_str(&body).unwrap()
}

#[track_caller]
pub fn refusal(service: &Service, asset: &str, mut order: Value) -> String {
    order["asset"] = asset.into();
    let (status, body) = service.command_over_http(&order);
    assert!(status >= 400, "{order} was carried out");
    body
}

pub fn asset(service: &Service, name: &str) -> Value {
    service.json(&format!("/api/asset?name={name}"))
}

/// The pump's readings as an export, with a fault in these seconds.
fn export(seconds: usize, fault: std::ops::Range<usize>) -> String {
    let line = |second| {
        let reading = reading(second, if fault.contains(&second) { FAULT } else { 0.0 });
        let values: String =
            (0..8).map(|tag| format!(",{}", reading[format!("tag{tag}")])).collect();
        format!("{}{values},7\n", time_of(second))
    };
    let rows: String = (0..seconds).map(line).collect();
    format!("time,tag0,tag1,tag2,tag3,tag4,tag5,tag6,tag7,spare\n{rows}")
}

#[test]
fn a_rule_is_previewed_saved_printed_and_removed() {
    let (mut service, _, port) = after_two_alarms(&[]);
    let mut rule = json!({ "command": "rule", "tag": "tag3", "direction": "up", "max": "95", "preview": true });
    let preview = &tell(&service, PUMP, rule.clone())["preview"];
    assert_eq!([&preview["alarms"][0]["fate"], &preview["alarms"][1]["fate"]], ["stays", "gone"]);
    assert_eq!(preview["breaches"], json!([{ "from": time_of(900), "to": time_of(910) }]));
    assert_eq!(service.json("/api/changes"), json!([]));

    rule["preview"] = false.into();
    rule["note"] = "one\n[line]".into();
    let number = tell(&service, PUMP, rule)["change"].clone();
    assert!(service.read_state("history").contains("rule tag3 direction=up max=95"));
    for (order, cause) in [
        (json!({ "command": "rule", "tag": "tag33", "max": 1 }), "no tag"),
        (json!({ "command": "rule", "tag": "tag3", "min": 96 }), "with its other rules"),
        (json!({ "command": "rule", "tag": "tag3" }), "something to say"),
        (json!({ "command": "judge_while", "tag": "tag0", "above": 500 }), "never had"),
        (json!({ "command": "remove", "change": 9_999 }), "no such live change"),
    ] {
        assert!(refusal(&service, PUMP, order).contains(cause), "{cause}");
    }

    service.restart();
    let plant = Plant::connect(port);
    plant.feed(PUMP, 1_200..1_210, -2.0 * FAULT);
    plant.feed(PUMP, 1_210..1_211, FAULT);
    let state = plant.await_alarm(PUMP, true);
    let alarm = process_alarm(&state).unwrap();
    assert_eq!(alarm["since"], time_of(1_210));
    assert!(alarm["explanation"]["summary"].as_str().unwrap().ends_with("its limit of 95"));

    let desk = Desk::new();
    desk.write("live.toml", service.read_state("changes"));
    desk.write("pump.csv", export(20, 10..11));
    let rows = desk.rows("replay pump.csv --asset plant/pump --config live.toml");
    assert_eq!([&rows[9]["alarm"], &rows[10]["alarm"]], ["0", "1"]);

    tell(&service, PUMP, json!({ "command": "remove", "change": number }));
    plant.feed(PUMP, 1_211..1_500, 0.0);
    plant.await_alarm(PUMP, false);
    plant.feed(PUMP, 1_500..1_510, -8.0 * FAULT);
    plant.await_alarm(PUMP, true);
    service.restart();
    assert_eq!(service.read_state("changes"), "");
}

#[test]
fn a_condition_is_previewed_and_takes_words_as_they_are_sent() {
    let (service, port) = Service::embedded(&["--warmup", "300"]);
    let plant = Plant::connect(port);
    let feed = |seconds: std::ops::Range<usize>, state: &str, shift| {
        for second in seconds {
            let mut reading = reading(second, shift);
            reading["state"] = state.into();
            plant.publish(PUMP, reading.to_string(), false);
        }
        plant.flush();
    };
    feed(0..600, "running", 0.0);
    feed(600..640, "stopped", FAULT);
    feed(640..900, "running", 0.0);
    plant.await_alarm(PUMP, false);
    let mut order =
        json!({ "command": "judge_while", "tag": "state", "is": "running", "preview": true });
    let answer = tell(&service, PUMP, order.clone());
    assert!(answer["result"].as_str().unwrap().ends_with("not judged: 40 of 900."), "{answer}");
    assert_eq!(answer["preview"]["alarms"][0]["fate"], "gone", "{answer}");

    let limit = json!({ "command": "rule", "tag": "tag3", "max": 95, "preview": true });
    let breaches = || tell(&service, PUMP, limit.clone())["preview"]["breaches"].clone();
    assert_eq!(breaches(), json!([{ "from": time_of(600), "to": time_of(640) }]));
    order["preview"] = Value::Null;
    tell(&service, PUMP, order);
    assert_eq!(breaches(), json!([]));
    tell(&service, PUMP, json!({ "command": "rule", "tag": "tag3", "min": 20 }));
    feed(900..950, "stopped", -4.0 * FAULT);
    feed(950..960, "running", -4.0 * FAULT);
    assert_eq!(process_alarm(&plant.await_alarm(PUMP, true)).unwrap()["since"], time_of(950));
}

#[test]
fn a_group_is_shelved_now_or_later_from_the_command_line() {
    let (service, port) = Service::embedded(&[]);
    let plant = Plant::connect(port);
    let names = ["line/a", "line/b", "other/c"];
    names.iter().for_each(|name| plant.feed(name, 0..2, 0.0));
    let command = |words: &[&str]| {
        let broker = format!("mqtt://127.0.0.1:{port}");
        stdout_of(isowatch().args(["command", "--broker", &broker, "line/*"]).args(words))
    };
    let shelved = || names.map(|name| !asset(&service, name)["shelved_until"].is_null());

    let later = command(&["shelve", "8h", "--from", "2099-02-06 06:00", "--time-zone", "+01:00"]);
    assert!(later.contains("from 2099-02-06T05:00:00Z to 2099-02-06T13:00:00Z"), "{later}");
    assert_eq!(shelved(), [false; 3]);
    command(&["shelve", "1h"]);
    assert_eq!(shelved(), [true, true, false]);
    command(&["unshelve"]);
    assert_eq!(shelved(), [false; 3]);
    plant.feed("line/new", 0..2, 0.0);
    assert_eq!(asset(&service, "line/new")["shelved_until"], Value::Null);

    command(&["shelve", "1s"]);
    until("it to be over", || service.json("/api/changes?asset=line/a")[1].is_null());
    assert!(refusal(&service, "line/*", json!({ "command": "relearn" })).contains("one asset"));
    let nobody = refusal(&service, "lime/*", json!({ "command": "shelve", "duration": "1h" }));
    assert!(nobody.contains("no such asset"));
}

#[test]
fn a_running_asset_is_warm_started_without_its_known_faults() {
    let (mut service, port) = Service::embedded(&["--warmup", "300"]);
    let plant = Plant::connect(port);
    plant.feed(PUMP, 2_000..2_010, 0.0);
    let imports = service.state.join("imports");
    fs::create_dir(&imports).unwrap();
    fs::write(imports.join("past.csv"), export(1_500, 100..250)).unwrap();
    fs::write(imports.join("short.csv"), export(50, 0..0)).unwrap();
    fs::write(imports.join("other.csv"), export(400, 0..0).replace("tag", "x")).unwrap();
    for (file, cause) in [
        ("../identity.json", "plain name"),
        ("none.csv", "none.csv"),
        ("short.csv", "too few"),
        ("other.csv", "named like a tag"),
    ] {
        let refusal = refusal(&service, PUMP, json!({ "command": "warm_start", "file": file }));
        assert!(refusal.contains(cause), "{refusal}");
    }
    assert_eq!(asset(&service, PUMP)["readings"], 10);

    let without = [format!("{}..{}", time_of(100), time_of(250))];
    let done = tell(
        &service,
        PUMP,
        json!({ "command": "warm_start", "file": "past.csv", "without": without }),
    );
    assert!(done["result"].as_str().unwrap().ends_with("left out: 150; tags: 8 of 8."), "{done}");
    service.restart();
    let plant = Plant::connect(port);
    plant.feed(PUMP, 2_010..2_100, 0.0);
    plant.feed(PUMP, 2_100..2_105, FAULT);
    let state = plant.await_alarm(PUMP, true);
    assert_eq!(process_alarm(&state).unwrap()["since"], time_of(2_100));
    assert_eq!(service.json("/api/alarms").as_array().unwrap().len(), 1);
}

#[test]
fn a_hangup_reloads_the_file_and_a_bad_one_changes_nothing() {
    let desk = Desk::new();
    let limit = |max| format!("[[detection.tag]]\nname = 'tag3'\nmax = {max}\n");
    desk.write("settings.toml", "");
    let file = desk.path().join("settings.toml");
    let (mut service, port) = Service::embedded(&["--config", file.to_str().unwrap()]);
    let plant = Plant::connect(port);
    let reload = |text: String, outcome: &str| {
        desk.write("settings.toml", text);
        service.process.signal("HUP");
        until(outcome, || service.json("/api/history?limit=1").to_string().contains(outcome));
        service.json("/api/status")["cautions"].to_string()
    };
    plant.feed(PUMP, 0..10, FAULT);

    let more = "[ingest]\nexclude_tags = ['tag7']\n[limits]\nassets = 99\n";
    assert!(reload(limit(95) + more, "need a restart").contains("restart: limits.assets\""));
    assert!(reload(limit(500) + "mni = 0", "not reloaded").contains("`mni`"));
    plant.feed(PUMP, 10..11, FAULT);
    assert_eq!(process_alarm(&plant.await_alarm(PUMP, true)).unwrap()["since"], time_of(10));
    plant.feed("plant/fan", 0..1, 0.0);
    assert_eq!(asset(&service, "plant/fan")["tags"], 7);

    // A live change comes after the file, whatever that says later.
    tell(&service, PUMP, json!({ "command": "rule", "tag": "tag3", "max": 500 }));
    assert_eq!(reload(limit(90), "are reloaded"), "[]");
    plant.feed(PUMP, 11..60, FAULT);
    plant.await_alarm(PUMP, false);
    service.stop();
}
