//! What one route is told, and when. Alarms and the time go in; news and rows to store come out.

mod assets;
mod call;
mod departures;
mod digest;
mod members;
mod queue;
mod rows;
#[cfg(test)]
mod tests;
mod troubles;

use std::time::Duration;

use foldhash::HashSet;
use jiff::tz::TimeZone;

use self::call::Call;
use self::digest::Digest;
pub use self::members::Silent;
pub use self::queue::CAPACITY;
use self::queue::Queue;
use self::rows::{Row, Rows};
use super::Retry;
use super::news::{Event, Facts, News, Subject};
use crate::config::Route;
use crate::engine::{AlarmState, KnownPattern, Name, Priority, Time, Transition, Turn};

/// The settings that bear on one route.
pub struct Rules {
    pub route: Route,
    pub gather: Duration,
    pub settle: Duration,
    pub zone: TimeZone,
}

impl Rules {
    fn is_quiet(&self, now: Time) -> bool {
        self.route.is_quiet(self.zone.to_datetime(now.into()))
    }

    fn hears_of(&self, state: &AlarmState) -> bool {
        state.shelved_until.is_none() && self.route.covers(&state.asset)
    }

    fn wants(&self, subject: &Subject) -> bool {
        match subject {
            Subject::Broker | Subject::Store => self.route.service,
            Subject::Outage => self.route.calls,
            Subject::Alarm(asset, _) => self.route.calls && self.route.covers(asset),
            Subject::Digest | Subject::Test => self.route.digest_at.is_some(),
        }
    }
}

/// Whether `wait` has passed from `since` until `now`. Setting the clock back does not prolong it
/// by more than itself.
fn has_passed(wait: Duration, since: Time, now: Time) -> bool {
    now.seconds_since(since).abs() >= wait.as_secs_f64()
}

/// One route's calls, its digest and its queue.
pub struct Dispatcher {
    rules: Rules,
    calls: Rows<Subject, Call>,
    digest: Digest,
    queue: Queue,
}

impl Dispatcher {
    pub fn new(rules: Rules) -> Self {
        Self { rules, calls: Rows::new("call"), digest: Digest::new(), queue: Queue::new() }
    }

    /// Takes a stored row. Returns false if it cannot be read. [`Self::catch_up`] must follow.
    pub fn restore(&mut self, key: &str, value: &[u8]) -> bool {
        self.calls.restore(key, value)
            || self.queue.waiting.restore(key, value)
            || self.digest.passed.restore(key, value)
            || self.digest.made.restore(key, value)
    }

    /// The rows that have changed since the last call.
    pub fn take_changes(&mut self) -> impl Iterator<Item = Row> {
        let digest = self.digest.passed.take_changes().chain(self.digest.made.take_changes());
        self.calls.take_changes().chain(self.queue.waiting.take_changes()).chain(digest)
    }

    /// Drops everything, for a route that is no more.
    pub fn clear(&mut self) {
        self.calls.clear();
        self.queue.waiting.clear();
        self.digest.passed.clear();
        self.digest.made.clear();
    }

    /// Takes other settings, which may have mended the route. [`Self::catch_up`] must follow.
    pub fn set_rules(&mut self, rules: Rules) {
        self.rules = rules;
        self.queue.resume();
    }

    /// Takes the alarms of every asset in memory. Calls that it has not heard of are told, and what
    /// it no longer has reason to keep is dropped.
    pub fn catch_up(
        &mut self,
        states: &[AlarmState],
        is_resting: impl Fn(&str) -> bool,
        now: Time,
    ) {
        let in_memory: HashSet<&Name> = states.iter().map(|state| &state.asset).collect();
        let exists = |asset: &Name| in_memory.contains(asset) || is_resting(asset);
        let keeps =
            |subject: &Subject| self.rules.wants(subject) && subject.asset().is_none_or(exists);
        self.calls.retain(|subject, call| keeps(subject) && call.told.is_some());
        self.queue.waiting.retain(|subject, _| keeps(subject));
        let has_digest = self.rules.wants(&Subject::Digest);
        self.digest.passed.retain(|asset, _| has_digest && exists(asset));
        self.digest.made.retain(|(), _| has_digest);
        states.iter().for_each(|state| self.handle_alarms(state, &[], now));
    }

    /// Takes an asset's alarms after a change.
    pub fn handle_alarms(&mut self, state: &AlarmState, transitions: &[Transition], now: Time) {
        if !self.rules.route.covers(&state.asset) {
            return;
        }
        let is_shelved = state.shelved_until.is_some();
        let mut calls = self.calls_of(&state.asset);
        for Transition { turn, alarm } in transitions {
            let was_told = calls.iter().any(|(_, call)| call.alarm_id() == Some(alarm.id));
            let is_passed = *turn == Turn::Cleared && alarm.priority == Priority::Low && !was_told;
            if is_passed && !is_shelved && self.rules.wants(&Subject::Digest) {
                self.digest.handle_passed(&state.asset, alarm);
            }
        }
        if !self.rules.route.calls {
            return;
        }
        for (_, call) in &mut calls {
            match state.alarms.iter().find(|alarm| Some(alarm.id) == call.alarm_id()) {
                Some(alarm) => call.follow(alarm),
                None => call.end(state.time, now),
            }
            call.others_stand = !state.alarms.is_empty();
        }
        for alarm in state.alarms.iter().filter(|alarm| alarm.priority == Priority::High) {
            if calls.iter().any(|(_, call)| call.alarm_id() == Some(alarm.id)) {
                continue;
            }
            if let Some((_, call)) = calls.iter_mut().find(|(_, call)| call.returns_as(alarm)) {
                call.follow(alarm);
            } else if !is_shelved {
                let mut call = Call::new(Facts::of(alarm));
                call.follow(alarm);
                self.tell(Subject::Alarm(state.asset.clone(), alarm.id), call, Event::Called, now);
            }
        }
        for (subject, mut call) in calls {
            if call.follow_shelving(is_shelved) {
                self.tell(subject, call, Event::Called, now);
            } else {
                self.keep(subject, call);
            }
        }
    }

    /// Takes word that an alarm has cleared by being taken as normal, which is no repair.
    pub fn handle_admitted(&mut self, asset: &Name, pattern: &KnownPattern) {
        for (subject, mut call) in self.calls_of(asset) {
            if call.alarm_id() == Some(pattern.id) {
                let why = pattern.origin.in_words();
                call.facts.details.push(format!("This now counts as normal, since {why}."));
                self.calls.insert(subject, call);
            }
        }
    }

    /// Queues what has come due. `states` gives every asset's alarms, and is read once a day.
    pub fn handle_tick(&mut self, states: impl Iterator<Item = AlarmState>, now: Time) {
        let due = self.calls.iter().filter_map(|(subject, call)| {
            let event = call.due(&self.rules, now)?;
            Some((subject.clone(), call.clone(), event))
        });
        for (subject, call, event) in due.collect::<Vec<_>>() {
            self.tell(subject, call, event, now);
        }
        // A digest that cannot go yet is not made yet, and so covers all the time until it can.
        if let Some(at) = self.rules.route.digest_at
            && self.digest.is_due(at, &self.rules.zone, now)
            && !self.rules.is_quiet(now)
            && !self.queue.waiting.contains_key(&Subject::Digest)
            && let Some(facts) =
                self.digest.make(states.filter(|state| self.rules.hears_of(state)), now)
        {
            self.queue.push(Subject::Digest, Event::Report, facts, now);
        }
    }

    /// The news for a message, if one is to go now. No more is given until its outcome is known.
    pub fn poll_news(&mut self, now: Time) -> Option<Vec<News>> {
        if self.rules.is_quiet(now) { None } else { self.queue.poll(self.rules.gather, now) }
    }

    /// Takes the outcome of that message. One that was delivered is [`Retry::Never`] sent again.
    pub fn handle_outcome(&mut self, retry: Retry, now: Time) {
        self.queue.handle_outcome(retry, self.rules.gather, now);
    }

    /// The pieces of news that wait.
    pub fn waiting(&self) -> usize {
        self.queue.waiting.len()
    }

    /// The pieces of news that were dropped since the last call.
    pub fn take_dropped(&mut self) -> u64 {
        std::mem::take(&mut self.queue.dropped)
    }

    fn calls_of(&self, asset: &Name) -> Vec<(Subject, Call)> {
        let calls = self.calls.range(faults_of(asset));
        calls.map(|(subject, call)| (subject.clone(), call.clone())).collect()
    }

    /// Keeps a call as it is now, and withdraws waiting news that no longer asks anyone to act.
    fn keep(&mut self, subject: Subject, call: Call) {
        if !call.is_unanswered {
            self.queue.withdraw(&subject, |event| event == Event::Reminder);
        }
        let is_unheard = self.queue.is_unheard(&subject);
        if call.is_muted() {
            self.queue.withdraw(&subject, Event::is_urgent);
        }
        if call.is_muted() && is_unheard {
            self.calls.remove(&subject);
        } else {
            self.calls.insert(subject, call);
        }
    }

    fn tell(&mut self, subject: Subject, mut call: Call, event: Event, now: Time) {
        self.queue.push(subject.clone(), event, call.tell(event, now), now);
        if event == Event::Cleared {
            self.calls.remove(&subject);
        } else {
            self.calls.insert(subject, call);
        }
    }
}

/// The subjects of all of an asset's faults.
fn faults_of(asset: &Name) -> std::ops::RangeInclusive<Subject> {
    Subject::Alarm(asset.clone(), 0)..=Subject::Alarm(asset.clone(), u64::MAX)
}
