//! Repeats, late readings, clocks that jump, late models and floods.

use isowatch::engine::Refusal;

use super::*;

fn shifted(time: Time, seconds: i64) -> Time {
    Time::from_micros(time.micros() + seconds * 1_000_000)
}

#[test]
fn repeats_and_late_readings_are_scored_and_change_nothing() {
    let [mut plain, mut disturbed] = [(); 2].map(|()| Rig::warm(Detection::default()));
    for i in 0..500 {
        let values = plain.noise.around(HEALTHY);
        let (verdict, tags) = (plain.send(&values), tags(3));
        assert_eq!(disturbed.send(&values), verdict);
        let repeat = Reading::new(ASSET, disturbed.now, &tags, &values);
        assert_eq!(disturbed.offer(&repeat).score, verdict.score);
        let b = if i == 250 { 900.0 } else { 100.0 };
        let late = disturbed.offer(&Reading::new(
            ASSET,
            shifted(disturbed.now, -35),
            &tags,
            &[50.0, b, 20.0],
        ));
        assert!(late.score.is_some() && late.anomaly == (i == 250) && !late.alarm);
    }
    assert_eq!(disturbed.summary().readings, 3_500);
}

#[test]
fn readings_that_share_a_second_all_count() {
    let mut rig = Rig::new(Detection::default());
    for i in 0..1_000 {
        rig.step = Duration::from_secs(u64::from(i % 10 == 0));
        rig.hold(1, HEALTHY);
    }
    assert_eq!(rig.summary().readings, 1_000);
}

#[test]
fn a_clock_that_jumps_neither_freezes_nor_alarms() {
    const YEARS: i64 = 300_000_000;
    for jumps in [[-3_600, 0], [YEARS, -YEARS], [YEARS, 0], [-YEARS, YEARS]] {
        for readings in [1, 50] {
            let mut rig = Rig::warm(Detection::default());
            for (jump, readings) in jumps.into_iter().zip([readings, 200]) {
                rig.now = shifted(rig.now, jump);
                assert!(calm(&rig.hold(readings, HEALTHY)));
            }
            assert!(rig.summary().readings >= 3_190, "{jumps:?}");
            assert_eq!(first_alarm(&rig.with_b(1, |b| b + 30.0)), Some((0, "b")));
        }
    }
}

#[test]
fn verdicts_do_not_depend_on_when_jobs_finish() {
    let mut prompt = Rig::new(Detection::default());
    let (mut slow, mut waits) = (engine(Detection::default()), 0);
    for _ in 0..3_000 {
        let (values, tags) = (prompt.noise.around(HEALTHY), tags(3));
        let expected = prompt.send(&values);
        let reading = Reading::new(ASSET, prompt.now, &tags, &values);
        let verdict = slow.handle_reading(&reading).or_else(|refusal| {
            assert_eq!(refusal, Refusal::AwaitingModel);
            waits += 1;
            let trained = slow.poll_job().unwrap().run();
            slow.handle_model(trained);
            slow.handle_reading(&reading)
        });
        assert_eq!(verdict, Ok(expected));
    }
    assert!(waits > 5);
}

#[test]
fn a_flood_of_names_evicts_no_established_asset() {
    let engine = Engine::new(Limits { assets: 10, tags: 4 }, |_| Arc::default());
    let mut rig = Rig { engine, ..Rig::new(Detection::default()) };
    rig.hold(400, HEALTHY);
    let offer = |rig: &mut Rig, asset: &str, count| {
        rig.engine
            .handle_reading(&Reading::new(asset, rig.now, &tags(count), &[1.0; 5][..count]))
            .err()
    };
    assert_eq!(offer(&mut rig, "wide", 5), Some(Refusal::TooManyTags));
    let refused = (0..100).filter_map(|i| offer(&mut rig, &format!("junk{i}"), 1));
    assert_eq!(refused.collect::<Vec<_>>(), [Refusal::TooManyAssets; 91]);
    rig.wait(7_200);
    assert_eq!(rig.engine.assets().map(|name| &**name).collect::<Vec<_>>(), [ASSET]);
    assert_eq!(offer(&mut rig, "new", 1), None);
}

#[test]
fn a_name_that_comes_back_displaces_one_that_never_did_but_none_that_takes_its_turn() {
    let mut engine = Engine::new(Limits { assets: 10, tags: 4 }, |_| Arc::default());
    let mut second = 0;
    let mut is_taken = |asset: &str| {
        second += 1;
        let time = Time::from_micros(second * 1_000_000);
        engine.handle_reading(&Reading::new(asset, time, &tags(1), &[1.0])).is_ok()
    };
    assert_eq!((0..100).filter(|id| is_taken(&format!("junk{id}"))).count(), 10);
    let rounds = [(); 5].map(|()| (0..12).filter(|n| is_taken(&format!("machine{n}"))).count());
    assert_eq!(rounds, [0, 10, 10, 10, 10]);
    assert!(engine.assets().all(|name| engine.summary(name).unwrap().readings == 4));
}

#[test]
fn a_name_that_got_a_place_has_its_refusals_counted_afresh() {
    let mut engine = Engine::new(Limits { assets: 2, tags: 4 }, |_| Arc::default());
    let offers = [("old", true), ("x", true), ("new", false), ("new", true), ("x", true)];
    for (second, (asset, is_taken)) in (1..).zip(offers.into_iter().chain([("new", false)])) {
        match second {
            4 => _ = engine.release("x"),
            5 => _ = engine.release("new"),
            _ => {}
        }
        let time = Time::from_micros(second * 1_000_000);
        let verdict = engine.handle_reading(&Reading::new(asset, time, &tags(1), &[1.0]));
        assert_eq!(verdict.is_ok(), is_taken, "{second}");
    }
}

/// Whatever comes, scores stay in range, every flag has a cause, and all of it can be shown and saved.
#[test]
fn wild_input_breaks_nothing() {
    let wild = [f64::NAN, f64::INFINITY, -1e300, 9e17, -9e17, 1e-300, 0.0, 65_535.0, 1.0];
    for seed in 0..40 {
        let warmup = [Some(8), Some(50), None][seed % 3];
        let mut rig = Rig {
            noise: Noise::new(seed as u64),
            ..Rig::new(Detection { warmup, ..Detection::default() })
        };
        let mut dice = Noise::new(!(seed as u64));
        let mut pick = |count: usize| (dice.uniform() * count as f64) as usize;
        for _ in 0..25 {
            rig.step = Duration::from_secs([0, 1, 10, 3_600, 100_000][pick(5)]);
            let kinds: Vec<_> = (0..pick(6)).map(|_| (pick(5), wild[pick(wild.len())])).collect();
            let value = |&(kind, odd): &(usize, f64), i: usize, noise: &mut Noise| match kind {
                0 => odd,
                1 => i as f64,
                2 if noise.uniform() < 0.1 => odd,
                3 => (i / 7 % 2) as f64,
                _ => noise.normal(),
            };
            for verdict in rig
                .run(pick(150), |i, noise| kinds.iter().map(|kind| value(kind, i, noise)).collect())
            {
                assert!(
                    verdict.score.is_none_or(|score| (0.0..=1.0).contains(&score)),
                    "seed {seed}"
                );
                assert!(
                    !verdict.severity.is_nan() && (!verdict.anomaly || verdict.cause.is_some())
                );
            }
            let commands = [
                Command::Accept(None),
                Command::FalseAlarm(None),
                Command::Confirm(None, "x".into()),
                Command::Relearn,
            ];
            if let Some(command) = commands.get(pick(12)) {
                let _ = rig.command(command.clone());
            }
            let _ = rig.command(Command::Revoke(pick(4) as u64));
            rig.wait(pick(2) as u64 * 1_000);
            if let Some(saved) = rig.engine.save(ASSET) {
                rig.engine.restore(ASSET, Some(&saved), None).unwrap();
                serde_json::to_string(&rig.engine.detail(ASSET, 50)).unwrap();
            }
        }
    }
}

#[test]
fn an_assets_verdicts_depend_on_it_alone() {
    let [mut alone, mut second] = [(); 2].map(|()| Rig::new(Detection::default()));
    second.offer(&Reading::new("fan", second.now, &tags(1), &[1.0]));
    assert_eq!(alone.hold(3_000, HEALTHY), second.hold(3_000, HEALTHY));
}

#[test]
fn arrival_stands_in_for_a_timestamp_that_never_moves() {
    let (mut rig, tags) = (Rig::new(Detection::default()), tags(3));
    let stamp = rig.now;
    let mut send = |second: i64| {
        let values = rig.noise.around(HEALTHY);
        rig.offer(&Reading {
            arrived: shifted(stamp, second),
            ..Reading::new(ASSET, stamp, &tags, &values)
        })
    };
    let last = (0..600).map(&mut send).last().unwrap();
    assert!(last.score.is_some() && last.sensor_fault && !last.alarm);
    assert!(rig.sentence(AlarmKind::Sensor).starts_with("every reading is stamped 2026-01-05"));
}

#[test]
fn readings_from_next_year_do_not_hide_a_later_silence() {
    let mut rig = Rig::warm(Detection::default());
    for _ in 0..2 {
        rig.offer(&Reading::new(ASSET, shifted(rig.now, 31_000_000), &tags(3), &HEALTHY));
        rig.hold(20, HEALTHY);
    }
    rig.wait(120);
    assert!(rig.summary().silent);
}

#[test]
fn backfill_between_live_readings_changes_nothing() {
    let mut rig = Rig::warm(Detection::default());
    let before = rig.now;
    rig.now = shifted(rig.now, 6_000);
    for stored in 0..600 {
        if stored % 10 == 0 {
            assert!(calm(&rig.hold(1, HEALTHY)));
        }
        let values = rig.noise.around(HEALTHY);
        assert!(!shown(&rig.offer(&Reading::new(
            ASSET,
            shifted(before, 10 + 10 * stored),
            &tags(3),
            &values
        ))));
    }
    assert_eq!(rig.summary().readings, 3_060);
}

#[test]
fn a_counter_that_glitches_or_pauses_raises_nothing() {
    let (mut rig, mut total) = (Rig::new(Detection::default()), 5_000.0);
    for round in 0..6 {
        let verdicts = rig.run(800, |i, noise| {
            let before = total;
            total += 10.0 + 0.2 * noise.normal();
            let glitch = [total, 0.0, before - 0.01][round % 3];
            vec![noise.normal(), if i == 500 { glitch } else { total }]
        });
        assert!(calm(&verdicts), "round {round}");
        rig.now = shifted(rig.now, [10, 170, -5, 25, -3_600, 0][round]);
    }
}

#[test]
fn tags_that_were_renamed_give_up_their_places() {
    let mut engine = Engine::new(Limits { assets: 1, tags: 4 }, |_| Arc::default());
    for (second, prefix) in
        (0..30).zip(["old", "new", "newer"].iter().flat_map(|prefix| [prefix; 10]))
    {
        let tags: Tags = (0..3).map(|tag| format!("{prefix}{tag}").into()).collect();
        let reading = Reading::new(ASSET, shifted(Time::default(), second), &tags, &HEALTHY);
        engine.handle_reading_inline(&reading).unwrap();
    }
    assert_eq!(engine.summary(ASSET).unwrap().tags, 4);
}

#[test]
fn an_asset_of_very_many_tags_is_scored() {
    let settings = Arc::new(Detection { warmup: Some(8), trees: 2, ..Detection::default() });
    let mut engine = Engine::new(Limits { assets: 1, tags: 20_000 }, move |_| settings.clone());
    let (tags, mut noise) =
        ((0..16_400).map(|tag| tag.to_string().into()).collect(), Noise::new(1));
    let verdicts = (0..9).map(|second| {
        let values: Vec<_> = (0..16_400).map(|_| noise.normal()).collect();
        engine.handle_reading_inline(&Reading::new(
            ASSET,
            shifted(Time::default(), second),
            &tags,
            &values,
        ))
    });
    assert!(verdicts.last().unwrap().unwrap().score.is_some());
}
