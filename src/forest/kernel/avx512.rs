//! The kernel for x86 CPUs with AVX-512.

use std::arch::x86_64::*;
use std::ops::Range;

use ndarray::ArrayView2;

use super::row;
use super::sample::{Parts, Sample, SampleJob};
use super::tile::Plan;
use crate::forest::Forest;
use crate::forest::block::{Block, EXITS, LEVELS};

/// The 32-bit values in one register.
const LANES: usize = 16;

/// For each exit of a block, a bit for each node on its path, and for each at which it turns right.
const PATHS: [[u32; EXITS]; 2] = {
    let (mut nodes, mut turns) = ([0; EXITS], [0; EXITS]);
    let mut step = 0;
    while step < EXITS * LEVELS as usize {
        let exit = step % EXITS;
        let child = (EXITS + exit) >> (step / EXITS);
        nodes[exit] |= 1 << (child / 2);
        turns[exit] |= (child as u32 & 1) << (child / 2);
        step += 1;
    }
    [nodes, turns]
};

pub(super) fn is_available() -> bool {
    is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512vl")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("lzcnt")
        && is_x86_feature_detected!("popcnt")
}

#[target_feature(enable = "avx512f,avx512bw,avx512vl,bmi1,bmi2,lzcnt,popcnt")]
pub(super) fn tile_totals(plan: &Plan, rows: ArrayView2<f32>) -> Vec<u32> {
    plan.totals::<128>(rows)
}

/// The sum of the row's path lengths. A row of up to 64 values stays in registers, and a permute
/// deals them out to a block's nodes. Wider rows are walked, since gathers are slower than that.
///
/// # Safety
/// `row` must have a value for each of the forest's features.
#[target_feature(enable = "avx512f,avx512bw,avx512vl,bmi1,bmi2,lzcnt,popcnt")]
pub(super) unsafe fn row_total(forest: &Forest, row: &[f32]) -> u32 {
    let register = |nth: usize| {
        let rest = row.get(nth * LANES..).unwrap_or_default();
        // SAFETY: the mask covers only lanes within `rest`.
        unsafe { _mm512_maskz_loadu_ps(first_lanes(rest.len()), rest.as_ptr()) }
    };
    match row.len().div_ceil(LANES) {
        ..=2 => {
            let (a, b) = (register(0), register(1));
            walk(forest, row, |features| _mm512_permutex2var_ps(a, features, b))
        }
        3 | 4 => {
            let (a, b, c, d) = (register(0), register(1), register(2), register(3));
            walk(forest, row, |features| {
                let upper = _mm512_test_epi32_mask(features, _mm512_set1_epi32(2 * LANES as i32));
                let lower = _mm512_permutex2var_ps(a, features, b);
                _mm512_mask_blend_ps(upper, lower, _mm512_permutex2var_ps(c, features, d))
            })
        }
        // SAFETY: the caller vouches for the row's length.
        _ => unsafe { row::total(forest, row) },
    }
}

#[inline]
#[target_feature(enable = "avx512f,avx512bw,avx512vl,bmi1,bmi2,lzcnt,popcnt")]
fn walk(forest: &Forest, row: &[f32], values_of: impl Fn(__m512i) -> __m512) -> u32 {
    // SAFETY: the array is as large as the register.
    let load = |words: &[u32; EXITS]| unsafe { _mm512_loadu_epi32(words.as_ptr().cast()) };
    let compare = |block: &Block| {
        // SAFETY: as above.
        let features = unsafe { _mm256_loadu_epi16(block.features.as_ptr().cast()) };
        let values = values_of(_mm512_cvtepu16_epi32(features));
        let thresholds = _mm512_castsi512_ps(load(&block.thresholds));
        (values, _mm512_cmp_ps_mask::<_CMP_GT_OQ>(values, thresholds))
    };
    // Exactly one exit has a path whose turns all agree with the nodes' outcomes.
    let exit_of = |right: u16| {
        let turns = _mm512_and_si512(_mm512_set1_epi32(right.into()), load(&PATHS[0]));
        u32::from(_mm512_cmpeq_epi32_mask(turns, load(&PATHS[1]))).trailing_zeros() as usize
    };
    if row::has_missing(row) {
        let exit_with_gaps = |block: &Block| {
            let (values, right) = compare(block);
            let gaps =
                _mm512_mask_cmp_ps_mask::<_CMP_UNORD_Q>(block.missing_right(), values, values);
            exit_of(right | gaps)
        };
        row::walk(forest, |blocks| row::each(blocks, exit_with_gaps))
    } else {
        row::walk(forest, |blocks| row::each(blocks, |block| exit_of(compare(block).1)))
    }
}

#[inline(always)]
fn first_lanes(count: usize) -> u16 {
    ((1u32 << count.min(LANES)) - 1) as u16
}

#[target_feature(enable = "avx512f,avx512bw,avx512vl,bmi1,bmi2,lzcnt,popcnt")]
pub(super) fn with_sample<J: SampleJob>(
    rows: ArrayView2<f32>,
    samples: usize,
    job: J,
) -> J::Output {
    job.run(WideParts(Parts::new(rows, samples)))
}

/// A [`Sample`] that partitions a register of rows at a time. Only [`with_sample`] makes one, so
/// the CPU has AVX-512.
struct WideParts<'a>(Parts<'a>);

impl Sample for WideParts<'_> {
    #[inline(always)]
    fn reset(&mut self, rows: &[u32]) {
        self.0.reset(rows);
    }

    #[inline(always)]
    fn load(&mut self, depth: u32, part: Range<usize>, feature: usize) -> (f32, f32) {
        self.0.load(depth, part, feature)
    }

    #[inline(always)]
    fn partition(&mut self, depth: u32, part: Range<usize>, threshold: f32) -> (usize, bool) {
        let (from, to, values) = self.0.buffers(depth);
        let (from, to, values) =
            (&from[part.clone()], &mut to[part.clone()], &values[..part.len()]);
        let (mut left, mut right, mut missing) = (0, to.len(), 0);
        for (rows, values) in from.chunks(LANES).zip(values.chunks(LANES)) {
            // SAFETY: the CPU has AVX-512. The loads are masked to the chunks, and the stores to
            // the gap from `left` to `right`, which holds a place for each row that remains.
            unsafe {
                let live = first_lanes(rows.len());
                let rows = _mm512_maskz_loadu_epi32(live, rows.as_ptr().cast());
                let values = _mm512_maskz_loadu_ps(live, values.as_ptr());
                let moves =
                    _mm512_mask_cmp_ps_mask::<_CMP_GT_OQ>(live, values, _mm512_set1_ps(threshold));
                missing |= _mm512_cmp_ps_mask::<_CMP_UNORD_Q>(values, values);
                let mut store = |at: usize, lanes: u16| {
                    let count = first_lanes(lanes.count_ones() as usize);
                    let packed = _mm512_maskz_compress_epi32(lanes, rows);
                    _mm512_mask_storeu_epi32(to.as_mut_ptr().add(at).cast(), count, packed);
                };
                right -= moves.count_ones() as usize;
                store(right, moves);
                store(left, live & !moves);
                left += (live & !moves).count_ones() as usize;
            }
        }
        if missing != 0 {
            return self.0.partition(depth, part, threshold);
        }
        (part.start + left, part.len() - left > left)
    }
}
