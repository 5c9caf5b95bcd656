//! The period in which an asset's readings lie, whatever a wrong clock has said now and then.

use super::{Range, Reader};
use crate::engine::Time;
use crate::state::Error;

/// The readings are counted in this many steps of the period, which is narrowed so many times at most.
const STEPS: usize = 100;
const ROUNDS: usize = 4;
/// This share of the readings at either end is left out, if the rest then take less than this share
/// of the period.
const STRAYS: f64 = 0.01;
const CRAMPED: f64 = 0.1;

impl Reader {
    /// The first and last time of an asset's readings, but for a few that lie far from all others.
    pub fn extent(&self, asset: &str) -> Result<Option<[Time; 2]>, Error> {
        let Some(mut period) = self.ends(asset)? else { return Ok(None) };
        for _ in 0..ROUNDS {
            let rows = self.times(&Range::of(asset, period), STEPS)?;
            let counts = || rows.readings.iter().map(|&count| f64::from(count));
            let strays = STRAYS * counts().sum::<f64>();
            let (Some(first), Some(last)) =
                (outer(counts(), strays), outer(counts().rev(), strays))
            else {
                break;
            };
            let length = period[1].seconds_since(period[0]);
            let step = std::time::Duration::from_secs_f64(length / STEPS as f64);
            let core = [rows.times[first], period[1].min(rows.times[rows.len() - 1 - last] + step)];
            if core[1].seconds_since(core[0]) >= CRAMPED * length {
                break;
            }
            period = core;
        }
        Ok(Some(period))
    }
}

/// How many rows together hold no more than `most` readings; `None` if all do.
fn outer(mut counts: impl Iterator<Item = f64>, most: f64) -> Option<usize> {
    let mut sum = 0.0;
    counts.position(|count| {
        sum += count;
        sum > most
    })
}
