//! `isowatch play`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;
use serde_json::{Map, Value};
use tokio::time::Instant;

use super::Global;
use crate::config::Flags;
use crate::engine::{Reading, Time};
use crate::ingest::file::{FileOptions, Readings};
use crate::ingest::is_plausible;
use crate::mqtt::{Client, topic};
use crate::service::now;

/// Publish a table or a capture to a broker, each reading as a flat JSON object
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  isowatch play export.csv --asset plant/pump --speed 60     a minute of the file each second
  isowatch play export.csv --broker mqtt://test-rig:1883 --topic 'test/{asset}' --speed max")]
pub struct Args {
    /// A table (CSV, TSV, JSON Lines or xlsx, gzipped or not) or a capture; `-` for standard input
    file: PathBuf,
    /// The broker to publish to. It is never taken from the settings, which may name a real plant's
    #[arg(long, value_name = "URL", default_value = "mqtt://127.0.0.1:1883")]
    broker: String,
    /// The topic, in which {asset} stands for the asset's name
    #[arg(long, default_value = "{asset}")]
    topic: String,
    /// How many times faster than it was recorded, or `max`
    #[arg(long, value_name = "FACTOR", default_value = "1", value_parser = parse_speed)]
    speed: f64,
    /// Move the times so that the first is the present, as is done for a table that has no dates
    #[arg(long)]
    now: bool,
    #[command(flatten)]
    options: FileOptions,
}

fn parse_speed(text: &str) -> Result<f64, &'static str> {
    let speed =
        if text == "max" { Some(f64::INFINITY) } else { text.trim_end_matches('x').parse().ok() };
    speed.filter(|&speed| speed >= 1e-3).ok_or("must be a number from 0.001 up, or `max`")
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    ensure!(
        !args.topic.is_empty() && !args.topic.contains(['+', '#']),
        "--topic must be a topic, without `+` or `#`"
    );
    let settings = global.settings(Flags::new().set("broker.url", Some(args.broker)))?;
    let readings =
        Readings::open(&args.file, &args.options, &settings.ingest, settings.limits.engine())?
            .with_own_prefix(&settings.output.prefix);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut client = runtime.block_on(Client::connect(&settings.broker))?;

    let (mut start, mut published) = (None, 0_u64);
    let report = readings.for_each(|reading, _| {
        let topic = args.topic.replace("{asset}", &topic::escape(reading.asset));
        let &mut (began, first, shift) = start.get_or_insert_with(|| {
            tracing::info!("publishing to {topic}");
            let moved = args.now || !is_plausible(reading.time);
            (
                Instant::now(),
                reading.arrived,
                if moved { now().micros() - reading.time.micros() } else { 0 },
            )
        });
        let due = began
            + Duration::from_secs_f64(reading.arrived.seconds_since(first).max(0.0) / args.speed);
        let payload = to_json(reading, &topic, Time::from_micros(reading.time.micros() + shift));
        published += 1;
        runtime.block_on(async {
            if due > Instant::now() {
                client.wait_until(due).await?;
            }
            anyhow::Ok(client.publish(&topic, payload).await?)
        })
    })?;
    runtime.block_on(client.disconnect())?;
    report.to_string().lines().for_each(|line| tracing::info!("{line}"));
    tracing::info!("published {published} readings");
    Ok(())
}

/// A missing value is null. One that is only carried over is left out, as its sender left it out.
fn to_json(reading: &Reading<'_>, topic: &str, time: Time) -> String {
    // Alone under this name, a value takes a deep topic's last level away from the asset.
    let name = |tag: &str| {
        if reading.tags.len() == 1
            && topic.matches('/').count() > 1
            && tag.eq_ignore_ascii_case("value")
        {
            "measured"
        } else {
            tag
        }
        .to_owned()
    };
    let mut object: Map<_, _> = reading
        .tags
        .iter()
        .zip(reading.values)
        .enumerate()
        .filter(|&(at, _)| reading.held.get(at) != Some(&true))
        .map(|(_, (tag, &value))| (name(tag), Value::from(value)))
        .collect();
    object.insert("timestamp".into(), time.to_string().into());
    Value::Object(object).to_string()
}
