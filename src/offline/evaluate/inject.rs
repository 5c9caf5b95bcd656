//! What the engine would catch: faults of growing size, added to the user's own history.

use std::sync::Arc;

use rayon::prelude::*;

use super::history::{Settings, is_raised};
use super::target::Target;
use super::{Error, History};
use crate::engine::{Detection, Name, Reading};
use crate::offline::Progress;
use crate::offline::replay::Replay;

/// The smallest size that is tried, in standard deviations of the tag over its history. A
/// tag that others predict well is caught at a small part of one.
const SMALLEST: f64 = 1.0 / 4_096.0;
/// The sizes double at every third step, up to 64. Six tries bisect them.
const SIZES: u32 = 55;
/// The readings that a shift lasts.
const SHIFT_READINGS: usize = 60;
/// Each fault is tried at this many places, spread over the asset's quiet stretches.
const PLACES: usize = 5;
/// It counts as caught if no more than this share of the places miss it.
const MAY_MISS: f64 = 0.2;

/// A kind of injected fault.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// The tag reads higher for 60 readings; caught if an alarm is raised meanwhile.
    ShiftUp,
    /// The same, lower.
    ShiftDown,
    /// One reading is higher; caught if it is flagged.
    SpikeUp,
    /// The same, lower.
    SpikeDown,
}

impl Fault {
    /// Every kind, in the order of [`TagSensitivity::smallest`].
    pub const ALL: [Self; 4] = [Self::ShiftUp, Self::ShiftDown, Self::SpikeUp, Self::SpikeDown];
}

/// The smallest faults that are caught.
#[derive(Debug, Clone)]
pub struct Sensitivity {
    /// A result for each tag of each asset that could be tried.
    pub tags: Vec<TagSensitivity>,
    /// The assets that have no 60 quiet readings in a row after their warm-up.
    pub untried: Vec<Name>,
}

/// The smallest faults of one tag that are caught at four places in five.
#[derive(Debug, Clone)]
pub struct TagSensitivity {
    /// The asset's name.
    pub asset: Name,
    /// The tag's name.
    pub tag: Name,
    /// Whether it is a counter, whose deviation and faults are those of its rate a second.
    pub is_counter: bool,
    /// The tag's standard deviation over the history.
    pub deviation: f64,
    /// For each of [`Fault::ALL`], the size in standard deviations; `None` if even 64 is missed.
    pub smallest: [Option<f64>; 4],
}

/// A place to inject at: the asset as it was saved there, its last reading and its next ones.
struct Place<'a> {
    saved: Vec<u8>,
    before: usize,
    entries: &'a [usize],
}

/// Finds the smallest fault of each kind that the engine catches on each tag of `history`.
pub fn sensitivity(
    history: &History,
    settings: impl Fn(&str) -> Arc<Detection> + Send + Sync + 'static,
    progress: Progress,
) -> Result<Sensitivity, Error> {
    let bench = Bench { history, settings: Arc::new(settings) };
    let by_asset = history.by_asset();
    let survey = |(asset, entries): (&Name, _)| bench.survey(asset, entries);
    let assets = history.assets.par_iter().zip(by_asset.par_iter().map(Vec::as_slice));
    let surveys = assets.map(survey).collect::<Result<Vec<_>, Error>>()?;
    let tags = surveys.iter().map(|(targets, _)| targets.len() as u64).sum();
    let task = progress.start("Injecting faults", tags);
    let try_asset = |(asset, (targets, places)): (&Name, (Vec<Target>, Vec<Place>))| {
        let try_tag = |target: Target| {
            let mut smallest = [None; 4];
            for (smallest, fault) in smallest.iter_mut().zip(Fault::ALL) {
                *smallest = bench.smallest(&places, &target, fault)?;
            }
            task.advance(1);
            let Target { tag, is_counter, deviation } = target;
            Ok(TagSensitivity { asset: asset.clone(), tag, is_counter, deviation, smallest })
        };
        targets
            .into_par_iter()
            .filter(|_| !places.is_empty())
            .map(try_tag)
            .collect::<Result<Vec<_>, Error>>()
    };
    let assets = (&history.assets, surveys).into_par_iter();
    let results = assets.map(try_asset).collect::<Result<Vec<_>, Error>>()?;
    let untried = history.assets.iter().zip(&results).filter(|(_, tags)| tags.is_empty());
    let untried = untried.map(|(asset, _)| asset.clone()).collect();
    let tags: Vec<_> = results.into_iter().flatten().collect();
    if tags.is_empty() { Err(Error::TooShort) } else { Ok(Sensitivity { tags, untried }) }
}

struct Bench<'a> {
    history: &'a History,
    settings: Settings,
}

impl Bench<'_> {
    fn reading(&self, entry: usize) -> Reading<'_> {
        self.history.reading(&self.history.entries[entry])
    }

    /// Runs the asset once to find what its tags are and where it is quiet, and again to save it
    /// at some of those places.
    fn survey<'e>(
        &self,
        asset: &str,
        entries: &'e [usize],
    ) -> Result<(Vec<Target>, Vec<Place<'e>>), Error> {
        let mut replay = Replay::new(self.history.engine(&self.settings));
        let (mut starts, mut quiet) = (Vec::new(), 0);
        for (nth, &entry) in entries.iter().enumerate() {
            let verdict = replay.handle_reading(&self.reading(entry), |_| {})?;
            let is_quiet = verdict.score.is_some() && !verdict.anomaly && !is_raised(&verdict);
            quiet = if is_quiet { quiet + 1 } else { 0 };
            // A counter's fault starts from the reading before it.
            if quiet > SHIFT_READINGS {
                starts.push(nth + 1 - SHIFT_READINGS);
            }
        }
        let tags = replay.engine().detail(asset, 0).map(|detail| detail.series).unwrap_or_default();
        let targets = Target::all(&tags, entries.iter().map(|&entry| self.reading(entry)));

        let (mut replay, mut fed) = (Replay::new(self.history.engine(&self.settings)), 0);
        let mut places = Vec::new();
        for nth in 0..PLACES {
            let Some(&start) = starts.get((2 * nth + 1) * starts.len() / (2 * PLACES)) else {
                break;
            };
            for &entry in &entries[std::mem::replace(&mut fed, start)..start] {
                replay.handle_reading(&self.reading(entry), |_| {})?;
            }
            let (before, entries) = (entries[start - 1], &entries[start..start + SHIFT_READINGS]);
            places.extend(replay.engine().save(asset).map(|saved| Place {
                saved,
                before,
                entries,
            }));
        }
        Ok((targets, places))
    }

    /// Bisects the sizes, taking it that a larger fault is caught if a smaller one is.
    fn smallest(
        &self,
        places: &[Place],
        target: &Target,
        fault: Fault,
    ) -> Result<Option<f64>, Error> {
        let may_miss = (MAY_MISS * places.len() as f64) as usize;
        let size = |step: u32| SMALLEST * (f64::from(step) / 3.0).exp2();
        let (mut low, mut high) = (0, SIZES);
        while low < high {
            let (middle, mut missed) = (low.midpoint(high), 0);
            for place in places {
                if missed <= may_miss
                    && !self.is_caught(place, target, fault, size(middle) * target.deviation)?
                {
                    missed += 1;
                }
            }
            if missed <= may_miss { high = middle } else { low = middle + 1 }
        }
        Ok((low < SIZES).then(|| size(low)))
    }

    fn is_caught(
        &self,
        place: &Place,
        target: &Target,
        fault: Fault,
        size: f64,
    ) -> Result<bool, Error> {
        let is_spike = matches!(fault, Fault::SpikeUp | Fault::SpikeDown);
        let offset = if matches!(fault, Fault::ShiftUp | Fault::SpikeUp) { size } else { -size };
        let mut engine = self.history.engine(&self.settings);
        let asset = self.reading(place.entries[0]).asset;
        engine
            .restore(asset, Some(&place.saved), None)
            .expect("the engine reads what it has just saved");
        let mut replay = Replay::new(engine);
        let mut injector = target.injector(offset, &self.reading(place.before));
        for &entry in place.entries {
            let reading = self.reading(entry);
            let mut values = reading.values.to_vec();
            let is_changed = injector.inject(&reading, &mut values);
            let verdict = replay.handle_reading(&Reading { values: &values, ..reading }, |_| {})?;
            if is_raised(&verdict) || (is_spike && is_changed) {
                return Ok(is_raised(&verdict) || verdict.anomaly);
            }
        }
        Ok(false)
    }
}
