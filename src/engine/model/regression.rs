//! Chooses the sources that predict one tag, and fits their weights.
//!
//! This is forward selection over ridge regressions: w = (XᵀWX + λI)⁻¹ XᵀWy. A source is added
//! while it cuts the error on held-out stretches of time, which a mere shared trend or a lucky fit
//! does not. W weighs down outliers, after Huber.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, s};

use super::profile::mean;
use super::source::{BASIS, Basis};
use crate::engine::time::DAY;

/// The most sources of one tag.
const MOST_SOURCES: usize = 5;
/// A source must cut the held-out error by this share. Over a few hours much is related by chance,
/// so it must do more while the rows span less than about so many seconds.
const GAIN: f64 = 0.15;
const YOUNG_GAIN: f64 = 0.45;
const YOUTH: f64 = 3.0 * DAY;
/// A source that is in use counts as this much better, so that a model does not change for nothing.
const LOYALTY: f64 = 0.1;
/// Only this many sources are tried at each step: those most correlated with what is unexplained.
const TRIED: usize = 10;
/// The first source's squared correlation must be over this many parts in the number of rows. Later
/// ones are often much like the first, and then correlate with little that it leaves.
const CHANCE: f32 = 16.0;
/// The stretches of time that are held out in turn.
const FOLDS: usize = 4;
/// λ, for each row. The bases are of the order of one.
const RIDGE: f64 = 2e-6;
/// A row weighs less from this many mean absolute residuals on.
const OUTLIER: f32 = 4.0;

/// The bases of all sources over the training rows, which are in order of time.
pub struct Design {
    /// `BASIS` lines for each source, each with a number for each row, less the line's mean.
    lines: Array2<f32>,
    means: Vec<f32>,
    /// For each line, its sum of squares.
    squares: Vec<f32>,
    /// For each source, the rows in which it has no basis.
    missing: Vec<Vec<usize>>,
    gain: f64,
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
    pub fn new(
        sources: usize,
        rows: usize,
        span: f64,
        basis: impl Fn(usize, usize) -> Option<Basis>,
    ) -> Self {
        let mut lines = Array2::from_elem((sources * BASIS, rows), f32::NAN);
        let mut missing = vec![Vec::new(); sources];
        for (source, missing) in missing.iter_mut().enumerate() {
            for row in 0..rows {
                let Some(basis) = basis(source, row) else {
                    missing.push(row);
                    continue;
                };
                for (line, x) in basis.into_iter().enumerate() {
                    lines[[source * BASIS + line, row]] = x;
                }
            }
        }
        let (mut means, mut squares) = (Vec::new(), Vec::new());
        for mut line in lines.rows_mut() {
            let centre = mean(line.iter().copied());
            line.mapv_inplace(|x| if x.is_nan() { 0.0 } else { x - centre });
            means.push(centre);
            squares.push(line.dot(&line));
        }
        let gain = GAIN + (YOUNG_GAIN - GAIN) / (1.0 + span / YOUTH);
        Self { lines, means, squares, missing, gain }
    }

    /// Fits `target`, which is NaN in rows that are not to be learned, from the `allowed` sources.
    /// Rows that are `pinned` never count as outliers. `None` if nothing predicts it.
    pub fn fit(
        &self,
        target: &[f32],
        pinned: &[bool],
        allowed: impl Fn(usize) -> bool,
        incumbent: impl Fn(usize) -> bool,
    ) -> Option<Fit> {
        let centre = mean(target.iter().copied());
        let target = Array1::from_iter(target.iter().map(|y| y - centre));
        let mut residuals = target.clone();
        let mut chosen = Vec::new();
        let mut fit = None;
        while chosen.len() < MOST_SOURCES {
            let roots = robust_roots(&residuals, pinned);
            let open = |source| allowed(source) && !chosen.contains(&source);
            let trial = |source: usize| {
                let mut roots = roots.clone();
                self.missing[source].iter().for_each(|&row| roots[row] = 0.0);
                let lines = self.lines_of(&[&chosen[..], &[source]].concat());
                let system = System::new(self.weighted(&lines, &target, &roots).view());
                let without = system.held_out_error(1 + self.lines_of(&chosen).len());
                let share = system.held_out_error(1 + lines.len()) / without;
                (if incumbent(source) { (1.0 - LOYALTY) * share } else { share }, source, system)
            };
            let trials =
                self.promising(&residuals, &roots, chosen.is_empty(), open).into_iter().map(trial);
            let best =
                trials.filter(|trial| trial.0 < 1.0 - self.gain).min_by(|a, b| a.0.total_cmp(&b.0));
            let Some((_, source, system)) = best else { break };
            chosen.push(source);
            let next = self.solve(&chosen, &system, centre);
            residuals = &target + centre - ArrayView1::from(&next.expected);
            fit = Some(next);
        }
        fit
    }

    /// The lines of these sources that vary.
    fn lines_of(&self, sources: &[usize]) -> Vec<usize> {
        let lines = sources.iter().flat_map(|source| source * BASIS..(source + 1) * BASIS);
        lines.filter(|&line| self.squares[line] > 0.0).collect()
    }

    /// The open sources that are most correlated with the residuals, in any one line.
    fn promising(
        &self,
        residuals: &Array1<f32>,
        roots: &Array1<f32>,
        first: bool,
        open: impl Fn(usize) -> bool,
    ) -> Vec<usize> {
        let residuals = weigh(residuals.view(), roots);
        let chance = CHANCE * residuals.dot(&residuals) / residuals.len() as f32;
        let explained = |source: usize| {
            let lines = self.lines_of(&[source]).into_iter();
            let parts = lines.map(|i| self.lines.row(i).dot(&residuals).powi(2) / self.squares[i]);
            (parts.fold(0.0, f32::max), source)
        };
        let sources = (0..self.missing.len()).filter(|&source| open(source)).map(explained);
        let mut sources: Vec<_> = sources.filter(|&(part, _)| part > chance || !first).collect();
        sources.sort_by(|a, b| b.0.total_cmp(&a.0));
        sources.into_iter().take(TRIED).map(|(_, source)| source).collect()
    }

    /// A line of ones, these lines and the target, each times the roots of the rows' weights.
    fn weighted(&self, lines: &[usize], target: &Array1<f32>, roots: &Array1<f32>) -> Array2<f32> {
        let mut weighted = Array2::zeros((lines.len() + 2, roots.len()));
        weighted.row_mut(0).assign(roots);
        for (at, &line) in lines.iter().enumerate() {
            weighted.row_mut(1 + at).assign(&(&self.lines.row(line) * roots));
        }
        weighted.row_mut(lines.len() + 1).assign(&weigh(target.view(), roots));
        weighted
    }

    fn solve(&self, chosen: &[usize], system: &System, centre: f32) -> Fit {
        let lines = self.lines_of(chosen);
        let solution = ridge(&system.whole, 1 + lines.len());
        let mut intercept = centre + solution[0] as f32;
        let mut expected = Array1::from_elem(self.lines.ncols(), intercept);
        let mut terms: Vec<_> = chosen.iter().map(|&source| (source, [0.0; BASIS])).collect();
        for (&line, &weight) in lines.iter().zip(&solution[1..]) {
            let weight = weight as f32;
            expected.scaled_add(weight, &self.lines.row(line));
            intercept -= weight * self.means[line];
            for (_, weights) in terms.iter_mut().filter(|term| term.0 == line / BASIS) {
                weights[line % BASIS] = weight;
            }
        }
        for &row in chosen.iter().flat_map(|&source| &self.missing[source]) {
            expected[row] = f32::NAN;
        }
        let optimism = system.held_out_error(solution.len()) / error(&system.whole, &solution);
        Fit { intercept, terms, expected: expected.to_vec(), optimism: optimism.sqrt() as f32 }
    }
}

/// The square roots of the rows' weights: zero where the residual is missing.
fn robust_roots(residuals: &Array1<f32>, pinned: &[bool]) -> Array1<f32> {
    let limit = OUTLIER * mean(residuals.iter().map(|r| r.abs()));
    let root = |(r, &pinned): (&f32, &bool)| match r.abs() {
        r if r.is_nan() => 0.0,
        r if r > limit && !pinned => limit / r,
        _ => 1.0,
    };
    residuals.iter().zip(pinned).map(root).collect()
}

fn weigh(values: ArrayView1<f32>, roots: &Array1<f32>) -> Array1<f32> {
    values.iter().zip(roots).map(|(x, &root)| if root > 0.0 { x * root } else { 0.0 }).collect()
}

/// The products of all pairs of weighted lines, over each fold and over all rows.
struct System {
    folds: Vec<Array2<f64>>,
    whole: Array2<f64>,
}

impl System {
    fn new(lines: ArrayView2<f32>) -> Self {
        // Each fold has the same number of rows that count. Line 0 has the roots of their weights.
        let counted: Vec<_> = (0..lines.ncols()).filter(|&row| lines[[0, row]] > 0.0).collect();
        let start = |fold: usize| {
            counted.get(fold * counted.len() / FOLDS).map_or(lines.ncols(), |&row| row)
        };
        let parts = (0..FOLDS).map(|fold| lines.slice(s![.., start(fold)..start(fold + 1)]));
        let folds: Vec<_> = parts.map(|part| part.dot(&part.t()).mapv(f64::from)).collect();
        let whole = folds.iter().fold(Array2::zeros(folds[0].dim()), |sum, fold| sum + fold);
        Self { folds, whole }
    }

    /// The squared error of each fold under a fit of the first `lines` to the other folds, summed.
    fn held_out_error(&self, lines: usize) -> f64 {
        self.folds.iter().map(|fold| error(fold, &ridge(&(&self.whole - fold), lines))).sum()
    }
}

/// The weights of the first `lines` that best give the last one, by Cholesky's factorisation.
fn ridge(products: &Array2<f64>, lines: usize) -> Vec<f64> {
    let penalty = RIDGE * products[[0, 0]].max(1.0);
    let target = products.nrows() - 1;
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let mut lower = vec![0.0; lines * lines];
    let mut weights = products.slice(s![target, ..lines]).to_vec();
    for i in 0..lines {
        let (above, row) = lower.split_at_mut(i * lines);
        for (j, earlier) in above.chunks_exact(lines).enumerate() {
            row[j] = (products[[i, j]] - dot(&row[..j], &earlier[..j])) / earlier[j];
        }
        row[i] = ((products[[i, i]] - dot(&row[..i], &row[..i])).max(0.0) + penalty).sqrt();
        weights[i] = (weights[i] - dot(&row[..i], &weights[..i])) / row[i];
    }
    for i in (0..lines).rev() {
        let later: f64 = (i + 1..lines).map(|j| lower[j * lines + i] * weights[j]).sum();
        weights[i] = (weights[i] - later) / lower[i * lines + i];
    }
    weights
}

/// |y - Xw|² = yᵀy - 2wᵀXᵀy + wᵀXᵀXw, and no less than the rounding of the products.
fn error(products: &Array2<f64>, weights: &[f64]) -> f64 {
    let (target, lines) = (products.nrows() - 1, weights.len());
    let weights = ArrayView1::from(weights);
    let fitted = weights.dot(&products.slice(s![..lines, ..lines]).dot(&weights));
    let shared = weights.dot(&products.slice(s![target, ..lines]));
    let total = products[[target, target]];
    (total - 2.0 * shared + fitted).max(0.0) + 1e-6 * total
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
        let basis = |source, row| Some([line(source, row), 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
        let target: Vec<_> = (0..400).map(target).collect();
        Design::new(3, 400, 1e9, basis).fit(&target, &[false; 400], |_| true, |_| false)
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
