//! One fault, from its call until it has stayed away: what a route has been told of it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::departures::Departures;
use super::members::Members;
use super::{Rules, has_passed};
use crate::engine::{Alarm, Name, Priority, Time};
use crate::notify::news::{Event, Facts};

/// Trouble with the broker or the store is told once it has lasted this long in all, which a
/// restart of the broker does not. The count starts anew when it has been away for as long.
/// A shorter `settle` counts in its place.
const TROUBLE_LASTS: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub facts: Facts,
    /// When it was last told; `None` for trouble that has yet to last.
    pub told: Option<Time>,
    /// Since when it has been away, by our clock.
    away_since: Option<Time>,
    /// For trouble that has yet to last: how long it has been away in between.
    respite: Duration,
    /// For an alarm.
    departures: Departures,
    /// For an outage.
    pub members: Members,
    /// Whether all its assets are shelved, so that only its clearing is told.
    is_muted: bool,
    is_high: bool,
    /// Whether it has got worse since it was last told.
    pub is_worse: bool,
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
            respite: Duration::ZERO,
            departures: Departures::default(),
            members: Members::default(),
            is_muted: false,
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
        let last = self.facts.alarm.as_ref();
        let is_alike =
            last.is_some_and(|last| last.kind == alarm.kind && last.cause == alarm.cause);
        is_alike && self.away_since.is_some()
    }

    /// Takes the present state of its alarm.
    pub fn follow(&mut self, alarm: &Alarm) {
        let is_high = alarm.priority == Priority::High;
        if is_high {
            self.is_worse |= self.departures.follow(alarm);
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

    /// Takes the present facts of trouble that stands, or is back.
    pub fn follow_trouble(&mut self, facts: Facts, now: Time) {
        let away = self.away_since.map_or(0.0, |since| now.seconds_since(since));
        self.respite += Duration::try_from_secs_f64(away).unwrap_or_default();
        self.stand(facts);
    }

    /// Takes whether its assets are shelved. Returns true if that has ended while it still calls.
    pub fn follow_shelving(&mut self, is_shelved: bool) -> bool {
        let was_muted = std::mem::replace(&mut self.is_muted, is_shelved);
        was_muted && !is_shelved && self.is_high && self.away_since.is_none()
    }

    pub fn is_muted(&self) -> bool {
        self.is_muted
    }

    pub fn rename_tag(&mut self, from: &str, to: &Name) {
        self.departures.rename_tag(from, to);
        let cause = self.facts.alarm.as_mut().and_then(|alarm| alarm.cause.as_mut());
        if let Some(cause) = cause.filter(|cause| ***cause == *from) {
            cause.clone_from(to);
        }
    }

    /// Notes that it is away. `time` is by the clock of its beginning, which may be a device's.
    pub fn end(&mut self, time: Time, now: Time) {
        self.facts.ended.get_or_insert(time);
        self.away_since.get_or_insert(now);
        self.is_unanswered = false;
    }

    /// Whether it is trouble that was never told, and has now stayed away.
    pub fn has_blown_over(&self, rules: &Rules, now: Time) -> bool {
        let has_stayed_away = |since| has_passed(TROUBLE_LASTS.min(rules.settle), since, now);
        self.told.is_none() && self.away_since.is_some_and(has_stayed_away)
    }

    /// What is to be told of it now, if anything.
    pub fn due(&self, rules: &Rules, now: Time) -> Option<Event> {
        let Some(told) = self.told else {
            let wait = TROUBLE_LASTS.min(rules.settle) + self.respite;
            let has_lasted = self.away_since.is_none() && has_passed(wait, self.facts.since, now);
            return has_lasted.then_some(Event::Called);
        };
        if let Some(away_since) = self.away_since {
            return has_passed(rules.settle, away_since, now).then_some(Event::Cleared);
        }
        if self.is_muted {
            return None;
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
        self.members.tell();
        let mut facts = self.facts.clone();
        if event == Event::Cleared && self.others_stand {
            facts.details.push("The machine still has another alarm.".to_owned());
        }
        facts
    }
}
