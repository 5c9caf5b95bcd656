//! A node's `seq`, which counts its messages from 0 to 255 and so shows when some are lost.

use std::time::Duration;

use crate::engine::Time;

/// How long a skipped message may take to come after all, as it can through a cluster of brokers.
const REORDER_TIMEOUT: Duration = Duration::from_secs(2);

/// A number up to this far behind is a repeat, and not a loss of nearly a whole round.
const REPEAT_DISTANCE: u8 = 16;

#[derive(Debug, Default)]
pub(super) struct Sequence {
    last: Option<u8>,
    /// The numbers that were skipped and may still come, and until when they are waited for.
    awaited: Vec<u8>,
    deadline: Time,
    /// The messages that never came.
    pub lost: u64,
}

impl Sequence {
    /// Starts again, as at a node's birth or death.
    pub fn restart(&mut self) {
        self.last = None;
        self.awaited.clear();
    }

    /// Takes a message's number, and says how many earlier messages now count as lost.
    pub fn advance(&mut self, seq: u8, now: Time) -> u64 {
        let is_overdue =
            !self.awaited.is_empty() && now > self.deadline || self.awaited.len() > u8::MAX.into();
        let lost = if is_overdue { self.awaited.drain(..).len() as u64 } else { 0 };
        self.lost += lost;
        let is_repeat = self.last.is_some_and(|last| last.wrapping_sub(seq) <= REPEAT_DISTANCE);
        if let Some(at) = self.awaited.iter().position(|&awaited| awaited == seq) {
            self.awaited.swap_remove(at);
        } else if !is_repeat && let Some(last) = self.last.replace(seq) {
            if self.awaited.is_empty() {
                self.deadline = now + REORDER_TIMEOUT;
            }
            let skipped = (1..seq.wrapping_sub(last)).map(|step| last.wrapping_add(step));
            self.awaited.extend(skipped);
        }
        lost
    }
}
