//! How a record follows its alarm, from the raise to the clear.

use super::{AlarmRecord, Worst};
use crate::engine::{
    Alarm, AlarmState, Expectation, Explanation, Priority, Reading, Time, Transition, Turn, is_text,
};

impl AlarmRecord {
    /// Brings it up to date with its alarm, as that is at `time`.
    pub fn update(&mut self, alarm: &Alarm, time: Time) {
        self.kind = alarm.kind;
        self.priority = self.priority.max(alarm.priority);
        if self.priority == Priority::High {
            self.called.get_or_insert(time);
        }
        self.acknowledged = alarm.acknowledged;
        self.resembles.clone_from(&alarm.resembles);
        // The engine drops the tags from the explanation of an alarm that has cleared.
        if self.cleared.is_none() {
            let former = std::mem::replace(&mut self.explanation, alarm.explanation.clone());
            let replaced = (self.cause != alarm.cause).then_some(former);
            let earlier = self.graver.take().into_iter().chain(replaced);
            let gravest = earlier.max_by(|a, b| gravity(a).total_cmp(&gravity(b)));
            self.graver = gravest.filter(|earlier| gravity(earlier) > gravity(&self.explanation));
            self.cause.clone_from(&alarm.cause);
        }
    }

    /// The record as it is kept for good. As a fault fades, its cause passes to whichever tag is
    /// the last to calm down, which is not what it should be remembered by.
    fn cleared_at(mut self, time: Time) -> Self {
        if let Some(graver) = self.graver.take() {
            self.cause = graver.tags.first().map(|first| first.tag.clone());
            self.explanation = graver;
        }
        Self { cleared: Some(time), ..self }
    }

    /// Brings the `records` of an asset's active alarms up to date with a change of its alarms.
    /// Takes out and returns those that have cleared.
    pub(crate) fn follow(
        records: &mut Vec<Self>,
        state: &AlarmState,
        transitions: &[Transition],
    ) -> Vec<Self> {
        let raised = transitions.iter().filter(|transition| transition.turn != Turn::Cleared);
        for alarm in raised.map(|transition| &transition.alarm).chain(&state.alarms) {
            let place =
                records.iter().position(|record| record.is_of(alarm)).unwrap_or_else(|| {
                    records.push(Self::new(state.asset.clone(), alarm));
                    records.len() - 1
                });
            records[place].update(alarm, state.time);
        }
        let has_cleared = |record: &mut Self| !state.alarms.iter().any(|alarm| record.is_of(alarm));
        let cleared = records.extract_if(.., has_cleared);
        cleared.map(|record| record.cleared_at(state.time)).collect()
    }

    /// Notes a reading during the alarm, with what was `expected` of its values. Returns whether
    /// it is the worst so far.
    pub(crate) fn observe(&mut self, reading: &Reading<'_>, expected: &[Expectation]) -> bool {
        let Some(found) = self.value_of_cause(reading, expected) else { return false };
        let is_worst = self.worst.as_ref().is_none_or(|worst| found.excess() > worst.excess());
        if is_worst {
            self.worst = Some(found);
        }
        is_worst
    }

    fn value_of_cause(&self, reading: &Reading<'_>, expected: &[Expectation]) -> Option<Worst> {
        let tag = self.cause.clone()?;
        let column = reading.tags.iter().position(|name| *name == tag)?;
        let value =
            *reading.values.get(column).filter(|value| value.is_finite() && !is_text(**value))?;
        Some(Worst { tag, time: reading.time, value, expected: expected[column].range() })
    }
}

impl Worst {
    /// Its distance from the middle of what was expected, in half widths of that range.
    pub fn excess(&self) -> f64 {
        self.expected.map_or(0.0, |expected| excess(self.value, expected))
    }
}

fn excess(value: f64, [low, high]: [f64; 2]) -> f64 {
    (2.0 * value - low - high).abs() / (high - low)
}

/// How far out an explanation's first tag is.
fn gravity(explanation: &Explanation) -> f64 {
    let first = explanation.tags.first().and_then(|first| first.value.zip(first.expected));
    first.map_or(0.0, |(value, expected)| excess(value, expected))
}
