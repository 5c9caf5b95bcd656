//! Finding the outputs that a broker will not take, so that they hold up no others.
//!
//! Many brokers answer a message that they dislike by hanging up, and do not say which it was. So a
//! suspect is sent alone. If the broker keeps hanging up on it, its topic is flattened if that may
//! help, and is otherwise barred for a while.

use std::time::{Duration, Instant};

use bytes::Bytes;
use foldhash::HashMap;

use crate::mqtt::{Publication, topic};

/// What the strictest brokers allow a topic: AWS IoT Core and Event Grid.
const SURE_LEVELS: usize = 8;
const SURE_BYTES: usize = 256;
/// A barred topic is tried again after this long, in case the broker's rules have changed.
const BARRED_FOR: Duration = Duration::from_secs(15 * 60);
/// Far more than a plant has assets.
const MOST_BARRED: usize = 100_000;

/// How far a topic is past what every broker takes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Excess {
    levels: usize,
    is_long: bool,
}

impl Excess {
    fn of(topic: &[u8]) -> Option<Self> {
        let levels = topic.iter().filter(|&&byte| byte == b'/').count() + 1;
        let (levels, is_long) = (levels.saturating_sub(SURE_LEVELS), topic.len() > SURE_BYTES);
        (levels > 0 || is_long).then_some(Self { levels, is_long })
    }
}

/// What to do with a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ruling {
    Send,
    /// Send it with nothing else in flight, and tell how that ends.
    Try,
    /// The same, for a topic that has failed before.
    Retry,
    Drop,
}

struct Bar {
    until: Instant,
    /// The size of the payload that failed. One of under half that may still pass.
    bytes: usize,
}

/// What has been learned of the broker since the service started.
pub struct Vetting {
    prefix: String,
    /// Whether it takes topics of each excess that has been tried.
    takes: HashMap<Excess, bool>,
    barred: HashMap<Bytes, Bar>,
}

impl Vetting {
    pub fn new(prefix: &str) -> Self {
        Self { prefix: prefix.into(), takes: HashMap::default(), barred: HashMap::default() }
    }

    /// Rules on a message, whose topic it first flattens if the broker is known to need that.
    pub fn rule(&self, message: &mut Publication, now: Instant) -> Ruling {
        let takes = Excess::of(&message.topic).map(|excess| self.takes.get(&excess));
        if takes == Some(Some(&false))
            && let Some(flat) = self.flatten(&message.topic)
        {
            message.topic = flat.into();
        }
        match self.barred.get(&message.topic) {
            Some(bar) if now < bar.until && message.payload.len() >= bar.bytes / 2 => Ruling::Drop,
            Some(_) => Ruling::Retry,
            None if takes == Some(None) => Ruling::Try,
            None => Ruling::Send,
        }
    }

    /// Takes a message that was tried, and confirmed.
    pub fn handle_taken(&mut self, message: &Publication, now: Instant) {
        if let Some(excess) = Excess::of(&message.topic) {
            self.takes.entry(excess).or_insert(true);
        }
        if self.barred.get(&message.topic).is_some_and(|bar| now >= bar.until) {
            self.barred.remove(&message.topic);
        }
    }

    /// Takes a topic that failed. If flattening is left to try, it gives the topic from now on.
    pub fn handle_bad_topic(&mut self, topic: &[u8]) -> Option<String> {
        let takes = self.takes.get(&Excess::of(topic)?);
        let flat =
            self.flatten(topic).filter(|flat| takes.is_none() && flat.as_bytes() != topic)?;
        self.takes.insert(Excess::of(topic)?, false);
        Some(flat)
    }

    pub fn bar(&mut self, message: &Publication, now: Instant) {
        if self.barred.len() >= MOST_BARRED {
            self.barred.clear();
        }
        // A copy, since the message's own topic would keep its whole block in memory.
        let topic = Bytes::copy_from_slice(&message.topic);
        self.barred.insert(topic, Bar { until: now + BARRED_FOR, bytes: message.payload.len() });
    }

    /// One of the service's own topics, with the name in it as a single level.
    fn flatten(&self, whole: &[u8]) -> Option<String> {
        let rest = str::from_utf8(whole).ok()?.strip_prefix(&self.prefix)?.strip_prefix('/')?;
        let (kind, name) = rest.split_once('/')?;
        let start = format!("{}/{kind}/", self.prefix);
        let level = topic::flatten(name, SURE_BYTES.saturating_sub(start.len()));
        Some(start + &level)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(topic: &str, bytes: usize) -> Publication {
        let (topic, payload) = (topic.to_owned().into(), vec![0; bytes].into());
        Publication { topic, payload, confirm: true, retain: false }
    }

    #[test]
    fn only_topics_as_deep_as_one_that_failed_are_flattened() {
        let (mut vetting, now) = (Vetting::new("own"), Instant::now());
        let [mut nine, mut ten] =
            [7, 8].map(|n| message(&format!("own/alarm{}", "/x".repeat(n)), 1));
        assert_eq!(vetting.rule(&mut nine, now), Ruling::Try);
        vetting.handle_taken(&nine, now);
        assert!(vetting.handle_bad_topic(&ten.topic).is_some());
        assert_eq!([&mut nine, &mut ten].map(|it| vetting.rule(it, now)), [Ruling::Send; 2]);
        assert!(nine.topic.ends_with(b"/x/x") && ten.topic.ends_with(b"%2Fx%2Fx"));
        assert_eq!(vetting.handle_bad_topic(&nine.topic), None);
        assert_eq!(vetting.handle_bad_topic(&ten.topic), None);
    }

    #[test]
    fn a_bar_spares_far_smaller_payloads_and_ends() {
        let (mut vetting, now) = (Vetting::new("own"), Instant::now());
        let [mut large, mut small] = [1_000, 100].map(|bytes| message("own/alarm/x", bytes));
        vetting.bar(&large, now);
        assert_eq!(vetting.rule(&mut small, now), Ruling::Retry);
        vetting.handle_taken(&small, now);
        assert_eq!(vetting.rule(&mut large, now), Ruling::Drop);
        assert_eq!(vetting.rule(&mut large, now + BARRED_FOR), Ruling::Retry);
        vetting.handle_taken(&large, now + BARRED_FOR);
        assert_eq!(vetting.rule(&mut large, now + BARRED_FOR), Ruling::Send);
    }
}
