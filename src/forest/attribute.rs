//! Which features isolate a row.

use super::Forest;
use super::block::{Cursor, Node};

/// No tree is deeper: see `MAX_SAMPLES`.
const MAX_HEIGHT: usize = 24;

impl Forest {
    /// Writes each feature's share in isolating `row` to `shares`. Allocates nothing.
    ///
    /// A feature's part is how much longer the row's paths would be if its value were missing.
    /// The shares sum to 1, or are all 0 if no value makes the row stand out.
    ///
    /// # Panics
    /// If `row` or `shares` does not have [`features`](Self::features) values.
    pub fn attribute(&self, row: &[f32], shares: &mut [f32]) {
        assert_eq!(row.len(), self.features, "a row needs one value for each feature");
        assert_eq!(shares.len(), self.features, "there is one share for each feature");
        shares.fill(0.0);
        for tree in 0..self.trees {
            credit(Cursor::root(&self.blocks, tree), row, shares);
        }
        shares.iter_mut().for_each(|share| *share = share.max(0.0));
        let total: f32 = shares.iter().sum();
        if total > 0.0 {
            shares.iter_mut().for_each(|share| *share /= total);
        }
    }
}

/// Adds one tree's parts. Without a feature, the row's path first differs where that feature
/// sends it away from the majority, so only those detours are walked.
fn credit(mut at: Cursor, row: &[f32], parts: &mut [f32]) {
    let mut detours = [0; MAX_HEIGHT];
    let mut count = 0;
    let length = loop {
        let (split, children) = match at.node() {
            Node::Leaf(length) => break length,
            Node::Split(split, children) => (split, children),
        };
        let feature = usize::from(split.feature);
        let right = split.goes_right(row[feature]);
        if right != split.missing_right
            && count < MAX_HEIGHT
            && !detours[..count].contains(&feature)
        {
            parts[feature] += f32::from(length_without(at, row, feature));
            detours[count] = feature;
            count += 1;
        }
        at = children[usize::from(right)];
    };
    for &feature in &detours[..count] {
        parts[feature] -= f32::from(length);
    }
}

fn length_without(mut at: Cursor, row: &[f32], hidden: usize) -> u16 {
    loop {
        match at.node() {
            Node::Leaf(length) => return length,
            Node::Split(split, children) => {
                let feature = usize::from(split.feature);
                let value = if feature == hidden { f32::NAN } else { row[feature] };
                at = children[usize::from(split.goes_right(value))];
            }
        }
    }
}
