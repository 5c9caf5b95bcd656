//! `isowatch fit`.

use std::io::{self, Write};
use std::path::PathBuf;

use super::output::{self, Files};
use super::workbench::{DetectorArgs, RuleArgs, remark_on};
use crate::detectors::Kind;
use crate::ingest::file::{FileOptions, Table};
use crate::offline::Progress;
use crate::offline::model::Model;
use crate::plot::text;

/// Learn a model from a table, and save it for `score`
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  isowatch fit healthy.csv --output pump.model
  isowatch fit healthy.csv --output pump.model --detector lof --contamination 0.001")]
pub struct Args {
    /// The table to learn from, or - for standard input
    file: PathBuf,
    /// Where to save the model
    #[arg(long, short, value_name = "MODEL")]
    output: PathBuf,
    /// The kind of detector
    #[arg(long, value_name = "NAME", default_value = "iforest", ignore_case = true)]
    detector: Kind,
    #[command(flatten)]
    rule: RuleArgs,
    #[command(flatten)]
    detectors: DetectorArgs,
    #[command(flatten)]
    reading: FileOptions,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let output = Files::reading([&args.file]).output(&args.output, &output::MODEL)?;
    let spec = args.detectors.spec(args.detector)?;
    let table = Table::read(&args.file, &args.reading)?;
    writeln!(io::stderr(), "{}", table.report)?;
    let rule = args.rule.rule().unwrap_or_default();
    let (model, scores) = Model::fit_with(&table, &spec, rule, Progress::on_terminal())?;
    remark_on(&model, &table)?;
    output.save(&model.to_bytes())?;
    writeln!(
        io::stderr(),
        "Saved {}: {} with the threshold {}, which flags {} of {}.",
        args.output.display(),
        model.kind(),
        text::number(model.threshold().into()),
        text::count(scores.count_flagged()),
        text::counted(table.rows, "training row"),
    )?;
    Ok(())
}
