//! Products with scales. The plan `scaled` runs them on Hopper's tensor cores, by `scaled.cu`.

pub mod rescale;
pub mod vendor;

use anystride_core::{DType, Extra, Mode, Modes, Operand, Problem, Scale, ScaleAxis, Storage, count};

use super::packing::{copy, copying, is_packable, room_for_copies};
use super::tiled::epilogue::Epilogue;
use super::tiled::hopper::tma_input;
use super::tiled::pipeline::{Pipeline, TmaInput};
use super::tiled::schedule::{Parts, Schedule, TileCost};
use super::{Choice, Composer, Offer, Task, fastest, map};
use crate::arguments::fields;
use crate::gpu::{Gpu, LINE};
use crate::program::Address;
use crate::tuning::tiled::PipelineShape;
use crate::tuning::{STEP_TIME, scaled as tuning, vendor::REPACK_EFFICIENCY};

pub const NAME: &str = "scaled";

const INPUTS: [Operand; 2] = [Operand::A, Operand::B];

/// The scales of a and b, if it is a scaled product.
pub fn scales(task: &Task) -> Option<&[Option<Scale>; 2]> {
    if let Extra::Scales(scales) = &**task.problem.extra.as_ref()? { Some(scales) } else { None }
}

/// As in `scaled.cu`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Scaling {
    None,
    AtEnd,
    EachStep,
}

/// How one input's scale moves.
struct InputScale {
    scaling: Scaling,
    address: Address,
    batch: Vec<isize>,
    /// Along the input's rows or columns, and along k.
    own: ScaleAxis,
    depth: ScaleAxis,
}

impl InputScale {
    /// `None` if the scale changes within a step, or is too far spread for narrow indices.
    fn new(task: &Task, input: Operand) -> Option<Self> {
        let (scale, rank) = (scales(task)?[input as usize].as_ref(), task.problem.batch.len());
        let axis = |index: usize| scale.map_or(ScaleAxis::default(), |axes| axes[index]);
        let (own, depth) = (axis(rank + input as usize), axis(rank + 2));
        let scaling = match (scale, depth.stride) {
            (None, _) => Scaling::None,
            (_, 0) => Scaling::AtEnd,
            _ => depth.blocked.then_some(Scaling::EachStep)?,
        };
        let ends = task.problem.modes().enumerate().map(|(index, mode)| axis(index).offset(mode.extent - 1));
        let fits =
            ends.map(isize::unsigned_abs).sum::<usize>() < 1 << 30 && !(0..rank).any(|index| axis(index).blocked);
        let batch = (0..rank).map(|index| axis(index).stride).collect();
        fits.then_some(Self { scaling, address: task.extra[input as usize], batch, own, depth })
    }

    fn is_by_line(&self) -> bool {
        self.own.stride != 0 && !self.own.blocked
    }
}

/// A scaled product as the kernel takes it, after any copies that put its inputs along k.
struct Arranged {
    copies: Vec<Task>,
    task: Task,
    inputs: [TmaInput; 2],
    scales: [InputScale; 2],
}

impl Arranged {
    fn new(task: &Task, swapped: bool, from: &mut Composer) -> Option<Self> {
        let mut scales = [InputScale::new(task, Operand::A)?, InputScale::new(task, Operand::B)?];
        scales.rotate_left(usize::from(swapped));
        let (mut task, mut copies) = (task.without_extra().oriented(swapped), Vec::new());
        let [a, b] = [task.problem.formula.input(), task.problem.dtype(Operand::B)?];
        if a.bytes() > 1 || (b.bytes() == 1 && (a == DType::I8) != (b == DType::I8)) {
            return None;
        }
        let readable = |task: &Task, input| tma_input(task, input).filter(|x| x.along_k() && x.is_readable());
        for (input, dtype) in INPUTS.into_iter().zip([a, b]) {
            if readable(&task, input).is_none() {
                let original = is_packable(&task.problem).then(|| task.problem.clone())?;
                let (own, copied) = (task.address(input), from.reserve(pack_along_k(&mut task.problem, input))?);
                copies.push(copy(&task, dtype, &copying(input, &original, &task.problem), own, copied)?);
                task = task.at(input, copied);
            }
        }
        let inputs = [readable(&task, Operand::A)?, readable(&task, Operand::B)?];
        Some(Self { copies, task, inputs, scales })
    }

    fn pipeline(&self, shape: PipelineShape) -> (Pipeline, usize) {
        let pipeline = Pipeline { shape, inputs: self.inputs, planes: [1, self.inputs[1].width] };
        (pipeline, count(&pipeline.steps(&[])))
    }

    fn cost(&self, gpu: &Gpu, shape: PipelineShape) -> Option<TileCost> {
        let ([rows, columns], widens) = (shape.tile, self.inputs[1].width == 2);
        let scaled_sums = self.scales[1].scaling == Scaling::EachStep && self.scales[1].is_by_line();
        let cost = self.pipeline(shape).0.cost(gpu, self.inputs[1].width, &Epilogue::new(&self.task, true));
        let scaling = if scaled_sums { (rows * columns) as f64 * tuning::CYCLES_A_SCALED_SUM } else { 0.0 };
        let waiting = tuning::STEP_CYCLES + if widens { tuning::WIDENING_CYCLES } else { 0.0 };
        let alone = (2 * columns * self.inputs[1].width) as f64 + waiting + scaling;
        let cost = TileCost { step: cost.step + scaling, step_latency: cost.step_latency.max(alone), ..cost };
        (!scaled_sums || columns <= tuning::MOST_SCALED_COLUMNS).then_some(cost)
    }
}

/// Gives an input the strides of a batch of matrices whose lines run along k, and returns its size in bytes.
fn pack_along_k(problem: &mut Problem, input: Operand) -> usize {
    let width = problem.width(input);
    let Problem { batch, m, n, k, .. } = problem;
    let pitch = (k[0].extent * width).next_multiple_of(LINE) / width;
    k[0] = k[0].with(input, 1);
    let outer = if input == Operand::A { m } else { n }
        .iter_mut()
        .chain(batch.iter_mut().filter(|mode| mode.stride(input) != 0));
    let place = |stride: usize, mode: &mut Mode| {
        *mode = mode.with(input, stride as isize);
        stride * mode.extent
    };
    outer.fold(pitch, place) * width
}

#[derive(Clone, Copy)]
struct Scaled {
    swapped: bool,
    shape: PipelineShape,
    parts: Parts,
}

/// Applies on Hopper where each scale holds for 128 terms of k or for all, unless i8 meets fp8.
pub fn offer(task: &Task, gpu: &Gpu, room: usize) -> Option<Offer> {
    scales(task).filter(|_| gpu.is_hopper())?;
    let ((choice, scratch), cost) = fastest([false, true].into_iter().filter_map(|swapped| {
        let mut trial = Composer::new(gpu);
        let arranged =
            Arranged::new(task, swapped, &mut trial).filter(|_| trial.scratch <= room_for_copies(task, room))?;
        let copying = |copy: &Task| STEP_TIME + gpu.memory_time(copy.bytes()) / REPACK_EFFICIENCY;
        fastest(tuning::SHAPES.iter().filter_map(|&shape| {
            let (cost, steps) = (arranged.cost(gpu, shape)?, arranged.pipeline(shape).1);
            // Each step's terms are summed apart, so the total takes one term a step.
            let (parts, time) = Schedule::best_parts(&arranged.task, gpu, 0, &TileCost { depth: 1, ..cost }, steps)?;
            let time = time + arranged.copies.iter().map(copying).sum::<f64>();
            Some(((Scaled { swapped, shape, parts }, trial.scratch), time))
        }))
    }))?;
    Some(Offer::new(NAME, cost, scratch, choice))
}

impl Choice for Scaled {
    fn lower(&self, task: &Task, to: &mut Composer) -> Option<()> {
        let (arranged, gpu, tile @ [rows, columns]) = (Arranged::new(task, self.swapped, to)?, to.gpu, self.shape.tile);
        let ((pipeline, steps), Arranged { copies, task, scales: [a, b], .. }) =
            (arranged.pipeline(self.shape), &arranged);
        let schedule = Schedule::whole(task, tile, steps).in_parts(self.parts);
        if !copies.is_empty() {
            to.note(format_args!("copies {} along k; ", if copies.len() == 1 { "one input" } else { "both inputs" }));
        }
        copies.iter().try_for_each(|copy| map::include(copy, to))?;
        to.note(format_args!("{rows}×{columns} tiles by TMA, wgmma"));
        let batch = task.problem.batch.iter().zip(a.batch.iter().zip(&b.batch));
        let scale_batch: Modes = batch.map(|(mode, (&a, &b))| Mode::new(mode.extent, [a, b])).collect();
        let [a_scale, b_scale] = [a, b].map(|scale| {
            let shift: usize = if scale.own.blocked { anystride_core::SCALE_BLOCK.ilog2() as usize } else { 0 };
            fields! { values: scale.address, shift, along: scale.own.stride, depth: scale.depth.stride }
        });
        schedule.lower(task, "tiled/scaled.cu", to, |task, kernel| {
            let kernel = kernel
                .with_variant("A_SCALING", a.scaling)
                .with_variant("B_SCALING", b.scaling)
                .with("BY_COLUMN", b.is_by_line())
                .with("FROM_REGISTERS", task.width(Operand::B) == 2);
            let modes = [&pipeline.in_coordinates(&task.problem.batch)[..], &pipeline.steps(&[])];
            pipeline.launch(
                task,
                gpu,
                &schedule,
                kernel,
                modes,
                fields! { a_scale, b_scale, scale_batch: &scale_batch[..] },
            )
        })
    }
}
