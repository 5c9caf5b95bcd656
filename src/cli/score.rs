//! `isowatch score`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::output::{Files, REPORT};
use super::workbench::{DetectorArgs, RuleArgs, remark_on};
use crate::detectors::Kind;
use crate::ingest::file::{FileOptions, Table};
use crate::offline::Progress;
use crate::offline::model::{self, Model, Outcome, Running};
use crate::plot::text;

/// Score each row of a table, and explain those that are flagged
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  isowatch score export.csv > scores.csv
  isowatch score today.csv --model pump.model --report today.html > scores.csv
  isowatch score export.csv --detector ensemble --members iforest=2,lof --contamination 0.01")]
pub struct Args {
    /// The table to score, or - for standard input
    file: PathBuf,
    /// A model saved by `fit` [default: fit one on the file itself]
    #[arg(long, value_name = "MODEL", conflicts_with_all = ["detector", "DetectorArgs"])]
    model: Option<PathBuf>,
    /// The kind of detector
    #[arg(long, value_name = "NAME", default_value = "iforest", ignore_case = true)]
    detector: Kind,
    /// With --detector zscore, judge each row by the rows before it [default threshold: 6]
    #[arg(long, conflicts_with_all = ["model", "contamination", "robust"])]
    stream: bool,
    /// Also write a self-contained page of charts
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    rule: RuleArgs,
    #[command(flatten)]
    detectors: DetectorArgs,
    #[command(flatten)]
    reading: FileOptions,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    anyhow::ensure!(
        !args.stream || args.detector == Kind::Zscore,
        "--stream goes with --detector zscore; `isowatch replay` streams a file through the engine"
    );
    let spec = args.detectors.spec(args.detector)?;
    let mut files = Files::reading([&args.file].into_iter().chain(&args.model));
    let report = args.report.as_ref().map(|path| files.output(path, &REPORT)).transpose()?;
    let saved = args.model.as_deref().map(load).transpose()?;
    let table = match &saved {
        Some(model) => model.read_table(&args.file, &args.reading)?,
        None => Table::read(&args.file, &args.reading)?,
    };
    writeln!(io::stderr(), "{}", table.report)?;
    let (rule, progress) = (args.rule.rule(), Progress::on_terminal());
    let outcome: Box<dyn Outcome> = if let Some(mut model) = saved {
        rule.map(|rule| model.set_rule(rule)).transpose()?;
        let scores = model.score(&table, progress)?;
        Box::new((model, scores))
    } else if args.stream {
        Box::new(Running::score(&table, args.rule.threshold.unwrap_or(Running::DEFAULT_THRESHOLD))?)
    } else {
        let fitted = Model::fit_with(&table, &spec, rule.unwrap_or_default(), progress)?;
        remark_on(&fitted.0, &table)?;
        Box::new(fitted)
    };
    if let Some(report) = report {
        let mut page = Vec::new();
        model::write_report(&args.file.display().to_string(), &table, &*outcome, &mut page)?;
        report.save(&page)?;
    }
    model::write_csv(&table, &*outcome, io::stdout().lock(), progress)?;
    writeln!(
        io::stderr(),
        "Flagged {} of {}; the threshold of {} is {}.",
        text::count(outcome.scores().count_flagged()),
        text::counted(table.rows, "row"),
        outcome.detector(),
        text::number(outcome.threshold().into()),
    )?;
    Ok(())
}

fn load(path: &Path) -> anyhow::Result<Model> {
    let read = || anyhow::Ok(Model::from_bytes(&std::fs::read(path)?)?);
    read().with_context(|| format!("cannot read the model {}", path.display()))
}
