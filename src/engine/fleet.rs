//! The table of assets. The method bodies are yet to be written; the signatures are fixed.
#![allow(unused_variables, dead_code)]

use std::sync::Arc;

use super::*;

/// Training to do, on any thread. `Send + 'static`.
pub struct Job;
impl Job {
    /// Trains the model: about a millisecond for 8 tags.
    pub fn run(self) -> Trained {
        Trained
    }
}
/// A finished job. `Send + 'static`.
pub struct Trained;

/// Saved bytes that cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("the saved state is damaged or from a newer release")]
pub struct RestoreError;

/// Every asset, with its learning and its alarms. `Send`.
pub struct Engine;

impl Engine {
    /// An engine that asks `settings` once for each asset, by name.
    pub fn new(limits: Limits, settings: impl Fn(&str) -> Arc<Detection> + Send + 'static) -> Self {
        Self
    }
    /// Scores a reading, then learns from it. Poll for events and jobs afterwards.
    pub fn handle_reading(&mut self, reading: &Reading<'_>) -> Result<Verdict, Refusal> {
        Ok(Verdict::default())
    }
    /// Like `handle_reading`, but runs any training on this thread: never `AwaitingModel`.
    pub fn handle_reading_inline(&mut self, reading: &Reading<'_>) -> Result<Verdict, Refusal> {
        Ok(Verdict::default())
    }
    /// Takes a finished job.
    pub fn handle_model(&mut self, trained: Trained) {}
    /// Looks for silent assets and ends shelving. Call it about once a second, and only while
    /// readings can arrive without delay.
    pub fn handle_tick(&mut self, now: Time) {}
    /// Starts every asset's silence afresh: readings could not arrive until `now`.
    pub fn handle_reconnect(&mut self, now: Time) {}
    /// Carries out a command. Save the asset afterwards to make it durable.
    pub fn handle_command(
        &mut self,
        asset: &str,
        command: Command,
        now: Time,
    ) -> Result<(), CommandError> {
        Err(CommandError::UnknownAsset)
    }
    /// The next event.
    pub fn poll_event(&mut self) -> Option<Event> {
        None
    }
    /// The next training job.
    pub fn poll_job(&mut self) -> Option<Job> {
        None
    }
    /// The assets' names, in order of first appearance.
    pub fn assets(&self) -> impl Iterator<Item = &Name> {
        [].iter()
    }
    /// Whether there is an asset of this name.
    pub fn contains(&self, asset: &str) -> bool {
        false
    }
    /// Every asset at a glance; well under a microsecond each when it has no alarm.
    pub fn summaries(&self) -> impl Iterator<Item = Summary> {
        [].into_iter()
    }
    /// One asset at a glance.
    pub fn summary(&self, asset: &str) -> Option<Summary> {
        None
    }
    /// One asset with its last `readings` readings, as far as they are kept (some 1,000).
    pub fn detail(&self, asset: &str, readings: usize) -> Option<Detail> {
        None
    }
    /// The current outage.
    pub fn outage(&self) -> Outage {
        Outage::default()
    }
    /// All of an asset as versioned bytes, about 100 KB for 8 tags. A job that is out is asked for
    /// again on restoring, with the same result.
    pub fn save(&self, asset: &str) -> Option<Vec<u8>> {
        None
    }
    /// Only an asset's alarms, as a few versioned bytes.
    pub fn save_alarms(&self, asset: &str) -> Option<Vec<u8>> {
        None
    }
    /// Brings an asset back from the latest of each kind of saved bytes; either may be absent.
    pub fn restore(
        &mut self,
        asset: &str,
        saved: Option<&[u8]>,
        alarms: Option<&[u8]>,
    ) -> Result<(), RestoreError> {
        Ok(())
    }
}
