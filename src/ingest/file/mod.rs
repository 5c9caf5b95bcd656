//! The one reader of files: tables as people export them, and captures of messages.
//!
//! Every kind of table first becomes delimited text. A survey of its first rows finds the header
//! and what each column holds, and settles the layout by which every row is then read: one at a
//! time by [`Readings`], or all at once by [`Table`].

mod capture;
mod cell;
mod layout;
mod long;
mod objects;
mod options;
mod output;
mod pieces;
mod readings;
mod records;
mod report;
mod roles;
mod sort;
mod source;
mod survey;
mod table;
mod times;
mod wide;
mod workbook;

use std::io;
use std::path::Path;

pub use capture::{Capture, CaptureWriter, UnreadableLine};
pub use options::FileOptions;
pub use output::CsvWriter;
pub use readings::Readings;
pub use report::Report;
pub use table::{Categories, Column, Table, Values};

pub use super::text::number::Decimal;
pub use super::text::stamp::DateOrder;

/// Why a file cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {file}: {problem}")]
pub struct FileError {
    file: String,
    problem: Problem,
}

/// What is wrong with a file, whichever it is.
#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Csv(#[from] csv::Error),
    #[error("it is not a sound xlsx workbook ({0})")]
    Workbook(#[from] calamine::XlsxError),
    #[error("{0}")]
    Content(String),
}

impl Problem {
    fn of(self, path: &Path) -> FileError {
        let stdin = source::is_stdin(path);
        let file = if stdin { "standard input".into() } else { path.display().to_string() };
        FileError { file, problem: self }
    }
}

/// Returns early with a problem in the file's content.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::ingest::file::Problem::Content(format!($($message)*)))
    };
}
use refuse;
