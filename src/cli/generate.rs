//! `isowatch generate`.

use std::io;

use crate::offline::generate::Set;

/// Write a small labelled set to try detectors on
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  isowatch generate densities > densities.csv
  isowatch generate clump --outliers 300 | isowatch evaluate -")]
pub struct Args {
    /// The set
    #[arg(value_name = "SET")]
    name: Set,
    /// The outliers to add to its 3,000 ordinary rows
    #[arg(long, value_name = "N", default_value_t = 30)]
    outliers: u16,
    /// Seeds every random choice
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    Ok(args.name.write(args.outliers.into(), args.seed, io::stdout().lock())?)
}
