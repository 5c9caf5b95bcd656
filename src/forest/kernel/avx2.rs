//! The kernel for x86 CPUs with AVX2.

use std::arch::x86_64::*;
use std::ops::Range;

use ndarray::ArrayView2;

use super::row;
use super::sample::{Sample, SampleJob};
use super::tile::Plan;
use crate::forest::Forest;
use crate::forest::block::{Block, EXITS, LEVELS};
use crate::forest::height_limit;

/// The 32-bit values in one register.
const LANES: usize = 8;

/// For a bit for each of a block's first three levels of nodes, set if a row goes right there: the
/// node of the fourth level that it comes to.
const FOURTH_NODE: [u8; 256] = {
    let mut nodes = [1; 256];
    let mut step = 0;
    while step < 256 * (LEVELS as usize - 1) {
        let turns = step % 256;
        nodes[turns] = 2 * nodes[turns] + (turns >> nodes[turns] & 1) as u8;
        step += 1;
    }
    nodes
};

/// For a bit for each lane: the numbers of the lanes whose bits are set, and then zeros.
static PACKED: [[u32; LANES]; 256] = {
    let mut packed = [[0; LANES]; 256];
    let mut step = 0;
    while step < 256 * LANES {
        let (bits, lane) = (step / LANES, step % LANES);
        if bits >> lane & 1 == 1 {
            packed[bits][(bits & ((1 << lane) - 1)).count_ones() as usize] = lane as u32;
        }
        step += 1;
    }
    packed
};

pub(super) fn is_available() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("lzcnt")
        && is_x86_feature_detected!("popcnt")
}

#[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
pub(super) fn tile_totals(plan: &Plan, rows: ArrayView2<f32>) -> Vec<u32> {
    plan.totals::<32>(rows)
}

/// The sum of the row's path lengths. A row of up to 16 values stays in registers, and permutes
/// deal them out to three levels of a block at once. Wider rows, and those with gaps, are walked.
///
/// # Safety
/// `row` must have a value for each of the forest's features.
#[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
pub(super) unsafe fn row_total(forest: &Forest, row: &[f32]) -> u32 {
    if row.len() > 2 * LANES || row::has_missing(row) {
        // SAFETY: the caller vouches for the row's length.
        return unsafe { row::total(forest, row) };
    }
    let mut padded = [0.0; 2 * LANES];
    padded[..row.len()].copy_from_slice(row);
    // SAFETY: each half of the array is as large as a register.
    let [low, high] = [0, LANES].map(|first| unsafe { _mm256_loadu_ps(padded[first..].as_ptr()) });
    if row.len() <= LANES {
        walk(forest, &padded, |features| _mm256_permutevar8x32_ps(low, features))
    } else {
        walk(forest, &padded, |features| {
            let is_high = _mm256_castsi256_ps(_mm256_slli_epi32::<28>(features));
            let of = |half| _mm256_permutevar8x32_ps(half, features);
            _mm256_blendv_ps(of(low), of(high), is_high)
        })
    }
}

#[inline]
#[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
fn walk(forest: &Forest, row: &[f32; 2 * LANES], values_of: impl Fn(__m256i) -> __m256) -> u32 {
    let exit_of = |block: &Block| {
        // SAFETY: both arrays are larger than what is loaded.
        let (features, thresholds) = unsafe {
            let features = _mm_loadu_si128(block.features.as_ptr().cast());
            (_mm256_cvtepu16_epi32(features), _mm256_loadu_ps(block.thresholds.as_ptr().cast()))
        };
        let turns =
            _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_GT_OQ>(values_of(features), thresholds));
        let node = usize::from(FOURTH_NODE[turns as usize % 256]) % EXITS;
        let value = row[usize::from(block.features[node]) % row.len()];
        (2 * node + usize::from(value > block.threshold(node))) % EXITS
    };
    row::walk(forest, |blocks| row::each(blocks, exit_of))
}

#[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
pub(super) fn with_sample<J: SampleJob>(
    rows: ArrayView2<f32>,
    samples: usize,
    job: J,
) -> J::Output {
    assert!(rows.nrows() > 0, "the rows start as row 0");
    let room = samples + LANES;
    job.run(WideParts {
        data: rows,
        rows: vec![0; room * (1 + height_limit(samples) as usize)],
        values: vec![0.0; room],
        right: vec![0; room],
        any_missing: false,
    })
}

/// A [`Sample`] that takes a register of rows at a time. Only [`with_sample`] makes one, so the CPU
/// has AVX2.
///
/// Whole registers are stored, which spoils a few places past a node's end. Each depth has rows of
/// its own, and its nodes that are still to be split are written from left to right, so those
/// places are not in use.
struct WideParts<'a> {
    data: ArrayView2<'a, f32>,
    /// Row numbers, all within `data`: for each depth, as many as `values` has room for.
    rows: Vec<u32>,
    /// The values last loaded, from place 0 on, with a spare register's worth.
    values: Vec<f32>,
    any_missing: bool,
    /// The rows that go right, until it is known where their side starts.
    right: Vec<u32>,
}

impl WideParts<'_> {
    /// Where a node's rows start, which leaves a spare register's worth after them.
    #[inline(always)]
    fn start(&self, depth: u32, part: &Range<usize>) -> usize {
        let room = self.values.len();
        assert!(part.start < part.end && part.end + LANES <= room);
        assert!((depth as usize + 1) * room <= self.rows.len());
        depth as usize * room + part.start
    }

    /// Gives the number of rows that went left. `RIGHT` compares a value with the threshold.
    #[inline(always)]
    fn divide<const RIGHT: i32>(
        &mut self,
        depth: u32,
        part: &Range<usize>,
        threshold: f32,
    ) -> usize {
        let (from, to) = (self.start(depth, part), self.start(depth + 1, part));
        let (rows, aside) = (self.rows.as_mut_ptr(), self.right.as_mut_ptr());
        let (mut left, mut right) = (0, 0);
        // SAFETY: the CPU has AVX2. Every load and store starts within the part's length of its
        // buffer's start, and `start` has checked that a register fits after that.
        unsafe {
            for first in (0..part.len()).step_by(LANES) {
                let numbers = _mm256_loadu_si256(rows.add(from + first).cast());
                let values = _mm256_loadu_ps(self.values.as_ptr().add(first));
                let moves = _mm256_cmp_ps::<RIGHT>(values, _mm256_set1_ps(threshold));
                let moves = _mm256_movemask_ps(moves) as usize;
                let live = (1 << (part.len() - first).min(LANES)) - 1;
                for (lanes, side, count) in
                    [(live & !moves, rows.add(to), &mut left), (live & moves, aside, &mut right)]
                {
                    let order = _mm256_loadu_si256(PACKED[lanes % 256].as_ptr().cast());
                    let packed = _mm256_permutevar8x32_epi32(numbers, order);
                    _mm256_storeu_si256(side.add(*count).cast(), packed);
                    *count += lanes.count_ones() as usize;
                }
            }
            let mut first = 0;
            loop {
                let numbers = _mm256_loadu_si256(aside.add(first).cast());
                _mm256_storeu_si256(rows.add(to + left + first).cast(), numbers);
                first += LANES;
                if first >= right {
                    return left;
                }
            }
        }
    }
}

impl Sample for WideParts<'_> {
    #[inline(always)]
    fn reset(&mut self, rows: &[u32]) {
        assert!(rows.iter().fold(0, |last, &row| row.max(last)) < self.data.nrows() as u32);
        self.rows[..rows.len()].copy_from_slice(rows);
    }

    #[inline(always)]
    fn load(&mut self, depth: u32, part: Range<usize>, feature: usize) -> (f32, f32) {
        let (from, column) = (self.start(depth, &part), self.data.column(feature));
        // SAFETY: the CPU has AVX2, `start` has checked the room, and every row number, spare ones
        // included, is 0 or has been checked by `reset`.
        unsafe {
            let (mut low, mut high) =
                (_mm256_set1_ps(f32::INFINITY), _mm256_set1_ps(f32::NEG_INFINITY));
            let mut missing = _mm256_setzero_ps();
            for first in (0..part.len()).step_by(LANES) {
                let numbers = self.rows.as_ptr().add(from + first);
                let values: [f32; LANES] =
                    std::array::from_fn(|lane| *column.uget(*numbers.add(lane) as usize));
                let values = _mm256_loadu_ps(values.as_ptr());
                _mm256_storeu_ps(self.values.as_mut_ptr().add(first), values);
                // Spare lanes become NaN, which these comparisons pass over.
                let last = _mm256_set1_epi32((part.len() - first - 1).min(LANES) as i32);
                let spare = _mm256_cmpgt_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), last);
                let live = _mm256_or_ps(values, _mm256_castsi256_ps(spare));
                low = _mm256_min_ps(live, low);
                high = _mm256_max_ps(live, high);
                missing = _mm256_or_ps(missing, _mm256_cmp_ps::<_CMP_UNORD_Q>(values, values));
            }
            self.any_missing = _mm256_movemask_ps(missing) != 0;
            let low = _mm_min_ps(_mm256_castps256_ps128(low), _mm256_extractf128_ps::<1>(low));
            let high = _mm_max_ps(_mm256_castps256_ps128(high), _mm256_extractf128_ps::<1>(high));
            let low = _mm_min_ps(low, _mm_movehl_ps(low, low));
            let high = _mm_max_ps(high, _mm_movehl_ps(high, high));
            let low = _mm_min_ss(low, _mm_movehdup_ps(low));
            let high = _mm_max_ss(high, _mm_movehdup_ps(high));
            (_mm_cvtss_f32(low), _mm_cvtss_f32(high))
        }
    }

    #[inline(always)]
    fn partition(&mut self, depth: u32, part: Range<usize>, threshold: f32) -> (usize, bool) {
        let mut left = self.divide::<_CMP_GT_OQ>(depth, &part, threshold);
        let missing = match self.any_missing {
            true => self.values[..part.len()].iter().filter(|value| value.is_nan()).count(),
            false => 0,
        };
        let missing_right = part.len() - left > left - missing;
        if missing > 0 && missing_right {
            left = self.divide::<_CMP_NLE_UQ>(depth, &part, threshold);
        }
        (part.start + left, missing_right)
    }
}
