//! Operators' commands.

use isowatch::engine::TagRule;

use super::*;

/// Plays a fault on `b` and then calm, and says whether it raised an alarm.
fn episode(rig: &mut Rig, shift: f64) -> Option<Alarm> {
    rig.with_b(40, |b| b + shift);
    let alarm = rig.alarm(AlarmKind::Process);
    assert!(calm(&rig.hold(600, HEALTHY)[150..]));
    alarm
}

#[test]
fn commands_that_do_not_apply_say_why() {
    let mut rig = Rig::new(Detection::default());
    assert_eq!(rig.command(Command::Accept(None)), Err(CommandError::UnknownAsset));
    rig.hold(10, HEALTHY);
    assert_eq!(rig.command(Command::Accept(None)), Err(CommandError::StillLearning));
    rig.hold(500, HEALTHY);
    for command in [
        Command::Acknowledge(None),
        Command::FalseAlarm(None),
        Command::Confirm(None, "leak".into()),
    ] {
        assert_eq!(rig.command(command), Err(CommandError::NoAlarm));
    }
}

#[test]
fn an_acknowledgement_lasts_until_another_tag_fails() {
    let mut rig = Rig::warm(Detection::default());
    rig.with_b(50, |b| b + 30.0);
    rig.command(Command::Acknowledge(None)).unwrap();
    rig.with_b(50, |b| b + 30.0);
    assert!(rig.alarm(AlarmKind::Process).unwrap().acknowledged);
    rig.hold(5, [50.0, 130.0, 60.0]);
    let alarm = rig.alarm(AlarmKind::Process).unwrap();
    assert_eq!((alarm.acknowledged, alarm.cause.as_deref()), (false, Some("c")));
}

#[test]
fn shelving_is_quiet_but_recorded_and_expires() {
    let mut rig = Rig::warm(Detection::default());
    rig.command(Command::Shelve(Duration::from_secs(600))).unwrap();
    rig.with_b(58, |b| b + 30.0);
    rig.wait(1);
    assert!(!rig.summary().alarms.active && rig.anomalies().is_empty() && rig.raised() == 1);
    rig.wait(30);
    assert!(matches!(rig.events.last(), Some(Event::AlarmsChanged { state, .. }) if state.active));
}

#[test]
fn accepting_makes_the_present_normal() {
    let mut rig = Rig::warm(Detection::default());
    rig.with_b(200, |b| b + 30.0);
    rig.command(Command::Accept(None)).unwrap();
    assert!(!rig.summary().alarms.active);
    assert!(calm(&rig.with_b(3_000, |b| b + 30.0)));
    assert_eq!(first_alarm(&rig.hold(1, [80.0, 130.0, 20.0])), Some((0, "a")));
}

#[test]
fn a_false_alarm_is_not_raised_again_but_a_worse_one_is() {
    let mut rig = Rig::warm(Detection::default());
    assert!(episode(&mut rig, 15.0).is_some());
    rig.command(Command::FalseAlarm(None)).unwrap();
    assert_eq!(episode(&mut rig, 15.0), None);
    assert_eq!(rig.raised(), 1);
    assert!(episode(&mut rig, 60.0).is_some());
    let feedback = rig.engine.detail(ASSET, 0).unwrap().feedback;
    assert!(matches!(&feedback[..], [only] if only.fault.is_none() && only.start < only.end));
}

#[test]
fn a_confirmed_fault_is_recognised_and_never_learned() {
    let mut rig = Rig { step: Duration::from_secs(300), ..Rig::warm(Detection::default()) };
    episode(&mut rig, 15.0);
    rig.command(Command::Confirm(None, "bearing".into())).unwrap();
    for _ in 0..5 {
        assert_eq!(episode(&mut rig, 20.0).unwrap().resembles.as_deref(), Some("bearing"));
    }
    assert_eq!(episode(&mut rig, -20.0).unwrap().resembles, None);
    assert!(rig.with_b(3_000, |b| b + 15.0).iter().all(|verdict| verdict.alarm || verdict.drift));
}

#[test]
fn relearning_starts_afresh_and_forgetting_removes() {
    let mut rig = Rig::warm(Detection::default());
    rig.with_b(20, |b| b + 30.0);
    rig.command(Command::Relearn).unwrap();
    assert_eq!((rig.summary().learning, rig.summary().alarms.active), (Some(0.0), false));
    assert!(calm(&rig.with_b(2_000, |b| b + 30.0)));
    assert_eq!(first_alarm(&rig.hold(1, HEALTHY)), Some((0, "b")));
    rig.command(Command::Forget).unwrap();
    assert_eq!(rig.events.last(), Some(&Event::AssetForgotten(ASSET.into())));
    assert!(!rig.engine.contains(ASSET));
}

#[test]
fn a_judgement_holds_however_early_it_is_given() {
    for command in [Command::FalseAlarm(None), Command::Accept(None)] {
        for after in [1, 3, 10, 200] {
            let mut rig = Rig::grown(Detection::default());
            assert!(!calm(&rig.with_b(after, |b| b + 20.0)[after - 1..]));
            rig.command(command.clone()).unwrap();
            assert!(calm(&rig.with_b(3 * SLOW_DAY, |b| b + 20.0)), "{command:?} after {after}");
            assert!(calm(&rig.hold(2 * SLOW_DAY, HEALTHY)), "{command:?} after {after}, back");
        }
    }
}

#[test]
fn a_judgement_goes_to_the_alarm_that_is_meant() {
    let mut rig = Rig::grown(Detection::default());
    let fault = episode(&mut rig, 15.0).unwrap();
    rig.command(Command::Confirm(Some(fault.id), "bearing".into())).unwrap();
    assert!(rig.with_b(3, |_| -127.0)[0].sensor_fault);
    rig.hold(50, HEALTHY);
    rig.command(Command::FalseAlarm(None)).unwrap();
    assert!(calm(&rig.with_b(3, |_| -127.0)));
    assert_eq!(episode(&mut rig, 15.0).unwrap().resembles.as_deref(), Some("bearing"));
    assert_eq!(rig.command(Command::FalseAlarm(Some(99))), Err(CommandError::NoAlarm));
}

#[test]
fn a_judgement_that_could_mean_two_alarms_is_refused_with_the_choices() {
    let mut rig = Rig::grown(Detection::default());
    let worn = [50.0, 108.0, 20.0];
    assert!(rig.hold(SLOW_DAY, worn).last().unwrap().drift);
    rig.hold(3, [80.0, 108.0, 20.0]);
    rig.hold(100, worn);
    let Err(CommandError::Ambiguous(choices)) = rig.command(Command::FalseAlarm(None)) else {
        panic!("it was not refused");
    };
    assert!(
        choices.starts_with("1 (drift: b ") && choices.contains(" or 2 (process: a "),
        "{choices}"
    );
    rig.command(Command::FalseAlarm(Some(2))).unwrap();
    assert!(rig.hold(100, worn).iter().all(|verdict| verdict.drift));
}

#[test]
fn a_confirmed_sensor_fault_is_named_next_time() {
    let mut rig = Rig::warm(Detection::default());
    rig.with_b(3, |_| -127.0);
    rig.command(Command::Confirm(None, "loose probe".into())).unwrap();
    rig.hold(100, HEALTHY);
    rig.with_b(3, |_| -127.0);
    assert_eq!(rig.alarm(AlarmKind::Sensor).unwrap().resembles.as_deref(), Some("loose probe"));
}

#[test]
fn a_confirmed_silence_or_hard_limit_is_named_next_time() {
    let rule = TagRule { name: "b".into(), max: Some(110.0), ..TagRule::default() };
    let mut rig = Rig::warm(Detection { tag: vec![rule], ..Detection::default() });
    episode(&mut rig, 40.0);
    rig.command(Command::Confirm(None, "blocked filter".into())).unwrap();
    assert_eq!(episode(&mut rig, 40.0).unwrap().resembles.as_deref(), Some("blocked filter"));

    rig.wait(3_600);
    rig.command(Command::Confirm(None, "power cut".into())).unwrap();
    rig.hold(100, HEALTHY);
    rig.wait(36_000);
    assert_eq!(rig.alarm(AlarmKind::Sensor).unwrap().resembles.as_deref(), Some("power cut"));
}

#[test]
fn a_judgement_that_is_undone_leaves_no_trace() {
    for judgement in
        [Command::FalseAlarm(None), Command::Accept(Some(1)), Command::Confirm(None, "leak".into())]
    {
        let mut rig = Rig::warm(Detection::default());
        episode(&mut rig, 40.0);
        let before = rig.engine.detail(ASSET, 0).unwrap();
        for command in [Command::Acknowledge(Some(1)), judgement.clone(), Command::Undo(1)] {
            rig.command(command).unwrap();
        }
        let after = rig.engine.detail(ASSET, 0).unwrap();
        assert_eq!(
            (after.cleared, after.patterns, after.feedback),
            (before.cleared, before.patterns, before.feedback)
        );
        assert_eq!(episode(&mut rig, 40.0).expect("it alarms again").resembles, None);
    }
}

#[test]
fn an_alarm_that_has_left_the_book_is_judged_from_its_record() {
    let mut rig = Rig::warm(Detection::default());
    let old = episode(&mut rig, 15.0).unwrap();
    rig.command(Command::Relearn).unwrap();
    rig.hold(3_000, HEALTHY);
    let confirm = Command::Confirm(Some(old.id), "bearing".into());
    assert_eq!(rig.command(confirm.clone()), Err(CommandError::NoAlarm));
    rig.engine.recall(ASSET, old.clone(), old.since);
    rig.command(confirm).unwrap();
    assert_eq!(episode(&mut rig, 20.0).unwrap().resembles.as_deref(), Some("bearing"));
    assert_eq!(episode(&mut rig, -20.0).unwrap().resembles, None);
}
