//! The shapes and the cost model of f32 as three thirds. Cycles are one multiprocessor's.

use super::tiled::PipelineShape;

/// Wide tiles cut each element less often. Narrow ones suit a few columns, and small ones fill the GPU sooner.
pub const SHAPES: &[PipelineShape] = &[
    PipelineShape { tile: [128, 128], resident: 1, efficiency: 0.88 },
    PipelineShape { tile: [128, 64], resident: 2, efficiency: 0.8 },
    PipelineShape { tile: [128, 32], resident: 2, efficiency: 0.8 },
    PipelineShape { tile: [128, 16], resident: 2, efficiency: 0.8 },
    PipelineShape { tile: [64, 128], resident: 2, efficiency: 0.8 },
    PipelineShape { tile: [64, 64], resident: 3, efficiency: 0.8 },
    PipelineShape { tile: [64, 32], resident: 3, efficiency: 0.8 },
    PipelineShape { tile: [64, 16], resident: 3, efficiency: 0.8 },
];

/// A shorter plain sum is more accurate than the tensor cores' cut sums.
pub const LEAST_TERMS: usize = 16;

/// How many slices of 16 terms wgmma adds up before an ordinary add. Two are faster and more biased; a plain sum's
/// error grows with k, and a burst's must stay under it.
pub fn burst(k: usize) -> usize {
    if k < 128 { 1 } else { 2 }
}

/// The least that the tensor cores' peak must gain over the ordinary cores', since cutting takes its share of that.
pub const LEAST_GAIN: f64 = 1.5;

/// More stages than this add nothing to the bytes in flight that memory needs.
pub const MOST_STAGES: usize = 6;

/// From this width on, a block stays for many tiles, and loads the next while it stores one. Narrower tiles are bound
/// by memory, which is faster when new blocks take them strictly in order.
pub const LEAST_STAYING_COLUMNS: usize = 64;

/// How much slower mma is than wgmma, since every warp reads all of b's planes.
pub const MMA_SLOWDOWN: f64 = 1.6;

/// The cycles for cutting one element.
pub const CYCLES_A_CUT: f64 = 0.1;

/// The cycles for writing the thirds of one part of a complex b a second time.
pub const CYCLES_A_TURN: f64 = 0.18;

/// How much more a load takes from the multiplies here than in the tiled plan, whose warps have time to spare.
pub const LOAD_SLOWDOWN: f64 = 1.6;

/// The share of the shorter of multiplying and cutting that the longer does not hide, and the same where two
/// warpgroups take turns.
pub const EXPOSED: f64 = 0.42;
pub const EXPOSED_IN_TURNS: f64 = 0.35;

/// The cycles that a tile takes to start and to drain, its first cut and its guard included, and the same in turns.
pub const TILE_CYCLES: f64 = 700.0;
pub const TILE_CYCLES_IN_TURNS: f64 = 1600.0;

/// The cycles for which a lone block waits in each step.
pub const STEP_CYCLES: f64 = 400.0;

/// The share of the shorter of computing and moving that the longer does not hide.
pub const UNHIDDEN: f64 = 0.3;
