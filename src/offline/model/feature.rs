//! From a table's columns to a detector's features.

use std::cmp::Reverse;
use std::collections::HashMap;

use ndarray::{Array2, ShapeBuilder};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Error;
use crate::detectors::{far_limits, quantile};
use crate::ingest::file::{Categories, Column, Table, Values};
use crate::plot::text;

/// A column's quantiles are exact enough from this many values.
const MAX_VALUES: usize = 10_000;
/// The usual range leaves out this share at each end.
const UNUSUAL_SHARE: f64 = 0.005;
/// Where more than this share of the training rows had a category to themselves, new categories
/// keep turning up, and one more is no anomaly in itself.
const OPEN_ENDED_SHARE: f64 = 0.001;
/// Text with a category for more than every second row, in at least this many rows, is a serial
/// number or a remark: it tells nothing of a row.
const FREE_TEXT_ROWS: usize = 20;

/// The columns that a model reads.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Schema {
    pub features: Vec<Feature>,
    /// Whether the training table named its columns, and how many it had.
    has_header: bool,
    columns: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Feature {
    pub name: String,
    /// Its place among the training table's columns.
    place: usize,
    encoding: Encoding,
    /// Encoded values outside these limits lie far beyond the training rows.
    limits: [f32; 2],
}

#[derive(Debug, Clone, Serialize, Deserialize)]
enum Encoding {
    /// Centred and scaled, which keeps 32 bits exact enough at any level.
    Number { centre: f64, scale: f64, usual: [f64; 2] },
    /// A category is its rank by frequency, and one never seen comes after the rarest: the rarer,
    /// the nearer the edge, and the sooner isolated. Each has its share of the training rows.
    Category(Vec<(String, f32)>),
}

impl Schema {
    pub fn learn(table: &Table) -> Result<Self, Error> {
        let learn = |(place, column): (usize, &Column)| {
            let (encoding, limits) = match &column.values {
                Values::Numbers(values) => learn_numbers(values, table.features.len())?,
                Values::Categories(categories) => learn_categories(categories)?,
            };
            Some(Feature { name: column.name.clone(), place, encoding, limits })
        };
        let mut features: Vec<_> =
            table.features.par_iter().enumerate().filter_map(learn).collect();
        if features.is_empty() {
            return Err(Error::NoFeatures);
        }
        // In order of name, with x2 before x10, so that the order of the columns changes no score.
        features.sort_by_cached_key(|feature| (feature.name.len(), feature.name.to_lowercase()));
        Ok(Self { features, has_header: table.has_header, columns: table.features.len() })
    }

    pub fn text_columns(&self) -> Vec<&str> {
        let is_text = |feature: &&Feature| matches!(feature.encoding, Encoding::Category(_));
        self.features.iter().filter(is_text).map(|feature| feature.name.as_str()).collect()
    }

    /// The table's rows as features, column-major.
    pub fn encode(&self, table: &Table) -> Result<Array2<f32>, Error> {
        let columns = self.find_columns(table)?;
        let mut values = vec![f32::NAN; table.rows * columns.len()];
        let places = values.par_chunks_mut(table.rows.max(1));
        places.zip(&self.features).zip(columns).try_for_each(|((out, feature), column)| {
            column.map_or(Ok(()), |column| feature.encode(column, out))
        })?;
        let shape = (table.rows, self.features.len()).f();
        Ok(Array2::from_shape_vec(shape, values).expect("there is a value for each cell"))
    }

    /// Each feature's column; `None` if the table has it, but with nothing in it.
    fn find_columns<'a>(&self, table: &'a Table) -> Result<Vec<Option<&'a Column>>, Error> {
        if !(self.has_header && table.has_header) {
            if table.features.len() != self.columns {
                return Err(Error::ColumnCount { model: self.columns, file: table.features.len() });
            }
            return Ok(self
                .features
                .iter()
                .map(|feature| table.features.get(feature.place))
                .collect());
        }
        let filled = table.features.iter().map(|column| (column.name.as_str(), Some(column)));
        let empty = table.report.left_out.iter().filter(|(_, reason)| *reason == "empty");
        let columns = Finder::new(filled.chain(empty.map(|(name, _)| (name.as_str(), None))));
        let (mut found, mut missing) = (Vec::new(), Vec::new());
        for feature in &self.features {
            match columns.get(&feature.name) {
                Some(column) => found.push(column),
                None => missing.push(feature.name.clone()),
            }
        }
        if missing.is_empty() { Ok(found) } else { Err(Error::MissingColumns(missing)) }
    }
}

/// Looks a name up as it is spelled, and failing that in any letter case.
struct Finder<'a, T> {
    exact: HashMap<&'a str, T>,
    caseless: HashMap<String, T>,
}

impl<'a, T: Copy> Finder<'a, T> {
    fn new(items: impl DoubleEndedIterator<Item = (&'a str, T)> + Clone) -> Self {
        let caseless = items.clone().rev().map(|(name, item)| (name.to_lowercase(), item));
        Self { caseless: caseless.collect(), exact: items.collect() }
    }

    fn get(&self, name: &str) -> Option<T> {
        self.exact.get(name).or_else(|| self.caseless.get(&name.to_lowercase())).copied()
    }
}

fn learn_numbers(values: &[f64], columns: usize) -> Option<(Encoding, [f32; 2])> {
    let mut present: Vec<f64> = values.iter().copied().filter(|value| value.is_finite()).collect();
    if present.len() > MAX_VALUES {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
        let chosen = rand::seq::index::sample(&mut random, present.len(), MAX_VALUES);
        present = chosen.into_iter().map(|place| present[place]).collect();
    }
    present.sort_unstable_by(f64::total_cmp);
    let centre = *present.get(present.len() / 2)?;
    let spread = present[present.len() * 9 / 10] - present[present.len() / 10];
    let scale = if spread.is_normal() { spread } else { centre.abs().max(1.0) };
    let sorted: Vec<f32> =
        present.iter().map(|value| encode_number(*value, centre, scale)).collect();
    let limits = far_limits(&sorted, columns);
    let near = &sorted
        [sorted.partition_point(|&v| v < limits[0])..sorted.partition_point(|&v| v <= limits[1])];
    let usual = [UNUSUAL_SHARE, 1.0 - UNUSUAL_SHARE]
        .map(|share| decode_number(quantile(near, share), centre, scale));
    Some((Encoding::Number { centre, scale, usual }, limits))
}

fn encode_number(value: f64, centre: f64, scale: f64) -> f32 {
    (((value - centre) / scale) as f32).clamp(-1e30, 1e30)
}

/// The inverse of [`encode_number`], without the noise that rounding leaves around 0.
fn decode_number(encoded: f32, centre: f64, scale: f64) -> f64 {
    let value = centre + f64::from(encoded) * scale;
    if value.abs() < centre.abs() * f64::from(f32::EPSILON) { 0.0 } else { value }
}

fn learn_categories(categories: &Categories) -> Option<(Encoding, [f32; 2])> {
    let mut counts = vec![0usize; categories.names.len()];
    categories.codes.iter().flatten().for_each(|&code| counts[code as usize] += 1);
    let rows: usize = counts.iter().sum();
    if rows == 0 || (rows >= FREE_TEXT_ROWS && 2 * counts.len() > rows) {
        return None;
    }
    let mut ranked: Vec<_> = counts.iter().copied().zip(&categories.names).collect();
    ranked.sort_by_key(|&(count, name)| (Reverse(count), name));
    let alone = counts.iter().filter(|&&count| count == 1).count();
    let is_open_ended = alone > 1 && alone as f64 > OPEN_ENDED_SHARE * rows as f64;
    let limit = if is_open_ended { f32::INFINITY } else { ranked.len() as f32 - 0.5 };
    let shares = ranked.into_iter().map(|(count, name)| (name.clone(), count as f32 / rows as f32));
    Some((Encoding::Category(shares.collect()), [0.0, limit]))
}

impl Feature {
    fn encode(&self, column: &Column, out: &mut [f32]) -> Result<(), Error> {
        let changed = |from, to| Err(Error::ColumnKind(column.name.clone(), from, to));
        match (&self.encoding, &column.values) {
            (&Encoding::Number { centre, scale, .. }, Values::Numbers(values)) => {
                out.iter_mut()
                    .zip(values)
                    .for_each(|(out, &value)| *out = encode_number(value, centre, scale));
            }
            (Encoding::Category(known), Values::Categories(cells)) => {
                let ranks = Finder::new(
                    known.iter().enumerate().map(|(rank, (name, _))| (name.as_str(), rank)),
                );
                let rank = |name: &String| ranks.get(name).unwrap_or(known.len()) as f32;
                let ranks: Vec<f32> = cells.names.iter().map(rank).collect();
                for (out, code) in out.iter_mut().zip(&cells.codes) {
                    *out = code.map_or(f32::NAN, |code| ranks[code as usize]);
                }
            }
            (_, Values::Numbers(values)) if values.iter().all(|value| value.is_nan()) => {}
            (_, Values::Numbers(_)) => return changed("categories", "numbers"),
            (_, Values::Categories(_)) => return changed("numbers", "text"),
        }
        Ok(())
    }

    /// How far an encoded value lies beyond its limits, as a multiple of the distance between them.
    /// It is 1 for a category never seen, and not above 0 within the limits.
    pub fn excess(&self, encoded: f32) -> f32 {
        let [low, high] = self.limits;
        match self.encoding {
            // The limits of a column that never varied coincide, and its unit is its level.
            Encoding::Number { .. } => (low - encoded).max(encoded - high) / (high - low).max(1.0),
            Encoding::Category(_) => f32::from(encoded > high),
        }
    }

    /// Whether an encoded value is nothing out of the ordinary by itself.
    pub fn is_usual(&self, encoded: f32) -> bool {
        match &self.encoding {
            &Encoding::Number { centre, scale, usual: [low, high] } => {
                (low..=high).contains(&decode_number(encoded, centre, scale))
            }
            Encoding::Category(known) => known
                .get(encoded as usize)
                .is_some_and(|(_, share)| f64::from(*share) > UNUSUAL_SHARE),
        }
    }

    /// A value in plain words, such as "vibration 7.1, usually 2 to 3.2".
    pub fn describe(&self, encoded: f32) -> String {
        let name = &self.name;
        match &self.encoding {
            &Encoding::Number { centre, scale, usual: [low, high] } => {
                match text::numbers([decode_number(encoded, centre, scale), low, high]) {
                    [value, low, high] if low == high => format!("{name} {value}, usually {low}"),
                    [value, low, high] => format!("{name} {value}, usually {low} to {high}"),
                }
            }
            Encoding::Category(known) => match known.get(encoded as usize) {
                Some((category, share)) => {
                    let percent = text::number((f64::from(*share) * 1e4).ceil() / 100.0);
                    format!("{name} {category}, as in {percent}% of training")
                }
                None => format!("{name} has a value never seen in training"),
            },
        }
    }
}
