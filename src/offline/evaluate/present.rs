//! Evaluations as tables and curves.

use super::notes;
use super::{
    Backtest, Comparison, Confusion, Costs, Criteria, Point, Ranking, Sensitivity, Sweep, Trial,
};
use crate::plot::report::{Advice, Curves, EvaluationReport, Table};
use crate::plot::text;

/// A printed sweep has the first threshold that reaches each of these recalls.
const SWEEP_STEPS: usize = 10;

impl Comparison {
    /// The results, about the file called `source`. With `sweep`, a table follows of the threshold
    /// that each tenth of recall takes.
    pub fn report(&self, source: &str, sweep: bool) -> EvaluationReport {
        let Criteria { costs, .. } = self.criteria;
        let mut report =
            EvaluationReport { source: source.to_owned(), ..EvaluationReport::default() };
        let Some(best) = self
            .results
            .iter()
            .min_by(|a, b| cost(a.cheapest, costs).total_cmp(&cost(b.cheapest, costs)))
        else {
            return report;
        };
        let all = best.cheapest.confusion;
        report.facts = facts([
            ("labelled rows", text::count(all.anomalies() + all.false_flags + all.passed)),
            ("anomalies", text::count(all.anomalies())),
        ]);
        report.notes = lines(&[notes::RANKING, notes::FLAGS]);
        report.advice = Some(Advice {
            flags: vec![
                format!("--detector {}", best.kind),
                format!("--threshold={}", best.cheapest.threshold),
            ],
            usage: "Give these flags to isowatch score or isowatch fit.".to_owned(),
        });
        let mut ranks =
            table("Ranking", ["detector"], ranking_header(best.ranking, &self.criteria));
        ranks.header.push("seconds".to_owned());
        let cheapest = format!("At the cheapest threshold, {}", cost_words(costs));
        let titles = ["At the default threshold", &cheapest, "Sweep of the threshold"];
        let [mut by_default, mut cheapest, mut swept] =
            titles.map(|title| table(title, ["detector"], POINT_HEADER));
        for result in &self.results {
            let name = result.kind.to_string();
            let seconds = format!("{:.3}", result.time.as_secs_f64());
            ranks
                .rows
                .push([&[name.clone()][..], &ranking_cells(result.ranking), &[seconds]].concat());
            let row = |point| [&[name.clone()][..], &point_cells(point, costs)].concat();
            by_default.rows.push(row(result.by_default));
            cheapest.rows.push(row(result.cheapest));
            swept.rows.extend(by_recall(&result.sweep).into_iter().map(row));
            report.curves.push(Curves {
                name,
                precision_recall: precision_recall(&result.sweep),
                cost: result
                    .sweep
                    .points()
                    .iter()
                    .map(|&point| (point.threshold.into(), cost(point, costs)))
                    .collect(),
                recommended: Some(result.cheapest.threshold.into()),
            });
        }
        report.tables =
            [ranks, by_default, cheapest].into_iter().chain(sweep.then_some(swept)).collect();
        report
    }
}

impl Backtest {
    /// The results, about the file called `source`.
    pub fn report(&self, source: &str) -> EvaluationReport {
        let (configured, cheapest, costs) =
            (&self.configured, self.cheapest(), self.criteria.costs);
        let advice = (!std::ptr::eq(cheapest, configured)).then(|| Advice {
            flags: vec![format!("--set detection.{}={}", self.setting, cheapest.value)],
            usage: "Give these flags to isowatch replay. For isowatch run, leave out those \
                    that say how to read the file."
                .to_owned(),
        });
        let mut ranks = table(
            "Ranking of readings by severity",
            ["detector"],
            ranking_header(self.ranking, &self.criteria),
        );
        ranks.rows.push([&["engine".to_owned()][..], &ranking_cells(self.ranking)].concat());
        let header = [
            "events found",
            "missed",
            "median delay (s)",
            "false alarms",
            "false alarms a day",
            "precision",
            "recall",
            "F1",
            "cost",
        ];
        let mut alarms = table(&format!("Alarms, {}", cost_words(costs)), [self.setting], header);
        alarms.rows = [configured]
            .into_iter()
            .chain(&self.trials)
            .map(|trial| trial_cells(trial, costs))
            .collect();
        // Budgets span five orders of magnitude, so they are drawn by their logarithm.
        let by_budget = self.setting == "false_alarm_every";
        let place = |trial: &Trial| if by_budget { trial.position.log10() } else { trial.position };
        let curves = [
            Curves {
                name: "engine".to_owned(),
                precision_recall: precision_recall(&self.sweep),
                ..Curves::default()
            },
            Curves {
                name: format!(
                    "{}{}",
                    self.setting,
                    if by_budget { ", as a power of ten of days" } else { "" }
                ),
                cost: self.trials.iter().map(|trial| (place(trial), trial.cost(costs))).collect(),
                recommended: Some(place(cheapest)),
                ..Curves::default()
            },
        ];
        let mut facts = facts([
            ("days watched", text::number(configured.days)),
            ("events", text::count(configured.events)),
            ("drift alarms", text::count(configured.drift_alarms)),
        ]);
        if advice.is_none() {
            facts.push(("cheapest".to_owned(), "the settings as they are".to_owned()));
        }
        EvaluationReport {
            source: source.to_owned(),
            facts,
            notes: lines(&[notes::ALARMS, notes::RANKING]),
            advice,
            tables: vec![alarms, ranks],
            curves: curves.into(),
        }
    }
}

impl Sensitivity {
    /// The results, about the file called `source`.
    pub fn report(&self, source: &str) -> EvaluationReport {
        let title = "The smallest fault that is caught";
        let mut sizes = table(
            title,
            ["asset", "tag"],
            ["standard deviation", "shift up", "shift down", "spike up", "spike down", "unit"],
        );
        for tag in &self.tags {
            let size = |size: Option<f64>| {
                size.map_or("missed".to_owned(), |size| text::number(size * tag.deviation))
            };
            let names = [tag.asset.to_string(), tag.tag.to_string(), text::number(tag.deviation)];
            let unit = if tag.is_counter { "counts a second" } else { "as measured" };
            sizes.rows.push([&names[..], &tag.smallest.map(size), &[unit.to_owned()]].concat());
        }
        let mut facts = facts([("tags tried", text::count(self.tags.len()))]);
        if !self.untried.is_empty() {
            facts
                .push(("assets with too little quiet history".to_owned(), self.untried.join(", ")));
        }
        EvaluationReport {
            source: source.to_owned(),
            facts,
            notes: lines(&notes::INJECTION),
            tables: vec![sizes],
            ..EvaluationReport::default()
        }
    }
}

fn lines(notes: &[&str]) -> Vec<String> {
    notes.iter().map(|&note| note.to_owned()).collect()
}

fn facts<const N: usize>(facts: [(&str, String); N]) -> Vec<(String, String)> {
    facts.map(|(name, value)| (name.to_owned(), value)).into()
}

fn table<const N: usize>(
    title: &str,
    keys: [&str; N],
    figures: impl IntoIterator<Item: Into<String>>,
) -> Table {
    let header = keys.map(str::to_owned).into_iter().chain(figures.into_iter().map(Into::into));
    Table { title: title.to_owned(), header: header.collect(), rows: Vec::new() }
}

fn share(share: f64) -> String {
    if share.is_nan() { text::number(share) } else { format!("{share:.3}") }
}

fn cost(point: Point, costs: Costs) -> f64 {
    costs.of(point.confusion.false_flags, point.confusion.missed)
}

fn cost_words(costs: Costs) -> String {
    format!("where a false alarm costs {} and a miss {}", costs.false_alarm, costs.miss)
}

fn ranking_header(ranking: Ranking, criteria: &Criteria) -> [String; 4] {
    let rate = text::number(criteria.false_positive_rate * 100.0);
    [
        "AUPRC".to_owned(),
        "AUROC".to_owned(),
        format!("precision@{}", ranking.top),
        format!("recall at {rate}% false"),
    ]
}

fn ranking_cells(ranking: Ranking) -> [String; 4] {
    [ranking.auprc, ranking.auroc, ranking.precision_at_top, ranking.recall_at_rate].map(share)
}

fn confusion_cells(confusion: Confusion) -> [String; 3] {
    [confusion.precision(), confusion.recall(), confusion.f1()].map(share)
}

const POINT_HEADER: [&str; 8] =
    ["threshold", "found", "missed", "false", "precision", "recall", "F1", "cost"];

fn point_cells(point: Point, costs: Costs) -> Vec<String> {
    let Confusion { found, missed, false_flags, .. } = point.confusion;
    let counts = [found, missed, false_flags].map(|count| count.to_string());
    let ends = [point.threshold.to_string(), text::number(cost(point, costs))];
    [&ends[..1], &counts, &confusion_cells(point.confusion), &ends[1..]].concat()
}

fn trial_cells(trial: &Trial, costs: Costs) -> Vec<String> {
    let events = [
        trial.value.clone(),
        trial.delays.len().to_string(),
        (trial.events - trial.delays.len()).to_string(),
        text::number(trial.median_delay()),
        trial.false_alarms.to_string(),
        text::number(trial.false_alarms_a_day()),
    ];
    [&events[..], &confusion_cells(trial.readings), &[text::number(trial.cost(costs))]].concat()
}

fn by_recall(sweep: &Sweep) -> Vec<Point> {
    let points = sweep.points();
    let reaching = |step| {
        points.partition_point(|point| {
            point.confusion.found * SWEEP_STEPS < step * point.confusion.anomalies()
        })
    };
    let mut chosen: Vec<Point> = (1..=SWEEP_STEPS).map(|step| points[reaching(step)]).collect();
    chosen.dedup();
    chosen
}

fn precision_recall(sweep: &Sweep) -> Vec<(f64, f64)> {
    sweep
        .points()
        .iter()
        .map(|point| (point.confusion.recall(), point.confusion.precision()))
        .collect()
}
