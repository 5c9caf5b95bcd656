//! What passes over a connection, the same for both versions of MQTT.

use std::borrow::Cow;

use bytes::Bytes;

use super::Reason;

/// A message from the broker.
#[derive(Debug)]
pub struct Delivery<'a> {
    /// Its topic.
    pub topic: Cow<'a, str>,
    /// Its payload; `None` if that is past [`Session::payload_bytes`](super::Session::payload_bytes).
    pub payload: Option<&'a [u8]>,
    /// The id to acknowledge it by; `None` at QoS 0.
    pub id: Option<u16>,
    /// Whether the broker replayed it from its store.
    pub retain: bool,
    /// Whether it may have been delivered before.
    pub redelivered: bool,
}

/// A message for the broker.
#[derive(Debug, Clone)]
pub struct Publication {
    /// Its topic, in UTF-8.
    pub topic: Bytes,
    /// Its payload.
    pub payload: Bytes,
    /// Whether the broker is to confirm it: QoS 1, not 0.
    pub confirm: bool,
    /// Whether the broker is to keep it for later subscribers.
    pub retain: bool,
}

/// A subscription, at QoS 1.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Filter {
    /// The topic filter.
    pub path: String,
    /// Whether this client's own messages are wanted. MQTT 3.1.1 sends them regardless.
    pub echo: bool,
}

/// What a broker makes of a [`Filter`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Grant {
    /// It delivers at QoS 1, as was asked.
    Assured,
    /// It delivers only at QoS 0.
    Unassured,
    /// It refuses, for this reason.
    Refused(Reason),
}

/// What a broker sends once connected.
#[derive(Debug)]
pub enum Packet<'a> {
    /// A message.
    Delivery(Delivery<'a>),
    /// The answer to the publication of this id, and the reason if it was refused.
    Confirmed(u16, Option<Reason>),
    /// The answer to a subscription: a grant for each filter.
    Subscribed(Vec<Grant>),
    /// A sign of life.
    Other,
}
