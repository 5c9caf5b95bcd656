//! A series of any length in a fixed amount of memory.

use crate::engine::Time;

/// About one bucket per pixel of a wide chart. Even, since buckets merge in pairs.
const MAX_BUCKETS: usize = 800;

const EMPTY: [f64; 2] = [f64::NAN; 2];

/// The lowest and highest value in each of a few hundred equal runs of a series, so that no spike
/// is lost however long the series grows. Traces of the same length have the same runs.
#[derive(Debug, Clone, Default)]
pub struct Trace {
    buckets: Vec<[f64; 2]>,
    /// Each bucket holds two to this power of values.
    doublings: u32,
    len: u64,
}

impl Trace {
    /// Adds a value. One that is not finite counts as missing.
    #[inline]
    pub fn push(&mut self, value: f64) {
        self.push_range([value; 2]);
    }

    /// Adds a time, as seconds since 1970.
    pub(crate) fn push_time(&mut self, time: Time) {
        self.push(time.seconds_since(Time::default()));
    }

    /// Adds a lowest and a highest value as one entry.
    #[inline]
    pub(crate) fn push_range(&mut self, range: [f64; 2]) {
        if self.at_new_bucket() {
            self.open_bucket();
        }
        self.len += 1;
        if let Some(last) = self.buckets.last_mut()
            && range.iter().all(|value| value.is_finite())
        {
            *last = union(*last, range);
        }
    }

    /// Whether the next value starts a bucket.
    fn at_new_bucket(&self) -> bool {
        self.len & (self.bucket_len() - 1) == 0
    }

    /// How many values each bucket stands for.
    pub(crate) fn bucket_len(&self) -> u64 {
        1 << self.doublings
    }

    /// The lowest and highest value of each run; NaN where all are missing.
    pub(crate) fn buckets(&self) -> &[[f64; 2]] {
        &self.buckets
    }

    /// The lowest and highest value; NaN if all are missing.
    pub(crate) fn range(&self) -> [f64; 2] {
        self.buckets.iter().copied().fold(EMPTY, union)
    }

    fn open_bucket(&mut self) {
        if self.buckets.len() == MAX_BUCKETS {
            self.buckets = self.buckets.chunks(2).map(|pair| union(pair[0], pair[1])).collect();
            self.doublings += 1;
        }
        self.buckets.push(EMPTY);
    }
}

impl FromIterator<f64> for Trace {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut trace = Self::default();
        values.into_iter().for_each(|value| trace.push(value));
        trace
    }
}

impl FromIterator<[f64; 2]> for Trace {
    fn from_iter<I: IntoIterator<Item = [f64; 2]>>(ranges: I) -> Self {
        let mut trace = Self::default();
        ranges.into_iter().for_each(|range| trace.push_range(range));
        trace
    }
}

impl FromIterator<Time> for Trace {
    fn from_iter<I: IntoIterator<Item = Time>>(times: I) -> Self {
        let mut trace = Self::default();
        times.into_iter().for_each(|time| trace.push_time(time));
        trace
    }
}

/// The range that covers both; NaN gives way.
pub(super) fn union(a: [f64; 2], b: [f64; 2]) -> [f64; 2] {
    [a[0].min(b[0]), a[1].max(b[1])]
}

/// The lowest and highest of the finite values; NaN if there are none.
pub(super) fn range_of(values: impl IntoIterator<Item = f64>) -> [f64; 2] {
    values.into_iter().filter(|value| value.is_finite()).map(|value| [value; 2]).fold(EMPTY, union)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_spike_in_a_million_keeps_its_height_and_place() {
        let trace: Trace = (0..1_000_000).map(|i| if i == 777_777 { 9.0 } else { 1.0 }).collect();
        assert!(trace.buckets().len() <= MAX_BUCKETS);
        let spike = trace.buckets().iter().position(|bucket| *bucket == [1.0, 9.0]);
        assert_eq!(spike, Some(777_777 / trace.bucket_len() as usize));
    }
}
