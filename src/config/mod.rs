//! Settings, layered as defaults, a TOML file, `ISOWATCH_*` variables and flags.

mod adjust;
mod archive;
mod broker;
mod broker_url;
mod http;
mod memory;
mod notify;
mod overrides;
mod reload;
mod secret;
mod service;
mod sources;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use config::ValueKind;
use jiff::tz::TimeZone;
use serde::Deserialize;

use crate::engine::{Detection, Engine, InvalidSetting};
use crate::ingest::parse_zone;
pub use adjust::{Adjustment, Gather, TagRename, is_pattern};
pub use archive::Archive;
pub use broker::{Broker, EmbeddedBroker, Protocol};
pub use broker_url::{BrokerUrl, BrokerUrlError};
pub use http::Http;
pub use notify::{Notify, Route, RouteKind};
use overrides::Override;
use secret::hide_addresses;
pub use secret::{Secret, SecretError};
pub use service::{Limits, Metrics, Output, State};
pub use sources::Flags;

/// Every setting. Each field is a table of the file.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The instance's id. By default it is random, and kept in the state folder.
    pub instance: Option<String>,
    /// The broker, and what to listen to.
    pub broker: Broker,
    /// The broker that runs when no other is set.
    pub embedded_broker: EmbeddedBroker,
    /// What is published.
    pub output: Output,
    /// The page, the API and the metrics' endpoint.
    pub http: Http,
    /// Who is told of calls.
    pub notify: Notify,
    /// What is kept across restarts.
    pub state: State,
    /// What is kept of the readings.
    pub archive: Archive,
    /// How many series are exposed.
    pub metrics: Metrics,
    /// How much is taken on.
    pub limits: Limits,
    /// How messages become readings.
    pub ingest: crate::ingest::Settings,
    /// How assets are learned and judged, unless an override matches.
    pub detection: Detection,
    /// Other detection settings for some assets.
    #[serde(rename = "override")]
    overrides: Vec<Override>,
    /// Single changes, which come after all else.
    #[serde(rename = "adjust")]
    adjustments: Vec<Adjustment>,
    #[serde(skip)]
    fixed: reload::Fixed,
}

/// Why the settings were refused.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file cannot be read.
    #[error("cannot read the settings in {}", .0.display())]
    Unreadable(PathBuf, #[source] io::Error),
    /// A key is unknown or its value is wrong. The text names the key.
    #[error("bad settings: {0}")]
    Invalid(String),
}

impl From<config::ConfigError> for Error {
    fn from(error: config::ConfigError) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl Settings {
    /// Reads and checks the settings. Of `variables`, only those named `ISOWATCH_*` count.
    pub fn load(
        file: Option<&Path>,
        variables: impl IntoIterator<Item = (String, String)>,
        flags: Flags,
    ) -> Result<Self, Error> {
        let file = file.map(sources::read_file).transpose()?.unwrap_or_default();
        let later = Flags::from_variables(variables)?.then(flags.clone());
        let mut tables = sources::layer(file, &later)?;
        // The crate's own message would quote the address, which may hold a password.
        if tables.get("broker").is_some_and(|value| matches!(value.kind, ValueKind::String(_))) {
            return Err(Error::Invalid("`broker` is a table: set `broker.url`".to_owned()));
        }
        overrides::inherit(&mut tables, &flags)?;
        let fixed = reload::Fixed::of(&tables);
        let settings: Self = config::Value::from(tables).try_deserialize().map_err(|error| {
            // The crate leaves out the dot after an index, as in `override[0]detection`.
            let error = hide_addresses(&error.to_string()).replace("]detection", "].detection");
            let error = error.replace("a sequence", r#"a list such as ["a", "b"]"#);
            let origin = later.blame(&error).map(|origin| format!(" in {origin}"));
            Error::Invalid(error + &origin.unwrap_or_default())
        })?;
        settings.validate()?;
        Ok(Self { fixed, ..settings }.adjusted([]))
    }

    /// These settings with further adjustments, as if those stood at the end of the file.
    #[must_use]
    pub fn adjusted(mut self, further: impl IntoIterator<Item = Adjustment>) -> Self {
        self.adjustments.extend(further);
        self.ingest.renames = self.adjustments.iter().flat_map(Adjustment::renames).collect();
        self
    }

    fn validate(&self) -> Result<(), Error> {
        let instance = self.instance.as_deref().map_or(Ok(()), service::validate_instance);
        instance.map_err(|invalid| Error::Invalid(invalid.to_string()))?;
        within("broker", self.broker.validate())?;
        within("output", self.output.validate())?;
        self.notify.validate()?;
        within("state", self.state.validate())?;
        within("archive", self.archive.validate())?;
        within("limits", self.limits.validate())?;
        let ingest = self.ingest.validate();
        ingest.map_err(|e| Error::Invalid(format!("`ingest.{}` {}", e.key, e.rule)))?;
        within("detection", self.detection.validate())?;
        for (index, entry) in self.overrides.iter().enumerate() {
            within(&format!("override[{index}].detection"), entry.detection.validate())?;
        }
        for (index, entry) in self.adjustments.iter().enumerate() {
            let pattern = overrides::Pattern::try_from(entry.asset.clone());
            let pattern = pattern.map(drop).map_err(|rule| InvalidSetting { key: "asset", rule });
            within(&format!("adjust[{index}]"), pattern.and(entry.validate()))?;
        }
        Ok(())
    }

    /// An engine with these settings, limits and budget of memory.
    pub fn engine(&self) -> Engine {
        Engine::new(self.limits.engine(), self.detection_by_asset())
            .with_memory(self.limits.memory())
    }

    /// The plant's time zone, unless an override gives an asset another.
    pub fn time_zone(&self) -> TimeZone {
        let of_ingest = || parse_zone(self.ingest.time_zone.as_deref()?).ok();
        self.detection.time_zone.clone().or_else(of_ingest).unwrap_or_else(TimeZone::system)
    }

    /// Gives an asset's detection settings from its name, as [`Engine::new`] asks.
    pub fn detection_by_asset(&self) -> impl Fn(&str) -> Arc<Detection> + Send + Sync + use<> {
        let zone = self.time_zone();
        let local = |detection: &Detection| {
            let time_zone = detection.time_zone.clone().or_else(|| Some(zone.clone()));
            let judge_while = detection.judge_while.as_ref().map(adjust::as_ingested);
            Arc::new(Detection { time_zone, judge_while, ..detection.clone() })
        };
        let general = local(&self.detection);
        let mut overrides = self.overrides.clone();
        overrides.iter_mut().for_each(|entry| entry.detection = local(&entry.detection));
        let adjustments = adjust::Index::new(&self.adjustments);
        move |asset| {
            let entry = overrides.iter().find(|entry| entry.matches(asset));
            let settings = entry.map_or(&general, |entry| &entry.detection);
            adjustments.adjust(asset, settings).map_or_else(|| settings.clone(), Arc::new)
        }
    }
}

/// Names the table that a checked setting belongs to.
fn within(table: &str, checked: Result<(), InvalidSetting>) -> Result<(), Error> {
    checked
        .map_err(|InvalidSetting { key, rule }| Error::Invalid(format!("`{table}.{key}` {rule}")))
}
