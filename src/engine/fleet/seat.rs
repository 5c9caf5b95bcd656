//! An asset's place in the fleet, and the memory that is booked for it.

use std::ops::{Deref, DerefMut};

use crate::engine::asset::Asset;
use crate::engine::input::silence::Presence;
use crate::engine::{Refusal, Tags, Time};

/// What an asset takes once it has a model: so many bytes, and so many more for each tag.
const ASSET_BYTES: u64 = 80_000;
const TAG_BYTES: u64 = 10_000;
/// Known assets that return may pass the budget by this part of it, so that a flood of newcomers
/// cannot lock them out.
const RETURN_PART: u64 = 10;

fn cost(tags: usize) -> u64 {
    ASSET_BYTES + TAG_BYTES * tags as u64
}

pub struct Seat {
    asset: Box<Asset>,
    /// The tags that memory is booked for.
    tags: usize,
    /// When its latest reading arrived.
    pub heard: Time,
}

impl Seat {
    /// Whether a reading with these tags changes neither the asset's tags nor its booking.
    pub fn is_ready_for(&self, tags: &Tags) -> bool {
        self.asset.tags.is_arranged_for(tags)
            && tags.len().max(self.asset.tags.all.len()) <= self.tags
    }

    /// Whether it has sent nothing for so many seconds, and not only because nobody listened.
    pub fn is_gone(&self, now: Time, seconds: f64) -> bool {
        let listened = now.seconds_since(self.silence.quiet_since());
        let is_missed = self.silence.presence != Presence::Sending || listened > seconds;
        is_missed && now.seconds_since(self.heard) > seconds
    }
}

impl Deref for Seat {
    type Target = Asset;

    fn deref(&self) -> &Asset {
        &self.asset
    }
}

impl DerefMut for Seat {
    fn deref_mut(&mut self) -> &mut Asset {
        &mut self.asset
    }
}

/// The budget. What is booked is always the sum of the seats' costs.
#[derive(Clone, Copy)]
pub struct Memory {
    budget: u64,
    booked: u64,
    is_short: bool,
}

impl Memory {
    pub fn new(budget: u64) -> Self {
        Self { budget, booked: 0, is_short: false }
    }

    pub fn with_budget(self, budget: u64) -> Self {
        Self { budget, ..self }
    }

    pub fn figures(&self) -> (u64, u64) {
        (self.booked, self.budget)
    }

    /// Whether something was refused, and no room has been made since.
    pub fn is_short(&self) -> bool {
        self.is_short
    }

    pub fn has_room(&self, tags: usize) -> bool {
        self.booked + cost(tags) <= self.budget
    }

    pub fn has_room_for_return(&self, tags: usize) -> bool {
        self.booked + cost(tags) <= self.budget.saturating_add(self.budget / RETURN_PART)
    }

    /// Checks that a new asset of so many tags fits.
    pub fn admit(&mut self, tags: usize) -> Result<(), Refusal> {
        self.check(cost(tags))
    }

    fn check(&mut self, bytes: u64) -> Result<(), Refusal> {
        if self.booked + bytes > self.budget {
            self.is_short = true;
            return Err(Refusal::NoMemory);
        }
        Ok(())
    }

    pub fn book(&mut self, asset: Box<Asset>, tags: usize, heard: Time) -> Seat {
        self.booked += cost(tags);
        Seat { asset, tags, heard }
    }

    /// Books more tags for an asset, as when they arrive one by one. An asset that is already
    /// scored is never refused.
    pub fn widen(&mut self, seat: &mut Seat, tags: usize) -> Result<(), Refusal> {
        let tags = tags.max(seat.asset.tags.all.len());
        if tags > seat.tags {
            let more = cost(tags) - cost(seat.tags);
            if seat.is_learning() {
                self.check(more)?;
            }
            self.booked += more;
            seat.tags = tags;
        }
        Ok(())
    }

    /// Returns the number of tags that were booked.
    pub fn free(&mut self, seat: &Seat) -> usize {
        self.booked -= cost(seat.tags);
        self.is_short = false;
        seat.tags
    }
}
