//! `isowatch changes`.

use std::io::{self, Write};

use super::Global;
use crate::config::Flags;
use crate::state::Reader;

/// Print the changes that were made by command, as TOML for the settings file
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  isowatch changes --state /var/lib/isowatch
  isowatch changes >> isowatch.toml              so that `replay` has them too")]
pub struct Args {
    /// The service's state folder; it may be running [default: isowatch-state]
    #[arg(long, value_name = "DIR")]
    state: Option<String>,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let settings = global.settings(Flags::new().set("state.dir", args.state))?;
    let mut out = io::stdout().lock();
    for change in Reader::with_records(&settings.state.dir, Reader::live_changes)? {
        write!(out, "\n{}", change.to_toml())?;
    }
    Ok(())
}
