//! Where "far beyond the rest" begins, for values or scores, without assuming a share of outliers.
//!
//! Between the quantiles that leave 40%, 20%, 10% and 5% above them, the tail halves three times.
//! The limit goes on halving it at the same pace. Outliers that make up less than some 4% of the
//! values barely move those quantiles, so they cannot hide themselves.

use crate::numeric::quantile;

/// From 5%, this many halvings leave about one value in 100,000: 6.4 sigma on a bell curve.
const HALVINGS: i32 = 12;
/// A forest's scores level off below 1, so their tail ends sooner.
const FOREST_HALVINGS: i32 = 7;
/// In a heavy tail each step is longer than the last, by 1.24 for a lognormal. A larger ratio
/// comes from noise or from outliers.
const MAX_GROWTH: f32 = 1.3;
/// A coarse or mostly idle tag has its quantiles all on one value. The steps are then this part of
/// how far its other values typically lie, which on a smooth tail is less than they are anyway.
const LEAST_STEP: f32 = 0.67;
/// Fewer other values than this are taken for outliers, and not for the tag's way of moving.
const LEAST_OTHERS: usize = 10;
/// In a wide table even fewer count, lest a few in each column add up to this share of the rows.
const MAX_ODD_ROWS: f64 = 0.2;
/// Each doubling of the columns beyond this takes one more halving, to keep the rows' rate as low.
const USUAL_COLUMNS: usize = 8;
/// A group set apart is taken for outliers up to one value in this many, and then for a mode.
const MIN_VALUES_AN_OUTLIER: usize = 10;

/// The limits below and above which a value lies far beyond the bulk of `sorted`, which is one
/// of so many `columns`.
pub fn far_limits(sorted: &[f32], columns: usize) -> [f32; 2] {
    let mirrored: Vec<f32> = sorted.iter().rev().map(|value| -value).collect();
    [-upper_limit(&mirrored, columns), upper_limit(sorted, columns)]
}

pub(super) fn upper_limit(sorted: &[f32], columns: usize) -> f32 {
    let halvings = HALVINGS + (columns / USUAL_COLUMNS).max(1).ilog2() as i32;
    // A group of outliers large enough to move the quantiles shows as a gap. If it lies far beyond
    // the values below the gap, they alone set the limit.
    let gap = |above: usize| sorted[above] - sorted[above - 1];
    let top = (sorted.len() - sorted.len() / MIN_VALUES_AN_OUTLIER)..sorted.len();
    if let Some(above) = top.max_by(|&a, &b| gap(a).total_cmp(&gap(b))) {
        let bulk = Tail::of(&sorted[..above], columns);
        let is_apart = bulk.is_smooth && gap(above) > bulk.span;
        if is_apart && quantile(&sorted[above..], 0.5) > bulk.after(halvings) {
            return bulk.after(halvings);
        }
    }
    Tail::of(sorted, columns).after(halvings)
}

/// The upper limit for a forest's scores. Those under 0.6 are ordinary however little they vary.
pub(super) fn of_forest_scores(sorted: &[f32]) -> f32 {
    Tail { growth: 1.0, ..Tail::of(sorted, 1) }.after(FOREST_HALVINGS).clamp(0.6, 0.99)
}

/// How the upper tail of some values thins out.
struct Tail {
    /// The value that leaves 5% above it, and how far that is from the one that leaves 40%.
    start: f32,
    span: f32,
    /// The distance over which the tail halves, and its ratio from one halving to the next.
    step: f32,
    growth: f32,
    /// Whether the quantiles all differ, as those of a flag or a count do not.
    is_smooth: bool,
}

impl Tail {
    fn of(sorted: &[f32], columns: usize) -> Self {
        let marks = [0.6, 0.8, 0.9, 0.95].map(|share| quantile(sorted, share));
        let [first, second, third] = [0, 1, 2].map(|mark| marks[mark + 1] - marks[mark]);
        let growth = if first > 0.0 { (third / first).sqrt().clamp(1.0, MAX_GROWTH) } else { 1.0 };
        let mut step = (second + third) / 2.0;
        let others = &sorted[sorted.partition_point(|&value| value <= marks[0])..];
        let affordable = MAX_ODD_ROWS * sorted.len() as f64 / columns as f64;
        if others.len() >= LEAST_OTHERS || others.len() as f64 > affordable {
            step = step.max(LEAST_STEP * (quantile(others, 0.5) - marks[0]));
        }
        let is_smooth = first.min(second).min(third) > 0.0;
        Self { start: marks[3], span: marks[3] - marks[0], step, growth, is_smooth }
    }

    fn after(&self, halvings: i32) -> f32 {
        self.start
            + self.step * (1..=halvings).map(|halving| self.growth.powi(halving)).sum::<f32>()
    }
}
