//! What is told.

use super::*;

#[test]
fn a_fault_is_told_once_and_again_when_it_has_doubled_and_when_it_has_cleared() {
    let mut rig = Rig::new("");
    rig.set("pump", &[low(1, "flow")]);
    assert!(rig.run(100).is_empty());
    rig.set("pump", &[call(1, "flow", 7.0)]);
    assert_eq!(rig.run(1_000), ["110 Alarm: pump"]);
    assert_eq!(rig.lines(), ["flow 7", "Since 2026-03-02 12:00 +01"]);
    assert_eq!(rig.latest.as_ref().unwrap().link, "http://page/alarm?asset=pump&id=1");

    rig.set("pump", &[Alarm { kind: AlarmKind::Drift, ..call(1, "flow", 11.9) }]);
    assert!(rig.run(2_000).is_empty());
    rig.set("pump", &[call(1, "flow", 12.0)]);
    assert_eq!(rig.run(2_100), ["2011 Worse: pump"]);
    rig.set("pump", &[call(1, "flow", 30.0)]);
    assert_eq!(rig.run(3_000), ["2311 Worse: pump"]);
    rig.set("pump", &[]);
    assert_eq!(rig.run(9_000), ["3310 Cleared: pump"]);
    let span = "From 2026-03-02 12:00 +01 to 2026-03-02 12:50 +01";
    assert_eq!(rig.lines(), ["It was: flow 30", span]);
    rig.restart();
    assert!(rig.store.is_empty());
}

#[test]
fn a_further_tag_or_a_second_call_is_worse_but_causes_that_take_turns_are_not() {
    let mut rig = Rig::new("");
    let mut told = Vec::new();
    let (flow, heat) = (call(1, "flow", 7.0), call(1, "heat", 7.0));
    for alarm in [&flow, &heat, &flow, &heat, &low(1, "heat"), &heat] {
        rig.set("pump", std::slice::from_ref(alarm));
        told.extend(rig.run(rig.second + 1_000));
    }
    assert_eq!(told, ["10 Alarm: pump", "1011 Worse: pump", "5011 Worse: pump"]);
}

#[test]
fn a_fault_that_flickers_is_one_fault() {
    let mut rig = Rig::new("");
    let mut told = Vec::new();
    for id in 1..=10 {
        rig.set("pump", &[Alarm { since: at(rig.second), ..call(id, "flow", 7.0) }]);
        told.extend(rig.run(rig.second + 100));
        rig.set("pump", &[]);
        told.extend(rig.run(rig.second + 100));
    }
    told.extend(rig.run(9_000));
    assert_eq!(told, ["10 Alarm: pump", "2210 Cleared: pump"]);
    assert_eq!(rig.lines()[1], "From 2026-03-02 12:00 +01 to 2026-03-02 12:31 +01");
    assert_eq!(rig.latest.unwrap().link, "http://page/alarm?asset=pump&id=10");
}

#[test]
fn a_devices_clock_dates_a_fault_but_does_not_time_its_messages() {
    let mut rig = Rig::new("");
    rig.lag = HOUR;
    rig.set("pump", &[Alarm { since: at(-HOUR), ..call(1, "flow", 7.0) }]);
    assert_eq!(rig.run(600), ["10 Alarm: pump"]);
    rig.set("pump", &[]);
    assert_eq!(rig.run(1_000), ["910 Cleared: pump"]);
    assert_eq!(rig.lines()[1], "From 2026-03-02 11:00 +01 to 2026-03-02 11:10 +01");
}

#[test]
fn a_clearing_that_is_no_recovery_says_so() {
    let mut rig = Rig::new("");
    rig.set("pump", &[call(1, "flow", 7.0), low(2, "heat")]);
    rig.run(100);
    rig.set("pump", &[low(2, "heat")]);
    let (origin, summary) = (Origin::Person, String::new());
    let pattern = KnownPattern { id: 1, origin, since: at(100), cause: None, summary, kept: false };
    rig.route.handle_admitted(&"pump".into(), &pattern);
    assert_eq!(rig.run(1_000), ["410 Cleared: pump"]);
    assert_eq!(rig.lines()[1], "This now counts as normal, since an operator said so.");
    assert_eq!(rig.lines()[2], "The machine still has another alarm.");
}

#[test]
fn reminders_go_on_through_a_restart_until_the_call_is_acknowledged() {
    let mut rig = Rig::new(r#", "remind_every": "1h""#);
    rig.set("pump", &[call(1, "flow", 7.0)]);
    assert_eq!(rig.run(5_000), ["10 Alarm: pump", "3610 Not acknowledged: pump"]);
    rig.restart();
    assert_eq!(rig.run(3 * HOUR + 5), ["7210 Not acknowledged: pump"]);
    rig.change("pump", |state| state.alarms[0].acknowledged = true);
    assert!(rig.run(6 * HOUR).is_empty());
}

#[test]
fn the_digest_lists_what_stands_and_what_passed_without_a_call() {
    let mut rig = Rig::new(r#", "calls": false, "digest_at": "07:00""#);
    rig.run(1);
    for alarms in [&[low(1, "flow")][..], &[low(2, "head")], &[call(3, "flow", 7.0)], &[]] {
        rig.set("pump", alarms);
    }
    rig.set("fan", &[low(1, "heat")]);
    rig.restart();
    assert_eq!(rig.run(20 * HOUR), ["68410 Daily digest from isowatch"]);
    let lines = [
        "2 machines had alarms of low priority.",
        "fan (1 standing, 0 passed): heat 4",
        "pump (0 standing, 2 passed): head 4",
        "Since 2026-03-02 12:00 +01",
    ];
    assert_eq!(rig.lines(), lines);
    rig.set("fan", &[]);
    rig.restart();
    assert_eq!(rig.run(68 * HOUR), ["154810 Daily digest from isowatch"]);
    assert_eq!(rig.lines()[1..2], ["fan (0 standing, 1 passed): heat 4"]);
}

#[test]
fn other_settings_tell_of_the_calls_that_they_newly_cover_and_drop_the_rest() {
    let mut rig = Rig::new(r#", "assets": ["fan", "pump"]"#);
    ["fan", "oven", "pump"].iter().for_each(|asset| rig.set(asset, &[call(1, "flow", 7.0)]));
    assert_eq!(rig.run(100), ["10 Alarms: 2 new"]);
    rig.set("fan", &[]);
    rig.settings = r#", "assets": ["oven", "pump"]"#.to_owned();
    rig.restart();
    assert_eq!(rig.run(1_000), ["110 Alarm: oven"]);
    rig.route.clear();
    rig.restart();
    assert!(rig.store.is_empty());
}

/// What is told after the call, as an alarm lists these tags and values in turn.
fn told_after_the_call(turns: &[&[(&str, f64)]]) -> Vec<String> {
    let mut rig = Rig::new("");
    let mut told = Vec::new();
    for parts in turns {
        let mut alarm = call(1, parts[0].0, parts[0].1);
        let others =
            parts[1..].iter().flat_map(|&(tag, value)| call(1, tag, value).explanation.tags);
        alarm.explanation.tags.extend(others);
        rig.set("pump", &[alarm]);
        told.extend(rig.run(rig.second + 1_000));
    }
    told.split_off(1)
}

#[test]
fn a_second_tag_that_takes_the_lead_is_worse_if_it_is_a_further_fault() {
    let first: &[_] = &[("flow", 7.0), ("heat", 6.0)];
    let beside_it =
        [first, &[("heat", 6.5), ("flow", 7.0)], first, &[("heat", 6.5), ("flow", 7.0)]];
    assert_eq!(told_after_the_call(&beside_it), ["1011 Worse: pump"]);
    assert_eq!(told_after_the_call(&[first, &[("heat", 9.0)]]), ["1011 Worse: pump"]);
    let joins_later: [&[_]; 3] =
        [&[("flow", 7.0)], &[("flow", 7.0), ("heat", 30.0)], &[("heat", 30.0)]];
    assert_eq!(told_after_the_call(&joins_later), ["2011 Worse: pump"]);
}

#[test]
fn a_cause_that_passes_to_another_tag_as_the_fault_fades_is_not_worse() {
    let first: &[_] = &[("flow", 7.0), ("heat", 9.0)];
    for fading in [&[("heat", 8.0), ("flow", 3.5)][..], &[("heat", 4.0)], &[("head", 4.0)]] {
        assert!(told_after_the_call(&[first, fading]).is_empty(), "{fading:?}");
    }
}

#[test]
fn another_kind_of_alarm_on_the_same_tag_is_another_fault() {
    let mut rig = Rig::new("");
    rig.set("pump", &[call(1, "flow", 7.0)]);
    rig.run(100);
    rig.set("pump", &[Alarm { kind: AlarmKind::Sensor, ..call(2, "flow", 7.0) }]);
    assert_eq!(rig.run(1_000), ["110 Alarm: pump", "410 Cleared: pump"]);
    assert_eq!(rig.lines()[1], "The machine still has another alarm.");
}
