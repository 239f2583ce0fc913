//! Where the halves and the guard lie in the scratch, and the launches that use them.

use anystride_core::{Mode, Modes, Operand, Problem, count};

use crate::arguments::{Field, fields, rank};
use crate::gpu::Gpu;
use crate::kernel::Kernel;
use crate::plan::tiled::block::{Block, Gather};
use crate::plan::tiled::pipeline::{Pipeline, TmaInput};
use crate::plan::tiled::schedule::Schedule;
use crate::plan::{Composer, Task};
use crate::program::{Address, Launch};
use crate::tuning::halves as tuning;
use crate::tuning::tiled::{LARGE_BLOCK, MEDIUM_BLOCK, PipelineShape};

/// The bytes of a `Survey` and of a `Line` of `lines.cuh`.
const SURVEY_BYTES: usize = 8;
const LINE_BYTES: usize = 16;

/// One input's places in the scratch: the `Side` of `strips.cuh`.
#[derive(Clone, Copy)]
struct Side {
    surveys: Address,
    lines: Address,
    halves: Address,
    matrices: usize,
    /// The lines of one matrix.
    count: usize,
    /// The terms of k in a chunk.
    chunk: usize,
}

pub struct Places<'a> {
    task: &'a Task,
    /// The inputs that the passes halve. A Gram product's `b` has the lines of `a`.
    pub halved: &'static [Operand],
    /// `a`, if it is read where it lies.
    streamed: Option<TmaInput>,
    sides: [Side; 2],
    /// The batch's modes, with strides that count each input's matrices.
    matrices: Modes,
    marks: Address,
    flags: Address,
    /// The elements from one line of halves to the next.
    pitch: usize,
}

impl<'a> Places<'a> {
    pub fn reserve(task: &'a Task, streamed: Option<TmaInput>, from: &mut Composer) -> Option<Self> {
        let [batch, m, n, k] = task.problem.sizes();
        let shares_lines = streamed.is_none() && task.needed().is_some_and(|needed| needed.gram);
        let halved: &[_] = match streamed {
            Some(_) => &[Operand::B],
            None if shares_lines => &[Operand::A],
            None => &[Operand::A, Operand::B],
        };
        // Some of a streamed input's rows may have joined the batch, and they all meet the same `b`.
        let (mut matrices, mut counts) = (Modes::new(), [1, 1]);
        for mode in &task.problem.batch {
            let moves_b = mode.b != 0 || streamed.is_none();
            matrices.push(Mode { a: counts[0] as isize, b: isize::from(moves_b) * counts[1] as isize, ..*mode });
            counts = [counts[0] * mode.extent, counts[1] * if moves_b { mode.extent } else { 1 }];
        }

        let (pitch, flags) = (k.next_multiple_of(tuning::pitch_multiple(k)), from.reserve(256)?);
        let strips = from.gpu.processors * tuning::STRIPS_A_PROCESSOR;
        let mut sides = [(counts[0], m), (counts[1], n)].map(|(matrices, count)| {
            let count = if task.reals() == 1 { count } else { 2 * count.next_multiple_of(8) };
            let chunks = strips.div_ceil(matrices * count.div_ceil(tuning::SIDE)).min(tuning::MOST_CHUNKS);
            let chunk = k.div_ceil(chunks).next_multiple_of(tuning::SIDE);
            Side { surveys: flags, lines: flags, halves: flags, matrices, count, chunk }
        });
        for side in &mut sides[..if shares_lines { 1 } else { 2 }] {
            // The guard reads the lines of whole tiles.
            side.lines = from.reserve((side.matrices * side.count + LARGE_BLOCK.tile[1]) * LINE_BYTES)?;
        }
        for &input in halved {
            let side = &mut sides[input as usize];
            side.surveys = from.reserve(side.matrices * side.count * k.div_ceil(side.chunk) * SURVEY_BYTES)?;
            side.halves = from.reserve(side.matrices * side.count * pitch * 4)?;
        }
        sides[1] = sides[usize::from(!shares_lines)];
        // A bit for each sum, in the cells of `Marks`.
        let marks = from.reserve(batch * m.next_multiple_of(16) * n.next_multiple_of(32) / 8)?;
        Some(Self { task, halved, streamed, sides, matrices, marks, flags, pitch })
    }

    pub fn pipeline(&self, shape: PipelineShape) -> (Pipeline, Schedule) {
        let k = self.task.problem.sizes()[3];
        let [a, b] = self.sides.map(|side| TmaInput {
            address: side.halves,
            width: 2,
            rows: (side.count, self.pitch as isize),
            // The terms may change places within runs of 8.
            depth: (k.next_multiple_of(8), 1),
            outer: (2 * side.matrices, (side.count * self.pitch) as isize),
        });
        let a_planes = self.streamed.map_or(2, |a| a.width / 2);
        let pipeline = Pipeline { shape, inputs: [self.streamed.unwrap_or(a), b], planes: [a_planes, 2] };
        let reals = self.task.reals();
        let schedule = Schedule::whole(self.task, shape.tile.map(|lines| lines / reals), k.div_ceil(pipeline.depth()));
        (pipeline, schedule.in_lines(reals))
    }

    /// The `Guard` of `lines.cuh`, with the modes that it borrows.
    fn guard(&self, firsts: &mut Modes) -> impl Field {
        let [m, n] = self.sides.map(|side| side.count as isize);
        firsts.extend(self.matrices.iter().map(|mode| Mode::new(mode.extent, [mode.a * m, mode.b * n])));
        let [rows, columns] = self.sides.map(|side| side.lines);
        fields! { guard: fields! { rows, columns, marks: self.marks, flags: self.flags, firsts: &firsts[..] } }
    }

    /// One of the two passes over the inputs.
    pub fn pass(&self, file: &'static str) -> Option<Launch> {
        let (task, sides) = match self.streamed {
            Some(_) => (&only_b(self.task), [self.sides[1]; 2]),
            None => (self.task, self.sides),
        };
        let (problem, k) = (&task.problem, count(&task.problem.k));
        let strips = sides.map(|side| side.matrices * side.count.div_ceil(tuning::SIDE) * k.div_ceil(side.chunk));
        let [a, b] = [Operand::A, Operand::B].map(|input| {
            let Side { surveys, lines, halves, chunk, .. } = sides[input as usize];
            fields! { input: task.address(input), surveys, lines, halves, chunks: k.div_ceil(chunk), chunk_length: chunk }
        });
        let arguments = fields! {
            a, b, flags: self.flags, strips_of_a: strips[0], pitch: self.pitch,
            batch: &*problem.batch, m: &*problem.m, n: &*problem.n, k: &*problem.k,
        };
        Gather::specialise(task, tuning::SIDE, Kernel::new(file, self.task.index_type(1)))
            .with("PARTS", task.reals())
            .with("BATCH_RANK", rank(&problem.batch))
            .with("M_RANK", rank(&problem.m))
            .with("N_RANK", rank(&problem.n))
            .with("SHUFFLED", self.streamed.is_some_and(|a| a.width == 4 && a.along_k()))
            .asserting(format_args!("SIDE == {} && sizeof(Survey) == {SURVEY_BYTES}", tuning::SIDE))
            .asserting(format_args!("sizeof(Line) == {LINE_BYTES}"))
            .launch([strips[..self.halved.len()].iter().sum(), 1], 4 * tuning::SIDE, 0, arguments)
    }

    pub fn guarded(&self, gpu: &Gpu, shape: PipelineShape) -> Option<Launch> {
        let ((pipeline, schedule), task) = (self.pipeline(shape), self.task);
        // Each matrix of halves has its two planes.
        let planes = self.matrices.iter().zip(&task.problem.batch).map(|(mode, own)| Mode {
            a: self.streamed.map_or(2 * mode.a, |a| own.a / a.outer.1),
            b: 2 * mode.b,
            ..*mode
        });
        let file = if self.streamed.is_some() { "halves/streamed.cu" } else { "halves/guarded.cu" };
        let kernel = schedule.kernel(task, file).with("BURST", tuning::burst(task.problem.sizes()[3]));
        let modes = [&planes.collect::<Modes>()[..], &pipeline.steps(&[])];
        let kernel = kernel.with("FROM_REGISTERS", self.streamed.is_some()).with("PARTS", task.reals());
        pipeline.launch(task, gpu, &schedule, kernel, modes, self.guard(&mut Modes::new()))
    }

    pub fn repair(&self, gpu: &Gpu) -> Option<Launch> {
        let (task, [batch, m, n, k]) = (self.task, self.task.problem.sizes());
        let large = task.reals() == 1 && batch * m * n >= gpu.processors * LARGE_BLOCK.tile[0] * LARGE_BLOCK.tile[1];
        let block = Block::new(task, if large { LARGE_BLOCK } else { MEDIUM_BLOCK }, false);
        let schedule = Schedule::whole(task, block.shape.tile, k.div_ceil(block.depth));
        let kernel =
            schedule.kernel(task, "halves/repair.cu").with("SINGLY", tuning::SINGLY).with("PARTS", task.reals());
        block.launch(task, gpu, &schedule, kernel, gpu.processors * block.resident(), self.guard(&mut Modes::new()))
    }
}

/// The task with `b` in the place of `a` too.
fn only_b(task: &Task) -> Task {
    let Problem { formula, batch, n, k, .. } = &task.problem;
    let twice = |mode: &Mode| Mode { a: mode.b, ..*mode };
    let problem = Problem {
        formula: formula.with(Operand::A, formula.dtype(Operand::B)),
        batch: batch.iter().filter(|mode| mode.b != 0).map(twice).collect(),
        m: n.iter().map(|mode| Mode { b: 0, ..twice(mode) }).collect(),
        k: k.iter().map(twice).collect(),
        ..task.problem.clone()
    };
    Task { problem, ..*task }.at(Operand::A, task.address(Operand::B))
}
