//! Judging a reading, and raising the three kinds of alarm.

use std::time::Duration;

use super::clock::Lapse;
use super::episode::{CLEAR, Episode};
use super::explain::{self, Case};
use super::judge::{self, leader};
use super::silence::Presence;
use super::{Asset, Flag};
use crate::engine::model::lane::VALUE;
use crate::engine::model::views::Views;
use crate::engine::model::{Model, Moment};
use crate::engine::{AlarmKind, Explanation, Reading, Time};

/// Severity stops here. A tag that never varied would otherwise show billions when it moves.
const HIGHEST_SEVERITY: f32 = 100.0;

impl Asset {
    /// Scores a reading, and keeps the process alarm.
    pub(super) fn watch(&mut self, moment: &Moment) -> (Option<f32>, Option<Flag>) {
        let Some(model) = self.model.take() else { return (None, None) };
        let limits = self.loosened.as_ref().unwrap_or(&model.limits);
        model.view(&mut self.views, moment, &self.memory, limits);
        let score = model.score(&self.views);
        self.judgement.form(limits, &self.views);
        if self.tags.ruled {
            self.judgement.excuse(
                &model,
                &self.views,
                moment.values,
                &self.tags.all,
                &mut self.echo,
            );
        }
        if let Some(threshold) = model.threshold {
            self.judgement.use_threshold(&model, score, threshold);
        }
        self.severity = self.judgement.severity.min(HIGHEST_SEVERITY);
        let flag = if self.severity > 1.0 || self.episode.is_some() {
            self.follow_episode(&model, moment)
        } else {
            None
        };
        self.model = Some(model);
        (Some(score), flag)
    }

    fn follow_episode(&mut self, model: &Model, moment: &Moment) -> Option<Flag> {
        let time = moment.time;
        let mut episode = self.episode.take().unwrap_or_else(|| {
            if self.judgement.calibrated > 1.0 {
                self.memory.retract();
                self.training.withdraw();
            }
            Episode::start(time, &self.views, model)
        });
        episode.extend(moment, &self.judgement, model, &self.memory);
        self.loosened.get_or_insert_with(|| model.limits.clone()).loosen();
        let flag = (self.severity > 1.0).then(|| {
            let weights = self.judgement.blame(model, &self.views);
            let (cause, news) = episode.cause(&self.judgement, &weights);
            let news = news || self.alarms.get(AlarmKind::Process).is_none();
            let case = self.case(model, &self.views, moment.values);
            let explanation = (news || self.is_heard()).then(|| case.explain(&weights, cause));
            if let Some(explanation) =
                explanation.as_ref().filter(|_| news && self.breach.is_none())
            {
                self.raise_process(cause, explanation.clone(), time);
            }
            (cause, explanation)
        });
        // A fault's signature takes shape over its first readings.
        if episode.length.readings.is_power_of_two()
            && !episode.confirmed
            && let Some(fault) = self.journal.resembles(&episode.signature)
        {
            self.alarms.liken(AlarmKind::Process, fault, time);
            episode.fault = Some(fault.into());
        }
        self.episode = Some(episode);
        flag
    }

    fn case<'a>(&'a self, model: &'a Model, views: &'a Views, values: &'a [f32]) -> Case<'a> {
        Case { model, views, judgement: &self.judgement, values, tags: &self.tags.all }
    }

    fn raise_process(&mut self, cause: usize, explanation: Explanation, time: Time) {
        let cause = Some(self.tags.all[cause].name.clone());
        if self.alarms.set(AlarmKind::Process, cause, explanation, time) {
            self.raised = (self.alarm_rate() + 1.0, self.clock.age.seconds);
        }
    }

    /// Clears the process alarm, if nothing holds it up.
    pub(super) fn end_process_alarm(&mut self, time: Time) {
        if self.episode.is_none() && self.breach.is_none() {
            self.alarms.clear(AlarmKind::Process, time);
        }
    }

    /// Process alarms per period of the false-alarm budget.
    pub(super) fn alarm_rate(&self) -> f32 {
        let periods = (self.clock.age.seconds - self.raised.1)
            / self.settings.false_alarm_every.as_secs_f64();
        self.raised.0 * (-periods).exp() as f32
    }

    /// Scores a late or repeated reading, which changes nothing. A repeat gets the verdict that it
    /// had. For a late one only its values count: the running means belong to another time.
    pub(super) fn glance(
        &mut self,
        reading: &Reading,
        fingerprint: u32,
    ) -> (Option<f32>, Option<Flag>) {
        self.tags.peek(reading);
        let earlier = self.window.find(reading.time, fingerprint).copied();
        let breach = self
            .tags
            .breach(reading)
            .map(|(tag, x)| (tag, Some(explain::breach(&self.tags.all[tag], x))));
        let Some(model) = self.model.as_ref().filter(|_| self.warm) else { return (None, breach) };
        let (mut views, mut values) = (self.views.clone(), self.tags.values.clone());
        judge::hide_harmless(model, &mut values, &self.tags.all);
        model.view(
            &mut views,
            &Moment { time: reading.time, seconds: 0.0, values: &values },
            &self.memory,
            &model.limits,
        );
        self.judgement.form(&model.limits, &views);
        let weights: Vec<_> =
            self.judgement.severities[1..].iter().map(|lane| lane[VALUE]).collect();
        let cause = match earlier {
            Some(stamp) => stamp.cause.map(usize::from),
            None => Some(leader(&weights)).filter(|&tag| weights[tag] > 1.0),
        };
        let score = earlier.map(|stamp| stamp.score).filter(|score| !score.is_nan());
        let flag =
            cause.map(|tag| (tag, Some(self.case(model, &views, &values).explain(&weights, tag))));
        (score.or(Some(model.score(&views))), breach.or(flag))
    }

    /// Holds a reading to the hard limits in the settings.
    pub(super) fn watch_hard_limits(&mut self, reading: &Reading, seconds: f32) -> Option<Flag> {
        let Some((tag, value)) = self.tags.ruled.then(|| self.tags.breach(reading)).flatten()
        else {
            self.breach.iter_mut().for_each(|(_, inside)| inside.add(seconds));
            self.breach.take_if(|(_, inside)| inside.reaches(CLEAR.0, CLEAR.1));
            return None;
        };
        let explanation = explain::breach(&self.tags.all[tag], value);
        if self.breach.replace((tag, Lapse::default())).is_none()
            || self.alarms.get(AlarmKind::Process).is_none()
        {
            self.raise_process(tag, explanation.clone(), reading.time);
        }
        Some((tag, Some(explanation)))
    }

    /// Keeps the sensor alarm on the tag that failed last.
    pub(super) fn show_sensors(&mut self, time: Time) {
        let tags = &self.tags.all;
        let faults =
            tags.iter().enumerate().filter_map(|(index, tag)| Some((index, tag.sensor.fault?)));
        let faults = faults.filter(|_| self.warm);
        let count = faults.clone().count();
        let named =
            self.sensor_fault.is_some_and(|named| tags[named.0].sensor.fault == Some(named.1));
        if count == 0 {
            self.sensor_fault = None;
            self.alarms.clear(AlarmKind::Sensor, time);
        } else if !named
            || count > self.faulty_sensors
            || self.alarms.get(AlarmKind::Sensor).is_none()
        {
            let lasted = |fault: &(usize, _)| tags[fault.0].sensor.faulty_seconds();
            self.sensor_fault = faults.min_by(|a, b| lasted(a).total_cmp(&lasted(b)));
            if let Some((tag, fault)) = self.sensor_fault {
                let explanation = explain::sensor(&tags[tag], fault);
                self.alarms.set(AlarmKind::Sensor, Some(tags[tag].name.clone()), explanation, time);
            }
        }
        self.faulty_sensors = count;
    }

    /// The seconds of quiet after which the asset is silent.
    pub fn patience(&self) -> f64 {
        self.silence.patience(self.clock.age.readings, self.clock.interval())
    }

    /// Raises the sensor alarm for an asset that has stopped sending on its own.
    pub fn fall_silent(&mut self, now: Time) {
        self.silence.presence = Presence::Silent;
        let explanation =
            explain::silence(now.seconds_since(self.silence.quiet_since()), self.clock.interval());
        let since = self.silence.quiet_since() + Duration::from_secs_f64(self.patience());
        self.alarms.set(AlarmKind::Sensor, None, explanation, since);
    }

    /// Holds a normal reading to the baseline, and keeps the drift alarm while there is no departure.
    pub(super) fn watch_baseline(&mut self, moment: &Moment) {
        let mut cause = None;
        if let Some(baseline) = &mut self.baseline {
            let before = baseline.cause;
            baseline.follow(moment.values, &self.tags.all, moment.seconds, self.clock.interval());
            cause = baseline.cause;
            if let Some(index) =
                cause.filter(|_| cause != before || self.alarms.get(AlarmKind::Drift).is_none())
            {
                let tag = &self.tags.all[index];
                let explanation = explain::creep(tag, baseline.compare(index, moment.values));
                self.alarms.set(AlarmKind::Drift, Some(tag.name.clone()), explanation, moment.time);
            }
        }
        if cause.is_none() {
            self.alarms.clear(AlarmKind::Drift, moment.time);
        }
    }
}
