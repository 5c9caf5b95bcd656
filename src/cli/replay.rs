//! `isowatch replay`.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::atomic::Ordering;

use anyhow::{Context, ensure};
use jiff::tz::TimeZone;

use super::Global;
use super::workbench::create_report;
use crate::config::Flags;
use crate::engine::{Engine, Event};
use crate::ingest::file::{FileOptions, Readings};
use crate::offline::Progress;
use crate::offline::replay::{Replay, VerdictWriter};
use crate::plot::report::ReplayReport;
use crate::state::Store;

/// Send a table or a capture through the service's engine, to see what it would have raised
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  isowatch replay export.csv > verdicts.csv
  isowatch replay export.xlsx --report report.html
  isowatch replay history.csv.gz --asset plant/pump --state isowatch-state   give `run` a warm start")]
pub struct Args {
    /// A table (CSV, TSV, JSON Lines or xlsx, gzipped or not) or a capture; `-` for standard input
    file: PathBuf,
    /// Only learn from an asset's first N readings [default: follows from its rate]
    #[arg(long, value_name = "N")]
    warmup: Option<u32>,
    /// Also write a page with the tags over time and the alarms explained
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Keep what was learned in this state folder, in place of its assets of the same names
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    #[command(flatten)]
    options: FileOptions,
}

#[derive(Default)]
struct Tally {
    readings: u64,
    scored: u64,
    anomalies: u64,
    alarms: usize,
    refused: u64,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let settings = global.settings(Flags::new().set("detection.warmup", args.warmup))?;
    let limits = settings.limits.engine();
    let readings = Readings::open(&args.file, &args.options, &settings.ingest, limits)?
        .with_own_prefix(&settings.output.prefix);
    let mut store = args.state.map(Store::open).transpose()?;
    let mut page = create_report(args.report.as_ref(), &args.file)?
        .map(|file| (file, ReplayReport::default()));

    let mut replay = Replay::new(Engine::new(limits, settings.detection_by_asset()));
    let mut rows = Some(VerdictWriter::new(io::stdout().lock())?);
    let (mut tally, mut refusal) = (Tally::default(), None);
    let more_to_do = page.is_some() || store.is_some();
    let mut bar = readings
        .progress()
        .map(|(size, read)| (Progress::on_terminal().start("Replaying", size), read));
    bar.take_if(|_| io::stdout().is_terminal());
    let read = readings.for_each(|reading, _| {
        if let Some((task, read)) = bar.as_ref().filter(|_| tally.readings % 1024 == 0) {
            task.advance(read.swap(0, Ordering::Relaxed));
        }
        let verdict = replay.handle_reading(reading, |event| {
            if let Event::AlarmsChanged { raised, .. } = event {
                tally.alarms += raised.len();
            }
            page.iter_mut().for_each(|(_, page)| page.event(event));
        });
        let verdict = match verdict {
            Ok(verdict) => verdict,
            Err(why) => {
                (tally.refused, refusal) = (tally.refused + 1, Some(why));
                return anyhow::Ok(());
            }
        };
        tally.readings += 1;
        tally.scored += u64::from(verdict.score.is_some());
        tally.anomalies += u64::from(verdict.anomaly);
        page.iter_mut().for_each(|(_, page)| page.reading(replay.engine(), reading, &verdict));
        match rows.as_mut().map_or(Ok(()), |rows| rows.write(reading, &verdict)) {
            // Whoever closed the pipe has seen enough rows, but still wants the page or the state.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe && more_to_do => rows = None,
            written => written?,
        }
        Ok(())
    });
    drop(bar);
    let written = rows.map_or(Ok(()), VerdictWriter::finish);
    let (report, engine) = (read?, replay.finish());

    let mut log = io::stderr().lock();
    write!(log, "{report}")?;
    if let Some(why) = refusal {
        let hint = "raise `limits.tags` or `limits.assets`, or choose tags with --columns";
        ensure!(tally.readings > 0, "{why}: {hint}");
        writeln!(log, "Readings refused: {} ({why}: {hint})", tally.refused)?;
    }
    ensure!(tally.readings > 0, "{} holds no readings", args.file.display());
    let Tally { readings, scored, anomalies, alarms, .. } = tally;
    let assets = engine.assets().count();
    writeln!(
        log,
        "Readings: {readings}; assets: {assets}; flagged: {anomalies}; alarms raised: {alarms}"
    )?;
    if scored == 0 {
        writeln!(
            log,
            "The file ended while learning, so nothing was scored: --warmup shortens that"
        )?;
    }
    if let Some((mut file, page)) = page {
        let source = args.file.file_name().unwrap_or_default().to_string_lossy();
        let html = page.html(&source, &args.options.time_zone.unwrap_or(TimeZone::UTC));
        file.write_all(html.as_bytes()).context("cannot write the report")?;
    }
    if let Some(store) = &mut store {
        store.import(&engine)?;
        let first = engine.assets().next().map_or("", |name| name);
        let dir = store.dir().display();
        writeln!(
            log,
            "Saved in {dir}, for live assets of the same names, such as {first:?} (--asset)"
        )?;
    }
    Ok(written?)
}
