//! Commands as they travel through a broker, and the guard against stale and repeated ones.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::values::NAME_BYTES;
use super::{Done, Order, Refusal, malformed};
use crate::engine::{Name, Time};
use crate::service::storage::Keeper;
use crate::state::{self, Store, Table};

/// How far a command's time may be from the service's clock: room for clocks that differ and for a
/// restart, but not for a command that waited out a night.
const FRESH_SECONDS: f64 = 300.0;
/// The most commands remembered at once: one for each of the most assets, and as many again.
const MOST_RECENT: usize = 40_000;
const PAYLOAD_BYTES: usize = 8_192;

/// An order, with what tells a late or repeated delivery of it.
#[derive(Debug, Clone)]
pub struct Request {
    /// What to do.
    pub order: Order,
    /// Text or a number that no other recent command to the asset has.
    pub id: Value,
    /// When it was sent.
    pub time: Time,
}

/// The answer to a [`Request`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Reply {
    /// The asset.
    pub asset: Name,
    /// The request's id; null if it had none.
    pub id: Value,
    /// The request's command; null if it had none.
    pub command: Value,
    /// Whether it was carried out.
    pub ok: bool,
    /// Why it was not.
    pub error: Option<String>,
    /// What came of it.
    #[serde(flatten)]
    pub done: Done,
    /// When it was answered.
    pub time: Time,
    /// The instance that answers.
    pub instance: Name,
}

impl Request {
    /// A request with a random id.
    pub fn new(order: Order, time: Time) -> Self {
        Self { order, id: format!("{:016x}", rand::random::<u64>()).into(), time }
    }

    /// Its payload.
    pub fn to_json(&self) -> Value {
        let mut json = Value::from(self.order.to_json());
        json["id"] = self.id.clone();
        json["time"] = self.time.to_string().into();
        json
    }

    /// A payload's JSON.
    pub(super) fn json(payload: Option<&[u8]>) -> Result<Value, Refusal> {
        let payload = payload.filter(|payload| payload.len() <= PAYLOAD_BYTES);
        serde_json::from_slice(payload.ok_or_else(|| malformed("over 8 KiB"))?).map_err(malformed)
    }

    pub(super) fn read(json: Value) -> Result<Self, Refusal> {
        let Value::Object(mut json) = json else { return Err(malformed("it must be an object")) };
        let mut take =
            |name| json.remove(name).ok_or_else(|| malformed(format!("missing field `{name}`")));
        let (id, time) = (take("id")?, sent(&take("time")?)?);
        if !id.is_number() && id.as_str().is_none_or(|id| !(1..=NAME_BYTES).contains(&id.len())) {
            return Err(malformed("`id` must be a number, or text of at most 200 bytes"));
        }
        Ok(Self { order: Order::read(&json)?, id, time })
    }
}

/// Reads RFC 3339, or seconds or milliseconds since 1970.
fn sent(time: &Value) -> Result<Time, Refusal> {
    // As seconds this is the year 5138, and as milliseconds 1973.
    const MILLISECONDS_FROM: f64 = 1e11;
    match time.as_f64() {
        Some(ms) if ms >= MILLISECONDS_FROM => Ok(Time::from_micros((ms * 1e3) as i64)),
        Some(seconds) => Ok(Time::from_micros((seconds * 1e6) as i64)),
        None => Time::deserialize(time)
            .map_err(|_| malformed("`time` must read like 2030-01-31T12:00:00Z")),
    }
}

/// The commands that would still pass as fresh, by id and asset.
pub struct Recent(HashMap<Name, Time>);

impl Recent {
    pub fn restore(store: &Store) -> Result<Self, state::Error> {
        let time = |bytes: Vec<u8>| bytes.try_into().map_or(0, i64::from_le_bytes);
        let entries = store.entries(Table::Commands)?.into_iter();
        Ok(Self(entries.map(|(key, sent)| (key, Time::from_micros(time(sent)))).collect()))
    }

    /// Lets a request pass if it is fresh and new, and remembers it.
    pub fn admit(
        &mut self,
        asset: &str,
        request: &Request,
        now: Time,
        keeper: &mut Keeper,
    ) -> Result<(), Refusal> {
        let (key, sent) = (Name::from(format!("{} {asset}", request.id)), request.time);
        if now.seconds_since(sent).abs() > FRESH_SECONDS {
            return Err(Refusal::Stale);
        } else if self.0.contains_key(&key) {
            return Err(Refusal::Repeated);
        } else if self.0.len() >= MOST_RECENT {
            return Err(Refusal::TooMany);
        }
        keeper.stage(Table::Commands, &key, Some(sent.micros().to_le_bytes().into()));
        self.0.insert(key, sent);
        Ok(())
    }

    /// Drops the commands that have long been stale.
    pub fn handle_tick(&mut self, now: Time, keeper: &mut Keeper) {
        let stale = |_: &Name, sent: &mut Time| now.seconds_since(*sent) > 2.0 * FRESH_SECONDS;
        self.0.extract_if(stale).for_each(|(key, _)| keeper.stage(Table::Commands, &key, None));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_time_may_be_seconds_or_milliseconds() {
        for time in [json!(1_800_000_000), json!(1.8e12), json!("2027-01-15T09:00:00+01:00")] {
            assert_eq!(sent(&time), Ok(Time::from_micros(1_800_000_000_000_000)));
        }
    }
}
