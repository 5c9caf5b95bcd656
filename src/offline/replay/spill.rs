//! The assets of a replay that do not fit into memory, in a temporary file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use foldhash::HashMap;

use crate::engine::{Engine, Name, Refusal};
use crate::state::SavedAsset;

/// After this many returns, the user is told why the replay is slow.
const MANY_RETURNS: u64 = 10_000;

/// An asset's stretch of the file, which it uses again while it fits.
#[derive(Clone, Copy)]
struct Slot {
    start: u64,
    room: usize,
    /// The lengths of its learning and its alarms, unless it is in the engine.
    lengths: Option<[usize; 2]>,
    is_alarmed: bool,
}

/// The assets that have given up their memory to others.
#[derive(Default)]
pub struct Spill {
    file: Option<File>,
    end: u64,
    slots: HashMap<Name, Slot>,
    returns: u64,
}

impl Spill {
    /// How many assets it holds.
    pub fn count(&self) -> usize {
        self.slots.values().filter(|slot| slot.lengths.is_some()).count()
    }

    /// Whether every asset has fitted into memory so far.
    pub(super) fn is_unused(&self) -> bool {
        self.slots.is_empty()
    }

    /// The assets that it holds, read one by one.
    pub fn into_assets(mut self) -> impl Iterator<Item = io::Result<SavedAsset>> {
        let names: Vec<Name> = self.slots.keys().cloned().collect();
        names.into_iter().filter_map(move |name| self.take(&name).transpose())
    }

    /// Brings `asset` back into the engine, if it is here.
    pub(super) fn fetch(&mut self, asset: &str, engine: &mut Engine) -> Result<(), Refusal> {
        if self.is_unused() {
            return Ok(());
        }
        let Some(saved) = self.take(asset).map_err(refuse)? else { return Ok(()) };
        engine.restore(asset, Some(&saved.learning), None).map_err(refuse)?;
        self.returns += 1;
        if self.returns == MANY_RETURNS {
            tracing::warn!(
                "the assets take turns and do not all fit into memory, which is slow: sort the \
                 file by asset, or raise `limits.memory`"
            );
        }
        while engine.is_overbooked() && self.make_room(asset, engine).is_ok() {}
        Ok(())
    }

    /// Takes an asset other than `asset` out of the engine: the one that came in last. If a file's
    /// assets follow one another, that one is done. If they take turns, its next is furthest off.
    pub(super) fn make_room(&mut self, asset: &str, engine: &mut Engine) -> Result<(), Refusal> {
        let newest = engine.assets().rev().find(|other| ***other != *asset);
        let saved =
            newest.and_then(|newest| SavedAsset::of(engine, newest)).ok_or(Refusal::NoMemory)?;
        self.put(&saved).map_err(refuse)?;
        engine.release(&saved.name);
        Ok(())
    }

    fn put(
        &mut self,
        SavedAsset { name, learning, alarms, is_alarmed }: &SavedAsset,
    ) -> io::Result<()> {
        let bytes = learning.len() + alarms.len();
        let (start, room) = match self.slots.get(name) {
            Some(slot) if slot.room >= bytes => (slot.start, slot.room),
            _ => (self.end, bytes + bytes / 4),
        };
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        file.seek(SeekFrom::Start(start))?;
        file.write_all(learning)?;
        file.write_all(alarms)?;
        self.end = self.end.max(start + room as u64);
        let lengths = Some([learning.len(), alarms.len()]);
        self.slots.insert(name.clone(), Slot { start, room, lengths, is_alarmed: *is_alarmed });
        Ok(())
    }

    fn take(&mut self, asset: &str) -> io::Result<Option<SavedAsset>> {
        let (Some(slot), Some(file)) = (self.slots.get_mut(asset), &mut self.file) else {
            return Ok(None);
        };
        let Some([mut learning, mut alarms]) =
            slot.lengths.map(|all| all.map(|length| vec![0; length]))
        else {
            return Ok(None);
        };
        file.seek(SeekFrom::Start(slot.start))?;
        file.read_exact(&mut learning)?;
        file.read_exact(&mut alarms)?;
        slot.lengths = None;
        Ok(Some(SavedAsset { name: asset.into(), learning, alarms, is_alarmed: slot.is_alarmed }))
    }
}

fn refuse(cause: impl std::fmt::Display) -> Refusal {
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| tracing::error!("cannot keep assets in a temporary file: {cause}"));
    Refusal::NoMemory
}
