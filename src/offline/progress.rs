//! Progress bars for long runs.

use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

/// Work that is over sooner than this shows no bar.
const QUIET_FOR: Duration = Duration::from_millis(300);

/// Where long work reports how far it has come. The default shows nothing.
#[derive(Debug, Clone, Copy, Default)]
pub struct Progress {
    shown: bool,
}

impl Progress {
    /// Bars on standard error, if that is a terminal.
    pub fn on_terminal() -> Self {
        Self { shown: std::io::stderr().is_terminal() }
    }

    /// Starts a task of `total` steps. Its bar goes when it is dropped.
    pub fn start(self, what: impl Into<String>, total: u64) -> Task {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}%, {eta} left");
        let bar = ProgressBar::with_draw_target(Some(total), ProgressDrawTarget::hidden())
            .with_style(style.expect("the template is valid"))
            .with_message(what.into())
            .with_finish(ProgressFinish::AndClear);
        Task { bar, shown: self.shown }
    }
}

/// A task under way, which any thread may advance.
#[derive(Debug)]
pub struct Task {
    bar: ProgressBar,
    shown: bool,
}

impl Task {
    /// Counts `steps` more as done.
    pub fn advance(&self, steps: u64) {
        if self.shown && self.bar.is_hidden() && self.bar.elapsed() > QUIET_FOR {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.bar.inc(steps);
    }
}
