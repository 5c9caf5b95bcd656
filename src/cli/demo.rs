//! `isowatch demo`.

use std::convert::Infallible;
use std::io::{self, Write};
use std::net::{SocketAddr, TcpListener};
use std::time::Duration;

use anyhow::Context;
use serde_json::json;

use super::Global;
use crate::config::{Flags, Settings};
use crate::engine::Time;
use crate::plot::text;
use crate::service::{Handle, Order, Service};
use crate::state::{Happening, Record};
use crate::{mqtt, plant};

/// Watch a simulated plant develop faults, with nothing to set up
#[derive(clap::Args)]
#[command(after_help = "\
Its state is temporary. Of your settings it uses only [broker], with --broker, and [http], with --listen.

Examples:
  isowatch demo
  isowatch demo --broker mqtt://test-rig:1883")]
pub struct Args {
    /// Use this broker, under demo/ and isowatch/, in place of the demo's own
    #[arg(long, value_name = "URL")]
    broker: Option<String>,
    /// Where to serve the page [default: 127.0.0.1:8383, or a free port if that is taken]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// Where the demo's own broker listens [default: 127.0.0.1:1883, or a free port if that is taken]
    #[arg(long, value_name = "ADDR", conflicts_with = "broker")]
    broker_listen: Option<SocketAddr>,
}

#[tokio::main]
pub async fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let state = tempfile::tempdir().context("cannot make a temporary folder")?;
    let mut settings = settings(args, global)?;
    settings.state.dir = state.path().to_owned();
    let service = Service::start(settings).await?;
    let (handle, page) = (service.handle(), service.http_address());
    welcome(&handle, page)?;
    let start = jiff::Timestamp::now();
    let simulate = async {
        // Another broker is connected to in the background, and the plant's past must not be missed.
        while handle.ready().is_err() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        plant::run(&handle.settings().broker, start).await
    };
    tokio::select! {
        biased;
        stopped = service.run_until_signal() => Ok(stopped?),
        Err(error) = simulate => Err(error),
        Err(error) = narrate(&handle, start.into()) => Err(error.into()),
    }
}

fn settings(args: Args, global: &Global) -> anyhow::Result<Settings> {
    let mut settings = Settings::default();
    let own_broker = &mut settings.embedded_broker.listen;
    *own_broker = args.broker_listen.unwrap_or_else(|| or_free_port(*own_broker));
    if args.broker.is_some() {
        let flags = Flags::new()
            .set("broker.url", args.broker)
            .set("broker.topics", Some(vec![plant::TOPICS]));
        settings.broker = global.settings(flags)?.broker;
        // The demo's session has a random name, so nobody will come back for it.
        settings.broker.session_expiry = Duration::ZERO;
    }
    match args.listen {
        None => settings.http.listen = or_free_port(settings.http.listen),
        listen => settings.http = global.settings(Flags::new().set("http.listen", listen))?.http,
    }
    Ok(settings)
}

fn or_free_port(usual: SocketAddr) -> SocketAddr {
    TcpListener::bind(usual).map_or(SocketAddr::new(usual.ip(), 0), |_| usual)
}

fn welcome(handle: &Handle, page: SocketAddr) -> io::Result<()> {
    let (broker, (asset, tag)) = (&handle.settings().broker, plant::EXAMPLE);
    let mut out = io::stdout().lock();
    writeln!(out, "isowatch is watching a simulated plant. Stop it with Ctrl-C.\n")?;
    writeln!(
        out,
        "  Page     http://{page}/\n  Metrics  http://{page}/metrics\n  Broker   {}\n",
        broker.address()
    )?;
    writeln!(out, "Send a reading of your own:\n")?;
    writeln!(out, "  {}\n", mqtt::publish_example(broker, asset, &format!(r#"{{"{tag}": 9.5}}"#)))?;
    writeln!(out, "It starts with four weeks of past. What goes wrong (isowatch is not told):\n")?;
    for (starts, asset, story) in plant::script() {
        let when = match starts {
            ..0 => format!("{} ago", text::span(-starts as f64)),
            _ => format!("after {starts} s"),
        };
        writeln!(out, "  {when:>11}  {asset}: {story}")?;
    }
    writeln!(out)
}

/// Prints each alarm as it is raised and cleared from `start` on. Before that, it plays the operator.
async fn narrate(handle: &Handle, start: Time) -> io::Result<Infallible> {
    /// More than the plant can raise between two looks.
    const RECORDS: usize = 100;
    let mut next = 0;
    loop {
        tokio::time::sleep(Duration::from_millis(250)).await;
        let mut records = handle.history(None, RECORDS).await.unwrap_or_default();
        records.retain(|record| record.number >= next);
        next = records.first().map_or(next, |latest| latest.number + 1);
        for record in records.iter().rev() {
            if record.time < start {
                confirm_if_known(handle, record).await;
            } else if let Some(line) = in_a_line(record) {
                // Anyone can name an asset, and a terminal obeys control characters.
                writeln!(io::stdout(), "{}", line.replace(char::is_control, "\u{fffd}"))?;
            }
        }
    }
}

fn in_a_line(record: &Record) -> Option<String> {
    let (asset, kind) = (record.asset.as_ref()?, record.kind?.as_str());
    match record.event {
        Happening::Raised => Some(format!("ALARM    {asset} ({kind}): {}", record.detail)),
        Happening::Cleared => Some(format!("cleared  {asset} ({kind})")),
        _ => None,
    }
}

/// Confirms the past fault whose cause the script has an operator find.
async fn confirm_if_known(handle: &Handle, record: &Record) {
    let [asset, fault, note] = plant::CONFIRMED;
    if record.event == Happening::Cleared && record.asset.as_deref() == Some(asset) {
        let order = json!({
            "command": "confirm", "alarm": record.alarm, "fault": fault, "note": note, "by": "the demo"
        });
        let order = order.as_object().and_then(|order| Order::read(order).ok());
        let order = order.expect("the script's order is sound");
        // Without it, the demo only shows one judgement less.
        let _ = handle.order(asset, order).await;
    }
}
