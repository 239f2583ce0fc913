//! The hardware's facts, which all planners work from. What a planner trades against them is in `tuning`.

use anystride_core::{Accumulator, DType, Storage, Variant};

/// The threads of a warp, and the banks of shared memory.
pub const WARP: usize = 32;
/// The bytes of the widest access.
pub const VECTOR: usize = 16;
/// The bytes that memory and the L2 cache move at least.
pub const SECTOR: usize = 32;
/// The bytes that a cache looks up at once.
pub const LINE: usize = 128;
/// The bytes that shared memory moves in a cycle: a word from each bank.
pub const BANK_ROW: usize = 4 * WARP;
/// The shared memory that the driver keeps for each block.
pub const RESERVED_SHARED: usize = 1 << 10;
/// A multiprocessor's registers.
pub const REGISTERS: usize = 1 << 16;
/// The warps that a multiprocessor issues for in a cycle.
pub const SCHEDULERS: f64 = 4.0;

/// The clock under sustained load in MHz. It and the next two were measured on an H100, and are assumed of the others.
const CLOCK: f64 = 1650.0;
/// The share of peak bandwidth that a plain copy reaches.
const COPY_EFFICIENCY: f64 = 0.9;
/// The L2 cache's bandwidth over that of a plain copy.
const L2_SPEEDUP: f64 = 2.0;

/// All that a plan may depend on, of the GPU and its libraries. It needs no device, so tests can describe any.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Gpu {
    /// The compute capability that kernels are compiled for, as `10 * major + minor`.
    pub capability: u32,
    /// The number of multiprocessors.
    pub processors: usize,
    /// The most shared memory that one block may ask for, in bytes.
    pub shared: usize,
    /// The peak bandwidth of device memory in GB/s: twice its clock, times its bus width.
    pub bandwidth: usize,
    /// Whether cuBLASLt may be used.
    pub vendor: bool,
}

impl Gpu {
    /// Whether it has wgmma, which no other generation has. Its kernels are compiled for `sm_90a`.
    pub fn is_hopper(&self) -> bool {
        self.capability == 90
    }

    /// The blocks with this much shared memory that a multiprocessor holds.
    pub fn blocks_sharing(&self, bytes: usize) -> usize {
        (self.shared + RESERVED_SHARED) / (bytes + RESERVED_SHARED)
    }

    /// The microseconds of this many cycles.
    pub fn time(&self, cycles: f64) -> f64 {
        cycles / CLOCK
    }

    /// The microseconds that a plain copy takes to move this many bytes, reads and writes counted together.
    pub fn memory_time(&self, bytes: f64) -> f64 {
        bytes / (self.bandwidth as f64 * 1e3 * COPY_EFFICIENCY)
    }

    /// The same for bytes that stay in the L2 cache.
    pub fn l2_time(&self, bytes: f64) -> f64 {
        self.memory_time(bytes) / L2_SPEEDUP
    }

    /// The real multiply-adds that a multiprocessor's ordinary cores do in a cycle.
    pub fn plain_rate(&self, dtype: DType) -> f64 {
        match (dtype.facts().accumulator, self.capability) {
            (Accumulator::F32, 80) | (Accumulator::F64, 90 | 100) | (Accumulator::I32, _) => 64.0,
            (Accumulator::F32, _) => 128.0,
            (Accumulator::F64, 80) => 32.0,
            (Accumulator::F64, _) => 2.0,
            (Accumulator::I64, _) => 16.0,
            (Accumulator::C64 | Accumulator::C128, _) => self.plain_rate(dtype.real()),
        }
    }

    /// The same for its tensor cores, if they take the dtype. For f32 that means TF32.
    pub fn tensor_rate(&self, dtype: DType) -> Option<f64> {
        let half = match self.capability {
            80 => 1024.0,
            90 => 2048.0,
            100 | 103 => 4096.0,
            _ => 256.0,
        };
        match dtype.facts().variant {
            Variant::F16 | Variant::BF16 => Some(half),
            Variant::U8 | Variant::I8 => Some(2.0 * half),
            Variant::F32 => Some(half / 2.0),
            Variant::F64 if matches!(self.capability, 80 | 90) => Some(half / 16.0),
            Variant::F64 => Some(self.plain_rate(dtype)),
            Variant::I16
            | Variant::I32
            | Variant::I64
            | Variant::Complex64
            | Variant::Complex128
            | Variant::Bool
            | Variant::U16
            | Variant::U32
            | Variant::U64
            | Variant::F8E4M3
            | Variant::F8E5M2 => None,
        }
    }
}
