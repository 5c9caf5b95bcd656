//! A fitted detector of any kind.

use ndarray::{Array1, ArrayView1, ArrayView2};
use serde::{Deserialize, Serialize};

use super::autoencoder::Autoencoder;
use super::ensemble::{Ensemble, MAJORITY};
use super::kmeans::KMeans;
use super::mahalanobis::Mahalanobis;
use super::neighbours::{Knn, Lof};
use super::scale::{Scaler, Training};
use super::svm::OneClassSvm;
use super::univariate::{Iqr, ZScore};
use super::{Detector, Error, Kind, Spec, limit, with_scratch};
use crate::forest::Forest;

/// Occlusion scores the row once more for each feature, so only the least usual ones are tried.
const MAX_SUSPECTS: usize = 16;

/// A fitted detector of any kind: an immutable value that scores without allocating.
///
/// A row with no values at all scores 1.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Fitted {
    kind: Kind,
    method: Method,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
enum Method {
    Forest(Forest),
    Scaled(Scaler, Scaled),
}

/// The detectors that take standardised rows.
#[derive(Debug, Clone, Serialize, Deserialize)]
enum Scaled {
    ZScore(ZScore),
    Iqr(Iqr),
    Mahalanobis(Mahalanobis),
    Knn(Knn),
    Lof(Lof),
    KMeans(KMeans),
    Svm(OneClassSvm),
    Autoencoder(Box<Autoencoder>),
    Ensemble(Ensemble),
}

impl Scaled {
    fn detector(&self) -> &dyn Detector {
        match self {
            Self::ZScore(detector) => detector,
            Self::Iqr(detector) => detector,
            Self::Mahalanobis(detector) => detector,
            Self::Knn(detector) => detector,
            Self::Lof(detector) => detector,
            Self::KMeans(detector) => detector,
            Self::Svm(detector) => detector,
            Self::Autoencoder(detector) => &**detector,
            Self::Ensemble(detector) => detector,
        }
    }
}

impl Spec {
    /// Fits the detector on `rows`, of shape (rows, features). The same rows and seed give the
    /// same detector.
    pub fn fit(&self, rows: ArrayView2<f32>) -> Result<Fitted, Error> {
        self.check(rows)?;
        let seed = self.seed;
        let scaled = |fit: &dyn Fn(&Training) -> Result<Scaled, Error>| {
            let training = Training::new(rows, seed);
            let detector = fit(&training)?;
            Ok::<_, Error>(Method::Scaled(training.scaler, detector))
        };
        let method = match self.kind {
            Kind::Iforest => Method::Forest(Forest::fit(rows, &self.forest.with_seed(seed))?),
            Kind::Zscore => scaled(&|_| Ok(Scaled::ZScore(ZScore)))?,
            Kind::Iqr => scaled(&|rows| Ok(Scaled::Iqr(Iqr::fit(rows))))?,
            Kind::Mahalanobis => scaled(&|rows| Ok(Scaled::Mahalanobis(Mahalanobis::fit(rows))))?,
            Kind::Knn => scaled(&|rows| Ok(Scaled::Knn(Knn::fit(rows, self.neighbours))))?,
            Kind::Lof => scaled(&|rows| Ok(Scaled::Lof(Lof::fit(rows, self.neighbours))))?,
            Kind::Kmeans => scaled(&|rows| Ok(Scaled::KMeans(KMeans::fit(rows, self.clusters))))?,
            Kind::Ocsvm => scaled(&|rows| Ok(Scaled::Svm(OneClassSvm::fit(rows))))?,
            Kind::Autoencoder => {
                scaled(&|rows| Ok(Scaled::Autoencoder(Autoencoder::fit(rows).into())))?
            }
            Kind::Ensemble => scaled(&|rows| Ensemble::fit(rows, self).map(Scaled::Ensemble))?,
        };
        Ok(Fitted { kind: self.kind, method })
    }
}

impl Fitted {
    /// What kind of detector this is.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The number of values that a row must have.
    pub fn features(&self) -> usize {
        match &self.method {
            Method::Forest(forest) => forest.features(),
            Method::Scaled(scaler, _) => scaler.features(),
        }
    }

    /// The score of each row, on the calling thread.
    pub fn score_batch(&self, rows: ArrayView2<f32>) -> Array1<f32> {
        if let Method::Forest(forest) = &self.method {
            return forest.score_batch(rows);
        }
        let mut copy = vec![0.0; rows.ncols()];
        let score = |row: ArrayView1<f32>| {
            row.assign_to(copy.as_mut_slice());
            self.score(&copy)
        };
        rows.rows().into_iter().map(score).collect()
    }

    /// The score above which a row lies far beyond the bulk of the training rows, given their
    /// scores in ascending order. It forces no share: clean data has next to nothing above it.
    pub fn limit(&self, sorted_scores: &[f32]) -> f32 {
        match &self.method {
            Method::Forest(_) => limit::of_forest_scores(sorted_scores),
            Method::Scaled(_, Scaled::Ensemble(ensemble)) if ensemble.votes() => MAJORITY,
            Method::Scaled(..) => limit::upper_limit(sorted_scores, 1),
        }
    }

    /// Writes each feature's share in the row's score to `shares`: how much lower the score would
    /// be if its value were missing. The shares sum to 1, or are all 0.
    pub fn attribute(&self, row: &[f32], shares: &mut [f32]) {
        let (scaler, detector) = match &self.method {
            Method::Forest(forest) => return forest.attribute(row, shares),
            Method::Scaled(scaler, scaled) => (scaler, scaled.detector()),
        };
        let mut scaled = vec![0.0; row.len()];
        scaler.apply(row, &mut scaled);
        let mut suspects: Vec<_> =
            (0..row.len()).filter(|&feature| !row[feature].is_nan()).collect();
        suspects.sort_by(|&a, &b| scaled[b].abs().total_cmp(&scaled[a].abs()));
        let whole = detector.score(&scaled);
        shares.fill(0.0);
        for &feature in suspects.iter().take(MAX_SUSPECTS) {
            let value = std::mem::replace(&mut scaled[feature], f32::NAN);
            shares[feature] = (whole - detector.score(&scaled)).max(0.0);
            scaled[feature] = value;
        }
        let total: f32 = shares.iter().sum();
        if total > 0.0 {
            shares.iter_mut().for_each(|share| *share /= total);
        } else if let Some(&least_usual) = suspects.first() {
            shares[least_usual] = 1.0;
        }
    }
}

impl Detector for Fitted {
    fn score(&self, row: &[f32]) -> f32 {
        match &self.method {
            Method::Forest(forest) => forest.score(row),
            Method::Scaled(..) if row.iter().all(|value| value.is_nan()) => 1.0,
            Method::Scaled(scaler, scaled) => with_scratch(row.len(), |standardised| {
                scaler.apply(row, standardised);
                scaled.detector().score(standardised)
            }),
        }
    }
}
