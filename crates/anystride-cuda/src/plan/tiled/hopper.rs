//! The form of the tiled plan that reads by TMA and multiplies by wgmma.

use anystride_core::{DType, Mode, Modes, Operand, Value, count, merge};

use super::access::{Axis, sort_for};
use super::cut::Cut;
use super::pipeline::{Pipeline, Source};
use super::stores::Stores;
use crate::gpu::Gpu;
use crate::kernel::{Kernel, source};
use crate::plan::Task;
use crate::program::Program;
use crate::tuning::tiled as tuning;

/// Offers a program on Hopper, for halves and 8-bit integers whose inputs TMA can read.
pub fn plan(task: &Task, gpu: &Gpu, room: usize) -> Option<Program> {
    let formula = task.problem.formula;
    let served = matches!(formula.input(), DType::F16 | DType::BF16 | DType::I8 | DType::U8);
    if !gpu.is_hopper() || !served || formula.value != Value::Product || task.problem.k.is_empty() {
        return None;
    }
    // A tile has at least 64 rows but may have few columns, so which input gives the rows matters.
    let readable: Vec<_> = [task.clone(), task.swapped()].into_iter().filter_map(readable).collect();
    let offers = readable.iter().flat_map(|(task, sources)| {
        let stores = Stores::new(task, true);
        tuning::PIPELINE_SHAPES.iter().filter_map(move |&shape| {
            let pipeline = Some(Pipeline { shape, sources: *sources, planes: 1 }).filter(Pipeline::is_possible)?;
            let steps = count(&pipeline.steps(&task.problem.k[1..]));
            let (cut, cost) = Cut::fastest(task, gpu, room, &pipeline.pace(gpu, 1, &stores), steps)?;
            Some((task, pipeline, cut, cost))
        })
    });
    let (task, pipeline, cut, cost) = offers.min_by(|x, y| x.3.total_cmp(&y.3))?;

    let [rows, columns] = pipeline.shape.tile;
    let steps = cut.steps(task, |task, index, part_stride| {
        let problem = &task.problem;
        let (batch, steps) = (pipeline.in_coordinates(&problem.batch), pipeline.steps(&problem.k[1..]));
        let mut launch =
            pipeline.launch(task, gpu, &cut, index, Kernel::new(source!("tiled/hopper.cu")), [&batch, &steps]);
        launch.arguments.push(part_stride);
        launch
    });
    let summary = format!("{rows}×{columns} tiles by TMA, wgmma{}", cut.summary());
    Some(Program { name: "tiled", summary, cost, scratch: cut.scratch(task), steps })
}

/// The task rearranged so that a tile spans one axis of each input, and its inputs, if TMA can read them so.
///
/// The tile's k is the first k mode. Modes of m and n that do not continue the tile's axis join the batch.
fn readable(mut task: Task) -> Option<(Task, [Source; 2])> {
    let problem = &mut task.problem;
    let first =
        (0..problem.k.len()).max_by_key(|&i| (problem.k[i].a == 1 || problem.k[i].b == 1, problem.k[i].extent))?;
    problem.k[..=first].rotate_right(1);
    let depth = problem.k[0];
    let mut others = Modes::new();
    for (group, input) in [(&mut problem.m, Operand::A), (&mut problem.n, Operand::B)] {
        others.extend(keep_one_axis(group, input, depth.stride(input) == 1));
    }
    problem.batch.insert_many(0, others);
    merge(&mut problem.batch);

    let sources = [source_of(&task, Operand::A)?, source_of(&task, Operand::B)?];
    sources.iter().all(Source::is_readable).then_some((task, sources))
}

/// Leaves in `group` one run of modes that are a single axis of the input, and returns the others. It is the longest
/// run if the input lies along k, and else the finest.
fn keep_one_axis(group: &mut Modes, input: Operand, along_k: bool) -> Modes {
    sort_for(group, input);
    let continues = |x: &Mode, y: &Mode| x.stride(input).checked_mul(x.extent as isize) == Some(y.stride(input));
    let mut runs: Vec<Modes> = group.chunk_by(continues).map(Modes::from_slice).collect();
    let kept = (0..runs.len()).min_by_key(|&i| if along_k { usize::MAX - count(&runs[i]) } else { i });
    *group = kept.map(|i| runs.remove(i)).unwrap_or_default();
    merge(group);
    runs.into_iter().flatten().collect()
}

fn source_of(task: &Task, input: Operand) -> Option<Source> {
    let problem = &task.problem;
    let rows = Axis::own(input).of(problem);
    let (mut unit, mut last) = (0, 0);
    for mode in problem.batch.iter().chain(&problem.k[1..]) {
        let stride = usize::try_from(mode.stride(input)).ok()?;
        unit = greatest_common_divisor(unit, stride);
        last += stride * (mode.extent - 1);
    }
    Some(Source {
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
