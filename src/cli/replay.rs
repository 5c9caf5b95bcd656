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
use crate::archive::Archive;
use crate::engine::{Event, Refusal, Turn};
use crate::ingest::file::{FileOptions, Readings};
use crate::offline::Progress;
use crate::offline::alarm_log::{self, AlarmLog};
use crate::offline::archiving::Archiving;
use crate::offline::recorder::Recorder;
use crate::offline::replay::{Replay, Scored, VerdictThread, Wanted};
use crate::plot::report;
use crate::service::now;
use crate::state::{SavedAsset, Store};

const NO_RECORDING: &str = "cannot keep the readings for the report in a temporary folder";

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

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let settings = engine_settings(global, args.warmup, &args.options)?;
    let mut files = Files::reading([&args.file].into_iter().chain(&global.config));
    let page = args.report.as_ref().map(|path| files.output(path, &REPORT)).transpose()?;
    let alarms_output = args.alarms.as_ref().map(|path| files.output(path, &ALARMS)).transpose()?;
    let limits = settings.limits.engine();
    let readings = Readings::open(&args.file, &args.options, &settings.ingest, limits)?
        .with_own_prefix(&settings.output.prefix);
    let mut store = args.state.map(Store::open).transpose()?;
    let recorder = page.as_ref().map(|_| Recorder::new()).transpose().context(NO_RECORDING)?;
    let mut page = page.zip(recorder);
    let mut alarm_log = (page.is_some() || alarms_output.is_some()).then(AlarmLog::default);

    let archive = store.as_ref().filter(|_| settings.archive.enabled);
    let archive =
        archive.map(|store| Archive::open_as_guest(store, &settings.archive)).transpose()?;
    let mut archiving = archive.map(|archive| Archiving::new(archive, now()));

    let mut replay = Replay::new(settings.engine());
    let mut rows = Some(VerdictThread::start(io::stdout()));
    let (mut tally, mut refusal) = (Tally::default(), None);
    let more_to_do = store.is_some() || alarm_log.is_some();
    let mut bar = readings
        .progress()
        .map(|(size, read)| (Progress::on_terminal().start("Replaying", size), read));
    bar.take_if(|_| io::stdout().is_terminal());
    let is_kept = archiving.is_some() || page.is_some();
    let wanted = if is_kept { Wanted::Expectations } else { Wanted::Verdicts };
    let read = replay.run(readings, wanted, |Scored { reading, verdict, events, expected }| {
        if let Some((task, read)) = bar.as_ref().filter(|_| tally.readings % 1024 == 0) {
            task.advance(read.swap(0, Ordering::Relaxed));
        }
        for event in events {
            tally.count(event);
            alarm_log.iter_mut().for_each(|log| log.event(event));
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
        if let (Some((_, recorder)), Some(log)) = (&mut page, &mut alarm_log) {
            recorder.push(reading, &verdict, expected).context(NO_RECORDING)?;
            log.reading(reading, expected);
        }
        if let Some(archiving) = &mut archiving {
            archiving.push(reading, &verdict, expected)?;
        }
        match rows.as_mut().map_or(Ok(()), |rows| rows.write(reading, verdict)) {
            // Whoever closed the pipe has seen enough rows, but still wants the page or the state.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe && more_to_do => rows = None,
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
    let alarms = alarm_log.map(AlarmLog::finish).unwrap_or_default();
    if let Some(output) = alarms_output {
        output.save(&alarm_log::json_lines(&alarms))?;
    }
    if let Some((output, recorder)) = page {
        let recording = recorder.finish(alarms, &engine).context(NO_RECORDING)?;
        let source = args.file.file_name().unwrap_or_default().to_string_lossy();
        let html = report::replay::html(
            &recording,
            &source,
            &args.options.time_zone.unwrap_or(TimeZone::UTC),
        );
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
