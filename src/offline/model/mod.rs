//! Batch models: fit one on a table, save it, and score other tables with it.
//!
//! ```no_run
//! use isowatch::detectors::{Kind, Spec};
//! use isowatch::ingest::file::{FileOptions, Table};
//! use isowatch::offline::{Progress, model::Model};
//!
//! let options = FileOptions::default();
//! let healthy = Table::read("healthy.csv".as_ref(), &options)?;
//! let (model, _) = Model::fit(&healthy, &Spec::new(Kind::Iforest), Progress::default())?;
//!
//! let today = model.read_table("today.csv".as_ref(), &options)?;
//! let scores = model.score(&today, Progress::default())?;
//! for row in (0..today.rows).filter(|&row| scores.flagged[row]) {
//!     println!("row {row}: {}", model.explain(&scores, row).summary);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod explain;
mod far;
mod feature;
mod output;
mod running;
mod saved;
mod threshold;

use std::path::Path;

use ndarray::{Array2, ArrayView2, Axis};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Progress;
use crate::detectors::{self, Fitted, Kind, Spec};
use crate::ingest::file::{FileError, FileOptions, Table};
pub use explain::Why;
use far::Scale;
use feature::Schema;
pub use output::{Outcome, write_csv, write_report};
pub use running::Running;
pub(crate) use saved::SIGNATURE;
pub use threshold::Rule;

/// A model keeps this many of its training scores, to set other thresholds by and to draw.
const KEPT_SCORES: usize = 10_001;
/// Rows that one thread scores at a time: enough to repay the forest's batch plan.
const CHUNK_ROWS: std::ops::RangeInclusive<usize> = 512..=16_384;

/// Why a model could not be fitted, read or applied.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The table has nothing to learn from.
    #[error("the file has no column of numbers or categories to learn from")]
    NoFeatures,
    /// The detector refused the table or its settings.
    #[error(transparent)]
    Detector(#[from] detectors::Error),
    /// The table lacks columns that the model needs.
    #[error("the model needs columns that the file lacks: {}", .0.join(", "))]
    MissingColumns(Vec<String>),
    /// Columns are matched by position, and their number differs.
    #[error(
        "with no header to match names by, the file needs the model's {model} columns, but it has {file}"
    )]
    ColumnCount {
        /// The model's number of columns.
        model: usize,
        /// The file's.
        file: usize,
    },
    /// A column holds another kind of value than in training.
    #[error("the column `{0}` held {1} in training, but holds {2} in this file")]
    ColumnKind(String, &'static str, &'static str),
    /// A threshold's setting is out of range.
    #[error("{0}")]
    Rule(&'static str),
    /// The bytes are not a saved model.
    #[error("it is not an isowatch model; `isowatch fit` makes one")]
    NotAModel,
    /// The model is from another release.
    #[error("the model has format {0}, and this release reads up to {version}; upgrade, or fit it again", version = saved::VERSION)]
    Version(u32),
    /// The model's bytes have changed since it was saved.
    #[error("the model is damaged or cut short")]
    Damaged,
}

/// A fitted detector, with the columns that it reads and its threshold.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Model {
    schema: Schema,
    detector: Fitted,
    /// Evenly spaced ranks of the training scores, from the lowest to the highest.
    training_scores: Vec<f32>,
    rule: Rule,
    threshold: f32,
    scale: Scale,
}

/// A model's judgement of each row of a table.
#[derive(Debug, Clone)]
pub struct Scores {
    /// Higher is stranger.
    pub scores: Vec<f32>,
    /// Whether the row is an anomaly, which it is if its score is above the threshold.
    pub flagged: Vec<bool>,
    /// The rows as the detector saw them.
    rows: Array2<f32>,
}

impl Scores {
    /// The number of rows flagged.
    pub fn count_flagged(&self) -> usize {
        self.flagged.iter().filter(|&&flag| flag).count()
    }
}

impl Model {
    /// Fits a model with the default threshold on a table's features, never on its labels. Also
    /// gives its judgement of that table.
    pub fn fit(table: &Table, spec: &Spec, progress: Progress) -> Result<(Self, Scores), Error> {
        Self::fit_with(table, spec, Rule::Far, progress)
    }

    /// [`fit`](Self::fit), with a chosen rule for the threshold.
    pub fn fit_with(
        table: &Table,
        spec: &Spec,
        rule: Rule,
        progress: Progress,
    ) -> Result<(Self, Scores), Error> {
        rule.check()?;
        let schema = Schema::learn(table)?;
        let rows = schema.encode(table)?;
        let filled: Vec<usize> = (0..rows.nrows()).filter(|&row| !is_blank(&rows, row)).collect();
        let detector = if filled.len() == rows.nrows() {
            spec.fit(rows.view())?
        } else {
            spec.fit(rows.select(Axis(0), &filled).view())?
        };
        let mut scores = score_rows(&detector, rows.view(), progress);
        let ranked = |scores: &[f32]| {
            let mut sorted: Vec<f32> = filled.iter().map(|&row| scores[row]).collect();
            sorted.par_sort_unstable_by(f32::total_cmp);
            sorted
        };
        let sorted = ranked(&scores);
        let limit = detector.limit(&sorted);
        let scale = Scale::new(detector.kind(), limit, &sorted);
        let any_raised = scale.raise_all(&schema, &rows, &mut scores);
        let sorted = if any_raised { ranked(&scores) } else { sorted };
        let kept = sorted.len().min(KEPT_SCORES);
        let training_scores =
            (0..kept).map(|rank| sorted[rank * (sorted.len() - 1) / (kept - 1)]).collect();
        let threshold = rule.threshold(limit, &sorted);
        let model = Self { schema, detector, training_scores, rule, threshold, scale };
        let scores = model.judge(table, rows, scores);
        Ok((model, scores))
    }

    /// Sets the threshold anew from the training scores. No score changes.
    pub fn set_rule(&mut self, rule: Rule) -> Result<(), Error> {
        rule.check()?;
        (self.rule, self.threshold) =
            (rule, rule.threshold(self.scale.limit, &self.training_scores));
        Ok(())
    }

    /// The kind of detector.
    pub fn kind(&self) -> Kind {
        self.detector.kind()
    }

    /// Rows that score above this are flagged.
    pub fn threshold(&self) -> f32 {
        self.threshold
    }

    /// The names of the columns that the model reads.
    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.schema.features.iter().map(|feature| feature.name.as_str())
    }

    /// Reads a table to score. Columns that held categories in training are read as such, even if
    /// in this file they all look like numbers.
    pub fn read_table(&self, path: &Path, options: &FileOptions) -> Result<Table, FileError> {
        let known: Vec<&str> = self.columns().collect();
        Table::read_for_model(path, options, &known, &self.schema.text_columns())
    }

    /// Scores a table on every core, with the same result on any number of them. Columns match by
    /// name in any order, or by position if either table had no header.
    pub fn score(&self, table: &Table, progress: Progress) -> Result<Scores, Error> {
        let rows = self.schema.encode(table)?;
        let mut scores = score_rows(&self.detector, rows.view(), progress);
        self.scale.raise_all(&self.schema, &rows, &mut scores);
        Ok(self.judge(table, rows, scores))
    }

    fn judge(&self, table: &Table, rows: Array2<f32>, mut scores: Vec<f32>) -> Scores {
        for (row, score) in scores.iter_mut().enumerate() {
            if is_blank(&rows, row) {
                *score = score.max(self.threshold.next_up());
            }
        }
        let mut flagged: Vec<bool> = scores.iter().map(|&score| score > self.threshold).collect();
        for &row in &table.unmeasured {
            scores[row] = 0.0;
            flagged[row] = false;
        }
        Scores { scores, flagged, rows }
    }
}

fn is_blank(rows: &Array2<f32>, row: usize) -> bool {
    (0..rows.ncols()).all(|feature| rows[[row, feature]].is_nan())
}

fn score_rows(detector: &Fitted, rows: ArrayView2<f32>, progress: Progress) -> Vec<f32> {
    let task = progress.start(format!("Scoring with {}", detector.kind()), rows.nrows() as u64);
    let size = (rows.nrows() / (4 * rayon::current_num_threads()))
        .clamp(*CHUNK_ROWS.start(), *CHUNK_ROWS.end());
    let chunks: Vec<_> = rows.axis_chunks_iter(Axis(0), size).collect();
    let score = |chunk: ArrayView2<f32>| {
        let scores = detector.score_batch(chunk);
        task.advance(scores.len() as u64);
        scores
    };
    chunks.into_par_iter().map(score).collect::<Vec<_>>().into_iter().flatten().collect()
}
