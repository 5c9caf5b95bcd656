//! How a reading moves an asset's clock and its watch for silence, and a forecast of both.

use super::Asset;
use crate::engine::input::clock::{Clock, Step};
use crate::engine::input::silence::{Presence, Silence};
use crate::engine::{Reading, Time};

/// Notes a reading's time and arrival. Gives its step, unless it is late, a repeat or `off_duty`.
/// `known` says whether a reading of the same time and values has been seen.
pub fn arrive(
    clock: &mut Clock,
    silence: &mut Silence,
    reading: &Reading,
    off_duty: bool,
    known: impl FnOnce() -> bool,
) -> Option<Step> {
    let first = clock.age.readings == 0;
    let step = if off_duty { None } else { clock.advance(reading, known) };
    // Time off duty is a gap to the clock, but no pause in the asset's sending.
    let resumes = std::mem::replace(&mut silence.off_duty, off_duty);
    let pause = step.filter(|_| !resumes).map_or(0.0, |step| step.seconds);
    silence.arrive(reading.arrived, pause, first);
    step
}

/// A copy of all that decides whether an asset is silent.
pub struct Rhythm {
    clock: Clock,
    silence: Silence,
}

impl Asset {
    pub fn rhythm(&self) -> Rhythm {
        Rhythm { clock: self.clock.clone(), silence: self.silence.clone() }
    }
}

impl Rhythm {
    /// Moves on by a reading. Returns false, and is of no further use, if what the reading does
    /// depends on the values of earlier ones.
    pub fn foresee(&mut self, reading: &Reading, off_duty: bool) -> bool {
        let mut is_sure = true;
        arrive(&mut self.clock, &mut self.silence, reading, off_duty, || {
            std::mem::replace(&mut is_sure, false)
        });
        is_sure
    }

    /// Whether a tick might change the asset's presence.
    pub fn needs_tick(&self, now: Time) -> bool {
        let patience = self.silence.patience(self.clock.age.readings, self.clock.interval());
        match self.silence.presence {
            Presence::Sending => now.seconds_since(self.silence.quiet_since()) > patience,
            Presence::InOutage => true,
            Presence::Silent | Presence::Excused => false,
        }
    }
}
