//! Clearing up at the broker after a state folder that was removed, restored or damaged.
//!
//! The broker may still hold that folder's session, and retain alarms that nobody will ever clear.
//! So after each start the service looks at what is retained. It does that on a connection of its
//! own, since a broker may hang up on a subscription that its rules forbid.

use std::fs;
use std::time::Duration;

use serde::Deserialize;
use tokio::time::{Instant, timeout_at};

use crate::config::Settings;
use crate::engine::Name;
use crate::mqtt::{self, Client, Publication, topic};
use crate::service::{Handle, Kind};

/// With no retained message for this long, the broker has sent them all.
const QUIET: Duration = Duration::from_secs(2);

/// A digest of where an instance runs and what it listens to, for its status. Two instances have
/// the same only if one has taken the other's place, since they cannot share a folder.
pub fn origin(settings: &Settings) -> Option<String> {
    let host = fs::read_to_string("/proc/sys/kernel/hostname").ok()?;
    let machine = fs::read_to_string("/etc/machine-id").unwrap_or_default();
    let place =
        (host, machine, fs::canonicalize(&settings.state.dir).ok()?, &settings.broker.topics);
    Some(format!("{:016x}", xxhash_rust::xxh64::xxh64(&serde_json::to_vec(&place).ok()?, 0)))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    online: bool,
    origin: Option<String>,
}

#[derive(Default, Deserialize)]
struct Alarm {
    asset: Option<Name>,
}

/// Waits until the service is connected, and then sweeps once.
pub async fn run(handle: Handle) {
    if handle.readiness.clone().wait_for(Result::is_ok).await.is_err() {
        return;
    }
    if let Err(error) = sweep(&handle).await {
        tracing::info!("cannot look for outdated alarms at the broker: {error}");
    }
}

async fn sweep(handle: &Handle) -> Result<(), mqtt::Error> {
    let Settings { broker, output, .. } = handle.settings();
    let origin = origin(handle.settings());
    let mut client = Client::connect(broker).await?;
    // A broker may drop what is past its queue, so the statuses come first.
    client
        .subscribe(&[Kind::Status, Kind::Alarm].map(|kind| kind.topic(&output.prefix, "") + "#"))
        .await?;

    let (mut alarms, mut predecessors) = (Vec::new(), Vec::new());
    let (mut sees_itself, mut sees_others) = (false, false);
    let mut deadline = Instant::now() + QUIET;
    while let Ok(message) = timeout_at(deadline, client.receive()).await {
        let message = message?;
        if message.retain {
            deadline = Instant::now() + QUIET;
        }
        if let Some(instance) = Kind::Status.strip(&output.prefix, message.topic()) {
            let status: Status = serde_json::from_slice(&message.payload).unwrap_or_default();
            if instance == handle.instance() {
                sees_itself = true;
            } else if !status.online && origin.is_some() && status.origin == origin {
                predecessors.push(instance.to_owned());
            } else {
                sees_others = true;
            }
        } else if let Some(asset) = Kind::Alarm.strip(&output.prefix, message.topic())
            && message.retain
        {
            // A topic may have been shortened, or changed by the broker. The payload has the name.
            let Alarm { asset: name } =
                serde_json::from_slice(&message.payload).unwrap_or_default();
            alarms.push(name.unwrap_or_else(|| topic::unescape(asset).into()));
        }
    }

    let is_alone = sees_itself && !sees_others;
    let _ = handle.tell(move |pipeline| pipeline.scorer.handle_retained(alarms, is_alone)).await;
    for instance in predecessors {
        tracing::info!(%instance, "ending the session of an instance whose state folder this replaces");
        Client::end_session(broker, &super::link::client_id(&instance)).await?;
        for kind in [Kind::Outage, Kind::Status] {
            let topic = kind.topic(&output.prefix, &instance).into();
            client
                .send(&Publication {
                    topic,
                    payload: [].as_slice().into(),
                    confirm: true,
                    retain: true,
                })
                .await?;
        }
    }
    client.disconnect().await
}
