//! Operating modes: the states, such as off or a recipe, that a machine's readings cluster into.
//!
//! Readings are split wherever one tag's values leave a clear gap, clearest gap first. A tag that
//! merely ranges widely, or swings, leaves none.

use serde::{Deserialize, Serialize};

use super::Nature;
use super::lane::{FEATURES, VALUE};
use super::rows::Rows;

/// The most modes.
const MOST: usize = 12;
/// The fewest sampled readings that make a mode.
const SMALLEST: usize = 12;
/// A mode with fewer is scarce.
const SCARCE: usize = 32;
/// A gap must be this many times wider than the values on both its sides together. Bell-shaped
/// clusters pass from about ten standard deviations apart.
const CLEAR_GAP: f32 = 2.0;
/// A mode's spread is at least this share of the tag's whole range.
const TIGHTEST: f32 = 0.005;

/// One operating mode.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Mode {
    /// Each tag's median; NaN if the tag has too few values.
    pub centre: Vec<f32>,
    /// One over each tag's spread, a robust standard deviation.
    pub precision: Vec<f32>,
    /// The sum of the spreads' logarithms, which keeps a wide mode from claiming every reading.
    breadth: f32,
    /// How many sampled readings it has.
    rows: usize,
}

impl Mode {
    /// A tag's distance from the centre, in spreads.
    pub fn deviation(&self, tag: usize, value: f32) -> f32 {
        (value - self.centre[tag]) * self.precision[tag]
    }

    /// The negative log-likelihood of values under Laplace noise, which one wild tag cannot sway
    /// as it would a Gaussian's.
    fn misfit(&self, values: &[f32]) -> f32 {
        let tags = values.iter().zip(&self.centre).zip(&self.precision);
        let distances = tags.map(|((x, centre), precision)| (x - centre).abs() * precision);
        distances.map(|distance| if distance > 0.0 { distance } else { 0.0 }).sum::<f32>()
            + self.breadth
    }
}

/// A machine's modes: at least one.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Modes(Vec<Mode>);

/// Readings that may be one mode, with each tag's values sorted.
struct Cluster {
    rows: Vec<usize>,
    sorted: Vec<Vec<f32>>,
    cut: Option<Cut>,
}

#[derive(Clone, Copy)]
struct Cut {
    clearness: f32,
    tag: usize,
    at: f32,
}

impl Modes {
    pub fn fit(features: &Rows, natures: &[Nature]) -> Self {
        let value = |row: usize, tag: usize| features.row(row)[tag * FEATURES + VALUE];
        let cluster = |rows: Vec<usize>| {
            let column = |tag| sorted(rows.iter().map(|&row| value(row, tag)));
            let sorted: Vec<_> = (0..natures.len()).map(column).collect();
            let cuts = sorted
                .iter()
                .enumerate()
                .filter_map(|(tag, values)| cut(tag, values, &natures[tag]));
            Cluster { cut: cuts.max_by(|a, b| a.clearness.total_cmp(&b.clearness)), rows, sorted }
        };
        let mut clusters = vec![cluster((0..features.len()).collect())];
        let overall: Vec<_> = clusters[0].sorted.iter().map(|values| outline(values)).collect();
        while clusters.len() < MOST {
            let cuts = clusters.iter().enumerate().filter_map(|(i, c)| Some((i, c.cut?)));
            let Some((index, cut)) = cuts.max_by(|a, b| a.1.clearness.total_cmp(&b.1.clearness))
            else {
                break;
            };
            let rows = clusters.swap_remove(index).rows.into_iter();
            let (above, below) = rows.partition(|&row| value(row, cut.tag) > cut.at);
            clusters.extend([cluster(below), cluster(above)]);
        }
        Self(clusters.iter().map(|cluster| describe(cluster, &overall, natures)).collect())
    }

    pub fn nearest(&self, values: &[f32]) -> &Mode {
        if let [only] = &self.0[..] {
            return only;
        }
        let misfits = self.0.iter().map(|mode| (mode.misfit(values), mode));
        misfits.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there is always a mode").1
    }

    /// Whether a row of features belongs to a mode that the sample is about to lose.
    pub fn is_scarce(&self, features: &[f32]) -> bool {
        let values = || features.iter().step_by(FEATURES).copied().collect::<Vec<_>>();
        self.0.len() > 1 && self.nearest(&values()).rows < SCARCE
    }

    /// Whether two readings have the same nearest mode.
    pub fn agree(&self, one: &[f32], other: &[f32]) -> bool {
        std::ptr::eq(self.nearest(one), self.nearest(other))
    }

    /// Takes a tag's centres and spreads from the nearest of `other`'s modes.
    pub fn graft(&mut self, other: &Self, tag: usize) {
        for mode in &mut self.0 {
            let like = other.nearest(&mode.centre);
            let tags = mode.centre.len().max(tag + 1);
            mode.centre.resize(tags, f32::NAN);
            mode.precision.resize(tags, 1.0);
            (mode.centre[tag], mode.precision[tag]) = (like.centre[tag], like.precision[tag]);
        }
    }

    pub fn forget(&mut self, tag: usize) {
        self.0.iter_mut().filter_map(|mode| mode.centre.get_mut(tag)).for_each(|x| *x = f32::NAN);
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn tags(&self) -> usize {
        self.0[0].centre.len()
    }

    /// The distance between a tag's lowest and highest centre.
    pub fn reach(&self, tag: usize) -> f32 {
        let centres = || self.0.iter().map(|mode| mode.centre[tag]);
        (centres().fold(f32::NAN, f32::max) - centres().fold(f32::NAN, f32::min)).max(0.0)
    }

    /// One over a tag's smallest spread.
    pub fn finest(&self, tag: usize) -> f32 {
        self.0.iter().map(|mode| mode.precision[tag]).fold(0.0, f32::max)
    }

    /// Takes on those of `other`'s modes that lie more than `apart` spreads from all of these.
    pub fn adopt(&mut self, other: &Self, apart: f32) {
        let tags = self.tags();
        for mode in &other.0 {
            let known = self.nearest(&mode.centre);
            let far = |tag| known.deviation(tag, mode.centre[tag]).abs() > apart;
            if (0..tags).any(far) && self.0.len() < 4 * MOST {
                let (centre, precision) =
                    (mode.centre[..tags].into(), mode.precision[..tags].into());
                self.0.push(Mode { centre, precision, ..*mode });
            }
        }
    }
}

/// The values that are not NaN, in ascending order.
pub fn sorted(values: impl Iterator<Item = f32>) -> Vec<f32> {
    // Sorting integers that order like the floats is twice as fast as comparing floats.
    let flip = |bits: i32| bits ^ ((bits >> 31) & i32::MAX);
    let mut keys: Vec<_> =
        values.filter(|x| !x.is_nan()).map(|x| flip(x.to_bits() as i32)).collect();
    keys.sort_unstable();
    keys.into_iter().map(|key| f32::from_bits(flip(key) as u32)).collect()
}

/// The clearest gap in a tag's sorted values, if any is clear.
fn cut(tag: usize, values: &[f32], nature: &Nature) -> Option<Cut> {
    if nature.names_mode {
        let (first, last) = (*values.first()?, *values.last()?);
        let at = values[values.len() / 2];
        return (first < last).then_some(Cut {
            clearness: f32::MAX,
            tag,
            at: if at < last { at } else { first },
        });
    }
    let mut best = None::<Cut>;
    // A gap may hold a few readings, taken on the way from one mode to the next.
    for (flank, strays) in [(SMALLEST, 2), (SMALLEST.max(values.len() / 16), values.len() / 32 + 1)]
    {
        for run in values.windows(2 * flank + strays) {
            let (before, after) = (run[flank - 1], run[flank + strays]);
            let flanks = before - run[0] + run[run.len() - 1] - after;
            // A coarse sensor's steps are no gaps. A switch is one, but the least telling.
            let clearness = match nature.binary {
                true if after > before => CLEAR_GAP * 1.01,
                _ => (after - before) / flanks.max(2.0 * nature.resolution),
            };
            if clearness > best.map_or(CLEAR_GAP, |cut| cut.clearness) {
                best = Some(Cut { clearness, tag, at: before + (after - before) / 2.0 });
            }
        }
    }
    best.filter(|cut| values.last().is_some_and(|&last| cut.at < last))
}

/// The median and robust standard deviation of sorted values; NaN if they are too few.
fn outline(values: &[f32]) -> (f32, f32) {
    if values.len() < SMALLEST / 2 {
        return (f32::NAN, f32::NAN);
    }
    let tenth = values.len() / 10;
    (values[values.len() / 2], (values[values.len() - 1 - tenth] - values[tenth]) / 2.563)
}

fn describe(cluster: &Cluster, overall: &[(f32, f32)], natures: &[Nature]) -> Mode {
    let mut mode =
        Mode { centre: Vec::new(), precision: Vec::new(), breadth: 0.0, rows: cluster.rows.len() };
    for ((values, &whole), nature) in cluster.sorted.iter().zip(overall).zip(natures) {
        let (centre, spread) = Some(outline(values)).filter(|own| !own.0.is_nan()).unwrap_or(whole);
        let floor = nature.resolution * if nature.names_mode { 0.01 } else { 0.5 };
        let spread = spread.max(floor).max(TIGHTEST * 2.563 * whole.1);
        mode.centre.push(centre);
        mode.precision.push(1.0 / spread);
        mode.breadth += if centre.is_nan() { 0.0 } else { spread.ln() };
    }
    mode
}
