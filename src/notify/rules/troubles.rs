//! The calls that are no one asset's: an outage, a lost broker and a store that cannot be written.

use super::Dispatcher;
use super::call::Call;
use crate::engine::{Name, Time};
use crate::notify::message::count;
use crate::notify::news::{Event, Facts, Subject};

/// The assets that the news of an outage names.
const NAMED_IN_OUTAGE: usize = 5;

impl Dispatcher {
    /// Takes the assets that are silent together and not shelved.
    pub fn handle_outage(&mut self, assets: &[Name], now: Time) {
        let covered = assets.iter().map(|asset| &**asset);
        let silent: Vec<&str> = covered.filter(|asset| self.rules.route.covers(asset)).collect();
        if silent.is_empty() || !self.rules.wants(&Subject::Outage) {
            return self.end(Subject::Outage, now);
        }
        let named = silent[..silent.len().min(NAMED_IN_OUTAGE)].join(", ");
        let more = if silent.len() > NAMED_IN_OUTAGE { " and others" } else { "" };
        let detail = format!("No readings from {}: {named}{more}", count(silent.len(), "machine"));
        let mut call = self.renew(&Subject::Outage, detail, now);
        call.follow_outage(silent.len());
        if call.told.is_none() {
            // The engine has waited already.
            self.tell(Subject::Outage, call, Event::Called, now);
        } else {
            self.calls.insert(Subject::Outage, call);
        }
    }

    /// Takes what is wrong with the broker or the store, or that nothing is.
    pub fn handle_trouble(&mut self, subject: Subject, trouble: Option<&str>, now: Time) {
        match trouble {
            Some(detail) if self.rules.wants(&subject) => {
                let call = self.renew(&subject, detail.to_owned(), now);
                self.calls.insert(subject, call);
            }
            _ => self.end(subject, now),
        }
    }

    /// The call on a subject that is not an alarm, as one that stands.
    fn renew(&self, subject: &Subject, detail: String, now: Time) -> Call {
        let call = self.calls.get(subject).cloned();
        let mut call = call.unwrap_or_else(|| Call::new(Facts::new(now, Vec::new())));
        call.stand(Facts::new(now, vec![detail]));
        call
    }

    fn end(&mut self, subject: Subject, now: Time) {
        let Some(mut call) = self.calls.get(&subject).cloned() else { return };
        if call.told.is_some() {
            call.end(now, now);
            self.calls.insert(subject, call);
        } else {
            self.calls.remove(&subject);
        }
    }
}
