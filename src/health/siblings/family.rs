//! Brings the means of assets with the same tags to equal conditions.
//!
//! How a tag follows the others is learned from how they move together within each machine: every
//! number is taken from its own machine's mean, which is the fixed-effects, or within, estimator.
//! So a machine that is always off teaches nothing wrong.

use ndarray::{Array2, ArrayView1, Axis};

use crate::engine::{Design, Fit, Name, Specimen, Target};
use crate::numeric;

/// The first so many members teach the relations, with about so many rows in all.
const TEACHERS: usize = 16;
const TEACHING_ROWS: usize = 768;
/// A tag's mean counts if it is there in this share of a member's rows, and in so many.
const PRESENT: f32 = 0.8;
const FEWEST_ROWS: usize = 8;

/// A value as the relations take it: itself, and a hinge at each of two knots, which follow curves.
type Curve = [f32; 3];

pub struct Family {
    pub tags: Vec<Name>,
    pub members: Vec<Member>,
    scales: Vec<Scale>,
    /// The teachers' rows, each less its member's means.
    within: Array2<Curve>,
    design: Design,
}

pub struct Member {
    pub name: Name,
    /// For each tag; NaN where too much is missing.
    means: Vec<Curve>,
}

/// One tag's mean in every member, in the tag's own unit.
pub struct Levels {
    pub means: Vec<f64>,
    /// The part of each mean that the member's conditions account for, counted from any one base.
    pub explained: Vec<f64>,
    /// The tags that stand for those conditions.
    pub conditions: Vec<usize>,
    /// The root mean square of what they leave unexplained in a reading.
    pub noise: f64,
}

impl Family {
    pub fn new(mut specimens: impl Iterator<Item = (Specimen, Name)>) -> Self {
        let mut teachers: Vec<_> = specimens.by_ref().take(TEACHERS).collect();
        let tags = teachers.first().map(|first| first.0.tags.clone()).unwrap_or_default();
        // An asset's tags may have changed since it was sorted into this family.
        teachers.retain(|(specimen, _)| specimen.tags == tags);
        let column = |tag| teachers.iter().flat_map(move |(specimen, _)| specimen.rows.column(tag));
        let scales: Vec<_> = (0..tags.len()).map(|tag| Scale::of(column(tag).copied())).collect();

        let mut within = Array2::from_elem((0, tags.len()), Curve::default());
        let (rows_each, mut members) = (TEACHING_ROWS / teachers.len().max(1), Vec::new());
        for (specimen, name) in teachers.into_iter().chain(specimens) {
            if specimen.tags != tags {
                continue;
            }
            let curve = |(row, tag): (usize, usize)| scales[tag].curve(specimen.rows[[row, tag]]);
            let curves = Array2::from_shape_fn(specimen.rows.dim(), curve);
            let means: Vec<_> = curves.axis_iter(Axis(1)).map(mean).collect();
            let teaching = if members.len() < TEACHERS { rows_each } else { 0 };
            for row in curves.rows().into_iter().take(teaching) {
                let centred: Vec<_> = row.iter().zip(&means).map(less).collect();
                within.push_row(ArrayView1::from(&centred)).expect("a row has each tag");
            }
            members.push(Member { name, means });
        }
        let basis = |curve: &Curve| std::array::from_fn(|slot| *curve.get(slot).unwrap_or(&0.0));
        let bases = |tag: usize| within.column(tag).iter().map(basis).collect();
        let (partners, pinned) = (vec![None; tags.len()], vec![false; within.nrows()]);
        let design = Design::new(partners, &pinned, f64::INFINITY, bases);
        Self { tags, members, scales, within, design }
    }

    /// The levels of some tags, at conditions that none of the `barred` tags is among.
    pub fn levels(&self, tags: &[usize], barred: &[usize]) -> Vec<Levels> {
        let target = |&tag: &usize| Target {
            values: self.within.column(tag).iter().map(|curve| curve[0]).collect(),
            own: [barred, &[tag]].concat(),
            incumbents: Vec::new(),
        };
        let targets: Vec<_> = tags.iter().map(target).collect();
        let fits = tags.iter().zip(self.design.fit(&targets));
        fits.map(|(&tag, fit)| self.level(tag, fit)).collect()
    }

    fn level(&self, tag: usize, fit: Option<Fit>) -> Levels {
        let (terms, expected) = fit.map(|fit| (fit.terms, fit.expected)).unwrap_or_default();

        let Scale { centre, span, .. } = self.scales[tag];
        let explained = |member: &Member| {
            let products = terms.iter().flat_map(|(other, weights)| {
                member.means[*other].iter().zip(weights).map(|(mean, weight)| mean * weight)
            });
            span * f64::from(products.sum::<f32>())
        };
        let residual = |(row, curve): (usize, &Curve)| curve[0] - expected.get(row).unwrap_or(&0.0);
        let squares = self
            .within
            .column(tag)
            .into_iter()
            .enumerate()
            .map(residual)
            .map(|residual| residual.powi(2));
        let mean = |member: &Member| centre + span * f64::from(member.means[tag][0]);
        Levels {
            means: self.members.iter().map(mean).collect(),
            explained: self.members.iter().map(explained).collect(),
            conditions: terms.iter().map(|(other, _)| *other).collect(),
            noise: span * f64::from(numeric::mean(squares).sqrt()),
        }
    }
}

fn less((curve, mean): (&Curve, &Curve)) -> Curve {
    std::array::from_fn(|part| curve[part] - mean[part])
}

fn mean(curves: ArrayView1<Curve>) -> Curve {
    let present = || curves.iter().filter(|curve| !curve[0].is_nan());
    let count = present().count();
    if count < FEWEST_ROWS || (count as f32) < PRESENT * curves.len() as f32 {
        return [f32::NAN; 3];
    }
    std::array::from_fn(|part| present().map(|curve| curve[part]).sum::<f32>() / count as f32)
}

/// Brings a tag's values to the order of one.
#[derive(Clone, Copy)]
struct Scale {
    centre: f64,
    span: f64,
    knots: [f32; 2],
}

impl Scale {
    fn of(values: impl Iterator<Item = f64> + Clone) -> Self {
        let centre = values.clone().find(|value| value.is_finite()).unwrap_or_default();
        let offsets: Vec<_> = values.map(|value| (value - centre) as f32).collect();
        let [low, first, second, high] =
            numeric::select(&offsets, [0.01, 0.3, 0.7, 0.99]).unwrap_or_default();
        let span = if (high - low).is_normal() { high - low } else { 1.0 };
        Self { centre, span: span.into(), knots: [first / span, second / span] }
    }

    fn curve(&self, value: f64) -> Curve {
        let x = ((value - self.centre) / self.span) as f32;
        [x, (x - self.knots[0]).max(0.0), (x - self.knots[1]).max(0.0)]
    }
}
