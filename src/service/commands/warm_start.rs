//! Learning an asset from an export while the service runs.

use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;

use super::operate::{Effect, Finish, Work};
use super::verbs::WarmStart;
use super::{Refusal, inapplicable, malformed};
use crate::config::Settings;
use crate::engine::{Engine, Name, Period, Reading, Tags};
use crate::ingest::file::{FileOptions, Readings};
use crate::service::now;
use crate::service::scoring::pipeline::Pipeline;

/// The folder in the state folder that exports are read from. A command can name no other file.
const IMPORTS: &str = "imports";

/// An export, and what to take from it.
struct Export {
    path: PathBuf,
    options: FileOptions,
    /// The asset's name in the file.
    source: String,
    without: Vec<Period>,
    /// The tags that the asset sends. Any others would be missed later.
    tags: Vec<Name>,
}

impl Pipeline {
    pub(super) fn warm_start(
        &self,
        asset: &str,
        order: WarmStart,
        zone: &TimeZone,
    ) -> Result<Work, Refusal> {
        if Path::new(&order.file).file_name().is_none_or(|name| name != &*order.file) {
            return Err(malformed(
                "`file` must be the plain name of a file in the folder `imports`",
            ));
        }
        let (asset, settings) = (Name::from(asset), self.changes.settings());
        let zone = order.zone.time_zone.unwrap_or_else(|| zone.clone());
        let without = order.without.iter().map(|span| span.resolve(&zone));
        let source = order.source.unwrap_or_else(|| asset.to_string());
        let export = Export {
            path: settings.state.dir.join(IMPORTS).join(&order.file),
            without: without.collect::<Result<_, _>>()?,
            options: FileOptions {
                asset: Some(source.clone()),
                time_zone: Some(zone),
                date_order: order.date_order,
                ..FileOptions::default()
            },
            source,
            tags: self.scorer.engine.tags_of(&asset),
        };
        Ok(Box::new(move || {
            let (past, result) = export.learn(&asset, &settings)?;
            let finish = move |pipeline: &mut Pipeline| {
                pipeline.scorer.engine.warm_start(&asset, past, now())?;
                Ok(Effect::told(result))
            };
            Ok(Box::new(finish) as Finish)
        }))
    }
}

impl Export {
    /// An engine that has learned the asset from it, and a sentence on that.
    fn learn(&self, asset: &str, settings: &Settings) -> Result<(Engine, String), Refusal> {
        let readings =
            Readings::open(&self.path, &self.options, &settings.ingest, settings.limits.engine());
        let mut engine = settings.engine();
        let (mut left_out, mut choice) = (0_u64, Choice::default());
        let learn = |reading: &Reading<'_>, _| {
            if reading.asset != self.source {
                return anyhow::Ok(());
            }
            if self.without.iter().any(|period| period.contains(reading.time)) {
                left_out += 1;
                return Ok(());
            }
            let (values, held) = choice.take(reading, &self.tags);
            let tags = &choice.chosen;
            engine.handle_reading_inline(&Reading {
                asset,
                tags,
                values: &values,
                held: &held,
                ..*reading
            })?;
            while engine.poll_event().is_some() {}
            Ok(())
        };
        readings.map_err(inapplicable)?.for_each(learn).map_err(inapplicable)?;

        let summary = engine.summary(asset).ok_or_else(|| {
            inapplicable(format!("the file has no readings of {:?} to learn from", self.source))
        })?;
        if summary.tags == 0 {
            return Err(inapplicable(
                "none of the file's columns is named like a tag of the asset",
            ));
        }
        if summary.learning.is_some() {
            return Err(inapplicable(format!(
                "{} readings are too few to learn from",
                summary.readings
            )));
        }
        let result = format!(
            "Readings learned: {}, up to {}; left out: {left_out}; tags: {} of {}.",
            summary.readings,
            summary.newest,
            summary.tags,
            self.tags.len()
        );
        Ok((engine, result))
    }
}

/// The columns that are taken from readings with the latest tags.
#[derive(Default)]
struct Choice {
    offered: Tags,
    chosen: Tags,
    columns: Vec<usize>,
}

impl Choice {
    /// A reading's values of the `wanted` tags, and which of those are held.
    fn take(&mut self, reading: &Reading<'_>, wanted: &[Name]) -> (Vec<f64>, Vec<bool>) {
        if self.offered != *reading.tags {
            self.offered = reading.tags.clone();
            self.columns =
                (0..self.offered.len()).filter(|&at| wanted.contains(&self.offered[at])).collect();
            self.chosen = self.columns.iter().map(|&at| self.offered[at].clone()).collect();
        }
        let values = self.columns.iter().map(|&at| reading.values[at]).collect();
        (values, self.columns.iter().filter_map(|&at| reading.held.get(at).copied()).collect())
    }
}
