//! Which detector to fit, and with what settings.

use std::fmt;
use std::str::FromStr;

use clap::ValueEnum;
use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};

use crate::forest::{self, Params};

/// The most neighbours or clusters: each costs time for every row that is scored.
const MAX_COUNT: usize = 256;
/// A covariance matrix grows with the square of the features, and inverting it with the cube.
const MAX_MAHALANOBIS_FEATURES: usize = 4_096;

/// A kind of detector.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Isolation forest: how few random cuts set the row apart
    Iforest,
    /// The largest distance of a value from its mean, in standard deviations
    Zscore,
    /// The largest distance of a value beyond its quartiles, in interquartile ranges
    Iqr,
    /// The distance from the mean, allowing for correlations
    Mahalanobis,
    /// The distance to the k-th nearest training row
    Knn,
    /// Local outlier factor: how much sparser the row's surroundings are than its neighbours'
    Lof,
    /// The distance to the nearest centre of a large cluster
    Kmeans,
    /// One-class support vector machine: how far outside the learned boundary
    Ocsvm,
    /// The error of a small neural network that reproduces the row through a bottleneck
    Autoencoder,
    /// Several detectors, normalised and combined
    Ensemble,
}

impl Kind {
    /// Every kind.
    pub fn all() -> &'static [Self] {
        Self::value_variants()
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.to_possible_value().expect("no kind is hidden").get_name())
    }
}

impl FromStr for Kind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        ValueEnum::from_str(name.trim(), true).map_err(|_| Error::UnknownKind(name.to_owned()))
    }
}

/// A detector in an ensemble. It is written `knn`, or `knn=2` with a weight.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Member {
    /// Its kind.
    pub kind: Kind,
    /// Its say in the mean or the vote; above 0.
    pub weight: f32,
}

impl FromStr for Member {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (kind, weight) = text.split_once('=').unwrap_or((text, "1"));
        Ok(Self { kind: kind.parse()?, weight: weight.trim().parse().map_err(|_| Error::Weight)? })
    }
}

/// How an ensemble combines its members, whose scores are 0 at their median and 1 at their limit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Combine {
    /// The mean of the members' scores, by their weights
    #[default]
    Mean,
    /// The share of the members, by their weights, that find the row beyond their limit
    Vote,
}

/// A kind of detector with its settings. Each kind reads only those that concern it.
#[derive(Debug, Clone, PartialEq)]
pub struct Spec {
    /// The kind.
    pub kind: Kind,
    /// Seeds every random choice, the forest's too.
    pub seed: u64,
    /// The forest's size.
    pub forest: Params,
    /// The k of `knn` and `lof`, from 1 to 256.
    pub neighbours: usize,
    /// The k of `kmeans`, from 1 to 256.
    pub clusters: usize,
    /// The ensemble's members.
    pub members: Vec<Member>,
    /// How the ensemble combines them.
    pub combine: Combine,
}

impl Spec {
    /// A kind with the default settings. The default ensemble has one member each that judges by
    /// isolation, by distance to other rows and by correlation.
    pub fn new(kind: Kind) -> Self {
        let members = [Kind::Iforest, Kind::Knn, Kind::Mahalanobis];
        Self {
            kind,
            seed: 0,
            forest: Params::default(),
            neighbours: 20,
            clusters: 8,
            members: members.map(|kind| Member { kind, weight: 1.0 }).into(),
            combine: Combine::default(),
        }
    }

    pub(super) fn check(&self, rows: ArrayView2<f32>) -> Result<(), Error> {
        let (rows, features) = rows.dim();
        let counts = [("neighbours", self.neighbours), ("clusters", self.clusters)];
        if let Some((name, _)) = counts.iter().find(|(_, count)| !(1..=MAX_COUNT).contains(count)) {
            Err(Error::Count(name))
        } else if self.members.is_empty() || self.members.iter().any(|m| m.kind == Kind::Ensemble) {
            Err(Error::Members)
        } else if !self.members.iter().all(|m| m.weight.is_normal() && m.weight > 0.0) {
            Err(Error::Weight)
        } else if rows < 2 || features == 0 {
            Err(Error::TooLittleData { rows, features })
        } else if self.kind == Kind::Mahalanobis && features > MAX_MAHALANOBIS_FEATURES {
            Err(Error::TooWide(features))
        } else {
            Ok(())
        }
    }
}

/// Why a detector could not be fitted.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// No detector has this name.
    #[error("there is no detector `{0}`; there are {names}", names = Kind::all().iter().map(Kind::to_string).collect::<Vec<_>>().join(", "))]
    UnknownKind(String),
    /// The number of neighbours or clusters is out of range.
    #[error("the number of {0} must be from 1 to {MAX_COUNT}")]
    Count(&'static str),
    /// The ensemble is empty or holds another.
    #[error("an ensemble needs at least one member, and none may be an ensemble")]
    Members,
    /// A member's weight is not a positive number.
    #[error("a member's weight must be a number above 0")]
    Weight,
    /// There is too little to learn from.
    #[error("a detector needs at least 2 rows and 1 feature, not {rows} and {features}")]
    TooLittleData {
        /// The number of rows.
        rows: usize,
        /// The number of features.
        features: usize,
    },
    /// There are too many features for a covariance matrix.
    #[error("mahalanobis takes at most {MAX_MAHALANOBIS_FEATURES} features, not {0}")]
    TooWide(usize),
    /// The forest refused.
    #[error(transparent)]
    Forest(#[from] forest::Error),
}
