//! One process alarm, from its first flagged reading until the machine is calm again.

use serde::{Deserialize, Serialize};

use super::clock::{DAY, HOUR, Lapse};
use super::judge::{Judgement, leader};
use crate::engine::Time;
use crate::engine::model::history::Extremes;
use crate::engine::model::lane::*;
use crate::engine::model::limits::Limits;
use crate::engine::model::views::Views;
use crate::engine::model::{Memory, Model, Moment};

/// The machine is calm below this severity.
pub const CALM: f32 = 0.85;
/// An alarm clears after at least this many calm readings and seconds.
pub const CLEAR: (u64, f64) = (14, 5.0);
/// A fault that has come back after a lull is given twice its longest lull to do so again, up to
/// this many readings.
const LONGEST_WAIT: u64 = 64;
/// An episode is brief below this many readings.
const BRIEF: u64 = 64;
/// It is marginal below this severity. Two such peaks must not hide a spike of 15 standard deviations.
const MARGINAL: f32 = 1.8;
/// A tag has left the known modes when it keeps this many spreads from the nearest.
const APART: f32 = 6.0;
/// A stay in a mode takes at least this many readings and seconds.
const STAY: (u64, f64) = (48, 600.0);
/// After this many readings, another tag that jumps beyond its limits is a further fault.
const FURTHER: u64 = 32;

/// Which tags a fault moves, and how: up, down, or in their liveliness.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Signature(Vec<[f32; 3]>);

impl Signature {
    /// The cosine of the angle between two signatures: 1 for the same fault at any size.
    pub fn likeness(&self, other: &Self) -> f32 {
        let dot = |a: &Self, b: &Self| {
            a.0.as_flattened().iter().zip(b.0.as_flattened()).map(|(x, y)| x * y).sum::<f32>()
        };
        dot(self, other)
            / (dot(self, self).sqrt() * dot(other, other).sqrt()).max(f32::MIN_POSITIVE)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Episode {
    pub start: Time,
    pub length: Lapse,
    calm: Lapse,
    longest_lull: u64,
    /// Views that are not held near their limits, and so show how far the fault really goes.
    free: Views,
    pub extremes: Vec<Extremes>,
    /// Each channel's highest severity.
    pub worst: Vec<Lane>,
    pub signature: Signature,
    /// The values of a flagged reading well into it, which tell the mode that it struck.
    pub place: Vec<f32>,
    /// The tags that have been the cause, the present one last.
    causes: Vec<usize>,
    /// Whether no tag has yet crossed a limit of its own.
    vague: bool,
    /// The name of the confirmed fault that this is, or resembles.
    pub fault: Option<String>,
    /// Whether an operator has confirmed it.
    pub confirmed: bool,
}

impl Episode {
    /// Starts with the reading that `views` have just seen.
    pub fn start(time: Time, views: &Views, model: &Model) -> Self {
        Self {
            start: time,
            length: Lapse::default(),
            calm: Lapse::default(),
            longest_lull: 0,
            free: views.released(&model.limits),
            extremes: Vec::new(),
            worst: Vec::new(),
            signature: Signature::default(),
            place: Vec::new(),
            causes: Vec::new(),
            vague: true,
            fault: None,
            confirmed: false,
        }
    }

    /// Takes in a reading, the first included.
    pub fn extend(
        &mut self,
        moment: &Moment,
        judgement: &Judgement,
        model: &Model,
        memory: &Memory,
    ) {
        if self.length.readings > 0 {
            model.view(&mut self.free, moment, memory, Limits::NONE);
        }
        self.length.add(moment.seconds);
        if judgement.severity < CALM {
            self.calm.add(moment.seconds);
        } else {
            self.longest_lull = self.longest_lull.max(std::mem::take(&mut self.calm).readings);
        }
        if judgement.severity > 1.0 && self.length.readings.is_power_of_two() {
            self.place = moment.values.into();
        }
        let lanes = self.free.lanes.len();
        self.extremes.resize(lanes, Extremes::NONE);
        self.worst.resize(lanes, [0.0; WIDTH]);
        self.signature.0.resize(lanes - 1, [0.0; 3]);
        for (index, (lane, severities)) in
            self.free.lanes.iter().zip(&judgement.severities).enumerate()
        {
            self.extremes[index].add(lane);
            for (channel, &severity) in severities.iter().enumerate().filter(|(_, s)| **s > CALM) {
                self.worst[index][channel] = self.worst[index][channel].max(severity);
                let way = match channel {
                    _ if index == 0 => continue,
                    ACTIVITY | DWELL => 2,
                    _ => usize::from(!model.limits.gauge(index).is_high(channel, lane[channel])),
                };
                self.signature.0[index - 1][way] += severity.min(3.0);
            }
        }
    }

    /// The cause of a flagged reading, and whether it is news.
    pub fn cause(&mut self, judgement: &Judgement, weights: &[f32]) -> (usize, bool) {
        let leader = leader(weights);
        let Some(&present) = self.causes.last().filter(|_| !self.vague) else {
            // Evidence over all tags only suggests a cause, until some tag crosses a limit of its own.
            let vague = strongest(&judgement.severities[1 + leader]) <= 1.0;
            let news = self.causes.is_empty() || !vague;
            if news {
                self.causes = vec![leader];
            }
            self.vague = vague;
            return (leader, news);
        };
        // Each tag gets one turn, or tags that fail together would take turns for ever.
        let is_news = |&tag: &usize| {
            let own = &judgement.severities[1 + tag];
            // A tag that follows the fault slowly is its symptom; one that jumps later is another fault.
            let jumped = own[VALUE] > 1.0 && own[STEP] > CALM && self.length.readings > FURTHER;
            let overtook = tag == leader && weights[tag] > 1.5 * weights[present].max(1.0);
            (jumped || overtook) && !self.causes.contains(&tag)
        };
        match (0..weights.len()).filter(is_news).max_by(|&a, &b| weights[a].total_cmp(&weights[b]))
        {
            Some(tag) => {
                self.causes.push(tag);
                (tag, true)
            }
            None => (if weights[present] > 1.0 { present } else { leader }, false),
        }
    }

    /// The tag that the alarm names.
    pub fn present_cause(&self) -> usize {
        self.causes.last().copied().unwrap_or(0)
    }

    pub fn is_over(&self) -> bool {
        let wait = (2 * self.longest_lull).clamp(CLEAR.0, LONGEST_WAIT);
        self.calm.reaches(wait, CLEAR.1)
    }

    /// Whether this has gone on so long that it is the machine's state now, and the model should
    /// adapt to it. A young asset has most of its states still to show, so it waits less.
    pub fn is_lasting(&self, age: f64) -> bool {
        let long = self.length.reaches(1_000, (age / 6.0).clamp(HOUR, DAY))
            || self.length.reaches(48, 2.0 * DAY);
        long && self.calm.readings == 0 && self.fault.is_none()
    }

    /// Whether it was over quickly, and like no confirmed fault.
    pub fn is_brief(&self) -> bool {
        self.length.readings < BRIEF && self.fault.is_none()
    }

    /// Whether no channel went far beyond its limit, as when a healthy tail is longer than thought.
    pub fn is_marginal(&self) -> bool {
        self.worst.iter().all(|lane| strongest(lane) < MARGINAL)
    }

    /// Whether every tag kept within the limits of its own values.
    pub fn is_only_a_combination(&self) -> bool {
        self.worst[1..].iter().all(|lane| lane[VALUE].max(lane[LEVEL]) <= 1.0)
    }

    /// Whether it looks like a stay in an unknown mode, on a machine that has so many known ones.
    /// A fault tends to move one tag; a change of mode moves several, or one far but within its range.
    pub fn is_stay(&self, modes: usize) -> bool {
        let signs = (1..self.worst.len()).map(|lane| {
            let apart = self.extremes[lane].sides.iter().any(|side| side[MODE] > APART);
            match (self.worst[lane][VALUE] > 1.0, apart && modes > 1) {
                (true, _) => 1,
                (false, true) => 2,
                (false, false) => 0,
            }
        });
        let several = signs.sum::<usize>() > 1;
        several && self.length.reaches(STAY.0, STAY.1) && self.fault.is_none()
    }
}
