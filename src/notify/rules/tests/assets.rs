//! Assets that are shelved, rest or are renamed.

use super::*;

impl Rig {
    fn shelve(&mut self, asset: &str, is_shelved: bool) {
        self.change(asset, |state| state.shelved_until = is_shelved.then_some(at(99 * HOUR)));
    }

    fn rest(&mut self, asset: &str) {
        self.resting.extend(self.states.remove_entry(asset));
        self.route.handle_rest(&asset.into());
    }

    fn wake(&mut self, asset: &str) {
        self.states.extend(self.resting.remove_entry(asset));
        self.change(asset, |_| {});
    }

    fn rename(&mut self, from: &str, to: &str) {
        self.route.handle_renamed(&from.into(), &to.into());
        let alarms = self.states.remove(from).unwrap().alarms;
        self.set(to, &alarms);
    }
}

#[test]
fn a_shelved_asset_tells_nobody_until_its_shelving_ends() {
    let mut rig = Rig::new(r#", "remind_every": "1h", "digest_at": "13:00""#);
    rig.set("pump", &[call(1, "flow", 7.0), low(2, "heat")]);
    rig.change("pump", |state| state.shelved_until = Some(at(2 * HOUR)));
    rig.set("pump", &[call(3, "flow", 70.0), low(4, "heat")]);
    assert!(rig.run(2 * HOUR).is_empty());
    rig.change("pump", |state| state.shelved_until = None);
    assert_eq!(rig.run(2 * HOUR + 100), ["7210 Alarm: pump"]);
}

#[test]
fn a_call_that_was_told_is_muted_by_shelving_and_still_clears() {
    let mut rig = Rig::new(r#", "remind_every": "1h""#);
    rig.set("pump", &[call(1, "flow", 7.0)]);
    rig.run(100);
    rig.shelve("pump", true);
    rig.set("pump", &[call(1, "flow", 70.0)]);
    rig.restart();
    assert!(rig.run(2 * HOUR).is_empty());
    rig.shelve("pump", false);
    assert_eq!(rig.run(8_000), ["7210 Alarm: pump"]);
    rig.shelve("pump", true);
    rig.set("pump", &[]);
    assert_eq!(rig.run(9_000), ["8310 Cleared: pump"]);
}

#[test]
fn shelving_keeps_the_news_of_what_came_before_it() {
    let mut rig = Rig::new(r#", "quiet_hours": "12:05-13:00", "digest_at": "14:00""#);
    rig.set("pump", &[call(1, "flow", 7.0), low(2, "heat")]);
    rig.run(400);
    rig.set("fan", &[call(1, "flow", 7.0)]);
    ["fan", "pump"].iter().for_each(|asset| rig.set(asset, &[]));
    rig.run(1_000);
    ["fan", "pump"].iter().for_each(|asset| rig.shelve(asset, true));
    let told = ["3600 Alarms: 1 came and went, 1 cleared", "7210 Daily digest from isowatch"];
    assert_eq!(rig.run(3 * HOUR), told);
    assert_eq!(rig.lines()[1], "pump (0 standing, 1 passed): heat 4");
}

#[test]
fn a_resting_asset_keeps_its_news_and_its_call_until_it_returns() {
    let mut rig = Rig::new(r#", "remind_every": "1h""#);
    rig.set("pump", &[call(1, "flow", 7.0)]);
    rig.rest("pump");
    rig.restart();
    assert_eq!(rig.run(2 * HOUR), ["10 Alarm: pump"]);
    rig.wake("pump");
    assert_eq!(rig.run(8_000), ["7211 Not acknowledged: pump"]);
    rig.set("pump", &[]);
    assert_eq!(rig.run(9_000), ["8310 Cleared: pump"]);
}

#[test]
fn calls_and_news_follow_an_asset_and_a_tag_to_their_new_names() {
    let mut rig = Rig::new("");
    rig.set("pump", &[call(1, "flow", 7.0)]);
    rig.run(100);
    rig.rename("pump", "feed");
    rig.route.handle_tag_renamed(&"feed".into(), "flow", &"rate".into());
    rig.set("feed", &[call(1, "rate", 7.0)]);
    rig.restart();
    assert!(rig.run(1_000).is_empty());
    rig.set("feed", &[]);
    rig.run(1_305);
    rig.rename("feed", "spare");
    assert_eq!(rig.run(2_000), ["1310 Cleared: spare"]);
    rig.restart();
    assert!(rig.store.is_empty());
}
