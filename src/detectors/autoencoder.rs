//! A small autoencoder: it learns to reproduce rows through a bottleneck, and fails on strange ones.

use ndarray::{Array1, Array2, ArrayView2, Axis, Zip, s};
use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::scale::{Training, or_mean};
use super::{Detector, add_scaled, with_scratch};

const MAX_ROWS: usize = 16_384;
/// The width of the layers on each side of the bottleneck.
const HIDDEN: usize = 32;
/// The bottleneck has a unit for every three features, up to this many.
const MAX_CODE: usize = 8;
/// Training is short on purpose: the network learns the bulk first, and the outliers only later.
const STEPS: usize = 1_000;
const BATCH: usize = 32;
/// Adam's rate at the first step; it falls to 0 at the last.
const RATE: f32 = 0.005;
/// Errors pull no harder than this, so that outliers among the training rows do not steer it.
const MAX_PULL: f32 = 1.0;
/// How often gaps are refilled with the network's own output before the error is taken.
const REFILLS: usize = 8;

/// Weights, with a row for each input and a last row of biases.
type Layer = Array2<f32>;

/// Features, `HIDDEN`, the bottleneck, `HIDDEN`, features. The two wide layers are squashed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Autoencoder {
    layers: [Layer; 4],
}

fn is_squashed(layer: usize) -> bool {
    layer.is_multiple_of(2)
}

/// Softsign: shaped like tanh at a fraction of its cost. Being bounded, it cannot pass a far value
/// through, so such a value always shows as error.
fn squash(value: f32) -> f32 {
    value / (1.0 + value.abs())
}

impl Autoencoder {
    pub fn fit(training: &Training) -> Self {
        let (sample, mut random) = (training.sample(MAX_ROWS), training.random());
        let (count, features) = sample.dim();
        let widths = [features, HIDDEN, features.div_ceil(3).min(MAX_CODE), HIDDEN, features];
        let layers = [0, 1, 2, 3].map(|layer| {
            let (inputs, outputs) = (widths[layer], widths[layer + 1]);
            let glorot = (6.0 / (inputs + outputs) as f32).sqrt();
            let draw = |(input, _)| {
                if input < inputs { random.random_range(-glorot..glorot) } else { 0.0 }
            };
            Layer::from_shape_fn((inputs + 1, outputs), draw)
        });
        let mut network = Self { layers };
        let mut moments =
            network.layers.each_ref().map(|layer| Array2::from_elem(layer.dim(), [0.0; 2]));
        for step in 0..STEPS {
            let batch: [usize; BATCH] = std::array::from_fn(|_| random.random_range(0..count));
            let gradients = network.gradients(sample.select(Axis(0), &batch).view());
            for ((layer, moments), gradient) in
                network.layers.iter_mut().zip(&mut moments).zip(&gradients)
            {
                adam(layer, moments, gradient, step);
            }
        }
        network
    }

    /// Back-propagates the error of a batch.
    fn gradients(&self, batch: ArrayView2<f32>) -> [Layer; 4] {
        let mut values = vec![batch.to_owned()];
        for (number, layer) in self.layers.iter().enumerate() {
            let sums = values[number].dot(&layer.slice(s![..-1, ..])) + layer.slice(s![-1, ..]);
            values.push(if is_squashed(number) { sums.mapv_into(squash) } else { sums });
        }
        let mut errors = (&values[4] - &batch).mapv_into(|error| error.clamp(-MAX_PULL, MAX_PULL));
        let mut gradients = self.layers.clone();
        for (number, layer) in self.layers.iter().enumerate().rev() {
            if is_squashed(number) {
                errors.zip_mut_with(&values[number + 1], |error, output| {
                    *error *= (1.0 - output.abs()).powi(2)
                });
            }
            let biases: Array1<f32> = errors.sum_axis(Axis(0));
            gradients[number].slice_mut(s![..-1, ..]).assign(&values[number].t().dot(&errors));
            gradients[number].slice_mut(s![-1, ..]).assign(&biases);
            errors = errors.dot(&layer.slice(s![..-1, ..]).t());
        }
        gradients
    }

    /// Replaces `values` with what the network makes of them; `spare` is as long.
    fn reproduce<'a>(&self, mut values: &'a mut [f32], mut spare: &'a mut [f32]) {
        for (number, layer) in self.layers.iter().enumerate() {
            let weights = layer.as_slice().expect("layers are row-major");
            let (weights, biases) = weights.split_at(weights.len() - layer.ncols());
            let sums = &mut spare[..biases.len()];
            sums.copy_from_slice(biases);
            for (weights, &value) in weights.chunks_exact(biases.len()).zip(&*values) {
                add_scaled(sums, weights, value);
            }
            if is_squashed(number) {
                sums.iter_mut().for_each(|sum| *sum = squash(*sum));
            }
            std::mem::swap(&mut values, &mut spare);
        }
    }
}

/// One step of Kingma and Ba's optimiser, with their constants.
fn adam(layer: &mut Layer, moments: &mut Array2<[f32; 2]>, gradient: &Layer, step: usize) {
    let [first, second] = [0.9f32, 0.999].map(|decay| 1.0 - decay.powi(step as i32 + 1));
    let rate = RATE * (1.0 - step as f32 / STEPS as f32) * second.sqrt() / first;
    Zip::from(layer).and(moments).and(gradient).for_each(|weight, [mean, square], &gradient| {
        *mean += 0.1 * (gradient - *mean);
        *square += 0.001 * (gradient * gradient - *square);
        *weight -= rate * *mean / (square.sqrt() + 1e-8);
    });
}

impl Detector for Autoencoder {
    /// The distance between the row and its reproduction.
    fn score(&self, row: &[f32]) -> f32 {
        let width = row.len().max(HIDDEN);
        let passes = if row.iter().any(|value| value.is_nan()) { 1 + REFILLS } else { 1 };
        with_scratch(2 * width, |scratch| {
            let (values, spare) = scratch.split_at_mut(width);
            for _ in 0..passes {
                values
                    .iter_mut()
                    .zip(row)
                    .filter(|(_, own)| !own.is_nan())
                    .for_each(|(value, own)| *value = *own);
                self.reproduce(values, spare);
            }
            values
                .iter()
                .zip(row)
                .map(|(value, own)| or_mean(value - own).powi(2))
                .sum::<f32>()
                .sqrt()
        })
    }
}
