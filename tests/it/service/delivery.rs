//! Every reading is answered, whatever happens to the service, the broker or the network.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::Duration;

use rand::prelude::*;
use serde_json::{Value, json};

use super::proxy::Proxy;
use super::{PROTOCOLS, PUMP, SCORING, SETTLED, WARMUP, rig, settle};
use crate::support::plant::{FAULT, reading, second_of};
use crate::support::{Mosquitto, Plant, Service, http_get, until};

/// Checks that outputs about one reading share an id, and no others do.
fn assert_stable_ids(outputs: &[Value]) {
    let (mut ids, mut seconds) = (BTreeMap::new(), BTreeMap::new());
    for output in outputs {
        let (id, second) = (output["id"].as_str().unwrap(), second_of(output));
        assert_eq!(*ids.entry(second).or_insert(id), id);
        assert_eq!(*seconds.entry(id).or_insert(second), second);
    }
}

#[test]
#[ignore = "needs mosquitto"]
fn kills_at_random_points_lose_no_reading_and_no_alarm() {
    // Dozens of assets saved every second keep the store busy, so that kills land in saves too.
    let (_broker, plant, mut service) = rig(&["--set", "state.save_every=1s"]);
    let others: Vec<String> = (0..30).map(|n| format!("plant/fan{n}")).collect();
    settle(&plant);
    until("the first model to be saved", || service.metric("state_saves_total") >= 3.0);
    let mut rng = StdRng::seed_from_u64(5);
    let (rounds, each) = (12, 400);
    for round in 0..rounds {
        let first = SETTLED + round * each;
        // A short fault in every third round, so that raises and clears are cut short too.
        let fault = if round % 3 == 0 { FAULT } else { 0.0 };
        plant.feed(PUMP, first..first + 15, fault);
        plant.feed(PUMP, first + 15..first + each, 0.0);
        others.iter().for_each(|asset| plant.feed(asset, round * 30..(round + 1) * 30, 0.0));
        sleep(Duration::from_millis(rng.random_range(0..40)));
        service.process.kill();
        service.respawn();
        sleep(Duration::from_millis(rng.random_range(0..150)));
        if round % 2 == 0 {
            service.process.kill();
        }
    }
    service.restart();
    plant.await_scores(PUMP, SETTLED..SETTLED + rounds * each);
    plant.await_alarm(PUMP, false);
    assert_stable_ids(&plant.heard("score/plant/pump"));
    let history = service.read_state("history");
    let count = |event| history.matches(&format!("{PUMP},{event},process")).count();
    assert_eq!((count("raised"), count("cleared")), (4, 4), "{history}");
}

#[test]
#[ignore = "needs mosquitto"]
fn cut_and_stalled_connections_lose_no_reading() {
    for protocol in PROTOCOLS {
        let broker = Mosquitto::start();
        let (plant, proxy) = (Plant::connect(broker.port), Proxy::to(broker.port));
        let args = [&SCORING[..], &["--set", protocol, "--set", "broker.keep_alive=1s"]].concat();
        let mut service = Service::start(&proxy.url(), &args);
        plant.feed(PUMP, 0..1_000, 0.0);
        proxy.cut();
        plant.feed(PUMP, 1_000..1_500, 0.0);
        plant.await_scores(PUMP, WARMUP..1_500);
        // Readings still arrive, but their outputs and acknowledgements vanish.
        proxy.swallow([true, false]);
        plant.feed(PUMP, 1_500..2_000, 0.0);
        plant.await_scores(PUMP, 1_500..2_000);
        proxy.swallow([true, true]);
        plant.feed(PUMP, 2_000..2_500, 0.0);
        service.process.await_log("did not answer in time");
        plant.await_scores(PUMP, 2_000..2_500);
        service.await_ready();
        assert_stable_ids(&plant.heard("score/plant/pump"));
    }
}

#[test]
#[ignore = "needs mosquitto"]
fn a_repeat_with_no_time_of_its_own_keeps_its_id() {
    let broker = Mosquitto::start();
    let (plant, proxy) = (Plant::connect(broker.port), Proxy::to(broker.port));
    let service = Service::start(&proxy.url(), &SCORING);
    proxy.swallow([true, false]);
    plant.publish(PUMP, r#"{"flow": 3.5, "level": 7}"#, false);
    service.await_metric("readings_total", 1);
    proxy.cut();
    until("the repeat's output", || plant.heard("score/plant/pump").len() >= 2);
    let scores = plant.heard("score/plant/pump");
    assert_eq!((&scores[0]["id"], &scores[0]["time"]), (&scores[1]["id"], &scores[1]["time"]));
}

#[test]
#[ignore = "needs mosquitto"]
fn a_broker_that_forgot_everything_is_told_again() {
    let (mut broker, plant, mut service) = rig(&["--set", "instance=line-1"]);
    settle(&plant);
    plant.feed(PUMP, SETTLED..SETTLED + 30, FAULT);
    plant.await_scores(PUMP, SETTLED..SETTLED + 30);
    let before = plant.await_alarm(PUMP, true);
    broker.process.kill();
    until("the loss to show", || http_get(service.http, "/readyz").unwrap().0 == 503);
    broker.restart();
    service.await_ready();
    let plant = Plant::connect(broker.port);
    assert_eq!(plant.await_alarm(PUMP, true)["id"], before["id"]);
    plant.await_latest("status/line-1", |status| status["online"] == true);
    plant.feed(PUMP, SETTLED + 30..SETTLED + 31, FAULT);
    plant.await_scores(PUMP, SETTLED + 30..SETTLED + 31);
    service.process.kill();
    plant.await_latest("status/line-1", |status| status["online"] == false);
}

#[test]
#[ignore = "needs mosquitto"]
fn an_asset_of_50_topics_passes_a_window_of_20() {
    for protocol in PROTOCOLS {
        let broker = Mosquitto::with("max_inflight_messages 20");
        let plant = Plant::connect(broker.port);
        let service = Service::start(&broker.url(), &[&SCORING[..], &["--set", protocol]].concat());
        for second in 0..60 {
            for tag in 0..50 {
                let noise = reading(second * 50 + tag, 0.0);
                let time = &reading(second, 0.0)["timestamp"];
                let sample = json!({ "timestamp": time, "value": noise["tag0"] });
                plant.publish(&format!("{PUMP}/sensor{tag}"), sample.to_string(), false);
            }
        }
        plant.await_latest("score/plant/pump", |score| second_of(score) == 59);
        let seconds: Vec<_> = plant.heard("score/plant/pump").iter().map(second_of).collect();
        assert_eq!(seconds, (0..60).collect::<Vec<_>>());
        assert_eq!(service.metric("messages_received_total"), 3_000.0);
    }
}

/// Messages, and rows in each, whose scores come to more than the outbox holds. No asset gets as far
/// as a model, for which its readings would wait instead.
const FLOOD: (usize, usize) = (240, 250);

fn flood(publish: impl Fn(&str, String)) {
    let (messages, rows) = FLOOD;
    for message in 0..messages {
        let row =
            |row| json!({ "timestamp": 1_780_000_000 + message * rows + row, "flow": row % 7 });
        let asset = format!("plant/{message}{}", "x".repeat(200));
        publish(&asset, Value::from_iter((0..rows).map(row)).to_string());
    }
}

/// A service whose topics are long, with its prefix. The broker sends it the whole flood at once.
fn floodable() -> (Mosquitto, Service, String) {
    let prefix = format!("elsewhere/{}", "y".repeat(180));
    let (broker, setting) =
        (Mosquitto::with("max_inflight_messages 1000"), format!("output.prefix={prefix}"));
    let service =
        Service::start(&broker.url(), &["--publish-scores", "--warmup", "300", "--set", &setting]);
    (broker, service, prefix)
}

#[test]
#[ignore = "needs mosquitto"]
fn more_outputs_than_the_outbox_holds_are_not_lost() {
    let (broker, mut service, _) = floodable();
    let (plant, readings) = (Plant::connect(broker.port), FLOOD.0 * FLOOD.1);
    service.stop();
    flood(|asset, payload| plant.publish(asset, payload, false));
    plant.flush();
    service.restart();
    service.await_metric("messages_published_total", readings);
    assert_eq!(service.metric("readings_total"), readings as f64);
    assert_eq!(service.metric("outputs_dropped_total"), 0.0);
    service.process.await_log("outputs piled up");
}

#[test]
#[ignore = "needs mosquitto"]
fn at_qos_0_a_full_outbox_and_a_probe_of_the_lag_do_not_end_the_connection() {
    let (broker, service, prefix) = floodable();
    let (plant, instance) =
        (Plant::connect(broker.port), service.json("/api/status")["instance"].clone());
    service.process.signal("STOP");
    flood(|asset, payload| plant.publish_unassured(asset, payload));
    plant.publish(&format!("{prefix}/probe/{}", instance.as_str().unwrap()), "0", false);
    plant.flush();
    service.process.signal("CONT");
    let answered =
        || service.metric("messages_published_total") + service.metric("outputs_dropped_total");
    until("every score", || answered() >= (FLOOD.0 * FLOOD.1) as f64);
    assert!(service.metric("outputs_dropped_total") > 0.0);
    assert!(!service.process.log().contains("outputs piled up"));
}
