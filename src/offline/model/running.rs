//! Scoring a table by the running z-score, in which each row is judged by those before it.

use super::feature::Schema;
use super::{Error, Outcome, Scores, Why};
use crate::detectors::RunningZScore;
use crate::ingest::file::Table;

/// A table scored by [`RunningZScore`]. The first rows, which it learns from, score NaN.
#[derive(Debug, Clone)]
pub struct Running {
    schema: Schema,
    threshold: f32,
    scores: Scores,
    /// Each row's feature with the largest z-score.
    causes: Vec<Option<usize>>,
}

impl Running {
    /// A bell curve passes this about twice in a thousand million values.
    pub const DEFAULT_THRESHOLD: f32 = 6.0;

    /// Scores the table in order, and flags rows above `threshold`.
    pub fn score(table: &Table, threshold: f32) -> Result<Self, Error> {
        super::Rule::Fixed(threshold).check()?;
        let schema = Schema::learn(table)?;
        let rows = schema.encode(table)?;
        let (mut detector, mut row) = (RunningZScore::new(rows.ncols()), vec![0.0; rows.ncols()]);
        let judge = |values: ndarray::ArrayView1<f32>| {
            values.assign_to(row.as_mut_slice());
            let known =
                detector.z_scores(&row).enumerate().filter_map(|(feature, z)| Some((feature, z?)));
            let worst = known.max_by(|a, b| a.1.total_cmp(&b.1));
            detector.learn(&row);
            (worst.map(|(feature, _)| feature), worst.map_or(f32::NAN, |(_, z)| z))
        };
        let (causes, scores): (Vec<_>, Vec<_>) = rows.rows().into_iter().map(judge).unzip();
        let flagged = scores.iter().map(|&score| score > threshold).collect();
        Ok(Self { schema, threshold, scores: Scores { scores, flagged, rows }, causes })
    }
}

impl Outcome for Running {
    fn detector(&self) -> String {
        "running zscore".to_owned()
    }

    fn threshold(&self) -> f32 {
        self.threshold
    }

    fn scores(&self) -> &Scores {
        &self.scores
    }

    fn training_scores(&self) -> &[f32] {
        &[]
    }

    fn explain(&self, row: usize) -> Why<'_> {
        Why::new(
            &self.schema.features,
            &self.scores.rows.row(row).to_vec(),
            self.causes[row].as_slice(),
        )
    }
}
