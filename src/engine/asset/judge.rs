//! From a reading's channels to how strange it is, and which tags are to blame.

use super::episode::CALM;
use super::tags::Tag;
use crate::engine::model::Model;
use crate::engine::model::lane::*;
use crate::engine::model::limits::Limits;
use crate::engine::model::views::Views;

/// A value counts as straying, for a tag's direction and minimum deviation, beyond this many spreads.
const STRAYING: f32 = 3.5;

/// For this many readings, a harmless stray echoes in the channels that its tag shares with others.
const ECHO: u8 = 16;

/// How strange one reading is.
#[derive(Debug, Clone, Default)]
pub struct Judgement {
    /// Each channel's severity: above 1 is beyond its limit.
    pub severities: Vec<Lane>,
    /// The highest of them.
    pub severity: f32,
    /// The same by the calibrated limits, where settings flag on the score alone.
    pub calibrated: f32,
    /// The lanes that were excused, and are not to be learned.
    pub unlearned: Vec<usize>,
}

impl Judgement {
    pub fn form(&mut self, limits: &Limits, views: &Views) {
        self.severities.clear();
        self.unlearned.clear();
        let lanes = views.lanes.iter().enumerate();
        self.severities.extend(lanes.map(|(index, lane)| limits.gauge(index).severities(lane)));
        self.sum_up();
    }

    fn sum_up(&mut self) {
        let highest =
            |a: Lane, b: &Lane| std::array::from_fn(|i| if b[i] > a[i] { b[i] } else { a[i] });
        self.severity = strongest(&self.severities.iter().fold([0.0; WIDTH], highest));
        self.calibrated = self.severity;
    }

    /// Drops the evidence from tags that stray in ways that their rules call harmless. Nor are such
    /// readings learned, or the tag's return would be a stray the other way. `echo` counts down the
    /// readings for which the shared channels are excused too.
    pub fn excuse(
        &mut self,
        model: &Model,
        views: &Views,
        values: &[f32],
        tags: &[Tag],
        echo: &mut u8,
    ) {
        let mode = model.context.modes.nearest(values);
        let leader = (self.severity > CALM).then(|| leader(&self.blame(model, views)));
        for (index, (tag, &centre)) in tags.iter().zip(&mode.centre).enumerate() {
            let (lane, gauge) = (views.lanes[1 + index], model.limits.gauge(1 + index));
            let strays = mode.deviation(index, lane[VALUE]).abs() > STRAYING;
            let deviation =
                lane[if strays || lane[LEVEL].is_nan() { VALUE } else { LEVEL }] - centre;
            let severities = &mut self.severities[1 + index];
            let before = strongest(severities);
            for (view, severity) in severities.iter_mut().enumerate() {
                let signed = match view {
                    ACTIVITY | DWELL => deviation,
                    _ if gauge.is_high(view, lane[view]) => deviation.abs(),
                    _ => -deviation.abs(),
                };
                *severity = if tag.matters(signed) { *severity } else { 0.0 };
            }
            if strongest(severities) < before && before > CALM {
                self.unlearned.push(1 + index);
            }
            if strongest(severities) < before && leader == Some(index) {
                *echo = ECHO;
            }
        }
        if *echo > 0 {
            *echo -= 1;
            self.unlearned.push(0);
            self.severities[0] = [0.0; WIDTH];
            self.severities.iter_mut().for_each(|lane| lane[RELATION] = 0.0);
        }
        self.sum_up();
    }

    /// Replaces the evidence by the forest's score against a fixed threshold.
    pub fn use_threshold(&mut self, model: &Model, score: f32, threshold: f32) {
        let width = (threshold - model.forest.score_of(model.usual_path_length)).max(0.01);
        self.severity = (1.0 + (score - threshold) / width).max(0.0);
        // The tags' channels still say which tag is to blame, but raise nothing.
        let shrink = 1.0 / self.calibrated.max(1.0);
        self.severities.as_flattened_mut().iter_mut().for_each(|x| *x *= shrink);
        self.severities[0] = [0.0; WIDTH];
        self.severities[0][FOREST] = self.severity;
    }

    /// Each tag's weight in the evidence.
    pub fn blame(&self, model: &Model, views: &Views) -> Vec<f32> {
        let mut weights: Vec<_> = self.severities[1..].iter().map(strongest).collect();
        let whole = &self.severities[0];
        if weights.iter().any(|&own| own > 1.0) || views.path_length.is_nan() {
            // A broken relation shows in all its tags. The one that has itself moved is the likelier.
            for (weight, lane) in weights.iter_mut().zip(&self.severities[1..]) {
                if *weight > 1.0 && *weight == lane[RELATION] {
                    *weight += 0.5 * lane[STEP].max(lane[ACTIVITY]).max(lane[LEVEL]);
                }
            }
            return weights;
        }
        // No tag is beyond a limit of its own, so the evidence over all tags picks among them.
        let mut parts = views.joint.parts.clone();
        if whole[FOREST] > whole[JOINT] {
            let mut shares = vec![0.0; model.forest.features()];
            model.forest.attribute(&views.features[..shares.len()], &mut shares);
            parts = shares.chunks_exact(FEATURES).map(|views| views.iter().sum()).collect();
        }
        parts.resize(weights.len(), 0.0);
        weights.iter_mut().zip(parts).for_each(|(own, part)| *own = (*own + 0.1) * part.max(0.0));
        weights
    }
}

/// Hides the values that stray in ways that their rules call harmless, so that they disturb nothing.
pub fn hide_harmless(model: &Model, values: &mut [f32], tags: &[Tag]) {
    let mode = model.context.modes.nearest(values);
    for (index, ((x, tag), centre)) in values.iter_mut().zip(tags).zip(&mode.centre).enumerate() {
        if mode.deviation(index, *x).abs() > STRAYING && !tag.matters(*x - centre) {
            *x = f32::NAN;
        }
    }
}

/// The index of the greatest weight.
pub fn leader(weights: &[f32]) -> usize {
    (0..weights.len()).rev().max_by(|&a, &b| weights[a].total_cmp(&weights[b])).unwrap_or(0)
}
