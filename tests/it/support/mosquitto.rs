//! A real broker.

use std::net::TcpStream;
use std::process::Command;

use tempfile::NamedTempFile;

use super::{Process, free_port, until};

/// Mosquitto on a free port of loopback, open to all, with a long queue and 20 messages in flight.
pub struct Mosquitto {
    pub port: u16,
    pub process: Process,
    config: NamedTempFile,
}

impl Mosquitto {
    pub fn start() -> Self {
        Self::with("")
    }

    /// With more lines of configuration. A further listener among them has settings of its own.
    pub fn with(lines: &str) -> Self {
        let (port, config) = (free_port(), NamedTempFile::new().unwrap());
        // Run by root, it would otherwise change to a user who cannot read the test's files.
        let text = format!(
            "per_listener_settings true\nuser root\nset_tcp_nodelay true\n\
             max_queued_messages 1000000\nlistener {port} 127.0.0.1\nallow_anonymous true\n{lines}\n"
        );
        std::fs::write(&config, text).unwrap();
        Self { port, process: spawn(&config, port), config }
    }

    pub fn url(&self) -> String {
        format!("mqtt://127.0.0.1:{}", self.port)
    }

    /// Starts it afresh, with no memory of sessions or retained messages.
    pub fn restart(&mut self) {
        self.process.kill();
        self.process = spawn(&self.config, self.port);
    }
}

fn spawn(config: &NamedTempFile, port: u16) -> Process {
    let process = Process::spawn(Command::new("mosquitto").arg("-c").arg(config.path()));
    until("mosquitto to listen", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    process
}
