//! The tiled plan's shapes and cost model. Cycles are one multiprocessor's.

use std::ops::Range;

/// A tile of the portable form.
#[derive(Clone, Copy, Debug)]
pub struct BlockShape {
    /// Its rows and columns.
    pub tile: [usize; 2],
    /// The warps down and across it.
    pub warps: [usize; 2],
    /// The blocks on a multiprocessor, which sets each thread's registers.
    pub resident: usize,
    /// The same with 64-bit sums.
    pub resident_wide: usize,
    /// The share of the peak rate that its inner loop reaches.
    pub efficiency: f64,
}

/// The largest block: the least traffic for its work.
pub const LARGE_BLOCK: BlockShape =
    BlockShape { tile: [128, 128], warps: [2, 4], resident: 2, resident_wide: 1, efficiency: 0.92 };

/// The block for outputs with too few large tiles for the GPU.
pub const MEDIUM_BLOCK: BlockShape =
    BlockShape { tile: [64, 64], warps: [2, 2], resident: 4, resident_wide: 3, efficiency: 0.8 };

/// Smaller tiles fill the GPU sooner and waste less on ragged edges, but read shared memory more often.
pub const BLOCK_SHAPES: &[BlockShape] = &[
    LARGE_BLOCK,
    MEDIUM_BLOCK,
    BlockShape { tile: [128, 32], warps: [4, 1], resident: 4, resident_wide: 3, efficiency: 0.74 },
    BlockShape { tile: [32, 128], warps: [1, 4], resident: 4, resident_wide: 3, efficiency: 0.74 },
    BlockShape { tile: [32, 32], warps: [1, 2], resident: 8, resident_wide: 6, efficiency: 0.5 },
];

/// A tile of Hopper's pipeline.
#[derive(Clone, Copy, Debug)]
pub struct PipelineShape {
    /// Its rows and columns.
    pub tile: [usize; 2],
    /// The blocks on a multiprocessor: two hide each other's stores, but have half the stages.
    pub resident: usize,
    /// The share of the peak rate that its inner loop reaches.
    pub efficiency: f64,
}

/// Wide tiles for products that the tensor cores bound, and narrow ones for a few rows times a large matrix.
pub const PIPELINE_SHAPES: &[PipelineShape] = &[
    PipelineShape { tile: [128, 256], resident: 1, efficiency: 0.97 },
    PipelineShape { tile: [128, 192], resident: 1, efficiency: 0.97 },
    PipelineShape { tile: [128, 128], resident: 1, efficiency: 0.85 },
    PipelineShape { tile: [128, 64], resident: 2, efficiency: 0.8 },
    PipelineShape { tile: [128, 64], resident: 1, efficiency: 0.8 },
    PipelineShape { tile: [64, 64], resident: 1, efficiency: 0.8 },
    PipelineShape { tile: [64, 32], resident: 1, efficiency: 0.8 },
    PipelineShape { tile: [64, 16], resident: 1, efficiency: 0.8 },
    PipelineShape { tile: [64, 128], resident: 2, efficiency: 0.7 },
    PipelineShape { tile: [64, 64], resident: 2, efficiency: 0.8 },
    PipelineShape { tile: [64, 32], resident: 2, efficiency: 0.8 },
    PipelineShape { tile: [64, 16], resident: 2, efficiency: 0.8 },
];

/// From this many columns of all planes on, two warpgroups' sums need the producer's registers.
pub const TRADE_REGISTERS_FROM: usize = 192;

/// More stages than this add nothing to the bytes in flight that memory needs.
pub const MOST_PIPELINE_STAGES: usize = 16;

/// The same for the portable form, whose stages take shared memory from L1.
pub const MOST_GATHER_STAGES: usize = 4;

/// The bytes of k in a step of the portable form: deeper steps need fewer barriers, but more registers to gather.
pub const STEP_BYTES: usize = 64;

/// The terms of k in such a step on the plain cores, and the least on the tensor cores.
pub const DEPTH: usize = 16;

/// Up to this k, an f64 step is half as deep where that spares it padding.
pub const SHORT_K: usize = 56;

/// Up to this many steps, a portable block skips the loads and the multiplies past the end of k.
pub const SHORT_STEPS: usize = 4;

/// The shared memory that a portable block leaves for static arrays and the driver.
pub const SHARED_RESERVE: usize = 4 << 10;

/// From this k on, reading an input in its own order gains more than writing the output in its own.
pub const INPUT_ORDER_FROM: usize = 128;

/// Where the output and an input want different orders, the steps of the output's mode that come first: fewer leave
/// its sectors part full, and more leave a tile few of the input's.
pub const INTERLEAVED: Range<usize> = 8..17;

/// An input that is this many times smaller than the output is gathered in the output's order, however slowly.
pub const INTERLEAVED_FROM: usize = 8;

/// How many times its own bytes such an input takes from the L2 cache, and the cycles that loading an element takes.
pub const INTERLEAVED_TRAFFIC: f64 = 1.5;
pub const CYCLES_AN_INTERLEAVED_LOAD: f64 = 0.25;

/// The most parts in a cluster: the largest that every GPU with clusters can launch.
pub const MOST_CLUSTERED: usize = 8;

/// The cycles that a cluster takes to start and to meet, and those that each of its blocks adds.
pub const CLUSTER_CYCLES: f64 = 3200.0;
pub const CYCLES_A_CLUSTERED_PART: f64 = 32.0;

/// The bytes of sums that a block of a cluster takes from the others in a cycle.
pub const CLUSTER_BYTES_A_CYCLE: f64 = 6.6;

/// The share of the multiprocessors that clusters of more than two blocks can use, since none spans two of their groups.
pub const CLUSTERED_SHARE: f64 = 0.9;

/// Tiles within this many rows run together. Near-square sets of tiles read the least from memory.
pub const BAND_ROWS: usize = 2048;

/// Beyond this many blocks, each takes several tiles.
pub const MOST_BLOCKS: usize = 1 << 24;

/// A part of k shorter than this many steps costs more to store than it saves.
pub const LEAST_PART_STEPS: usize = 4;

/// The microseconds that adding the parts takes beyond its traffic, and what each doubling of their number adds.
pub const TOTAL_TIME: f64 = 1.05;
pub const TIME_A_DOUBLING: f64 = 0.22;

/// How much slower that traffic is when the parts lie across the output's order.
pub const TRANSPOSED_TOTAL: f64 = 3.5;

/// How much slower a tile is stored when its columns are not adjacent.
pub const TRANSPOSED_STORES: f64 = 1.9;

/// Blocks start wherever the last launch leaves room, so some multiprocessors get this many tiles too many.
pub const CROWDING: f64 = 0.5;

/// The most bytes of a row that a warp stages at a time.
pub const STAGED_BYTES: usize = 256;

/// The most bytes that it pads such a row by.
pub const STAGE_PADDING: usize = 64;

/// Aligned elements of this many bytes fill half a cache line from registers, so staging them only costs time.
pub const DIRECT_FROM_WIDTH: usize = 8;

/// The cycles that a step of the pipeline takes a block beyond its products.
pub const LEAST_STEP_CYCLES: f64 = 125.0;

/// How much slower accesses are when most of their sectors are only partly used.
pub const PART_SECTOR_SLOWDOWN: f64 = 2.0;

/// How much longer a tile takes to store with its mirror image, which leaves a sector at a time.
pub const MIRRORED_STORES: f64 = 2.3;

/// How much longer the portable form's tiles take to store: through shared memory, and from the plain cores' registers.
pub const MMA_STORES: f64 = 1.9;
pub const PLAIN_STORES: f64 = 2.4;

/// What L2 delivers while all multiprocessors load, and what it does to the portable form's short steps.
pub const LOAD_BYTES_A_CYCLE: f64 = 63.0;
pub const GATHER_BYTES_A_CYCLE: f64 = 50.0;

/// What L2 accepts while all multiprocessors store.
pub const STORE_BYTES_A_CYCLE: f64 = 38.0;

/// The cycles from asking memory for a tile to using it.
pub const LOAD_LATENCY: f64 = 1680.0;

/// The cycles that one thread's load takes from the multiplies.
pub const CYCLES_A_LOAD: f64 = 0.08;

/// The same for a load whose neighbours are in other cache lines.
pub const CYCLES_A_SCATTERED_LOAD: f64 = 1.0;

/// The cycles that a tile takes to start and to drain.
pub const TILE_CYCLES: f64 = 520.0;

/// The warps that keep a multiprocessor busy.
pub const BUSY_WARPS: f64 = 8.0;

/// How much slower than the peak mma is on types under 64 bits, where shared memory feeds it too slowly.
pub const NARROW_MMA_SLOWDOWN: f64 = 2.4;

/// The share of the shorter of computing and moving that the pipeline does not hide behind the longer.
pub const PIPELINE_UNHIDDEN: f64 = 0.255;

/// The same for the portable form, which starts each tile's loads only when it has stored the last.
pub const PORTABLE_UNHIDDEN: f64 = 0.3;
