//! Which columns hold the time, and how they write it.

use jiff::tz::TimeZone;

use super::cell::{self, NumberFormat};
use super::options::FileOptions;
use super::problem::{Problem, refuse};
use super::profile::{Example, Profile, is_time_name};
use super::survey::Survey;
use super::times::{Form, SERIALS, TimeReader};
use crate::engine::Time;
use crate::ingest::settings::parse_zone;
use crate::ingest::text::number;
use crate::ingest::text::stamp::{self, DateOrder, Stamp};
use crate::ingest::text::words::Words;

/// Seconds in the units that a column of elapsed time may name.
const UNITS: &[(&[&str], f64)] = &[
    (&["s", "sec", "secs", "second", "seconds"], 1.0),
    (&["ms", "msec", "millis", "milliseconds"], 1e-3),
    (&["us", "µs", "microseconds"], 1e-6),
    (&["min", "minutes"], 60.0),
    (&["h", "hours"], 3600.0),
];
/// Names of a column of parts of a second, and the microseconds in each.
const FRACTIONS: &[(&[&str], f64)] = &[
    (&["ms", "msec", "msecs", "milli", "millis", "millitm", "millisecond", "milliseconds"], 1e3),
    (&["usec", "micros", "microsecond", "microseconds"], 1.0),
    (&["ns", "nsec", "nanos", "nanosec", "nanosecond", "nanoseconds"], 1e-3),
    (&["sec", "subsec", "fraction"], 1e6),
];
/// Those of them that a measurement, such as a duration, may have too.
const PERHAPS_FRACTIONS: &[&str] = &["ms", "ns", "sec", "fraction"];
/// Names of a column of numbers that is surely the time. "Cycle time" and "run time" are measurements.
const ONLY_TIMES: &[&str] = &[
    "time",
    "timestamp",
    "datetime",
    "date",
    "ts",
    "zeit",
    "datum",
    "xvalue",
    "relativetime",
    "reltime",
];
/// Names of a column that is the time if it runs through recent years. A meter's total may do so too.
const PERHAPS_TIMES: &[&str] =
    &["t", "dt", "tm", "at", "when", "moment", "clock", "logged", "recorded", "created", "updated"];
/// Names of the parts of a time, from the year down.
pub(super) const CALENDAR: [&[&str]; 6] = [
    &["year", "jahr"],
    &["month", "monat"],
    &["day", "tag"],
    &["hour", "stunde"],
    &["minute"],
    &["second", "sekunde"],
];

/// Finds the time among the `usable` columns, unless it is in those `chosen`.
pub(super) fn find(
    survey: &Survey,
    usable: &[bool],
    chosen: Vec<usize>,
    options: &FileOptions,
    format: impl Fn(usize) -> NumberFormat,
) -> Result<Option<TimeReader>, Problem> {
    let columns = &survey.columns;
    let stated_unit = stated_unit(survey);
    let mut places = if chosen.is_empty() { guess(columns, usable) } else { chosen };
    if places.is_empty() && usable[0] && stated_unit.is_some() {
        places.push(0);
    }
    let Some(&first) = places.first() else { return Ok(None) };
    let form = match form(&columns[first], places.len(), options)? {
        Form::Elapsed(own) => Form::Elapsed(stated_unit.filter(|_| first == 0).unwrap_or(own)),
        form => form,
    };
    let zone = options.time_zone.clone().or_else(|| zone_in(&columns[first].name));
    let zone = zone.unwrap_or(TimeZone::UTC);
    let mut reader = TimeReader::new(places, form, format(first), zone.clone());
    reader.is_packed = matches!(reader.columns[..], [_, clock] if is_packed_clock(&columns[clock]));
    if let Form::Elapsed(_) | Form::Clock = form {
        reader.origin = stated_start(survey, form, options).map(|start| start.in_zone(&zone, None));
    }
    let times = reader.of_rows(&survey.sample);
    if times.iter().flatten().all(|time| time.micros() % 1_000_000 == 0) {
        reader.fraction =
            (0..columns.len()).filter(|&at| usable[at] && at != first).find_map(|at| {
                let name = Words::of(&columns[at].name);
                let &(_, micros) = FRACTIONS.iter().find(|(names, _)| name.is(names))?;
                let agrees = !name.is(PERHAPS_FRACTIONS) || divides_seconds(survey, at, &times);
                (agrees && columns[at].time.lies_in(0.0..1e6 / micros)).then_some((at, micros))
            });
    }
    Ok(Some(reader))
}

/// How `column` writes a time that has so many `parts`.
fn form(column: &Profile, parts: usize, options: &FileOptions) -> Result<Form, Problem> {
    let Profile { name, time, numbers, .. } = column;
    let words = Words::of(name);
    let unit = unit_in(&words);
    Ok(if column.is_written_time() && time.is_clock() {
        Form::Clock
    } else if column.is_written_time() || parts > 2 || 2 * time.compact > *numbers {
        Form::Dates(match (options.date_order, time.order()) {
            (Some(order), _) | (None, Ok(order)) => order,
            (None, Err(Example { line, text })) => refuse!(
                "the date {text:?} on line {line} can be read in more than one way, and no other \
                 row settles it: set --date-order to dmy, mdy or ymd"
            ),
        })
    } else if !column.is_numeric() {
        let cell = column.word.as_ref();
        let cell =
            cell.map_or("nothing".into(), |cell| format!("{:?} on line {}", cell.text, cell.line));
        refuse!(
            "the column {name:?} holds {cell}, which is not read as a time: write times like \
             2024-01-31 13:05:00, name another column with --time-column, or --ignore this one"
        );
    } else if time.range.is_some_and(|(_, high)| high >= 5e8) {
        Form::Epoch
    } else if time.lies_in(SERIALS) && unit.is_none() && !words.has(&["elapsed"]) {
        Form::Serial
    } else {
        Form::Elapsed(unit.unwrap_or(1.0))
    })
}

fn unit_in(name: &Words) -> Option<f64> {
    UNITS.iter().find(|(names, _)| name.ends_in(names)).map(|&(_, seconds)| seconds)
}

/// The offset in a column's name, such as `Time (UTC+01:00)`.
fn zone_in(name: &str) -> Option<TimeZone> {
    let (_, rest) = name.split_once("UTC").or_else(|| name.split_once("GMT"))?;
    parse_zone(rest.trim_matches([' ', ')', ']'])).ok()
}

/// The unit of a first column that rises by what a note such as `SampleTime[ms];10` states.
fn stated_unit(survey: &Survey) -> Option<f64> {
    let step = survey.columns[0].even_step()?;
    survey.notes.iter().find_map(|note| {
        let stated = number::scalar(&cell::text(note.get(1)?))?;
        unit_in(&Words::of(&cell::text(&note[0]))).filter(|_| (stated - step).abs() < 1e-6 * step)
    })
}

/// When the recording began, by the notes above it; for times of day, the start of that day.
fn stated_start(survey: &Survey, form: Form, options: &FileOptions) -> Option<Stamp> {
    let mut texts = Vec::new();
    for note in &survey.notes {
        let first = cell::text(&note[0]);
        let (key, rest) = first.split_once(": ").unwrap_or((&first, ""));
        let key = Words::of(key);
        if key.is(ONLY_TIMES) || key.has(&["start", "starttime", "started", "begin", "trigger"]) {
            texts.push(rest.to_owned());
            texts.extend(note.iter().skip(1).map(|cell| cell::text(cell).into_owned()));
        }
    }
    let (date, order) = texts.iter().find_map(|text| {
        let dotted = text.split(' ').next()?.matches('.').count() == 2;
        let read = [DateOrder::Dmy, DateOrder::Mdy]
            .map(|order| Stamp::parse(text, Some(order)).map(|_| order));
        let order = options.date_order.or(match read {
            [Some(_), Some(_)] if !dotted => None,
            [day_first, month_first] => day_first.or(month_first),
        });
        let is_date =
            number::exact(text.as_bytes()).is_none() && Stamp::parse(text, order).is_some();
        is_date.then_some((text, order))
    })?;
    let start = Stamp::parse(date, order)?;
    match texts.iter().find(|text| stamp::time_of_day(text).is_some() && *text != date) {
        _ if form == Form::Clock => Some(start.midnight()),
        Some(clock) if !start.timed => Stamp::parse(&format!("{date} {clock}"), order),
        _ => Some(start),
    }
}

/// Whether a column of numbers with this name can be nothing but a time.
pub(super) fn names_only_time(name: &Words) -> bool {
    let mut units = UNITS.iter().map(|(units, _)| *units);
    name.is(ONLY_TIMES)
        || name.has(&["timestamp", "elapsed", "epoch"])
        || units.any(|units| name.is_compound(&["time", "t", "zeit"], units))
}

/// The columns that together give the time: none, one, a date and a time, or year, month and so on.
fn guess(columns: &[Profile], usable: &[bool]) -> Vec<usize> {
    let names: Vec<Words> = columns.iter().map(|column| Words::of(&column.name)).collect();
    let find = |wanted: &dyn Fn(&Profile, &Words) -> bool| {
        (0..columns.len()).find(|&at| usable[at] && wanted(&columns[at], &names[at]))
    };
    let is_date = |column: &Profile| column.is_written_time() && !column.time.is_clock();
    // A first column may be named by its unit alone, though `hours` is more often a meter.
    let starts_with_unit =
        names[0].is(&["sec", "secs", "second", "seconds", "ms", "msec", "millis"]);
    let is_count = |column: &Profile, name: &Words| {
        let only_time = names_only_time(name);
        let since_1970 = column.time.lies_in(5e8..4e9) || column.time.lies_in(5e11..4e18);
        let steady = column.time.falls == 0 && column.time.rises + 1 == column.numbers;
        column.is_numeric()
            && (only_time && column.time.is_ordered()
                || is_time_name(name) && (since_1970 || 2 * column.time.compact > column.numbers)
                || only_time && column.time.lies_in(SERIALS)
                || (column.name == "t" || starts_with_unit && column.name == columns[0].name)
                    && steady
                || !column.named && since_1970 && steady)
    };
    let clock = find(&|column, _| column.is_written_time() && column.time.is_clock());
    let date = find(&|column, name| is_date(column) && column.time.timed > 0 && is_time_name(name))
        .or_else(|| find(&|column, _| is_date(column) && column.time.timed > 0))
        .or_else(|| find(&|column, _| is_date(column)).filter(|_| clock.is_some()))
        .or_else(|| find(&is_count))
        .or_else(|| find(&|column, _| is_date(column)));
    let part = |part: &[&str]| find(&|column, name| name.is(part) && column.is_numeric());
    if let Some(date) = date {
        let column @ Profile { time, .. } = &columns[date];
        let mut places = vec![date];
        if time.timed == 0 && column.fractions == 0 && !time.lies_in(5e8..4e18) {
            places.extend(clock);
            if clock.is_none() && (column.is_written_time() || time.compact > 0) {
                let packed = find(&|column, name| name.is(&["time"]) && is_packed_clock(column));
                let hours = CALENDAR[3..].iter().map_while(|names| part(names));
                let hours = hours.take_while(|&at| columns[at].time.lies_in(0.0..61.0));
                places.extend(packed.map_or_else(|| hours.collect(), |at| vec![at]));
            }
        }
        return places;
    }
    let parts: Vec<usize> = CALENDAR.into_iter().map_while(part).collect();
    if parts.len() > 2 {
        return parts;
    }
    let is_recent = |Profile { time, .. }: &Profile, name: &Words| {
        let in_years = |scale: f64| time.lies_in(1.2e9 * scale..2.2e9 * scale);
        name.ends_in(PERHAPS_TIMES)
            && time.rises > 0
            && time.is_ordered()
            && [1.0, 1e3, 1e6, 1e9].into_iter().any(in_years)
    };
    clock.or_else(|| find(&is_recent)).or_else(|| find(&is_unread_time)).into_iter().collect()
}

/// Whether a column holds times of day as numbers, with 80530 for 08:05:30.
fn is_packed_clock(column: &Profile) -> bool {
    column.fractions == 0
        && column.time.lies_in(0.0..240_000.0)
        && !column.time.lies_in(0.0..2401.0)
}

/// Whether a column seems to be the time and is not read as one, which should not pass in silence.
fn is_unread_time(column: &Profile, name: &Words) -> bool {
    let Some(Example { text, .. }) = column.word.as_ref().filter(|_| column.words > column.numbers)
    else {
        return false;
    };
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    let has_clock = text
        .as_bytes()
        .windows(4)
        .any(|w| matches!(w, [b'0'..=b'9', b':', b'0'..=b'5', b'0'..=b'9']));
    name.is(&["time", "timestamp", "datetime"])
        || column.varies_words
            && (is_time_name(name) && digits >= 4 || has_clock && digits >= 8 && text.len() < 50)
}

/// Whether a column behaves as a part of a second: it puts in order the rows that share their
/// `times`, or it never changes.
fn divides_seconds(survey: &Survey, at: usize, times: &[Option<Time>]) -> bool {
    let rows = survey.timed_numbers(at, times);
    let shared = || rows.windows(2).filter(|pair| pair[0].0 == pair[1].0);
    let rises = shared().filter(|pair| pair[1].1 > pair[0].1).count();
    let falls = shared().filter(|pair| pair[1].1 < pair[0].1).count();
    let whole = &survey.columns[at].time;
    whole.rises + whole.falls == 0
        || shared().next().is_some() && rises.max(falls) >= 9 * rises.min(falls)
}
