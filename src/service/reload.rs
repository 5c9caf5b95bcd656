//! Reading the settings again on SIGHUP. A file that is refused changes nothing.

use std::io;
use std::sync::Arc;

use super::scoring::pipeline::{Pipeline, new_ingest};
use super::scoring::scorer::Scorer;
use super::status::cautions::About;
use super::{Handle, now};
use crate::config::Settings;
use crate::notify::Senders;
use crate::state::{Happening, Record};

/// The signals that ask for a reload. From its making on, they no longer end the process.
pub struct Hangups(#[cfg(unix)] tokio::signal::unix::Signal);

impl Hangups {
    /// Starts listening. Do that before the service starts, which can take a while.
    pub fn listen() -> io::Result<Self> {
        Ok(Self(
            #[cfg(unix)]
            tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())?,
        ))
    }

    #[cfg(unix)]
    async fn next(&mut self) -> Option<()> {
        self.0.recv().await
    }

    #[cfg(not(unix))]
    async fn next(&mut self) -> Option<()> {
        None
    }

    /// At each signal, gives the service the settings that `load` finds.
    pub async fn reload(
        mut self,
        handle: Handle,
        load: impl Fn() -> anyhow::Result<Settings> + Send + Sync + 'static,
    ) {
        let load = Arc::new(load);
        while self.next().await.is_some() {
            let load = load.clone();
            let read = move || {
                let settings = load()?;
                let senders = Senders::open(&settings.notify)?;
                anyhow::Ok((settings, senders))
            };
            let loaded = tokio::task::spawn_blocking(read).await;
            let loaded = loaded.unwrap_or_else(|cause| Err(cause.into()));
            if handle.tell(|pipeline| pipeline.handle_reload(loaded)).await.is_err() {
                return;
            }
        }
    }
}

impl Pipeline {
    fn handle_reload(&mut self, loaded: anyhow::Result<(Settings, Senders)>) {
        let reloaded = loaded.and_then(|(settings, senders)| self.reload(settings, senders));
        let (event, caution) = match reloaded {
            Ok(fixed) if fixed.is_empty() => (Happening::Command, None),
            Ok(fixed) => {
                let keys = fixed.join(", ");
                (
                    Happening::Command,
                    Some(format!("the settings are reloaded, but these need a restart: {keys}")),
                )
            }
            Err(error) => (
                Happening::Refused,
                Some(format!("the settings are not reloaded, and stay as they were: {error:#}")),
            ),
        };
        let detail = caution.clone().unwrap_or_else(|| "the settings are reloaded".to_owned());
        tracing::info!("{detail}");
        let scorer = &mut self.scorer;
        scorer.telemetry.cautions.set(About::Settings, caution);
        scorer.board.record(Record::new(now(), None, event, detail), &mut scorer.keeper);
        scorer.follow_up(None);
    }

    /// Returns the keys that have changed and need a restart.
    fn reload(&mut self, new: Settings, senders: Senders) -> anyhow::Result<Vec<String>> {
        let mut file = self.changes.file.clone();
        let fixed = file.reload(new);
        self.check_rules(&self.changes.settings_under(&file), |_| true)?;
        let routes = senders.into_routes(&file);
        if file.ingest != self.changes.file.ingest {
            let mut ingest = new_ingest(&file)?;
            ingest.restore(&self.ingest.save())?;
            self.ingest = ingest;
        }
        self.changes.file = file;
        self.apply_changes(|_| true, now());
        let Scorer { notifier, engine, resting, keeper, .. } = &mut self.scorer;
        notifier.set_routes(routes, engine, |asset| resting.get(asset).is_some(), keeper);
        Ok(fixed)
    }
}
