//! What becomes of an asset's calls and news when it rests, is renamed or is forgotten.

use super::{Dispatcher, faults_of};
use crate::engine::Name;
use crate::notify::news::{News, Subject};

impl Dispatcher {
    /// Takes word that an asset has left memory. Its news still goes, and its calls wait for its
    /// return, with no reminders.
    pub fn handle_rest(&mut self, asset: &Name) {
        for (subject, mut call) in self.calls_of(asset) {
            call.is_unanswered = false;
            self.keep(subject, call);
        }
        self.replace_in_outage(asset, None);
    }

    /// Drops all that concerns an asset, and tells nobody.
    pub fn handle_forgotten(&mut self, asset: &Name) {
        self.calls.take(faults_of(asset));
        self.queue.waiting.take(faults_of(asset));
        self.digest.passed.remove(asset);
        self.replace_in_outage(asset, None);
    }

    /// Moves all that concerns an asset to its new name, if the route covers that.
    pub fn handle_renamed(&mut self, from: &Name, to: &Name) {
        if !self.rules.route.covers(to) {
            return self.handle_forgotten(from);
        }
        let renamed = |subject| match subject {
            Subject::Alarm(_, id) => Subject::Alarm(to.clone(), id),
            other => other,
        };
        for (subject, call) in self.calls.take(faults_of(from)) {
            self.calls.insert(renamed(subject), call);
        }
        for (subject, news) in self.queue.waiting.take(faults_of(from)) {
            let subject = renamed(subject);
            self.queue.waiting.insert(subject.clone(), News { subject, ..news });
        }
        if let Some(tally) = self.digest.passed.remove(from) {
            self.digest.passed.insert(to.clone(), tally);
        }
        self.replace_in_outage(from, Some(to));
    }

    /// Takes the new name of an asset's tag, before its alarms come under that name.
    pub fn handle_tag_renamed(&mut self, asset: &Name, from: &str, to: &Name) {
        for (subject, mut call) in self.calls_of(asset) {
            call.rename_tag(from, to);
            self.calls.insert(subject, call);
        }
    }

    /// An outage that is left with no asset has not cleared, and is dropped.
    fn replace_in_outage(&mut self, asset: &Name, to: Option<&Name>) {
        let outage = self.calls.get(&Subject::Outage);
        let Some(mut call) = outage.filter(|call| call.members.contains(asset)).cloned() else {
            return;
        };
        call.members.replace(asset, to);
        if call.members.is_empty() {
            self.calls.remove(&Subject::Outage);
        } else {
            self.calls.insert(Subject::Outage, call);
        }
    }
}
