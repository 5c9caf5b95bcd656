//! A simulated plant with weeks of past, whose machines develop faults, for `demo` and `simulate`.
//!
//! It is an ordinary MQTT publisher: the service knows nothing of it.

mod machines;
mod readings;

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Map, Value};
use tokio::time::Instant;

pub use self::machines::CONFIRMED;
use self::machines::MACHINES;
use self::readings::{PAST, Plant, next_second};
use crate::config::Broker;
use crate::mqtt::Client;

/// The filter that matches every topic of the plant.
pub const TOPICS: &str = "demo/#";

/// A healthy machine, and one of its tags, for users to send a reading of their own.
pub const EXAMPLE: (&str, &str) = ("demo/water/pump-1", "vibration_mm_s");

/// After a suspension of more seconds than this, the readings that were missed are not made up.
const LONGEST_CATCH_UP: i64 = 1_800;

/// Each fault in order of time: the seconds until it starts, its asset, and what happens. One that
/// is older than the plant's past starts with that.
pub fn script() -> Vec<(i64, &'static str, &'static str)> {
    let faults = MACHINES
        .iter()
        .flat_map(|machine| machine.faults.iter().map(|fault| (fault, machine.asset)));
    let mut script: Vec<_> =
        faults.map(|(fault, asset)| (fault.starts.max(-PAST), asset, fault.story)).collect();
    script.retain(|(.., story)| !story.is_empty());
    script.sort();
    script
}

/// Publishes the plant's past up to `start`, and then a reading of each machine every second, for ever.
///
/// # Errors
/// If the broker cannot be reached at the start. One that is lost later is tried again.
pub async fn run(broker: &Broker, start: Timestamp) -> anyhow::Result<()> {
    let (mut plant, start, mut second) = (Plant::new(), start.as_second(), -PAST);
    let mut client = Client::connect(broker).await?;
    loop {
        if let Err(error) = publish(&mut client, &mut plant, start, second).await {
            tracing::warn!("the simulated plant lost its broker: {error:#}");
            client = reconnect(broker).await;
        }
        second = next_second(second);
        if second > 0 {
            second = second.max(Timestamp::now().as_second() - start - LONGEST_CATCH_UP);
        }
    }
}

/// Sends the readings of one second since `start`, as soon as that has come.
async fn publish(
    client: &mut Client,
    plant: &mut Plant,
    start: i64,
    second: i64,
) -> anyhow::Result<()> {
    let early = 1_000 * (start + second) - Timestamp::now().as_millisecond();
    if early > 0 {
        client.wait_until(Instant::now() + Duration::from_millis(early as u64)).await?;
    }
    for (machine, values) in plant.readings(second) {
        let tags = machine.sensors.iter().map(|sensor| sensor.tag.to_owned());
        let mut payload: Map<_, _> = tags.zip(values.into_iter().map(Value::from)).collect();
        payload.insert("timestamp".to_owned(), (start + second).into());
        client.publish(machine.asset, serde_json::to_vec(&payload)?).await?;
    }
    Ok(())
}

async fn reconnect(broker: &Broker) -> Client {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        if let Ok(client) = Client::connect(broker).await {
            return client;
        }
    }
}
