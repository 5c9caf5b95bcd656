//! `isowatch completions`.

use std::io::{self, Write};

use clap::CommandFactory;

/// Print a script that completes commands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  isowatch completions bash > ~/.local/share/bash-completion/completions/isowatch
  isowatch completions fish > ~/.config/fish/completions/isowatch.fish")]
pub struct Args {
    /// The shell
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    // The generator panics on a failed write, so it gets a buffer.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut super::Cli::command(), "isowatch", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
