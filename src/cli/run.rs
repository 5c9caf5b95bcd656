//! `isowatch run`.

use std::time::Duration;

use super::Global;
use crate::config::Flags;
use crate::ingest::topic;
use crate::service::{Handle, Hangups, Service};

/// Most plants have sent something by then, and whoever started the service is still watching.
const FIRST_READING: Duration = Duration::from_secs(10);

/// Watch the machines on an MQTT broker, or on a broker of its own
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  isowatch run                                   start a broker on 127.0.0.1:1883 and watch it
  isowatch run --broker mqtt://plant:1883 --topic 'plant/#'
  isowatch run --config isowatch.toml --state /var/lib/isowatch

To log in to the broker, set ISOWATCH_BROKER_USERNAME and ISOWATCH_BROKER_PASSWORD.")]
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
    let settings = global.settings(flags.clone())?;
    let global = global.clone();
    let load = move || Ok(global.settings(flags.clone())?);
    let has_own_broker = settings.broker.url.is_none();
    tokio::runtime::Runtime::new()?.block_on(async {
        let hangups = Hangups::listen()?;
        let service = Service::start(settings).await?;
        tokio::spawn(hangups.reload(service.handle(), load));
        tracing::info!("the page and /metrics are at http://{}", service.http_address());
        if has_own_broker {
            let address = service.broker().address();
            tracing::info!("with no --broker, isowatch runs its own: publish to {address}");
        } else {
            tokio::spawn(warn_if_nothing_comes(service.handle().clone()));
        }
        Ok(service.run_until_signal().await?)
    })
}

/// A broker accepts a filter that matches nothing, so a slip in one would pass in silence.
async fn warn_if_nothing_comes(handle: Handle) {
    tokio::time::sleep(FIRST_READING).await;
    if handle.ready().is_ok() && handle.summaries().await.is_ok_and(|assets| assets.is_empty()) {
        let filters = &handle.settings().broker.topics;
        tracing::warn!(
            "no reading yet on {}: `isowatch discover` shows what the broker carries",
            filters.join(", ")
        );
        topic::advice(filters).for_each(|advice| tracing::warn!("{advice}"));
    }
}
