//! Rules that turn training scores into a threshold.

use serde::{Deserialize, Serialize};

use super::Error;
use crate::detectors::quantile;

/// Makes a median absolute deviation equal the standard deviation on a bell curve.
const MAD_SCALE: f32 = 1.4826;

/// How a model's threshold is set. A row is flagged if it scores above the threshold.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Rule {
    /// Far beyond the bulk of the training scores, which forces no share. A row with a value far
    /// beyond the bulk of its column, or a category never seen, always scores above it.
    #[default]
    Far,
    /// So that this share of the training rows, from 0 to 1, is flagged; fewer where scores tie.
    Contamination(f64),
    /// The median training score plus three scaled median absolute deviations.
    Robust,
    /// This score.
    Fixed(f32),
}

impl Rule {
    pub(super) fn check(self) -> Result<(), Error> {
        match self {
            Self::Contamination(share) if !(0.0..=1.0).contains(&share) => {
                Err(Error::Rule("the contamination is a share from 0 to 1, such as 0.01 for 1%"))
            }
            Self::Fixed(score) if !score.is_finite() => {
                Err(Error::Rule("the threshold must be a number"))
            }
            _ => Ok(()),
        }
    }

    /// `limit` is the threshold under [`Self::Far`].
    pub(super) fn threshold(self, limit: f32, sorted: &[f32]) -> f32 {
        match self {
            Self::Far => limit,
            Self::Contamination(share) => {
                let flagged = (share * sorted.len() as f64).round() as usize;
                sorted.iter().rev().nth(flagged).copied().unwrap_or(f32::MIN)
            }
            Self::Robust => {
                let median = quantile(sorted, 0.5);
                let mut deviations: Vec<f32> =
                    sorted.iter().map(|score| (score - median).abs()).collect();
                deviations.sort_unstable_by(f32::total_cmp);
                median + 3.0 * MAD_SCALE * quantile(&deviations, 0.5)
            }
            Self::Fixed(score) => score,
        }
    }
}
