//! `isowatch labels`.

use std::io;

use super::Global;
use crate::config::Flags;
use crate::ingest::file::CsvWriter;
use crate::state::{Label, Reader, Selection};

/// Print operators' feedback on alarms as CSV labels, for `evaluate`
#[derive(clap::Args)]
#[command(after_help = "\
A confirmed fault has the label 1, and a false alarm 0.

Examples:
  isowatch labels --state /var/lib/isowatch > labels.csv")]
pub struct Args {
    /// The service's state folder; it may be running [default: isowatch-state]
    #[arg(long, value_name = "DIR")]
    state: Option<String>,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let settings = global.settings(Flags::new().set("state.dir", args.state))?;
    let labels =
        Reader::with_records(&settings.state.dir, |store| store.labels(&Selection::default()))?;
    let mut csv = CsvWriter::new(io::stdout().lock());
    csv.text_row(["asset", "start", "end", "label", "fault"])?;
    for Label { asset, feedback, .. } in labels.into_iter().rev() {
        csv.text(&asset).value(feedback.start).value(feedback.end).flag(feedback.fault.is_some());
        csv.text_row([feedback.fault.unwrap_or_default()])?;
    }
    Ok(csv.finish().map(drop)?)
}
