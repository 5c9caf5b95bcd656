//! Whether a new name is free, and whether all that applied under the old one still would.

use super::{Refusal, inapplicable};
use crate::config::{Adjustment, Settings, TagRename};
use crate::engine::{Detection, Name, same_name};
use crate::ingest::Rename;
use crate::service::scoring::pipeline::Pipeline;

impl Pipeline {
    /// Refuses a renaming of or in these assets, given the settings `after` it.
    pub(super) fn check_names(
        &self,
        adjustment: &Adjustment,
        assets: &[Name],
        after: &Settings,
        replace: bool,
    ) -> Result<(), Refusal> {
        if let Some(to) = &adjustment.rename {
            check_free(&adjustment.asset, to, self.scorer.owns(to) && !replace)?;
            self.check_asset_name(&adjustment.asset, to, after)?;
        }
        let Some(TagRename { from, to }) = &adjustment.rename_tag else { return Ok(()) };
        let (engine, settings_of) = (&self.scorer.engine, after.detection_by_asset());
        for asset in assets {
            let is_taken = engine.tags_of(asset).iter().any(|tag| **tag == **to);
            check_free(from, to, is_taken && !replace)?;
            let (before, after) = (engine.settings_of(asset), settings_of(asset));
            if !keeps_rules(&before, from, &after, to) {
                return Err(would_lose("rules", from, to));
            }
            if after.needed_tags().any(|name| same_name(name, from) && !same_name(name, to)) {
                return Err(inapplicable(format!(
                    "a condition, ratio or mode tag names {from:?}, and would not follow it to \
                     {to:?}: change that first"
                )));
            }
        }
        Ok(())
    }

    fn check_asset_name(&self, from: &str, to: &str, settings: &Settings) -> Result<(), Refusal> {
        let renames = &*settings.ingest.renames;
        let heir = Rename::destination(renames, to);
        if heir != to {
            return Err(inapplicable(format!(
                "{to:?} is taken: its readings go to {heir:?}, until that change is removed"
            )));
        }
        let engine = &self.scorer.engine;
        let (tags, before) = (engine.tags_of(from), engine.settings_of(from));
        let after = settings.detection_by_asset()(to);
        let kept = [
            ("rules", tags.iter().all(|tag| keeps_rules(&before, tag, &after, tag))),
            ("condition", before.judge_while.is_none() || before.judge_while == after.judge_while),
            ("mode tag", before.mode_tag.is_none() || before.mode_tag == after.mode_tag),
            ("ratios", before.ratio.iter().all(|ratio| after.ratio.contains(ratio))),
            ("maintenance", keeps_maintenance(&before, &after)),
            (
                "names of tags",
                Rename::keeps_tags(&tags, (self.ingest.renames(), from), (renames, to)),
            ),
        ];
        match kept.into_iter().find(|(_, is_kept)| !is_kept) {
            Some((what, _)) => Err(would_lose(what, from, to)),
            None => Ok(()),
        }
    }
}

fn check_free(from: &str, to: &str, is_taken: bool) -> Result<(), Refusal> {
    if from == to {
        Err(inapplicable("it has that name already"))
    } else if is_taken {
        Err(inapplicable(format!("{to:?} is taken: give `replace` to drop what was learned of it")))
    } else {
        Ok(())
    }
}

fn would_lose(what: &str, from: &str, to: &str) -> Refusal {
    inapplicable(format!(
        "the {what} of {from:?} would not apply to {to:?}: extend the settings first"
    ))
}

/// Whether the rules for a tag `to` say as much as those for the tag `from` did before.
fn keeps_rules(before: &Detection, from: &str, after: &Detection, to: &str) -> bool {
    before.rule_for(from).is_none_or(|rule| after.rule_for(to).unwrap_or_default().covers(&rule))
}

/// Whether every period that is not over yet is still planned.
fn keeps_maintenance(before: &Detection, after: &Detection) -> bool {
    let now = crate::service::now();
    before.maintenance.iter().all(|period| period.to <= now || after.maintenance.contains(period))
}
