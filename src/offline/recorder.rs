//! Records a replay for its report. The readings go into an archive in a temporary folder, from
//! which the report draws as the page does from the service's.

use foldhash::HashMap;
use tempfile::TempDir;

use super::archiving::Archiving;
use crate::archive::{Archive, Reader};
use crate::config;
use crate::engine::{Engine, Expectation, Name, Reading, Time, Verdict};
use crate::review::{Counts, Recording};
use crate::state::AlarmRecord;

pub struct Recorder {
    archiving: Archiving,
    counts: HashMap<Name, Counts>,
    folder: TempDir,
}

impl Recorder {
    pub fn new() -> anyhow::Result<Self> {
        let folder = TempDir::new()?;
        let archive = Archive::open_in(folder.path(), &config::Archive::default())?;
        Ok(Self {
            archiving: Archiving::new(archive, Time::default()),
            counts: HashMap::default(),
            folder,
        })
    }

    pub fn push(
        &mut self,
        reading: &Reading<'_>,
        verdict: &Verdict,
        expected: &[Expectation],
    ) -> anyhow::Result<()> {
        let counts = match self.counts.get_mut(reading.asset) {
            Some(counts) => counts,
            None => self.counts.entry(reading.asset.into()).or_default(),
        };
        counts.readings += 1;
        counts.scored += u64::from(verdict.score.is_some());
        counts.flagged += u64::from(verdict.anomaly);
        Ok(self.archiving.push(reading, verdict, expected)?)
    }

    /// What the report shows, given the replay's `alarms` and its `engine` as that is at the end.
    pub fn finish(self, alarms: Vec<AlarmRecord>, engine: &Engine) -> anyhow::Result<Recording> {
        self.archiving.finish()?;
        Ok(Recording::gather(&Reader::open(self.folder.path())?, self.counts, alarms, engine)?)
    }
}
