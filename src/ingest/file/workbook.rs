//! Turns a sheet of an xlsx workbook into delimited text.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufReader, Read, Seek};

use calamine::{DataRef, Reader, Xlsx};

use super::bytes::{Bytes, spool};
use super::problem::{Problem, refuse};
use super::records::MAX_ROW_BYTES;

/// Excel's own limits.
const MAX_ROWS: u32 = 1 << 20;
const MAX_COLUMNS: u32 = 1 << 14;
/// Cells that are counted in each sheet to find the one with the data.
const CELLS_COMPARED: usize = 20_000;
/// The most bytes that are kept of a cell. A workbook stores a text once, however many cells hold it.
const LONGEST_TEXT: usize = 1024;
/// A sheet's text may be this many times the size of its file, and this much more.
const MOST_GROWTH: u64 = 500;
const SMALL_TEXT_BYTES: u64 = 64 << 20;

/// The `wanted` sheet, or the first of those with the most cells, with a line for each row.
pub(super) fn to_csv(mut bytes: Bytes, wanted: Option<&str>) -> Result<Bytes, Problem> {
    let mut archive = spool();
    let mut room = SMALL_TEXT_BYTES + MOST_GROWTH * io::copy(&mut bytes, &mut archive)?;
    archive.rewind()?;
    let mut workbook = Xlsx::new(BufReader::new(archive))?;
    let names = workbook.sheet_names();
    let sheet = match wanted {
        Some(wanted) => names.iter().find(|name| name.to_lowercase() == wanted.to_lowercase()),
        None => names.iter().rev().max_by_key(|name| count_cells(&mut workbook, name)),
    };
    let Some(sheet) = sheet else { refuse!("its sheets are {names:?}: choose one with --sheet") };
    if names.len() > 1 && wanted.is_none() {
        tracing::info!("reading the sheet {sheet:?} of {names:?}; --sheet chooses another");
    }

    let mut merged = Merged::default();
    for area in workbook.merge_cells_by_sheet_name(sheet)? {
        merged.last_rows.insert(area.start, area.end.0);
    }
    let mut out = csv::WriterBuilder::new().flexible(true).from_writer(spool());
    let mut cells = workbook.worksheet_cells_reader(sheet)?;
    let (mut row, mut row_bytes, mut record) = (0, 0, Vec::<String>::new());
    while let Some(cell) = cells.next_cell()? {
        let ((cell_row, column), text) = (cell.get_position(), to_text(cell.get_value()));
        if cell_row >= MAX_ROWS || column >= MAX_COLUMNS {
            refuse!("the sheet {sheet:?} has a cell beyond Excel's last row or column");
        }
        if text.is_empty() {
            continue;
        }
        if cell_row < row {
            refuse!("the rows of the sheet {sheet:?} are stored out of order: save it again");
        }
        while row < cell_row {
            let Some(left) = room.checked_sub((row_bytes + record.len()) as u64) else {
                refuse!(
                    "the sheet {sheet:?} is over {MOST_GROWTH} times the size of its file: save it as CSV"
                );
            };
            room = left;
            // A line of white space is passed over, and keeps the lines' numbers those of the rows.
            record.resize(record.len().max(1), " ".into());
            out.write_record(record.drain(..))?;
            row += 1;
            row_bytes = 0;
        }
        if record.is_empty() {
            row_bytes += merged.fill(row, &mut record);
        }
        row_bytes += text.len();
        if row_bytes as u64 > MAX_ROW_BYTES {
            refuse!("row {} of the sheet {sheet:?} holds over 4 MiB of text", row + 1);
        }
        merged.note(row, column, &text);
        set(&mut record, column, text);
    }
    out.write_record(record)?;
    let mut text = out.into_inner().map_err(|error| error.into_error())?;
    text.rewind()?;
    Ok(Box::new(text))
}

/// Cells that are merged down several rows. A workbook has their text in the first alone.
#[derive(Default)]
struct Merged {
    /// The last row of each, by its first row and column.
    last_rows: HashMap<(u32, u32), u32>,
    /// The last row and the text of those that have begun, by column.
    open: BTreeMap<u32, (u32, String)>,
}

impl Merged {
    fn note(&mut self, row: u32, column: u32, text: &str) {
        if let Some(last) = self.last_rows.remove(&(row, column)) {
            self.open.insert(column, (last, text.into()));
        }
    }

    /// Puts their texts into a row, and gives the number of bytes.
    fn fill(&mut self, row: u32, record: &mut Vec<String>) -> usize {
        self.open.retain(|_, (last, _)| *last >= row);
        self.open.iter().for_each(|(&column, (_, text))| set(record, column, text.clone()));
        record.iter().map(String::len).sum()
    }
}

fn set(record: &mut Vec<String>, column: u32, text: String) {
    record.resize(record.len().max(column as usize + 1), String::new());
    record[column as usize] = text;
}

/// A sheet that holds a chart has none.
fn count_cells(workbook: &mut Xlsx<impl Read + Seek>, name: &str) -> usize {
    let Ok(mut cells) = workbook.worksheet_cells_reader(name) else { return 0 };
    std::iter::from_fn(|| cells.next_cell().ok()?)
        .filter(|cell| *cell.get_value() != DataRef::Empty)
        .take(CELLS_COMPARED)
        .count()
}

fn to_text(value: &DataRef<'_>) -> String {
    let start = |text: &str| text[..text.floor_char_boundary(LONGEST_TEXT)].to_owned();
    match value {
        DataRef::Empty => String::new(),
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => super::cell::unambiguous(*number),
        DataRef::Bool(on) => on.to_string(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            start(text)
        }
        DataRef::SharedString(text) => start(text),
        DataRef::Error(error) => error.to_string(),
        DataRef::DateTime(moment) if moment.is_duration() => {
            format!("{:.4}", moment.as_f64() * 86_400.0)
        }
        DataRef::DateTime(moment) => {
            let (year, month, day, hour, minute, second, milli) = moment.to_ymd_hms_milli();
            let clock = format!("{hour:02}:{minute:02}:{second:02}.{milli:03}");
            match moment.as_f64() {
                ..1.0 => clock,
                days if days.fract() == 0.0 => format!("{year}-{month:02}-{day:02}"),
                _ => format!("{year}-{month:02}-{day:02} {clock}"),
            }
        }
    }
}
