//! What the engine tells its driver. These types serialise to the JSON that users read.

use serde::{Deserialize, Serialize};

use super::{Name, Time};

/// Something that happened in the engine.
#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    /// A reading was flagged. Past a burst of 100, an asset gives one a second of its own time.
    AnomalyFlagged(Anomaly),
    /// An asset's alarms changed; this is their whole new state.
    AlarmsChanged {
        /// The state after the change.
        state: AlarmState,
        /// The kinds of alarm that this change raised.
        raised: Vec<AlarmKind>,
    },
    /// An asset got its first model, or learned a new state: a good moment to save it.
    LearningFinished(Name),
    /// An asset is gone, by command or to make room: delete what is stored or retained of it.
    AssetForgotten(Name),
    /// Many assets fell silent together, or fewer are silent now. They raise no alarms of their
    /// own. An empty list ends the outage.
    OutageChanged(Outage),
}

/// A flagged reading.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Anomaly {
    /// The asset's name.
    pub asset: Name,
    /// The reading's time.
    pub time: Time,
    /// The forest's score; `None` if a hard limit was crossed while learning.
    pub score: Option<f32>,
    /// The tag that contributes most.
    pub cause: Name,
    /// Flagged readings since the previous event that gave none.
    pub suppressed: u32,
    /// Why it was flagged.
    pub explanation: Explanation,
}

/// Why something was flagged or raised.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Explanation {
    /// One plain sentence, such as "vibration 7.1, expected 2.0 to 3.2".
    pub summary: String,
    /// The leading tags, most important first.
    pub tags: Vec<Contribution>,
    /// The evidence that fired, strongest first.
    pub evidence: Vec<Evidence>,
    /// The reading's mean path length in the forest; shorter is stranger.
    pub path_length: Option<f32>,
    /// The median path length of the model's training readings.
    pub usual_path_length: Option<f32>,
}

/// One tag's part in an explanation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Contribution {
    /// The tag's name.
    pub tag: Name,
    /// Its value, or its running mean if that is what is out of range; `None` if missing. For a
    /// counter it is a rate per second.
    pub value: Option<f64>,
    /// The lowest and highest value expected.
    pub expected: Option<[f64; 2]>,
    /// Its share of the evidence, from 0 to 1.
    pub share: f32,
}

/// A kind of evidence that something is wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Evidence {
    /// A value is outside its usual range.
    Value,
    /// A tag's running mean is outside its usual range.
    Level,
    /// A tag has jumped.
    Step,
    /// A tag fluctuates more than usual, or less.
    Activity,
    /// A two-state tag has stayed in one state for longer than usual.
    Dwell,
    /// A tag is unusual for the time of day.
    TimeOfDay,
    /// A tag stays away from the nearest known operating mode.
    Mode,
    /// A tag departs from what the other tags predict.
    Relation,
    /// The tags are unusual taken together.
    Joint,
    /// The forest isolates the readings quickly.
    Forest,
    /// A detector that settings add finds the readings strange.
    Detector,
    /// A value is outside the hard limits in the settings.
    Limit,
    /// A tag has crept away from its healthy baseline.
    Baseline,
    /// A tag that always varied repeats one value.
    Frozen,
    /// A tag has stopped arriving.
    Missing,
    /// A tag shows an error code in place of a measurement.
    Impossible,
    /// The asset has stopped sending.
    Silent,
}

/// The three kinds of alarm.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AlarmKind {
    /// The machine behaves strangely.
    Process,
    /// A tag is frozen, missing or impossible, or the asset is silent.
    Sensor,
    /// The machine has left its healthy baseline.
    Drift,
}

impl AlarmKind {
    /// Every kind.
    pub const ALL: [Self; 3] = [Self::Process, Self::Sensor, Self::Drift];

    /// The kind as users read it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Process => "process",
            Self::Sensor => "sensor",
            Self::Drift => "drift",
        }
    }
}

/// An active alarm.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Alarm {
    /// Its kind. An asset has at most one alarm of each.
    pub kind: AlarmKind,
    /// The tag that contributes most; `None` when the whole asset is silent.
    pub cause: Option<Name>,
    /// When it was raised.
    pub since: Time,
    /// Whether an operator has acknowledged it.
    pub acknowledged: bool,
    /// The name of a confirmed fault that it resembles.
    pub resembles: Option<String>,
    /// Why it was raised.
    pub explanation: Explanation,
}

/// All of an asset's alarms.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AlarmState {
    /// The asset's name.
    pub asset: Name,
    /// The time of the last change.
    pub time: Time,
    /// Whether a person should act: there is an alarm, and the asset is not shelved.
    pub active: bool,
    /// The alarms, newest first.
    pub alarms: Vec<Alarm>,
    /// When shelving ends, if the asset is shelved.
    pub shelved_until: Option<Time>,
}

/// Assets that fell silent together, as when their gateway dies.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Outage {
    /// The time of the last change.
    pub time: Time,
    /// The assets that are still silent.
    pub assets: Vec<Name>,
}
