//! A client for commands that connect once: a clean session, and no reconnection.

use std::collections::VecDeque;

use bytes::Bytes;
use tokio::time::{Instant, timeout_at};

use super::{Connection, Error, Filter, Grant, Packet, Publication, Session, topic};
use crate::config::Broker;

/// The largest payload that is kept; four times the service's default limit.
const PAYLOAD_BYTES: usize = 16 << 20;

/// A message that a [`Client`] received.
#[derive(Debug, Clone)]
pub struct Message {
    topic: String,
    /// Its payload; empty if it is `oversized`.
    pub payload: Bytes,
    /// Whether the broker replayed it from its store.
    pub retain: bool,
    /// Whether its payload was past 16 MiB, and so skipped.
    pub oversized: bool,
}

impl Message {
    /// Its topic.
    pub fn topic(&self) -> &str {
        &self.topic
    }
}

/// A connection with no background task: it sends, receives and keeps alive only while one of its
/// methods is awaited.
pub struct Client {
    connection: Connection,
    received: VecDeque<Message>,
    unconfirmed: usize,
    subscribed: Option<Vec<Grant>>,
}

impl Client {
    /// Connects under a random client id.
    pub async fn connect(broker: &Broker) -> Result<Self, Error> {
        Self::connect_as(broker, format!("isowatch-cli-{:08x}", rand::random::<u32>())).await
    }

    /// Has the broker drop the session of `client_id`, with its subscriptions and its queue.
    pub async fn end_session(broker: &Broker, client_id: &str) -> Result<(), Error> {
        Self::connect_as(broker, client_id.to_owned()).await?.disconnect().await
    }

    async fn connect_as(broker: &Broker, client_id: String) -> Result<Self, Error> {
        let session = Session { client_id, expiry: None, will: None, payload_bytes: PAYLOAD_BYTES };
        let connection = Connection::open(broker, &session).await?;
        Ok(Self { connection, received: VecDeque::new(), unconfirmed: 0, subscribed: None })
    }

    /// Subscribes, and waits until the broker has granted every filter.
    pub async fn subscribe(&mut self, filters: &[String]) -> Result<(), Error> {
        let filters = topic::widest(filters).into_iter().map(|path| Filter { path, echo: true });
        let filters: Vec<Filter> = filters.collect();
        self.connection.subscribe(&[], &filters)?;
        self.work_until(|client| client.subscribed.is_some()).await?;
        for (filter, grant) in filters.into_iter().zip(self.subscribed.take().unwrap_or_default()) {
            if let Grant::Refused(reason) = grant {
                return Err(Error::Subscription(filter.path, reason));
            }
        }
        Ok(())
    }

    /// The next message. Cancel-safe.
    pub async fn receive(&mut self) -> Result<Message, Error> {
        self.work_until(|client| !client.received.is_empty()).await?;
        Ok(self.received.pop_front().expect("a message has arrived"))
    }

    /// Publishes at QoS 1. The message leaves at the next wait, which is at once only if the
    /// broker has many yet to confirm.
    pub async fn publish(&mut self, topic: &str, payload: impl Into<Bytes>) -> Result<(), Error> {
        let topic = Bytes::copy_from_slice(topic.as_bytes());
        self.send(&Publication { topic, payload: payload.into(), confirm: true, retain: false })
            .await
    }

    /// Like [`publish`](Self::publish), with a choice of QoS and retention.
    pub async fn send(&mut self, message: &Publication) -> Result<(), Error> {
        self.work_until(|Self { connection, unconfirmed, .. }| {
            *unconfirmed < connection.window() && connection.has_room()
        })
        .await?;
        let id = self.connection.publish(message).map_err(Error::Publication)?;
        self.unconfirmed += usize::from(id.is_some());
        Ok(())
    }

    /// Sleeps, while sending what was published and keeping the connection alive.
    pub async fn wait_until(&mut self, deadline: Instant) -> Result<(), Error> {
        timeout_at(deadline, self.work_until(|_| false)).await.unwrap_or(Ok(()))
    }

    /// Waits until the broker has confirmed everything that was published.
    pub async fn flush(&mut self) -> Result<(), Error> {
        self.work_until(|client| client.unconfirmed == 0).await
    }

    /// Flushes and leaves.
    pub async fn disconnect(mut self) -> Result<(), Error> {
        self.flush().await?;
        self.connection.close().await;
        Ok(())
    }

    async fn work_until(&mut self, done: impl Fn(&Self) -> bool) -> Result<(), Error> {
        while !done(self) {
            match self.connection.next_packet()? {
                None => self.connection.exchange(true).await?,
                Some(Packet::Delivery(delivery)) => {
                    self.received.push_back(Message {
                        topic: delivery.topic.into_owned(),
                        payload: Bytes::copy_from_slice(delivery.payload.unwrap_or_default()),
                        retain: delivery.retain,
                        oversized: delivery.payload.is_none(),
                    });
                    if let Some(id) = delivery.id {
                        self.connection.acknowledge(id);
                    }
                }
                Some(Packet::Confirmed(_, refusal)) => {
                    self.unconfirmed = self.unconfirmed.saturating_sub(1);
                    if let Some(reason) = refusal {
                        return Err(Error::Publication(reason));
                    }
                }
                Some(Packet::Subscribed(answers)) => self.subscribed = Some(answers),
                Some(Packet::Other) => {}
            }
        }
        Ok(())
    }
}
