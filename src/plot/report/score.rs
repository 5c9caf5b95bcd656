//! The report of `score`.

use std::collections::BTreeMap;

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
/// The list has at least this many rows, to show what came nearest to the threshold.
const MIN_ROWS: usize = 10;

const BINS: f64 = 60.0;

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
    /// Whether each row is flagged.
    pub flagged: &'a [bool],
    /// Each row's time; empty if the file has none.
    pub times: &'a [Time],
    /// The numeric columns, each collected from its values in row order.
    pub columns: Vec<(String, Trace)>,
    /// Explains a row, given its index. It is asked about the highest scores only.
    pub explain: &'a dyn Fn(usize) -> String,
}

impl ScoreReport<'_> {
    /// The page.
    pub fn html(&self) -> String {
        let flagged = self.flagged.iter().filter(|&&flag| flag).count();
        let share = flagged as f64 / self.scores.len().max(1) as f64;
        let body = html! {
            (parts::facts([
                ("rows", text::count(self.scores.len())),
                ("flagged", text::count(flagged)),
                ("of all rows", format!("{:.2}%", share * 100.0)),
                ("threshold", text::number(self.threshold)),
                ("detector", self.detector.to_owned()),
            ]))
            section.card { h2 { "How the scores are spread" } (self.histograms()) }
            section.card { h2 { "The strangest rows" } (self.list(flagged)) }
            section.card { h2 { "Row by row" } (self.series()) }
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

    /// The rows with the highest scores, the highest first.
    fn strangest(&self, count: usize) -> Vec<usize> {
        let mut rows: Vec<_> =
            (0..self.scores.len()).filter(|&row| !self.scores[row].is_nan()).collect();
        let order =
            |a: &usize, b: &usize| self.scores[*b].total_cmp(&self.scores[*a]).then(a.cmp(b));
        if rows.len() > count {
            rows.select_nth_unstable_by(count, order);
            rows.truncate(count);
        }
        rows.sort_unstable_by(order);
        rows
    }

    fn list(&self, flagged: usize) -> Markup {
        html! {
            p.quiet {
                @if flagged == 0 { "No row scores above the threshold. These came nearest." }
                @else { "The highest score is first. A row is flagged if it scores above the threshold." }
            }
            table {
                tr { th { "Row" } th { "Score" } th { "Why" } }
                @for row in self.strangest(flagged.clamp(MIN_ROWS, MAX_ROWS)) {
                    tr {
                        td {
                            (row + 1)
                            @if let Some(time) = self.times.get(row) { div.quiet { (text::time(*time, &TimeZone::UTC)) " UTC" } }
                        }
                        td {
                            (text::number(self.scores[row]))
                            div.quiet { @if self.flagged[row] { b { "flagged" } } @else { "not flagged" } }
                        }
                        td.name { ((self.explain)(row)) }
                    }
                }
            }
            @if flagged > MAX_ROWS { p.quiet { (text::count(flagged - MAX_ROWS)) " more flagged rows are in the CSV." } }
        }
    }
}

/// The counts are on a logarithmic scale, or the few rows that matter would not show. The threshold
/// is an edge between two bins, so that the bars past it hold exactly the flagged rows.
fn histogram(scores: &[f64], x: &Axis, threshold: f64) -> Chart {
    let width = (x.range[1] - x.range[0]) / BINS;
    let mut counts = BTreeMap::<i64, u64>::new();
    for score in scores.iter().filter(|score| !score.is_nan()) {
        // Bin 1 is the first above the threshold.
        *counts.entry(((score - threshold) / width).ceil() as i64).or_default() += 1;
    }
    let top = counts.values().max().map_or(0, |most| most.ilog10()) + 1;
    let powers = (0..=top).step_by(top.div_ceil(4) as usize);
    let ticks = powers.map(|power| (f64::from(power), text::count(10_u64.pow(power)))).collect();
    let y = Axis { range: [-0.3, f64::from(top)], ticks };
    let bar = |(&bin, &count): (&i64, &u64)| {
        let [left, right] = [0.92, 0.08].map(|inset| threshold + (bin as f64 - inset) * width);
        Shape::Box((left, (count as f64).log10()), (right, f64::MIN))
    };
    Chart::new(x.clone(), y)
        .draw("bars", counts.range(..1).map(bar))
        .draw("bars flagged", counts.range(1..).map(bar))
        .upright(threshold, "threshold")
}
