//! The limits that channels are held to, and how far a reading is from them.

use serde::{Deserialize, Serialize};

use super::lane::{Lane, VALUE, WIDTH};

/// A running mean is held within this share of its limit's width beyond the limit.
const OVERSHOOT: f32 = 0.5;

/// The limits of one lane.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Gauge {
    /// The upper limit of each channel and of its negation; infinite where there is none.
    pub(super) limits: [Lane; 2],
    /// How far inside each limit the channel counts as entirely usual.
    pub(super) widths: [Lane; 2],
    /// How far each channel may wander in one reading.
    pub(super) pace: Lane,
}

impl Gauge {
    pub(super) const OPEN: Self =
        Self { limits: [[f32::INFINITY; WIDTH]; 2], widths: [[1.0; WIDTH]; 2], pace: [0.0; WIDTH] };

    /// By how many widths a channel is beyond its upper and its lower limit.
    fn beyond(&self, channel: usize, x: f32) -> (f32, f32) {
        let side =
            |side: usize, x: f32| (x - self.limits[side][channel]) / self.widths[side][channel];
        (side(0, x), side(1, -x))
    }

    /// Each channel's severity: 0 when usual or missing, 1 at its limit.
    pub fn severities(&self, lane: &Lane) -> Lane {
        std::array::from_fn(|channel| {
            let (above, below) = self.beyond(channel, lane[channel]);
            let beyond = if above > below { above } else { below };
            if beyond > -1.0 { beyond + 1.0 } else { 0.0 }
        })
    }

    /// The lowest and highest value that a channel may take.
    pub fn range(&self, channel: usize) -> [f32; 2] {
        [-self.limits[1][channel], self.limits[0][channel]]
    }

    /// The range that a channel usually keeps to: up to half its limits' severity.
    pub fn usual(&self, channel: usize) -> [f32; 2] {
        let side = |side: usize| self.limits[side][channel] - 0.5 * self.widths[side][channel];
        [-side(1), side(0)]
    }

    /// Whether a value is nearer a channel's upper limit than its lower one.
    pub fn is_high(&self, channel: usize, x: f32) -> bool {
        let (above, below) = self.beyond(channel, x);
        above >= below
    }

    /// Holds a running mean within a little more than its channel's limits.
    pub fn restrain(&self, channel: usize, x: f32) -> f32 {
        self.clamp(channel, x, OVERSHOOT)
    }

    /// Holds a tag's value within its limits.
    pub fn tame(&self, x: f32) -> f32 {
        self.clamp(VALUE, x, 0.0)
    }

    fn clamp(&self, channel: usize, x: f32, overshoot: f32) -> f32 {
        let furthest =
            |side: usize| self.limits[side][channel] + overshoot * self.widths[side][channel];
        let x = if x > furthest(0) { furthest(0) } else { x };
        if -x > furthest(1) { -furthest(1) } else { x }
    }
}

/// The limits of all lanes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Limits(Vec<Gauge>);

impl FromIterator<Gauge> for Limits {
    fn from_iter<I: IntoIterator<Item = Gauge>>(gauges: I) -> Self {
        Self(gauges.into_iter().collect())
    }
}

impl Limits {
    /// No limits at all.
    pub const NONE: &Self = &Self(Vec::new());

    pub fn gauge(&self, lane: usize) -> &Gauge {
        self.0.get(lane).unwrap_or(&Gauge::OPEN)
    }

    /// Gives wandering channels the room that they may use in one reading.
    ///
    /// Nothing is learned during an alarm. Without this, a temperature that went on rising as it
    /// always has would keep the alarm up for ever.
    pub fn loosen(&mut self) {
        for Gauge { limits, pace, .. } in &mut self.0 {
            limits.iter_mut().for_each(|side| *side = std::array::from_fn(|i| side[i] + pace[i]));
        }
    }
}
