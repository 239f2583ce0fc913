//! What the planner expects of cuBLASLt, and of repacking for the fastest kernels.

/// What a call costs beyond a launch of ours, in microseconds, mostly on the host.
pub const CALL_TIME: f64 = 1.5;

/// The share of the peak rate that its products reach.
pub const EFFICIENCY: f64 = 0.96;

/// The share of a plain copy's bandwidth that they reach.
pub const MEMORY_EFFICIENCY: f64 = 0.85;

/// The rows and columns that it pads a product to, at the least.
pub const TILE: usize = 64;

/// The cycles that such a tile takes however short its k, which is what makes tiny batches slow.
pub const TILE_CYCLES: f64 = 500.0;

/// How much slower it is on halves whose pointers, pitches or contiguous extents are not multiples of 16 bytes.
pub const MISALIGNED_SLOWDOWN: f64 = 5.0;

/// The same for f32 and f64.
pub const WIDE_MISALIGNED_SLOWDOWN: f64 = 1.35;

/// How much slower its complex products are on the tensor cores than real ones of as much work.
pub const COMPLEX_SLOWDOWN: f64 = 1.05;

/// The most microseconds that its plain f32 kernels lose to starting up and to half-empty waves.
pub const PLAIN_RAMP_TIME: f64 = 12.0;

/// Of those, what a product loses however small its output: this much for each term of k, until it cuts k into parts.
pub const PLAIN_TIME_A_TERM: f64 = 0.012;
pub const PLAIN_START_TIME: f64 = 4.0;

/// With fewer tiles than this it cannot cut k finely enough to fill the GPU.
pub const FEW_TILES: f64 = 4.0;

/// How much slower it is then.
pub const FEW_TILES_SLOWDOWN: f64 = 1.4;

/// The share of a plain copy's bandwidth that repacking reaches.
pub const REPACK_EFFICIENCY: f64 = 0.8;

/// Repacked lines longer than this many bytes start on a cache line, and shorter ones on 16 bytes.
pub const LONG_LINE: usize = 512;
