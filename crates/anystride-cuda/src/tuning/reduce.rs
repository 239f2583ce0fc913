//! The reduce plan.

/// The microseconds from a request to its data, while memory is busy. It decides how much must be in flight.
pub const LATENCY: f64 = 1.0;

/// The same for a streaming block that reads less than half of each line, as other blocks do of the same lines.
pub const NARROW_LATENCY: f64 = 3.5;

/// The microseconds of a streaming launch's first wait that any launch takes, and those of arithmetic that use up half.
pub const HIDDEN_TIME: f64 = 1.8;
pub const HIDDEN_ARITHMETIC: f64 = 0.8;

/// The cycles for a streaming thread's store, when its neighbours' are in other sectors.
pub const CYCLES_A_STRIDED_STORE: f64 = 5.0;

/// The microseconds for which a block that starts or finishes has nothing in flight.
pub const BLOCK_LATENCY: f64 = 0.7;

/// The instructions that a multiprocessor issues in a cycle, counted by thread, when its warps also wait for memory.
pub const ISSUE_RATE: f64 = 110.0;

/// The share of the lesser of memory and arithmetic time that the greater does not hide.
pub const EXPOSED: f64 = 0.1;

/// The share of the L2 cache's speed that its reads reach. It weighs against blocks that do not share a vector.
pub const L2_EFFICIENCY: f64 = 0.75;

/// An operand of up to this many bytes stays in each multiprocessor's own cache.
pub const CACHED_BYTES: usize = 64 << 10;

/// The speed of reading alone over that of a copy.
pub const READ_SPEED: f64 = 1.07;

/// What starting on another range of memory costs, in bytes, if it is misaligned or no other block reads its
/// neighbour at the same time.
pub const RANGE_COST: f64 = 48.0;

/// The same if one does and the ranges are aligned. It weighs narrow blocks against more parts.
pub const SHARED_RANGE_COST: f64 = 6.0;

/// The threads of a streaming block.
pub const STREAM_THREADS: usize = 256;

/// The streaming blocks that a multiprocessor holds, which leaves each thread 64 registers.
pub const STREAM_BLOCKS: usize = 4;

/// The registers that a streaming thread gives to reads in flight. More would spill.
pub const FETCH_REGISTERS: usize = 36;

/// The most chunks that a streaming thread asks for at once, if they are vectors and if they are single elements.
pub const MOST_UNROLL: [usize; 2] = [4, 8];

/// How many times their bytes the gaps in a tile's sectors of the output cost, since memory must read what it writes.
pub const SCATTERED_SLOWDOWN: f64 = 2.0;

/// The cache lines that a multiprocessor looks up in a cycle.
pub const LOOKUP_RATE: f64 = 2.0;

/// The instructions that a streaming thread spends outside its loop.
pub const STREAM_SETUP: f64 = 120.0;

/// The rounds that the staged pipeline holds. More hide latency; fewer are longer, and so meet at fewer barriers.
pub const STAGES: usize = 3;

/// The most bytes of a staged round, for every eight warps. More would only take longer to fill and drain.
pub const STAGE_BYTES: usize = 36 << 10;

/// Rounds stop growing at this many bytes for every eight warps, once each warp takes [`AMPLE_STEPS`] in a round.
pub const AMPLE_STAGE_BYTES: usize = 20 << 10;

/// The steps that make up for what a round costs a warp.
pub const AMPLE_STEPS: usize = 6;

/// The cycles for each pass of shared memory, when warps also wait for other things.
pub const PASS_CYCLES: f64 = 1.2;

/// The bytes that one staged warp gets through in a microsecond, when it has a scheduler to itself.
pub const WARP_SPEED: f64 = 2800.0;

/// The warps that a multiprocessor holds of the staged kernel, which leaves each thread 128 registers.
pub const STAGED_WARPS: usize = 16;

/// The least warps in a staged block. Those that the tile does not need share out k.
pub const LEAST_WARPS: usize = 8;

/// The cycles that one 16-byte piece takes to come from the L2 cache. It weighs padding against conflicts of banks.
pub const PIECE_CYCLES: f64 = 0.5;

/// The most columns that are staged. Beyond that arithmetic is the limit, which the tiled plan does better.
pub const MOST_COLUMNS: usize = 64;

/// The rows in a tile of a large matrix. More read the few columns less often, but make lines along k shorter.
pub const TILE_ROWS: usize = 64;

/// The least bytes in a line of a tile whose rows are adjacent.
pub const LINE_BYTES: usize = 256;

/// Under this k a staged block would spend its time starting and finishing.
pub const LEAST_STAGED_DEPTH: usize = 64;

/// Under this many multiply-adds the staged kernel is not worth compiling.
pub const LEAST_STAGED_WORK: f64 = 65536.0;

/// From this k on, a small number of rows is compiled in.
pub const LEAST_FITTED_DEPTH: usize = 512;

/// The instructions that a staged thread spends outside its loop, on each round, and on each piece that it copies.
pub const STAGED_SETUP: [f64; 3] = [500.0, 90.0, 14.0];
