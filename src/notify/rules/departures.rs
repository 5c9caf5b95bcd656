//! Whether a fault is markedly worse than when it was last told.

use serde::{Deserialize, Serialize};

use crate::engine::{Alarm, AlarmKind, Contribution, Evidence, Name, Statistic};

/// A fault is markedly worse at this many times the departure that was last told.
const WORSE: f64 = 2.0;
/// A departure has grown or faded once it has changed by this factor, which noise seldom does.
const CHANGED: f64 = 1.25;
/// The departures that are kept of one fault.
const MOST_DEPARTURES: usize = 32;

/// How far a tag is from the middle of what is expected. Severity would not do: after one step it
/// goes on rising as the longer means fill.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Departure {
    tag: Name,
    statistic: Statistic,
    /// In the tag's own unit.
    size: Option<f64>,
    /// In widths of the expected range, so that tags can be compared. What has no such measure,
    /// such as a frozen sensor or a broken hard limit, has the highest.
    relative: f64,
    /// Whether it has been told as the cause.
    is_told: bool,
}

impl Departure {
    fn of(part: &Contribution, alarm: &Alarm) -> Self {
        let statistic = match part.statistic {
            Statistic::Mean => Statistic::Value,
            other => other,
        };
        let measured = part.value.zip(part.expected);
        let size = measured.map(|(value, [low, high])| (value - low.midpoint(high)).abs());
        let is_absolute = alarm.kind == AlarmKind::Sensor
            || alarm.explanation.evidence.contains(&Evidence::Limit);
        let relative = match size.zip(part.expected) {
            Some((size, [low, high])) if !is_absolute => (size / (high - low)).min(f64::MAX),
            _ => f64::MAX,
        };
        let size = size.filter(|size| size.is_normal());
        Self { tag: part.tag.clone(), statistic, size, relative, is_told: false }
    }

    fn is_like(&self, other: &Self) -> bool {
        self.tag == other.tag && self.statistic == other.statistic
    }
}

/// The departures that a fault must outdo to be worse.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Departures(Vec<Departure>);

impl Departures {
    /// Takes the present state of the alarm, and says whether that is worse.
    pub fn follow(&mut self, alarm: &Alarm) -> bool {
        let parts = alarm.explanation.tags.iter();
        let mut present = parts.map(|part| Departure::of(part, alarm));
        let Some(leading) = present.next() else { return false };
        let others: Vec<_> = present.collect();
        let is_first = self.0.is_empty();
        let is_worse =
            !is_first && (self.has_doubled(&leading) || self.is_further(&leading, &others));
        if is_first || is_worse {
            self.raise(Departure { is_told: true, ..leading });
            others.into_iter().for_each(|other| self.raise(other));
        } else if !self.0.iter().any(|known| known.is_like(&leading)) {
            self.raise(leading);
        }
        is_worse
    }

    pub fn rename_tag(&mut self, from: &str, to: &Name) {
        for departure in self.0.iter_mut().filter(|departure| *departure.tag == *from) {
            departure.tag = to.clone();
        }
    }

    fn has_doubled(&self, leading: &Departure) -> bool {
        let before = self.0.iter().find(|known| known.is_like(leading));
        let sizes = leading.size.zip(before.and_then(|known| known.size));
        sizes.is_some_and(|(now, then)| now >= WORSE * then)
    }

    /// Whether a tag that nobody was told of leads as a further fault. It may also lead only
    /// because the others have faded, so one of those must stand, or it must have risen past them.
    fn is_further(&self, leading: &Departure, others: &[Departure]) -> bool {
        let told = || self.0.iter().filter(|known| known.is_told);
        if self.0.len() >= MOST_DEPARTURES || told().any(|known| known.tag == leading.tag) {
            return false;
        }
        let stands = |known: &Departure| {
            let mut present = others.iter().filter(|other| other.tag == known.tag);
            present.any(|other| CHANGED * other.relative > known.relative)
        };
        let mut earlier = self.0.iter().filter(|known| known.tag == leading.tag);
        let has_grown = earlier.all(|known| leading.relative >= CHANGED * known.relative);
        let is_past_them = told().all(|known| leading.relative >= known.relative);
        told().any(stands) || has_grown && is_past_them
    }

    /// Keeps the greater of a departure and the like one that is known.
    fn raise(&mut self, departure: Departure) {
        if let Some(known) = self.0.iter_mut().find(|known| known.is_like(&departure)) {
            let is_told = known.is_told || departure.is_told;
            if departure.size > known.size {
                *known = departure;
            }
            known.is_told = is_told;
        } else if self.0.len() < MOST_DEPARTURES {
            self.0.push(departure);
        }
    }
}
