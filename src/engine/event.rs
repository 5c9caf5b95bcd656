//! What the engine tells its driver. These types serialise to the JSON that users read.

use serde::{Deserialize, Serialize};

use super::{Evidence, Name, Time};

/// Something that happened in the engine.
#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    /// A reading was flagged. Past a burst of 100, an asset gives one a second of its own time.
    AnomalyFlagged(Anomaly),
    /// An asset's alarms changed; this is their whole new state.
    AlarmsChanged {
        /// The state after the change.
        state: AlarmState,
        /// What happened to single alarms in this change, in order.
        transitions: Vec<Transition>,
    },
    /// A pattern is normal from now on.
    PatternAdmitted(Name, KnownPattern),
    /// The pattern of this id is no longer known: it was revoked, or relearned, or made room.
    PatternWithdrawn(Name, u64),
    /// An asset has finished learning, and these names in its settings match none of its tags.
    SettingsUnmatched(Name, Vec<String>),
    /// An asset got its first model, or learned a new state: a good moment to save it.
    LearningFinished(Name),
    /// An asset is gone, by command or to make room: delete what is stored or retained of it.
    AssetForgotten(Name),
    /// Many assets fell silent together, or fewer are silent now. They raise no alarms of their
    /// own. An empty list ends the outage.
    OutageChanged(Outage),
}

/// A turn in the life of an alarm.
#[derive(Debug, Clone, PartialEq)]
pub struct Transition {
    /// What happened.
    pub turn: Turn,
    /// The alarm at that moment.
    pub alarm: Alarm,
}

/// What can happen to an alarm.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Turn {
    /// It began.
    Raised,
    /// It reached high priority.
    Called,
    /// It has lasted, and has gone from process to drift.
    Lasted,
    /// It ended.
    Cleared,
}

/// Behaviour that once raised an alarm and is now taken as normal, up to a fixed ceiling.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct KnownPattern {
    /// The id of the alarm that it came from, by which it can be revoked.
    pub id: u64,
    /// Why it was admitted.
    pub origin: Origin,
    /// When it was admitted.
    pub since: Time,
    /// That alarm's cause.
    pub cause: Option<Name>,
    /// That alarm's sentence.
    pub summary: String,
    /// Whether a person has since agreed that it is normal.
    #[serde(default)]
    pub kept: bool,
}

impl KnownPattern {
    /// Whether a person admitted it or has kept it.
    pub fn is_reviewed(&self) -> bool {
        self.kept || self.origin == Origin::Person
    }
}

/// Why a pattern was admitted as normal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// An operator accepted it, or called its alarm false.
    Person,
    /// It is a state that a young asset, or a new recipe, showed and left again.
    Youth,
    /// It came and went on several days.
    Recurrence,
    /// It has lasted for many days without getting worse.
    Persistence,
}

impl Origin {
    /// The reason in a few plain words.
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Person => "an operator said so",
            Self::Youth => "the machine is new to us, and this is one of its states",
            Self::Recurrence => "it came and went on several days",
            Self::Persistence => "it has lasted without getting worse",
        }
    }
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
    /// What `value` is.
    pub statistic: Statistic,
    /// That statistic of its readings; `None` if missing.
    pub value: Option<f64>,
    /// The time of the first reading that `value` covers.
    pub from: Time,
    /// The time of the last.
    pub to: Time,
    /// The lowest and highest value expected.
    pub expected: Option<[f64; 2]>,
    /// Its share of the evidence, from 0 to 1.
    pub share: f32,
}

/// What an explanation quotes of a tag's readings.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Statistic {
    /// One reading's value.
    Value,
    /// The mean of several.
    Mean,
    /// A counter's mean rise per second.
    Rate,
    /// The mean change from one reading to the next, up or down.
    Fluctuation,
    /// The mean distance from what the other tags predict, up or down.
    Scatter,
    /// Seconds in a state.
    Duration,
    /// What the sensor showed, which is not itself what is wrong.
    Reading,
}

impl Statistic {
    /// Whether it says where a tag is, and not how much it moves.
    pub(super) fn is_level(self) -> bool {
        matches!(self, Self::Value | Self::Mean | Self::Rate)
    }
}

/// How much an alarm asks of a person.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Priority {
    /// Shown and recorded, but nobody is called.
    Low,
    /// Worth interrupting someone.
    High,
}

impl Priority {
    /// The priority as users read it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::High => "high",
        }
    }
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
    /// Its number among the asset's alarms, which it keeps when it goes from process to drift.
    pub id: u64,
    /// Its kind. An asset has at most one alarm of each.
    pub kind: AlarmKind,
    /// Its priority now.
    pub priority: Priority,
    /// The tag that contributes most; `None` when the whole asset is silent.
    pub cause: Option<Name>,
    /// When it was raised.
    pub since: Time,
    /// Whether an operator has acknowledged it.
    pub acknowledged: bool,
    /// The name of a confirmed fault that it resembles.
    pub resembles: Option<String>,
    /// What is wrong. It is brought up to date as that changes.
    pub explanation: Explanation,
}

/// All of an asset's alarms.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AlarmState {
    /// The asset's name.
    pub asset: Name,
    /// The time of the last change.
    pub time: Time,
    /// Whether there is an alarm, and the asset is not shelved.
    pub active: bool,
    /// The highest priority among the alarms; `None` unless `active`.
    pub priority: Option<Priority>,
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
