//! Settings, layered as defaults, a TOML file, `ISOWATCH_*` variables and flags.

mod overrides;
mod sources;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;

use crate::engine::{Detection, InvalidSetting};
use overrides::Override;
pub use sources::Flags;

/// Every setting. Each field is a table of the file.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// How assets are learned and judged, unless an override matches.
    pub detection: Detection,
    /// Other detection settings for some assets.
    #[serde(rename = "override")]
    overrides: Vec<Override>,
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
        let mut tables =
            sources::layer(file, &Flags::from_variables(variables).then(flags.clone()))?;
        overrides::inherit(&mut tables, &flags)?;
        let settings: Self = config::Value::from(tables).try_deserialize()?;
        settings.validate()?;
        Ok(settings)
    }

    fn validate(&self) -> Result<(), Error> {
        within("detection", self.detection.validate())?;
        for (index, entry) in self.overrides.iter().enumerate() {
            within(&format!("override[{index}].detection"), entry.detection.validate())?;
        }
        Ok(())
    }

    /// Gives an asset's detection settings from its name, as [`Engine::new`](crate::engine::Engine::new) asks.
    pub fn detection_by_asset(&self) -> impl Fn(&str) -> Arc<Detection> + Send + Sync + use<> {
        let general = Arc::new(self.detection.clone());
        let overrides = self.overrides.clone();
        move |asset| {
            let entry = overrides.iter().find(|entry| entry.matches(asset));
            entry.map_or(&general, |entry| &entry.detection).clone()
        }
    }
}

/// Names the table that a checked setting belongs to.
fn within(table: &str, checked: Result<(), InvalidSetting>) -> Result<(), Error> {
    checked
        .map_err(|InvalidSetting { key, rule }| Error::Invalid(format!("`{table}.{key}` {rule}")))
}
