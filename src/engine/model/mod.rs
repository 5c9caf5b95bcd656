//! The model of an asset: what each tag is expected to be, and a forest grown on what is not.

pub mod cell;
pub mod expectation;
pub mod lags;
pub mod profile;
pub mod regression;
pub mod source;
pub mod training;

use serde::{Deserialize, Serialize};

use self::expectation::Expectations;
use crate::detectors::Fitted;
use crate::forest::Forest;

/// The forest takes two features of each tag: its surprise, and a running mean of that.
pub const FEATURES: usize = 2;
/// The weight of a new surprise in that mean.
pub const SMOOTHING: f32 = 0.125;
/// Surprise stops at this many standard deviations, so that one spike does not ring in its mean.
pub const MOST_SURPRISE: f32 = 8.0;

/// All that a training job makes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Model {
    pub expectations: Expectations,
    pub forest: Forest,
    /// The detectors that settings add, over the tags' values; `None` where one could not be fitted.
    pub added: Vec<Option<Fitted>>,
    /// Evenly spaced quantiles of the scores of the training readings.
    pub scores: Vec<f32>,
    /// The median path length of the training readings.
    pub usual_path_length: f32,
    /// The score above which a reading is flagged, where settings ask for the forest alone.
    pub threshold: Option<f32>,
}
