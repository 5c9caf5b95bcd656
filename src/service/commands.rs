//! Operators' commands as they travel, and the guard against stale and repeated ones.

use std::time::Duration;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::storage::Keeper;
use crate::engine::{Command, CommandError, Name, Time};
use crate::state::{self, Store, Table};

/// How far a command's time may be from the service's clock: room for clocks that differ and for a
/// restart, but not for a command that waited out a night.
const FRESH_SECONDS: f64 = 300.0;
/// The most commands remembered at once: one for each of the most assets, and as many again.
const MOST_RECENT: usize = 40_000;
const PAYLOAD_BYTES: usize = 8_192;
/// The longest id, fault or operator's name.
const TEXT_BYTES: usize = 200;
const NOTE_BYTES: usize = 1_000;

/// A command's JSON.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// What to do: a [`verb`](Self::verb).
    pub command: String,
    /// Text or a number that no other recent command to the asset has.
    pub id: Value,
    /// When it was sent: RFC 3339, or seconds or milliseconds since 1970.
    pub time: Value,
    /// The id of the alarm that is meant. For `revoke`, that of the alarm which the pattern came from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alarm: Option<u64>,
    /// For `shelve`: how long.
    #[serde(default, with = "humantime_serde", skip_serializing_if = "Option::is_none")]
    pub duration: Option<Duration>,
    /// For `confirm`: the fault's name.
    #[serde(alias = "name", skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
    /// Who sends it, for the history.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// What they have to say, for the history and the alarm's record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// A command, with who gives it and why.
#[derive(Debug, Clone, PartialEq)]
pub struct Order {
    /// What to do.
    pub command: Command,
    /// Who gives it.
    pub by: Option<String>,
    /// What they have to say.
    pub note: Option<String>,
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
    /// When it was answered.
    pub time: Time,
    /// The instance that answers.
    pub instance: Name,
}

/// Why a command was refused.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// It cannot be read.
    #[error("malformed: {0}")]
    Malformed(String),
    /// It is too old, or from the future.
    #[error("stale: its time is more than 5 minutes from the service's clock")]
    Stale,
    /// It was answered before.
    #[error("repeated: a command with this id was already answered")]
    Repeated,
    /// No more can be remembered.
    #[error("too many commands in the last 10 minutes")]
    TooMany,
    /// It would be lost, so it was not carried out.
    #[error("not carried out: the state folder's disk is full, or cannot be written")]
    NotSaving,
    /// It was carried out, and then the disk failed.
    #[error(
        "not saved: the state folder cannot be written, so a restart before it can be undoes \
         this command"
    )]
    Unsaved,
    /// It does not apply to the asset.
    #[error("{0}")]
    Engine(#[from] CommandError),
}

fn malformed(cause: impl ToString) -> Refusal {
    Refusal::Malformed(cause.to_string())
}

impl Request {
    /// A request for `command`, with a random id.
    pub fn new(command: &Command, time: Time, by: Option<String>) -> Self {
        Self {
            command: Self::verb(command).to_owned(),
            id: format!("{:016x}", rand::random::<u64>()).into(),
            time: time.to_string().into(),
            alarm: command.subject(),
            duration: if let Command::Shelve(duration) = command { Some(*duration) } else { None },
            fault: if let Command::Confirm(_, fault) = command {
                Some(fault.clone())
            } else {
                None
            },
            by,
            note: None,
        }
    }

    /// A command's name on the wire.
    pub fn verb(command: &Command) -> &'static str {
        match command {
            Command::Acknowledge(_) => "acknowledge",
            Command::Shelve(Duration::ZERO) => "unshelve",
            Command::Shelve(_) => "shelve",
            Command::Accept(_) => "accept",
            Command::Relearn => "relearn",
            Command::Forget => "forget",
            Command::FalseAlarm(_) => "false_alarm",
            Command::Confirm(..) => "confirm",
            Command::Revoke(_) => "revoke",
            Command::Keep(_) => "keep",
            Command::Undo(_) => "undo",
            Command::Note(_) => "note",
        }
    }

    /// A payload's JSON.
    pub(super) fn json(payload: Option<&[u8]>) -> Result<Value, Refusal> {
        let payload = payload.filter(|payload| payload.len() <= PAYLOAD_BYTES);
        serde_json::from_slice(payload.ok_or_else(|| malformed("over 8 KiB"))?).map_err(malformed)
    }

    pub(super) fn read(json: &Value) -> Result<Self, Refusal> {
        let mut json = json.clone();
        // A form sends every field as text.
        if let Some(id) = json["alarm"].as_str().and_then(|text| text.parse::<u64>().ok()) {
            json["alarm"] = id.into();
        }
        let request = Self::deserialize(json).map_err(malformed)?;
        if request.note.as_ref().is_some_and(|note| note.len() > NOTE_BYTES) {
            return Err(malformed("`note` must be at most 1000 bytes"));
        }
        if !request.id.is_number() && request.id.as_str().is_none_or(str::is_empty) {
            return Err(malformed("`id` must be text or a number"));
        }
        let texts = [request.id.as_str(), request.fault.as_deref(), request.by.as_deref()];
        if texts.into_iter().flatten().any(|text| text.len() > TEXT_BYTES) {
            return Err(malformed("`id`, `fault` and `by` must be at most 200 bytes"));
        }
        Ok(request)
    }

    pub(super) fn order(&self) -> Result<Order, Refusal> {
        let note = self.note.clone().filter(|note| !note.trim().is_empty());
        let command = self.command()?;
        if matches!(command, Command::Note(_)) && note.is_none() {
            return Err(malformed("`note` needs a `note`"));
        }
        Ok(Order { command, by: self.by.clone(), note })
    }

    fn command(&self) -> Result<Command, Refusal> {
        let needs = |field| malformed(format!("`{}` needs {field}", self.command));
        let command = match &*self.command.to_ascii_lowercase().replace(['-', ' '], "_") {
            "acknowledge" => Command::Acknowledge(self.alarm),
            "shelve" => {
                Command::Shelve(self.duration.ok_or_else(|| needs("a `duration` such as \"2h\""))?)
            }
            "unshelve" => Command::Shelve(Duration::ZERO),
            "accept" => Command::Accept(self.alarm),
            "relearn" => Command::Relearn,
            "forget" => Command::Forget,
            "false_alarm" => Command::FalseAlarm(self.alarm),
            "revoke" => {
                Command::Revoke(self.alarm.ok_or_else(|| needs("the pattern's id in `alarm`"))?)
            }
            "keep" => Command::Keep(self.alarm.ok_or_else(|| needs("an `alarm`"))?),
            "undo" => Command::Undo(self.alarm.ok_or_else(|| needs("an `alarm`"))?),
            "note" => Command::Note(self.alarm.ok_or_else(|| needs("an `alarm`"))?),
            "confirm" => {
                let fault = self.fault.as_deref().map(str::trim).filter(|fault| !fault.is_empty());
                Command::Confirm(
                    self.alarm,
                    fault.ok_or_else(|| needs("a name in `fault`"))?.to_owned(),
                )
            }
            _ => {
                return Err(malformed(
                    "`command` must be acknowledge, shelve, unshelve, accept, relearn, forget, \
                     false_alarm, confirm, revoke, keep, undo or note",
                ));
            }
        };
        if self.alarm != command.subject() {
            return Err(malformed(format!(
                "`{}` acts on the whole asset, and takes no `alarm`",
                self.command
            )));
        }
        Ok(command)
    }

    fn sent(&self) -> Result<Time, Refusal> {
        // As seconds this is the year 5138, and as milliseconds 1973.
        const MILLISECONDS_FROM: f64 = 1e11;
        match self.time.as_f64() {
            Some(ms) if ms >= MILLISECONDS_FROM => Ok(Time::from_micros((ms * 1e3) as i64)),
            Some(seconds) => Ok(Time::from_micros((seconds * 1e6) as i64)),
            None => Time::deserialize(&self.time)
                .map_err(|_| malformed("`time` must read like 2030-01-31T12:00:00Z")),
        }
    }
}

/// The commands that would still pass as fresh, by id and asset.
pub(super) struct Recent(HashMap<Name, Time>);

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
        let (key, sent) = (Name::from(format!("{} {asset}", request.id)), request.sent()?);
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
    fn every_command_survives_the_wire() {
        let time = Time::from_micros(1_800_000_000_000_000);
        for command in [
            Command::Acknowledge(None),
            Command::Shelve(Duration::from_secs(7_200)),
            Command::Shelve(Duration::ZERO),
            Command::Accept(None),
            Command::Relearn,
            Command::Forget,
            Command::FalseAlarm(Some(3)),
            Command::Revoke(3),
            Command::Confirm(Some(4), "worn bearing".into()),
        ] {
            let request = Request::read(&json!(Request::new(&command, time, None))).unwrap();
            assert_eq!((request.command(), request.sent()), (Ok(command), Ok(time)));
        }
    }

    #[test]
    fn a_time_may_be_seconds_or_milliseconds() {
        for time in [json!(1_800_000_000), json!(1.8e12), json!("2027-01-15T09:00:00+01:00")] {
            let request = Request { time, ..Request::default() };
            assert_eq!(request.sent(), Ok(Time::from_micros(1_800_000_000_000_000)));
        }
    }
}
