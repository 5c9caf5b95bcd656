//! When an asset retrains, and when the new model takes over.
//!
//! A model takes over at a reading count that is fixed when it is asked for, so that results do
//! not depend on how long training takes.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::clock::{DAY, Lapse};
use crate::engine::model::job::{Input, Output};
use crate::engine::{Detection, Name};

/// The fewest normal readings between retrainings, unless they take a day.
const SHORTEST_PERIOD: u64 = 64;
/// The fewest when they do.
const FEWEST_DAILY: u64 = 24;
/// Otherwise an asset retrains whenever it has grown older by this part.
const GROWTH: u64 = 6;
/// A model takes over at least this many readings after it was asked for, or one period if that is
/// less. A fault whose start it has learned is then found by the model before it.
const LAG: u64 = 64;

/// Training to do, on any thread.
#[derive(Debug)]
pub struct Job {
    asset: Name,
    input: Arc<Input>,
    settings: Arc<Detection>,
}

impl Job {
    /// Trains the model: well under a millisecond for 8 tags.
    pub fn run(self) -> Trained {
        Trained {
            output: Box::new(self.input.train(&self.settings)),
            asset: self.asset,
            input: self.input,
        }
    }
}

/// A finished job.
#[derive(Debug, Clone)]
pub struct Trained {
    pub(in crate::engine) asset: Name,
    input: Arc<Input>,
    output: Box<Output>,
}

impl Trained {
    /// The asset that it is for.
    pub fn asset(&self) -> &Name {
        &self.asset
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
enum Pending {
    Out(Arc<Input>),
    Back(Box<Output>),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Training {
    pub generation: u64,
    /// From 0 to 1: shortens this asset's periods, so that assets which start together do not
    /// retrain together.
    stagger: f32,
    /// Normal readings since the last request.
    learned: Lapse,
    /// The next model, and the reading count at which it takes over.
    pending: Option<(Pending, u64)>,
    /// Whether that model is needed at once.
    urgent: bool,
    /// Whether the model before it was withdrawn.
    withdrawn: bool,
}

impl Training {
    /// For the asset that appeared as number `order`.
    pub fn new(order: u64) -> Self {
        // Multiples of the golden ratio spread evenly, however many there are.
        Self { stagger: (order as f64 * 0.618_033_988_749_895).fract() as f32, ..Self::default() }
    }

    /// For the same asset, learning afresh.
    pub fn restart(&self) -> Self {
        Self { stagger: self.stagger, ..Self::default() }
    }

    /// Normal readings between retrainings: a sixth of the asset's life, up to the setting.
    pub fn period(&self, readings: u64, settings: &Detection) -> u64 {
        let period = (readings / GROWTH).max(SHORTEST_PERIOD).min(settings.retrain_every.into());
        period - (period as f32 * 0.4 * self.stagger) as u64
    }

    /// Whether the next routine model is to keep the present forest. A young asset retrains so often
    /// that a forest each time would double its memory, so it takes one every few times.
    pub fn keeps_forest(&self, readings: u64) -> bool {
        let turn = self.generation + (self.stagger * 1e3) as u64;
        readings / GROWTH < 8 * LAG && !turn.is_multiple_of(4)
    }

    pub fn note_learned(&mut self, seconds: f32) {
        self.learned.add(seconds);
    }

    /// How far the wait for the next retraining has come; it is due at 1.
    pub fn progress(&self, readings: u64, settings: &Detection) -> f32 {
        let learned = self.learned.readings as f32;
        let by_day = (learned / FEWEST_DAILY as f32).min((self.learned.seconds / DAY) as f32);
        (learned / self.period(readings, settings) as f32).max(by_day)
    }

    /// Retrains soon after an alarm. If that was not `brief`, it is no sooner than new readings
    /// have shown where it has left the machine.
    pub fn soon(&mut self, readings: u64, brief: bool, settings: &Detection) {
        let readings = self.period(readings, settings).saturating_sub(SHORTEST_PERIOD);
        if brief {
            self.learned.readings = self.learned.readings.max(readings);
        } else {
            self.learned = Lapse { readings, seconds: 0.0 };
        }
    }

    /// Drops a routine model that has not taken over: it may have learned the run-up to an alarm.
    /// The one after it is spared, or alarms in quick succession would stop all learning.
    pub fn withdraw(&mut self) {
        self.withdrawn |= self.pending.take_if(|_| !self.urgent && !self.withdrawn).is_some();
    }

    pub fn is_idle(&self) -> bool {
        self.pending.is_none()
    }

    /// Asks for a model, in place of any that is pending. It takes over after `readings` readings:
    /// right then if `urgent`, or else a while later.
    pub fn request(&mut self, input: Input, readings: u64, urgent: bool) {
        let period = if urgent { 0 } else { std::mem::take(&mut self.learned).readings };
        let lag = period.min(LAG).max(period / 8);
        (self.generation, self.urgent) = (self.generation + 1, urgent);
        self.pending = Some((Pending::Out(Arc::new(input)), readings + lag));
    }

    /// The job for the model that was asked for, if it is not back.
    pub fn job(&self, asset: &Name, settings: &Arc<Detection>) -> Option<Job> {
        let Some((Pending::Out(input), _)) = &self.pending else { return None };
        Some(Job { asset: asset.clone(), input: input.clone(), settings: settings.clone() })
    }

    /// How many readings the job that is out has been given to learn, if any.
    pub fn pending_lesson(&self) -> Option<usize> {
        let Some((Pending::Out(input), _)) = &self.pending else { return None };
        input.lesson.as_ref().map(|lesson| lesson.times.len())
    }

    /// Keeps a finished job, unless it has been superseded.
    pub fn receive(&mut self, trained: Trained) {
        if let Some((pending, _)) = &mut self.pending
            && matches!(pending, Pending::Out(input) if Arc::ptr_eq(input, &trained.input))
        {
            *pending = Pending::Back(trained.output);
        }
    }

    /// Whether the next reading must wait for a job.
    pub fn is_late(&self, readings: u64) -> bool {
        matches!(self.pending, Some((Pending::Out(_), due)) if due <= readings)
    }

    /// The new model and whether it was urgent, if it is back and its time has come.
    pub fn take_due(&mut self, readings: u64) -> Option<(Box<Output>, bool)> {
        match self
            .pending
            .take_if(|(pending, due)| matches!(pending, Pending::Back(_)) && *due <= readings)
        {
            Some((Pending::Back(output), _)) => {
                self.withdrawn = false;
                Some((output, self.urgent))
            }
            _ => None,
        }
    }
}
