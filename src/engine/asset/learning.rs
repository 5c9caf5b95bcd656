//! What an asset learns and when: its warm-up, its normal readings, and states that have come to stay.

use std::sync::Arc;

use super::baseline::{Baseline, PIN_AFTER};
use super::clock::DAY;
use super::departure::Departure;
use super::episode::Episode;
use super::journal::Course;
use super::training::Trained;
use super::{Asset, Outbox, window};
use crate::engine::model::Moment;
use crate::engine::model::history::BLOCK;
use crate::engine::model::job::Input;
use crate::engine::model::limits::Limits;
use crate::engine::{AlarmKind, Event, Time};

/// The default warm-up ends after either of these readings and seconds: enough of both for a fast
/// asset, and within its first week for one that sends once an hour.
const WARM_UPS: [(u64, f64); 2] = [(300, 300.0), (96, DAY)];
/// For this many seconds, a week and a day, an asset is still showing its modes: a lasting state
/// that it returns from by itself is one of them.
const YOUTH: f64 = 8.0 * DAY;
/// The fewest readings that are learned in a lesson after the first.
const SHORTEST_LESSON: usize = 64;

/// The journal hears of one normal reading in this many.
const CHECK_EVERY: u64 = 32;

/// Why a model is asked for.
pub(super) enum Occasion {
    /// It is time.
    Routine,
    /// What is normal has changed, and the next reading is to be judged by that.
    Change,
    /// Likewise, with this many of the latest readings to be learned first.
    Lesson(usize),
}

impl Asset {
    /// How far the warm-up has come, from 0 to 1.
    pub(super) fn warm_up_progress(&self) -> f32 {
        let age = self.clock.age;
        let share = |(readings, seconds): (u64, f64)| {
            (age.readings as f64 / readings as f64).min(age.seconds / seconds)
        };
        let progress = match self.settings.warmup {
            Some(readings) => age.readings as f64 / f64::from(readings),
            None => WARM_UPS.map(share).into_iter().fold(0.0, f64::max),
        };
        if progress < 1.0 { (progress as f32).min(0.999) } else { 1.0 }
    }

    /// Learns what there is to learn from a reading that has been judged.
    pub(super) fn learn(&mut self, moment: &Moment, out: &mut Outbox) {
        let readings = self.clock.age.readings;
        if !self.warm {
            self.warm_up(moment, out);
        } else {
            let age = self.clock.age.seconds;
            if let Some(episode) = self.episode.take_if(|episode| episode.is_over()) {
                self.conclude(&episode, moment, out);
            } else if let Some(episode) = self.episode.take_if(|episode| episode.is_lasting(age)) {
                self.depart(&episode, moment.time, out);
            } else if self.is_normal() {
                self.remember(moment);
                if let Some(model) =
                    self.model.as_ref().filter(|_| readings.is_multiple_of(CHECK_EVERY))
                {
                    self.journal.check_in(&model.context.modes, moment.values);
                }
                if self.departure.is_none() {
                    self.watch_baseline(moment);
                }
            }
            if let Some(departure) = self.departure.take_if(|departure| departure.follow(moment)) {
                self.come_back(*departure, moment.time, out);
            }
        }
        if self.model.is_some()
            && self.training.is_idle()
            && self.training.progress(readings, &self.settings) >= 1.0
        {
            self.train(Occasion::Routine, out);
        }
        self.take_over(out);
    }

    fn is_normal(&self) -> bool {
        // A fixed threshold flags part of what is normal. Leaving that out would trim the tails,
        // so that flags breed flags.
        let by_score = self.model.as_ref().is_some_and(|model| model.threshold.is_some());
        self.breach.is_none()
            && (self.episode.is_none() || by_score && self.judgement.calibrated <= 1.0)
    }

    fn remember(&mut self, moment: &Moment) {
        let Some(model) = &self.model else { return };
        self.judgement.unlearned.iter().for_each(|&lane| self.views.hide(lane));
        self.memory.learn(moment, &self.views, &model.context.modes, self.clock.interval());
        self.training.note_learned(moment.seconds);
    }

    fn warm_up(&mut self, moment: &Moment, out: &mut Outbox) {
        self.warm = self.warm_up_progress() >= 1.0 && self.window.stamps.len() >= 8;
        if let Some(model) = &self.model {
            model.view(&mut self.views, moment, &self.memory, Limits::NONE);
            self.remember(moment);
            if self.warm {
                self.train(Occasion::Change, out);
            }
        } else if self.warm || self.window.stamps.len() == window::CAPACITY {
            self.train(Occasion::Lesson(window::CAPACITY), out);
        }
    }

    /// Ends an episode that has calmed down.
    fn conclude(&mut self, episode: &Episode, moment: &Moment, out: &mut Outbox) {
        let Some(modes) = self.model.as_ref().map(|model| &model.context.modes) else { return };
        let age = self.clock.age.seconds;
        let young = age < YOUTH;
        if episode.is_stay(modes.len())
            && self.journal.is_revisit(&episode.signature, age, young && modes.len() > 1, young)
        {
            self.adopt_modes = true;
            return self.absorb(episode, moment.time, Course::Stay, out);
        }
        // A machine with modes passes through all sorts of combinations between them.
        let changeover = modes.len() > 1 && episode.is_only_a_combination();
        if episode.is_brief() && (changeover || episode.is_marginal()) {
            self.memory.allow(&episode.extremes);
        }
        let course = if episode.is_stay(modes.len()) { Course::Stay } else { Course::Passing };
        self.journal.record(episode, moment.time, age, course);
        self.training.soon(self.clock.age.readings, episode.is_brief(), &self.settings);
    }

    /// Adapts to an episode that has come to stay. Its process alarm becomes a drift alarm.
    fn depart(&mut self, episode: &Episode, time: Time, out: &mut Outbox) {
        let Some(model) = self.model.clone() else { return };
        match &mut self.departure {
            Some(departure) => departure.deepen(episode),
            None => {
                let departure =
                    Departure::new(model, self.memory.clone(), self.views.clone(), episode);
                self.departure = Some(Box::new(departure));
            }
        }
        let mut explanation = self
            .alarms
            .get(AlarmKind::Process)
            .map(|alarm| alarm.explanation.clone())
            .unwrap_or_default();
        explanation.summary = format!("a lasting change: {}", explanation.summary);
        let cause = self.tags.all[episode.present_cause()].name.clone();
        self.alarms.set(AlarmKind::Drift, Some(cause), explanation, time);
        self.absorb(episode, time, Course::Lasting, out);
    }

    /// Ends an episode by learning its readings.
    pub(super) fn absorb(
        &mut self,
        episode: &Episode,
        time: Time,
        course: Course,
        out: &mut Outbox,
    ) {
        self.journal.record(episode, time, self.clock.age.seconds, course);
        let with_run_up = (episode.length.readings as usize).saturating_add(2 * BLOCK as usize);
        self.train(Occasion::Lesson(with_run_up.max(SHORTEST_LESSON)), out);
    }

    /// Ends a departure. Either it was one of the machine's modes, or it was a fault and is unlearned.
    fn come_back(&mut self, departure: Departure, time: Time, out: &mut Outbox) {
        let habit = self.clock.age.seconds < YOUTH || self.journal.is_habit(&departure.signature);
        if habit && !departure.confirmed {
            self.adopt_modes = true;
        } else {
            (self.memory, self.views, self.episode) = (departure.memory, departure.views, None);
        }
        self.retrain(out);
        if self.baseline.as_ref().is_none_or(|baseline| baseline.cause.is_none()) {
            self.alarms.clear(AlarmKind::Drift, time);
        }
    }

    /// Asks for a new model.
    pub(super) fn train(&mut self, mut occasion: Occasion, out: &mut Outbox) {
        let interval = self.clock.interval();
        self.window.values.widen(self.tags.all.len());
        // During an alarm, a tag that keeps rising is more likely the fault than a counter.
        if self.episode.is_none() {
            for tag in self.tags.review(&mut self.window, interval) {
                self.memory.forget(tag);
                self.journal.forget(tag);
                self.departure.iter_mut().for_each(|departure| departure.forget(tag));
                self.baseline.iter_mut().for_each(|baseline| baseline.forget(tag));
                if !matches!(occasion, Occasion::Lesson(_)) {
                    let normal =
                        self.window.stamps.iter().rev().take_while(|stamp| stamp.cause.is_none());
                    occasion = Occasion::Lesson(normal.count().max(BLOCK as usize));
                }
            }
        }
        let mut forest = None;
        if let Some(model) = &self.model {
            if model.context.modes.tags() < self.tags.all.len() {
                self.memory.forget_whole();
            } else if matches!(occasion, Occasion::Routine)
                && self.training.keeps_forest(self.clock.age.readings)
            {
                forest = Some(Arc::clone(&model.forest));
            }
        }
        let tolerated = self.journal.tolerated(1 + self.tags.all.len());
        self.baseline.iter_mut().for_each(|baseline| baseline.tolerate(&tolerated));
        let input = Input {
            memory: self.memory.clone(),
            lesson: if let Occasion::Lesson(readings) = occasion {
                Some(self.window.lesson(readings))
            } else {
                None
            },
            hints: self.tags.hints(&self.settings, interval),
            tolerated,
            forest,
            generation: self.training.generation,
        };
        self.training.request(
            input,
            self.clock.age.readings,
            !matches!(occasion, Occasion::Routine),
        );
        out.jobs.extend(self.training.job(&self.name, &self.settings));
    }

    pub fn handle_model(&mut self, trained: Trained, out: &mut Outbox) {
        self.training.receive(trained);
        self.take_over(out);
    }

    /// Lets the next model take over, if it is back and due.
    fn take_over(&mut self, out: &mut Outbox) {
        let Some((output, urgent)) = self.training.take_due(self.clock.age.readings) else {
            return;
        };
        if let Some((memory, views)) = output.taught {
            (self.memory, self.views) = (memory, views);
        }
        let adopt = std::mem::take(&mut self.adopt_modes);
        if let Some(baseline) = self.baseline.as_mut().filter(|_| adopt) {
            baseline.adopt(&output.model);
        }
        let healthy = self.warm
            && self.departure.is_none()
            && self.clock.age.reaches(PIN_AFTER.0, PIN_AFTER.1);
        match &mut self.baseline {
            Some(baseline) if healthy => baseline.complete(&output.model),
            None if healthy => self.baseline = Some(Baseline::pin(&output.model)),
            _ => {}
        }
        (self.model, self.model_since) = (Some(Arc::new(output.model)), self.clock.age.seconds);
        self.loosened = None;
        if urgent && self.warm {
            out.events.push_back(Event::LearningFinished(self.name.clone()));
        }
    }
}
