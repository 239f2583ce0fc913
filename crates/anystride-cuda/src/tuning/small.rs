//! The limits, candidates and costs of the `small` plan.

/// The longest side of a small matrix. Beyond it, general tiles waste little.
pub const MOST_EXTENT: usize = 64;

/// The most rows and columns of a matrix that a whole tall operand shares, when k takes several tiles.
pub const MOST_SHARED: (usize, usize) = (1024, 32);

/// Where the batch is the output's fastest mode, a tile takes pieces of m and n with at most one of these extents.
/// Short pieces leave room for a longer run of the batch, and long ones read the inputs less often.
pub const INTERLEAVED_SIDES: [usize; 2] = [16, 32];

/// Below this many microseconds of memory traffic a kernel for one shape is seldom worth compiling. The shortfall is
/// added to the cost, and few candidates are tried.
pub const WORTH_COMPILING: f64 = 8.0;

/// The sizes that a search tries.
pub struct Candidates {
    /// A thread's sums along m or n: more reuse each load, and fewer leave registers for other blocks.
    pub plain_shares: &'static [usize],
    /// The same for a warp on the tensor cores, in multiples of 8.
    pub tensor_shares: &'static [usize],
    /// A block's threads: large blocks reread a shared operand less, and small ones wait less at barriers.
    pub threads: &'static [usize],
    /// The shares of each worker: more keep more bytes in flight, and take more registers.
    pub rounds: &'static [usize],
    /// A tile's extent along a long k, in multiples of 16, and twice that of complex sums. Deep tiles need fewer
    /// barriers and more shared memory.
    pub depths: &'static [usize],
    /// The adjacent indices that a thread takes: long runs load wide, and short ones spread over the banks.
    pub runs: &'static [usize],
    /// The bytes put between runs in shared memory, to spread them over the banks.
    pub paddings: &'static [usize],
    /// How many tilings have their runs and paddings searched, which is most of the planning time.
    pub finalists: usize,
}

/// For work that is [`WORTH_COMPILING`].
pub const THOROUGH: Candidates = Candidates {
    plain_shares: &[1, 2, 4, 6, 8],
    tensor_shares: &[16, 32, 64],
    threads: &[64, 128, 256],
    rounds: &[1, 2, 4, 8],
    depths: &[16, 32, 64],
    runs: &[1, 2, 4, 8, 16],
    paddings: &[0, 16, 32, 64],
    finalists: 8,
};

/// For less.
pub const QUICK: Candidates = Candidates {
    plain_shares: &[4],
    tensor_shares: &[32],
    threads: &[128],
    rounds: &[1, 2],
    depths: &[32],
    runs: &[4],
    paddings: &[16],
    finalists: 1,
};

/// The stages of the ring that a long k goes through.
pub const STAGES: usize = 3;

/// The most registers that a thread's sums take.
pub const MOST_SUM_REGISTERS: usize = 64;

/// The registers that a thread needs beside its sums and their factors. A ring of stages takes as many
/// again, and the addresses of many ragged runs half as many.
pub const SPARE_REGISTERS: usize = 32;

/// The fewest registers that a kernel is held to. With fewer, some tensor-core instructions do not compile.
pub const LEAST_REGISTERS: usize = 64;

/// The most that a run's traffic counts, because it asks the L2 cache for parts of lines.
pub const PART_LINE_PERCENT: usize = 150;

/// The same for a lone run that leaves the rest of its sector to another block.
pub const PART_SECTOR_PERCENT: usize = 200;

/// The bytes of device memory's time that the ends of a ragged run cost, read and written. They favour long tiles.
pub const RAGGED_BYTES: (usize, usize) = (32, 128);

/// Shorter runs of the output go by the element unless they are whole pieces, since one thread writes each end.
pub const LEAST_RAGGED_STORE: usize = 256;

/// The most bytes of elements in a block's images, which leaves room for padding on every GPU.
pub const MOST_TILE_BYTES: usize = 66 << 10;

/// An axis that takes at most this many tiles is cut evenly. Longer ones share their kernels instead.
pub const EVEN_CUTS: usize = 4;

/// The instructions of a warp before its first copy, of one round's addresses, and of one axis of a piece's address.
pub const INSTRUCTIONS: (f64, f64, f64) = (60.0, 12.0, 6.0);

/// The cycles from one of a warp's instructions to its next, when it has a scheduler to itself.
pub const INSTRUCTION_CYCLES: f64 = 3.0;

/// The cycles that a block spends starting, waiting for its inputs and retiring.
pub const BLOCK_CYCLES: f64 = 2200.0;

/// The share of the tensor cores' peak that `mma.sync` reaches.
pub const TENSOR_EFFICIENCY: f64 = 0.6;

/// What the modelled cycles of shared memory are worth, measured: it merges more wide accesses than the model knows.
pub const SHARED_WEIGHT: f64 = 0.8;

/// The share of a multiprocessor's issue time that nothing hides when it holds one block. More blocks divide it.
pub const EXPOSED: f64 = 0.15;

/// How much faster than the sustained clock these kernels get through their modelled cycles, measured.
pub const BOOST: f64 = 1.15;

/// The order of the norm that combines the times of a block's resources. A higher one assumes better overlap.
pub const OVERLAP: i32 = 4;

/// The cycles of bank conflicts that 128 bytes of padding must save, since they crowd out other blocks.
pub const PADDING_WEIGHT: usize = 3;

/// The same for 128 bytes more of traffic from the L2 cache.
pub const TRAFFIC_WEIGHT: usize = 8;

/// A finalist is refined only if it might beat the best design so far by this factor.
pub const LEAST_GAIN: f64 = 1.003;
