//! When an alarm is worth a call.
//!
//! Limits say what is unusual, and real plants are often unusual. So an alarm calls only when its
//! urgency passes a threshold that is higher for a young asset, and higher than what this asset's
//! earlier alarms came to without being faults:
//!
//! ```text
//! threshold = min(GROSS, max(LEAST × youth × spending × together, RECORD × precedent))
//! ```

use serde::{Deserialize, Serialize};

use super::case::Way;
use crate::engine::Name;
use crate::engine::time::DAY;

/// The least urgency that calls, on an asset that has been known for long.
const LEAST: f32 = 1.2;
/// The threshold is √2 times that at this age in seconds.
const YOUTH: f64 = 14.0 * DAY;
/// An urgency that always calls.
const GROSS: f32 = 40.0;
/// An alarm must be this many times its precedent.
const RECORD: f32 = 1.25;
/// The more tags have moved together, the likelier it is a change of state: the threshold grows
/// with this power of their number.
const TOGETHER: f32 = 0.4;
/// The threshold grows by this share of the square of the recent calls.
const THRIFT: f32 = 0.37;
/// The precedent of a call halves in this many budgets.
const HALF_LIFE: f64 = 0.6;
const MOST_PRECEDENTS: usize = 96;
/// What a tag has done twice is a habit: its second worst alarm, times this, is a precedent too.
const SECOND: f32 = 1.1;
/// Alarms count toward a habit once they are this old, and halve in the long life.
const RIPE: f64 = 7.0 * DAY;
const LONG_LIFE: f64 = 200.0 * DAY;

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Precedent {
    tag: Name,
    way: Way,
    called: bool,
    urgency: f32,
    /// The asset's age when its alarm cleared.
    age: f64,
}

impl Precedent {
    fn faded(&self, age: f64, budget: f64) -> f32 {
        self.urgency * (-(age - self.age).max(0.0) / (HALF_LIFE * budget)).exp2() as f32
    }
}

/// The urgencies of an asset's earlier alarms, and how often it has called.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Precedents {
    list: Vec<Precedent>,
    /// Calls, fading over one budget, and the asset's age at the last.
    calls: (f32, f64),
}

impl Precedents {
    /// The urgency at which a tag calls. `experience` is the seconds for which the asset has known
    /// its present state, and `budget` the seconds in which one false call is allowed.
    pub fn threshold(
        &self,
        tag: &Name,
        way: Way,
        moved: usize,
        age: f64,
        experience: f64,
        budget: f64,
    ) -> f32 {
        let own = self.list.iter().filter(|precedent| precedent.tag == *tag);
        let precedent = own
            .clone()
            .filter(|p| p.called)
            .fold(0.0, |most, precedent| precedent.faded(age, budget).max(most));
        let mut worst = [0.0_f32; 2];
        for p in own.filter(|p| p.way == way && age - p.age > RIPE) {
            let urgency = p.urgency * (-(age - p.age) / LONG_LIFE).exp2() as f32;
            worst = [worst[0].max(urgency), worst[1].max(urgency.min(worst[0]))];
        }
        let precedent = precedent.max(SECOND * worst[1]);
        let youth = (1.0 + YOUTH / experience.max(1.0)).sqrt() as f32;
        let spending = 1.0 + THRIFT * self.call_rate(age, budget).powi(2);
        let together = (moved.max(1) as f32).powf(TOGETHER);
        (LEAST * youth * spending * together).max(RECORD * precedent).min(GROSS)
    }

    /// Records an alarm that ended without being called a fault.
    pub fn add(&mut self, tag: Name, way: Way, called: bool, urgency: f32, age: f64, budget: f64) {
        self.list.push(Precedent { tag, way, called, urgency: urgency.min(GROSS), age });
        self.list.sort_by(|a, b| b.faded(age, 8.0 * budget).total_cmp(&a.faded(age, 8.0 * budget)));
        self.list.truncate(MOST_PRECEDENTS);
    }

    /// Takes back the precedent of an alarm that cleared at this age, and was a fault after all.
    pub fn remove(&mut self, age: f64) {
        self.list.retain(|precedent| precedent.age != age);
    }

    pub fn count_call(&mut self, age: f64, budget: f64) {
        self.calls = (self.call_rate(age, budget) + 1.0, age);
    }

    /// Calls for each budget, of late.
    pub fn call_rate(&self, age: f64, budget: f64) -> f32 {
        self.calls.0 * (-(age - self.calls.1).max(0.0) / budget).exp() as f32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_threshold_falls_with_age_rises_with_precedents_and_never_passes_gross() {
        let (mut precedents, tag, month) = (Precedents::default(), Name::from("a"), 30.0 * DAY);
        let at = |precedents: &Precedents, days: f64| {
            precedents.threshold(&tag, Way::Up, 1, days * DAY, days * DAY, month)
        };
        assert!(at(&precedents, 1.0) > 2.0 * at(&precedents, 100.0));
        let fresh = at(&precedents, 100.0);
        precedents.add(tag.clone(), Way::Up, true, 1e6, 100.0 * DAY, month);
        assert!(at(&precedents, 100.0) > 2.0 * fresh && at(&precedents, 100.0) <= GROSS);
        assert!(at(&precedents, 500.0) <= fresh);
    }
}
