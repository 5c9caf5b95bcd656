//! Outages, and a lost broker.

use super::*;

const OUTAGE: &str = "machines fell silent together";

#[test]
fn a_route_hears_only_of_its_assets_and_of_their_part_in_an_outage() {
    let mut rig = Rig::new(r#", "assets": ["north/*"], "service": false"#);
    rig.set("south/pump", &[call(1, "flow", 7.0)]);
    rig.route.handle_trouble(Subject::Broker, Some("refused"), at(0));
    let silent = ["south/a", "north/a", "north/b"];
    rig.silence(&silent[..1], &[]);
    assert!(rig.run(100).is_empty());
    rig.silence(&silent[..2], &[]);
    assert_eq!(rig.run(1_000), ["110 Alarm: machines fell silent together"]);
    assert_eq!(rig.lines()[0], "No readings from 1 machine: north/a");
    rig.silence(&silent, &[]);
    assert_eq!(rig.run(2_000), ["1011 Worse: machines fell silent together"]);
    rig.silence(&[], &[]);
    assert_eq!(rig.run(3_000), ["2310 Cleared: machines fell silent together"]);
}

#[test]
fn a_lost_broker_is_told_once_it_has_lasted() {
    let mut rig = Rig::new("");
    let mut told = Vec::new();
    for (trouble, until) in [(true, 50), (false, 100), (true, 500), (true, 900), (false, 2_000)] {
        rig.route.handle_trouble(Subject::Broker, trouble.then_some("refused"), at(rig.second));
        told.extend(rig.run(until));
        rig.restart();
    }
    let lost = "isowatch has lost its broker";
    assert_eq!(told, [format!("170 Alarm: {lost}"), format!("1210 Cleared: {lost}")]);
}

#[test]
fn a_broker_that_flaps_is_told_but_a_few_restarts_are_not() {
    let told = |is_lost: fn(i64) -> bool| {
        let mut rig = Rig::new("");
        let each_second = |second| {
            let trouble = is_lost(second).then_some("refused");
            rig.route.handle_trouble(Subject::Broker, trouble, at(second));
            rig.run(second + 1)
        };
        (0..2_000).flat_map(each_second).collect::<Vec<_>>()
    };
    assert_eq!(told(|second| second % 40 != 39), ["71 Alarm: isowatch has lost its broker"]);
    assert!(told(|second| second < 200 && second % 50 < 10).is_empty());
    assert!(told(|second| second % 200 < 50).is_empty());
}

#[test]
fn an_outage_is_worse_when_a_machine_joins_that_was_not_told_or_had_returned() {
    let mut rig = Rig::new("");
    rig.silence(&["a", "b", "c", "d"], &[]);
    rig.run(1_000);
    rig.silence(&["a"], &[]);
    rig.run(1_100);
    rig.silence(&["a", "b"], &[]);
    assert!(rig.run(2_000).is_empty());
    rig.restart();
    rig.silence(&["a", "b", "z"], &[]);
    assert_eq!(rig.run(3_000), [format!("2011 Worse: {OUTAGE}")]);
    assert_eq!(rig.lines()[0], "No readings from 3 machines: z, a, b");
    rig.silence(&["a", "b", "c", "z"], &[]);
    assert_eq!(rig.run(4_000), [format!("3011 Worse: {OUTAGE}")]);
}

#[test]
fn an_outage_clears_when_its_machines_return_and_not_when_they_are_shelved() {
    let mut rig = Rig::new("");
    rig.silence(&[], &["z"]);
    assert!(rig.run(100).is_empty());
    rig.silence(&["a", "b"], &["z"]);
    assert_eq!(rig.run(1_000), [format!("110 Alarm: {OUTAGE}")]);
    rig.silence(&[], &["a", "b", "z"]);
    assert!(rig.run(2_000).is_empty());
    rig.silence(&["a", "b"], &["z"]);
    assert_eq!(rig.run(3_000), [format!("2010 Alarm: {OUTAGE}")]);
    rig.silence(&[], &["a", "b", "z"]);
    rig.silence(&[], &["z"]);
    assert_eq!(rig.run(4_000), [format!("3310 Cleared: {OUTAGE}")]);
}

#[test]
fn an_outage_whose_machines_rest_has_not_cleared() {
    let mut rig = Rig::new("");
    rig.silence(&["a", "b"], &[]);
    rig.run(100);
    ["a", "b"].iter().for_each(|&asset| rig.route.handle_rest(&asset.into()));
    rig.silence(&[], &[]);
    assert!(rig.run(1_000).is_empty());
}
