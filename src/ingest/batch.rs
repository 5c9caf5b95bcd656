//! The samples of one message, on their way from a decoder to the assembler.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashMapExt};

use super::rename::Plan;
use super::settings::MAX_NAME_BYTES;
use super::{Presence, Rejection, Sample};
use crate::engine::Time;

/// The most samples in one message. A full-sized payload of short rows holds about half as many.
const MAX_SAMPLES: usize = 1 << 20;
/// The most bytes of names in one message. A long path repeats in every tag below it.
const MAX_NAMES_BYTES: usize = 64 << 20;

/// How a sender spreads an asset's tags over messages.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Style {
    /// A message holds one tag, or some of them.
    #[default]
    Parts,
    /// A message holds all that its sender has to say of one moment.
    Record,
    /// By its protocol the sender reports only changes, so a quiet tag is an unchanged one.
    Changes,
}

/// A name in a batch.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct NameRef {
    start: u32,
    end: u32,
}

/// A sample, or word that a tag has no value.
#[derive(Debug, Clone, Copy)]
pub(super) struct Entry {
    pub asset: NameRef,
    pub tag: NameRef,
    pub time: Time,
    /// NaN if it is missing or of bad quality.
    pub value: f64,
}

/// Samples whose names share one buffer, which is reused from message to message.
#[derive(Debug, Default)]
pub(super) struct Batch {
    names: String,
    pub entries: Vec<Entry>,
    pub style: Style,
    /// Assets whose tags and held values no longer stand, after a death or before a birth.
    pub reset: Vec<NameRef>,
    /// The same for parts of a machine, whose other tags still stand.
    pub reset_parts: Vec<Plan>,
    /// Whether it lists every tag for a sender of changes, so that an unchanged value is no news.
    pub restates: bool,
    /// What the message says of whether assets are there.
    pub presence: Vec<(NameRef, Presence)>,
    /// Whether a value was left out for its quality.
    pub has_bad_quality: bool,
    /// Why a part of the message was left out, if one was.
    pub flaw: Option<Rejection>,
}

impl Batch {
    pub fn clear(&mut self) {
        self.names.clear();
        self.entries.clear();
        self.reset.clear();
        self.reset_parts.clear();
        self.presence.clear();
        self.restates = false;
        self.has_bad_quality = false;
        self.style = Style::default();
        self.flaw = None;
    }

    #[inline]
    pub fn get(&self, name: NameRef) -> &str {
        self.names.get(name.start as usize..name.end as usize).unwrap_or_default()
    }

    /// Stores a name.
    #[inline]
    pub fn name(&mut self, name: &str) -> NameRef {
        self.join(NameRef::default(), name)
    }

    /// Stores `parent/child`, or whichever of them is not empty.
    #[inline]
    pub fn join(&mut self, parent: NameRef, child: &str) -> NameRef {
        if child.is_empty() || parent == NameRef::REFUSED {
            return parent;
        }
        let start = self.names.len();
        if (parent.end - parent.start) as usize + child.len() > MAX_NAME_BYTES {
            self.flaw = Some(Rejection::NameTooLong);
            return NameRef::REFUSED;
        }
        if start > MAX_NAMES_BYTES {
            self.flaw = Some(Rejection::TooLarge);
            return NameRef::REFUSED;
        }
        if !parent.is_empty() {
            self.names.extend_from_within(parent.start as usize..parent.end as usize);
            self.names.push('/');
        }
        self.names.push_str(child);
        NameRef { start: start as u32, end: self.names.len() as u32 }
    }

    /// Adds a sample; a `value` of `None` says that the tag has none.
    #[inline]
    pub fn push(&mut self, asset: NameRef, tag: NameRef, time: Time, value: Option<f64>) {
        if asset == NameRef::REFUSED || tag == NameRef::REFUSED {
            return;
        }
        if self.entries.len() == MAX_SAMPLES {
            self.flaw = Some(Rejection::TooLarge);
            return;
        }
        let value = value.filter(|value| value.is_finite()).unwrap_or(f64::NAN);
        self.entries.push(Entry { asset, tag, time, value });
    }

    /// Stores `parent/child` for a child that is stored already.
    pub fn join_stored(&mut self, parent: NameRef, child: NameRef) -> NameRef {
        if child.is_empty() {
            return parent;
        }
        if child == NameRef::REFUSED {
            return child;
        }
        let child = self.get(child).to_owned();
        self.join(parent, &child)
    }

    /// The pairs of entries from `start` on that give one tag two values at one time.
    pub fn collisions(&self, start: usize) -> Vec<[usize; 2]> {
        let series = |entry: &Entry| (self.get(entry.asset), self.get(entry.tag), entry.time);
        let (hasher, mut pairs) = (RandomState::default(), Vec::new());
        let mut seen = HashMap::with_capacity(self.entries.len() - start);
        for (at, entry) in self.entries.iter().enumerate().skip(start) {
            if let Some(before) = seen.insert(hasher.hash_one(series(entry)), at)
                && series(&self.entries[before]) == series(entry)
            {
                pairs.push([before, at]);
            }
        }
        pairs
    }

    /// The entries that have a value.
    pub fn samples(&self) -> impl Iterator<Item = Sample<'_>> {
        self.entries.iter().filter(|entry| !entry.value.is_nan()).map(|entry| Sample {
            asset: self.get(entry.asset),
            tag: self.get(entry.tag),
            time: entry.time,
            value: entry.value,
        })
    }
}

impl NameRef {
    /// Stands for a name past a limit, and for all that start with it. Their samples are left out.
    const REFUSED: Self = Self { start: u32::MAX - 1, end: u32::MAX };

    #[inline]
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}
