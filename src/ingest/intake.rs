//! The decoder and the assembler as one state machine.

use foldhash::HashMap;

use super::assemble::{self, Assembler};
use super::batch::Batch;
use super::decode::{Decoder, Memory, Stop};
use super::rename::Renamer;
use super::{InvalidSettings, Message, Outcome, PassedOver, Presence, Rename, Sample, Settings};
use crate::engine::{Limits, Name, Reading, Time};

/// The first byte of what [`Ingest::save`] gives.
const FORMAT: u8 = 1;
/// The most assets whose presence waits to be polled.
const MAX_PRESENCES: usize = 100_000;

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

/// Turns messages into readings.
///
/// ```
/// use isowatch::engine::{Limits, Time};
/// use isowatch::ingest::{Ingest, Message, Outcome, Settings};
///
/// let mut ingest = Ingest::new(&Settings::default(), Limits::default(), "isowatch")?;
/// let message = Message::new("plant/pump", br#"{"flow": 3.5, "seq": 7}"#, Time::default());
/// let mut values = Vec::new();
/// let outcome = ingest.handle_message(&message, &mut |reading| values.extend(reading.values));
/// assert_eq!((outcome, values), (Outcome::Samples(1), vec![3.5_f64]));
/// # anyhow::Ok(())
/// ```
pub struct Ingest {
    decoder: Decoder,
    renamer: Renamer,
    assembler: Assembler,
    batch: Batch,
    presences: HashMap<Name, Presence>,
}

impl Ingest {
    /// Starts with no knowledge of the plant. Topics under `own_prefix` are passed over.
    pub fn new(
        settings: &Settings,
        limits: Limits,
        own_prefix: &str,
    ) -> Result<Self, InvalidSettings> {
        Ok(Self {
            decoder: Decoder::new(settings, own_prefix)?,
            renamer: Renamer::new(&settings.renames),
            assembler: Assembler::new(settings.settle, limits),
            batch: Batch::default(),
            presences: HashMap::default(),
        })
    }

    /// Decodes a message and gives `sink` each reading that it completes.
    ///
    /// If only a part of it is rejected, such as one line or the tags past the limit, the rest
    /// still counts.
    pub fn handle_message(
        &mut self,
        message: &Message<'_>,
        sink: &mut impl FnMut(&Reading<'_>),
    ) -> Outcome {
        let batch = &mut self.batch;
        batch.clear();
        let decoded = self.decoder.decode(message, batch);
        if decoded.is_err() {
            batch.entries.clear();
        }
        self.renamer.apply(batch);
        if batch.restates {
            // Values that are only restated make no reading, and show all the same who is there.
            let assets = batch.entries.chunk_by(|a, b| a.asset == b.asset);
            batch.presence.extend(assets.map(|entries| (entries[0].asset, Presence::Alive)));
        }
        for &(asset, presence) in &batch.presence {
            if !message.retain && self.presences.len() < MAX_PRESENCES {
                self.presences.insert(batch.get(asset).into(), presence);
            }
        }
        let assembled = self.assembler.handle_batch(batch, message, sink);
        if message.retain && !batch.entries.is_empty() {
            batch.entries.clear();
            return Outcome::PassedOver(PassedOver::Retained);
        }
        match (decoded, batch.flaw.or(assembled.err())) {
            (Err(Stop::PassedOver(why)), _) => Outcome::PassedOver(why),
            (Err(Stop::Rejected(why)), _) | (Ok(()), Some(why)) => Outcome::Rejected(why),
            (Ok(()), None) => {
                match batch.entries.iter().filter(|entry| !entry.value.is_nan()).count() {
                    0 if batch.has_bad_quality => Outcome::PassedOver(PassedOver::BadQuality),
                    0 => Outcome::PassedOver(PassedOver::NoValues),
                    count => Outcome::Samples(count),
                }
            }
        }
    }

    /// The samples of the last message.
    pub fn samples(&self) -> impl Iterator<Item = Sample<'_>> {
        self.batch.samples()
    }

    /// Gives `sink` the readings whose bursts have settled by `now`.
    pub fn handle_tick(&mut self, now: Time, sink: &mut impl FnMut(&Reading<'_>)) {
        self.assembler.handle_tick(now, sink);
    }

    /// When [`handle_tick`](Self::handle_tick) is next needed. Takes constant time.
    pub fn next_tick(&self) -> Option<Time> {
        self.assembler.next_tick()
    }

    /// Gives `sink` every unfinished reading.
    pub fn flush(&mut self, sink: &mut impl FnMut(&Reading<'_>)) {
        self.assembler.flush(sink);
    }

    /// Names samples by these rules from now on.
    pub fn set_renames(&mut self, rules: &[Rename]) {
        if rules != self.renames() {
            self.renamer = Renamer::new(rules);
        }
    }

    /// The rules by which samples are named.
    pub fn renames(&self) -> &[Rename] {
        self.renamer.rules()
    }

    /// Moves held values as a new rule says. `sink` gets the readings that were unfinished under
    /// the old names.
    pub fn rename_held(&mut self, rule: &Rename, sink: &mut impl FnMut(&Reading<'_>)) {
        self.assembler.rename(rule, sink);
    }

    /// Drops an asset's tags and held values.
    pub fn forget(&mut self, asset: &str) {
        self.assembler.forget(asset);
    }

    /// Gives `sink` the deaths and signs of life since the last call, and then as alive every asset
    /// of a Sparkplug session that stands. Call it about once a second.
    pub fn poll_presence(&mut self, mut sink: impl FnMut(&str, Presence)) {
        self.presences.drain().for_each(|(asset, presence)| sink(&asset, presence));
        self.decoder
            .memory
            .nodes
            .online(|asset| sink(self.renamer.destination(asset), Presence::Alive));
    }

    /// Takes no Sparkplug session to stand until its node is heard again: a death may have been
    /// missed while messages could not arrive.
    pub fn handle_reconnect(&mut self) {
        self.decoder.memory.nodes.doubt_sessions();
    }

    /// The Sparkplug nodes, as `group/node`, whose `seq` has skipped messages, and how many.
    pub fn lost_messages(&self) -> impl Iterator<Item = (&str, u64)> {
        self.decoder.memory.nodes.lost()
    }

    /// How many more such messages there are since the last call.
    pub fn take_newly_lost(&mut self) -> u64 {
        std::mem::take(&mut self.decoder.memory.nodes.newly_lost)
    }

    /// The next request for a rebirth, if the settings allow them.
    pub fn poll_rebirth(&mut self) -> Option<Rebirth> {
        self.decoder.memory.nodes.rebirths.pop_front()
    }

    /// The Sparkplug nodes, as `group/node`, whose data cannot be read until their next birth.
    pub fn unreadable_nodes(&self) -> impl Iterator<Item = &str> {
        self.decoder.memory.nodes.unreadable()
    }

    /// Whether a birth, a dictionary or a topic's sender is new since the last call: a reason to
    /// save soon.
    pub fn take_changed(&mut self) -> bool {
        self.decoder.memory.take_changed()
    }

    /// Births, dictionaries, senders, held values and unfinished readings, as versioned bytes.
    pub fn save(&self) -> Vec<u8> {
        postcard::to_extend(&(&self.decoder.memory, self.assembler.saved()), vec![FORMAT])
            .expect("plain data can be encoded")
    }

    /// Takes back what [`save`](Self::save) gave.
    pub fn restore(&mut self, saved: &[u8]) -> Result<(), RestoreError> {
        let saved = saved.strip_prefix(&[FORMAT]).ok_or(RestoreError)?;
        let (memory, assets): (Memory, assemble::Saved) =
            postcard::from_bytes(saved).map_err(|_| RestoreError)?;
        if !assets.is_sound() {
            return Err(RestoreError);
        }
        self.decoder.memory = memory;
        self.assembler.restore(assets);
        Ok(())
    }
}
