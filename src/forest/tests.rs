use ndarray::{Array2, ShapeBuilder, s};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::block::{Cursor, Node};
use super::*;

/// The scorer that every kernel is held to.
fn naive_length(at: Cursor, row: &[f32]) -> u32 {
    match at.node() {
        Node::Leaf(length) => length.into(),
        Node::Split(split, [left, right]) => {
            let value = row[usize::from(split.feature)];
            let goes_right =
                if value.is_nan() { split.missing_right } else { value > split.threshold };
            naive_length(if goes_right { right } else { left }, row)
        }
    }
}

fn naive_score(forest: &Forest, row: &[f32]) -> f32 {
    if row.iter().all(|value| value.is_nan()) {
        return 1.0;
    }
    let lengths =
        (0..forest.trees).map(|tree| naive_length(Cursor::root(&forest.blocks, tree), row));
    forest.score_of(forest.mean_length(lengths.sum()))
}

/// Bell-shaped values around 0, with a standard deviation of 1.
fn bell(rows: usize, features: usize, seed: u64) -> Array2<f32> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    Array2::from_shape_simple_fn((rows, features), || {
        (0..3).map(|_| random.random_range(-1.0f32..1.0)).sum()
    })
}

/// Values with ties, constant features, extremes and, for odd seeds, gaps.
fn awkward(rows: usize, features: usize, seed: u64) -> Array2<f32> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let extremes = [f32::INFINITY, f32::NEG_INFINITY, f32::MAX, f32::MIN, -0.0, 1e-44];
    Array2::from_shape_fn((rows, features), |(_, feature)| match random.random_range(0..200) {
        0 => extremes[random.random_range(0..extremes.len())],
        1..30 if seed % 2 == 1 => f32::NAN,
        _ if feature % 5 == 4 => 7.0,
        _ if feature % 5 == 2 => random.random_range(0..3) as f32,
        _ => random.random_range(-1.0..1.0),
    })
}

#[test]
fn every_kernel_matches_the_naive_scorer_bit_for_bit() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let widths = [1, 2, 8, 16, 17, 32, 33, 64, 65, 300];
    let sizes = [(1, 2), (7, 3), (130, 17), (20, 256), (5, 1000), (3, 5000)];
    for (seed, &features) in (0..).zip(widths.iter().flat_map(|width| [width; 7])) {
        let (trees, samples) = sizes[seed as usize % sizes.len()];
        let params = Params::new(trees, samples, seed).unwrap();
        let training = awkward(random.random_range(2..2 * samples), features, seed);
        let forest = Forest::fit(training.view(), &params).unwrap();
        let rows = awkward(random.random_range(200..500), features, seed / 2);
        let expected: Vec<f32> =
            rows.rows().into_iter().map(|row| naive_score(&forest, &row.to_vec())).collect();
        for kernel in Kernel::available() {
            let case = format!("{kernel}, {features} features, {params:?}");
            assert!(
                Forest::fit_with(kernel, training.view(), &params).unwrap() == forest,
                "{case}"
            );
            let single =
                rows.rows().into_iter().map(|row| forest.score_with(kernel, &row.to_vec()));
            assert_eq!(single.collect::<Vec<_>>(), expected, "{case}");
            assert_eq!(forest.score_batch_with(kernel, rows.view()).to_vec(), expected, "{case}");
        }
    }
}

/// Sends the training rows down a tree, and checks each node against the paper.
fn check_tree(at: Cursor, rows: Vec<Vec<f32>>, depth: u32, height: u32) {
    match at.node() {
        Node::Leaf(length) => {
            let expected = f64::from(depth) + expected_length(rows.len());
            assert!((f64::from(length) / f64::from(LENGTH_UNIT) - expected).abs() < 1e-3);
            assert!(depth == height || rows.iter().all(|row| *row == rows[0]));
        }
        Node::Split(split, [left, right]) => {
            let (above, below): (Vec<_>, Vec<_>) =
                rows.into_iter().partition(|row| row[usize::from(split.feature)] > split.threshold);
            assert!(depth < height && !above.is_empty() && !below.is_empty());
            assert_eq!(split.missing_right, above.len() > below.len());
            check_tree(left, below, depth + 1, height);
            check_tree(right, above, depth + 1, height);
        }
    }
}

#[test]
fn trees_follow_the_paper() {
    for (samples, height) in [(2, 1), (100, 7), (256, 8), (257, 9), (5000, 13)] {
        let data = bell(samples, 3, 2).mapv(|value| (value * 4.0).round());
        let forest = Forest::fit(data.view(), &Params::new(5, samples, 3).unwrap()).unwrap();
        for tree in 0..forest.trees {
            let rows = data.rows().into_iter().map(|row| row.to_vec()).collect();
            check_tree(Cursor::root(&forest.blocks, tree), rows, 0, height);
        }
    }
    assert!((expected_length(256) - 10.244_770_920_1).abs() < 1e-9);
}

#[test]
fn the_seed_alone_decides_the_forest() {
    let data = bell(600, 4, 1);
    let mut padded = Array2::zeros((700, 5).f());
    padded.slice_mut(s![..600, 1..]).assign(&data);
    let columns = padded.slice(s![..600, 1..]);
    let fit = |rows, seed| Forest::fit(rows, &Params::default().with_seed(seed)).unwrap();
    let forest = fit(data.view(), 1);
    assert!(forest == fit(columns, 1) && forest != fit(columns, 2));
    for rows in [s![..10, ..], s![.., ..]] {
        assert_eq!(forest.score_batch(columns.slice(rows)), forest.score_batch(data.slice(rows)));
    }
}

#[test]
fn constant_data_scores_one_half() {
    let forest = Forest::fit(Array2::ones((300, 3)).view(), &Params::default()).unwrap();
    assert!((forest.score(&[1.0; 3]) - 0.5).abs() < 1e-4);
}

#[test]
fn a_row_with_gaps_is_judged_by_its_other_values() {
    let mut data = bell(2000, 3, 4);
    data.iter_mut().step_by(7).for_each(|value| *value = f32::NAN);
    let forest = Forest::fit(data.view(), &Params::default()).unwrap();
    assert!(forest.score(&[0.0, f32::NAN, 0.1]) < 0.45);
    assert!(forest.score(&[9.0, f32::NAN, 0.1]) > 0.55);
    assert_eq!(forest.score(&[f32::NAN; 3]), 1.0);
}

#[test]
fn the_outlying_features_get_the_largest_shares() {
    let forest = Forest::fit(bell(2000, 12, 5).view(), &Params::default()).unwrap();
    let (mut row, mut shares) = ([0.3; 12], [0.0; 12]);
    (row[3], row[9]) = (6.0, -6.0);
    forest.attribute(&row, &mut shares);
    assert!(shares[3] > 0.3 && shares[9] > 0.3 && shares[3] + shares[9] > 0.8, "{shares:?}");
    assert!((shares.iter().sum::<f32>() - 1.0).abs() < 1e-5);
}

#[test]
fn the_classic_forest_is_small() {
    let forest = Forest::fit(bell(2000, 8, 6).view(), &Params::default()).unwrap();
    let bytes = postcard::to_stdvec(&forest).unwrap();
    assert!(
        forest.heap_bytes() < 135_000 && bytes.len() < 70_000,
        "{} {}",
        forest.heap_bytes(),
        bytes.len()
    );
    assert!(postcard::from_bytes::<Forest>(&bytes).unwrap() == forest);
}

#[test]
fn damaged_bytes_are_refused_or_harmless() {
    let data = bell(300, 3, 7);
    let forest = Forest::fit(data.view(), &Params::new(2, 300, 0).unwrap()).unwrap();
    let bytes = postcard::to_stdvec(&forest).unwrap();
    let mut refused = 0;
    for place in 0..bytes.len() {
        let mut damaged = bytes.clone();
        damaged[place] ^= 1 << (place % 8);
        match postcard::from_bytes::<Forest>(&damaged) {
            Ok(forest) => {
                // The naive scorer checks its bounds, so it would panic where a kernel would stray.
                let row = vec![0.5; forest.features()];
                assert_eq!(naive_score(&forest, &row), forest.score(&row));
            }
            Err(_) => refused += 1,
        }
    }
    assert!(refused > bytes.len() / 10);
}

#[test]
fn impossible_sizes_are_refused() {
    assert_eq!(Params::new(0, 256, 0), Err(Error::Trees(0)));
    assert_eq!(Params::new(100, 1, 0), Err(Error::Samples(1)));
    let fit = |shape| Forest::fit(Array2::zeros(shape).view(), &Params::default()).unwrap_err();
    assert_eq!(fit((1, 3)), Error::Rows(1));
    assert_eq!(fit((5, 0)), Error::Features(0));
}
