//! An asset's state, for metrics, pages and reports.

use super::silence::Presence;
use super::tags::Tag;
use super::{Asset, explain};
use crate::engine::model::Model;
use crate::engine::model::job::QUANTILES;
use crate::engine::model::lane::FOREST;
use crate::engine::model::modes::sorted;
use crate::engine::{Detail, Feedback, ModelStatus, Summary, TagDetail};

/// The readings whose scores count as recent.
const RECENT: usize = 128;

impl Asset {
    pub fn is_learning(&self) -> bool {
        !self.is_scoring()
    }

    pub fn summary(&self) -> Summary {
        Summary {
            alarms: self.alarms.state(&self.name),
            learning: self.is_learning().then(|| self.warm_up_progress()),
            silent: self.silence.presence != Presence::Sending,
            tags: self.tags.all.iter().filter(|tag| !tag.is_ignored()).count(),
            readings: self.clock.age.readings,
            newest: self.clock.newest,
            severity: self.severity,
            model: self
                .model
                .as_deref()
                .filter(|_| self.warm)
                .map(|model| self.model_status(model)),
        }
    }

    fn model_status(&self, model: &Model) -> ModelStatus {
        let recent = sorted(self.window.stamps.iter().rev().take(RECENT).map(|stamp| stamp.score));
        let scores = if recent.is_empty() { &model.scores } else { &recent };
        let quantile = |share: f32| scores[(share * scores.len() as f32) as usize];
        // The earth mover's distance is the mean gap between like quantiles.
        let gaps =
            model.scores.iter().enumerate().map(|(i, trained)| {
                (quantile((i as f32 + 0.5) / QUANTILES as f32) - trained).abs()
            });
        let age_seconds = self.clock.age.seconds - self.model_since;
        let period = self.training.period(self.clock.age.readings, &self.settings) as f64
            * self.clock.interval();
        ModelStatus {
            age_seconds,
            staleness: (age_seconds / period) as f32,
            score_median: quantile(0.5),
            score_p95: quantile(0.95),
            threshold: model.threshold.unwrap_or(model.limits.gauge(0).range(FOREST)[1].min(1.0)),
            score_drift: gaps.sum::<f32>() / QUANTILES as f32,
            alarm_rate: self.alarm_rate(),
        }
    }

    pub fn detail(&self, readings: usize) -> Detail {
        let skipped = self.window.stamps.len().saturating_sub(readings);
        let stamps = self.window.stamps.iter().skip(skipped);
        let rows = self.window.values.iter().skip(skipped);
        let latest = self
            .window
            .values
            .len()
            .checked_sub(1)
            .map_or(&[][..], |last| self.window.values.row(last));
        let model = self.model.as_deref().filter(|_| self.warm);
        let describe = |(index, tag): (usize, &Tag)| {
            let value = |row: &[f32]| {
                row.get(index).map_or(f64::NAN, |&x| explain::tidy(tag.unconvert(x), x))
            };
            let crept = self.baseline.as_ref().map_or(0.0, |baseline| baseline.severity(index));
            TagDetail {
                tag: tag.name.clone(),
                counter: tag.signal.counter,
                values: rows.clone().map(value).collect(),
                expected: model
                    .and_then(|model| explain::band(model, latest, index))
                    .map(|band| tag.unconvert_range(band)),
                drift: self
                    .departure
                    .as_ref()
                    .map_or(crept, |departure| departure.severity(1 + index)),
            }
        };
        let confirmed = self.episode.iter().filter(|episode| episode.confirmed);
        let active = confirmed.map(|episode| Feedback {
            start: episode.start,
            end: self.clock.newest,
            fault: episode.fault.clone(),
        });
        Detail {
            summary: self.summary(),
            times: stamps.clone().map(|stamp| stamp.time).collect(),
            scores: stamps.map(|stamp| stamp.score).collect(),
            series: self
                .tags
                .all
                .iter()
                .enumerate()
                .filter(|(_, tag)| !tag.is_ignored())
                .map(describe)
                .collect(),
            feedback: self.journal.feedback().chain(active).collect(),
        }
    }
}
