//! A whole file on every core. One thread reads ahead, and the assets of each batch of readings are
//! scored side by side, with the same results as one reading after another.

use std::sync::mpsc::{SyncSender, sync_channel};

use rayon::prelude::*;

use super::training::Training;
use super::{Replay, is_tick_due};
use crate::engine::{Event, Expectation, Reading, Refusal, Share, Verdict};
use crate::ingest::file::{FileError, Readings, Report};
use crate::offline::batch::Batch;

/// Batches start small, so that scoring starts at once, and double up to this size.
const FIRST_BYTES: usize = 16 << 10;
const MOST_BYTES: usize = 8 << 20;
/// Fewer readings than this do not repay waking the other cores.
const FEWEST_APART: usize = 128;

/// What became of one reading.
pub struct Scored<'a> {
    /// The reading.
    pub reading: &'a Reading<'a>,
    /// As from [`Replay::handle_reading`].
    pub verdict: Result<Verdict, Refusal>,
    /// What happened with it, and at the tick before it.
    pub events: &'a [Event],
    /// What was expected of each of its values, if that was asked for.
    pub expected: &'a [Expectation],
}

/// What is wanted of each reading.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    /// Its verdict and its events.
    Verdicts,
    /// Also what was expected of its values.
    Expectations,
}

/// Why reading stopped early.
enum Halt {
    File(FileError),
    Unwanted,
}

impl From<FileError> for Halt {
    fn from(error: FileError) -> Self {
        Self::File(error)
    }
}

/// A [`Scored`] that waits for its turn.
#[derive(Clone)]
struct Outcome {
    verdict: Result<Verdict, Refusal>,
    events: Vec<Event>,
    expected: Vec<Expectation>,
}

impl Replay {
    /// Scores all `readings`, and gives `sink` the results in their order. Returns which columns
    /// were used.
    pub fn run<E: From<FileError>>(
        &mut self,
        readings: Readings,
        wanted: Wanted,
        mut sink: impl FnMut(Scored<'_>) -> Result<(), E>,
    ) -> Result<Report, E> {
        let (sender, batches) = sync_channel(1);
        // It is not waited for after a failure, since it may be waiting for a pipe.
        let reader = std::thread::spawn(move || read_ahead(readings, &sender));
        for batch in batches {
            self.handle_batch(&batch, wanted, &mut sink)?;
        }
        match reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)) {
            Ok(report) => Ok(report),
            Err(Halt::File(error)) => Err(error.into()),
            Err(Halt::Unwanted) => unreachable!("every batch was taken"),
        }
    }

    fn handle_batch<E>(
        &mut self,
        batch: &Batch,
        wanted: Wanted,
        sink: &mut impl FnMut(Scored<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (mut next, mut events, mut expected) = (0, Vec::new(), Vec::new());
        while next < batch.len() {
            if batch.has_several_assets() && self.spill.is_unused() {
                for Outcome { verdict, events, expected } in self.score_apart(batch, next, wanted) {
                    let reading = &batch.get(next);
                    sink(Scored { reading, verdict, events: &events, expected: &expected })?;
                    next += 1;
                }
            }
            if next < batch.len() {
                let reading = &batch.get(next);
                let verdict = self.score(reading);
                events.clear();
                events.extend(std::iter::from_fn(|| self.engine.poll_event()));
                if wanted == Wanted::Expectations {
                    self.engine.expectations(reading, &mut expected);
                }
                sink(Scored { reading, verdict, events: &events, expected: &expected })?;
                next += 1;
            }
        }
        Ok(())
    }

    /// Scores as many readings from `first` on as concern only their own assets.
    fn score_apart(&mut self, batch: &Batch, first: usize, wanted: Wanted) -> Vec<Outcome> {
        self.start_jobs();
        let mut plan = self.engine.plan();
        for reading in (first..batch.len()).map(|place| batch.get(place)) {
            let ticks = is_tick_due(self.ticked, reading.arrived);
            if ticks && !plan.is_idle_at(reading.arrived) || !plan.add(&reading) {
                break;
            }
            if ticks {
                self.ticked = Some(reading.arrived);
            }
        }
        let count = plan.readings();
        let mut shares = Vec::new();
        for share in plan.deal() {
            shares.push((self.training.remove(share.asset()), share));
        }
        let score = |(training, share): &mut (Option<Training>, Share)| {
            let readings = share.places.clone().into_iter().map(|place| batch.get(first + place));
            readings
                .map(|reading| score_alone(&reading, share, training, wanted))
                .collect::<Vec<_>>()
        };
        let scored: Vec<_> = if count >= FEWEST_APART {
            shares.par_iter_mut().with_max_len(1).map(score).collect()
        } else {
            shares.iter_mut().map(score).collect()
        };

        let mut outcomes = vec![None; count];
        for ((training, share), scored) in shares.into_iter().zip(scored) {
            self.training.extend(training.map(|training| (share.asset().clone(), training)));
            share
                .places
                .iter()
                .zip(scored)
                .for_each(|(&place, outcome)| outcomes[place] = Some(outcome));
        }
        outcomes.into_iter().map(|outcome| outcome.expect("each reading is in a share")).collect()
    }
}

fn score_alone(
    reading: &Reading,
    share: &mut Share,
    training: &mut Option<Training>,
    wanted: Wanted,
) -> Outcome {
    let verdict = loop {
        let verdict = share.handle_reading(reading);
        while let Some(job) = share.poll_job() {
            *training = Some(Training::start(job));
        }
        match training.take_if(|_| verdict == Err(Refusal::AwaitingModel)) {
            Some(training) => share.handle_model(training.finish()),
            None => break verdict,
        }
    };
    let mut expected = Vec::new();
    if wanted == Wanted::Expectations {
        share.expectations(reading, &mut expected);
    }
    Outcome { verdict, events: std::iter::from_fn(|| share.poll_event()).collect(), expected }
}

fn read_ahead(readings: Readings, sender: &SyncSender<Batch>) -> Result<Report, Halt> {
    let (mut batch, mut bytes) = (Batch::default(), FIRST_BYTES);
    let send = |batch: Batch| sender.send(batch).map_err(|_| Halt::Unwanted);
    let read = readings.for_each(|reading, _| {
        batch.push(reading);
        if batch.bytes() >= bytes {
            bytes = MOST_BYTES.min(2 * bytes);
            send(std::mem::take(&mut batch))?;
        }
        Ok(())
    });
    // What was read before a failure is still scored.
    send(batch).and(read)
}
