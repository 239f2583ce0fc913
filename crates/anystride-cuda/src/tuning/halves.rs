//! The shapes and the cost model of f32 as two halves.

use super::tiled::PipelineShape;

/// Three sets of sums fill the registers at 128 columns. Narrower tiles fit small outputs to the GPU better.
pub const SHAPES: &[PipelineShape] = &[
    PipelineShape { tile: [128, 128], resident: 1, efficiency: 0.88 },
    PipelineShape { tile: [128, 96], resident: 1, efficiency: 0.85 },
    PipelineShape { tile: [128, 64], resident: 1, efficiency: 0.66 },
];

/// The same where an input is halved on the way.
pub const STREAMED_SHAPES: &[PipelineShape] = &[
    PipelineShape { tile: [128, 128], resident: 1, efficiency: 0.68 },
    PipelineShape { tile: [128, 96], resident: 1, efficiency: 0.58 },
    PipelineShape { tile: [128, 64], resident: 1, efficiency: 0.4 },
];

/// The cycles that halving a step of its rows takes, however few the columns.
pub const LEAST_STREAMED_STEP: f64 = 1900.0;

/// The microseconds that its first step and its longer epilogue add.
pub const STREAMED_TIME: f64 = 4.0;

/// The share of the shorter of computing and moving that its three stages do not hide behind the longer.
pub const STREAMED_UNHIDDEN: f64 = 0.21;

/// A shorter plain sum is more accurate than the halves' 22 bits.
pub const LEAST_TERMS: usize = 128;

/// A shorter part of split-K costs more to guard and store than it saves.
pub const LEAST_PART_TERMS: usize = 512;

/// The most waves of blocks that split-K fills. Beyond the first, they only shorten lines for a cluster to hold.
pub const MOST_WAVES: usize = 3;

/// How many slices of 16 terms the tensor cores add up before an ordinary add. Longer bursts are faster and more
/// biased; a plain sum's error grows with k, and a burst's must stay under it.
pub fn burst(k: usize) -> usize {
    if k < 512 { 2 } else { 4 }
}

/// The lines that a block takes where it holds them. More are read in longer runs across k, and fewer can be longer.
pub fn held_lines(k: usize) -> usize {
    if k <= 512 { 32 } else { 16 }
}

/// The most tiles that it holds. More would leave a multiprocessor one block, which cannot read while it writes.
pub const MOST_HELD: usize = 4;

/// The lines that a block takes where they are too long to hold.
pub const SURVEYED_LINES: usize = 64;

/// The blocks for each multiprocessor that such an input's strips should give: more even out the load.
pub const STRIPS_A_PROCESSOR: usize = 16;

/// The most chunks of such a line, whose surveys every block of the second pass joins.
pub const MOST_CHUNKS: usize = 32;

/// The terms that lines of halves are padded to a multiple of: whole cache lines where that costs little.
pub fn pitch_multiple(k: usize) -> usize {
    if k >= 1024 { 64 } else { 16 }
}

/// Up to this many untrusted sums of a tile are faster one by one than by multiplying the tile.
pub const SINGLY: usize = 64;

/// The cycles for guarding and unscaling one sum.
pub const GUARD_CYCLES: f64 = 0.07;
