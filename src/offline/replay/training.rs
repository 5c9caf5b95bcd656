//! A replay's training, on whichever core is free.

use std::sync::{Arc, LazyLock};

use crate::engine::{Job, Trained};

type Work = Box<dyn FnOnce() -> Trained + Send>;

/// A job that has been given out. If it is dropped before it has begun, it never runs.
pub struct Training(Arc<LazyLock<Trained, Work>>);

impl Training {
    pub fn start(job: Job) -> Self {
        let model = Arc::new(LazyLock::<_, Work>::new(Box::new(|| job.run())));
        let wanted = Arc::downgrade(&model);
        rayon::spawn(move || drop(wanted.upgrade().inspect(|model| _ = LazyLock::force(model))));
        Self(model)
    }

    /// Waits for the model. If no core has begun on it, this one does, so no wait is for good.
    pub fn finish(self) -> Trained {
        LazyLock::force(&self.0).clone()
    }
}
