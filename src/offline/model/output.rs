//! A scored table as CSV and as a page.

use std::io::{self, Write};
use std::ops::Range;

use rayon::prelude::*;

use super::{Model, Scores, Why};
use crate::ingest::file::{CsvWriter, Table, Values};
use crate::offline::Progress;
use crate::plot::report::ScoreReport;

/// Rows that one thread explains and formats at a time, and pieces held before they are written.
const PIECE_ROWS: usize = 2_048;
const PIECES: usize = 64;

/// A scored table, with what it takes to explain it. A model paired with its scores is one.
pub trait Outcome: Sync {
    /// The detector's name.
    fn detector(&self) -> String;
    /// Rows that score above this are flagged.
    fn threshold(&self) -> f32;
    /// The judgement of each row.
    fn scores(&self) -> &Scores;
    /// An even sample of the training rows' scores, if there was training.
    fn training_scores(&self) -> &[f32];
    /// Why a row stands out.
    fn explain(&self, row: usize) -> Why<'_>;
}

impl Outcome for (Model, Scores) {
    fn detector(&self) -> String {
        self.0.kind().to_string()
    }

    fn threshold(&self) -> f32 {
        self.0.threshold
    }

    fn scores(&self) -> &Scores {
        &self.1
    }

    fn training_scores(&self) -> &[f32] {
        &self.0.training_scores
    }

    fn explain(&self, row: usize) -> Why<'_> {
        self.0.explain(&self.1, row)
    }
}

/// Writes a row for each of the table's: `row`, then `time` and `asset` if it has them, `score`,
/// `anomaly`, and for flagged rows `cause` and `explanation`.
pub fn write_csv(
    table: &Table,
    outcome: &dyn Outcome,
    mut out: impl Write,
    progress: Progress,
) -> io::Result<()> {
    let present =
        [Some("row"), table.times.as_ref().map(|_| "time"), table.assets.as_ref().map(|_| "asset")];
    let mut header = CsvWriter::new(&mut out);
    header.text_row(present.into_iter().flatten().chain([
        "score",
        "anomaly",
        "cause",
        "explanation",
    ]))?;
    header.finish()?;
    let task = progress.start("Explaining", table.rows as u64);
    let starts: Vec<usize> = (0..table.rows).step_by(PIECE_ROWS).collect();
    for starts in starts.chunks(PIECES) {
        let format = |&start: &usize| {
            let rows = start..table.rows.min(start + PIECE_ROWS);
            task.advance(rows.len() as u64);
            format_rows(table, outcome, rows)
        };
        for piece in starts.par_iter().map(format).collect::<Vec<_>>() {
            out.write_all(&piece?)?;
        }
    }
    out.flush()
}

fn format_rows(table: &Table, outcome: &dyn Outcome, rows: Range<usize>) -> io::Result<Vec<u8>> {
    let (mut csv, Scores { scores, flagged, .. }) = (CsvWriter::new(Vec::new()), outcome.scores());
    for row in rows {
        csv.value(row + 1);
        if let Some(times) = &table.times {
            csv.value(times[row]);
        }
        if let Some(assets) = &table.assets {
            csv.text(assets.codes[row].map_or("", |code| &assets.names[code as usize]));
        }
        let why = if flagged[row] { outcome.explain(row) } else { Why::default() };
        csv.number(scores[row])
            .flag(flagged[row])
            .text(why.cause.unwrap_or_default())
            .text(&why.summary)
            .end_row()?;
    }
    csv.finish()
}

/// Writes a self-contained page about the table, which is called `source`.
pub fn write_report(
    source: &str,
    table: &Table,
    outcome: &dyn Outcome,
    mut out: impl Write,
) -> io::Result<()> {
    let widen = |scores: &[f32]| scores.iter().copied().map(f64::from).collect::<Vec<_>>();
    let columns = table.features.iter().filter_map(|column| match &column.values {
        Values::Numbers(values) => Some((column.name.clone(), values.iter().copied().collect())),
        Values::Categories(_) => None,
    });
    let report = ScoreReport {
        source,
        detector: &outcome.detector(),
        threshold: outcome.threshold().into(),
        training_scores: &widen(outcome.training_scores()),
        scores: &widen(&outcome.scores().scores),
        flagged: &outcome.scores().flagged,
        times: table.times.as_deref().unwrap_or_default(),
        columns: columns.collect(),
        explain: &|row| outcome.explain(row).summary,
    };
    out.write_all(report.html().as_bytes())
}
