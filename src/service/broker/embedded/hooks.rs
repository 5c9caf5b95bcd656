//! What the service adds to rmqtt.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rmqtt::hook::{Handler, HookResult, Parameter, ReturnType};
use rmqtt::retain::{DefaultRetainStorage, RetainStorage};
use rmqtt::types::{AuthResult, QoS, Reason, Retain, TopicFilter, TopicName};
use tokio::sync::{Semaphore, mpsc, oneshot};

use crate::config::Secret;
use crate::ingest::topic::matches;
use crate::service::broker::Handover;
use crate::service::status::telemetry::Telemetry;

/// The bytes that may wait for the scoring thread, and what each message counts beside its payload.
pub const HANDOVER_BYTES: usize = 2 << 20;
const MESSAGE_BYTES: usize = 256;
/// How rmqtt words a packet past its limit. It keeps only the text of the error.
const TOO_LARGE: &str = "Max size exceeded";

/// Holds each of the plant's messages, and with it its publisher, until the service has dealt with it.
#[derive(Clone)]
pub struct Gate {
    pub filters: Vec<String>,
    /// The prefix of the service's own topics, which it subscribes to as any client does.
    pub own: String,
    /// The service's own client, which must never wait for the service.
    pub client_id: String,
    pub payload_bytes: usize,
    pub room: Arc<Semaphore>,
    pub sender: mpsc::UnboundedSender<Handover>,
}

impl Gate {
    /// Returns once the message may be acknowledged; `None` if the service has stopped instead.
    async fn hand_over(&self, message: &rmqtt::types::Publish) -> Option<()> {
        let payload = Some(message.payload.clone()).filter(|all| all.len() <= self.payload_bytes);
        let bytes =
            MESSAGE_BYTES + message.topic.len() + payload.as_ref().map_or(0, |all| all.len());
        let room =
            self.room.clone().acquire_many_owned(bytes.min(HANDOVER_BYTES) as u32).await.ok()?;
        let id = message.packet_id.map(u16::from).filter(|_| message.qos != QoS::AtMostOnce);
        let (receipt, dealt_with) = id.map(|_| oneshot::channel()).unzip();
        let (topic, redelivered) = (message.topic.to_string(), message.dup);
        self.sender
            .send(Handover { topic, payload, id, redelivered, receipt, _room: room })
            .ok()?;
        match dealt_with {
            Some(dealt_with) => dealt_with.await.ok(),
            None => Some(()),
        }
    }

    /// Has a message counted that was too large even to read, so that its topic is unknown.
    async fn hand_over_unread(&self, client_id: &str) -> Option<()> {
        let room = self.room.clone().acquire_many_owned(MESSAGE_BYTES as u32).await.ok()?;
        let topic = format!("(from the client {client_id}, which was disconnected)");
        let (payload, id, receipt) = (None, None, None);
        self.sender
            .send(Handover { topic, payload, id, redelivered: false, receipt, _room: room })
            .ok()
    }
}

#[async_trait]
impl Handler for Gate {
    async fn hook(&self, parameter: &Parameter, so_far: Option<HookResult>) -> ReturnType {
        if let Parameter::MessagePublish(_, from, message) = parameter
            && *from.client_id != *self.client_id
            && !message.topic.starts_with(&self.own)
            && self.filters.iter().any(|filter| matches(filter, &message.topic))
            && self.hand_over(message).await.is_none()
        {
            // The process is ending, and the publisher must keep the message.
            std::future::pending::<()>().await;
        }
        if let Parameter::ClientDisconnected(session, reason) = parameter
            && reason.to_string().contains(TOO_LARGE)
        {
            self.hand_over_unread(&session.id.client_id).await;
        }
        (true, so_far)
    }
}

/// Counts what is dropped because a subscriber is too slow, or away for too long.
pub struct Overflow(pub Telemetry);

#[async_trait]
impl Handler for Overflow {
    async fn hook(&self, parameter: &Parameter, so_far: Option<HookResult>) -> ReturnType {
        if let Parameter::MessageDropped(Some(to), _, _, Reason::MessageQueueFull) = parameter {
            let whose = format!("for its client {:?}, whose queue is full", &*to.client_id);
            self.0.broker_dropped(1, &whose);
        }
        (true, so_far)
    }
}

/// Admits one user.
pub struct Login {
    pub username: String,
    pub password: Secret,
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
pub struct Retained {
    pub store: DefaultRetainStorage,
    pub most: usize,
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
