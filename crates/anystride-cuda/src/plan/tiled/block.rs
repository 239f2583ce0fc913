//! One block's gathered product: the planner's side of `gather.cuh` and `block.cuh`.

use anystride_core::{DType, Operand};

use super::contiguity::{Axis, Contiguity, lies_along_k};
use super::epilogue::Epilogue;
use super::schedule::{Schedule, TileCost};
use crate::arguments::{Field, rank};
use crate::gpu::Gpu;
use crate::kernel::Kernel;
use crate::plan::Task;
use crate::program::Launch;
use crate::tuning::tiled::{self as tuning, BlockShape};

/// How one input's tiles are read.
#[derive(Clone, Copy, Debug)]
pub struct Gather {
    /// Whether adjacent threads read along k.
    pub along_k: bool,
    /// The elements that a thread reads at once: 16 bytes or one, so that few kernels serve every alignment.
    pub vector: usize,
    access: Contiguity,
    /// The bytes of an element.
    width: usize,
    /// Whether adjacent elements are a few threads apart, and so still share their sectors.
    interleaved: bool,
}

impl Gather {
    pub fn new(task: &Task, input: Operand) -> Self {
        let (own, k) = (Axis::own(input).of(&task.problem), task.problem.k.first());
        // Such as the parts of complex numbers that are adjacent along k.
        let in_pairs = matches!((own.first(), k), (Some(pair), Some(k)) if (pair.extent, pair.stride(input), k.stride(input)) == (2, 1, 2));
        // The tensor cores' loads cannot transpose bytes.
        let along_k = in_pairs || lies_along_k(&task.problem, input) || task.width(input) == 1;
        let access = Contiguity::along(task, input, if along_k { Axis::K } else { Axis::own(input) });
        let interleaved = in_pairs
            || matches!(own[..], [first, second, ..]
            if !along_k && first.extent < tuning::INTERLEAVED.end && second.stride(input) == 1);
        Self {
            along_k,
            vector: if access.aligned * task.width(input) == 16 { access.aligned } else { 1 },
            access,
            width: task.width(input),
            interleaved,
        }
    }

    pub fn both(task: &Task) -> [Self; 2] {
        [Operand::A, Operand::B].map(|input| Self::new(task, input))
    }

    /// The bytes of sectors that are touched for each element of a tile.
    pub fn traffic(&self, rows: usize, depth: usize) -> f64 {
        let traffic = self.access.traffic(self.width, if self.along_k { depth } else { rows });
        if self.interleaved { traffic.min(tuning::INTERLEAVED_TRAFFIC * self.width as f64) } else { traffic }
    }

    /// The cycles that loading one element takes from the multiplies.
    pub fn issue_cycles(&self) -> f64 {
        match self.access.run {
            // Narrower elements have no asynchronous copy, so their threads wait for every sector.
            1 if self.interleaved && self.width >= 4 => tuning::CYCLES_AN_INTERLEAVED_LOAD,
            1 => tuning::CYCLES_A_SCATTERED_LOAD,
            _ => tuning::CYCLES_A_LOAD / self.vector as f64,
        }
    }

    /// The shared memory for a tile, with this many bytes after each line.
    pub fn tile_bytes(&self, rows: usize, depth: usize, padding: usize) -> usize {
        let (inner, outer) = if self.along_k { (depth, rows) } else { (rows, depth) };
        outer * (inner * self.width + padding)
    }

    /// Adds the constants for gathering both inputs, `depth` terms of k at a time.
    pub fn specialise(task: &Task, depth: usize, kernel: Kernel) -> Kernel {
        let ([a, b], k) = (Self::both(task), &task.problem.k);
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
    /// Whether it skips the work past the end of k, and the share of its multiplies that is left.
    short: bool,
    used: f64,
    gathers: [Gather; 2],
    dtype: DType,
    width: usize,
}

impl Block {
    pub fn new(task: &Task, shape: BlockShape, tensor_cores: bool) -> Self {
        let (dtype, width) = (task.problem.formula.input(), task.width(Operand::A));
        let gathers = Gather::both(task);
        let k = task.problem.sizes()[3];
        let depth = match (tensor_cores, width) {
            (true, 8) if k <= tuning::SHORT_K && k.div_ceil(tuning::DEPTH / 2) % 2 == 1 => tuning::DEPTH / 2,
            (true, _) => (tuning::STEP_BYTES / width).max(tuning::DEPTH),
            (false, _) => tuning::DEPTH,
        };
        let short = k <= tuning::SHORT_STEPS * depth;
        let used =
            if short && !tensor_cores { k.next_multiple_of(4) as f64 / k.next_multiple_of(depth) as f64 } else { 1.0 };
        Self { shape, tensor_cores, depth, short, used, gathers, dtype, width }
    }

    fn threads(&self) -> usize {
        32 * self.shape.warps[0] * self.shape.warps[1]
    }

    /// The bytes after each line of a tile in shared memory, which put the lines that a warp reads in different banks.
    fn padding(&self, gather: &Gather) -> usize {
        let by_element = self.width == 8 || (self.tensor_cores && self.width == 4 && !gather.along_k);
        if by_element { 32 } else { 16 }
    }

    fn stage_bytes(&self) -> usize {
        let tile = |(gather, rows): (&Gather, usize)| gather.tile_bytes(rows, self.depth, self.padding(gather));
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
    fn shared(&self, gpu: &Gpu) -> usize {
        self.stages(gpu) * self.stage_bytes()
    }

    pub fn cost(&self, gpu: &Gpu, store: f64) -> TileCost {
        let [rows, columns] = self.shape.tile;
        let tensor_rate = gpu.tensor_rate(self.dtype).filter(|_| self.tensor_cores);
        let slowdown = if tensor_rate.is_some() && self.width < 8 { tuning::NARROW_MMA_SLOWDOWN } else { 1.0 };
        let peak = (rows * columns * self.depth) as f64 / tensor_rate.unwrap_or_else(|| gpu.plain_rate(self.dtype));
        let multiplying = peak * slowdown * self.used / self.shape.efficiency;

        let (mut loading, mut issuing, mut in_flight) = (0.0, 0.0, self.stages(gpu) - 1);
        for (gather, rows) in self.gathers.iter().zip(self.shape.tile) {
            let elements = (rows * self.depth) as f64;
            loading += elements * gather.traffic(rows, self.depth) / tuning::GATHER_BYTES_A_CYCLE;
            issuing += elements * gather.issue_cycles();
            in_flight = if gather.vector * gather.width < 4 { 1 } else { in_flight };
        }
        let step = (multiplying + issuing).max(loading);
        let warps = (self.threads() / 32) as f64;
        let step_latency = (step * (tuning::BUSY_WARPS / warps).max(1.0)).max(tuning::LOAD_LATENCY / in_flight as f64);
        let resident = self.resident().min(gpu.shared / self.shared(gpu)).max(1);
        let store = store * if self.tensor_cores { tuning::MMA_STORES } else { tuning::PLAIN_STORES };
        let (tile, depth) = (self.shape.tile, self.depth);
        TileCost {
            tile,
            depth,
            resident,
            step,
            step_latency,
            start: tuning::TILE_CYCLES,
            store,
            unhidden: tuning::PORTABLE_UNHIDDEN,
            crowding: 0.0,
            hides_stores: true,
        }
    }

    /// The launch of a kernel that is built on `block.cuh`, on at most this many blocks, with `more` arguments.
    pub fn launch(
        &self,
        task: &Task,
        gpu: &Gpu,
        schedule: &Schedule,
        kernel: Kernel,
        most_blocks: usize,
        more: impl Field,
    ) -> Option<Launch> {
        let (problem, epilogue, [rows, columns]) =
            (&task.problem, Epilogue::new(task, self.tensor_cores), self.shape.tile);
        let arguments = schedule.arguments(task, rows, more);
        let shared = self
            .shared(gpu)
            .max(epilogue.stage_bytes(self.threads() / 32, columns))
            .max(schedule.shared(task, self.shape.tile));
        Gather::specialise(task, self.depth, epilogue.specialise(kernel, columns))
            .with("BATCH_RANK", rank(&problem.batch))
            .with("A_PADDING", self.padding(&self.gathers[0]))
            .with("B_PADDING", self.padding(&self.gathers[1]))
            .with("TILE_M", rows)
            .with("TILE_N", columns)
            .with("WARPS_M", self.shape.warps[0])
            .with("WARPS_N", self.shape.warps[1])
            .with("DEPTH", self.depth)
            .with("STEP_TERMS", self.depth)
            .with("STAGES", self.stages(gpu))
            .with("RESIDENT", self.resident())
            .with("SHORT", self.short)
            .with("TENSOR_CORES", self.tensor_cores)
            .launch([schedule.blocks(most_blocks), 1], self.threads(), shared, arguments)
    }
}
