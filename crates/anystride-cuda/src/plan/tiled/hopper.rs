//! The form of the tiled plan that reads by TMA and multiplies by wgmma.

use anystride_core::{Cut, Mode, Modes, Operand, Value, count, merge};

use super::contiguity::Axis;
use super::epilogue::Epilogue;
use super::pipeline::{Pipeline, TmaInput};
use super::schedule::{Parts, Schedule};
use crate::gpu::Gpu;
use crate::plan::groups::Members;
use crate::plan::task::{Task, sort_for};
use crate::plan::{Choice, Composer, Offer, fastest};
use crate::tuning::tiled::{self as tuning, PipelineShape};

pub const NAME: &str = "tiled";

struct Hopper {
    /// A tile has at least 64 rows but may have few columns, so which input gives the rows matters.
    swapped: bool,
    shape: PipelineShape,
    parts: Parts,
}

/// Applies on Hopper, to halves and 8-bit integers whose inputs TMA can read.
pub fn offer(task: &Task, gpu: &Gpu, room: usize) -> Option<Offer> {
    let served = task.tensor_rate(gpu).is_some() && task.width(Operand::A) <= 2;
    if !gpu.is_hopper() || !served || task.problem.formula.value != Value::Product {
        return None;
    }
    let (choice, cost) = fastest([false, true].into_iter().filter_map(|swapped| {
        let (task, inputs) = readable(task.oriented(swapped))?;
        let epilogue = Epilogue::new(&task, true);
        fastest(tuning::PIPELINE_SHAPES.iter().filter_map(|&shape| {
            let pipeline = Some(Pipeline { shape, inputs, planes: [1; 2] }).filter(Pipeline::is_possible)?;
            let steps = count(&pipeline.steps(&task.problem.k[1..]));
            let (parts, cost) = Schedule::best_parts(&task, gpu, room, &pipeline.cost(gpu, 1, &epilogue), steps)?;
            Some((Hopper { swapped, shape, parts }, cost))
        }))
    }))?;
    Some(Offer::new(NAME, cost, choice.parts.scratch(task), choice))
}

impl Choice for Hopper {
    fn lower(&self, task: &Task, to: &mut Composer) -> Option<()> {
        let ((task, inputs), gpu, tile @ [rows, columns]) =
            (readable(task.oriented(self.swapped))?, to.gpu, self.shape.tile);
        let pipeline = Some(Pipeline { shape: self.shape, inputs, planes: [1; 2] }).filter(Pipeline::is_possible)?;
        let steps = pipeline.steps(&task.problem.k[1..]);
        let parts = self.parts.if_enough(&task, count(&steps), pipeline.depth())?;
        let schedule = Schedule::whole(&task, tile, count(&steps)).in_parts(parts);
        to.note(format_args!("{rows}×{columns} tiles by TMA, wgmma"));
        schedule.lower(&task, "tiled/hopper.cu", to, |task, kernel| {
            pipeline.launch(task, gpu, &schedule, kernel, [&pipeline.in_coordinates(&task.problem.batch), &steps], ())
        })
    }
}

/// The task rearranged so that a tile spans one axis of each input, and its inputs, if TMA can read them so.
///
/// The tile's k is the first k mode. Modes of m and n that do not continue the tile's axis join the batch.
fn readable(mut task: Task) -> Option<(Task, [TmaInput; 2])> {
    let problem = &mut task.problem;
    let first =
        (0..problem.k.len()).max_by_key(|&i| (problem.k[i].a == 1 || problem.k[i].b == 1, problem.k[i].extent))?;
    problem.k[..=first].rotate_right(1);
    let depth = problem.k[0];
    let mut others = Modes::new();
    for (role, input) in [(&mut problem.m, Operand::A), (&mut problem.n, Operand::B)] {
        others.extend(keep_one_axis(role, input, depth.stride(input) == 1));
    }
    problem.batch.insert_many(0, others);
    merge(&mut problem.batch);

    let inputs = [tma_input(&task, Operand::A)?, tma_input(&task, Operand::B)?];
    (reads(&task, Operand::A, &inputs[0]) && reads(&task, Operand::B, &inputs[1])).then_some((task, inputs))
}

/// Whether TMA can read an input. A box must start on 16 bytes, and a group may start anywhere.
fn reads(task: &Task, operand: Operand, input: &TmaInput) -> bool {
    let starts_aligned = match task.members {
        None => true,
        Some(Members::Pointers) => false,
        Some(Members::Groups { groups, .. }) if groups.cut == Cut::K => !input.along_k(),
        Some(Members::Groups { groups, .. }) => groups.cut as usize != operand as usize || input.along_k(),
    };
    starts_aligned && input.is_readable()
}

/// The same for a kernel that reads only `a` by TMA, along one mode of k.
pub fn with_readable_rows(mut task: Task) -> Option<(Task, TmaInput)> {
    let problem = &mut task.problem;
    let [depth] = problem.k[..] else { return None };
    problem.batch.insert_many(0, keep_one_axis(&mut problem.m, Operand::A, depth.a == 1));
    merge(&mut problem.batch);
    tma_input(&task, Operand::A).filter(|input| reads(&task, Operand::A, input)).map(|input| (task, input))
}

/// Leaves in `role` one run of modes that are a single axis of the input, and returns the others. It is the longest
/// run if the input lies along k, and else the finest.
fn keep_one_axis(role: &mut Modes, input: Operand, along_k: bool) -> Modes {
    sort_for(role, input);
    let continues = |x: &Mode, y: &Mode| x.stride(input).checked_mul(x.extent as isize) == Some(y.stride(input));
    let mut runs: Vec<Modes> = role.chunk_by(continues).map(Modes::from_slice).collect();
    let kept = (0..runs.len()).min_by_key(|&i| if along_k { usize::MAX - count(&runs[i]) } else { i });
    *role = kept.map(|i| runs.remove(i)).unwrap_or_default();
    merge(role);
    runs.into_iter().flatten().collect()
}

/// An input of a task with one axis in its own role, as TMA would see it.
pub fn tma_input(task: &Task, input: Operand) -> Option<TmaInput> {
    let problem = &task.problem;
    let rows = Axis::own(input).of(problem);
    let (mut unit, mut last) = (0, 0);
    for mode in problem.batch.iter().chain(&problem.k[1..]) {
        let stride = usize::try_from(mode.stride(input)).ok()?;
        unit = greatest_common_divisor(unit, stride);
        last += stride * (mode.extent - 1);
    }
    Some(TmaInput {
        address: task.address(input),
        width: task.width(input),
        rows: (count(rows), rows.first().map_or(0, |mode| mode.stride(input))),
        depth: (problem.k[0].extent, problem.k[0].stride(input)),
        outer: (last / unit.max(1) + 1, unit.max(1) as isize),
    })
}

fn greatest_common_divisor(x: usize, y: usize) -> usize {
    if y == 0 { x } else { greatest_common_divisor(y, x % y) }
}
