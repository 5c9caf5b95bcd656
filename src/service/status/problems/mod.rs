//! What is being rejected or passed over, and why.

mod shape;

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Display;

use prometheus::IntCounter;
use serde::Serialize;

use super::telemetry::{NO_MEMORY, Telemetry, Throttle};
use crate::engine::{Refusal, Time};
use crate::ingest::{Outcome, PassedOver, Rejection};

/// Topics kept as examples of each reason.
const EXAMPLES: usize = 5;
/// The most that is kept of an example's topic.
const TOPIC_BYTES: usize = 200;

/// The messages that gave no samples for one reason.
#[derive(Debug, Clone, Serialize)]
pub struct Problem {
    /// Whether they could not be read. Otherwise they were understood and passed over.
    pub rejected: bool,
    /// The reason, as in the metrics' label.
    pub reason: &'static str,
    /// The reason in words, with its cure if there is one.
    pub detail: String,
    /// How many there have been since the start.
    pub count: u64,
    /// When the latest arrived.
    pub last: Time,
    /// A few of their topics, the latest new one first.
    pub topics: VecDeque<String>,
    /// The start of a payload from the first of those topics, with its values masked. Empty for
    /// commands, configuration and what the settings leave out.
    pub sample: String,
}

/// Counts, remembers and logs them.
pub(in crate::service) struct Problems {
    reasons: BTreeMap<(bool, &'static str), (Problem, IntCounter, Throttle)>,
    telemetry: Telemetry,
}

impl Problems {
    pub fn new(telemetry: Telemetry) -> Self {
        Self { reasons: BTreeMap::new(), telemetry }
    }

    /// Takes what became of a message.
    pub fn handle_outcome(&mut self, outcome: Outcome, topic: &str, payload: &[u8], now: Time) {
        match outcome {
            Outcome::Samples(_) => {}
            Outcome::Rejected(why) => _ = self.note(true, why.label(), &why, (topic, payload), now),
            Outcome::PassedOver(why) => {
                let is_shown = matches!(why, PassedOver::NoValues | PassedOver::BadQuality);
                let payload = if is_shown { payload } else { &[] };
                self.note(false, why.label(), &why, (topic, payload), now);
            }
        }
    }

    /// Takes a reading that the engine has refused.
    pub fn reject(&mut self, rejection: Rejection, asset: &str, now: Time) {
        self.handle_outcome(Outcome::Rejected(rejection), asset, &[], now);
    }

    /// Returns whether this is one of the few refusals that are logged.
    pub fn reject_for_memory(&mut self, asset: &str, now: Time) -> bool {
        self.note(true, NO_MEMORY, &Refusal::NoMemory, (asset, &[]), now)
    }

    /// Every reason so far, rejections first.
    pub fn list(&self) -> Vec<Problem> {
        self.reasons.values().rev().map(|(problem, ..)| problem.clone()).collect()
    }

    /// Returns whether it was logged.
    fn note(
        &mut self,
        rejected: bool,
        reason: &'static str,
        detail: &dyn Display,
        (topic, payload): (&str, &[u8]),
        last: Time,
    ) -> bool {
        let (problem, counter, throttle) =
            self.reasons.entry((rejected, reason)).or_insert_with(|| {
                let family =
                    if rejected { &self.telemetry.rejected } else { &self.telemetry.passed_over };
                let (detail, topics, sample) = (detail.to_string(), VecDeque::new(), String::new());
                let problem = Problem { rejected, reason, detail, count: 0, last, topics, sample };
                (problem, family.with_label_values(&[reason]), Throttle::default())
            });
        counter.inc();
        (problem.count, problem.last) = (problem.count + 1, last);
        let topic = &topic[..topic.floor_char_boundary(TOPIC_BYTES)];
        if !problem.topics.iter().any(|known| known == topic) {
            let full = problem.topics.len() == EXAMPLES;
            let mut example = problem.topics.pop_back_if(|_| full).unwrap_or_default();
            example.replace_range(.., topic);
            problem.topics.push_front(example);
            problem.sample = shape::of(payload);
        }
        let logs = rejected && throttle.allows();
        if logs {
            tracing::warn!(?topic, so_far = problem.count, "message rejected: {detail}");
        }
        logs
    }
}
