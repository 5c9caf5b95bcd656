//! Charts of a period of one asset's readings: each tag against what was expected of it.

use indexmap::IndexSet;
use jiff::tz::TimeZone;
use maud::{Markup, Render, html};

use super::chart::Chart;
use super::trace::union;
use super::{Timeline, Trace, parts, text};
use crate::archive::{Frame, Series};
use crate::engine::{Priority, TagDetail, Time, is_text};
use crate::state::AlarmRecord;

/// A band may widen a chart by this share of its data on either side. The rest is cut off, so
/// that a wide band does not flatten the data.
const BAND_ROOM: f64 = 0.5;

/// Among more alarms than this, those at low priority get only their line along the top.
const MOST_FILLED: usize = 8;

pub struct Sheet<'a> {
    frame: &'a Frame,
    period: [Time; 2],
    tags: &'a [TagDetail],
    timeline: Timeline,
    is_live: bool,
}

impl<'a> Sheet<'a> {
    /// A sheet with these `alarms` shaded. `tags` tells which are counters.
    pub fn new<'b>(
        frame: &'a Frame,
        period: [Time; 2],
        tags: &'a [TagDetail],
        alarms: impl IntoIterator<Item = &'b AlarmRecord>,
        zone: &TimeZone,
    ) -> Self {
        let mut timeline = Timeline::of_period(&frame.times, period, zone);
        let alarms: Vec<_> = alarms.into_iter().collect();
        for alarm in &alarms {
            let is_filled = alarm.priority == Priority::High || alarms.len() <= MOST_FILLED;
            timeline.shade(
                alarm.kind,
                [alarm.raised, alarm.cleared.unwrap_or(period[1])],
                is_filled,
            );
        }
        Self { frame, period, tags, timeline, is_live: false }
    }

    /// Adds what the page's script needs to zoom, and to show the values under the pointer.
    pub fn live(self) -> Self {
        Self { is_live: true, ..self }
    }

    /// Puts this sheet's `figures` under their legend.
    pub fn around(&self, figures: Markup) -> Markup {
        let millis = |time: &Time| (time.micros() / 1_000).to_string();
        let times = self.is_live.then(|| {
            self.period.iter().chain(&self.frame.times).map(millis).collect::<Vec<_>>().join(" ")
        });
        let mut keys = vec![("band", "expected at this load")];
        if self.frame.readings.iter().any(|&count| count > 1) {
            keys.extend([("mean", "mean"), ("spread", "lowest to highest")]);
        }
        keys.extend(self.timeline.legend());
        html! {
            @if self.frame.is_empty() { p.quiet { "There are no readings in this period." } }
            @else { (parts::legend(keys)) div.sheet data-times=[times] { (figures) } }
        }
    }

    /// A tag's values over its expected band; nothing if it has none in the period.
    pub fn tag(&self, name: &str, remark: impl Render) -> Markup {
        let Some(series) = self.frame.series(name) else { return Markup::default() };
        let is_counter = self.tags.iter().any(|tag| *tag.tag == *name && tag.counter);
        let (series, unit) = if series.values.iter().any(|&value| is_text(value)) {
            (&states(series), "the number of each state. ")
        } else if is_counter {
            (&rates(series, &self.frame.times), "rise a second. ")
        } else {
            (series, "")
        };
        self.figure(name, html! { (unit) (remark) }, series)
    }

    /// How far a tag is from what was expected, in which a slow change shows whatever the load does.
    pub fn departure(&self, name: &str) -> Markup {
        let known =
            self.frame.series(name).filter(|series| series.margin.iter().any(|x| !x.is_nan()));
        let Some(Series { values, expected, margin, .. }) = known else { return Markup::default() };
        let values: Vec<_> =
            values.iter().zip(expected).map(|(value, expected)| value - expected).collect();
        let series =
            Series { expected: vec![0.0; values.len()], margin: margin.clone(), ..plain(values) };
        self.figure(&format!("{name}, less what was expected"), "near zero while healthy", &series)
    }

    /// The asset's wear under its limit, if it has any.
    pub fn wear(&self) -> Markup {
        if !self.frame.wear.iter().any(|&wear| wear > 0.0) {
            return Markup::default();
        }
        let wear: Vec<_> = self.frame.wear.iter().copied().map(f64::from).collect();
        let chart = self.timeline.wear(&wear.iter().copied().collect());
        self.with_readout(parts::figure("Wear", "1 is the limit", chart), &plain(wear))
    }

    /// The forest's scores, if there are any.
    pub fn scores(&self) -> Markup {
        if self.frame.scores.iter().all(|score| score.is_nan()) {
            return Markup::default();
        }
        let scores = plain(self.frame.scores.iter().copied().map(f64::from).collect());
        let meaning = "higher is stranger";
        self.figure("Forest score", meaning, &scores)
    }

    fn figure(&self, title: &str, remark: impl Render, series: &Series) -> Markup {
        self.with_readout(parts::figure(title, remark, self.chart(series)), series)
    }

    fn chart(&self, series: &Series) -> Chart {
        let rows = || 0..series.values.len();
        let values: Trace = series.values.iter().copied().collect();
        let expected: Trace = series.expected.iter().copied().collect();
        let spread: Trace = rows().map(|row| [series.low[row], series.high[row]]).collect();
        let band: Trace = rows().map(|row| series.band(row)).collect();

        let [low, high] = union(spread.range(), expected.range());
        let room = if high > low { BAND_ROOM * (high - low) } else { f64::INFINITY };
        let [lowest, highest] = union([low, high], band.range());
        let chart = self.timeline.chart([lowest.max(low - room), highest.min(high + room)]);
        let is_summary = rows().any(|row| series.low[row] < series.high[row]);
        chart
            .draw("band", self.timeline.outline(&band))
            .draw("spread", self.timeline.outline(&spread).filter(|_| is_summary))
            .draw("line", self.timeline.outline(&values))
    }

    /// On the page, gives a figure the words for each of its rows.
    fn with_readout(&self, figure: Markup, series: &Series) -> Markup {
        let words = |row: usize| {
            let (value, spread) = (series.values[row], [series.low[row], series.high[row]]);
            let against = text::against(value, series.band(row));
            if spread[0] < spread[1] {
                format!("mean {against}; readings {}", text::range(spread))
            } else {
                against
            }
        };
        let readout =
            self.is_live.then(|| (0..series.values.len()).map(words).collect::<Vec<_>>().join("|"));
        html! { div data-readout=[readout] { (figure) } }
    }
}

/// Values of which nothing is expected.
fn plain(values: Vec<f64>) -> Series {
    Series::of_values("".into(), values)
}

/// A counter's rise a second since the row before. One that was reset has none.
fn rates(series: &Series, times: &[Time]) -> Series {
    let rate = |row: usize| {
        let before = row.saturating_sub(1);
        let rate = (series.low[row] - series.low[before]) / times[row].seconds_since(times[before]);
        if rate >= 0.0 { rate } else { f64::NAN }
    };
    plain((0..times.len()).map(rate).collect())
}

/// Each text as its number in order of appearance.
fn states(series: &Series) -> Series {
    let mut seen = IndexSet::new();
    let number = |&value: &f64| {
        if value.is_nan() { value } else { 1.0 + seen.insert_full(value.to_bits()).0 as f64 }
    };
    plain(series.values.iter().map(number).collect())
}
