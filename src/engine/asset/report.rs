//! An asset's state, for metrics, pages and reports.

use super::Asset;
use crate::engine::evidence::{FAST, FOREST, RESIDUAL};
use crate::engine::explain::wording::tidy;
use crate::engine::findings::strongest;
use crate::engine::input::signal::Kind;
use crate::engine::input::silence::Presence;
use crate::engine::input::tags::Tag;
use crate::engine::model::training::QUANTILES;
use crate::engine::monitor::Monitor;
use crate::engine::{Detail, Expectation, ModelStatus, Summary, TagDetail};
use crate::numeric::{ranked, sorted};

/// The readings whose scores count as recent.
const RECENT: usize = 128;

impl Asset {
    fn monitor(&self) -> Option<&Monitor> {
        self.cache.monitor.as_ref().filter(|_| self.warm)
    }

    pub fn summary(&self) -> Summary {
        let model = self.monitor().map(|monitor| self.model_status(monitor));
        Summary { model, ..self.outline() }
    }

    pub fn outline(&self) -> Summary {
        Summary {
            alarms: self.book.state(&self.name),
            learning: (!self.warm).then(|| self.warm_up_progress()),
            silent: self.silence.presence != Presence::Sending,
            off_duty: self.silence.off_duty,
            tags: self.tags.all.iter().filter(|tag| !tag.is_ignored()).count(),
            readings: self.clock.age.readings,
            newest: self.clock.newest,
            severity: self.cache.severity,
            wear: self.cache.wear,
            wear_cause: self.wear.cause.clone(),
            model: None,
        }
    }

    fn model_status(&self, monitor: &Monitor) -> ModelStatus {
        let (model, age) = (&monitor.model, self.clock.age);
        let recent = sorted(self.window.stamps.iter().rev().take(RECENT).map(|stamp| stamp.score));
        let scores = if recent.is_empty() { &model.scores } else { &recent };
        // The earth mover's distance is the mean gap between like quantiles.
        let gap = |(i, trained): (usize, &f32)| {
            (ranked(scores, (i as f32 + 0.5) / QUANTILES as f32) - trained).abs()
        };
        let age_seconds = age.seconds - self.cache.model_since;
        let period = self.cache.schedule.period(age, &self.settings) as f64 * self.clock.interval();
        let budget = self.settings.false_alarm_every.as_secs_f64();
        ModelStatus {
            age_seconds,
            staleness: (age_seconds / period) as f32,
            score_median: ranked(scores, 0.5),
            score_p95: ranked(scores, 0.95),
            threshold: model.threshold.unwrap_or(monitor.gauges[0].range(FOREST, 1.0)[1].min(1.0)),
            score_drift: model.scores.iter().enumerate().map(gap).sum::<f32>() / QUANTILES as f32,
            alarm_rate: self.book.call_rate(age.seconds, budget),
        }
    }

    /// Fills in what was expected of the latest reading's values, in that reading's order.
    pub fn fill_expectations(&self, into: &mut [Expectation]) {
        let Some(monitor) = self.monitor().filter(|_| !self.silence.off_duty) else { return };
        let gauges = monitor.gauges.iter().skip(1);
        for ((tag, expected), gauge) in self.tags.all.iter().zip(&monitor.expected).zip(gauges) {
            let [below, above] = gauge.range(RESIDUAL, 1.0);
            let margin = 0.5 * (above - below) * expected.scale;
            let is_quantity = matches!(tag.signal.kind, Kind::Quantity | Kind::Angle);
            let is_known = expected.value.is_finite() && margin.is_normal();
            if is_quantity
                && is_known
                && let Some(slot) = tag.column().and_then(|column| into.get_mut(column))
            {
                *slot = Expectation { value: tag.unconvert(expected.value), margin };
            }
        }
    }

    pub fn detail(&self, readings: usize) -> Detail {
        let skipped = self.window.stamps.len().saturating_sub(readings);
        let stamps = self.window.stamps.iter().skip(skipped);
        let shown = self.tags.all.iter().enumerate().filter(|(_, tag)| !tag.is_ignored());
        Detail {
            summary: self.summary(),
            times: stamps.clone().map(|stamp| stamp.time).collect(),
            scores: stamps.map(|stamp| stamp.score).collect(),
            series: shown.map(|(index, tag)| self.tag_detail(index, tag, skipped)).collect(),
            feedback: self.book.feedback.clone(),
            cleared: self.book.cleared.iter().rev().map(|case| case.alarm.clone()).collect(),
            patterns: self.book.patterns.list.iter().map(|pattern| pattern.known.clone()).collect(),
            unmatched_settings: if self.warm { self.unmatched_settings() } else { Vec::new() },
        }
    }

    fn tag_detail(&self, index: usize, tag: &Tag, skipped: usize) -> TagDetail {
        let value = |row: &[f32]| row.get(index).map_or(f64::NAN, |&x| tidy(tag.unconvert(x), x));
        let monitor = self
            .monitor()
            .filter(|monitor| 1 + index < monitor.gauges.len().min(monitor.ladder.lanes.len()));
        let wear = |monitor: &Monitor| {
            let gauge = &monitor.gauges[1 + index];
            strongest(&gauge.severities(&monitor.ladder.lanes[1 + index], &gauge.allowed)[FAST..])
        };
        let band = monitor.map(|monitor| monitor.value_range(index));
        let predictors =
            monitor.into_iter().flat_map(|monitor| monitor.model.expectations.predictors(index));
        TagDetail {
            tag: tag.name.clone(),
            counter: tag.signal.kind == Kind::Counter,
            state: tag.signal.kind == Kind::State,
            predictors: predictors.map(|(tag, _)| self.tags.all[tag].name.clone()).collect(),
            values: self.window.values.iter().skip(skipped).map(value).collect(),
            expected: band
                .filter(|[low, high]| (high - low).is_finite())
                .map(|band| tag.unconvert_range(band)),
            drift: monitor.filter(|_| !tag.is_input()).map_or(0.0, wear),
        }
    }

    pub(super) fn unmatched_settings(&self) -> Vec<String> {
        let names: Vec<_> = self.tags.names().map(|name| &**name).collect();
        self.settings.unmatched(names.into_iter())
    }
}
