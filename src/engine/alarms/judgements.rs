//! What operators say of alarms and of known patterns.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::case::{Case, Opinion, Signature};
use super::lookup::Place;
use super::patterns::Pattern;
use super::{Book, Effect};
use crate::engine::input::tags::TagTable;
use crate::engine::{AlarmKind, Command, CommandError, Feedback, Origin, Time};

/// The most judgements and named faults that are kept; the oldest go first.
const MOST_JUDGED: usize = 64;

/// A fault that an operator has confirmed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct NamedFault {
    /// The id of its alarm.
    pub alarm: u64,
    pub name: String,
    pub signature: Signature,
}

impl Book {
    /// Checks that there is an alarm of this id.
    pub fn check(&self, id: u64) -> Result<(), CommandError> {
        self.find(Some(id)).map(drop)
    }

    pub fn acknowledge(&mut self, id: Option<u64>, now: Time) -> Result<(), CommandError> {
        let ids = self.meant_by(&Command::Acknowledge(id));
        if ids.is_empty() {
            return Err(CommandError::NoAlarm);
        }
        for id in ids {
            let place = self.find(Some(id))?;
            self.case_mut(place).alarm.acknowledged = true;
        }
        self.touch(now);
        Ok(())
    }

    pub fn shelve(&mut self, duration: Duration, now: Time) {
        self.shelved_until = (!duration.is_zero()).then(|| now + duration);
        self.touch(now);
    }

    /// Admits the state that raised an alarm, or with no id, those of the active alarms.
    pub fn accept(&mut self, id: Option<u64>, now: Time, age: f64) -> Result<(), CommandError> {
        let ids = self.meant_by(&Command::Accept(id));
        if ids.is_empty() {
            if !self.active.is_empty() {
                return Err(CommandError::HardLimit);
            }
            self.news.effects.push(Effect::Admitted { present: true });
        }
        for id in ids {
            let place = self.find(Some(id))?;
            self.excuse(place, now, |case, _| Pattern::state(case, Origin::Person, now, age))?;
        }
        Ok(())
    }

    pub fn call_false(&mut self, id: Option<u64>, now: Time, age: f64) -> Result<(), CommandError> {
        let place = self.find(id)?;
        let feedback = self.feedback_on(place, None);
        self.excuse(place, now, |case, active| {
            if active || case.alarm.kind == AlarmKind::Drift {
                // Nobody knows yet how it goes on, so it is learned, and its ceilings never end.
                Pattern { for_good: true, ..Pattern::state(case, Origin::Person, now, age) }
            } else {
                Pattern::event(&[case], Origin::Person, now)
            }
        })?;
        push_bounded(&mut self.feedback, feedback);
        Ok(())
    }

    /// Clears an alarm if it is active, and admits the pattern that is made of it.
    fn excuse(
        &mut self,
        place: Place,
        now: Time,
        pattern: impl FnOnce(&Case, bool) -> Pattern,
    ) -> Result<(), CommandError> {
        if self.case(place).is_breach() {
            return Err(CommandError::HardLimit);
        }
        self.withdraw_opinion(place);
        let (mut case, active) = match place {
            Place::Active(at) => (self.close(at, now), true),
            _ => (self.case(place).clone(), false),
        };
        case.opinion = Some(Opinion::Harmless);
        case.alarm.resembles = None;
        if place == Place::Recalled && case.alarm.kind != AlarmKind::Sensor {
            // Nothing is left to set a ceiling by, but one that was set at the time may stand.
            self.patterns.keep(case.alarm.id);
        } else if !case.suspects.is_empty() {
            // Silence has no suspect and no ceiling: the asset's rhythm follows its pauses.
            let pattern = pattern(&case, active);
            self.admit(&mut case, pattern, active);
        }
        match place {
            Place::Active(_) => self.file(case),
            _ => *self.case_mut(place) = case,
        }
        self.touch(now);
        Ok(())
    }

    pub fn confirm(
        &mut self,
        id: Option<u64>,
        name: String,
        now: Time,
        tags: &TagTable,
    ) -> Result<(), CommandError> {
        let place = self.find(id)?;
        // It may have been admitted before anyone looked.
        let _ = self.revoke(self.case(place).alarm.id, now, tags);
        self.withdraw_opinion(place);
        let feedback = self.feedback_on(place, Some(name.clone()));
        push_bounded(&mut self.feedback, feedback);
        let case = self.case_mut(place);
        case.opinion = Some(Opinion::Fault);
        case.alarm.resembles = Some(name.clone());
        let fault = NamedFault { alarm: case.alarm.id, name, signature: case.signature() };
        push_bounded(&mut self.faults, fault);
        self.touch(now);
        Ok(())
    }

    pub fn keep(&mut self, id: u64, now: Time) -> Result<(), CommandError> {
        if !self.patterns.keep(id) {
            return Err(CommandError::NoPattern);
        }
        self.touch(now);
        Ok(())
    }

    pub fn revoke(&mut self, id: u64, now: Time, tags: &TagTable) -> Result<(), CommandError> {
        let pattern = self.patterns.revoke(id).ok_or(CommandError::NoPattern)?;
        self.unlearn(&pattern, tags);
        if let Ok(place) = self.find(Some(id)) {
            self.withdraw_opinion(place);
        }
        self.touch(now);
        Ok(())
    }

    /// Leaves an alarm as if nobody had reviewed it.
    pub fn undo(&mut self, id: u64, now: Time, tags: &TagTable) -> Result<(), CommandError> {
        let place = self.find(Some(id))?;
        self.withdraw_opinion(place);
        self.case_mut(place).alarm.acknowledged = false;
        let (withdrawn, reinstated) = self.patterns.undo(id);
        if let Some(pattern) = withdrawn {
            self.unlearn(&pattern, tags);
        }
        if let Some(pattern) = reinstated {
            let mut case = self.case(place).clone();
            self.admit(&mut case, pattern, false);
            *self.case_mut(place) = case;
        }
        self.touch(now);
        Ok(())
    }

    /// Sees to what follows when a pattern has left the table.
    pub(super) fn unlearn(&mut self, pattern: &Pattern, tags: &TagTable) {
        if let Some([since, _]) = pattern.state {
            let of_machine = pattern.ceilings.iter().filter(|ceiling| ceiling.sensor.is_none());
            let places = of_machine.filter_map(|ceiling| tags.position(&ceiling.tag));
            self.news.effects.extend(places.map(|place| Effect::Revoked(place, since)));
        }
        let id = pattern.known.id;
        self.cleared.iter_mut().for_each(|case| case.admitted &= case.alarm.id != id);
        self.news.withdrawn.push(id);
        self.news.stale = true;
    }

    /// Forgets that an alarm was called a fault or harmless.
    fn withdraw_opinion(&mut self, place: Place) {
        let case = self.case_mut(place);
        if case.opinion.take() == Some(Opinion::Fault) {
            case.alarm.resembles = None;
        }
        let (id, since) = (case.alarm.id, case.alarm.since);
        self.faults.retain(|fault| fault.alarm != id);
        self.feedback.retain(|feedback| feedback.start != since);
    }

    /// Keeps only what operators said, for an asset that learns afresh.
    pub fn restart(&mut self, now: Time) {
        while !self.active.is_empty() {
            self.close(0, now);
        }
        self.cleared.clear();
        let patterns = std::mem::take(&mut self.patterns).list;
        self.news.withdrawn.extend(patterns.iter().map(|pattern| pattern.known.id));
        self.answered_until = None;
        self.news.effects.clear();
        self.news.stale = true;
        self.touch(now);
    }

    fn feedback_on(&self, place: Place, fault: Option<String>) -> Feedback {
        let case = self.case(place);
        Feedback { start: case.alarm.since, end: case.end.max(case.alarm.since), fault }
    }
}

pub(super) fn push_bounded<T>(list: &mut Vec<T>, item: T) {
    if list.len() >= MOST_JUDGED {
        list.remove(0);
    }
    list.push(item);
}
