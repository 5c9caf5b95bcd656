//! What each column of a table is used for, and the reading of a row by that.

use csv::ByteRecord;

use super::cell::{self, NumberFormat};
use super::roles::{self, Free, matches_any};
use super::survey::{self, Example, Profile, Survey};
use super::times::{self, TimeReader};
use super::{Decimal, FileOptions, Problem, Report, refuse};
use crate::engine::Time;
use crate::ingest::text::number;
use crate::ingest::text::words::{Words, among, names_state};

/// A column that is read.
#[derive(Debug, Clone)]
pub(super) struct Field {
    pub at: usize,
    pub name: String,
    /// `None` for text.
    pub numbers: Option<NumberFormat>,
}

/// The columns of a table with a row for each sample.
#[derive(Debug, Clone)]
pub(super) struct Long {
    pub tag: usize,
    pub value: Field,
    /// The column of quality, and whether zero is good in it.
    pub quality: Option<(usize, bool)>,
}

#[derive(Debug, Clone)]
pub(super) struct Layout {
    /// The tags of a wide table, and for batch work its text columns too.
    pub features: Vec<Field>,
    /// The likeliest first.
    pub labels: Vec<Field>,
    pub time: Option<TimeReader>,
    pub asset: Option<usize>,
    pub long: Option<Long>,
    pub report: Report,
    width: usize,
    first_name: String,
    missing: Vec<f64>,
}

/// Who reads the table.
#[derive(Debug, Clone, Copy)]
pub(super) enum Purpose<'a> {
    /// Numbers over time, with states, and the text of these columns too, as values that stand for it.
    Stream(&'a [String]),
    /// Numbers and categories, with these columns as categories, and times if they can be had.
    Batch(&'a [&'a str]),
}

/// What a row turned out to be.
pub(super) enum Row {
    /// Data, at this time if it has one that can be read.
    Data(Option<Time>),
    /// Nothing but separators.
    Blank,
    /// Cells that do not line up with the header.
    Misaligned,
    /// A note, a total or the header again.
    Other,
}

impl Layout {
    pub fn new(
        survey: &Survey,
        options: &FileOptions,
        purpose: Purpose<'_>,
    ) -> Result<Self, Problem> {
        let columns = &survey.columns;
        let mut free = Free::new(columns, options);
        let mut report = Report::default();
        if survey.skipped > 0 {
            report
                .notes
                .push(format!("Rows above the data that are not the header: {}", survey.skipped));
        }
        let overfull = survey.sample.iter().filter(|row| overflows(row, columns.len())).count();
        if 2 * overfull > survey.sample.len() {
            refuse!(
                "its rows have more cells than the header's {}: is the separator also the decimal \
                 mark, or does a column lack its name?",
                columns.len()
            );
        }
        let format = |at: usize| NumberFormat {
            mark: decimal_mark(survey, at, options),
            unit: columns[at].unit.clone(),
        };
        let field = |at: usize| {
            let Profile { name, ambiguous, .. } = &columns[at];
            let is_text = matches!(purpose, Purpose::Batch(text) if text.contains(&name.as_str()));
            let numeric = !is_text && (columns[at].is_numeric() || columns[at].filled() == 0);
            let numbers = numeric.then(|| format(at));
            if let (Some(Example { line, text }), Some(NumberFormat { mark: None, .. })) =
                (ambiguous, &numbers)
                && survey.dialect.delimiter != b';'
            {
                refuse!(
                    "{text:?} in the column {name:?} on line {line} may be a fraction or over a \
                     thousand: set --decimal to comma or point"
                );
            }
            Ok(Field { at, name: name.clone(), numbers })
        };

        let chosen = options.time_column.iter().map(|name| free.take_named(name));
        let chosen = chosen.collect::<Result<_, _>>()?;
        let time = match TimeReader::find(columns, &free.usable, chosen, options, format) {
            Err(problem)
                if matches!(purpose, Purpose::Batch(_)) && options.time_column.is_empty() =>
            {
                report.notes.push(format!("No times, since {problem}"));
                None
            }
            found => found?,
        };
        if let Some(time) = &time {
            time.columns.iter().for_each(|&at| free.usable[at] = false);
            let names: Vec<_> = time.columns.iter().map(|&at| &*columns[at].name).collect();
            report.notes.push(format!("Time: {}{}", names.join(" and "), time.describe()));
        }

        let mut labels: Vec<usize> = free.take_flag(&options.label_column)?.into_iter().collect();
        for rank in 0..3 {
            labels.extend(std::iter::from_fn(|| {
                free.take_guess(|c| roles::label_rank(c) == Some(rank))
            }));
        }
        report.left_out.extend(labels.iter().map(|&at| (columns[at].name.clone(), "a label")));

        let asset = free.take_flag(&options.asset_column)?;
        let (tag, value) =
            (free.take_flag(&options.tag_column)?, free.take_flag(&options.value_column)?);
        let asset = asset.or_else(|| free.take_guess(roles::names_assets));
        let long = match free.take_long(survey, time.as_ref(), tag, value)? {
            Some((tag, value)) => {
                let [tags, values] = [tag, value].map(|at| &columns[at].name);
                report
                    .notes
                    .push(format!("A long table, with tags in {tags} and values in {values}"));
                let quality = free.take_guess(|column| Words::of(&column.name).is(roles::QUALITY));
                let quality = quality.map(|at| (at, 2 * columns[at].zeros > columns[at].numbers));
                Some(Long {
                    tag,
                    value: Field { numbers: Some(format(value)), ..field(value)? },
                    quality,
                })
            }
            None => None,
        };
        let asset = asset.or_else(|| {
            let key = [&time.as_ref()?.columns[..], long.as_ref().map(|long| long.tag).as_slice()]
                .concat();
            free.splitting(survey, &key).inspect(|&at| free.usable[at] = false)
        });
        report.notes.extend(asset.map(|at| format!("Asset: {}", columns[at].name)));
        // For batch work a machine's name is a category as well.
        if let (Some(at), Purpose::Batch(_), None, None) =
            (asset, purpose, &options.asset_column, &long)
        {
            free.usable[at] = !columns[at].is_numeric();
        }

        let mut features = Vec::new();
        for (at, column) in columns.iter().enumerate() {
            let asked = matches_any(&options.columns, &column.name);
            let reason = if free.ignored[at] {
                "ignored"
            } else if !free.usable[at] || !column.named && column.filled() == 0 {
                continue;
            } else if long.is_some() || !options.columns.is_empty() && !asked {
                "not asked for"
            } else if column.filled() == 0 && !asked {
                "empty"
            } else if times::is_written(column) {
                "times"
            } else if !asked && roles::is_identifier(column, at, survey.has_header) {
                "an id"
            } else if column.mixes_units && column.words == 0 && column.fractions > 0 {
                "mixed units"
            } else if column.filled() > 0
                && !column.is_numeric()
                && !names_state(&column.name)
                && matches!(purpose, Purpose::Stream(text) if !matches_any(text, &column.name))
            {
                "text"
            } else {
                features.push(field(at)?);
                continue;
            };
            report.left_out.push((column.name.clone(), reason));
        }
        let labels_will_do = !labels.is_empty() && matches!(purpose, Purpose::Batch(_));
        if features.is_empty() && long.is_none() && !labels_will_do {
            refuse!("it has no column of measurements\n{}", report.to_string().trim_end());
        }
        report.used = features.iter().map(|feature| feature.name.clone()).collect();
        Ok(Self {
            features,
            labels: labels.into_iter().map(field).collect::<Result<_, _>>()?,
            time,
            asset,
            long,
            report,
            width: columns.len(),
            first_name: columns[0].name.clone(),
            missing: options.missing.clone(),
        })
    }

    /// Tells what the row on `line` is, and reads its time.
    #[inline]
    pub fn row(&mut self, cells: &ByteRecord, line: u64) -> Row {
        let time = self.time.as_mut().and_then(|time| time.read(cells));
        let plain = time.is_some()
            || self.time.is_none() && cells[0].first().is_some_and(u8::is_ascii_digit);
        if !plain {
            if survey::is_blank(cells) {
                return Row::Blank;
            }
            if self.is_other(cells) {
                self.report.flaw("Rows that are not data", || place(line, &cells[0]));
                return Row::Other;
            }
        }
        if overflows(cells, self.width) {
            self.report.flaw("Rows with more cells than the header", || format!("line {line}"));
            return Row::Misaligned;
        }
        if let (Some(reader), None) = (&self.time, time) {
            let cell = cells.get(reader.columns[0]).unwrap_or_default();
            self.report.flaw("Rows whose time cannot be read", || place(line, cell));
        }
        Row::Data(time)
    }

    fn is_other(&self, cells: &ByteRecord) -> bool {
        let first = cell::text(&cells[0]);
        let words_for_time = self.time.as_ref().is_some_and(|time| {
            let text = cell::text(cells.get(time.columns[0]).unwrap_or_default());
            !cell::is_nothing(&text) && !text.starts_with(|c: char| c.is_ascii_digit())
        });
        words_for_time
            || survey::is_comment(cells)
            || among(
                first.trim_end_matches(':'),
                &["total", "totals", "grand total", "sum", "summe"],
            )
            || first == self.first_name
            || cells.len() == 1 && self.width > 1 && cell::classify(&cells[0]) == cell::Class::Word
    }

    /// A field's number in a row; NaN if it has none.
    #[inline]
    pub fn number(&self, field: &Field, cells: &ByteRecord, line: u64, report: &mut Report) -> f64 {
        let Some(cell) = cells.get(field.at) else { return f64::NAN };
        let Some(format) = &field.numbers else {
            let text = cell::name(cell);
            let value = number::scalar(&text).or_else(|| number::code(&text));
            return value.filter(|_| !cell::is_nothing(&text)).unwrap_or(f64::NAN);
        };
        match format.read(cell) {
            Some(number) if self.missing.contains(&number) => f64::NAN,
            Some(number) => number,
            None => {
                let place = || format!("{}, in {}", place(line, cell), field.name);
                report.flaw("Cells that are no number, taken as missing", place);
                f64::NAN
            }
        }
    }
}

fn place(line: u64, cell: &[u8]) -> String {
    format!("{:?} on line {line}", cell::text(cell).chars().take(40).collect::<String>())
}

#[inline]
fn overflows(cells: &ByteRecord, width: usize) -> bool {
    cells.len() > width && cells.iter().skip(width).any(|cell| !cell.trim_ascii().is_empty())
}

/// The column's own decimal mark, or failing that the other columns'.
fn decimal_mark(survey: &Survey, at: usize, options: &FileOptions) -> Option<Decimal> {
    let vote = |columns: &[Profile]| {
        let numeric = columns.iter().filter(|column| column.is_numeric());
        let (points, commas) =
            numeric.fold((0, 0), |(p, c), column| (p + column.points, c + column.commas));
        (points + commas > 0).then_some(if commas > points {
            Decimal::Comma
        } else {
            Decimal::Point
        })
    };
    let unquoted = survey.dialect.delimiter == b',' && survey.columns[at].ambiguous.is_none();
    (options.decimal)
        .or_else(|| vote(&survey.columns[at..=at]))
        .or_else(|| vote(&survey.columns))
        .or(unquoted.then_some(Decimal::Point))
}
