//! The broker that runs inside the service when no other is set.
//!
//! It keeps no queue for the service. It hands each of the plant's messages straight to the scoring
//! thread, and answers the publisher only once that has dealt with it. So a publisher waits while
//! the service is behind, and after a crash sends again all that was not scored.

mod door;
mod hooks;

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use rmqtt::context::ServerContext;
use rmqtt::hook::Type;
use rmqtt::server::MqttServer;
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, mpsc};

use self::hooks::{Gate, HANDOVER_BYTES, Login, Overflow, Retained};
use super::Handovers;
use crate::config::Settings;
use crate::service::Error;
use crate::service::status::telemetry::Telemetry;

/// Messages queued for a subscriber that is slow or away: some 40 MB of typical readings.
const QUEUED_MESSAGES: usize = 100_000;
const IN_FLIGHT: NonZero<u16> = NonZero::new(1_024).unwrap();
/// Retained messages for each asset that the limits allow: its alarms, and a few of the plant's own.
const RETAINED_PER_ASSET: usize = 5;
/// The least packet size, which leaves room for every output.
const PACKET_BYTES: usize = 1 << 20;
const WEEK: Duration = Duration::from_secs(7 * 86_400);

/// Binds the broker, points `settings` at it, and returns the future that serves it, and the
/// plant's messages.
pub async fn start(
    settings: &mut Settings,
    instance: &str,
    telemetry: &Telemetry,
) -> Result<(impl Future<Output = ()> + use<>, Handovers), Error> {
    let address = settings.embedded_broker.listen;
    let password = settings.broker.secret().map_err(crate::mqtt::Error::from)?;
    let password = password.filter(|password| !password.expose().is_empty());
    let login = settings.broker.username.clone().zip(password);
    if login.is_none() && !address.ip().is_loopback() {
        return Err(Error::OpenBroker(address));
    }
    let failed = |error: io::Error| match error.kind() {
        io::ErrorKind::AddrInUse => Error::BrokerPortTaken(address),
        _ => Error::Listen("embedded_broker.listen", address, error),
    };
    let door = TcpListener::bind(address).await.map_err(failed)?;
    let mut address = door.local_addr().map_err(failed)?;
    // Twice the limit, so that a payload somewhat past it is counted and not hung up on.
    let packet_bytes = settings.ingest.max_payload_bytes.saturating_mul(2);
    let listener = rmqtt::net::Builder::new()
        .laddr((Ipv4Addr::LOCALHOST, 0).into())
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
    let (inner, listener) = listener.map_err(|error| failed(io::Error::other(error)))?;

    // Its check for load would turn clients away whenever the machine is busy.
    let context = ServerContext::new().busy_check_enable(false).build().await;
    let most = settings.limits.assets.saturating_mul(RETAINED_PER_ASSET).max(QUEUED_MESSAGES);
    *context.extends.retain_mut().await = Box::new(Retained { store: Default::default(), most });
    let hooks = context.extends.hook_mgr().register();
    if settings.broker.topics.is_empty() {
        settings.broker.topics.push("#".to_owned());
    }
    let (sender, handovers) = mpsc::unbounded_channel();
    let gate = Gate {
        filters: settings.broker.topics.clone(),
        own: format!("{}/", settings.output.prefix),
        client_id: super::link::client_id(instance),
        payload_bytes: settings.ingest.max_payload_bytes,
        room: Arc::new(Semaphore::new(HANDOVER_BYTES)),
        sender,
    };
    // Last wills, such as Sparkplug's deaths, pass this hook too.
    hooks.add(Type::MessagePublish, Box::new(gate.clone())).await;
    hooks.add(Type::ClientDisconnected, Box::new(gate)).await;
    hooks.add(Type::MessageDropped, Box::new(Overflow(telemetry.clone()))).await;
    if let Some((username, password)) = login {
        hooks.add(Type::ClientAuthenticate, Box::new(Login { username, password })).await;
    }
    hooks.start().await;
    let server = MqttServer::new(context).listener_by_id(listener, inner.port()).build();

    if address.ip().is_unspecified() {
        let v4 = address.is_ipv4();
        address.set_ip(if v4 { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    settings.broker.url = Some(address.into());
    let serve = async move {
        tokio::select! {
            Err(error) = server.run() => tracing::error!("the embedded broker failed: {error}"),
            () = door::serve(door, inner) => {}
        }
    };
    Ok((serve, handovers))
}
