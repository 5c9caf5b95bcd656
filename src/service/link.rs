//! Staying connected and subscribed.

use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::outputs;
use super::telemetry::{Telemetry, Throttle};
use super::topics::Kind;
use crate::config::Settings;
use crate::mqtt::{self, Connection, Filter, Session, topic};

/// The pause before reconnecting doubles from the first to the second.
const BACKOFF: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(5)];
/// A connection that lasts this long resets the pause.
const STABLE_AFTER: Duration = Duration::from_secs(10);
/// A refused subscription is asked for again after this long, in case the rules have changed.
const RESUBSCRIBE_AFTER: Duration = Duration::from_secs(30);

/// `Ok` while connected and subscribed, or else why not.
pub type Readiness = Result<(), String>;

enum State {
    Connecting(Pin<Box<dyn Future<Output = Result<Connection, mqtt::Error>> + Send>>),
    Connected { connection: Box<Connection>, since: Instant, answered: Option<Instant> },
}

/// The connection to the broker, made again whenever it is lost.
pub struct Link {
    settings: Arc<Settings>,
    session: Session,
    /// The plant's filters, without which the service is not ready.
    topics: Vec<String>,
    /// Those, and the service's own.
    filters: Vec<Filter>,
    /// The filters that this connection has yet to be granted.
    wanted: Vec<Filter>,
    /// Filters of earlier settings, which the broker's session may still hold.
    obsolete: Vec<String>,
    state: State,
    backoff: Duration,
    readiness: watch::Sender<Readiness>,
    log: Throttle,
    telemetry: Telemetry,
}

impl Link {
    /// Starts connecting. `earlier` are the filters that the last run subscribed to.
    pub fn new(
        settings: Arc<Settings>,
        instance: &str,
        mut earlier: Vec<String>,
        telemetry: Telemetry,
    ) -> Self {
        let prefix = &settings.output.prefix;
        let session = Session {
            client_id: format!("isowatch-{instance}"),
            expiry: Some(settings.broker.session_expiry),
            will: Some((
                Kind::Status.topic(prefix, instance),
                outputs::status(instance, false).to_string().into(),
            )),
            payload_bytes: settings.ingest.max_payload_bytes,
        };
        let topics = topic::widest(&settings.broker.topics);
        let commands = Kind::Command.topic(prefix, "") + "#";
        let paths = topic::widest(&[&topics[..], &[commands]].concat());
        let mut filters: Vec<_> =
            paths.into_iter().map(|path| Filter { path, echo: false }).collect();
        filters.push(Filter { path: Kind::Probe.topic(prefix, instance), echo: true });
        earlier.retain(|path| filters.iter().all(|filter| filter.path != *path));
        Self {
            state: connect(&settings, &session, None, Duration::ZERO),
            settings,
            session,
            topics,
            filters,
            wanted: Vec::new(),
            obsolete: earlier,
            backoff: BACKOFF[0],
            readiness: watch::Sender::new(Err("connecting to the broker".to_owned())),
            log: Throttle::default(),
            telemetry,
        }
    }

    pub fn watch(&self) -> watch::Receiver<Readiness> {
        self.readiness.subscribe()
    }

    /// Every filter that the broker's session may hold.
    pub fn session_filters(&self) -> Vec<String> {
        self.filters.iter().map(|filter| &filter.path).chain(&self.obsolete).cloned().collect()
    }

    pub fn connection(&mut self) -> Option<&mut Connection> {
        match &mut self.state {
            State::Connected { connection, .. } => Some(connection),
            State::Connecting(_) => None,
        }
    }

    /// Whether readings can arrive.
    pub fn is_listening(&mut self) -> bool {
        let ready = self.readiness.borrow().is_ok();
        ready && self.connection().is_some_and(|connection| connection.is_responsive())
    }

    /// Waits for traffic, as [`Connection::exchange`] does, or for a new connection, in which case it
    /// returns true. Cancel-safe. After an error, call [`reconnect`](Self::reconnect).
    pub async fn wait(&mut self, read: bool) -> Result<bool, mqtt::Error> {
        let mut connection = match &mut self.state {
            State::Connected { connection, .. } => {
                return connection.exchange(read).await.map(|()| false);
            }
            State::Connecting(attempt) => Box::new(attempt.await?),
        };
        self.telemetry.connections.inc();
        if !connection.retains() {
            tracing::warn!("{}, so a late subscriber misses active alarms", mqtt::Error::NoRetain);
        }
        if !self.obsolete.is_empty() {
            connection.unsubscribe(&self.obsolete)?;
        }
        // Also when the session is present: the settings may have changed.
        self.wanted = self.filters.clone();
        connection.subscribe(&self.wanted)?;
        self.state = State::Connected { connection, since: Instant::now(), answered: None };
        Ok(true)
    }

    /// Takes the broker's answer to the latest subscription.
    pub fn handle_subscribed(&mut self, refusals: Vec<Option<String>>) {
        let State::Connected { connection, answered, .. } = &mut self.state else { return };
        let (first, protocol) = (answered.replace(Instant::now()).is_none(), connection.protocol());
        self.obsolete.clear();
        let mut readiness = Ok(());
        for (filter, refusal) in std::mem::take(&mut self.wanted).into_iter().zip(refusals) {
            let Some(reason) = refusal else { continue };
            let error = mqtt::Error::Subscription(filter.path.clone(), reason).to_string();
            if self.topics.contains(&filter.path) {
                readiness = Err(error);
            } else if first {
                tracing::warn!("{error}");
            }
            self.wanted.push(filter);
        }
        if readiness.is_ok() && self.readiness.borrow().is_err() {
            let (broker, topics) = (self.settings.broker.address(), &self.topics);
            tracing::info!(%broker, ?topics, "connected over MQTT {protocol}");
        }
        self.report(readiness);
    }

    pub fn handle_tick(&mut self) -> Result<(), mqtt::Error> {
        if let State::Connected { connection, answered: Some(answered), .. } = &mut self.state
            && !self.wanted.is_empty()
            && answered.elapsed() >= RESUBSCRIBE_AFTER
        {
            *answered = Instant::now();
            connection.subscribe(&self.wanted)?;
        }
        Ok(())
    }

    /// Drops the connection, if there is one, and tries again after a pause. Returns whether the
    /// broker had been answering on it. `politely` first sends what is buffered.
    pub fn reconnect(&mut self, cause: String, politely: bool) -> bool {
        let mut worked = false;
        if let State::Connected { since, answered, .. } = &self.state {
            worked = answered.is_some();
            if since.elapsed() >= STABLE_AFTER {
                self.backoff = BACKOFF[0];
            }
        }
        self.report(Err(cause));
        // The jitter keeps instances that lost the same broker from returning all at once.
        let pause = self.backoff.mul_f64(rand::random_range(0.5..1.0));
        self.backoff = (self.backoff * 2).min(BACKOFF[1]);
        let leaving = self.take_connection().filter(|_| politely);
        self.state = connect(&self.settings, &self.session, leaving, pause);
        worked
    }

    /// Leaves the broker. Unless `politely`, it publishes the last will.
    pub async fn close(&mut self, politely: bool) {
        self.telemetry.connected.set(0);
        self.readiness.send_replace(Err("stopping".to_owned())).ok();
        if let Some(connection) = self.take_connection().filter(|_| politely) {
            connection.close().await;
        }
    }

    fn take_connection(&mut self) -> Option<Connection> {
        let idle = State::Connecting(Box::pin(std::future::pending()));
        match std::mem::replace(&mut self.state, idle) {
            State::Connected { connection, .. } => Some(*connection),
            State::Connecting(_) => None,
        }
    }

    fn report(&mut self, readiness: Readiness) {
        self.telemetry.connected.set(readiness.is_ok().into());
        let before = self.readiness.send_replace(readiness.clone());
        if let Err(cause) = &readiness
            && (self.log.allows() || before != readiness)
        {
            tracing::error!("{cause}; trying again");
        }
    }
}

fn connect(
    settings: &Arc<Settings>,
    session: &Session,
    leaving: Option<Connection>,
    pause: Duration,
) -> State {
    let (settings, session) = (settings.clone(), session.clone());
    State::Connecting(Box::pin(async move {
        if let Some(connection) = leaving {
            connection.close().await;
        }
        tokio::time::sleep(pause).await;
        Connection::open(&settings.broker, &session).await
    }))
}
