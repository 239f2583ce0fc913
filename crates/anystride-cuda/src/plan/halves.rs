//! The plan `split`: a large f32 product as three products of f16 halves on the tensor cores, under a guard.
//!
//! Four launches: survey the lines, halve them into scratch, multiply and guard, and repair what the guard refused.

use anystride_core::{MOST_TERMS, Mode, Modes, Operand, Value};

use super::tiled::block::{Block, Gather};
use super::tiled::contiguity::arranged;
use super::tiled::epilogue::Epilogue;
use super::tiled::pipeline::{Pipeline, TmaInput};
use super::tiled::schedule::{Schedule, TileCost};
use super::{Choice, Composer, Offer, Task, fastest};
use crate::arguments::{Field, fields, rank};
use crate::gpu::Gpu;
use crate::kernel::Kernel;
use crate::program::{Address, Launch};
use crate::tuning::tiled::{LARGE_BLOCK, MEDIUM_BLOCK, PipelineShape};
use crate::tuning::{SPARE_BYTES, STEP_TIME, halves as tuning};

pub const NAME: &str = "split";

const INPUTS: [Operand; 2] = [Operand::A, Operand::B];

/// The bytes of a `Survey` of `strips.cuh`, and of a `Line` of `lines.cuh`.
const SURVEY_BYTES: usize = 8;
const LINE_BYTES: usize = 16;

struct Halves(PipelineShape);

/// Applies on Hopper, to an f32 product that need not keep to IEEE operations.
pub fn offer(task: &Task, gpu: &Gpu, room: usize) -> Option<Offer> {
    let [batch, m, n, k] = task.problem.sizes();
    let allowed = task.problem.formula.value == Value::Product && task.allows_pieces();
    if !gpu.is_hopper() || !allowed || !(tuning::LEAST_TERMS..=MOST_TERMS).contains(&k) || batch * m.max(n) >= 1 << 28 {
        return None;
    }
    let (task, mut trial) = (&arranged(task), Composer::new(gpu));
    let (places, narrowest) = (Places::reserve(task, &mut trial)?, task.width(Operand::A).min(task.width(Operand::B)));
    if trial.scratch > room.min(task.footprint().saturating_mul(4 / narrowest).saturating_add(SPARE_BYTES)) {
        return None;
    }

    let epilogue = Epilogue::new(task, true);
    let (shape, multiplying) = fastest(tuning::SHAPES.iter().map(|&shape| {
        let (pipeline, schedule) = places.pipeline(task, shape);
        let cost = TileCost { store: epilogue.cycles + tuning::GUARD_CYCLES, ..pipeline.cost(gpu, 3, &epilogue) };
        (shape, schedule.time(task, gpu, &cost))
    }))?;
    // Each input is read twice, and its halves are written.
    let traffic = |input| {
        let read = Gather::new(task, input).traffic(4, tuning::SIDE, tuning::SIDE);
        task.problem.elements(input) as f64 * (2.0 * read + 4.0)
    };
    let cost = multiplying + 3.0 * STEP_TIME + gpu.memory_time(INPUTS.map(traffic)[..own_sides(task)].iter().sum());
    Some(Offer::new(NAME, cost, trial.scratch, Halves(shape)))
}

impl Choice for Halves {
    fn lower(&self, task: &Task, to: &mut Composer) -> Option<()> {
        let (task, [rows, columns]) = (&arranged(task), self.0.tile);
        let places = Places::reserve(task, to)?;
        to.note(format_args!("both inputs as two f16 halves, {rows}×{columns} tiles by TMA, wgmma, guarded"));
        to.launch(places.pass("halves/survey.cu", task))?;
        to.launch(places.pass("halves/halve.cu", task))?;
        to.launch(places.guarded(task, to.gpu, self.0))?;
        to.launch(places.repair(task, to.gpu))
    }
}

/// How many inputs have lines of their own.
fn own_sides(task: &Task) -> usize {
    if task.needed().is_some_and(|needed| needed.gram) { 1 } else { 2 }
}

/// One input's places in the scratch: the `Side` of `strips.cuh`.
#[derive(Clone, Copy)]
struct Side {
    surveys: Address,
    lines: Address,
    halves: Address,
    /// The input's rows or columns.
    count: usize,
    /// The terms of k in a chunk.
    chunk: usize,
}

/// Where everything lies in the scratch.
struct Places {
    sides: [Side; 2],
    marks: Address,
    flags: Address,
    /// The elements from one line of halves to the next.
    pitch: usize,
}

impl Places {
    fn reserve(task: &Task, from: &mut Composer) -> Option<Self> {
        let [batch, m, n, k] = task.problem.sizes();
        let (pitch, flags) = (k.next_multiple_of(tuning::pitch_multiple(k)), from.reserve(256)?);
        let strips = from.gpu.processors * tuning::STRIPS_A_PROCESSOR;
        let own = own_sides(task);
        let mut sides = [m, n].map(|count| {
            let chunks = strips.div_ceil(batch * count.div_ceil(tuning::SIDE)).min(tuning::MOST_CHUNKS);
            let chunk = k.div_ceil(chunks).next_multiple_of(tuning::SIDE);
            Side { surveys: flags, lines: flags, halves: flags, count, chunk }
        });
        for side in &mut sides[..own] {
            side.surveys = from.reserve(batch * side.count * k.div_ceil(side.chunk) * SURVEY_BYTES)?;
            // The guard reads the lines of whole tiles.
            side.lines = from.reserve((batch * side.count + LARGE_BLOCK.tile[1]) * LINE_BYTES)?;
        }
        for side in &mut sides[..own] {
            side.halves = from.reserve(batch * side.count * pitch * 4)?;
        }
        sides[1] = sides[own - 1];
        // A bit for each sum, in the cells of `Marks`.
        let marks = from.reserve(batch * m.next_multiple_of(16) * n.next_multiple_of(32) / 8)?;
        Some(Self { sides, marks, flags, pitch })
    }

    fn pipeline(&self, task: &Task, shape: PipelineShape) -> (Pipeline, Schedule) {
        let [batch, _, _, k] = task.problem.sizes();
        let inputs = self.sides.map(|side| TmaInput {
            address: side.halves,
            width: 2,
            rows: (side.count, self.pitch as isize),
            depth: (k, 1),
            outer: (2 * batch, (side.count * self.pitch) as isize),
        });
        let pipeline = Pipeline { shape, inputs, planes: 2 };
        (pipeline, Schedule::whole(task, shape.tile, k.div_ceil(pipeline.depth())))
    }

    /// The `Guard` of `lines.cuh`.
    fn guard(&self) -> impl Field {
        fields! { rows: self.sides[0].lines, columns: self.sides[1].lines, marks: self.marks, flags: self.flags }
    }

    /// One of the two passes over the inputs.
    fn pass(&self, file: &'static str, task: &Task) -> Option<Launch> {
        let (problem, [batch, _, _, k]) = (&task.problem, task.problem.sizes());
        let [strips_of_a, strips_of_b] =
            self.sides.map(|side| batch * side.count.div_ceil(tuning::SIDE) * k.div_ceil(side.chunk));
        let [a, b] = INPUTS.map(|input| {
            let Side { surveys, lines, halves, chunk, .. } = self.sides[input as usize];
            fields! { input: task.address(input), surveys, lines, halves, chunks: k.div_ceil(chunk), chunk_length: chunk }
        });
        let arguments = fields! {
            a, b, flags: self.flags, strips_of_a, pitch: self.pitch,
            batch: &*problem.batch, m: &*problem.m, n: &*problem.n, k: &*problem.k,
        };
        Gather::specialise(task, tuning::SIDE, Kernel::new(file, task.index_type(1)))
            .with("BATCH_RANK", rank(&problem.batch))
            .with("M_RANK", rank(&problem.m))
            .with("N_RANK", rank(&problem.n))
            .asserting(format_args!("SIDE == {} && sizeof(Survey) == {SURVEY_BYTES}", tuning::SIDE))
            .asserting(format_args!("sizeof(Line) == {LINE_BYTES}"))
            .launch([strips_of_a + (own_sides(task) - 1) * strips_of_b, 1], 4 * tuning::SIDE, 0, arguments)
    }

    fn guarded(&self, task: &Task, gpu: &Gpu, shape: PipelineShape) -> Option<Launch> {
        let (pipeline, schedule) = self.pipeline(task, shape);
        // Each matrix of the batch has its two planes.
        let planes = task.problem.batch.iter().scan(2, |stride, mode| {
            let own = std::mem::replace(stride, *stride * mode.extent as isize);
            Some(Mode { a: own, b: own, ..*mode })
        });
        let kernel = schedule.kernel(task, "halves/guarded.cu").with("BURST", tuning::burst(task.problem.sizes()[3]));
        let modes = [&planes.collect::<Modes>()[..], &pipeline.steps(&[])];
        pipeline.launch(task, gpu, &schedule, kernel, modes, fields! { guard: self.guard() })
    }

    fn repair(&self, task: &Task, gpu: &Gpu) -> Option<Launch> {
        let [batch, m, n, k] = task.problem.sizes();
        let large = batch * m * n >= gpu.processors * LARGE_BLOCK.tile[0] * LARGE_BLOCK.tile[1];
        let block = Block::new(task, if large { LARGE_BLOCK } else { MEDIUM_BLOCK }, false);
        let schedule = Schedule::whole(task, block.shape.tile, k.div_ceil(block.depth));
        let kernel = schedule.kernel(task, "halves/repair.cu").with("SINGLY", tuning::SINGLY);
        block.launch(task, gpu, &schedule, kernel, gpu.processors * block.resident(), fields! { guard: self.guard() })
    }
}
