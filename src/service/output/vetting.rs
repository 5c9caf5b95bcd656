//! Finding the outputs that a broker will not take, so that they hold up no others.
//!
//! Many brokers answer a message that they dislike by hanging up, and do not say which it was. So a
//! suspect is sent alone. If the broker keeps hanging up on it, it is tried under a flat topic if
//! that may help. Failing that, its topic is barred for a while.

use std::collections::VecDeque;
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
    /// The payload of the topic's latest message, if that was dropped and was to be retained.
    withheld: Option<Bytes>,
}

/// The payload, if it is to be retained. A copy, since it would keep its whole block in memory.
fn retained_payload(message: &Publication) -> Option<Bytes> {
    message.retain.then(|| Bytes::copy_from_slice(&message.payload))
}

/// What has been learned of the broker since the service started.
pub struct Vetting {
    prefix: String,
    /// Whether it takes topics of each excess that has been tried.
    takes: HashMap<Excess, bool>,
    barred: HashMap<Bytes, Bar>,
    /// When each bar ends, the earliest first.
    ends: VecDeque<(Instant, Bytes)>,
}

impl Vetting {
    pub fn new(prefix: &str) -> Self {
        let (takes, barred, ends) = Default::default();
        Self { prefix: prefix.into(), takes, barred, ends }
    }

    /// Rules on a message, whose topic it first flattens if the broker is known to need that.
    pub fn rule(&mut self, message: &mut Publication, now: Instant) -> Ruling {
        let takes = Excess::of(&message.topic).map(|excess| self.takes.get(&excess).copied());
        if takes == Some(Some(false))
            && let Some(flat) = self.flatten(&message.topic)
        {
            // What its old topic withholds is older than this message.
            self.barred.remove(&message.topic);
            message.topic = flat.into();
        }
        let Some(bar) = self.barred.get_mut(&message.topic) else {
            return if takes == Some(None) { Ruling::Try } else { Ruling::Send };
        };
        if now < bar.until && message.payload.len() >= bar.bytes / 2 {
            bar.withheld = retained_payload(message);
            Ruling::Drop
        } else {
            bar.withheld = None;
            Ruling::Retry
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

    /// The flat form of a topic that failed, if the broker may refuse all that are as deep or long.
    pub fn flat_to_try(&self, topic: &[u8]) -> Option<String> {
        Excess::of(topic).filter(|excess| !self.takes.contains_key(excess))?;
        self.flatten(topic).filter(|flat| flat.as_bytes() != topic)
    }

    /// Takes a topic that failed, and whose flat form was confirmed.
    pub fn handle_flat_taken(&mut self, topic: &[u8]) {
        self.takes.extend(Excess::of(topic).map(|excess| (excess, false)));
        tracing::warn!(
            topic = ?self.flatten(topic).unwrap_or_default(),
            "the broker takes no topic as deep or as long as this asset's, so such names are \
             published as one level"
        );
    }

    pub fn bar(&mut self, message: &Publication, now: Instant) {
        if self.barred.len() >= MOST_BARRED {
            self.barred.clear();
        }
        // A copy, since the message's own topic would keep its whole block in memory.
        let (topic, until) = (Bytes::copy_from_slice(&message.topic), now + BARRED_FOR);
        self.ends.push_back((until, topic.clone()));
        let bar = Bar { until, bytes: message.payload.len(), withheld: retained_payload(message) };
        self.barred.insert(topic, bar);
    }

    /// The next retained message that was withheld by a bar that has now ended.
    pub fn poll_withheld(&mut self, now: Instant) -> Option<Publication> {
        while let Some((_, topic)) = self.ends.pop_front_if(|(until, _)| *until <= now) {
            let ended = self.barred.get_mut(&topic).filter(|bar| bar.until <= now);
            if let Some(payload) = ended.and_then(|bar| bar.withheld.take()) {
                return Some(Publication { topic, payload, confirm: true, retain: true });
            }
        }
        None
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
        assert!(vetting.flat_to_try(&ten.topic).is_some());
        assert_eq!(vetting.rule(&mut ten, now), Ruling::Try);
        vetting.handle_flat_taken(&ten.topic);
        assert_eq!([&mut nine, &mut ten].map(|it| vetting.rule(it, now)), [Ruling::Send; 2]);
        assert!(nine.topic.ends_with(b"/x/x") && ten.topic.ends_with(b"%2Fx%2Fx"));
        assert_eq!(vetting.flat_to_try(&nine.topic), None);
        assert_eq!(vetting.flat_to_try(&ten.topic), None);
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

    #[test]
    fn the_latest_retained_message_is_sent_when_its_bar_ends_unless_a_newer_one_passed() {
        let (mut vetting, now) = (Vetting::new("own"), Instant::now());
        let alarm = |name: &str, bytes| Publication {
            retain: true,
            ..message(&format!("own/alarm/{name}"), bytes)
        };
        let deep = "1/2/3/4/5/6/7";
        for name in ["quiet", "busy", "cleared", deep] {
            vetting.bar(&alarm(name, 100), now);
        }
        vetting.bar(&message("own/score/quiet", 100), now);
        vetting.handle_flat_taken(&alarm("7/6/5/4/3/2/1", 1).topic);
        let newer = [("busy", 110), ("busy", 120), ("cleared", 0), (deep, 100)];
        let rulings = newer.map(|(name, bytes)| vetting.rule(&mut alarm(name, bytes), now));
        assert_eq!(rulings, [Ruling::Drop, Ruling::Drop, Ruling::Retry, Ruling::Send]);
        assert!(vetting.poll_withheld(now).is_none());
        let due = std::iter::from_fn(|| vetting.poll_withheld(now + BARRED_FOR));
        let due: Vec<_> = due.map(|message| (message.topic, message.payload.len())).collect();
        assert_eq!(due, [("own/alarm/quiet".into(), 100), ("own/alarm/busy".into(), 120)]);
    }
}
