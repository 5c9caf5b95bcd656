//! The state folder: learning, alarms, history and labels, in a crash-safe store.
//!
//! `identity.json` holds the format's version and the instance's id, `state.redb` everything else,
//! and `lock` keeps a second process out.

mod records;
mod store;
mod tables;

use std::path::PathBuf;

pub use records::{Happening, Label, Record};
pub use store::Store;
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
    #[error(
        "the state in {} is damaged ({}), and is left as it is: restore a backup, or move the \
         folder away to start afresh", .0.display(), .1
    )]
    Damaged(PathBuf, String),
    /// The file system failed.
    #[error("cannot use the state in {}: {}", .0.display(), .1)]
    Io(PathBuf, String),
}
