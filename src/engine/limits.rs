//! The limit of every channel, from its own past and the false-alarm budget.
//!
//! With mean m, standard deviation s and usual peak p, a limit lies at
//!
//! ```text
//! p + max(room, tail, ticks),    and at least m + floor × noise
//! ```
//!
//! - **Room.** The highest of n independent values of a bell is about s·√(2 ln n) from its mean.
//!   The room is how much that should still grow over the budget. A slowly wandering channel has
//!   shown few independent values, and gets much room.
//! - **Tail.** A peak many s out shows a heavy tail, whose peaks grow in proportion to themselves.
//! - **Ticks.** A coarse sensor may move by a few steps of its resolution.
//!
//! The room is capped once a channel has been known for days. A slow channel has too few values
//! for any of this, so its margin is a multiple of its peak that shrinks with age.
//!
//! While a tag is in alarm its limits stand still, except that a channel which has always wandered
//! may go on doing so at its usual pace.
//!
//! Known patterns are applied afterwards, and only ever widen a limit to their fixed ceiling.

use serde::{Deserialize, Serialize};

use super::evidence::{self, CHANNELS, Channel, FAST, Lane, Measure, Peaks, WIDTH};
use super::learner::Statistics;
use super::learner::history::Past;
use super::model::expectation::Expectations;
use super::model::profile::Profile;
use super::{Detection, Evidence};

/// A channel has no limits until it has this many values, and this many times its own length.
const FEWEST_VALUES: f32 = 24.0;
const FEWEST_LENGTHS: f32 = 10.0;
/// The forest waits for this many: its scores are too usual on the readings that it was grown on.
const FEWEST_SCORES: f32 = 1_000.0;
/// Each side of each channel gets this part of the budget.
const CAUTION: f32 = 600.0;
/// A spread from few independent values may be far too small: the room doubles at about this many.
const DOUBT: f32 = 30.0;
/// The doubt falls with this power of their number.
const DOUBT_POWER: f32 = 1.5;
/// The slow channels' margin is this many times their peak, and √2 times that after so many blocks.
const SLOW_MARGIN: f32 = 2.2;
const SLOW_YOUNG: f32 = 100.0;
/// With this few values a history has hardly any peaks, and some tag among many soon passes them.
/// Its margins then grow by their own size for each of the asset's tags, counted as at least a few.
const YOUNG: f32 = 38.0;
const FEW_TAGS: f32 = 6.0;
/// A peak this many standard deviations out shows a fully heavy tail.
const HEAVY: f32 = 5.5;
/// Such a peak grows by its own height over this many e-folds of time.
const TAIL_FOLDS: f32 = 9.0;
/// A channel wanders if more than this share of its variance lies between spans.
const STEADY: f32 = 0.06;
/// Over another length of its history, it may wander this many of its spreads. A straight trend
/// takes 3.5.
const PACE: f32 = 9.0;
/// A tag has an idle level if that lies this many of its spreads under the mean.
const IDLE_DEPTH: f32 = 4.0;
/// A few mild nights look like one too, so all but a switch must have shown it for this many blocks.
const IDLE_BLOCKS: f32 = 72.0;
/// A residual that wanders from hour to hour does so from day to day, though few days have shown
/// it yet. The limit of wear is at least this many spreads of the longest fast channel.
const HOURS_TO_DAY: f32 = 3.0;
/// A coarse sensor's mean may move by this many steps of its resolution.
const MEAN_TICKS: f32 = 1.25;
/// A young model is often a little off for a while: after this many readings, the floors of the
/// residual's means are still doubled.
const UNPROVEN: f32 = 1_500.0;
/// Over weeks, a channel has shown how it wanders. Its room is then at most this many times its
/// peak, and twice that after so many seconds.
const MOST_ROOM: f32 = 1.2;
const SETTLED: f32 = 300_000.0;
/// A change is material from this share of its tag's range on, and this share of its size.
const MATERIAL_RANGE: f32 = 0.02;
const MATERIAL_SIZE: f32 = 0.005;
/// A ceiling lies this much further out than the pattern went.
pub const TOLERANCE: f32 = 1.3;

/// The limits of one lane, each as its distance from the centre: below, then above.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Gauge {
    pub centre: Lane,
    /// Readings within these are learned. Infinite where a channel has no limit.
    pub normal: [Lane; 2],
    /// Readings within these raise nothing. They are wider by the ceilings of known events.
    pub allowed: [Lane; 2],
    /// The least change that is worth a call, in the tag's unit.
    pub material: f32,
    /// How far each channel may wander in one reading.
    pace: Lane,
}

impl Gauge {
    pub const OPEN: Self = Self {
        centre: [0.0; WIDTH],
        normal: [[f32::INFINITY; WIDTH]; 2],
        allowed: [[f32::INFINITY; WIDTH]; 2],
        material: 0.0,
        pace: [0.0; WIDTH],
    };

    /// Each channel's distance from its centre as a multiple of its limit, negative below the
    /// centre, and 0 where it has nothing to say.
    #[inline]
    pub fn severities(&self, lane: &Lane, [below, above]: &[Lane; 2]) -> Lane {
        std::array::from_fn(|i| {
            let distance = lane[i] - self.centre[i];
            let severity = distance / if distance > 0.0 { above[i] } else { below[i] };
            if severity.is_nan() { 0.0 } else { severity }
        })
    }

    /// The lowest and highest that a channel may be, at this share of its normal limits.
    pub fn range(&self, channel: usize, share: f32) -> [f32; 2] {
        let [below, above] = self.normal.each_ref().map(|side| share * side[channel]);
        [self.centre[channel] - below, self.centre[channel] + above]
    }

    /// Gives wandering channels the room that they may use in so many readings.
    pub fn loosen(&mut self, readings: f32) {
        for side in self.normal.iter_mut().chain(&mut self.allowed) {
            side.iter_mut().zip(self.pace).for_each(|(limit, pace)| *limit += pace * readings);
        }
    }

    /// Widens the limits to the ceilings of known patterns.
    pub fn apply(&mut self, Ceilings { states, events }: &Ceilings) {
        Self::widen(&self.centre, &mut self.normal, states);
        Self::widen(&self.centre, &mut self.allowed, states);
        Self::widen(&self.centre, &mut self.allowed, events);
    }

    fn widen(centre: &Lane, limits: &mut [Lane; 2], ceilings: &Peaks) {
        for i in 0..WIDTH {
            limits[0][i] = limits[0][i].max(TOLERANCE * (centre[i] - ceilings.low[i]));
            limits[1][i] = limits[1][i].max(TOLERANCE * (ceilings.high[i] - centre[i]));
        }
    }
}

/// How far known patterns let a tag's channels go.
#[derive(Debug, Clone, Copy)]
pub struct Ceilings {
    /// In states, which are learned like any normal reading.
    pub states: Peaks,
    /// In events, which are let pass but never learned, so that they cannot grow unseen.
    pub events: Peaks,
}

/// All that limits follow from.
pub struct Calibration<'a> {
    pub statistics: &'a Statistics,
    pub expectations: &'a Expectations,
    /// For each tag; empty if there are no known patterns.
    pub ceilings: &'a [Ceilings],
    pub settings: &'a Detection,
    /// The asset's age, and its seconds between readings and between blocks.
    pub age: f64,
    pub intervals: [f32; 2],
}

impl Calibration<'_> {
    pub fn of_whole(&self) -> Gauge {
        let mut gauge = Gauge::OPEN;
        for (index, past) in self.statistics.past(0, self.age).iter().enumerate().take(FAST) {
            let channel = evidence::whole(index);
            let ready = index != evidence::FOREST || past.count >= FEWEST_SCORES;
            if ready && self.is_ready(&channel, channel.evidence, past) {
                gauge.centre[index] = past.mean;
                gauge.normal[1][index] = self.reach(index, &channel, past, 1, 1e-3);
            }
        }
        gauge.allowed = gauge.normal;
        gauge
    }

    pub fn of_tag(&self, tag: usize) -> Gauge {
        let mut gauge = Gauge::OPEN;
        let Some(profile) = self.expectations.profile(tag) else { return gauge };
        let noise = self.expectations.prediction(tag).map_or(0.0, |tag| tag.noise);
        let pasts = self.statistics.past(1 + tag, self.age);
        let span = profile.span();
        gauge.material = (MATERIAL_RANGE * span).max(MATERIAL_SIZE * profile.magnitude);
        let unproven = 1.0 + UNPROVEN / pasts[evidence::RESIDUAL].count;
        let wandering = HOURS_TO_DAY * pasts[evidence::LONG].spread;
        for (index, mut past) in pasts.into_iter().enumerate() {
            let channel = &CHANNELS[index];
            if !self.is_ready(channel, evidence_of(self.expectations, tag, index), &past) {
                continue;
            }
            if index == evidence::IDLE && !self.has_idle_level(tag, profile, &pasts) {
                continue;
            }
            if index <= evidence::LEVEL {
                // The sample remembers further back than history does.
                let inset =
                    if index == evidence::LEVEL { 3.0 * pasts[evidence::STEP].spread } else { 0.0 };
                past.peaks = [
                    past.peaks[0].min(profile.low + inset),
                    past.peaks[1].max(profile.high - inset),
                ];
            }
            if channel.measure == Measure::Position {
                // A long mean differs from span to span even in pure noise. What it averages tells
                // whether the tag really wanders.
                past.wander = pasts
                    [if channel.of_residual { evidence::RESIDUAL } else { evidence::VALUE }]
                .wander;
            }
            let least = channel.least * span;
            let floor = match channel.measure {
                Measure::Ratio => [channel.floor; 2],
                Measure::Liveliness => {
                    [0.0, least.max(0.5 * profile.resolution).sqrt() - past.mean]
                }
                Measure::Jump if index < FAST => {
                    [least.max(channel.floor * pasts[evidence::STEP].spread); 2]
                }
                _ if index == evidence::WEAR => {
                    [least.max(channel.floor * noise).max(wandering); 2]
                }
                _ if channel.of_residual && channel.length > 1.0 => {
                    [least.max(channel.floor * noise * unproven); 2]
                }
                _ => [least.max(channel.floor * noise); 2],
            };
            gauge.centre[index] = past.mean;
            if index < FAST {
                let wandering = past.spread * (past.wander - STEADY).max(0.0).sqrt();
                gauge.pace[index] = PACE * wandering / past.count;
            }
            for (side, floor) in floor.into_iter().enumerate().skip(usize::from(!channel.two_sided))
            {
                let ticks = ticks(channel, index >= FAST, profile, past.peaks[side]);
                let reach = self.reach(index, channel, &past, side, ticks);
                gauge.normal[side][index] = reach.max(floor);
            }
        }
        gauge.allowed = gauge.normal;
        if let Some(ceilings) = self.ceilings.get(tag) {
            gauge.apply(ceilings);
        }
        gauge
    }

    /// Whether a tag falls to one level, day after day, from far above.
    fn has_idle_level(&self, tag: usize, profile: &Profile, pasts: &[Past; WIDTH]) -> bool {
        let (lows, mean) = (&pasts[evidence::IDLE], pasts[evidence::VALUE].mean);
        let is_deep = mean - lows.mean >= IDLE_DEPTH * lows.spread.max(0.02 * profile.span());
        // The low of a tag that smoothly follows others is the weather's, or the load's.
        let follows = self.expectations.evidence(tag) == Some(Evidence::Relation);
        is_deep
            && (profile.is_switch() || lows.count >= IDLE_BLOCKS && (profile.is_split || !follows))
    }

    fn is_ready(&self, channel: &Channel, evidence: Evidence, past: &Past) -> bool {
        // Wear is measured at equal conditions, which is what `mode` has always stood for.
        let wanted = evidence != Evidence::Baseline || self.settings.uses(Evidence::Mode);
        let enough = past.count >= FEWEST_VALUES.max(FEWEST_LENGTHS * channel.length);
        wanted && self.settings.uses(evidence) && enough && past.spans >= 2.0
    }

    /// The distance from a channel's mean to its lower (side 0) or upper limit.
    fn reach(&self, index: usize, channel: &Channel, past: &Past, side: usize, ticks: f32) -> f32 {
        let slow = index >= FAST;
        let peak = (past.peaks[side] - past.mean).abs();
        // Independent values leave one part in the span's length of the variance between spans.
        let independent = (past.spans - 1.0) * (1.0 - past.wander) / past.wander;
        // The budget in lengths of the history, times all that share it.
        let budget =
            self.settings.false_alarm_every.as_secs_f32() / self.intervals[usize::from(slow)];
        let tags = self.expectations.profiles.len() as f32;
        let folds = (budget / past.count * CAUTION * tags).ln().max(1.0);

        if slow {
            let youth = (1.0 + SLOW_YOUNG / past.count).sqrt();
            let peak = peak.max(past.spread);
            return peak + (SLOW_MARGIN * peak * youth * folds / TAIL_FOLDS).max(ticks);
        }
        let seen = (1.0 + independent.min(past.count / channel.length)).ln();
        let growth = (2.0 * (seen + folds)).sqrt() - (2.0 * seen).sqrt();
        let doubt = 1.0 + (DOUBT / (independent + 0.5)).powf(DOUBT_POWER);
        let seconds = past.count * self.intervals[0];
        let most = MOST_ROOM * peak.max(past.spread) * (1.0 + SETTLED / seconds);
        let room = (past.spread * growth * doubt).min(most);
        let heaviness = (peak / (HEAVY * past.spread)).powi(2).min(1.0);
        let tail = peak * heaviness * folds / TAIL_FOLDS;
        let youth = 1.0 + tags.max(FEW_TAGS) * (YOUNG / past.count).powi(2);
        peak + (youth * room.max(tail)).max(ticks)
    }
}

/// The least margin beyond a channel's peak: a coarse sensor may tick twice, or settle on the next
/// tick, and a switch may stay twice as long as it ever has.
fn ticks(channel: &Channel, slow: bool, profile: &Profile, peak: f32) -> f32 {
    match channel.measure {
        Measure::Position | Measure::Jump if channel.length <= 2.0 && !slow => {
            2.5 * profile.resolution
        }
        Measure::Position | Measure::Jump => MEAN_TICKS * profile.tick(),
        Measure::Liveliness => 0.5 * profile.resolution.sqrt(),
        Measure::Time => (0.5 * peak.abs()).max(1.0),
        Measure::Ratio => 0.0,
    }
}

/// The evidence that a channel of a tag gives. A residual is named after what predicts the tag.
pub fn evidence_of(expectations: &Expectations, tag: usize, channel: usize) -> Evidence {
    match CHANNELS[channel].evidence {
        Evidence::Relation if channel == evidence::RESIDUAL => {
            expectations.evidence(tag).unwrap_or(Evidence::Value)
        }
        Evidence::Relation => expectations.evidence(tag).unwrap_or(Evidence::Level),
        evidence => evidence,
    }
}
