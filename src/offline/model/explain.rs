//! Why a row was flagged.

use super::feature::Feature;
use super::{Model, Scores, is_blank};

/// An explanation names at most this many columns.
const MAX_NAMED: usize = 3;
/// After the cause, a column is named only if it has this part of the largest share.
const WORTH_NAMING: f32 = 0.5;

/// Why a row stands out.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Why<'a> {
    /// The column that contributes most; `None` if no value does.
    pub cause: Option<&'a str>,
    /// One plain sentence, such as "vibration 7.1, usually 2 to 3.2".
    pub summary: String,
}

impl<'a> Why<'a> {
    /// Describes the `leading` features of a row, the cause first.
    pub(super) fn new(features: &'a [Feature], row: &[f32], leading: &[usize]) -> Self {
        let named = &leading[..leading.len().min(MAX_NAMED)];
        let parts: Vec<_> = named.iter().map(|&n| features[n].describe(row[n])).collect();
        let summary = match named {
            [] => "no one value stands out".to_owned(),
            [_, _, ..] if named.iter().all(|&n| features[n].is_usual(row[n])) => {
                format!("unusual together: {}", parts.join("; "))
            }
            _ => parts.join("; "),
        };
        Self { cause: leading.first().map(|&cause| features[cause].name.as_str()), summary }
    }
}

impl Model {
    /// Explains a row that this model has scored. Values far beyond the training rows are the
    /// explanation if there are any, since a forest cannot tell them from values at the edge.
    pub fn explain(&self, scores: &Scores, row: usize) -> Why<'_> {
        if is_blank(&scores.rows, row) {
            return Why { cause: None, summary: "every value is missing".to_owned() };
        }
        let (features, row) = (&self.schema.features, scores.rows.row(row).to_vec());
        let mut weights: Vec<f32> =
            features.iter().zip(&row).map(|(feature, &value)| feature.excess(value)).collect();
        let mut least = 0.0;
        if !weights.iter().any(|&excess| excess > 0.0) {
            self.detector.attribute(&row, &mut weights);
            least = WORTH_NAMING * weights.iter().copied().fold(0.0, f32::max);
        }
        let mut leading: Vec<_> =
            (0..row.len()).filter(|&feature| weights[feature] > least).collect();
        leading.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));
        Why::new(features, &row, &leading)
    }
}
