//! The readings that models are trained on: a random few from the asset's whole life, so that
//! nights, recipes and seasons stay known.

use ndarray::Array2;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};

use crate::engine::model::cell::Cell;
use crate::engine::model::lags::LAGS;
use crate::engine::model::profile::FEWEST_VALUES;
use crate::engine::model::training::Origin;
use crate::engine::rows::{Blank, Rows};
use crate::engine::time::{DAY, Lapse};

/// Rows in the sample.
pub const ROWS: usize = 512;
/// Rows fade over this many seconds, so that last winter is known and the one before is not.
const HORIZON: f64 = 400.0 * DAY;
/// The most rows that are pinned.
const MOST_PINNED: usize = ROWS / 4;

/// A stretch of an asset's life in which a tag was in alarm.
#[derive(Debug, Clone, Copy)]
pub struct Exclusion {
    pub tag: usize,
    pub ages: [f64; 2],
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Sample {
    origins: Vec<Origin>,
    rows: Rows<Cell>,
    /// The readings that have been offered.
    offered: u64,
}

impl Sample {
    /// A sample of rows of values whose times are not known, from the life of an asset of this age.
    pub fn of_values(rows: &[Vec<f32>], age: Lapse, interval: f64) -> Self {
        let (mut sample, count) = (Self::default(), rows.len().min(ROWS));
        for place in 0..count {
            let cell = |&x: &f32| Cell::new(x, [f32::NAN; LAGS], f32::NAN);
            let cells: Vec<_> = rows[place * rows.len() / count].iter().map(cell).collect();
            let age = 0.5 * age.seconds * place as f64 / count as f64;
            sample.put(place, Origin { time: None, age, pinned: false }, &cells);
        }
        // They teach no lags or rhythms, so new rows take over within weeks.
        sample.offered = age.readings.min((7.0 * DAY / interval) as u64).max(count as u64);
        sample
    }

    /// Its rows, in no order.
    pub fn rows(&self) -> &Rows<Cell> {
        &self.rows
    }

    /// The place that the next reading is to take, if any: reservoir sampling, after Vitter.
    pub fn draw(&mut self, interval: f32) -> Option<usize> {
        self.offered += 1;
        if self.origins.len() < ROWS {
            return Some(self.origins.len());
        }
        let horizon = ((HORIZON / f64::from(interval)) as u64).max(4 * ROWS as u64);
        let place = random(self.offered, self.offered.min(horizon));
        (place < ROWS && !self.origins[place].pinned).then_some(place)
    }

    pub fn put(&mut self, place: usize, origin: Origin, cells: &[Cell]) {
        if place == self.origins.len() {
            self.origins.push(origin);
            self.rows.push(cells, ROWS);
        } else {
            self.origins[place] = origin;
            self.rows.widen(cells.len());
            self.rows.row_mut(place).copy_from_slice(cells);
        }
    }

    /// Adds a row whatever its luck. Past [`MOST_PINNED`], the oldest pin comes out.
    pub fn insert(&mut self, origin: Origin, cells: &[Cell]) {
        let mut place = self.origins.iter().position(|row| row.age == origin.age);
        if place.is_none() && self.origins.len() == ROWS {
            let start = random(origin.age.to_bits(), ROWS as u64);
            place = (start..ROWS).chain(0..start).find(|&place| !self.origins[place].pinned);
        }
        self.put(place.unwrap_or(self.origins.len()), origin, cells);
        let pinned = self.origins.iter_mut().filter(|row| row.pinned);
        let mut pinned: Vec<_> = pinned.collect();
        if pinned.len() > MOST_PINNED {
            pinned.sort_by(|a, b| a.age.total_cmp(&b.age));
            pinned[0].pinned = false;
        }
    }

    /// Makes a tag missing in the rows between two ages.
    pub fn blank(&mut self, Exclusion { tag, ages: [from, to] }: Exclusion) {
        for (index, origin) in self.origins.iter().enumerate() {
            if (from..=to).contains(&origin.age) && tag < self.rows.width() {
                self.rows.row_mut(index)[tag] = Cell::BLANK;
            }
        }
    }

    /// The rows to train on in order of time, with what is excluded made missing.
    ///
    /// Rows past the age `ripe` may hold wear that has not shown yet. They are left out, unless
    /// they are pinned or belong to one of the admitted `states`.
    pub fn select(
        &self,
        tags: usize,
        exclusions: &[Exclusion],
        states: &[[f64; 2]],
        ripe: f64,
    ) -> (Vec<Origin>, Array2<Cell>) {
        let within = |age: f64, [from, to]: [f64; 2]| (from..=to).contains(&age);
        let is_ripe = |origin: &Origin| {
            origin.age <= ripe
                || origin.pinned
                || states.iter().any(|&ages| within(origin.age, ages))
        };
        let mut order: Vec<_> = (0..self.origins.len()).collect();
        if self.origins.iter().filter(|origin| is_ripe(origin)).count() >= FEWEST_VALUES {
            order.retain(|&index| is_ripe(&self.origins[index]));
        }
        order.sort_by(|&a, &b| self.origins[a].age.total_cmp(&self.origins[b].age));
        let origins: Vec<_> = order.iter().map(|&index| self.origins[index]).collect();

        let mut cells = vec![Cell::BLANK; order.len() * tags];
        for (row, &index) in cells.chunks_exact_mut(tags).zip(&order) {
            row[..self.rows.width()].copy_from_slice(self.rows.row(index));
        }
        for &Exclusion { tag, ages: [from, to] } in exclusions {
            let first = origins.partition_point(|origin| origin.age < from);
            for row in (first..order.len()).take_while(|&row| origins[row].age <= to) {
                cells[row * tags + tag] = Cell::BLANK;
            }
        }
        let cells = Array2::from_shape_vec((order.len(), tags), cells);
        (origins, cells.expect("cells fill whole rows"))
    }
}

/// A number below `bound` that depends only on `key`.
fn random(key: u64, bound: u64) -> usize {
    Xoshiro256PlusPlus::seed_from_u64(key).random_range(0..bound) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    fn origin(age: f64, pinned: bool) -> Origin {
        Origin { time: None, age, pinned }
    }

    fn fill(sample: &mut Sample, ages: std::ops::Range<u32>) {
        for age in ages {
            if let Some(place) = sample.draw(1.0) {
                sample.put(place, origin(age.into(), false), &[Cell::new(1.0, [1.0; LAGS], 0.0)]);
            }
        }
    }

    #[test]
    fn covers_the_whole_life_and_keeps_what_is_pinned() {
        let mut sample = Sample::default();
        fill(&mut sample, 0..1_000);
        sample.insert(origin(999.5, true), &[Cell::new(2.0, [2.0; LAGS], 0.0)]);
        fill(&mut sample, 1_000..100_000);
        let (origins, cells) = sample.select(1, &[], &[], f64::MAX);
        let early = origins.iter().filter(|origin| origin.age < 50_000.0).count();
        assert!((ROWS * 7 / 16..ROWS * 9 / 16).contains(&early), "{early}");
        assert_eq!(cells.column(0).iter().filter(|cell| cell.value() == 2.0).count(), 1);
    }

    #[test]
    fn leaves_out_alarms_and_the_newest_rows_but_not_an_admitted_state() {
        let mut sample = Sample::default();
        fill(&mut sample, 0..200);
        let alarm = Exclusion { tag: 0, ages: [10.0, 19.0] };
        let (origins, cells) = sample.select(1, &[alarm], &[[180.0, 189.0]], 99.0);
        assert_eq!(origins.len(), 110);
        assert_eq!(cells.column(0).iter().filter(|cell| cell.value().is_nan()).count(), 10);
    }
}
