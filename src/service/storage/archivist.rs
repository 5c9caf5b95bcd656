//! Gathers readings into batches, and has a thread of its own write them to the archive.

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::archive::{Archive, Batch, Piece};
use crate::config;
use crate::engine::{Expectation, Reading, Verdict};
use crate::service::notice::{self, Inbox, Notice};
use crate::service::now;
use crate::service::status::cautions::About;
use crate::service::status::telemetry::Telemetry;
use crate::state::Error;

/// A batch is written after this long: the most that a crash takes from the archive. The first
/// after a start are written sooner, so that a service which keeps crashing still archives.
const BATCH_FOR: Duration = Duration::from_secs(30);
/// With this many batches unwritten, further readings are left with the broker.
const MOST_UNWRITTEN: usize = 8;
/// How often an idle thread looks for chores.
const TIDY_EVERY: Duration = Duration::from_secs(600);
/// The pause after a failure, in which batches are dropped.
const RETRY_AFTER: Duration = Duration::from_secs(10);

pub struct Archivist {
    batch: Batch,
    /// When the service started, and when the batch began.
    started: Instant,
    began: Instant,
    /// The batches that the thread has yet to answer for.
    sent: VecDeque<Arc<Batch>>,
    sender: mpsc::Sender<Arc<Batch>>,
    thread: JoinHandle<Option<()>>,
}

impl Archivist {
    /// Starts the thread. The store in `dir` must stay open until this is closed.
    pub fn start(
        dir: PathBuf,
        settings: config::Archive,
        inbox: &Inbox,
        telemetry: Telemetry,
    ) -> io::Result<Self> {
        let (sender, batches) = mpsc::channel();
        let disk = Disk { dir, settings, archive: None, failed: None, telemetry };
        let thread = notice::spawn("archiving", inbox, move |inbox| disk.serve(&batches, inbox))?;
        Ok(Self {
            batch: Batch::default(),
            started: Instant::now(),
            began: Instant::now(),
            sent: VecDeque::new(),
            sender,
            thread,
        })
    }

    pub fn push(&mut self, reading: &Reading<'_>, verdict: &Verdict, expected: &[Expectation]) {
        self.batch.push(reading, verdict, expected);
        if self.batch.is_full() {
            self.send();
        }
    }

    pub fn handle_tick(&mut self) {
        if self.began.elapsed() >= BATCH_FOR.min(self.began - self.started) {
            self.send();
        }
    }

    fn send(&mut self) {
        self.began = Instant::now();
        if !self.batch.is_empty() {
            let batch = Arc::new(std::mem::take(&mut self.batch));
            self.sent.push_back(batch.clone());
            // A thread that has panicked has said so in the inbox.
            let _ = self.sender.send(batch);
        }
    }

    pub fn handle_archived(&mut self) {
        self.sent.pop_front();
    }

    pub fn is_behind(&self) -> bool {
        self.sent.len() >= MOST_UNWRITTEN
    }

    /// An asset's readings that may not be in the archive yet.
    pub fn unwritten(&self, asset: &str) -> Vec<Piece> {
        let batches = self.sent.iter().map(|batch| &**batch).chain([&self.batch]);
        batches.flat_map(|batch| batch.pieces_of(asset)).cloned().collect()
    }

    /// Has what is left written and the archive closed. Returns the thread that does so.
    pub fn close(mut self) -> JoinHandle<Option<()>> {
        self.send();
        self.thread
    }
}

struct Disk {
    dir: PathBuf,
    settings: config::Archive,
    /// `None` until it is opened, and after a failure.
    archive: Option<Archive>,
    failed: Option<Instant>,
    telemetry: Telemetry,
}

impl Disk {
    /// Writes batches as they come, and does chores between them.
    fn serve(mut self, batches: &mpsc::Receiver<Arc<Batch>>, inbox: &Inbox) {
        let mut has_chores = true;
        loop {
            match batches.recv_timeout(if has_chores { Duration::ZERO } else { TIDY_EVERY }) {
                Ok(batch) => {
                    if self.attempt(|archive| archive.write(&batch, now())).is_none() {
                        self.telemetry.archive_lost.inc_by(batch.readings() as u64);
                    }
                    drop(batch);
                    let _ = inbox.send(Notice::Archived);
                    has_chores = true;
                }
                Err(RecvTimeoutError::Timeout) => {
                    has_chores = self.attempt(|archive| archive.tidy(now())) == Some(true);
                }
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        if let Some(Err(error)) = self.archive.map(|archive| archive.close(now())) {
            tracing::warn!("the archive's newest readings are left unpacked: {error}");
        }
    }

    /// Runs `work`, unless the archive has just failed.
    fn attempt<T>(&mut self, work: impl Fn(&mut Archive) -> Result<T, Error>) -> Option<T> {
        if self.failed.is_some_and(|failed| failed.elapsed() < RETRY_AFTER) {
            return None;
        }
        let result = self.run(work);
        self.failed = result.is_err().then(Instant::now);
        let detail =
            result.as_ref().err().map(|error| format!("readings are not archived: {error}"));
        self.telemetry.cautions.set(About::Archive, detail);
        result.ok()
    }

    fn run<T>(&mut self, work: impl Fn(&mut Archive) -> Result<T, Error>) -> Result<T, Error> {
        let mut archive = match self.archive.take() {
            Some(archive) => archive,
            None => Archive::open_in(&self.dir, &self.settings)?,
        };
        let result = work(&mut archive)?;
        for _ in 0..archive.take_damaged() {
            self.telemetry.damaged(&"a part of the archive", "the rest is kept");
        }
        self.telemetry.archive_bytes.set(archive.bytes()? as i64);
        self.telemetry.archive_budget.set(archive.budget() as i64);
        self.archive = Some(archive);
        Ok(result)
    }
}
