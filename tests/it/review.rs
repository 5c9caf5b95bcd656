//! Looking back without a browser: the inbox, health and siblings in the API, and the reports' contents.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;
use tempfile::TempDir;

use crate::support::plant::{FAULT, reading};
use crate::support::{Plant, Service, http, http_get, isowatch, stdout_of};

/// A log of so many machines and rows, an hour apart. `shift` is added to a machine's `tag3` in a row.
fn log(
    folder: &Path,
    machines: usize,
    rows: usize,
    shift: impl Fn(usize, usize) -> f64,
) -> PathBuf {
    let mut table = "time,asset,tag0,tag3\n".to_owned();
    for (row, machine) in (0..rows).flat_map(|row| (0..machines).map(move |machine| (row, machine)))
    {
        let values = reading(row * machines + machine, shift(machine, row));
        let time = 1_780_000_000 + 3_600 * row;
        writeln!(table, "{time},pump-{machine},{},{}", values["tag0"], values["tag3"]).unwrap();
    }
    fs::write(folder.join("log.csv"), table).unwrap();
    folder.join("log.csv")
}

fn replay_report(log: &Path) -> String {
    let report = log.with_extension("html");
    stdout_of(isowatch().arg("replay").arg(log).arg("--report").arg(&report));
    fs::read_to_string(report).unwrap()
}

#[test]
fn a_warm_start_shows_its_worn_pump_and_its_odd_one_in_the_api_and_in_every_report() {
    let (mut service, _) = Service::embedded(&[]);
    service.stop();
    let shift = |machine, row: usize| match machine {
        2 => 30.0,
        10 => 0.02 * row.saturating_sub(700) as f64,
        _ => 0.0,
    };
    let log = log(service.state.parent().unwrap(), 12, 1_000, shift);
    stdout_of(isowatch().arg("replay").arg(&log).arg("--state").arg(&service.state));
    service.restart();

    let worn = &service.json("/api/health")["assets"][0];
    assert_eq!(
        [&worn["asset"], &worn["cause"], &worn["outlook"]],
        ["pump-10", "tag3", "past_and_rising"]
    );
    let siblings = service.json("/api/siblings");
    assert_eq!(
        (&siblings["compared"], siblings["apart"].as_array().unwrap().len()),
        (&json!(12), 1)
    );
    assert_eq!(
        [&siblings["apart"][0]["asset"], &siblings["apart"][0]["standouts"][0]["tag"]],
        ["pump-2", "tag3"]
    );

    let reports = [
        service.read_state("report"),
        http_get(service.http, "/report.html").unwrap().1,
        replay_report(&log),
    ];
    for report in reports {
        assert!(
            report.contains("past its limit, and still rising")
                && report.contains("where its 11 siblings")
        );
    }
}

#[test]
fn a_replays_report_has_every_alarm_of_every_machine_and_says_when_nothing_was_judged() {
    let folder = TempDir::new().unwrap();
    let fault = |machine: usize, row: usize| {
        if (300 + machine..303 + machine).contains(&row) { FAULT } else { 0.0 }
    };
    let log_of = |rows| log(folder.path(), 30, rows, fault);
    let alarms =
        stdout_of(isowatch().arg("replay").arg(log_of(400)).args(["--alarms", "/dev/stdout"]));
    let alarms = alarms.lines().filter(|line| line.starts_with('{')).count();
    assert!(alarms >= 30);
    assert_eq!(replay_report(&log_of(400)).matches("class=\"close-up\"").count(), alarms);

    let report = replay_report(&log_of(20));
    assert!(
        report.contains("ended while this asset was learning") && !report.contains("No alarms")
    );
}

#[test]
fn the_inbox_holds_an_alarm_until_it_is_reviewed_and_names_sort_by_their_numbers() {
    let (service, port) = Service::embedded(&["--warmup", "300"]);
    let plant = Plant::connect(port);
    for asset in ["plant/p10", "plant/p9"] {
        plant.feed(asset, 0..400, 0.0);
        plant.feed(asset, 400..420, FAULT);
        plant.await_alarm(asset, true);
    }
    assert_eq!(service.json("/api/assets?limit=1")["assets"][0]["asset"], "plant/p9");
    assert_eq!(service.json("/api/inbox")["entries"][0]["size"], 2);
    for (command, left) in [("acknowledge", 1), ("undo", 2)] {
        let order = json!({ "asset": "plant/p9", "command": command, "alarm": 1 });
        assert_eq!(service.command_over_http(&order).0, 200);
        assert_eq!(service.json("/api/inbox?kind=process")["alarms"], left);
    }

    let refusal = |path: &str| {
        http(service.http, &format!("GET {path}"), &["Accept: text/html"], "").unwrap()
    };
    assert!(
        matches!(refusal("/api/inbox?kind=x"), (400, json) if json.starts_with("{\"error\":\"`kind`"))
    );
    assert!(
        matches!(refusal("/inbox?from=soon"), (400, page) if page.contains("<p>The cause: `from`"))
    );
}

#[test]
fn without_the_archive_the_pages_draw_the_latest_readings() {
    let (service, port) = Service::embedded(&["--warmup", "300", "--set", "archive.enabled=false"]);
    let plant = Plant::connect(port);
    plant.feed("plant/pump", 0..400, 0.0);
    plant.feed("plant/pump", 400..420, FAULT);
    plant.await_alarm("plant/pump", true);
    for page in ["/asset?name=plant/pump&from=all", "/alarm?asset=plant/pump&id=1"] {
        assert!(http_get(service.http, page).unwrap().1.contains("<svg class=\"line\""), "{page}");
    }
}
