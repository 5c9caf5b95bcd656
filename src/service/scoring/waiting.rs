//! Readings whose asset waits for a late model, kept in order.

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;

use crate::engine::{Name, Reading, Tags, Time};

/// Past this many bytes, some 40,000 readings of 8 tags, the rest are left with the broker.
const FULL_BYTES: usize = 8 << 20;

/// Where a reading came from.
#[derive(Debug, Clone, Copy)]
pub struct Origin {
    /// The first delivery that may not be acknowledged before this reading is answered.
    pub ticket: u64,
    /// Whether it came at QoS 1, so that none of its outputs may be lost.
    pub assured: bool,
}

/// A reading that owns its values.
pub struct Parked {
    pub origin: Origin,
    time: Time,
    arrived: Time,
    tags: Tags,
    values: Box<[f64]>,
    held: Box<[bool]>,
    redelivered: bool,
}

impl Parked {
    pub fn reading<'a>(&'a self, asset: &'a str) -> Reading<'a> {
        let &Self { time, arrived, ref tags, ref values, ref held, redelivered, .. } = self;
        Reading { asset, time, arrived, tags, values, held, redelivered }
    }

    fn bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&*self.values) + self.held.len()
    }
}

/// A queue for each asset that waits.
#[derive(Default)]
pub struct Waiting {
    queues: HashMap<Name, VecDeque<Parked>>,
    /// How many readings wait under each ticket.
    tickets: BTreeMap<u64, usize>,
    bytes: usize,
}

impl Waiting {
    pub fn is_empty(&self) -> bool {
        self.queues.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.bytes > FULL_BYTES
    }

    pub fn holds(&self, asset: &str) -> bool {
        !self.is_empty() && self.queues.contains_key(asset)
    }

    pub fn any_asset(&self, concerned: impl Fn(&str) -> bool) -> Option<Name> {
        self.queues.keys().find(|asset| concerned(asset)).cloned()
    }

    pub fn oldest_ticket(&self) -> Option<u64> {
        self.tickets.first_key_value().map(|(&ticket, _)| ticket)
    }

    pub fn push(&mut self, reading: &Reading<'_>, origin: Origin) {
        let &Reading { asset, time, arrived, tags, values, held, redelivered } = reading;
        let (tags, values, held) = (tags.clone(), values.into(), held.into());
        let parked = Parked { origin, time, arrived, tags, values, held, redelivered };
        self.bytes += parked.bytes();
        *self.tickets.entry(origin.ticket).or_default() += 1;
        if let Some(queue) = self.queues.get_mut(asset) {
            queue.push_back(parked);
        } else {
            self.queues.insert(asset.into(), VecDeque::from([parked]));
        }
    }

    /// Offers an asset's readings to `take` in order, until it declines one.
    pub fn release(&mut self, asset: &str, mut take: impl FnMut(&Parked) -> bool) {
        let Some(queue) = self.queues.get_mut(asset) else { return };
        while let Some(parked) = queue.pop_front_if(|parked| take(parked)) {
            self.bytes -= parked.bytes();
            let count = self.tickets.get_mut(&parked.origin.ticket).expect("it was counted");
            *count -= 1;
            if *count == 0 {
                self.tickets.remove(&parked.origin.ticket);
            }
        }
        if queue.is_empty() {
            self.queues.remove(asset);
        }
    }
}
