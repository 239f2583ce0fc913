//! The direct plan's shapes and cost model. Cycles are one multiprocessor's.

/// Larger tiles read and cut each element less often, and smaller ones fill the GPU sooner.
pub const TILES: &[[usize; 2]] = &[[16, 16], [16, 32], [32, 16], [32, 32], [32, 64]];

/// The warps that may share this many steps. More finish them sooner, and have more sums to add up. So many blocks of
/// two fit a multiprocessor that long ones pile up unevenly.
pub fn warps(steps: usize) -> &'static [usize] {
    if steps <= 4 { &[2, 4] } else { &[4, 8, 16] }
}

/// The registers that cutting takes beyond the thirds of the rows, and those for all else but sums, terms and pointers.
pub const CUTTING_REGISTERS: usize = 8;
pub const OTHER_REGISTERS: usize = 16;

/// More steps in flight than this only lengthen the code.
pub const MOST_AHEAD: usize = 4;

/// The cycles for cutting one f32 into thirds.
pub const CYCLES_A_CUT: f64 = 0.097;

/// How much slower than the peak mma is.
pub const MMA_SLOWDOWN: f64 = 2.1;

/// What L2 delivers to registers.
pub const LOAD_BYTES_A_CYCLE: f64 = 36.0;

/// How much slower elements come in vectors across k, and one by one, than in vectors along it.
pub const ACROSS_SLOWDOWN: f64 = 1.6;
pub const SINGLY_SLOWDOWN: f64 = 3.0;

/// How many times a step's instructions a warp waits for their results, and the cycles that it waits for its loads.
pub const LONE_SLOWDOWN: f64 = 2.0;
pub const STEP_CYCLES: f64 = 65.0;

/// The cycles that a tile takes to start and to drain.
pub const TILE_CYCLES: f64 = 150.0;

/// The cycles for passing one warp's sum through shared memory.
pub const CYCLES_A_SHARED_SUM: f64 = 0.022;

/// The share of the shorter of computing and moving that the longer does not hide.
pub const UNHIDDEN: f64 = 0.65;

/// The microseconds beyond which its time counts twice. Small tiles strain L2 more than this model knows, above all on
/// the GPUs where it was not fitted.
pub const LONG_TIME: f64 = 15.0;
