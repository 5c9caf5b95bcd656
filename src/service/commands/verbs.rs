//! The table of verbs. The command line, the reader of JSON, the page's forms and the table in the
//! manual all follow from it, so a verb's name, fields and words stand only here.

use std::time::Duration;

use humantime_serde::re::humantime::parse_duration;
use jiff::tz::TimeZone;

use super::values::{Moment, Span, fault};
use crate::config::{Gather, TagRename};
use crate::engine::{Condition, TagRule};
use crate::ingest::file::DateOrder;
use crate::ingest::parse_zone;

/// Something that an operator can ask for. A field without `long` is required.
#[derive(Debug, Clone, clap::Subcommand)]
pub enum Verb {
    /// Mark an alarm as seen, or else all that are active.
    Acknowledge(Which),
    /// An alarm was a real fault: never learn it, and name it next time.
    Confirm {
        /// The fault's name.
        #[arg(value_name = "NAME", value_parser = fault)]
        fault: String,
        #[command(flatten)]
        which: Which,
    },
    /// An alarm was false: clear it, and take its pattern as normal.
    #[command(alias = "false_alarm")]
    FalseAlarm(Which),
    /// Take the state that raised an alarm as normal, or else the present behaviour.
    Accept(Which),
    /// Agree that a pattern which was admitted without a person is normal.
    Keep(That),
    /// A known pattern is not normal after all, and raises alarms again.
    Revoke(That),
    /// Leave an alarm as if nobody had acknowledged or judged it.
    Undo(That),
    /// Only add a note to an alarm.
    Note(That),
    /// Keep the asset or group quiet for a time, now or later.
    Shelve(Shelving),
    /// End the shelving of the asset or group now.
    Unshelve,
    /// The machine was repaired: clear its alarms, and hold it to its health before it wore.
    Repaired,
    /// A tag has a new sensor: learn that tag afresh.
    #[command(alias = "sensor_replaced")]
    SensorReplaced {
        /// The tag.
        #[arg(value_name = "TAG")]
        tag: String,
    },
    /// Say what matters of a tag, in the asset or group.
    Rule {
        #[command(flatten)]
        rule: TagRule,
        #[command(flatten)]
        trial: Trial,
    },
    /// Judge and learn the asset or group only while a tag has certain values.
    #[command(alias = "judge_while")]
    JudgeWhile {
        #[command(flatten)]
        condition: Condition,
        #[command(flatten)]
        trial: Trial,
    },
    /// Give the asset another name. It keeps its learning, alarms and archive.
    Rename {
        /// Its new name.
        #[arg(value_name = "NAME")]
        to: String,
        #[command(flatten)]
        taken: Taken,
    },
    /// Give a tag of the asset or group another name. It keeps its learning and archive.
    #[command(alias = "rename_tag")]
    RenameTag {
        #[command(flatten)]
        names: TagRename,
        #[command(flatten)]
        taken: Taken,
    },
    /// Make the tags of the asset or group those of one machine.
    Gather(Gather),
    /// Take back a live change.
    Remove {
        /// The change's number.
        #[arg(value_name = "ID")]
        change: u64,
    },
    /// Learn the asset from an export, in place of what was learned.
    #[command(alias = "warm_start")]
    WarmStart(WarmStart),
    /// Drop what was learned and start again, as after a rebuild.
    Relearn,
    /// Remove the asset and clear its retained topic. It returns if it sends again.
    Forget,
}

#[derive(Debug, Clone, clap::Args)]
pub struct Which {
    /// The alarm's id, as the page and the history show it.
    #[arg(long, value_name = "ID")]
    pub alarm: Option<u64>,
}

#[derive(Debug, Clone, clap::Args)]
pub struct That {
    /// The alarm's id, which is also that of a pattern that came from it.
    #[arg(value_name = "ID")]
    pub alarm: u64,
}

#[derive(Debug, Clone, clap::Args)]
pub struct Trial {
    /// Change nothing, and show what this would have done to past alarms.
    #[arg(long)]
    pub preview: bool,
}

#[derive(Debug, Clone, clap::Args)]
pub struct Taken {
    /// If the new name is taken, drop what was learned under it.
    #[arg(long)]
    pub replace: bool,
}

#[derive(Debug, Clone, clap::Args)]
pub struct Shelving {
    /// For how long, such as 30m or 2h.
    #[arg(value_parser = parse_duration)]
    pub duration: Duration,
    /// When it begins. Unset, it begins now.
    #[arg(long, value_name = "TIME")]
    pub from: Option<Moment>,
    #[command(flatten)]
    pub zone: Zone,
}

#[derive(Debug, Clone, clap::Args)]
pub struct WarmStart {
    /// The name of a file in the folder "imports" of the service's state folder.
    pub file: String,
    /// Periods of known faults to leave out, such as 2026-03-01..2026-03-09.
    #[arg(long, value_name = "PERIODS", value_delimiter = ',')]
    pub without: Vec<Span>,
    /// The machine's name in the file, if a column names machines otherwise.
    #[arg(long, value_name = "NAME")]
    pub source: Option<String>,
    /// The order of day, month and year in dates such as 01/02/2024.
    #[arg(long, value_name = "ORDER")]
    pub date_order: Option<DateOrder>,
    #[command(flatten)]
    pub zone: Zone,
}

#[derive(Debug, Clone, clap::Args)]
pub struct Zone {
    /// The zone of times that name none, such as Europe/Berlin. Unset, it is the plant's.
    #[arg(long, value_name = "ZONE", value_parser = parse_zone, allow_hyphen_values = true)]
    pub time_zone: Option<TimeZone>,
}
