//! Operators' commands.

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
    assert_eq!(rig.command(Command::Accept), Err(CommandError::UnknownAsset));
    rig.hold(10, HEALTHY);
    assert_eq!(rig.command(Command::Accept), Err(CommandError::StillLearning));
    rig.hold(500, HEALTHY);
    for command in [Command::Acknowledge, Command::FalseAlarm, Command::Confirm("leak".into())] {
        assert_eq!(rig.command(command), Err(CommandError::NoAlarm));
    }
}

#[test]
fn an_acknowledgement_lasts_until_another_tag_fails() {
    let mut rig = Rig::warm(Detection::default());
    rig.with_b(50, |b| b + 30.0);
    rig.command(Command::Acknowledge).unwrap();
    rig.with_b(50, |b| b + 30.0);
    assert!(rig.alarm(AlarmKind::Process).unwrap().acknowledged);
    rig.hold(5, [50.0, 130.0, 60.0]);
    let alarm = rig.alarm(AlarmKind::Process).unwrap();
    assert_eq!((alarm.acknowledged, alarm.cause.as_deref()), (false, Some("c")));
}

#[test]
fn shelving_is_quiet_and_expires() {
    let mut rig = Rig::warm(Detection::default());
    rig.command(Command::Shelve(Duration::from_secs(600))).unwrap();
    rig.with_b(58, |b| b + 30.0);
    rig.wait(1);
    assert!(!rig.summary().alarms.active && rig.anomalies().is_empty() && rig.raised() == 0);
    rig.wait(30);
    assert!(matches!(rig.events.last(), Some(Event::AlarmsChanged { state, .. }) if state.active));
}

#[test]
fn accepting_makes_the_present_normal() {
    let mut rig = Rig::warm(Detection::default());
    rig.with_b(200, |b| b + 30.0);
    rig.command(Command::Accept).unwrap();
    assert!(!rig.summary().alarms.active);
    assert!(calm(&rig.with_b(3_000, |b| b + 30.0)));
    assert_eq!(first_alarm(&rig.hold(1, [80.0, 130.0, 20.0])), Some((0, "a")));
}

#[test]
fn a_false_alarm_is_not_raised_again_but_a_worse_one_is() {
    let mut rig = Rig::warm(Detection::default());
    assert!(episode(&mut rig, 15.0).is_some());
    rig.command(Command::FalseAlarm).unwrap();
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
    rig.command(Command::Confirm("bearing".into())).unwrap();
    for _ in 0..5 {
        assert_eq!(episode(&mut rig, 20.0).unwrap().resembles.as_deref(), Some("bearing"));
    }
    assert_eq!(episode(&mut rig, -20.0).unwrap().resembles, None);
    assert!(rig.with_b(3_000, |b| b + 15.0).iter().all(|verdict| verdict.alarm));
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
