//! Sends recorded readings through the engine, as the service would have live.
//!
//! ```no_run
//! use isowatch::engine::{Engine, Limits};
//! use isowatch::ingest::file::Readings;
//! use isowatch::offline::replay::Replay;
//!
//! let limits = Limits::default();
//! let readings = Readings::open("pump.csv".as_ref(), &Default::default(), &Default::default(), limits)?;
//! let mut replay = Replay::new(Engine::new(limits, |_| Default::default()));
//! readings.for_each(|reading, _label| {
//!     if replay.handle_reading(reading, |_event| {})?.anomaly {
//!         println!("{} is strange at {}", reading.asset, reading.time);
//!     }
//!     anyhow::Ok(())
//! })?;
//! # anyhow::Ok(())
//! ```

mod parallel;
mod spill;
mod training;
mod verdicts;

use foldhash::HashMap;

pub use self::parallel::{Scored, Wanted};
pub use self::spill::Spill;
use self::training::Training;
pub use self::verdicts::{VerdictThread, VerdictWriter};
use crate::engine::{Engine, Event, Name, Reading, Refusal, Time, Verdict};

/// Seconds of the recording between two looks for silent assets. No silence is shorter than 60.
const TICK_SECONDS: f64 = 30.0;

/// An engine on a recording's clock. Training runs on other cores, with the same results.
///
/// If the engine has a budget of memory, the assets that do not fit wait in a temporary file.
pub struct Replay {
    engine: Engine,
    /// When the engine last had a tick.
    ticked: Option<Time>,
    /// Each asset's latest job. The engine would pass over the model of an earlier one.
    training: HashMap<Name, Training>,
    spill: Spill,
}

impl Replay {
    /// Drives `engine`.
    pub fn new(engine: Engine) -> Self {
        Self { engine, ticked: None, training: HashMap::default(), spill: Spill::default() }
    }

    /// Moves the clock to the reading's arrival, scores it, and gives `on_event` what happened.
    /// The refusal is never [`Refusal::AwaitingModel`]. It is [`Refusal::NoMemory`] only if the
    /// asset does not fit by itself, or the temporary file fails.
    pub fn handle_reading(
        &mut self,
        reading: &Reading<'_>,
        mut on_event: impl FnMut(&Event),
    ) -> Result<Verdict, Refusal> {
        let verdict = self.score(reading);
        while let Some(event) = self.engine.poll_event() {
            on_event(&event);
        }
        verdict
    }

    /// The same, but leaves the events in the engine.
    fn score(&mut self, reading: &Reading<'_>) -> Result<Verdict, Refusal> {
        self.spill.fetch(reading.asset, &mut self.engine)?;
        if is_tick_due(self.ticked, reading.arrived) {
            self.ticked = Some(reading.arrived);
            self.engine.handle_tick(reading.arrived);
        }
        while self.engine.lacks_memory_for(reading) {
            self.spill.make_room(reading.asset, &mut self.engine)?;
        }
        loop {
            let verdict = self.engine.handle_reading(reading);
            self.start_jobs();
            match verdict {
                Err(Refusal::AwaitingModel) => {
                    let training = self.training.remove(reading.asset);
                    let training =
                        training.expect("an asset waits only for a job that it gave out");
                    self.engine.handle_model(training.finish());
                }
                Err(Refusal::NoMemory) => self.spill.make_room(reading.asset, &mut self.engine)?,
                verdict => return verdict,
            }
        }
    }

    fn start_jobs(&mut self) {
        while let Some(job) = self.engine.poll_job() {
            if !self.spill.is_unused() {
                // An asset that has left memory asks again when it returns.
                self.training.retain(|asset, _| self.engine.contains(asset));
            }
            self.training.insert(job.asset().clone(), Training::start(job));
        }
    }

    /// The engine as it stands.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Waits for the training that is under way, and gives the engine back.
    pub fn finish(self) -> Engine {
        self.finish_with_spill().0
    }

    /// Like [`finish`](Self::finish), and also gives the assets that are not in the engine.
    pub fn finish_with_spill(mut self) -> (Engine, Spill) {
        for training in self.training.into_values() {
            self.engine.handle_model(training.finish());
        }
        (self.engine, self.spill)
    }
}

fn is_tick_due(ticked: Option<Time>, now: Time) -> bool {
    ticked.is_none_or(|last| now.seconds_since(last).abs() >= TICK_SECONDS)
}
