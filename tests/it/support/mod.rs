//! Helpers that several topics share.

mod browser;
mod demo;
mod desk;
mod mosquitto;
mod net;
pub mod plant;
mod process;
mod service;
mod webhook;

use std::path::{Path, PathBuf};
use std::process::Command;

pub use browser::Browser;
pub use demo::Demo;
pub use desk::{Desk, Row, number};
pub use mosquitto::Mosquitto;
pub use net::{eventually, free_port, http, http_get, until};
pub use plant::Plant;
pub use process::Process;
pub use service::Service;
pub use webhook::Webhook;

/// The binary under test, untouched by the developer's own `ISOWATCH_*` variables.
pub fn isowatch() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_isowatch"));
    for (name, _) in std::env::vars_os() {
        if name.to_string_lossy().starts_with("ISOWATCH_") {
            command.env_remove(name);
        }
    }
    command
}

/// Runs a command that must succeed, and gives its standard output.
#[track_caller]
pub fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{command:?} failed:\n{stdout}{stderr}");
    stdout.into_owned()
}

/// Runs a command that must fail without panicking, and gives its standard error.
#[track_caller]
pub fn failure_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(
        matches!(output.status.code(), Some(1 | 2)),
        "{command:?}: {}\n{stderr}",
        output.status
    );
    stderr
}

/// A file of the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}
