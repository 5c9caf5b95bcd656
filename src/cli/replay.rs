//! `isowatch replay`.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::atomic::Ordering;

use anyhow::{Context, ensure};
use jiff::tz::TimeZone;

use super::Global;
use super::output::{ALARMS, Files, REPORT};
use super::workbench::engine_settings;
use crate::archive::{Archive, Batch};
use crate::engine::{Event, Expectation, Reading, Refusal, Turn, Verdict};
use crate::ingest::file::{FileOptions, Readings};
use crate::offline::Progress;
use crate::offline::alarm_log::AlarmLog;
use crate::offline::replay::{Replay, Scored, VerdictThread, Wanted};
use crate::plot::report::ReplayReport;
use crate::service::now;
use crate::state::{self, SavedAsset, Store};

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
    /// Also write each alarm as a line of JSON, with its priority and its explanation
    #[arg(long, value_name = "FILE.jsonl")]
    alarms: Option<PathBuf>,
    /// Keep what was learned in this state folder, in place of its assets of the same names, and archive the readings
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
    calls: usize,
    admitted: usize,
    refused: u64,
    unmatched: BTreeSet<String>,
}

impl Tally {
    fn count(&mut self, event: &Event) {
        match event {
            Event::AlarmsChanged { transitions, .. } => {
                let count =
                    |turn| transitions.iter().filter(|transition| transition.turn == turn).count();
                self.alarms += count(Turn::Raised);
                self.calls += count(Turn::Called);
            }
            Event::PatternAdmitted(..) => self.admitted += 1,
            Event::SettingsUnmatched(_, names) => self.unmatched.extend(names.iter().cloned()),
            _ => {}
        }
    }
}

/// Puts a warm start's readings into the archive.
struct Archiving {
    archive: Archive,
    batch: Batch,
    /// Whether readings have been left out for lack of room.
    is_full: bool,
}

impl Archiving {
    fn push(
        &mut self,
        reading: &Reading<'_>,
        verdict: &Verdict,
        expected: &[Expectation],
    ) -> Result<(), state::Error> {
        self.batch.push(reading, verdict, expected);
        if self.batch.is_full() {
            self.flush()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<(), state::Error> {
        let batch = std::mem::take(&mut self.batch);
        self.is_full |= !self.archive.has_room()?;
        if !self.is_full {
            self.archive.write(&batch, now())?;
            while self.archive.tidy(now())? {}
        }
        Ok(())
    }

    fn finish(mut self) -> Result<(), state::Error> {
        self.flush()?;
        if self.is_full {
            tracing::warn!(
                "the archive is at its budget (`archive.disk`), so not all readings were added to \
                 it; all were learned"
            );
        }
        self.archive.close(now())
    }
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let settings = engine_settings(global, args.warmup, &args.options)?;
    let mut files = Files::reading([&args.file].into_iter().chain(&global.config));
    let page = args.report.as_ref().map(|path| files.output(path, &REPORT)).transpose()?;
    let alarms_output = args.alarms.as_ref().map(|path| files.output(path, &ALARMS)).transpose()?;
    let limits = settings.limits.engine();
    let readings = Readings::open(&args.file, &args.options, &settings.ingest, limits)?
        .with_own_prefix(&settings.output.prefix);
    let mut store = args.state.map(Store::open).transpose()?;
    let mut page = page.map(|output| (output, ReplayReport::default()));
    let mut alarm_log = alarms_output.as_ref().map(|_| AlarmLog::new(Vec::new()));

    let archive = store.as_ref().filter(|_| settings.archive.enabled);
    let archive =
        archive.map(|store| Archive::open_as_guest(store, &settings.archive)).transpose()?;
    let mut archiving =
        archive.map(|archive| Archiving { archive, batch: Batch::default(), is_full: false });

    let mut replay = Replay::new(settings.engine());
    let mut rows = Some(VerdictThread::start(io::stdout()));
    let (mut tally, mut refusal) = (Tally::default(), None);
    let more_to_do = page.is_some() || store.is_some() || alarm_log.is_some();
    let mut bar = readings
        .progress()
        .map(|(size, read)| (Progress::on_terminal().start("Replaying", size), read));
    bar.take_if(|_| io::stdout().is_terminal());
    let wanted = if archiving.is_some() { Wanted::Expectations } else { Wanted::Verdicts };
    let read =
        replay.run(readings, wanted, |Scored { reading, verdict, events, expected, engine }| {
            if let Some((task, read)) = bar.as_ref().filter(|_| tally.readings % 1024 == 0) {
                task.advance(read.swap(0, Ordering::Relaxed));
            }
            for event in events {
                tally.count(event);
                page.iter_mut().for_each(|(_, page)| page.event(event));
                if let Some(log) = &mut alarm_log {
                    log.event(event).context("cannot write the alarms")?;
                }
            }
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
            page.iter_mut().for_each(|(_, page)| page.reading(engine, reading, &verdict));
            if let Some(archiving) = &mut archiving {
                archiving.push(reading, &verdict, expected)?;
            }
            match rows.as_mut().map_or(Ok(()), |rows| rows.write(reading, verdict)) {
                // Whoever closed the pipe has seen enough rows, but still wants the page or the state.
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe && more_to_do => {
                    rows = None
                }
                written => written?,
            }
            Ok(())
        });
    drop(bar);
    let written = rows.map_or(Ok(()), VerdictThread::finish);
    let (report, (engine, spill)) = (read?, replay.finish_with_spill());

    let mut log = io::stderr().lock();
    write!(log, "{report}")?;
    if let Some(why) = refusal {
        let hint = match why {
            Refusal::NoMemory => "raise `limits.memory`, or choose tags with --columns",
            _ => "raise `limits.tags` or `limits.assets`, or choose tags with --columns",
        };
        ensure!(tally.readings > 0, "{why}: {hint}");
        writeln!(log, "Readings refused: {} ({why}: {hint})", tally.refused)?;
    }
    ensure!(tally.readings > 0, "{} holds no readings", args.file.display());
    let Tally { readings, scored, anomalies, alarms, calls, admitted, .. } = tally;
    let assets = engine.assets().count() + spill.count();
    writeln!(
        log,
        "Readings: {readings}; assets: {assets}; flagged: {anomalies}; alarms raised: {alarms}; \
         calls: {calls}; patterns admitted as normal: {admitted}"
    )?;
    for name in &tally.unmatched {
        writeln!(log, "The settings name {name:?}, which matches no tag of some or all assets")?;
    }
    if scored == 0 {
        writeln!(
            log,
            "The file ended while learning, so nothing was scored: --warmup shortens that"
        )?;
    }
    if let (Some(output), Some(alarm_log)) = (alarms_output, alarm_log) {
        output.save(&alarm_log.finish()?)?;
    }
    if let Some((output, page)) = page {
        let source = args.file.file_name().unwrap_or_default().to_string_lossy();
        let html = page.html(&source, &args.options.time_zone.unwrap_or(TimeZone::UTC));
        output.save(html.as_bytes())?;
    }
    if let Some(store) = &mut store {
        archiving.map_or(Ok(()), Archiving::finish)?;
        let in_memory = engine.assets().filter_map(|asset| SavedAsset::of(&engine, asset));
        store.import(in_memory.map(Ok).chain(spill.into_assets()))?;
        let first = engine.assets().next().map_or("", |name| name);
        let dir = store.dir().display();
        writeln!(
            log,
            "Saved in {dir}, for live assets of the same names, such as {first:?} (--asset)"
        )?;
    }
    Ok(written?)
}
