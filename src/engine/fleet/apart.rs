//! Scoring assets apart from each other, with the verdicts that they would get in turn.
//!
//! Assets meet in two places only: they share the limits, and a tick compares their silences. So a
//! run of readings can be dealt out by asset if it needs no more room, and if every tick within it
//! would find nothing. A [`Plan`] foresees that from copies of the assets' clocks.

use foldhash::HashMap;

use super::Engine;
use super::seat::Seat;
use crate::engine::asset::{Outbox, Rhythm};
use crate::engine::{Event, Expectation, Job, Name, Reading, Refusal, Time, Trained, Verdict};

/// A run of readings that is being gathered. Once one is declined, only [`Self::deal`] may follow.
pub struct Plan<'a> {
    engine: &'a mut Engine,
    /// By an asset's place in the engine: its rhythm after the run, and its places in the run.
    shares: HashMap<usize, (Rhythm, Vec<usize>)>,
    readings: usize,
}

/// One asset, lent out to score its share of a run.
pub struct Share<'a> {
    seat: &'a mut Seat,
    most_tags: usize,
    out: Outbox,
    /// The places of its readings in the run.
    pub places: Vec<usize>,
}

impl Engine {
    pub(crate) fn plan(&mut self) -> Plan<'_> {
        Plan { engine: self, shares: HashMap::default(), readings: 0 }
    }
}

impl<'a> Plan<'a> {
    /// Whether a tick after the readings so far would change nothing.
    pub fn is_idle_at(&self, now: Time) -> bool {
        let Engine { assets, outage, .. } = &*self.engine;
        let is_idle = |(place, seat): (usize, &Seat)| {
            let is_due = match self.shares.get(&place) {
                Some((rhythm, _)) => rhythm.needs_tick(now),
                None => seat.rhythm().needs_tick(now),
            };
            let is_planned = seat.settings.maintenance.iter().any(|period| period.contains(now));
            !is_due && !is_planned && seat.book.shelved_until.is_none()
        };
        outage.assets.is_empty()
            && !self.engine.is_crowded()
            && assets.values().enumerate().all(is_idle)
    }

    /// Adds the next reading, and says whether that could be done.
    pub fn add(&mut self, reading: &Reading) -> bool {
        let known = self.engine.assets.get_index_of(reading.asset);
        let Some(place) = known.or_else(|| self.admit(reading)) else { return false };
        let seat = &self.engine.assets[place];
        if !seat.is_ready_for(reading.tags) {
            return false;
        }
        let (rhythm, places) =
            self.shares.entry(place).or_insert_with(|| (seat.rhythm(), Vec::new()));
        if !rhythm.foresee(reading, seat.tags.is_off_duty(reading, &seat.settings)) {
            return false;
        }
        places.push(self.readings);
        self.readings += 1;
        true
    }

    /// Gives a new asset its place, if there is room to spare.
    fn admit(&mut self, reading: &Reading) -> Option<usize> {
        let (engine, tags) = (&mut *self.engine, reading.tags.len());
        if engine.assets.len() + 1 >= engine.limits.assets || !engine.memory.has_room(tags) {
            return None;
        }
        let mut asset = engine.create(reading.asset);
        asset.arrange(reading.tags, engine.limits.tags).ok()?;
        if tags > engine.limits.tags || asset.tags.all.len() > tags {
            return None;
        }
        engine.insert(asset, tags, reading.arrived);
        Some(engine.assets.len() - 1)
    }

    /// How many readings it holds.
    pub fn readings(&self) -> usize {
        self.readings
    }

    /// Lends out the assets that have readings in the run.
    pub fn deal(self) -> Vec<Share<'a>> {
        let mut wanted: Vec<_> = self.shares.into_iter().collect();
        wanted.sort_unstable_by_key(|(place, _)| *place);
        let most_tags = self.engine.limits.tags;
        let (mut seats, mut next) = (self.engine.assets.values_mut(), 0);
        let lend = |(place, (_, places)): (usize, (Rhythm, Vec<usize>))| {
            let seat = seats.nth(place - next).expect("the place is an asset's");
            next = place + 1;
            Share { seat, most_tags, out: Outbox::default(), places }
        };
        wanted.into_iter().map(lend).collect()
    }
}

/// These are [`Engine`]'s methods of the same names, for one asset.
impl Share<'_> {
    pub fn asset(&self) -> &Name {
        &self.seat.name
    }

    pub fn handle_reading(&mut self, reading: &Reading) -> Result<Verdict, Refusal> {
        self.seat.heard = reading.arrived;
        self.seat.handle_reading(reading, self.most_tags, &mut self.out)
    }

    pub fn expectations(&self, reading: &Reading, into: &mut Vec<Expectation>) {
        into.clear();
        into.resize(reading.tags.len(), Expectation::NONE);
        self.seat.fill_expectations(into);
    }

    pub fn handle_model(&mut self, trained: Trained) {
        self.seat.handle_model(trained, &mut self.out);
    }

    pub fn poll_job(&mut self) -> Option<Job> {
        self.out.jobs.pop_front()
    }

    pub fn poll_event(&mut self) -> Option<Event> {
        self.out.events.pop_front()
    }
}
