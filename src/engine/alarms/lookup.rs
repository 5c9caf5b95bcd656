//! Which alarm a command means: an active one, a cleared one, or one recalled from its record.

use super::Book;
use super::case::{Case, Suspect};
use crate::engine::{Alarm, AlarmKind, Command, CommandError, Contribution, Evidence, Time};

/// Where an alarm is in the book.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Active(usize),
    Cleared(usize),
    Recalled,
}

impl Book {
    /// Takes back an alarm that has left the book, as far as its explanation tells of it.
    pub fn recall(&mut self, alarm: Alarm, end: Time) {
        // A higher id is from before a replay replaced the asset, and will be given out again.
        if alarm.id > self.last_id {
            return;
        }
        let seconds = end.seconds_since(alarm.since).max(0.0);
        let suspect = |part: &Contribution| suspect_from(part, &alarm, seconds);
        let suspects = alarm.explanation.tags.iter().map(suspect).collect();
        self.recalled = Some(Case { suspects, end, ..Case::new(alarm, 0.0, 0.0) });
    }

    /// The ids of the alarms that a command would concern.
    pub fn meant_by(&self, command: &Command) -> Vec<u64> {
        let id = |case: &Case| case.alarm.id;
        match command {
            Command::FalseAlarm(None) | Command::Confirm(None, _) => {
                self.find(None).into_iter().map(|place| id(self.case(place))).collect()
            }
            Command::Accept(None) => {
                self.active.iter().filter(|case| !case.is_breach()).map(id).collect()
            }
            _ => match command.subject() {
                Some(named) => vec![named],
                None => self.active.iter().map(id).collect(),
            },
        }
    }

    pub(super) fn case(&self, place: Place) -> &Case {
        match place {
            Place::Active(at) => &self.active[at],
            Place::Cleared(at) => &self.cleared[at],
            Place::Recalled => self.recalled.as_ref().expect("it was found"),
        }
    }

    pub(super) fn case_mut(&mut self, place: Place) -> &mut Case {
        match place {
            Place::Active(at) => &mut self.active[at],
            Place::Cleared(at) => &mut self.cleared[at],
            Place::Recalled => self.recalled.as_mut().expect("it was found"),
        }
    }

    /// The alarm with this id. With none, the only one that could be meant: the active alarms and
    /// the latest to be raised are candidates, and those that nobody has judged come first.
    pub(super) fn find(&self, id: Option<u64>) -> Result<Place, CommandError> {
        let active = (0..self.active.len()).map(Place::Active);
        let mut all = active.chain((0..self.cleared.len()).map(Place::Cleared));
        let id_at = |place: Place| self.case(place).alarm.id;
        if let Some(id) = id {
            let recalled = self.recalled.as_ref().map(|_| Place::Recalled);
            let held = all.find(|&place| id_at(place) == id);
            return held
                .or(recalled.filter(|&place| id_at(place) == id))
                .ok_or(CommandError::NoAlarm);
        }
        let is_candidate =
            |&place: &Place| matches!(place, Place::Active(_)) || id_at(place) == self.last_id;
        let mut candidates: Vec<_> = all.filter(is_candidate).collect();
        if candidates.iter().any(|&place| self.case(place).opinion.is_none()) {
            candidates.retain(|&place| self.case(place).opinion.is_none());
        }
        let choice = |&place: &Place| {
            let alarm = &self.case(place).alarm;
            format!("{} ({}: {})", alarm.id, alarm.kind.as_str(), alarm.explanation.summary)
        };
        match candidates[..] {
            [] => Err(CommandError::NoAlarm),
            [only] => Ok(only),
            _ => Err(CommandError::Ambiguous(
                candidates.iter().map(choice).collect::<Vec<_>>().join(" or "),
            )),
        }
    }
}

/// A tag's part in an alarm that lasted so many seconds. How far its channels went is lost.
fn suspect_from(part: &Contribution, alarm: &Alarm, seconds: f64) -> Suspect {
    let evidence = &alarm.explanation.evidence;
    let mut suspect = Suspect::default();
    suspect.tag = part.tag.clone();
    suspect.ages = [0.0, seconds];
    suspect.breached = evidence.contains(&Evidence::Limit);
    if alarm.kind == AlarmKind::Sensor {
        suspect.sensor = evidence.first().copied();
    }
    let way = match (part.value, part.expected) {
        (Some(value), Some([low, high])) if part.statistic.is_level() => {
            usize::from(2.0 * value < low + high)
        }
        _ => 2,
    };
    suspect.ways[way] = part.share;
    suspect
}
