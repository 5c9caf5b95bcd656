//! What work on a machine, and changes to its settings and names, do to its alarms.

use super::{Book, Effect};
use crate::engine::input::tags::TagTable;
use crate::engine::{AlarmKind, Name, Origin, Period, Time};

impl Book {
    /// Shelves the asset as planned maintenance begins, and ends that if the plan is withdrawn.
    /// In between, operators may shelve and unshelve as they like.
    pub fn follow_plan(&mut self, maintenance: &[Period], now: Time) {
        let under_way = maintenance.iter().filter(|period| period.contains(now));
        let until = under_way.map(|period| period.to).max();
        if until == self.planned_until {
            return;
        }
        let by_hand = self.shelved_until.filter(|&own| Some(own) != self.planned_until);
        self.shelved_until = by_hand.max(until);
        self.planned_until = until;
        self.touch(now);
    }

    /// Clears every active alarm.
    pub fn clear_all(&mut self, now: Time) {
        while !self.active.is_empty() {
            let case = self.close(0, now);
            self.file(case);
        }
    }

    /// Clears the alarms on the machine itself, and withdraws the wear that had become normal.
    pub fn repair(&mut self, now: Time, tags: &TagTable) {
        while let Some(at) = self.position(AlarmKind::Process).or(self.position(AlarmKind::Drift)) {
            let case = self.close(at, now);
            self.file(case);
        }
        let drifts = self.cleared.iter().filter(|case| case.alarm.kind == AlarmKind::Drift);
        let mut worn: Vec<_> = drifts.map(|case| case.alarm.id).collect();
        let known = self.patterns.list.iter().map(|pattern| &pattern.known);
        worn.extend(known.filter(|it| it.origin == Origin::Persistence).map(|it| it.id));
        for id in worn {
            if let Some(pattern) = self.patterns.remove(id) {
                self.unlearn(&pattern, tags);
            }
        }
        self.news.effects.extend((0..tags.all.len()).map(Effect::Absolved));
        self.touch(now);
    }

    /// Takes a tag out of the active alarms of these kinds, and clears those that had no other.
    pub fn dismiss(&mut self, tag: usize, kinds: &[AlarmKind], now: Time) {
        for &kind in kinds {
            let Some(at) = self.position(kind).filter(|&at| self.active[at].holds(tag)) else {
                continue;
            };
            let suspects = self.active[at].suspects.iter_mut();
            suspects.filter(|it| it.place == Some(tag)).for_each(|it| it.held = false);
            self.news.stale = true;
            if self.active[at].held().next().is_none() {
                let case = self.close(at, now);
                self.file(case);
            }
        }
    }

    /// Gives a tag its new name wherever the book mentions it.
    pub fn rename_tag(&mut self, from: &str, to: &Name, now: Time) {
        let rename = |name: &mut Name| {
            if **name == *from {
                name.clone_from(to);
            }
        };
        for case in self.active.iter_mut().chain(&mut self.cleared) {
            case.alarm.cause.iter_mut().for_each(rename);
            case.alarm.explanation.tags.iter_mut().for_each(|part| rename(&mut part.tag));
            case.suspects.iter_mut().for_each(|suspect| rename(&mut suspect.tag));
        }
        let signatures = self.faults.iter_mut().flat_map(|fault| &mut fault.signature.0);
        signatures.for_each(|part| rename(&mut part.0));
        self.patterns.tag_names().for_each(rename);
        self.touch(now);
    }

    /// Announces the asset's alarms under its new name, which earlier alarms up to this id have had.
    pub fn rename_asset(&mut self, last_id: u64, now: Time) {
        self.last_id = self.last_id.max(last_id);
        self.touch(now);
    }

    /// Takes over what a replay of the asset's past has found, and keeps what operators said.
    pub fn inherit(&mut self, mut past: Self, now: Time) {
        self.restart(now);
        while !past.active.is_empty() {
            let case = past.close(0, now);
            past.cleared.push(case);
        }
        // The replay numbered its alarms from 1, as this book has.
        past.cleared.iter_mut().for_each(|case| case.alarm.id += self.last_id);
        past.patterns.list.iter_mut().for_each(|pattern| pattern.known.id += self.last_id);
        self.last_id += past.last_id;
        self.cleared = past.cleared;
        self.patterns = past.patterns;
    }
}
