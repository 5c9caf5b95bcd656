//! Held values follow their tags to new names, since a tag that is sent on change may not come
//! again for days.

use super::asset::Asset;
use super::{Assembler, Tracked};
use crate::engine::{Name, Reading};
use crate::ingest::Rename;
use crate::ingest::rename::Plan;

impl Assembler {
    /// Drops the tags and held values that a machine has from one of its parts.
    pub(super) fn reset_part(&mut self, part: &Plan, sink: &mut impl FnMut(&Reading<'_>)) {
        let Some(Tracked { asset, .. }) = self.assets.get_mut(&*part.asset) else { return };
        asset.close(&mut self.scratch, sink);
        self.slots -= asset.slots.len();
        asset.remove(|tag| part.supplies(tag));
        self.slots += asset.slots.len();
    }

    /// Moves what is held as a new rule says. Bursts that are open close under their old names.
    pub fn rename(&mut self, rule: &Rename, sink: &mut impl FnMut(&Reading<'_>)) {
        let plan = |name: &Name| Some((name.clone(), Plan::of(std::slice::from_ref(rule), name)?));
        for (name, plan) in self.assets.keys().filter_map(plan).collect::<Vec<_>>() {
            let Some(Tracked { asset: mut source, .. }) = self.assets.remove(&name) else {
                continue;
            };
            source.close(&mut self.scratch, sink);
            let name = Name::from(&*plan.asset);
            let new = || Tracked { asset: Asset::new(name.clone()), timed: false };
            let target = &mut self.assets.entry(name.clone()).or_insert_with(new).asset;
            for mut slot in source.slots {
                slot.name = plan.tag(&slot.name).into();
                match target.find(&slot.name, 0) {
                    Err(at) => {
                        target.insert(at, &slot.name);
                        target.slots[at] = slot;
                    }
                    Ok(at) if !target.slots[at].fresh && target.slots[at].time < slot.time => {
                        target.slots[at] = slot;
                    }
                    Ok(_) => {}
                }
            }
        }
        self.slots = self.assets.values().map(|tracked| tracked.asset.slots.len()).sum();
    }
}
