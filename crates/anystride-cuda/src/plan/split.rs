//! The split plan: a large f32 product as three products of f16 parts on the tensor cores, under a guard.
//!
//! Four launches: survey the lines, halve them into scratch, multiply and guard, and repair what the guard refused.

use anystride_core::{DType, MOST_TERMS, Mode, Modes, Operand, Precision, Value};

use super::tiled::access::arranged;
use super::tiled::block::{Block, Gather};
use super::tiled::cut::{Cut, Pace};
use super::tiled::pipeline::{Pipeline, Source};
use super::tiled::stores::Stores;
use super::{Task, rank};
use crate::gpu::Gpu;
use crate::kernel::{Kernel, source};
use crate::program::{Address, Argument, Launch, Program, Step};
use crate::tuning::tiled::{LARGE_BLOCK, MEDIUM_BLOCK};
use crate::tuning::{SPARE_BYTES, STEP_TIME, split as tuning};

const INPUTS: [Operand; 2] = [Operand::A, Operand::B];

/// Offers a program on Hopper, for an f32 product that need not keep to IEEE operations.
pub fn plan(task: &Task, gpu: &Gpu, room: usize) -> Option<Program> {
    let formula = task.problem.formula;
    let [batch, m, n, k] = task.problem.sizes();
    let allowed =
        formula.value == Value::Product && formula.input() == DType::F32 && formula.precision != Precision::Ieee;
    if !gpu.is_hopper() || !allowed || !(tuning::LEAST_TERMS..=MOST_TERMS).contains(&k) || batch * m.max(n) >= 1 << 28 {
        return None;
    }
    let task = arranged(task);
    let scratch = Scratch::new(&task, gpu);
    if scratch.end > room.min(task.footprint().saturating_add(SPARE_BYTES)) {
        return None;
    }

    let stores = Stores::new(&task, true);
    let shapes = tuning::SHAPES.iter();
    let offers = shapes.map(|&shape| {
        let pipeline = Pipeline { shape, sources: scratch.sources(&task), planes: 2 };
        let cut = Cut::whole(&task, shape.tile, k.div_ceil(pipeline.depth()));
        let pace = Pace { store: stores.cycles + tuning::GUARD_CYCLES, ..pipeline.pace(gpu, 3, &stores) };
        (pipeline, cut, cut.time(&task, gpu, &pace))
    });
    let (pipeline, cut, multiplying) = offers.min_by(|x, y| x.2.total_cmp(&y.2))?;
    // Each input is read twice, and its parts are written.
    let traffic = |input| {
        task.problem.elements(input) as f64
            * (2.0 * Gather::new(&task, input).traffic(4, tuning::SIDE, tuning::SIDE) + 4.0)
    };
    let cost = multiplying + 3.0 * STEP_TIME + gpu.memory_time(INPUTS.map(traffic).iter().sum());

    let launches = [
        pass(Kernel::new(source!("split/survey.cu")), &task, &scratch),
        pass(Kernel::new(source!("split/halve.cu")), &task, &scratch),
        guarded(&task, gpu, &scratch, &pipeline, &cut),
        repair(&task, gpu, &scratch),
    ];
    let [rows, columns] = pipeline.shape.tile;
    let summary = format!("both inputs as two f16 parts, {rows}×{columns} tiles by TMA, wgmma, guarded");
    Some(Program { name: "split", summary, cost, scratch: scratch.end, steps: launches.map(Step::Launch).into() })
}

/// Where everything lies in the scratch, in bytes; pairs are for a and for b. The first word says whether any sum is
/// marked. `strips.cuh` and `lines.cuh` have the layouts.
struct Scratch {
    findings: [usize; 2],
    lines: [usize; 2],
    parts: [usize; 2],
    marks: usize,
    end: usize,
    /// The elements from one line of parts to the next.
    pitch: usize,
    /// The terms of k in a chunk.
    chunk: [usize; 2],
}

impl Scratch {
    fn new(task: &Task, gpu: &Gpu) -> Self {
        let [batch, m, n, k] = task.problem.sizes();
        let pitch = k.next_multiple_of(tuning::pitch_multiple(k));
        let chunk = [m, n].map(|lines| {
            let wanted = (gpu.processors * tuning::STRIPS_A_PROCESSOR).div_ceil(batch * lines.div_ceil(tuning::SIDE));
            k.div_ceil(wanted.min(tuning::MOST_CHUNKS)).next_multiple_of(tuning::SIDE)
        });
        let mut end = 256;
        let mut take = |bytes: usize| {
            let start = end;
            end += bytes.next_multiple_of(256);
            start
        };
        let findings = [(m, chunk[0]), (n, chunk[1])].map(|(lines, chunk)| take(batch * lines * k.div_ceil(chunk) * 8));
        // The guard reads the lines of whole tiles.
        let lines = [m, n].map(|lines| take((batch * lines + LARGE_BLOCK.tile[1]) * 16));
        let parts = [m, n].map(|lines| take(batch * lines * pitch * 4));
        let marks = take(batch * m.div_ceil(16) * n.div_ceil(32) * 64);
        Self { findings, lines, parts, marks, end, pitch, chunk }
    }

    fn sources(&self, task: &Task) -> [Source; 2] {
        let [batch, m, n, k] = task.problem.sizes();
        [(m, self.parts[0]), (n, self.parts[1])].map(|(lines, parts)| Source {
            address: Address::SCRATCH.plus(parts as isize),
            width: 2,
            rows: (lines, self.pitch as isize),
            depth: (k, 1),
            outer: (2 * batch, (lines * self.pitch) as isize),
        })
    }

    /// The arguments for `GUARD_PARAMETERS`.
    fn guard_arguments(&self) -> [Argument; 4] {
        [self.lines[0], self.lines[1], self.marks, 0]
            .map(|offset| Argument::Pointer(Address::SCRATCH.plus(offset as isize)))
    }
}

/// The arguments for the groups batch, m, n and k.
fn groups(task: &Task) -> [Argument; 4] {
    let problem = &task.problem;
    [&problem.batch, &problem.m, &problem.n, &problem.k].map(|modes| task.index_width().group(modes))
}

/// One of the two passes over the inputs.
fn pass(kernel: Kernel, task: &Task, scratch: &Scratch) -> Launch {
    let (problem, index) = (&task.problem, task.index_width());
    let [batch, m, n, k] = problem.sizes();
    let kernel = Gather::specialise(task, tuning::SIDE, kernel.with_index(index))
        .with("BATCH_RANK", rank(&problem.batch))
        .with("M_RANK", rank(&problem.m))
        .with("N_RANK", rank(&problem.n));
    let chunks = scratch.chunk.map(|chunk| k.div_ceil(chunk));
    let [of_a, of_b] =
        [(m, chunks[0]), (n, chunks[1])].map(|(lines, chunks)| batch * lines.div_ceil(tuning::SIDE) * chunks);
    let places: Vec<_> =
        [scratch.findings, scratch.lines, scratch.parts].concat().into_iter().map(|at| at as isize).collect();
    let strips = [of_a, scratch.pitch, chunks[0], scratch.chunk[0], chunks[1], scratch.chunk[1]];
    let mut arguments = INPUTS.map(|input| task.pointer(input)).to_vec();
    arguments.extend([
        Argument::Pointer(Address::SCRATCH),
        Argument::longs(&places),
        index.values(strips.map(|x| x as isize)),
    ]);
    arguments.extend(groups(task));
    Launch { kernel, grid: [(of_a + of_b) as u32, 1, 1], threads: 4 * tuning::SIDE as u32, shared: 0, arguments }
}

fn guarded(task: &Task, gpu: &Gpu, scratch: &Scratch, pipeline: &Pipeline, cut: &Cut) -> Launch {
    let (problem, index) = (&task.problem, task.index_width());
    // Each matrix of the batch has its two planes.
    let planes = problem.batch.iter().scan(2, |stride, mode| {
        let own = std::mem::replace(stride, *stride * mode.extent as isize);
        Some(Mode { a: own, b: own, ..*mode })
    });
    let (batch, steps): (Modes, _) = (planes.collect(), pipeline.steps(&[]));
    let kernel = Kernel::new(source!("split/guarded.cu")).with("BURST", tuning::burst(problem.sizes()[3]));
    let mut launch = pipeline.launch(task, gpu, cut, index, kernel, [&batch, &steps]);
    launch.arguments.extend(scratch.guard_arguments());
    launch
}

fn repair(task: &Task, gpu: &Gpu, scratch: &Scratch) -> Launch {
    let (problem, index) = (&task.problem, task.index_width());
    let [batch, m, n, k] = problem.sizes();
    let large = batch * m * n >= gpu.processors * LARGE_BLOCK.tile[0] * LARGE_BLOCK.tile[1];
    let block = Block::new(task, if large { LARGE_BLOCK } else { MEDIUM_BLOCK }, false);
    let cut = Cut::whole(task, block.shape.tile, k.div_ceil(block.depth));
    let kernel = Kernel::new(source!("split/repair.cu")).with_formula(&problem.formula).with_index(index);
    let kernel = block.specialise(task, gpu, kernel).with("SINGLY", tuning::SINGLY);
    let mut arguments = task.operand_arguments();
    arguments.push(cut.argument(index, block.shape.tile[0]));
    arguments.extend(groups(task).into_iter().chain(scratch.guard_arguments()));
    let blocks = cut.count().min(gpu.processors * block.resident());
    Launch {
        kernel,
        grid: [blocks as u32, 1, 1],
        threads: block.threads() as u32,
        shared: block.shared(gpu),
        arguments,
    }
}
