//! `isowatch evaluate`.

use std::io::{self, Write};
use std::path::PathBuf;

use super::output::{Files, REPORT};
use super::workbench::{DetectorArgs, engine_settings};
use super::{Global, repeat};
use crate::detectors::Kind;
use crate::ingest::file::{FileOptions, Readings, Table};
use crate::offline::Progress;
use crate::offline::evaluate::{self, Costs, Criteria, History, Periods};
use crate::plot::report::{Advice, EvaluationReport};

/// Measure detectors or the streaming engine on history, and choose a threshold
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  isowatch evaluate labelled.csv                            compare every batch detector
  isowatch evaluate labelled.csv --detector iforest --sweep --miss-cost 20
  isowatch evaluate export.csv --stream --labels feedback.csv --false-alarm-cost 50 --miss-cost 2000
  isowatch evaluate export.csv --inject                     find the smallest fault that is caught")]
pub struct Args {
    /// The history: a table, or with --stream or --inject also a capture
    file: PathBuf,
    /// The batch detectors to compare [default: all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', ignore_case = true)]
    detector: Vec<Kind>,
    /// Fit the batch detectors on this table, and not on the file itself
    #[arg(long, value_name = "FILE")]
    train: Option<PathBuf>,
    /// Also list the threshold that each tenth of recall takes
    #[arg(long)]
    sweep: bool,
    /// Evaluate the service's engine, at several false-alarm budgets
    #[arg(long, group = "engine", conflicts_with_all = ["detector", "train", "DetectorArgs"])]
    stream: bool,
    /// Add faults of growing size to the history, and find the smallest that the engine catches
    #[arg(long, group = "engine", conflicts_with_all = ["detector", "train", "DetectorArgs", "labels"])]
    inject: bool,
    /// The readings of each asset that the engine only learns from
    #[arg(long, value_name = "N", requires = "engine")]
    warmup: Option<u32>,
    /// Take the labels from a table of periods (start, end, asset, label), such as exported feedback
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// What a false alarm costs
    #[arg(long, value_name = "COST", default_value_t = Criteria::default().costs.false_alarm)]
    false_alarm_cost: f64,
    /// What a missed anomaly costs, or with --stream a missed event
    #[arg(long, value_name = "COST", default_value_t = Criteria::default().costs.miss)]
    miss_cost: f64,
    /// The k of precision@k [default: the number of anomalies]
    #[arg(long, value_name = "K")]
    top: Option<usize>,
    /// The false-positive rate at which recall is given
    #[arg(long, value_name = "SHARE", default_value_t = Criteria::default().false_positive_rate)]
    false_positive_rate: f64,
    /// Write the tables as CSV
    #[arg(long)]
    csv: bool,
    /// Also write a self-contained page with the curves
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    detectors: DetectorArgs,
    #[command(flatten)]
    reading: FileOptions,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let periods =
        args.labels.as_ref().map(|path| Periods::read(path, &args.reading)).transpose()?;
    let others = [&args.train, &args.labels, &global.config].into_iter().flatten();
    let mut files = Files::reading(others.chain([&args.file]));
    let page = args.report.as_ref().map(|path| files.output(path, &REPORT)).transpose()?;
    let mut report = if args.stream || args.inject {
        args.of_engine(periods, global)?
    } else {
        args.of_detectors(periods)?
    };
    if let Some(advice) = &mut report.advice {
        args.complete(advice, global);
    }
    if let Some(page) = page {
        page.save(report.html().as_bytes())?;
    }
    let write = if args.csv { evaluate::write_csv } else { evaluate::write_text };
    Ok(write(&report, io::stdout().lock())?)
}

impl Args {
    fn criteria(&self) -> Criteria {
        let costs = Costs { false_alarm: self.false_alarm_cost, miss: self.miss_cost };
        Criteria { top: self.top, false_positive_rate: self.false_positive_rate, costs }
    }

    /// Adds the flags of this run that the advice depends on.
    fn complete(&self, advice: &mut Advice, global: &Global) {
        let mut flags = repeat::given::<FileOptions>();
        if self.stream {
            flags.extend(repeat::settings(global));
            flags.extend(self.warmup.map(|warmup| repeat::flag("warmup", &warmup.to_string())));
        } else {
            flags.extend(repeat::given::<DetectorArgs>());
        }
        if self.train.is_some() {
            advice.usage = "Give these flags to isowatch fit with the training table, and then \
                            give its model to isowatch score."
                .to_owned();
            // The training table need not have the column of labels.
            for flag in &mut flags {
                if let Some(column) = flag.strip_prefix("--label-column=") {
                    *flag = format!("--ignore={column}");
                }
            }
        }
        // Of two changes to one setting, the later counts.
        advice.flags.splice(..0, flags);
    }

    fn of_detectors(&self, periods: Option<Periods>) -> anyhow::Result<EvaluationReport> {
        let kinds = if self.detector.is_empty() { Kind::all() } else { &self.detector };
        let specs =
            kinds.iter().map(|&kind| self.detectors.spec(kind)).collect::<Result<Vec<_>, _>>()?;
        let table = Table::read(&self.file, &self.reading)?;
        writeln!(io::stderr(), "{}", table.report)?;
        let labels = match periods {
            Some(periods) => periods.label_table(&table, self.reading.asset.as_deref())?,
            None => evaluate::labels_of(&table)?,
        };
        let options = FileOptions { label_column: None, ..self.reading.clone() };
        let ignore = options.ignore.iter().chain(&self.reading.label_column).cloned().collect();
        let training = self
            .train
            .as_ref()
            .map(|path| Table::read(path, &FileOptions { ignore, ..options }))
            .transpose()?;
        let progress = Progress::on_terminal();
        let comparison = evaluate::compare(
            &table,
            &labels,
            training.as_ref(),
            &specs,
            self.criteria(),
            progress,
        )?;
        Ok(comparison.report(&self.file.display().to_string(), self.sweep))
    }

    fn of_engine(
        &self,
        periods: Option<Periods>,
        global: &Global,
    ) -> anyhow::Result<EvaluationReport> {
        let settings = engine_settings(global, self.warmup, &self.reading)?;
        let limits = settings.limits.engine();
        let readings = Readings::open(&self.file, &self.reading, &settings.ingest, limits)?
            .with_own_prefix(&settings.output.prefix);
        let (mut history, columns) = History::read(readings, limits)?;
        writeln!(io::stderr(), "{columns}")?;
        periods.map(|periods| history.label(&periods)).transpose()?;
        let (source, progress) = (self.file.display().to_string(), Progress::on_terminal());
        Ok(if self.inject {
            evaluate::sensitivity(&history, settings.detection_by_asset(), progress)?
                .report(&source)
        } else {
            evaluate::backtest(&history, settings.detection_by_asset(), self.criteria(), progress)?
                .report(&source)
        })
    }
}
