//! One asset's tags, and the burst of samples that will become its next reading.
//!
//! A burst closes as soon as it holds every tag. Failing that it closes when the next round
//! begins, which a repeated tag or a step in time shows, or when nothing more arrives.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::slot::Slot;
use super::timeline::{self, Stamped, Timeline};
use crate::engine::{Name, Reading, Tags, Time};
use crate::ingest::text::words;

/// A pause of this share of a cycle lies between two rounds: only one pause in a cycle can.
const PAUSE_SHARE: f64 = 0.6;
/// In seconds, the longest wait for a tag that is due, as when a gateway polls tags in turn.
const LONGEST_STAGGER: f64 = 5.0;
/// Complete bursts in a row that one tag must open before it counts as the start of a round.
const LEADER_AFTER: u32 = 16;
/// In seconds. A tag that has had no value for this long leaves its asset.
const LEAVES_AFTER: f64 = 86_400.0;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Asset {
    pub name: Name,
    /// The tags, sorted by name, so that their order in a payload changes no score.
    pub slots: Vec<Slot>,
    /// The slots' names; `None` after they change.
    #[serde(skip)]
    tags: Option<Tags>,
    pub burst: Option<Burst>,
    /// Readings so far.
    pub readings: u64,
    /// The time of the last reading.
    newest: Option<Time>,
    /// The tag that opened the last complete bursts, and how many. After a restart a backlog has no
    /// pauses, and only this shows where its rounds begin.
    leader: Option<(Name, u32)>,
    has_leavers: bool,
    #[serde(skip)]
    timeline: Timeline,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Burst {
    opener: Name,
    /// The newest time of its samples.
    time: Time,
    /// When its last sample arrived.
    pub arrived: Time,
    /// How many slots are fresh.
    size: usize,
    /// The shortest rhythm among its tags.
    cycle: Option<f64>,
    went_back: bool,
    redelivered: bool,
    /// Whether it brought a new tag, so that more may follow.
    grew: bool,
}

/// Buffers for a reading's values, shared by all assets.
#[derive(Debug, Default)]
pub(super) struct Scratch {
    values: Vec<f64>,
    held: Vec<bool>,
}

impl Asset {
    pub fn new(name: Name) -> Self {
        Self {
            name,
            slots: Vec::new(),
            tags: None,
            burst: None,
            readings: 0,
            newest: None,
            leader: None,
            has_leavers: false,
            timeline: Timeline::default(),
        }
    }

    /// Where a tag's slot is, or would go.
    #[inline]
    pub fn find(&self, tag: &str, guess: usize) -> Result<usize, usize> {
        // A message is usually like the last one, or has the tag after the last one's.
        for at in [guess, guess + 1] {
            if self.slots.get(at).is_some_and(|slot| *slot.name == *tag) {
                return Ok(at);
            }
        }
        self.slots.binary_search_by(|slot| words::order(&slot.name, tag))
    }

    pub fn insert(&mut self, at: usize, tag: &str) {
        self.slots.insert(at, Slot::new(tag.into()));
        self.tags = None;
    }

    /// Drops some tags. No burst may be open.
    pub fn remove(&mut self, is_gone: impl Fn(&str) -> bool) {
        self.slots.retain(|slot| !is_gone(&slot.name));
        self.tags = None;
    }

    /// Whether a sample only says again what the slot holds, with its old time, as gateways do
    /// that send every tag with the time of its last change. `latest` is its message's newest time.
    #[inline]
    pub fn is_restated(&self, at: usize, time: Time, value: f64, latest: Time) -> bool {
        let slot = &self.slots[at];
        slot.time == Some(time) && slot.value == value && self.newest.max(Some(latest)) > Some(time)
    }

    /// Whether a tag has been heard, and holds this value.
    pub fn holds(&self, at: usize, value: f64) -> bool {
        self.slots[at].time.is_some() && self.slots[at].value == value
    }

    /// Whether a sample belongs to the round after the open burst.
    pub fn starts_round(&mut self, at: usize, time: Time, settle: Duration) -> bool {
        let Some(burst) = &self.burst else { return false };
        let slot = &self.slots[at];
        let patience = match burst.cycle {
            Some(cycle) if slot.is_due(cycle, time) => stagger(cycle, settle),
            Some(cycle) => settle.as_secs_f64().min(PAUSE_SHARE * cycle),
            None => settle.as_secs_f64(),
        };
        if slot.fresh || time.seconds_since(burst.time).abs() > patience {
            return true;
        }
        let leads =
            |(name, streak): &mut (Name, u32)| *streak >= LEADER_AFTER && *name == slot.name;
        time != burst.time && self.leader.take_if(leads).is_some()
    }

    /// Adds a sample to the open burst, or opens one.
    #[inline]
    pub fn take(&mut self, at: usize, time: Time, value: f64, arrived: Time, redelivered: bool) {
        let slot = &mut self.slots[at];
        let burst = self.burst.get_or_insert_with(|| Burst {
            opener: slot.name.clone(),
            time,
            arrived,
            size: 0,
            cycle: None,
            went_back: false,
            redelivered: true,
            grew: false,
        });
        burst.grew |= slot.time.is_none();
        burst.went_back |= slot.take(time, value);
        burst.time = burst.time.max(time);
        burst.arrived = arrived;
        burst.size += 1;
        burst.redelivered &= redelivered;
        if let Some(rhythm) = slot.rhythm() {
            burst.cycle = Some(burst.cycle.map_or(rhythm, |cycle| cycle.min(rhythm)));
        }
    }

    /// Whether the open burst has nothing to wait for. A record of kind `source` vouches for the
    /// tags that it left out.
    #[inline]
    pub fn is_complete(&self, source: Option<u64>) -> bool {
        self.burst.as_ref().is_some_and(|burst| match source {
            Some(source) => {
                burst.size == self.slots.len()
                    || self.slots.iter().all(|slot| slot.fresh || slot.source == source)
            }
            None => burst.size == self.slots.len() && !burst.grew,
        })
    }

    /// When the open burst closes if nothing more arrives.
    pub fn deadline(&self, settle: Duration) -> Option<Time> {
        let burst = self.burst.as_ref()?;
        let awaits = |cycle: &f64| {
            self.slots.iter().any(|slot| !slot.fresh && slot.is_due(*cycle, burst.time))
        };
        let wait = burst.cycle.filter(awaits).map(|cycle| stagger(cycle, settle));
        Some(burst.arrived + wait.map_or(settle, Duration::from_secs_f64).max(settle))
    }

    /// Turns the open burst into a reading.
    pub fn close(&mut self, scratch: &mut Scratch, sink: &mut impl FnMut(&Reading<'_>)) {
        let Some(burst) = self.burst.take() else { return };
        let time = self.time_of(&burst);
        scratch.held.clear();
        if burst.size == self.slots.len() {
            match &mut self.leader {
                Some((name, streak)) if *name == burst.opener => *streak = streak.saturating_add(1),
                leader => *leader = Some((burst.opener, 1)),
            }
        } else {
            for slot in self.slots.iter_mut().filter(|slot| !slot.fresh) {
                if slot.has_stopped(time) {
                    slot.value = f64::NAN;
                }
                self.has_leavers |= has_left(slot, time);
            }
            scratch.held.extend(self.slots.iter().map(|slot| !slot.fresh && !slot.value.is_nan()));
        }
        scratch.values.clear();
        for slot in &mut self.slots {
            scratch.values.push(slot.value);
            slot.settle(time);
        }
        self.newest = Some(time);
        self.readings += 1;
        let names = || self.slots.iter().map(|slot| slot.name.clone()).collect();
        sink(&Reading {
            asset: &self.name,
            time,
            arrived: burst.arrived,
            tags: self.tags.get_or_insert_with(names),
            values: &scratch.values,
            held: &scratch.held,
            redelivered: burst.redelivered,
        });
    }

    /// Where a burst lies in the asset's own time. Tags that are stamped by a slower clock than
    /// their neighbours' are news all the same.
    #[inline]
    fn time_of(&mut self, burst: &Burst) -> Time {
        let stamped = Stamped { time: burst.time, arrived: burst.arrived };
        let mut time = burst.time;
        if let Some(newest) = self.newest
            && burst.size < self.slots.len()
            && !burst.went_back
        {
            let due = self.slots.iter().filter(|slot| slot.fresh).filter_map(Slot::due).max();
            if let Some(trailing) = self.timeline.trailing(stamped, due, newest) {
                return trailing;
            }
            time = timeline::not_before(time, newest);
        }
        if self.timeline.follow(stamped) {
            self.hear_all(time);
        }
        time
    }

    /// Starts every tag's quiet afresh, as the times before are of another clock or unknown.
    fn hear_all(&mut self, time: Time) {
        self.slots.iter_mut().for_each(|slot| slot.heard = slot.time.map(|_| time));
    }

    /// Makes up for what is not saved.
    pub fn resume(&mut self) {
        if let Some(newest) = self.newest {
            self.hear_all(newest);
        }
    }

    /// Drops the tags that have long had no value.
    #[inline]
    pub fn prune(&mut self) {
        if let (true, Some(now)) = (std::mem::take(&mut self.has_leavers), self.newest) {
            self.slots.retain(|slot| !has_left(slot, now));
            self.tags = None;
        }
    }

    /// Whether restored bytes describe a state that can arise.
    pub fn is_sound(&self) -> bool {
        let fresh = self.slots.iter().filter(|slot| slot.fresh).count();
        self.slots.is_sorted_by(|a, b| words::order(&a.name, &b.name).is_lt())
            && self.burst.as_ref().map_or(fresh == 0, |burst| {
                burst.size == fresh && burst.cycle.is_none_or(|cycle| cycle > 0.0)
            })
    }
}

fn has_left(slot: &Slot, now: Time) -> bool {
    !slot.fresh && slot.value.is_nan() && slot.quiet_for(now) > LEAVES_AFTER
}

/// Seconds to wait for a tag that is due within this cycle.
fn stagger(cycle: f64, settle: Duration) -> f64 {
    (PAUSE_SHARE * cycle).min(LONGEST_STAGGER.max(settle.as_secs_f64()))
}
