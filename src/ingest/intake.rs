//! The decoder and the assembler as one state machine. The bodies are yet to be written.
#![allow(unused_variables, dead_code)]

use super::*;
use crate::engine::{Limits, Reading, Time};

/// A Sparkplug command that asks a node for its births. Publish it at QoS 0, not retained.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rebirth {
    /// The node's command topic.
    pub topic: String,
    /// The encoded command.
    pub payload: Vec<u8>,
}

/// Saved bytes that cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("the saved births and held values are damaged or from a newer release")]
pub struct RestoreError;

/// Turns messages into readings. `Send`.
pub struct Ingest;

impl Ingest {
    /// Starts with no knowledge of the plant. Topics under `own_prefix` are passed over.
    pub fn new(
        settings: &Settings,
        limits: Limits,
        own_prefix: &str,
    ) -> Result<Self, InvalidSettings> {
        Ok(Self)
    }
    /// Decodes a message and gives `sink` each reading that it completes.
    pub fn handle_message(
        &mut self,
        message: &Message<'_>,
        sink: &mut impl FnMut(&Reading<'_>),
    ) -> Outcome {
        Outcome::PassedOver(PassedOver::NoValues)
    }
    /// The samples of the last message.
    pub fn samples(&self) -> impl Iterator<Item = Sample<'_>> {
        [].into_iter()
    }
    /// Gives `sink` the readings whose bursts have settled by `now`.
    pub fn handle_tick(&mut self, now: Time, sink: &mut impl FnMut(&Reading<'_>)) {}
    /// When [`handle_tick`](Self::handle_tick) is next needed. Takes constant time.
    pub fn next_tick(&self) -> Option<Time> {
        None
    }
    /// Gives `sink` every unfinished reading.
    pub fn flush(&mut self, sink: &mut impl FnMut(&Reading<'_>)) {}
    /// Drops an asset's tags and held values.
    pub fn forget(&mut self, asset: &str) {}
    /// The next request for a rebirth, if the settings allow them.
    pub fn poll_rebirth(&mut self) -> Option<Rebirth> {
        None
    }
    /// The Sparkplug nodes, as `group/node`, whose data cannot be read until their next birth.
    pub fn unreadable_nodes(&self) -> impl Iterator<Item = &str> {
        [].into_iter()
    }
    /// Whether a birth or a dictionary has changed since the last call: a reason to save soon.
    pub fn take_changed(&mut self) -> bool {
        false
    }
    /// Births, dictionaries, held values and unfinished readings, as versioned bytes.
    pub fn save(&self) -> Vec<u8> {
        Vec::new()
    }
    /// Takes back what [`save`](Self::save) gave.
    pub fn restore(&mut self, saved: &[u8]) -> Result<(), RestoreError> {
        Ok(())
    }
}
