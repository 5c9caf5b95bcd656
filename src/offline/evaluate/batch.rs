//! Batch detectors side by side.

use std::time::{Duration, Instant};

use super::{Confusion, Criteria, Error, Point, Ranking, Sweep};
use crate::detectors::{Kind, Spec};
use crate::ingest::file::Table;
use crate::offline::Progress;
use crate::offline::model::Model;

/// How several detectors did on one table.
#[derive(Debug, Clone)]
pub struct Comparison {
    /// What they were measured by.
    pub criteria: Criteria,
    /// A result for each detector, in the order asked for.
    pub results: Vec<DetectorResult>,
}

/// How one detector did.
#[derive(Debug, Clone)]
pub struct DetectorResult {
    /// The detector.
    pub kind: Kind,
    /// The time that fitting and scoring took.
    pub time: Duration,
    /// How well it ranks.
    pub ranking: Ranking,
    /// What it flags by default.
    pub by_default: Point,
    /// What it flags at the cheapest threshold.
    pub cheapest: Point,
    /// What it flags at every threshold.
    pub sweep: Sweep,
}

/// Fits each detector on `training`, or with none on `table` itself, and holds its scores for
/// `table` to the labels. Rows without a label are scored but not counted.
pub fn compare(
    table: &Table,
    labels: &[Option<bool>],
    training: Option<&Table>,
    specs: &[Spec],
    criteria: Criteria,
    progress: Progress,
) -> Result<Comparison, Error> {
    criteria.check()?;
    for (class, word) in [(true, "none"), (false, "all")] {
        if !labels.contains(&Some(class)) {
            return Err(Error::OneClass(word));
        }
    }
    let evaluate = |spec: &Spec| {
        let start = Instant::now();
        let (model, mut scores) = Model::fit(training.unwrap_or(table), spec, progress)?;
        if training.is_some() {
            scores = model.score(table, progress)?;
        }
        let time = start.elapsed();
        let sweep = Sweep::new(labelled(&scores.scores, labels).collect());
        let confusion: Confusion = labelled(&scores.flagged, labels).collect();
        Ok(DetectorResult {
            kind: spec.kind,
            time,
            ranking: sweep.ranking(&criteria),
            by_default: Point { threshold: model.threshold(), confusion },
            cheapest: sweep.cheapest(criteria.costs),
            sweep,
        })
    };
    Ok(Comparison { criteria, results: specs.iter().map(evaluate).collect::<Result<_, Error>>()? })
}

fn labelled<T: Copy>(values: &[T], labels: &[Option<bool>]) -> impl Iterator<Item = (T, bool)> {
    values.iter().zip(labels).filter_map(|(value, label)| Some((*value, (*label)?)))
}
