//! The plans that are built on `rescale.cu`: quantizing, and a scaled product of inputs that are widened first.

use anystride_core::{
    DType, Extra, Formula, Mode, Operand, Problem, SCALE_BLOCK, ScaleAxis, Value, count, largest_quantized,
};

use super::{INPUTS, scales};
use crate::arguments::{fields, rank};
use crate::gpu::Gpu;
use crate::plan::packing::{is_packable, normal, normalised};
use crate::plan::{Choice, Composer, Offer, Task, choose, map};
use crate::program::{Address, Launch};
use crate::tuning::{STEP_TIME, scaled as tuning};

/// The threads of a block, and its elements.
const THREADS: usize = 256;
const BLOCK_ELEMENTS: usize = 8 * THREADS;

/// As in `rescale.cu`.
#[derive(Clone, Copy, Debug)]
enum Pass {
    Dequantize,
    Survey,
    Quantize,
}

/// A conversion whose modes are all in the batch, with how a scale moves along each.
struct Rescale {
    task: Task,
    axes: Vec<ScaleAxis>,
    scales: Option<Address>,
}

impl Rescale {
    /// The modes with the strides of `rescale.cu`, and the number of scales.
    fn modes(&self) -> (Vec<Mode>, usize) {
        let mut scales = 1;
        let mode = |(mode, axis): (&Mode, &ScaleAxis)| {
            let addend = if axis.stride == 0 { 0 } else { scales as isize };
            scales *=
                if axis.stride == 0 { 1 } else { mode.extent.div_ceil(if axis.blocked { SCALE_BLOCK } else { 1 }) };
            Mode { b: axis.stride, addend, ..*mode }
        };
        (self.task.problem.batch.iter().zip(&self.axes).map(mode).collect(), scales)
    }

    fn time(&self, gpu: &Gpu) -> f64 {
        STEP_TIME + gpu.memory_time(self.task.traffic(&[Operand::A, Operand::Out])) / tuning::RESCALE_EFFICIENCY
    }

    fn launch(&self, pass: Pass, largest: Address) -> Option<Launch> {
        let (modes, task) = (self.modes().0, &self.task);
        let blocked = self.axes.iter().enumerate().map(|(index, axis)| u128::from(axis.blocked) << index).sum::<u128>();
        let arguments = fields! {
            input: task.address(Operand::A), scales: self.scales.unwrap_or(largest), largest,
            out: task.address(Operand::Out), modes: &modes[..],
        };
        // The scale's strides count too, for the width of an index.
        Task { problem: Problem { batch: modes.iter().copied().collect(), ..task.problem.clone() }, ..*task }
            .kernel("rescale.cu", 1)
            .with("MODE_COUNT", rank(&modes))
            .with("BLOCKED", format_args!("{blocked}"))
            .with("HAS_SCALE", self.scales.is_some())
            .with("TOP", largest_quantized(task.problem.formula.out()).unwrap_or(1.0).to_string())
            .with_variant("PASS", pass)
            .asserting(format_args!("THREADS * EACH == {BLOCK_ELEMENTS}"))
            .launch([count(&modes).div_ceil(BLOCK_ELEMENTS), 1], THREADS, 0, arguments)
    }
}

/// Clears each block's largest magnitude, finds it, and then writes the values and the scales.
pub mod quantize {
    use super::*;

    pub const NAME: &str = "quantize";

    struct Quantize;

    fn rescale(task: &Task) -> Option<Rescale> {
        let Extra::Quantize(axes) = &**task.problem.extra.as_ref()? else { return None };
        Some(Rescale { task: task.without_extra(), axes: axes.to_vec(), scales: Some(task.extra[0]) })
    }

    pub fn offer(task: &Task, gpu: &Gpu, _room: usize) -> Option<Offer> {
        let rescale = rescale(task)?;
        Some(Offer::new(NAME, STEP_TIME + 2.0 * rescale.time(gpu), 4 * rescale.modes().1, Quantize))
    }

    impl Choice for Quantize {
        fn lower(&self, task: &Task, to: &mut Composer) -> Option<()> {
            let rescale = rescale(task)?;
            let scales = rescale.modes().1;
            let largest = to.reserve(4 * scales)?;
            to.note(format_args!("one pass for {scales} scales, and one for the values"));
            let zero = Formula::plain(Value::Zero, DType::I32, DType::I32);
            let problem = normal(zero, &[Mode::new(scales, [0, 0, 0, 1])])?;
            map::include(&Task { problem, ..*task }.at(Operand::Out, largest), to)?;
            to.launch(rescale.launch(Pass::Survey, largest))?;
            to.launch(rescale.launch(Pass::Quantize, largest))
        }
    }
}

/// Takes every scaled product, as an f32 product of copies.
pub mod dequantized {
    use super::*;

    pub const NAME: &str = "dequantized";

    struct Dequantized(Offer);

    pub fn offer(task: &Task, gpu: &Gpu, room: usize) -> Option<Offer> {
        let mut trial = Composer::new(gpu);
        let (copies, product) = steps(task, &mut trial)?;
        let own = trial.taken();
        let product = choose(&product, gpu, room.checked_sub(own)?, None)?;
        let cost = product.cost + copies.iter().map(|copy| copy.time(gpu)).sum::<f64>();
        Some(Offer::new(NAME, cost, own + product.scratch, Dequantized(product)))
    }

    impl Choice for Dequantized {
        fn lower(&self, task: &Task, to: &mut Composer) -> Option<()> {
            let (copies, product) = steps(task, to)?;
            to.note(format_args!("copies a and b as f32; "));
            copies.iter().try_for_each(|copy| to.launch(copy.launch(Pass::Dequantize, Address::SCRATCH)))?;
            to.include(&self.0, &product)
        }
    }

    fn steps(task: &Task, from: &mut Composer) -> Option<(Vec<Rescale>, Task)> {
        let scales = scales(task).filter(|_| is_packable(&task.problem))?;
        let (mut product, mut copies) = (task.without_extra(), Vec::new());
        let mut modes: Vec<_> = task.problem.modes().copied().collect();
        for (input, scale) in INPUTS.into_iter().zip(scales) {
            let axis = |index: usize| scale.as_ref().map_or(ScaleAxis::default(), |axes| axes[index]);
            // The copy keeps the order of the input's memory, and has the modes that move it or its scale.
            let mut moving: Vec<_> =
                (0..modes.len()).filter(|&index| modes[index].stride(input) != 0 || axis(index).stride != 0).collect();
            moving.sort_by_key(|&index| modes[index].stride(input).unsigned_abs().wrapping_sub(1));
            let mut size = 1;
            let place = |&index: &usize| {
                let (mode, stride) = (modes[index], size as isize);
                (modes[index], size) = (mode.with(input, stride), size * mode.extent);
                Mode::new(mode.extent, [mode.stride(input), 0, 0, stride])
            };
            let (batch, formula) = (
                moving.iter().map(place).collect(),
                Formula::plain(Value::Convert, task.problem.dtype(input)?, DType::F32),
            );
            let [m, n, k] = Default::default();
            let (problem, copied) = (Problem { formula, batch, m, n, k, extra: None }, from.reserve(4 * size)?);
            copies.push(Rescale {
                task: Task { problem, ..*task }.at(Operand::A, task.address(input)).at(Operand::Out, copied),
                axes: moving.into_iter().map(axis).collect(),
                scales: scale.as_ref().map(|_| task.extra[input as usize]),
            });
            product = product.at(input, copied);
            product.problem.formula = product.problem.formula.with(input, DType::F32);
        }
        Some((copies, normalised(&product, &modes)?))
    }
}
