//! The calls that are no one asset's: an outage, a lost broker and a store that cannot be written.

use super::Dispatcher;
use super::call::Call;
use super::members::Silent;
use crate::engine::Time;
use crate::notify::message::count;
use crate::notify::news::{Event, Facts, Subject};

/// The assets that the news of an outage names.
const NAMED_IN_OUTAGE: usize = 5;

impl Dispatcher {
    /// Takes the assets that are silent together.
    pub fn handle_outage(&mut self, silent: &[Silent], now: Time) {
        if !self.rules.wants(&Subject::Outage) {
            return;
        }
        let covered = |silent: &&Silent| self.rules.route.covers(&silent.asset);
        let silent: Vec<_> = silent.iter().filter(covered).collect();
        let mut call = self.call_on(&Subject::Outage, now);
        call.members.follow(&silent, self.rules.settle, now);
        call.is_worse = call.members.has_untold();
        let names = call.members.silent();
        if names.is_empty() {
            if call.told.is_some() {
                call.end(now, now);
                self.calls.insert(Subject::Outage, call);
            }
            return;
        }
        let named = names[..names.len().min(NAMED_IN_OUTAGE)].join(", ");
        let more = if names.len() > NAMED_IN_OUTAGE { " and others" } else { "" };
        let detail = format!("No readings from {}: {named}{more}", count(names.len(), "machine"));
        call.stand(Facts::new(now, vec![detail]));
        let calls_again = call.follow_shelving(silent.iter().all(|silent| silent.is_shelved));
        // The engine has waited already, so an outage need not last.
        if call.told.is_none() || calls_again {
            self.tell(Subject::Outage, call, Event::Called, now);
        } else {
            self.keep(Subject::Outage, call);
        }
    }

    /// Takes what is wrong with the broker or the store, or that nothing is.
    pub fn handle_trouble(&mut self, subject: Subject, trouble: Option<&str>, now: Time) {
        if let Some(detail) = trouble.filter(|_| self.rules.wants(&subject)) {
            let mut call = self.call_on(&subject, now);
            call.follow_trouble(Facts::new(now, vec![detail.to_owned()]), now);
            self.calls.insert(subject, call);
        } else if let Some(mut call) = self.calls.get(&subject).cloned() {
            call.end(now, now);
            if call.has_blown_over(&self.rules, now) {
                self.calls.remove(&subject);
            } else {
                self.calls.insert(subject, call);
            }
        }
    }

    /// The call on a subject that is not an alarm, or one that begins now.
    fn call_on(&self, subject: &Subject, now: Time) -> Call {
        let call = self.calls.get(subject).cloned();
        call.unwrap_or_else(|| Call::new(Facts::new(now, Vec::new())))
    }
}
