//! What follows an asset or a tag to its new name: learning, live changes, records and archive.

use super::{Refusal, inapplicable};
use crate::config::{Adjustment, TagRename};
use crate::engine::{Command, Name, Time};
use crate::ingest::Rename;
use crate::service::scoring::pipeline::Pipeline;
use crate::service::scoring::scorer::Scorer;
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
        let Some(rule) = adjustment.renames().next() else { return Ok(None) };
        if adjustment.gather.is_some() {
            self.move_unscored(&rule, adjustment);
            return Ok(None);
        }
        let changes = self.changes_after(adjustment);
        let standing = changes.iter().filter(|change| !change.reverses(adjustment));
        let after = self.changes.file.clone().adjusted(standing.chain([adjustment]).cloned());
        self.check_names(adjustment, assets, &after, replace)?;

        // All that can fail comes before the first step.
        self.catch_up()?;
        if let Some(to) = &adjustment.rename {
            self.fetch(to, now)?;
            let (from, to) = (self.scorer.past(&adjustment.asset)?, self.scorer.past(to)?);
            self.move_unscored(&rule, adjustment);
            self.scorer.rename_asset(from, to, now)?;
        }
        if let Some(names) = &adjustment.rename_tag {
            let lineages = assets.iter().map(|asset| self.scorer.lineage(asset));
            let lineages = lineages.collect::<Result<Vec<_>, _>>()?;
            self.move_unscored(&rule, adjustment);
            for (asset, lineage) in assets.iter().zip(lineages) {
                self.scorer.rename_tag(asset, names, lineage, now);
            }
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

    /// Moves the held values, and scores the readings that still have the old names.
    fn move_unscored(&mut self, rule: &Rename, adjustment: &Adjustment) {
        self.assemble(|ingest, mut sink| ingest.rename_held(rule, &mut sink));
        self.drain_waiting(|asset| adjustment.concerns(asset));
    }
}

/// What only the store has under an asset's name.
struct Past {
    asset: Name,
    lineage: Lineage,
    labels: Vec<Label>,
}

impl Scorer {
    fn past(&self, asset: &str) -> Result<Past, Refusal> {
        let selection = Selection { asset: Some(asset.to_owned()), ..Selection::default() };
        let labels = self.keeper.store.labels(&selection).map_err(inapplicable)?;
        Ok(Past { asset: asset.into(), lineage: self.lineage(asset)?, labels })
    }

    fn rename_asset(&mut self, old: Past, new: Past, now: Time) -> Result<(), Refusal> {
        let (from, to) = (&old.asset, &new.asset);
        if self.engine.contains(to) {
            self.engine.handle_command(to, Command::Forget, now)?;
        }
        self.follow_up(None);
        // Alarms that were raised under the new name get ids after those that come with the asset.
        let own = self.engine.last_alarm(from);
        let last = self.move_records(&new, to, own).max(own);
        self.move_records(&old, to, 0);

        let until = self.archived_until(from, now);
        let mut lineage = new.lineage;
        lineage.absorb(old.lineage, until);
        self.keeper.writer.stage(lineage.change(to));
        self.keeper.writer.stage(Lineage::since(from, until.micros() + 1).change(from));
        self.keeper.forget(from);
        self.notifier.tell_each(&mut self.keeper, |route| route.handle_renamed(from, to));
        self.board.withdraw(from, &mut self.keeper, &mut self.outputs);
        // The assembler's asset of that name holds the moved values.
        self.departed.retain(|asset| asset != to);
        Ok(self.engine.rename_asset(from, to, last, now)?)
    }

    /// Files an asset's alarms, history and labels under a name, with ids that are higher by `shift`.
    /// Returns the highest id.
    fn move_records(&mut self, past: &Past, to: &Name, shift: u64) -> u64 {
        let from = &past.asset;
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
        past.labels.iter().for_each(|label| keeper.writer.stage(label.change().deletion()));
        for label in &past.labels {
            let alarm = label.alarm.map(|id| id + shift);
            keeper.writer.stage(Label { asset: to.clone(), alarm, ..label.clone() }.change());
        }
        last
    }

    fn rename_tag(&mut self, asset: &Name, names: &TagRename, mut lineage: Lineage, now: Time) {
        let (from, to) = (Name::from(&*names.from), Name::from(&*names.to));
        self.engine.rename_tag(asset, &from, &to, now);
        self.notifier
            .tell_each(&mut self.keeper, |route| route.handle_tag_renamed(asset, &from, &to));
        self.follow_up(None);
        self.save(asset);
        self.ledger.rewrite(asset, &mut self.keeper, |record| record.rename_tag(&from, &to));
        lineage.tags.push(FormerTag { from, to, until: self.archived_until(asset, now) });
        self.keeper.writer.stage(lineage.change(asset));
    }

    /// A time that no archived reading of an asset is later than.
    fn archived_until(&self, asset: &str, now: Time) -> Time {
        self.engine.outline(asset).map_or(now, |summary| summary.newest.max(now))
    }

    fn lineage(&self, asset: &str) -> Result<Lineage, Refusal> {
        self.keeper.store.lineage(asset).map_err(inapplicable)
    }
}
