//! From samples to readings: each tag's last value is held, and a reading is made once a burst of
//! samples has settled.

mod asset;
mod rename;
mod slot;
mod timeline;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::BuildHasher;
use std::time::Duration;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use serde::{Deserialize, Serialize};

use self::asset::{Asset, Scratch};
use super::batch::{Batch, Entry, Style};
use super::{Message, Rejection};
use crate::engine::{Limits, Name, Reading, Time};

/// The most tags of all assets together, some 250 MB.
const MAX_SLOTS: usize = 2_000_000;
/// An asset with fewer readings than this gives way when there is no room for a new one.
const ESTABLISHED: u64 = 16;

/// Every asset's held values and open burst.
#[derive(Debug)]
pub(super) struct Assembler {
    assets: HashMap<Name, Tracked>,
    /// When to look at each open burst next; an asset is in it at most once.
    timers: BinaryHeap<Reverse<(Time, Name)>>,
    settle: Duration,
    limits: Limits,
    slots: usize,
    swept: Option<Time>,
    scratch: Scratch,
    /// The newest time in the batch in hand.
    latest: Time,
    /// For each entry in hand its slot, kept as the guess for the next message.
    places: Vec<Option<usize>>,
}

#[derive(Debug)]
struct Tracked {
    asset: Asset,
    timed: bool,
}

/// What the assembler keeps across a restart.
#[derive(Deserialize)]
pub(super) struct Saved(Vec<Asset>);

impl Saved {
    pub fn is_sound(&self) -> bool {
        self.0.iter().all(Asset::is_sound)
    }
}

impl Assembler {
    pub fn new(settle: Duration, limits: Limits) -> Self {
        Self {
            assets: HashMap::default(),
            timers: BinaryHeap::new(),
            settle,
            limits,
            slots: 0,
            swept: None,
            latest: Time::default(),
            scratch: Scratch::default(),
            places: Vec::new(),
        }
    }

    /// Takes a message's samples. Those past a limit are left out, and the others still count.
    pub fn handle_batch(
        &mut self,
        batch: &Batch,
        message: &Message<'_>,
        sink: &mut impl FnMut(&Reading<'_>),
    ) -> Result<(), Rejection> {
        for &name in &batch.reset {
            if let Some(tracked) = self.assets.get_mut(batch.get(name)) {
                tracked.asset.close(&mut self.scratch, sink);
            }
            self.forget(batch.get(name));
        }
        batch.reset_parts.iter().for_each(|part| self.reset_part(part, sink));
        let mut sorted = Vec::new();
        if !batch.entries.is_sorted_by_key(|entry| entry.time) {
            sorted.clone_from(&batch.entries);
            sorted.sort_by_key(|entry| entry.time);
        }
        let entries = if sorted.is_empty() { &batch.entries } else { &sorted };
        let together = |a: &Entry, b: &Entry| {
            a.time == b.time && (a.asset == b.asset || batch.get(a.asset) == batch.get(b.asset))
        };
        self.latest = entries.last().map_or(message.arrived, |entry| entry.time);
        let mut result = Ok(());
        for group in entries.chunk_by(together) {
            result = result.and(self.handle_group(batch, group, message, sink));
        }
        result
    }

    /// Takes entries of one asset and one time.
    fn handle_group(
        &mut self,
        batch: &Batch,
        group: &[Entry],
        message: &Message<'_>,
        sink: &mut impl FnMut(&Reading<'_>),
    ) -> Result<(), Rejection> {
        let (name, time) = (batch.get(group[0].asset), group[0].time);
        let Some(Tracked { asset, timed }) = self.assets.get_mut(name) else {
            if group.iter().all(|entry| entry.value.is_nan()) {
                return Ok(());
            }
            self.admit(name, message.arrived)?;
            return self.handle_group(batch, group, message, sink);
        };
        let others = self.slots - asset.slots.len();
        asset.prune();
        let room = self.limits.tags.min(MAX_SLOTS.saturating_sub(others));
        let result = place(asset, batch, group, room, &mut self.places);
        self.slots = others + asset.slots.len();

        if message.retain {
            for (entry, &at) in group.iter().zip(&self.places) {
                if let Some(slot) = at.map(|at| &mut asset.slots[at]) {
                    slot.value = if slot.time.is_none() { entry.value } else { slot.value };
                }
            }
            return result;
        }

        // What is delivered again while its burst is open is there already.
        for (entry, place) in group.iter().zip(&mut self.places).filter(|_| message.redelivered) {
            place.take_if(|&mut at| {
                let slot = &asset.slots[at];
                slot.fresh && slot.time == Some(time) && slot.value == entry.value
            });
        }
        if batch.restates {
            for (entry, place) in group.iter().zip(&mut self.places) {
                place.take_if(|&mut at| asset.holds(at, entry.value));
            }
        }
        // The group stays whole: if any of it belongs to the next round, all of it does.
        let mut next_round = asset.burst.is_some()
            && group.iter().zip(&self.places).any(|(entry, &at)| {
                at.is_some_and(|at| {
                    !asset.is_restated(at, time, entry.value, self.latest)
                        && asset.starts_round(at, time, self.settle)
                })
            });
        let source = (batch.style == Style::Record)
            .then(|| FixedState::default().hash_one((message.topic, batch.get(group[0].tag))));
        for (entry, &at) in group.iter().zip(&self.places) {
            let Some(at) = at else { continue };
            if std::mem::take(&mut next_round) || asset.slots[at].fresh {
                asset.close(&mut self.scratch, sink);
            }
            if !asset.is_restated(at, time, entry.value, self.latest) {
                asset.take(at, time, entry.value, message.arrived, message.redelivered);
                let slot = &mut asset.slots[at];
                (slot.source, slot.on_change) =
                    (source.unwrap_or_default(), batch.style == Style::Changes);
            }
        }
        if asset.is_complete(source) {
            asset.close(&mut self.scratch, sink);
        } else if asset.burst.is_some() && !std::mem::replace(timed, true) {
            self.timers.push(Reverse((message.arrived + self.settle, asset.name.clone())));
        }
        result
    }

    /// Makes room for a new asset. There is more than in the engine, which picks whom to keep.
    fn admit(&mut self, name: &str, now: Time) -> Result<(), Rejection> {
        let full = |this: &Self| {
            this.assets.len() >= this.limits.assets.saturating_mul(2) || this.slots >= MAX_SLOTS
        };
        if full(self) && self.swept.is_none_or(|swept| now.seconds_since(swept).abs() >= 1.0) {
            self.swept = Some(now);
            self.assets.retain(|_, tracked| tracked.timed || tracked.asset.readings >= ESTABLISHED);
            self.slots = self.assets.values().map(|tracked| tracked.asset.slots.len()).sum();
        }
        if full(self) {
            return Err(Rejection::TooManyAssets);
        }
        let name = Name::from(name);
        self.assets.insert(name.clone(), Tracked { asset: Asset::new(name), timed: false });
        Ok(())
    }

    /// Closes the bursts that have settled by `now`.
    pub fn handle_tick(&mut self, now: Time, sink: &mut impl FnMut(&Reading<'_>)) {
        while self.next_tick().is_some_and(|next| next <= now)
            && let Some(Reverse((_, name))) = self.timers.pop()
        {
            let Some(Tracked { asset, timed }) = self.assets.get_mut(&name) else { continue };
            match asset.deadline(self.settle) {
                Some(deadline) if deadline > now => self.timers.push(Reverse((deadline, name))),
                _ => {
                    *timed = false;
                    asset.close(&mut self.scratch, sink);
                }
            }
        }
    }

    pub fn next_tick(&self) -> Option<Time> {
        self.timers.peek().map(|Reverse((time, _))| *time)
    }

    /// Closes every burst.
    pub fn flush(&mut self, sink: &mut impl FnMut(&Reading<'_>)) {
        self.handle_tick(Time::from_micros(i64::MAX), sink);
    }

    pub fn forget(&mut self, name: &str) {
        if let Some(tracked) = self.assets.remove(name) {
            self.slots -= tracked.asset.slots.len();
        }
    }

    /// What [`Saved`] is read from.
    pub fn saved(&self) -> impl Serialize {
        self.assets.values().map(|tracked| &tracked.asset).collect::<Vec<_>>()
    }

    pub fn restore(&mut self, Saved(assets): Saved) {
        for mut asset in assets {
            asset.resume();
            self.forget(&asset.name);
            self.slots += asset.slots.len();
            let deadline = asset.deadline(self.settle);
            self.timers.extend(deadline.map(|deadline| Reverse((deadline, asset.name.clone()))));
            self.assets.insert(asset.name.clone(), Tracked { asset, timed: deadline.is_some() });
        }
    }
}

/// Finds each entry's slot. A new tag gets one with its first value, while there is `room`.
fn place(
    asset: &mut Asset,
    batch: &Batch,
    group: &[Entry],
    room: usize,
    places: &mut Vec<Option<usize>>,
) -> Result<(), Rejection> {
    let (mut result, mut grew) = (Ok(()), false);
    places.resize(group.len(), None);
    for (entry, place) in group.iter().zip(places.iter_mut()) {
        let tag = batch.get(entry.tag);
        let found = asset.find(tag, place.unwrap_or_default());
        *place = found.ok();
        match found {
            Err(_) if entry.value.is_nan() => {}
            Err(_) if asset.slots.len() >= room => result = Err(Rejection::TooManyTags),
            Err(at) => {
                asset.insert(at, tag);
                grew = true;
            }
            Ok(_) => {}
        }
    }
    if grew {
        for (entry, place) in group.iter().zip(places) {
            *place = asset.find(batch.get(entry.tag), 0).ok();
        }
    }
    result
}
