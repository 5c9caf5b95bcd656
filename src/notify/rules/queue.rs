//! The news that waits for one route, and when the next message may go.
//!
//! It holds at most one piece of news for each subject, so however long an endpoint is away, the
//! message that reaches it tells how things stand. News that only some mailboxes have deferred
//! waits for those alone, and holds up no other.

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
/// News that a mailbox has deferred for this long is dropped.
const LONGEST_DEFERRAL: Duration = Duration::from_secs(12 * 3_600);

pub struct Queue {
    pub waiting: Rows<Subject, News>,
    last_number: i64,
    /// The numbers of the news that is being sent.
    sending: Option<Vec<i64>>,
    /// The most news in one message.
    most_at_once: usize,
    /// How long nothing is to be sent, and from when.
    pause: (Duration, Time),
    /// The same, for deferred news.
    deferral: (Duration, Time),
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
            deferral: Default::default(),
            backoff: FIRST_BACKOFF,
            dropped: 0,
        }
    }

    /// Adds news, in place of any that waits on the same subject.
    pub fn push(&mut self, subject: Subject, event: Event, facts: Facts, now: Time) {
        let unsent = self.waiting.get(&subject).filter(|news| !news.is_deferred());
        let event = match (unsent.map(|news| news.event), event) {
            (Some(_), Event::Reminder) => return,
            (Some(Event::Called), Event::Worse) => Event::Called,
            (Some(Event::Called), Event::Cleared) => Event::Passed,
            _ => event,
        };
        // Counting from the clock keeps numbers apart across restarts.
        self.last_number = now.micros().max(self.last_number + 1);
        let news = News::new(self.last_number, now, subject, event, facts);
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
        self.deferral = Default::default();
        self.backoff = FIRST_BACKOFF;
    }

    /// Drops the news on a subject, if its event is `unwanted`.
    pub fn withdraw(&mut self, subject: &Subject, unwanted: impl Fn(Event) -> bool) {
        if self.waiting.get(subject).is_some_and(|news| unwanted(news.event)) {
            self.waiting.remove(subject);
        }
    }

    /// Whether the call on a subject still waits, and can have reached nobody.
    pub fn is_unheard(&self, subject: &Subject) -> bool {
        self.waiting.get(subject).is_some_and(|news| {
            let is_under_way =
                self.sending.as_ref().is_some_and(|sent| sent.contains(&news.number));
            news.event == Event::Called && !news.is_deferred() && !is_under_way
        })
    }

    /// The news for a message, most pressing first, if one may go now. A digest goes by itself.
    pub fn poll(&mut self, gather: Duration, now: Time) -> Option<Vec<News>> {
        let is_fresh = self.waiting.values().any(|news| !news.is_deferred());
        let mut batch: Vec<&News> = self.waiting.values().collect();
        if is_fresh {
            batch.retain(|news| !news.is_deferred());
        }
        let times = || batch.iter().map(|news| news.time);
        let is_ready = if is_fresh {
            has_passed(gather, times().max()?, now)
                || has_passed(STORM_GATHERS * gather, times().min()?, now)
        } else {
            has_passed(self.deferral.0, self.deferral.1, now)
        };
        if self.sending.is_some() || !has_passed(self.pause.0, self.pause.1, now) || !is_ready {
            return None;
        }
        // A message has one list of mailboxes. The news that was tried longest ago picks it.
        let next = *batch.iter().min_by_key(|news| news.deferred_at)?;
        batch.retain(|news| news.only_for == next.only_for);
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
            Retry::Never => return self.conclude(&sent, &[], gather, now),
            Retry::For(mailboxes) => return self.conclude(&sent, &mailboxes, gather, now),
            Retry::InParts => {
                self.most_at_once = sent.len().div_ceil(2);
                Duration::ZERO
            }
            Retry::After(asked) => asked.min(LONGEST_PAUSE),
        };
        self.pause = (self.backoff.max(asked), now);
        self.backoff = LONGEST_BACKOFF.min(2 * self.backoff);
    }

    /// Drops the news that was `sent`, or keeps it for the `mailboxes` that have deferred it.
    fn conclude(&mut self, sent: &[i64], mailboxes: &[String], gather: Duration, now: Time) {
        let sent = self.waiting.values().filter(|news| sent.contains(&news.number));
        let sent: Vec<_> = sent.cloned().collect();
        if !sent.iter().any(News::is_deferred) {
            self.pause = (STORM_GATHERS * gather, now);
        }
        for mut news in sent {
            self.waiting.remove(&news.subject);
            if mailboxes.is_empty() {
                continue;
            }
            if has_passed(LONGEST_DEFERRAL, news.time, now) {
                self.dropped += 1;
                continue;
            }
            // To wait as long as it has waited doubles the pause each time.
            let age = Duration::try_from_secs_f64(now.seconds_since(news.time)).unwrap_or_default();
            self.deferral = (age.clamp(FIRST_BACKOFF, LONGEST_BACKOFF), now);
            news.only_for = mailboxes.to_vec();
            news.deferred_at = Some(now);
            self.waiting.insert(news.subject.clone(), news);
        }
        if self.waiting.values().all(News::is_deferred) {
            self.most_at_once = CAPACITY;
        }
        self.backoff = FIRST_BACKOFF;
    }
}
