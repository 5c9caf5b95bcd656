//! A lasting fault: the model has adapted to it, and the healthy model watches for its end.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::clock::Lapse;
use super::episode::{CALM, Episode, Signature};
use crate::engine::model::lane::{Lane, RELATION, WIDTH, strongest};
use crate::engine::model::views::Views;
use crate::engine::model::{Memory, Model, Moment};

/// The machine has returned after this many readings and seconds that the healthy model finds calm.
const RETURNED: (u64, f64) = (32, 60.0);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Departure {
    /// The model and the memory from before the fault.
    pub model: Arc<Model>,
    pub memory: Memory,
    pub views: Views,
    /// The highest severity of each channel while the fault raised its alarms. Only those that
    /// were beyond their limits must come back: the others may move on meanwhile.
    worst: Vec<Lane>,
    /// A reading from the fault, which tells the mode that it struck.
    place: Vec<f32>,
    calm: Lapse,
    pub signature: Signature,
    /// Whether an operator has called it a fault.
    pub confirmed: bool,
}

impl Departure {
    pub fn new(model: Arc<Model>, memory: Memory, views: Views, episode: &Episode) -> Self {
        let (worst, signature) = (episode.worst.clone(), episode.signature.clone());
        Self {
            model,
            memory,
            views,
            worst,
            place: episode.place.clone(),
            calm: Lapse::default(),
            signature,
            confirmed: false,
        }
    }

    /// Adds a further lasting fault.
    pub fn deepen(&mut self, episode: &Episode) {
        self.worst.resize(episode.worst.len(), [0.0; WIDTH]);
        let pairs = self.worst.as_flattened_mut().iter_mut().zip(episode.worst.as_flattened());
        pairs.for_each(|(mine, theirs)| *mine = mine.max(*theirs));
    }

    /// Takes in a reading, and says whether the machine has returned.
    pub fn follow(&mut self, moment: &Moment) -> bool {
        self.model.view(&mut self.views, moment, &self.memory, &self.model.limits);
        let watched = || (0..self.worst.len()).filter(|&lane| strongest(&self.worst[lane]) > 1.0);
        let is_calm = |lane: usize| {
            (lane == 0 || !moment.values[lane - 1].is_nan()) && self.severity(lane) < CALM
        };
        // A stopped machine, or a dead sensor, says nothing of the fault.
        let in_view = self.model.context.modes.agree(&self.place, moment.values);
        if in_view && watched().next().is_some() && watched().all(is_calm) {
            self.calm.add(moment.seconds);
        } else if in_view && watched().any(|lane| self.severity(lane) >= CALM) {
            self.calm = Lapse::default();
        }
        self.calm.reaches(RETURNED.0, RETURNED.1)
    }

    /// How far a lane still is from health, as a multiple of its limits.
    pub fn severity(&self, lane: usize) -> f32 {
        let (Some(channels), Some(worst)) = (self.views.lanes.get(lane), self.worst.get(lane))
        else {
            return 0.0;
        };
        let severities = self.model.limits.gauge(lane).severities(channels).into_iter().zip(worst);
        severities
            .filter(|(_, worst)| **worst > 1.0)
            .fold(0.0, |most, (severity, _)| severity.max(most))
    }

    /// Stops watching a tag whose values have changed their meaning. If that leaves nothing to
    /// watch, only an operator can end the departure.
    pub fn forget(&mut self, tag: usize) {
        self.memory.forget(tag);
        self.worst.iter_mut().for_each(|lane| lane[RELATION] = 0.0);
        for lane in [0, 1 + tag] {
            self.worst.get_mut(lane).into_iter().for_each(|worst| *worst = [0.0; WIDTH]);
        }
    }
}
