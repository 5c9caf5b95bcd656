//! `isowatch command`.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::{Context, bail};
use humantime_serde::re::humantime;

use super::Global;
use crate::config::{Flags, Settings};
use crate::engine::Command;
use crate::mqtt::Client;
use crate::service::{Kind, Reply, Request, now};

/// Acknowledge, shelve or judge an asset's alarms, or change what it has learned
#[derive(clap::Args)]
#[command(subcommand_value_name = "ACTION", subcommand_help_heading = "Actions")]
#[command(after_help = "\
Examples:
  isowatch command plant/pump acknowledge
  isowatch command plant/pump shelve 2h --broker mqtt://plant:1883
  isowatch command plant/pump confirm 'worn bearing' --alarm 12 --by 'night shift'")]
pub struct Args {
    /// The asset's name
    asset: String,
    #[command(subcommand)]
    action: Action,
    /// The broker [default: mqtt://127.0.0.1:1883]
    #[arg(long, global = true, value_name = "URL")]
    broker: Option<String>,
    /// Who sends the command, for the history
    #[arg(long, global = true, value_name = "NAME")]
    by: Option<String>,
    /// What you have to say, for the history and the alarm's record
    #[arg(long, global = true, value_name = "TEXT")]
    note: Option<String>,
    /// How long to wait for the answer
    #[arg(long, global = true, default_value = "10s", value_parser = humantime::parse_duration)]
    timeout: Duration,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Mark the active alarms as seen
    Acknowledge(Which),
    /// Keep the asset quiet for a time, such as 30m or 2h
    Shelve {
        #[arg(value_parser = humantime::parse_duration)]
        duration: Duration,
    },
    /// End shelving now
    Unshelve,
    /// Take the present behaviour as the new normal
    Accept(Which),
    /// Drop what was learned and start again, as after a repair
    Relearn,
    /// Remove the asset, with its learning and its retained alarms
    Forget,
    /// An alarm was false: take its pattern as normal
    #[command(alias = "false_alarm")]
    FalseAlarm(Which),
    /// An alarm was a real fault: never learn it, and name it next time
    Confirm {
        fault: String,
        #[command(flatten)]
        which: Which,
    },
    /// A known pattern is not normal after all
    Revoke {
        /// The pattern's id, which is that of the alarm that it came from
        id: u64,
    },
    /// A pattern that was admitted without a person is normal indeed
    Keep { id: u64 },
    /// Take back what was said of an alarm
    Undo { id: u64 },
    /// Add a --note to an alarm
    Note { id: u64 },
}

#[derive(clap::Args)]
struct Which {
    /// The alarm's id, as the page and `history` show it
    #[arg(long, value_name = "ID")]
    alarm: Option<u64>,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let settings = global.settings(Flags::new().set("broker.url", args.broker))?;
    let command = match args.action {
        Action::Acknowledge(which) => Command::Acknowledge(which.alarm),
        Action::Shelve { duration } => Command::Shelve(duration),
        Action::Unshelve => Command::Shelve(Duration::ZERO),
        Action::Accept(which) => Command::Accept(which.alarm),
        Action::Relearn => Command::Relearn,
        Action::Forget => Command::Forget,
        Action::FalseAlarm(which) => Command::FalseAlarm(which.alarm),
        Action::Confirm { fault, which } => Command::Confirm(which.alarm, fault),
        Action::Revoke { id } => Command::Revoke(id),
        Action::Keep { id } => Command::Keep(id),
        Action::Undo { id } => Command::Undo(id),
        Action::Note { id } => Command::Note(id),
    };
    let (asset, request) =
        (args.asset, Request { note: args.note, ..Request::new(&command, now(), args.by) });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let reply = runtime.block_on(send(&settings, &asset, &request, args.timeout))?;
    if let Some(error) = reply.error {
        bail!("{asset}: {} was refused: {error}", request.command);
    }
    Ok(writeln!(io::stdout(), "{asset}: {} done", request.command)?)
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
    client.publish(&Kind::Command.topic(prefix, asset), serde_json::to_vec(request)?).await?;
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
