//! One asset: it passes each reading from part to part, and each part keeps its own state.

mod adjust;
mod learning;
mod operate;
mod report;
mod restart;
mod rhythm;
mod specimen;

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::rhythm::Rhythm;
use super::alarms::{Book, Scene};
use super::explain::{Explainer, wording};
use super::findings::{Finding, Findings};
use super::input::clock::{Clock, Step};
use super::input::silence::Silence;
use super::input::tags::TagTable;
use super::input::window::{self, Stamp, Window};
use super::ladder::Standing;
use super::learner::Statistics;
use super::learner::sample::Sample;
use super::learner::schedule::Schedule;
use super::model::lags::Lags;
use super::monitor::Monitor;
use super::wear::WearLog;
use super::{
    AlarmKind, Anomaly, Detection, Event, Explanation, Job, Name, Reading, Refusal, Tags, Time,
    Verdict,
};

/// Anomaly events that an asset may give at once. After that it earns one a second.
const BURST: f32 = 100.0;

/// What assets hand to the engine's driver.
#[derive(Debug, Default)]
pub struct Outbox {
    pub events: VecDeque<Event>,
    pub jobs: VecDeque<Job>,
}

/// What can be made again from an asset's facts, and is dropped when the engine changes.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Cache {
    lags: Lags,
    /// `None` until the first model.
    pub monitor: Option<Monitor>,
    schedule: Schedule,
    /// The asset's age in seconds when the model took over.
    model_since: f64,
    /// The latest reading's severity and wear.
    severity: f32,
    wear: f32,
    /// Anomaly events that have been given and not yet earned back, and those left out since the last.
    spent: f32,
    suppressed: u32,
}

#[derive(Debug, Default)]
pub struct Asset {
    pub name: Name,
    pub settings: Arc<Detection>,
    pub clock: Clock,
    pub silence: Silence,
    pub tags: TagTable,
    pub window: Window,
    pub sample: Sample,
    /// Whether the warm-up is over. A long one has models before that, which raise nothing.
    pub warm: bool,
    pub book: Book,
    pub wear: WearLog,
    pub statistics: Statistics,
    pub cache: Cache,
}

/// What became of a reading.
#[derive(Default)]
struct Outcome {
    score: Option<f32>,
    /// If it is flagged: the cause, and the explanation if anyone will read it.
    flag: Option<(usize, Option<Explanation>)>,
}

impl Asset {
    pub fn new(name: Name, settings: Arc<Detection>) -> Self {
        Self { name, settings, ..Self::default() }
    }

    pub fn handle_reading(
        &mut self,
        reading: &Reading,
        most_tags: usize,
        out: &mut Outbox,
    ) -> Result<Verdict, Refusal> {
        if self.cache.schedule.is_late(self.clock.age) {
            return Err(Refusal::AwaitingModel);
        }
        self.arrange(reading.tags, most_tags)?;
        let fingerprint = window::fingerprint(reading.values);
        let known = || self.window.find(reading.time, fingerprint).is_some();
        let off_duty = self.tags.is_off_duty(reading, &self.settings);
        let step = rhythm::arrive(&mut self.clock, &mut self.silence, reading, off_duty, known);

        let outcome = match step {
            _ if self.tags.all.is_empty() || off_duty => Outcome::default(),
            Some(step) => self.take(reading, &step, fingerprint),
            None => self.glance(reading, fingerprint),
        };
        if !self.book.has_answered(reading) {
            let mut step = step.unwrap_or_else(|| self.clock.standstill());
            if off_duty {
                step.time = reading.time;
            }
            let tags = if self.warm { &self.tags.all[..] } else { &[] };
            self.book.observe_sensors(
                tags,
                self.clock.stuck_for().is_some(),
                &step,
                &self.settings,
            );
        }
        if let Some(step) = step.filter(|_| !self.tags.all.is_empty()) {
            self.learn(&step, out);
        }
        let verdict = self.verdict(&outcome);
        self.announce(reading.time, outcome, out);
        self.book.report(&self.name, Some(reading.time), &mut out.events);
        Ok(verdict)
    }

    /// Prepares for readings with these tags.
    pub fn arrange(&mut self, tags: &Tags, most_tags: usize) -> Result<(), Refusal> {
        if self.tags.arrange(tags, &self.settings, most_tags)? {
            self.book.link(&self.tags);
        }
        Ok(())
    }

    /// Scores the next reading and shows it to the alarm book.
    fn take(&mut self, reading: &Reading, step: &Step, fingerprint: u32) -> Outcome {
        let judging = !self.is_learning();
        self.convert(reading, step, judging);
        let stamp = Stamp {
            time: step.time,
            seconds: step.seconds,
            score: f32::NAN,
            fingerprint,
            cause: None,
        };
        let capacity = match self.cache.monitor {
            Some(_) => window::capacity(self.tags.all.len()),
            None => window::CAPACITY,
        };
        self.window.push(stamp, &self.tags.values, capacity);

        let Cache { lags, monitor, .. } = &mut self.cache;
        let profiles = monitor.as_ref().map(|monitor| &monitor.model.expectations.profiles[..]);
        lags.advance(&self.tags.values, step, profiles.unwrap_or_default());
        let context = self.book.context(&self.settings);
        let score =
            monitor.as_mut().map(|monitor| monitor.score(&mut self.tags, lags, step, context));
        let score = score.filter(|_| judging);

        // While an asset learns, only its hard limits give findings.
        let mut blank = Findings::default();
        let findings = match monitor.as_mut().filter(|_| judging) {
            Some(monitor) => &mut monitor.findings,
            None => {
                blank.tags.resize(self.tags.all.len(), Finding::default());
                &mut blank
            }
        };
        self.tags.breaches(reading).for_each(|(tag, value)| findings.add_breach(tag, value));
        self.cache.spent = (self.cache.spent - step.seconds).max(0.0);
        let is_heard = self.is_heard();
        let monitor = self.cache.monitor.as_ref().filter(|_| judging);
        let findings = monitor.map_or(&blank, |monitor| &monitor.findings);
        let seen = Explainer {
            monitor,
            findings,
            tags: &self.tags.all,
            window: &self.window,
            time: step.time,
        };
        let flag =
            findings.cause().map(|cause| (cause, is_heard.then(|| seen.explain(cause, false))));
        if !self.book.has_answered(reading) {
            let experience = self.tags.experience(step.age).min(step.age - self.statistics.began);
            self.book.observe(&Scene { step, seen, experience, settings: &self.settings });
        }

        let wear = findings.wear.max(self.book.wear());
        if wear != self.cache.wear {
            let drift = self.book.get(AlarmKind::Drift).and_then(|case| case.alarm.cause.clone());
            let most_worn = || Some(self.tags.all[findings.most_worn()?].name.clone());
            self.wear.cause = drift.or_else(most_worn);
        }
        if wear > 0.0 {
            self.wear.record(step.time, wear);
        }
        self.cache.severity = findings.severity;
        self.cache.wear = wear;
        if let Some(stamp) = self.window.stamps.back_mut() {
            stamp.score = score.unwrap_or(f32::NAN);
            stamp.cause = flag.as_ref().map(|flag| flag.0 as u16);
        }
        Outcome { score, flag }
    }

    /// Checks and converts a reading's values, and forgets the tags that have changed their meaning.
    fn convert(&mut self, reading: &Reading, step: &Step, judging: bool) {
        let (standings, monitor) =
            (self.book.context(&self.settings).standings, &self.cache.monitor);
        let is_climbing = |tag: usize| {
            let profile =
                monitor.as_ref().and_then(|monitor| monitor.model.expectations.profile(tag));
            let in_alarm = standings.get(tag).is_some_and(|&standing| standing != Standing::Clear);
            in_alarm && profile.is_some_and(|profile| profile.span() == 0.0)
        };
        self.tags.take(reading, step, judging, is_climbing);
        for tag in std::mem::take(&mut self.tags.renewed) {
            self.forget(tag);
        }
    }

    /// Scores a late or repeated reading, which changes nothing. A repeat gets the verdict that it had.
    fn glance(&mut self, reading: &Reading, fingerprint: u32) -> Outcome {
        let (time, tags) = (reading.time, &self.tags.all);
        let breach = self.tags.breaches(reading).next();
        let breach = breach.map(|(tag, x)| (tag, Some(wording::breach(&tags[tag], x, time))));
        let Some(monitor) = self.cache.monitor.as_mut().filter(|_| self.warm) else {
            return Outcome { score: None, flag: breach };
        };
        let values = self.tags.peek(reading);
        let (score, severities) = monitor.glance(&values, &self.cache.lags, time, &self.settings);
        let earlier = self.window.find(time, fingerprint);
        let cause = match earlier {
            Some(stamp) => stamp.cause.map(usize::from),
            None => {
                let matters = |&tag: &usize| {
                    severities[tag].abs() > 1.0
                        && tags[tag].matters(values[tag] - monitor.expected[tag].value)
                };
                (0..tags.len())
                    .filter(matters)
                    .max_by(|&a, &b| severities[a].abs().total_cmp(&severities[b].abs()))
            }
        };
        let explain =
            |tag: usize| wording::stray(&tags[tag], values[tag], monitor.value_range(tag), time);
        Outcome {
            score: earlier.map(|stamp| stamp.score).filter(|score| !score.is_nan()).or(Some(score)),
            flag: breach.or(cause.map(|tag| (tag, Some(explain(tag))))),
        }
    }

    pub fn is_learning(&self) -> bool {
        !self.warm || self.cache.monitor.is_none()
    }

    /// Whether the next anomaly event would be given.
    fn is_heard(&self) -> bool {
        self.cache.spent + 1.0 <= BURST && self.book.shelved_until.is_none()
    }

    fn announce(&mut self, time: Time, Outcome { score, flag }: Outcome, out: &mut Outbox) {
        let Some((cause, explanation)) = flag else { return };
        let Some(explanation) = explanation.filter(|_| self.is_heard()) else {
            self.cache.suppressed = self.cache.suppressed.saturating_add(1);
            return;
        };
        self.cache.spent += 1.0;
        let (asset, cause) = (self.name.clone(), self.tags.all[cause].name.clone());
        let suppressed = std::mem::take(&mut self.cache.suppressed);
        let anomaly = Anomaly { asset, time, score, cause, suppressed, explanation };
        out.events.push_back(Event::AnomalyFlagged(anomaly));
    }

    fn verdict(&self, outcome: &Outcome) -> Verdict {
        let foremost = self.book.foremost();
        let flagged = outcome.flag.as_ref().map(|flag| self.tags.all[flag.0].name.clone());
        let active = |kind| self.book.get(kind).is_some();
        let severity = if self.silence.off_duty { 0.0 } else { self.cache.severity };
        Verdict {
            score: outcome.score,
            severity: if flagged.is_some() {
                severity.max(1.0_f32.next_up())
            } else {
                severity.min(1.0)
            },
            anomaly: flagged.is_some(),
            alarm: active(AlarmKind::Process),
            sensor_fault: active(AlarmKind::Sensor),
            drift: active(AlarmKind::Drift),
            priority: foremost.map(|alarm| alarm.priority),
            call: self.book.has_called(),
            wear: self.cache.wear,
            cause: self.book.headline().and_then(|alarm| alarm.cause.clone()).or(flagged),
        }
    }
}
