//! Which machine is next: the trend of each asset's wear, and how it compares with its siblings.
//!
//! These only read what the engine has learned. They raise no alarm and change no verdict.

mod siblings;
mod trend;

use serde::Serialize;

pub use siblings::{Kin, SPECIMEN_ROWS, Siblings, Standout};
pub use trend::Outlook;

use crate::engine::{Engine, Name, Summary, WearDay};

/// An asset's wear, and where that is going.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Health {
    /// The asset.
    pub asset: Name,
    /// Its wear now.
    pub wear: f32,
    /// The tag behind that.
    pub cause: Option<Name>,
    /// Its wear on each of its last days, oldest first.
    pub days: Vec<WearDay>,
    /// What those days say of the next.
    #[serde(flatten)]
    pub outlook: Outlook,
}

impl Health {
    /// The health of one of `engine`'s assets.
    pub fn of(engine: &Engine, asset: &str) -> Option<Self> {
        let Summary { alarms, wear, wear_cause: cause, silent, .. } = engine.outline(asset)?;
        let days = engine.wear_days(asset);
        // The days of an asset that has stopped sending say nothing of the next.
        let outlook = Outlook::of(if silent { &[] } else { &days }, wear);
        Some(Self { asset: alarms.asset, wear, cause, outlook, days })
    }
}
