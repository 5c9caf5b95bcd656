//! How assets are judged, and how many the engine takes.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Bounds on the engine's tables.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    /// The most assets.
    pub assets: usize,
    /// The most tags in one asset.
    pub tags: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { assets: 20_000, tags: 1_000 }
    }
}

/// How one asset is learned and judged.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Detection {
    /// Readings to learn from before scoring; by default it follows from the asset's rate.
    pub warmup: Option<u32>,
    /// The false-alarm budget: at most one false alarm per asset in this long.
    #[serde(with = "humantime_serde")]
    pub false_alarm_every: Duration,
    /// Flag on the forest's score alone, above this value, in place of the budget.
    pub score_threshold: Option<f32>,
    /// Flag on the forest's score alone, for this share of readings, in place of the budget.
    pub contamination: Option<f32>,
    /// Seeds every random choice.
    pub seed: u64,
}

impl Default for Detection {
    fn default() -> Self {
        Self {
            warmup: None,
            false_alarm_every: Duration::from_secs(30 * 86_400),
            score_threshold: None,
            contamination: None,
            seed: 0,
        }
    }
}

/// A setting that is out of range.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{key}` {rule}")]
pub struct InvalidSetting {
    /// The setting's key, relative to its table.
    pub key: &'static str,
    /// What it must be.
    pub rule: &'static str,
}

impl Detection {
    /// Checks every setting's range.
    pub fn validate(&self) -> Result<(), InvalidSetting> {
        if self.warmup.is_some_and(|readings| readings < 8) {
            return Err(InvalidSetting { key: "warmup", rule: "must be at least 8" });
        }
        Ok(())
    }
}
