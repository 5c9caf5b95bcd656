//! `isowatch discover`.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use humantime_serde::re::humantime::{format_duration, parse_duration};

use super::Global;
use crate::config::{Broker, Flags};
use crate::ingest::file::{Capture, CaptureWriter, FileOptions};
use crate::ingest::{Ingest, Message, topic};
use crate::mqtt::{Client, Error};
use crate::offline::discover::Discovery;
use crate::service::now;

/// Listen to a broker for a while, publishing nothing, and show what is understood
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  isowatch discover --broker mqtt://plant:1883
  isowatch discover --broker mqtt://plant:1883 --for 10m --save capture.jsonl --draft isowatch.toml
  isowatch discover capture.jsonl --config isowatch.toml     try settings on what was saved

To log in to the broker, set ISOWATCH_BROKER_USERNAME and ISOWATCH_BROKER_PASSWORD.")]
pub struct Args {
    /// A capture to look at, in place of a broker
    #[arg(conflicts_with_all = ["topic", "duration", "save"])]
    capture: Option<PathBuf>,
    /// The broker [default: the one in the settings, or mqtt://127.0.0.1:1883]
    #[arg(long, value_name = "URL")]
    broker: Option<String>,
    /// A topic filter to listen to; may be repeated [default: those in the settings, or all topics]
    #[arg(long, value_name = "FILTER")]
    topic: Vec<String>,
    /// How long to listen; Ctrl-C ends it sooner
    #[arg(long = "for", alias = "duration", value_name = "DURATION", default_value = "30s", value_parser = parse_duration)]
    duration: Duration,
    /// Write the messages to this new file, for `decode`, `replay` and `play`
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Write settings for `run` to this new file
    #[arg(long, value_name = "FILE")]
    draft: Option<PathBuf>,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let topics = Some(args.topic).filter(|topics| !topics.is_empty());
    let settings = global
        .settings(Flags::new().set("broker.url", args.broker).set("broker.topics", topics))?;
    for path in args.save.iter().chain(&args.draft) {
        ensure!(!path.exists(), "{} exists already: choose another name", path.display());
    }
    let ingest = Ingest::new(&settings.ingest, settings.limits.engine(), &settings.output.prefix)?;
    let mut discovery = Discovery::new(ingest);
    let mut heard = Ok(());
    if let Some(path) = &args.capture {
        ensure!(
            path.exists() || !path.to_string_lossy().contains(':'),
            "there is no such capture: a broker's address goes after --broker"
        );
        let mut capture = Capture::open(path, &FileOptions::default())?;
        while let Some(line) = capture.next_message()? {
            match line {
                Ok(message) => discovery.handle_message(&message),
                Err(unreadable) => tracing::warn!("{unreadable}"),
            }
        }
    } else {
        heard = listen(&settings.broker, args.duration, args.save.as_deref(), &mut discovery)?;
    }
    discovery.finish();
    if let Some(path) = &args.draft {
        let draft =
            discovery.draft(&settings.broker.address().to_string(), &settings.broker.topics);
        create(path)?.write_all(draft.as_bytes())?;
    }
    write!(io::stdout().lock(), "{discovery}")?;
    if args.capture.is_none() && discovery.is_empty() {
        topic::advice(&settings.broker.topics).for_each(|advice| tracing::warn!("{advice}"));
    }
    if let Some(path) = &args.draft {
        tracing::info!("to use the draft: isowatch run --config {}", path.display());
    }
    heard
}

fn create(path: &Path) -> anyhow::Result<File> {
    File::create_new(path).with_context(|| format!("cannot write {}", path.display()))
}

/// The inner error is a connection lost on the way, after which there is still something to show.
#[tokio::main(flavor = "current_thread")]
async fn listen(
    broker: &Broker,
    duration: Duration,
    save: Option<&Path>,
    discovery: &mut Discovery,
) -> anyhow::Result<anyhow::Result<()>> {
    // Joining a shared subscription would take messages away from the service.
    let unshared = |filter: &String| {
        let group = filter.strip_prefix("$share/").and_then(|rest| Some(rest.split_once('/')?.1));
        group.or(filter.strip_prefix("$queue/")).unwrap_or(filter).to_owned()
    };
    let mut filters: Vec<String> = broker.topics.iter().map(unshared).collect();
    if filters.is_empty() {
        filters.push("#".into());
    }
    let mut client = Client::connect(broker).await?;
    match client.subscribe(&filters).await {
        Err(error @ (Error::Subscription(..) | Error::Unsubscribed))
            if broker.topics.is_empty() =>
        {
            bail!(
                "{error}\nMany brokers forbid `#`: name the plant's topics, as in --topic 'plant/#'"
            )
        }
        subscribed => subscribed?,
    }
    let mut capture = save.map(create).transpose()?.map(|file| CaptureWriter(BufWriter::new(file)));
    tracing::info!("listening to {} for {}", filters.join(", "), format_duration(duration));
    let mut end = std::pin::pin!(async {
        // Time running out and Ctrl-C both end it.
        drop(tokio::time::timeout(duration, tokio::signal::ctrl_c()).await);
    });
    let heard = loop {
        let received = tokio::select! {
            biased;
            () = &mut end => break Ok(()),
            received = client.receive() => received,
        };
        match received {
            Ok(received) if received.oversized => discovery.handle_oversized(received.topic()),
            Ok(received) => {
                let message = Message::new(received.topic(), &received.payload, now());
                let message = Message { retain: received.retain, ..message };
                discovery.handle_message(&message);
                capture.iter_mut().try_for_each(|capture| capture.write(&message))?;
            }
            Err(error) => break Err(error.into()),
        }
    };
    capture.iter_mut().try_for_each(|capture| capture.0.flush())?;
    if heard.is_ok() {
        // All that was wanted has been heard, whether or not the goodbye gets through.
        drop(client.disconnect().await);
    }
    Ok(heard)
}
