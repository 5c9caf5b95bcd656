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

use super::history::{Extremes, History, Moments};
use super::lane::{LEVEL, STEP, WIDTH, evidence};
use super::limits::{Gauge, Limits};
use super::modes::Modes;
use super::nature::Nature;
use super::views::{self, ACTIVITY_WEIGHT};
use crate::engine::{Detection, Evidence};

/// A channel has no limits until it has this many values.
const FEWEST_VALUES: f32 = 48.0;
/// The forest waits for this many: its scores leap whenever a tag first wanders somewhere new.
const FEWEST_SCORES: f32 = 1_000.0;
/// With this few values a history has hardly any peaks, and its margins are doubled.
const YOUNG: f32 = 80.0;
/// The peaks that a tail is fitted to.
const TAIL_PEAKS: usize = 16;
/// Each side of each view gets this part of the budget.
const TAIL_CAUTION: f32 = 12.0;
/// The budget is divided by this power of the number of tags. One would do if no tail were heavier
/// than exponential.
const TAG_POWER: f32 = 1.75;
/// A channel whose record lies this many spreads out has a heavy tail. Its part of the budget is
/// divided by a further power of the number of tags, up to 8.
const HEAVY: f32 = 5.0;
const HEAVY_POWER: f32 = 3.0;
/// A running mean is nearer a bell than its input, so its tail is exponential in this power of
/// its distance from the centre. A bell's would be 2.
const MEAN_BEND: f32 = 1.25;
/// The room to wander is for this many budgets, so that clean noise stays far below the budget.
const ROOM_CAUTION: f32 = 300.0;
/// A spread from few looks may be far too small: the room doubles at about this many.
const DOUBT: f32 = 5.0;
/// Activity is under a root, which shortens its tail, so it needs this share of the usual margin.
const ACTIVITY_MARGIN: f32 = 0.85;
/// Days differ more than a few of them show, so the time of day gets this many margins.
const DAILY_MARGIN: f32 = 2.0;
/// And at least this many times the noise of its tag, so that a slow departure raises one alarm.
const DAILY_NOISE: f32 = 2.0;
/// The time of day is used where it leaves at most this share of the spread of a tag's level.
const DAILY_GAIN: f32 = 0.7;
/// A switch may stay in one state this many times longer than it ever has.
const LONGER_DWELL: f32 = 2.0;
/// The least margin of a view that is measured in spreads.
const LEAST_SPREADS: f32 = 0.3;
/// What has been tolerated may be exceeded by this share.
const TOLERANCE: f32 = 0.2;
/// A channel wanders if more than this share of its variance lies between spans.
const STEADY: f32 = 0.2;
/// Over another length of its history, it may wander this many of its spreads. A straight trend
/// takes 3.5.
const PACE: f32 = 7.0;

/// All that limits follow from.
pub struct Calibration<'a> {
    pub history: &'a History,
    pub natures: &'a [Nature],
    pub modes: &'a Modes,
    /// What past alarms have shown to be normal.
    pub tolerated: &'a [Extremes],
    pub settings: &'a Detection,
}

/// One channel's history, summed up.
struct Past {
    count: f32,
    mean: f32,
    spread: f32,
    /// How many independent values the history is worth.
    looks: f32,
    /// The spread between spans that noise does not account for, per reading of the history.
    wander: f32,
    /// The budget, in lengths of the history.
    reach: f32,
}

impl Calibration<'_> {
    pub fn limits(&self) -> Limits {
        let gauge = |lane| {
            let mut gauge = Gauge::OPEN;
            for channel in 0..WIDTH {
                if let Some(past) =
                    self.past(lane, channel).filter(|past| self.applies(lane, channel, past))
                {
                    gauge.pace[channel] = PACE * past.wander;
                    // Over all tags, only a high score or distance is strange.
                    for side in 0..if lane == 0 { 1 } else { 2 } {
                        (gauge.limits[side][channel], gauge.widths[side][channel]) =
                            self.limit(lane, channel, side, &past);
                    }
                }
            }
            gauge
        };
        (0..=self.natures.len()).map(gauge).collect()
    }

    fn past(&self, lane: usize, channel: usize) -> Option<Past> {
        let (mut all, mut spans, mut within) = (Moments::default(), 0.0, 0.0);
        for tally in self.history.of(lane * WIDTH + channel) {
            all.merge(tally.moments);
            within += tally.moments.squares;
            spans += 1.0;
        }
        let evidence = evidence(lane, channel);
        let interval = self.history.interval();
        let fewest = match evidence {
            Evidence::TimeOfDay => FEWEST_VALUES.max((86_400.0 / interval) as f32),
            Evidence::Forest => FEWEST_SCORES,
            _ => FEWEST_VALUES,
        };
        let between = (all.squares - within).max(0.0);
        let budget = (self.settings.false_alarm_every.as_secs_f64() / interval) as f32;
        (all.count >= fewest && spans >= 2.0).then(|| Past {
            count: all.count,
            mean: all.mean,
            spread: (all.squares / all.count).sqrt().max(f32::MIN_POSITIVE),
            // Independent values leave one part in the span's length of the variance between spans.
            looks: ((spans - 1.0) * within / between).min(all.count * views::weight(evidence)),
            wander: ((between - STEADY * all.squares).max(0.0) / all.count).sqrt() / all.count,
            reach: (budget / all.count).max(1.0),
        })
    }

    /// Whether a channel means anything for this asset and tag.
    fn applies(&self, lane: usize, channel: usize, past: &Past) -> bool {
        match evidence(lane, channel) {
            evidence if self.settings.without.contains(&evidence) => false,
            Evidence::Dwell => self.natures[lane - 1].cycles,
            Evidence::Relation => self.natures.len() > 1,
            Evidence::TimeOfDay => {
                self.past(lane, LEVEL).is_some_and(|level| past.spread <= DAILY_GAIN * level.spread)
            }
            _ => true,
        }
    }

    /// The limit of a channel (side 0) or of its negation (side 1), and the width inside it.
    fn limit(&self, lane: usize, channel: usize, side: usize, past: &Past) -> (f32, f32) {
        let (evidence, tags) = (evidence(lane, channel), self.natures.len() as f32);
        let peaks = self.history.of(lane * WIDTH + channel).flat_map(|tally| tally.peaks[side]);
        let mut peaks: Vec<_> = peaks.filter(|peak| peak.is_finite()).collect();
        peaks.sort_unstable_by(|a, b| b.total_cmp(a));
        peaks.truncate((peaks.len() * 2 / 3).clamp(2, TAIL_PEAKS));
        let [highest, record, ..] = peaks[..] else { return (f32::INFINITY, 1.0) };
        // The very highest may be a fault that went unnoticed, so the second counts as the record.
        peaks[0] = record;

        let centre = if side == 0 { past.mean } else { -past.mean };
        let bend = if views::weight(evidence) < 0.2 { MEAN_BEND } else { 1.0 };
        let heavy = record - centre > HEAVY * past.spread;
        let spikes = if heavy { tags.min(8.0).powf(HEAVY_POWER) } else { 1.0 };
        let tail = past.tail(&peaks, centre, bend, spikes * tags.powf(TAG_POWER)) - record;
        let margin = match evidence {
            // A dwell is no bell: it climbs to the same height in every cycle.
            Evidence::Dwell => tail.max(highest * LONGER_DWELL.sqrt() - record),
            Evidence::Activity => ACTIVITY_MARGIN * tail.max(past.room(tags)),
            Evidence::TimeOfDay => {
                let noise = self.past(lane, STEP).map_or(0.0, |step| step.spread);
                (DAILY_MARGIN * tail.max(past.room(tags))).max(DAILY_NOISE * noise)
            }
            _ => tail.max(past.room(tags)),
        };
        let margin = margin * (1.0 + (YOUNG / past.count).powi(2));
        let mut limit = record + margin.max(self.least_margin(lane, evidence));
        match evidence {
            Evidence::Step => limit = limit.max(1.25 * self.modes.reach(lane - 1)),
            Evidence::Activity if side == 0 => {
                limit = limit.max((4.0 * ACTIVITY_WEIGHT * self.modes.reach(lane - 1)).sqrt())
            }
            _ => {}
        }
        if let Some(extremes) = self.tolerated.get(lane) {
            let seen = extremes.sides[side][channel];
            // The channels over all tags answer one pattern differently from model to model.
            let tolerance = if lane == 0 { 3.0 * TOLERANCE } else { TOLERANCE };
            limit = limit.max(seen + tolerance * (seen - centre));
        }
        // Where the usual peaks lie near the limit, as in a bounded channel, they count as half.
        let width = (limit - centre).min(2.0 * (limit - peaks[peaks.len() - 1]));
        (limit, width.max(f32::MIN_POSITIVE))
    }

    /// The least margin beyond a channel's record: a coarse sensor may tick twice, or settle on
    /// the next tick.
    fn least_margin(&self, lane: usize, evidence: Evidence) -> f32 {
        let Some(tag) = lane.checked_sub(1) else { return 1e-3 };
        let tick = self.natures[tag].resolution;
        let lasting = if self.natures[tag].binary { 0.5 } else { 1.25 } * tick;
        match evidence {
            Evidence::Value | Evidence::Step => 2.5 * tick,
            Evidence::Level | Evidence::TimeOfDay => lasting,
            Evidence::Activity => 0.5 * tick.sqrt(),
            Evidence::Dwell => 1.0,
            _ => LEAST_SPREADS.max(lasting * self.modes.finest(tag)),
        }
    }
}

impl Past {
    /// Where the tail of these peaks, highest first, is exceeded once in a budget that is
    /// divided among `sharers`.
    fn tail(&self, peaks: &[f32], centre: f32, bend: f32, sharers: f32) -> f32 {
        let height = |peak: f32| ((peak - centre).max(0.0) / self.spread).powf(bend);
        let (count, lowest) = (peaks.len() as f32, height(peaks[peaks.len() - 1]));
        let scale =
            peaks.iter().map(|&peak| height(peak) - lowest).sum::<f32>() / (count - 2.0).max(1.0);
        let rarity = count * self.reach * TAIL_CAUTION * sharers;
        centre + self.spread * (lowest + scale * rarity.ln()).powf(1.0 / bend)
    }

    /// How much the record of a bell-shaped channel should grow over the budget.
    fn room(&self, tags: f32) -> f32 {
        let record_of = |looks: f32| (2.0 * looks.ln()).sqrt();
        let looks = 1.0 + self.looks;
        let growth = record_of(looks * self.reach * ROOM_CAUTION * tags) - record_of(looks);
        self.spread * growth * (1.0 + DOUBT / (self.looks + 0.5))
    }
}
