//! The messages that gave no samples.

use serde::Serialize;

use crate::service::{Handle, Problem, Stopped};

const UNREADABLE_NODES: usize = 100;

#[derive(Serialize)]
pub struct Messages {
    pub rejected: Vec<Problem>,
    pub passed_over: Vec<Problem>,
    /// Sparkplug nodes whose birth has not been seen.
    pub unreadable_nodes: Vec<String>,
}

impl Messages {
    pub async fn fetch(handle: &Handle) -> Result<Self, Stopped> {
        let (rejected, passed_over) =
            handle.problems().await?.into_iter().partition(|problem| problem.rejected);
        let unreadable_nodes = handle.unreadable_nodes(UNREADABLE_NODES).await?;
        Ok(Self { rejected, passed_over, unreadable_nodes })
    }

    /// How many were rejected, and how many passed over.
    pub fn counts(&self) -> [u64; 2] {
        [&self.rejected, &self.passed_over]
            .map(|problems| problems.iter().map(|problem| problem.count).sum())
    }
}
