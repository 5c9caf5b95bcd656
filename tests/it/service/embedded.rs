//! The main job with nothing installed: the service on its own broker.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use super::{PUMP, SCORING, SETTLED, settle};
use crate::support::plant::{FAULT, process_alarm, second_of};
use crate::support::{Plant, Service, failure_of, free_port, http_get, isowatch, stdout_of, until};

#[test]
fn a_fault_is_flagged_explained_retained_and_measured() {
    let (mut service, port) =
        Service::embedded(&[&SCORING[..], &["--set", "instance=one"]].concat());
    let plant = Plant::connect(port);
    plant.await_latest("status/one", |status| status["online"] == true);
    plant.publish("温度/1", "{", false);
    settle(&plant);
    let steady = service.metric("score_drift{");
    assert!(steady < 0.02 && plant.heard("alarm/plant/pump").is_empty(), "{steady}");

    plant.feed(PUMP, SETTLED..SETTLED + 200, FAULT);
    plant.await_scores(PUMP, SETTLED..SETTLED + 200);
    let anomalies = plant.heard("anomaly/plant/pump");
    let first = anomalies.iter().find(|anomaly| second_of(anomaly) == SETTLED).unwrap();
    assert!(first["cause"] == "tag3" && first["score"].is_f64(), "{first}");
    assert!(first["explanation"]["summary"].as_str().unwrap().contains("tag3"));
    assert!(service.metric("score_drift{") > 2.0 * steady.max(0.01));
    let latecomer = Plant::connect(port);
    let state = latecomer.await_latest("alarm/plant/pump", |state| state["active"] == true);
    assert_eq!(process_alarm(&state).unwrap_or(&state["alarms"][0])["cause"], "tag3");

    // It listens to everything, and yet takes none of its own output for a reading.
    assert_eq!(service.metric("readings_total"), (SETTLED + 200) as f64);
    assert_eq!(service.metric("assets{"), 1.0);
    assert_eq!(service.metric("messages_rejected_total"), 1.0);
    assert!(service.metric("training_seconds_count") > 0.0);
    assert!(service.process.end_by("INT").success());
    plant.await_latest("status/one", |status| status["online"] == false);
}

#[test]
fn a_message_is_confirmed_only_once_it_is_scored() {
    let (mut service, port) = Service::embedded(&[]);
    Plant::connect(port).feed(PUMP, 0..5_000, 0.0);
    assert_eq!(service.metric("readings_total"), 5_000.0);
    service.stop();
    service.restart();
    let (_, assets) = http_get(service.http, "/api/assets").unwrap();
    assert!(assets.contains("\"readings\":5000,"), "{assets}");
}

#[test]
fn what_cannot_be_read_leaves_a_trace_with_a_sample() {
    let (service, port) = Service::embedded(&["--set", "ingest.max_payload_bytes=1000"]);
    let plant = Plant::connect(port);
    plant.publish(PUMP, format!("<r>{}</r>", "温".repeat(100)), false);
    plant.publish(PUMP, [1, 2, 255], false);
    plant.publish("plant/pump/config", r#"{"password":"sesame"}"#, false);
    plant.publish("plant/gw1/wifi", r#"{"ssid":"plant","password":"sesame"}"#, false);
    plant.publish(PUMP, vec![b'1'; 2 << 20], false);
    service.await_metric("messages_rejected_total{reason=\"too_large\"}", 1);
    service.process.await_log("which was disconnected");
    let messages = service.json("/api/messages").to_string();
    assert!(messages.contains("\"sample\":\"<r>***…") && messages.contains("\"01 02 ff\""));
    assert!(messages.contains("ssid"), "{messages}");
    assert!(messages.contains("pump/config") && !messages.contains("sesame"), "{messages}");

    TcpStream::connect(("127.0.0.1", port)).unwrap().write_all(&[0x16, 3, 1]).unwrap();
    service.process.await_log("it speaks TLS");
}

#[test]
fn a_command_finds_a_name_whose_dot_the_broker_turned_into_a_slash() {
    let (_service, port) = Service::embedded(&[]);
    let plant = Plant::connect(port);
    plant.feed("plant/kiln.2", 0..1, 0.0);
    let time = jiff::Timestamp::now();
    let request = serde_json::json!({ "command": "relearn", "id": 1, "time": time });
    plant.publish("isowatch/command/plant/kiln/2", request.to_string(), false);
    plant.await_latest("reply/plant/kiln.2", |reply| reply["ok"] == true);
}

#[test]
#[cfg(unix)]
fn more_idle_connections_than_files_leave_the_health_check_answering() {
    let mut capped = Command::new("sh");
    capped.args(["-c", r#"ulimit -n 400; exec "$@""#, "sh", env!("CARGO_BIN_EXE_isowatch")]);
    let listen = format!("embedded_broker.listen=127.0.0.1:{}", free_port());
    let service = Service::spawn(capped, &["--set", &listen]).ready();
    let connect = |_| TcpStream::connect(("127.0.0.1", service.http)).unwrap();
    let _idle: Vec<_> = (0..450).map(connect).collect();
    assert_eq!(http_get(service.http, "/healthz").unwrap().0, 200);
}

#[test]
fn a_taken_port_points_to_the_broker_flag() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    let listen = format!("embedded_broker.listen={address}");
    let mut service = Service::spawn(isowatch(), &["--set", &listen]);
    until("the refusal", || service.process.has_ended());
    assert!(service.process.log().contains(&format!("--broker mqtt://{address}")));
}

#[test]
fn the_network_is_not_let_in_without_credentials() {
    // The port is held on loopback, so that not even a broken guard could listen on it.
    let held = TcpListener::bind(("127.0.0.1", free_port())).unwrap();
    let listen = format!("embedded_broker.listen=0.0.0.0:{}", held.local_addr().unwrap().port());
    let mut service = Service::spawn(isowatch(), &["--set", &listen]);
    until("the refusal", || service.process.has_ended());
    assert!(service.process.log().contains("needs credentials"));
}

#[test]
fn with_credentials_only_their_holder_gets_in() {
    let login = ["--set", "broker.username=plant", "--set", "broker.password=sesame"];
    let (service, port) = Service::embedded(&login);
    Plant::login(port, Some(("plant", "sesame"))).feed(PUMP, 0..1, 0.0);
    service.await_metric("readings_total", 1);
    let forget = || {
        let mut command = isowatch();
        command.args(["command", PUMP, "forget", "--broker", &format!("mqtt://127.0.0.1:{port}")]);
        command
    };
    for wrong in [&[][..], &login[..2], &["--set", "broker.username=other", login[2], login[3]]] {
        assert!(failure_of(forget().args(wrong)).contains("refused the user name or password"));
    }
    assert_eq!(stdout_of(forget().args(login)), "plant/pump: forget done\n");
}
