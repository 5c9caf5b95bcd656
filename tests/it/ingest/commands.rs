//! `decode`, `replay`, `discover` and `play`.

use isowatch::ingest::Message;
use isowatch::ingest::file::{Capture, CaptureWriter};
use serde_json::{Value, json};

use super::at;
use crate::support::plant::{FAULT, reading, second_of};
use crate::support::{Desk, Mosquitto, Plant, Process, Service, number};

const ROWS: usize = 700;
const FAULT_AT: usize = 650;

/// A desk with one faulty run, as `pump.jsonl` (a table) and as `capture.jsonl`.
fn desk() -> Desk {
    let rows =
        || (0..ROWS).map(|second| reading(second, if second < FAULT_AT { 0.0 } else { FAULT }));
    let captured =
        |row: Value| json!({ "tst": row["timestamp"], "topic": "plant/pump", "payload": row });
    let desk = Desk::new();
    desk.write("pump.jsonl", rows().map(|row| format!("{row}\n")).collect::<String>());
    desk.write(
        "capture.jsonl",
        rows().map(|row| format!("{}\n", captured(row))).collect::<String>(),
    );
    desk
}

#[test]
fn decode_answers_every_line_of_a_capture() {
    let desk = Desk::new();
    let lines = [
        r#"{"tst":"2027-01-02T12:21:23.287768Z+0100","topic":"a/m/x","retain":0,"payload":"1.5"}"#,
        r#"{"tst":"2027-01-02T11:21:24Z","topic":"a/m/x","retain":1,"payload":2}"#,
        r#"{"tst":"2027-01-02T11:21:25Z","topic":"a/m/x","payl"#,
        r#"{"tst":"2027-01-02T11:21:26Z","topic":"a/m/x","payload_base64":"AAH/"}"#,
    ];
    desk.write("capture.jsonl", lines.join("\r\n"));
    let output = desk.run("decode capture.jsonl");
    let answers: Vec<Value> =
        output.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let sample =
        json!({ "asset": "a/m", "tag": "x", "time": "2027-01-02T11:21:23.287768Z", "value": 1.5 });
    assert_eq!((&answers[0]["samples"], &answers[0]["rejected"]), (&json!([sample]), &Value::Null));
    for (at, key, words) in
        [(1, "passed_over", "retained"), (2, "rejected", "line 3"), (3, "rejected", "binary")]
    {
        assert!(answers[at][key].as_str().unwrap().contains(words), "{}", answers[at]);
    }
    desk.write("table.csv", "a,b\n1,2\n");
    assert!(desk.refusal("decode table.csv").contains("holds no messages"));
}

#[test]
fn sparkplug_that_its_capture_damaged_is_named_under_either_namespace() {
    let desk = Desk::new();
    for namespace in ["spBv1.0", "spBv1/0"] {
        let topic = format!("{namespace}/hall/NDATA/edge");
        desk.write(
            "c.jsonl",
            json!({ "topic": topic, "payloadlen": 9, "payload": "x" }).to_string(),
        );
        assert!(desk.run("decode c.jsonl").contains("damages binary payloads"), "{namespace}");
    }
}

#[test]
fn a_saved_capture_reads_back_whatever_its_first_message() {
    let desk = Desk::new();
    let (large, topic) = (vec![b'x'; 1 << 20], "a/\"温\"");
    let sent = [&large[..], b"\xff\0", b""]
        .map(|payload| Message { retain: true, ..Message::new(topic, payload, at(5)) });
    let mut writer = CaptureWriter(Vec::new());
    sent.iter().for_each(|message| writer.write(message).unwrap());
    desk.write("c.jsonl", writer.0);
    let mut capture = Capture::open(&desk.path().join("c.jsonl"), &Default::default()).unwrap();
    for message in sent {
        let read = capture.next_message().unwrap().unwrap().unwrap();
        assert!(
            (read.topic, read.payload, read.retain, read.arrived)
                == (topic, message.payload, true, at(5))
        );
    }
    assert!(capture.next_message().unwrap().is_none());
}

#[test]
fn a_table_and_its_capture_replay_alike() {
    let desk = desk();
    let rows = desk.rows("replay pump.jsonl --warmup 400 --asset plant/pump --report pump.html");
    assert!(rows == desk.rows("replay capture.jsonl --warmup 400"));
    assert_eq!(
        (rows.len(), rows.iter().position(|row| !row["score"].is_empty())),
        (ROWS, Some(400))
    );
    assert_eq!((&*rows[FAULT_AT - 1]["alarm"], &*rows[FAULT_AT + 20]["alarm"]), ("0", "1"));
    assert_eq!(rows[FAULT_AT + 20]["cause"], "tag3");
    assert!(String::from_utf8(desk.read("pump.html")).unwrap().contains("tag3"));
}

#[test]
#[ignore = "needs mosquitto"]
fn a_played_table_gets_the_scores_of_its_replay() {
    let (desk, broker) = (desk(), Mosquitto::start());
    let _service = Service::start(&broker.url(), &["--warmup", "400", "--publish-scores"]);
    let plant = Plant::connect(broker.port);
    desk.run(&format!(
        "play pump.jsonl --broker {} --topic plant/{{asset}} --speed max",
        broker.url()
    ));
    plant.await_scores("plant/pump", 400..ROWS);
    let rows = desk.rows("replay pump.jsonl --warmup 400");
    for live in plant.heard("score/plant/pump").iter().filter(|live| second_of(live) >= 400) {
        assert!(
            (live["score"].as_f64().unwrap() - number(&rows[second_of(live)], "score")).abs()
                < 1e-4
        );
    }
}

#[test]
#[ignore = "needs mosquitto"]
fn replay_gives_the_service_a_warm_start() {
    let (desk, broker) = (desk(), Mosquitto::start());
    let mut service = Service::start(&broker.url(), &["--publish-scores"]);
    service.stop();
    desk.run(&format!(
        "replay pump.jsonl --warmup 400 --asset plant/pump --state {}",
        service.state.display()
    ));
    service.restart();
    let plant = Plant::connect(broker.port);
    plant.feed("plant/pump", 5000..5001, 0.0);
    plant.await_scores("plant/pump", 5000..5001);
}

#[test]
#[ignore = "needs mosquitto"]
fn discover_reports_saves_and_drafts() {
    let (desk, broker) = (Desk::new(), Mosquitto::start());
    let arguments =
        format!("discover --broker {} --for 2s --save c.jsonl --draft d.toml", broker.url());
    let mut discover = Process::spawn(&mut desk.command(&arguments));
    discover.await_log("listening");
    let plant = Plant::connect(broker.port);
    plant.publish("plant/camera", [0xff, 0, 1], false);
    plant.publish("plant/pump/speed/set", "5", false);
    plant.feed("plant/pump", 0..3, 0.0);
    crate::support::until("the end", || discover.has_ended());

    let report = desk.run("discover c.jsonl");
    for words in
        ["plant/pump: 8 tags, 3 readings, one every 1 s", "a command", "binary", "plant/camera"]
    {
        assert!(report.contains(words), "{report}");
    }
    assert!(String::from_utf8(desk.read("d.toml")).unwrap().contains("topics = [\"plant/#\"]"));
    desk.run("check-config d.toml");
    assert!(desk.refusal(&arguments).contains("exists already"));
}

#[test]
fn a_filter_that_matches_nothing_is_explained() {
    let (_service, port) = crate::support::Service::embedded(&[]);
    let (desk, place) = (Desk::new(), format!("--broker 127.0.0.1:{port} --topic plant"));
    let run = Process::spawn(&mut desk.command(&format!("run {place} --listen 127.0.0.1:0")));
    let discover = format!("discover {place} --topic site/* --for 100ms");
    let discover = Process::spawn(&mut desk.command(&discover));
    discover.await_log("`*` is no wildcard");
    run.await_log("`plant/#` takes all under it");
}

#[test]
fn settings_that_are_not_read_are_pointed_out() {
    let desk = Desk::new();
    desk.write("isowatch.toml", "");
    let log = |arguments| desk.command(arguments).output().unwrap().stderr;
    assert!(String::from_utf8(log("check-config")).unwrap().contains("--config isowatch.toml"));
    assert!(log("check-config isowatch.toml").is_empty());
    assert!(desk.refusal("discover mqtt://127.0.0.1:1").contains("--broker"));
}
