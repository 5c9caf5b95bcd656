//! The forward selection of one tag's sources.

use super::system::{Base, System};
use super::{Design, Fit, Line, Target};
use crate::engine::model::source::BASIS;
use crate::numeric::{Panel, dot, mean};

/// The most sources of one tag.
const MOST_SOURCES: usize = 5;
/// A source that is in use counts as this much better, so that a model does not change for nothing.
const LOYALTY: f64 = 0.1;
/// Only this many sources are tried at each step: those most correlated with what is unexplained.
const TRIED: usize = 10;
/// The first source's squared correlation must be over this many parts in the number of rows. Later
/// ones are often much like the first, and then correlate with little that it leaves.
const CHANCE: f32 = 20.0;
/// A row weighs less from this many mean absolute residuals on.
const OUTLIER: f32 = 4.0;

/// A selection under way. Its rows are in the design's order.
pub struct Search<'a> {
    design: &'a Design,
    target: &'a Target,
    centre: f32,
    /// The target less its centre; NaN in rows that are not to be learned.
    centred: Vec<f32>,
    chosen: Vec<usize>,
    fit: Option<Fit>,
    /// The square roots of the rows' weights, and what is unexplained times those.
    roots: Vec<f32>,
    pub residuals: Vec<f32>,
}

/// Some sources to add, with the share of the held-out error that each of them leaves.
struct Trial {
    share: f64,
    sources: Vec<usize>,
    system: System,
}

impl<'a> Search<'a> {
    pub fn new(design: &'a Design, target: &'a Target) -> Self {
        let centre = mean(target.values.iter().copied());
        let centred: Vec<_> = design.order.iter().map(|&row| target.values[row] - centre).collect();
        let (roots, residuals) = weigh(centred.clone(), design.free);
        Self { design, target, centre, centred, chosen: Vec::new(), fit: None, roots, residuals }
    }

    /// Adds the best source, if any is good enough, and says whether to go on. `explained` is how
    /// much of [`Self::residuals`] each source explains by itself.
    pub fn step(&mut self, explained: &[f32]) -> bool {
        let promising = self.promising(explained);
        if promising.is_empty() {
            return false;
        }
        let known: Vec<_> =
            self.centred.iter().map(|&y| if y.is_nan() { 0.0 } else { y }).collect();
        let mut lines = vec![known.as_slice(), &self.design.ones];
        lines.extend(self.design.lines_of(&self.chosen).map(Line::values));
        let lines = Panel::of(&lines);
        let base = Base::new(&lines, self.roots.clone(), self.design.free);
        let trials = promising.into_iter().map(|source| self.try_source(source, &base, &lines));
        let good = trials.filter(|trial| trial.share < 1.0 - self.design.gain);
        let Some(best) = good.min_by(|a, b| a.share.total_cmp(&b.share)) else { return false };

        self.chosen.extend(best.sources);
        let fit = self.solve(&best.system);
        let residuals = self.centred.iter().zip(&fit.expected).map(|(y, e)| y + self.centre - e);
        (self.roots, self.residuals) = weigh(residuals.collect(), self.design.free);
        self.fit = Some(fit);
        self.chosen.len() < MOST_SOURCES
    }

    /// The fit, with its rows in the caller's order; `None` if nothing predicts the tag.
    pub fn finish(self) -> Option<Fit> {
        let mut fit = self.fit?;
        for (&row, expected) in self.design.order.iter().zip(fit.expected.clone()) {
            fit.expected[row] = expected;
        }
        Some(fit)
    }

    fn is_open(&self, source: usize) -> bool {
        !self.target.own.contains(&source) && !self.chosen.contains(&source)
    }

    /// The open sources that explain most, the best first. A first source that is not in use
    /// already must explain more than chance does.
    fn promising(&self, explained: &[f32]) -> Vec<usize> {
        let squares = dot(&self.residuals, &self.residuals);
        let chance = CHANCE * squares / self.residuals.len() as f32;
        let is_exempt =
            |source| !self.chosen.is_empty() || self.target.incumbents.contains(&source);
        let mut sources: Vec<_> = (0..explained.len())
            .filter(|&source| {
                (explained[source] > chance || is_exempt(source)) && self.is_open(source)
            })
            .collect();
        let order = |a: &usize, b: &usize| explained[*b].total_cmp(&explained[*a]).then(a.cmp(b));
        if sources.len() > TRIED {
            sources.select_nth_unstable_by(TRIED, order);
            sources.truncate(TRIED);
        }
        sources.sort_unstable_by(order);
        sources
    }

    /// `base` is made of `base_lines`.
    fn try_source(&self, source: usize, base: &Base, base_lines: &[Panel]) -> Trial {
        let design = self.design;
        // Rows in which the source is missing count neither with it nor without.
        let missing = &design.missing[source];
        let narrowed = missing.iter().any(|&row| base.roots[row] > 0.0).then(|| {
            let mut roots = base.roots.clone();
            missing.iter().for_each(|&row| roots[row] = 0.0);
            Base::new(base_lines, roots, design.free)
        });
        let base = narrowed.as_ref().unwrap_or(base);
        let partner = design.partners[source].filter(|&partner| self.is_open(partner));
        let sources: Vec<_> = partner.into_iter().chain([source]).collect();
        let system = base.with(design.panels(&sources));
        // Two sources must each earn their place.
        let mut share = (system.held_out_error() / base.error).powf(1.0 / sources.len() as f64);
        if self.target.incumbents.contains(&source) {
            share *= 1.0 - LOYALTY;
        }
        Trial { share, sources, system }
    }

    fn solve(&self, system: &System) -> Fit {
        let (solution, error) = system.solve();
        let mut intercept = self.centre + solution[0] as f32;
        let mut expected = vec![intercept; self.centred.len()];
        let mut terms: Vec<_> = self.chosen.iter().map(|&source| (source, [0.0; BASIS])).collect();
        let mut weights = solution[1..].iter().map(|&weight| weight as f32);
        for (source, basis) in &mut terms {
            for (line, weight) in self.design.lines[*source].iter().zip(&mut weights) {
                expected.iter_mut().zip(&line.values).for_each(|(sum, x)| *sum += weight * x);
                intercept -= weight * line.mean;
                basis[line.slot] = weight;
            }
            self.design.missing[*source].iter().for_each(|&row| expected[row] = f32::NAN);
        }
        let optimism = (system.held_out_error() / error).sqrt() as f32;
        Fit { intercept, terms, expected, optimism }
    }
}

/// The square roots of the rows' weights, which are zero where the residual is missing, and the
/// residuals times those. Rows from `free` on are never outliers.
fn weigh(mut residuals: Vec<f32>, free: usize) -> (Vec<f32>, Vec<f32>) {
    let limit = OUTLIER * mean(residuals.iter().map(|r| r.abs()));
    let root = |(row, r): (usize, &f32)| match r.abs() {
        r if r.is_nan() => 0.0,
        r if r > limit && row < free => limit / r,
        _ => 1.0,
    };
    let roots: Vec<_> = residuals.iter().enumerate().map(root).collect();
    for (residual, &root) in residuals.iter_mut().zip(&roots) {
        *residual = if root > 0.0 { *residual * root } else { 0.0 };
    }
    (roots, residuals)
}
