//! One row through all trees, with the next blocks fetched while the others are resolved.

use std::hint::select_unpredictable;

use crate::forest::Forest;
use crate::forest::block::{Block, CHILD, EXITS, LEVELS, layers};

/// Trees walked together. Their blocks, 128 bytes each, fit any first-level cache.
const GROUP: usize = 128;
/// Blocks that are stepped through side by side, since each step waits for the one before it.
const ABREAST: usize = 4;

/// The sum of the row's path lengths.
///
/// # Safety
/// `row` must have a value for each of the forest's features.
#[inline(always)]
pub(super) unsafe fn total(forest: &Forest, row: &[f32]) -> u32 {
    // SAFETY: the forest's features are below `forest.features`, the length of `row`.
    let value = |feature: u16| unsafe { *row.get_unchecked(usize::from(feature)) };
    if has_missing(row) {
        walk(forest, |blocks| {
            step_through(blocks, |block, node| {
                block.split(node).goes_right(value(block.features[node]))
            })
        })
    } else {
        walk(forest, |blocks| {
            step_through(blocks, |block, node| value(block.features[node]) > block.threshold(node))
        })
    }
}

#[inline(always)]
pub(super) fn has_missing(values: &[f32]) -> bool {
    values.iter().fold(false, |any, value| any | value.is_nan())
}

#[inline(always)]
fn step_through(
    blocks: [&Block; ABREAST],
    goes_right: impl Fn(&Block, usize) -> bool,
) -> [usize; ABREAST] {
    let mut nodes = [1; ABREAST];
    for _ in 0..LEVELS {
        for (node, block) in nodes.iter_mut().zip(blocks) {
            *node = 2 * *node + usize::from(goes_right(block, *node));
        }
    }
    nodes.map(|node| node - EXITS)
}

/// The exit of each block. Unlike an array's `map`, this is always inlined into a kernel.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(super) fn each(
    blocks: [&Block; ABREAST],
    exit_of: impl Fn(&Block) -> usize,
) -> [usize; ABREAST] {
    let mut exits = [0; ABREAST];
    for (exit, block) in exits.iter_mut().zip(blocks) {
        *exit = exit_of(block);
    }
    exits
}

/// Sums the leaves that `exits_of` leads to, going down one layer of blocks at a time.
#[inline(always)]
pub(super) fn walk(
    forest: &Forest,
    exits_of: impl Fn([&Block; ABREAST]) -> [usize; ABREAST],
) -> u32 {
    // A tree that has reached its leaf rests here and adds nothing. Whether an exit is a leaf is as
    // good as random, so this is quicker than a branch, or than taking the tree off the list.
    static FINISHED: Block = Block::EMPTY;
    let blocks = &*forest.blocks;
    let mut total = 0;
    for tops in blocks[..forest.trees].chunks(GROUP) {
        let mut places = [&FINISHED; GROUP];
        for (place, top) in places.iter_mut().zip(tops) {
            prefetch(top);
            *place = top;
        }
        let places = &mut places.as_chunks_mut::<ABREAST>().0[..tops.len().div_ceil(ABREAST)];
        for _ in 1..layers(forest.samples) {
            for abreast in places.iter_mut() {
                let exits = exits_of(*abreast);
                for (place, exit) in abreast.iter_mut().zip(exits) {
                    let exit = place.exits[exit % EXITS];
                    let is_child = exit >= CHILD;
                    let index = place.first_child() as usize + usize::from(exit) % EXITS;
                    let child = blocks.as_ptr().wrapping_add(index);
                    // SAFETY: a forest's children exist.
                    *place = unsafe { &*select_unpredictable(is_child, child, &FINISHED) };
                    prefetch(place);
                    total += select_unpredictable(is_child, 0, u32::from(exit));
                }
            }
        }
        for &mut abreast in places {
            for (place, exit) in abreast.into_iter().zip(exits_of(abreast)) {
                total += u32::from(place.exits[exit % EXITS]);
            }
        }
    }
    total
}

/// Starts to load both cache lines of a block.
#[inline(always)]
fn prefetch(block: &Block) {
    for line in [block.thresholds.as_ptr().cast::<i8>(), block.features.as_ptr().cast()] {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch is a hint, which reads nothing and never faults.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(line);
        }
        #[cfg(target_arch = "aarch64")]
        // SAFETY: as above.
        unsafe {
            std::arch::asm!("prfm pldl1keep, [{}]", in(reg) line, options(nostack, readonly, preserves_flags));
        }
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        let _ = line;
    }
}
