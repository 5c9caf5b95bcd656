//! The demo, as a newcomer meets it.

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Demo, Plant, http_get, isowatch};

#[test]
fn the_demo_explains_an_alarm_takes_a_reading_and_leaves_nothing_behind() {
    let folder = TempDir::new().unwrap();
    let mut command = isowatch();
    command.current_dir(&folder).env("TMPDIR", folder.path());
    command
        .env("ISOWATCH_BROKER_URL", "mqtt://127.0.0.1:1")
        .env("ISOWATCH_STATE_DIR", "real-state");
    let mut demo = Demo::start(&mut command);

    demo.process.await_log("ALARM    demo/water/pump-2 (process): vibration_mm_s");
    let fleet: Value =
        serde_json::from_str(&http_get(demo.http, "/api/assets").unwrap().1).unwrap();
    assert_eq!(fleet["assets"][0]["asset"], "demo/water/pump-2");
    assert_eq!([&fleet["counts"]["assets"], &fleet["counts"]["learning"]], [9, 0]);

    let log = demo.process.log();
    let suggested: Vec<_> =
        log.lines().find(|line| line.contains("mosquitto_pub")).unwrap().split('\'').collect();
    let (topic, payload) = (suggested[1], suggested[3]);
    let user = Plant::connect(demo.broker);
    user.publish(topic, payload, false);
    user.await_latest(&format!("anomaly/{topic}"), |flag| flag["cause"] == "vibration_mm_s");
    demo.process.await_log(&format!("ALARM    {topic}"));

    assert!(demo.process.end_by("INT").success());
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}
