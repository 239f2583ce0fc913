//! How the warps of `reduce_staged.cu` share a tile.

use anystride_core::{Formula, Storage};

use crate::tuning::reduce as tuning;

/// A block's warps. Pairs are for m and n, and so for `a` and `b`.
#[derive(Clone, Copy)]
pub struct Warps {
    /// Whether they use the tensor cores.
    pub tensor: bool,
    /// The rows and columns of each.
    pub each: [usize; 2],
    /// How many there are along m and n.
    pub across: [usize; 2],
    /// How many there are along k.
    pub deep: usize,
    /// The steps of k that one takes at a time.
    pub step: usize,
}

impl Warps {
    /// Warps for a tile of up to these rows and columns, of which each takes multiples of `granules`.
    pub fn new(formula: &Formula, tensor: bool, wanted: [usize; 2], granules: [usize; 2]) -> Self {
        // The sums of a warp take up to 64 registers.
        let most = match (tensor, formula.accumulator().bytes()) {
            (true, _) => [32, 32],
            (false, 4) => [8, 8],
            (false, 8) => [4, 8],
            (false, _) => [4, 4],
        };
        let needed = |side: usize| wanted[side].div_ceil(most[side]).next_power_of_two();
        let along_n = needed(1).min(4);
        let across = [needed(0).min(tuning::STAGED_WARPS / along_n), along_n];
        let each =
            [0, 1].map(|side| wanted[side].div_ceil(across[side]).next_multiple_of(granules[side]).min(most[side]));
        let deep = tuning::LEAST_WARPS.div_ceil(across[0] * across[1]);
        Self { tensor, each, across, deep, step: if tensor { 32 / formula.input().bytes() } else { 32 } }
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.across[0] * self.across[1] * self.deep
    }

    /// The rows and columns of the tile.
    pub fn tile(&self) -> [usize; 2] {
        [0, 1].map(|side| self.each[side] * self.across[side])
    }

    /// The row and the step of k at which a lane starts to read, if each read takes this many elements.
    pub fn first_read(&self, lane: usize, read: usize) -> (usize, usize) {
        if self.tensor { (lane / 4, lane % 4 * read) } else { (0, lane) }
    }

    /// The reads of one operand that a warp makes in one step.
    pub fn reads(&self, side: usize, read: usize) -> usize {
        self.each[side] * self.step / (32 * read)
    }
}
