//! Why a connection failed, in words that name the cause and the cure.

use std::io;
use std::path::PathBuf;

use rustls::{AlertDescription, CertificateError};

use super::Reason;
use crate::config::SecretError;

/// The cure for two clients with one id.
pub const OWN_ID: &str =
    "if a second isowatch runs on a copy of this state folder, give each an `instance` of its own";

/// Why a connection could not be made or was lost. No message holds a secret.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The password's file cannot be read.
    #[error("{0}")]
    Secret(#[from] SecretError),
    /// A certificate or key cannot be used.
    #[error("cannot use {}: {cause}", path.display())]
    Certificate {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// There is no TCP connection.
    #[error("cannot reach the broker at {0}: {1}")]
    Unreachable(String, io::Error),
    /// The broker's certificate was not accepted.
    #[error("the broker's certificate is not trusted ({cause}): {cure}")]
    Untrusted {
        /// What is wrong with it.
        cause: String,
        /// What to do about that.
        cure: &'static str,
    },
    /// TLS failed for another reason.
    #[error(
        "no TLS with the broker ({0}): check that its port has TLS 1.2 or 1.3, and `broker.alpn`"
    )]
    Tls(String),
    /// Our certificate was not accepted.
    #[error(
        "the broker wants a client certificate that it trusts ({0:?}): check `broker.cert_file` \
         and `broker.key_file`"
    )]
    ClientCertificate(AlertDescription),
    /// The websocket's handshake failed.
    #[error("the broker did not accept a websocket: {0}")]
    Websocket(String),
    /// The login was refused.
    #[error(
        "the broker refused the user name or password (not authorized): check `broker.username` \
         and the password, and that its rules let this client connect and publish its status"
    )]
    Login,
    /// The protocol's version was refused.
    #[error("the broker does not speak this version of MQTT: check `broker.protocol`")]
    Version,
    /// A retained last will was refused.
    #[error("the broker does not keep retained messages")]
    NoRetain,
    /// A last will at QoS 1 was refused.
    #[error("the broker takes no messages at QoS 1")]
    NoQos1,
    /// The connection was refused for another reason.
    #[error("the broker refused the connection: {0}")]
    Refused(Reason),
    /// The broker hung up before it answered.
    #[error(
        "the broker hung up without answering: check that the address's scheme fits the port, \
         and whether it wants a client certificate"
    )]
    Unanswered,
    /// A subscription was refused.
    #[error("the broker refused the subscription to {0:?}: {1}")]
    Subscription(String, Reason),
    /// The broker hung up in place of answering a subscription.
    #[error(
        "the broker hung up on the subscription, as some do when their rules forbid it: check its \
         access rules, and its limits on topics and on the number of subscriptions"
    )]
    Unsubscribed,
    /// A message was refused.
    #[error("the broker refused a message: {0}")]
    Publication(Reason),
    /// The broker ended the connection and said why.
    #[error("the broker ended the connection: {0}")]
    Dismissed(Reason),
    /// Another client has connected under the same id.
    #[error("another client with this id has taken over the session: {OWN_ID}")]
    TakenOver,
    /// The broker closed the socket.
    #[error("the broker closed the connection")]
    Closed,
    /// The broker answers pings, and confirms nothing.
    #[error("outputs have not been confirmed for two minutes")]
    Unconfirmed,
    /// The service leaves the connection, to get again the messages that it had no room for.
    #[error("outputs piled up, so some messages were left for the broker to send again")]
    Overrun,
    /// The broker has stopped answering.
    #[error("the broker did not answer in time")]
    TimedOut,
    /// What arrived is not MQTT.
    #[error("the broker's answer is not MQTT ({0}): check the address's scheme and port")]
    Protocol(String),
    /// The socket failed.
    #[error("the connection to the broker failed: {0}")]
    Io(io::Error),
}

impl Error {
    /// Whether a message that the broker dislikes may have caused it.
    pub fn may_be_for_a_message(&self) -> bool {
        match self {
            Self::Dismissed(reason) => reason.may_be_for_a_message(),
            _ => matches!(self, Self::Closed | Self::Unconfirmed),
        }
    }

    /// Whether the form of a message's topic may have caused it.
    pub fn may_be_for_a_topic(&self) -> bool {
        match self {
            Self::Dismissed(reason) => reason.is_bad_topic(),
            _ => matches!(self, Self::Closed),
        }
    }
}

impl From<&CertificateError> for Error {
    fn from(error: &CertificateError) -> Self {
        use CertificateError::*;
        let cure = match error {
            Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. } => {
                "check this machine's clock, or renew the certificate"
            }
            NotValidForName | NotValidForNameContext { .. } => {
                "put the name that it is for in `broker.url`, or the certificate itself in \
                 `broker.ca_file`"
            }
            _ => "put its authority's certificate, or the broker's own, in `broker.ca_file`",
        };
        let cause = match error {
            UnknownIssuer => "it is signed by an unknown authority".to_owned(),
            BadSignature => "its signature is not its authority's".to_owned(),
            other => other.to_string(),
        };
        Self::Untrusted { cause, cure }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        use AlertDescription::*;
        match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(cause)) => cause.into(),
            Some(rustls::Error::AlertReceived(
                alert @ (CertificateRequired | BadCertificate | UnknownCA | CertificateExpired
                | CertificateRevoked | CertificateUnknown),
            )) => Self::ClientCertificate(*alert),
            Some(other) => Self::Tls(other.to_string()),
            None if matches!(
                error.kind(),
                io::ErrorKind::UnexpectedEof
                    | io::ErrorKind::ConnectionReset
                    | io::ErrorKind::BrokenPipe
            ) =>
            {
                Self::Closed
            }
            _ => Self::Io(error),
        }
    }
}
