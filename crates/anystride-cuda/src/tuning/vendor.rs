//! What the planner expects of cuBLASLt, and of repacking for the fastest kernels.

/// What a call costs beyond a launch of ours, in microseconds, mostly on the host.
pub const CALL_TIME: f64 = 1.9;

/// The share of the peak rate that its products reach.
pub const EFFICIENCY: f64 = 1.0;

/// The share of a plain copy's bandwidth that they reach.
pub const MEMORY_EFFICIENCY: f64 = 1.0;

/// What its estimate for halves counts for where the output spans several tiles each way, and enough for half of the
/// GPU. Our plans' estimates err more there, so a near tie goes to it.
pub const TRUST: f64 = 0.85;

/// Under this many terms the stores set the pace, and ours are the faster.
pub const TRUSTED_TERMS: usize = 512;

/// The share of the shorter of computing and moving that the longer does not hide.
pub const UNHIDDEN: f64 = 0.2;

/// The share of the output's traffic during which its plain and its tensor kernels do not multiply.
pub const PLAIN_STORES: f64 = 0.8;
pub const TENSOR_STORES: f64 = 0.5;

/// The microseconds that each term of k adds however small the output, until a second launch for split-K costs less.
pub const TIME_A_TERM: f64 = 0.0011;
pub const SPLIT_TIME: f64 = 2.1;

/// The rows and columns that it pads a product to, at the least.
pub const TILE: usize = 64;

/// The cycles that such a tile takes however short its k, which is what makes tiny batches slow.
pub const TILE_CYCLES: f64 = 500.0;

/// How much slower it is on halves whose pointers, pitches or contiguous extents are not multiples of 16 bytes.
pub const MISALIGNED_SLOWDOWN: f64 = 5.0;

/// The same for f32 and f64.
pub const WIDE_MISALIGNED_SLOWDOWN: f64 = 1.35;

/// The terms that its plain f32 kernels pad a sum to a multiple of.
pub const PLAIN_DEPTH: usize = 32;

/// The most microseconds that its plain f32 kernels lose to starting up and to half-empty waves.
pub const PLAIN_RAMP_TIME: f64 = 12.0;

/// Of those, what a product loses however small its output: this much for each term of k, until it cuts k into parts.
pub const PLAIN_TIME_A_TERM: f64 = 0.012;
pub const PLAIN_START_TIME: f64 = 4.0;

/// With fewer tiles than this it cannot cut k finely enough to fill the GPU.
pub const FEW_TILES: f64 = 4.0;

/// How much slower it is then.
pub const FEW_TILES_SLOWDOWN: f64 = 1.3;

/// What is particular to one kind of its complex kernels. Times are in microseconds.
pub struct ComplexCosts {
    /// What it pads rows and columns to a multiple of.
    pub granule: usize,
    /// The cycles that a tile of [`TILE`] rows and half as many columns takes beyond its products.
    pub tile_cycles: f64,
    /// What the smallest product takes beyond a launch.
    pub start_time: f64,
    /// The most that it loses to half-empty waves.
    pub ramp_time: f64,
    /// The share of a plain copy's bandwidth that it reaches.
    pub memory_efficiency: f64,
    /// How much slower than a real product of as much work it is beyond [`LONG_TIME`].
    pub long_slowdown: f64,
}

/// For complex64 on the ordinary cores.
pub const PLAIN_COMPLEX: ComplexCosts = ComplexCosts {
    granule: 32,
    tile_cycles: 700.0,
    start_time: 2.7,
    ramp_time: 4.0,
    memory_efficiency: 0.85,
    long_slowdown: 1.0,
};

/// For the tensor cores.
pub const TENSOR_COMPLEX: ComplexCosts = ComplexCosts {
    granule: 8,
    tile_cycles: 300.0,
    start_time: 0.0,
    ramp_time: 1.0,
    memory_efficiency: 0.98,
    long_slowdown: 1.05,
};

/// The microseconds from which the GPU's limit on power sets the pace.
pub const LONG_TIME: f64 = 3000.0;

/// The share of a plain copy's bandwidth that repacking reaches.
pub const REPACK_EFFICIENCY: f64 = 0.8;

/// Repacked lines longer than this many bytes start on a cache line, and shorter ones on 16 bytes.
pub const LONG_LINE: usize = 512;
