//! Room for a new machine in a table that is full of names that never came back, as when topics
//! hold a random id.
//!
//! A name that is refused again and again takes the place of an asset that has sent fewer readings,
//! and none meanwhile. Assets that take turns never displace each other.

use foldhash::HashMap;
use xxhash_rust::xxh64::xxh64;

use super::Engine;
use crate::engine::{Event, Reading, Refusal, Time};

/// An asset with this many readings keeps its place.
const ESTABLISHED: u64 = 16;
/// The most refused names that are remembered: some 3 MB.
const MOST_REMEMBERED: usize = 100_000;

/// By the hash of its name, when each was first refused and how often.
#[derive(Default)]
pub struct Newcomers(HashMap<u64, (Time, u64)>);

impl Engine {
    /// Checks that the new asset of `reading` fits, or makes it fit.
    pub(super) fn admit(&mut self, reading: &Reading<'_>, tags: usize) -> Result<(), Refusal> {
        let key = xxh64(reading.asset.as_bytes(), 0);
        if let Err(refusal) = self.check_room(tags)
            && !self.win_room(key, reading.arrived, tags)
        {
            return Err(refusal);
        }
        self.newcomers.0.remove(&key);
        Ok(())
    }

    /// Counts a refusal of the name with this `key`, and says whether others have made way for it.
    fn win_room(&mut self, key: u64, now: Time, tags: usize) -> bool {
        let Newcomers(refused) = &mut self.newcomers;
        if refused.len() >= MOST_REMEMBERED {
            refused.clear();
        }
        let (since, count) = refused.entry(key).or_insert((now, 0));
        *count += 1;
        let (since, count) = (*since, *count);
        // Looking takes a pass over the table, so it is done ever more rarely.
        if count == 1 || !count.is_power_of_two() {
            return false;
        }
        while self.displace(since, count.min(ESTABLISHED)) {
            if self.check_room(tags).is_ok() {
                return true;
            }
        }
        false
    }

    /// Whether `reading` is of a new asset that lacks nothing but memory. A caller that can keep
    /// assets elsewhere makes room first, so that none is displaced.
    pub(crate) fn lacks_memory_for(&self, reading: &Reading<'_>) -> bool {
        !self.memory.has_room(reading.tags.len().min(self.limits.tags))
            && self.assets.len() < self.limits.assets
            && !self.contains(reading.asset)
    }

    fn check_room(&mut self, tags: usize) -> Result<(), Refusal> {
        if self.assets.len() >= self.limits.assets {
            return Err(Refusal::TooManyAssets);
        }
        self.memory.admit(tags)
    }

    /// Forgets the oldest asset that has fewer than so many `readings` and none `since`, if any.
    fn displace(&mut self, since: Time, readings: u64) -> bool {
        let found = self.assets.iter().find(|(_, seat)| {
            seat.heard < since && seat.is_learning() && seat.clock.age.readings < readings
        });
        let Some(name) = found.map(|(name, _)| name.clone()) else { return false };
        self.release(&name);
        self.out.events.push_back(Event::AssetForgotten(name));
        true
    }
}
