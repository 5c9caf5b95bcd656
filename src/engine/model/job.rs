//! Training: from an asset's memory to its next model.

use std::sync::Arc;

use ndarray::s;
use serde::{Deserialize, Serialize};

use super::calibrate::Calibration;
use super::history::Extremes;
use super::lane::{FEATURES, FOREST, VALUE};
use super::limits::Limits;
use super::modes::{Modes, sorted};
use super::nature::Hint;
use super::relations::Relations;
use super::rows::Rows;
use super::views::Views;
use super::{Context, Memory, Model, Moment, Nature};
use crate::detectors::{self, Kind};
use crate::engine::{Detection, Time};
use crate::forest::{Forest, Params};

/// Readings that are learned all at once are judged in this many parts, each by a model that has
/// not seen it: a model finds its own training readings too usual, and limits would be too tight.
const FOLDS: usize = 8;
/// A tag that has one value in this share of readings is kept from the forest.
const STILL: f32 = 0.95;
/// A stake lies this share of its tag's range outside that range.
const STAKE: f32 = 0.25;
/// The most pairs of stakes. More would use up the depth of the trees.
const MOST_STAKES: usize = 8;
/// How many quantiles of the training scores a model keeps.
pub const QUANTILES: usize = 32;

/// Readings to learn all at once: an asset's first, or those of a state that is now taken as normal.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Lesson {
    /// Each reading's time, and its seconds since the one before.
    pub times: Vec<(Time, f32)>,
    pub values: Rows,
}

impl Lesson {
    fn moments(&self) -> impl Iterator<Item = Moment<'_>> {
        let readings = self.times.iter().zip(self.values.iter());
        readings.map(|(&(time, seconds), values)| Moment { time, seconds, values })
    }
}

/// All that a job depends on, apart from settings.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Input {
    pub memory: Memory,
    pub lesson: Option<Lesson>,
    pub hints: Vec<Hint>,
    /// What past alarms have shown to be normal.
    pub tolerated: Vec<Extremes>,
    /// The forest to keep, if no new one is to be grown.
    pub forest: Option<Arc<Forest>>,
    pub generation: u64,
}

/// What a job makes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Output {
    pub model: Model,
    /// After a lesson: the memory that holds it, and the views at its end.
    pub taught: Option<(Memory, Views)>,
}

impl Input {
    pub fn train(&self, settings: &Detection) -> Output {
        let seed = settings.seed ^ self.generation.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let params = Params::new(settings.trees, settings.samples, seed).unwrap_or_default();
        let (mut memory, mut features) = (self.memory.clone(), Rows::default());
        memory.sample.widen(self.hints.len() * FEATURES);
        memory.grains.resize(self.hints.len(), Default::default());
        // The sample from before a lesson, which its folds train on too.
        let mut earlier = Rows::default();
        if let Some(lesson) = &self.lesson {
            earlier = memory.sample.iter().collect();
            let mut views = Views::default();
            for moment in lesson.moments() {
                views.advance(&moment, &memory.daily, Limits::NONE);
                memory.sample.push(&views.features, u64::MAX, |_| false);
                memory.feel(moment.values);
                features.push(&views.features, lesson.times.len());
            }
            if earlier.len() > 0 {
                memory.sample.imprint();
            }
        }
        let rows: Rows = memory.sample.iter().collect();
        let forest = self.forest.clone().unwrap_or_else(|| {
            Arc::new(
                Forest::fit(staked(lively(&rows)).matrix(), &params)
                    .expect("a job has rows and tags"),
            )
        });
        let natures: Vec<_> =
            memory.grains.iter().zip(&self.hints).map(|(grain, hint)| grain.nature(hint)).collect();
        let fit_context = |rows: &Rows| Context::fit(rows, &natures, &settings.detectors, seed);
        let context = fit_context(&rows);
        let views = self.lesson.as_ref().map(|lesson| {
            let (mut views, mut moments) = (Views::default(), lesson.moments());
            let fold = features.len().div_ceil(FOLDS);
            for start in (0..features.len()).step_by(fold) {
                let others = features.iter().take(start).chain(features.iter().skip(start + fold));
                let context = fit_context(&earlier.iter().chain(others).collect());
                for moment in moments.by_ref().take(fold) {
                    views.advance(&moment, &memory.daily, Limits::NONE);
                    views.relate(moment.values, &context, &forest, Limits::NONE);
                    if earlier.len() == 0 {
                        // The forest has seen every fold, so its limit waits for readings that it has not.
                        views.lanes[0][FOREST] = f32::NAN;
                    }
                    memory.history.add(&views.lanes, moment.seconds);
                    memory.daily.add(moment.time, moment.values);
                }
            }
            memory.history.flush();
            views
        });

        let limits = Calibration {
            history: &memory.history,
            natures: &natures,
            modes: &context.modes,
            tolerated: &self.tolerated,
            settings,
        }
        .limits();
        let lengths = sorted(forest.path_length_batch(rows.matrix()).into_iter());
        let score_above = |share: f32| {
            forest
                .score_of(lengths[((share * lengths.len() as f32) as usize).min(lengths.len() - 1)])
        };
        let model = Model {
            scores: (0..QUANTILES)
                .map(|i| score_above(1.0 - (i as f32 + 0.5) / QUANTILES as f32))
                .collect(),
            usual_path_length: lengths[lengths.len() / 2],
            threshold: settings.score_threshold.or(settings.contamination.map(score_above)),
            context,
            forest,
            limits,
        };
        Output { model, taught: views.map(|views| (memory, views)) }
    }
}

/// The rows without the tags that nearly always keep one value. To the forest, the rare tick of a
/// coarse sensor would be stranger than any fault.
fn lively(features: &Rows) -> Rows {
    let mut lively = features.clone();
    for first in (0..features.width()).step_by(FEATURES) {
        let values = features.iter().map(|row| row[first + VALUE]);
        let usual = features.row(features.len() / 2)[first + VALUE];
        if values.filter(|&x| x == usual).count() as f32 > STILL * features.len() as f32 {
            (first..first + FEATURES).for_each(|feature| lively.blank(feature));
        }
    }
    lively
}

/// The rows, and a few more that each lie just outside the range of some tags.
///
/// A tree cuts only between its rows, so it would score 10,000 degrees like the warmest normal
/// reading. With these stakes some cuts fall outside, and the score goes on rising.
fn staked(mut features: Rows) -> Rows {
    let (count, stakes) = (features.len(), (features.width() / FEATURES).min(MOST_STAKES));
    let mut ranges = vec![[f32::NAN; 2]; features.width()];
    for row in features.iter() {
        ranges
            .iter_mut()
            .zip(row)
            .for_each(|([low, high], &x)| (*low, *high) = (low.min(x), high.max(x)));
    }
    let extra = 2 * stakes;
    for index in 0..extra {
        let mut row = features.row(index * count / extra).to_vec();
        let tags = row.chunks_exact_mut(FEATURES).zip(ranges.chunks_exact(FEATURES));
        for (views, ranges) in tags.skip(index / 2 % stakes).step_by(stakes) {
            for (x, &[low, high]) in views.iter_mut().zip(ranges) {
                *x = if index % 2 == 0 {
                    high + STAKE * (high - low)
                } else {
                    low - STAKE * (high - low)
                };
            }
        }
        features.push(&row, count + extra);
    }
    features
}

impl Context {
    fn fit(features: &Rows, natures: &[Nature], kinds: &[Kind], seed: u64) -> Self {
        let values = features.matrix().slice_move(s![.., VALUE..;FEATURES]);
        let added = kinds.iter().map(|&kind| detectors::fit(kind, values, seed).ok()).collect();
        let modes = Modes::fit(features, natures);
        Self { relations: Relations::fit(features, &modes, natures), modes, added }
    }
}
