//! Families of pumps that differ by their build and by the speeds that they run at.

use ndarray::Array2;
use rand::prelude::*;

use super::*;

const TAGS: [&str; 5] = ["flow", "power", "set_point", "speed", "vibration"];

/// A pump whose speed wanders around `duty`, with its power and its vibration times `factors`.
fn pump(rng: &mut StdRng, duty: f64, factors: [f64; 2]) -> Specimen {
    let mut about = |share: f64| 1.0 + share * f64::from(crate::numeric::normal(rng));
    let build = [about(0.01), about(0.01) * factors[0], about(0.05) * factors[1]];
    let mut row = || {
        let speed = duty * about(0.1);
        let flow = 120.0 * speed * build[0] * about(0.01);
        let power = 30.0 * speed.powi(3) * build[1] * about(0.01);
        [flow, power, 100.0 * duty, 1_450.0 * speed, 2.6 * speed * build[2] * about(0.05)]
    };
    let rows: Vec<_> = (0..SPECIMEN_ROWS).map(|_| row()).collect();
    Specimen { tags: TAGS.map(Name::from).into(), rows: Array2::from(rows) }
}

fn compare(pumps: &[Specimen]) -> Siblings {
    let names = (0..pumps.len()).map(|pump| (pump.to_string().into(), 0));
    Siblings::compare(names, |name| Some(pumps[name.parse::<usize>().unwrap()].clone()))
}

fn healthy(rng: &mut StdRng, count: usize) -> Vec<Specimen> {
    (0..count).map(|place| pump(rng, 0.8 + 0.02 * (place % 10) as f64, [1.0; 2])).collect()
}

#[test]
fn the_pump_that_was_always_bad_stands_out_in_the_tags_that_are_off() {
    let mut rng = StdRng::seed_from_u64(1);
    let mut pumps = healthy(&mut rng, 10);
    pumps[3] = pump(&mut rng, 0.8, [1.25, 2.2]);
    let siblings = compare(&pumps);
    let [(name, kin)] = siblings.apart()[..] else { panic!("{:?}", siblings.apart()) };
    let mut tags: Vec<_> = kin.standouts.iter().map(|standout| &*standout.tag).collect();
    tags.sort();
    assert_eq!((&**name, kin.siblings, &tags[..]), ("3", 9, &["power", "vibration"][..]));

    // Its power is lower than that of most, which run faster.
    let power = kin.standouts.iter().find(|standout| &*standout.tag == "power").unwrap();
    assert!((1.15..1.35).contains(&(power.value / power.expected[0].midpoint(power.expected[1]))));
    assert!(power.conditions.iter().all(|tag| ["speed", "flow"].contains(&&**tag)), "{power:?}");
}

#[test]
fn healthy_families_of_any_size_have_next_to_no_standouts() {
    let mut rng = StdRng::seed_from_u64(2);
    let sizes = [4, 5, 6, 10].repeat(10).into_iter().chain([300]);
    let apart = sizes.map(|size| compare(&healthy(&mut rng, size)).apart().len());
    let apart: usize = apart.sum();
    assert!(apart <= 2, "{apart}");
}

#[test]
fn a_pump_that_only_works_harder_does_not_stand_out() {
    let mut rng = StdRng::seed_from_u64(3);
    let mut pumps: Vec<_> = (0..9).map(|_| pump(&mut rng, 0.7, [1.0; 2])).collect();
    pumps.push(pump(&mut rng, 1.0, [1.0; 2]));
    assert_eq!(compare(&pumps).apart(), []);
}

#[test]
fn two_types_of_machine_and_a_dead_sensor_give_no_standouts() {
    let mut rng = StdRng::seed_from_u64(4);
    let mut pumps = healthy(&mut rng, 7);
    pumps.extend((0..4).map(|_| pump(&mut rng, 0.9, [1.0, 3.0])));
    pumps[0].rows.column_mut(3).fill(f64::NAN);
    let siblings = compare(&pumps);
    assert_eq!((siblings.compared(), siblings.apart().len()), (11, 0));
}

#[test]
fn three_are_too_few_to_compare() {
    assert_eq!(compare(&healthy(&mut StdRng::seed_from_u64(5), 3)).compared(), 0);
}
