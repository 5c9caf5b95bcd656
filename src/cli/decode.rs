//! `isowatch decode`.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Global;
use crate::config::Flags;
use crate::ingest::file::{Capture, FileOptions};
use crate::ingest::{Ingest, Outcome, Sample};

/// Show what is understood of each message in a capture, as a line of JSON
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  isowatch decode capture.jsonl
  mosquitto_sub -t 'plant/#' -F %j | isowatch decode - --config isowatch.toml")]
pub struct Args {
    /// JSON Lines from `discover --save` or `mosquitto_sub -F %j`; `-` for standard input
    capture: PathBuf,
}

#[derive(Default, Serialize)]
struct Line<'a> {
    topic: Option<&'a str>,
    samples: Vec<Sample<'a>>,
    rejected: Option<String>,
    passed_over: Option<String>,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let settings = global.settings(Flags::new())?;
    let mut ingest =
        Ingest::new(&settings.ingest, settings.limits.engine(), &settings.output.prefix)?;
    let mut capture = Capture::open(&args.capture, &FileOptions::default())?;
    let mut out = BufWriter::new(io::stdout().lock());
    while let Some(message) = capture.next_message()? {
        let mut line = Line::default();
        match message {
            Ok(message) => {
                line.topic = Some(message.topic);
                ingest.handle_tick(message.arrived, &mut |_| {});
                match ingest.handle_message(&message, &mut |_| {}) {
                    Outcome::Samples(_) => {}
                    Outcome::PassedOver(why) => line.passed_over = Some(why.to_string()),
                    Outcome::Rejected(why) => line.rejected = Some(why.to_string()),
                }
                line.samples.extend(ingest.samples());
            }
            Err(unreadable) => line.rejected = Some(unreadable.to_string()),
        }
        serde_json::to_writer(&mut out, &line)?;
        writeln!(out)?;
        if args.capture == Path::new("-") {
            out.flush()?;
        }
    }
    Ok(out.flush()?)
}
