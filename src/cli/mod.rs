//! The command line. Each command's arguments and glue are in a file of its own.

mod backup;
mod changes;
mod check_config;
mod command;
mod completions;
mod decode;
mod demo;
mod discover;
mod evaluate;
mod export;
mod fit;
mod generate;
mod history;
mod labels;
mod logging;
mod notify;
mod output;
mod period;
mod play;
mod repeat;
mod replay;
mod report;
mod run;
mod score;
mod simulate;
mod workbench;

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use tracing::level_filters::LevelFilter;

use crate::config::{self, Flags, Settings};

const EXAMPLES: &str = "\
Examples:
  isowatch demo                                    watch a simulated plant develop faults
  isowatch discover --broker mqtt://plant:1883     see what a broker carries
  isowatch run --broker mqtt://plant:1883 --topic 'plant/#'
  isowatch replay export.csv --report report.html  see what would have been raised";

/// Streaming anomaly detection for factory sensors over MQTT.
#[derive(Parser)]
#[command(name = "isowatch", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
    #[command(flatten)]
    logging: logging::Args,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Args),
    Run(run::Args),
    Discover(discover::Args),
    Replay(replay::Args),
    Evaluate(evaluate::Args),
    Fit(fit::Args),
    Score(score::Args),
    Notify(notify::Args),
    #[command(name = "command")]
    Operate(Box<command::Args>),
    Changes(changes::Args),
    History(history::Args),
    Report(report::Args),
    Labels(labels::Args),
    Export(export::Args),
    Backup(backup::Args),
    Decode(decode::Args),
    Play(play::Args),
    Simulate(simulate::Args),
    Generate(generate::Args),
    CheckConfig(check_config::Args),
    Completions(completions::Args),
}

impl Command {
    fn run(self, global: &Global) -> anyhow::Result<()> {
        match self {
            Self::Demo(args) => demo::run(args, global),
            Self::Run(args) => run::run(args, global),
            Self::Fit(args) => fit::run(args),
            Self::Score(args) => score::run(args),
            Self::Evaluate(args) => evaluate::run(args, global),
            Self::Generate(args) => generate::run(args),
            Self::Simulate(args) => simulate::run(args, global),
            Self::Notify(args) => notify::run(args, global),
            Self::Operate(args) => command::run(*args, global),
            Self::Changes(args) => changes::run(args, global),
            Self::History(args) => history::run(args, global),
            Self::Report(args) => report::run(args, global),
            Self::Labels(args) => labels::run(args, global),
            Self::Export(args) => export::run(args, global),
            Self::Backup(args) => backup::run(args, global),
            Self::Replay(args) => replay::run(args, global),
            Self::Decode(args) => decode::run(args, global),
            Self::Play(args) => play::run(args, global),
            Self::Discover(args) => discover::run(args, global),
            Self::CheckConfig(args) => check_config::run(args, global),
            Self::Completions(args) => completions::run(args),
        }
    }
}

/// The flags that every command takes.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Settings and logs")]
struct Global {
    /// A TOML file of settings
    #[arg(long, global = true, env = "ISOWATCH_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Change one setting, such as detection.false_alarm_every=90d
    #[arg(long, global = true, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

impl Global {
    /// The checked settings: defaults, then the file, the variables, `--set` and a command's `flags`.
    fn settings(&self, flags: Flags) -> Result<Settings, config::Error> {
        if self.config.is_none() && Path::new("isowatch.toml").exists() {
            tracing::warn!("isowatch.toml is not read unless you add `--config isowatch.toml`");
        }
        let of_flags = flag_variables(&Cli::command());
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value)))
            .filter(|(name, _)| !of_flags.contains(name))
            .map(|(name, value)| (name, value.to_string_lossy().into_owned()));
        Settings::load(self.config.as_deref(), variables, Flags::parse(&self.set)?.then(flags))
    }
}

/// The variables that stand for a flag, and so are not the name of a setting.
fn flag_variables(command: &clap::Command) -> Vec<String> {
    let own = command.get_arguments().filter_map(|arg| Some(arg.get_env()?.to_str()?.to_owned()));
    own.chain(command.get_subcommands().flat_map(flag_variables)).collect()
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let Cli { command, global, logging } = Cli::parse();
    // The demo tells its own story, which the log would only repeat.
    let is_demo = matches!(command, Command::Demo(_));
    logging.start(if is_demo { LevelFilter::WARN } else { LevelFilter::INFO });
    match command.run(&global) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.chain().any(is_closed_pipe) => ExitCode::SUCCESS,
        Err(error) => {
            logging.report(&error);
            ExitCode::FAILURE
        }
    }
}

/// Whether the reader of our output has gone, as `head` does when it has seen enough.
fn is_closed_pipe(error: &(dyn std::error::Error + 'static)) -> bool {
    let kind = if let Some(error) = error.downcast_ref::<serde_json::Error>() {
        error.io_error_kind()
    } else if let Some(csv::ErrorKind::Io(error)) = error.downcast_ref().map(csv::Error::kind) {
        Some(error.kind())
    } else {
        error.downcast_ref().map(io::Error::kind)
    };
    kind == Some(io::ErrorKind::BrokenPipe)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_do_not_clash() {
        Cli::command().debug_assert();
    }

    #[test]
    fn every_command_shows_an_example() {
        for command in Cli::command().get_subcommands_mut() {
            let help = command.render_long_help().to_string();
            assert!(help.contains("Example"), "{} has no example", command.get_name());
        }
    }
}
