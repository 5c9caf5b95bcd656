//! The sliding window: an asset's latest readings, normal or not.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::engine::Time;
use crate::engine::model::job::Lesson;
use crate::engine::model::rows::Rows;

/// Readings in the window.
pub const CAPACITY: usize = 512;

/// What is kept of a reading beside its values.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Stamp {
    pub time: Time,
    pub seconds: f32,
    /// NaN while learning.
    pub score: f32,
    /// Tells a repeat from another reading of the same time.
    pub fingerprint: u32,
    /// The cause, if the reading was flagged.
    pub cause: Option<u16>,
}

/// A digest of a reading's values that stays the same across restarts.
pub fn fingerprint(values: &[f64]) -> u32 {
    let mix = |hash: u64, x: &f64| {
        (hash.rotate_left(29) ^ x.to_bits()).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    };
    (values.iter().fold(0, mix) >> 32) as u32
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Window {
    pub stamps: VecDeque<Stamp>,
    pub values: Rows,
}

impl Window {
    pub fn push(&mut self, stamp: Stamp, values: &[f32]) {
        if self.stamps.len() == CAPACITY {
            self.stamps.pop_front();
        }
        self.stamps.push_back(stamp);
        self.values.push(values, CAPACITY);
    }

    /// The earlier delivery of a reading, if the window still holds it.
    pub fn find(&self, time: Time, fingerprint: u32) -> Option<&Stamp> {
        let mut candidates = self.stamps.iter().rev().take_while(|stamp| stamp.time >= time);
        candidates.find(|stamp| stamp.time == time && stamp.fingerprint == fingerprint)
    }

    /// The latest readings, to be learned all at once.
    pub fn lesson(&self, readings: usize) -> Lesson {
        let skipped = self.stamps.len().saturating_sub(readings);
        Lesson {
            times: self
                .stamps
                .iter()
                .skip(skipped)
                .map(|stamp| (stamp.time, stamp.seconds))
                .collect(),
            values: self.values.iter().skip(skipped).collect(),
        }
    }
}
