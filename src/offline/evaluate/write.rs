//! An evaluation for the terminal or a spreadsheet.

use std::io::{self, Write};

use crate::ingest::file::CsvWriter;
use crate::plot::report::{Advice, EvaluationReport};

/// Writes the tables in aligned columns, then the headline figures and the cheapest flags.
pub fn write_text(report: &EvaluationReport, mut out: impl Write) -> io::Result<()> {
    for table in &report.tables {
        let rows = || [&table.header].into_iter().chain(&table.rows);
        let width =
            |column: usize| rows().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<usize> = (0..table.header.len()).map(width).collect();
        writeln!(out, "{}", table.title)?;
        for row in rows() {
            for (column, (cell, &width)) in row.iter().zip(&widths).enumerate() {
                if column == 0 {
                    write!(out, "  {cell:<width$}")?
                } else {
                    write!(out, "  {cell:>width$}")?
                }
            }
            writeln!(out)?;
        }
        writeln!(out)?;
    }
    report.facts.iter().try_for_each(|(name, value)| writeln!(out, "{name}: {value}"))?;
    if let Some(Advice { flags, usage }) = &report.advice {
        writeln!(out, "\n{usage}\ncheapest: {}", flags.join(" "))?;
    }
    Ok(())
}

/// Writes the tables as CSV, each with its header, and an empty line between them.
pub fn write_csv(report: &EvaluationReport, out: impl Write) -> io::Result<()> {
    let mut csv = CsvWriter::new(out);
    for (nth, table) in report.tables.iter().enumerate() {
        if nth > 0 {
            csv.end_row()?;
        }
        for row in [&table.header].into_iter().chain(&table.rows) {
            for cell in row {
                if cell.parse::<f64>().is_ok_and(f64::is_finite) {
                    csv.value(cell)
                } else {
                    csv.text(cell)
                };
            }
            csv.end_row()?;
        }
    }
    csv.finish().map(drop)
}
