//! Programs that a test starts, and that end with it.

use std::fs::File;
use std::process::{Child, Command, ExitStatus, Stdio};

use tempfile::NamedTempFile;

use super::until;

/// A running program, killed when dropped. A failing test prints the end of its log.
pub struct Process {
    child: Child,
    log: NamedTempFile,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let append = || File::options().append(true).open(&log).unwrap();
        let child = command.stdin(Stdio::null()).stdout(append()).stderr(append()).spawn();
        Self { child: child.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}")), log }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// All that it has written to either stream.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap()).into_owned()
    }

    /// Waits until its log holds `text`.
    #[track_caller]
    pub fn await_log(&self, text: &str) {
        until(text, || self.log().contains(text));
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Sends a signal, such as "HUP".
    pub fn signal(&self, signal: &str) {
        let kill = format!("kill -{signal} {}", self.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Sends a signal, such as "TERM", and waits for the end.
    pub fn end_by(&mut self, signal: &str) -> ExitStatus {
        self.signal(signal);
        until("the program to end", || self.has_ended());
        self.child.wait().unwrap()
    }

    /// Ends it at once, as `kill -9` does.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            eprintln!("{}", &log[log.floor_char_boundary(log.len().saturating_sub(3_000))..]);
        }
    }
}
