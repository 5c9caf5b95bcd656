//! The bytes of format 1, as release 0.1.0 wrote them.
//!
//! Postcard has no field names, so these types mirror that release's in order and width, and must
//! never change. What the migration has no use for is read into bare tuples.

use ndarray::Array2;
use serde::Deserialize;

use crate::detectors::Fitted;
use crate::engine::{Name, Time};
use crate::forest::Forest;

/// Readings and seconds.
pub type Lapse = (u64, f64);
pub type Lane = [f32; 8];
/// The highest of each channel, and of its negation.
pub type Extremes = [Lane; 2];
/// For each tag, the evidence that it is too high, too low, and restless.
pub type Signature = Vec<[f32; 3]>;
/// The index of an `Evidence`, and of an `AlarmKind`.
pub type Variant = u32;

type Limits = Vec<([Lane; 2], [Lane; 2], Lane)>;
type Views = (Vec<[f32; 10]>, [Option<f32>; 8]);
type Modes = Vec<(Vec<f32>, Vec<f32>, f32, usize)>;
type Context = (Modes, Vec<(Vec<f32>, Array2<f32>, Array2<f32>)>, Vec<Option<Fitted>>);
type Model = (Context, Forest, Limits, Vec<f32>, f32, Option<f32>);
type Stretch<T> = (u32, f64, Vec<T>);
type History = (Vec<Stretch<[f32; 11]>>, u32, [Stretch<[Lane; 5]>; 2]);
type Daily = (Vec<[f32; 2]>, i64, Vec<[f32; 2]>);
type Grain = (Option<f32>, f32, f32, f32, u32, u32, bool);
type Lesson = (Vec<(Time, f32)>, Rows);
type Input = (Memory, Option<Lesson>, Vec<(f32, f32, bool)>, Vec<Extremes>, Option<Forest>, u64);
type Output = (Model, Option<(Memory, Views)>);
type Training = (u64, f32, Lapse, Option<(Result<Input, Output>, u64)>, bool, bool);
type Baseline = (Modes, Vec<(f32, [f32; 2], Option<(f32, u32)>)>, Option<usize>, Lapse);

#[derive(Deserialize)]
pub struct Asset {
    _settings_digest: u32,
    _name: Name,
    pub clock: Clock,
    pub silence: Silence,
    pub tags: Vec<Tag>,
    pub stamps: Vec<(Time, f32, f32, u32, Option<u16>)>,
    pub values: Rows,
    pub memory: Memory,
    _learning: (Training, Option<Model>, f64, Option<Limits>),
    pub warm: bool,
    _scoring: (Views, u8, f32),
    pub episode: Option<Episode>,
    _faults: Faults,
    pub departure: Option<Departure>,
    _wear: (Option<Baseline>, bool),
    pub journal: Vec<Entry>,
    pub alarms: Alarms,
    _rates: ((f32, f64), f32, u32),
}

#[derive(Deserialize)]
pub struct Clock {
    pub age: Lapse,
    pub newest: Time,
    pub interval: f64,
    _disorder: (f64, Option<Time>, (u32, Time), u32, bool),
}

#[derive(Deserialize)]
pub struct Silence {
    pub presence: Variant,
    pub last_arrival: Time,
    _listening_since: Option<Time>,
    pub pauses: [(f64, Time); 2],
}

#[derive(Deserialize)]
pub struct Tag {
    pub name: Name,
    pub fault: Option<Variant>,
    pub last: f64,
    pub range: Option<[f64; 2]>,
    pub far: bool,
    _stuck: bool,
    pub values: u64,
    pub changes: u64,
    pub repeats: (Lapse, u64),
    pub gap: (Lapse, u64),
    pub code: Option<f64>,
    _coded: (u32, f64),
    pub accepted: Option<f64>,
    pub gone: bool,
    pub counter: bool,
    pub first: f64,
    pub latest: Option<f64>,
    _counting: (f32, Option<f32>, [u32; 4], f64, Option<f64>),
    _derived: bool,
}

/// A ring of rows.
#[derive(Deserialize)]
pub struct Rows {
    cells: Vec<f32>,
    width: usize,
    oldest: usize,
}

impl Rows {
    /// The rows, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = &[f32]> {
        let (newer, older) = self.cells.split_at(self.oldest.min(self.cells.len()));
        older.chunks_exact(self.width.max(1)).chain(newer.chunks_exact(self.width.max(1)))
    }
}

/// Normal readings, each as four numbers for a tag, of which the first is its value.
#[derive(Deserialize)]
pub struct Memory {
    /// The latest, in order.
    pub recent: Rows,
    /// A random few of the earlier ones.
    pub older: Rows,
    _rest: (u64, History, Daily, Vec<Grain>),
}

#[derive(Deserialize)]
pub struct Episode {
    pub start: Time,
    _course: (Lapse, Lapse, u64, Views, Vec<Extremes>, Vec<Lane>),
    pub signature: Signature,
    _causes: (Vec<f32>, Vec<usize>, bool),
    pub fault: Option<String>,
    pub confirmed: bool,
}

/// A lasting fault, with the memory from before it.
#[derive(Deserialize)]
pub struct Departure {
    _model: Model,
    pub memory: Memory,
    _rest: (Views, Vec<Lane>, Vec<f32>, Lapse, Signature, bool),
}

#[derive(Deserialize)]
pub enum Opinion {
    FalseAlarm,
    Fault(String),
}

#[derive(Deserialize)]
pub struct Entry {
    pub start: Time,
    pub end: Time,
    _day: u32,
    /// By lane: 0 is the whole asset, and `1 + tag` a tag.
    pub reached: Vec<(usize, Extremes)>,
    pub signature: Signature,
    _course: (Variant, Option<(Vec<f32>, u8)>, bool),
    pub opinion: Option<Opinion>,
}

#[derive(Deserialize)]
pub struct Alarms {
    /// Newest first.
    pub list: Vec<Alarm>,
    pub shelved_until: Option<Time>,
    pub changed_at: Time,
    pub revision: u64,
    _grace: (Vec<Variant>, Lapse),
}

#[derive(Deserialize)]
pub struct Alarm {
    pub kind: Variant,
    pub cause: Option<Name>,
    pub since: Time,
    pub acknowledged: bool,
    pub resembles: Option<String>,
    pub summary: String,
    pub tags: Vec<Contribution>,
    pub evidence: Vec<Variant>,
    pub path_length: Option<f32>,
    pub usual_path_length: Option<f32>,
}

#[derive(Deserialize)]
pub struct Contribution {
    pub tag: Name,
    pub value: Option<f64>,
    pub expected: Option<[f64; 2]>,
    pub share: f32,
}

type Faults = (Option<(usize, Lapse)>, Option<(usize, Variant)>, usize);
