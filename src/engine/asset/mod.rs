//! One asset: the way of a reading from its values to a verdict.

mod alarms;
mod baseline;
mod clock;
mod departure;
mod episode;
mod explain;
mod journal;
mod judge;
mod learning;
mod operate;
mod report;
mod saved;
mod sensor;
mod signal;
pub mod silence;
mod tags;
mod training;
mod watch;
mod window;

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::alarms::Alarms;
use self::baseline::Baseline;
use self::clock::{Clock, Lapse};
use self::departure::Departure;
use self::episode::Episode;
use self::journal::Journal;
use self::judge::Judgement;
pub use self::saved::RestoreError;
use self::silence::{Presence, Silence};
use self::tags::TagTable;
use self::training::Training;
pub use self::training::{Job, Trained};
use self::window::{Stamp, Window};
use super::model::limits::Limits;
use super::model::views::Views;
use super::model::{Memory, Model, Moment};
use super::{
    Alarm, AlarmKind, Anomaly, Detection, Event, Evidence, Explanation, Name, Reading, Refusal,
    Time, Verdict,
};

/// Anomaly events that an asset may give at once. After that it earns one a second.
const BURST: f32 = 100.0;

/// What assets hand to the engine's driver.
#[derive(Debug, Default)]
pub struct Outbox {
    pub events: VecDeque<Event>,
    pub jobs: VecDeque<Job>,
}

/// An asset's whole state.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Asset {
    pub name: Name,
    #[serde(skip)]
    settings: Arc<Detection>,
    clock: Clock,
    pub silence: Silence,
    tags: TagTable,
    window: Window,

    memory: Memory,
    training: Training,
    model: Option<Arc<Model>>,
    /// The asset's age in seconds when the model took over.
    model_since: f64,
    /// The model's limits, loosened for the readings that have gone unlearned since.
    loosened: Option<Limits>,
    /// Whether the warm-up is over. A long one has models before that, which raise nothing.
    warm: bool,

    views: Views,
    #[serde(skip)]
    judgement: Judgement,
    /// Readings for which a harmless stray still excuses the channels that tags share.
    echo: u8,
    severity: f32,
    episode: Option<Episode>,
    /// The tag that crossed a hard limit, and how long it has been back inside.
    breach: Option<(usize, Lapse)>,
    /// The sensor fault that the sensor alarm names.
    sensor_fault: Option<(usize, Evidence)>,
    faulty_sensors: usize,
    departure: Option<Box<Departure>>,
    baseline: Option<Baseline>,
    /// Whether the next model has learned a mode that belongs in the baseline.
    adopt_modes: bool,
    journal: Journal,

    alarms: Alarms,
    /// Process alarms raised, fading over the false-alarm budget, and the age at the last one.
    raised: (f32, f64),
    /// Anomaly events that have been given and not yet earned back.
    spent: f32,
    suppressed: u32,
}

/// A flagged reading's cause, and its explanation if anyone will read it.
type Flag = (usize, Option<Explanation>);

impl Asset {
    /// The asset that appeared as number `order`.
    pub fn new(name: Name, settings: Arc<Detection>, order: u64) -> Self {
        Self { name, settings, training: Training::new(order), ..Self::default() }
    }

    pub fn handle_reading(
        &mut self,
        reading: &Reading,
        most_tags: usize,
        out: &mut Outbox,
    ) -> Result<Verdict, Refusal> {
        if self.training.is_late(self.clock.age.readings) {
            return Err(Refusal::AwaitingModel);
        }
        self.tags.arrange(reading.tags, &self.settings, most_tags)?;
        let (time, fingerprint) = (reading.time, window::fingerprint(reading.values));
        let first = self.clock.age.readings == 0;
        let known = || self.window.find(time, fingerprint).is_some();
        let seconds = self.clock.advance(time, reading.redelivered, known);
        if self.silence.presence == Presence::Silent {
            self.sensor_fault = None;
            self.alarms.end_grace();
        }
        self.silence.arrive(reading.arrived, seconds.unwrap_or(0.0), first);

        let (score, flag) = match seconds {
            _ if self.tags.all.is_empty() => (None, None),
            Some(seconds) => self.take(reading, seconds, fingerprint, out),
            None => self.glance(reading, fingerprint),
        };
        self.show_sensors(time);
        let verdict = self.verdict(score, flag.as_ref().map(|flag| flag.0));
        if let Some((cause, explanation)) = flag {
            self.announce(time, score, cause, explanation, out);
        }
        out.events.extend(self.alarms.report(&self.name));
        Ok(verdict)
    }

    /// Judges the next reading, then learns from it.
    fn take(
        &mut self,
        reading: &Reading,
        seconds: f32,
        fingerprint: u32,
        out: &mut Outbox,
    ) -> (Option<f32>, Option<Flag>) {
        let (time, judging) = (reading.time, self.is_scoring());
        self.spent = (self.spent - seconds).max(0.0);
        self.alarms.begin(reading, seconds);
        self.tags.take(reading, seconds, self.clock.interval(), judging);
        let mut values = std::mem::take(&mut self.tags.values);
        self.window
            .push(Stamp { time, seconds, score: f32::NAN, fingerprint, cause: None }, &values);
        if let Some(model) = self.model.as_ref().filter(|_| judging && self.tags.ruled) {
            judge::hide_harmless(model, &mut values, &self.tags.all);
        }

        let moment = Moment { time, seconds, values: &values };
        let (score, flag) = if judging { self.watch(&moment) } else { (None, None) };
        let flag = self.watch_hard_limits(reading, seconds).or(flag);
        if let Some(stamp) = self.window.stamps.back_mut() {
            stamp.score = score.unwrap_or(f32::NAN);
            stamp.cause = flag.as_ref().map(|flag| flag.0 as u16);
        }
        self.learn(&moment, out);
        self.end_process_alarm(time);
        self.tags.values = values;
        (score, flag)
    }

    fn is_scoring(&self) -> bool {
        self.warm && self.model.is_some()
    }

    /// Whether the next anomaly event would be given.
    fn is_heard(&self) -> bool {
        self.spent + 1.0 <= BURST && !self.alarms.is_shelved()
    }

    fn announce(
        &mut self,
        time: Time,
        score: Option<f32>,
        cause: usize,
        explanation: Option<Explanation>,
        out: &mut Outbox,
    ) {
        let Some(explanation) = explanation.filter(|_| self.is_heard()) else {
            self.suppressed = self.suppressed.saturating_add(1);
            return;
        };
        self.spent += 1.0;
        let (asset, cause) = (self.name.clone(), self.tags.all[cause].name.clone());
        let suppressed = std::mem::take(&mut self.suppressed);
        out.events.push_back(Event::AnomalyFlagged(Anomaly {
            asset,
            time,
            score,
            cause,
            suppressed,
            explanation,
        }));
    }

    fn verdict(&self, score: Option<f32>, flagged: Option<usize>) -> Verdict {
        let newest = self.alarms.newest();
        let just_raised =
            |alarm: &Alarm| alarm.kind == AlarmKind::Sensor && alarm.since == self.clock.newest;
        let cause = match flagged {
            Some(tag) if !newest.is_some_and(just_raised) => Some(self.tags.all[tag].name.clone()),
            _ => newest.and_then(|alarm| alarm.cause.clone()),
        };
        let active = |kind| self.alarms.get(kind).is_some();
        Verdict {
            score,
            severity: if flagged.is_some() {
                self.severity.max(1.0_f32.next_up())
            } else {
                self.severity.min(1.0)
            },
            anomaly: flagged.is_some(),
            alarm: active(AlarmKind::Process),
            sensor_fault: active(AlarmKind::Sensor),
            drift: active(AlarmKind::Drift),
            cause,
        }
    }
}
