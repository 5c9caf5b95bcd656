//! The engine through its public interface, on a virtual clock.

mod adjust;
mod clocks;
mod commands;
mod faults;
mod healthy;
mod patterns;
mod priorities;
mod release;
mod restarts;
mod sensors;
mod settings;
mod wear;

use std::sync::Arc;
use std::time::Duration;

use isowatch::engine::{
    Alarm, AlarmKind, Anomaly, Command, CommandError, Detection, Engine, Event, KnownPattern,
    Limits, Origin, Priority, Reading, Summary, Tags, Time, Turn, Verdict,
};
use isowatch::offline::generate::normal;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

const ASSET: &str = "pump";
/// Readings in a day, at the rig's usual ten seconds apart.
const DAY: usize = 8_640;
/// The same at two minutes apart.
const SLOW_DAY: usize = 720;

/// Seeded random numbers.
#[derive(Clone)]
struct Noise(Xoshiro256PlusPlus);

impl Noise {
    fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    fn uniform(&mut self) -> f64 {
        self.0.random()
    }

    fn normal(&mut self) -> f64 {
        normal(&mut self.0).into()
    }

    /// Noise of one unit around each level.
    fn around<const N: usize>(&mut self, levels: [f64; N]) -> Vec<f64> {
        levels.map(|level| level + self.normal()).into()
    }
}

/// An engine with one asset, whose tags are named `a`, `b`, `c` and so on.
struct Rig {
    engine: Engine,
    noise: Noise,
    now: Time,
    step: Duration,
    events: Vec<Event>,
}

fn engine(settings: Detection) -> Engine {
    settings.validate().unwrap();
    let settings = Arc::new(settings);
    Engine::new(Limits::default(), move |_| settings.clone())
}

fn tags(count: usize) -> Tags {
    ('a'..).take(count).map(|name| name.to_string().into()).collect()
}

const HEALTHY: [f64; 3] = [50.0, 100.0, 20.0];

impl Rig {
    fn new(settings: Detection) -> Self {
        // A Monday, at midnight.
        let now = Time::from_micros(1_767_571_200_000_000);
        Self {
            engine: engine(settings),
            noise: Noise::new(7),
            now,
            step: Duration::from_secs(10),
            events: Vec::new(),
        }
    }

    /// A rig that has seen 3,000 healthy readings.
    fn warm(settings: Detection) -> Self {
        let mut rig = Self::new(settings);
        assert!(calm(&rig.hold(3_000, HEALTHY)));
        rig
    }

    /// A rig that has seen 20 healthy days, at a reading every two minutes.
    fn grown(settings: Detection) -> Self {
        let mut rig = Self { step: Duration::from_secs(120), ..Self::new(settings) };
        assert!(calm(&rig.hold(20 * SLOW_DAY, HEALTHY)));
        rig
    }

    fn patterns(&self) -> Vec<KnownPattern> {
        self.engine.detail(ASSET, 0).unwrap().patterns
    }

    fn offer(&mut self, reading: &Reading) -> Verdict {
        let verdict = self.engine.handle_reading_inline(reading).unwrap();
        self.drain();
        verdict
    }

    fn drain(&mut self) {
        self.events.extend(std::iter::from_fn(|| self.engine.poll_event()));
    }

    fn send(&mut self, values: &[f64]) -> Verdict {
        self.now = self.now + self.step;
        self.offer(&Reading::new(ASSET, self.now, &tags(values.len()), values))
    }

    fn run(
        &mut self,
        readings: usize,
        mut values: impl FnMut(usize, &mut Noise) -> Vec<f64>,
    ) -> Vec<Verdict> {
        let mut send = |i| {
            let values = values(i, &mut self.noise);
            self.send(&values)
        };
        (0..readings).map(&mut send).collect()
    }

    fn hold<const N: usize>(&mut self, readings: usize, levels: [f64; N]) -> Vec<Verdict> {
        self.run(readings, |_, noise| noise.around(levels))
    }

    /// Healthy readings, but for what `value` makes of the tag `b`.
    fn with_b(&mut self, readings: usize, value: impl Fn(f64) -> f64) -> Vec<Verdict> {
        self.run(readings, |_, noise| {
            let mut values = noise.around(HEALTHY);
            values[1] = value(values[1]);
            values
        })
    }

    fn wait(&mut self, seconds: u64) {
        self.now = self.now + Duration::from_secs(seconds);
        self.engine.handle_tick(self.now);
        self.drain();
    }

    fn command(&mut self, command: Command) -> Result<(), CommandError> {
        let result = self.engine.handle_command(ASSET, command, self.now);
        self.drain();
        result
    }

    fn summary(&self) -> Summary {
        self.engine.summary(ASSET).unwrap()
    }

    fn alarm(&self, kind: AlarmKind) -> Option<Alarm> {
        self.summary().alarms.alarms.into_iter().find(|alarm| alarm.kind == kind)
    }

    /// The sentence of an alarm that must be active.
    fn sentence(&self, kind: AlarmKind) -> String {
        self.alarm(kind).expect("the alarm is active").explanation.summary
    }

    fn anomalies(&self) -> Vec<&Anomaly> {
        let flagged = self.events.iter().filter_map(|event| match event {
            Event::AnomalyFlagged(anomaly) => Some(anomaly),
            _ => None,
        });
        flagged.collect()
    }

    /// How many alarms have been raised.
    fn raised(&self) -> usize {
        let raised = |event: &Event| match event {
            Event::AlarmsChanged { transitions, .. } => {
                transitions.iter().filter(|transition| transition.turn == Turn::Raised).count()
            }
            _ => 0,
        };
        self.events.iter().map(raised).sum()
    }
}

fn shown(verdict: &Verdict) -> bool {
    verdict.alarm || verdict.sensor_fault || verdict.drift
}

fn calls(verdicts: &[Verdict]) -> usize {
    verdicts.iter().filter(|verdict| verdict.call).count()
}

fn calm(verdicts: &[Verdict]) -> bool {
    !verdicts.iter().any(shown)
}

/// The reading at which a process alarm first stands, and its cause.
fn first_alarm(verdicts: &[Verdict]) -> Option<(usize, &str)> {
    let at = verdicts.iter().position(|verdict| verdict.alarm)?;
    Some((at, verdicts[at].cause.as_deref()?))
}
