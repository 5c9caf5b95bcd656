//! A temporary folder to run commands on files in.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::{failure_of, isowatch, stdout_of};

/// A row of CSV, by its columns' names.
pub type Row = HashMap<String, String>;

pub struct Desk(TempDir);

impl Desk {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path().join(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path().join(name)).unwrap()
    }

    /// The binary with these arguments, which are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = isowatch();
        command.current_dir(self.path()).args(arguments.split(' '));
        command
    }

    #[track_caller]
    pub fn run(&self, arguments: &str) -> String {
        stdout_of(&mut self.command(arguments))
    }

    #[track_caller]
    pub fn refusal(&self, arguments: &str) -> String {
        failure_of(&mut self.command(arguments))
    }

    /// The CSV tables that a command writes, which empty lines set apart.
    #[track_caller]
    pub fn tables(&self, arguments: &str) -> Vec<Vec<Row>> {
        let parse = |table: &str| {
            csv::Reader::from_reader(table.as_bytes()).deserialize().map(Result::unwrap).collect()
        };
        self.run(arguments).split("\n\n").map(parse).collect()
    }

    #[track_caller]
    pub fn rows(&self, arguments: &str) -> Vec<Row> {
        self.tables(arguments).remove(0)
    }
}

#[track_caller]
pub fn number(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap_or_else(|_| panic!("{column} is no number in {row:?}"))
}
