//! Which assets a command is for, and which of them belong in memory.
//!
//! An asset is *emptied* when a `rename` or a `gather` sends all its readings to another. It would
//! fall silent, so it rests, and keeps its learning in case the rule is removed.

use wildmatch::WildMatch;

use super::task::{Address, Task};
use super::verbs::Verb;
use super::{Refusal, Request, inapplicable};
use crate::config::is_pattern;
use crate::engine::{Command, Name, Time};
use crate::ingest::Rename;
use crate::service::scoring::pipeline::Pipeline;
use crate::state::{AlarmRecord, Rest, Selection};

impl Pipeline {
    /// The asset or group that a command's topic names, if it is this instance's to answer.
    pub fn addressee(&self, name: &str, payload: Option<&[u8]>) -> Option<Name> {
        let removes_ours = || {
            let verb = Request::json(payload).and_then(Request::read).map(|it| it.order.verb);
            matches!(verb, Ok(Verb::Remove { change }) if self.changes.find(change, name).is_some())
        };
        let is_ours = || {
            !self.members(name).is_empty()
                || !self.resting_members(name).is_empty()
                || removes_ours()
        };
        self.scorer.addressee(name).or_else(|| is_ours().then(|| name.into()))
    }

    pub(super) fn is_group(&self, asset: &str) -> bool {
        is_pattern(asset) && !self.scorer.owns(asset)
    }

    /// The asset of this name, or else those in memory that it is a pattern of.
    pub(super) fn members(&self, asset: &str) -> Vec<Name> {
        if !self.is_group(asset) {
            return self.scorer.owns(asset).then(|| asset.into()).into_iter().collect();
        }
        let pattern = WildMatch::new(asset);
        self.scorer.engine.assets().filter(|name| pattern.matches(name)).cloned().collect()
    }

    /// The assets of a group that rest until they send again.
    fn resting_members(&self, group: &str) -> Vec<Name> {
        if !self.is_group(group) {
            return Vec::new();
        }
        let pattern = WildMatch::new(group);
        let names = self.scorer.resting.names();
        names.filter(|name| pattern.matches(name) && !self.is_emptied(name)).cloned().collect()
    }

    fn is_emptied(&self, asset: &str) -> bool {
        Rename::leaves_empty(self.ingest.renames(), asset)
    }

    /// Has the assets in memory that a task needs. One that `outlasts` its asset can do without.
    pub(super) fn summon(
        &mut self,
        address: &Address<'_>,
        task: &Task,
        outlasts: bool,
    ) -> Result<(), Refusal> {
        let &Address { asset, now, .. } = address;
        if address.is_group {
            return self.summon_group(asset, task, now);
        }
        if self.scorer.owns(asset) && self.is_emptied(asset) {
            let heir = Rename::destination(self.ingest.renames(), asset);
            match task {
                _ if outlasts => return Ok(()),
                Task::Command(Command::Forget) => {}
                Task::Adjust { adjustment, .. } if adjustment.rename.as_ref() == Some(&heir) => {}
                _ => return Err(inapplicable(format!("its readings go to {heir:?}"))),
            }
        }
        self.fetch(asset, now)
    }

    /// Settings reach a resting asset when it returns. What changes the asset itself does not.
    fn summon_group(&mut self, group: &str, task: &Task, now: Time) -> Result<(), Refusal> {
        let is_setting = match task {
            Task::Remove(_) => return Ok(()),
            Task::Adjust { adjustment, .. } => adjustment.rename_tag.is_none(),
            _ => false,
        };
        if !is_setting || self.members(group).is_empty() {
            for asset in self.resting_members(group) {
                let stays = format!("{asset:?} rests, and cannot be brought back into memory");
                self.scorer.wake_if_room(&asset, now).map_err(|_| inapplicable(stays))?;
            }
        }
        self.members(group).iter().for_each(|asset| self.scorer.resting.keep(asset));
        Ok(())
    }

    /// Has an asset in memory, if it is this instance's.
    pub(super) fn fetch(&mut self, asset: &str, now: Time) -> Result<(), Refusal> {
        if self.scorer.resting.get(asset).is_some() {
            self.catch_up()?;
        }
        self.scorer.rouse(asset, now);
        match self.scorer.resting.get(asset) {
            Some(_) => {
                Err(inapplicable(format!("{asset:?} rests, and cannot be read from the store")))
            }
            None => Ok(()),
        }
    }

    /// Lets the store catch up with earlier commands, for one that reads it.
    pub(super) fn catch_up(&mut self) -> Result<(), Refusal> {
        self.scorer.keeper.writer.catch_up().then_some(()).ok_or(Refusal::NotSaving)
    }

    /// Sends the emptied assets to rest, with no alarm left active.
    pub fn rest_emptied(&mut self, concerned: impl Fn(&str) -> bool, now: Time) {
        let names = self.scorer.engine.assets().chain(self.scorer.resting.names());
        let emptied = names.filter(|asset| concerned(asset) && self.is_emptied(asset));
        for asset in emptied.cloned().collect::<Vec<_>>() {
            if self.scorer.resting.get(&asset).is_some() && self.has_open_record(&asset) {
                self.scorer.wake(&asset, now);
            }
            self.rest_if_emptied(&asset, now);
        }
    }

    fn has_open_record(&self, asset: &str) -> bool {
        let (ledger, keeper) = (&self.scorer.ledger, &self.scorer.keeper);
        let from = Some(Time::from_micros(i64::MAX));
        let lasting = Selection { asset: Some(asset.to_owned()), from, ..Selection::default() };
        let is_open = |stored: &AlarmRecord| {
            ledger.find(asset, stored.id, keeper).is_some_and(|latest| latest.cleared.is_none())
        };
        keeper.store.alarms(&lasting).is_ok_and(|records| records.iter().any(is_open))
    }

    pub(super) fn rest_if_emptied(&mut self, asset: &Name, now: Time) {
        if !self.scorer.engine.contains(asset) || !self.is_emptied(asset) {
            return;
        }
        self.drain_waiting(|waiting| *waiting == **asset);
        let scorer = &mut self.scorer;
        scorer.engine.clear_alarms(asset, now);
        scorer.follow_up(None);
        scorer.save(asset);
        if let Some(tags) = scorer.engine.release(asset) {
            scorer.rest(asset.clone(), Rest { since: now, tags }, "its tags go to another asset");
        }
    }
}
