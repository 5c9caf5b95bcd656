//! Logs and the final error, on standard error.

use std::io::{self, IsTerminal, Write};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[derive(clap::Args)]
#[group(id = "logging")]
#[command(next_help_heading = "Settings and logs")]
pub struct Args {
    /// How much to log: off, error, warn, info, debug or trace [default: info; for demo, warn]
    #[arg(long, global = true, env = "ISOWATCH_LOG", value_name = "LEVEL")]
    log: Option<LevelFilter>,
    /// How to write logs
    #[arg(long, global = true, env = "ISOWATCH_LOG_FORMAT", default_value = "text")]
    log_format: Format,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Args {
    /// Starts logging for the rest of the process, at the `usual` level unless another was asked for.
    pub fn start(&self, usual: LevelFilter) {
        // Libraries' logs are left out: below the error level they quote packets, which can hold
        // passwords, and their errors come back to us to be reported in the user's terms.
        let filter =
            Targets::new().with_target(env!("CARGO_CRATE_NAME"), self.log.unwrap_or(usual));
        let layer = tracing_subscriber::fmt::layer()
            .with_writer(io::stderr)
            .with_target(false)
            .log_internal_errors(false);
        let layer = match self.log_format {
            Format::Text if io::stderr().is_terminal() => layer.boxed(),
            Format::Text => layer.with_ansi(false).boxed(),
            Format::Json => layer.json().flatten_event(true).boxed(),
        };
        tracing_subscriber::registry().with(layer).with(filter).init();
    }

    /// Says in one line why the command failed.
    pub fn report(&self, error: &anyhow::Error) {
        if self.log_format == Format::Json && self.log != Some(LevelFilter::OFF) {
            tracing::error!("{error:#}");
        } else {
            // With standard error closed there is nobody left to tell.
            let _ = writeln!(io::stderr(), "error: {error:#}");
        }
    }
}
