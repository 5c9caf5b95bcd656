//! The flags that `evaluate` was given, spelled out so that another command repeats its result.

use std::borrow::Cow;

use clap::parser::ValueSource;
use clap::{Args, CommandFactory};

use super::{Cli, Global};

/// The tables of the settings that bear on verdicts. Others may hold secrets, and reports travel.
const BEARING: [&str; 4] = ["detection.", "ingest.", "limits.", "override"];

/// The flags of the group `A` that are on the command line, each as `--name=value`.
pub fn given<A: Args>() -> Vec<String> {
    let matches = Cli::command().get_matches();
    let Some((_, matches)) = matches.subcommand() else { return Vec::new() };
    let mut flags = Vec::new();
    for arg in A::augment_args(clap::Command::default()).get_arguments() {
        let (id, Some(name)) = (arg.get_id().as_str(), arg.get_long()) else { continue };
        if matches.value_source(id) == Some(ValueSource::CommandLine) {
            let values = matches.get_raw(id).into_iter().flatten();
            flags.extend(values.map(|value| flag(name, &value.to_string_lossy())));
        }
    }
    flags
}

/// The flags that gave the engine its settings.
pub fn settings(global: &Global) -> Vec<String> {
    let file = global.config.iter().map(|path| flag("config", &path.to_string_lossy()));
    let bears = |change: &&String| BEARING.iter().any(|table| change.trim().starts_with(table));
    file.chain(global.set.iter().filter(bears).map(|change| flag("set", change))).collect()
}

/// A flag and its value as one word of a shell.
pub fn flag(name: &str, value: &str) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || "+,-./:=_".contains(letter);
    let value: Cow<str> = if value.chars().all(is_plain) {
        value.into()
    } else {
        format!("'{}'", value.replace('\'', r"'\''")).into()
    };
    format!("--{name}={value}")
}
