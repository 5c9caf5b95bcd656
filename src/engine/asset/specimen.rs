//! An asset's learned readings, for comparing it with others of its kind.

use ndarray::Array2;

use super::Asset;
use crate::engine::Specimen;
use crate::engine::input::signal::Kind;
use crate::engine::input::tags::Tag;

impl Asset {
    /// The tags that mean the same on another machine, with their places, by name. States are
    /// numbered by each asset for itself, and an angle has no mean.
    fn comparable_tags(&self) -> Vec<(usize, &Tag)> {
        let is_comparable = |(_, tag): &(usize, &Tag)| {
            matches!(tag.signal.kind, Kind::Quantity | Kind::Counter) && !tag.is_ignored()
        };
        let mut tags: Vec<_> = self.tags.all.iter().enumerate().filter(is_comparable).collect();
        tags.sort_by_key(|(_, tag)| &tag.name);
        tags
    }

    pub fn kinship(&self) -> Option<u64> {
        let mut hash = xxhash_rust::xxh64::Xxh64::new(0);
        let tags = self.comparable_tags();
        for (_, tag) in &tags {
            hash.update(tag.name.as_bytes());
            hash.update(&[0]);
        }
        (self.warm && !tags.is_empty()).then(|| hash.digest())
    }

    pub fn specimen(&self, most_rows: usize) -> Specimen {
        let (tags, learned) = (self.comparable_tags(), self.sample.rows());
        let count = learned.len().min(most_rows);
        let value = |(row, column): (usize, usize)| {
            let (place, tag) = tags[column];
            let cell = learned.row(row * learned.len() / count).get(place);
            cell.map_or(f64::NAN, |cell| tag.unconvert(cell.value()))
        };
        Specimen {
            rows: Array2::from_shape_fn((count, tags.len()), value),
            tags: tags.iter().map(|(_, tag)| tag.name.clone()).collect(),
        }
    }
}
