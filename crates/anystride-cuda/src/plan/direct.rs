//! The direct plan: a small product whose warps read straight into registers and share k, by `direct.cu`.

use anystride_core::{DType, Operand, Value};

use super::tiled::contiguity::{Axis, Contiguity, arranged, lies_along_k};
use super::tiled::epilogue::Epilogue;
use super::tiled::schedule::{Parts, Schedule, TileCost};
use super::{Choice, Composer, Offer, Task, fastest, thirds};
use crate::arguments::rank;
use crate::gpu::{Gpu, REGISTERS, VECTOR, WARP};
use crate::tuning::direct as tuning;

pub const NAME: &str = "direct";

/// The bytes of k in a step.
const STEP_BYTES: usize = 4 * VECTOR;

/// How one input is read: the planner's side of `reader.cuh`.
#[derive(Clone, Copy)]
struct Reader {
    along_k: bool,
    /// Whether it comes in vectors.
    whole: bool,
    access: Contiguity,
}

impl Reader {
    /// `None` for halves that do not come in vectors, since each would fill a register.
    fn both(task: &Task) -> Option<[Self; 2]> {
        let [a, b] = [Operand::A, Operand::B].map(|input| {
            let along_k = lies_along_k(&task.problem, input);
            let access = Contiguity::along(task, input, if along_k { Axis::K } else { Axis::own(input) });
            let whole = access.whole * task.width(input) == VECTOR;
            (whole || task.width(input) == 4).then_some(Self { along_k, whole, access })
        });
        Some([a?, b?])
    }
}

#[derive(Clone, Copy)]
struct Direct {
    tile: [usize; 2],
    warps: usize,
    parts: Parts,
}

/// Applies to a product of one half type, or of f32 where its thirds are allowed.
pub fn offer(task: &Task, gpu: &Gpu, room: usize) -> Option<Offer> {
    let formula = task.problem.formula;
    let is_half = matches!(formula.input(), DType::F16 | DType::BF16);
    if formula.value != Value::Product || !task.is_uniform() || !(is_half || thirds::applies(task, gpu)) {
        return None;
    }
    let task = &arranged(task);
    let (readers, store) = (Reader::both(task)?, Epilogue::new(task, false).cycles);
    let shapes =
        tuning::TILES.iter().flat_map(|&tile| tuning::warps(steps(task)).iter().map(move |&warps| (tile, warps)));
    let (choice, cost) = fastest(shapes.filter_map(|(tile, warps)| {
        let choice = Direct { tile, warps, parts: Parts::ONE };
        let cost = choice.cost(task, gpu, &readers, store)?;
        let (parts, time) = Schedule::best_parts(task, gpu, room, &cost, steps(task))?;
        Some((Direct { parts, ..choice }, time))
    }))?;
    let cost = cost + (cost - tuning::LONG_TIME).max(0.0);
    Some(Offer::new(NAME, cost, choice.parts.scratch(task), choice))
}

fn depth(task: &Task) -> usize {
    STEP_BYTES / task.width(Operand::A)
}

fn steps(task: &Task) -> usize {
    task.problem.sizes()[3].div_ceil(depth(task))
}

impl Direct {
    /// The blocks on a multiprocessor, and the steps that a warp then has registers to load ahead.
    fn occupancy(&self, task: &Task) -> Option<(usize, usize)> {
        let [rows, columns] = self.tile;
        let thirds = if task.width(Operand::A) == 4 { rows * 3 / 4 + tuning::CUTTING_REGISTERS } else { 0 };
        let (fixed, step) =
            (rows * columns / WARP + (rows + columns) / 4 + thirds + tuning::OTHER_REGISTERS, (rows + columns) / 2);
        let registers = if fixed + step <= 128 { 128 } else { 256 };
        let resident = REGISTERS / (registers * WARP * self.warps);
        (resident > 0).then_some((resident, ((registers - fixed) / step).min(tuning::MOST_AHEAD)))
    }

    fn shared(&self, [_, b]: &[Reader; 2]) -> usize {
        self.warps * self.tile[0] * (self.tile[1] + if b.along_k { 8 } else { 4 }) * 4
    }

    fn cost(&self, task: &Task, gpu: &Gpu, readers: &[Reader; 2], store: f64) -> Option<TileCost> {
        let (tile @ [rows, columns], depth, width) = (self.tile, depth(task), task.width(Operand::A));
        let resident = self.occupancy(task)?.0.min(gpu.blocks_sharing(self.shared(readers)));
        let (pairs, cutting) = if width == 4 { (thirds::PAIRS, tuning::CYCLES_A_CUT) } else { (1.0, 0.0) };
        let multiplying = pairs * (rows * columns * depth) as f64 / gpu.tensor_rate(DType::BF16)?;
        let issuing = multiplying * tuning::MMA_SLOWDOWN + ((rows + columns) * depth) as f64 * cutting;
        let bytes = |(reader, lines): (&Reader, usize)| {
            let (span, slowdown) = if reader.along_k { (depth, 1.0) } else { (lines, tuning::ACROSS_SLOWDOWN) };
            let slowdown = if reader.whole { slowdown } else { tuning::SINGLY_SLOWDOWN };
            (lines * depth) as f64 * reader.access.traffic(width, span) * slowdown
        };
        let step = issuing.max(readers.iter().zip(tile).map(bytes).sum::<f64>() / tuning::LOAD_BYTES_A_CYCLE);
        let step_latency = step + (tuning::LONE_SLOWDOWN * issuing + tuning::STEP_CYCLES) / self.warps as f64;
        let start = tuning::TILE_CYCLES + (self.warps * rows * columns) as f64 * tuning::CYCLES_A_SHARED_SUM;
        let (unhidden, crowding, hides_stores) = (tuning::UNHIDDEN, 0.0, false);
        (resident > 0).then_some(TileCost {
            tile,
            depth,
            resident,
            step,
            step_latency,
            start,
            store,
            unhidden,
            crowding,
            hides_stores,
        })
    }
}

impl Choice for Direct {
    fn lower(&self, task: &Task, to: &mut Composer) -> Option<()> {
        let (task, tile @ [rows, columns]) = (&arranged(task), self.tile);
        let (readers @ [a, b], (resident, ahead)) = (Reader::both(task)?, self.occupancy(task)?);
        let parts = self.parts.if_enough(task, steps(task), depth(task))?;
        let schedule = Schedule::whole(task, tile, steps(task)).in_parts(parts);
        if task.width(Operand::A) == 4 {
            to.note(format_args!("three bf16 thirds of each input, "));
        }
        to.note(format_args!("{rows}×{columns} tiles of {} warps, mma", self.warps));
        schedule.lower(task, "direct/direct.cu", to, |task, kernel| {
            Epilogue::new(task, false)
                .specialise(kernel, columns)
                .with("BATCH_RANK", rank(&task.problem.batch))
                .with("K_RANK", rank(&task.problem.k))
                .with("A_ALONG_K", a.along_k)
                .with("A_WHOLE", a.whole)
                .with("B_ALONG_K", b.along_k)
                .with("B_WHOLE", b.whole)
                .with("STEP_TERMS", depth(task))
                .with("TILE_M", rows)
                .with("TILE_N", columns)
                .with("WARPS", self.warps)
                .with("AHEAD", ahead)
                .with("RESIDENT", resident)
                .asserting(format_args!("4 * WARPS * TILE_M * PITCH == {}", self.shared(&readers)))
                .launch(
                    [schedule.count(), 1],
                    WARP * self.warps,
                    self.shared(&readers),
                    schedule.arguments(task, rows, ()),
                )
        })
    }
}
