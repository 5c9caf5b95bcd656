//! The rules on a virtual clock, which starts on a Monday at noon and ticks once a second.

mod assets;
mod delivery;
mod faults;
mod troubles;

use std::collections::BTreeMap;

use super::*;
use crate::engine::{Alarm, AlarmKind, Contribution, Explanation, Origin, Statistic};
use crate::notify::{Message, Wording};

const HOUR: i64 = 3_600;

struct Rig {
    settings: String,
    route: Dispatcher,
    second: i64,
    /// The seconds by which the assets' clocks are behind.
    lag: i64,
    states: BTreeMap<Name, AlarmState>,
    resting: BTreeMap<Name, AlarmState>,
    store: BTreeMap<String, Vec<u8>>,
    /// What the endpoint answers, and the latest that it was sent.
    answer: Retry,
    latest: Option<Message>,
}

fn at(second: i64) -> Time {
    let noon: jiff::Timestamp = "2026-03-02T12:00:00+01:00".parse().unwrap();
    Time::from_micros(noon.as_microsecond() + second * 1_000_000)
}

/// The default rules, but for the route's `settings`, which are fields of JSON.
fn rules(settings: &str) -> Rules {
    let defaults = crate::config::Notify::default();
    Rules {
        route: serde_json::from_str(&format!(r#"{{"kind": "json", "url": "" {settings}}}"#))
            .unwrap(),
        gather: defaults.gather,
        settle: defaults.settle,
        zone: TimeZone::fixed(jiff::tz::offset(1)),
    }
}

/// An alarm at high priority, whose tag is expected between 1 and 3.
fn call(id: u64, tag: &str, value: f64) -> Alarm {
    let part = Contribution {
        tag: tag.into(),
        statistic: Statistic::Value,
        value: Some(value),
        from: at(0),
        to: at(0),
        expected: Some([1.0, 3.0]),
        share: 1.0,
    };
    let summary = format!("{tag} {value}");
    Alarm {
        id,
        kind: AlarmKind::Process,
        priority: Priority::High,
        cause: Some(tag.into()),
        since: at(0),
        acknowledged: false,
        resembles: None,
        explanation: Explanation { summary, tags: vec![part], ..Explanation::default() },
    }
}

fn low(id: u64, tag: &str) -> Alarm {
    Alarm { priority: Priority::Low, ..call(id, tag, 4.0) }
}

impl Rig {
    fn new(settings: &str) -> Self {
        Self {
            settings: settings.to_owned(),
            route: Dispatcher::new(rules(settings)),
            second: 0,
            lag: 0,
            states: BTreeMap::new(),
            resting: BTreeMap::new(),
            store: BTreeMap::new(),
            answer: Retry::Never,
            latest: None,
        }
    }

    /// Gives an asset these alarms.
    fn set(&mut self, asset: &str, alarms: &[Alarm]) {
        self.change(asset, |state| state.alarms = alarms.to_vec());
    }

    fn change(&mut self, asset: &str, change: impl FnOnce(&mut AlarmState)) {
        let state = self.states.entry(asset.into()).or_insert_with(|| AlarmState {
            asset: asset.into(),
            time: at(0),
            active: false,
            priority: None,
            alarms: Vec::new(),
            shelved_until: None,
        });
        let mut cleared = state.alarms.clone();
        change(state);
        state.time = at(self.second - self.lag);
        cleared.retain(|before| state.alarms.iter().all(|alarm| alarm.id != before.id));
        let transitions =
            cleared.into_iter().map(|alarm| Transition { turn: Turn::Cleared, alarm });
        self.route.handle_alarms(state, &Vec::from_iter(transitions), at(self.second));
    }

    /// Has these assets be silent together. Those that are `shelved` are silent too.
    fn silence(&mut self, assets: &[&str], shelved: &[&str]) {
        let silent =
            |&asset: &&str| Silent { asset: asset.into(), is_shelved: shelved.contains(&asset) };
        let silent: Vec<_> = assets.iter().chain(shelved).map(silent).collect();
        self.route.handle_outage(&silent, at(self.second));
    }

    /// Runs until the second `end`, and gives each message's second and title.
    fn run(&mut self, end: i64) -> Vec<String> {
        let wording = Wording { page: "http://page".into(), zone: self.route.rules.zone.clone() };
        let mut sent = Vec::new();
        while self.second < end {
            self.second += 1;
            let now = at(self.second);
            self.route.handle_tick(self.states.values().cloned(), now);
            if let Some(batch) = self.route.poll_news(now) {
                let message = self.latest.insert(wording.message("i", &batch));
                sent.push(format!("{} {}", self.second, message.title));
                self.route.handle_outcome(self.answer.clone(), now);
            }
        }
        sent
    }

    fn lines(&self) -> &[String] {
        &self.latest.as_ref().unwrap().lines
    }

    /// Starts again from nothing but the stored rows.
    fn restart(&mut self) {
        for (key, value) in self.route.take_changes() {
            match value {
                Some(value) => self.store.insert(key, value),
                None => self.store.remove(&key),
            };
        }
        self.route = Dispatcher::new(rules(&self.settings));
        assert!(self.store.iter().all(|(key, value)| self.route.restore(key, value)));
        let states = Vec::from_iter(self.states.values().cloned());
        self.route.catch_up(&states, |asset| self.resting.contains_key(asset), at(self.second));
    }
}
