//! One fault, from its call until it has stayed away: what a route has been told of it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Rules, has_passed};
use crate::engine::{Alarm, Contribution, Name, Priority, Statistic, Time};
use crate::notify::news::{Event, Facts};

/// A fault is markedly worse at this many times the departure that was last told.
const WORSE: f64 = 2.0;
/// The departures that are kept of one fault.
const MOST_DEPARTURES: usize = 32;
/// Trouble with the broker or the store is told once it has lasted this long, which a restart of
/// the broker does not. A shorter `settle` counts in its place.
const TROUBLE_LASTS: Duration = Duration::from_secs(60);

/// How far a tag is from the middle of what is expected, in its own unit. Severity would not do:
/// after one step it goes on rising as the longer means fill.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Departure {
    tag: Name,
    statistic: Statistic,
    size: Option<f64>,
}

impl Departure {
    fn of(part: &Contribution) -> Self {
        let statistic = match part.statistic {
            Statistic::Mean => Statistic::Value,
            other => other,
        };
        let size = part.value.zip(part.expected);
        let size = size.map(|(value, [low, high])| (value - low.midpoint(high)).abs());
        Self { tag: part.tag.clone(), statistic, size: size.filter(|size| size.is_normal()) }
    }

    fn is_like(&self, other: &Self) -> bool {
        self.tag == other.tag && self.statistic == other.statistic
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub facts: Facts,
    /// When it was last told; `None` for trouble that has yet to last.
    pub told: Option<Time>,
    /// Since when it has been away, by our clock.
    away_since: Option<Time>,
    /// The departures that it must outdo to be worse.
    departures: Vec<Departure>,
    is_high: bool,
    /// Whether it has got worse since it was last told.
    is_worse: bool,
    /// Whether it stands at high priority, and nobody has acknowledged it.
    pub is_unanswered: bool,
    /// For one that has ended: whether its asset has other alarms.
    pub others_stand: bool,
}

impl Call {
    pub fn new(facts: Facts) -> Self {
        Self {
            facts,
            told: None,
            away_since: None,
            departures: Vec::new(),
            is_high: true,
            is_worse: false,
            is_unanswered: false,
            others_stand: false,
        }
    }

    pub fn alarm_id(&self) -> Option<u64> {
        self.facts.alarm.as_ref().map(|alarm| alarm.id)
    }

    /// Whether `alarm` is this fault coming back before it was told as cleared.
    pub fn returns_as(&self, alarm: &Alarm) -> bool {
        let has_cause = self.facts.alarm.as_ref().is_some_and(|last| last.cause == alarm.cause);
        has_cause && self.away_since.is_some()
    }

    /// Takes the present state of its alarm.
    pub fn follow(&mut self, alarm: &Alarm) {
        let is_high = alarm.priority == Priority::High;
        if is_high {
            self.compare(alarm.explanation.tags.iter().map(Departure::of).collect());
            self.is_worse |= !self.is_high;
        }
        self.is_high = is_high;
        self.is_unanswered = is_high && !alarm.acknowledged;
        self.stand(Facts::of(alarm));
    }

    /// Takes the present facts of one that stands, or is back. Its beginning stays.
    pub fn stand(&mut self, facts: Facts) {
        self.facts = Facts { since: self.facts.since, ..facts };
        self.away_since = None;
    }

    /// Takes the number of assets in its outage.
    pub fn follow_outage(&mut self, assets: usize) {
        let size = Some(assets as f64);
        self.compare(vec![Departure { tag: Name::default(), statistic: Statistic::Value, size }]);
    }

    /// It is worse if the first of the `present` departures has doubled, or is a new tag's.
    fn compare(&mut self, present: Vec<Departure>) {
        let Some(leading) = present.first() else { return };
        let known = &mut self.departures;
        let before = known.iter().find(|known| known.is_like(leading)).and_then(|known| known.size);
        let has_doubled = leading.size.zip(before).is_some_and(|(now, then)| now >= WORSE * then);
        let has_spread = (1..MOST_DEPARTURES).contains(&known.len())
            && known.iter().all(|known| known.tag != leading.tag);
        let is_worse = has_doubled || has_spread;
        for departure in present {
            match known.iter().position(|known| known.is_like(&departure)) {
                Some(at) if is_worse && departure.size > known[at].size => known[at] = departure,
                None if known.len() < MOST_DEPARTURES => known.push(departure),
                _ => {}
            }
        }
        self.is_worse |= is_worse;
    }

    /// Notes that it is away. `time` is by the clock of its beginning, which may be a device's.
    pub fn end(&mut self, time: Time, now: Time) {
        self.facts.ended.get_or_insert(time);
        self.away_since.get_or_insert(now);
        self.is_unanswered = false;
    }

    /// What is to be told of it now, if anything.
    pub fn due(&self, rules: &Rules, now: Time) -> Option<Event> {
        let Some(told) = self.told else {
            let has_lasted = has_passed(TROUBLE_LASTS.min(rules.settle), self.facts.since, now);
            return has_lasted.then_some(Event::Called);
        };
        if let Some(away_since) = self.away_since {
            return has_passed(rules.settle, away_since, now).then_some(Event::Cleared);
        }
        if self.is_worse && has_passed(rules.settle, told, now) {
            return Some(Event::Worse);
        }
        let is_overdue = has_passed(rules.route.remind_every?, told, now);
        (self.is_unanswered && is_overdue).then_some(Event::Reminder)
    }

    /// Notes that it is being told, and gives what to tell.
    pub fn tell(&mut self, event: Event, now: Time) -> Facts {
        self.told = Some(now);
        self.is_worse &= event == Event::Reminder;
        let mut facts = self.facts.clone();
        if event == Event::Cleared && self.others_stand {
            facts.details.push("The machine still has another alarm.".to_owned());
        }
        facts
    }
}
