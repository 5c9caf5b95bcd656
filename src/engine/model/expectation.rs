//! Each tag's expected value, given the others.
//!
//! A tag's own past is never among its sources, or the expectation would follow its fault.

use serde::{Deserialize, Serialize};

use super::MOST_SURPRISE;
use super::lags::Lags;
use super::profile::Profile;
use super::regression::Fit;
use super::source::{Basis, Calendar, Source, dot};
use crate::engine::Evidence;
use crate::numeric::{mean, select};

/// Beyond the range of a source, a prediction is continued in a straight line, give or take this
/// share of the part that was added.
const ROOM: f32 = 0.7;
/// When a source moves through all its range at once, the room is this many times the tag's own.
const UPHEAVAL: f32 = 2.5;
/// A source that has just moved by this share of its range is in a changeover, and the tag's own
/// move then adds to the room.
const STIRRED: f32 = 0.01;
/// A clock that is an hour off must leave room to spare.
const HOURS_OFF: f32 = 1.4;
/// A few fixed lags only approximate a machine's own, so their part may be off by this share.
const LAG_SLACK: f32 = 0.15;
/// After a change of state, that room falls to a quarter in this many seconds.
const CHANGEOVER_SECONDS: f32 = 60.0;
/// Of the training residuals, this share at either end shows states that the sources do not explain,
/// as far as it lies beyond this many times the noise.
const MISFIT_SHARE: f32 = 0.015;
const MISFIT_NOISE: f32 = 8.0;
/// The expected values of a tag fall into this many equal steps, each with a noise of its own.
const STEPS: usize = 6;
/// No step's noise is less than this share of the mean.
const QUIETEST: f32 = 0.3;
/// A machine is idle, and its wear cannot show, in this lowest share of a tag's expected values.
const IDLE_SHARE: f32 = 0.12;

/// One source's part in a prediction.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Term {
    pub source: usize,
    weights: Basis,
    /// The change in the prediction for each unit of the source's tag.
    gain: f32,
}

/// How one tag is predicted.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Prediction {
    intercept: f32,
    /// The strongest first. With none, the tag is expected at its mean.
    pub terms: Vec<Term>,
    /// The lowest and highest prediction in training.
    range: [f32; 2],
    /// The noise at each step of that range, as a multiple of that while running.
    shape: [f32; STEPS],
    /// The standard deviation of the residual, without its slow changes. Always above zero.
    pub noise: f32,
    /// The lowest and highest residual in training, less the few most extreme.
    extremes: [f32; 2],
    /// The lowest and highest mean residual in known states that the sources do not explain.
    pub offsets: [f32; 2],
    /// How much larger residuals are on readings that were not trained on.
    pub optimism: f32,
}

/// What is expected of one tag in one reading.
#[derive(Debug, Clone, Copy)]
pub struct Expected {
    pub value: f32,
    /// The noise in these conditions, as a multiple of that while running.
    pub scale: f32,
    /// (value - expected) / scale, less the room for conditions never seen. NaN if unknown.
    pub residual: f32,
    pub idle: bool,
}

impl Expected {
    pub const NOTHING: Self = Self { value: f32::NAN, scale: 1.0, residual: f32::NAN, idle: false };
}

impl Prediction {
    /// The prediction of a tag with these training values, which are in order of time.
    /// Also returns their residuals.
    pub fn new(
        values: &[f32],
        profile: &Profile,
        fit: Option<Fit>,
        sources: &[Source],
    ) -> (Self, Vec<f32>) {
        let centre = mean(values.iter().map(|&x| profile.clamp(x)));
        let Fit { intercept, terms, expected, optimism } = fit.unwrap_or_else(|| Fit {
            intercept: centre,
            terms: Vec::new(),
            expected: vec![centre; values.len()],
            optimism: 1.0,
        });
        let expected: Vec<_> = expected.into_iter().map(|x| profile.clamp(x)).collect();
        let term = |(source, weights): (usize, Basis)| Term {
            source,
            weights,
            gain: sources[source].gain(&weights),
        };
        let low = expected.iter().copied().fold(profile.high, f32::min);
        let high = expected.iter().copied().fold(profile.low, f32::max);
        let mut prediction = Self {
            intercept,
            terms: terms.into_iter().map(term).collect(),
            range: [low, high],
            shape: [1.0; STEPS],
            noise: 0.0,
            extremes: [0.0; 2],
            offsets: [0.0; 2],
            optimism: optimism.clamp(1.0, 2.0),
        };
        if !prediction.terms.is_empty() {
            prediction.shape = prediction.shape_of(values, &expected);
        }
        let residual = |(x, &expected): (&f32, &f32)| (x - expected) / prediction.scale(expected);
        let residuals: Vec<_> = values.iter().zip(&expected).map(residual).collect();
        // For a bell, the mean absolute difference of two values is 2/√π standard deviations.
        let differences = residuals.windows(2).map(|pair| (pair[1] - pair[0]).abs());
        prediction.noise = (trimmed_mean(differences) / 1.128).max(0.3 * profile.tick());
        prediction.extremes =
            select(&residuals, [MISFIT_SHARE, 1.0 - MISFIT_SHARE]).unwrap_or_default();
        if !prediction.terms.is_empty() {
            let ([low, high], usual) = (prediction.extremes, MISFIT_NOISE * prediction.noise);
            prediction.allow([low + usual, high - usual]);
        }
        (prediction, residuals)
    }

    /// A residual beyond the offsets, in units of the noise.
    pub fn surprise(&self, residual: f32) -> f32 {
        let beyond = residual - residual.clamp(self.offsets[0], self.offsets[1]);
        (beyond / self.noise).clamp(-MOST_SURPRISE, MOST_SURPRISE)
    }

    /// How far residuals go beyond these offsets that an `older` model's offsets covered.
    pub fn uncovered(&self, older: &Self) -> [f32; 2] {
        [
            (older.offsets[0].max(self.extremes[0]) - self.offsets[0]).min(0.0),
            (older.offsets[1].min(self.extremes[1]) - self.offsets[1]).max(0.0),
        ]
    }

    /// Widens the offsets to these.
    pub fn allow(&mut self, [low, high]: [f32; 2]) {
        self.offsets = [self.offsets[0].min(low), self.offsets[1].max(high)];
    }

    /// Vibration is noisier at full load than at rest, and every tag is during a changeover.
    fn shape_of(&self, values: &[f32], expected: &[f32]) -> [f32; STEPS] {
        let mut running = Vec::with_capacity(values.len());
        let mut by_step = [(); STEPS].map(|()| Vec::with_capacity(values.len()));
        for (x, &expected) in values.iter().zip(expected) {
            let (error, place) = ((x - expected).abs(), self.place(expected));
            if !is_idle(place) {
                running.push(error);
            }
            let nearest = (f64::from(place) + 0.5) as usize;
            by_step[nearest].push(error);
        }
        let overall = trimmed_mean(running.iter().copied());
        by_step.map(|mut errors| {
            // A step with few rows leans on the others.
            errors.extend([overall; 4]);
            (trimmed_mean(errors.iter().copied()) / overall).max(QUIETEST)
        })
    }

    /// Where an expected value lies among the steps.
    fn place(&self, expected: f32) -> f32 {
        let [low, high] = self.range;
        let share = (expected - low) / (high - low).max(f32::MIN_POSITIVE);
        share.clamp(0.0, 1.0) * (STEPS - 1) as f32
    }

    fn scale(&self, expected: f32) -> f32 {
        let place = self.place(expected);
        let step = (place as usize).min(STEPS - 2);
        self.shape[step] + (place - step as f32) * (self.shape[step + 1] - self.shape[step])
    }

    /// `upheaval` is the tag's own.
    fn expect(&self, x: f32, upheaval: f32, inputs: &[Option<Input>]) -> Expected {
        if self.terms.is_empty() {
            let residual = x - self.intercept;
            return Expected { value: self.intercept, residual, ..Expected::NOTHING };
        }
        let (mut value, mut room) = (self.intercept, 0.0);
        let mut extension = 0.0;
        for term in &self.terms {
            let Some(input) = &inputs[term.source] else { return Expected::NOTHING };
            let beyond = term.gain * input.excess;
            let part = dot(&input.basis, &term.weights);
            value += part;
            room += input.slack * part.abs();
            extension += beyond;
            room +=
                input.hourly.map_or(0.0, |hourly| HOURS_OFF * dot(&hourly, &term.weights).abs());
            room += ROOM * (beyond.abs() + term.gain * input.doubt);
            if input.upheaval > STIRRED {
                room += UPHEAVAL * (input.upheaval + upheaval) * (self.range[1] - self.range[0]);
            }
        }
        let value = value.max(self.range[0]).min(self.range[1]) + extension;
        let (error, scale) = (x - value, self.scale(value));
        let residual = (error - error.clamp(-room, room)) / scale;
        Expected { value, scale, residual, idle: is_idle(self.place(value)) }
    }
}

fn is_idle(place: f32) -> bool {
    place < IDLE_SHARE * (STEPS - 1) as f32
}

/// The mean of sizes, each counted as at most five times their plain mean.
fn trimmed_mean(sizes: impl Iterator<Item = f32> + Clone) -> f32 {
    let most = 5.0 * mean(sizes.clone());
    mean(sizes.map(|size| if size > most { most } else { size }))
}

/// What a source makes of one reading.
#[derive(Debug, Clone, Copy)]
pub struct Input {
    basis: Basis,
    /// How far its tag is beyond the range that training saw.
    excess: f32,
    doubt: f32,
    /// The share of its part in a prediction that may be wrong.
    slack: f32,
    upheaval: f32,
    hourly: Option<Basis>,
}

/// The predictions of all tags of an asset.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Expectations {
    /// `None` for a tag with too few values.
    pub profiles: Vec<Option<Profile>>,
    /// `None` for such a tag, and for states.
    pub predictions: Vec<Option<Prediction>>,
    /// Those that some prediction uses.
    pub sources: Vec<Source>,
}

impl Expectations {
    /// Keeps only the sources that are used.
    pub fn new(
        profiles: Vec<Option<Profile>>,
        mut predictions: Vec<Option<Prediction>>,
        offered: &[Source],
    ) -> Self {
        let mut places = vec![None; offered.len()];
        let mut sources = Vec::new();
        for term in predictions.iter_mut().flatten().flat_map(|prediction| &mut prediction.terms) {
            term.source = *places[term.source].get_or_insert_with(|| {
                sources.push(offered[term.source].clone());
                sources.len() - 1
            });
        }
        Self { profiles, predictions, sources }
    }

    /// Takes a tag's profile and prediction from an older model.
    pub fn inherit(&mut self, older: &Self, tag: usize) {
        let Some(mut prediction) = older.prediction(tag).cloned() else { return };
        for term in &mut prediction.terms {
            self.sources.push(older.sources[term.source].clone());
            term.source = self.sources.len() - 1;
        }
        self.profiles[tag] = older.profiles[tag];
        self.predictions[tag] = Some(prediction);
    }

    pub fn profile(&self, tag: usize) -> Option<&Profile> {
        self.profiles.get(tag)?.as_ref()
    }

    pub fn prediction(&self, tag: usize) -> Option<&Prediction> {
        self.predictions.get(tag)?.as_ref()
    }

    /// The tags that predict this one, each with its gain.
    pub fn predictors(&self, tag: usize) -> impl Iterator<Item = (usize, f32)> {
        let terms = self.prediction(tag).into_iter().flat_map(|prediction| &prediction.terms);
        terms.filter_map(|term| match self.sources[term.source] {
            Source::Tag { tag, .. } => Some((tag, term.gain)),
            ref source => Some((source.tag()?, 0.0)),
        })
    }

    /// The sources that a tag is predicted from.
    pub fn sources_of(&self, tag: usize) -> impl Iterator<Item = &Source> {
        let terms = self.prediction(tag).into_iter().flat_map(|prediction| &prediction.terms);
        terms.map(|term| &self.sources[term.source])
    }

    /// What a departure from a tag's prediction is called, if it has sources.
    pub fn evidence(&self, tag: usize) -> Option<Evidence> {
        Some(self.sources[self.prediction(tag)?.terms.first()?.source].evidence())
    }

    /// Fills `expected` for a reading. `inputs` is room to work in.
    pub fn expect(
        &self,
        values: &[f32],
        lags: &Lags,
        calendar: impl FnOnce() -> Calendar,
        inputs: &mut Vec<Option<Input>>,
        expected: &mut Vec<Expected>,
    ) {
        let uses_calendar = self.sources.iter().any(|source| source.tag().is_none());
        let calendar = if uses_calendar { calendar() } else { Calendar::default() };
        let input = |source: &Source| {
            let tag = source.tag().unwrap_or_default();
            // The model knows nothing of a tag that has changed its meaning since.
            let x = self.profile(tag).and(values.get(tag)).copied().unwrap_or(f32::NAN);
            let lag = lags.0.get(tag).copied().unwrap_or_default();
            let basis = source.basis(x, &lag.bounded, &calendar)?;
            let mut input = Input {
                basis,
                excess: 0.0,
                doubt: 0.0,
                slack: 0.0,
                upheaval: 0.0,
                hourly: source.hourly(&calendar),
            };
            match source {
                Source::Tag { profile, .. } => {
                    input.excess = x - profile.clamp(x);
                    input.upheaval = lag.upheaval;
                }
                Source::Lags { .. } => {
                    input.doubt = lag.doubt;
                    input.slack = LAG_SLACK;
                }
                Source::State { .. } => {
                    input.upheaval = (1.0 + lag.unchanged / CHANGEOVER_SECONDS).powi(-2)
                }
                Source::Day | Source::Weekend => {}
            }
            Some(input)
        };
        inputs.clear();
        inputs.extend(self.sources.iter().map(input));
        expected.clear();
        expected.extend(values.iter().enumerate().map(|(tag, &x)| {
            let upheaval = lags.0.get(tag).map_or(0.0, |lag| lag.upheaval);
            self.prediction(tag)
                .map_or(Expected::NOTHING, |prediction| prediction.expect(x, upheaval, inputs))
        }));
    }

    /// Drops what is known of a tag whose values have changed their meaning.
    pub fn forget(&mut self, tag: usize) {
        if tag < self.profiles.len() {
            self.profiles[tag] = None;
            self.predictions[tag] = None;
        }
    }
}
