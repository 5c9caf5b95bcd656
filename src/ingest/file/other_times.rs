//! Further columns of times: the same time again, or the times of some of the tags.

use std::cmp::Ordering;
use std::ops::Range;

use super::cell;
use super::survey::Survey;
use super::time_columns::{CALENDAR, names_only_time};
use super::times::{Form, SERIALS, TimeReader};
use crate::engine::Time;
use crate::ingest::text::words::Words;
use crate::ingest::text::{number, stamp};

/// The numbers that each part of the [`CALENDAR`] may hold.
const CALENDAR_RANGES: [Range<f64>; 6] =
    [1900.0..2200.0, 0.0..13.0, 0.0..32.0, 0.0..25.0, 0.0..60.0, 0.0..61.0];
/// First or last words in the name of a time at which a row's work was over.
const ENDS: &[&str] = &["end", "ended", "ende", "stop", "stopped", "finish", "finished"];

/// Whether a column of numbers gives the time again, or a part of it. `times` are the first rows'.
pub(super) fn repeats_time(
    survey: &Survey,
    at: usize,
    reader: &TimeReader,
    times: &[Option<Time>],
) -> bool {
    let column = &survey.columns[at];
    let name = Words::of(&column.name);
    let first = Words::of(&survey.columns[reader.columns[0]].name);
    let is_namesake = column.named && name.unnumbered() == first.unnumbered();
    let moves = column.time.rises + column.time.falls > 0;
    if (is_namesake || names_only_time(&name)) && column.time.is_ordered() && moves {
        // What has elapsed may be a cycle or a filter's life.
        return is_namesake || !name.has(&["elapsed"]) || keeps_pace(survey, at, times);
    }
    if matches!(reader.form, Form::Elapsed(_) | Form::Clock) || !column.is_numeric() {
        return false;
    }
    let parts = CALENDAR.into_iter().zip(CALENDAR_RANGES);
    let mut parts =
        parts.chain([(&["weekday", "dayofweek"][..], 0.0..8.0), (&["dayofyear"][..], 0.0..367.0)]);
    if column.fractions == 0
        && parts.any(|(names, range)| name.is(names) && column.time.lies_in(range))
    {
        return true;
    }
    // Zones differ by up to 14 hours.
    let agrees = |(row, time): (&csv::ByteRecord, &Option<Time>)| {
        let number = number::scalar(&cell::text(row.get(at)?))?;
        let days = Time::from_micros(((number - SERIALS.start) * 86_400e6) as i64);
        let own = stamp::epoch(number).unwrap_or(days);
        Some(own.seconds_since((*time)?))
    };
    let mut offsets = survey.sample.iter().zip(times).filter_map(agrees);
    let Some(first) = offsets.next().filter(|offset| offset.abs() < 15.0 * 3600.0) else {
        return false;
    };
    moves && offsets.all(|offset| (offset - first).abs() <= 3700.0)
}

/// Whether a column runs in proportion to the time, to within a second and 1% of the span.
fn keeps_pace(survey: &Survey, at: usize, times: &[Option<Time>]) -> bool {
    let rows = survey.timed_numbers(at, times);
    let &[(start, first), .., (end, last)] = &rows[..] else { return false };
    let span = end.seconds_since(start);
    rows.iter().all(|&(time, number)| {
        let seconds = span * (number - first) / (last - first);
        (seconds - time.seconds_since(start)).abs() <= 1.0 + 0.01 * span.abs()
    })
}

/// For each of the columns `features` its own column of times, if the table is made of equal groups
/// that each have one. `others` are the columns of times beside that of `reader`.
pub(super) fn own_times(
    survey: &Survey,
    reader: &TimeReader,
    others: &[usize],
    features: &[usize],
) -> Option<Vec<usize>> {
    let &[first] = &reader.places()[..] else { return None };
    let runs_on = |&at: &usize| {
        let times: Vec<Time> =
            reader.for_column(at).of_rows(&survey.sample).into_iter().flatten().collect();
        let steps = |way| times.windows(2).filter(|pair| pair[1].cmp(&pair[0]) == way).count();
        2 * steps(Ordering::Greater).max(steps(Ordering::Less)) >= survey.texts(at).count().max(1)
    };
    let mut times: Vec<usize> = others.iter().copied().filter(runs_on).chain([first]).collect();
    times.sort_unstable();
    let is_end = |&at: &usize| {
        let name = Words::of(&survey.columns[at].name);
        name.begins_in(ENDS) || name.ends_in(ENDS)
    };
    if times.iter().any(is_end) {
        return None;
    }
    // A group's times stand before its values in every group, or after them.
    let stand_before = usize::from(times[0] < *features.first()?);
    let own =
        |&at: &usize| times.get(times.partition_point(|&time| time < at) - stand_before).copied();
    let own: Vec<usize> = features.iter().map(own).collect::<Option<_>>()?;
    let sizes: Vec<usize> = own.chunk_by(|a, b| a == b).map(<[usize]>::len).collect();
    (sizes.len() > 1 && sizes.len() == times.len() && sizes.iter().all(|&size| size == sizes[0]))
        .then_some(own)
}
