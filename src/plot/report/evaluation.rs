//! The report of `evaluate`.

use maud::{Markup, Render, html};

use crate::plot::axis::Axis;
use crate::plot::chart::{Chart, Point, Shape};
use crate::plot::trace::range_of;
use crate::plot::{parts, text};

/// The style sheet's pens, each with a colour and a dash pattern of its own.
const PENS: usize = 10;

/// What the report of `evaluate` shows. Parts that are empty are left out.
#[derive(Debug, Clone, Default)]
pub struct EvaluationReport {
    /// The name of the evaluated file.
    pub source: String,
    /// Headline figures, each a name and its value.
    pub facts: Vec<(String, String)>,
    /// What was done and how to read the results, a paragraph each.
    pub notes: Vec<String>,
    /// How to get the cheapest result.
    pub advice: Option<Advice>,
    /// Tables of results.
    pub tables: Vec<Table>,
    /// Each detector's curves.
    pub curves: Vec<Curves>,
}

/// How to get the cheapest result of an evaluation.
#[derive(Debug, Clone)]
pub struct Advice {
    /// The flags, each as a shell takes it.
    pub flags: Vec<String>,
    /// A sentence on where they go.
    pub usage: String,
}

/// A table of results, as text.
#[derive(Debug, Clone, Default)]
pub struct Table {
    /// Its title.
    pub title: String,
    /// The columns' names.
    pub header: Vec<String>,
    /// Its rows.
    pub rows: Vec<Vec<String>>,
}

/// A detector's sweep of its threshold. The curves may have any number of points.
#[derive(Debug, Clone, Default)]
pub struct Curves {
    /// The detector's name.
    pub name: String,
    /// Recall and precision, in order of threshold.
    pub precision_recall: Vec<(f64, f64)>,
    /// Threshold and total cost, in order of threshold.
    pub cost: Vec<(f64, f64)>,
    /// The recommended threshold.
    pub recommended: Option<f64>,
}

impl EvaluationReport {
    /// The page.
    pub fn html(&self) -> String {
        let costed: Vec<_> = self.curves.iter().filter(|curves| !curves.cost.is_empty()).collect();
        let body = html! {
            (parts::facts(self.facts.iter().map(|(name, value)| (name.as_str(), value.clone()))))
            @if let Some(Advice { flags, usage }) = &self.advice {
                section.card { h2 { "The cheapest choice" } p { code.name { (flags.join(" ")) } } p.quiet { (usage) } }
            }
            @if !self.notes.is_empty() {
                section.card { h2 { "How to read this" } @for note in &self.notes { p { (note) } } }
            }
            @for table in &self.tables { (table) }
            @if self.curves.iter().any(|curves| !curves.precision_recall.is_empty()) {
                section.card.tall { h2 { "Precision and recall" } (self.precision_recall()) }
            }
            @if !costed.is_empty() {
                section.card { h2 { "Cost at each threshold" } div.columns { @for curves in costed { (cost(curves)) } } }
            }
        };
        super::page("Evaluation", &self.source, body)
    }

    fn precision_recall(&self) -> Markup {
        let drawn: Vec<_> =
            self.curves.iter().filter(|curves| !curves.precision_recall.is_empty()).collect();
        let pens: Vec<_> = (0..drawn.len()).map(|n| format!("pen pen{}", n % PENS)).collect();
        let unit = Axis::over([0.0, 1.0]);
        let mut chart = Chart::new(unit.clone(), unit.clone());
        for (curves, pen) in drawn.iter().zip(&pens) {
            chart = chart.draw(pen, [thin(&curves.precision_recall, &unit, &unit)]);
        }
        let names = drawn.iter().map(|curves| curves.name.as_str());
        html! {
            (parts::legend(pens.iter().map(String::as_str).zip(names)))
            (parts::figure("Precision (up) against recall (across)", "nearer the top right corner is better", chart))
        }
    }
}

impl Render for Table {
    fn render(&self) -> Markup {
        html! {
            section.card {
                h2 { (self.title) }
                table.results {
                    thead { tr { @for name in &self.header { th { (name) } } } }
                    @for row in &self.rows {
                        tr { @for (name, cell) in self.header.iter().zip(row) { td data-name=(name) { (cell) } } }
                    }
                }
            }
        }
    }
}

fn cost(curves: &Curves) -> Markup {
    let x = Axis::around(range_of(curves.cost.iter().map(|point| point.0)));
    let [cheapest, dearest] = range_of(curves.cost.iter().map(|point| point.1));
    // Flagging every row can cost a thousand times the best, which would flatten the valley.
    let top = if cheapest > 0.0 { dearest.min(cheapest * 5.0) } else { dearest };
    let y = Axis::over([0.0, top * 1.05]);
    let shown = |point: &Point| point.1 <= y.range[1];
    let first = curves.cost.iter().position(shown).unwrap_or(0).saturating_sub(1);
    let last = curves.cost.iter().rposition(shown).map_or(usize::MAX, |last| last + 2);
    let line = thin(&curves.cost[first..last.min(curves.cost.len())], &x, &y);
    let chart = Chart::new(x, y).draw("line", [line]);
    let (chart, remark) = match curves.recommended {
        Some(threshold) => (
            chart.upright(threshold, "cheapest"),
            format!("costs {} at {}", text::number(cheapest), text::number(threshold)),
        ),
        None => (chart, String::new()),
    };
    parts::figure(&curves.name, remark, chart)
}

/// A line without the points that lie too close to the one before to be seen.
fn thin(points: &[Point], x: &Axis, y: &Axis) -> Shape {
    let mut points: Vec<_> = points.iter().copied().filter(|(x, y)| (x + y).is_finite()).collect();
    points
        .dedup_by_key(|point| [x.percent(point.0), y.percent(point.1)].map(|at| (at * 5.0) as u16));
    Shape::Line(points)
}
