//! Known patterns: the one way in which what raised an alarm becomes normal.
//!
//! A pattern has an origin, is announced, and can be revoked. Its ceiling is fixed when it is
//! admitted, so whatever outgrows it raises an alarm again.

mod table;

use std::iter::repeat;

use serde::{Deserialize, Serialize};

pub use self::table::Patterns;
use super::case::{CLEAR, Case, Suspect, Way};
use crate::engine::evidence::*;
use crate::engine::time::DAY;
use crate::engine::{KnownPattern, Name, Origin, Time};

/// For this many seconds, a week and a day, an asset or a new recipe is still showing its states.
pub const YOUTH: f64 = 8.0 * DAY;
/// A state is learned, so the ceilings on its residuals are needed only until history holds it:
/// for a third of the asset's age, within these seconds.
const LEARNING: [f64; 2] = [DAY, 12.0 * DAY];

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
