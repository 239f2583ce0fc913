//! Every threshold and block size, with what it trades. Costs are rough cycle counts, used only to compare plans.

use std::ops::RangeInclusive;
use std::time::Duration;

// Processors.

/// What differs from one kind of processor to the next, besides its instruction sets and the sizes of its caches.
#[derive(Debug)]
pub struct Processor {
    /// For accumulators of 4 bytes, and for wider ones.
    blocks: [Blocks; 2],
    /// About how many bytes ahead the streaming kernels ask for a large operand, or 0 to leave that to the processor:
    /// more requests under way, against slots for loads.
    pub stream_ahead: usize,
    /// Whether a tile begins by asking for the memory that it will end in: its latency, against the requests.
    pub asks_for_output: bool,
    /// Whether tiles ask for the next block even of an input that the last cache holds: the same.
    pub asks_within_l3: bool,
    /// Whether rows of `a` that share sets of L1 are packed: fewer misses there, against a copy for each block of `b`.
    pub packs_crowded_rows: bool,
    /// The most rows for which `b` is streamed past the sums: no blocks to fetch, against sums that leave L1.
    pub skinny_rows: usize,
    /// The same for a `b` that the last cache holds, whose blocks are cheap to fetch.
    pub cached_skinny_rows: usize,
    /// Whether a large output is written past the caches: no reads of it, against fewer stores under way.
    pub bypasses: bool,
    /// Whether an instruction for twins of bf16, if it has one, beats two multiply-adds of f32.
    pub twins: bool,
}

/// The blocks of the packed plan.
#[derive(Clone, Copy, Debug)]
pub struct Blocks {
    /// The terms in one block of k: fewer passes over the sums, against a strip of `a` that leaves L1.
    pub depth: usize,
    /// The most rows in a task: fewer packings of `b`, against the scratch for its sums.
    pub task_rows: usize,
    /// The percentage of L2 for a block of `b`: fewer passes over `a`, against its eviction by `a` and the sums.
    pub percent: usize,
    /// The most bytes in a row of that block: the same, against the scratch for the sums.
    pub widest: usize,
}

#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code, reason = "the rows beside the usual one are x86-64's"))]
impl Processor {
    /// Measured on a Zen 2, and taken for any processor that has no row of its own.
    pub const USUAL: Self = Self {
        blocks: [Blocks { depth: 256, task_rows: 14 * BAND, percent: 75, widest: 4 << 10 }; 2],
        stream_ahead: 0,
        asks_for_output: true,
        asks_within_l3: true,
        packs_crowded_rows: true,
        skinny_rows: 2 * TILE_ROWS,
        cached_skinny_rows: 2 * TILE_ROWS,
        bypasses: false,
        twins: false,
    };
    /// Measured on a Zen 3, whose own prefetching keeps ahead of a stream.
    pub const ZEN_3: Self = Self {
        blocks: [
            Blocks { depth: 256, task_rows: 44 * BAND, percent: 50, widest: 4 << 10 },
            Blocks { depth: 128, task_rows: 22 * BAND, percent: 50, widest: 4 << 10 },
        ],
        stream_ahead: 0,
        asks_for_output: false,
        asks_within_l3: false,
        packs_crowded_rows: false,
        skinny_rows: 3 * TILE_ROWS,
        cached_skinny_rows: 3 * TILE_ROWS,
        bypasses: true,
        twins: false,
    };
    /// Measured on a Zen 4.
    pub const ZEN_4: Self = Self {
        blocks: [
            Blocks { depth: 128, task_rows: 22 * BAND, percent: 75, widest: 4 << 10 },
            Blocks { depth: 128, task_rows: 11 * BAND, percent: 75, widest: 6 << 10 },
        ],
        stream_ahead: 32 << 10,
        bypasses: true,
        twins: true,
        ..Self::USUAL
    };
    /// AMD's from Zen 5 on. Measured on a Zen 5, where other blocks and distances than the Zen 4's gained nothing.
    pub const ZEN_5: Self = Self { cached_skinny_rows: TILE_ROWS / 2, ..Self::ZEN_4 };

    /// The blocks for an accumulator of this many bytes.
    pub fn blocks(&self, size: usize) -> &Blocks {
        &self.blocks[usize::from(size > 4)]
    }
}

// Memory.

/// The bytes in a cache line.
pub const LINE: usize = 64;
/// The cache sizes that are believed. An unknown size counts as the least.
pub const L1_RANGE: RangeInclusive<usize> = 32 << 10..=128 << 10;
pub const L2_RANGE: RangeInclusive<usize> = 256 << 10..=2 << 20;
pub const L3_RANGE: RangeInclusive<usize> = 8 << 20..=128 << 20;
/// Scratch up to this size is on the stack: no allocation, against room on small stacks.
pub const STACK_SCRATCH: usize = 16 << 10;
/// Allocations from this size ask for huge pages: fewer TLB misses, against memory that is mapped but never touched.
#[cfg(target_os = "linux")]
pub const HUGE_PAGES_FROM: usize = 4 << 20;
/// One part in this many of a cache holds what is passed over again, and in this many what must outlast a stream.
pub const RESIDENT_SHARE: usize = 2;
pub const STREAMING_SHARE: usize = 4;

// Threads.

/// More threads than this are taken for a mistake.
pub const MOST_THREADS: usize = 4096;
/// The work that pays for one more thread.
pub const CYCLES_PER_THREAD: f64 = 40_000.0;
/// What a core reads in a cycle from beyond its own caches, for judging how long a call takes.
pub const BYTES_PER_CYCLE: f64 = 16.0;
/// Tasks for each thread: even shares, against blocks that are packed or read again.
pub const TASKS_PER_THREAD: usize = 4;
/// How long a thread that has finished stays awake for the others: a quick end and next start, against wasted cycles.
pub const SPIN: Duration = Duration::from_micros(200);

// Split-K. None of this may depend on the number of threads, since it decides the bits.

/// A sum is cut into parts for the threads' sake only if its output gives fewer tasks than this.
pub const FEW_TASKS: usize = 8;
/// The most parts that it then has: threads that can be used, against the second stage's work.
pub const MOST_PARTS: usize = 64;
/// The most bytes of partial sums that it keeps.
pub const PARTIAL_BYTES: usize = 512 << 10;
/// The fewest terms in one of its parts.
pub const LEAST_PART: usize = 256;
/// Every block of k, but for the last, has at least this many terms.
pub const LEAST_DEPTH: usize = 8;

// Kernels.

/// The rows of the tallest tile: with 2 vectors they fill 16 registers, and with 4 they fill 32.
pub const TILE_ROWS: usize = 6;
/// The largest tile of dot products: 12 sums, and their operands, in 16 registers.
pub const DOT_ROWS: usize = 4;
pub const DOT_COLUMNS: usize = 3;
/// Tiles from this depth take long enough for a prefetch of their output to arrive.
pub const PREFETCH_FROM_DEPTH: usize = 48;
/// Integer tiles from this depth take terms in pairs: half the multiplications, against a correction at the end.
pub const PAIRS_FROM_DEPTH: usize = 8;
/// The most cache lines of a coming block that one tile asks for: more would hold up its own loads.
pub const MOST_LINES_AHEAD: usize = 48;
/// How many bytes ahead a loop over one tile's row asks for memory: its latency, against requests that crowd out loads.
pub const STREAM_AHEAD: isize = 512;
/// How many rows ahead it asks where they lie apart, unless they have more bytes than the processor needs to catch on.
pub const ROWS_AHEAD: isize = 4;
pub const LONG_ROW: usize = 2 << 10;
/// Runs of fewer elements than this are copied through tables of offsets, not one by one.
pub const TABLES_BELOW: usize = 48;
/// The offsets in one such table: fewer calls, against room on the stack.
pub const TABLE: usize = 64;
/// Rows shorter than this are gathered into one long row before the formula is applied.
pub const SHORT_ROW: usize = 16;

// The map plan.

/// The bytes of one operand's tile: fewer calls, against staged tiles that leave L1.
pub const MAP_TILE: usize = 8 << 10;
/// The same where nothing is staged: unbroken streams, against uneven shares.
pub const LONG_TILE: usize = 128 << 10;
/// The rows of a tile that is transposed, and one part in how many of L2 it takes: long runs in memory on both sides,
/// against a tile that leaves the cache.
pub const TRANSPOSE_ROWS: usize = 128;
pub const TRANSPOSE_SHARE: usize = 8;
/// Short modes are joined into a tile's row while it stays within this many elements.
pub const JOINED_ROW: usize = 64;

// The small plan.

/// The most terms and columns of a product whose extents are compiled in, and its most rows: less overhead, against
/// code size and narrow vectors.
pub const TINY_SIDE: usize = 4;
pub const TINY_ROWS: usize = 8;
/// The rows that one call of such a kernel should have: less overhead, against rows that lie far apart.
pub const TINY_RUN: usize = 64;
/// The most bytes of operands in a product that may go without a plan: no planning, against threads and blocks.
pub const UNPLANNED_BYTES: usize = 1 << 20;
/// The most multiplications that it then makes one by one: no call of a kernel, against no vectors.
pub const SCALAR_WORK: usize = 12;
/// The most multiplications in one product that runs straight from its operands: no set-up, against one thread.
pub const SMALL_WORK: usize = 80 * 80 * 80;
/// The same for products whose operands are staged, element by element at worst.
pub const STAGED_WORK: usize = 16 * 16 * 16;
/// The longest sum that runs on a single lane, to spare a tiny call the cost of planning.
pub const ONE_LANE_DEPTH: usize = 16;
/// The longest sum of rows that are narrower than a vector: no set-up, against idle lanes.
pub const NARROW_DEPTH: usize = 64;
/// The bytes of operands in one task, which its tiles pass over several times.
pub const SMALL_TASK: usize = 12 << 10;

// The reduce plan.

/// The most bytes of a row in one block of k: long streams, against a small operand that leaves the cache.
pub const DOT_DEPTH: usize = 32 << 10;
/// The same where rows are staged, and the bytes of the staged rows.
pub const STAGED_DOT_DEPTH: usize = 4 << 10;
pub const STAGED_DOTS: usize = 16 << 10;
/// The most rows and columns of the output in one task.
pub const DOT_TASK_ROWS: usize = 16;
pub const DOT_TASK_COLUMNS: usize = 384;
/// The fewest terms in a part, for split-K along one mode: whole cache lines, against the scratch for the parts.
pub const CROSSED_TERMS: usize = 32;

// The packed and skinny plans.

/// The most terms in one block of k, where so few columns leave room in L2 for more.
pub const MOST_DEPTH: usize = 4096;
/// The same where `a` is packed or spread out: less overhead, against strips that leave L1.
pub const MOST_PACKED_DEPTH: usize = 256;
/// The widest stride of `a` along k at which such long strips are still read where they lie.
pub const NEAR_TERMS: usize = 2;
/// A task of this many bands is halved first, then one of this many tiles across: more tasks, against packing again.
pub const CHEAP_HALVING: usize = 8;
/// The fewest tiles across a strip of a triangle: even shares for more threads, against reading `a` again.
pub const LEAST_STRIP: usize = 2;
/// A first mode of m this long gives bands by itself: no packing, against short bands.
pub const LONG_RUN: usize = 2 * TILE_ROWS;
/// A strip of `a` that spreads over this many times L1 is packed, since it would not stay there.
pub const SPREAD_STRIP: usize = 4;
/// Rows of `b` up to this many bytes apart are compact: the processor's own prefetching follows them.
pub const COMPACT_STRIDE: usize = 4 * LINE;
/// The fewest columns and terms for twins: half the multiplications, against a scan of both inputs.
pub const TWINS_FROM: usize = 64;
/// The elements in one task of that scan.
pub const SCAN_BLOCK: usize = 4 << 10;
/// A mode of this extent gives blocks of columns by itself: plain strides, against narrower blocks.
pub const LONG_MODE: usize = 128;
/// The rows of `a` that are packed at once: whole cache lines of a transposed operand, and whole tiles.
pub const BAND: usize = 48;
/// Where rows are short, a band grows to this many bytes.
pub const BAND_BYTES: usize = 12 << 10;
/// Rows of `a` that are a multiple of this many bytes apart share sets of L1. They may be packed if the output's rows have
/// more bytes than the second, so that enough tiles read them again.
pub const CROWDED_STRIDE: usize = 2 << 10;
pub const UNPACKED_WIDTH: usize = 512;
/// Up to this many rows, packing `b` costs more than it saves.
pub const UNPACKED_ROWS: usize = 4 * TILE_ROWS;
/// Up to this many, that still holds for a compact `b`, and blocks of k are short enough to be fetched ahead.
pub const FEW_ROWS: usize = 2 * BAND;
pub const FEW_ROWS_DEPTH: usize = 64;
/// Such blocks take one part in this many of L2, so that the next one fits too.
pub const FEW_ROWS_SHARE: usize = 8;
/// Up to this many rows in a task, the next block of `b` is fetched ahead. With more it would be evicted again.
pub const AHEAD_ROWS: usize = 256;
/// The rows of `b` that are streamed at once: fewer passes over the sums, against the prefetcher's reach.
pub const SKINNY_DEPTH: usize = 8;
/// The least and the most bytes of each of those rows.
pub const SKINNY_WIDTH: RangeInclusive<usize> = 512..=16 << 10;
/// Shorter sums than this stay in registers: no passes over the sums, against more streams at once.
pub const SKINNY_FROM_TERMS: usize = 2 * SKINNY_DEPTH;

// Costs.

/// The elements in a block's row that estimates assume, and the fewest that are staged at the cost of dense rows.
pub const USUAL_WIDTH: usize = 256;
pub const DENSE_RUN: usize = 8;
/// Staging one element: along dense rows, by transposing squares, singly, and singly with a cache line or an offset
/// from a table for each.
pub const DENSE_COST: f64 = 0.15;
pub const TRANSPOSED_COST: f64 = 0.4;
pub const SINGLE_COST: f64 = 1.2;
pub const SCATTERED_COST: f64 = 4.0;
/// Applying the formula to one element.
pub const POINTWISE_COST: f64 = 0.25;
/// Adding one vector of products to sums in memory.
pub const PASS_COST: f64 = 2.0;
/// One vector of one dot product, in a whole tile and in a narrow one, and adding up its lanes at the end.
pub const DOT_COST: f64 = 0.6;
pub const NARROW_DOT_COST: f64 = 0.9;
pub const TOTAL_COST: f64 = 3.0;
/// The least that one step of a tile takes, since each sum waits for its last.
pub const LATENCY_COST: f64 = 4.0;
/// One multiplication in a kernel whose extents are compiled in.
pub const TINY_COST: f64 = 0.45;
/// Planning and starting the two problems of a split-K.
pub const SPLIT_COST: f64 = 10_000.0;
/// Starting and ending a tile.
pub const TILE_COST: f64 = 12.0;
/// Writing the last vector of a tile's row, where that is only partly the row's.
pub const EDGE_COST: f64 = 2.0;
/// Starting to pack one panel of `b`.
pub const PANEL_COST: f64 = 60.0;
/// Mirroring one row of a block on the diagonal, or writing it alone.
pub const ROW_COST: f64 = 30.0;
/// Finding one block's operands and calling its kernels.
pub const BLOCK_COST: f64 = 150.0;
