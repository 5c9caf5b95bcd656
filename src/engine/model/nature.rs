//! What kind of signal each tag is: fine or coarse, a switch or a constant.

use serde::{Deserialize, Serialize};

/// A tag that never varied is taken to resolve this share of its value, so that it may move by
/// about a hundredth: one tick of a coarse sensor.
const CONSTANT_RESOLUTION: f32 = 0.004;
/// Switchings after which a two-state tag has usual durations.
const CYCLES: u32 = 32;

/// What an asset knows of a tag that its values do not show.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Hint {
    /// What was subtracted from its values.
    pub origin: f32,
    /// The least resolution: for a counter's rate, one count a reading.
    pub tick: f32,
    /// Whether settings say that it gives the operating mode.
    pub names_mode: bool,
}

/// The steps that a tag's normal values take.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Grain {
    last: Option<f32>,
    /// The value before the last change.
    other: f32,
    smallest: f32,
    mean_step: f32,
    values: u32,
    changes: u32,
    many_values: bool,
}

impl Grain {
    pub fn add(&mut self, x: f32) {
        if x.is_nan() {
            return;
        }
        self.values = self.values.saturating_add(1);
        if let Some(last) = self.last.replace(x).filter(|&last| last != x) {
            let step = (x - last).abs();
            self.smallest = if self.changes == 0 { step } else { self.smallest.min(step) };
            self.many_values |= self.changes > 0 && x != self.other;
            self.changes = self.changes.saturating_add(1);
            self.mean_step += (step - self.mean_step) / self.changes.min(256) as f32;
            self.other = last;
        }
    }

    pub fn nature(&self, hint: &Hint) -> Nature {
        let last = self.last.unwrap_or(0.0);
        let seen = match self.changes {
            0 => CONSTANT_RESOLUTION * (hint.origin + last).abs(),
            // A slow tag is repeated between its samples. Its few values must not each pass for a
            // precise level of its own.
            changes if changes < self.values / 8 => self.smallest.max(0.5 * self.mean_step),
            _ => self.smallest,
        };
        let binary = self.changes > 0 && !self.many_values;
        Nature {
            resolution: seen.max(hint.tick).max(4.0 * f32::EPSILON * last.abs()).max(1e-12),
            binary,
            cycles: binary && self.changes >= CYCLES,
            names_mode: hint.names_mode,
        }
    }
}

/// What kind of signal a tag is.
#[derive(Debug, Clone, Copy)]
pub struct Nature {
    /// The smallest change that it shows. Always above zero.
    pub resolution: f32,
    /// Whether it has only ever had two values.
    pub binary: bool,
    /// Whether it is binary and has switched often enough to have usual durations.
    pub cycles: bool,
    /// Whether settings say that it gives the operating mode.
    pub names_mode: bool,
}
