//! Readings that were archived under a former name of their asset or tag, shown under the present one.

use super::{Frame, Series};
use crate::engine::Name;
use crate::state::{self, FormerTag, Lineage};

/// A time in which an asset had one name.
pub(super) struct Era {
    pub asset: Name,
    /// Its first and last microsecond.
    pub span: [i64; 2],
    /// The renamings of the asset's tags, oldest first.
    renamed: Vec<FormerTag>,
}

impl Era {
    /// An asset's eras, cut to the time between two microseconds.
    pub fn all(store: Option<&state::Reader>, asset: &str, [from, to]: [i64; 2]) -> Vec<Self> {
        let known = store.and_then(|store| store.lineage(asset).ok());
        let Lineage { names, tags } = known.unwrap_or_else(|| Lineage::since(asset, i64::MIN));
        let era = |(asset, [first, last]): (Name, [i64; 2])| Self {
            asset,
            span: [from.max(first), to.min(last)],
            renamed: tags.clone(),
        };
        names.into_iter().map(era).collect()
    }

    pub fn is_renamed(&self, tag: &Name) -> bool {
        self.renamed.iter().any(|former| former.from == *tag || former.to == *tag)
    }

    /// Gives a frame's tags their present names, and drops the renamed ones that are not `wanted`.
    pub fn rename(&self, frame: &mut Frame, wanted: &mut dyn FnMut(&Name) -> bool) {
        self.renamed.iter().for_each(|former| frame.rename(former));
        frame.series.retain(|series| !self.is_renamed(&series.tag) || wanted(&series.tag));
    }
}

impl Frame {
    /// Moves the values that a tag had under a former name to its next name.
    fn rename(&mut self, former: &FormerTag) {
        if self.times.iter().all(|&time| time > former.until) {
            return;
        }
        let Some(place) = self.series.iter().position(|series| series.tag == former.from) else {
            return;
        };
        let mut old = self.series.remove(place);
        let known = self.series.iter().position(|series| series.tag == former.to);
        let new = known.unwrap_or_else(|| {
            let mut series = Series { tag: former.to.clone(), ..Series::default() };
            series.pad(self.times.len());
            self.series.insert(place, series);
            place
        });
        let new = &mut self.series[new];
        for (row, &time) in self.times.iter().enumerate() {
            if time <= former.until && !old.values[row].is_nan() {
                new.values[row] = std::mem::replace(&mut old.values[row], f64::NAN);
                new.low[row] = std::mem::replace(&mut old.low[row], f64::NAN);
                new.high[row] = std::mem::replace(&mut old.high[row], f64::NAN);
                new.expected[row] = std::mem::replace(&mut old.expected[row], f64::NAN);
                new.margin[row] = std::mem::replace(&mut old.margin[row], f32::NAN);
            }
        }
        // Another tag may have had the name since.
        if old.values.iter().any(|value| !value.is_nan()) {
            self.series.push(old);
        }
    }
}
