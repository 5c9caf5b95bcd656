//! Access to the running service from other tasks.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot, watch};

use super::broker::Readiness;
use super::commands::Asker;
use super::driver::Call;
use super::scoring::pipeline::Pipeline;
use super::status::fleet_metrics;
use super::status::telemetry::Telemetry;
use super::{Caution, Done, Order, Problem, Refusal, now};
use crate::archive::Piece;
use crate::config::Settings;
use crate::engine::{Engine, Name};
use crate::state::{AlarmRecord, LiveChange, Record};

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
    /// The settings that it started with. Their `broker` has the embedded broker's address and filter, if it runs.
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

    /// What keeps the service from its promises, other than its connection and its saving.
    pub fn cautions(&self) -> Vec<Caution> {
        self.telemetry.cautions.list()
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
        self.cautions();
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

    /// Up to `most` of the latest 10,000 events, newest first, of one asset or of all.
    pub async fn history(&self, asset: Option<&str>, most: usize) -> Result<Vec<Record>, Stopped> {
        let asset = asset.map(Name::from);
        self.ask(move |pipeline| {
            let records = pipeline.scorer.board.history().iter().rev();
            records.filter(|r| asset.is_none() || r.asset == asset).take(most).cloned().collect()
        })
        .await
    }

    /// The record of an active alarm, whose worst value may be newer than the store's.
    pub async fn active_record(
        &self,
        asset: &str,
        id: u64,
    ) -> Result<Option<AlarmRecord>, Stopped> {
        let asset = asset.to_owned();
        self.ask(move |pipeline| {
            pipeline.scorer.ledger.active(&asset).iter().find(|record| record.id == id).cloned()
        })
        .await
    }

    /// An asset's latest readings, which may not be in the archive yet.
    pub async fn unarchived(&self, asset: &str) -> Result<Vec<Piece>, Stopped> {
        let asset = asset.to_owned();
        self.ask(move |pipeline| {
            pipeline
                .scorer
                .archivist
                .iter()
                .flat_map(|archivist| archivist.unwritten(&asset))
                .collect()
        })
        .await
    }

    /// Carries out an order for an asset or a group, and returns once it is durable.
    pub async fn order(&self, asset: &str, order: Order) -> Result<Result<Done, Refusal>, Stopped> {
        let (asset, (sender, result)) = (asset.to_owned(), oneshot::channel());
        let call = move |pipeline: &mut Pipeline| {
            pipeline.handle_order(&asset, order, Asker::Caller(sender), now())
        };
        self.calls.send(Box::new(call)).await.map_err(|_| Stopped)?;
        result.await.map_err(|_| Stopped)
    }

    /// The live changes that concern an asset, or all of them, oldest first.
    pub async fn changes(&self, asset: Option<&str>) -> Result<Vec<LiveChange>, Stopped> {
        let asset = asset.map(Name::from);
        self.ask(move |pipeline| {
            let concerns =
                |change: &&LiveChange| asset.iter().all(|it| change.adjustment.concerns(it));
            pipeline.changes.all().filter(concerns).cloned().collect()
        })
        .await
    }

    async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&Pipeline) -> T + Send + 'static,
    ) -> Result<T, Stopped> {
        self.tell(|pipeline| question(pipeline)).await
    }

    pub(super) async fn tell<T: Send + 'static>(
        &self,
        news: impl FnOnce(&mut Pipeline) -> T + Send + 'static,
    ) -> Result<T, Stopped> {
        let (sender, answer) = oneshot::channel();
        let call = move |pipeline: &mut Pipeline| {
            let _ = sender.send(news(pipeline));
            None
        };
        self.calls.send(Box::new(call)).await.map_err(|_| Stopped)?;
        answer.await.map_err(|_| Stopped)
    }
}
