//! The map plan: tiles of the output, each staged only in the operands that are not already dense rows.

use anystride_core::{Activation, DType, Operand, Result, Storage, Value};
use smallvec::SmallVec;

use super::buffer::{Buffer, Buffers};
use super::job::{Job, Region, Task, offsets};
use super::output::Output;
use super::side::Side;
use crate::kernels::{Matrix, Pointwise, Signs, buffered, casts};
use crate::plan::{first, transposed};
use crate::threads::Address;

pub fn run(job: &Job) -> Result<()> {
    match job.nest.formula.value {
        Value::Zero => {
            // A copy of a constant that is as wide as any element. The strides of an absent `a` are all 0.
            let mut pointers = job.pointers;
            pointers[Operand::A as usize] = Address::new(std::ptr::from_ref(&0u128).cast());
            convert(&Job { pointers, ..*job })
        }
        Value::Convert => convert(job),
        Value::Abs if clears_half_signs(job) => convert(job),
        Value::Product | Value::Identity | Value::Abs | Value::AbsBackward => compute(job),
    }
}

/// Whether an `abs` only clears the sign bits of half-precision floats, and so is a kind of copy.
fn clears_half_signs(job: &Job) -> bool {
    let (formula, input) = (job.nest.formula, job.nest.formula.input());
    let bare = formula.addend().is_none() && formula.activation == Activation::None && job.alpha.as_f64() == 1.0;
    bare && formula.out() == input && matches!(input, DType::F16 | DType::BF16)
}

fn compute(job: &Job) -> Result<()> {
    let (nest, size, value) = (job.nest, job.size(), job.nest.formula.value);
    // The kernel takes a first factor that is constant along a row.
    let repeats = |operand| value == Value::Product && first(&nest.n).stride(operand) == 0;
    let inputs = if repeats(Operand::B) { [Operand::B, Operand::A] } else { [Operand::A, Operand::B] };
    let in_place = if repeats(inputs[0]) { Side::streaming_or_repeating } else { Side::streaming };
    let [a, b] = inputs.map(|operand| Side::of(job, operand, &nest.m, &nest.n));
    let (output, has_b) = (Output::new(job, &nest.m, &nest.n), nest.dtype(Operand::B).is_some());
    let (pointwise, signs) = (job.arithmetic().pointwise, Signs::of(&nest.formula, inputs));
    let tile = Buffer::bytes(job.plan.rows, job.plan.columns, size);
    job.each_task(Buffers { a: tile, b: tile, addend: tile, sums: tile }, |Task { region, terms }, buffers| {
        let (rows, columns) = (region.rows.len(), region.columns.len());
        let sums = buffers.sums.matrix(rows, columns, size);
        // SAFETY: the region and the terms are this task's (job invariant 2), and `sums` is this thread's (3).
        unsafe {
            let mut inputs = |region: &Region| {
                let b = if has_b { b.fetch(Side::streaming, region, &mut buffers.b) } else { Matrix::NONE };
                [a.fetch(in_place, region, &mut buffers.a), b]
            };
            if nest.k.is_empty() {
                return output.evaluate(&region, (value, signs), inputs(&region), sums, &mut buffers.addend);
            }
            sums.clear(rows);
            for term in terms {
                let inputs = inputs(&Region { base: offsets(&nest.k, term), ..region.clone() });
                pointwise(
                    &Pointwise { addend: sums, signs, ..Pointwise::new(value, [rows, columns], inputs, sums) }.joined(),
                );
            }
            output.finish(&region, sums, &mut buffers.addend);
        }
    })
}

/// Copies through a buffer, and if the dtypes need it through casts, which write two others in turn.
fn convert(job: &Job) -> Result<()> {
    let (nest, input, out) = (job.nest, job.nest.formula.input(), job.nest.formula.out());
    let (first, second) = if input == out { (input, out) } else { (buffered(input), buffered(out)) };
    let converts = nest.formula.value == Value::Convert && (input != out || input == DType::Bool);
    let casts: SmallVec<[_; 3]> = if converts { casts(input, out).collect() } else { SmallVec::new() };
    let mut from = Side::new(job, Operand::A, first, &nest.m, &nest.n);
    if nest.formula.value == Value::Abs {
        from.read_through(job.machine.kernels.half_abs);
    }
    // A transposed tile is written in small pieces, which only a buffer's rows are sure to keep in the cache.
    let straight = casts.is_empty() && transposed(&nest.m, &nest.n).is_none();
    let to = Side::new(job, Operand::Out, second, &nest.m, &nest.n);
    let widest = casts.iter().map(|cast| cast.dtype.bytes()).fold(first.bytes(), usize::max);
    let tile = Buffer::bytes(job.plan.rows, job.plan.columns, widest);
    job.each_task(
        Buffers { a: tile, b: if casts.len() > 1 { tile } else { 0 }, addend: 0, sums: tile },
        |Task { region, .. }, buffers| {
            let (rows, columns) = (region.rows.len(), region.columns.len());
            // SAFETY: the region is this task's (job invariant 2), and each matrix has its shape.
            unsafe {
                if straight && let Some(out) = to.streaming(&region) {
                    return from.copy(&region, out, job.stores());
                }
                let mut tile = from.fetch(Side::streaming, &region, &mut buffers.a);
                for (cast, buffer) in casts.iter().zip([&buffers.sums, &buffers.b].into_iter().cycle()) {
                    let converted = buffer.matrix(rows, columns, cast.dtype.bytes());
                    (0..rows).for_each(|row| (cast.run)(tile.from(row, 0).at, converted.from(row, 0).at, columns));
                    tile = converted;
                }
                to.copy(&region, tile, job.stores());
            }
        },
    )
}
