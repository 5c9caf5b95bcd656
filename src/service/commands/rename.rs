//! What follows an asset or a tag to its new name: learning, live changes, records and archive.

use super::{Refusal, inapplicable};
use crate::config::{Adjustment, TagRename};
use crate::engine::{Command, Detection, Name, Time};
use crate::service::pipeline::Pipeline;
use crate::service::scorer::Scorer;
use crate::state::{FormerTag, Label, Lineage, Selection};

impl Pipeline {
    /// Moves all that an adjustment renames in these assets. Returns an asset's new name.
    pub(super) fn rename(
        &mut self,
        adjustment: &Adjustment,
        assets: &[Name],
        replace: bool,
        now: Time,
    ) -> Result<Option<Name>, Refusal> {
        let from = &*adjustment.asset;
        let changes = self.changes_after(adjustment);
        self.check_names(adjustment, assets, &changes, replace)?;
        for rule in adjustment.renames() {
            self.assemble(|ingest, mut sink| ingest.rename_held(&rule, &mut sink));
            self.drain_waiting();
        }
        if let Some(to) = &adjustment.rename {
            self.scorer.rename_asset(&from.into(), &to.as_str().into(), now)?;
            // The assembler's asset of that name holds the moved values.
            self.scorer.departed.retain(|asset| **asset != **to);
        }
        if let Some(names) = &adjustment.rename_tag {
            assets.iter().for_each(|asset| self.scorer.rename_tag(asset, names, now));
        }
        let live: Vec<_> = self.changes.all().cloned().collect();
        for (mut change, after) in live.into_iter().zip(changes) {
            if after.reverses(adjustment) {
                self.changes.remove(change.number, &mut self.scorer.keeper);
            } else if change.adjustment != after {
                change.adjustment = after;
                self.changes.put(change, &mut self.scorer.keeper);
            }
        }
        Ok(adjustment.rename.as_deref().map(Name::from))
    }

    /// The live changes, under the names that an adjustment gives.
    fn changes_after(&self, renaming: &Adjustment) -> Vec<Adjustment> {
        self.changes.all().map(|change| change.adjustment.clone().following(renaming)).collect()
    }

    /// Refuses a new name that is taken, or under which a rule would be lost.
    fn check_names(
        &self,
        adjustment: &Adjustment,
        assets: &[Name],
        changes: &[Adjustment],
        replace: bool,
    ) -> Result<(), Refusal> {
        let (from, to) = match (&adjustment.rename, &adjustment.rename_tag) {
            (Some(to), _) => (&adjustment.asset, to),
            (_, Some(TagRename { from, to })) => (from, to),
            _ => return Ok(()),
        };
        if from == to {
            return Err(inapplicable("it has that name already"));
        }
        let engine = &self.scorer.engine;
        let settings = self.changes.file.clone().adjusted(changes.to_vec()).detection_by_asset();
        for asset in assets {
            let (tags, before) = (engine.tags_of(asset), engine.settings_of(asset));
            let (is_taken, keeps_rules) = if adjustment.rename.is_some() {
                let after = settings(to);
                let keeps_all = tags.iter().all(|tag| keeps(&before, tag, &after, tag));
                let keeps_condition = before.judge_while.is_none() || after.judge_while.is_some();
                (self.scorer.owns(to), keeps_all && keeps_condition)
            } else {
                (tags.iter().any(|tag| **tag == **to), keeps(&before, from, &settings(asset), to))
            };
            if is_taken && !replace {
                let cause =
                    format!("{to:?} is taken: give `replace` to drop what was learned of it");
                return Err(inapplicable(cause));
            }
            if !keeps_rules {
                let cause =
                    format!("rules that {from:?} has would not apply to {to:?}: extend them first");
                return Err(inapplicable(cause));
            }
        }
        Ok(())
    }
}

/// Whether the rules for a tag `to` say as much as those for the tag `from` did before.
fn keeps(before: &Detection, from: &str, after: &Detection, to: &str) -> bool {
    before.rule_for(from).is_none_or(|rule| after.rule_for(to).unwrap_or_default().covers(&rule))
}

impl Scorer {
    fn rename_asset(&mut self, from: &Name, to: &Name, now: Time) -> Result<(), Refusal> {
        self.rouse(to, now);
        if self.engine.contains(to) {
            self.engine.handle_command(to, Command::Forget, now)?;
        }
        self.follow_up(None);
        // Alarms that were raised under the new name get ids after those that come with the asset.
        let own = self.engine.last_alarm(from);
        let last = self.move_records(to, to, own).max(own);
        self.move_records(from, to, 0);

        let until = self.archived_until(from, now);
        let (former, mut lineage) = (self.lineage(from), self.lineage(to));
        lineage.absorb(former, until);
        self.keeper.writer.stage(lineage.change(to));
        self.keeper.writer.stage(Lineage::since(from, until.micros() + 1).change(from));
        self.keeper.forget(from);
        self.notifier.tell_each(&mut self.keeper, |route| route.handle_renamed(from, to));
        self.board.withdraw(from, &mut self.keeper, &mut self.outputs);
        Ok(self.engine.rename_asset(from, to, last, now)?)
    }

    /// Files an asset's alarms, history and labels under a name, with ids that are higher by `shift`.
    /// Returns the highest id.
    fn move_records(&mut self, from: &Name, to: &Name, shift: u64) -> u64 {
        let Self { ledger, board, keeper, .. } = self;
        let mut last = 0;
        ledger.rewrite(from, keeper, |record| {
            record.asset = to.clone();
            record.id += shift;
            last = last.max(record.id);
        });
        board.rewrite(from, keeper, |record| {
            record.asset = Some(to.clone());
            record.alarm = record.alarm.map(|id| id + shift);
        });
        let selection = Selection { asset: Some(from.to_string()), ..Selection::default() };
        for label in keeper.store.labels(&selection).unwrap_or_default() {
            keeper.writer.stage(label.change().deletion());
            keeper.writer.stage(Label { asset: to.clone(), ..label }.change());
        }
        last
    }

    fn rename_tag(&mut self, asset: &Name, names: &TagRename, now: Time) {
        let (from, to) = (Name::from(&*names.from), Name::from(&*names.to));
        self.engine.rename_tag(asset, &from, &to, now);
        self.notifier
            .tell_each(&mut self.keeper, |route| route.handle_tag_renamed(asset, &from, &to));
        self.follow_up(None);
        self.save(asset);
        self.ledger.rewrite(asset, &mut self.keeper, |record| record.rename_tag(&from, &to));
        let mut lineage = self.lineage(asset);
        lineage.tags.push(FormerTag { from, to, until: self.archived_until(asset, now) });
        self.keeper.writer.stage(lineage.change(asset));
    }

    /// A time that no archived reading of an asset is later than.
    fn archived_until(&self, asset: &str, now: Time) -> Time {
        self.engine.outline(asset).map_or(now, |summary| summary.newest.max(now))
    }

    fn lineage(&self, asset: &str) -> Lineage {
        self.keeper.store.lineage(asset).unwrap_or_else(|_| Lineage::since(asset, i64::MIN))
    }
}
