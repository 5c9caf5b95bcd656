//! What each channel has done on normal readings, for weeks, in constant memory.
//!
//! History is a row of spans of equal length. When there are too many, the oldest two go and the
//! rest merge in pairs, so it always covers most of the asset's life, but not its first minutes:
//! a dirty start is outgrown.

use serde::{Deserialize, Serialize};

use super::lane::{Lane, WIDTH};

/// Readings in a block. A block gives each channel one high and one low peak.
pub const BLOCK: u32 = 16;
/// Peaks that a span keeps for each side of a channel. So few, that one event cannot dominate.
const PEAKS: usize = 4;
/// The most spans.
const SPANS: usize = 12;
/// The most readings in a span; an `f32` mean stops moving beyond it.
const LONGEST_SPAN: u32 = 1 << 22;
/// History stops growing at this many seconds: a month.
pub const HORIZON: f64 = 30.0 * 86_400.0;
/// Spans grow to at least this many readings, so that slow assets have enough peaks.
const SHORTEST_FULL_SPAN: u32 = 256;

/// Count, mean and summed squared deviation.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Moments {
    pub count: f32,
    pub mean: f32,
    pub squares: f32,
}

impl Moments {
    pub fn merge(&mut self, other: Self) {
        if other.count > 0.0 {
            let (gap, weight) = (other.mean - self.mean, other.count / (self.count + other.count));
            self.squares += other.squares + gap * gap * self.count * weight;
            self.mean += gap * weight;
            self.count += other.count;
        }
    }
}

/// One channel over one span.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Tally {
    pub moments: Moments,
    /// The highest peaks of the channel and of its negation, highest first.
    pub peaks: [[f32; PEAKS]; 2],
}

impl Tally {
    const EMPTY: Self = Self {
        moments: Moments { count: 0.0, mean: 0.0, squares: 0.0 },
        peaks: [[f32::NEG_INFINITY; PEAKS]; 2],
    };

    fn add_peak(&mut self, side: usize, mut peak: f32) {
        if peak > self.peaks[side][PEAKS - 1] {
            for kept in &mut self.peaks[side] {
                (*kept, peak) = (kept.max(peak), kept.min(peak));
            }
        }
    }

    fn merge(&mut self, other: &Self) {
        self.moments.merge(other.moments);
        for (side, peaks) in other.peaks.iter().enumerate() {
            peaks.iter().for_each(|&peak| self.add_peak(side, peak));
        }
    }
}

/// The highest and lowest values of a lane's channels.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Extremes {
    /// The highest of each channel and of its negation.
    pub sides: [Lane; 2],
}

impl Extremes {
    pub const NONE: Self = Self { sides: [[f32::NEG_INFINITY; WIDTH]; 2] };

    pub fn add(&mut self, lane: &Lane) {
        let [high, low] = &mut self.sides;
        for i in 0..WIDTH {
            high[i] = if lane[i] > high[i] { lane[i] } else { high[i] };
            low[i] = if -lane[i] > low[i] { -lane[i] } else { low[i] };
        }
    }

    /// Keeps the further of each pair of extremes, and returns the nearer.
    pub fn merge(&mut self, other: &Self) -> Self {
        let mut nearer = *other;
        for (mine, theirs) in
            self.sides.as_flattened_mut().iter_mut().zip(nearer.sides.as_flattened_mut())
        {
            (*mine, *theirs) = (mine.max(*theirs), mine.min(*theirs));
        }
        nearer
    }
}

/// One lane over one block.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Running {
    count: Lane,
    mean: Lane,
    squares: Lane,
    extremes: Extremes,
}

impl Running {
    const EMPTY: Self = Self {
        count: [0.0; WIDTH],
        mean: [0.0; WIDTH],
        squares: [0.0; WIDTH],
        extremes: Extremes::NONE,
    };

    /// Welford's update, without branches so that it vectorises.
    fn add(&mut self, lane: &Lane) {
        for (i, x) in lane.iter().enumerate() {
            let gap = if x.is_nan() { 0.0 } else { x - self.mean[i] };
            self.count[i] += if x.is_nan() { 0.0 } else { 1.0 };
            let shift = gap / if self.count[i] > 1.0 { self.count[i] } else { 1.0 };
            self.mean[i] += shift;
            self.squares[i] += gap * (gap - shift);
        }
        self.extremes.add(lane);
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Stretch<T> {
    readings: u32,
    seconds: f64,
    cells: Vec<T>,
}

impl<T> Stretch<T> {
    const EMPTY: Self = Self { readings: 0, seconds: 0.0, cells: Vec::new() };
}

/// Every channel's past.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct History {
    spans: Vec<Stretch<Tally>>,
    span_readings: u32,
    /// The block being filled, and the one before it. That one waits too, so that the run-up to an
    /// alarm can be taken back.
    blocks: [Stretch<Running>; 2],
}

impl Default for History {
    fn default() -> Self {
        Self { spans: Vec::new(), span_readings: 2 * BLOCK, blocks: [Stretch::EMPTY; 2] }
    }
}

impl History {
    /// Learns a reading that came `seconds` after the one before.
    pub fn add(&mut self, lanes: &[Lane], seconds: f32) {
        let block = &mut self.blocks[0];
        block.cells.resize(lanes.len(), Running::EMPTY);
        block.cells.iter_mut().zip(lanes).for_each(|(running, lane)| running.add(lane));
        block.readings += 1;
        block.seconds += f64::from(seconds);
        if block.readings == BLOCK {
            self.turn();
        }
    }

    /// Commits the readings that are still waiting.
    pub fn flush(&mut self) {
        self.turn();
        self.turn();
    }

    /// Drops the readings that are still waiting, and says how many they were.
    pub fn retract(&mut self) -> usize {
        let count = self.blocks.iter().map(|block| block.readings as usize).sum();
        self.blocks = [Stretch::EMPTY; 2];
        count
    }

    /// Counts one more peak for each side of each channel.
    pub fn add_peaks(&mut self, lanes: &[Extremes]) {
        let Some(span) = self.spans.last_mut() else { return };
        for (tallies, extremes) in span.cells.chunks_exact_mut(WIDTH).zip(lanes) {
            for (i, tally) in tallies.iter_mut().enumerate() {
                (0..2).for_each(|side| tally.add_peak(side, extremes.sides[side][i]));
            }
        }
    }

    /// Forgets a channel, whose meaning has changed.
    pub fn forget(&mut self, channel: usize) {
        let tallies = self.spans.iter_mut().filter_map(|span| span.cells.get_mut(channel));
        tallies.for_each(|tally| *tally = Tally::EMPTY);
        self.retract();
    }

    /// The spans in which a channel, numbered across lanes, has values.
    pub fn of(&self, channel: usize) -> impl Iterator<Item = &Tally> + Clone {
        let tallies = self.spans.iter().filter_map(move |span| span.cells.get(channel));
        tallies.filter(|tally| tally.moments.count > 0.0)
    }

    /// The mean seconds between readings.
    pub fn interval(&self) -> f64 {
        let readings: f64 = self.spans.iter().map(|span| f64::from(span.readings)).sum();
        (self.spans.iter().map(|span| span.seconds).sum::<f64>() / readings).max(1e-4)
    }

    /// Commits the waiting block, and lets the one being filled wait.
    fn turn(&mut self) {
        self.blocks.swap(0, 1);
        if self.blocks[0].readings == 0 {
            return;
        }
        if self.spans.last().is_none_or(|span| span.readings >= self.span_readings) {
            self.make_room();
            self.spans.push(Stretch::EMPTY);
        }
        let (block, span) = (&mut self.blocks[0], self.spans.last_mut().expect("just ensured"));
        span.readings += std::mem::take(&mut block.readings);
        span.seconds += std::mem::take(&mut block.seconds);
        span.cells.resize(span.cells.len().max(block.cells.len() * WIDTH), Tally::EMPTY);
        for (tallies, running) in span.cells.chunks_exact_mut(WIDTH).zip(block.cells.drain(..)) {
            for (i, tally) in tallies.iter_mut().enumerate() {
                let (count, mean, squares) =
                    (running.count[i], running.mean[i], running.squares[i]);
                tally.moments.merge(Moments { count, mean, squares });
                (0..2).for_each(|side| tally.add_peak(side, running.extremes.sides[side][i]));
            }
        }
    }

    fn make_room(&mut self) {
        if self.spans.len() < SPANS {
            return;
        }
        let seconds: f64 = self.spans.iter().map(|span| span.seconds).sum();
        if seconds >= HORIZON && self.span_readings >= SHORTEST_FULL_SPAN
            || self.span_readings >= LONGEST_SPAN
        {
            self.spans.remove(0);
            return;
        }
        self.span_readings *= 2;
        let mut spans = std::mem::take(&mut self.spans).into_iter().skip(2);
        while let (Some(older), Some(mut newer)) = (spans.next(), spans.next()) {
            newer.readings += older.readings;
            newer.seconds += older.seconds;
            newer.cells.iter_mut().zip(&older.cells).for_each(|(mine, theirs)| mine.merge(theirs));
            self.spans.push(newer);
        }
    }
}
