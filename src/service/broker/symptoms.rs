//! Troubles that a broker does not name, and that show only over time.

use std::time::{Duration, Instant};

use crate::mqtt::{self, OWN_ID};

/// A connection that lasts this long is sound.
pub const STABLE_AFTER: Duration = Duration::from_secs(10);
/// This many short connections, each ended for no reason, suggest a second client with our id.
const OUSTINGS: u32 = 3;
/// With no message for this long after subscribing, the broker may be withholding them.
const SILENCE: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct Symptoms {
    /// When the present connection was subscribed.
    subscribed: Option<Instant>,
    oustings: u32,
}

impl Symptoms {
    pub fn handle_subscribed(&mut self, now: Instant) {
        self.subscribed.get_or_insert(now);
    }

    /// Takes the end of a connection. If it `was_idle`, no output can have caused that.
    pub fn handle_end(&mut self, error: &mqtt::Error, was_idle: bool, now: Instant) {
        if self.is_stable(now) {
            self.oustings = 0;
        }
        match (error, self.subscribed.take()) {
            (mqtt::Error::TakenOver, _) => self.oustings = OUSTINGS,
            (mqtt::Error::Closed, Some(_)) if was_idle => self.oustings += 1,
            // A broker that is out of reach explains it better.
            (mqtt::Error::Unreachable(..), _) => self.oustings = 0,
            _ => {}
        }
    }

    /// A caution, while another client seems to keep taking the session.
    pub fn shared_id(&self, client_id: &str, now: Instant) -> Option<String> {
        (self.oustings >= OUSTINGS && !self.is_stable(now)).then(|| {
            format!(
                "another client seems to connect as {client_id:?}, so each gets only some of the \
                 readings: {OWN_ID}"
            )
        })
    }

    /// A caution, if none of the plant's messages has been `received` by now.
    pub fn nothing_heard(&self, received: u64, now: Instant) -> Option<String> {
        let is_overdue = self.subscribed.is_some_and(|since| now - since >= SILENCE);
        (is_overdue && received == 0).then(|| {
            "no message has arrived since the start: check `broker.topics`, and that the broker \
             lets this user read them, since some grant a subscription and then send nothing"
                .to_owned()
        })
    }

    fn is_stable(&self, now: Instant) -> bool {
        self.subscribed.is_some_and(|since| now - since >= STABLE_AFTER)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_id_is_suspected_after_short_idle_connections_until_one_lasts() {
        let (mut symptoms, now) = (Symptoms::default(), Instant::now());
        for was_idle in [true, false, false, true, true] {
            assert_eq!(symptoms.shared_id("id", now), None);
            symptoms.handle_subscribed(now);
            symptoms.handle_end(&mqtt::Error::Closed, was_idle, now);
        }
        symptoms.handle_subscribed(now);
        assert!(symptoms.shared_id("id", now).is_some());
        assert_eq!(symptoms.shared_id("id", now + STABLE_AFTER), None);
    }

    #[test]
    fn hearing_nothing_is_told_of_after_a_while() {
        let (mut symptoms, now) = (Symptoms::default(), Instant::now());
        symptoms.handle_subscribed(now);
        assert_eq!(symptoms.nothing_heard(0, now + SILENCE / 2), None);
        assert!(symptoms.nothing_heard(0, now + SILENCE).is_some());
        assert_eq!(symptoms.nothing_heard(1, now + SILENCE), None);
    }
}
