//! What is learned about one asset, and the immutable models that are trained from it.
//!
//! A reading becomes channels ([`views`]); normal readings go into [`Memory`]; a [`job`] turns
//! memory into a [`Model`], whose [`limits`] say how strange each channel of the next reading is.

mod calibrate;
pub mod daily;
pub mod history;
pub mod job;
pub mod lane;
pub mod limits;
pub mod modes;
pub mod nature;
pub mod relations;
pub mod rows;
pub mod sample;
pub mod views;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::daily::Daily;
use self::history::{Extremes, HORIZON, History};
use self::lane::{FEATURES, WIDTH};
use self::limits::Limits;
use self::modes::Modes;
use self::nature::{Grain, Nature};
use self::relations::Relations;
use self::sample::Sample;
use self::views::Views;
use super::Time;
use crate::detectors::Fitted;
use crate::forest::Forest;

/// A reading as models see it.
#[derive(Debug, Clone, Copy)]
pub struct Moment<'a> {
    pub time: Time,
    /// Seconds since the reading before.
    pub seconds: f32,
    /// Each tag's value less its origin, or its rate; NaN where missing or not to be trusted.
    pub values: &'a [f32],
}

/// All that is remembered of an asset's normal readings.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Memory {
    sample: Sample,
    history: History,
    daily: Daily,
    grains: Vec<Grain>,
}

impl Memory {
    /// Learns the reading that `views` have just seen, on an asset that sends every `interval`.
    pub fn learn(&mut self, moment: &Moment, views: &Views, modes: &Modes, interval: f64) {
        self.sample.push(&views.features, (HORIZON / interval) as u64, |row| modes.is_scarce(row));
        self.history.add(&views.lanes, moment.seconds);
        self.daily.add(moment.time, moment.values);
        self.feel(moment.values);
    }

    fn feel(&mut self, values: &[f32]) {
        self.grains.resize(values.len(), Grain::default());
        self.grains.iter_mut().zip(values).for_each(|(grain, &x)| grain.add(x));
    }

    /// Learns that channels may reach this far.
    pub fn allow(&mut self, extremes: &[Extremes]) {
        self.history.add_peaks(extremes);
    }

    /// Forgets the channels over all tags, which mean something else once a tag has joined.
    pub fn forget_whole(&mut self) {
        (0..WIDTH).for_each(|channel| self.history.forget(channel));
    }

    /// Forgets a tag whose values have changed their meaning.
    pub fn forget(&mut self, tag: usize) {
        (0..WIDTH).for_each(|view| self.history.forget((1 + tag) * WIDTH + view));
        (0..FEATURES).for_each(|view| self.sample.forget(tag * FEATURES + view));
        self.daily.forget(tag);
        if let Some(grain) = self.grains.get_mut(tag) {
            *grain = Grain::default();
        }
    }

    /// Takes back the last few readings, which led up to an alarm.
    pub fn retract(&mut self) {
        self.sample.retract(self.history.retract());
    }
}

/// What a reading is compared with, apart from the forest.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Context {
    pub modes: Modes,
    pub relations: Relations,
    /// The detectors that settings add, over the tags' values; `None` where one could not be fitted.
    pub added: Vec<Option<Fitted>>,
}

/// Everything needed to judge a reading.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Model {
    pub context: Context,
    pub forest: Arc<Forest>,
    pub limits: Limits,
    /// Evenly spaced quantiles of the scores of the training readings.
    pub scores: Vec<f32>,
    /// The median path length of the training readings.
    pub usual_path_length: f32,
    /// The score above which a reading is flagged, where settings ask for the forest alone.
    pub threshold: Option<f32>,
}

impl Model {
    /// Computes all channels of a reading into `views`. Running means stay near `limits`.
    pub fn view(&self, views: &mut Views, moment: &Moment, memory: &Memory, limits: &Limits) {
        views.advance(moment, &memory.daily, limits);
        views.relate(moment.values, &self.context, &self.forest, limits);
    }

    /// The forest's score of the reading that `views` have just seen.
    pub fn score(&self, views: &Views) -> f32 {
        let known = !views.path_length.is_nan();
        self.forest.score_of(if known { views.path_length } else { self.usual_path_length })
    }
}
