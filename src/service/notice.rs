//! News for the scoring thread from the threads that work beside it.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::{self, JoinHandle};

use tokio::sync::mpsc;

use super::driver::Call;
use super::storage::Progress;
use crate::engine::Trained;

/// Those threads' work is bounded, and so is the queue of these.
pub enum Notice {
    Trained(Trained),
    Stored(Progress),
    /// The oldest batch is in the archive, or given up.
    Archived,
    /// The slow part of a command is done, and this does the rest.
    Worked(Call),
    Panicked(&'static str),
}

pub type Inbox = mpsc::UnboundedSender<Notice>;

/// Starts a thread for a `task`. If that panics, the thread says so in the inbox and gives `None`.
pub fn spawn<T: Send + 'static>(
    task: &'static str,
    inbox: &Inbox,
    work: impl FnOnce(&Inbox) -> T + Send + 'static,
) -> io::Result<JoinHandle<Option<T>>> {
    let inbox = inbox.clone();
    thread::Builder::new().name(task.into()).spawn(move || {
        let result = catch_unwind(AssertUnwindSafe(|| work(&inbox)));
        result.inspect_err(|_| drop(inbox.send(Notice::Panicked(task)))).ok()
    })
}
