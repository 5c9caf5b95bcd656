//! How to reach the plant's broker, and the broker that runs when there is none.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use super::service::require;
use super::{BrokerUrl, Secret, SecretError};
use crate::engine::InvalidSetting;

/// Where brokers listen unless told otherwise.
const LOCAL_BROKER: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 1883);

/// The `[broker]` table.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Broker {
    /// The broker's address. Without one, the service starts its own.
    pub url: Option<BrokerUrl>,
    /// The topic filters to listen to. The service needs one whenever `url` is set.
    pub topics: Vec<String>,
    /// The MQTT version to speak.
    pub protocol: Protocol,
    /// The user name to log in with.
    pub username: Option<String>,
    /// The password, for setting through the environment.
    pub password: Option<Secret>,
    /// A file that holds the password; it wins over `password`.
    pub password_file: Option<PathBuf>,
    /// PEM certificates to trust in place of the system's: authorities', or the broker's own.
    pub ca_file: Option<PathBuf>,
    /// This client's PEM certificate chain, for mutual TLS.
    pub cert_file: Option<PathBuf>,
    /// The PEM private key of `cert_file`.
    pub key_file: Option<PathBuf>,
    /// The protocol to name in the TLS handshake, for a broker that shares its port with others.
    pub alpn: Option<String>,
    /// A broker that is silent for this long counts as lost. From 1 second to 1 hour.
    #[serde(with = "humantime_serde")]
    pub keep_alive: Duration,
    /// How long an MQTT 5 broker queues readings while the service is away. Up to 10 years.
    #[serde(with = "humantime_serde")]
    pub session_expiry: Duration,
    /// States that the broker gives all of an asset's messages to the same member of a shared
    /// subscription. Without it `$share/` filters are refused, since they would split assets.
    pub shares_by_hash: bool,
}

/// A version of MQTT.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
pub enum Protocol {
    /// MQTT 5, or 3.1.1 if the broker turns it down.
    #[default]
    #[serde(rename = "auto")]
    Auto,
    /// MQTT 5 only.
    #[serde(rename = "5", alias = "5.0")]
    V5,
    /// MQTT 3.1.1 only.
    #[serde(rename = "3.1.1")]
    V3,
}

impl Default for Broker {
    fn default() -> Self {
        Self {
            url: None,
            topics: Vec::new(),
            protocol: Protocol::Auto,
            username: None,
            password: None,
            password_file: None,
            ca_file: None,
            cert_file: None,
            key_file: None,
            alpn: None,
            keep_alive: Duration::from_secs(30),
            session_expiry: Duration::from_secs(7 * 86_400),
            shares_by_hash: false,
        }
    }
}

impl Broker {
    /// The address to connect to: `url`, or else the usual port on this machine.
    pub fn address(&self) -> BrokerUrl {
        self.url.clone().unwrap_or_else(|| LOCAL_BROKER.into())
    }

    /// The password, from its file if one is set.
    pub fn secret(&self) -> Result<Option<Secret>, SecretError> {
        Secret::resolve(self.password.as_ref(), self.password_file.as_deref())
    }

    /// Checks every setting's range.
    pub(super) fn validate(&self) -> Result<(), InvalidSetting> {
        require(
            self.topics.iter().all(|filter| crate::ingest::topic::check_filter(filter).is_ok()),
            "topics",
            "must be MQTT filters: `+` stands alone in its level, and `#` alone in the last",
        )?;
        let shared =
            |filter: &String| filter.starts_with("$share/") || filter.starts_with("$queue/");
        require(
            self.shares_by_hash || !self.topics.iter().any(shared),
            "topics",
            "holds a shared subscription, which splits an asset's readings between instances \
             unless the broker hashes by topic or client (mosquitto does not); if yours does, \
             set `broker.shares_by_hash = true`",
        )?;
        require(
            self.username.is_some() || (self.password.is_none() && self.password_file.is_none()),
            "username",
            "must be set along with a password",
        )?;
        require(
            self.cert_file.is_some() == self.key_file.is_some(),
            "key_file",
            "and `cert_file` must be set together",
        )?;
        require(
            self.address().tls || (self.ca_file.is_none() && self.cert_file.is_none()),
            "url",
            "must start with mqtts:// or wss:// when certificates are set",
        )?;
        require(
            self.alpn.as_ref().is_none_or(|name| (1..=255).contains(&name.len())),
            "alpn",
            "must be from 1 to 255 bytes",
        )?;
        require(
            (1..=3_600).contains(&self.keep_alive.as_secs()),
            "keep_alive",
            "must be from 1s to 1h",
        )?;
        require(
            self.session_expiry.as_secs() <= 3_660 * 86_400,
            "session_expiry",
            "must be at most 10 years",
        )
    }
}

/// The `[embedded_broker]` table: the broker that the service starts when `broker.url` is not set.
/// It admits the user name and password of [`Broker`] alone, if they are set.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EmbeddedBroker {
    /// Where it listens. Any address but loopback needs `broker.username` and a password.
    pub listen: SocketAddr,
}

impl Default for EmbeddedBroker {
    fn default() -> Self {
        Self { listen: LOCAL_BROKER }
    }
}
