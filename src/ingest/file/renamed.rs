//! A table's readings under the names that settings give their assets and tags.

use super::report::Report;
use super::sink::{Halt, Relay};
use crate::engine::{Limits, Reading};
use crate::ingest::assemble::Assembler;
use crate::ingest::batch::{Batch, Style};
use crate::ingest::rename::Renamer;
use crate::ingest::{Message, Settings};

/// Takes a reading and its label.
pub(super) type Sink<'a, E> = dyn FnMut(&Reading<'_>, Option<bool>) -> Result<(), E> + 'a;

/// Gives `sink` the readings that `read` finds. Those that a rule concerns are assembled again, as
/// messages would be, since several assets may become one.
pub(super) fn for_each<E>(
    read: impl FnOnce(&mut Sink<'_, E>) -> Result<Report, Halt<E>>,
    settings: &Settings,
    limits: Limits,
    sink: impl FnMut(&Reading<'_>, Option<bool>) -> Result<(), E>,
) -> Result<Report, Halt<E>> {
    let mut renamer = Renamer::new(&settings.renames);
    let mut assembler = Assembler::new(settings.settle, limits);
    let (mut relay, mut batch, mut flaws) = (Relay::new(sink), Batch::default(), Report::default());
    let mut report = read(&mut |reading, label| {
        let give = &mut |reading: &Reading<'_>| relay.give(reading, label);
        if renamer.concerns(reading.asset) {
            fill(&mut batch, reading);
            renamer.apply(&mut batch);
            assembler.handle_tick(reading.arrived, give);
            let message = Message::new(reading.asset, &[], reading.arrived);
            if let Err(why) = assembler.handle_batch(&batch, &message, give) {
                flaws.flaw("Renamed readings past a limit", || format!("{}: {why}", reading.time));
            }
        } else {
            give(reading);
        }
        relay.take_failure().map_or(Ok(()), Err)
    })?;
    assembler.flush(&mut |reading| relay.give(reading, None));
    relay.check()?;
    report.absorb(flaws);
    Ok(report)
}

/// Makes a reading's fresh values the samples of one message.
fn fill(batch: &mut Batch, reading: &Reading<'_>) {
    batch.clear();
    batch.style = if reading.held.is_empty() { Style::Record } else { Style::Parts };
    let asset = batch.name(reading.asset);
    for (at, (tag, &value)) in reading.tags.iter().zip(reading.values).enumerate() {
        if reading.held.get(at) != Some(&true) {
            let tag = batch.name(tag);
            batch.push(asset, tag, reading.time, Some(value));
        }
    }
}
