//! The table of known patterns: the one way in which what raised an alarm becomes normal.
//!
//! A pattern has an origin, is announced, and can be revoked. Its ceiling is fixed when it is
//! admitted, so whatever outgrows it raises an alarm again.

use std::iter::repeat;

use serde::{Deserialize, Serialize};

use super::case::{CLEAR, Case, SLIGHT, Suspect, Way};
use super::judgements::push_bounded;
use crate::engine::evidence::*;
use crate::engine::limits::{Ceilings, TOLERANCE};
use crate::engine::time::{DAY, Lapse};
use crate::engine::{AlarmKind, KnownPattern, Name, Origin, Time};

/// For this many seconds, a week and a day, an asset or a new recipe is still showing its states.
pub const YOUTH: f64 = 8.0 * DAY;
/// A stay in a state takes at least this long.
const STAY: Lapse = Lapse { readings: 48, seconds: 600.0 };
/// What comes and goes on this many separate days within that many seconds is a habit.
const HABIT_DAYS: usize = 4;
const HABIT_WITHIN: f64 = 30.0 * DAY;
/// A state is learned, so the ceilings on its residuals are needed only until history holds it:
/// for a third of the asset's age, within these seconds.
const LEARNING: [f64; 2] = [DAY, 12.0 * DAY];
/// The most patterns. The oldest that no person admitted or kept goes first.
const MOST_PATTERNS: usize = 64;

/// How far one tag may go.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ceiling {
    pub tag: Name,
    pub peaks: Peaks,
    /// A fault of its sensor, and the seconds that it may last.
    pub sensor: Option<(Evidence, f64)>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Pattern {
    pub known: KnownPattern,
    /// The way in which its cause was wrong.
    pub way: Option<Way>,
    pub ceilings: Vec<Ceiling>,
    /// The severity over all tags that it allows.
    pub joint: f32,
    /// For a state, the ages between which the machine was in it. An event has none.
    pub state: Option<[f64; 2]>,
    /// For a state that is being learned, the age by which it will be.
    pub learned_at: Option<f64>,
    /// Whether the ceilings on its residuals stay after that.
    #[serde(default)]
    pub for_good: bool,
}

impl Pattern {
    /// Its cause, and the way in which that was wrong.
    fn kind(&self) -> (Option<Name>, Option<Way>) {
        (self.known.cause.clone(), self.way)
    }

    /// An event: what these alarms reached is let pass, and never learned.
    pub fn event(cases: &[&Case], origin: Origin, time: Time) -> Self {
        let mut ceilings: Vec<Ceiling> = Vec::new();
        for (suspect, readings) in
            cases.iter().flat_map(|case| case.suspects.iter().zip(repeat(case.length.readings)))
        {
            let peaks = if origin == Origin::Recurrence {
                unclipped(suspect.peaks, readings)
            } else {
                suspect.peaks
            };
            let sensor =
                suspect.sensor.map(|fault| (fault, 2.0 * (suspect.ages[1] - suspect.ages[0])));
            let Some(known) = ceilings.iter_mut().find(|known| known.tag == suspect.tag) else {
                ceilings.push(Ceiling { tag: suspect.tag.clone(), peaks, sensor });
                continue;
            };
            known.peaks.merge(&peaks);
            known.sensor =
                known.sensor.into_iter().chain(sensor).max_by(|a, b| a.1.total_cmp(&b.1));
        }
        let alarm = &cases[0].alarm;
        let (cause, summary) = (alarm.cause.clone(), alarm.explanation.summary.clone());
        Self {
            known: KnownPattern { id: alarm.id, origin, since: time, cause, summary, kept: false },
            way: cases[0].cause().map(Suspect::way),
            ceilings,
            joint: cases.iter().fold(0.0, |most, case| case.joint.max(most)),
            state: None,
            learned_at: None,
            for_good: false,
        }
    }

    /// A state: its readings are learned, and the model comes to expect them.
    pub fn state(case: &Case, origin: Origin, time: Time, age: f64) -> Self {
        let mut pattern = Self::event(&[case], origin, time);
        for ceiling in &mut pattern.ceilings {
            match &mut ceiling.sensor {
                Some((_, seconds)) => *seconds = f64::MAX,
                None if origin == Origin::Persistence => {}
                None => as_if_lasting(&mut ceiling.peaks),
            }
        }
        let ages = case.suspects.iter().map(|suspect| suspect.ages);
        pattern.state = ages.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
        pattern.learned_at = Some(age + (age / 3.0).clamp(LEARNING[0], LEARNING[1]));
        pattern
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

/// The means of a residual take it only as far as its limit, which changes with the model. This
/// widens their peaks to what they could be in an alarm of so many readings, whatever the limit.
fn unclipped(mut peaks: Peaks, readings: u64) -> Peaks {
    let flagged = readings.saturating_sub(CLEAR.readings).max(1) as f32;
    for channel in [SHORT, MEDIUM, LONG] {
        let share = 1.0 - (-flagged / CHANNELS[channel].length).exp();
        peaks.include(channel, share * peaks.low[RESIDUAL]);
        peaks.include(channel, share * peaks.high[RESIDUAL]);
    }
    peaks
}

/// Widens the peaks of a state to what they would have been, had it gone on and then ended.
/// A judgement then holds however early it is given.
pub fn as_if_lasting(peaks: &mut Peaks) {
    for (from, to) in [
        (VALUE, LEVEL),
        (VALUE, IDLE),
        (RESIDUAL, SHORT),
        (RESIDUAL, MEDIUM),
        (RESIDUAL, LONG),
        (RESIDUAL, WEAR),
    ] {
        peaks.include(to, peaks.low[from]);
        peaks.include(to, peaks.high[from]);
    }
    let size =
        |peaks: &Peaks, channel: usize| peaks.low[channel].abs().max(peaks.high[channel].abs());
    for (from, to) in [(STEP, STEP), (STEP, SHIFT), (RESIDUAL, SCATTER)] {
        peaks.include(to, size(peaks, from));
        peaks.include(to, -size(peaks, from));
    }
    peaks.include(LONG_NOISE, peaks.high[NOISE]);
}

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
