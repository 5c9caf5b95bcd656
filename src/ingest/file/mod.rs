//! The one reader of files: tables as people export them, and captures of messages.
//!
//! Every kind of table first becomes delimited text. A survey of its first rows finds the header
//! and what each column holds, and a plan settles the layout by which every row is then read: one
//! at a time by [`Readings`], or all at once by [`Table`].

mod bytes;
mod capture;
mod cell;
mod columns;
mod flatten;
mod header;
mod keys;
mod labels;
mod layout;
mod long;
mod moments;
mod names;
mod objects;
mod options;
mod other_times;
mod output;
mod pieces;
mod plan;
mod problem;
mod profile;
mod qualities;
mod readings;
mod records;
mod renamed;
mod report;
mod roles;
mod rows;
mod sink;
mod sort;
mod source;
mod survey;
mod table;
mod time_columns;
mod times;
mod wide;
mod workbook;

pub use capture::{Capture, CaptureWriter, UnreadableLine};
pub use columns::{Categories, Column, Values};
pub use options::FileOptions;
pub use output::CsvWriter;
pub use problem::FileError;
pub use readings::Readings;
pub use report::Report;
pub use table::Table;

pub use super::text::number::Decimal;
pub use super::text::stamp::DateOrder;
