//! A forest as it is saved: its blocks without their padding, checked when they are read back.

use serde::{Deserialize, Serialize, Serializer};

use super::block::{Block, EXITS, Split, layers, set_bits};
use super::params::MAX_FEATURES;
use super::{Error, Forest, Params};

#[derive(Serialize, Deserialize)]
pub(super) struct Stored {
    pub trees: usize,
    pub samples: usize,
    pub features: usize,
    pub blocks: Vec<StoredBlock>,
    /// The feature and threshold of each split, block by block.
    pub splits: Vec<(u16, f32)>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredBlock {
    pub split_nodes: u16,
    pub missing_right: u16,
    pub first_child: u32,
    pub exits: [u16; EXITS],
}

impl Serialize for Forest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut splits = Vec::with_capacity(self.blocks.len() * EXITS / 2);
        let store = |block: &Block| {
            let split_nodes = block.split_nodes();
            splits.extend(set_bits(split_nodes).map(|n| (block.features[n], block.threshold(n))));
            StoredBlock {
                split_nodes,
                missing_right: block.missing_right(),
                first_child: block.first_child(),
                exits: block.exits,
            }
        };
        let blocks = self.blocks.iter().map(store).collect();
        let Self { trees, samples, features, .. } = *self;
        Stored { trees, samples, features, blocks, splits }.serialize(serializer)
    }
}

impl TryFrom<Stored> for Forest {
    type Error = Error;

    fn try_from(stored: Stored) -> Result<Self, Error> {
        let Stored { trees, samples, features, .. } = stored;
        Params::new(trees, samples, 0)?;
        if !(1..=MAX_FEATURES).contains(&features) {
            return Err(Error::Features(features));
        }
        let blocks = unpack(&stored).filter(|blocks| are_trees(blocks, trees, layers(samples)));
        Ok(Self::from_blocks(blocks.ok_or(Error::Damaged)?, trees, samples, features))
    }
}

fn unpack(stored: &Stored) -> Option<Vec<Block>> {
    let mut splits = stored.splits.iter();
    let mut blocks = Vec::with_capacity(stored.blocks.len());
    for packed in &stored.blocks {
        let mut block = Block { exits: packed.exits, ..Block::EMPTY };
        block.set_first_child(packed.first_child);
        let nodes = packed.split_nodes;
        for node in set_bits(nodes) {
            let &(feature, threshold) = splits.next()?;
            let is_reachable = node == 1 || (node > 1 && nodes >> (node / 2) & 1 == 1);
            if !is_reachable || usize::from(feature) >= stored.features || !threshold.is_finite() {
                return None;
            }
            let missing_right = packed.missing_right >> node & 1 == 1;
            block.set_split(node, Split { feature, threshold, missing_right });
        }
        blocks.push(block);
    }
    splits.next().is_none().then_some(blocks)
}

/// Whether each block below the top ones is the child of exactly one earlier block, and no tree
/// has more than `layers` layers of blocks.
fn are_trees(blocks: &[Block], trees: usize, layers: u32) -> bool {
    let mut layer_of: Vec<_> =
        (0..blocks.len()).map(|index| (index < trees).then_some(1)).collect();
    for (index, block) in blocks.iter().enumerate() {
        let Some(layer) = layer_of[index] else { return false };
        for child in block.exits.iter().filter_map(|&exit| block.child(exit)) {
            match layer_of.get_mut(child) {
                Some(place @ None) if layer < layers => *place = Some(layer + 1),
                _ => return false,
            }
        }
    }
    trees <= blocks.len()
}
