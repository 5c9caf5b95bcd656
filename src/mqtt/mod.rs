//! One MQTT adapter for versions 5 and 3.1.1, over TCP, TLS and websockets.
//!
//! [`Client`] suits commands that connect once. The service drives a [`Connection`] itself.
//!
//! Most control packets are rumqttc's, but its event loop is not used: that makes a system call for each
//! publish and acknowledgement, cannot pause reading, waits for ever on a write to a stalled broker,
//! and holds a message in memory however large it is.

mod client;
mod connection;
mod error;
mod example;
#[cfg(any(test, fuzzing))]
pub mod oracle;
mod packet;
mod reason;
mod requests;
mod tls;
pub mod topic;
mod transport;
mod wire;

pub use client::Client;
pub use connection::{Connection, Session};
pub use error::Error;
pub(crate) use error::OWN_ID;
pub use example::publish_example;
pub use packet::{Delivery, Filter, Grant, Packet, Publication};
pub use reason::Reason;
pub use transport::check_files;
