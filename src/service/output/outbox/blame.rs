//! What becomes of the messages that were in flight when a connection ended.

use std::time::Instant;

use super::Outbox;
use crate::mqtt;
use crate::service::output::vetting::Ruling;
use crate::service::status::telemetry::Dropped;

/// After this many hang-ups on a message alone, it is taken to be their cause.
const TRIALS: u8 = 3;
pub(super) const BARRED: &str = "it hangs up on this topic, which is left out for 15 minutes at a time; check \
    its access rules, and its limits on topics and sizes";

/// What outputs had to do with the end of a connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Blame {
    /// None was in flight.
    Nothing,
    Unknown,
    /// One was the cause, and will not be again.
    Found,
}

impl Outbox {
    /// Lines up what was in flight to be sent again, unless it has shown itself to be the `cause`.
    pub fn handle_disconnect(&mut self, cause: &mqtt::Error) -> Blame {
        let (trial, in_flight) = (self.trial.take(), std::mem::take(&mut self.in_flight));
        let mut blame = if in_flight.is_empty() { Blame::Nothing } else { Blame::Unknown };
        if cause.may_be_for_a_message() {
            self.hang_ups = [self.hang_ups[1], Some(Instant::now())];
        }
        for (_, number) in in_flight.into_iter().rev() {
            let entry = self.entry(number);
            if cause.may_be_for_a_message() {
                entry.hang_ups = entry.hang_ups.saturating_add(1);
                entry.failed_trials += u8::from(trial.is_some());
            }
            let allowed = if trial == Some(Ruling::Retry) { 1 } else { TRIALS };
            if entry.failed_trials < allowed {
                self.ready.push_front(number);
            } else {
                self.convict(number, cause);
                blame = Blame::Found;
            }
        }
        // A flat topic's trial goes first, since it may spare others theirs. Then come alarms, so
        // that they pass while other topics are still being tried.
        let mut ready = std::mem::take(&mut self.ready);
        ready.make_contiguous().sort_by_cached_key(|&number| {
            (!self.entry(number).tries_flat, !self.message(number).retain)
        });
        self.ready = ready;
        blame
    }

    /// Deals with a message that the broker keeps hanging up on.
    fn convict(&mut self, number: u64, cause: &mqtt::Error) {
        if !(cause.may_be_for_a_topic() && self.try_flat(number)) {
            self.bar(number);
            self.finish(number, Some((Dropped::Refused, &format!("{BARRED} ({cause})"))));
        }
    }

    /// Lines up a message that failed to be tried under a flat topic, if that may help.
    pub(super) fn try_flat(&mut self, number: u64) -> bool {
        let topic = self.message(number).topic.clone();
        if self.entry(number).tries_flat || self.vetting.flat_to_try(&topic).is_none() {
            return false;
        }
        let entry = self.entry(number);
        (entry.tries_flat, entry.failed_trials) = (true, 0);
        self.ready.push_front(number);
        true
    }

    pub(super) fn bar(&mut self, number: u64) {
        let message = self.message(number).clone();
        self.vetting.bar(&message, Instant::now());
    }
}
