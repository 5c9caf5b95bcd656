//! Figures of merit, from scores and labels.

use rayon::prelude::*;

use super::Error;

/// What a mistake costs, in any one unit.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Costs {
    /// The cost of a false alarm.
    pub false_alarm: f64,
    /// The cost of a miss.
    pub miss: f64,
}

impl Costs {
    /// The cost of so many mistakes.
    pub fn of(self, false_alarms: usize, misses: usize) -> f64 {
        self.false_alarm * false_alarms as f64 + self.miss * misses as f64
    }
}

/// What to measure by.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Criteria {
    /// The k of precision@k; by default the number of anomalies.
    pub top: Option<usize>,
    /// The false-positive rate at which recall is given.
    pub false_positive_rate: f64,
    /// What the recommended threshold is cheapest by.
    pub costs: Costs,
}

impl Default for Criteria {
    fn default() -> Self {
        Self { top: None, false_positive_rate: 0.01, costs: Costs { false_alarm: 1.0, miss: 1.0 } }
    }
}

impl Criteria {
    pub(super) fn check(&self) -> Result<(), Error> {
        let Costs { false_alarm, miss } = self.costs;
        if self.top == Some(0) {
            Err(Error::Criterion("the k of precision@k must be at least 1"))
        } else if !(0.0..=1.0).contains(&self.false_positive_rate) {
            Err(Error::Criterion(
                "the false-positive rate is a share from 0 to 1, such as 0.01 for 1%",
            ))
        } else if ![false_alarm, miss].iter().all(|cost| cost.is_finite() && *cost > 0.0) {
            Err(Error::Criterion("costs must be numbers above 0"))
        } else {
            Ok(())
        }
    }
}

/// How flags and labels agree. A ratio of nothing to nothing is NaN.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Confusion {
    /// Anomalies that were flagged.
    pub found: usize,
    /// Anomalies that were not.
    pub missed: usize,
    /// Normal rows that were flagged.
    pub false_flags: usize,
    /// Normal rows that were not.
    pub passed: usize,
}

/// Counts pairs of a flag and its label.
impl Extend<(bool, bool)> for Confusion {
    fn extend<I: IntoIterator<Item = (bool, bool)>>(&mut self, pairs: I) {
        for pair in pairs {
            match pair {
                (true, true) => self.found += 1,
                (false, true) => self.missed += 1,
                (true, false) => self.false_flags += 1,
                (false, false) => self.passed += 1,
            }
        }
    }
}

impl FromIterator<(bool, bool)> for Confusion {
    fn from_iter<I: IntoIterator<Item = (bool, bool)>>(pairs: I) -> Self {
        let mut confusion = Self::default();
        confusion.extend(pairs);
        confusion
    }
}

impl Confusion {
    /// The rows flagged.
    pub fn flagged(self) -> usize {
        self.found + self.false_flags
    }

    /// The rows labelled as anomalies.
    pub fn anomalies(self) -> usize {
        self.found + self.missed
    }

    /// The share of flags that were right.
    pub fn precision(self) -> f64 {
        self.found as f64 / self.flagged() as f64
    }

    /// The share of anomalies that were flagged.
    pub fn recall(self) -> f64 {
        self.found as f64 / self.anomalies() as f64
    }

    /// The harmonic mean of precision and recall.
    pub fn f1(self) -> f64 {
        2.0 * self.found as f64 / (self.flagged() + self.anomalies()) as f64
    }

    /// The share of normal rows that were flagged.
    pub fn false_positive_rate(self) -> f64 {
        self.false_flags as f64 / (self.false_flags + self.passed) as f64
    }
}

/// What a threshold does.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Point {
    /// Scores above this are flagged.
    pub threshold: f32,
    /// How those flags agree with the labels.
    pub confusion: Confusion,
}

/// Every threshold that makes a difference, from flagging nothing to flagging everything.
#[derive(Debug, Clone)]
pub struct Sweep(Vec<Point>);

/// How well scores put the anomalies first, whatever the threshold.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Ranking {
    /// The area under the precision-recall curve, as average precision.
    pub auprc: f64,
    /// The area under the ROC curve.
    pub auroc: f64,
    /// The k of `precision_at_top`.
    pub top: usize,
    /// The share of anomalies among the k highest scores, with ties shared out evenly.
    pub precision_at_top: f64,
    /// The best recall within the false-positive rate.
    pub recall_at_rate: f64,
}

impl Sweep {
    /// Sweeps pairs of a score and its label.
    pub fn new(mut pairs: Vec<(f32, bool)>) -> Self {
        pairs.par_sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        let mut confusion: Confusion = pairs.iter().map(|&(_, label)| (false, label)).collect();
        let mut points = Vec::new();
        for tied in pairs.chunk_by(|a, b| a.0 == b.0) {
            points.push(Point { threshold: tied[0].0, confusion });
            let found = tied.iter().filter(|(_, label)| *label).count();
            confusion.found += found;
            confusion.missed -= found;
            confusion.false_flags += tied.len() - found;
            confusion.passed -= tied.len() - found;
        }
        points.push(Point {
            threshold: pairs.last().map_or(0.0, |lowest| lowest.0.next_down()),
            confusion,
        });
        Self(points)
    }

    /// The thresholds, highest first.
    pub fn points(&self) -> &[Point] {
        &self.0
    }

    /// The figures that need no threshold.
    pub fn ranking(&self, criteria: &Criteria) -> Ranking {
        let steps = || self.0.windows(2).map(|pair| (pair[0].confusion, pair[1].confusion));
        let all = self.0[self.0.len() - 1].confusion;
        let top = criteria.top.unwrap_or(all.anomalies()).min(all.flagged());
        let found_in_top =
            steps().find(|(_, to)| to.flagged() >= top).map_or(f64::NAN, |(from, to)| {
                let part = (top - from.flagged()) as f64 / (to.flagged() - from.flagged()) as f64;
                from.found as f64 + part * (to.found - from.found) as f64
            });
        let within_rate = self
            .0
            .iter()
            .map(|point| point.confusion)
            .rfind(|confusion| confusion.false_positive_rate() <= criteria.false_positive_rate);
        let roc_area = |(from, to): (Confusion, Confusion)| {
            (to.false_positive_rate() - from.false_positive_rate())
                * from.recall().midpoint(to.recall())
        };
        Ranking {
            auprc: steps().map(|(from, to)| (to.recall() - from.recall()) * to.precision()).sum(),
            auroc: steps().map(roc_area).sum(),
            top,
            precision_at_top: found_in_top / top as f64,
            recall_at_rate: within_rate.map_or(f64::NAN, Confusion::recall),
        }
    }

    /// The cheapest threshold; of equals, the highest. It lies midway between the scores on either
    /// side, which leaves new data the most room.
    pub fn cheapest(&self, costs: Costs) -> Point {
        let cost = |place: &usize| {
            costs.of(self.0[*place].confusion.false_flags, self.0[*place].confusion.missed)
        };
        let best = (0..self.0.len()).min_by(|a, b| cost(a).total_cmp(&cost(b))).unwrap_or(0);
        let (point, above) = (self.0[best], self.0[best.saturating_sub(1)].threshold);
        let midway = point.threshold.midpoint(above);
        Point { threshold: if midway < above { midway } else { point.threshold }, ..point }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sweep() -> Sweep {
        let scores = [0.9, 0.8, 0.7, 0.7, 0.7, 0.5, 0.4, 0.4, 0.2, 0.1];
        Sweep::new(
            scores
                .into_iter()
                .zip([1, 0, 1, 1, 0, 0, 1, 0, 0, 0].map(|label| label == 1))
                .collect(),
        )
    }

    #[test]
    fn areas_match_scikit_learn_with_ties() {
        let ranking =
            sweep().ranking(&Criteria { false_positive_rate: 0.34, ..Criteria::default() });
        // `average_precision_score` and `roc_auc_score`.
        assert!(
            (ranking.auprc - 0.675).abs() < 1e-9 && (ranking.auroc - 0.729_166_667).abs() < 1e-9,
            "{ranking:?}"
        );
        assert_eq!((ranking.top, ranking.recall_at_rate), (4, 0.75));
        assert!((ranking.precision_at_top - (1.0 + 4.0 / 3.0) / 4.0).abs() < 1e-9);
    }

    #[test]
    fn dearer_misses_lower_the_threshold() {
        let cheapest = |miss| sweep().cheapest(Costs { false_alarm: 1.0, miss });
        assert_eq!([0.1, 1.5, 10.0].map(|miss| cheapest(miss).confusion.flagged()), [1, 5, 8]);
        assert_eq!(cheapest(1.5).threshold, 0.6);
        let Point { confusion, .. } = cheapest(1.5);
        assert_eq!(
            (confusion.precision(), confusion.recall(), confusion.f1()),
            (0.6, 0.75, 2.0 / 3.0)
        );
    }
}
