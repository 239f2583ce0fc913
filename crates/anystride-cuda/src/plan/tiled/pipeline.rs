//! Hopper's TMA and wgmma pipeline: the planner's side of `pipeline.cuh`.

use anystride_core::{Mode, Modes, Operand};

use super::epilogue::Epilogue;
use super::schedule::{Schedule, TileCost};
use crate::arguments::{Each, Field, fields, rank};
use crate::gpu::{Gpu, RESERVED_SHARED};
use crate::kernel::Kernel;
use crate::plan::Task;
use crate::program::{Address, Launch, TensorMap};
use crate::tuning::tiled::{self as tuning, PipelineShape};

/// The span of the swizzle, which is the bytes of k in a step.
const SWIZZLE: usize = 128;

/// An input as TMA sees it. Each axis is an extent and a stride in elements.
#[derive(Clone, Copy, Debug)]
pub struct TmaInput {
    pub address: Address,
    pub width: usize,
    /// Along the tile's m or n.
    pub rows: (usize, isize),
    /// Along the tile's k.
    pub depth: (usize, isize),
    /// The axis whose coordinate is the offset of all other modes.
    pub outer: (usize, isize),
}

impl TmaInput {
    pub fn along_k(&self) -> bool {
        self.depth.1 == 1
    }

    /// The tile's contiguous axis, and its other one.
    fn tile_axes(&self) -> ((usize, isize), (usize, isize)) {
        if self.along_k() { (self.depth, self.rows) } else { (self.rows, self.depth) }
    }

    /// Whether TMA can read it, and wgmma take it: bytes cannot be transposed on the way.
    pub fn is_readable(&self) -> bool {
        let (inner, middle) = self.tile_axes();
        let strided = |(extent, stride): (usize, isize)| {
            let bytes = stride.saturating_mul(self.width as isize);
            extent == 1 || (bytes > 0 && bytes % 16 == 0 && bytes < 1 << 40)
        };
        let addressable = [inner, middle, self.outer].iter().all(|axis| axis.0 < 1 << 30);
        let aligned = self.address.alignment() >= 16 && strided(middle) && strided(self.outer);
        inner.1 == 1 && (self.along_k() || self.width > 1) && addressable && aligned
    }

    /// The rows that TMA brings for a tile of this many.
    fn rows_brought(&self, rows: usize) -> usize {
        if self.along_k() { rows.min(self.rows.0) } else { rows }
    }

    fn map(&self, rows: usize) -> TensorMap {
        let line = SWIZZLE / self.width;
        let (inner, middle) = self.tile_axes();
        let bytes = |(extent, stride): (usize, isize)| if extent == 1 { 16 } else { stride as u64 * self.width as u64 };
        let tile = [line, if self.along_k() { self.rows_brought(rows) } else { line }, 1].map(|length| length as u32);
        let (extents, strides) =
            ([inner, middle, self.outer].map(|axis| axis.0 as u64), [middle, self.outer].map(bytes));
        TensorMap { address: self.address, width: self.width, extents, strides, tile }
    }
}

/// A pipeline of one shape, over two inputs.
#[derive(Clone, Copy)]
pub struct Pipeline {
    pub shape: PipelineShape,
    pub inputs: [TmaInput; 2],
    /// The tiles of each input in a stage. Those of the wider input follow each other along k.
    pub planes: [usize; 2],
}

impl Pipeline {
    /// The terms of k in a step.
    pub fn depth(&self) -> usize {
        SWIZZLE / self.inputs[0].width.min(self.inputs[1].width)
    }

    /// Whether b's tile is a whole number of TMA's boxes.
    pub fn is_possible(&self) -> bool {
        self.inputs[1].along_k() || self.shape.tile[1].is_multiple_of(64)
    }

    /// The modes of `steps`: the tiles of the first k mode, then the `further` ones.
    pub fn steps(&self, further: &[Mode]) -> Modes {
        let tiles =
            Mode { extent: self.inputs[0].depth.0.div_ceil(self.depth()), out: self.depth() as isize, ..Mode::UNIT };
        [tiles].into_iter().chain(self.in_coordinates(further)).collect()
    }

    /// Modes whose strides in a and b count along the maps' third axes.
    pub fn in_coordinates(&self, modes: &[Mode]) -> Modes {
        let unit = |input: Operand| self.inputs[input as usize].outer.1;
        modes.iter().map(|mode| Mode { a: mode.a / unit(Operand::A), b: mode.b / unit(Operand::B), ..*mode }).collect()
    }

    fn stage_bytes(&self) -> usize {
        (self.planes[0] * self.shape.tile[0] + self.planes[1] * self.shape.tile[1]) * SWIZZLE
    }

    /// What TMA brings of each input, for one plane of a step.
    fn plane_bytes(&self) -> [u32; 2] {
        [0, 1].map(|side| (self.inputs[side].rows_brought(self.shape.tile[side]) * SWIZZLE) as u32)
    }

    /// The shared memory before the ring: the stages for stores, and room to align it.
    fn before_ring(&self, epilogue: &Epilogue) -> usize {
        epilogue.stage_bytes(self.shape.tile[0] / 16, self.shape.tile[1]) + 1024
    }

    fn stages(&self, gpu: &Gpu, epilogue: &Epilogue) -> usize {
        // The barriers take a little.
        let share =
            (gpu.shared + RESERVED_SHARED) / self.shape.resident - RESERVED_SHARED - 16 * tuning::MOST_PIPELINE_STAGES;
        ((share - self.before_ring(epilogue)) / self.stage_bytes()).min(tuning::MOST_PIPELINE_STAGES)
    }

    /// The cost when each step takes `products` products of a tile.
    pub fn cost(&self, gpu: &Gpu, products: usize, epilogue: &Epilogue) -> TileCost {
        let PipelineShape { tile: [rows, columns], resident, efficiency } = self.shape;
        // A warpgroup's product of 32 bytes of k takes half a cycle a column, but no less than reading its tiles.
        let multiplying = (products * rows / 64 * 4) as f64 * (columns as f64 / 2.0).max((64 + columns) as f64 / 4.0);
        let loaded: f64 =
            self.plane_bytes().iter().zip(self.planes).map(|(&bytes, planes)| f64::from(bytes) * planes as f64).sum();
        let step = (multiplying / efficiency).max(loaded / tuning::LOAD_BYTES_A_CYCLE);
        // Two warpgroups hide each other's waits.
        let waits = if rows == 64 { tuning::LEAST_STEP_CYCLES } else { 0.0 };
        let step_latency =
            step.max(multiplying + waits).max(tuning::LOAD_LATENCY / (self.stages(gpu, epilogue) - 1) as f64);
        let (store, unhidden) = (epilogue.cycles, tuning::PIPELINE_UNHIDDEN);
        TileCost {
            tile: [rows, columns],
            depth: self.depth(),
            resident,
            step,
            step_latency,
            start: tuning::TILE_CYCLES,
            store,
            unhidden,
            crowding: tuning::CROWDING,
            hides_stores: false,
        }
    }

    /// The launch of a kernel that is built on `pipeline.cuh` and `patch.cuh`, with `more` arguments.
    pub fn launch(
        &self,
        task: &Task,
        gpu: &Gpu,
        schedule: &Schedule,
        kernel: Kernel,
        [batch, steps]: [&[Mode]; 2],
        more: impl Field,
    ) -> Option<Launch> {
        let PipelineShape { tile: [rows, columns], resident, .. } = self.shape;
        let ([a, b], epilogue) = (self.inputs, Epilogue::new(task, true));
        let trades_registers = rows == 128 && columns * self.planes[1] >= tuning::TRADE_REGISTERS_FROM;
        let feed = fields! {
            a: a.map(rows), b: b.map(columns), schedule: schedule.fields(task, rows), batch, steps, plane_bytes: Each(self.plane_bytes()),
        };
        let arguments = fields! { feed, operands: task, m: &*task.problem.m, n: &*task.problem.n, ..more };
        let threads = 2 * rows + if trades_registers { 128 } else { 32 };
        let shared = self.before_ring(&epilogue) + self.stages(gpu, &epilogue) * self.stage_bytes();
        let shared = shared.max(self.before_ring(&epilogue) + schedule.shared(task, self.shape.tile));
        epilogue
            .specialise(kernel, columns)
            .with("TILE_M", rows)
            .with("TILE_N", columns)
            .with("RESIDENT", resident)
            .with("DEPTH", self.depth())
            .with("STEP_TERMS", self.depth())
            .with("A_PLANES", self.planes[0])
            .with("B_PLANES", self.planes[1])
            .with("A_LINE", SWIZZLE / a.width)
            .with("B_LINE", SWIZZLE / b.width)
            .with("STAGES", self.stages(gpu, &epilogue))
            .with("TRADES_REGISTERS", trades_registers)
            .with("A_ALONG_K", a.along_k())
            .with("B_ALONG_K", b.along_k())
            .with("BATCH_RANK", rank(batch))
            .with("K_RANK", rank(steps))
            .asserting(format_args!("THREADS == {threads} && STAGE_BYTES == {}", self.stage_bytes()))
            .launch([schedule.blocks(gpu.processors * resident), 1], threads, shared, arguments)
    }
}
