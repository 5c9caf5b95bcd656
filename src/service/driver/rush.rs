//! Trading a little latency for CPU when messages pour in.
//!
//! Being woken costs more than a message does. A service that keeps up with a fast broker is woken
//! for nearly every one, so in a rush it pauses briefly and takes them in batches.

use std::time::{Duration, Instant};

/// This many messages in [`WINDOW`], 40,000 a second, are a rush.
const MESSAGES: u64 = 400;
const WINDOW: Duration = Duration::from_millis(10);
/// A batch of this many has paid for its wake-up.
const FULL_BATCH: u64 = 32;
const PAUSE: Duration = Duration::from_micros(250);

/// The messages of the present window and of the one before.
pub struct Rush {
    began: Instant,
    counts: [u64; 2],
}

impl Rush {
    pub fn new() -> Self {
        Self { began: Instant::now(), counts: [0; 2] }
    }

    /// Counts a batch, and returns how long to let the next one gather, if at all.
    pub fn pause_after(&mut self, batch: u64, now: Instant) -> Option<Duration> {
        let age = now - self.began;
        if age >= WINDOW {
            let before = if age < 2 * WINDOW { self.counts[0] } else { 0 };
            *self = Self { began: now, counts: [0, before] };
        }
        self.counts[0] += batch;
        let rushing = self.counts.iter().any(|&count| count >= MESSAGES);
        (rushing && (1..FULL_BATCH).contains(&batch)).then_some(PAUSE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_high_rate_is_batched() {
        for (micros_apart, batched) in [(100, false), (10, true)] {
            let (mut rush, start) = (Rush::new(), Instant::now());
            let at = |n: u64| start + Duration::from_micros(n * micros_apart);
            let last = (0..5_000).map(|n| rush.pause_after(1, at(n))).fold(None, |_, pause| pause);
            assert_eq!(last.is_some(), batched);
            assert_eq!(rush.pause_after(1, at(10_000)), None);
        }
    }
}
