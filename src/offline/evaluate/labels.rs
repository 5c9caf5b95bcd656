//! Labels: a column of the history itself, or a file of labelled periods.

use std::collections::HashMap;
use std::path::Path;

use super::Error;
use crate::engine::Time;
use crate::ingest::file::{Column, FileOptions, Table};

/// Each row's label from the table's own column; `None` where its cell is empty.
pub fn labels_of(table: &Table) -> Result<Vec<Option<bool>>, Error> {
    table.labels.first().map(Column::anomalies).ok_or(Error::NoLabels)
}

/// Labelled periods, as operators' feedback exports them. Time outside them counts as normal.
#[derive(Debug, Clone, Default)]
pub struct Periods {
    /// Each asset's periods, or under `None` those of every asset: start, end, and whether it was
    /// a fault.
    by_asset: HashMap<Option<String>, Vec<(Time, Time, bool)>>,
}

impl Periods {
    /// Reads a table with the columns `start` and `end`, and optionally `asset` and `label`. With
    /// no label, every period is a fault. Of `options`, only the zone and the date order count.
    pub fn read(path: &Path, options: &FileOptions) -> Result<Self, Error> {
        let read = |column: &str| {
            let options = FileOptions {
                time_column: vec![column.to_owned()],
                time_zone: options.time_zone.clone(),
                date_order: options.date_order,
                ..FileOptions::default()
            };
            Table::read(path, &options).map_err(|error| Error::Periods(Some(error)))
        };
        let table = read("start")?;
        let (Some(starts), Some(ends)) = (&table.times, read("end")?.times) else {
            return Err(Error::Periods(None));
        };
        let labels = labels_of(&table).ok();
        let mut periods = Self::default();
        for (row, (&start, end)) in starts.iter().zip(ends).enumerate() {
            let fault = labels.as_ref().is_none_or(|labels| labels[row] == Some(true));
            periods.add(asset_of(&table, row), start, end, fault);
        }
        Ok(periods)
    }

    /// Adds a period of one asset, or of all. Both ends belong to it.
    pub fn add(&mut self, asset: Option<&str>, start: Time, end: Time, fault: bool) {
        self.by_asset.entry(asset.map(str::to_owned)).or_default().push((start, end, fault));
    }

    /// The label of each row of a table. `asset` names its rows if no column does.
    pub fn label_table(
        &self,
        table: &Table,
        asset: Option<&str>,
    ) -> Result<Vec<Option<bool>>, Error> {
        let times = table.times.as_ref().ok_or(Error::PeriodsElsewhere)?;
        self.label(
            times.iter().enumerate().map(|(row, &time)| (asset_of(table, row).or(asset), time)),
        )
    }

    /// The label of each reading, given as its asset and time. One with no asset is matched with
    /// every asset's periods.
    pub(super) fn label<'a>(
        &self,
        readings: impl Iterator<Item = (Option<&'a str>, Time)>,
    ) -> Result<Vec<Option<bool>>, Error> {
        let mut lookups = HashMap::new();
        let mut covered = false;
        let label = |(asset, time)| {
            let [all, faults] = lookups
                .entry(asset)
                .or_insert_with(|| [false, true].map(|faults| self.reach(asset, faults)));
            covered |= covers(all, time);
            Some(covers(faults, time))
        };
        let labels = readings.map(label).collect();
        if covered { Ok(labels) } else { Err(Error::PeriodsElsewhere) }
    }

    /// The starts of an asset's periods in order, each with the latest end so far.
    fn reach(&self, asset: Option<&str>, only_faults: bool) -> Vec<(Time, Time)> {
        let applies = |owner: &Option<String>| {
            owner.is_none() || asset.is_none() || owner.as_deref() == asset
        };
        let own = self
            .by_asset
            .iter()
            .filter(|(owner, _)| applies(owner))
            .flat_map(|(_, periods)| periods);
        let mut periods: Vec<_> = own
            .filter(|period| period.2 || !only_faults)
            .map(|&(start, end, _)| (start, end))
            .collect();
        periods.sort_unstable();
        for place in 1..periods.len() {
            periods[place].1 = periods[place].1.max(periods[place - 1].1);
        }
        periods
    }
}

fn asset_of(table: &Table, row: usize) -> Option<&str> {
    let assets = table.assets.as_ref()?;
    Some(&assets.names[assets.codes[row]? as usize])
}

fn covers(reach: &[(Time, Time)], time: Time) -> bool {
    reach[..reach.partition_point(|&(start, _)| start <= time)]
        .last()
        .is_some_and(|&(_, end)| time <= end)
}
