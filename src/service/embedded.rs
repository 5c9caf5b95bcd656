//! The broker that runs inside the service when no other is set.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use rmqtt::context::ServerContext;
use rmqtt::hook::{Handler, HookResult, Parameter, ReturnType, Type};
use rmqtt::retain::{DefaultRetainStorage, RetainStorage};
use rmqtt::server::MqttServer;
use rmqtt::types::{AuthResult, Retain, TopicFilter, TopicName};

use super::Error;
use crate::config::{Secret, Settings};

/// Messages queued for a client that is slow or away: some 40 MB of typical readings.
const QUEUED_MESSAGES: usize = 100_000;
const IN_FLIGHT: NonZero<u16> = NonZero::new(1_024).unwrap();
/// Retained messages for each asset that the limits allow: its alarms, and a few of the plant's own.
const RETAINED_PER_ASSET: usize = 5;
/// The least packet size, which leaves room for every output.
const PACKET_BYTES: usize = 1 << 20;
const WEEK: Duration = Duration::from_secs(7 * 86_400);

/// Binds the broker, points `settings` at it, and returns the future that serves it. Once `closing`
/// is set it takes no more from the plant.
pub async fn start(
    settings: &mut Settings,
    closing: Arc<AtomicBool>,
) -> Result<impl Future<Output = ()> + use<>, Error> {
    let address = settings.embedded_broker.listen;
    let password = settings.broker.secret().map_err(crate::mqtt::Error::from)?;
    let password = password.filter(|password| !password.expose().is_empty());
    let login = settings.broker.username.clone().zip(password);
    if login.is_none() && !address.ip().is_loopback() {
        return Err(Error::OpenBroker(address));
    }
    // Twice the limit, so that a payload somewhat past it is counted and not hung up on.
    let packet_bytes = settings.ingest.max_payload_bytes.saturating_mul(2);
    let listener = rmqtt::net::Builder::new()
        .laddr(address)
        .reuseaddr(Some(cfg!(unix)))
        .nodelay(true)
        .allow_anonymous(login.is_none())
        .max_packet_size(packet_bytes.clamp(PACKET_BYTES, (1 << 28) - 1) as u32)
        .max_inflight(IN_FLIGHT)
        .max_mqueue_len(QUEUED_MESSAGES)
        .session_expiry_interval(WEEK)
        .message_expiry_interval(WEEK)
        .message_retry_interval(Duration::ZERO)
        .bind()
        .and_then(|listener| Ok((listener.local_addr()?, listener.tcp()?)));
    let (mut address, listener) = listener.map_err(|error| {
        match error.downcast::<io::Error>().unwrap_or_else(io::Error::other) {
            error if error.kind() == io::ErrorKind::AddrInUse => Error::BrokerPortTaken(address),
            error => Error::Listen("embedded_broker.listen", address, error),
        }
    })?;

    // Its check for load would turn clients away whenever the machine is busy.
    let context = ServerContext::new().busy_check_enable(false).build().await;
    let most = settings.limits.assets.saturating_mul(RETAINED_PER_ASSET).max(QUEUED_MESSAGES);
    *context.extends.retain_mut().await = Box::new(Retained { store: Default::default(), most });
    let hooks = context.extends.hook_mgr().register();
    let own = format!("{}/", settings.output.prefix);
    hooks.add(Type::MessagePublishCheckAcl, Box::new(Gate { closing, own })).await;
    if let Some((username, password)) = login {
        hooks.add(Type::ClientAuthenticate, Box::new(Login { username, password })).await;
    }
    hooks.start().await;
    let server = MqttServer::new(context).listener_by_id(listener, address.port()).build();

    if address.ip().is_unspecified() {
        let v4 = address.is_ipv4();
        address.set_ip(if v4 { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    settings.broker.url = Some(address.into());
    if settings.broker.topics.is_empty() {
        settings.broker.topics.push("#".to_owned());
    }
    Ok(async {
        if let Err(error) = server.run().await {
            tracing::error!("the embedded broker failed: {error}");
        }
    })
}

/// Leaves the plant's messages unconfirmed while the service stops. The broker's queue ends with the
/// process, so their senders must keep them.
struct Gate {
    closing: Arc<AtomicBool>,
    own: String,
}

#[async_trait]
impl Handler for Gate {
    async fn hook(&self, parameter: &Parameter, so_far: Option<HookResult>) -> ReturnType {
        if self.closing.load(Ordering::Relaxed)
            && let Parameter::MessagePublishCheckAcl(_, message) = parameter
            && !message.topic.starts_with(&self.own)
        {
            std::future::pending::<()>().await;
        }
        (true, so_far)
    }
}

/// Admits one user.
struct Login {
    username: String,
    password: Secret,
}

#[async_trait]
impl Handler for Login {
    async fn hook(&self, parameter: &Parameter, _: Option<HookResult>) -> ReturnType {
        let admitted = matches!(parameter, Parameter::ClientAuthenticate(client)
            if client.username().is_some_and(|name| **name == self.username)
                && client.password().is_some_and(|offered| self.password.matches(offered)));
        let result = if admitted {
            AuthResult::Allow(false, None)
        } else {
            AuthResult::BadUsernameOrPassword
        };
        (false, Some(HookResult::AuthResult(result)))
    }
}

/// Retained messages in memory. rmqtt has the table, but leaves switching it on to a plugin.
struct Retained {
    store: DefaultRetainStorage,
    most: usize,
}

#[async_trait]
impl RetainStorage for Retained {
    fn enable(&self) -> bool {
        true
    }

    async fn set(&self, topic: &TopicName, new: Retain, _: Option<Duration>) -> rmqtt::Result<()> {
        let full = self.count().await as usize >= self.most;
        if full && self.store.get_message(topic).await?.is_empty() {
            return Ok(());
        }
        self.store.set_with_timeout(topic, new, None).await
    }

    async fn get(&self, filter: &TopicFilter) -> rmqtt::Result<Vec<(TopicName, Retain)>> {
        self.store.get_message(filter).await
    }

    async fn count(&self) -> isize {
        self.store.count().await
    }

    async fn max(&self) -> isize {
        self.store.max().await
    }
}
