//! Flags and glue that the commands on files share.

use std::io::{self, Write};

use super::Global;
use crate::config::{Flags, Settings};
use crate::detectors::{Combine, Kind, Member, Spec};
use crate::forest::Params;
use crate::ingest::file::{FileOptions, Table};
use crate::offline::model::{Model, Rule};

/// The detectors' settings.
#[derive(clap::Args)]
#[command(next_help_heading = "Detectors")]
pub struct DetectorArgs {
    /// The trees of the forest
    #[arg(long, value_name = "N", default_value_t = Params::default().trees())]
    trees: usize,
    /// The rows that each tree is grown on
    #[arg(long, value_name = "N", default_value_t = Params::default().samples())]
    samples: usize,
    /// The k of knn and lof
    #[arg(long, value_name = "K", default_value_t = Spec::new(Kind::Knn).neighbours)]
    neighbours: usize,
    /// The k of kmeans
    #[arg(long, value_name = "K", default_value_t = Spec::new(Kind::Kmeans).clusters)]
    clusters: usize,
    /// The ensemble's members, each with a weight if wanted [default: iforest,knn,mahalanobis]
    #[arg(long, value_name = "NAME[=WEIGHT],...", value_delimiter = ',')]
    members: Vec<Member>,
    /// How the ensemble combines its members
    #[arg(long, value_name = "HOW", default_value = "mean")]
    combine: Combine,
    /// Seeds every random choice
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

impl DetectorArgs {
    pub fn spec(&self, kind: Kind) -> anyhow::Result<Spec> {
        let Self { neighbours, clusters, combine, seed, .. } = *self;
        let forest = Params::new(self.trees, self.samples, seed)?;
        let members =
            if self.members.is_empty() { Spec::new(kind).members } else { self.members.clone() };
        Ok(Spec { kind, seed, forest, neighbours, clusters, members, combine })
    }
}

/// The choice of threshold.
#[derive(clap::Args)]
#[command(next_help_heading = "Threshold (by default, only rows far beyond the rest are flagged)")]
pub struct RuleArgs {
    /// Flag this share of the training rows; 0 puts the threshold at their highest score
    #[arg(long, value_name = "SHARE", allow_negative_numbers = true)]
    contamination: Option<f64>,
    /// Flag rows that score above this, whatever else is set
    #[arg(long, value_name = "SCORE", allow_negative_numbers = true)]
    pub threshold: Option<f32>,
    /// Flag rows that score above the training rows' median plus three scaled MADs
    #[arg(long, conflicts_with = "contamination")]
    robust: bool,
}

impl RuleArgs {
    pub fn rule(&self) -> Option<Rule> {
        let by_training =
            self.contamination.map(Rule::Contamination).or(self.robust.then_some(Rule::Robust));
        self.threshold.map(Rule::Fixed).or(by_training)
    }
}

/// Tells which columns a new model has passed over, and that it does not tell assets apart.
pub fn remark_on(model: &Model, table: &Table) -> io::Result<()> {
    let used: std::collections::HashSet<&str> = model.columns().collect();
    let unused: Vec<_> = table
        .features
        .iter()
        .map(|column| &*column.name)
        .filter(|name| !used.contains(name))
        .collect();
    if !unused.is_empty() {
        writeln!(io::stderr(), "Not modelled, being empty or free text: {}", unused.join(", "))?;
    }
    if let Some(assets) = table.assets.as_ref().filter(|assets| assets.names.len() > 1) {
        writeln!(
            io::stderr(),
            "One model covers all {} assets; `isowatch replay` learns each apart.",
            assets.names.len()
        )?;
    }
    Ok(())
}

/// The settings with which `replay` and `evaluate` run the engine over a file.
pub fn engine_settings(
    global: &Global,
    warmup: Option<u32>,
    reading: &FileOptions,
) -> anyhow::Result<Settings> {
    let mut settings = global.settings(Flags::new().set("detection.warmup", warmup))?;
    settings.detection.time_zone = settings.detection.time_zone.or(reading.time_zone.clone());
    Ok(settings)
}
