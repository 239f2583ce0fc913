//! Where a call's temporaries lie in the one block of memory that it takes, and in which order its steps run.
//!
//! The tree is run depth first. A temporary then lies at the other end of the block from its parts, so each end is a
//! stack, no gap is ever left, and the block is as large as the temporaries that live at once.

use smallvec::SmallVec;

use super::tree::Tree;

/// The alignment of a GPU's allocations, which its widest loads like.
const ALIGNMENT: f64 = 256.0;
/// Enough for any dtype. Temporaries that are all tiny get this, so that padding does not outweigh them.
const LEAST_ALIGNMENT: f64 = 16.0;

pub struct Arena<'a> {
    tree: &'a Tree,
    /// The bytes that each node takes: none for the inputs and the output.
    held: Vec<f64>,
    /// The most bytes that live at once while each node is made.
    peak: Vec<f64>,
}

impl<'a> Arena<'a> {
    pub fn new(tree: &'a Tree, extents: &[usize]) -> Self {
        let mut held = vec![0.0; tree.nodes.len()];
        tree.temporaries().for_each(|node| held[node] = tree.bytes(node, extents));
        let alignment = if held.iter().any(|&bytes| bytes > 16.0 * ALIGNMENT) { ALIGNMENT } else { LEAST_ALIGNMENT };
        held.iter_mut().for_each(|bytes| *bytes = (*bytes / alignment).ceil() * alignment);

        let mut arena = Self { tree, held, peak: vec![0.0; tree.nodes.len()] };
        for node in tree.inputs..tree.nodes.len() {
            let (mut live, mut peak) = (0.0, 0f64);
            for part in arena.parts_in_order(node) {
                peak = peak.max(live + arena.peak[part]);
                live += arena.held[part];
            }
            arena.peak[node] = peak.max(live + arena.held[node]);
        }
        arena
    }

    pub fn bytes(&self) -> f64 {
        self.peak[self.tree.root()]
    }

    /// The part that needs the most room beyond what it leaves behind is made first.
    fn parts_in_order(&self, node: usize) -> SmallVec<[usize; 2]> {
        let passing = |part: usize| self.peak[part] - self.held[part];
        let mut parts = self.tree.nodes[node].parts.clone();
        parts.sort_by(|&a, &b| passing(b).total_cmp(&passing(a)));
        parts
    }

    /// The nodes that steps write, in the order of the steps, each with its offset in bytes. The block's size must be
    /// below 2⁵³, where sums of floats are exact.
    pub fn places(&self) -> Vec<(usize, usize)> {
        // Each node before its parts, and the later part first: the steps backwards.
        let (mut backwards, mut pending) = (Vec::new(), vec![(self.tree.root(), 0)]);
        while let Some((node, end)) = pending.pop() {
            backwards.push((node, end));
            let made = self.parts_in_order(node).into_iter().filter(|&part| part >= self.tree.inputs);
            pending.extend(made.map(|part| (part, 1 - end)));
        }
        let mut stacks = [0.0; 2];
        let place = |(node, end): (usize, usize)| {
            let offset = if end == 0 { stacks[0] } else { self.bytes() - stacks[1] - self.held[node] };
            stacks[end] += self.held[node];
            stacks[1 - end] -= self.tree.nodes[node].parts.iter().map(|&part| self.held[part]).sum::<f64>();
            (node, offset as usize)
        };
        backwards.into_iter().rev().map(place).collect()
    }
}
