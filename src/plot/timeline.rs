//! Charts of an asset's readings, or a table's rows, that share one horizontal axis.

use std::ops::Range;

use jiff::tz::TimeZone;

use super::Trace;
use super::axis::{Axis, time_label};
use super::chart::{Chart, Shape};
use super::trace::union;
use crate::engine::{AlarmKind, Time};

/// A pause of this many usual steps breaks a line, so that it does not invent readings.
const GAP_STEPS: f64 = 20.0;

/// A pause longer than this share of the whole would squash the readings into a corner.
const LONGEST_GAP: f64 = 0.8;

/// Where each bucket of a [`Trace`] is drawn, and which stretches are under an alarm.
pub struct Timeline {
    axis: Axis,
    places: Vec<f64>,
    gap: f64,
    alarms: Vec<(AlarmKind, [f64; 2])>,
}

impl Timeline {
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
            return Self { axis, places: times, gap: usual * GAP_STEPS, alarms: Vec::new() };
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
        Self { axis, places, gap: f64::INFINITY, alarms: Vec::new() }
    }

    /// Shades, on every chart, the stretches where `active` has a value.
    pub fn shade(&mut self, kind: AlarmKind, active: &Trace) {
        for run in self.runs(active) {
            let end = self.places[run.end.min(self.places.len() - 1)];
            self.alarms.push((kind, [self.places[run.start], end]));
        }
    }

    /// Shades a stretch that has no readings. Evenly spaced readings leave no room for one.
    pub fn shade_silence(&mut self, from: Time, to: Time) {
        if self.gap.is_finite() {
            let seconds = [from, to].map(|time| time.seconds_since(Time::default()));
            self.alarms.push((AlarmKind::Sensor, seconds));
        }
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

    fn chart(&self, range: [f64; 2]) -> Chart {
        let y = Axis::around(range);
        let [bottom, top] = y.range;
        let kinds = [AlarmKind::Drift, AlarmKind::Sensor, AlarmKind::Process];
        kinds.into_iter().fold(Chart::new(self.axis.clone(), y), |chart, kind| {
            let spans = self.alarms.iter().filter(|alarm| alarm.0 == kind);
            // Each kind also has an edge line in a pattern of its own, for those who see no colour.
            let edge = top - (top - bottom) * 0.03 * f64::from(kind as u8);
            let shapes = spans.flat_map(|&(_, [from, to])| {
                [Shape::Box((from, top), (to, bottom)), Shape::Line(vec![(from, edge), (to, edge)])]
            });
            chart.draw(&format!("shade {}", kind.as_str()), shapes)
        })
    }

    /// The stretches of buckets that have values and no pause between them.
    fn runs(&self, trace: &Trace) -> Vec<Range<usize>> {
        let mut runs: Vec<Range<usize>> = Vec::new();
        let buckets = trace.buckets().iter().zip(&self.places).enumerate();
        for (at, (_, place)) in buckets.filter(|(_, (bucket, _))| !bucket[0].is_nan()) {
            match runs.last_mut() {
                Some(run) if run.end == at && place - self.places[at - 1] <= self.gap => {
                    run.end += 1
                }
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
    fn outline(&self, trace: &Trace) -> impl Iterator<Item = Shape> {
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
    fn a_wild_clock_does_not_squash_the_readings() {
        for seconds in [vec![0, 1, 2, 2_000_000_000], vec![5, 6, 1, 2], vec![7; 4]] {
            assert_eq!(timeline(seconds).places, [1.0, 2.0, 3.0, 4.0]);
        }
    }
}
