//! When it is sent.

use super::*;

const DEAD: Retry = Retry::After(Duration::ZERO);

fn seconds(sent: Vec<String>) -> Vec<i64> {
    sent.iter().map(|line| line.split(' ').next().unwrap().parse().unwrap()).collect()
}

#[test]
fn a_storm_is_one_message_and_a_long_one_is_one_a_minute() {
    let storm = |assets: i64| {
        let mut rig = Rig::new("");
        let mut told = Vec::new();
        for asset in 0..assets {
            told.extend(rig.run(asset));
            rig.set(&format!("fan{asset}"), &[call(1, "flow", 7.0)]);
        }
        [told, rig.run(1_000)].concat()
    };
    assert_eq!(storm(40), ["49 Alarms: 40 new"]);
    assert_eq!(storm(130), ["60 Alarms: 60 new", "120 Alarms: 60 new", "180 Alarms: 10 new"]);
}

#[test]
fn news_waits_for_the_end_of_quiet_hours_and_tells_how_things_stand() {
    let mut rig = Rig::new(r#", "quiet_hours": "22:00-6:00", "remind_every": "1h""#);
    rig.run(10 * HOUR);
    rig.set("fan", &[call(1, "heat", 7.0)]);
    rig.set("pump", &[call(1, "flow", 7.0)]);
    assert!(rig.run(12 * HOUR).is_empty());
    rig.set("fan", &[]);
    rig.set("pump", &[call(1, "flow", 70.0)]);
    assert_eq!(rig.run(18 * HOUR), ["64800 Alarms: 1 new, 1 came and went"]);
    assert_eq!(rig.lines()[0], "Alarm: pump. flow 70 · Since 2026-03-02 12:00 +01");
}

#[test]
fn a_quiet_day_ends_at_the_plants_midnight() {
    let mut rig = Rig::new(r#", "quiet_days": ["sun", "mon"]"#);
    rig.set("pump", &[call(1, "flow", 7.0)]);
    assert_eq!(rig.run(13 * HOUR), ["43200 Alarm: pump"]);
}

#[test]
fn a_dead_endpoint_is_tried_ever_more_slowly_and_gets_the_same_message_after_a_restart() {
    let mut rig = Rig::new("");
    rig.answer = DEAD;
    rig.set("pump", &[call(1, "flow", 7.0)]);
    assert_eq!(seconds(rig.run(1_000)), [10, 15, 25, 45, 85, 165, 325, 625, 925]);
    let failed = rig.latest.take();
    rig.answer = Retry::Never;
    rig.restart();
    assert_eq!(rig.run(1_100), ["1001 Alarm: pump"]);
    assert_eq!(rig.latest, failed);
    rig.restart();
    assert!(rig.run(2_000).is_empty());
}

#[test]
fn a_pause_that_is_asked_for_is_kept_up_to_an_hour() {
    for (asked, second_attempt) in [(1, 15), (90, 100), (u64::MAX, 10 + HOUR)] {
        let mut rig = Rig::new("");
        rig.answer = Retry::After(Duration::from_secs(asked));
        rig.set("pump", &[call(1, "flow", 7.0)]);
        assert_eq!(seconds(rig.run(second_attempt)), [10, second_attempt]);
    }
}

#[test]
fn new_settings_are_tried_at_once() {
    let mut rig = Rig::new("");
    rig.answer = Retry::After(Duration::from_secs(3_000));
    rig.set("pump", &[call(1, "flow", 7.0)]);
    rig.run(100);
    rig.route.set_rules(rules(""));
    assert_eq!(rig.run(200), ["101 Alarm: pump"]);
}

#[test]
fn a_message_that_is_too_large_goes_in_parts() {
    let mut rig = Rig::new("");
    (0..8).for_each(|n| rig.set(&format!("fan{n}"), &[call(1, "flow", 7.0)]));
    rig.answer = Retry::InParts;
    assert_eq!(rig.run(10), ["10 Alarms: 8 new"]);
    rig.answer = Retry::Never;
    assert_eq!(rig.run(1_000), ["15 Alarms: 4 new", "75 Alarms: 4 new"]);
}

#[test]
fn news_that_comes_while_a_message_is_under_way_is_not_lost() {
    let mut rig = Rig::new("");
    rig.set("pump", &[call(1, "flow", 7.0)]);
    rig.run(400);
    rig.set("pump", &[call(1, "flow", 70.0)]);
    rig.run(405);
    assert!(rig.route.poll_news(at(411)).is_some());
    rig.set("pump", &[]);
    assert!(rig.run(800).is_empty());
    rig.route.handle_outcome(Retry::Never, at(800));
    assert_eq!(rig.run(1_000), ["860 Cleared: pump"]);
}

#[test]
fn a_full_queue_drops_the_least_pressing_news() {
    let mut rig = Rig::new("");
    rig.set("pump", &[call(1, "flow", 7.0)]);
    rig.run(100);
    rig.set("pump", &[]);
    rig.run(400);
    (0..=CAPACITY).for_each(|n| rig.set(&format!("fan{n}"), &[call(1, "flow", 7.0)]));
    rig.silence(&["oven"], &[]);
    assert_eq!(rig.route.take_dropped(), 3);
    assert_eq!(rig.run(410), ["410 Alarms: 1000 new, and perhaps more"]);
    assert!(rig.lines()[0].starts_with("Alarm: machines fell silent together."));
}

#[test]
fn a_clock_that_is_set_back_holds_nothing_up() {
    let mut rig = Rig::new("");
    rig.set("pump", &[call(1, "flow", 7.0)]);
    rig.second = -HOUR;
    assert_eq!(rig.run(0), ["-3599 Alarm: pump"]);
}

#[test]
fn news_that_a_mailbox_defers_is_tried_again_for_it_alone_and_holds_up_no_other() {
    let mut rig = Rig::new("");
    let only_for = |rig: &Rig| rig.latest.as_ref().unwrap().only_for.join(" ");
    rig.answer = Retry::For(vec!["anna".to_owned()]);
    rig.set("pump", &[call(1, "flow", 7.0)]);
    assert_eq!(seconds(rig.run(600)), [10, 70, 140, 280, 560]);
    assert_eq!(only_for(&rig), "anna");
    rig.answer = Retry::Never;
    rig.set("fan", &[call(1, "heat", 7.0)]);
    assert_eq!((rig.run(700), only_for(&rig)), (vec!["610 Alarm: fan".into()], String::new()));
    rig.restart();
    assert_eq!((rig.run(9_000), only_for(&rig)), (vec!["701 Alarm: pump".into()], "anna".into()));
}

#[test]
fn deferred_news_gives_way_to_later_news_and_is_given_up_in_the_end() {
    let mut rig = Rig::new("");
    rig.answer = Retry::For(vec!["anna".to_owned()]);
    rig.set("pump", &[call(1, "flow", 7.0)]);
    rig.run(10);
    rig.set("pump", &[]);
    assert_eq!(rig.run(320).last().unwrap(), "320 Cleared: pump");
    assert!(rig.latest.as_ref().unwrap().only_for.is_empty());
    rig.run(13 * HOUR);
    assert_eq!((rig.route.waiting(), rig.route.take_dropped()), (0, 1));
}
