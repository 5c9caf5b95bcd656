//! What an asset learns from each reading and from its alarms, and when it asks for a model.

use super::{Asset, Outbox};
use crate::engine::alarms::Effect;
use crate::engine::input::clock::Step;
use crate::engine::input::signal::Kind;
use crate::engine::input::tags::Tag;
use crate::engine::input::window;
use crate::engine::ladder::Standing;
use crate::engine::learner::ripe_age;
use crate::engine::learner::sample::Exclusion;
use crate::engine::model::cell::Cell;
use crate::engine::model::expectation::Expectations;
use crate::engine::model::lags::Lags;
use crate::engine::model::profile::FEWEST_VALUES;
use crate::engine::model::training::{Hint, Lesson, Origin};
use crate::engine::monitor::Monitor;
use crate::engine::time::{DAY, Lapse};
use crate::engine::{Event, Trained};

/// The default warm-up ends after either of these: enough readings and time for a fast asset, and
/// within its first week for one that sends once an hour.
const WARM_UPS: [Lapse; 2] =
    [Lapse { readings: 300, seconds: 300.0 }, Lapse { readings: 96, seconds: DAY }];
/// The newest readings may be the run-up to an alarm, so routine training leaves this many out.
const RUN_UP: f64 = 32.0;

impl Asset {
    /// How far the warm-up has come, from 0 to 1.
    pub(super) fn warm_up_progress(&self) -> f32 {
        let age = self.clock.age;
        let share = |needed: Lapse| {
            (age.readings as f64 / needed.readings as f64).min(age.seconds / needed.seconds)
        };
        let progress = match self.settings.warmup {
            Some(readings) => age.readings as f64 / f64::from(readings),
            None => WARM_UPS.map(share).into_iter().fold(0.0, f64::max),
        };
        if progress < 1.0 { (progress as f32).min(0.999) } else { 1.0 }
    }

    /// Learns what there is to learn from a reading that has been judged.
    pub(super) fn learn(&mut self, step: &Step, out: &mut Outbox) {
        let changed = self.book.refresh(&self.tags);
        if let Some(monitor) = &mut self.cache.monitor {
            monitor.learn(&mut self.statistics, step, self.warm, self.book.context(&self.settings));
        }
        // However long a fault lasts, half of the sample stays from before it.
        let crowding = self.book.in_alarm_since().is_some_and(|since| step.age > 2.0 * since);
        if let Some(place) = (!crowding).then(|| self.sample.draw(step.interval)).flatten() {
            let cells = cells(&self.tags.values, &self.cache.lags, self.cache.monitor.as_ref());
            self.sample.put(
                place,
                Origin { time: Some(step.time), age: step.age, pinned: false },
                &cells,
            );
        }
        if self.clock.age.readings == 1 {
            let fingerprint = self.window.stamps.back().map_or(0, |stamp| stamp.fingerprint);
            self.cache.schedule.stagger = fingerprint as f32 / u32::MAX as f32;
        }
        self.take_effect(changed, out);

        let ends_warm_up =
            !self.warm && self.warm_up_progress() >= 1.0 && self.window.stamps.len() >= 8;
        self.warm |= ends_warm_up;
        let first_is_due =
            self.cache.monitor.is_none() && self.window.stamps.len() == window::CAPACITY;
        if ends_warm_up || first_is_due {
            self.train(true, out);
        } else if self.cache.monitor.is_some() && self.is_training_due() {
            self.train(false, out);
        }
        if ends_warm_up {
            self.check_settings(out);
        }
        self.take_over(out);
    }

    /// Tells of names in the settings that mean nothing for this asset.
    pub fn check_settings(&self, out: &mut Outbox) {
        let unmatched = self.unmatched_settings();
        if !unmatched.is_empty() {
            out.events.push_back(Event::SettingsUnmatched(self.name.clone(), unmatched));
        }
    }

    /// Acts on what the book has decided. `changed` is whether its standings or ceilings have.
    pub(super) fn take_effect(&mut self, changed: bool, out: &mut Outbox) {
        let effects = self.book.take_effects();
        let mut retrain = false;
        for &effect in &effects {
            let Some(monitor) = &mut self.cache.monitor else { return };
            match effect {
                Effect::Wearing(tag, since) => self.statistics.retract_slow(1 + tag, since),
                Effect::Passed(tag, seconds) => monitor.ladder.pass(tag, seconds),
                Effect::Slight(tag, ref peaks) => self.statistics.include(1 + tag, peaks),
                Effect::Absolved(tag) => monitor.ladder.restart(tag),
                Effect::Dropped(exclusion) => self.sample.blank(exclusion),
                Effect::Revoked(tag, since) => {
                    self.statistics.retract(1 + tag, since);
                    self.sample.blank(Exclusion { tag, ages: [since, f64::MAX] });
                    monitor.ladder.restart(tag);
                    retrain = true;
                }
                Effect::Admitted { present } => {
                    if present {
                        self.pin_window(self.book.states().last().map_or(0.0, |ages| ages[0]));
                    }
                    retrain = true;
                }
            }
        }
        if let Some(monitor) = self.cache.monitor.as_mut().filter(|_| changed) {
            monitor.calibrate(
                &self.statistics,
                &self.clock.standstill(),
                self.book.context(&self.settings),
            );
        }
        if retrain {
            self.train(true, out);
        }
    }

    /// Gives the window's readings since an age a lasting place in the sample.
    fn pin_window(&mut self, since: f64) {
        let (mut lags, latest) = (Lags::default(), self.clock.standstill());
        let count = self.window.readings(latest).filter(|(step, _)| step.age > since).count();
        let first = self.window.stamps.len() - count;
        for (index, (step, values)) in self.window.readings(latest).enumerate() {
            lags.advance(values, &step, &[]);
            if index >= first && (index - first).is_multiple_of((count / FEWEST_VALUES).max(1)) {
                let origin = Origin { time: Some(step.time), age: step.age, pinned: true };
                self.sample.insert(origin, &cells(values, &lags, None));
            }
        }
    }

    /// Forgets a tag whose values have changed their meaning.
    pub(super) fn forget(&mut self, tag: usize) {
        self.window.values.blank(tag);
        self.sample.blank(Exclusion { tag, ages: [f64::MIN, f64::MAX] });
        self.statistics.retract(1 + tag, f64::MIN);
        self.cache.lags.forget(tag);
        self.book.forget(&self.tags.all[tag].name);
        if let Some(monitor) = &mut self.cache.monitor {
            monitor.forget(tag);
        }
    }

    fn hints(&self) -> Vec<Hint> {
        let standings = self.book.context(&self.settings).standings;
        let hint = |(tag, &standing): (&Tag, &Standing)| Hint {
            origin: tag.signal.origin() as f32,
            is_state: tag.signal.kind == Kind::State,
            is_input: tag.is_input(),
            works: tag.sensor.fault.is_none() && !tag.is_ignored(),
            in_alarm: standing != Standing::Clear,
        };
        self.tags.all.iter().zip(standings).map(hint).collect()
    }

    fn expectations(&self) -> Option<&Expectations> {
        self.cache.monitor.as_ref().map(|monitor| &monitor.model.expectations)
    }

    /// Whether the window has enough values of a tag that the model does not know.
    fn has_newcomer(&self) -> bool {
        let Some(present) = self.expectations() else { return false };
        let is_new = |tag: usize| {
            let values = self.window.values.iter().filter_map(|row| row.get(tag));
            present.profile(tag).is_none()
                && values.filter(|x| !x.is_nan()).count() >= FEWEST_VALUES
        };
        (0..self.tags.all.len()).any(is_new)
    }

    /// Whether the expectations are old, or their tags have changed, or one has lost a predictor.
    fn is_fit_outdated(&self, hints: &[Hint]) -> bool {
        let Some(present) = self.expectations() else { return true };
        let has_lost = |tag: usize| {
            !hints[tag].in_alarm && present.predictors(tag).any(|(tag, _)| !hints[tag].works)
        };
        self.cache.schedule.is_fit_due(self.clock.age)
            || present.profiles.len() != hints.len()
            || (0..hints.len()).any(has_lost)
    }

    fn is_training_due(&mut self) -> bool {
        let (schedule, age) = (&mut self.cache.schedule, self.clock.age);
        schedule.is_due(age, &self.settings)
            || schedule.take_review(age)
                && (self.is_fit_outdated(&self.hints()) || self.has_newcomer())
    }

    /// Asks for a new model. An `urgent` one knows the newest readings, and judges the next.
    pub fn train(&mut self, urgent: bool, out: &mut Outbox) {
        let (age, interval) = (self.clock.age, self.clock.interval());
        let hints = self.hints();
        let has_newcomer = self.has_newcomer();
        let refit = urgent || has_newcomer || self.is_fit_outdated(&hints);
        let present = self.expectations().cloned().unwrap_or_default();
        // A tag that has joined would take ages to get its share of a sample that covers years.
        if has_newcomer {
            self.pin_window(age.seconds - 2.0 * FEWEST_VALUES as f64 * interval);
        }

        let ripe =
            ripe_age(age.seconds).min(age.seconds - if urgent { 0.0 } else { RUN_UP * interval });
        let states = self.book.states();
        let (origins, cells) =
            self.sample.select(hints.len(), &self.book.exclusions(), &states, ripe);
        let generation = self.cache.schedule.generation;
        let lesson = Lesson {
            origins,
            cells,
            hints,
            states,
            interval: interval as f32,
            present,
            refit,
            generation,
        };
        if lesson.origins.len() >= 2 {
            self.cache.schedule.request(lesson, age, urgent);
            self.resume_training(out);
        }
    }

    /// Hands out the job for the model that was asked for, if it is not back.
    pub fn resume_training(&self, out: &mut Outbox) {
        out.jobs.extend(self.cache.schedule.job(&self.name, &self.settings));
    }

    pub fn handle_model(&mut self, trained: Trained, out: &mut Outbox) {
        self.cache.schedule.receive(trained);
        self.take_over(out);
    }

    /// Lets the next model take over, if it is back and due.
    fn take_over(&mut self, out: &mut Outbox) {
        let Some((model, urgent)) = self.cache.schedule.take_due(self.clock.age) else { return };
        let (latest, context) = (self.clock.standstill(), self.book.context(&self.settings));
        if urgent {
            self.cache.lags.release(&model.expectations.profiles);
        }
        match &mut self.cache.monitor {
            Some(monitor) => {
                monitor.replace_model(model, &mut self.statistics);
                monitor.calibrate(&self.statistics, &latest, context);
            }
            None => {
                let monitor =
                    Monitor::start(model, &self.window, latest, &mut self.statistics, context);
                self.cache.monitor = Some(monitor);
            }
        }
        self.cache.model_since = latest.age;
        if urgent && self.warm {
            out.events.push_back(Event::LearningFinished(self.name.clone()));
        }
    }
}

/// A reading as a row of the sample.
fn cells(values: &[f32], lags: &Lags, monitor: Option<&Monitor>) -> Vec<Cell> {
    let cell = |tag: usize| {
        // The surprise of a tag in alarm is that of a model which does not know its state.
        let monitor = monitor.filter(|monitor| !monitor.findings.tags[tag].unusual);
        let surprise = monitor.map_or(f32::NAN, |monitor| monitor.smoothed[tag][0]);
        Cell::new(values[tag], lags.0[tag].free, surprise)
    };
    (0..values.len()).map(cell).collect()
}
