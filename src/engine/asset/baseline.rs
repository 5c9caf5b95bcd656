//! Slow wear: the modes of a healthy machine are pinned, and its readings are held to them while
//! the model moves on.

use serde::{Deserialize, Serialize};

use super::clock::{DAY, Lapse};
use super::tags::Tag;
use crate::engine::Alarm;
use crate::engine::model::Model;
use crate::engine::model::history::Extremes;
use crate::engine::model::lane::MODE;
use crate::engine::model::modes::Modes;
use crate::engine::model::relations::CLIP;

/// The baseline is pinned after this many readings and seconds: days and nights both, yet before
/// wear has come far.
pub const PIN_AFTER: (u64, f64) = (500, 3.0 * DAY);
/// Wear is this many spreads beyond what would be a process alarm, had it come at once.
const MARGIN: f32 = 1.5;
/// The deviation is a mean over this many readings and this many seconds, whichever is longer.
const SMOOTHING: (f32, f32) = (64.0, 3_600.0);

/// A tag is back below this severity. Creep is slow, so it needs more hysteresis than a fault.
const BACK: f32 = 0.7;
/// A creep is slight below this severity.
const SLIGHT: f32 = 1.3;
/// A repair brings the deviation back within this many lengths of its smoothing.
const SLOWLY: f32 = 3.0;
/// A deviation is still near its furthest at this share of it.
const NEAR: f32 = 0.9;

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Creep {
    /// The mean deviation from the nearest pinned mode, in spreads.
    deviation: f32,
    /// The lowest and highest that it may be.
    range: [f32; 2],
    /// The furthest deviation since it left that range, and the readings since it was that far.
    furthest: Option<(f32, u32)>,
}

impl Creep {
    /// For a tag that has no baseline yet.
    const OPEN: Self =
        Self { deviation: 0.0, range: [f32::NEG_INFINITY, f32::INFINITY], furthest: None };

    fn pin(model: &Model, tag: usize) -> Self {
        let [low, high] = model.limits.gauge(1 + tag).range(MODE);
        Self { range: [low.min(0.0) - MARGIN, high.max(0.0) + MARGIN], ..Self::OPEN }
    }

    fn severity(&self) -> f32 {
        (self.deviation / self.range[0]).max(self.deviation / self.range[1])
    }

    /// Wear goes one way, and a repair undoes it at once. What takes more than `slowly` readings
    /// to come back, or never went far, is a season and is expected from then on.
    fn learn_seasons(&mut self, slowly: f32) {
        let (deviation, severity) = (self.deviation, self.severity());
        match &mut self.furthest {
            Some((furthest, since)) if severity < BACK => {
                let slight = (*furthest / self.range[0]).max(*furthest / self.range[1]) < SLIGHT;
                if *since as f32 > slowly || slight {
                    let far = *furthest / NEAR;
                    self.range = [self.range[0].min(far), self.range[1].max(far)];
                }
                self.furthest = None;
            }
            // It counts as coming back from when it was last near its furthest.
            Some((furthest, since)) if deviation.abs() < NEAR * furthest.abs() => {
                *since = since.saturating_add(1)
            }
            Some((furthest, since)) => {
                (*furthest, *since) = (deviation.abs().max(furthest.abs()).copysign(deviation), 0)
            }
            None => self.furthest = (severity > 1.0).then_some((deviation, 0)),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Baseline {
    modes: Modes,
    creeps: Vec<Creep>,
    /// The tag that has crept away, if one has.
    pub cause: Option<usize>,
    /// How long some tag has had no baseline.
    incomplete: Lapse,
}

impl Baseline {
    pub fn pin(model: &Model) -> Self {
        let modes = model.context.modes.clone();
        let creeps = (0..modes.tags()).map(|tag| Creep::pin(model, tag)).collect();
        Self { creeps, modes, cause: None, incomplete: Lapse::default() }
    }

    /// Takes in a reading that raised no process alarm.
    pub fn follow(&mut self, values: &[f32], tags: &[Tag], seconds: f32, interval: f64) {
        self.incomplete.add(seconds);
        let mode = self.modes.nearest(values);
        let weight = 1.0 / SMOOTHING.0.max(SMOOTHING.1 / interval as f32);
        let (mut worst, mut leader) = (0.0, 0);
        for (index, ((creep, &x), tag)) in self.creeps.iter_mut().zip(values).zip(tags).enumerate()
        {
            // The clip leaves room beyond the limit, however wide that is.
            let deviation =
                mode.deviation(index, x).clamp(creep.range[0] - CLIP, creep.range[1] + CLIP);
            // The deviation of a tag that is gone fades, so that it holds no alarm up.
            creep.deviation +=
                weight * (if deviation.is_nan() { 0.0 } else { deviation } - creep.deviation);
            creep.learn_seasons(SLOWLY / weight);
            let severity = creep.severity();
            if severity > worst && tag.matters(creep.deviation / mode.precision[index]) {
                (worst, leader) = (severity, index);
            }
        }
        self.cause = match self.cause {
            _ if worst < BACK => None,
            Some(tag) if self.creeps[tag].severity() >= BACK => Some(tag),
            Some(_) => Some(leader),
            None => (worst > 1.0).then_some(leader),
        };
    }

    /// A tag's distance from the baseline as a multiple of its limit.
    pub fn severity(&self, tag: usize) -> f32 {
        self.creeps.get(tag).map_or(0.0, Creep::severity)
    }

    /// A tag's mean value now, and the range that the baseline expects of that mean.
    pub fn compare(&self, tag: usize, values: &[f32]) -> (f32, [f32; 2]) {
        let mode = self.modes.nearest(values);
        let value = |deviation: f32| mode.centre[tag] + deviation / mode.precision[tag];
        (value(self.creeps[tag].deviation), self.creeps[tag].range.map(value))
    }

    /// Agrees with a drift alarm, or its absence, that is newer than this baseline's state.
    pub fn resume(&mut self, alarm: Option<&Alarm>, tags: &[Tag]) {
        let named = |tag: &Tag| alarm.is_some_and(|alarm| alarm.cause.as_ref() == Some(&tag.name));
        self.cause = tags.iter().take(self.creeps.len()).position(named);
        if self.cause.is_none() {
            self.creeps.iter_mut().for_each(|creep| creep.deviation = 0.0);
        }
    }

    /// Adds the modes that the model has been taught since.
    pub fn adopt(&mut self, model: &Model) {
        self.modes.adopt(&model.context.modes, MARGIN);
    }

    /// Widens the limits to what past alarms have shown to be normal.
    pub fn tolerate(&mut self, tolerated: &[Extremes]) {
        for (creep, extremes) in self.creeps.iter_mut().zip(tolerated.iter().skip(1)) {
            let [high, low] = extremes.sides.map(|side| side[MODE] + MARGIN);
            creep.range = [creep.range[0].min(-low), creep.range[1].max(high)];
        }
    }

    /// Drops the baseline of a tag whose values have changed their meaning.
    pub fn forget(&mut self, tag: usize) {
        self.modes.forget(tag);
        self.creeps.get_mut(tag).into_iter().for_each(|creep| *creep = Creep::OPEN);
    }

    /// Pins the tags that have no baseline, once they have been known for long enough.
    pub fn complete(&mut self, model: &Model) {
        let is_open =
            |tag: &usize| self.creeps.get(*tag).is_none_or(|creep| creep.range[1].is_infinite());
        let open: Vec<_> = (0..model.context.modes.tags()).filter(is_open).collect();
        if !open.is_empty() && !self.incomplete.reaches(PIN_AFTER.0, PIN_AFTER.1) {
            return;
        }
        self.incomplete = Lapse::default();
        self.creeps.resize(model.context.modes.tags(), Creep::OPEN);
        for tag in open {
            self.modes.graft(&model.context.modes, tag);
            self.creeps[tag] = Creep::pin(model, tag);
        }
    }
}
