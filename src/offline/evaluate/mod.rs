//! How well detectors, or the streaming engine, do on history.
//!
//! [`compare`] sets batch detectors side by side on a labelled table. [`backtest`] sends labelled
//! history through the engine at several sensitivities. With no labels, [`sensitivity`] injects
//! faults of growing size. Labels never reach a detector.

mod batch;
mod history;
mod inject;
mod labels;
mod metrics;
mod notes;
mod present;
mod stream;
mod target;
mod write;

pub use batch::{Comparison, DetectorResult, compare};
pub use history::History;
pub use inject::{Fault, Sensitivity, TagSensitivity, sensitivity};
pub use labels::{Periods, labels_of};
pub use metrics::{Confusion, Costs, Criteria, Point, Ranking, Sweep};
pub use stream::{Backtest, Trial, backtest};
pub use write::{write_csv, write_text};

use crate::ingest::file::FileError;

/// Why an evaluation could not be made.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file cannot be read.
    #[error(transparent)]
    File(#[from] FileError),
    /// A model cannot be fitted or applied.
    #[error(transparent)]
    Model(#[from] super::model::Error),
    /// The engine refused a reading.
    #[error(transparent)]
    Engine(#[from] crate::engine::Refusal),
    /// The history has no labels.
    #[error(
        "the file has no labels: name their column with --label-column, give periods with --labels, or test without labels with --inject"
    )]
    NoLabels,
    /// The labels leave nothing to tell apart.
    #[error(
        "the labels mark {0} of the rows as anomalies, so there is nothing to tell apart; use 0 for normal and 1 for an anomaly"
    )]
    OneClass(&'static str),
    /// The file of labelled periods is not one.
    #[error(
        "labelled periods need the columns `start` and `end`, and may have `asset` and `label`"
    )]
    Periods(#[source] Option<FileError>),
    /// No labelled period covers any of the history.
    #[error(
        "no labelled period covers a row of the file: check the times, and name the file's asset with --asset"
    )]
    PeriodsElsewhere,
    /// A criterion is out of range.
    #[error("{0}")]
    Criterion(&'static str),
    /// No asset got past its warm-up.
    #[error(
        "the history is too short: learning takes all of it, or nearly; set a shorter --warmup"
    )]
    TooShort,
}
