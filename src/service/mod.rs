//! The service: MQTT in, flags and alarms out, with its state, its metrics and its page.
//!
//! The `driver` reads the `link` to the broker and hands each message to the `pipeline`, which
//! assembles readings for the `scorer`. A reading whose model is still in `training` is kept
//! `waiting`. Its `outputs` stay in the `outbox` until the broker confirms them, and only then do the
//! `acks` let the message go. Alarms pass the `board`, which has the `writer` make them durable
//! first; the `keeper` saves learning.

mod acks;
mod board;
mod commands;
mod driver;
#[cfg(feature = "embedded-broker")]
mod embedded;
mod fleet_metrics;
mod handle;
pub mod http;
mod keeper;
mod lag;
mod link;
mod outbox;
mod outputs;
mod pipeline;
mod problems;
mod scorer;
mod summaries;
mod telemetry;
mod topics;
mod training;
mod waiting;
mod writer;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use crate::config::{Broker, Settings};
use crate::engine::Time;
use crate::state::Store;
use crate::{ingest, mqtt, state};
pub use commands::{Reply, Request};
use driver::Driver;
pub use handle::{Handle, Stopped};
use link::Link;
use pipeline::Pipeline;
pub use problems::Problem;
use telemetry::Telemetry;
pub use topics::Kind;

/// Questions from handles that may queue; more wait their turn.
const QUEUED_CALLS: usize = 16;
/// The longest wait for the embedded broker to take our subscription, or to hand over its queue.
const EMBEDDED_PATIENCE: Duration = Duration::from_secs(5);
/// With no message for this long, its queue is empty.
const QUIET: Duration = Duration::from_millis(250);

/// Why the service could not start, or did not end well.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A broker is set, and nothing to listen to.
    #[error("say what to listen to on the broker, such as `--topic 'plant/#'`")]
    NoTopic,
    /// No broker is set, and this build has none.
    #[error("this build has no embedded broker: name yours with `--broker mqtt://HOST:PORT`")]
    NoBroker,
    /// The embedded broker's port is in use.
    #[error(
        "{0} is taken, perhaps by a broker: to use that one, add `--broker mqtt://{0} --topic '#'`"
    )]
    BrokerPortTaken(SocketAddr),
    /// The embedded broker would let anyone on the network in.
    #[error(
        "the embedded broker on {0} can be reached from the network, so it needs credentials: set \
         `broker.username` and `broker.password_file`"
    )]
    OpenBroker(SocketAddr),
    /// The address in this setting cannot be bound.
    #[error("cannot listen on {1} (`{0}`): {2}")]
    Listen(&'static str, SocketAddr, io::Error),
    /// The page's settings cannot be used.
    #[error("{0:#}")]
    Http(anyhow::Error),
    /// The broker's settings cannot be used.
    #[error(transparent)]
    Broker(#[from] mqtt::Error),
    /// The ingest settings cannot be used.
    #[error(transparent)]
    Ingest(#[from] ingest::InvalidSettings),
    /// The state folder cannot be used.
    #[error(transparent)]
    State(#[from] state::Error),
    /// The state could not be written at the end.
    #[error("the state could not be saved, so the next start resumes from an earlier save")]
    Unsaved,
    /// The system gave no thread or signal handler.
    #[error("cannot start the service: {0}")]
    System(io::Error),
    /// A bug ended this task.
    #[error("{0} failed unexpectedly")]
    Panicked(&'static str),
}

/// The running service. Dropping it stops it, without waiting for the last save.
pub struct Service {
    handle: Handle,
    http_address: SocketAddr,
    stop: oneshot::Sender<()>,
    ended: oneshot::Receiver<Result<(), Error>>,
    servers: Servers,
}

/// The HTTP server and the embedded broker, which end when this is dropped.
#[derive(Default)]
struct Servers {
    tasks: JoinSet<()>,
    /// If the embedded broker runs: set to have it take no more from the plant.
    closing: Option<Arc<AtomicBool>>,
}

impl Service {
    /// Resumes from the state folder and starts serving. The embedded broker is subscribed to by the
    /// time this returns; any other is connected to in the background, for as long as it takes.
    pub async fn start(mut settings: Settings) -> Result<Self, Error> {
        let embedded = settings.broker.url.is_none();
        if !embedded && settings.broker.topics.is_empty() {
            return Err(Error::NoTopic);
        }
        mqtt::check_files(&settings.broker)?;
        let (telemetry, (inbox, notices)) = (Telemetry::new(), mpsc::unbounded_channel());
        let restore = {
            let (settings, telemetry) = (settings.clone(), telemetry.clone());
            move || {
                Pipeline::restore(&settings, Store::open(&settings.state.dir)?, &inbox, &telemetry)
            }
        };
        let restored = tokio::task::spawn_blocking(restore).await;
        let pipeline = restored.map_err(|_| Error::Panicked("restoring"))??;
        let mut servers = Servers::default();
        let (listener, http_address) = match bind(&mut settings, &mut servers).await {
            Ok(bound) => bound,
            Err(error) => {
                // Frees the folder before returning, so that the caller may try again at once.
                pipeline.scorer.keeper.writer.close();
                return Err(error);
            }
        };

        let (settings, instance) = (Arc::new(settings), pipeline.scorer.outputs.instance().clone());
        let link =
            Link::new(settings.clone(), &instance, pipeline.filters.clone(), telemetry.clone());
        let (calls, called) = mpsc::channel(QUEUED_CALLS);
        let handle = Handle { calls, readiness: link.watch(), telemetry, settings, instance };
        let router = http::router(handle.clone(), &handle.settings).map_err(Error::Http)?;
        let ((stop, stopped), (end, ended)) = (oneshot::channel(), oneshot::channel());
        let driver = Driver::new(link, pipeline, notices, called);
        let drive = move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let result = runtime.map_err(Error::System).and_then(|runtime| {
                let result = runtime.block_on(driver.run(stopped));
                // A name lookup that hangs must not hold up the stop.
                runtime.shutdown_background();
                result
            });
            let _ = end.send(result);
        };
        std::thread::Builder::new().name("scoring".into()).spawn(drive).map_err(Error::System)?;

        if embedded {
            let mut readiness = handle.readiness.clone();
            let _ =
                tokio::time::timeout(EMBEDDED_PATIENCE, readiness.wait_for(Result::is_ok)).await;
        }
        servers.tasks.spawn(async {
            if let Err(error) = axum::serve(listener, router).await {
                tracing::error!("the HTTP server failed: {error}");
            }
        });
        Ok(Self { handle, http_address, stop, ended, servers })
    }

    /// Access to the service from other tasks.
    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// Where the page and the metrics are served.
    pub fn http_address(&self) -> SocketAddr {
        self.http_address
    }

    /// How to reach the broker, embedded or not.
    pub fn broker(&self) -> &Broker {
        &self.handle.settings.broker
    }

    /// Serves until SIGINT or SIGTERM, then stops.
    pub async fn run_until_signal(mut self) -> Result<(), Error> {
        tokio::select! {
            ended = &mut self.ended => return ended.unwrap_or(Err(Error::Panicked("scoring"))),
            signal = signal() => signal.map_err(Error::System)?,
        }
        tracing::info!("stopping");
        self.stop().await
    }

    /// Answers the readings that were taken, leaves the broker and saves everything.
    pub async fn stop(self) -> Result<(), Error> {
        if let Some(closing) = &self.servers.closing {
            closing.store(true, Ordering::Relaxed);
            let _ = tokio::time::timeout(EMBEDDED_PATIENCE, self.quiet()).await;
        }
        drop(self.stop);
        self.ended.await.unwrap_or(Err(Error::Panicked("scoring")))
    }

    /// Waits until messages have stopped arriving.
    async fn quiet(&self) {
        let (received, mut before) = (&self.handle.telemetry.received, None);
        while before.replace(received.get()) != Some(received.get()) {
            tokio::time::sleep(QUIET).await;
        }
    }
}

/// Starts the embedded broker if no other is set, pointing `settings` at it, and binds HTTP.
async fn bind(
    settings: &mut Settings,
    servers: &mut Servers,
) -> Result<(TcpListener, SocketAddr), Error> {
    if settings.broker.url.is_none() {
        embed(settings, servers).await?;
    }
    let failed = |error| Error::Listen("http.listen", settings.http.listen, error);
    let listener = TcpListener::bind(settings.http.listen).await.map_err(failed)?;
    let address = listener.local_addr().map_err(failed)?;
    Ok((listener, address))
}

#[cfg(feature = "embedded-broker")]
async fn embed(settings: &mut Settings, servers: &mut Servers) -> Result<(), Error> {
    use std::net::{Ipv4Addr, Ipv6Addr};
    let (mut address, server) =
        embedded::start(settings, servers.closing.insert(Arc::default()).clone()).await?;
    servers.tasks.spawn(server);
    if address.ip().is_unspecified() {
        let v4 = address.is_ipv4();
        address.set_ip(if v4 { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    settings.broker.url = Some(address.into());
    if settings.broker.topics.is_empty() {
        settings.broker.topics.push("#".to_owned());
    }
    Ok(())
}

#[cfg(not(feature = "embedded-broker"))]
async fn embed(_: &mut Settings, _: &mut Servers) -> Result<(), Error> {
    Err(Error::NoBroker)
}

#[cfg(unix)]
async fn signal() -> io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        _ = terminate.recv() => Ok(()),
        interrupt = tokio::signal::ctrl_c() => interrupt,
    }
}

#[cfg(not(unix))]
use tokio::signal::ctrl_c as signal;

/// The wall clock.
pub(crate) fn now() -> Time {
    jiff::Timestamp::now().into()
}
