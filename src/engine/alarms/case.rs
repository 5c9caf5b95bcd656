//! One alarm from its raise to its clear: the tags under suspicion, and the latch that holds each.

use serde::{Deserialize, Serialize};

use crate::engine::evidence::*;
use crate::engine::findings::{CALM, Finding, Strength, strongest};
use crate::engine::input::clock::Step;
use crate::engine::time::{DAY, HOUR, Lapse};
use crate::engine::{Alarm, AlarmKind, Evidence, Name, Time};

/// A tag in a process alarm is let go after this many calm readings and seconds.
pub const CLEAR: Lapse = Lapse { readings: 14, seconds: 5.0 };
/// One that has come back after a lull gets twice its longest lull, up to this many readings.
const LONGEST_WAIT: u64 = 128;
/// A new alarm within this many readings of a tag's last is the same fault coming back.
const RELAPSE: u64 = 64;
/// On a slow asset, this many calm seconds will do.
const LONGEST_CALM: f64 = 6.0 * HOUR;
/// Wear is gone after this long of calm running.
const MENDED_SECONDS: f64 = 10.0 * HOUR;
/// After a stop the slow channels need hours to show wear again, so it fades over this many seconds.
const WEAR_FADES: f32 = DAY as f32;
/// Each second that is not calm takes back this many.
const SETBACK: f64 = 20.0;
/// A fault that has lasted this long may only be hidden while its machine is idle, so that time is
/// not counted as calm, until the stop is longer than a long weekend.
const SETTLED_SECONDS: f64 = 3.0 * HOUR;
const LONGEST_STOP: f64 = 3.5 * DAY;
/// Another tag becomes the cause when it is this many times as much to blame.
const OVERTAKES: f32 = 1.3;
/// The weight of a new reading in a tag's blame.
const BLAME_WEIGHT: f32 = 0.25;
/// A fault has not passed while its tag's noise is above this share of its limit, or half as much
/// again if it was more than slight.
const RESTLESS: f32 = 0.4;
/// An excess is slight up to this severity.
pub const SLIGHT: f32 = 1.7;
/// Signatures this alike are the same fault.
const ALIKE: f32 = 0.8;

/// How a tag is wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Way {
    Up,
    Down,
    Restless,
    Sensor(Evidence),
}

/// Which tags a fault moves, how, and how much.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Signature(pub Vec<(Name, Way, f32)>);

impl Signature {
    /// The cosine of the angle between two signatures, if they are the same fault at any size.
    pub fn likeness(&self, other: &Self) -> Option<f32> {
        let dot = |a: &Self, b: &Self| {
            let shared = |(tag, way, x): &(Name, Way, f32)| {
                b.0.iter().find(|part| part.0 == *tag && part.1 == *way).map(|part| x * part.2)
            };
            a.0.iter().filter_map(shared).sum::<f32>()
        };
        let cosine = dot(self, other) / (dot(self, self).sqrt() * dot(other, other).sqrt());
        (cosine >= ALIKE).then_some(cosine)
    }
}

/// What an operator has said of an alarm.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Opinion {
    Fault,
    Harmless,
}

/// A tag's part in an alarm.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Suspect {
    pub tag: Name,
    /// Its place among the asset's tags, while it has one.
    #[serde(skip)]
    pub place: Option<usize>,
    /// The asset's age when its trouble began, and when it was last not calm.
    pub ages: [f64; 2],
    /// Whether the latch still holds it.
    pub held: bool,
    pub peaks: Peaks,
    /// Whether it has itself moved, and not only fallen out of step with others.
    pub moved: bool,
    /// Whether it has done more than jump within its usual range.
    pub strayed: bool,
    pub breached: bool,
    /// Whether it jumped when its alarm was already old, which makes it a further fault.
    pub further: bool,
    pub sensor: Option<Evidence>,
    /// Its summed blame for being too high, too low and restless.
    pub ways: [f32; 3],
    /// Its recent blame, and its highest severity and urgency.
    pub blame: f32,
    pub worst: f32,
    pub urgency: f32,
    /// Its highest urgency when the alarm was last at high priority.
    pub told: f32,
    pub calm: Lapse,
    longest_lull: u64,
    /// The seconds for which its machine has been idle.
    stopped: f64,
    /// Its wear, which is kept up through stops and fades while its machine runs.
    pub wear: f32,
}

/// What one reading says of a suspect.
pub struct Sighting<'a> {
    pub finding: &'a Finding,
    pub lane: &'a Lane,
    /// Whether its machine is idle, and old enough for that to be known.
    pub idle: bool,
    /// Whether its latest residuals bear out those of the last day.
    pub still_off: bool,
}

impl Suspect {
    pub fn new(tag: Name, place: usize, since: f64) -> Self {
        Self { tag, place: Some(place), ages: [since; 2], held: true, ..Self::default() }
    }

    /// Counts the time since the tag's last alarm as a lull, if that is short.
    pub fn recall(&mut self, earlier: &Self, step: &Step) {
        let lull = ((step.age - earlier.ages[1]) / f64::from(step.interval)) as u64;
        if lull <= RELAPSE {
            self.longest_lull = lull.max(earlier.longest_lull);
        }
    }

    /// Takes in a reading, and returns the evidence that counts in an alarm of this kind.
    pub fn follow(&mut self, sighting: &Sighting, kind: AlarmKind, step: &Step) -> Strength {
        let finding = sighting.finding;
        let drift = kind == AlarmKind::Drift;
        let slow_counts = drift || finding.fast.severity > CALM;
        let strength = if slow_counts { finding.fast.max(finding.slow) } else { finding.fast };
        let hidden = sighting.idle && (drift || self.ages[1] - self.ages[0] > SETTLED_SECONDS);
        self.stopped = if sighting.idle { self.stopped + f64::from(step.seconds) } else { 0.0 };
        if !hidden || strength.severity > CALM {
            self.blame += BLAME_WEIGHT * (strength.weight - self.blame);
        }
        if !hidden {
            self.wear *= 1.0 - step.seconds / (step.seconds + WEAR_FADES);
        }
        self.wear = self.wear.max(finding.slow.severity);
        // The mean of a day takes a day to show a repair.
        let repaired = !sighting.still_off
            && strongest(&finding.severities[IDLE..]).max(finding.fast.severity) < CALM;
        let noise = finding.severities[NOISE].max(finding.severities[LONG_NOISE]);
        let bar = if self.worst < SLIGHT { RESTLESS } else { 1.5 * RESTLESS };
        let restless = !drift && self.moved && noise > bar;
        if strength.severity > CALM && !repaired {
            self.longest_lull = self.longest_lull.max(self.calm.readings);
            // Over the many hours that a drift takes to clear, a healthy tag has its moments too.
            let left = self.calm.seconds - SETBACK * f64::from(step.seconds);
            self.calm = Lapse { readings: 0, seconds: if drift { left.max(0.0) } else { 0.0 } };
            self.ages[1] = step.age;
            self.note(sighting, strength);
        } else if (!hidden || self.stopped > LONGEST_STOP) && !restless {
            self.calm.add(step.seconds);
        }
        strength
    }

    fn note(&mut self, Sighting { finding, lane, .. }: &Sighting, strength: Strength) {
        self.peaks.add(lane);
        self.worst = self.worst.max(strength.severity);
        self.urgency = self.urgency.max(strength.urgency);
        self.moved |= finding.own() > 1.0;
        let own = [VALUE, LEVEL, ACTIVITY, DWELL].map(|channel| finding.severities[channel]);
        self.strayed |= strongest(&own) > 1.0;
        self.breached |= finding.breach.is_some();
        let size = |&channel: &usize| finding.severities[channel].abs();
        let leading = (0..CHANNELS.len()).max_by(|a, b| size(a).total_cmp(&size(b))).unwrap_or(0);
        let way = match CHANNELS[leading].measure {
            Measure::Position | Measure::Jump => usize::from(finding.severities[leading] < 0.0),
            _ => 2,
        };
        self.ways[way] += strength.weight.min(100.0);
    }

    /// Whether it has been calm for long enough.
    pub fn is_over(&self, kind: AlarmKind) -> bool {
        let readings = (2 * self.longest_lull).clamp(CLEAR.readings, LONGEST_WAIT);
        let slowly = |seconds| self.calm.reaches(Lapse { readings: 2, seconds });
        match kind {
            AlarmKind::Drift => slowly(MENDED_SECONDS),
            _ => self.calm.reaches(Lapse { readings, ..CLEAR }) || slowly(LONGEST_CALM),
        }
    }

    /// Whether it has come and gone without going far.
    pub fn is_slight(&self) -> bool {
        !self.held && self.worst < SLIGHT
    }

    /// Holds it again, and forgets any lull.
    pub fn seize(&mut self) {
        self.held = true;
        self.calm = Lapse::default();
    }

    fn parts(&self) -> Vec<(Way, f32)> {
        match self.sensor {
            Some(fault) => vec![(Way::Sensor(fault), 1.0)],
            None => [Way::Up, Way::Down, Way::Restless].into_iter().zip(self.ways).collect(),
        }
    }

    /// The way in which it was mostly wrong.
    pub fn way(&self) -> Way {
        self.parts().into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(Way::Up, |part| part.0)
    }
}

/// An alarm, with all that is known of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Case {
    pub alarm: Alarm,
    /// The time of its last reading, or of its clear.
    pub end: Time,
    /// The asset's age at the raise, and how long it has lasted.
    pub raised_at: f64,
    pub length: Lapse,
    /// The seconds for which the asset had known its state at the raise.
    pub experience: f64,
    pub suspects: Vec<Suspect>,
    /// The highest severity over all tags, where no single tag was beyond its limits.
    pub joint: f32,
    pub opinion: Option<Opinion>,
    /// Whether it has been admitted as a known pattern.
    pub admitted: bool,
    /// The cause's severity and the asset's age when it last got worse, and the seconds of running since.
    pub worst: f32,
    pub worsened_at: f64,
    pub steady: f64,
    /// The cause's wear when that last grew at all, and the seconds of running since.
    pub grown: (f32, f64),
    /// Its highest urgency while it was at high priority; zero if it never called.
    pub called: f32,
    /// The asset's age when its explanation was written.
    pub explained_at: f64,
    /// The readings and seconds for which it is kept without evidence, after a crash or an upgrade.
    pub grace: Option<Lapse>,
}

impl Case {
    pub fn new(alarm: Alarm, age: f64, experience: f64) -> Self {
        Self {
            end: alarm.since,
            alarm,
            raised_at: age,
            length: Lapse::default(),
            experience,
            suspects: Vec::new(),
            joint: 0.0,
            opinion: None,
            admitted: false,
            worst: 0.0,
            worsened_at: age,
            steady: 0.0,
            grown: (0.0, 0.0),
            called: 0.0,
            explained_at: age,
            grace: None,
        }
    }

    pub fn held(&self) -> impl Iterator<Item = &Suspect> {
        self.suspects.iter().filter(|suspect| suspect.held)
    }

    pub fn holds(&self, place: usize) -> bool {
        self.held().any(|suspect| suspect.place == Some(place))
    }

    /// Adds a suspect, or holds it again. Says whether it was not held before.
    pub fn implicate(&mut self, suspect: Suspect) -> bool {
        let Some(known) = self.suspects.iter_mut().find(|known| known.tag == suspect.tag) else {
            self.suspects.push(suspect);
            return true;
        };
        let fresh = !known.held;
        known.seize();
        known.peaks.merge(&suspect.peaks);
        known.ages[0] = known.ages[0].min(suspect.ages[0]);
        known.told = known.told.max(suspect.told);
        known.sensor = suspect.sensor;
        fresh
    }

    /// The suspect that the alarm names.
    pub fn cause(&self) -> Option<&Suspect> {
        self.suspects.iter().find(|suspect| Some(&suspect.tag) == self.alarm.cause.as_ref())
    }

    /// The suspect that ought to be named instead, if any.
    pub fn successor(&self) -> Option<&Suspect> {
        if let Some(further) = self.held().filter(|suspect| suspect.further).last() {
            return (self.alarm.cause.as_ref() != Some(&further.tag)).then_some(further);
        }
        let leader = self.held().max_by(|a, b| a.blame.total_cmp(&b.blame))?;
        let Some(present) = self.cause().filter(|present| present.held) else {
            return Some(leader);
        };
        // While all is calm, blame is only noise.
        (leader.calm.readings == 0 && leader.blame > OVERTAKES * present.blame).then_some(leader)
    }

    /// How many of its tags have themselves moved.
    pub fn moved(&self) -> usize {
        self.suspects.iter().filter(|suspect| suspect.moved).count()
    }

    pub fn is_breach(&self) -> bool {
        self.suspects.iter().any(|suspect| suspect.breached)
    }

    /// Whether an operator has called it, or one like it, a fault.
    pub fn is_fault(&self) -> bool {
        self.alarm.resembles.is_some() || self.is_breach()
    }

    pub fn signature(&self) -> Signature {
        if self.alarm.explanation.evidence == [Evidence::Silent] {
            return Signature(vec![(Name::default(), Way::Sensor(Evidence::Silent), 1.0)]);
        }
        let parts = |suspect: &Suspect| {
            let tag = suspect.tag.clone();
            suspect.parts().into_iter().map(move |(way, size)| (tag.clone(), way, size))
        };
        Signature(self.suspects.iter().flat_map(parts).filter(|part| part.2 > 0.0).collect())
    }

    /// Counts a reading against its grace, and says whether any is left.
    pub fn spend_grace(&mut self, seconds: f32) -> bool {
        if let Some(grace) = &mut self.grace {
            grace.readings = grace.readings.saturating_sub(1);
            grace.seconds -= f64::from(seconds);
        }
        self.grace.take_if(|grace| grace.readings == 0 || grace.seconds <= 0.0);
        self.grace.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::evidence::BLANK;

    /// The hours until a suspect that was flagged for `flagged` hours is let go.
    fn hours_held(kind: AlarmKind, flagged: u32, idle: impl Fn(u32) -> bool) -> u32 {
        let mut suspect = Suspect::new("a".into(), 0, 0.0);
        let over = (0..60 * 24 * 9).position(|minute| {
            let severity = if minute < 60 * flagged { 2.0 } else { 0.0 };
            let fast = Strength { severity, ..Strength::default() };
            let finding = Finding { fast, ..Finding::default() };
            let step = Step::new(Time::default(), f64::from(minute * 60), 60.0, 60.0);
            suspect.follow(
                &Sighting {
                    finding: &finding,
                    lane: &BLANK,
                    idle: idle(minute / 60),
                    still_off: true,
                },
                kind,
                &step,
            );
            suspect.is_over(kind)
        });
        over.unwrap() as u32 / 60 - flagged
    }

    #[test]
    fn a_settled_fault_is_held_through_a_weekend_but_not_for_ever() {
        assert_eq!(hours_held(AlarmKind::Process, 1, |hour| hour >= 1), 0);
        assert_eq!(hours_held(AlarmKind::Process, 8, |hour| (8..64).contains(&hour)), 56);
        assert_eq!(hours_held(AlarmKind::Process, 8, |hour| hour >= 8), 84);
        assert_eq!(hours_held(AlarmKind::Drift, 8, |hour| (8..64).contains(&hour)), 56 + 9);
    }
}
