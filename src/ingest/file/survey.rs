//! A look at a table's first rows: where its header is, and what each column holds.

use std::borrow::Cow;
use std::collections::{HashSet, VecDeque};

use csv::ByteRecord;
use encoding_rs::Encoding;

use super::bytes::{Bytes, HEAD_BYTES, Rewindable, peek};
use super::cell::{is_blank, is_comment, is_remark, text};
use super::header;
use super::options::FileOptions;
use super::problem::{Problem, refuse};
use super::profile::Profile;
use super::records::{Dialect, Records};
use super::source::Text;
use crate::engine::Time;
use crate::ingest::text::number;

/// Rows that are looked at; further ones only while something is still in doubt.
const SAMPLE_ROWS: usize = 1000;
/// Cells that are looked at, so that a very wide table starts as quickly as a narrow one.
const SAMPLE_CELLS: usize = 200_000;
/// The same in bytes, for rows of long text.
const SAMPLE_BYTES: u64 = 16 << 20;
/// Rows that are kept of a table's end, where some may be no data.
const LAST_ROWS: usize = 4;

/// What a table holds, and its rows from the first that has data.
pub(super) struct Survey {
    pub columns: Vec<Profile>,
    pub has_header: bool,
    /// Rows above the data other than the header: a title, notes, units.
    pub notes: Vec<ByteRecord>,
    /// The first rows of data, without remarks and empty rows.
    pub sample: Vec<ByteRecord>,
    /// The last rows, if they were reached.
    pub ending: Vec<ByteRecord>,
    /// The encoding that it was taken to have, if that is a guess.
    pub guessed: Option<&'static Encoding>,
    pub dialect: Dialect,
    pub data: Bytes,
    pub first_line: u64,
}

struct Row {
    cells: ByteRecord,
    line: u64,
    offset: u64,
    offset_line: u64,
}

impl Survey {
    pub fn take(text: Text, options: &FileOptions) -> Result<Self, Problem> {
        let Text { mut bytes, delimiter, guessed } = text;
        let head = peek(&mut bytes, HEAD_BYTES, |_| false)?;
        if head.iter().take(4096).filter(|&&byte| byte < b'\t').count() > 8 {
            refuse!("it is not text: save it as CSV or xlsx, or name its --encoding");
        }
        let dialect = Dialect::of(&head, delimiter.or(options.delimiter));
        let mut records = Records::new(Rewindable::new(bytes), dialect, 1);
        let (mut rows, mut cells, mut record) = (Vec::new(), 0, ByteRecord::new());
        let mut is_ended = false;
        while rows.len() < SAMPLE_ROWS && cells < SAMPLE_CELLS && records.offset < SAMPLE_BYTES {
            is_ended = !records.read(&mut record)?;
            if is_ended {
                break;
            }
            let Records { line, offset, offset_line, .. } = records;
            cells += record.len();
            rows.push(Row { cells: record.clone(), line, offset, offset_line });
        }
        let filled: Vec<&Row> = rows.iter().filter(|row| !is_blank(&row.cells)).collect();
        let top: Vec<&ByteRecord> = filled.iter().map(|row| &row.cells).collect();
        let (header, start) = header::find(&top, options.header);
        let Some(first) = filled.get(start) else { refuse!("it has no rows of data") };
        // Rows with nothing but separators count from a plain header on.
        let is_plain = header == Some(0) && start == 1;
        let above = if is_plain { filled[0].offset + 1 } else { first.offset };
        let data = &rows[rows.partition_point(|row| row.offset < above)..];

        let mut sample: Vec<ByteRecord> = data.iter().map(|row| row.cells.clone()).collect();
        let mut columns = header::name_columns(header.map(|at| top[at]), &sample);
        for row in data.iter().filter(|row| !is_comment(&row.cells)) {
            columns
                .iter_mut()
                .zip(&row.cells)
                .for_each(|(column, cell)| column.add(cell, row.line));
        }
        let in_doubt = |columns: &[Profile]| -> Vec<usize> {
            let mark_known =
                options.decimal.is_some() || columns.iter().any(|c| c.points + c.commas > 0);
            let open = |column: &Profile| {
                column.named && column.filled() == 0
                    || column.ambiguous.is_some() && !mark_known
                    // After whole numbers alone, `1.234` between semicolons could be either.
                    || column.numbers > 0 && dialect.delimiter == b';' && !mark_known
                    || options.date_order.is_none() && column.time.is_order_open()
            };
            (0..columns.len()).filter(|&at| open(&columns[at])).collect()
        };
        let mut open = in_doubt(&columns);
        // A log whose first record is not its number 1 may be a ring that has wrapped.
        let starts_late = columns[0].even_step() == Some(1.0)
            && columns[0].time.range.is_some_and(|(low, _)| (2.0..5e8).contains(&low));
        let mut ending: VecDeque<_> = sample.iter().rev().take(LAST_ROWS).rev().cloned().collect();
        for count in 1.. {
            if is_ended || open.is_empty() && !starts_late {
                break;
            }
            is_ended = !records.read(&mut record)?;
            if is_ended {
                break;
            }
            for &at in &open {
                columns[at].add(record.get(at).unwrap_or_default(), records.line);
            }
            let spare = ending.pop_front().unwrap_or_default();
            ending.push_back(std::mem::replace(&mut record, spare));
            if count % SAMPLE_ROWS == 0 {
                open = in_doubt(&columns);
            }
        }
        sample.retain(|row| !is_blank(row) && !is_remark(row, columns.len()));
        Ok(Self {
            columns,
            has_header: header.is_some(),
            notes: (0..start).filter(|&at| Some(at) != header).map(|at| top[at].clone()).collect(),
            ending: if is_ended { ending.into() } else { Vec::new() },
            guessed,
            dialect,
            first_line: data[0].offset_line,
            data: records.into_inner().restart(data[0].offset)?,
            sample,
        })
    }

    /// The texts that a column has in the first rows, without those that are empty.
    pub fn texts(&self, at: usize) -> impl Iterator<Item = Cow<'_, str>> {
        self.sample
            .iter()
            .filter_map(move |row| row.get(at))
            .map(text)
            .filter(|text| !text.is_empty())
    }

    /// The number of different combinations that these columns have in the first rows.
    pub fn distinct(&self, places: &[usize]) -> usize {
        let cells = |row| places.iter().map(|&at| ByteRecord::get(row, at)).collect::<Vec<_>>();
        self.sample.iter().map(cells).collect::<HashSet<_>>().len()
    }

    /// The first rows' times, each with the number that the column `at` holds then.
    pub fn timed_numbers(&self, at: usize, times: &[Option<Time>]) -> Vec<(Time, f64)> {
        let pair = |(row, time): (&csv::ByteRecord, &Option<Time>)| {
            Some(((*time)?, number::scalar(&text(row.get(at)?))?))
        };
        self.sample.iter().zip(times).filter_map(pair).collect()
    }
}
