//! The map plan: tiles of the output, each staged only in the operands that are not already dense rows.

use anystride_core::{Activation, DType, Formula, Number, Operand, Operands, Result, Storage, Value};

use super::output::Output;
use super::side::{Held, Region, Side};
use super::{Job, Task, buffer, buffer_bytes, offsets};
use crate::kernels::{Matrix, Pointwise, cast};
use crate::plan::transposed;

pub(super) unsafe fn run(job: &Job) -> Result<()> {
    // SAFETY: the caller's guarantees are passed on. A zero is a copy of a constant, whose strides are all 0.
    unsafe {
        match job.nest.formula.value {
            Value::Zero => {
                convert(&Job { operands: Operands { a: std::ptr::from_ref(&0u64).cast(), ..job.operands }, ..*job })
            }
            Value::Convert => convert(job),
            Value::Abs if clears_half_signs(job) => convert(job),
            _ => compute(job),
        }
    }
}

/// Whether an `abs` only clears the sign bits of half-precision floats, and so is a kind of copy.
fn clears_half_signs(job: &Job) -> bool {
    let formula @ Formula { activation, .. } = job.nest.formula;
    let (input, addend, out) = (formula.input(), formula.addend(), formula.out());
    let plain =
        out == input && addend.is_none() && activation == Activation::None && job.operands.alpha.as_f64() == 1.0;
    plain && matches!(input, DType::F16 | DType::BF16)
}

/// An input's tile, where it lies or else in `buffer`.
unsafe fn fetch(side: &Side, region: &Region, buffer: Matrix, held: &mut Held) -> Matrix {
    // SAFETY: the caller's guarantees are passed on.
    side.streaming(region).unwrap_or_else(|| unsafe { side.stage(region, buffer, held) })
}

unsafe fn compute(job: &Job) -> Result<()> {
    let (nest, size, value) = (job.nest, job.size(), job.nest.formula.value);
    let [a, b] = [Operand::A, Operand::B].map(|operand| job.side(operand, &nest.m, &nest.n));
    let output = Output::new(job, &nest.m, &nest.n);
    let pointwise = job.kernels.arithmetic(nest.formula.input()).pointwise;
    let tile = buffer_bytes(job.plan.rows, job.plan.columns, size);
    job.spread(job.tasks(), [tile; 4], |tasks, [for_a, for_b, results, spare]| {
        let (mut a_held, mut b_held) = (None, None);
        for Task { region, terms } in tasks.map(|task| job.task(task, false)) {
            let (rows, columns) = (region.rows.len(), region.columns.len());
            let [for_a, for_b, results] = [for_a, for_b, results].map(|at| buffer(at, columns, size));
            // SAFETY: the region is this task's, and each buffer holds a tile.
            unsafe {
                let mut inputs = |region: &Region| {
                    let b = if value.inputs() == 2 { fetch(&b, region, for_b, &mut b_held) } else { Matrix::NONE };
                    [fetch(&a, region, for_a, &mut a_held), b]
                };
                if nest.k.is_empty() {
                    output.evaluate(&region, value, inputs(&region), results, spare);
                    continue;
                }
                results.at.write_bytes(0, rows * results.row as usize);
                let (alpha, beta, activation) = (Number::Int(1), Number::Int(1), Activation::None);
                for term in terms {
                    let [a, b] = inputs(&Region { base: offsets(&nest.k, term), ..region.clone() });
                    pointwise(
                        &Pointwise {
                            value,
                            activation,
                            rows,
                            columns,
                            a,
                            b,
                            addend: results,
                            out: results,
                            alpha,
                            beta,
                        }
                        .joined(),
                    );
                }
                output.finish(&region, results, spare);
            }
        }
    })
}

/// Copies through a buffer of the input's dtype or accumulator, and one of the output's accumulator if that differs.
unsafe fn convert(job: &Job) -> Result<()> {
    let (nest, input, out) = (job.nest, job.nest.formula.input(), job.nest.formula.out());
    let (first, second) = if input == out { (input, out) } else { (input.accumulator(), out.accumulator()) };
    let mut from = Side::new(job, Operand::A, first, &nest.m, &nest.n);
    if nest.formula.value == Value::Abs {
        from.read_through(job.kernels.half_abs);
    }
    // A transposed tile is written in small pieces, which only a buffer's rows are sure to keep in the cache.
    let straight = first == second && transposed(&nest.m, &nest.n).is_none();
    let to = Side::new(job, Operand::Out, second, &nest.m, &nest.n);
    let cast = (first != second).then(|| cast(input, out));
    let tiles = [first, second].map(|dtype| buffer_bytes(job.plan.rows, job.plan.columns, dtype.bytes()));
    job.spread(job.tasks(), tiles, |tasks, [staged, converted]| {
        let mut held = None;
        for Task { region, .. } in tasks.map(|task| job.task(task, false)) {
            let (rows, columns) = (region.rows.len(), region.columns.len());
            // SAFETY: the region is this task's, and each buffer holds a tile.
            unsafe {
                if straight && let Some(out) = to.streaming(&region) {
                    from.copy(&region, out);
                    continue;
                }
                let mut tile = fetch(&from, &region, buffer(staged, columns, first.bytes()), &mut held);
                if let Some(cast) = cast {
                    let converted = buffer(converted, columns, second.bytes());
                    (0..rows).for_each(|row| cast(tile.from(row, 0).at, converted.from(row, 0).at, columns));
                    tile = converted;
                }
                to.copy(&region, tile);
            }
        }
    })
}
