//! Staying connected and subscribed.

use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::drops::Drops;
use super::symptoms::{STABLE_AFTER, Symptoms};
use crate::config::Settings;
use crate::mqtt::{self, Connection, Filter, Grant, Session, topic};
use crate::service::Kind;
use crate::service::output::outbox::Blame;
use crate::service::output::outputs::Outputs;
use crate::service::status::cautions::About;
use crate::service::status::telemetry::{Telemetry, Throttle};

/// The pause before reconnecting doubles from the first to the second, until a connection lasts.
const BACKOFF: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(5)];
/// A refused subscription is asked for again after this long, in case the rules have changed.
const RESUBSCRIBE_AFTER: Duration = Duration::from_secs(30);

/// `Ok` while connected and subscribed, or else why not.
pub type Readiness = Result<(), String>;

/// What earlier runs have left at the broker.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Past {
    /// Every filter that the session may hold.
    pub filters: Vec<String>,
    /// The broker and the client id of the last session that was to outlast its connection.
    pub session: Option<String>,
}

pub fn client_id(instance: &str) -> String {
    format!("isowatch-{instance}")
}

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
    /// This session's name for [`Past`], unless it is not meant to last, and the last that was made.
    lasting: Option<String>,
    established: Option<String>,
    drops: Drops,
    symptoms: Symptoms,
    state: State,
    backoff: Duration,
    readiness: watch::Sender<Readiness>,
    log: Throttle,
    telemetry: Telemetry,
}

impl Link {
    /// Starts connecting. The `embedded` broker hands over the plant's messages with no subscription.
    pub fn new(
        settings: Arc<Settings>,
        embedded: bool,
        outputs: &Outputs,
        past: Past,
        telemetry: Telemetry,
    ) -> Self {
        let (prefix, instance) = (outputs.prefix(), outputs.instance());
        let session = Session {
            client_id: client_id(instance),
            expiry: Some(settings.broker.session_expiry),
            will: Some((
                Kind::Status.topic(prefix, instance),
                outputs.status_of(false).to_string().into(),
            )),
            payload_bytes: settings.ingest.max_payload_bytes,
        };
        let topics = if embedded { Vec::new() } else { topic::widest(&settings.broker.topics) };
        let commands = Kind::Command.topic(prefix, "") + "#";
        let paths = topic::widest(&[&topics[..], &[commands]].concat());
        let mut filters: Vec<_> =
            paths.into_iter().map(|path| Filter { path, echo: false }).collect();
        filters.push(Filter { path: Kind::Probe.topic(prefix, instance), echo: true });
        let mut obsolete = past.filters;
        obsolete.retain(|path| filters.iter().all(|filter| filter.path != *path));
        let is_lasting = !embedded && !settings.broker.session_expiry.is_zero();
        let lasting =
            is_lasting.then(|| format!("{} {}", settings.broker.address(), session.client_id));
        Self {
            state: connect(&settings, &session, None, Duration::ZERO),
            settings,
            session,
            topics,
            filters,
            wanted: Vec::new(),
            obsolete,
            lasting,
            established: past.session,
            drops: Drops::default(),
            symptoms: Symptoms::default(),
            backoff: BACKOFF[0],
            readiness: watch::Sender::new(Err("connecting to the broker".to_owned())),
            log: Throttle::default(),
            telemetry,
        }
    }

    pub fn watch(&self) -> watch::Receiver<Readiness> {
        self.readiness.subscribe()
    }

    /// What the next run must know.
    pub fn past(&self) -> Past {
        let filters = self.filters.iter().map(|filter| &filter.path).chain(&self.obsolete);
        Past { filters: filters.cloned().collect(), session: self.established.clone() }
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
        self.drops = Drops::default();
        self.check_terms(&connection);
        // Also when the session is present: the settings may have changed.
        self.wanted = self.filters.clone();
        connection.subscribe(&self.obsolete, &self.wanted)?;
        self.state = State::Connected { connection, since: Instant::now(), answered: None };
        Ok(true)
    }

    /// Says where a new connection falls short of what was asked for.
    fn check_terms(&mut self, connection: &Connection) {
        let cautions = &self.telemetry.cautions;
        let no_retain =
            format!("{}, so a late subscriber misses active alarms", mqtt::Error::NoRetain);
        cautions.set(About::BrokerRetain, (!connection.retains()).then_some(no_retain));
        let shorter =
            connection.expiry().filter(|&expiry| expiry < self.settings.broker.session_expiry);
        let shorter = shorter.map(|expiry| {
            let expiry = humantime_serde::re::humantime::format_duration(expiry);
            format!(
                "the broker keeps the session for only {expiry}, so a longer stop loses readings"
            )
        });
        cautions.set(About::BrokerExpiry, shorter);
        let earlier = self.established.take_if(|_| !connection.is_resumed());
        if earlier.is_some() && earlier == self.lasting {
            let detail = "the broker no longer had the session, so readings sent while the service \
                was away are lost: check that the broker keeps sessions across its restarts";
            cautions.raise(About::SessionLost, detail.to_owned());
        }
    }

    /// Takes the packet id of a message that is delivered for the first time.
    pub fn handle_id(&mut self, id: u16) {
        let dropped = self.drops.handle_id(id);
        if dropped > 0 {
            let cure = "for this service, by the gaps in its packet ids: give it a longer queue";
            self.telemetry.broker_dropped(dropped.into(), cure);
        }
    }

    /// Takes the broker's answer to the latest subscription.
    pub fn handle_subscribed(&mut self, grants: Vec<Grant>) {
        let State::Connected { connection, answered, .. } = &mut self.state else { return };
        let (first, protocol) = (answered.replace(Instant::now()).is_none(), connection.protocol());
        self.symptoms.handle_subscribed(Instant::now());
        self.obsolete.clear();
        self.established.clone_from(&self.lasting);
        let unassured =
            self.wanted.iter().zip(&grants).find(|(_, grant)| **grant == Grant::Unassured);
        if first || unassured.is_some() {
            let detail = unassured.map(|(Filter { path, .. }, _)| {
                format!("the broker grants only QoS 0 on {path:?}, so a crash or a lost connection loses readings")
            });
            self.telemetry.cautions.set(About::BrokerQos, detail);
        }
        let mut readiness = Ok(());
        for (filter, grant) in std::mem::take(&mut self.wanted).into_iter().zip(grants) {
            let Grant::Refused(reason) = grant else { continue };
            let error = mqtt::Error::Subscription(filter.path.clone(), reason).to_string();
            if self.topics.contains(&filter.path) {
                readiness = Err(error);
            } else if first {
                tracing::warn!("{error}");
            }
            self.wanted.push(filter);
        }
        if readiness.is_ok() && self.readiness.borrow().is_err() {
            let (broker, topics) = (self.settings.broker.address(), &self.settings.broker.topics);
            tracing::info!(%broker, ?topics, "connected over MQTT {protocol}");
        }
        self.report(readiness);
    }

    pub fn handle_tick(&mut self, now: Instant) -> Result<(), mqtt::Error> {
        let Self { symptoms, telemetry, .. } = self;
        telemetry.cautions.set(About::SharedId, symptoms.shared_id(&self.session.client_id, now));
        if !self.topics.is_empty() {
            let detail = symptoms.nothing_heard(telemetry.received.get(), now);
            telemetry.cautions.set(About::NothingHeard, detail);
        }
        if let State::Connected { connection, answered: Some(answered), .. } = &mut self.state
            && !self.wanted.is_empty()
            && !connection.is_subscribing()
            && answered.elapsed() >= RESUBSCRIBE_AFTER
        {
            *answered = Instant::now();
            connection.subscribe(&[], &self.wanted)?;
        }
        Ok(())
    }

    /// Drops the connection, if there is one, and tries again after a pause. `politely` first sends
    /// what is buffered. `blame` says what outputs had to do with it.
    pub fn reconnect(&mut self, cause: &mqtt::Error, blame: Blame, politely: bool) {
        let has_lasted = matches!(&self.state, State::Connected { since, .. } if since.elapsed() >= STABLE_AFTER);
        if has_lasted || blame == Blame::Found {
            self.backoff = BACKOFF[0];
        }
        self.symptoms.handle_end(cause, blame == Blame::Nothing, Instant::now());
        self.report(Err(cause.to_string()));
        // The jitter keeps instances that lost the same broker from returning all at once.
        let pause = self.backoff.mul_f64(rand::random_range(0.5..1.0));
        self.backoff = (self.backoff * 2).min(BACKOFF[1]);
        let leaving = self.take_connection().filter(|_| politely);
        self.state = connect(&self.settings, &self.session, leaving, pause);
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
