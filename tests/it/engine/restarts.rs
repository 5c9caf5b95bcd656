//! Saving and restoring.

use isowatch::engine::RestoreError;

use super::*;

impl Rig {
    /// Starts a new engine from this learning and the present alarms.
    fn restart(&mut self, saved: &[u8], settings: Detection) {
        let alarms = self.engine.save_alarms(ASSET).unwrap();
        self.engine = engine(settings);
        self.engine.restore(ASSET, Some(saved), Some(&alarms)).unwrap();
    }

    fn saved(&self) -> Vec<u8> {
        self.engine.save(ASSET).unwrap()
    }
}

#[test]
fn a_clean_restart_changes_no_verdict() {
    let [mut steady, mut restarted] = [(); 2].map(|()| Rig::new(Detection::default()));
    for round in 0..120 {
        // Learning, health, a fault that lasts, and a frozen sensor.
        let b = |b: f64| match round {
            30..75 => b + 12.0,
            100..105 => 100.0,
            _ => b,
        };
        assert_eq!(steady.with_b(37, b), restarted.with_b(37, b), "round {round}");
        restarted.restart(&restarted.saved(), Detection::default());
    }
    assert_eq!(steady.events, restarted.events);
    assert!(steady.raised() >= 2);
}

#[test]
fn a_job_that_is_out_is_asked_for_again() {
    let [mut steady, mut restarted] = [(); 2].map(|()| Rig::new(Detection::default()));
    steady.hold(299, HEALTHY);
    restarted.hold(299, HEALTHY);
    steady.send(&HEALTHY);
    restarted.now = steady.now;
    restarted.engine.handle_reading(&Reading::new(ASSET, steady.now, &tags(3), &HEALTHY)).unwrap();
    restarted.restart(&restarted.saved(), Detection::default());
    assert_eq!(steady.hold(100, HEALTHY), restarted.hold(100, HEALTHY));
}

#[test]
fn a_crash_repeats_no_raise_and_loses_no_clear() {
    for fault in [|b| b + 3.0, |_| 100.0, |_| f64::NAN] {
        let mut rig = Rig::warm(Detection::default());
        let healthy = rig.saved();
        rig.with_b(200, fault);
        let (raised, faulty) = (rig.raised(), rig.saved());

        rig.restart(&healthy, Detection::default());
        assert!(rig.with_b(200, fault).iter().all(shown));
        assert_eq!(rig.raised(), raised);

        assert!(calm(&rig.hold(300, HEALTHY)[150..]));
        rig.restart(&faulty, Detection::default());
        assert!(calm(&rig.hold(300, HEALTHY)));
    }
}

#[test]
fn an_alarm_that_ended_while_we_were_down_clears() {
    let mut rig = Rig::warm(Detection::default());
    let healthy = rig.saved();
    rig.with_b(20, |b| b + 30.0);
    rig.restart(&healthy, Detection::default());
    assert!(calm(&rig.hold(100, HEALTHY)[70..]));
}

#[test]
fn new_settings_keep_what_was_learned() {
    let mut rig = Rig::warm(Detection::default());
    rig.restart(
        &rig.saved(),
        Detection {
            trees: 20,
            false_alarm_every: Duration::from_secs(3e7 as u64),
            ..Detection::default()
        },
    );
    let verdicts = rig.hold(500, HEALTHY);
    assert!(calm(&verdicts) && verdicts[0].score.is_some());
    assert_eq!(first_alarm(&rig.with_b(1, |b| b + 30.0)), Some((0, "b")));
}

#[test]
fn damaged_and_newer_bytes_are_refused() {
    let saved = Rig::warm(Detection::default()).saved();
    let restore = |bytes: &[u8]| engine(Detection::default()).restore(ASSET, Some(bytes), None);
    for at in (1..saved.len()).step_by(997) {
        let mut flipped = saved.clone();
        flipped[at] ^= 4;
        assert_eq!([restore(&flipped), restore(&saved[..at])], [Err(RestoreError::Damaged); 2]);
    }
    assert_eq!(restore(&[&[9], &saved[1..]].concat()), Err(RestoreError::Newer(9)));
}

#[test]
fn a_slow_device_still_alarms_after_a_command_and_a_crash() {
    let mut rig = Rig::warm(Detection::default());
    let wall = rig.now + Duration::from_secs(600);
    rig.engine.handle_command(ASSET, Command::Shelve(Duration::ZERO), wall).unwrap();
    rig.restart(&rig.saved(), Detection::default());
    let (tags, time) = (tags(3), rig.now + rig.step);
    assert!(
        rig.offer(&Reading {
            redelivered: true,
            ..Reading::new(ASSET, time, &tags, &[50.0, 140.0, 20.0])
        })
        .alarm
    );
}
