//! Readings that own their values, packed together.

use std::ops::Range;
use std::sync::Arc;

use crate::engine::{Reading, Tags, Time};

/// Some readings, in the order in which they were added.
#[derive(Debug, Clone, Default)]
pub struct Batch {
    entries: Vec<Entry>,
    /// A name or a set of tags is added whenever it differs from the reading's before.
    names: String,
    layouts: Vec<Tags>,
    values: Vec<f64>,
    held: Vec<bool>,
}

#[derive(Debug, Clone)]
struct Entry {
    asset: Range<usize>,
    time: Time,
    arrived: Time,
    layout: usize,
    values: Range<usize>,
    held: Range<usize>,
    redelivered: bool,
}

impl Batch {
    pub fn push(&mut self, reading: &Reading<'_>) {
        let &Reading { asset, time, arrived, tags, values, held, redelivered } = reading;
        let last = self.entries.last().map(|entry| entry.asset.clone());
        let asset = last.filter(|last| self.names[last.clone()] == *asset).unwrap_or_else(|| {
            self.names.push_str(asset);
            self.names.len() - asset.len()..self.names.len()
        });
        if !self.layouts.last().is_some_and(|last| Arc::ptr_eq(last, tags)) {
            self.layouts.push(tags.clone());
        }
        let (values, held) = (append(&mut self.values, values), append(&mut self.held, held));
        let layout = self.layouts.len() - 1;
        self.entries.push(Entry { asset, time, arrived, layout, values, held, redelivered });
    }

    pub fn get(&self, place: usize) -> Reading<'_> {
        let entry = &self.entries[place];
        Reading {
            asset: &self.names[entry.asset.clone()],
            time: entry.time,
            arrived: entry.arrived,
            tags: &self.layouts[entry.layout],
            values: &self.values[entry.values.clone()],
            held: &self.held[entry.held.clone()],
            redelivered: entry.redelivered,
        }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.entries)
            + size_of_val(&*self.values)
            + self.names.len()
            + self.held.len()
    }

    pub fn has_several_assets(&self) -> bool {
        self.entries.first().is_some_and(|first| first.asset.len() < self.names.len())
    }
}

fn append<T: Copy>(all: &mut Vec<T>, more: &[T]) -> Range<usize> {
    all.extend_from_slice(more);
    all.len() - more.len()..all.len()
}
