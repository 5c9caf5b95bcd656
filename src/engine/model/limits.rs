//! Limits for every channel, from its history and the false-alarm budget.
//!
//! Each limit is the furthest of three:
//!
//! - **The tail.** The spacing of the highest peaks, continued as an exponential tail to the
//!   length of the budget. This serves skewed and spiky channels.
//! - **The room to wander.** A bell-shaped channel's record grows with the number of independent
//!   looks at it. The limit lies as far beyond the present record as that record should grow over
//!   the budget. A slowly wandering channel has had few looks, and gets much room.
//! - **The floor.** A few steps of the sensor's resolution, a changeover between known modes, and
//!   whatever past alarms have shown to be normal.

use serde::{Deserialize, Serialize};

use super::Nature;
use super::history::{Extremes, HORIZON, History, Moments};
use super::lane::*;
use super::modes::Modes;
use super::views::LIVELY;
use crate::engine::{Detection, Evidence};

/// The peaks that a tail is fitted to.
const TAIL_PEAKS: f32 = 16.0;
/// The budget is a ceiling for all channels together, so each side of each gets this much less.
const TAIL_CAUTION: f32 = 8.0;
const TAG_WEIGHT: f32 = 2.0;
const TAIL_SCALE: f32 = 0.9;
/// The same for the room to wander.
const ROOM_CAUTION: f32 = 300.0;
/// Extra room for a spread that was estimated from few independent looks.
const DOUBT: f32 = 1.0;
const DOUBT0: f32 = 0.5;
const ROOM_SCALE: f32 = 1.0;
const WHOLE_SCALE: f32 = 1.0;
const FOREST_SCALE: f32 = 1.0;
const REL_SCALE: f32 = 1.0;
const MODE_SCALE: f32 = 1.0;
const ACT_SCALE: f32 = 0.8;
const LEVEL_SCALE: f32 = 1.0;
const STEP_SCALE: f32 = 1.0;
const DAILY_SCALE: f32 = 3.0;
const PACE: f32 = 3.5;
const STEADY: f32 = 0.2;
const DAILY_GAIN: f32 = 0.7;
const REACH_POW: f32 = 1.0;
/// A running mean is held within this share of its limit's width beyond the limit.
const OVERSHOOT: f32 = 0.5;
/// A channel has no limits until it has this many values.
const FEWEST_VALUES: f32 = 48.0;
/// A switch may stay in one state this many times longer than it ever has.
const LONGER_DWELL: f32 = 2.0;

/// The limits of one lane.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Gauge {
    /// The upper limit of each channel and of its negation; infinite where there is none.
    pub limits: [Lane; 2],
    /// How far inside each limit the channel counts as entirely usual.
    widths: [Lane; 2],
    /// How far each channel may wander in one reading.
    pace: Lane,
}

impl Gauge {
    const OPEN: Self =
        Self { limits: [[f32::INFINITY; WIDTH]; 2], widths: [[1.0; WIDTH]; 2], pace: [0.0; WIDTH] };

    /// Each channel's severity: 0 when usual or missing, 1 at its limit.
    pub fn severities(&self, lane: &Lane) -> Lane {
        std::array::from_fn(|i| {
            let above = (lane[i] - self.limits[0][i]) / self.widths[0][i];
            let below = (-lane[i] - self.limits[1][i]) / self.widths[1][i];
            let beyond = if above > below { above } else { below };
            if beyond > -1.0 { beyond + 1.0 } else { 0.0 }
        })
    }

    /// The limits once `readings` have gone unlearned.
    fn loosen(&mut self, readings: f32) {
        for limits in &mut self.limits {
            limits.iter_mut().zip(self.pace).for_each(|(limit, pace)| *limit += pace * readings);
        }
    }

    /// The lowest and highest value that a channel may take.
    pub fn range(&self, channel: usize) -> [f32; 2] {
        [-self.limits[1][channel], self.limits[0][channel]]
    }

    /// Whether a value is nearer a channel's upper limit than its lower one.
    pub fn is_high(&self, channel: usize, x: f32) -> bool {
        let beyond =
            |side: usize, x: f32| (x - self.limits[side][channel]) / self.widths[side][channel];
        beyond(0, x) >= beyond(1, -x)
    }

    /// Holds a value within a little more than a channel's limits.
    pub fn restrain(&self, channel: usize, x: f32) -> f32 {
        let furthest =
            |side: usize| self.limits[side][channel] + OVERSHOOT * self.widths[side][channel];
        let x = if x > furthest(0) { furthest(0) } else { x };
        if -x > furthest(1) { -furthest(1) } else { x }
    }
}

/// The limits of all lanes. By default there are none.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Limits(Vec<Gauge>);

/// One channel's history, summed up.
struct Past {
    mean: f32,
    spread: f32,
    /// How many independent values the history is worth.
    looks: f32,
    /// The spread between spans that noise does not account for, per reading of the history.
    wander: f32,
    /// The budget, in lengths of the history.
    reach: f32,
}

impl Limits {
    /// No limits at all.
    pub const NONE: &Self = &Self(Vec::new());

    pub fn gauge(&self, lane: usize) -> &Gauge {
        self.0.get(lane).unwrap_or(&Gauge::OPEN)
    }

    /// Gives wandering channels the room that they may have used in so many readings.
    ///
    /// Nothing is learned during an alarm. Without this, a temperature that went on rising as it
    /// always has would keep the alarm up for ever.
    pub fn loosen(&mut self, readings: u64) {
        self.0.iter_mut().for_each(|gauge| gauge.loosen(readings as f32));
    }

    pub fn calibrate(
        history: &History,
        natures: &[Nature],
        modes: &Modes,
        tolerated: &[Extremes],
        settings: &Detection,
    ) -> Self {
        let interval = history.interval();
        let budget = (
            (settings.false_alarm_every.as_secs_f64() / HORIZON) as f32,
            (HORIZON / interval) as f32,
        );
        let mut gauges = vec![Gauge::OPEN; 1 + natures.len()];
        let channels = natures.len() as f32;
        let mut peaks = Vec::new();
        for (lane, gauge) in gauges.iter_mut().enumerate() {
            for channel in 0..WIDTH {
                let (evidence, number) = (evidence(lane, channel), lane * WIDTH + channel);
                let nature = lane.checked_sub(1).map(|tag| &natures[tag]);
                let fewest = match evidence {
                    _ if settings.without.contains(&evidence) => continue,
                    Evidence::Dwell if !nature.is_some_and(|nature| nature.cycles) => continue,
                    // The only tag has no others to relate to.
                    Evidence::Relation if natures.len() == 1 => continue,
                    Evidence::TimeOfDay => FEWEST_VALUES.max((86_400.0 / interval) as f32),
                    _ => FEWEST_VALUES,
                };
                let Some(past) = Past::of(history, number, fewest, budget) else { continue };
                // The time of day is only worth asking where it explains much of a tag's level.
                let level = || {
                    Past::of(history, lane * WIDTH + LEVEL, 0.0, budget)
                        .map_or(0.0, |level| level.spread)
                };
                if evidence == Evidence::TimeOfDay && past.spread > DAILY_GAIN * level() {
                    continue;
                }
                let (margin, floor) =
                    nature.map_or((1e-3, 0.0), |nature| floors(channel, nature, modes, lane - 1));
                gauge.pace[channel] = PACE * past.wander;
                // Only a high score or distance is strange.
                for side in 0..if lane == 0 { 1 } else { 2 } {
                    peaks.clear();
                    peaks.extend(
                        history
                            .of(number)
                            .flat_map(|tally| tally.peaks[side])
                            .filter(|peak| peak.is_finite()),
                    );
                    peaks.sort_unstable_by(|a, b| b.total_cmp(a));
                    let peaks = &peaks[..(peaks.len() * 2 / 3).clamp(2, TAIL_PEAKS as usize)];
                    let centre = if side == 0 { past.mean } else { -past.mean };
                    let mut limit = past.tail(peaks, channels);
                    if evidence != Evidence::Dwell {
                        limit = limit.max(past.room(peaks[1], channels));
                    }
                    let scale = match evidence {
                        Evidence::Forest => FOREST_SCALE,
                        Evidence::Joint => WHOLE_SCALE,
                        Evidence::Relation => REL_SCALE,
                        Evidence::Mode => MODE_SCALE,
                        Evidence::Activity => ACT_SCALE,
                        Evidence::Level => LEVEL_SCALE,
                        Evidence::Step => STEP_SCALE,
                        Evidence::TimeOfDay => DAILY_SCALE,
                        _ => 1.0,
                    };
                    limit = peaks[1] + scale * (limit - peaks[1]);
                    limit = limit.max(peaks[1] + margin);
                    if evidence == Evidence::Dwell {
                        limit = limit.max(peaks[0] * LONGER_DWELL.sqrt());
                    } else if side == 0 || evidence == Evidence::Step {
                        limit = limit.max(if floor > 0.0 { floor } else { limit });
                    }
                    if let Some(extremes) = tolerated.get(lane) {
                        let seen = extremes.sides[side][channel];
                        limit = limit.max(seen + 0.2 * (seen - centre));
                    }
                    let width = (limit - centre).min(2.0 * (limit - peaks[peaks.len() - 1]));
                    gauge.limits[side][channel] = limit;
                    gauge.widths[side][channel] = width.max(f32::MIN_POSITIVE);
                }
            }
        }
        Self(gauges)
    }
}

/// The least margin beyond a view's record, and the least limit that a changeover needs (or 0).
fn floors(view: usize, nature: &Nature, modes: &Modes, tag: usize) -> (f32, f32) {
    let (tick, between_modes) = (nature.resolution, modes.reach(tag));
    let lasting = if nature.binary { 0.5 } else { LEVEL_TICK } * tick;
    match view {
        VALUE => (2.5 * tick, 0.0),
        STEP => (2.5 * tick, 1.25 * between_modes),
        LEVEL | DAILY => (lasting, 0.0),
        ACTIVITY => ((ACT_TICK * tick).sqrt(), (4.0 * LIVELY * between_modes).sqrt()),
        DWELL => (1.0, 0.0),
        _ => (Z_MARGIN.max(lasting * modes.finest(tag)), 0.0),
    }
}
const LEVEL_TICK: f32 = 1.25;
const ACT_TICK: f32 = 0.25;
const Z_MARGIN: f32 = 0.3;

impl Past {
    fn of(history: &History, channel: usize, fewest: f32, budget: (f32, f32)) -> Option<Self> {
        let (mut all, mut spans, mut within) = (Moments::default(), 0.0, 0.0);
        for tally in history.of(channel) {
            all.merge(tally.moments);
            within += tally.moments.squares;
            spans += 1.0;
        }
        (all.count >= fewest && spans >= 2.0).then(|| Self {
            mean: all.mean,
            spread: (all.squares / all.count).sqrt(),
            // Independent values leave one part in the span's length of the variance between spans.
            looks: ((spans - 1.0) * within / (all.squares - within).max(0.0)).min(all.count),
            wander: (((all.squares - within) / all.count - STEADY * all.squares / all.count)
                .max(0.0))
            .sqrt()
                / all.count,
            reach: budget.0 * (budget.1 / all.count).max(1.0).powf(REACH_POW),
        })
    }

    /// The limit for one side, from its highest peaks in descending order.
    fn tail(&self, peaks: &[f32], channels: f32) -> f32 {
        // The very highest may be a fault that went unnoticed, so it counts as the second.
        let (record, last) = (peaks[1], peaks[peaks.len() - 1]);
        let excess: f32 = peaks.iter().map(|peak| peak.min(record) - last).sum();
        let scale = excess / (peaks.len() as f32 - 2.0).max(1.0);
        last + TAIL_SCALE
            * scale
            * (peaks.len() as f32 * self.reach * channels.powf(TAG_WEIGHT) * TAIL_CAUTION)
                .max(1.0)
                .ln()
    }

    fn room(&self, record: f32, channels: f32) -> f32 {
        let expected_record = |looks: f32| (2.0 * looks.ln()).sqrt();
        let looks = 1.0 + self.looks;
        let growth = expected_record(looks * (self.reach * channels * ROOM_CAUTION).max(1.0))
            - expected_record(looks);
        let doubt = 1.0 + DOUBT / (self.looks + DOUBT0).sqrt();
        record + ROOM_SCALE * self.spread * growth * doubt
    }
}
