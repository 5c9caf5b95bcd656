//! Puts a replay's readings into an archive.

use crate::archive::{Archive, Batch};
use crate::engine::{Expectation, Reading, Time, Verdict};
use crate::state::Error;

pub struct Archiving {
    archive: Archive,
    batch: Batch,
    /// The time at which all counts as archived.
    now: Time,
    /// Whether readings have been left out for lack of room.
    is_full: bool,
}

impl Archiving {
    pub fn new(archive: Archive, now: Time) -> Self {
        Self { archive, batch: Batch::default(), now, is_full: false }
    }

    pub fn push(
        &mut self,
        reading: &Reading<'_>,
        verdict: &Verdict,
        expected: &[Expectation],
    ) -> Result<(), Error> {
        self.batch.push(reading, verdict, expected);
        if self.batch.is_full() {
            self.flush()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<(), Error> {
        let batch = std::mem::take(&mut self.batch);
        self.is_full |= !self.archive.has_room()?;
        if !self.is_full {
            self.archive.write(&batch, self.now)?;
            while self.archive.tidy(self.now)? {}
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<(), Error> {
        self.flush()?;
        if self.is_full {
            tracing::warn!(
                "the archive is at its budget (`archive.disk`), so not all readings were added to \
                 it; all were learned"
            );
        }
        self.archive.close(self.now)
    }
}
