//! An asset's table of known patterns: what enters it by itself, and what people do to it.

use serde::{Deserialize, Serialize};

use super::{Ceiling, Pattern, YOUTH};
use crate::engine::alarms::case::{Case, SLIGHT, Suspect, Way};
use crate::engine::alarms::judgements::push_bounded;
use crate::engine::evidence::*;
use crate::engine::limits::{Ceilings, TOLERANCE};
use crate::engine::time::{DAY, Lapse};
use crate::engine::{AlarmKind, Name, Origin};

/// A stay in a state takes at least this long.
const STAY: Lapse = Lapse { readings: 48, seconds: 600.0 };
/// What comes and goes on this many separate days within that many seconds is a habit.
const HABIT_DAYS: usize = 4;
const HABIT_WITHIN: f64 = 30.0 * DAY;
/// The most patterns. The oldest that no person admitted or kept goes first.
const MOST_PATTERNS: usize = 64;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Patterns {
    pub list: Vec<Pattern>,
    /// The cause and way of each pattern that was revoked. Only a person admits its like again.
    barred: Vec<(Option<Name>, Option<Way>)>,
    /// The latest patterns that a person's judgement has taken off the list, so that it can be undone.
    overruled: Vec<Pattern>,
}

impl Patterns {
    /// Enters a pattern in place of any from the same alarm. Returns the id of one that made room.
    pub fn add(&mut self, pattern: Pattern) -> Option<u64> {
        if let Some(replaced) = self.remove(pattern.known.id) {
            push_bounded(&mut self.overruled, replaced);
        }
        self.list.push(pattern);
        if self.list.len() <= MOST_PATTERNS {
            return None;
        }
        let older = &self.list[..MOST_PATTERNS];
        let unreviewed = older.iter().position(|pattern| !pattern.known.is_reviewed());
        Some(self.list.remove(unreviewed.unwrap_or(0)).known.id)
    }

    pub fn remove(&mut self, id: u64) -> Option<Pattern> {
        Some(self.list.remove(self.list.iter().position(|pattern| pattern.known.id == id)?))
    }

    /// Notes that a person agrees with a pattern. Says whether there is one of this id.
    pub fn keep(&mut self, id: u64) -> bool {
        let pattern = self.list.iter_mut().find(|pattern| pattern.known.id == id);
        pattern.map(|pattern| pattern.known.kept = true).is_some()
    }

    pub fn revoke(&mut self, id: u64) -> Option<Pattern> {
        let pattern = self.remove(id)?;
        if !self.barred.contains(&pattern.kind()) {
            self.barred.push(pattern.kind());
        }
        push_bounded(&mut self.overruled, pattern.clone());
        Some(pattern)
    }

    /// Takes back what people did to an alarm's pattern. Returns the one that a person admitted,
    /// which has left the list, and the one that was overruled, which is to be admitted again.
    pub fn undo(&mut self, id: u64) -> (Option<Pattern>, Option<Pattern>) {
        let overruled: Vec<_> =
            self.overruled.extract_if(.., |pattern| pattern.known.id == id).collect();
        for kind in overruled.iter().map(Pattern::kind) {
            if self.overruled.iter().all(|other| other.kind() != kind) {
                self.barred.retain(|barred| *barred != kind);
            }
        }
        let mut automatic =
            overruled.into_iter().find(|pattern| pattern.known.origin != Origin::Person);
        let standing = self.list.iter_mut().find(|pattern| pattern.known.id == id);
        let is_persons = standing.as_ref().is_some_and(|it| it.known.origin == Origin::Person);
        standing.into_iter().chain(&mut automatic).for_each(|pattern| pattern.known.kept = false);
        (if is_persons { self.remove(id) } else { None }, automatic)
    }

    /// Every mention of a tag.
    pub fn tag_names(&mut self) -> impl Iterator<Item = &mut Name> {
        let of_patterns = self.list.iter_mut().chain(&mut self.overruled).flat_map(|pattern| {
            let ceilings = pattern.ceilings.iter_mut().map(|ceiling| &mut ceiling.tag);
            ceilings.chain(&mut pattern.known.cause)
        });
        of_patterns.chain(self.barred.iter_mut().filter_map(|barred| barred.0.as_mut()))
    }

    pub fn count(&self, origin: Origin) -> usize {
        self.list.iter().filter(|pattern| pattern.known.origin == origin).count()
    }

    /// Whether an alarm may become normal with nobody saying so.
    pub fn may_admit(&self, case: &Case) -> bool {
        let way = case.cause().map(Suspect::way);
        !case.is_fault()
            && !self.barred.iter().any(|barred| barred.0 == case.alarm.cause && barred.1 == way)
    }

    /// The severity over all tags that is let pass.
    pub fn joint_ceiling(&self) -> f32 {
        let ceiling = |pattern: &Pattern| {
            // The forest may have seen too little of a state yet, unless that has lasted for days.
            let is_new =
                pattern.learned_at.is_some() && pattern.known.origin != Origin::Persistence;
            if is_new { f32::MAX } else { TOLERANCE * pattern.joint }
        };
        self.list.iter().map(ceiling).fold(1.0, f32::max)
    }

    /// Ends the ceilings on the residuals of states that have been learned. Says whether there were any.
    pub fn expire(&mut self, age: f64) -> bool {
        let mut expired = false;
        for pattern in &mut self.list {
            if pattern.learned_at.take_if(|&mut at| at <= age).is_none() || pattern.for_good {
                continue;
            }
            expired = true;
            for Ceiling { peaks, .. } in &mut pattern.ceilings {
                for channel in
                    (0..WIDTH).filter(|&channel| CHANNELS[channel].of_residual || channel == SHIFT)
                {
                    peaks.low[channel] = f32::NAN;
                    peaks.high[channel] = f32::NAN;
                }
            }
        }
        expired
    }

    /// The ceilings of each of so many tags.
    pub fn ceilings(&self, tags: usize, place: impl Fn(&str) -> Option<usize>) -> Vec<Ceilings> {
        let mut all = Vec::new();
        for pattern in &self.list {
            for ceiling in &pattern.ceilings {
                let Some(place) = place(&ceiling.tag) else { continue };
                all.resize(tags, Ceilings { states: Peaks::NONE, events: Peaks::NONE });
                let Ceilings { states, events } = &mut all[place];
                if pattern.state.is_some() { states } else { events }.merge(&ceiling.peaks);
            }
        }
        all
    }

    /// Whether a fault of a sensor that has lasted this long is known.
    pub fn allows(&self, tag: &str, fault: Evidence, seconds: f64) -> bool {
        let covers = |&(known, longest): &(Evidence, f64)| known == fault && seconds <= longest;
        let mut ceilings = self.list.iter().flat_map(|pattern| &pattern.ceilings);
        ceilings.any(|ceiling| *ceiling.tag == *tag && ceiling.sensor.as_ref().is_some_and(covers))
    }

    /// The pattern that an alarm becomes by itself as it clears, if any. `earlier` are the alarms
    /// before it, oldest first.
    pub fn emerging(
        &self,
        case: &Case,
        earlier: &[Case],
        tags: usize,
        age: f64,
    ) -> Option<Pattern> {
        if !self.may_admit(case) {
            return None;
        }
        let is_young = case.experience < YOUTH && case.alarm.kind != AlarmKind::Sensor;
        if is_young && !is_like_a_fault(case, earlier, tags) {
            return Some(Pattern::state(case, Origin::Youth, case.end, age));
        }

        let (cause, way) = (&case.alarm.cause, case.cause().map(Suspect::way));
        let is_known = |pattern: &Pattern| {
            pattern.known.origin == Origin::Recurrence
                && pattern.known.cause == *cause
                && pattern.way == way
        };
        if cause.is_none() || self.list.iter().any(is_known) {
            return None;
        }
        let is_alike = |other: &&Case| {
            let open = !other.is_fault() && !other.admitted && age - other.raised_at < HABIT_WITHIN;
            open && other.alarm.cause == *cause && other.cause().map(Suspect::way) == way
        };
        let mut alike: Vec<_> = earlier.iter().filter(is_alike).chain([case]).collect();
        let mut days: Vec<_> = alike.iter().map(|case| (case.raised_at / DAY) as u64).collect();
        days.dedup();
        if days.len() < HABIT_DAYS {
            return None;
        }
        // The worst of them may have been a fault.
        alike.sort_by(|a, b| a.worst.total_cmp(&b.worst));
        alike.pop();
        alike.reverse();
        let mut pattern = Pattern::event(&alike, Origin::Recurrence, case.end);
        pattern.known.id = case.alarm.id;
        Some(pattern)
    }
}

/// Whether an alarm that has cleared on a young asset was likelier a fault than a state.
fn is_like_a_fault(case: &Case, earlier: &[Case], tags: usize) -> bool {
    // A fault tends to move one tag, and far. A change of state moves several, and where none has
    // moved, a young model is the likelier culprit.
    if case.moved() != 1 || case.worst <= SLIGHT {
        return false;
    }
    let is_stay =
        |other: &Case| other.alarm.cause == case.alarm.cause && other.length.reaches(STAY);
    if !is_stay(case) {
        return true;
    }
    // A stay is a state if it is within the tag's range, or the third, or all that the asset can do.
    let strayed = case.suspects.iter().any(|suspect| suspect.strayed);
    strayed && tags > 1 && earlier.iter().filter(|other| is_stay(other)).count() < 2
}
