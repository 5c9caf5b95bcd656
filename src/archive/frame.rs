//! A stretch of one asset's archive, as columns.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use serde::Serialize;

use crate::engine::{Name, Time, is_text};

/// Rows of one asset. A row is one reading, or a summary of several. NaN is a missing value.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Frame {
    /// The time of each row's first reading.
    pub times: Vec<Time>,
    /// How many readings each row stands for.
    pub readings: Vec<u32>,
    /// The highest score among them.
    pub scores: Vec<f32>,
    /// The highest wear among them.
    pub wear: Vec<f32>,
    /// The tags.
    pub series: Vec<Series>,
}

/// One tag of a [`Frame`], with a value for each row in each field.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Series {
    /// The tag's name.
    pub tag: Name,
    /// The reading's value, or the mean of several. Of several texts, it is the highest code.
    pub values: Vec<f64>,
    /// The lowest value.
    pub low: Vec<f64>,
    /// The highest value.
    pub high: Vec<f64>,
    /// What was expected, given the other tags.
    pub expected: Vec<f64>,
    /// How far from that a healthy reading may lie, on either side.
    pub margin: Vec<f32>,
}

impl Series {
    /// A tag of single readings.
    pub(super) fn of_readings(
        tag: Name,
        values: Vec<f64>,
        expected: Vec<f64>,
        margin: Vec<f32>,
    ) -> Self {
        Self { tag, low: values.clone(), high: values.clone(), values, expected, margin }
    }

    /// A tag of single readings, of which nothing was expected.
    pub fn of_values(tag: Name, values: Vec<f64>) -> Self {
        let rows = values.len();
        Self::of_readings(tag, values, vec![f64::NAN; rows], vec![f32::NAN; rows])
    }

    /// The lowest and highest value that were expected in a row; NaN if nothing was.
    pub fn band(&self, row: usize) -> [f64; 2] {
        let (expected, margin) = (self.expected[row], f64::from(self.margin[row]));
        [expected - margin, expected + margin]
    }

    pub(super) fn pad(&mut self, rows: usize) {
        for column in [&mut self.values, &mut self.low, &mut self.high, &mut self.expected] {
            column.resize(rows, f64::NAN);
        }
        self.margin.resize(rows, f32::NAN);
    }
}

impl Frame {
    /// The number of rows.
    pub fn len(&self) -> usize {
        self.times.len()
    }

    /// Whether it has no rows.
    pub fn is_empty(&self) -> bool {
        self.times.is_empty()
    }

    /// One of its tags.
    pub fn series(&self, tag: &str) -> Option<&Series> {
        self.series.iter().find(|series| *series.tag == *tag)
    }

    /// Its rows from the first of these times to the last.
    pub fn within(self, [from, to]: [Time; 2]) -> Self {
        self.partition(|time| (from.micros()..=to.micros()).contains(&time)).0
    }

    /// Adds the rows of `other`, whose tags may differ.
    pub(super) fn append(&mut self, other: Self) {
        if self.is_empty() {
            *self = other;
            return;
        }
        let before = self.len();
        self.times.extend(other.times);
        self.readings.extend(other.readings);
        self.scores.extend(other.scores);
        self.wear.extend(other.wear);
        let mut places: HashMap<Name, usize> =
            self.series.iter().map(|series| series.tag.clone()).zip(0..).collect();
        for new in other.series {
            let place = *places.entry(new.tag.clone()).or_insert_with(|| {
                self.series.push(Series { tag: new.tag, ..Series::default() });
                self.series.len() - 1
            });
            let series = &mut self.series[place];
            series.pad(before);
            series.values.extend(new.values);
            series.low.extend(new.low);
            series.high.extend(new.high);
            series.expected.extend(new.expected);
            series.margin.extend(new.margin);
        }
        self.series.iter_mut().for_each(|series| series.pad(self.times.len()));
    }

    /// A frame of these rows, in this order.
    fn pick(&self, rows: &[usize]) -> Self {
        fn pick<T: Copy>(column: &[T], rows: &[usize]) -> Vec<T> {
            rows.iter().map(|&row| column[row]).collect()
        }
        let series = |series: &Series| Series {
            tag: series.tag.clone(),
            values: pick(&series.values, rows),
            low: pick(&series.low, rows),
            high: pick(&series.high, rows),
            expected: pick(&series.expected, rows),
            margin: pick(&series.margin, rows),
        };
        Self {
            times: pick(&self.times, rows),
            readings: pick(&self.readings, rows),
            scores: pick(&self.scores, rows),
            wear: pick(&self.wear, rows),
            series: self.series.iter().map(series).collect(),
        }
    }

    /// The rows whose time in microseconds `holds` for, and the rest.
    pub(super) fn partition(self, holds: impl Fn(i64) -> bool) -> (Self, Self) {
        let (held, rest): (Vec<usize>, Vec<usize>) =
            (0..self.len()).partition(|&row| holds(self.times[row].micros()));
        match (held.is_empty(), rest.is_empty()) {
            (_, true) => (self, Self::default()),
            (true, _) => (Self::default(), self),
            _ => (self.pick(&held), self.pick(&rest)),
        }
    }

    /// Puts the rows in the order of their times. Of rows with the same time and values, as when
    /// a reading is delivered again, the first is kept.
    pub(super) fn ordered(self) -> Self {
        if self.times.is_sorted_by(|earlier, later| earlier < later) {
            return self;
        }
        let mut order: Vec<usize> = (0..self.len()).collect();
        order.sort_by_key(|&row| self.times[row]);
        let values = |row: usize| -> Vec<_> {
            let bits = |value: f64| (!value.is_nan()).then(|| (value + 0.0).to_bits());
            self.series.iter().map(|series| bits(series.values[row])).collect()
        };
        let mut kept = Vec::with_capacity(order.len());
        for rows in order.chunk_by(|&a, &b| self.times[a] == self.times[b]) {
            let mut seen = HashSet::default();
            kept.extend(rows.iter().filter(|&&row| rows.len() == 1 || seen.insert(values(row))));
        }
        self.pick(&kept)
    }

    /// Summarises an ordered frame, so that it has at most one row in each `step` of microseconds
    /// from `origin`.
    pub(super) fn coarsened(self, origin: i64, step: i64) -> Self {
        let slot = |time: &Time| (time.micros() - origin).div_euclid(step);
        let mut groups: Vec<Range<usize>> = Vec::new();
        for times in self.times.chunk_by(|a, b| slot(a) == slot(b)) {
            let start = groups.last().map_or(0, |group| group.end);
            groups.push(start..start + times.len());
        }
        if groups.len() == self.len() {
            return self;
        }
        let groups = Groups { groups, weights: &self.readings };
        let series = |series: &Series| {
            let (low, high) =
                (groups.fold(&series.low, f64::min), groups.fold(&series.high, f64::max));
            let mut values = groups.mean(&series.values);
            for (mean, &high) in values.iter_mut().zip(&high).filter(|(_, high)| is_text(**high)) {
                *mean = high;
            }
            let margin = groups.mean(&series.margin).into_iter().map(|mean| mean as f32).collect();
            let expected = groups.mean(&series.expected);
            Series { tag: series.tag.clone(), values, low, high, expected, margin }
        };
        Self {
            times: groups.fold(&self.times, Time::min),
            readings: groups.fold(&self.readings, u32::saturating_add),
            scores: groups.fold(&self.scores, f32::max),
            wear: groups.fold(&self.wear, f32::max),
            series: self.series.iter().map(series).collect(),
        }
    }
}

/// The rows that go into each row of a summary. None of the groups is empty.
struct Groups<'a> {
    groups: Vec<Range<usize>>,
    weights: &'a [u32],
}

impl Groups<'_> {
    fn fold<T: Copy>(&self, column: &[T], join: impl Fn(T, T) -> T) -> Vec<T> {
        let fold = |rows: &Range<usize>| {
            column[rows.start + 1..rows.end].iter().copied().fold(column[rows.start], &join)
        };
        self.groups.iter().map(fold).collect()
    }

    /// The mean of the values that are there, each weighted by its row's readings.
    fn mean<T: Copy + Into<f64>>(&self, column: &[T]) -> Vec<f64> {
        let mean = |rows: &Range<usize>| {
            if rows.len() == 1 {
                return column[rows.start].into();
            }
            let (mut sum, mut count) = (0.0, 0.0);
            for (&value, &weight) in column[rows.clone()].iter().zip(&self.weights[rows.clone()]) {
                if !value.into().is_nan() {
                    sum += value.into() * f64::from(weight);
                    count += f64::from(weight);
                }
            }
            sum / count
        };
        self.groups.iter().map(mean).collect()
    }
}
