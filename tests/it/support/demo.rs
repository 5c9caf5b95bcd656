//! `isowatch demo`, as a process of its own.

use std::process::Command;

use super::{Process, free_port};

/// The demo, on free ports.
pub struct Demo {
    pub http: u16,
    pub broker: u16,
    pub process: Process,
}

impl Demo {
    /// Adds `demo` and its ports to `command`, and waits until it has said where to look.
    pub fn start(command: &mut Command) -> Self {
        let (http, broker) = (free_port(), free_port());
        command.args(["demo", "--listen", &format!("127.0.0.1:{http}")]);
        let process =
            Process::spawn(command.args(["--broker-listen", &format!("127.0.0.1:{broker}")]));
        process.await_log(&format!("http://127.0.0.1:{http}/"));
        Self { http, broker, process }
    }
}
