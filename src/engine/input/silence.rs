//! Whether an asset has stopped sending, judged by its own rhythm.

use serde::{Deserialize, Serialize};

use crate::engine::Time;
use crate::engine::time::DAY;

/// No asset is silent sooner than this many seconds.
pub const SHORTEST: f64 = 60.0;
/// Seconds that a sender which is known to have gone may take to come back.
const GRACE: f64 = 10.0;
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
#[serde(default)]
pub struct Silence {
    pub presence: Presence,
    last_arrival: Time,
    /// When readings could arrive again, if they could not since the last one.
    listening_since: Option<Time>,
    /// The two longest pauses in seconds, longest first, each with its end.
    pauses: [(f64, Time); 2],
    /// When its sender was last known to be there, with no change to report.
    #[serde(skip)]
    alive: Option<Time>,
    /// Whether its latest reading was one that settings say not to judge.
    pub off_duty: bool,
    /// Whether its sender is known to have gone.
    #[serde(skip)]
    is_offline: bool,
}

impl Silence {
    /// The rhythm of an asset that was last heard then, and has paused this long.
    pub fn resume(presence: Presence, last_arrival: Time, pauses: [(f64, Time); 2]) -> Self {
        Self { presence, last_arrival, pauses, ..Self::default() }
    }

    /// Notes an arrival. A backlog arrives faster than it was measured and a batch slower, so the
    /// pause is the longer of that in arrivals and the `seconds` of the asset's own time.
    pub fn arrive(&mut self, arrived: Time, seconds: f32, first: bool) {
        let waited = arrived.seconds_since(self.last_arrival);
        if waited < -MEMORY {
            // In a recording a reading arrives at its own time, which was wrong.
            self.last_arrival = arrived;
            for pause in self.pauses.iter_mut().filter(|pause| pause.1 > arrived) {
                *pause = (0.0, arrived);
            }
        } else if self.listening_since.take().is_none() && !first {
            self.note_pause(waited.max(seconds.into()), arrived);
        }
        self.last_arrival = arrived.max(self.last_arrival);
        self.presence = Presence::Sending;
        self.is_offline = false;
    }

    /// Notes what a protocol says of whether the sender is there.
    pub fn hear_of(&mut self, is_alive: bool, now: Time) {
        self.alive = Some(now);
        self.is_offline = !is_alive;
    }

    fn note_pause(&mut self, pause: f64, end: Time) {
        let [longest, second] = &mut self.pauses;
        if pause >= second.0 || end.seconds_since(second.1) > MEMORY {
            let outdated = end.seconds_since(longest.1) > MEMORY && pause < MEMORY;
            *second = (pause, end);
            if pause >= longest.0 || outdated {
                std::mem::swap(longest, second);
            }
        }
    }

    pub fn listen_from(&mut self, now: Time) {
        self.listening_since = Some(now);
    }

    /// When the present quiet began, as far as we could have heard.
    pub fn quiet_since(&self) -> Time {
        let since = self.listening_since.unwrap_or(self.last_arrival);
        self.alive.map_or(since, |alive| alive.max(since))
    }

    /// The seconds of quiet that mean silence. One long pause may have been a fault; the second
    /// longest is a habit.
    pub fn patience(&self, readings: u64, interval: f64) -> f64 {
        if readings < FEWEST_READINGS {
            return f64::INFINITY;
        }
        if self.is_offline {
            return GRACE;
        }
        SHORTEST.max(5.0 * interval).max(2.5 * self.pauses[0].0.min(self.pauses[1].0))
    }
}
