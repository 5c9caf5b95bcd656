//! The engine: readings, ticks, commands and models go in; verdicts, events and jobs come out.
//!
//! It does no IO and reads no clock, so the service and `replay` give the same verdicts.

mod asset;
mod command;
mod event;
mod fleet;
mod model;
mod reading;
mod settings;
mod status;
mod time;

pub use asset::{Job, RestoreError, Trained};
pub use command::{Command, CommandError, Feedback};
pub use event::{
    Alarm, AlarmKind, AlarmState, Anomaly, Contribution, Event, Evidence, Explanation, Outage,
};
pub use fleet::Engine;
pub use reading::{Name, Reading, Refusal, Tags, Verdict};
pub use settings::{Detection, Direction, InvalidSetting, Limits, Ratio, TagRule};
pub use status::{Detail, ModelStatus, Summary, TagDetail};
pub use time::Time;
