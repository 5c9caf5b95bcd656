//! Where a broker is.

use std::fmt;
use std::net::SocketAddr;
use std::str::FromStr;

use http::Uri;
use serde::Deserialize;

/// Each scheme with its usual port, whether it is encrypted, and whether it is a websocket.
const SCHEMES: [(&str, u16, bool, bool); 6] = [
    ("mqtt", 1883, false, false),
    ("mqtts", 8883, true, false),
    ("ws", 80, false, true),
    ("wss", 443, true, true),
    ("tcp", 1883, false, false),
    ("ssl", 8883, true, false),
];

/// A broker's address: `mqtt://`, `mqtts://`, `ws://` or `wss://`, a host, and optionally a port
/// and a websocket's path. It never holds credentials, so it is safe to print.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct BrokerUrl {
    /// A name or an IP address, without brackets.
    pub host: String,
    /// The TCP port.
    pub port: u16,
    /// Whether to use TLS.
    pub tls: bool,
    /// The path, if the transport is a websocket.
    pub websocket: Option<String>,
}

/// Why text is no broker address. It does not repeat the text, which may hold a password.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum BrokerUrlError {
    /// It is not of the expected form.
    #[error("a broker's address reads like mqtt://host:1883 (or mqtts://, ws://, wss://)")]
    Malformed,
    /// It holds a user name or a password.
    #[error(
        "a broker's address must not hold credentials: set `broker.username` and \
         `broker.password_file`"
    )]
    Credentials,
}

impl FromStr for BrokerUrl {
    type Err = BrokerUrlError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        use BrokerUrlError::{Credentials, Malformed};
        if text.contains('@') {
            return Err(Credentials);
        }
        let (scheme, rest) = text.trim().split_once("://").unwrap_or(("mqtt", text.trim()));
        let known = SCHEMES.iter().find(|(name, ..)| name.eq_ignore_ascii_case(scheme));
        let &(_, usual_port, tls, websocket) = known.ok_or(Malformed)?;
        let uri: Uri = format!("mqtt://{rest}").parse().map_err(|_| Malformed)?;
        let authority = uri.authority().ok_or(Malformed)?;
        let host = authority.host();
        let port = if authority.as_str() == host { Some(usual_port) } else { uri.port_u16() };
        if host.is_empty() || uri.query().is_some() || (!websocket && uri.path() != "/") {
            return Err(Malformed);
        }
        Ok(Self {
            host: host.trim_matches(['[', ']']).to_owned(),
            port: port.ok_or(Malformed)?,
            tls,
            websocket: websocket.then(|| uri.path().to_owned()),
        })
    }
}

impl TryFrom<String> for BrokerUrl {
    type Error = BrokerUrlError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<SocketAddr> for BrokerUrl {
    fn from(address: SocketAddr) -> Self {
        Self { host: address.ip().to_string(), port: address.port(), tls: false, websocket: None }
    }
}

impl fmt::Display for BrokerUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port, tls, websocket } = self;
        let scheme = if websocket.is_some() { "ws" } else { "mqtt" };
        let secure = if *tls { "s" } else { "" };
        let (open, close) = if host.contains(':') { ("[", "]") } else { ("", "") };
        let path = websocket.as_deref().unwrap_or_default();
        write!(f, "{scheme}{secure}://{open}{host}{close}:{port}{path}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fills_in_what_is_left_out() {
        for (given, full) in [
            ("plant.local", "mqtt://plant.local:1883"),
            ("tcp://10.0.0.1:1884/", "mqtt://10.0.0.1:1884"),
            ("MQTTS://[::1]", "mqtts://[::1]:8883"),
            ("wss://plant.local/mqtt", "wss://plant.local:443/mqtt"),
        ] {
            assert_eq!(given.parse::<BrokerUrl>().unwrap().to_string(), full);
        }
    }

    #[test]
    fn refuses_what_it_would_misread() {
        for given in ["", "http://host", "mqtt://host:99999", "mqtt://host/plant", "mqtt://:1"] {
            assert_eq!(given.parse::<BrokerUrl>(), Err(BrokerUrlError::Malformed), "{given}");
        }
        assert_eq!("mqtt://me:pw@host".parse::<BrokerUrl>(), Err(BrokerUrlError::Credentials));
    }
}
