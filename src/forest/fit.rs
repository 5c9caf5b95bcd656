//! Growing the trees.

use std::ops::Range;

use ndarray::ArrayView2;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

use super::block::{Block, CHILD, EXITS, LENGTH_UNIT, Split, leftmost_exit};
use super::kernel::{Kernel, Sample, SampleJob};
use super::{expected_length, height_limit};

/// Leaves up to this size find their c(n) in a table, since a logarithm costs as much as a split.
const TABULATED_LEAVES: usize = 256;

/// The blocks of `trees` trees, each grown on `samples` of the `rows`.
pub(super) fn grow(
    kernel: Kernel,
    rows: ArrayView2<f32>,
    trees: usize,
    samples: usize,
    seed: u64,
) -> Vec<Block> {
    let grower = Grower {
        random: Xoshiro256PlusPlus::seed_from_u64(seed),
        rows: rows.nrows(),
        trees,
        samples,
        height: height_limit(samples),
        features: (0..rows.ncols()).map(|feature| feature as u16).collect(),
        leaf_lengths: (0..=samples.min(TABULATED_LEAVES)).map(leaf_length).collect(),
        blocks: vec![Block::EMPTY; trees],
        waiting: Vec::new(),
    };
    kernel.with_sample(rows, samples, grower)
}

struct Grower {
    random: Xoshiro256PlusPlus,
    rows: usize,
    trees: usize,
    samples: usize,
    height: u32,
    /// Every feature, in an order that drawing from them keeps shuffling.
    features: Vec<u16>,
    leaf_lengths: Vec<u16>,
    blocks: Vec<Block>,
    /// The blocks of this tree that are yet to be grown: index, depth and part of the sample.
    waiting: Vec<(usize, u32, Range<usize>)>,
}

impl SampleJob for Grower {
    type Output = Vec<Block>;

    #[inline(always)]
    fn run(mut self, mut sample: impl Sample) -> Vec<Block> {
        let mut drawn = vec![0; self.samples];
        let mut taken = vec![false; self.rows];
        for tree in 0..self.trees {
            self.draw_rows(&mut drawn, &mut taken);
            sample.reset(&drawn);
            self.waiting.push((tree, 0, 0..self.samples));
            while let Some((index, depth, part)) = self.waiting.pop() {
                self.grow_block(&mut sample, index, depth, part);
            }
        }
        self.blocks
    }
}

impl Grower {
    /// A number below `bound`. Scaling 64 random bits leaves a bias under 2^-32.
    #[inline(always)]
    fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.random.next_u64()) * bound as u128) >> 64) as usize
    }

    /// Floyd's sampling without replacement. `taken` is all false before and after.
    #[inline(always)]
    fn draw_rows(&mut self, drawn: &mut [u32], taken: &mut [bool]) {
        for (place, last) in drawn.iter_mut().zip(self.rows - self.samples..) {
            let pick = self.below(last + 1);
            let row = std::hint::select_unpredictable(taken[pick], last, pick);
            taken[row] = true;
            *place = row as u32;
        }
        drawn.iter().for_each(|&row| taken[row as usize] = false);
    }

    /// Grows one block, level by level, and queues its children.
    #[inline(always)]
    fn grow_block(&mut self, sample: &mut impl Sample, index: usize, top: u32, part: Range<usize>) {
        let mut block = Block::EMPTY;
        let first_child = self.blocks.len();
        block.set_first_child(first_child as u32);
        let mut parts = [(0, 0); 2 * EXITS];
        parts[1] = (part.start, part.end);
        let mut open = 1u32 << 1;
        while open != 0 {
            let node = open.trailing_zeros() as usize;
            open &= open - 1;
            let (start, end) = parts[node];
            let depth = top + node.ilog2();
            if node >= EXITS {
                block.exits[node - EXITS] = CHILD + (self.blocks.len() - first_child) as u16;
                self.waiting.push((self.blocks.len(), depth, start..end));
                self.blocks.push(Block::EMPTY);
                continue;
            }
            let Some((split, middle)) = self.cut(sample, depth, start..end) else {
                block.exits[leftmost_exit(node)] = self.path_length(depth, end - start);
                continue;
            };
            block.set_split(node, split);
            // Each child is written as a leaf, and opened if it may split: that takes no branch.
            for (child, (start, end)) in
                [(2 * node, (start, middle)), (2 * node + 1, (middle, end))]
            {
                parts[child] = (start, end);
                block.exits[leftmost_exit(child)] = self.path_length(depth + 1, end - start);
                open |= u32::from((end - start > 1) & (depth + 1 < self.height)) << child;
            }
        }
        self.blocks[index] = block;
    }

    /// Cuts `part` on a random feature that varies in it, and tells where its right side starts.
    #[inline(always)]
    fn cut(
        &mut self,
        sample: &mut impl Sample,
        depth: u32,
        part: Range<usize>,
    ) -> Option<(Split, usize)> {
        for tried in 0..self.features.len() {
            let pick = tried + self.below(self.features.len() - tried);
            self.features.swap(tried, pick);
            let feature = self.features[tried];
            let (low, high) = sample.load(depth, part.clone(), feature.into());
            // Infinite values count as the largest finite ones, so that every cut is finite.
            let (low, high) = (low.max(f32::MIN), high.min(f32::MAX));
            if low < high {
                let threshold = self.between(low, high);
                let (middle, missing_right) = sample.partition(depth, part, threshold);
                return Some((Split { feature, threshold, missing_right }, middle));
            }
        }
        None
    }

    /// A uniform number from `low` up to, but never rounded to, `high`.
    #[inline(always)]
    fn between(&mut self, low: f32, high: f32) -> f32 {
        let share = f64::from(self.random.next_u32()) / (1u64 << 32) as f64;
        let cut = (f64::from(low) + share * (f64::from(high) - f64::from(low))) as f32;
        if cut < high { cut } else { low }
    }

    #[inline(always)]
    fn path_length(&self, depth: u32, rows: usize) -> u16 {
        let rest = self.leaf_lengths.get(rows).copied().unwrap_or_else(|| leaf_length(rows));
        depth as u16 * LENGTH_UNIT as u16 + rest
    }
}

fn leaf_length(rows: usize) -> u16 {
    (expected_length(rows) * f64::from(LENGTH_UNIT)).round() as u16
}
