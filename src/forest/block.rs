//! How a tree lies in memory: four levels to a block of two cache lines.
//!
//! A service scores thousands of forests in turn, so it waits for memory and not for arithmetic.
//! A path through a tree of 256 samples touches two blocks, and both can be fetched ahead.

/// The levels of a tree that one block holds.
pub(super) const LEVELS: u32 = 4;
/// The ways out of a block. Its nodes are numbered from 1 to `EXITS - 1`, with the children of
/// node n at 2n and 2n + 1; number `EXITS + e` is exit e.
pub(super) const EXITS: usize = 1 << LEVELS;
/// Path lengths are whole multiples of 1/1024, so that sums do not depend on their order and every
/// kernel gives the same bits.
pub(super) const LENGTH_UNIT: f32 = 1024.0;
/// An exit from here upwards names a child block; a lower one is the path length of a leaf.
pub(super) const CHILD: u16 = 0u16.wrapping_sub(EXITS as u16);

/// Four levels of one tree. A row goes right where its value exceeds the threshold. Below a leaf
/// the thresholds are infinite, which leads every row to the leftmost exit under that leaf.
#[derive(Debug, Clone, PartialEq)]
#[repr(C, align(128))]
pub(super) struct Block {
    /// The bits of each node's threshold. There is no node 0: that place holds the index of the
    /// first child block, which the others follow.
    pub thresholds: [u32; EXITS],
    /// Each node's feature. Place 0 has a bit for each node, set if a missing value goes right.
    pub features: [u16; EXITS],
    pub exits: [u16; EXITS],
}

impl Block {
    pub const EMPTY: Self = Self {
        thresholds: [f32::INFINITY.to_bits(); EXITS],
        features: [0; EXITS],
        exits: [0; EXITS],
    };

    pub fn threshold(&self, node: usize) -> f32 {
        f32::from_bits(self.thresholds[node])
    }

    pub fn first_child(&self) -> u32 {
        self.thresholds[0]
    }

    pub fn set_first_child(&mut self, index: u32) {
        self.thresholds[0] = index;
    }

    pub fn missing_right(&self) -> u16 {
        self.features[0]
    }

    /// The index of the block that an exit's value names, unless it is a leaf.
    pub fn child(&self, exit: u16) -> Option<usize> {
        exit.checked_sub(CHILD).map(|nth| self.first_child() as usize + usize::from(nth))
    }

    /// A bit for each node that is a split.
    pub fn split_nodes(&self) -> u16 {
        let is_split = |node| u16::from(self.thresholds[node] != f32::INFINITY.to_bits());
        (0..EXITS).fold(0, |nodes, node| nodes | is_split(node) << node) & !1
    }

    pub fn split(&self, node: usize) -> Split {
        Split {
            feature: self.features[node],
            threshold: self.threshold(node),
            missing_right: self.missing_right() >> node & 1 == 1,
        }
    }

    pub fn set_split(&mut self, node: usize, split: Split) {
        self.thresholds[node] = split.threshold.to_bits();
        self.features[node] = split.feature;
        self.features[0] |= u16::from(split.missing_right) << node;
    }
}

/// One cut of one feature.
#[derive(Debug, Clone, Copy)]
pub(super) struct Split {
    pub feature: u16,
    pub threshold: f32,
    /// Whether most training rows went right, as a missing value then does.
    pub missing_right: bool,
}

impl Split {
    pub fn goes_right(self, value: f32) -> bool {
        (value > self.threshold) | (value.is_nan() & self.missing_right)
    }
}

/// The most blocks on a path through a tree of `samples` samples.
pub(super) fn layers(samples: usize) -> u32 {
    super::height_limit(samples).div_ceil(LEVELS)
}

/// The exit that a row takes if it keeps left from `node` on.
pub(super) fn leftmost_exit(node: usize) -> usize {
    (node << (LEVELS - node.ilog2())) - EXITS
}

/// The numbers of the bits that are set, lowest first.
pub(super) fn set_bits(mut bits: u16) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}

/// A place in a tree, for code that walks it one node at a time.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    blocks: &'a [Block],
    block: &'a Block,
    node: usize,
}

/// What a [`Cursor`] points at.
pub(super) enum Node<'a> {
    /// The whole path's length, in [`LENGTH_UNIT`]s.
    Leaf(u16),
    /// A split, with its left and right child.
    Split(Split, [Cursor<'a>; 2]),
}

impl<'a> Cursor<'a> {
    pub fn root(blocks: &'a [Block], tree: usize) -> Self {
        Self { blocks, block: &blocks[tree], node: 1 }
    }

    #[inline]
    pub fn node(mut self) -> Node<'a> {
        while self.node >= EXITS || self.block.threshold(self.node) == f32::INFINITY {
            let exit = self.block.exits[leftmost_exit(self.node)];
            match self.block.child(exit) {
                Some(child) => self = Self::root(self.blocks, child),
                None => return Node::Leaf(exit),
            }
        }
        let children = [0, 1].map(|side| Self { node: 2 * self.node + side, ..self });
        Node::Split(self.block.split(self.node), children)
    }
}
