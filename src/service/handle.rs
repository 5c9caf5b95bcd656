//! Access to the running service from other tasks.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot, watch};

use super::driver::{Answer, Call};
use super::link::Readiness;
use super::pipeline::Pipeline;
use super::telemetry::Telemetry;
use super::{Problem, fleet_metrics, now};
use crate::config::Settings;
use crate::engine::{Command, CommandError, Engine, Name};
use crate::state::Record;

/// The service has stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the service has stopped")]
pub struct Stopped;

/// A cheap, cloneable view of the service. Its questions are answered between two readings.
#[derive(Clone)]
pub struct Handle {
    pub(super) calls: mpsc::Sender<Call>,
    pub(super) readiness: watch::Receiver<Readiness>,
    pub(super) telemetry: Telemetry,
    pub(super) settings: Arc<Settings>,
    pub(super) instance: Name,
}

impl Handle {
    /// The settings in use. Their `broker` has the embedded broker's address and filter, if it runs.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The instance's id.
    pub fn instance(&self) -> &str {
        &self.instance
    }

    /// `Ok` while connected and subscribed, or else why not.
    pub fn ready(&self) -> Result<(), String> {
        self.readiness.borrow().clone()
    }

    /// Whether the latest write to the state folder worked.
    pub fn is_saving(&self) -> bool {
        self.telemetry.state_writable.get() == 1
    }

    /// Runs `look` on the engine. Scoring waits meanwhile, so copy what is needed and render it after.
    pub async fn inspect<T: Send + 'static>(
        &self,
        look: impl FnOnce(&Engine) -> T + Send + 'static,
    ) -> Result<T, Stopped> {
        self.ask(|pipeline| look(&pipeline.scorer.engine)).await
    }

    /// Every metric, in Prometheus's text format.
    pub async fn metrics(&self) -> Result<String, Stopped> {
        let assets = self.summaries().await?;
        let in_outage = self.ask(|p| p.scorer.board.notice.outage().assets.len()).await?;
        let text = prometheus::TextEncoder.encode_to_string(&self.telemetry.registry.gather());
        let mut text = text.expect("no family is empty");
        fleet_metrics::write(&mut text, assets, in_outage, self.settings.metrics.assets);
        Ok(text)
    }

    /// What has been rejected or passed over, rejections first.
    pub async fn problems(&self) -> Result<Vec<Problem>, Stopped> {
        self.ask(|pipeline| pipeline.scorer.problems.list()).await
    }

    /// Up to `most` of the Sparkplug nodes that cannot be read until their next birth.
    pub async fn unreadable_nodes(&self, most: usize) -> Result<Vec<String>, Stopped> {
        self.ask(move |pipeline| {
            pipeline.ingest.unreadable_nodes().take(most).map(String::from).collect()
        })
        .await
    }

    /// Up to `most` records of the history, newest first, of one asset or of all.
    pub async fn history(&self, asset: Option<&str>, most: usize) -> Result<Vec<Record>, Stopped> {
        let asset = asset.map(Name::from);
        self.ask(move |pipeline| {
            let records = pipeline.scorer.board.history().iter().rev();
            records.filter(|r| asset.is_none() || r.asset == asset).take(most).cloned().collect()
        })
        .await
    }

    /// Carries out a command, and returns once it is durable. The history names `by` as its sender.
    pub async fn command(
        &self,
        asset: &str,
        command: Command,
        by: &str,
    ) -> Result<Result<(), CommandError>, Stopped> {
        let (asset, by, (sender, result)) = (asset.to_owned(), by.to_owned(), oneshot::channel());
        let call = move |pipeline: &mut Pipeline| {
            let result = pipeline.scorer.handle_command(&asset, command, Some(&by), now());
            pipeline.release(&asset);
            Some(Box::new(move || sender.send(result).unwrap_or(())) as Answer)
        };
        self.calls.send(Box::new(call)).await.map_err(|_| Stopped)?;
        result.await.map_err(|_| Stopped)
    }

    async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&Pipeline) -> T + Send + 'static,
    ) -> Result<T, Stopped> {
        let (sender, answer) = oneshot::channel();
        let call = move |pipeline: &mut Pipeline| {
            let _ = sender.send(question(pipeline));
            None
        };
        self.calls.send(Box::new(call)).await.map_err(|_| Stopped)?;
        answer.await.map_err(|_| Stopped)
    }
}
