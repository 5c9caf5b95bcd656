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
                Command::Accept,
                Command::FalseAlarm,
                Command::Confirm("x".into()),
                Command::Relearn,
            ];
            if let Some(command) = commands.get(pick(12)) {
                let _ = rig.command(command.clone());
            }
            rig.wait(pick(2) as u64 * 1_000);
            if let Some(saved) = rig.engine.save(ASSET) {
                rig.engine.restore(ASSET, Some(&saved), None).unwrap();
                serde_json::to_string(&rig.engine.detail(ASSET, 50)).unwrap();
            }
        }
    }
}
