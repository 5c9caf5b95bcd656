//! How a running asset takes other settings, other names, a new sensor or another past.

use std::sync::Arc;

use super::{Asset, Outbox};
use crate::engine::input::tags::Tag;
use crate::engine::{AlarmKind, CommandError, Detection, Name, Time};

impl Asset {
    /// Goes on under other settings. Only what they touch is learned again.
    pub fn reconfigure(&mut self, settings: Arc<Detection>, now: Time, out: &mut Outbox) {
        let before = std::mem::replace(&mut self.settings, settings);
        if before == self.settings {
            return;
        }
        let role = |tag: &Tag| (tag.is_ignored(), tag.is_input());
        let roles: Vec<_> = self.tags.all.iter().map(role).collect();
        self.tags.apply(&self.settings);
        let mut needs_model = !before.trains_like(&self.settings);
        for (place, tag) in self.tags.all.iter().enumerate() {
            if role(tag) == roles[place] {
                continue;
            }
            needs_model = true;
            // Its means are of a time when it was judged, which may have ended in a fault.
            self.cache.monitor.iter_mut().for_each(|monitor| monitor.restart(place));
            if tag.is_ignored() {
                self.book.dismiss(place, &AlarmKind::ALL, now);
            } else if tag.is_input() {
                self.book.dismiss(place, &[AlarmKind::Process, AlarmKind::Drift], now);
            }
        }
        self.book.follow_plan(&self.settings.maintenance, now);
        self.settle(out);
        if needs_model && self.cache.monitor.is_some() {
            self.train(true, out);
        }
        if self.warm && before.digest() != self.settings.digest() {
            self.check_settings(out);
        }
    }

    /// Drops all that is known of one tag, which is then learned as if it had just joined.
    pub(super) fn replace_sensor(
        &mut self,
        tag: &str,
        now: Time,
        out: &mut Outbox,
    ) -> Result<(), CommandError> {
        let place = self.tags.position(tag).ok_or_else(|| CommandError::UnknownTag(tag.into()))?;
        self.renew(place, self.tags.all[place].name.clone(), now, out);
        Ok(())
    }

    /// Gives a place to a tag of which nothing is known.
    fn renew(&mut self, place: usize, name: Name, now: Time, out: &mut Outbox) {
        self.book.dismiss(place, &AlarmKind::ALL, now);
        self.forget(place);
        self.cache.monitor.iter_mut().for_each(|monitor| monitor.restart(place));
        self.tags.all[place] = Tag::new(name, Default::default(), Default::default());
        self.tags.apply(&self.settings);
        self.book.link(&self.tags);
        if self.cache.monitor.is_some() {
            self.train(true, out);
        }
    }

    /// Gives a tag another name, in place of any tag that has it. One that was ignored from the
    /// start has nothing to keep.
    pub fn rename_tag(&mut self, from: &str, to: &str, now: Time, out: &mut Outbox) {
        let Some(place) = self.tags.position(from) else { return };
        let to = Name::from(to);
        if let Some(taken) = self.tags.position(&to).filter(|&taken| taken != place) {
            self.book.rename_tag(&to, &Tag::VACANT.into(), now);
            self.renew(taken, Tag::VACANT.into(), now, out);
        }
        self.book.rename_tag(from, &to, now);
        self.wear
            .cause
            .iter_mut()
            .filter(|cause| ***cause == *from)
            .for_each(|it| *it = to.clone());
        self.tags.all[place].name = to;
        self.tags.apply(&self.settings);
        self.book.link(&self.tags);
        self.settle(out);
    }

    /// Takes what was learned from a replay of its `past`, in place of its own learning.
    pub fn start_from(&mut self, past: Self, now: Time, out: &mut Outbox) {
        let Self { name, settings, silence, mut book, .. } = std::mem::replace(self, past);
        book.inherit(std::mem::take(&mut self.book), now);
        self.name = name;
        self.book = book;
        // Files and messages arrive in different rhythms.
        self.silence = silence;
        self.book.link(&self.tags);
        self.catch_up();
        self.reconfigure(settings, now, out);
        self.settle(out);
    }
}
