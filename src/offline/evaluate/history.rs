//! Readings held in memory, so that they can be sent through the engine more than once.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Error, Periods};
use crate::engine::{Detection, Engine, Limits, Name, Reading, Time, Verdict};
use crate::ingest::file::{Readings, Report};
use crate::offline::batch::Batch;

/// A table's or a capture's readings, with their labels.
#[derive(Debug, Clone)]
pub struct History {
    pub(super) assets: Vec<Name>,
    pub(super) entries: Vec<Entry>,
    readings: Batch,
    limits: Limits,
}

#[derive(Debug, Clone)]
pub(super) struct Entry {
    pub asset: usize,
    pub time: Time,
    pub label: Option<bool>,
    place: usize,
}

/// Gives an asset's settings from its name.
pub(super) type Settings = Arc<dyn Fn(&str) -> Arc<Detection> + Send + Sync>;

impl History {
    /// Reads all of `readings`, for an engine with these limits. Also tells which columns were used.
    pub fn read(readings: Readings, limits: Limits) -> Result<(Self, Report), Error> {
        let mut history =
            Self { assets: vec![], entries: vec![], readings: Batch::default(), limits };
        let mut numbers = HashMap::<Name, usize>::new();
        let report = readings.for_each(|reading, label| {
            let asset = numbers.get(reading.asset).copied().unwrap_or_else(|| {
                history.assets.push(reading.asset.into());
                *numbers.entry(reading.asset.into()).or_insert(history.assets.len() - 1)
            });
            let place = history.readings.len();
            history.entries.push(Entry { asset, time: reading.time, label, place });
            history.readings.push(reading);
            Ok::<_, Error>(())
        })?;
        Ok((history, report))
    }

    /// Replaces the labels with those of `periods`.
    pub fn label(&mut self, periods: &Periods) -> Result<(), Error> {
        let readings =
            self.entries.iter().map(|entry| (Some(&*self.assets[entry.asset]), entry.time));
        for (label, entry) in periods.label(readings)?.into_iter().zip(&mut self.entries) {
            entry.label = label;
        }
        Ok(())
    }

    pub(super) fn reading(&self, entry: &Entry) -> Reading<'_> {
        self.readings.get(entry.place)
    }

    /// Each asset's entries, by their places.
    pub(super) fn by_asset(&self) -> Vec<Vec<usize>> {
        let mut places = vec![Vec::new(); self.assets.len()];
        self.entries.iter().enumerate().for_each(|(place, entry)| places[entry.asset].push(place));
        places
    }

    pub(super) fn engine(&self, settings: &Settings) -> Engine {
        let settings = settings.clone();
        Engine::new(self.limits, move |asset| settings(asset))
    }
}

/// Whether a verdict calls a person now. Drift is left out: it stays up until it is accepted, and
/// would take the credit for every later fault.
pub(super) fn is_raised(verdict: &Verdict) -> bool {
    verdict.alarm || verdict.sensor_fault
}
