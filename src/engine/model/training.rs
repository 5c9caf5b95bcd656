//! Training: from a sample of an asset's readings to its next model.

use ndarray::{Array2, ArrayView1};
use serde::{Deserialize, Serialize};

use super::cell::Cell;
use super::expectation::{Expectations, Prediction};
use super::lags::{self, Lag, Lags};
use super::profile::{FEWEST_VALUES, Profile};
use super::regression::{Design, Target};
use super::source::{BASIS, Calendar, Source};
use super::{FEATURES, MOST_SURPRISE, Model, SMOOTHING};
use crate::detectors;
use crate::engine::input::signal::MOST_STATES;
use crate::engine::time::DAY;
use crate::engine::{Detection, Time};
use crate::forest::{Forest, Params};
use crate::numeric::{median, ranked, sorted};

/// How many quantiles of the training scores a model keeps.
pub const QUANTILES: usize = 32;
/// A state or a known pattern says something once it has this many rows.
const FEWEST_ROWS: usize = 8;
/// A lag or a rhythm is a source once the rows span this many times its length.
const PERIODS: f64 = 2.0;
const TIME_CONSTANTS: f64 = 36.0;
/// A lag and its tag are tried as a pair from this many seconds on. Sooner, they would fit any trend.
const PAIRED: f64 = 4.0 * DAY;
/// The most pairs of stakes. More would use up the depth of the trees.
const MOST_STAKES: usize = 8;

/// What an asset knows of a tag that its values do not show.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Hint {
    /// What was subtracted from its values.
    pub origin: f32,
    pub is_state: bool,
    /// Whether it only explains other tags. As of a state, nothing is expected of it.
    pub is_input: bool,
    /// Whether its sensor works, so that other tags can be predicted from it.
    pub works: bool,
    /// Whether it is in alarm. It is then held to the prediction that it had when it was healthy.
    pub in_alarm: bool,
}

/// When a training row was measured.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Origin {
    /// `None` if it came from a format that kept none.
    pub time: Option<Time>,
    /// The asset's age in seconds.
    pub age: f64,
    /// Whether it stands for a known pattern, and is kept and learned however rare it is.
    pub pinned: bool,
}

/// All that a job depends on, apart from settings.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Lesson {
    /// The rows, in order of time.
    pub origins: Vec<Origin>,
    /// A column for each tag; blank where missing or not to be learned.
    pub cells: Array2<Cell>,
    pub hints: Vec<Hint>,
    /// The ages between which the machine was in a state that has been admitted as normal.
    pub states: Vec<[f64; 2]>,
    pub interval: f32,
    /// The present expectations, and whether to fit them afresh as well as the forest.
    pub present: Expectations,
    pub refit: bool,
    pub generation: u64,
}

impl Lesson {
    pub fn train(&self, settings: &Detection) -> Model {
        let seed = settings.seed ^ self.generation.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let zone = settings.time_zone.as_ref();
        let expectations =
            if self.refit { self.expectations(settings) } else { self.present.clone() };

        let features = self.features(&expectations, |time| Calendar::at(time, zone));
        let params = Params::new(settings.trees, settings.samples, seed).unwrap_or_default();
        let forest =
            Forest::fit(staked(&features).view(), &params).expect("there are rows and tags");
        let lengths = sorted(forest.path_length_batch(features.view()).into_iter());
        let score_above = |share: f32| forest.score_of(ranked(&lengths, share));

        let fit = |&kind| detectors::fit(kind, self.cells.mapv(Cell::value).view(), seed).ok();
        let added = settings.detectors.iter().map(fit);
        Model {
            expectations,
            added: added.collect(),
            scores: (0..QUANTILES)
                .map(|i| score_above(1.0 - (i as f32 + 0.5) / QUANTILES as f32))
                .collect(),
            usual_path_length: ranked(&lengths, 0.5),
            threshold: settings.score_threshold.or(settings.contamination.map(score_above)),
            forest,
        }
    }

    fn expectations(&self, settings: &Detection) -> Expectations {
        let column = |cells: ArrayView1<Cell>| cells.iter().map(|cell| cell.value()).collect();
        let columns: Vec<Vec<f32>> = self.cells.columns().into_iter().map(column).collect();
        let profile = |(values, hint): (&Vec<f32>, &Hint)| Profile::of(values, hint.origin);
        let profiles: Vec<_> = columns.iter().zip(&self.hints).map(profile).collect();
        let mut sources = self.sources(&columns, &profiles);
        sources.retain(|source| settings.uses(source.evidence()));

        // A tag in alarm keeps the prediction that it has, so none is fitted for it.
        let is_kept =
            |tag: usize| self.hints[tag].in_alarm && self.present.prediction(tag).is_some();
        let predicted = |tag: usize| {
            let Hint { is_state, is_input, .. } = self.hints[tag];
            profiles[tag].as_ref().filter(|_| !is_state && !is_input && !is_kept(tag))
        };
        let target =
            |tag: usize| Some((tag, self.target(tag, &columns[tag], predicted(tag)?, &sources)?));
        let (fitted, targets): (Vec<_>, Vec<_>) = (0..columns.len()).filter_map(target).unzip();
        let fits = self.design(&sources, settings).fit(&targets);
        let mut fits = fitted.into_iter().zip(fits).peekable();
        let predict = |tag: usize| {
            let fit = fits.next_if(|(fitted, _)| *fitted == tag).and_then(|(_, fit)| fit);
            let (mut prediction, residuals) =
                Prediction::new(&columns[tag], predicted(tag)?, fit, &sources);
            prediction.allow(self.offsets(&residuals));
            Some(prediction)
        };
        let predictions = (0..profiles.len()).map(predict).collect();
        let mut expectations = Expectations::new(profiles, predictions, &sources);
        for tag in (0..self.hints.len()).filter(|&tag| self.hints[tag].in_alarm) {
            expectations.inherit(&self.present, tag);
        }
        expectations
    }

    fn design(&self, sources: &[Source], settings: &Detection) -> Design {
        let (zone, span) = (settings.time_zone.as_ref(), self.span());
        // Lags are measured from their tag's value, which is the source before them.
        let partner = |source: usize| {
            (span > PAIRED && matches!(sources[source], Source::Lags { .. })).then(|| source - 1)
        };
        let pinned: Vec<_> = self.origins.iter().map(|row| row.pinned).collect();
        Design::new((0..sources.len()).map(partner).collect(), &pinned, span, |source| {
            let source = &sources[source];
            let (timeless, missing) = (Calendar::default(), [f32::NAN; BASIS]);
            let Some(tag) = source.tag() else {
                let basis = |row: &Origin| source.basis(0.0, &[], &Calendar::at(row.time?, zone));
                return self.origins.iter().map(|row| basis(row).unwrap_or(missing)).collect();
            };
            // Gathered first, so that the reads from far apart overlap.
            let cells = self.cells.column(tag).to_vec();
            let basis = |cell: Cell| source.basis(cell.value(), &cell.lags(), &timeless);
            cells.into_iter().map(|cell| basis(cell).unwrap_or(missing)).collect()
        })
    }

    /// A tag as the regression takes it, if it is worth fitting.
    fn target(
        &self,
        tag: usize,
        values: &[f32],
        profile: &Profile,
        sources: &[Source],
    ) -> Option<Target> {
        let count = values.iter().filter(|x| !x.is_nan()).count();
        let place = |used: &Source| sources.iter().position(|source| source.is_like(used));
        (profile.span() > 0.0 && count >= FEWEST_VALUES).then(|| Target {
            values: values.iter().map(|&x| profile.clamp(x)).collect(),
            own: (0..sources.len()).filter(|&source| sources[source].tag() == Some(tag)).collect(),
            incumbents: self.present.sources_of(tag).filter_map(place).collect(),
        })
    }

    /// The seconds that the rows span, if most of them have times.
    fn span(&self) -> f64 {
        let timed: Vec<_> = self.origins.iter().filter(|row| row.time.is_some()).collect();
        match timed[..] {
            [first, .., last] if 2 * timed.len() > self.origins.len() => last.age - first.age,
            _ => 0.0,
        }
    }

    /// Everything that a tag might be predicted from.
    fn sources(&self, columns: &[Vec<f32>], profiles: &[Option<Profile>]) -> Vec<Source> {
        let span = self.span();
        let is_seen = |tau: &&f32| span > TIME_CONSTANTS * f64::from(**tau);
        let count = lags::time_constants(self.interval).iter().filter(is_seen).count();
        let mut sources = Vec::new();
        for (tag, (profile, hint)) in profiles.iter().zip(&self.hints).enumerate() {
            let values = &columns[tag];
            // A tag that is often missing would often leave others with no expectation.
            let present = values.iter().filter(|x| !x.is_nan()).count();
            match *profile {
                _ if !hint.works || 3 * present < values.len() => {}
                Some(_) if hint.is_state => sources.push(states(tag, values)),
                Some(profile) if profile.span() > 0.0 => {
                    sources.push(Source::Tag { tag, profile });
                    sources.extend((count > 0).then_some(Source::Lags { tag, profile, count }));
                }
                _ => {}
            }
        }
        sources.extend((span > PERIODS * DAY).then_some(Source::Day));
        sources.extend((span > PERIODS * 7.0 * DAY).then_some(Source::Weekend));
        sources
    }

    /// The lowest and highest median residual among the admitted states, and the rows outside them:
    /// a model that cannot tell the states apart lies between them.
    fn offsets(&self, residuals: &[f32]) -> [f32; 2] {
        let mut others = residuals.to_vec();
        let mut levels = Vec::new();
        for &[from, to] in &self.states {
            let first = self.origins.partition_point(|row| row.age < from);
            let end = self.origins.partition_point(|row| row.age <= to).max(first);
            if end - first >= FEWEST_ROWS {
                levels.extend(median(&residuals[first..end]));
                others[first..end].fill(f32::NAN);
            }
        }
        if !levels.is_empty() {
            levels.extend(median(&others));
        }
        levels.into_iter().fold([0.0; 2], |[low, high], level| [low.min(level), high.max(level)])
    }

    /// The forest's features of each row, under these expectations.
    fn features(&self, model: &Expectations, calendar: impl Fn(Time) -> Calendar) -> Array2<f32> {
        let tags = self.hints.len();
        let mut features = Array2::from_elem((self.origins.len(), tags * FEATURES), f32::NAN);
        let (mut values, mut smoothed) = (vec![0.0; tags], vec![0.0; tags]);
        let mut lags = Lags(vec![Lag::settled(); tags]);
        let (mut inputs, mut expected) = (Vec::new(), Vec::new());
        for (row, origin) in self.origins.iter().enumerate() {
            for (tag, cell) in self.cells.row(row).iter().enumerate() {
                values[tag] = cell.value();
                lags.0[tag].bounded = cell.lags();
            }
            model.expect(
                &values,
                &lags,
                || origin.time.map(&calendar).unwrap_or_default(),
                &mut inputs,
                &mut expected,
            );
            for tag in 0..tags {
                let Some(prediction) = model.prediction(tag) else { continue };
                let surprise = prediction.surprise(expected[tag].residual);
                // To the forest, the rare tick of a coarse sensor would be stranger than any fault.
                let still = model.profile(tag).is_none_or(|profile| profile.distinct < 3);
                if surprise.is_nan() || still {
                    continue;
                }
                // Rows that no model has judged lack the running mean, and mostly follow each other.
                smoothed[tag] += SMOOTHING * (surprise - smoothed[tag]);
                let kept = self.cells[[row, tag]].surprise();
                features[[row, tag * FEATURES]] = surprise;
                features[[row, tag * FEATURES + 1]] =
                    if kept.is_nan() { smoothed[tag] } else { kept };
            }
        }
        features
    }
}

fn states(tag: usize, values: &[f32]) -> Source {
    let mut counts = [0; MOST_STATES];
    values.iter().filter(|x| !x.is_nan()).for_each(|&state| counts[state as usize] += 1);
    let mut commonest: Vec<u8> =
        (0..MOST_STATES as u8).filter(|&state| counts[usize::from(state)] >= FEWEST_ROWS).collect();
    let known = commonest.iter().fold(0, |known, state| known | 1 << state);
    commonest.sort_by_key(|&state| std::cmp::Reverse(counts[usize::from(state)]));
    commonest.truncate(BASIS);
    Source::State { tag, commonest, known }
}

/// The rows, and a few more in each of which some tags are as surprising as can be.
///
/// A tree cuts only between its rows, so it would score a failing bearing like the roughest normal
/// reading. With these stakes some cuts fall outside, and the score goes on rising.
fn staked(features: &Array2<f32>) -> Array2<f32> {
    let (rows, tags) = (features.nrows(), features.ncols() / FEATURES);
    let stakes = tags.min(MOST_STAKES);
    let mut staked = features.clone();
    for index in 0..2 * stakes {
        let mut row = features.row(index * rows / (2 * stakes)).to_owned();
        let far = if index % 2 == 0 { MOST_SURPRISE } else { -MOST_SURPRISE };
        for tag in (index / 2..tags).step_by(stakes) {
            let mut cells = row.slice_mut(ndarray::s![tag * FEATURES..(tag + 1) * FEATURES]);
            cells.mapv_inplace(|x| if x.is_nan() { x } else { far });
        }
        staked.push_row(row.view()).expect("it is as wide as the others");
    }
    staked
}
