//! What settings change.

use isowatch::detectors::Kind;
use isowatch::engine::{Direction, Evidence, Ratio, TagRule};

use super::*;

fn for_b(rule: TagRule) -> Detection {
    Detection { tag: vec![TagRule { name: "b".into(), ..rule }], ..Detection::default() }
}

#[test]
fn rules_say_which_deviations_matter() {
    let cases = [
        (
            TagRule { direction: Some(Direction::Up), ..TagRule::default() },
            [-3.0, -40.0],
            Some(3.0),
        ),
        (TagRule { min_deviation: Some(20.0), ..TagRule::default() }, [3.0, -12.0], Some(30.0)),
        (TagRule { ignore: Some(true), ..TagRule::default() }, [3.0, 1e6], None),
    ];
    for (rule, harmless, harmful) in cases {
        let mut rig = Rig::warm(for_b(rule.clone()));
        for shift in harmless {
            assert!(
                calm(&rig.with_b(300, |b| b + shift)) && calm(&rig.hold(300, HEALTHY)),
                "{rule:?} {shift}"
            );
        }
        if let Some(shift) = harmful {
            assert!(
                matches!(first_alarm(&rig.with_b(60, |b| b + shift)), Some((_, "b"))),
                "{rule:?}"
            );
        }
    }
}

#[test]
fn a_hard_limit_holds_even_while_learning() {
    let mut rig = Rig::new(for_b(TagRule { max: Some(110.0), ..TagRule::default() }));
    let verdict = rig.send(&[50.0, 110.5, 20.0]);
    assert!(verdict.score.is_none() && verdict.anomaly && verdict.alarm);
    assert_eq!(rig.sentence(AlarmKind::Process), "b 110.5, above its limit of 110");
    assert!(calm(&rig.hold(20, HEALTHY)[14..]));
}

#[test]
fn a_ratio_is_watched_as_a_tag() {
    let ratio = vec![Ratio { name: "b per a".into(), of: "b".into(), per: "a".into() }];
    let mut rig = Rig::new(Detection {
        ratio,
        without: vec![Evidence::Relation, Evidence::Joint, Evidence::Forest],
        ..Detection::default()
    });
    let flow = |efficiency: f64| {
        move |_, noise: &mut Noise| {
            let flow = 10.0 + 90.0 * noise.uniform();
            vec![flow, flow * (efficiency + 0.001 * noise.normal())]
        }
    };
    assert!(calm(&rig.run(2_000, flow(0.8))));
    assert!(rig.run(100, |_, _| vec![0.0, 0.0]).iter().all(|verdict| !verdict.sensor_fault));
    assert!(calm(&rig.run(300, flow(0.8))[150..]));
    assert_eq!(first_alarm(&rig.run(5, flow(0.77))), Some((0, "b per a")));
}

#[test]
fn a_named_tag_separates_modes_that_overlap() {
    let found =
        [None, Some("a".to_string())].map(|mode_tag| {
            let without = vec![Evidence::Relation, Evidence::Joint, Evidence::Forest];
            let mut rig = Rig::new(Detection { mode_tag, without, ..Detection::default() });
            let level = |recipe: usize| [50.0, 53.0, 56.0, 53.0, 50.0][recipe];
            assert!(calm(&rig.run(5_000, |i, noise| vec![
                (i / 20 % 5) as f64,
                level(i / 20 % 5) + noise.normal()
            ])));
            first_alarm(&rig.run(100, |i, noise| {
                vec![(i / 20) as f64, 106.0 - level(i / 20) - 2.0 + noise.normal()]
            }))
            .is_some()
        });
    assert_eq!(found, [false, true]);
}

#[test]
fn a_contamination_share_flags_about_that_share() {
    let mut rig = Rig::new(Detection { contamination: Some(0.05), ..Detection::default() });
    let verdicts = rig.hold(20_000, HEALTHY);
    let share = verdicts[10_000..].iter().filter(|verdict| verdict.anomaly).count() as f64 / 1e4;
    assert!((0.03..0.1).contains(&share), "{share}");
}

#[test]
fn a_fixed_threshold_flags_exactly_the_scores_above_it() {
    let mut rig = Rig::new(Detection { score_threshold: Some(0.58), ..Detection::default() });
    let verdicts = rig.hold(3_000, HEALTHY);
    assert!(verdicts.iter().all(|verdict| verdict.anomaly == (verdict.score > Some(0.58))));
    assert!(verdicts.iter().any(|verdict| verdict.anomaly));
}

#[test]
fn an_added_detector_joins_the_verdict_within_the_budget() {
    use Evidence::*;
    let without = vec![Value, Level, Step, Activity, Mode, Relation, Joint, Forest];
    for kind in [Kind::Knn, Kind::Mahalanobis, Kind::Lof] {
        let mut rig = Rig::warm(Detection {
            detectors: vec![kind],
            without: without.clone(),
            ..Detection::default()
        });
        assert!(matches!(first_alarm(&rig.with_b(20, |b| b + 12.0)), Some((_, "b"))), "{kind}");
        assert_eq!(rig.alarm(AlarmKind::Process).unwrap().explanation.evidence, [Detector]);
    }
}

#[test]
fn names_that_match_no_tag_are_told() {
    let rule = |name: &str| TagRule { name: name.into(), max: Some(1e3), ..TagRule::default() };
    let (tag, mode_tag) = (vec![rule("B"), rule("sped")], Some("recipie".into()));
    let rig = Rig::warm(Detection { tag, mode_tag, ..Detection::default() });
    let names = vec!["recipie".to_owned(), "sped".to_owned()];
    assert!(rig.events.contains(&Event::SettingsUnmatched(ASSET.into(), names.clone())));
    assert_eq!(rig.engine.detail(ASSET, 0).unwrap().unmatched_settings, names);
}
