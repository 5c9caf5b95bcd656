//! What each channel has done on normal readings, for weeks or a year, in constant memory.
//!
//! History is a row of spans of equal length. When there are too many, the oldest two go and the
//! rest merge in pairs, so it always covers most of the asset's life but not its first minutes:
//! a dirty start is outgrown.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The most spans.
const SPANS: usize = 12;
/// The most entries in a span; an `f32` mean stops moving beyond it.
const LONGEST_SPAN: u32 = 1 << 22;

/// The count, mean, summed squared deviation and extremes of `N` channels.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(bound = "[f32; N]: Serialize + DeserializeOwned")]
pub struct Tally<const N: usize> {
    pub count: [f32; N],
    pub mean: [f32; N],
    pub squares: [f32; N],
    pub low: [f32; N],
    pub high: [f32; N],
}

impl<const N: usize> Tally<N> {
    pub const EMPTY: Self = Self {
        count: [0.0; N],
        mean: [0.0; N],
        squares: [0.0; N],
        low: [f32::INFINITY; N],
        high: [f32::NEG_INFINITY; N],
    };

    /// Welford's update, without branches so that it vectorises.
    pub fn add(&mut self, values: &[f32]) {
        for (i, &x) in values[..N].iter().enumerate() {
            let gap = if x.is_nan() { 0.0 } else { x - self.mean[i] };
            self.count[i] += if x.is_nan() { 0.0 } else { 1.0 };
            let shift = gap / if self.count[i] > 1.0 { self.count[i] } else { 1.0 };
            self.mean[i] += shift;
            self.squares[i] += gap * (gap - shift);
            self.low[i] = if x < self.low[i] { x } else { self.low[i] };
            self.high[i] = if x > self.high[i] { x } else { self.high[i] };
        }
    }

    /// The parallel form of that update, after Chan.
    pub fn merge(&mut self, other: &Self) {
        for i in 0..N {
            let gap = other.mean[i] - self.mean[i];
            let weight = other.count[i] / (self.count[i] + other.count[i]).max(1.0);
            self.squares[i] += other.squares[i] + gap * (gap * self.count[i] * weight);
            self.mean[i] += gap * weight;
            self.count[i] += other.count[i];
            self.low[i] = self.low[i].min(other.low[i]);
            self.high[i] = self.high[i].max(other.high[i]);
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(bound = "[f32; N]: Serialize + DeserializeOwned")]
struct Span<const N: usize> {
    entries: u32,
    /// The asset's age at its start and at its end.
    ages: [f64; 2],
    lanes: Vec<Tally<N>>,
}

/// The past of `N` channels in each lane.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(bound = "[f32; N]: Serialize + DeserializeOwned")]
pub struct History<const N: usize> {
    spans: Vec<Span<N>>,
    doublings: u32,
}

/// One channel's history, summed up.
#[derive(Debug, Clone, Copy)]
pub struct Past {
    pub count: f32,
    pub mean: f32,
    pub spread: f32,
    /// The share of its variance that lies between spans: near 1 if it wanders.
    pub wander: f32,
    pub spans: f32,
    /// The second lowest and second highest of the spans' extremes, so that one fault that went
    /// unnoticed does not set them.
    pub peaks: [f32; 2],
}

impl<const N: usize> History<N> {
    /// Entries in a span.
    pub fn span_length(&self) -> u32 {
        2 << self.doublings
    }

    /// Adds an entry, which ends at `age`. Spans stop growing once they cover `horizon` seconds.
    pub fn add<'a>(&mut self, lanes: impl Iterator<Item = &'a Tally<N>>, age: f64, horizon: f64) {
        let start = self.spans.last().map_or(age, |span| span.ages[1]);
        if self.spans.last().is_none_or(|span| span.entries >= self.span_length()) {
            self.make_room(horizon);
            self.spans.push(Span { entries: 0, ages: [start, age], lanes: Vec::new() });
        }
        let span = self.spans.last_mut().expect("just ensured");
        span.entries += 1;
        span.ages[1] = age;
        for (lane, tally) in lanes.enumerate() {
            match span.lanes.get_mut(lane) {
                Some(mine) => mine.merge(tally),
                None => span.lanes.push(*tally),
            }
        }
    }

    fn make_room(&mut self, horizon: f64) {
        if self.spans.len() < SPANS {
            return;
        }
        let covered = self.spans[SPANS - 1].ages[1] - self.spans[0].ages[0];
        if covered >= horizon || self.span_length() >= LONGEST_SPAN {
            self.spans.remove(0);
            return;
        }
        self.doublings += 1;
        let mut spans = std::mem::take(&mut self.spans).into_iter().skip(2);
        while let (Some(older), Some(mut newer)) = (spans.next(), spans.next()) {
            newer.entries += older.entries;
            newer.ages[0] = older.ages[0];
            newer.lanes.iter_mut().zip(&older.lanes).for_each(|(mine, theirs)| mine.merge(theirs));
            self.spans.push(newer);
        }
    }

    /// Forgets a lane in the spans that end after the age `since`.
    pub fn retract(&mut self, lane: usize, since: f64) {
        let spans = self.spans.iter_mut().filter(|span| span.ages[1] > since);
        spans.filter_map(|span| span.lanes.get_mut(lane)).for_each(|tally| *tally = Tally::EMPTY);
    }

    /// Counts these extremes of a lane in the newest span.
    pub fn include(&mut self, lane: usize, low: &[f32], high: &[f32]) {
        if let Some(tally) = self.spans.last_mut().and_then(|span| span.lanes.get_mut(lane)) {
            for i in 0..N {
                tally.low[i] = tally.low[i].min(low[i]);
                tally.high[i] = tally.high[i].max(high[i]);
            }
        }
    }

    /// Multiplies the past of one channel.
    pub fn rescale(&mut self, lane: usize, channel: usize, factor: f32) {
        for tally in self.spans.iter_mut().filter_map(|span| span.lanes.get_mut(lane)) {
            tally.mean[channel] *= factor;
            tally.squares[channel] *= factor * factor;
            tally.low[channel] *= factor;
            tally.high[channel] *= factor;
        }
    }

    /// The past of each channel of a lane, over the spans that end by the age `until`.
    pub fn past(&self, lane: usize, until: f64) -> [Past; N] {
        let (mut all, mut within, mut spans) = (Tally::EMPTY, [0.0; N], [0.0; N]);
        let mut second = [[f32::INFINITY, f32::NEG_INFINITY]; N];
        let ripe = self.spans.iter().take_while(|span| span.ages[1] <= until);
        for tally in ripe.filter_map(|span| span.lanes.get(lane)) {
            for i in 0..N {
                second[i][0] = second[i][0].min(tally.low[i].max(all.low[i]));
                second[i][1] = second[i][1].max(tally.high[i].min(all.high[i]));
                within[i] += tally.squares[i];
                spans[i] += tally.count[i].min(1.0);
            }
            all.merge(tally);
        }
        std::array::from_fn(|i| Past {
            count: all.count[i],
            mean: all.mean[i],
            spread: (all.squares[i] / all.count[i]).sqrt(),
            wander: (1.0 - within[i] / all.squares[i]).max(0.0),
            spans: spans[i],
            peaks: second[i],
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn history(entries: u32, horizon: f64, value: impl Fn(u32) -> f32) -> History<1> {
        let mut history = History::default();
        for entry in 0..entries {
            let mut tally = Tally::EMPTY;
            tally.add(&[value(entry)]);
            history.add([&tally].into_iter(), entry.into(), horizon);
        }
        history
    }

    #[test]
    fn one_spike_does_not_set_the_peak_and_a_trend_wanders() {
        let spiked = history(1_000, 1e9, |i| if i == 900 { 50.0 } else { (i % 3) as f32 });
        let [past] = spiked.past(0, f64::MAX);
        assert!(past.peaks == [0.0, 2.0] && past.wander < 0.05, "{past:?}");
        assert!(history(1_000, 1e9, |i| i as f32).past(0, f64::MAX)[0].wander > 0.9);
    }

    #[test]
    fn forgets_beyond_its_horizon_and_what_is_retracted() {
        let mut history = history(10_000, 1_000.0, |i| i as f32);
        assert!(history.past(0, f64::MAX)[0].peaks[0] > 8_000.0);
        history.retract(0, 9_500.0);
        assert!(history.past(0, f64::MAX)[0].peaks[1] < 9_500.0);
    }
}
