//! Chooses the sources that predict each tag, and fits their weights.
//!
//! This is forward selection over ridge regressions: w = (XᵀWX + λI)⁻¹ XᵀWy. A source is added
//! while it cuts the error on held-out stretches of time, which a mere shared trend or a lucky fit
//! does not. W weighs down outliers, after Huber.

mod search;
mod system;

use std::array::from_fn;
use std::cell::OnceCell;

use self::search::Search;
use super::source::{BASIS, Basis};
use crate::engine::time::DAY;
use crate::numeric::{Bundle, Panel, WIDTH, dot};

/// A source must cut the held-out error by this share. Over a few hours much is related by chance,
/// so it must do more while the rows span less than about so many seconds.
const GAIN: f64 = 0.15;
const YOUNG_GAIN: f64 = 0.45;
const YOUTH: f64 = 3.0 * DAY;

/// One number of a source's basis, over the training rows.
struct Line {
    /// Its place in the basis.
    slot: usize,
    mean: f32,
    /// Its values less their mean, or zero where they are missing, and the sum of their squares.
    values: Vec<f32>,
    squares: f32,
}

/// The bases of all sources over the training rows.
pub struct Design {
    /// For each source, the lines that vary.
    lines: Vec<Vec<Line>>,
    /// For each source, the rows in which it has no basis.
    missing: Vec<Vec<usize>>,
    /// For each source, another without which it says little, and which it brings along.
    partners: Vec<Option<usize>>,
    /// For each source that has been tried, its lines row by row: alone, and after its partner's.
    panels: Vec<[OnceCell<Vec<Panel>>; 2]>,
    ones: Vec<f32>,
    /// The caller's number for each row. The first `free` are in order of time. The rest are pinned:
    /// never outliers, and never held out, since a state that was seen once cannot be foreseen.
    order: Vec<usize>,
    free: usize,
    gain: f64,
}

/// A tag to predict.
pub struct Target {
    /// NaN in rows that are not to be learned.
    pub values: Vec<f32>,
    /// The sources that read the tag itself, and so may not predict it.
    pub own: Vec<usize>,
    /// The sources that predict it at present.
    pub incumbents: Vec<usize>,
}

/// A fitted prediction.
pub struct Fit {
    pub intercept: f32,
    /// Each chosen source with its weights, the strongest first.
    pub terms: Vec<(usize, Basis)>,
    /// The prediction for each row; NaN where a source is missing.
    pub expected: Vec<f32>,
    /// How much larger residuals are on rows that were held out.
    pub optimism: f32,
}

impl Design {
    /// There is a source for each of `partners`. `span` is the seconds that the rows cover, and
    /// `bases` gives a source's basis in each row, which is NaN where it has none.
    pub fn new(
        partners: Vec<Option<usize>>,
        pinned: &[bool],
        span: f64,
        bases: impl Fn(usize) -> Vec<Basis>,
    ) -> Self {
        let mut order: Vec<_> = (0..pinned.len()).collect();
        order.sort_by_key(|&row| pinned[row]);
        let free = order.partition_point(|&row| !pinned[row]);
        let (mut lines, mut missing) = (Vec::new(), Vec::new());
        for bases in (0..partners.len()).map(bases) {
            let bases: Vec<_> = order.iter().map(|&row| bases[row]).collect();
            missing.push((0..bases.len()).filter(|&row| bases[row][0].is_nan()).collect());
            lines.push(Line::varying(&bases));
        }
        let gain = GAIN + (YOUNG_GAIN - GAIN) / (1.0 + span / YOUTH);
        let panels = partners.iter().map(|_| Default::default()).collect();
        Self { lines, missing, partners, panels, ones: vec![1.0; order.len()], order, free, gain }
    }

    /// Fits each target; `None` for one that nothing predicts.
    ///
    /// Most of a wide asset's work is to correlate every line with every target. So the searches go
    /// in step, and each line is read once for several of them.
    pub fn fit(&self, targets: &[Target]) -> Vec<Option<Fit>> {
        let mut searches: Vec<_> = targets.iter().map(|target| Search::new(self, target)).collect();
        let mut going: Vec<_> = searches.iter_mut().collect();
        while !going.is_empty() {
            let mut goes_on = Vec::with_capacity(going.len());
            for group in going.chunks_mut(WIDTH) {
                let explained =
                    self.explained(from_fn(|nth| &*group[nth.min(group.len() - 1)].residuals));
                goes_on
                    .extend(group.iter_mut().zip(explained).map(|(search, by)| search.step(&by)));
            }
            let mut goes_on = goes_on.into_iter();
            going.retain(|_| goes_on.next() == Some(true));
        }
        searches.into_iter().map(Search::finish).collect()
    }

    fn lines_of(&self, sources: &[usize]) -> impl Iterator<Item = &Line> {
        sources.iter().flat_map(|&source| &self.lines[source])
    }

    /// The lines of one source, or of its partner and it.
    fn panels(&self, sources: &[usize]) -> &[Panel] {
        let last = sources.len() - 1;
        self.panels[sources[last]][last].get_or_init(|| {
            Panel::of(&self.lines_of(sources).map(Line::values).collect::<Vec<_>>())
        })
    }

    /// For each of the residuals, how much of it each source explains, summed over its lines.
    fn explained(&self, residuals: [&[f32]; WIDTH]) -> [Vec<f32>; WIDTH] {
        let residuals = Bundle::of(residuals);
        let mut explained = from_fn(|_| vec![0.0; self.lines.len()]);
        for (source, lines) in self.lines.iter().enumerate() {
            for line in lines {
                for (parts, product) in explained.iter_mut().zip(residuals.dots(&line.values)) {
                    parts[source] += product.powi(2) / line.squares;
                }
            }
        }
        explained
    }
}

impl Line {
    /// The lines of a source that vary, from its basis in each row, which is NaN where missing.
    fn varying(bases: &[Basis]) -> Vec<Self> {
        let (mut sums, mut count, mut sizes) = ([0.0; BASIS], 0.0, [0.0; BASIS]);
        for basis in bases.iter().filter(|basis| !basis[0].is_nan()) {
            sums = from_fn(|slot| sums[slot] + f64::from(basis[slot]));
            sizes = from_fn(|slot| sizes[slot] + basis[slot].abs());
            count += 1.0;
        }
        let line = |slot: usize| {
            let mean = (sums[slot] / count) as f32;
            let centred =
                |basis: &Basis| if basis[slot].is_nan() { 0.0 } else { basis[slot] - mean };
            let values: Vec<_> = bases.iter().map(centred).collect();
            let squares = dot(&values, &values);
            (squares > 0.0).then_some(Self { slot, mean, values, squares })
        };
        (0..BASIS).filter(|&slot| sizes[slot] > 0.0).filter_map(line).collect()
    }

    fn values(&self) -> &[f32] {
        &self.values
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Three sources of one line each: two waves and a trend.
    fn line(source: usize, row: usize) -> f32 {
        let row = row as f32;
        [(0.37 * row).sin(), (1.13 * row).cos(), row / 400.0][source]
    }

    fn fit(target: impl Fn(usize) -> f32) -> Option<Fit> {
        let basis = |source, row| [line(source, row), 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0];
        let bases = |source| (0..400).map(|row| basis(source, row)).collect();
        let target =
            Target { values: (0..400).map(target).collect(), own: vec![], incumbents: vec![] };
        Design::new(vec![None; 3], &[false; 400], 1e9, bases).fit(&[target]).remove(0)
    }

    #[test]
    fn finds_the_sources_and_their_weights_despite_outliers_and_gaps() {
        let fit = fit(|row| match row % 100 {
            7 => 60.0,
            8 => f32::NAN,
            _ => 5.0 + 3.0 * line(0, row) - 2.0 * line(1, row),
        });
        let Fit { intercept, terms, .. } = fit.unwrap();
        let terms: Vec<_> = terms.iter().map(|(source, weights)| (*source, weights[0])).collect();
        assert!(matches!(terms[..], [(0, 2.9..3.1), (1, -2.1..-1.9)]), "{terms:?}");
        assert!((intercept - 5.0).abs() < 0.1, "{intercept}");
    }

    #[test]
    fn an_unrelated_tag_gets_no_sources() {
        assert!(fit(|row| (2.9 * row as f32).sin()).is_none());
    }
}
