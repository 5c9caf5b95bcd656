//! Turns readings into channels as they stream. Training and scoring both run this code.

use serde::{Deserialize, Serialize};

use super::daily::Daily;
use super::lane::*;
use super::limits::{Gauge, Limits};
use super::relations::{CLIP, Joint};
use super::{Context, Moment};
use crate::detectors::Detector;
use crate::engine::Evidence;
use crate::forest::Forest;

/// The weight of a new value in the mean that steps are measured from.
const FAST_WEIGHT: f32 = 0.33;
/// Its weight in a tag's level, which shows a shift of three standard deviations in ten readings.
const LEVEL_WEIGHT: f32 = 0.1;
/// The weight of a new step in a tag's activity, which needs more readings than a level does.
pub const ACTIVITY_WEIGHT: f32 = 0.06;
/// The weight of a new deviation from the mode: slow enough to ride out a changeover.
const MODE_WEIGHT: f32 = 0.03;
/// The weight of a new deviation from the other tags: between the level's and the mode's, so that
/// the three cover faults of different lengths.
const RELATION_WEIGHT: f32 = 0.07;
/// The weight of a new score of the forest, whose strength is what persists.
const FOREST_WEIGHT: f32 = 0.1;
/// The weight of a new distance over all tags, which has already averaged over those.
const JOINT_WEIGHT: f32 = 0.3;
/// The distance from what is usual at a time of day is a mean over this many seconds.
const DAILY_SECONDS: f32 = 900.0;
/// A tag's running means say nothing for this many values.
const SETTLING: f32 = 8.0;

/// The weight of the latest reading in a channel.
pub fn weight(evidence: Evidence) -> f32 {
    match evidence {
        Evidence::Level | Evidence::TimeOfDay => LEVEL_WEIGHT,
        Evidence::Activity => ACTIVITY_WEIGHT,
        Evidence::Mode => MODE_WEIGHT,
        Evidence::Relation => RELATION_WEIGHT,
        Evidence::Forest => FOREST_WEIGHT,
        Evidence::Joint | Evidence::Detector => JOINT_WEIGHT,
        _ => 1.0,
    }
}

/// One tag's running means.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
struct Trace {
    seen: f32,
    last: f32,
    fast: f32,
    level: f32,
    activity: f32,
    /// Seconds since the last change, with that change's sign; zero before the first.
    dwell: f32,
    /// The usual value at this time of day.
    usual: f32,
    daily: f32,
    mode: f32,
    relation: f32,
}

/// An asset's running means, and the channels of its latest reading.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Views {
    traces: Vec<Trace>,
    whole: [Option<f32>; WIDTH],
    #[serde(skip)]
    pub lanes: Vec<Lane>,
    #[serde(skip)]
    pub features: Vec<f32>,
    #[serde(skip)]
    pub joint: Joint,
    /// The forest's mean path length; NaN if every tag is missing.
    #[serde(skip)]
    pub path_length: f32,
}

/// Moves a running mean, from no further than just outside its limits. However far a fault has
/// pushed it, it then comes back within a few readings of the fault's end.
fn follow(mean: &mut f32, x: f32, weight: f32, gauge: &Gauge, channel: usize) -> f32 {
    if x.is_nan() {
        return x;
    }
    *mean = gauge.restrain(channel, *mean);
    *mean += weight * (x - *mean);
    *mean
}

impl Trace {
    fn advance(&mut self, x: f32, seconds: f32, usual: f32, gauge: &Gauge) -> Lane {
        let mut lane = BLANK;
        if x.is_nan() {
            return lane;
        }
        if self.seen == 0.0 {
            (self.last, self.fast) = (x, x);
        }
        self.seen += 1.0;
        let first = 1.0 / self.seen;
        // One wild value must not ring through the means.
        let tame = gauge.tame(x);
        let before = self.fast;
        self.fast += FAST_WEIGHT.max(first) * (tame - before);
        follow(&mut self.level, tame, LEVEL_WEIGHT.max(first), gauge, LEVEL);
        let activity = gauge.restrain(ACTIVITY, self.activity.sqrt()).powi(2);
        self.activity = activity + ACTIVITY_WEIGHT.max(first) * ((tame - before).abs() - activity);
        if x != self.last {
            self.dwell = f32::MIN_POSITIVE.copysign(x - self.last);
        } else if self.dwell != 0.0 {
            self.dwell += seconds.copysign(self.dwell);
        }
        (self.last, self.usual) = (x, usual);

        lane[VALUE] = x;
        lane[DWELL] = self.dwell.abs().sqrt().copysign(self.dwell);
        lane[DAILY] = follow(
            &mut self.daily,
            tame - usual,
            (seconds / DAILY_SECONDS).min(FAST_WEIGHT),
            gauge,
            DAILY,
        );
        if self.seen > SETTLING {
            lane[LEVEL] = self.level;
            lane[STEP] = x - before;
            lane[ACTIVITY] = self.activity.sqrt();
        }
        lane
    }
}

impl Views {
    /// A tag's usual value at the latest reading's time of day.
    pub fn usual_now(&self, tag: usize) -> f32 {
        self.traces[tag].usual
    }

    /// A copy in which the latest reading has its full effect, as if `limits` had not tamed it.
    pub fn released(&self, limits: &Limits) -> Self {
        let mut free = self.clone();
        for (tag, trace) in free.traces.iter_mut().enumerate() {
            let x = self.lanes[1 + tag][VALUE];
            let excess = x - limits.gauge(1 + tag).tame(x);
            if excess.abs() > 0.0 {
                trace.fast += FAST_WEIGHT * excess;
                trace.level += LEVEL_WEIGHT * excess;
                trace.activity += ACTIVITY_WEIGHT * excess.abs();
                trace.daily += FAST_WEIGHT * excess;
            }
        }
        free
    }

    /// Makes a lane of the latest reading missing.
    pub fn hide(&mut self, lane: usize) {
        self.lanes[lane] = BLANK;
        if let Some(tag) = lane.checked_sub(1) {
            self.features[tag * FEATURES..][..FEATURES].fill(f32::NAN);
        }
    }

    /// Computes the channels that need no model.
    pub fn advance(&mut self, moment: &Moment, daily: &Daily, limits: &Limits) {
        self.traces.resize(moment.values.len(), Trace::default());
        self.lanes.clear();
        self.lanes.push(BLANK);
        self.features.clear();
        let tags = self.traces.iter_mut().zip(moment.values).zip(daily.expected(moment.time));
        for (tag, ((trace, &x), usual)) in tags.enumerate() {
            let lane = trace.advance(x, moment.seconds, usual, limits.gauge(1 + tag));
            self.features.extend_from_slice(&[
                lane[VALUE],
                lane[LEVEL],
                lane[VALUE] - lane[STEP],
                lane[ACTIVITY],
            ]);
            self.lanes.push(lane);
        }
    }

    /// Completes the channels after [`Self::advance`], for the tags that the model knows.
    pub fn relate(&mut self, values: &[f32], context: &Context, forest: &Forest, limits: &Limits) {
        let values = &values[..context.modes.tags()];
        self.path_length = f32::NAN;
        if values.iter().all(|x| x.is_nan()) {
            return;
        }
        let features = &self.features[..values.len() * FEATURES];
        let mode = context.modes.nearest(values);
        context.relations.apply(mode, features, &mut self.joint);
        let mut present = 0.0;
        for (tag, (trace, lane)) in
            self.traces.iter_mut().zip(&mut self.lanes[1..=values.len()]).enumerate()
        {
            let deviation = mode.deviation(tag, values[tag]).clamp(-CLIP, CLIP);
            if !deviation.is_nan() {
                let (gauge, residual) = (limits.gauge(1 + tag), self.joint.residuals[tag]);
                lane[MODE] = follow(&mut trace.mode, deviation, MODE_WEIGHT, gauge, MODE);
                lane[RELATION] =
                    follow(&mut trace.relation, residual, RELATION_WEIGHT, gauge, RELATION);
                present += 2.0;
            }
        }
        self.path_length = forest.path_length(features);
        let mut note = |channel: usize, x: f32, weight: f32| {
            if x.is_finite() {
                let mean = self.whole[channel].get_or_insert(x);
                self.lanes[0][channel] = follow(mean, x, weight, limits.gauge(0), channel);
            }
        };
        note(FOREST, forest.score_of(self.path_length), FOREST_WEIGHT);
        note(JOINT, (self.joint.parts.iter().sum::<f32>() / present).sqrt(), JOINT_WEIGHT);
        for (channel, detector) in (ADDED..WIDTH).zip(&context.added) {
            note(
                channel,
                detector.as_ref().map_or(f32::NAN, |detector| detector.score(values)),
                JOINT_WEIGHT,
            );
        }
    }
}
