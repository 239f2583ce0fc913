//! Where the halves and the guard lie in the scratch, and the launches that use them.

use anystride_core::{Cut, Mode, Modes, Operand, Problem};

use super::strips::{self, Strips};
use crate::arguments::{Field, fields, rank};
use crate::gpu::Gpu;
use crate::kernel::Kernel;
use crate::plan::groups::most_spans;
use crate::plan::tiled::block::Block;
use crate::plan::tiled::pipeline::{Pipeline, TmaInput};
use crate::plan::tiled::schedule::{Parts, Schedule};
use crate::plan::{Composer, Task};
use crate::program::{Address, Launch};
use crate::tuning::halves as tuning;
use crate::tuning::tiled::{LARGE_BLOCK, MEDIUM_BLOCK, PipelineShape};

/// The bytes of a `Survey` and of a `Line` of `lines.cuh`.
const SURVEY_BYTES: usize = 8;
const LINE_BYTES: usize = 16;

/// The length of a group's spans. The product and the repair share their table, and so this side of their tiles.
pub const SPAN: usize = LARGE_BLOCK.tile[0];
const _: () = assert!(LARGE_BLOCK.tile[1] == SPAN);

/// One input's places in the scratch: the `Side` of `strips.cuh`.
#[derive(Clone, Copy)]
struct Side {
    surveys: Address,
    lines: Address,
    halves: Address,
    matrices: usize,
    /// The lines of one matrix.
    count: usize,
    /// The terms of k in a chunk, and the blocks that halve the input.
    chunk: usize,
    blocks: usize,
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
    strips: Strips,
    /// The blocks that halve the inputs.
    blocks: usize,
    marks: Address,
    any_marked: Address,
    has_low: Address,
    /// The elements from one line of halves to the next.
    pitch: usize,
}

impl<'a> Places<'a> {
    pub fn reserve(task: &'a Task, streamed: Option<TmaInput>, strips: Strips, from: &mut Composer) -> Option<Self> {
        let [batch, m, n, k] = task.problem.sizes();
        let shares_lines = streamed.is_none() && task.needed().is_some_and(|needed| needed.gram);
        let halved: &[_] = match streamed {
            Some(_) => &[Operand::B],
            None if shares_lines => &[Operand::A],
            None => &[Operand::A, Operand::B],
        };
        // Groups share the input that is cut. And some of a streamed input's rows may have joined the batch, which all
        // meet the same `b`.
        let may_share = task.cut().is_some() || streamed.is_some();
        let (mut matrices, mut counts) = (Modes::new(), [1, 1]);
        for mode in &task.problem.batch {
            let moves = [mode.a, mode.b].map(|stride| stride != 0 || !may_share);
            let [a, b] = [0, 1].map(|side| if moves[side] { counts[side] as isize } else { 0 });
            matrices.push(Mode { a, b, ..*mode });
            counts = [0, 1].map(|side| counts[side] * if moves[side] { mode.extent } else { 1 });
        }

        let (pitch, any_marked) = (k.next_multiple_of(tuning::pitch_multiple(k)), from.reserve(4)?);
        let parts = strips.parts;
        let mut sides = [(counts[0], m), (counts[1], n)].map(|(matrices, count)| {
            let count = if task.reals() == 1 { count } else { 2 * count.next_multiple_of(8) };
            let down = parts * matrices * count.div_ceil(strips.lines);
            let (chunk, unset) = (strips.chunk(from.gpu, down), Address::SCRATCH);
            Side {
                surveys: unset,
                lines: unset,
                halves: unset,
                matrices,
                count,
                chunk,
                blocks: down * strips.length.div_ceil(chunk),
            }
        });
        for side in &mut sides[..if shares_lines { 1 } else { 2 }] {
            // The guard reads the lines of whole tiles.
            side.lines = from.reserve((parts * side.matrices * side.count + LARGE_BLOCK.tile[1]) * LINE_BYTES)?;
        }
        for &input in halved {
            let side = &mut sides[input as usize];
            side.surveys = from.reserve(side.blocks * strips.lines * strips.warps_a_line() * SURVEY_BYTES)?;
            side.halves = from.reserve(side.matrices * side.count * pitch * 4)?;
        }
        sides[1] = sides[usize::from(!shares_lines)];
        // A bit for each sum, in the cells of `Marks`.
        let [marked, rows, columns] = match task.cut() {
            Some(Cut::M) => [most_spans(m, batch, SPAN), SPAN, n],
            Some(Cut::N) => [most_spans(n, batch, SPAN), m, SPAN],
            Some(Cut::K) | None => [parts * batch, m, n],
        };
        let marks = from.reserve(marked * rows.next_multiple_of(16) * columns.next_multiple_of(32) / 8)?;
        let blocks = halved.iter().map(|&input| sides[input as usize].blocks).sum();
        let has_low = from.reserve(blocks)?;
        Some(Self { task, halved, streamed, sides, matrices, strips, blocks, marks, any_marked, has_low, pitch })
    }

    /// The `Flags` of `lines.cuh`.
    fn flags(&self) -> impl Field + use<> {
        fields! { any_marked: self.any_marked, has_low: self.has_low, strips: self.blocks }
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
        (pipeline, schedule.in_lines(reals).in_parts(Parts::in_scratch(self.strips.parts)))
    }

    /// The `Guard` of `lines.cuh`, with the modes that it borrows.
    fn guard(&self, firsts: &mut Modes) -> impl Field {
        let [m, n] = self.sides.map(|side| side.count as isize);
        firsts.extend(self.matrices.iter().map(|mode| Mode::new(mode.extent, [mode.a * m, mode.b * n])));
        firsts.extend(firsts.is_empty().then_some(Mode::UNIT));
        firsts.push(Mode::new(self.strips.parts, self.sides.map(|side| (side.matrices * side.count) as isize)));
        let [rows, columns] = self.sides.map(|side| side.lines);
        fields! { guard: fields! { rows, columns, marks: self.marks, flags: self.flags(), firsts: &firsts[..] } }
    }

    /// A pass over the inputs.
    pub fn pass(&self, file: &'static str) -> Option<Launch> {
        // It takes whole matrices, wherever the groups start.
        let whole = &Task { members: None, ..self.task.clone() };
        let (task, sides) = match self.streamed {
            Some(_) => (&only_b(whole), [self.sides[1]; 2]),
            None => (whole, self.sides),
        };
        let (problem, length) = (&task.problem, self.strips.length);
        let [a, b] = [Operand::A, Operand::B].map(|input| {
            let Side { surveys, lines, halves, chunk, .. } = sides[input as usize];
            let chunks = length.div_ceil(chunk);
            fields! { input: task.address(input), surveys, lines, halves, chunks, chunk_length: chunk }
        });
        let arguments = fields! {
            a, b, flags: self.flags(), strips_of_a: sides[0].blocks, pitch: self.pitch, part_length: length,
            batch: &*problem.batch, m: &*problem.m, n: &*problem.n, k: &*problem.k,
        };
        let cluster = if self.strips.surveyed { 1 } else { length.div_ceil(sides[0].chunk) };
        let shared = self.strips.shared(task, sides[0].chunk);
        let launch = self
            .strips
            .specialise(task, Kernel::new(file, self.task.index_type(1)))
            .with("CLUSTERED", cluster > 1)
            .with("PARTS", task.reals())
            .with("BATCH_RANK", rank(&problem.batch))
            .with("M_RANK", rank(&problem.m))
            .with("N_RANK", rank(&problem.n))
            .with("SHUFFLED", self.streamed.is_some_and(|a| a.width == 4 && a.along_k()))
            .asserting(format_args!("sizeof(Survey) == {SURVEY_BYTES} && sizeof(Line) == {LINE_BYTES}"))
            .launch([self.blocks, 1], strips::THREADS, shared, arguments)?;
        Some(Launch { cluster: cluster as u32, ..launch })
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
        let (task, [batch, m, n, _], Strips { parts, length, .. }) =
            (self.task, self.task.problem.sizes(), self.strips);
        let large =
            task.reals() == 1 && parts * batch * m * n >= gpu.processors * LARGE_BLOCK.tile[0] * LARGE_BLOCK.tile[1];
        let block = Block::new(task, if large || task.cut().is_some() { LARGE_BLOCK } else { MEDIUM_BLOCK }, false);
        let schedule =
            Schedule::whole(task, block.shape.tile, parts * length / block.depth).in_parts(Parts::in_scratch(parts));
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
