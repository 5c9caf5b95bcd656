//! Turns a sheet of an xlsx workbook into delimited text.

use std::io::{self, BufReader, Read, Seek};

use calamine::{DataRef, Reader, Xlsx};

use super::source::{Bytes, spool};
use super::{Problem, refuse};

/// Excel's own limits.
const MAX_ROWS: u32 = 1 << 20;
const MAX_COLUMNS: u32 = 1 << 14;
/// Cells that are counted in each sheet to find the one with the data.
const CELLS_COMPARED: usize = 20_000;

/// The `wanted` sheet, or the first of those with the most cells, with a line for each row.
pub(super) fn to_csv(mut bytes: Bytes, wanted: Option<&str>) -> Result<Bytes, Problem> {
    let mut archive = spool();
    io::copy(&mut bytes, &mut archive)?;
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

    let mut out = csv::WriterBuilder::new().flexible(true).from_writer(spool());
    let mut cells = workbook.worksheet_cells_reader(sheet)?;
    let (mut row, mut record) = (0, Vec::<String>::new());
    while let Some(cell) = cells.next_cell()? {
        let ((cell_row, column), text) = (cell.get_position(), to_text(cell.get_value()));
        if cell_row >= MAX_ROWS || column >= MAX_COLUMNS {
            refuse!("the sheet {sheet:?} has a cell beyond Excel's last row or column");
        }
        if text.is_empty() {
            continue;
        }
        while row < cell_row {
            // A line of white space is passed over, and keeps the lines' numbers those of the rows.
            record.resize(record.len().max(1), " ".into());
            out.write_record(record.drain(..))?;
            row += 1;
        }
        record.resize(record.len().max(column as usize + 1), String::new());
        record[column as usize] = text;
    }
    out.write_record(record)?;
    let mut text = out.into_inner().map_err(|error| error.into_error())?;
    text.rewind()?;
    Ok(Box::new(text))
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
    match value {
        DataRef::Empty => String::new(),
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => super::cell::unambiguous(*number),
        DataRef::Bool(on) => on.to_string(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            text.clone()
        }
        DataRef::SharedString(text) => (*text).into(),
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
