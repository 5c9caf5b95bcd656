//! The thread that writes to the store, so that scoring never waits for the disk.

use std::collections::BTreeMap;
use std::io;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Condvar, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::engine::Name;
use crate::service::notice::{self, Inbox, Notice};
use crate::service::status::telemetry::Telemetry;
use crate::state::{Change, Store, Table};

/// The pause after a failed write.
const RETRY_AFTER: Duration = Duration::from_secs(10);
/// The most changes kept for a disk that stays full; a few for each of the most assets.
const MOST_UNWRITTEN: usize = 200_000;

/// The longest wait for the disk to catch up.
const CATCH_UP: Duration = Duration::from_secs(5);

/// How far the thread has come.
#[derive(Debug, Clone, Copy)]
pub struct Progress {
    /// How many batches it has dealt with.
    batches: u64,
    /// The bytes of values among them.
    bytes: usize,
    /// Whether they are on the disk. If not, learning among them was dropped and the rest is kept
    /// for another attempt.
    pub durable: bool,
}

/// The latest batch that is on the disk, for one who cannot wait for the notice.
type Durable = Arc<(Mutex<u64>, Condvar)>;

/// Collects changes into batches, numbered from 1. Each batch is written whole or not at all.
pub struct Writer {
    staged: Vec<Change>,
    sender: mpsc::Sender<Vec<Change>>,
    thread: JoinHandle<Option<bool>>,
    batches: u64,
    bytes: usize,
    progress: Progress,
    saved: u64,
    durable: Durable,
}

impl Writer {
    pub fn start(store: Store, inbox: &Inbox, telemetry: Telemetry) -> io::Result<Self> {
        let (sender, batches) = mpsc::channel();
        let durable = Durable::default();
        let disk = Disk {
            store,
            durable: durable.clone(),
            unwritten: BTreeMap::new(),
            failed: None,
            telemetry,
        };
        let thread = notice::spawn("saving", inbox, move |inbox| disk.serve(&batches, inbox))?;
        let progress = Progress { batches: 0, bytes: 0, durable: true };
        Ok(Self {
            staged: Vec::new(),
            sender,
            thread,
            batches: 0,
            bytes: 0,
            progress,
            saved: 0,
            durable,
        })
    }

    pub fn stage(&mut self, change: Change) {
        self.bytes += size(&change);
        self.staged.push(change);
    }

    /// The batch that holds the latest change.
    pub fn latest(&self) -> u64 {
        self.batches + u64::from(!self.staged.is_empty())
    }

    /// The latest batch that is written, or that the disk would not take.
    pub fn written(&self) -> u64 {
        self.progress.batches
    }

    /// The latest batch that is on the disk.
    pub fn saved(&self) -> u64 {
        self.saved
    }

    /// The bytes that are yet to be written.
    pub fn backlog(&self) -> usize {
        self.bytes - self.progress.bytes
    }

    pub fn is_working(&self) -> bool {
        self.progress.durable
    }

    /// Ends the batch.
    pub fn commit(&mut self) {
        if !self.staged.is_empty() {
            self.batches += 1;
            // A thread that has panicked has said so in the inbox.
            let _ = self.sender.send(std::mem::take(&mut self.staged));
        }
    }

    /// Ends the batch and waits for the disk, so that the store can be read back. Scoring stands
    /// still meanwhile. Returns whether all is written.
    pub fn catch_up(&mut self) -> bool {
        self.commit();
        let (durable, advanced) = &*self.durable;
        let Ok(batch) = durable.lock() else { return false };
        let waited = advanced.wait_timeout_while(batch, CATCH_UP, |batch| *batch < self.batches);
        waited.is_ok_and(|(_, wait)| !wait.timed_out())
    }

    pub fn handle_progress(&mut self, progress: Progress) {
        self.progress = progress;
        if progress.durable {
            self.saved = progress.batches;
        }
    }

    /// Writes what is left and closes the store. Returns whether that worked.
    pub fn close(mut self) -> bool {
        self.commit();
        drop(self.sender);
        matches!(self.thread.join(), Ok(Some(true)))
    }
}

fn size(change: &Change) -> usize {
    change.value.as_ref().map_or(0, Vec::len)
}

struct Disk {
    store: Store,
    durable: Durable,
    unwritten: BTreeMap<(Table, Name), Change>,
    failed: Option<Instant>,
    telemetry: Telemetry,
}

impl Disk {
    /// Writes all the batches that wait in one transaction, so that a storm costs few syncs.
    fn serve(mut self, batches: &mpsc::Receiver<Vec<Change>>, inbox: &Inbox) -> bool {
        let mut progress = Progress { batches: 0, bytes: 0, durable: true };
        loop {
            let patience = if self.failed.is_some() { RETRY_AFTER } else { Duration::MAX };
            let first = match batches.recv_timeout(patience) {
                Err(RecvTimeoutError::Disconnected) => return self.failed.is_none(),
                first => first.ok(),
            };
            for batch in first.into_iter().chain(batches.try_iter()) {
                progress.batches += 1;
                for change in batch {
                    progress.bytes += size(&change);
                    self.keep(change);
                }
            }
            if self.failed.is_none_or(|failed| failed.elapsed() >= RETRY_AFTER) {
                self.write();
            }
            progress.durable = self.failed.is_none();
            let (durable, advanced) = &*self.durable;
            if progress.durable
                && let Ok(mut batch) = durable.lock()
            {
                *batch = progress.batches;
                advanced.notify_one();
            }
            let _ = inbox.send(Notice::Stored(progress));
        }
    }

    fn keep(&mut self, change: Change) {
        let key = (change.table, change.key.clone());
        let room = self.unwritten.len() < MOST_UNWRITTEN || self.unwritten.contains_key(&key);
        if self.failed.is_none() || (room && !is_learning(&change)) {
            self.unwritten.insert(key, change);
        }
    }

    fn write(&mut self) {
        match self.store.write(self.unwritten.values()) {
            Ok(()) => {
                if self.failed.take().is_some() {
                    tracing::info!("the state can be saved again");
                }
                self.unwritten.clear();
                self.telemetry.state_saves.inc();
            }
            Err(error) => {
                if self.failed.replace(Instant::now()).is_none() {
                    tracing::error!("{error}; scoring goes on, but nothing is saved");
                }
                self.unwritten.retain(|_, change| !is_learning(change));
                self.telemetry.state_errors.inc();
            }
        }
        self.telemetry.state_writable.set(self.failed.is_none().into());
    }
}

fn is_learning(change: &Change) -> bool {
    change.table == Table::Learning && change.value.is_some()
}
