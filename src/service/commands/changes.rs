//! Live changes. They count as `[[adjust]]` tables at the end of the settings file, oldest first.

use std::collections::BTreeMap;

use super::operate::Effect;
use super::{Order, Refusal, inapplicable};
use crate::config::{Adjustment, Settings};
use crate::engine::{CommandError, Detection, Name, Period, Time};
use crate::service::scoring::pipeline::Pipeline;
use crate::service::storage::Keeper;
use crate::state::{self, LiveChange};

/// The most live changes. More belong in the file.
const MOST_CHANGES: usize = 10_000;

/// The file's settings, and the live changes by their numbers.
pub struct Changes {
    pub file: Settings,
    live: BTreeMap<u64, LiveChange>,
}

impl Changes {
    pub fn restore(file: &Settings, store: &state::Reader) -> Result<Self, state::Error> {
        let live = store.live_changes()?.into_iter().map(|change| (change.number, change));
        Ok(Self { file: file.clone(), live: live.collect() })
    }

    /// The settings in force.
    pub fn settings(&self) -> Settings {
        self.settings_under(&self.file)
    }

    /// The settings that another file would put in force.
    pub fn settings_under(&self, file: &Settings) -> Settings {
        file.clone().adjusted(self.all().map(|change| change.adjustment.clone()))
    }

    /// Oldest first.
    pub fn all(&self) -> impl Iterator<Item = &LiveChange> {
        self.live.values()
    }

    /// The change of this number, if it concerns this asset or group.
    pub(super) fn find(&self, number: u64, asset: &str) -> Option<&Adjustment> {
        self.live.get(&number).map(|change| &change.adjustment).filter(|it| it.concerns(asset))
    }

    /// Adds a change, or puts it in place of the one of its number.
    pub(super) fn put(&mut self, change: LiveChange, keeper: &mut Keeper) {
        keeper.writer.stage(change.change());
        self.live.insert(change.number, change);
    }

    pub(super) fn remove(&mut self, number: u64, keeper: &mut Keeper) -> Option<Adjustment> {
        let change = self.live.remove(&number)?;
        keeper.writer.stage(change.change().deletion());
        Some(change.adjustment)
    }
}

impl Pipeline {
    /// Makes a live change. With `replace`, it may take a name that is in use.
    pub(super) fn adjust(
        &mut self,
        adjustment: Adjustment,
        replace: bool,
        order: &Order,
        now: Time,
    ) -> Result<Effect, Refusal> {
        if self.changes.live.len() >= MOST_CHANGES {
            return Err(inapplicable(
                "there are 10,000 live changes: move them to the settings file",
            ));
        }
        let assets = self.concerned(&adjustment)?;
        let renamed = self.rename(&adjustment, &assets, replace, now)?;
        // Its number is that of the history's next line, so no other change ever has it.
        let after_last = self.changes.live.last_key_value().map_or(0, |(last, _)| last + 1);
        let number = self.scorer.board.next_number().max(after_last);
        let (by, note) = (order.by.clone(), order.note.clone());
        let change = LiveChange { number, time: now, by, note, adjustment: adjustment.clone() };
        self.changes.put(change, &mut self.scorer.keeper);
        self.apply_changes(|asset| adjustment.concerns(asset), now);

        let mut result = format!("Saved as change {number}.");
        if let Some(period) = adjustment.maintenance {
            result += &format!(" It is from {} to {}.", period.from, period.to);
        }
        if assets.len() > 1 {
            result += &format!(" Assets: {}.", assets.len());
        }
        if let Some(to) = &renamed {
            result += &format!(" {} is now {to}.", adjustment.asset);
        }
        let mut effect = Effect { renamed, ..Effect::told(result) };
        effect.done.change = Some(number);
        Ok(effect)
    }

    /// The assets that an adjustment would change. One that names a tag or a state which none of
    /// them has is a slip, and is refused.
    pub(super) fn concerned(&self, adjustment: &Adjustment) -> Result<Vec<Name>, Refusal> {
        let (engine, mut assets) = (&self.scorer.engine, self.members(&adjustment.asset));
        if let Some(name) = adjustment.tag_name() {
            assets.retain(|asset| engine.tags_of(asset).iter().any(|tag| adjustment.names(tag)));
            if assets.is_empty() {
                return Err(CommandError::UnknownTag(name.to_owned()).into());
            }
        }
        let mut is_met = adjustment.judge_while.is_none();
        for asset in &assets {
            let settings = self.settings_with(asset, adjustment);
            for tag in engine.tags_of(asset).iter().filter(|tag| adjustment.names(tag)) {
                check_rule(&settings, tag)?;
            }
            is_met |= settings.judge_while.is_some_and(|it| engine.may_have_met(asset, &it));
        }
        if !is_met {
            return Err(inapplicable("the tag has never had such a value; letter case matters"));
        }
        Ok(assets)
    }

    /// The settings that an asset would have after an adjustment.
    pub(super) fn settings_with(&self, asset: &str, adjustment: &Adjustment) -> Detection {
        let mut settings = Detection::clone(&self.scorer.engine.settings_of(asset));
        adjustment.apply(&mut settings);
        settings
    }

    /// Refuses settings under which the rules for a tag would come to contradict each other.
    pub fn check_rules(
        &self,
        settings: &Settings,
        concerned: impl Fn(&str) -> bool,
    ) -> Result<(), Refusal> {
        let (engine, settings_of) = (&self.scorer.engine, settings.detection_by_asset());
        let assets = engine.assets().chain(self.scorer.resting.names());
        for asset in assets.filter(|asset| concerned(asset)) {
            let (before, after) = (engine.settings_of(asset), settings_of(asset));
            if before.tag == after.tag {
                continue;
            }
            let mut tags = engine.tags_of(asset);
            if tags.is_empty() {
                // It rests, so only the rules tell of its tags.
                tags.extend(after.tag.iter().map(|rule| Name::from(&*rule.name)));
            }
            for tag in tags.iter().filter(|tag| check_rule(&before, tag).is_ok()) {
                check_rule(&after, tag)
                    .map_err(|why| inapplicable(format!("for {tag:?} of {asset:?}, {why}")))?;
            }
        }
        Ok(())
    }

    pub(super) fn remove_change(
        &mut self,
        asset: &str,
        number: u64,
        now: Time,
    ) -> Result<Effect, Refusal> {
        let removed = self.changes.find(number, asset).cloned();
        let removed = removed.ok_or_else(|| inapplicable("the asset has no such live change"))?;
        let others = self.changes.all().filter(|change| change.number != number);
        let after = self.changes.file.clone().adjusted(others.map(|it| it.adjustment.clone()));
        self.check_rules(&after, |asset| removed.matches(asset))?;
        self.changes.remove(number, &mut self.scorer.keeper);
        self.apply_changes(|asset| removed.matches(asset), now);
        Ok(Effect::told(format!("It was: {removed}.")))
    }

    /// Drops the maintenance that is over.
    pub fn expire_changes(&mut self, now: Time) {
        self.drop_maintenance(|_, period| period.to <= now, now);
    }

    /// Drops the maintenance under way that is for no other assets than `address` is.
    pub(super) fn end_maintenance(&mut self, address: &Adjustment, now: Time) {
        self.drop_maintenance(|change, period| period.contains(now) && address.covers(change), now);
    }

    fn drop_maintenance(&mut self, ends: impl Fn(&Adjustment, Period) -> bool, now: Time) {
        let is_over = |LiveChange { adjustment, .. }: &&LiveChange| {
            adjustment.maintenance.is_some_and(|period| ends(adjustment, period))
        };
        let over: Vec<_> = self.changes.all().filter(is_over).map(|change| change.number).collect();
        let remove = |&number: &u64| self.changes.remove(number, &mut self.scorer.keeper);
        let over: Vec<_> = over.iter().filter_map(remove).collect();
        if !over.is_empty() {
            self.apply_changes(|asset| over.iter().any(|it| it.matches(asset)), now);
            self.scorer.follow_up(None);
        }
    }

    /// Puts the settings in force. The assets that are not `concerned` have theirs already.
    pub fn apply_changes(&mut self, concerned: impl Fn(&str) -> bool, now: Time) {
        let settings = self.changes.settings();
        self.ingest.set_renames(&settings.ingest.renames);
        self.scorer.engine.reconfigure(settings.detection_by_asset(), &concerned, now);
        self.rest_emptied(concerned, now);
    }
}

/// Checks what all the rules for a tag say together.
fn check_rule(settings: &Detection, tag: &str) -> Result<(), Refusal> {
    let checked = settings.rule_for(tag).map_or(Ok(()), |rule| rule.validate());
    checked.map_err(|why| inapplicable(format!("with its other rules, {why}")))
}
