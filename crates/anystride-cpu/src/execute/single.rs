//! Calls so small that setting up tasks would take longer than the work: one product, or one dense row of a map.

use anystride_core::{Activation, Formula, Operand, Operands, Problem, Result, Storage, Value};

use super::buffer::{Buffer, Buffers};
use super::sweep::Product;
use crate::kernels::{Kernels, Matrix, Pointwise, Transfer};
use crate::memory::with_scratch;
use crate::plan::{Method, Plan, first};

/// Runs a plan, if it is such a call. It is not inlined, so that a tiny call does not pay for its stack frame.
///
/// # Safety
///
/// As for [`execute`](super::execute).
#[inline(never)]
pub unsafe fn run(kernels: &Kernels, problem: &Problem, plan: &Plan, operands: &Operands) -> Option<Result<()>> {
    let Problem { formula, batch, m, n, k } = problem;
    // SAFETY: by operand invariants 1 to 3. A plan that is not staged found the product's rows dense.
    unsafe {
        match plan.method {
            Method::Small { staged } if batch.is_empty() && m.len().max(n.len()).max(k.len()) == 1 => {
                let product = Product::first_of(problem, operands);
                let product = if plan.swapped { product.transposed() } else { product };
                if staged {
                    return Some(run_staged(kernels, formula, &product));
                }
                product.run(kernels, formula.input());
            }
            Method::Map if plan.threads == 1 => {
                (kernels.arithmetic(formula.input()).pointwise)(&row(problem, operands)?)
            }
            _ => return None,
        }
    }
    Some(Ok(()))
}

/// Runs a product, copying the operands that the tile kernel cannot take as they lie.
///
/// # Safety
///
/// Its matrices hold the formula's dtypes, and keep the invariants of [`Operands`].
unsafe fn run_staged(kernels: &Kernels, formula: &Formula, given: &Product) -> Result<()> {
    let (accumulator, activation) = (formula.accumulator(), formula.activation);
    let (&Product { rows, columns, depth, out, alpha, beta, .. }, size) = (given, accumulator.bytes());
    let is_dense = |matrix: Matrix, dtype| dtype == accumulator && matrix.column == size as isize;
    let block = rows * columns * size;
    let bytes = Buffers { a: rows * depth * size, b: depth * columns * size, addend: block, sums: block };
    // SAFETY: each matrix is an operand (by the contract), or a buffer of its shape.
    with_scratch(bytes.bytes(), |scratch| unsafe {
        let (buffers, mut product) = (bytes.within(scratch), *given);
        let dense = |buffer: &Buffer, rows, columns| Matrix::dense(buffer.start(rows * columns * size), columns, size);
        let stage = |from, dtype, buffer, rows, columns| {
            let to = dense(buffer, rows, columns);
            (kernels.mover(dtype, accumulator).transfer)(&Transfer { rows, columns, from, to });
            to
        };
        if formula.input() != accumulator {
            product.a = stage(product.a, formula.input(), &buffers.a, rows, depth);
        }
        if !is_dense(product.b, formula.input()) {
            product.b = stage(product.b, formula.input(), &buffers.b, depth, columns);
        }
        if let Some(dtype) = formula.addend().filter(|&dtype| !is_dense(product.addend, dtype)) {
            product.addend = stage(product.addend, dtype, &buffers.addend, rows, columns);
        }
        let (sums, in_place) = (dense(&buffers.sums, rows, columns), is_dense(out, formula.out()));
        product.out = if in_place { out } else { sums };
        if activation == Activation::None {
            product.run(kernels, accumulator);
        } else {
            Product::new([rows, columns, depth], product.a, product.b, sums).run(kernels, accumulator);
            let bare = Pointwise::new(Value::Identity, [rows, columns], [sums, Matrix::NONE], product.out);
            let work = Pointwise { activation, addend: product.addend, alpha, beta, ..bare };
            (kernels.arithmetic(accumulator).pointwise)(&work.joined());
        }
        if !in_place {
            (kernels.mover(accumulator, formula.out()).transfer)(&Transfer { rows, columns, from: sums, to: out });
        }
    })
}

/// The whole of a problem as one kernel call, if it is a formula on dense rows of the accumulator's type.
#[inline]
fn row(problem: &Problem, operands: &Operands) -> Option<Pointwise> {
    let Problem { formula, batch, m, n, k } = problem;
    let is_copy = matches!(formula.value, Value::Convert | Value::Zero);
    if is_copy || batch.len() > 1 || m.len() + n.len() + k.len() > 0 {
        return None;
    }
    let mode = first(batch);
    let row = |operand| match problem.dtype(operand) {
        None => Some(Matrix::NONE),
        Some(dtype) => (dtype == formula.accumulator() && (mode.stride(operand) == 1 || mode.extent == 1))
            .then(|| Matrix::dense(operands.pointer(operand).cast_mut(), 0, dtype.bytes())),
    };
    let (a, b, addend, out) = (row(Operand::A)?, row(Operand::B)?, row(Operand::Addend)?, row(Operand::Out)?);
    let (value, activation, Operands { alpha, beta, .. }) = (formula.value, formula.activation, *operands);
    Some(Pointwise { value, activation, rows: 1, columns: mode.extent, a, b, addend, out, alpha, beta })
}
