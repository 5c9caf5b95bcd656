//! `isowatch command`.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::{Context, bail};
use humantime_serde::re::humantime;

use super::Global;
use crate::config::{Flags, Settings};
use crate::mqtt::Client;
use crate::service::{Kind, Order, Preview, Reply, Request, now};

/// How long to wait for an answer, and for that of a command which reads a file.
const PATIENCE: Duration = Duration::from_secs(10);
const LONG_PATIENCE: Duration = Duration::from_secs(600);

/// Judge an asset's alarms, or change how it is watched, while the service runs
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  isowatch command plant/pump acknowledge
  isowatch command plant/pump shelve 2h --broker mqtt://plant:1883
  isowatch command plant/pump confirm 'worn bearing' --alarm 12 --by 'night shift'
  isowatch command plant/pump rule vibration --direction up --max 7.1 --preview
  isowatch command 'plant/line-2/*' shelve 8h --from '2027-02-06 06:00'")]
pub struct Args {
    /// The asset's name, or a group's, with * for any text
    asset: String,
    #[command(flatten)]
    order: Order,
    /// The broker [default: mqtt://127.0.0.1:1883]
    #[arg(long, global = true, value_name = "URL")]
    broker: Option<String>,
    /// How long to wait for the answer [default: 10s, or 10m for a warm start]
    #[arg(long, global = true, value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let settings = global.settings(Flags::new().set("broker.url", args.broker))?;
    let patience =
        args.timeout.unwrap_or(if args.order.is_slow() { LONG_PATIENCE } else { PATIENCE });
    let (asset, request) = (args.asset, Request::new(args.order, now()));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let Reply { error, done, .. } =
        runtime.block_on(send(&settings, &asset, &request, patience))?;
    let verb = &request.order.name;
    if let Some(error) = error {
        bail!("{asset}: {verb} was refused: {error}");
    }
    let outcome = if done.preview.is_some() { "previewed, and not saved" } else { "done" };
    let mut lines = vec![format!("{asset}: {verb} {outcome}")];
    lines.extend(done.result);
    let Preview { alarms, breaches } = done.preview.unwrap_or_default();
    for alarm in alarms {
        lines.push(format!(
            "#{} {} {}: {}",
            alarm.id,
            alarm.raised,
            alarm.fate.in_words(),
            alarm.summary
        ));
    }
    lines.extend(breaches.iter().map(|it| format!("breach from {} to {}", it.from, it.to)));
    for line in lines {
        writeln!(io::stdout(), "{}", line.replace(char::is_control, " "))?;
    }
    Ok(())
}

async fn send(
    settings: &Settings,
    asset: &str,
    request: &Request,
    patience: Duration,
) -> anyhow::Result<Reply> {
    let prefix = &settings.output.prefix;
    let mut client = match Client::connect(&settings.broker).await {
        Err(error) if settings.broker.url.is_none() => {
            bail!(
                "{error}\nCommands go through the service's broker: give its --broker or --config"
            )
        }
        connected => connected?,
    };
    client.subscribe(&[Kind::Reply.topic(prefix, asset)]).await?;
    client
        .publish(&Kind::Command.topic(prefix, asset), request.to_json().to_string().into_bytes())
        .await?;
    let answer = async {
        loop {
            match serde_json::from_slice::<Reply>(&client.receive().await?.payload) {
                Ok(reply) if reply.id == request.id => return anyhow::Ok(reply),
                _ => {}
            }
        }
    };
    let reply = tokio::time::timeout(patience, answer).await.ok().with_context(|| {
        format!(
            "no instance answered for {asset:?}: check the full name, as the page shows it, and that its service is running. \
             One that is away or behind still carries the command out if it gets it within 5 minutes"
        )
    })??;
    client.disconnect().await?;
    Ok(reply)
}
