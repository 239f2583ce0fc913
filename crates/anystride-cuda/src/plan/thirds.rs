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
use crate::tuning::tiled::{LOAD_BYTES_A_CYCLE, LOAD_LATENCY, MOST_BLOCKS, PipelineShape};

/// The real terms of k in a step.
const DEPTH: usize = 32;

/// The products of thirds that stand for one of f32.
const PAIRS: f64 = 6.0;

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

/// Applies to a product that need not keep to IEEE operations, where the tensor cores promise enough.
fn offer(name: &'static str, task: &Task, gpu: &Gpu, room: usize) -> Option<Offer> {
    let (formula, k) = (task.problem.formula, task.problem.sizes()[3]);
    let promising = gpu.tensor_rate(DType::BF16)? / PAIRS >= tuning::LEAST_GAIN * gpu.plain_rate(DType::F32);
    let (allowed, reals) = (task.allows_pieces() && formula.dtype(Operand::B) == Some(formula.input()), task.reals());
    if formula.value != Value::Product || !allowed || !promising || reals * k < tuning::LEAST_TERMS {
        return None;
    }
    let wgmma = name == hopper::NAME;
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

    /// The terms of k in a step.
    fn terms(&self) -> usize {
        DEPTH / self.reals
    }

    /// The bytes of one stage, with the padding of `products.cuh`.
    fn stage_bytes(&self, [a, b]: &[Gather; 2]) -> usize {
        let ([rows, columns], padding) = (self.tile(), if a.along_k { 32 } else { 16 * self.reals });
        a.tile_bytes(rows, self.terms(), padding) + b.tile_bytes(columns, self.terms(), 16)
    }

    /// The shared memory before the stages: room to align the planes, and those.
    fn before_stages(&self) -> usize {
        1024 + 3 * 128 * self.shape.tile[1]
    }

    fn stages(&self, gpu: &Gpu, gathers: &[Gather; 2]) -> Option<usize> {
        let share = (gpu.shared + RESERVED_SHARED) / self.shape.resident - RESERVED_SHARED - 16;
        let stages = share.checked_sub(self.before_stages())? / self.stage_bytes(gathers);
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
        let step = (multiplying.max(issuing) + tuning::EXPOSED * multiplying.min(issuing)).max(loading);
        // A lone block's warps wait for each of their own instructions.
        let alone = multiplying.max(issuing) + tuning::STEP_CYCLES;
        let step_latency = step.max(alone).max(LOAD_LATENCY / (self.stages(gpu, gathers)? - 1) as f64);
        let (start, unhidden) = (tuning::TILE_CYCLES, tuning::UNHIDDEN);
        Some(TileCost { tile, depth, resident, step, step_latency, start, store, unhidden })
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
        schedule.lower(task, "thirds/thirds.cu", to, |task, kernel| {
            let epilogue = Epilogue::new(task, true);
            let shared = (self.before_stages() + stages * stage_bytes).max(epilogue.stage_bytes(rows / 16, columns));
            Gather::specialise(task, self.terms(), epilogue.specialise(kernel, columns))
                .with("BATCH_RANK", rank(&task.problem.batch))
                .with("FROM_REGISTERS", self.wgmma)
                .with("STEP_TERMS", self.terms())
                .with("TILE_M", rows)
                .with("TILE_N", self.shape.tile[1])
                .with("BURST", if self.wgmma { tuning::burst(self.reals * k) } else { 1 })
                .with("STAGES", stages)
                .with("RESIDENT", self.shape.resident)
                .asserting(format_args!("DEPTH == {DEPTH} && {} * STAGE == {stage_bytes}", task.width(Operand::A)))
                .launch(
                    [schedule.blocks(MOST_BLOCKS), 1],
                    2 * rows,
                    shared.max(schedule.shared(task, tile)),
                    schedule.arguments(task, rows, ()),
                )
        })
    }
}
