//! The background threads that train models.
//!
//! They sleep when idle. A work-stealing pool spins after each job, which costs a good part of a
//! job that takes a millisecond.

use std::io;
use std::num::NonZero;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use crate::engine::Job;
use crate::service::notice::{self, Inbox, Notice};
use crate::service::status::telemetry::Telemetry;

/// Each thread has an allocator arena that keeps some memory, and this many train 8,000 assets a second.
const MOST_THREADS: usize = 8;
/// How often a thread that trains hands freed memory back to the system.
const TRIM_EVERY: Duration = Duration::from_secs(5);

/// The queue of jobs. The engine has at most one out for each asset, which bounds it.
pub struct Trainer(mpsc::Sender<Job>);

impl Trainer {
    /// Starts a thread for each core. They end when this is dropped.
    pub fn start(inbox: &Inbox, telemetry: &Telemetry) -> io::Result<Self> {
        let (sender, jobs) = mpsc::channel::<Job>();
        let jobs = Arc::new(Mutex::new(jobs));
        for _ in 0..thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS) {
            let (jobs, seconds) = (jobs.clone(), telemetry.training.clone());
            notice::spawn("training", inbox, move |inbox| {
                let next = || jobs.lock().ok()?.recv().ok();
                let mut trimmed = Instant::now();
                while let Some(job) = next() {
                    let trained = seconds.observe_closure_duration(|| job.run());
                    if inbox.send(Notice::Trained(trained)).is_err() {
                        break;
                    }
                    if trimmed.elapsed() >= TRIM_EVERY {
                        trim();
                        trimmed = Instant::now();
                    }
                }
            })?;
        }
        Ok(Self(sender))
    }

    /// Queues a job. It comes back as a notice.
    pub fn submit(&self, job: Job) {
        // The threads end only after the service has.
        let _ = self.0.send(job);
    }
}

/// Young assets hold two models for much of the time, and glibc would keep that peak for good.
fn trim() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        #[allow(unsafe_code, reason = "malloc_trim takes no pointer, and is thread-safe")]
        unsafe extern "C" {
            safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
        }
        malloc_trim(0);
    }
}
