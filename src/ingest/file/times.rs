//! Which columns hold the time, and how they write it.

use csv::ByteRecord;
use jiff::tz::TimeZone;

use super::cell::{self, NumberFormat};
use super::survey::{Example, Profile};
use super::{DateOrder, FileOptions, Problem, refuse};
use crate::engine::Time;
use crate::ingest::settings::parse_zone;
use crate::ingest::text::stamp::{self, DAY, Stamp};
use crate::ingest::text::words::Words;

const ORDERS: [DateOrder; 3] = [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd];
/// A spreadsheet's count of days at the start of 1970, and at that of 2080.
const SERIALS: std::ops::Range<f64> = 25_569.0..65_746.0;
/// Seconds in the units that a column of elapsed time may name.
const UNITS: &[(&[&str], f64)] = &[
    (&["s", "sec", "secs", "seconds"], 1.0),
    (&["ms", "msec", "millis", "milliseconds"], 1e-3),
    (&["us", "µs", "microseconds"], 1e-6),
    (&["min", "minutes"], 60.0),
    (&["h", "hours"], 3600.0),
];

pub(super) fn is_time_name(name: &Words) -> bool {
    name.has(&[
        "time",
        "timestamp",
        "datetime",
        "date",
        "ts",
        "tst",
        "epoch",
        "unix",
        "elapsed",
        "zeit",
        "datum",
        "uhrzeit",
        "zeitstempel",
        "fecha",
        "hora",
        "heure",
        "horodatage",
        "时间",
    ])
}

/// The signs that a column holds times.
#[derive(Debug, Default)]
pub(super) struct TimeProfile {
    /// Cells that are written as a date or a time of day.
    pub cells: usize,
    /// Dates that each of [`ORDERS`] can read.
    dates: [usize; 3],
    /// A date that reads differently by order.
    ambiguous: Option<Example>,
    /// Whether a date such as `1/1/2024` was seen, which hides its order.
    hides_order: bool,
    /// Dates with a time of day.
    timed: usize,
    clocks: usize,
    /// Numbers such as 20240131.
    compact: usize,
    rises: usize,
    falls: usize,
    last: Option<f64>,
    range: Option<(f64, f64)>,
}

impl TimeProfile {
    pub fn add_text(&mut self, text: &str, example: impl FnOnce() -> Example) {
        let stamps = ORDERS.map(|order| Stamp::parse(text, Some(order)));
        let mut read = stamps.iter().flatten();
        self.cells += 1;
        self.clocks += usize::from(stamp::time_of_day(text).is_some());
        self.dates.iter_mut().zip(stamps).for_each(|(n, stamp)| *n += usize::from(stamp.is_some()));
        if let Some(first) = read.next() {
            self.timed += usize::from(first.timed);
            if read.any(|other| other != first) {
                self.ambiguous.get_or_insert_with(example);
            } else {
                self.hides_order = self.hides_order || has_day_like_month(text);
            }
        }
    }

    pub fn add_number(&mut self, value: f64, text: &str) {
        let compact =
            [8, 12, 14].contains(&text.len()) && ["19", "20"].iter().any(|c| text.starts_with(c));
        self.compact += usize::from(compact && Stamp::parse(text, None).is_some());
        self.rises += usize::from(self.last.is_some_and(|last| value > last));
        self.falls += usize::from(self.last.is_some_and(|last| value < last));
        self.last = Some(value);
        self.range = Some(self.range.map_or((value, value), |(a, b)| (a.min(value), b.max(value))));
    }

    /// The order that reads the most dates, or a date that leaves it open.
    pub fn order(&self) -> Result<DateOrder, &Example> {
        let [dmy, mdy, ymd] = self.dates;
        let most = dmy.max(mdy).max(ymd);
        let first = ORDERS[self.dates.iter().position(|&count| count == most).unwrap_or(0)];
        let Some(example) = self.ambiguous.as_ref().filter(|_| !self.is_clock()) else {
            return Ok(first);
        };
        // Nobody writes the month first with dots, and a short year comes first only with dashes.
        let date = example.text.split(' ').next().unwrap_or_default();
        let rivals =
            [dmy == most, mdy == most && !date.contains('.'), ymd == most && date.contains('-')];
        if rivals.iter().filter(|&&rival| rival).count() > 1 { Err(example) } else { Ok(first) }
    }

    /// Whether further rows are needed to tell the order of day and month.
    pub fn is_order_open(&self) -> bool {
        let [dmy, mdy, _] = self.dates;
        self.order().is_err() || self.hides_order && self.ambiguous.is_none() && dmy == mdy
    }

    fn is_clock(&self) -> bool {
        self.dates.iter().all(|&dates| self.clocks > dates)
    }

    /// Whether its numbers nearly always run one way.
    fn is_ordered(&self) -> bool {
        self.rises.max(self.falls) >= 9 * self.rises.min(self.falls)
    }

    fn lies_in(&self, range: std::ops::Range<f64>) -> bool {
        self.range.is_some_and(|(low, high)| range.contains(&low) && range.contains(&high))
    }
}

/// Whether a date starts with the same number twice, as `1/1/2024` and `05-05-2024` do.
fn has_day_like_month(text: &str) -> bool {
    text.split(' ').any(|word| {
        let mut fields = word.split(['/', '-']).map(str::parse::<u8>);
        matches!((fields.next(), fields.next()), (Some(Ok(a)), Some(Ok(b))) if a == b)
    })
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Form {
    /// Dates, with their times in the same column or the next.
    Dates(DateOrder),
    /// Times of day, which start a new day when they fall back.
    Clock,
    /// A count since 1970.
    Epoch,
    /// A spreadsheet's count of days.
    Serial,
    /// Time since some start, in so many seconds.
    Elapsed(f64),
}

/// Reads each row's time.
#[derive(Debug, Clone)]
pub(super) struct TimeReader {
    pub columns: Vec<usize>,
    form: Form,
    numbers: NumberFormat,
    zone: TimeZone,
    previous: Option<Time>,
    joined: String,
}

impl TimeReader {
    /// Finds the time among the `usable` columns, unless it is in those `chosen`.
    pub fn find(
        columns: &[Profile],
        usable: &[bool],
        chosen: Vec<usize>,
        options: &FileOptions,
        format: impl Fn(usize) -> NumberFormat,
    ) -> Result<Option<Self>, Problem> {
        let places = if chosen.is_empty() { guess(columns, usable) } else { chosen };
        let Some(&first) = places.first() else { return Ok(None) };
        let (Profile { name, time, numbers, .. }, words) =
            (&columns[first], Words::of(&columns[first].name));
        let unit = UNITS.iter().find(|(names, _)| words.ends_in(names));
        let form = if is_written(&columns[first]) && time.is_clock() {
            Form::Clock
        } else if is_written(&columns[first]) || places.len() > 2 || 2 * time.compact > *numbers {
            Form::Dates(match (options.date_order, time.order()) {
                (Some(order), _) | (None, Ok(order)) => order,
                (None, Err(Example { line, text })) => refuse!(
                    "the date {text:?} on line {line} can be read in more than one way, and no \
                     other row settles it: set --date-order to dmy, mdy or ymd"
                ),
            })
        } else if !columns[first].is_numeric() {
            let cell = columns[first].word.as_ref();
            let cell = cell
                .map_or("nothing".into(), |cell| format!("{:?} on line {}", cell.text, cell.line));
            refuse!(
                "the column {name:?} holds {cell}, which is not read as a time: write times like \
                 2024-01-31 13:05:00, name another column with --time-column, or --ignore this one"
            );
        } else if time.range.is_some_and(|(_, high)| high >= 5e8) {
            Form::Epoch
        } else if time.lies_in(SERIALS) && unit.is_none() && !words.has(&["elapsed"]) {
            Form::Serial
        } else {
            Form::Elapsed(unit.map_or(1.0, |&(_, seconds)| seconds))
        };
        let zone = options.time_zone.clone().or_else(|| zone_in(name)).unwrap_or(TimeZone::UTC);
        Ok(Some(Self {
            columns: places,
            form,
            numbers: format(first),
            zone,
            previous: None,
            joined: String::new(),
        }))
    }

    /// Whether a row's time depends on all the rows before it.
    pub fn is_sequential(&self) -> bool {
        self.form == Form::Clock
    }

    /// How the times are taken, for the report.
    pub fn describe(&self) -> String {
        match self.form {
            Form::Dates(_) => String::new(),
            Form::Clock => ", as times of day from 1 January 1970".into(),
            Form::Epoch => ", as a count since 1970".into(),
            Form::Serial => ", as a spreadsheet's count of days".into(),
            Form::Elapsed(seconds) => format!(", as elapsed time in units of {seconds} s"),
        }
    }

    #[inline]
    pub fn read(&mut self, cells: &ByteRecord) -> Option<Time> {
        let first = cells.get(self.columns[0])?;
        let number = || self.numbers.read(first).filter(|number| !number.is_nan());
        let stamp = match self.form {
            Form::Epoch => return stamp::epoch(number()?),
            Form::Elapsed(unit) => {
                return Some(Time::from_micros((number()? * unit * 1e6).round() as i64));
            }
            Form::Clock => {
                let clock = stamp::time_of_day(&cell::text(first))?;
                let days = self
                    .previous
                    .map_or(0, |last| (last.micros() - clock + DAY / 2).div_euclid(DAY));
                return Some(*self.previous.insert(Time::from_micros(days * DAY + clock)));
            }
            Form::Serial => {
                let clock = self
                    .columns
                    .get(1)
                    .and_then(|&at| stamp::time_of_day(&cell::text(cells.get(at)?)));
                let millis = ((number()? - SERIALS.start) * 86_400e3).round();
                Stamp::on_wall(((millis * 1e3) as i64).saturating_add(clock.unwrap_or(0)))
            }
            Form::Dates(order) if self.columns.len() == 1 => {
                Stamp::parse(&cell::text(first), Some(order))?
            }
            Form::Dates(order) => {
                self.joined.clear();
                for &at in &self.columns {
                    self.joined.push_str(&cell::text(cells.get(at)?));
                    self.joined.push(' ');
                }
                Stamp::parse(&self.joined, Some(order))?
            }
        };
        self.previous = Some(stamp.in_zone(&self.zone, self.previous));
        self.previous
    }
}

/// The offset in a column's name, such as `Time (UTC+01:00)`.
fn zone_in(name: &str) -> Option<TimeZone> {
    let (_, rest) = name.split_once("UTC").or_else(|| name.split_once("GMT"))?;
    parse_zone(rest.trim_matches([' ', ')', ']'])).ok()
}

/// Whether a column mostly holds dates or times of day.
pub(super) fn is_written(column: &Profile) -> bool {
    2 * column.time.cells > column.filled()
}

/// The columns that together give the time: none, one, a date and a time, or year, month and so on.
fn guess(columns: &[Profile], usable: &[bool]) -> Vec<usize> {
    let names: Vec<Words> = columns.iter().map(|column| Words::of(&column.name)).collect();
    let find = |wanted: &dyn Fn(&Profile, &Words) -> bool| {
        (0..columns.len()).find(|&at| usable[at] && wanted(&columns[at], &names[at]))
    };
    let is_date = |column: &Profile| is_written(column) && !column.time.is_clock();
    let is_count = |column: &Profile, name: &Words| {
        // "Cycle time" and "run time" are measurements.
        let only_time = name.is(&["time", "timestamp", "datetime", "date", "ts", "zeit", "datum"])
            || name.has(&["timestamp", "elapsed", "epoch"])
            || UNITS.iter().flat_map(|(units, _)| *units).any(|unit| {
                ["time", "t", "zeit"].iter().any(|word| name.is(&[&format!("{word}{unit}")]))
            });
        let since_1970 = column.time.lies_in(5e8..4e9) || column.time.lies_in(5e11..4e18);
        let steady = column.time.falls == 0 && column.time.rises + 1 == column.numbers;
        column.is_numeric()
            && (only_time && column.time.is_ordered()
                || is_time_name(name) && (since_1970 || 2 * column.time.compact > column.numbers)
                || only_time && column.time.lies_in(SERIALS)
                || column.name == "t" && steady
                || !column.named && since_1970 && steady)
    };
    let clock = find(&|column, _| is_written(column) && column.time.is_clock());
    let date = find(&|column, name| is_date(column) && column.time.timed > 0 && is_time_name(name))
        .or_else(|| find(&|column, _| is_date(column) && column.time.timed > 0))
        .or_else(|| find(&|column, _| is_date(column)).filter(|_| clock.is_some()))
        .or_else(|| find(&is_count))
        .or_else(|| find(&|column, _| is_date(column)));
    if let Some(date) = date {
        let time = &columns[date].time;
        let lacks_clock =
            time.timed == 0 && columns[date].fractions == 0 && !time.lies_in(5e8..4e18);
        return [date].into_iter().chain(clock.filter(|_| lacks_clock)).collect();
    }
    let parts = ["year", "month", "day", "hour", "minute", "second"].into_iter();
    let parts: Vec<usize> =
        parts.map_while(|part| find(&|c, name| name.is(&[part]) && c.is_numeric())).collect();
    if parts.len() > 2 {
        return parts;
    }
    // A column that says it is the time, and is not read as one, should not pass in silence.
    let unread =
        || find(&|c, name| name.is(&["time", "timestamp", "datetime"]) && c.words > c.numbers);
    clock.or_else(unread).into_iter().collect()
}
