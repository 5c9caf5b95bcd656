//! One MQTT adapter for versions 5 and 3.1.1, over TCP, TLS and websockets.
//!
//! [`Client`] suits commands that connect once. The service drives a [`Connection`] itself.
//!
//! Control packets are rumqttc's, but its event loop is not used: that makes a system call for each
//! publish and acknowledgement, cannot pause reading, waits for ever on a write to a stalled broker,
//! and holds a message in memory however large it is.

mod client;
mod connection;
mod error;
mod example;
#[cfg(any(test, fuzzing))]
pub mod oracle;
pub mod topic;
mod transport;
mod wire;

pub use client::{Client, Message};
pub use connection::{Connection, Session};
pub use error::Error;
pub use example::publish_example;
pub use transport::check_files;
pub use wire::{Delivery, Filter, Grant, Packet, Publication};
