//! The normal equations of one ridge regression, over all rows and with each fold held out.

use std::array::from_fn;
use std::ops::Range;

use crate::numeric::{Cholesky, Lanes, Panel, WIDTH};

/// The stretches of time that are held out in turn.
const FOLDS: usize = 4;
/// λ, for each row. The bases are of the order of one.
const RIDGE: f64 = 2e-6;

/// The rows, weighted, with the lines that every trial of a step has in common.
pub struct Base {
    /// The square roots of the rows' weights.
    pub roots: Vec<f32>,
    /// The rows of each fold, and then those that are in none.
    parts: [Range<usize>; FOLDS + 1],
    panels: Vec<Panel>,
    system: System,
    /// The held-out error with these lines alone.
    pub error: f64,
}

impl Base {
    /// `lines` are the target, a line of ones, and any others. The rows from `free` on are in no fold.
    pub fn new(lines: &[Panel], roots: Vec<f32>, free: usize) -> Self {
        // Each fold has the same number of rows that count.
        let counted: Vec<_> = (0..free).filter(|&row| roots[row] > 0.0).collect();
        let start = |fold: usize| match fold {
            ..=FOLDS => counted.get(fold * counted.len() / FOLDS).map_or(free, |&row| row),
            _ => roots.len(),
        };
        let parts = from_fn(|part| start(part)..start(part + 1));
        let mut base =
            Self { roots, parts, panels: Vec::new(), system: System::default(), error: 0.0 };
        (base.system, base.panels) = base.extend(lines);
        base.error = base.system.held_out_error();
        base
    }

    /// The equations with these lines too.
    pub fn with(&self, lines: &[Panel]) -> System {
        self.extend(lines).0
    }

    fn extend(&self, lines: &[Panel]) -> (System, Vec<Panel>) {
        let mut system = self.system.clone();
        let mut added = Vec::new();
        for panel in lines {
            added.push(panel.scaled(&self.roots));
            let new = &added[added.len() - 1];
            // For each line so far and each part of the rows, its products with the new lines.
            let mut sums = Vec::with_capacity(system.folds.lines + new.columns);
            for other in self.panels.iter().chain(&added) {
                let first = sums.len();
                sums.resize(first + other.columns, [[0.0; WIDTH]; FOLDS + 1]);
                for (part, rows) in self.parts.iter().enumerate() {
                    let products = other.products(new, rows.clone());
                    sums[first..].iter_mut().zip(products).for_each(|(sum, with)| sum[part] = with);
                }
            }
            for line in 0..new.columns {
                system.push(sums.iter().map(|parts| from_fn(|part| parts[part][line].into())));
            }
        }
        (system, added)
    }
}

/// The sums of products of all pairs of weighted lines. Line 0 is the target, and line 1 is ones.
#[derive(Clone, Default)]
pub struct System {
    folds: Products<FOLDS>,
    whole: Products<1>,
    /// The regression of each fold, on the rows outside it.
    held_out: Ridge<FOLDS>,
}

impl System {
    /// Adds a line, given its products with each line in each part of the rows.
    fn push(&mut self, products: impl Iterator<Item = [f64; FOLDS + 1]>) {
        let count = self.folds.lines + 1;
        let mut outside = Vec::with_capacity(count);
        for [folds @ .., pinned] in products.take(count) {
            let whole = folds.iter().fold(pinned, |sum, fold| sum + fold);
            self.folds.triangle.push(Lanes(folds));
            self.whole.triangle.push(Lanes([whole]));
            outside.push(Lanes::all(whole) - Lanes(folds));
        }
        self.folds.lines = count;
        self.whole.lines = count;
        if count > 1 {
            self.held_out.push(&mut outside);
        }
    }

    /// The squared error of each fold under a fit to the other rows, summed.
    pub fn held_out_error(&self) -> f64 {
        self.folds.error(&self.held_out.weights()).0.iter().sum()
    }

    /// The weight of each line but the target in a fit to all rows, and its squared error.
    pub fn solve(&self) -> (Vec<f64>, f64) {
        let mut ridge = Ridge::default();
        (1..self.whole.lines).for_each(|line| ridge.push(&mut self.whole.row(line).to_vec()));
        let weights = ridge.weights();
        let Lanes([error]) = self.whole.error(&weights);
        (weights.into_iter().map(|Lanes([weight])| weight).collect(), error)
    }
}

/// For each line, its products with the lines up to itself.
#[derive(Clone, Default)]
struct Products<const N: usize> {
    triangle: Vec<Lanes<N>>,
    lines: usize,
}

impl<const N: usize> Products<N> {
    fn row(&self, line: usize) -> &[Lanes<N>] {
        &self.triangle[line * (line + 1) / 2..][..=line]
    }

    /// |y - Xw|² = yᵀy - 2wᵀXᵀy + wᵀXᵀXw, and no less than the rounding of the products.
    fn error(&self, weights: &[Lanes<N>]) -> Lanes<N> {
        let (total, two) = (self.triangle[0], Lanes::all(2.0));
        let mut error = total;
        for (i, &weight) in weights.iter().enumerate() {
            let row = self.row(1 + i);
            let across = Lanes::dot(&row[1..=i], weights) - row[0];
            error = error + weight * (two * across + row[1 + i] * weight);
        }
        error.map(|error| error.max(0.0)) + Lanes::all(1e-6) * total
    }
}

/// `N` ridge regressions, half solved.
#[derive(Clone, Default)]
struct Ridge<const N: usize> {
    factor: Cholesky<N>,
    /// L⁻¹Xᵀy.
    solved: Vec<Lanes<N>>,
    penalty: Option<Lanes<N>>,
}

impl<const N: usize> Ridge<N> {
    /// Adds a line, given its products with the target and with the lines up to itself.
    fn push(&mut self, products: &mut [Lanes<N>]) {
        // The first line is ones, whose square is the sum of the weights.
        let penalty = *self.penalty.get_or_insert(products[1].map(|rows| RIDGE * rows.max(1.0)));
        self.factor.push(&mut products[1..], penalty);
        let known = self.solved.len();
        self.solved.push(products[0]);
        self.factor.forward(&mut self.solved, known);
    }

    fn weights(&self) -> Vec<Lanes<N>> {
        let mut weights = self.solved.clone();
        self.factor.backward(&mut weights);
        weights
    }
}
