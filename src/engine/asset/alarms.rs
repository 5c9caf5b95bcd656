//! An asset's alarms as operators see them: raised, acknowledged, shelved, cleared.

use serde::{Deserialize, Serialize};

use super::clock::{HOUR, Lapse};
use crate::engine::{Alarm, AlarmKind, AlarmState, Event, Explanation, Name, Reading, Time};

/// After a crash, learning is older than the alarms. An alarm that it knows nothing of is kept for
/// this many readings, or for [`GRACE_SECONDS`], which lets the evidence for it come back.
const GRACE_READINGS: u64 = 64;
const GRACE_SECONDS: f64 = 6.0 * HOUR;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Alarms {
    /// Newest first.
    list: Vec<Alarm>,
    shelved_until: Option<Time>,
    changed_at: Time,
    /// Counts the changes, which tells whether saved learning has seen them all.
    pub revision: u64,
    /// The kinds that are kept for now without evidence, and how long they have been.
    grace: (Vec<AlarmKind>, Lapse),
    /// Whether the reading at hand is a repeat of one that these alarms have already answered.
    #[serde(skip)]
    answered: bool,
    /// If there is a change to report, the kinds that it raised.
    #[serde(skip)]
    unreported: Option<Vec<AlarmKind>>,
}

impl Alarms {
    pub fn get(&self, kind: AlarmKind) -> Option<&Alarm> {
        self.list.iter().find(|alarm| alarm.kind == kind)
    }

    pub fn newest(&self) -> Option<&Alarm> {
        self.list.first()
    }

    pub fn is_shelved(&self) -> bool {
        self.shelved_until.is_some()
    }

    /// Raises an alarm, or gives an active one a new cause. Returns whether it is newly raised.
    pub fn set(
        &mut self,
        kind: AlarmKind,
        cause: Option<Name>,
        explanation: Explanation,
        time: Time,
    ) -> bool {
        if self.answered {
            return false;
        }
        let restored = self.grace.0.contains(&kind);
        self.grace.0.retain(|&kept| kept != kind);
        let active = self.get(kind);
        if restored && active.is_some_and(|alarm| alarm.cause == cause) {
            return false;
        }
        let (raised, since) = (active.is_none(), active.map_or(time, |alarm| alarm.since));
        let acknowledged = active.is_some_and(|alarm| alarm.acknowledged && alarm.cause == cause);
        let resembles = active.and_then(|alarm| alarm.resembles.clone());
        self.list.retain(|alarm| alarm.kind != kind);
        self.list.insert(0, Alarm { kind, cause, since, acknowledged, resembles, explanation });
        let shelved = self.is_shelved();
        self.change(time).extend((raised && !shelved).then_some(kind));
        raised
    }

    /// Says which confirmed fault an alarm resembles.
    pub fn liken(&mut self, kind: AlarmKind, fault: &str, time: Time) {
        if let Some(alarm) = self.list.iter_mut().find(|alarm| alarm.kind == kind)
            && alarm.resembles.as_deref() != Some(fault)
        {
            alarm.resembles = Some(fault.into());
            self.change(time);
        }
    }

    pub fn clear(&mut self, kind: AlarmKind, time: Time) {
        if self.get(kind).is_some() && !self.grace.0.contains(&kind) && !self.answered {
            self.list.retain(|alarm| alarm.kind != kind);
            self.change(time).retain(|&raised| raised != kind);
        }
    }

    /// Returns whether there was anything to acknowledge.
    pub fn acknowledge(&mut self, time: Time) -> bool {
        self.list.iter_mut().for_each(|alarm| alarm.acknowledged = true);
        if !self.list.is_empty() {
            self.change(time);
        }
        !self.list.is_empty()
    }

    pub fn shelve(&mut self, until: Option<Time>, time: Time) {
        self.shelved_until = until;
        self.change(time);
    }

    pub fn end_shelving_if_due(&mut self, now: Time) {
        if self.shelved_until.is_some_and(|until| until <= now) {
            self.shelve(None, now);
        }
    }

    /// Keeps the active alarms for a while, whatever the evidence.
    pub fn grant_grace(&mut self) {
        self.grace = (self.list.iter().map(|alarm| alarm.kind).collect(), Lapse::default());
    }

    /// Prepares for the next reading. After a crash, the broker sends again readings that the
    /// alarms had answered but saved learning had not seen; they must not raise or clear again.
    pub fn begin(&mut self, reading: &Reading, seconds: f32) {
        self.answered = reading.redelivered && self.revision > 0 && reading.time <= self.changed_at;
        if !self.grace.0.is_empty() && !self.answered {
            self.grace.1.add(seconds);
            if self.grace.1.readings > GRACE_READINGS || self.grace.1.reaches(8, GRACE_SECONDS) {
                self.end_grace();
            }
        }
    }

    pub fn end_grace(&mut self) {
        self.grace.0.clear();
    }

    fn change(&mut self, time: Time) -> &mut Vec<AlarmKind> {
        (self.changed_at, self.revision) = (time, self.revision + 1);
        self.unreported.get_or_insert_default()
    }

    pub fn state(&self, asset: &Name) -> AlarmState {
        AlarmState {
            asset: asset.clone(),
            time: self.changed_at,
            active: !self.list.is_empty() && !self.is_shelved(),
            alarms: self.list.clone(),
            shelved_until: self.shelved_until,
        }
    }

    /// One event for all changes since the last call.
    pub fn report(&mut self, asset: &Name) -> Option<Event> {
        self.answered = false;
        self.unreported
            .take()
            .map(|raised| Event::AlarmsChanged { state: self.state(asset), raised })
    }
}
