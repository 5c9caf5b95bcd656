//! Cholesky's factorisation A = LLᵀ, of several matrices of one size at once.

use std::array::from_fn;
use std::ops::{Add, Div, Mul, Sub};

/// One number for each of `N` problems that are solved side by side.
#[derive(Debug, Clone, Copy)]
pub struct Lanes<const N: usize>(pub [f64; N]);

impl<const N: usize> Lanes<N> {
    /// The same number in each lane.
    pub fn all(value: f64) -> Self {
        Self([value; N])
    }

    pub fn map(self, change: impl Fn(f64) -> f64) -> Self {
        Self(from_fn(|lane| change(self.0[lane])))
    }

    /// The sum of the products of like places.
    #[inline(always)]
    pub fn dot(a: &[Self], b: &[Self]) -> Self {
        a.iter().zip(b).fold(Self::all(0.0), |sum, (&a, &b)| sum + a * b)
    }
}

macro_rules! lane_by_lane {
    ($($name:ident $method:ident),*) => {$(
        impl<const N: usize> $name for Lanes<N> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(from_fn(|lane| self.0[lane].$method(other.0[lane])))
            }
        }
    )*};
}

lane_by_lane!(Add add, Sub sub, Mul mul, Div div);

/// The lower triangle L. It grows a row at a time, so matrices that begin alike share that work.
#[derive(Debug, Clone, Default)]
pub struct Cholesky<const N: usize> {
    /// The rows end to end, each up to the diagonal.
    lower: Vec<Lanes<N>>,
    size: usize,
}

impl<const N: usize> Cholesky<N> {
    #[inline(always)]
    fn row(&self, row: usize) -> &[Lanes<N>] {
        &self.lower[row * (row + 1) / 2..][..=row]
    }

    /// Takes the next row of A, up to its diagonal. Adding `ridge` there keeps A invertible when a
    /// column is constant or repeats another.
    pub fn push(&mut self, row: &mut [Lanes<N>], ridge: Lanes<N>) {
        let (diagonal, before) = row.split_last_mut().expect("a row reaches the diagonal");
        self.forward(before, 0);
        let rest = *diagonal - Lanes::dot(before, before);
        *diagonal = (rest.map(|rest| rest.max(0.0)) + ridge).map(f64::sqrt);
        self.lower.extend_from_slice(row);
        self.size += 1;
    }

    /// Turns b into the x of Lx = b, of which the first `known` places are solved already.
    pub fn forward(&self, values: &mut [Lanes<N>], known: usize) {
        for i in known..self.size {
            let row = self.row(i);
            values[i] = (values[i] - Lanes::dot(&row[..i], values)) / row[i];
        }
    }

    /// Turns b into the x of Lᵀx = b.
    pub fn backward(&self, values: &mut [Lanes<N>]) {
        for i in (0..self.size).rev() {
            let row = self.row(i);
            let solved = values[i] / row[i];
            values[i] = solved;
            for (value, &entry) in values[..i].iter_mut().zip(row) {
                *value = *value - entry * solved;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn solves_each_lanes_equations() {
        // The second lane has twice the matrix, and so half the solution.
        let (mut factor, pair) = (Cholesky::default(), |x: &f64| Lanes([*x, 2.0 * x]));
        for row in [&[4.0][..], &[2.0, 10.0], &[-2.0, 2.0, 6.0]] {
            factor.push(&mut row.iter().map(pair).collect::<Vec<_>>(), Lanes::all(0.0));
        }
        let mut values = [2.0, 28.0, 20.0].map(Lanes::all);
        factor.forward(&mut values, 0);
        factor.backward(&mut values);
        for (Lanes([one, half]), expected) in values.into_iter().zip([1.0, 2.0, 3.0]) {
            assert!((one - expected).abs() + (2.0 * half - expected).abs() < 1e-12);
        }
    }
}
