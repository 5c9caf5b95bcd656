//! Healthy machines stay quiet.

use super::*;

#[test]
fn learns_first_and_says_so() {
    let mut rig = Rig::new(Detection { warmup: Some(700), ..Detection::default() });
    assert!(rig.hold(350, HEALTHY).iter().all(|verdict| verdict.score.is_none()));
    assert_eq!(rig.summary().learning, Some(0.5));
    assert!(rig.hold(350, HEALTHY).iter().all(|verdict| verdict.score.is_none()));
    assert_eq!(rig.events, [Event::LearningFinished(ASSET.into())]);
    assert!(rig.hold(1, HEALTHY)[0].score.is_some_and(|score| (0.3..0.7).contains(&score)));
    assert_eq!(rig.summary().learning, None);
}

#[test]
fn the_warm_up_suits_the_rate() {
    for (step, readings) in [(0.1, 3_001), (10.0, 300), (3_600.0, 96)] {
        let mut rig = Rig { step: Duration::from_secs_f64(step), ..Rig::new(Detection::default()) };
        let first = rig.hold(3_100, HEALTHY).iter().position(|verdict| verdict.score.is_some());
        assert_eq!(first, Some(readings), "every {step} s");
    }
}

#[test]
fn a_fleet_of_noise_stays_within_the_budget() {
    // 100 assets for 0.3 days are one period of the budget.
    let raised = (0..100).map(|seed| {
        let mut rig = Rig { noise: Noise::new(seed), ..Rig::new(Detection::default()) };
        rig.hold(2_600, [1.0, 20.0, -300.0, 4e6]);
        rig.raised()
    });
    assert!(raised.sum::<usize>() <= 1);
}

#[test]
fn a_counter_becomes_a_rate_and_survives_a_reset() {
    let mut rig = Rig::new(Detection::default());
    let mut total = 5e8;
    let mut count = |rig: &mut Rig, readings, pace: f64, reset_at| {
        rig.run(readings, |i, noise| {
            total = if i == reset_at { 0.0 } else { total + (pace + 2.0 * noise.normal()).round() };
            vec![20.0 + noise.normal(), total]
        })
    };
    assert!(calm(&count(&mut rig, 4_000, 100.0, 2_500)));
    let series = &rig.engine.detail(ASSET, 1).unwrap().series[1];
    assert!(series.counter && (9.0..11.0).contains(&series.values[0]));
    assert_eq!(first_alarm(&count(&mut rig, 20, 40.0, usize::MAX)), Some((0, "b")));
    assert!(rig.sentence(AlarmKind::Process).starts_with("b per second "));
}

#[test]
fn a_heating_machine_is_no_counter_once_it_cools() {
    let mut rig = Rig::new(Detection::default());
    rig.run(3_000, |i, noise| vec![noise.normal(), 60.0 + 20.0 * (i as f64 / 400.0).sin()]);
    assert!(!rig.engine.detail(ASSET, 0).unwrap().series[1].counter);
    assert_eq!(first_alarm(&[rig.send(&[0.0, 900.0])]), Some((0, "b")));
}

#[test]
fn a_recipe_is_known_long_after_it_left_the_window() {
    let mut rig = Rig::new(Detection::default());
    let (off, recipe) = ([0.0; 3], [80.0, 30.0, 60.0]);
    for _ in 0..2 {
        for levels in [off, HEALTHY, recipe] {
            rig.hold(1_500, levels);
        }
    }
    rig.hold(100, off);
    assert!(calm(&rig.hold(2 * DAY, HEALTHY)[100..]));
    assert!(calm(&rig.hold(500, recipe)[50..]));
    // Within each tag's range, but in no mode.
    assert_eq!(first_alarm(&rig.hold(60, [80.0, 45.0, 60.0])).map(|(_, cause)| cause), Some("b"));
}

#[test]
fn tags_join_and_leave_without_a_new_warm_up() {
    let mut rig = Rig::warm(Detection::default());
    let joined = rig.hold(4_000, [50.0, 100.0, 20.0, 7.0]);
    assert!(calm(&joined) && joined.iter().all(|verdict| verdict.score.is_some()));
    assert_eq!(first_alarm(&rig.hold(1, [50.0, 100.0, 20.0, 70.0])), Some((0, "d")));
    assert!(rig.hold(100, HEALTHY).last().is_some_and(|last| last.sensor_fault && !last.alarm));
    assert_eq!(first_alarm(&rig.with_b(1, |b| b + 30.0)), Some((0, "b")));
}

#[test]
fn score_drift_is_near_zero_until_the_data_shifts() {
    let mut rig = Rig::warm(Detection::default());
    let drift = |rig: &Rig| rig.summary().model.unwrap().score_drift;
    assert!(drift(&rig) < 0.025, "{}", drift(&rig));
    rig.with_b(200, |b| b + 5.0);
    assert!(drift(&rig) > 0.06, "{}", drift(&rig));
}

#[test]
fn what_is_kept_stops_growing() {
    let mut rig = Rig { step: Duration::from_secs(600), ..Rig::new(Detection::default()) };
    let sizes = [(); 8].map(|()| {
        for _ in 0..20 {
            rig.hold(500, HEALTHY);
            rig.with_b(1, |b| b + 1e3);
        }
        rig.engine.save(ASSET).unwrap().len()
    });
    // A model that waits to take over can double the size for a moment.
    let least = |sizes: &[usize]| *sizes.iter().min().unwrap() as f64;
    assert!(least(&sizes[5..]) < 1.1 * least(&sizes[..3]), "{sizes:?}");
}

#[test]
fn a_gap_does_not_disturb_a_counters_rate() {
    let mut rig = Rig { step: Duration::from_secs(1), ..Rig::new(Detection::default()) };
    let mut total = 0.0;
    for _ in 0..3 {
        let counting = |_, noise: &mut Noise| {
            total += 10.0 + 0.3 * noise.normal();
            vec![noise.normal(), total]
        };
        assert!(calm(&rig.run(1_500, counting)));
        rig.now = rig.now + Duration::from_secs(900);
    }
}

#[test]
fn a_new_load_with_intact_relations_calls_nobody() {
    let mut rig = Rig { step: Duration::from_secs(120), ..Rig::new(Detection::default()) };
    let pump = |more: f64| {
        move |i: usize, noise: &mut Noise| {
            let speed = 0.7 + 0.1 * (i as f64 / 31.0).sin() + more;
            noise.around([3_000.0 * speed, 500.0 * speed.powi(2), 400.0 * speed.powi(3)])
        }
    };
    rig.run(20 * SLOW_DAY, pump(0.0));
    assert_eq!(calls(&[rig.run(100, pump(0.2)), rig.run(SLOW_DAY, pump(0.0))].concat()), 0);
}

#[test]
fn a_junk_first_value_and_a_turn_past_north_do_no_harm() {
    let mut rig = Rig::new(Detection::default());
    let verdicts = rig.run(4_000, |i, noise| {
        let heading =
            345.0 + 12.0 * (i as f64 / 50.0).sin() + (i as f64 / 100.0 - 30.0).clamp(0.0, 4.0);
        let vibration = if i == 0 { 99_999_999.0 } else { 2.5 + 0.1 * noise.normal() };
        vec![(heading + 0.3 * noise.normal()) % 360.0, vibration]
    });
    assert!(calm(&verdicts));
    assert_eq!(first_alarm(&[rig.send(&[345.0, 4.0])]), Some((0, "b")));
}
