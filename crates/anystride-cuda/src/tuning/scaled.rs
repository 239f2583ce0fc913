//! The shapes and the cost model of products with scales. Cycles are one multiprocessor's.

use super::tiled::PipelineShape;

/// Two sets of sums fill the registers at 128 columns. Narrow tiles suit a few rows times a large matrix.
pub const SHAPES: &[PipelineShape] = &[
    PipelineShape { tile: [128, 128], resident: 1, efficiency: 0.75 },
    PipelineShape { tile: [128, 64], resident: 1, efficiency: 0.7 },
    PipelineShape { tile: [64, 64], resident: 1, efficiency: 0.7 },
    PipelineShape { tile: [64, 32], resident: 1, efficiency: 0.7 },
    PipelineShape { tile: [64, 64], resident: 2, efficiency: 0.7 },
    PipelineShape { tile: [64, 32], resident: 2, efficiency: 0.7 },
    PipelineShape { tile: [64, 16], resident: 2, efficiency: 0.7 },
];

/// The most columns of a tile whose scales differ in each column and each step, for all are held in registers.
pub const MOST_SCALED_COLUMNS: usize = 32;

/// The cycles that such a scale takes from a step, for each of a tile's sums.
pub const CYCLES_A_SCALED_SUM: f64 = 0.02;

/// The cycles for which a lone warpgroup waits in each step, and those that it takes more to widen its rows.
pub const STEP_CYCLES: f64 = 250.0;
pub const WIDENING_CYCLES: f64 = 350.0;

/// The share of a plain copy's bandwidth that `rescale.cu` reaches.
pub const RESCALE_EFFICIENCY: f64 = 0.5;

/// The share of the peak rate that cuBLASLt reaches, and how much slower it is with more than one scale an input.
pub const VENDOR_EFFICIENCY: f64 = 0.79;
pub const VENDOR_SCALES_SLOWDOWN: f64 = 1.08;

/// The share of a plain copy's bandwidth that it reaches.
pub const VENDOR_MEMORY_EFFICIENCY: f64 = 0.85;
