//! Several detectors on one scale, combined.

use serde::{Deserialize, Serialize};

use super::scale::Training;
use super::{Combine, Detector, Error, Fitted, Spec, quantile};

/// A vote flags a row when more than this share is for it.
pub(super) const MAJORITY: f32 = 0.5;
/// The members learn from, and are normalised on, this many rows.
const MAX_ROWS: usize = 10_000;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Ensemble {
    members: Vec<Normalised>,
    combine: Combine,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Normalised {
    detector: Fitted,
    weight: f32,
    /// The median of its training scores, and the distance from there to their limit.
    median: f32,
    reach: f32,
}

impl Ensemble {
    pub fn fit(training: &Training, spec: &Spec) -> Result<Self, Error> {
        let sample = training.sample_with_gaps(MAX_ROWS);
        let members = spec.members.iter().map(|member| {
            let detector = Spec { kind: member.kind, ..spec.clone() }.fit(sample.view())?;
            let mut scores = detector.score_batch(sample.view()).to_vec();
            scores.sort_unstable_by(f32::total_cmp);
            let median = quantile(&scores, 0.5);
            let reach = (detector.limit(&scores) - median).max(f32::EPSILON);
            Ok(Normalised { detector, weight: member.weight, median, reach })
        });
        Ok(Self { members: members.collect::<Result<_, Error>>()?, combine: spec.combine })
    }

    pub fn votes(&self) -> bool {
        self.combine == Combine::Vote
    }
}

impl Detector for Ensemble {
    fn score(&self, row: &[f32]) -> f32 {
        let (mut sum, mut weights) = (0.0, 0.0);
        for member in &self.members {
            let score = (member.detector.score(row) - member.median) / member.reach;
            let say = if self.votes() { f32::from(score > 1.0) } else { score };
            sum += f64::from(member.weight) * f64::from(say);
            weights += f64::from(member.weight);
        }
        (sum / weights) as f32
    }
}
