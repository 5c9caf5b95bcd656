//! The report of `score`.

use jiff::tz::TimeZone;
use maud::{Markup, html};

use super::MAX_CHARTS;
use crate::engine::Time;
use crate::plot::axis::Axis;
use crate::plot::chart::{Chart, Shape};
use crate::plot::trace::range_of;
use crate::plot::{Timeline, Trace, parts, text};

/// Flagged rows that are listed; the CSV has them all.
const MAX_ROWS: usize = 100;

const BINS: usize = 60;

/// What the report of `score` shows.
pub struct ScoreReport<'a> {
    /// The name of the scored file.
    pub source: &'a str,
    /// The detector's name.
    pub detector: &'a str,
    /// Rows that score above this are flagged.
    pub threshold: f64,
    /// The scores of the training rows, or an even sample of them. Empty if the file is its own
    /// training data.
    pub training_scores: &'a [f64],
    /// Each row's score.
    pub scores: &'a [f64],
    /// Whether each row is flagged, for its score or for a far value.
    pub flagged: &'a [bool],
    /// Each row's time; empty if the file has none.
    pub times: &'a [Time],
    /// The numeric columns, each collected from its values in row order.
    pub columns: Vec<(String, Trace)>,
    /// Explains a flagged row, given its index. It is asked about the highest scores only.
    pub explain: &'a dyn Fn(usize) -> String,
}

impl ScoreReport<'_> {
    /// The page.
    pub fn html(&self) -> String {
        let mut flagged: Vec<_> = (0..self.scores.len()).filter(|row| self.flagged[*row]).collect();
        flagged.sort_by(|a, b| self.scores[*b].total_cmp(&self.scores[*a]));
        let share = flagged.len() as f64 / self.scores.len().max(1) as f64;
        let body = html! {
            (parts::facts([
                ("rows", text::count(self.scores.len())),
                ("flagged", text::count(flagged.len())),
                ("of all rows", format!("{:.2}%", share * 100.0)),
                ("threshold", text::number(self.threshold)),
                ("detector", self.detector.to_owned()),
            ]))
            section.card { h2 { "How the scores are spread" } (self.histograms()) }
            section.card { h2 { "Row by row" } (self.series()) }
            @if !flagged.is_empty() { section.card { h2 { "Flagged rows, strangest first" } (self.list(&flagged)) } }
        };
        super::page("Score", self.source, body)
    }

    fn histograms(&self) -> Markup {
        let all = self.scores.iter().chain(self.training_scores).chain([&self.threshold]);
        let x = Axis::around(range_of(all.copied()));
        let training = if self.training_scores == self.scores { &[] } else { self.training_scores };
        let sets = [("Training rows", training), ("Scored rows", self.scores)];
        html! {
            @for (title, scores) in sets.into_iter().filter(|(_, scores)| !scores.is_empty()) {
                (parts::figure(title, "rows at each score, on a logarithmic scale", histogram(scores, &x, self.threshold)))
            }
        }
    }

    fn series(&self) -> Markup {
        let scores: Trace = self.scores.iter().copied().collect();
        let threshold = self.scores.iter().map(|_| self.threshold).collect();
        let above = |(score, flagged): (&f64, &bool)| if *flagged { *score } else { f64::NAN };
        let flagged = self.scores.iter().zip(self.flagged).map(above).collect();
        let timeline = if self.times.is_empty() {
            Timeline::of_rows(&scores)
        } else {
            Timeline::of_times(&self.times.iter().copied().collect(), &TimeZone::UTC)
        };
        let none = Trace::default();
        html! {
            (parts::legend([("limit", "threshold"), ("flagged", "flagged")]))
            (parts::figure("Score", "higher is stranger", timeline.scores(&scores, &threshold, &flagged)))
            @for (name, values) in self.columns.iter().take(MAX_CHARTS) {
                (parts::figure(name, text::range(values.range()), timeline.values(values, &none)))
            }
            @if self.columns.len() > MAX_CHARTS {
                p.quiet { "These are the first " (MAX_CHARTS) " of " (self.columns.len()) " columns." }
            }
        }
    }

    fn list(&self, flagged: &[usize]) -> Markup {
        html! {
            div.scroll { table {
                tr { th { "Row" } @if !self.times.is_empty() { th { "Time (UTC)" } } th { "Score" } th { "Why" } }
                @for row in flagged.iter().copied().take(MAX_ROWS) {
                    tr {
                        td { (row + 1) }
                        @if let Some(time) = self.times.get(row) { td.nowrap { (text::time(*time, &TimeZone::UTC)) } }
                        td { (text::number(self.scores[row])) }
                        td { ((self.explain)(row)) }
                    }
                }
            } }
            @if flagged.len() > MAX_ROWS { p.quiet { (text::count(flagged.len() - MAX_ROWS)) " more are in the CSV." } }
        }
    }
}

/// The counts are on a logarithmic scale, or the few rows that matter would not show.
fn histogram(scores: &[f64], x: &Axis, threshold: f64) -> Chart {
    let mut counts = [0_u64; BINS];
    for score in scores.iter().filter(|score| !score.is_nan()) {
        counts[((x.percent(*score) / 100.0 * BINS as f64) as usize).min(BINS - 1)] += 1;
    }
    let top = counts.iter().max().map_or(0, |most| most.max(&1).ilog10()) + 1;
    let powers = (0..=top).step_by(top.div_ceil(4) as usize);
    let ticks = powers.map(|power| (f64::from(power), text::count(10_u64.pow(power)))).collect();
    let y = Axis { range: [-0.3, f64::from(top)], ticks };
    let place = |bin: f64| x.range[0] + (x.range[1] - x.range[0]) * bin / BINS as f64;
    let bars = |flagged: bool| {
        let bins = (0..).map(f64::from).zip(counts).filter(|(_, count)| *count > 0);
        bins.filter(move |(bin, _)| (place(bin + 0.5) > threshold) == flagged).map(
            |(bin, count)| {
                Shape::Box(
                    (place(bin + 0.08), (count as f64).log10()),
                    (place(bin + 0.92), f64::MIN),
                )
            },
        )
    };
    Chart::new(x.clone(), y)
        .draw("bars", bars(false))
        .draw("bars flagged", bars(true))
        .upright(threshold, "threshold")
}
