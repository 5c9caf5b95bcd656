//! `isowatch run`.

use super::Global;
use crate::config::Flags;
use crate::service::Service;

/// Watch the machines on an MQTT broker, or on a broker of its own
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  isowatch run                                   start a broker on 127.0.0.1:1883 and watch it
  isowatch run --broker mqtt://plant:1883 --topic 'plant/#'
  isowatch run --config isowatch.toml --state /var/lib/isowatch")]
pub struct Args {
    /// The broker: mqtt://, mqtts://, ws:// or wss://HOST:PORT [default: its own, on loopback]
    #[arg(long, value_name = "URL")]
    broker: Option<String>,
    /// A topic filter to listen to; needed with --broker, and may be repeated
    #[arg(long, value_name = "FILTER")]
    topic: Vec<String>,
    /// Where to serve the page and the metrics [default: 127.0.0.1:8383]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// The folder that keeps learning, alarms and history [default: isowatch-state]
    #[arg(long, value_name = "DIR")]
    state: Option<String>,
    /// Only learn from an asset's first N readings [default: follows from its rate]
    #[arg(long, value_name = "N")]
    warmup: Option<u32>,
    /// Publish every reading's score, not only the anomalies
    #[arg(long)]
    publish_scores: bool,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let flags = Flags::new()
        .set("broker.url", args.broker)
        .set("broker.topics", Some(args.topic).filter(|topics| !topics.is_empty()))
        .set("http.listen", args.listen)
        .set("state.dir", args.state)
        .set("detection.warmup", args.warmup)
        .set("output.scores", args.publish_scores.then_some(true));
    let settings = global.settings(flags)?;
    tokio::runtime::Runtime::new()?.block_on(async {
        let service = Service::start(settings).await?;
        tracing::info!("the page and /metrics are at http://{}", service.http_address());
        Ok(service.run_until_signal().await?)
    })
}
