//! How tags move together within their mode: the joint view.

use ndarray::{Array2, ArrayView2, s};
use serde::{Deserialize, Serialize};

use super::Nature;
use super::lane::{FEATURES, LEVEL, VALUE};
use super::modes::{Mode, Modes};
use super::rows::Rows;

/// Tags are related in groups of at most this many neighbours, so that cost grows in proportion
/// to the number of tags and the sample always outnumbers the group.
const GROUP: usize = 64;
/// Deviations count up to this many spreads, so that a changeover or a spike has a bounded effect.
pub const CLIP: f32 = 8.0;
/// Added to every variance: no relation is trusted beyond this.
const RIDGE: f64 = 0.002;

/// The inverse covariances of each group of tags.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Relations(Vec<Group>);

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Group {
    /// The mean deviations of values, and then of levels.
    mean: Vec<f32>,
    /// Over values.
    values: Array2<f32>,
    /// Over values and levels.
    joint: Array2<f32>,
}

/// A reading as the relations see it.
#[derive(Debug, Clone, Default)]
pub struct Joint {
    /// Each tag's distance from what the others predict, in spreads of that distance.
    pub residuals: Vec<f32>,
    /// Each tag's part of the squared Mahalanobis distance.
    pub parts: Vec<f32>,
}

/// Writes the deviations of a group's values and then of its levels.
fn deviations(mode: &Mode, features: &[f32], first: usize, out: &mut [f32]) {
    let (values, levels) = out.split_at_mut(out.len() / 2);
    for (i, views) in features.chunks_exact(FEATURES).skip(first).take(values.len()).enumerate() {
        values[i] = mode.deviation(first + i, views[VALUE]).clamp(-CLIP, CLIP);
        levels[i] = mode.deviation(first + i, views[LEVEL]).clamp(-CLIP, CLIP);
    }
}

impl Relations {
    pub fn fit(features: &Rows, modes: &Modes, natures: &[Nature]) -> Self {
        let tags = modes.tags();
        let mut values = Vec::new();
        let nearest: Vec<_> = features
            .iter()
            .map(|row| {
                values.clear();
                values.extend(row.iter().step_by(FEATURES));
                modes.nearest(&values)
            })
            .collect();
        let size = tags.div_ceil(tags.div_ceil(GROUP));
        let group = |first: usize| {
            let size = size.min(tags - first);
            let mut table = Array2::zeros((features.len(), 2 * size));
            let cells = table.as_slice_mut().expect("a new array is contiguous");
            for ((row, mode), out) in
                features.iter().zip(&nearest).zip(cells.chunks_exact_mut(2 * size))
            {
                deviations(mode, row, first, out);
            }
            // A coarse tag is known to half a tick at best, however still it has kept.
            let blur = |tag: usize| (0.5 * natures[tag].resolution * modes.finest(tag)).powi(2);
            Group::fit(table, &(first..first + size).map(blur).collect::<Vec<_>>())
        };
        Self((0..tags).step_by(size).map(group).collect())
    }

    /// The spread of a tag's distance from what the others predict, in spreads of its mode.
    pub fn unit(&self, tag: usize) -> f32 {
        let mut diagonals = self.0.iter().flat_map(|group| group.values.diag());
        diagonals.nth(tag).map_or(f32::NAN, |own| 1.0 / own.sqrt())
    }

    pub fn apply(&self, mode: &Mode, features: &[f32], out: &mut Joint) {
        out.residuals.clear();
        out.parts.clear();
        let (mut given, mut weighted) = ([0.0; 2 * GROUP], [0.0; 2 * GROUP]);
        for group in &self.0 {
            let size = group.values.nrows();
            let (given, weighted) = (&mut given[..2 * size], &mut weighted[..2 * size]);
            deviations(mode, features, out.parts.len(), given);
            given.iter_mut().zip(&group.mean).for_each(|(x, mean)| *x -= mean);
            weigh(&group.values, &given[..size], &mut weighted[..size]);
            let scaled = weighted.iter().zip(group.values.diag()).map(|(w, own)| w / own.sqrt());
            out.residuals.extend(scaled);
            weigh(&group.joint, given, weighted);
            let part =
                |i: usize| Some(given[i] * weighted[i]).filter(|x| !x.is_nan()).unwrap_or(0.0);
            out.parts.extend((0..size).map(|i| part(i) + part(size + i)));
        }
    }
}

/// Multiplies by an inverse covariance. Each missing value is taken to be what the others predict.
fn weigh(inverse: &Array2<f32>, given: &[f32], out: &mut [f32]) {
    let rows = || inverse.as_slice().expect("made contiguous").chunks_exact(given.len()).zip(given);
    let add = |out: &mut [f32], row: &[f32], x: f32| {
        out.iter_mut().zip(row).for_each(|(sum, w)| *sum += w * x)
    };
    out.fill(0.0);
    rows().filter(|(_, x)| !x.is_nan()).for_each(|(row, &x)| add(out, row, x));
    for (i, (row, _)) in rows().enumerate().filter(|(_, (_, x))| x.is_nan()) {
        add(out, row, -out[i] / row[i]);
    }
}

impl Group {
    fn fit(mut table: Array2<f32>, blur: &[f32]) -> Self {
        let size = table.ncols() / 2;
        let (mut mean, mut presence) = (Vec::new(), Vec::new());
        for mut column in table.columns_mut() {
            let (sum, count) = column
                .iter()
                .filter(|x| !x.is_nan())
                .fold((0.0, 0.0), |(s, n), x| (s + x, n + 1.0));
            let centre = sum / f32::max(count, 1.0);
            column.mapv_inplace(|x| if x.is_nan() { 0.0 } else { x - centre });
            mean.push(centre);
            presence.push(count / column.len() as f32);
        }
        let mut covariance = table.t().dot(&table) / table.nrows() as f32;
        for ((own, blur), presence) in
            covariance.diag_mut().iter_mut().zip(blur.iter().cycle()).zip(presence)
        {
            // Gaps weaken a tag's relations, but must not shrink its variance.
            *own = if presence > 0.0 { *own / presence + blur } else { 1.0 };
        }
        Self {
            mean,
            values: invert(covariance.slice(s![..size, ..size])),
            joint: invert(covariance.view()),
        }
    }
}

/// Gauss-Jordan inversion, which needs no pivoting on a covariance with a ridge.
fn invert(covariance: ArrayView2<f32>) -> Array2<f32> {
    let n = covariance.nrows();
    let mut cells: Vec<f64> = covariance.iter().map(|&x| x.into()).collect();
    for own in cells.iter_mut().step_by(n + 1) {
        // A tag that hardly varies within its modes relates to nothing.
        *own = own.max(0.01) + RIDGE;
    }
    for k in 0..n {
        let pivot = std::mem::replace(&mut cells[k * n + k], 1.0);
        let lead: Vec<f64> = cells[k * n..][..n].iter().map(|x| x / pivot).collect();
        for (i, row) in cells.chunks_exact_mut(n).enumerate() {
            if i == k {
                row.copy_from_slice(&lead);
            } else {
                let factor = std::mem::take(&mut row[k]);
                row.iter_mut().zip(&lead).for_each(|(x, lead)| *x -= factor * lead);
            }
        }
    }
    Array2::from_shape_fn((n, n), |(i, j)| cells[i * n + j] as f32)
}
