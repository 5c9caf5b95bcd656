//! `isowatch history`.

use std::io;

use super::Global;
use crate::config::Flags;
use crate::engine::{AlarmKind, Priority};
use crate::ingest::file::CsvWriter;
use crate::state::Record;

/// Print the service's latest alarms and commands as CSV, oldest first
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  isowatch history
  isowatch history --state /var/lib/isowatch --asset plant/pump")]
pub struct Args {
    /// The service's state folder; it may be running [default: isowatch-state]
    #[arg(long, value_name = "DIR")]
    state: Option<String>,
    /// Only this asset's
    #[arg(long, value_name = "NAME")]
    asset: Option<String>,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let settings = global.settings(Flags::new().set("state.dir", args.state))?;
    let mut records = Record::read_all(&settings.state.dir)?;
    records
        .retain(|record| args.asset.is_none() || record.asset.as_deref() == args.asset.as_deref());
    if let (Some(asset), true) = (&args.asset, records.is_empty()) {
        tracing::warn!("the history has nothing on {asset:?}: is that the asset's full name?");
    }
    let mut csv = CsvWriter::new(io::stdout().lock());
    csv.text_row(["time", "asset", "event", "kind", "detail", "alarm", "priority"])?;
    for Record { time, asset, event, kind, detail, alarm, priority, .. } in records {
        let kind = kind.map_or("", AlarmKind::as_str);
        let alarm = alarm.map(|id| id.to_string()).unwrap_or_default();
        let (asset, priority) = (asset.unwrap_or_default(), priority.map_or("", Priority::as_str));
        csv.value(time).text_row([&asset, event.as_str(), kind, &detail, &alarm, priority])?;
    }
    Ok(csv.finish().map(drop)?)
}
