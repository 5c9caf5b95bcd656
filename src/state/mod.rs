//! The state folder: learning, alarms, history and labels, in a store that survives crashes and damage.
//!
//! `identity.json` holds the format's version and the instance's id, `state.sqlite` everything else
//! but the [archive](crate::archive), and `lock` keeps a second writer out.

mod alarms;
mod changes;
pub(crate) mod database;
mod folder;
mod format1;
mod marks;
mod reader;
mod records;
pub(crate) mod salvage;
pub(crate) mod seal;
mod store;
mod tables;

use std::path::{Path, PathBuf};

pub use alarms::{Action, AlarmRecord, Worst};
pub use changes::{FormerTag, Lineage, LiveChange};
pub(crate) use folder::create_private;
pub use marks::{Listed, Marks};
pub use reader::{Damage, Reader, Selection};
pub use records::{Happening, Label, Record, Rest};
pub use store::{SavedAsset, Store};
pub use tables::{Change, Table};

/// Why the state folder cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Another process has it open.
    #[error("the state in {} is in use by another isowatch: give each its own `--state`", .0.display())]
    InUse(PathBuf),
    /// There is none.
    #[error("there is no state in {}: give `--state` the service's folder", .0.display())]
    Missing(PathBuf),
    /// A later release wrote it.
    #[error(
        "the state in {} is from a newer release (format {}), and is left as it is: upgrade \
         isowatch, or choose another `--state`", .0.display(), .1
    )]
    Newer(PathBuf, u32),
    /// It cannot be understood.
    #[error("the state in {} is damaged ({})", .0.display(), .1)]
    Damaged(PathBuf, String),
    /// The file system failed.
    #[error("cannot use the state in {}: {}", .0.display(), .1)]
    Io(PathBuf, String),
}

impl Error {
    /// What a failure of SQLite or of the file system means for the folder `dir`.
    pub(crate) fn of(dir: &Path, cause: impl Into<anyhow::Error>) -> Self {
        let cause = cause.into();
        if database::is_damage(&cause) {
            Self::Damaged(dir.to_owned(), cause.to_string())
        } else {
            Self::Io(dir.to_owned(), cause.to_string())
        }
    }
}
