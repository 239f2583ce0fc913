//! The thirds plans: an f32 or complex64 product as six products of bf16 thirds, cut inside one launch of `thirds.cu`.

use anystride_core::{DType, Operand, Value};

use super::tiled::block::Gather;
use super::tiled::contiguity::arranged_as;
use super::tiled::epilogue::Epilogue;
use super::tiled::schedule::{Parts, Schedule, TileCost};
use super::{Choice, Composer, Offer, Task, fastest};
use crate::arguments::rank;
use crate::gpu::{Gpu, RESERVED_SHARED};
use crate::tuning::thirds as tuning;
use crate::tuning::tiled::{
    CROWDING, LOAD_BYTES_A_CYCLE, LOAD_LATENCY, MOST_BLOCKS, PipelineShape, STAGE_PADDING, STAGED_BYTES,
};

/// The real terms of k in a step.
const DEPTH: usize = 32;

/// The shared memory for aligning the planes.
const ALIGNMENT: usize = 1024;

/// The products of thirds that stand for one of f32.
pub const PAIRS: f64 = 6.0;

/// The form that multiplies by wgmma.
pub mod hopper {
    use super::{Gpu, Offer, Task};

    pub const NAME: &str = "thirds";

    pub fn offer(task: &Task, gpu: &Gpu, room: usize) -> Option<Offer> {
        gpu.is_hopper().then(|| super::offer(NAME, task, gpu, room))?
    }
}

/// The form that multiplies by mma.
pub mod portable {
    use super::{Gpu, Offer, Task};

    pub const NAME: &str = "thirds-portable";

    pub fn offer(task: &Task, gpu: &Gpu, room: usize) -> Option<Offer> {
        super::offer(NAME, task, gpu, room)
    }
}

#[derive(Clone, Copy)]
struct Thirds {
    wgmma: bool,
    /// A tile has at least 64 rows but may have few columns, so which input gives the rows matters.
    swapped: bool,
    /// Its columns are real.
    shape: PipelineShape,
    /// The reals in an element.
    reals: usize,
    parts: Parts,
}

/// Whether it is a product that need not keep to IEEE operations, and the tensor cores promise enough.
pub fn applies(task: &Task, gpu: &Gpu) -> bool {
    let (formula, k) = (task.problem.formula, task.problem.sizes()[3]);
    let promising = gpu.tensor_rate(DType::BF16) >= Some(PAIRS * tuning::LEAST_GAIN * gpu.plain_rate(DType::F32));
    let allowed = task.allows_pieces() && formula.dtype(Operand::B) == Some(formula.input());
    formula.value == Value::Product && allowed && promising && task.reals() * k >= tuning::LEAST_TERMS
}

fn offer(name: &'static str, task: &Task, gpu: &Gpu, room: usize) -> Option<Offer> {
    if !applies(task, gpu) {
        return None;
    }
    let (wgmma, reals, k) = (name == hopper::NAME, task.reals(), task.problem.sizes()[3]);
    let (choice, cost) = fastest([false, true].into_iter().filter_map(|swapped| {
        let task = &arranged_as(task, swapped);
        let (gathers, store) = (Gather::both(task), Epilogue::new(task, true).cycles);
        fastest(tuning::SHAPES.iter().filter_map(|&shape| {
            let choice = Thirds { wgmma, swapped, shape, reals, parts: Parts::ONE };
            let (parts, cost) =
                Schedule::best_parts(task, gpu, room, &choice.cost(gpu, &gathers, store)?, k.div_ceil(choice.terms()))?;
            Some((Thirds { parts, ..choice }, cost))
        }))
    }))?;
    Some(Offer::new(name, cost, choice.parts.scratch(task), choice))
}

impl Thirds {
    /// The rows and columns of a tile, in elements.
    fn tile(&self) -> [usize; 2] {
        [self.shape.tile[0], self.shape.tile[1] / self.reals]
    }

    /// Whether its two warpgroups must hide each other's cutting, since no other block can.
    fn takes_turns(&self) -> bool {
        self.shape.tile[0] > 64 && self.shape.resident == 1
    }

    /// The terms of k in a step.
    fn terms(&self) -> usize {
        DEPTH / self.reals
    }

    /// The bytes of one stage, with the padding of `products.cuh`.
    fn stage_bytes(&self, [a, b]: &[Gather; 2]) -> usize {
        let ([rows, columns], padding) = (self.tile(), if a.along_k { 32 } else { 16 * self.reals });
        rows / 64 * a.tile_bytes(64, self.terms(), padding) + b.tile_bytes(columns, self.terms(), 16)
    }

    /// The shared memory that the planes and then the epilogue use.
    fn before_stages(&self) -> usize {
        let [rows, columns] = self.shape.tile;
        (3 * 128 * columns).max(rows / 2 * ((4 * columns).min(STAGED_BYTES) + STAGE_PADDING))
    }

    fn stages(&self, gpu: &Gpu, gathers: &[Gather; 2]) -> Option<usize> {
        let share = (gpu.shared + RESERVED_SHARED) / self.shape.resident - RESERVED_SHARED - 16;
        let stages = share.checked_sub(ALIGNMENT + self.before_stages())? / self.stage_bytes(gathers);
        (stages >= 2).then_some(stages.min(tuning::MOST_STAGES))
    }

    fn cost(&self, gpu: &Gpu, gathers: &[Gather; 2], store: f64) -> Option<TileCost> {
        let PipelineShape { tile: [rows, columns], resident, efficiency } = self.shape;
        let peak = PAIRS * (rows * columns * DEPTH) as f64 / gpu.tensor_rate(DType::BF16)?;
        let multiplying = peak / efficiency * if self.wgmma { 1.0 } else { tuning::MMA_SLOWDOWN };
        let (tile, depth) = (self.tile(), self.terms());
        let turning = (columns - tile[1]) as f64 * DEPTH as f64 * tuning::CYCLES_A_TURN;
        let (mut loading, mut issuing) = (0.0, turning);
        for (gather, lines) in gathers.iter().zip(tile) {
            let elements = (lines * depth) as f64;
            loading += elements * gather.traffic(lines, depth) / LOAD_BYTES_A_CYCLE;
            issuing +=
                elements * (self.reals as f64 * tuning::CYCLES_A_CUT + tuning::LOAD_SLOWDOWN * gather.issue_cycles());
        }
        let exposed = if self.takes_turns() { tuning::EXPOSED_IN_TURNS } else { tuning::EXPOSED };
        let step = (multiplying.max(issuing) + exposed * multiplying.min(issuing)).max(loading);
        // A lone block's warps wait for each of their own instructions.
        let alone = multiplying.max(issuing) + tuning::STEP_CYCLES;
        let step_latency = step.max(alone).max(LOAD_LATENCY / (self.stages(gpu, gathers)? - 1) as f64);
        let (start, unhidden) =
            (if self.takes_turns() { tuning::TILE_CYCLES_IN_TURNS } else { tuning::TILE_CYCLES }, tuning::UNHIDDEN);
        Some(TileCost {
            tile,
            depth,
            resident,
            step,
            step_latency,
            start,
            store,
            unhidden,
            crowding: CROWDING,
            hides_stores: false,
        })
    }
}

impl Choice for Thirds {
    fn lower(&self, task: &Task, to: &mut Composer) -> Option<()> {
        let (task, tile @ [rows, columns]) = (&arranged_as(task, self.swapped), self.tile());
        let (k, gathers) = (task.problem.sizes()[3], Gather::both(task));
        let (stages, stage_bytes) = (self.stages(to.gpu, &gathers)?, self.stage_bytes(&gathers));
        let schedule = Schedule::whole(task, tile, k.div_ceil(self.terms())).in_parts(self.parts);
        let unit = if self.wgmma { "wgmma" } else { "mma" };
        to.note(format_args!("three bf16 thirds of each input, {rows}×{columns} tiles gathered in place, {unit}"));
        let stays = self.shape.tile[1] >= tuning::LEAST_STAYING_COLUMNS;
        let blocks =
            schedule.resident_blocks(if stays { to.gpu.processors * self.shape.resident } else { MOST_BLOCKS });
        schedule.lower(task, "thirds/thirds.cu", to, |task, kernel| {
            let epilogue = Epilogue::new(task, true);
            let shared = ALIGNMENT + self.before_stages() + stages * stage_bytes;
            Gather::specialise(task, self.terms(), epilogue.specialise(kernel, columns))
                .with("BATCH_RANK", rank(&task.problem.batch))
                .with("FROM_REGISTERS", self.wgmma)
                .with("STEP_TERMS", self.terms())
                .with("TILE_M", rows)
                .with("TILE_N", self.shape.tile[1])
                .with("BURST", if self.wgmma { tuning::burst(self.reals * k) } else { 1 })
                .with("STAGES", stages)
                .with("STAGES_START", self.before_stages())
                .with("RESIDENT", self.shape.resident)
                .with("TAKES_TURNS", self.takes_turns())
                .asserting("sizeof(Out) * THREADS / 32 * WarpPatch::STAGE_ELEMENTS <= STAGES_START")
                .asserting(format_args!("DEPTH == {DEPTH} && {} * STAGE == {stage_bytes}", task.width(Operand::A)))
                .launch(
                    [blocks, 1],
                    2 * rows,
                    shared.max(schedule.shared(task, tile)),
                    schedule.arguments(task, rows, ()),
                )
        })
    }
}
