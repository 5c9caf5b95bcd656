//! The record of an alarm's whole life, stored as JSON.

mod following;

use serde::{Deserialize, Serialize};

use super::{Change, Error, Marks, Reader, Selection, Table};
use crate::engine::{Alarm, AlarmKind, Explanation, Name, Origin, Priority, Time};

/// A record keeps this many of its latest actions.
const MOST_ACTIONS: usize = 100;
/// The commands that judge an alarm. Each takes the place of the one before.
const JUDGEMENTS: [&str; 5] = ["confirm", "false_alarm", "accept", "keep", "revoke"];

/// One alarm, from its raise on. It outlives its asset.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AlarmRecord {
    /// The asset.
    pub asset: Name,
    /// Its number among the asset's alarms. The numbers start again if a replay replaces the asset.
    pub id: u64,
    /// Its latest kind.
    pub kind: AlarmKind,
    /// The highest priority that it has had.
    pub priority: Priority,
    /// The tag that contributes most; `None` when the whole asset is silent.
    pub cause: Option<Name>,
    /// When it was raised.
    pub raised: Time,
    /// When it first reached high priority.
    pub called: Option<Time>,
    /// When it cleared; `None` while it lasts.
    pub cleared: Option<Time>,
    /// The reading in which its cause was furthest from what was expected.
    pub worst: Option<Worst>,
    /// What was wrong when it was raised.
    pub first_explanation: Explanation,
    /// What is wrong now. Once it has cleared, the last that was wrong with its gravest cause.
    pub explanation: Explanation,
    /// While it lasts: what was wrong with an earlier cause that was further out than the present one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub graver: Option<Explanation>,
    /// Whether an operator has seen it since it last called.
    pub acknowledged: bool,
    /// The name of a confirmed fault that it is, or resembles.
    pub resembles: Option<String>,
    /// Why it was taken as normal, while the known pattern that came from it stands.
    #[serde(default)]
    pub admitted: Option<Origin>,
    /// What people did about it, oldest first.
    pub actions: Vec<Action>,
}

/// One value of an alarm's cause.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Worst {
    /// The tag.
    pub tag: Name,
    /// The reading's time.
    pub time: Time,
    /// The value.
    pub value: f64,
    /// The lowest and highest value expected then, if anything was.
    pub expected: Option<[f64; 2]>,
}

/// A command that concerned an alarm.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Action {
    /// When it was carried out, by the service's clock.
    pub time: Time,
    /// Who sent it, if they said.
    pub by: Option<String>,
    /// Its name, such as `acknowledge`.
    pub command: String,
    /// For `confirm`: the fault's name.
    pub fault: Option<String>,
    /// What they wrote.
    #[serde(default)]
    pub note: Option<String>,
}

impl AlarmRecord {
    /// The record of an alarm that has just been raised.
    pub fn new(asset: Name, alarm: &Alarm) -> Self {
        Self {
            asset,
            id: alarm.id,
            kind: alarm.kind,
            priority: alarm.priority,
            cause: alarm.cause.clone(),
            raised: alarm.since,
            called: None,
            cleared: None,
            worst: None,
            first_explanation: alarm.explanation.clone(),
            explanation: alarm.explanation.clone(),
            graver: None,
            acknowledged: alarm.acknowledged,
            resembles: alarm.resembles.clone(),
            admitted: None,
            actions: Vec::new(),
        }
    }

    /// Adds what a person did. The standing judgement is never dropped to make room.
    pub fn add(&mut self, action: Action) {
        let was_confirmed = self.judgement().is_some_and(|standing| standing.command == "confirm");
        match &*action.command {
            "acknowledge" => self.acknowledged = true,
            "confirm" | "false_alarm" | "accept" => self.resembles.clone_from(&action.fault),
            "undo" => {
                self.acknowledged = false;
                self.resembles.take_if(|_| was_confirmed);
            }
            _ => {}
        }
        self.actions.push(action);
        if self.actions.len() > MOST_ACTIONS {
            let oldest_stands = self.judgement() == self.actions.first();
            self.actions.remove(usize::from(oldest_stands));
        }
    }

    /// The `confirm`, `false_alarm`, `accept`, `keep` or `revoke` that stands, if any.
    pub fn judgement(&self) -> Option<&Action> {
        let mut standing = self.actions.iter().rev().take_while(|action| action.command != "undo");
        standing.find(|action| JUDGEMENTS.contains(&&*action.command))
    }

    /// Whether a person has acknowledged or judged it. One that was taken as normal without a
    /// person needs a judgement.
    pub fn is_reviewed(&self) -> bool {
        let is_automatic = self.admitted.is_some_and(|origin| origin != Origin::Person);
        self.judgement().is_some() || self.acknowledged && !is_automatic
    }

    /// Gives a tag its new name. The sentences stay as they were said.
    pub fn rename_tag(&mut self, from: &str, to: &Name) {
        let explanations = [&mut self.first_explanation, &mut self.explanation];
        let parts =
            explanations.into_iter().chain(&mut self.graver).flat_map(|said| &mut said.tags);
        let worst = self.worst.as_mut().map(|worst| &mut worst.tag);
        let names = parts.map(|part| &mut part.tag).chain(&mut self.cause).chain(worst);
        names.filter(|name| ***name == *from).for_each(|name| name.clone_from(to));
    }

    /// Its alarm, as that was at the end.
    pub fn alarm(&self) -> Alarm {
        Alarm {
            id: self.id,
            kind: self.kind,
            priority: self.priority,
            cause: self.cause.clone(),
            since: self.raised,
            acknowledged: self.acknowledged,
            resembles: self.resembles.clone(),
            explanation: self.explanation.clone(),
        }
    }

    /// Whether it is the record of this alarm of its asset.
    pub fn is_of(&self, alarm: &Alarm) -> bool {
        (self.id, self.raised) == (alarm.id, alarm.since)
    }

    /// The change that stores it, in place of its earlier state.
    pub fn change(&self) -> Change {
        let change =
            Change::json(Table::AlarmRecords, key(&self.asset, self.id, self.raised), self);
        change.about(Some(&self.asset), self.raised, self.cleared).marked(Marks::of(self).0)
    }
}

fn key(asset: &str, id: u64, raised: Time) -> String {
    format!("{:020} {id} {asset}", raised.micros())
}

impl Reader {
    /// The alarms that were active at some time in the selection, the last to be raised first.
    pub fn alarms(&self, selection: &Selection) -> Result<Vec<AlarmRecord>, Error> {
        self.select(Table::AlarmRecords, selection)
    }

    /// The latest of an asset's alarms that had this id.
    pub fn alarm(&self, asset: &str, id: u64) -> Result<Option<AlarmRecord>, Error> {
        let query = "SELECT key FROM entries WHERE kind = ? AND asset = ? ORDER BY key DESC";
        let keys = self.query_keys(query, rusqlite::params![Table::AlarmRecords as u8, asset])?;
        let id = id.to_string();
        let key = keys.iter().find(|key| key.split(' ').nth(1) == Some(&id));
        key.map_or(Ok(None), |key| self.json(Table::AlarmRecords, key))
    }

    /// The one of an asset's alarms that had this id, and was raised then.
    pub fn alarm_raised_at(
        &self,
        asset: &str,
        id: u64,
        raised: Time,
    ) -> Result<Option<AlarmRecord>, Error> {
        self.json(Table::AlarmRecords, &key(asset, id, raised))
    }
}
