//! `isowatch simulate`.

use super::Global;
use crate::config::Flags;
use crate::plant;

/// Publish the demo's simulated plant to a broker, under demo/
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  isowatch simulate                                to a broker on this machine
  isowatch simulate --broker mqtt://test-rig:1883")]
pub struct Args {
    /// The broker to publish to. It is never taken from the settings, which may name a real plant's
    #[arg(long, value_name = "URL", default_value = "mqtt://127.0.0.1:1883")]
    broker: String,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let settings = global.settings(Flags::new().set("broker.url", Some(args.broker)))?;
    tracing::info!("simulating a plant under {}", plant::TOPICS);
    plant::run(&settings.broker, jiff::Timestamp::now()).await
}
