//! Looking back: alarm records, the history and the archive, through the API and the commands.

use std::fs;

use isowatch::engine::Origin;
use isowatch::state::AlarmRecord;
use serde_json::{Value, json};

use super::PUMP;
use crate::support::plant::{FAULT, reading, time_of};
use crate::support::{Plant, Service, http_get, isowatch, stdout_of, until};

/// A service whose pump has had an alarm from the second 600, which has cleared.
fn after_an_alarm() -> (Service, Plant) {
    let (service, port) = Service::embedded(&["--warmup", "300"]);
    let plant = Plant::connect(port);
    plant.feed(PUMP, 0..600, 0.0);
    plant.feed(PUMP, 600..610, FAULT);
    plant.feed(PUMP, 610..611, 2.0 * FAULT);
    plant.await_alarm(PUMP, true);
    let order = json!({ "asset": PUMP, "command": "acknowledge", "by": "night shift" });
    assert_eq!(service.command_over_http(&order).0, 200);
    plant.feed(PUMP, 611..1_000, 0.0);
    plant.await_alarm(PUMP, false);
    (service, plant)
}

#[test]
fn an_alarm_is_a_record_that_outlasts_a_crash_and_its_asset() {
    let (mut service, _plant) = after_an_alarm();
    service.restart();
    let id = service.json("/api/alarms")[0]["id"].clone();
    for order in [
        json!({ "asset": PUMP, "command": "confirm", "fault": "worn bearing", "by": "fitter" }),
        json!({ "asset": PUMP, "command": "forget" }),
    ] {
        assert_eq!(service.command_over_http(&order).0, 200);
    }
    let record = service.json(&format!("/api/alarm?asset={PUMP}&id={id}"));
    assert_eq!([&record["raised"], &record["worst"]["time"]], [&time_of(600), &time_of(610)]);
    assert_eq!(record["worst"]["value"], reading(610, 2.0 * FAULT)["tag3"]);
    assert_eq!(record["first_explanation"]["tags"][0]["tag"], "tag3");
    assert!(record["cleared"].as_str() > record["raised"].as_str(), "{record}");
    let actions = record["actions"].as_array().unwrap().iter();
    let actions: Value =
        actions.map(|action| json!([action["command"], action["by"], action["fault"]])).collect();
    assert_eq!(
        actions,
        json!([["acknowledge", "night shift", null], ["confirm", "fitter", "worn bearing"]])
    );
    assert_eq!(
        serde_json::from_str::<Value>(&service.read_state("history --alarms")).unwrap(),
        record
    );

    let count = |path: &str, [from, to]: [usize; 2]| {
        let found = service.json(&format!("{path}?from={}&to={}", time_of(from), time_of(to)));
        found.as_array().unwrap().len()
    };
    assert_eq!(
        [[0, 599], [605, 606], [999, 2_000]].map(|span| count("/api/alarms", span)),
        [0, 1, 0]
    );
    assert_eq!(count("/api/history", [0, 599]), 0);
    let around =
        service.read_state(&format!("history --from {} --to {}", time_of(590), time_of(600)));
    assert!(around.contains(",raised,") && !around.contains(",cleared,"), "{around}");
    assert_eq!(http_get(service.http, "/api/alarms?from=soon").unwrap().0, 400);
}

#[test]
fn readings_are_served_at_once_and_again_after_a_restart() {
    let (mut service, _plant) = after_an_alarm();
    for _ in 0..2 {
        let path = format!("/api/readings?asset={PUMP}&tag=tag3&tag=tag5");
        let frame = service.json(&format!("{path}&from={}&to={}", time_of(599), time_of(600)));
        let tag3 = &frame["series"][0];
        assert_eq!(frame["series"].as_array().unwrap().len(), 2);
        assert_eq!(tag3["values"], json!([reading(599, 0.0)["tag3"], reading(600, FAULT)["tag3"]]));
        let [expected, margin] =
            ["expected", "margin"].map(|field| tag3[field][1].as_f64().unwrap());
        assert!((expected - 80.0).abs() < 2.0 && (2.0..FAULT).contains(&margin), "{tag3}");

        let all = service.json(&format!("{path}&points=4"));
        assert_eq!(all["readings"], json!([250, 250, 250, 250]));
        assert_eq!(all["series"][0]["high"][2], reading(610, 2.0 * FAULT)["tag3"]);
        service.stop();
        service.restart();
    }
}

#[test]
fn a_backup_of_the_running_service_can_be_restored() {
    let (mut service, _plant) = after_an_alarm();
    service.stop();
    service.restart();
    let order = json!({ "asset": PUMP, "command": "confirm", "fault": "worn bearing" });
    assert_eq!(service.command_over_http(&order).0, 200);
    let seen = |service: &Service| {
        let read = ["history", "labels", "export"].map(|command| service.read_state(command));
        (read, service.json("/api/status")["instance"].clone(), service.json("/api/assets"))
    };
    let (before, copy) = (seen(&service), service.state.with_file_name("copy"));
    stdout_of(isowatch().arg("backup").arg(&copy).arg("--state").arg(&service.state));

    service.stop();
    fs::remove_dir_all(&service.state).unwrap();
    fs::rename(copy, &service.state).unwrap();
    service.restart();
    assert!(seen(&service) == before);
    assert_eq!(service.metric("state_damaged_total"), 0.0);
}

#[test]
fn damage_to_one_asset_and_to_the_archive_leaves_the_rest_running() {
    let (mut service, plant) = after_an_alarm();
    plant.feed("plant/fan", 0..400, 0.0);
    let order = json!({ "asset": PUMP, "command": "confirm", "fault": "worn bearing" });
    assert_eq!(service.command_over_http(&order).0, 200);
    service.stop();
    let store = rusqlite::Connection::open(service.state.join("state.sqlite")).unwrap();
    let spoil = "UPDATE entries SET sealed = substr(sealed, 1, 9000) WHERE kind = 0 AND key = ?";
    assert_eq!(store.execute(spoil, [PUMP]).unwrap(), 1);
    drop(store);
    let archive = service.state.join("archive.sqlite");
    let mut bytes = fs::read(&archive).unwrap();
    bytes[..200].fill(0);
    fs::write(&archive, bytes).unwrap();

    service.restart();
    service.await_metric("state_damaged_total", 2);
    assert!(service.process.log().contains(r#"what was learned of "plant/pump" is damaged"#));
    assert_eq!(service.json("/api/status")["cautions"][0]["about"], "damage");
    let pump = service.json(&format!("/api/asset?name={PUMP}"));
    assert_eq!(
        (&pump["readings"], &pump["feedback"][0]["fault"]),
        (&json!(0), &json!("worn bearing"))
    );
    assert_eq!(service.json("/api/asset?name=plant/fan")["readings"], 400);
    until("the archive's salvage", || service.metric("archive_bytes") > 0.0);
    assert_eq!(service.read_state("export --asset plant/fan").lines().count(), 401);
    service.stop();
    service.restart();
    assert_eq!(service.metric("state_damaged_total"), 0.0);
}

#[test]
fn any_recorded_alarm_takes_judgements_and_notes_and_they_can_be_undone() {
    let (mut service, _plant) = after_an_alarm();
    let tell = |service: &Service, mut order: Value| {
        order["asset"] = PUMP.into();
        let status = service.command_over_http(&order).0;
        let record = service.json(&format!("/api/alarm?asset={PUMP}&id=1"));
        let labels = service.read_state("labels").lines().count() - 1;
        (status, serde_json::from_value::<AlarmRecord>(record).unwrap(), labels)
    };
    let undo = || json!({ "command": "undo", "alarm": "1" });

    let (_, record, labels) =
        tell(&service, json!({ "command": "false_alarm", "alarm": 1, "note": "a wash-down" }));
    assert_eq!(record.judgement().unwrap().note.as_deref(), Some("a wash-down"));
    assert_eq!((record.admitted, labels), (Some(Origin::Person), 1));
    assert!(service.read_state("history").contains("a wash-down"));
    service.restart();
    let (_, record, labels) = tell(&service, undo());
    assert_eq!((record.is_reviewed(), record.admitted, labels), (false, None, 0));
    assert_eq!(tell(&service, undo()).0, 409);

    // After the first the engine no longer holds the alarm, and after the second not the asset.
    for loss in ["relearn", "forget"] {
        assert_eq!(tell(&service, json!({ "command": loss })).0, 200);
        let (_, record, _) = tell(&service, json!({ "command": "note", "alarm": 1, "note": loss }));
        assert_eq!(record.actions.last().unwrap().note.as_deref(), Some(loss));
        assert!(!record.is_reviewed());
        let (_, record, labels) =
            tell(&service, json!({ "command": "confirm", "alarm": 1, "fault": "leak" }));
        assert_eq!(
            (record.is_reviewed(), record.resembles, labels),
            (true, Some("leak".into()), 1)
        );
        let (_, record, labels) = tell(&service, undo());
        assert_eq!((record.is_reviewed(), record.resembles, labels), (false, None, 0));
    }
}

#[test]
fn an_id_means_one_alarm_although_its_asset_was_forgotten() {
    let (service, plant) = after_an_alarm();
    assert_eq!(service.command_over_http(&json!({ "asset": PUMP, "command": "forget" })).0, 200);
    plant.feed(PUMP, 1_000..1_600, 0.0);
    plant.feed(PUMP, 1_600..1_610, FAULT);
    assert_eq!(plant.await_alarm(PUMP, true)["alarms"][0]["id"], 2);
}
