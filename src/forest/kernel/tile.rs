//! Many rows at once. A tree of 256 samples has only some 60 splits, so applying each of them to a
//! whole tile of rows is quicker than walking the rows one by one.
//!
//! A row carries a label: the leaf that it would reach by keeping left from where it stands. A
//! split relabels those of its rows that go right. Written without a branch, this vectorises.

use std::hint::select_unpredictable;

use ndarray::{ArrayView2, Axis};

use super::row::has_missing;
use crate::forest::Forest;
use crate::forest::block::{Block, EXITS, leftmost_exit, set_bits};

/// Fewer rows than this do not repay the making of a plan.
const MIN_ROWS: usize = 256;
/// Larger trees have so many splits that walking them is quicker.
const MAX_SAMPLES: usize = 1024;

/// The splits of a forest, each after its parent.
pub(super) struct Plan {
    steps: Vec<Step>,
    /// For each tree, the label that every row starts with and the number of steps.
    trees: Vec<(u32, usize)>,
}

struct Step {
    from: u32,
    to: u32,
    threshold: f32,
    feature: u16,
    missing_right: bool,
}

/// One feature of a tile's rows.
#[derive(Clone)]
#[repr(align(64))]
struct Column<const ROWS: usize>([f32; ROWS]);

impl Plan {
    pub fn if_worthwhile(forest: &Forest, rows: usize) -> Option<Self> {
        (rows >= MIN_ROWS && forest.samples <= MAX_SAMPLES).then(|| Self::new(forest))
    }

    fn new(forest: &Forest) -> Self {
        let blocks = &*forest.blocks;
        let mut steps = Vec::with_capacity(blocks.len() * EXITS / 2);
        let mut waiting = Vec::new();
        let plan_tree = |top: usize| {
            let (first_step, start) = (steps.len(), leftmost_length(blocks, &blocks[top], 1));
            waiting.push((&blocks[top], start));
            while let Some((block, label)) = waiting.pop() {
                let mut labels = [label; 2 * EXITS];
                for node in set_bits(block.split_nodes()) {
                    // A label is a number of its own in the upper half, over the leaf's length.
                    let number = (steps.len() - first_step + 1) as u32;
                    let right = number << 16 | leftmost_length(blocks, block, 2 * node + 1);
                    let (from, split) = (labels[node], block.split(node));
                    (labels[2 * node], labels[2 * node + 1]) = (from, right);
                    steps.push(Step {
                        from,
                        to: right,
                        threshold: split.threshold,
                        feature: split.feature,
                        missing_right: split.missing_right,
                    });
                }
                for (&exit, &label) in block.exits.iter().zip(&labels[EXITS..]) {
                    waiting.extend(block.child(exit).map(|child| (&blocks[child], label)));
                }
            }
            (start, steps.len() - first_step)
        };
        let trees = (0..forest.trees).map(plan_tree).collect();
        Self { steps, trees }
    }

    /// The sum of each row's path lengths. The labels of `ROWS` rows should fit the registers.
    #[inline(always)]
    pub fn totals<const ROWS: usize>(&self, rows: ArrayView2<f32>) -> Vec<u32> {
        let features = rows.ncols();
        let mut totals = Vec::with_capacity(rows.nrows());
        // NaN compares as going left. Splits that send it right read a second set of columns, in
        // which it has been replaced by infinity.
        let mut columns = vec![Column([0.0; ROWS]); 2 * features];
        for tile in rows.axis_chunks_iter(Axis(0), ROWS) {
            let (plain, filled) = columns.split_at_mut(features);
            let mut any_missing = false;
            for (column, values) in plain.iter_mut().zip(tile.columns()) {
                values.assign_to(&mut column.0[..tile.nrows()]);
                any_missing |= has_missing(&column.0);
            }
            if any_missing {
                for (filled, plain) in filled.iter_mut().zip(plain) {
                    filled.0 =
                        plain.0.map(|value| if value.is_nan() { f32::INFINITY } else { value });
                }
            }
            let mut sums = self.tile_totals(&columns, if any_missing { features } else { 0 });
            if any_missing {
                for (row, sum) in sums.iter_mut().enumerate() {
                    *sum *=
                        u32::from(columns[..features].iter().any(|column| !column.0[row].is_nan()));
                }
            }
            totals.extend_from_slice(&sums[..tile.nrows()]);
        }
        totals
    }

    #[inline(always)]
    fn tile_totals<const ROWS: usize>(
        &self,
        columns: &[Column<ROWS>],
        filled: usize,
    ) -> [u32; ROWS] {
        let mut sums = [0; ROWS];
        let mut rest = self.steps.as_slice();
        for &(start, count) in &self.trees {
            let steps;
            (steps, rest) = rest.split_at(count);
            let mut labels = [start; ROWS];
            for step in steps {
                let column = usize::from(step.feature) + filled * usize::from(step.missing_right);
                for (label, &value) in labels.iter_mut().zip(&columns[column].0) {
                    let moves = (*label == step.from) & (value > step.threshold);
                    *label = select_unpredictable(moves, step.to, *label);
                }
            }
            for (sum, label) in sums.iter_mut().zip(labels) {
                *sum += label & 0xffff;
            }
        }
        sums
    }
}

/// The path length of the leaf that a row reaches by keeping left from `node` on.
fn leftmost_length<'a>(blocks: &'a [Block], mut block: &'a Block, node: usize) -> u32 {
    let mut exit = block.exits[leftmost_exit(node)];
    while let Some(child) = block.child(exit) {
        block = &blocks[child];
        exit = block.exits[0];
    }
    exit.into()
}
