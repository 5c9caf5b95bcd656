//! What goes into the engine for each reading, and the verdict that comes back.

use std::sync::Arc;

use super::{Priority, Time};

/// The name of an asset or a tag.
pub type Name = Arc<str>;

/// The tags of a reading, in the order of its values, each named once.
///
/// Hand over the same allocation while the tags stay the same: the engine then skips matching
/// them by name.
pub type Tags = Arc<[Name]>;

/// Values from here up to a million more stand for text. No measurement is that large.
const TEXT: f64 = 9e15;

/// The value that stands for a text, such as a state or a recipe. It is the same in every release.
///
/// The engine treats a tag with such values as a set of states, and never as a quantity.
pub fn text_value(text: &str) -> f64 {
    let fnv1a = |hash: u32, byte: u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    TEXT + f64::from(text.bytes().fold(0x811c_9dc5, fnv1a) % 1_000_000)
}

/// Whether a value stands for a text.
pub fn is_text(value: f64) -> bool {
    (TEXT..TEXT + 1e6).contains(&value)
}

/// An asset's tags at one time.
///
/// Readings need not be in order: the engine deals with repeats, late readings and clock jumps.
#[derive(Debug, Clone, Copy)]
pub struct Reading<'a> {
    /// The asset's name.
    pub asset: &'a str,
    /// When it was measured.
    pub time: Time,
    /// When it arrived, on the clock that drives [`Engine::handle_tick`](super::Engine::handle_tick).
    pub arrived: Time,
    /// The tags' names. They may change from one reading to the next.
    pub tags: &'a Tags,
    /// A value for each tag; NaN where it is missing.
    pub values: &'a [f64],
    /// For each tag, whether its value is carried over from an earlier sample, so that it is no
    /// new evidence. Empty when every value is fresh.
    pub held: &'a [bool],
    /// Whether the transport says that this may have been delivered before.
    pub redelivered: bool,
}

impl<'a> Reading<'a> {
    /// A reading of fresh values that arrives the moment it is measured.
    pub fn new(asset: &'a str, time: Time, tags: &'a Tags, values: &'a [f64]) -> Self {
        Self { asset, time, arrived: time, tags, values, held: &[], redelivered: false }
    }
}

/// What the engine makes of one reading.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Verdict {
    /// The isolation forest's score from 0 to 1, higher for stranger; `None` while learning,
    /// and while settings say not to judge.
    pub score: Option<f32>,
    /// The strongest evidence as a multiple of its limit: above 1 is an anomaly, and 100 is the
    /// most. 0 while learning.
    pub severity: f32,
    /// Whether this reading is flagged.
    pub anomaly: bool,
    /// Whether a process alarm is active.
    pub alarm: bool,
    /// Whether a sensor alarm is active.
    pub sensor_fault: bool,
    /// Whether a drift alarm is active.
    pub drift: bool,
    /// The highest priority among the active alarms.
    pub priority: Option<Priority>,
    /// Whether an alarm reached high priority at this reading.
    pub call: bool,
    /// The largest slow departure from health, at equal conditions, as a multiple of its limit.
    pub wear: f32,
    /// The tag that contributes most to the newest of the alarms of that priority, or else to the flag.
    pub cause: Option<Name>,
}

/// Why the engine did not take a reading.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// The asset's next model is due and its job has not come back. Nothing has changed: offer the
    /// same reading again after [`Engine::handle_model`](super::Engine::handle_model).
    #[error("the asset is waiting for its model")]
    AwaitingModel,
    /// The reading would add an asset past [`Limits::assets`](super::Limits::assets).
    #[error("too many assets")]
    TooManyAssets,
    /// The reading would add an asset past the [memory budget](super::Engine::with_memory), or
    /// add tags to one that is still learning.
    #[error("no memory is left for another asset")]
    NoMemory,
    /// The reading has more tags than [`Limits::tags`](super::Limits::tags).
    #[error("too many tags in one asset")]
    TooManyTags,
}
