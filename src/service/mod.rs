//! The service: MQTT in, flags and alarms out, with its state, its metrics and its page.
//!
//! The `driver` reads from the `broker`, hands each message to `scoring`, and sends its `output` back.
//! `storage` saves learning, keeps alarms' records and archives the readings, and the `notifier` tells
//! people. Operators' `commands` and `http` reach all this through a [`Handle`], between two readings.

mod accept;
mod broker;
mod commands;
mod driver;
mod handle;
pub mod http;
mod notice;
mod notifier;
mod output;
mod reload;
mod scoring;
mod status;
mod storage;
mod summaries;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use crate::config::{Broker, Settings};
use crate::engine::Time;
use crate::state::Store;
use crate::{ingest, mqtt, state};
pub use commands::{
    Done, Entry, Fate, Field, Order, PastAlarm, Preview, Refusal, Reply, Request, Takes,
};
pub use handle::{Handle, Stopped};
pub use output::topics::Kind;
pub use reload::Hangups;
pub use status::cautions::Caution;
pub use status::problems::Problem;

/// The longest wait for the embedded broker to take our subscription.
const EMBEDDED_PATIENCE: Duration = Duration::from_secs(5);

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
    /// A route for notifications cannot be used.
    #[error("{0}")]
    Notify(String),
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
    /// The HTTP server, and the embedded broker or the sweep of another, which end when this is dropped.
    _servers: JoinSet<()>,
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
        let dir = settings.state.dir.clone();
        let store = tokio::task::spawn_blocking(|| Store::open(dir)).await;
        let store = store.map_err(|_| Error::Panicked("opening the state"))??;
        let telemetry = status::telemetry::Telemetry::new();
        let (mut broker, mut handovers) = (None, None);
        if embedded {
            let instance = settings.instance.clone().unwrap_or_else(|| store.instance().to_owned());
            let started = broker::embedded::start(&mut settings, &instance, &telemetry).await?;
            (broker, handovers) = (Some(started.0), Some(started.1));
        }
        let failed = |error| Error::Listen("http.listen", settings.http.listen, error);
        let listener = TcpListener::bind(settings.http.listen).await.map_err(failed)?;
        let http_address = listener.local_addr().map_err(failed)?;

        let (stop, stopped) = oneshot::channel();
        let (handle, ended) =
            driver::start(Arc::new(settings), store, handovers, telemetry, stopped).await?;
        let router = http::router(handle.clone(), &handle.settings).map_err(Error::Http)?;
        let mut servers = JoinSet::new();
        if let Some(broker) = broker {
            servers.spawn(broker);
            let mut readiness = handle.readiness.clone();
            let _ =
                tokio::time::timeout(EMBEDDED_PATIENCE, readiness.wait_for(Result::is_ok)).await;
        } else {
            servers.spawn(broker::sweep::run(handle.clone()));
        }
        servers.spawn(http::serve(listener, router));
        Ok(Self { handle, http_address, stop, ended, _servers: servers })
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
        drop(self.stop);
        self.ended.await.unwrap_or(Err(Error::Panicked("scoring")))
    }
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
