//! Runs the tutorial's commands as they are written, but on free ports.

use std::path::Path;
use std::process::Command;

use crate::support::{Desk, Process, free_port, http_get, isowatch, repository, stdout_of, until};

/// A shell that finds the binary under test, and gives the service these ports.
fn shell(desk: &Desk, line: &str, broker: u16, http: u16) -> Command {
    let binary = isowatch();
    let folder = Path::new(binary.get_program()).parent().unwrap();
    let mut shell = Command::new("sh");
    shell
        .args(["-c", &line.replace(":1883", &format!(":{broker}"))])
        .current_dir(desk.path())
        .env_clear();
    shell.env("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()));
    shell.env("ISOWATCH_EMBEDDED_BROKER_LISTEN", format!("127.0.0.1:{broker}"));
    shell.env("ISOWATCH_HTTP_LISTEN", format!("127.0.0.1:{http}"));
    shell
}

#[test]
fn the_tutorial_leads_from_an_export_to_a_live_alarm() {
    let tutorial = std::fs::read_to_string(repository("docs/tutorial.md")).unwrap();
    let blocks = tutorial.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let (desk, broker, http) = (Desk::new(), free_port(), free_port());
    let (mut service, mut alarmed) = (None, false);
    for line in blocks.flat_map(str::lines) {
        let run = || stdout_of(&mut shell(&desk, line, broker, http));
        if line.starts_with("isowatch run") {
            service =
                Some(Process::spawn(&mut shell(&desk, &format!("exec {line}"), broker, http)));
            until("the service is ready", || {
                http_get(http, "/readyz").is_some_and(|(status, _)| status == 200)
            });
        } else if line.starts_with("isowatch history") {
            until("the leak raises an alarm", || run().contains("process"));
            alarmed = true;
        } else {
            assert!(
                !line.starts_with("isowatch play") || line.contains(":1883"),
                "{line} names no broker"
            );
            run();
        }
    }
    assert!(service.is_some() && alarmed);
    assert!(desk.read("pump.html").starts_with(b"<!DOCTYPE html>"));
}
