//! `replay` of many assets at once.

use std::fmt::Write;

use isowatch::engine::{Engine, Limits, Reading, Tags, Time};
use isowatch::ingest::file::{FileError, Readings};
use isowatch::offline::generate::normal;
use isowatch::offline::replay::{Replay, Scored, Wanted};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use crate::support::Desk;

const MACHINES: u32 = 12;
const STEPS: u32 = 450;

/// A plant with a fault, a silence, an outage, a newcomer, and repeated and late rows.
fn plant(order: impl Iterator<Item = (u32, u32)>) -> String {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut table = "time,machine,flow\n".to_owned();
    for (step, machine) in order {
        let is_silent = machine == 1 && (330..350).contains(&step);
        let is_in_outage = machine > 0 && (380..400).contains(&step);
        if is_silent || is_in_outage || machine == 2 && step < 100 {
            continue;
        }
        let fault = if machine == 3 && step > 420 { 30.0 } else { 0.0 };
        let is_late = machine == 4 && step % 50 == 49;
        let time = 1_700_000_000 + 10 * step - if is_late { 25 } else { 0 };
        let row = format!("{time},m{machine},{:.3}\n", 50.0 + fault + normal(&mut random));
        table += &row.repeat(if machine == 5 && step % 70 == 0 { 2 } else { 1 });
    }
    table
}

/// Every verdict, event and expectation: from one reading after another, and from all cores.
fn results(desk: &Desk, limits: Limits) -> [String; 2] {
    let path = desk.path().join("plant.csv");
    let open = || Readings::open(&path, &Default::default(), &Default::default(), limits).unwrap();
    let start = || Replay::new(Engine::new(limits, |_| Default::default()));
    let note = |all: &mut String, Scored { reading, verdict, events, expected }: Scored| {
        writeln!(all, "{} {verdict:?} {events:?} {expected:?}", reading.asset).unwrap();
        Ok::<_, FileError>(())
    };
    let (mut in_turn, mut replay) = (String::new(), start());
    let read = open().for_each(|reading, _| {
        let (mut events, mut expected) = (Vec::new(), Vec::new());
        let verdict = replay.handle_reading(reading, |event| events.push(event.clone()));
        replay.engine().expectations(reading, &mut expected);
        note(&mut in_turn, Scored { reading, verdict, events: &events, expected: &expected })
    });
    read.unwrap();
    let mut at_once = String::new();
    start().run(open(), Wanted::Expectations, |scored| note(&mut at_once, scored)).unwrap();
    [in_turn, at_once]
}

#[test]
fn assets_scored_side_by_side_get_the_results_that_they_get_in_turn() {
    let desk = Desk::new();
    let all = 0..MACHINES * STEPS;
    let by_time = plant(all.clone().map(|row| (row / MACHINES, row % MACHINES)));
    let by_machine = plant(all.map(|row| (row % STEPS, row / STEPS)));
    let few = Limits { assets: 5, ..Limits::default() };
    for (table, limits, sought) in [
        (&by_time, Limits::default(), "OutageChanged"),
        (&by_time, few, "TooManyAssets"),
        (&by_machine, Limits::default(), "Process"),
    ] {
        desk.write("plant.csv", table);
        let [in_turn, at_once] = results(&desk, limits);
        assert!(in_turn.contains(sought) && in_turn.contains("Silent"), "{sought}");
        assert!(at_once == in_turn, "{sought}");
    }
}

#[test]
fn assets_that_make_room_for_a_wide_one_are_all_kept() {
    let engine = Engine::new(Limits::default(), |_| Default::default()).with_memory(300_000);
    let mut replay = Replay::new(engine);
    for (second, (asset, width)) in (1..).zip([("a", 1), ("b", 1), ("c", 1), ("wide", 12)]) {
        let tags: Tags = (0..width).map(|tag| format!("tag{tag}").into()).collect();
        let (time, values) = (Time::from_micros(second * 1_000_000), vec![1.0; width]);
        replay.handle_reading(&Reading::new(asset, time, &tags, &values), |_| {}).unwrap();
    }
    let (engine, spill) = replay.finish_with_spill();
    assert_eq!((engine.assets().count(), spill.count()), (2, 2));
}
