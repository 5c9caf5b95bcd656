//! The layout of channels: the numbers that are derived from each reading and held to limits.
//!
//! Channels come in lanes of eight, one vector register wide. Lane 0 describes the whole asset, and
//! lane `1 + tag` holds the views of a tag.

use crate::engine::Evidence;

/// Channels in a lane.
pub const WIDTH: usize = 8;

/// Eight channels; NaN where a channel has nothing to say.
pub type Lane = [f32; WIDTH];

/// A lane with nothing to say.
pub const BLANK: Lane = [f32::NAN; WIDTH];

/// The tag's value.
pub const VALUE: usize = 0;
/// Its running mean.
pub const LEVEL: usize = 1;
/// Its distance from a mean of the last few values.
pub const STEP: usize = 2;
/// The square root of its mean absolute step. The root makes too calm as visible as too lively.
pub const ACTIVITY: usize = 3;
/// The square root of the seconds since it changed, negative after a fall.
pub const DWELL: usize = 4;
/// Its mean distance from what is usual at this time of day.
pub const DAILY: usize = 5;
/// Its mean distance from the centre of the nearest operating mode, in that mode's spreads.
pub const MODE: usize = 6;
/// Its mean distance from what the other tags predict, in spreads of that distance.
pub const RELATION: usize = 7;

/// A tag's features, which are kept to train on: its first four views, but with the mean that
/// [`STEP`] is measured from in that one's place. A lasting shift then moves three of the four.
pub const FEATURES: usize = 4;

/// In the asset's lane: the running mean of the forest's score.
pub const FOREST: usize = 0;
/// In the asset's lane: the running mean of the Mahalanobis distance over all tags.
pub const JOINT: usize = 1;
/// In the asset's lane: the first of the detectors that settings add.
pub const ADDED: usize = 2;

/// The evidence that a channel gives.
pub fn evidence(lane: usize, channel: usize) -> Evidence {
    use Evidence::*;
    match (lane, channel) {
        (0, FOREST) => Forest,
        (0, JOINT) => Joint,
        (0, _) => Detector,
        _ => [Value, Level, Step, Activity, Dwell, TimeOfDay, Mode, Relation][channel],
    }
}

/// The largest channel of a lane, or 0.
pub fn strongest(lane: &Lane) -> f32 {
    lane.iter().fold(0.0, |most, &x| if x > most { x } else { most })
}
