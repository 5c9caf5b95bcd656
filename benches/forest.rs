//! Times the forest on every kernel that this CPU has: `cargo bench --bench forest`.
//!
//! The data is 10,000 rows of standard normal values, and the forests have 100 trees of 256
//! samples. Each figure is the best of several rounds on one thread.

use std::hint::black_box;
use std::time::{Duration, Instant};

use isowatch::forest::{Forest, Kernel, Params};
use isowatch::offline::generate::normal;
use ndarray::Array2;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

const ROWS: usize = 10_000;
/// As many forests as a large plant has assets; together they outgrow every cache.
const COLD_FORESTS: usize = 2_000;
const TIME_PER_FIGURE: Duration = Duration::from_millis(300);

/// The microseconds that each of a round's `items` takes in the quickest round.
fn best<T>(items: usize, mut round: impl FnMut() -> T) -> f64 {
    let (begun, mut quickest) = (Instant::now(), Duration::MAX);
    while begun.elapsed() < TIME_PER_FIGURE {
        let start = Instant::now();
        black_box(round());
        quickest = quickest.min(start.elapsed());
    }
    quickest.as_secs_f64() * 1e6 / items as f64
}

fn main() {
    println!(
        "| Kernel | Features | Fit, µs | Batch, µs a row | Hot row, µs | Cold row, µs | Model, KB |"
    );
    println!("|---|---|---|---|---|---|---|");
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    for features in [8, 64, 500] {
        let data = Array2::from_shape_simple_fn((ROWS, features), || normal(&mut random));
        let rows = || data.as_slice().expect("rows are contiguous").chunks(features);
        let fit = |kernel, seed| {
            let params = Params::default().with_seed(seed);
            Forest::fit_with(kernel, data.view(), &params).expect("the sizes are valid")
        };
        let forests: Vec<Forest> =
            (0..COLD_FORESTS as u64).map(|seed| fit(Kernel::best(), seed)).collect();
        let forest = &forests[0];
        for kernel in Kernel::available() {
            // A new seed each round keeps the branch predictor from learning the trees.
            let mut seed = 0;
            let fitting = best(1, || {
                seed += 1;
                fit(kernel, seed)
            });
            let batch = best(ROWS, || forest.score_batch_with(kernel, data.view()));
            let hot = best(ROWS, || rows().map(|row| forest.score_with(kernel, row)).sum::<f32>());
            let cold = best(ROWS, || {
                let turns = rows().zip(forests.iter().cycle());
                turns.map(|(row, forest)| forest.score_with(kernel, row)).sum::<f32>()
            });
            let size = forest.heap_bytes() / 1000;
            println!(
                "| {kernel} | {features} | {fitting:.0} | {batch:.3} | {hot:.3} | {cold:.2} | {size} |"
            );
        }
    }
}
