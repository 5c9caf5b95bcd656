//! Nothing becomes normal in silence.

use isowatch::engine::text_value;

use super::*;

/// A healthy day with a spike of three readings at its end. Says whether that raised an alarm.
fn spike(rig: &mut Rig, size: f64) -> bool {
    rig.hold(SLOW_DAY - 3, HEALTHY);
    first_alarm(&rig.with_b(3, |b| b + size)).is_some()
}

#[test]
fn a_habit_is_admitted_announced_and_can_be_revoked() {
    let mut rig = Rig::grown(Detection::default());
    assert_eq!([(); 6].map(|()| spike(&mut rig, 40.0)), [true, true, true, true, false, false]);
    let [pattern] = &rig.patterns()[..] else { panic!("{:?}", rig.patterns()) };
    assert_eq!((pattern.origin, pattern.cause.as_deref()), (Origin::Recurrence, Some("b")));
    assert!(rig.events.contains(&Event::PatternAdmitted(ASSET.into(), pattern.clone())));

    rig.command(Command::Keep(pattern.id)).unwrap();
    assert!(rig.patterns()[0].kept);
    rig.command(Command::Revoke(pattern.id)).unwrap();
    assert_eq!(rig.events.last(), Some(&Event::PatternWithdrawn(ASSET.into(), pattern.id)));
    rig.command(Command::Undo(pattern.id)).unwrap();
    assert_eq!(rig.patterns(), std::slice::from_ref(pattern));
    assert!(!spike(&mut rig, 40.0));

    rig.command(Command::Revoke(pattern.id)).unwrap();
    assert_eq!([(); 6].map(|()| spike(&mut rig, 40.0)), [true; 6]);
    assert_eq!(rig.command(Command::Revoke(pattern.id)), Err(CommandError::NoPattern));
}

#[test]
fn a_habit_that_grows_outgrows_its_ceiling_for_good() {
    let mut rig = Rig::grown(Detection::default());
    let raised: Vec<_> = (0..30).map(|day| spike(&mut rig, 20.0 * 1.1_f64.powi(day))).collect();
    assert!(raised[10..].iter().all(|&raised| raised), "{raised:?}");
}

#[test]
fn a_change_that_stays_is_admitted_after_days_unless_it_is_confirmed() {
    for confirmed in [false, true] {
        let mut rig = Rig::grown(Detection::default());
        assert!(rig.with_b(7 * SLOW_DAY, |b| b + 10.0)[5..].iter().all(shown));
        if confirmed {
            rig.command(Command::Confirm(None, "unbalance".into())).unwrap();
        }
        let later = rig.with_b(30 * SLOW_DAY, |b| b + 10.0);
        assert!(later[5 * SLOW_DAY..].iter().all(|verdict| shown(verdict) == confirmed));
        let origins: Vec<_> = rig.patterns().iter().map(|pattern| pattern.origin).collect();
        assert_eq!(origins, [Origin::Persistence][..usize::from(!confirmed)]);
    }
}

#[test]
fn an_accepted_recipe_raises_no_more_and_the_old_one_stays_watched() {
    let (mut rig, recipe) = (Rig::grown(Detection::default()), [80.0, 130.0, 45.0]);
    rig.hold(100, recipe);
    rig.command(Command::Accept(None)).unwrap();
    for _ in 0..3 {
        assert!(calm(&rig.hold(200, recipe)));
        assert!(calm(&rig.hold(9 * SLOW_DAY, HEALTHY)));
    }
    assert_eq!(first_alarm(&rig.with_b(100, |b| b + 12.0)), Some((0, "b")));
}

#[test]
fn a_recipe_with_a_new_name_is_shown_and_admitted_without_a_call() {
    let mut rig = Rig { step: Duration::from_secs(120), ..Rig::new(Detection::default()) };
    let mut run = |days: usize, recipes: &[(&str, f64)]| {
        rig.run(days * SLOW_DAY, |i, noise| {
            let (name, load) = recipes[i / 90 % recipes.len()];
            [noise.around([load, 2.0 * load]), vec![text_value(name)]].concat()
        })
    };
    let recipes = [("cola", 50.0), ("water", 70.0), ("energy", 120.0)];
    assert!(calm(&run(20, &recipes[..2])[3 * SLOW_DAY..]));
    let first_stay = &run(1, &recipes)[180..270];
    assert!(!calm(first_stay) && calls(first_stay) == 0);
    assert!(calm(&run(9, &recipes)[SLOW_DAY..]));
    assert!(rig.patterns().iter().all(|pattern| pattern.origin == Origin::Youth));
}

#[test]
fn the_states_of_a_young_asset_are_learned_though_only_one_tag_shows_them() {
    let mut rig = Rig::new(Detection::default());
    rig.hold(400, HEALTHY);
    let mut visit = || [rig.with_b(100, |b| b + 40.0), rig.hold(200, HEALTHY)].concat();
    assert_eq!([(); 6].map(|()| calm(&visit())), [false, false, false, true, true, true]);
}
