//! How a block's threads share a tile, as `share.cuh` does it, and what they ask of shared memory.

use anystride_core::Operand;

use super::image::{Image, alignment};
use super::shape::{AXES, INNER_BATCH, K, M, N, OUTER_BATCH, OUTER_K, PerAxis, Tile};
use crate::gpu::{VECTOR, WARP};
use crate::plan::banks;

/// The threads along k, n and m of a warp on the tensor cores.
const TENSOR_LANES: PerAxis = [4, 4, 8, 1, 1, 1];

/// A tile and its division among workers: warps on the tensor cores, or else threads.
#[derive(Clone, Copy, Debug)]
pub struct Work {
    pub tile: Tile,
    pub tensor: bool,
    /// The extents of one share. Only those of m and n exceed 1.
    pub share: PerAxis,
    pub threads: usize,
    /// The shares that a worker takes.
    pub rounds: usize,
    /// The adjacent indices that a thread takes.
    pub runs: PerAxis,
    /// Whether neighbouring workers take different products, and not parts of one.
    pub batch_first: bool,
}

/// A warp's accesses to one image, in one round.
#[derive(Clone, Copy, Debug, Default)]
pub struct SharedAccess {
    /// The elements in each.
    pub vector: usize,
    pub instructions: usize,
    /// The cycles of shared memory that they take in all.
    pub cycles: usize,
}

impl Work {
    /// The shares along an axis.
    pub fn shares(&self, axis: usize) -> usize {
        self.tile.extents[axis].div_ceil(self.share[axis])
    }

    /// The shares of the whole tile.
    pub fn all_shares(&self) -> usize {
        (N..=OUTER_BATCH).map(|axis| self.shares(axis)).product()
    }

    /// The threads of a worker.
    pub fn worker(&self) -> usize {
        if self.tensor { WARP } else { 1 }
    }

    /// The indices that a thread has along k, n or m.
    pub fn held(&self, axis: usize) -> usize {
        match (axis, self.tensor) {
            (K, _) => self.used(K),
            (_, true) => self.share[axis] / TENSOR_LANES[axis],
            (_, false) => self.share[axis],
        }
    }

    /// Those of them that lie within the tile for some thread.
    fn used(&self, axis: usize) -> usize {
        let extent = if axis == K { self.tile.extents[K] } else { self.share[axis].min(self.tile.extents[axis]) };
        let (run, lanes) = (self.runs[axis], if self.tensor { TENSOR_LANES[axis] } else { 1 });
        extent / (run * lanes) * run + (extent % (run * lanes)).min(run)
    }

    /// The greatest index that a thread reads of an input, beyond the tile's edge or not.
    pub fn reach(&self, image: &Image) -> PerAxis {
        let mut reach: PerAxis = std::array::from_fn(|axis| self.shares(axis) * self.share[axis] - 1);
        if self.tensor && image.strides[K] == 1 {
            reach[K] = self.tile.extents[K].next_multiple_of(TENSOR_LANES[K] * self.runs[K]) - 1;
        }
        reach
    }

    /// The first index of each thread of the first warp, in an operand.
    pub fn corners(&self, operand: Operand) -> [PerAxis; WARP] {
        let [_, across, down, inner, outer, _] = std::array::from_fn(|axis| self.shares(axis));
        let [run_k, run_n, run_m, ..] = self.runs;
        std::array::from_fn(|lane| {
            if self.tensor {
                let column = if operand == Operand::B { lane / 8 * run_n + lane / 4 % 2 } else { lane % 4 * run_n };
                return [lane % 4 * run_k, column, lane / 4 * run_m, 0, 0, 0];
            }
            let (product, within) = if self.batch_first {
                (lane % (inner * outer), lane / (inner * outer))
            } else {
                (lane / (across * down), lane % (across * down))
            };
            [0, within % across * run_n, within / across % down * run_m, product % inner, product / inner % outer, 0]
        })
    }

    /// The accesses to an operand's image. Without `corners` they are taken to be free of conflicts.
    pub fn access(&self, operand: Operand, image: &Image, corners: Option<&[PerAxis; WARP]>) -> SharedAccess {
        if image.width == 0 {
            return SharedAccess::default();
        }
        let (vector, instructions) = match operand {
            Operand::A => self.loads(image, M),
            Operand::B => self.loads(image, N),
            Operand::Addend => (1, self.used(M) * self.used(N)),
            Operand::Out => {
                let vector = self.vector_along(image, N).min(alignment([self.tile.extents[N]]));
                (vector, self.used(M) * self.used(N).div_ceil(vector))
            }
        };
        let bytes = vector * image.width;
        let each = match corners {
            Some(corners) => banks::cycles(&corners.map(|corner| image.place(corner)), bytes),
            None => bytes.div_ceil(if self.tensor || operand == Operand::Out { 4 } else { 6 }),
        };
        SharedAccess { vector, instructions, cycles: instructions * each }
    }

    /// The longest vector that lies within a thread's run along an axis, and is aligned at every index of the others.
    fn vector_along(&self, image: &Image, axis: usize) -> usize {
        let others = (0..AXES).filter(|&other| other != axis).map(|other| image.strides[other]);
        let limits = [self.runs[axis], image.alignment / image.width, usize::from(image.strides[axis] != 1)];
        alignment(others.chain(limits))
    }

    /// The vector and the number of the loads of an input whose other axis than k is `side`.
    fn loads(&self, image: &Image, side: usize) -> (usize, usize) {
        let (depth, lines) = (self.used(K), self.used(side));
        let outer = self.tile.extents[OUTER_K];
        let vector_of = |length: usize| if length * image.width < 4 { 1 } else { length };
        if self.tensor {
            let vector = vector_of(self.vector_along(image, K));
            return (vector, outer * depth.div_ceil(vector) * if side == N { self.held(N) / 2 } else { lines });
        }
        // A thread's vectors need only its first element aligned, so they may span several rows.
        let (run, split) = (self.runs[side], self.shares(side) > 1);
        let adjacent = match (image.strides[K], image.strides[side]) {
            (1, pitch) if pitch == depth => depth * run,
            (1, _) => depth,
            (pitch, 1) if pitch == run => depth * run,
            (_, 1) => run,
            _ => 1,
        };
        let steps = [if split { run * image.strides[side] } else { 0 }, image.alignment / image.width];
        let limits = image.strides[INNER_BATCH..].iter().copied().chain([adjacent.next_power_of_two().min(VECTOR)]);
        let vector = vector_of(alignment(steps.into_iter().chain(limits)));
        (vector, outer * (depth * lines).div_ceil(adjacent) * adjacent.div_ceil(vector))
    }
}
