//! Whether an asset has stopped sending, judged by its own rhythm.

use serde::{Deserialize, Serialize};

use super::clock::DAY;
use crate::engine::Time;

/// No asset is silent sooner than this many seconds.
pub const SHORTEST: f64 = 60.0;
/// Readings before an asset has a rhythm.
const FEWEST_READINGS: u64 = 16;
/// A pause is forgotten after this many seconds.
const MEMORY: f64 = 30.0 * DAY;

/// Whether an asset is sending.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Presence {
    #[default]
    Sending,
    /// Silent on its own, which is an alarm.
    Silent,
    /// Silent together with many others, which is one notice for all.
    InOutage,
    /// Silent, which an operator has accepted.
    Excused,
}

/// An asset's rhythm of arrivals.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Silence {
    pub presence: Presence,
    last_arrival: Time,
    /// When readings could arrive again, if they could not since the last one.
    listening_since: Option<Time>,
    /// The two longest pauses in seconds, longest first, each with its end.
    pauses: [(f64, Time); 2],
}

impl Silence {
    /// Notes an arrival. A backlog arrives faster than it was measured and a batch slower, so the
    /// pause is the longer of that in arrivals and the `seconds` of the asset's own time.
    pub fn arrive(&mut self, arrived: Time, seconds: f32, first: bool) {
        if self.listening_since.take().is_none() && !first {
            let pause = arrived.seconds_since(self.last_arrival).max(seconds.into());
            let [longest, second] = &mut self.pauses;
            if pause >= second.0 || arrived.seconds_since(second.1) > MEMORY {
                *second = (pause, arrived);
                if pause >= longest.0 || arrived.seconds_since(longest.1) > MEMORY {
                    std::mem::swap(longest, second);
                }
            }
        }
        (self.last_arrival, self.presence) = (arrived.max(self.last_arrival), Presence::Sending);
    }

    pub fn listen_from(&mut self, now: Time) {
        self.listening_since = Some(now);
    }

    /// When the present quiet began, as far as we could have heard.
    pub fn quiet_since(&self) -> Time {
        self.listening_since.unwrap_or(self.last_arrival)
    }

    /// The seconds of quiet that mean silence. One long pause may have been a fault; the second
    /// longest is a habit.
    pub fn patience(&self, readings: u64, interval: f64) -> f64 {
        if readings < FEWEST_READINGS {
            return f64::INFINITY;
        }
        SHORTEST.max(5.0 * interval).max(2.5 * self.pauses[0].0.min(self.pauses[1].0))
    }
}
