//! The one reader of files. The bodies are yet to be written.
#![allow(unused_variables, dead_code)]

mod options;
mod output;

use std::fmt;
use std::path::Path;

pub use options::{DateOrder, Decimal, FileOptions};
pub use output::CsvWriter;

use crate::engine::{Limits, Name, Reading, Time};

/// Why a file cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("cannot read the file")]
pub struct FileError;

/// Which columns were used and which were left out. It displays as a few lines for standard error.
#[derive(Debug, Clone, Default)]
pub struct Report;

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ok(())
    }
}

/// A whole file in memory, a column at a time. A long table or a capture has a row per reading.
#[derive(Debug, Clone, Default)]
pub struct Table {
    /// The number of rows.
    pub rows: usize,
    /// The columns to model, in the file's order.
    pub features: Vec<Column>,
    /// The columns named like labels, the likeliest first.
    pub labels: Vec<Column>,
    /// Each row's time, if the file has times.
    pub times: Option<Vec<Time>>,
    /// Each row's asset, if the file names assets.
    pub assets: Option<Categories>,
    /// Whether the file names its columns. If not, they are `column1`, `column2` and so on.
    pub has_header: bool,
    /// What was used and what was left out.
    pub report: Report,
}

/// A named column.
#[derive(Debug, Clone, PartialEq)]
pub struct Column {
    /// Its name, trimmed and unique.
    pub name: String,
    /// A value for each row.
    pub values: Values,
}

/// A column's cells.
#[derive(Debug, Clone, PartialEq)]
pub enum Values {
    /// Numbers, or two-state words as 1 and 0; NaN where missing.
    Numbers(Vec<f64>),
    /// Text.
    Categories(Categories),
}

/// Cells of text, each distinct text stored once.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Categories {
    /// The distinct texts, in order of first appearance.
    pub names: Vec<String>,
    /// For each row, an index into `names`; `None` where missing.
    pub codes: Vec<Option<u32>>,
}

impl Table {
    /// Reads the file at `path`, or standard input for `-`.
    pub fn read(path: &Path, options: &FileOptions) -> Result<Self, FileError> {
        Err(FileError)
    }

    /// Like `read`, but the columns named in `text` are categories whatever they hold.
    pub fn read_with_text(
        path: &Path,
        options: &FileOptions,
        text: &[&str],
    ) -> Result<Self, FileError> {
        Err(FileError)
    }
}

/// A table or a capture as a stream of readings, in constant memory.
pub struct Readings;

impl Readings {
    /// Opens the file at `path`, or standard input for `-`. `settings` apply to a capture.
    pub fn open(
        path: &Path,
        options: &FileOptions,
        settings: &super::Settings,
        limits: Limits,
    ) -> Result<Self, FileError> {
        Err(FileError)
    }

    /// The name of the column of labels, if there is one.
    pub fn label(&self) -> Option<&Name> {
        None
    }

    /// The file's size in bytes and a counter of those read so far, for a progress bar.
    pub fn progress(&self) -> Option<(u64, std::sync::Arc<std::sync::atomic::AtomicU64>)> {
        None
    }

    /// Gives `sink` each reading in turn, with its label if it has one.
    pub fn for_each<E: From<FileError>>(
        self,
        sink: impl FnMut(&Reading<'_>, Option<bool>) -> Result<(), E>,
    ) -> Result<Report, E> {
        Ok(Report)
    }
}
