//! One block's gathered product: the planner's side of `gather.cuh` and `block.cuh`.

use anystride_core::{DType, Operand, Precision};

use super::access::{Access, Axis, lies_along_k};
use super::cut::Pace;
use super::stores::Stores;
use crate::gpu::Gpu;
use crate::kernel::Kernel;
use crate::plan::{Task, rank};
use crate::tuning::CYCLES_A_MICROSECOND;
use crate::tuning::tiled::{self as tuning, BlockShape};

/// How one input's tiles are read.
#[derive(Clone, Copy, Debug)]
pub struct Gather {
    /// Whether adjacent threads read along k.
    pub along_k: bool,
    /// The elements that a thread reads at once: 16 bytes or one, so that few kernels serve every alignment.
    pub vector: usize,
    access: Access,
}

impl Gather {
    pub fn new(task: &Task, input: Operand) -> Self {
        // The tensor cores' loads cannot transpose bytes.
        let along_k = lies_along_k(&task.problem, input) || task.width(input) == 1;
        let access = Access::along(task, input, if along_k { Axis::K } else { Axis::own(input) });
        Self { along_k, vector: if access.aligned * task.width(input) == 16 { access.aligned } else { 1 }, access }
    }

    /// The bytes of sectors that are touched for each element of a tile.
    pub fn traffic(&self, width: usize, rows: usize, depth: usize) -> f64 {
        self.access.traffic(width, if self.along_k { depth } else { rows })
    }

    /// Adds the constants for gathering both inputs, `depth` terms of k at a time.
    pub fn specialise(task: &Task, depth: usize, kernel: Kernel) -> Kernel {
        let ([a, b], k) = ([Operand::A, Operand::B].map(|input| Self::new(task, input)), &task.problem.k);
        kernel
            .with("K_RANK", rank(k))
            .with("K_LINEAR", k.len() == 1 || k[0].extent.is_multiple_of(depth))
            .with("A_ALONG_K", a.along_k)
            .with("A_VECTOR", a.vector)
            .with("B_ALONG_K", b.along_k)
            .with("B_VECTOR", b.vector)
    }
}

/// A block of one shape, at work on an arranged task.
pub struct Block {
    pub shape: BlockShape,
    pub tensor_cores: bool,
    /// The terms of k in a step.
    pub depth: usize,
    gathers: [Gather; 2],
    dtype: DType,
    width: usize,
}

impl Block {
    /// Whether a task's products run on the tensor cores.
    pub fn uses_tensor_cores(task: &Task, gpu: &Gpu) -> bool {
        let formula = task.problem.formula;
        gpu.tensor_time(formula.input(), 1.0).is_some()
            && (formula.input() != DType::F32 || formula.precision == Precision::Tf32)
    }

    pub fn new(task: &Task, shape: BlockShape, tensor_cores: bool) -> Self {
        let (dtype, width) = (task.problem.formula.input(), task.width(Operand::A));
        let gathers = [Operand::A, Operand::B].map(|input| Gather::new(task, input));
        let k = task.problem.sizes()[3];
        let depth = match (tensor_cores, width) {
            (true, 8) if k <= tuning::SHORT_K && k.div_ceil(tuning::DEPTH / 2) % 2 == 1 => tuning::DEPTH / 2,
            (true, _) => (tuning::STEP_BYTES / width).max(tuning::DEPTH),
            (false, _) => tuning::DEPTH,
        };
        Self { shape, tensor_cores, depth, gathers, dtype, width }
    }

    pub fn threads(&self) -> usize {
        32 * self.shape.warps[0] * self.shape.warps[1]
    }

    /// The bytes after each line of a tile in shared memory, which put the lines that a warp reads in different banks.
    fn padding(&self, gather: &Gather) -> usize {
        let by_element = self.width == 8 || (self.tensor_cores && self.width == 4 && !gather.along_k);
        if by_element { 32 } else { 16 }
    }

    fn stage_bytes(&self) -> usize {
        let tile = |(gather, rows): (&Gather, usize)| {
            let (inner, outer) = if gather.along_k { (self.depth, rows) } else { (rows, self.depth) };
            outer * (inner * self.width + self.padding(gather))
        };
        self.gathers.iter().zip(self.shape.tile).map(tile).sum()
    }

    /// The blocks on a multiprocessor that the registers allow.
    pub fn resident(&self) -> usize {
        if self.dtype.accumulator().bits() == 64 { self.shape.resident_wide } else { self.shape.resident }
    }

    fn stages(&self, gpu: &Gpu) -> usize {
        let share = gpu.shared / self.resident() - tuning::SHARED_RESERVE;
        (share / self.stage_bytes()).clamp(2, tuning::MOST_GATHER_STAGES)
    }

    /// The bytes of dynamic shared memory.
    pub fn shared(&self, gpu: &Gpu) -> usize {
        self.stages(gpu) * self.stage_bytes()
    }

    pub fn pace(&self, gpu: &Gpu, store: f64) -> Pace {
        let [rows, columns] = self.shape.tile;
        let work = (rows * columns * self.depth * gpu.processors) as f64;
        let tensor_time = gpu.tensor_time(self.dtype, work).filter(|_| self.tensor_cores);
        let slowdown = if tensor_time.is_some() && self.width < 8 { tuning::NARROW_MMA_SLOWDOWN } else { 1.0 };
        let peak = tensor_time.unwrap_or_else(|| gpu.plain_time(self.dtype, work)) * CYCLES_A_MICROSECOND;
        let multiplying = peak * slowdown / self.shape.efficiency;

        let (mut loading, mut issuing, mut in_flight) = (0.0, 0.0, self.stages(gpu) - 1);
        for (gather, rows) in self.gathers.iter().zip(self.shape.tile) {
            let elements = (rows * self.depth) as f64;
            loading += elements * gather.traffic(self.width, rows, self.depth) / tuning::LOAD_BYTES_A_CYCLE;
            let a_load = if gather.access.run == 1 { tuning::CYCLES_A_SCATTERED_LOAD } else { tuning::CYCLES_A_LOAD };
            issuing += elements / gather.vector as f64 * a_load;
            in_flight = if gather.vector * self.width < 4 { 1 } else { in_flight };
        }
        let step = (multiplying + issuing).max(loading);
        let warps = (self.threads() / 32) as f64;
        let step_latency = (step * (tuning::BUSY_WARPS / warps).max(1.0)).max(tuning::LOAD_LATENCY / in_flight as f64);
        let resident = self.resident().min(gpu.shared / self.shared(gpu)).max(1);
        Pace {
            tile: self.shape.tile,
            depth: self.depth,
            resident,
            step,
            step_latency,
            store,
            unhidden: tuning::PORTABLE_UNHIDDEN,
        }
    }

    /// Adds the constants that `block.cuh` reads, and BATCH_RANK.
    pub fn specialise(&self, task: &Task, gpu: &Gpu, kernel: Kernel) -> Kernel {
        let kernel = kernel.with("BATCH_RANK", rank(&task.problem.batch));
        Gather::specialise(task, self.depth, Stores::new(task, self.tensor_cores).specialise(kernel))
            .with("A_PADDING", self.padding(&self.gathers[0]))
            .with("B_PADDING", self.padding(&self.gathers[1]))
            .with("TILE_M", self.shape.tile[0])
            .with("TILE_N", self.shape.tile[1])
            .with("WARPS_M", self.shape.warps[0])
            .with("WARPS_N", self.shape.warps[1])
            .with("DEPTH", self.depth)
            .with("STAGES", self.stages(gpu))
            .with("RESIDENT", self.resident())
            .with("TENSOR_CORES", self.tensor_cores)
    }
}
