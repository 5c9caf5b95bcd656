//! `isowatch check-config`.

use std::io::{self, Write};
use std::path::PathBuf;

use super::Global;
use crate::config::Flags;

/// Check the settings in a file and in ISOWATCH_* variables
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  isowatch check-config isowatch.toml
  isowatch check-config isowatch.toml --asset plant/pump-3")]
pub struct Args {
    /// The file to check, in place of --config
    file: Option<PathBuf>,
    /// Print the detection settings that this asset gets, as JSON
    #[arg(long, value_name = "NAME")]
    asset: Option<String>,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let config = args.file.or_else(|| global.config.clone());
    let settings = Global { config, set: global.set.clone() }.settings(Flags::new())?;
    let answer = match args.asset {
        Some(asset) => serde_json::to_string_pretty(&settings.detection_by_asset()(&asset))?,
        None => "The settings are valid.".to_owned(),
    };
    Ok(writeln!(io::stdout(), "{answer}")?)
}
