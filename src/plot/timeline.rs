//! Charts of an asset's readings, or a table's rows, that share one horizontal axis.

use std::ops::Range;

use jiff::tz::TimeZone;

use super::Trace;
use super::axis::{Axis, time_label};
use super::chart::{Chart, Shape};
use super::trace::union;
use crate::engine::{AlarmKind, Time};
use crate::numeric::median;

/// A pause is a gap if it is this many times the usual step before it and after it. A line breaks
/// there, so that it does not invent readings. The rate may differ from one stretch to the next.
const GAP_STEPS: f32 = 5.0;
/// The steps on either side that tell what is usual.
const NEIGHBOURS: usize = 5;
/// Wear is drawn up to this many times its limit, so that the way there still shows.
const MOST_WEAR: f64 = 5.0;

/// A pause longer than this share of the whole would squash the readings into a corner.
const LONGEST_GAP: f64 = 0.8;

/// Where each bucket of a [`Trace`] is drawn, and which stretches are under an alarm.
pub struct Timeline {
    axis: Axis,
    places: Vec<f64>,
    /// For each place, and then for the end of the axis, whether a gap comes before it.
    gaps: Vec<bool>,
    /// Each with whether it is filled.
    alarms: Vec<(AlarmKind, [f64; 2], bool)>,
}

impl Timeline {
    /// A timeline over exactly this period, of rows at these times.
    pub fn of_period(times: &[Time], period: [Time; 2], zone: &TimeZone) -> Self {
        let [from, to] = period.map(seconds);
        let axis = Axis::of_time([from, to.max(from + 1e-3)], zone);
        Self::new(axis, times.iter().copied().map(seconds).collect())
    }

    fn new(axis: Axis, places: Vec<f64>) -> Self {
        let ends = places.iter().skip(1).chain([&axis.range[1]]);
        let steps: Vec<_> = ends.zip(&places).map(|(end, start)| (end - start) as f32).collect();
        let is_gap = |at: usize| {
            let before = &steps[at.saturating_sub(NEIGHBOURS)..at];
            let after = &steps[at + 1..steps.len().min(at + 1 + NEIGHBOURS)];
            let usual = median(before).into_iter().chain(median(after)).reduce(f32::max);
            usual.is_some_and(|usual| steps[at] > GAP_STEPS * usual)
        };
        let gaps = [false].into_iter().chain((0..steps.len()).map(is_gap)).collect();
        Self { axis, places, gaps, alarms: Vec::new() }
    }

    /// A timeline from a trace of seconds since 1970. Where the clock jumps or stands still, the
    /// readings are spaced evenly instead, and labelled with their own times.
    pub fn of_times(seconds: &Trace, zone: &TimeZone) -> Self {
        let times: Vec<_> = seconds.buckets().iter().map(|bucket| bucket[0]).collect();
        let mut steps: Vec<_> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
        steps.sort_by(f64::total_cmp);
        let span: f64 = steps.iter().sum();
        let usual = steps.get(steps.len() / 2).copied().unwrap_or(0.0);
        if usual > 0.0 && steps[0] >= 0.0 && steps[steps.len() - 1] <= span * LONGEST_GAP {
            let axis = Axis::of_time([times[0], times[times.len() - 1]], zone);
            return Self::new(axis, times);
        }
        let mut timeline = Self::of_rows(seconds);
        let step = usual * times.len() as f64 / 5.0;
        for (row, label) in &mut timeline.axis.ticks {
            let time = times.get(((*row - 1.0) / seconds.bucket_len() as f64) as usize);
            *label = time.map(|time| time_label(*time, step, zone)).unwrap_or_default();
        }
        timeline
    }

    /// A timeline of row numbers, for traces as long as `like`.
    pub fn of_rows(like: &Trace) -> Self {
        let rows = 0..like.buckets().len() as u64;
        let places: Vec<_> = rows.map(|bucket| (bucket * like.bucket_len() + 1) as f64).collect();
        let mut axis = Axis::over([1.0, places.last().copied().unwrap_or(1.0)]);
        axis.ticks.retain(|(row, _)| (row - row.round()).abs() < 1e-6);
        Self::new(axis, places)
    }

    /// Marks the period of an alarm on every chart, by a line along the top and perhaps a fill.
    pub fn shade(&mut self, kind: AlarmKind, period: [Time; 2], is_filled: bool) {
        let ([from, to], [left, right]) = (period.map(seconds), self.axis.range);
        if from <= right && to >= left {
            self.alarms.push((kind, [from, to], is_filled));
        }
    }

    /// The class and the meaning of each kind of shading that its charts have.
    pub fn legend(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let has = |kind| self.alarms.iter().any(|alarm| alarm.0 == kind);
        let keys = [
            (has(AlarmKind::Process), ("shade process", "process alarm")),
            (has(AlarmKind::Sensor), ("shade sensor", "sensor alarm")),
            (has(AlarmKind::Drift), ("shade drift", "drift alarm")),
            (self.gaps.contains(&true), ("gap", "no readings")),
        ];
        keys.into_iter().filter(|(is_shown, _)| *is_shown).map(|(_, key)| key)
    }

    /// A tag's values over its expected band.
    pub fn values(&self, values: &Trace, expected: &Trace) -> Chart {
        self.chart(union(values.range(), expected.range()))
            .draw("band", self.outline(expected))
            .draw("line", self.outline(values))
    }

    /// Scores under their threshold, with a dot on those that are `flagged`.
    pub fn scores(&self, scores: &Trace, threshold: &Trace, flagged: &Trace) -> Chart {
        let limit =
            self.runs(threshold).into_iter().map(|run| Shape::Line(self.edge(threshold, run, 1)));
        self.chart(union(scores.range(), threshold.range()))
            .draw("line", self.outline(scores))
            .draw("limit", limit)
            .dots("flagged", self.peaks(flagged))
    }

    /// Wear under its limit of 1.
    pub fn wear(&self, wear: &Trace) -> Chart {
        let [left, right] = self.axis.range;
        self.chart([0.0, union(wear.range(), [1.0; 2])[1].min(MOST_WEAR)])
            .draw("limit", [Shape::Line(vec![(left, 1.0), (right, 1.0)])])
            .draw("line", self.outline(wear))
    }

    /// An empty chart for values in this range, with the gaps and the alarms shaded.
    pub fn chart(&self, range: [f64; 2]) -> Chart {
        let y = Axis::around(range);
        let [bottom, top] = y.range;
        let gap = |at: usize| {
            let end = self.places.get(at).unwrap_or(&self.axis.range[1]);
            Shape::Box((self.places[at - 1], top), (*end, bottom))
        };
        let gaps = (0..self.gaps.len()).filter(|&at| self.gaps[at]).map(gap);
        let chart = Chart::new(self.axis.clone(), y).draw("gap", gaps);
        let kinds = [AlarmKind::Drift, AlarmKind::Sensor, AlarmKind::Process];
        kinds.into_iter().fold(chart, |chart, kind| {
            let spans = self.alarms.iter().filter(|alarm| alarm.0 == kind);
            // Each kind also has an edge line in a pattern of its own, for those who see no colour.
            let edge = top - (top - bottom) * 0.03 * f64::from(kind as u8);
            let shapes = spans.flat_map(|&(_, [from, to], is_filled)| {
                let fill = is_filled.then_some(Shape::Box((from, top), (to, bottom)));
                fill.into_iter().chain([Shape::Line(vec![(from, edge), (to, edge)])])
            });
            chart.draw(&format!("shade {}", kind.as_str()), shapes)
        })
    }

    /// The stretches of buckets that have values and no pause between them.
    fn runs(&self, trace: &Trace) -> Vec<Range<usize>> {
        let mut runs: Vec<Range<usize>> = Vec::new();
        let buckets = trace.buckets().iter().take(self.places.len()).enumerate();
        for (at, _) in buckets.filter(|(_, bucket)| !bucket[0].is_nan()) {
            match runs.last_mut() {
                Some(run) if run.end == at && !self.gaps[at] => run.end += 1,
                _ => runs.push(at..at + 1),
            }
        }
        runs
    }

    /// The lowest (0) or highest (1) values of a run, less the points in the middle of a level stretch.
    fn edge(&self, trace: &Trace, run: Range<usize>, side: usize) -> Vec<(f64, f64)> {
        let value = |at: usize| trace.buckets()[at][side];
        let turns = |at: &usize| {
            *at == run.start
                || at + 1 == run.end
                || value(at - 1) != value(*at)
                || value(at + 1) != value(*at)
        };
        run.clone().filter(turns).map(|at| (self.places[at], value(at))).collect()
    }

    /// A line where buckets hold single values, else the area between their lowest and highest.
    pub fn outline(&self, trace: &Trace) -> impl Iterator<Item = Shape> {
        self.runs(trace).into_iter().map(|run| {
            let [mut low, high] = [0, 1].map(|side| self.edge(trace, run.clone(), side));
            if low == high && low.len() > 1 {
                return Shape::Line(low);
            }
            low.extend(high.into_iter().rev());
            Shape::Area(low)
        })
    }

    fn peaks(&self, trace: &Trace) -> impl Iterator<Item = (f64, f64)> {
        let points =
            self.places.iter().zip(trace.buckets()).map(|(place, bucket)| (*place, bucket[1]));
        points.filter(|(_, value)| !value.is_nan())
    }
}

fn seconds(time: Time) -> f64 {
    time.seconds_since(Time::default())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn timeline(seconds: impl IntoIterator<Item = i32>) -> Timeline {
        Timeline::of_times(&seconds.into_iter().map(f64::from).collect(), &TimeZone::UTC)
    }

    #[test]
    fn a_line_breaks_at_a_pause_and_at_missing_values() {
        let values = (0..200).map(|i| if i == 150 { f64::NAN } else { 1.0 }).collect();
        let runs = timeline((0..100).chain(200..300)).runs(&values);
        assert_eq!(runs, [0..100, 100..150, 151..200]);
    }

    #[test]
    fn a_change_of_rate_is_no_gap_and_silence_at_the_end_is() {
        let second = |second: i64| Time::from_micros(second * 1_000_000);
        let times: Vec<_> = (0..6_000).step_by(600).chain(6_000..6_010).map(second).collect();
        let gaps = |end| Timeline::of_period(&times, [0, end].map(second), &TimeZone::UTC).gaps;
        assert!(!gaps(6_010).contains(&true));
        assert_eq!(gaps(6_100).iter().position(|&is_gap| is_gap), Some(times.len()));
    }

    #[test]
    fn a_wild_clock_does_not_squash_the_readings() {
        for seconds in [vec![0, 1, 2, 2_000_000_000], vec![5, 6, 1, 2], vec![7; 4]] {
            assert_eq!(timeline(seconds).places, [1.0, 2.0, 3.0, 4.0]);
        }
    }
}
