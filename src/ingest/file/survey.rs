//! A look at a table's first rows: where its header is, and what each column holds.

use std::collections::HashSet;

use csv::ByteRecord;

use super::cell::{self, Class};
use super::records::{Dialect, Records};
use super::source::{self, Bytes, Rewindable};
use super::times::{self, TimeProfile};
use super::{Decimal, FileOptions, Problem, refuse};
use crate::ingest::text::number;
use crate::ingest::text::words::Words;

/// Rows that are looked at; further ones only while something is still in doubt.
const SAMPLE_ROWS: usize = 1000;
/// Cells that are looked at, so that a very wide table starts as quickly as a narrow one.
const SAMPLE_CELLS: usize = 200_000;
/// How far down the header may lie.
const MAX_TITLE_ROWS: usize = 200;

/// A cell that shows something, for a message.
#[derive(Debug, Clone)]
pub(super) struct Example {
    pub line: u64,
    pub text: String,
}

/// What the survey saw in one column.
#[derive(Debug, Default)]
pub(super) struct Profile {
    pub name: String,
    /// Whether the header gives its name.
    pub named: bool,
    pub numbers: usize,
    pub states: usize,
    pub words: usize,
    pub word: Option<Example>,
    varies_words: bool,
    /// Numbers that only a decimal point, or only a decimal comma, can explain.
    pub points: usize,
    pub commas: usize,
    /// A number such as `1,234`.
    pub ambiguous: Option<Example>,
    pub unit: String,
    pub mixes_units: bool,
    pub fractions: usize,
    pub zeros: usize,
    /// Numbers other than -1, 0 and 1.
    pub beyond_one: usize,
    pub time: TimeProfile,
}

impl Profile {
    pub fn filled(&self) -> usize {
        self.numbers + self.states + self.words + self.time.cells
    }

    pub fn is_numeric(&self) -> bool {
        // A few states among many words are categories, as in yes, no and maybe.
        let states = if self.states >= 20 * self.words { self.states } else { 0 };
        // One word among measurements is a historian's excuse, however often it comes.
        let is_excused = self.fractions > 0 && !self.varies_words && self.time.cells == 0;
        self.filled() > 0
            && (is_excused || 2 * (self.numbers + states) >= self.filled())
            && !self.mixes_units
    }

    fn add(&mut self, cell: &[u8], line: u64) {
        let text = cell::text(cell);
        let example = || Example { line, text: text.to_string() };
        match cell::classify(cell) {
            Class::Blank | Class::Missing => {}
            Class::State => self.states += 1,
            Class::Time => self.time.add_text(&text, example),
            Class::Word => {
                self.words += 1;
                self.varies_words |= self.word.get_or_insert_with(example).text != text;
            }
            Class::Number => {
                let [point, comma] =
                    [Decimal::Point, Decimal::Comma].map(|mark| number::with_mark(&text, mark));
                let Some((value, unit)) = point.or(comma) else { return };
                self.points += usize::from(comma.is_none());
                self.commas += usize::from(point.is_none());
                if comma.is_some_and(|(other, _)| other != value) && text.contains(',') {
                    self.ambiguous.get_or_insert_with(example);
                }
                if self.unit.is_empty() {
                    self.unit = unit.into();
                }
                self.mixes_units |= !unit.is_empty() && unit != self.unit;
                self.numbers += 1;
                self.fractions += usize::from(value.fract() != 0.0);
                self.zeros += usize::from(value == 0.0);
                self.beyond_one += usize::from(![-1.0, 0.0, 1.0].contains(&value));
                self.time.add_number(value, &text);
            }
        }
    }
}

/// What a table holds, and its rows from the first that has data.
pub(super) struct Survey {
    pub columns: Vec<Profile>,
    pub has_header: bool,
    /// Rows above the data other than the header: a title, notes, units.
    pub skipped: usize,
    /// The first rows of data.
    pub sample: Vec<ByteRecord>,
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
    /// `delimiter` is known for the text that isowatch made of a workbook or of JSON.
    pub fn take(
        mut bytes: Bytes,
        delimiter: Option<u8>,
        options: &FileOptions,
    ) -> Result<Self, Problem> {
        let head = source::head(&mut bytes)?;
        if head.iter().take(4096).filter(|&&byte| byte < b'\t').count() > 8 {
            refuse!("it is not text: save it as CSV in UTF-8, or as xlsx");
        }
        let dialect = Dialect::of(&head, delimiter.or(options.delimiter));
        let mut records = Records::new(Rewindable::new(bytes), dialect, 1);
        let (mut rows, mut cells, mut record) = (Vec::new(), 0, ByteRecord::new());
        while rows.len() < SAMPLE_ROWS && cells < SAMPLE_CELLS && records.read(&mut record)? {
            let Records { line, offset, offset_line, .. } = records;
            cells += record.len();
            rows.push(Row { cells: record.clone(), line, offset, offset_line });
        }
        let filled: Vec<&Row> = rows.iter().filter(|row| !is_blank(&row.cells)).collect();
        let (header, start) = find_header(&filled, options.header);
        let Some(first) = filled.get(start) else { refuse!("it has no rows of data") };
        // Rows with nothing but separators count from a plain header on.
        let is_plain = header == Some(0) && start == 1;
        let above = if is_plain { filled[0].offset + 1 } else { first.offset };
        let data = &rows[rows.partition_point(|row| row.offset < above)..];

        let mut columns = name_columns(header.map(|at| &filled[at].cells), data);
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
        for count in 1.. {
            if open.is_empty() || !records.read(&mut record)? {
                break;
            }
            for &at in &open {
                columns[at].add(record.get(at).unwrap_or_default(), records.line);
            }
            if count % SAMPLE_ROWS == 0 {
                open = in_doubt(&columns);
            }
        }
        Ok(Self {
            columns,
            has_header: header.is_some(),
            skipped: start - usize::from(header.is_some()),
            dialect,
            first_line: data[0].offset_line,
            data: records.into_inner().restart(data[0].offset)?,
            sample: data.iter().map(|row| row.cells.clone()).collect(),
        })
    }
}

pub(super) fn is_blank(cells: &ByteRecord) -> bool {
    cells.as_slice().trim_ascii().is_empty()
}

pub(super) fn is_comment(cells: &ByteRecord) -> bool {
    cells.get(0).is_some_and(|first| first.starts_with(b"# ") || first == b"sep=")
}

/// The header's position among `rows`, and that of the first row of data.
fn find_header(rows: &[&Row], has_header: Option<bool>) -> (Option<usize>, usize) {
    let classes: Vec<Vec<Class>> =
        rows.iter().map(|row| row.cells.iter().map(cell::classify).collect()).collect();
    let width = classes.iter().map(Vec::len).max().unwrap_or(0);
    // What each column holds shows in the lower half, below any title.
    let usual: Vec<Option<Class>> = (0..width)
        .map(|at| {
            let cells = || classes[rows.len() / 2..].iter().filter_map(|row| row.get(at));
            let count = |class| cells().filter(|&&cell| cell == class).count();
            let most = [Class::Word, Class::State, Class::Time, Class::Number].into_iter();
            most.max_by_key(|&class| count(class))
                .filter(|&c| c != Class::Word && count(c) > usize::from(c == Class::State))
        })
        .collect();
    // A row's cells that hold what their column usually does, and those that hold something else.
    let tally = |at: usize| {
        let cells =
            classes[at].iter().zip(&usual).filter_map(|(&cell, &usual)| Some((cell, usual?)));
        let (mut fits, mut clashes, mut timed) = (0, 0, None);
        for (cell, usual) in
            cells.filter(|(cell, _)| !matches!(cell, Class::Blank | Class::Missing))
        {
            *(if cell == usual { &mut fits } else { &mut clashes }) += 1;
            if usual == Class::Time {
                timed = timed.max(Some(cell == usual));
            }
        }
        (fits, clashes, timed)
    };
    let is_data =
        |at| matches!(tally(at), (1.., 0, _) | (_, _, Some(true))) && !is_comment(&rows[at].cells);
    let is_heading = |at| match tally(at) {
        _ if &rows[at].cells[0] == b"sep=" => false,
        (_, _, Some(timed)) => !timed,
        (fits, clashes, None) => clashes > 0 && (clashes >= fits || at == 0),
    };
    let top = rows.len().min(MAX_TITLE_ROWS);
    let body = (0..top).find(|&at| (at..rows.len().min(at + 3)).all(is_data)).unwrap_or(top);
    let names = |at: usize| {
        let names: HashSet<_> =
            rows[at].cells.iter().map(cell::text).filter(|c| !c.is_empty()).collect();
        let mut named = rows[at].cells.iter().zip(&usual);
        let names_time = named.any(|(cell, &usual)| {
            usual == Some(Class::Time) && times::is_time_name(&Words::of(&cell::text(cell)))
        });
        (names_time, names.len())
    };
    let best = (0..body).filter(|&at| is_heading(at)).rev().max_by_key(|&at| names(at));
    let widest = classes.iter().position(|row| row.len() == width);
    let header = match has_header {
        Some(false) => None,
        Some(true) => best.filter(|&at| names(at).1 * 2 > width).or(widest),
        None if usual.iter().all(Option::is_none) => widest,
        // One cell above several columns is a title.
        None => best
            .filter(|&at| width == 1 || rows[at].cells.iter().skip(1).any(|cell| !cell.is_empty()))
            .or_else(|| rows.first().is_some_and(|row| counts_up(&row.cells)).then_some(0)),
    };
    let mut start = header.map_or(0, |at| at + 1);
    let has_values = usual.iter().any(Option::is_some);
    let has_times = usual.contains(&Some(Class::Time));
    let is_note = |at: usize| {
        let count = |texts: &[&str]| {
            rows[at].cells.iter().filter(|cell| texts.contains(&&*cell::text(cell))).count()
        };
        let has_no_units = count(&["", "-", "--", "–", "—"]) == rows[at].cells.len();
        is_comment(&rows[at].cells)
            || match tally(at) {
                (_, _, Some(true)) => false,
                (0, clashes, _) => clashes > 0 || header.is_none() || has_times || has_no_units,
                // The unit of a ratio is written 1.
                (fits, clashes, _) => clashes >= fits && fits == count(&["1"]),
            }
    };
    while start < body && has_values && is_note(start) {
        start += 1;
    }
    (header, start)
}

/// Whether a row is 0, 1, 2 and so on, which is how pandas names columns that have no names.
fn counts_up(cells: &ByteRecord) -> bool {
    let names = cells.iter().skip_while(|cell| cell.is_empty());
    cells.len() > 2 && names.enumerate().all(|(at, cell)| cell == at.to_string().as_bytes())
}

/// A profile for each column, with a name that no other has.
fn name_columns(header: Option<&ByteRecord>, data: &[Row]) -> Vec<Profile> {
    let mut widths: Vec<usize> = data.iter().map(|row| row.cells.len()).collect();
    widths.sort_unstable();
    let width = header.map_or(widths[widths.len() * 9 / 10], ByteRecord::len);
    let mut taken = std::collections::HashMap::<String, usize>::new();
    let profile = |at: usize| {
        let given = cell::text(header.and_then(|cells| cells.get(at)).unwrap_or_default());
        let given = given.strip_prefix("# ").unwrap_or(&given);
        let given = given.split_whitespace().collect::<Vec<_>>().join(" ");
        let named = !given.is_empty();
        let mut name = if named { given } else { format!("column{}", at + 1) };
        while let count @ 2.. = *taken.entry(name.clone()).and_modify(|n| *n += 1).or_insert(1) {
            name = format!("{name} ({count})");
        }
        Profile { name, named, ..Profile::default() }
    };
    (0..width).map(profile).collect()
}
