//! What the simulated machines read at each moment.

use std::f64::consts::TAU;

use rand::SeedableRng;
use rand::rngs::SmallRng;

use super::machines::{DAY, Effect, Fault, HOUR, MACHINES, Machine, Sensor};
use crate::numeric;

/// The plant's past: so many seconds, with a reading every so many. For its last minutes, and from
/// then on, there is one each second.
pub const PAST: i64 = 28 * DAY;
const PAST_STEP: i64 = 900;
const LAST_MINUTES: i64 = 1_200;
/// The load of the night, the early and the late shift. Each lasts eight hours.
const SHIFTS: [f64; 3] = [0.25, 0.85, 0.65];
/// The load varies by so much over a few days, and by so much from one reading to the next.
const SWELL: f64 = 0.1;
const RIPPLE: f64 = 0.04;

/// The second of the next reading after this one.
pub fn next_second(second: i64) -> i64 {
    if second < -LAST_MINUTES { (second + PAST_STEP).min(-LAST_MINUTES) } else { second + 1 }
}

pub struct Plant(SmallRng);

impl Plant {
    pub fn new() -> Self {
        Self(SmallRng::seed_from_u64(0))
    }

    /// Each machine that speaks in this second of the live run, with a value for each of its sensors.
    pub fn readings(&mut self, second: i64) -> Vec<(&'static Machine, Vec<f64>)> {
        let machines = MACHINES.iter().enumerate();
        machines
            .filter_map(|(place, machine)| Some((machine, self.values(place, machine, second)?)))
            .collect()
    }

    fn values(&mut self, place: usize, machine: &Machine, second: i64) -> Option<Vec<f64>> {
        // The live run begins in the middle of an early shift.
        let shift = (second + 12 * HOUR).rem_euclid(DAY) / (8 * HOUR);
        let swell = (TAU * second as f64 / (3.3 * DAY as f64) + place as f64).sin();
        let load = SHIFTS[shift as usize] + SWELL * swell + RIPPLE * self.normal();
        // No two machines are built quite alike.
        let build = |sensor: &Sensor| 1.0 + 0.015 * (place as f64 * 2.4 + sensor.base).sin();
        let mut values = Vec::new();
        for sensor in machine.sensors {
            let mut value =
                build(sensor) * (sensor.base + sensor.gain * load) + sensor.noise * self.normal();
            for fault in machine.faults {
                value = affect(value, sensor.tag, fault, second)?;
            }
            values.push((value * 1e3).round() / 1e3);
        }
        Some(values)
    }

    fn normal(&mut self) -> f64 {
        numeric::normal(&mut self.0).into()
    }
}

/// A tag's value under a fault; `None` if that silences the machine.
fn affect(value: f64, tag: &str, fault: &Fault, second: i64) -> Option<f64> {
    let age = (second - fault.starts) % fault.repeats_every.unwrap_or(i64::MAX);
    if second < fault.starts || age >= fault.lasts {
        return Some(value);
    }
    match fault.effect {
        Effect::Silence => None,
        Effect::Shows(broken, shown) => Some(if broken == tag { shown } else { value }),
        Effect::Shift { by, over } => {
            let amount =
                by.iter().find(|(moved, _)| *moved == tag).map_or(0.0, |(_, amount)| *amount);
            Some(value + amount * ((age + 1) as f64 / over as f64).min(1.0))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Settings;
    use crate::engine::{AlarmKind, Command, Engine, Limits, Priority, Reading, Tags, Time};
    use crate::health::{Health, Outlook, SPECIMEN_ROWS, Siblings};
    use crate::offline::alarm_log::AlarmLog;
    use crate::plant::CONFIRMED;

    #[test]
    fn each_fault_shows_and_nothing_else_calls() {
        const START: i64 = 1_800_000_000;
        let mut engine = Engine::new(Limits::default(), Settings::default().detection_by_asset());
        let (mut plant, mut log) = (Plant::new(), AlarmLog::default());
        let seconds = std::iter::successors(Some(-PAST), |&second| Some(next_second(second)));
        for second in seconds.take_while(|&second| second < 1_200) {
            let time = Time::from_micros((START + second) * 1_000_000);
            for (machine, values) in plant.readings(second) {
                let tags: Tags = machine.sensors.iter().map(|sensor| sensor.tag.into()).collect();
                engine
                    .handle_reading_inline(&Reading::new(machine.asset, time, &tags, &values))
                    .unwrap();
            }
            if second == -DAY {
                let confirm = Command::Confirm(Some(1), CONFIRMED[1].to_owned());
                engine.handle_command(CONFIRMED[0], confirm, time).unwrap();
            }
            std::iter::from_fn(|| engine.poll_event()).for_each(|event| log.event(&event));
        }

        let mut alarms = log.finish();
        alarms.retain(|alarm| alarm.priority == Priority::High || alarm.kind == AlarmKind::Sensor);
        alarms.sort_by_key(|alarm| (alarm.raised, alarm.asset.clone()));
        let name = |asset: &str| asset.rsplit('/').next().unwrap().to_owned();
        let told = alarms
            .iter()
            .map(|alarm| format!("{} {}", name(&alarm.asset), alarm.cause.as_ref().unwrap()));
        let expected = [
            "pump-2 vibration_mm_s",
            "conveyor-1 gearbox_temp_c",
            "oven-1 exhaust_temp_c",
            "pump-1 pressure_bar",
            "pump-3 pressure_bar",
            "pump-4 pressure_bar",
            "pump-2 vibration_mm_s",
            "oven-1 exhaust_temp_c",
        ];
        assert_eq!(told.collect::<Vec<_>>(), expected);

        let chiller = Health::of(&engine, "demo/utilities/chiller").unwrap();
        assert!(matches!(chiller.outlook, Outlook::Rising { .. }), "{chiller:?}");
        assert_eq!(chiller.cause.as_deref(), Some("condenser_temp_c"));
        let kinships = engine.assets().map(|asset| (asset.clone(), engine.kinship(asset).unwrap()));
        let siblings = Siblings::compare(kinships, |asset| engine.specimen(asset, SPECIMEN_ROWS));
        assert_eq!(
            Vec::from_iter(siblings.apart().iter().map(|(asset, _)| name(asset))),
            ["pump-5"]
        );
    }
}
