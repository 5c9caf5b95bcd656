//! The news that waits for one route, and when the next message may go.
//!
//! It holds at most one piece of news for each subject, so however long an endpoint is away, the
//! message that reaches it tells how things stand.

use std::time::Duration;

use super::has_passed;
use super::rows::Rows;
use crate::engine::Time;
use crate::notify::Retry;
use crate::notify::news::{Event, Facts, News, Subject};

/// Past this, the least pressing news is dropped. Each piece takes about 400 bytes.
pub const CAPACITY: usize = 1_000;
/// A storm with no lull gives one message in this many times `gather`.
const STORM_GATHERS: u32 = 6;
/// The pause after a failure doubles from the first of these to the second.
const FIRST_BACKOFF: Duration = Duration::from_secs(5);
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);
/// An endpoint that asks for a longer pause is asked again after this.
const LONGEST_PAUSE: Duration = Duration::from_secs(3_600);

pub struct Queue {
    pub waiting: Rows<Subject, News>,
    last_number: i64,
    /// The numbers of the news that is being sent.
    sending: Option<Vec<i64>>,
    /// The most news in one message.
    most_at_once: usize,
    /// How long nothing is to be sent, and from when.
    pause: (Duration, Time),
    backoff: Duration,
    /// The news that was dropped since this was last taken.
    pub dropped: u64,
}

impl Queue {
    pub fn new() -> Self {
        Self {
            waiting: Rows::new("news"),
            last_number: 0,
            sending: None,
            most_at_once: CAPACITY,
            pause: Default::default(),
            backoff: FIRST_BACKOFF,
            dropped: 0,
        }
    }

    /// Adds news, in place of any that waits on the same subject.
    pub fn push(&mut self, subject: Subject, event: Event, facts: Facts, now: Time) {
        let event = match (self.waiting.get(&subject).map(|news| news.event), event) {
            (Some(_), Event::Reminder) => return,
            (Some(Event::Called), Event::Worse) => Event::Called,
            (Some(Event::Called), Event::Cleared) => Event::Passed,
            _ => event,
        };
        // Counting from the clock keeps numbers apart across restarts.
        self.last_number = now.micros().max(self.last_number + 1);
        let news = News { number: self.last_number, time: now, subject, event, facts };
        self.waiting.insert(news.subject.clone(), news);
        if self.waiting.len() > CAPACITY {
            let of_assets = self.waiting.values().filter(|news| news.subject.asset().is_some());
            let least = of_assets.max_by_key(|news| (news.event, news.number));
            if let Some(subject) = least.map(|news| news.subject.clone()) {
                self.waiting.remove(&subject);
                self.dropped += 1;
            }
        }
    }

    /// Ends any pause.
    pub fn resume(&mut self) {
        self.pause = Default::default();
        self.backoff = FIRST_BACKOFF;
    }

    pub fn withdraw_reminder(&mut self, subject: &Subject) {
        if self.waiting.get(subject).is_some_and(|news| news.event == Event::Reminder) {
            self.waiting.remove(subject);
        }
    }

    /// The news for a message, most pressing first, if one may go now. A digest goes by itself.
    pub fn poll(&mut self, gather: Duration, now: Time) -> Option<Vec<News>> {
        let times = || self.waiting.values().map(|news| news.time);
        let is_gathered = has_passed(gather, times().max()?, now)
            || has_passed(STORM_GATHERS * gather, times().min()?, now);
        if self.sending.is_some() || !has_passed(self.pause.0, self.pause.1, now) || !is_gathered {
            return None;
        }
        let mut batch: Vec<&News> = self.waiting.values().collect();
        if batch.len() > 1 {
            batch.retain(|news| news.subject != Subject::Digest);
        }
        batch.sort_by_key(|news| news.event);
        batch.truncate(self.most_at_once);
        self.sending = Some(batch.iter().map(|news| news.number).collect());
        Some(batch.into_iter().cloned().collect())
    }

    /// Takes the outcome of the message that [`poll`](Self::poll) gave.
    pub fn handle_outcome(&mut self, retry: Retry, gather: Duration, now: Time) {
        let Some(sent) = self.sending.take() else { return };
        let asked = match retry {
            Retry::Never => {
                self.waiting.retain(|_, news| !sent.contains(&news.number));
                if self.waiting.is_empty() {
                    self.most_at_once = CAPACITY;
                }
                self.pause = (STORM_GATHERS * gather, now);
                self.backoff = FIRST_BACKOFF;
                return;
            }
            Retry::InParts => {
                self.most_at_once = sent.len().div_ceil(2);
                Duration::ZERO
            }
            Retry::After(asked) => asked.min(LONGEST_PAUSE),
        };
        self.pause = (self.backoff.max(asked), now);
        self.backoff = LONGEST_BACKOFF.min(2 * self.backoff);
    }
}
