//! What changes while an asset runs: its settings, its sensors, its names and its health.

use isowatch::engine::{Condition, Period, TagRule, text_value};

use super::*;

fn with_rule(name: &str, rule: TagRule) -> Detection {
    Detection { tag: vec![TagRule { name: name.into(), ..rule }], ..Detection::default() }
}

impl Rig {
    fn reconfigure(&mut self, settings: Detection) {
        let settings = Arc::new(settings);
        self.engine.reconfigure(move |_| settings.clone(), |_| true, self.now);
        self.drain();
    }

    fn is_shelved(&self) -> bool {
        self.summary().alarms.shelved_until.is_some()
    }
}

#[test]
fn ignoring_a_tag_clears_its_alarm_and_can_be_taken_back() {
    let mut rig = Rig::warm(Detection::default());
    assert!(!calm(&rig.with_b(50, |b| b + 30.0)));
    rig.reconfigure(with_rule("b", TagRule { ignore: Some(true), ..TagRule::default() }));
    assert!(rig.summary().alarms.alarms.is_empty());
    assert!(calm(&rig.with_b(500, |b| b + 30.0)));
    assert_eq!(first_alarm(&rig.hold(1, [80.0, 130.0, 20.0])), Some((0, "a")));
    rig.hold(300, HEALTHY);

    rig.reconfigure(Detection::default());
    assert!(calm(&rig.hold(500, HEALTHY)));
    assert_eq!(first_alarm(&rig.with_b(3, |b| b + 30.0)), Some((0, "b")));
}

#[test]
fn an_input_explains_others_and_is_never_blamed() {
    // `b` follows the speed `a`, and `c` is the weather.
    let machine = |weather: f64, fault: f64| {
        move |_, noise: &mut Noise| {
            let speed = 100.0 * noise.uniform();
            vec![speed, 2.0 * speed + fault + noise.normal(), weather + noise.normal()]
        }
    };
    let mut rig = Rig::new(Detection::default());
    assert!(calm(&rig.run(3_000, machine(20.0, 0.0))));
    assert_eq!(first_alarm(&rig.run(30, machine(45.0, 0.0))), Some((0, "c")));

    let input = |name: &str| TagRule { name: name.into(), input: Some(true), ..TagRule::default() };
    rig.reconfigure(Detection { tag: vec![input("a"), input("c")], ..Detection::default() });
    assert!(calm(&rig.run(1_000, machine(45.0, 0.0))));
    assert_eq!(rig.engine.detail(ASSET, 0).unwrap().series[1].predictors, ["a".into()]);
    let verdicts = rig.run(50, machine(-10.0, 15.0));
    assert!(verdicts.iter().all(|verdict| verdict.cause.as_deref() == Some("b")));
}

#[test]
fn a_breach_lasts_until_the_value_has_left_the_deadband() {
    let rule = TagRule { max: Some(110.0), deadband: Some(5.0), ..TagRule::default() };
    let mut rig = Rig::new(Detection { warmup: Some(9_000), ..with_rule("b", rule) });
    assert!(calm(&rig.with_b(20, |_| 108.0)));
    rig.with_b(1, |_| 111.0);
    assert!(rig.with_b(100, |_| 106.0).iter().all(|verdict| verdict.alarm));
    let sentence = &rig.anomalies().last().unwrap().explanation.summary;
    assert_eq!(sentence, "b 106, still within the deadband of its limit of 110");
    rig.with_b(1, |_| 104.0);
    assert!(calm(&rig.with_b(40, |_| 108.0)[20..]));
    assert_eq!(rig.raised(), 1);
}

#[test]
fn an_asset_is_judged_and_learned_only_while_its_condition_holds() {
    let condition =
        Condition { tag: "C".into(), is: vec!["PRODUCING".into()], ..Condition::default() };
    let mut rig = Rig::new(Detection { judge_while: Some(condition), ..Detection::default() });
    let phase = |state: &str, level: f64| {
        let state = text_value(state);
        move |_, noise: &mut Noise| vec![50.0 + noise.normal(), level + noise.normal(), state]
    };
    for round in 0..10 {
        assert!(calm(&rig.run(400, phase("PRODUCING", 100.0))));
        let cleaning = rig.run(400, phase("CLEANING", f64::from(40 * round)));
        assert!(calm(&cleaning) && cleaning.iter().all(|verdict| verdict.score.is_none()));
        rig.wait(1);
        assert!(rig.summary().off_duty && !rig.summary().silent);
    }
    assert_eq!(first_alarm(&rig.run(5, phase("PRODUCING", 120.0))), Some((0, "b")));
    // The time off duty has not made it patient with silence.
    rig.wait(120);
    assert!(rig.summary().silent);
}

#[test]
fn maintenance_shelves_when_it_comes_and_an_operator_has_the_last_word() {
    let mut rig = Rig::new(Detection::default());
    rig.hold(5, HEALTHY);
    let [from, to] = [100, 1_000].map(|seconds| rig.now + Duration::from_secs(seconds));
    let planned = Detection { maintenance: vec![Period { from, to }], ..Detection::default() };
    rig.reconfigure(planned.clone());
    assert!(!rig.is_shelved());
    rig.wait(100);
    assert_eq!(rig.summary().alarms.shelved_until, Some(to));
    rig.reconfigure(Detection::default());
    assert!(!rig.is_shelved());

    rig.reconfigure(planned);
    assert!(rig.is_shelved());
    rig.command(Command::Shelve(Duration::ZERO)).unwrap();
    rig.wait(10);
    assert!(!rig.is_shelved());
    rig.command(Command::Shelve(Duration::from_secs(5_000))).unwrap();
    rig.wait(2_000);
    assert!(rig.is_shelved());
}

#[test]
fn a_repaired_machine_is_held_to_its_health_before_it_wore() {
    for (left, is_mended) in [(0.0, true), (10.0, false)] {
        let mut rig = Rig::grown(Detection::default());
        assert!(calm(&rig.with_b(16 * SLOW_DAY, |b| b + 10.0)[13 * SLOW_DAY..]));
        assert_eq!(rig.patterns()[0].origin, Origin::Persistence);
        rig.command(Command::Repaired).unwrap();
        assert_eq!(rig.patterns(), []);
        assert_eq!(calm(&rig.with_b(2 * SLOW_DAY, |b| b + left)), is_mended);
    }
}

#[test]
fn a_repair_clears_a_drift_at_once() {
    let mut rig = Rig::grown(Detection::default());
    assert!(rig.with_b(2 * SLOW_DAY, |b| b + 10.0).last().unwrap().drift);
    rig.command(Command::Repaired).unwrap();
    assert!(rig.summary().alarms.alarms.is_empty());
    assert!(calm(&rig.hold(2 * SLOW_DAY, HEALTHY)));
    assert_eq!(first_alarm(&rig.with_b(3, |b| b + 10.0)), Some((0, "b")));
}

#[test]
fn a_replaced_sensor_is_learned_afresh_and_the_other_tags_are_not() {
    let mut rig = Rig::warm(Detection::default());
    assert!(!calm(&rig.with_b(50, |b| b + 30.0)));
    let unknown = rig.command(Command::SensorReplaced("x".into()));
    assert_eq!(unknown, Err(CommandError::UnknownTag("x".into())));
    rig.command(Command::SensorReplaced("b".into())).unwrap();
    assert_eq!(first_alarm(&rig.hold(1, [80.0, 130.0, 20.0])), Some((0, "a")));
    assert!(calm(&rig.with_b(2_000, |b| b + 30.0)[20..]));
    assert_eq!(first_alarm(&rig.hold(3, HEALTHY)), Some((0, "b")));
}

#[test]
fn a_tag_that_its_sender_has_renamed_gets_its_learning_back() {
    let mut rig = Rig::warm(Detection::default());
    rig.with_b(40, |b| b + 15.0);
    rig.command(Command::Confirm(None, "bearing".into())).unwrap();
    rig.hold(600, HEALTHY);
    let names: Tags = ["a", "shaft", "c"].map(Into::into).into();
    let run = |rig: &mut Rig, readings, shift: f64| -> Vec<_> {
        let send = |_| {
            rig.now = rig.now + rig.step;
            let values = rig.noise.around([50.0, 100.0 + shift, 20.0]);
            rig.offer(&Reading::new(ASSET, rig.now, &names, &values))
        };
        (0..readings).map(send).collect()
    };
    assert!(run(&mut rig, 100, 0.0).last().unwrap().sensor_fault);

    rig.engine.rename_tag(ASSET, "b", "shaft", rig.now);
    assert!(calm(&run(&mut rig, 300, 0.0)));
    assert_eq!(rig.summary().tags, 3);
    assert_eq!(first_alarm(&run(&mut rig, 40, 20.0)), Some((0, "shaft")));
    assert_eq!(rig.alarm(AlarmKind::Process).unwrap().resembles.as_deref(), Some("bearing"));
}
