//! The alarm lifecycle, over the command topic and the command line.

use std::process::Command;

use serde_json::{Value, json};

use super::{PROTOCOLS, PUMP, SETTLED, WARMUP, rig, settle};
use crate::support::plant::{FAULT, process_alarm};
use crate::support::{Mosquitto, Plant, failure_of, isowatch, stdout_of, until};

const COMMANDS: &str = "isowatch/command/plant/pump";
const ALARMS: &str = "alarm/plant/pump";
const REPLIES: &str = "reply/plant/pump";

fn command(broker: &Mosquitto, words: &[&str]) -> Command {
    let mut command = isowatch();
    command.args(["command", "--broker", &broker.url(), PUMP]).args(words);
    command
}

/// Has the pump fail for 30 readings from `first`, and gives the process alarm.
fn fail(plant: &Plant, first: usize) -> Value {
    plant.feed(PUMP, first..first + 30, FAULT);
    plant.await_scores(PUMP, first..first + 30);
    process_alarm(&plant.await_alarm(PUMP, true)).unwrap().clone()
}

#[test]
#[ignore = "needs mosquitto"]
fn acknowledging_and_shelving_survive_a_crash_and_shelving_ends_by_itself() {
    let (broker, plant, mut service) = rig(&[]);
    settle(&plant);
    let refusal = failure_of(&mut command(&broker, &["acknowledge"]));
    assert!(refusal.contains("no alarm"), "{refusal}");
    fail(&plant, SETTLED);
    stdout_of(&mut command(&broker, &["acknowledge", "--by", "night shift"]));
    stdout_of(&mut command(&broker, &["shelve", "1h"]));
    let heard = plant.heard(ALARMS).len();
    service.restart();
    until("the alarm to be published again", || plant.heard(ALARMS).len() > heard);
    let state = plant.await_latest(ALARMS, |state| state["active"] == false);
    assert_eq!(process_alarm(&state).unwrap()["acknowledged"], true);
    stdout_of(&mut command(&broker, &["shelve", "1s"]));
    plant.await_latest(ALARMS, |state| state["active"] == true);

    let history = service.read_state("history");
    for line in
        ["refused,,acknowledge: ", "raised,process,", "acknowledge, by night shift", "for 1h"]
    {
        assert!(history.contains(line), "{line} is not in {history}");
    }
}

#[test]
#[ignore = "needs mosquitto"]
fn feedback_is_used_kept_and_exported() {
    let (broker, plant, mut service) = rig(&[]);
    settle(&plant);
    let first = fail(&plant, SETTLED);
    stdout_of(&mut command(&broker, &["confirm", "=worn bearing"]));
    service.restart();
    plant.feed(PUMP, SETTLED + 30..SETTLED + 500, 0.0);
    plant.await_alarm(PUMP, false);
    let second = fail(&plant, SETTLED + 500);
    assert_eq!(second["resembles"], "=worn bearing");
    stdout_of(&mut command(&broker, &["false-alarm"]));
    plant.await_alarm(PUMP, false);
    stdout_of(&mut command(&broker, &["forget"]));

    // Labels outlive the asset, and can be read after a crash.
    service.process.kill();
    let labels = service.read_state("labels");
    let rows: Vec<Vec<&str>> = labels.lines().map(|line| line.split(',').collect()).collect();
    let since = |alarm: &Value| alarm["since"].as_str().unwrap().to_owned();
    assert_eq!(rows[0], ["asset", "start", "end", "label", "fault"]);
    assert_eq!(rows[1], [PUMP, &since(&first), rows[1][2], "1", "'=worn bearing"]);
    assert_eq!(rows[2], [PUMP, &since(&second), rows[2][2], "0", ""]);
}

#[test]
#[ignore = "needs mosquitto"]
fn accept_relearn_and_forget_take_effect() {
    let (broker, plant, mut service) = rig(&[]);
    settle(&plant);
    plant.feed(PUMP, SETTLED..SETTLED + 400, FAULT);
    plant.await_scores(PUMP, SETTLED..SETTLED + 400);
    plant.await_latest(ALARMS, |state| state["active"] == true);
    stdout_of(&mut command(&broker, &["accept"]));
    plant.feed(PUMP, SETTLED + 400..SETTLED + 600, FAULT);
    plant.await_scores(PUMP, SETTLED + 400..SETTLED + 600);
    plant.await_latest(ALARMS, |state| state["active"] == false);

    stdout_of(&mut command(&broker, &["relearn"]));
    service.restart();
    assert_eq!(service.metric("assets{state=\"learning\"}"), 1.0);

    stdout_of(&mut command(&broker, &["forget"]));
    plant.await_latest(ALARMS, Value::is_null);
    service.restart();
    assert_eq!(service.metric("assets{"), 0.0);
    let unanswered = failure_of(&mut command(&broker, &["forget", "--timeout", "300ms"]));
    assert!(unanswered.contains("no instance answered"), "{unanswered}");
}

#[test]
#[ignore = "needs mosquitto"]
fn stale_repeated_and_malformed_commands_are_refused() {
    for protocol in PROTOCOLS {
        // The wider filter also matches commands, which must still be answered once.
        let (_broker, plant, mut service) = rig(&["--set", protocol, "--topic", "#"]);
        plant.feed(PUMP, 0..WARMUP + 1, 0.0);
        let now = jiff::Timestamp::now().as_second();
        let mut replies = 0;
        let mut next_error = || {
            replies += 1;
            until("a reply", || plant.heard(REPLIES).len() >= replies);
            plant.heard(REPLIES)[replies - 1]["error"].as_str().unwrap_or("none").to_owned()
        };
        for (payload, cause) in [
            (json!({ "command": "relearn", "id": "a", "time": now - 3_600 }), "stale"),
            (json!({ "command": "relearn", "id": "b", "time": now + 3_600 }), "stale"),
            (json!({ "command": "relearn", "time": now }), "missing field `id`"),
            (json!({ "command": "shelve", "id": "c", "time": now }), "duration"),
            (json!({ "command": "restart", "id": "d", "time": now }), "must be acknowledge"),
            (json!(["relearn"]), "malformed"),
        ] {
            plant.publish(COMMANDS, payload.to_string(), false);
            let error = next_error();
            assert!(error.contains(cause), "{payload}: {error}");
        }
        plant.publish(
            COMMANDS,
            json!({ "command": "relearn", "id": 1, "time": now }).to_string(),
            true,
        );
        assert_eq!(next_error(), "none");
        plant.feed(PUMP, 1_000..1_001 + WARMUP, 0.0);
        plant.await_scores(PUMP, 1_000 + WARMUP..1_001 + WARMUP);
        service.stop();
        service.restart();
        assert!(next_error().contains("repeated"));
        assert_eq!(service.metric("assets{state=\"scoring\"}"), 1.0);
    }
}
