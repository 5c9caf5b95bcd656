//! An asset as bytes: a version, a checksum, then its state in postcard's encoding.
//!
//! That encoding has no field names. Any change to a saved type therefore needs a new [`VERSION`]
//! and a migration from the released ones.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::alarms::Alarms;
use super::silence::Presence;
use super::{Asset, Outbox};
use crate::engine::model::views::Views;
use crate::engine::{AlarmKind, Detection};

const VERSION: u8 = 1;
const HEADER: usize = 5;

/// Saved bytes that cannot be read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum RestoreError {
    /// They were written by a newer release.
    #[error("the saved state is in format {0}, from a newer release")]
    Newer(u8),
    /// They are not what was written.
    #[error("the saved state is damaged")]
    Damaged,
}

fn encode(value: &impl Serialize, size: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(size);
    bytes.resize(HEADER, VERSION);
    let mut bytes = postcard::to_extend(value, bytes).expect("saved types have no fallible parts");
    let checksum = crc32fast::hash(&bytes[HEADER..]);
    bytes[1..HEADER].copy_from_slice(&checksum.to_le_bytes());
    bytes
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, RestoreError> {
    match bytes.split_first_chunk::<HEADER>() {
        Some((&[version, ..], _)) if version > VERSION => Err(RestoreError::Newer(version)),
        Some((&[VERSION, ref checksum @ ..], body))
            if *checksum == crc32fast::hash(body).to_le_bytes() =>
        {
            postcard::from_bytes(body).map_err(|_| RestoreError::Damaged)
        }
        _ => Err(RestoreError::Damaged),
    }
}

/// Tells whether settings have changed, without tying the format to their shape.
fn digest(settings: &Detection) -> u32 {
    crc32fast::hash(&encode(settings, 128)[HEADER..])
}

impl Asset {
    pub fn save(&self) -> Vec<u8> {
        encode(&(digest(&self.settings), self), 1 << 16)
    }

    pub fn save_alarms(&self) -> Vec<u8> {
        encode(&self.alarms, 256)
    }

    /// Fills a new asset from its saved learning and its saved alarms, which may be the newer.
    pub fn restore(
        &mut self,
        saved: Option<&[u8]>,
        alarms: Option<&[u8]>,
        out: &mut Outbox,
    ) -> Result<(), RestoreError> {
        let alarms = alarms.map(decode::<Alarms>).transpose()?;
        let mut changed = false;
        if let Some((digested, asset)) = saved.map(decode::<(u32, Self)>).transpose()? {
            changed = digested != digest(&self.settings);
            *self = Self { name: self.name.clone(), settings: Arc::clone(&self.settings), ..asset };
            self.tags.apply(&self.settings);
        }
        if let Some(alarms) = alarms.filter(|alarms| alarms.revision > self.alarms.revision) {
            self.catch_up(alarms);
        }
        if changed && self.model.is_some() {
            self.memory.forget_whole();
            self.retrain(out);
        } else {
            out.jobs.extend(self.training.job(&self.name, &self.settings));
        }
        Ok(())
    }

    /// Takes alarms that changed after learning was saved: what they have cleared is over, and what
    /// they have raised stays for a while.
    fn catch_up(&mut self, alarms: Alarms) {
        let ended = |kind| {
            alarms.get(kind).map(|alarm| alarm.since)
                != self.alarms.get(kind).map(|alarm| alarm.since)
        };
        if ended(AlarmKind::Process) {
            (self.episode, self.breach, self.views) = (None, None, Views::default());
        }
        if ended(AlarmKind::Sensor) {
            self.tags.all.iter_mut().for_each(|tag| tag.sensor.recover());
        }
        if ended(AlarmKind::Drift) {
            self.departure = None;
            self.baseline
                .iter_mut()
                .for_each(|baseline| baseline.resume(alarms.get(AlarmKind::Drift), &self.tags.all));
        }
        let silent = alarms.get(AlarmKind::Sensor).is_some_and(|alarm| alarm.cause.is_none());
        self.silence.presence = if silent { Presence::Silent } else { Presence::Sending };
        self.alarms = alarms;
        self.alarms.grant_grace();
    }
}
