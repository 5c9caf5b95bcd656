use ndarray::{Array2, array, s};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::forest::Params;

const PROBES: [[f32; 3]; 4] =
    [[10.0, -3.0, 0.0], [12.5, -2.0, 40.0], [12.0, -4.5, -10.0], [20.0, 3.0, 250.0]];

/// 200 rows by formula, so that another program can make the same. The first two features correlate.
fn waves() -> Array2<f32> {
    Array2::from_shape_fn((200, 3), |(row, feature)| {
        let r = row as f64;
        let a = (r * 1.7).sin() + 0.5 * (r * 0.37).sin();
        [10.0 + 2.0 * a, -3.0 + a + 0.5 * (r * 2.3).cos(), 100.0 * (r * r * 0.013).sin().powi(3)]
            [feature] as f32
    })
}

#[track_caller]
fn assert_close(name: impl std::fmt::Display, actual: &[f32], expected: &[f32], tolerance: f32) {
    let close = |(a, b): (&f32, &f32)| (a - b).abs() <= tolerance * b.abs().max(1.0);
    assert!(actual.iter().zip(expected).all(close), "{name}: {actual:?}, expected {expected:?}");
}

/// The values are from scikit-learn 1.9 and NumPy, after `StandardScaler`: `EmpiricalCovariance`,
/// `NearestNeighbors(20)`, `LocalOutlierFactor(20, novelty=True)`, and for `OneClassSVM(nu=0.5,
/// gamma=1/3)` the logarithm of `offset_` over `score_samples`.
#[test]
fn scores_match_scikit_learn() {
    let references = [
        (Kind::Zscore, [0.0487, 1.5712, 1.7402, 6.9194]),
        (Kind::Iqr, [-0.3715, 0.5038, 0.5794, 3.7630]),
        (Kind::Mahalanobis, [0.0502, 1.8941, 7.1716, 8.5482]),
        (Kind::Knn, [0.5959, 0.9224, 2.0623, 8.7468]),
        (Kind::Lof, [0.9884, 1.0488, 2.5498, 8.3385]),
        (Kind::Ocsvm, [-0.0527, 0.0388, 1.3382, 19.7238]),
    ];
    for (kind, expected) in references {
        let detector = fit(kind, waves().view(), 0).unwrap();
        assert_close(kind, &PROBES.map(|row| detector.score(&row)), &expected, 1e-3);
    }
}

#[test]
fn the_forest_converges_on_scikit_learns() {
    let spec = Spec { forest: Params::new(5_000, 256, 0).unwrap(), ..Spec::new(Kind::Iforest) };
    let forest = spec.fit(waves().view()).unwrap();
    assert_close(
        "iforest",
        &PROBES.map(|row| forest.score(&row)),
        &[0.414, 0.510, 0.579, 0.681],
        0.01,
    );
}

#[test]
fn a_training_row_is_not_its_own_neighbour() {
    let scores = fit(Kind::Lof, waves().view(), 0).unwrap().score_batch(waves().slice(s![..3, ..]));
    // scikit-learn's `negative_outlier_factor_`.
    assert_close("lof", &scores.to_vec(), &[1.0241, 0.9847, 1.0076], 1e-3);
}

#[test]
fn mahalanobis_with_a_gap_is_the_distance_over_the_other_features() {
    let detector = fit(Kind::Mahalanobis, waves().view(), 0).unwrap();
    let scores =
        [[12.5, f32::NAN, 40.0], [f32::NAN, f32::NAN, 40.0]].map(|row| detector.score(&row));
    assert_close("mahalanobis", &scores, &[1.7639, 0.6683], 1e-3);
}

#[test]
fn kmeans_measures_to_the_nearest_large_cluster() {
    let places =
        [vec![-1.1; 50], vec![-0.9; 50], vec![0.9; 50], vec![1.1; 50], vec![30.0; 3]].concat();
    let rows = Array2::from_shape_vec((places.len(), 1), places).unwrap();
    let detector = Spec { clusters: 3, ..Spec::new(Kind::Kmeans) }.fit(rows.view()).unwrap();
    let scores = [-1.0, 0.0, 30.0].map(|place| detector.score(&[place]) * rows.std(0.0));
    assert_close("kmeans", &scores, &[0.0, 1.0, 29.0], 1e-3);
}

#[test]
fn the_autoencoder_measures_the_distance_from_a_line() {
    let rows = Array2::from_shape_fn((500, 3), |(row, _)| (row as f32).sin() * 2f32.sqrt());
    let detector = fit(Kind::Autoencoder, rows.view(), 0).unwrap();
    assert!(detector.score(&[0.7; 3]) < 0.05 && detector.score(&[0.7, f32::NAN, 0.7]) < 0.1);
    // Nothing on the line is nearer than the foot of the perpendicular.
    assert!((0.5f32.sqrt() - 0.02..1.0).contains(&detector.score(&[0.5, 0.0, -0.5])));
}

#[test]
fn an_ensemble_weighs_its_members_normalised_scores() {
    let rows = waves();
    let normalised = |kind, row: &[f32]| {
        let detector = fit(kind, rows.view(), 0).unwrap();
        let mut scores = detector.score_batch(rows.view()).to_vec();
        scores.sort_by(f32::total_cmp);
        (detector.score(row) - quantile(&scores, 0.5))
            / (detector.limit(&scores) - quantile(&scores, 0.5))
    };
    let members = vec!["zscore".parse().unwrap(), "Mahalanobis=3".parse().unwrap()];
    let spec = Spec { members, ..Spec::new(Kind::Ensemble) };
    // Each value is ordinary, but the first two do not go together.
    let row = [12.8, -4.6, 0.0];
    let mean = (normalised(Kind::Zscore, &row) + 3.0 * normalised(Kind::Mahalanobis, &row)) / 4.0;
    assert_close("mean", &[spec.fit(rows.view()).unwrap().score(&row)], &[mean], 1e-3);
    let vote = Spec { combine: Combine::Vote, ..spec }.fit(rows.view()).unwrap();
    assert_eq!([PROBES[0], row, [90.0, -50.0, 0.0]].map(|row| vote.score(&row)), [0.0, 0.75, 1.0]);
}

#[test]
fn the_running_z_score_ends_at_the_batch_one() {
    let mut running = RunningZScore::new(3);
    assert!(running.score(&PROBES[0]).is_nan());
    waves().rows().into_iter().for_each(|row| running.learn(&row.to_vec()));
    let batch = fit(Kind::Zscore, waves().view(), 0).unwrap();
    assert_close(
        "zscore",
        &PROBES.map(|row| running.score(&row)),
        &PROBES.map(|row| batch.score(&row)),
        1e-5,
    );

    let mut far_from_zero = Welford::default();
    [4.0, 7.0, 13.0, 16.0].iter().for_each(|value| far_from_zero.learn(1e12 + value));
    assert_eq!(far_from_zero.deviation(), 22.5f64.sqrt());
}

#[test]
fn every_kind_copes_with_gaps_names_the_cause_and_survives_saving() {
    let mut rows = waves();
    rows.iter_mut().step_by(11).for_each(|value| *value = f32::NAN);
    for &kind in Kind::all() {
        let saved = postcard::to_stdvec(&fit(kind, rows.view(), 1).unwrap()).unwrap();
        let detector: Fitted = postcard::from_bytes(&saved).unwrap();
        let (usual, far) = ([10.0, f32::NAN, 0.0], [10.0, f32::NAN, 900.0]);
        assert_eq!(detector.score(&far), fit(kind, rows.view(), 1).unwrap().score(&far), "{kind}");
        assert!(detector.score(&far) > detector.score(&usual), "{kind}");
        assert_eq!(detector.score(&[f32::NAN; 3]), 1.0, "{kind}");
        let mut shares = [0.0; 3];
        detector.attribute(&[10.0, -3.0, 900.0], &mut shares);
        assert!(shares[2] > 0.6, "{kind}: {shares:?}");
    }
}

#[test]
fn degenerate_data_gives_finite_scores() {
    let (gap, huge) = (f32::NAN, f32::INFINITY);
    let sets = [
        Array2::ones((50, 2)),
        array![[1.0, gap], [2.0, gap]],
        array![[huge, 1.0], [-3e38, 1.0], [3e38, 2.0]],
    ];
    for (rows, &kind) in
        sets.iter().flat_map(|rows| Kind::all().iter().map(move |kind| (rows, kind)))
    {
        let detector = fit(kind, rows.view(), 0).unwrap();
        for row in [[1.0, 1.0], [huge, -huge], [gap, 5.0]] {
            assert!(detector.score(&row).is_finite(), "{kind} on {rows} scoring {row:?}");
        }
    }
}

#[test]
fn limits_pass_clean_tails_and_stop_far_values() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut bell = move || (0..12).map(|_| random.random::<f32>()).sum::<f32>() - 6.0;
    type Shape = fn(f32) -> f32;
    let cases: [(&str, Shape, f32); 6] = [
        ("bell", |z| z, 9.0),
        ("lognormal", f32::exp, 500.0),
        ("coarse", |z| (z / 3.0).round(), 20.0),
        ("rarely on", |z| f32::from(z > 2.5), 20.0),
        ("mostly zero", |z| (z - 1.3).max(0.0), 20.0),
        ("constant", |_| 7.0, 7.1),
    ];
    for (name, shape, far) in cases {
        let clean: Vec<f32> = (0..5_000).map(|_| shape(bell())).collect();
        let spoiled =
            clean.iter().copied().chain((0..9).map(|nth| far * (1.0 + nth as f32 / 100.0)));
        let mut sorted: Vec<f32> = spoiled.collect();
        sorted.sort_by(f32::total_cmp);
        let [low, high] = far_limits(&sorted, 1);
        assert!(
            high < far && clean.iter().all(|value| (low..=high).contains(value)),
            "{name}: {low} to {high}"
        );
    }
}

#[test]
fn a_far_group_is_outliers_while_small_and_a_mode_when_large() {
    let limit = |group: usize| {
        let values =
            (0..1_000).map(|nth| nth as f32 / 1e3 + if nth < 1_000 - group { 0.0 } else { 9.0 });
        far_limits(&values.collect::<Vec<_>>(), 1)[1]
    };
    assert!([1, 50, 100].iter().all(|&group| (1.0..9.0).contains(&limit(group))));
    assert!(limit(150) > 10.0);
}

#[test]
fn bad_settings_are_refused() {
    let refusal = |spec: Spec| spec.fit(waves().view()).unwrap_err();
    assert_eq!(refusal(Spec { neighbours: 0, ..Spec::new(Kind::Knn) }), Error::Count("neighbours"));
    let with_member =
        |text: &str| Spec { members: vec![text.parse().unwrap()], ..Spec::new(Kind::Ensemble) };
    assert_eq!(refusal(with_member("ensemble")), Error::Members);
    assert_eq!(refusal(with_member("knn=-1")), Error::Weight);
    assert!("forest".parse::<Kind>().unwrap_err().to_string().contains("iforest, zscore"));
}
