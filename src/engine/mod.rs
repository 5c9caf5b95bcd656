//! The engine: readings, ticks, commands and models go in; verdicts, events and jobs come out.
//!
//! It does no IO and reads no clock, so the service and `replay` give the same verdicts.
//!
//! ```text
//! input ── model ── ladder ── findings ── alarms ── events
//!            ▲                   ▲
//!            └──── learner ── limits
//! ```

mod alarms;
mod asset;
mod command;
mod event;
mod evidence;
mod explain;
mod findings;
mod fleet;
mod input;
mod ladder;
mod learner;
mod limits;
mod model;
mod monitor;
mod reading;
mod rows;
mod rules;
mod saved;
mod settings;
mod status;
mod time;
mod wear;

pub use command::{Command, CommandError, Feedback};
pub use event::{
    Alarm, AlarmKind, AlarmState, Anomaly, Contribution, Event, Explanation, KnownPattern, Origin,
    Outage, Priority, Statistic, Transition, Turn,
};
pub use evidence::Evidence;
pub use fleet::Engine;
pub(crate) use fleet::Share;
pub use learner::schedule::{Job, Trained};
pub(crate) use model::regression::{Design, Fit, Target};
pub use reading::{Name, Reading, Refusal, Tags, Verdict, is_text, text_value};
pub use rules::{Condition, Direction, Period, Ratio, TagRule};
pub use saved::RestoreError;
pub use settings::{Detection, InvalidSetting, Limits, same_name};
pub use status::{Detail, Expectation, ModelStatus, Specimen, Summary, TagDetail};
pub use time::Time;
pub use wear::WearDay;
