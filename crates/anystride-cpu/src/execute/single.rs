//! Calls so small that setting up tasks would take longer than the work: one product, or one matrix of a map.

use anystride_core::{Activation, Formula, Mode, Operand, OperandType, Operands, Problem, Result, Storage, Value};

use super::buffer::{Buffer, Buffers};
use super::sweep::Product;
use crate::kernels::{Kernels, Matrix, Pointwise, Signs, Stores, Transfer};
use crate::memory::with_scratch;
use crate::plan::{Method, Plan, first};
use crate::tuning::{DENSE_RUN, TABLE};

/// Runs a plan, if it is such a call. It is not inlined, so that a tiny call does not pay for its stack frame.
///
/// # Safety
///
/// As for [`execute`](super::execute).
#[inline(never)]
pub unsafe fn run(kernels: &Kernels, problem: &Problem, plan: &Plan, operands: &Operands) -> Option<Result<()>> {
    let Problem { formula, batch, m, n, k, .. } = problem;
    // SAFETY: by operand invariants 1 to 3. A plan that is not staged found the product's rows dense.
    unsafe {
        match plan.method {
            Method::Small { staged } if batch.is_empty() && m.len().max(n.len()).max(k.len()) == 1 => {
                let product = Product::first_of(problem, operands);
                let (mut product, inputs) = if plan.swapped {
                    (product.transposed(), [Operand::B, Operand::A])
                } else {
                    (product, [Operand::A, Operand::B])
                };
                if staged {
                    return Some(run_staged(kernels, formula, inputs, &product));
                }
                if formula.input().is_complex() {
                    product.signs = Signs::of(formula, inputs);
                }
                product.run(kernels, formula.input());
            }
            Method::Map if plan.threads == 1 && plan.stores == Stores::Cached => {
                (kernels.arithmetic(formula.input()).pointwise)(&matrix(problem, operands)?)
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
/// Its matrices hold the formula's dtypes, with those of `inputs` in `a` and `b`, and keep the invariants of [`Operands`].
pub unsafe fn run_staged(kernels: &Kernels, formula: &Formula, inputs: [Operand; 2], given: &Product) -> Result<()> {
    let (accumulator, activation) = (formula.accumulator(), formula.activation);
    let (&Product { rows, columns, depth, out, alpha, beta, .. }, size) = (given, accumulator.bytes());
    let is_dense = |matrix: Matrix, dtype| dtype == accumulator && matrix.column == size as isize;
    let [a, b] = inputs.map(|input| formula.dtype(input).expect("a product has both inputs"));
    let block = rows * columns * size;
    let bytes = Buffers { a: rows * depth * size, b: depth * columns * size, addend: block, sums: block };
    // SAFETY: each matrix is an operand (by the contract), or a buffer of its shape.
    with_scratch(bytes.bytes(), |scratch| unsafe {
        let (buffers, mut product) = (bytes.within(scratch), Product { signs: Signs::of(formula, inputs), ..*given });
        let dense = |buffer: &Buffer, rows, columns| Matrix::dense(buffer.start(rows * columns * size), columns, size);
        let stage = |from, (dtype, conjugated), buffer, rows, columns| {
            let to = dense(buffer, rows, columns);
            (kernels.reader(OperandType { dtype, conjugated }, accumulator).transfer)(&Transfer::new(
                rows, columns, from, to,
            ));
            to
        };
        if a != accumulator {
            product.a = stage(product.a, (a, false), &buffers.a, rows, depth);
        }
        if !is_dense(product.b, b) {
            product.b = stage(product.b, (b, false), &buffers.b, depth, columns);
        }
        let conjugated = formula.is_conjugated(Operand::Addend);
        if let Some(dtype) = formula.addend().filter(|&dtype| conjugated || !is_dense(product.addend, dtype)) {
            product.addend = stage(product.addend, (dtype, conjugated), &buffers.addend, rows, columns);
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
            (kernels.mover(accumulator, formula.out()).transfer)(&Transfer::new(rows, columns, sums, out));
        }
    })
}

/// The whole of a problem as one kernel call, if it is a formula on dense rows of the accumulator's type.
#[inline]
fn matrix(problem: &Problem, operands: &Operands) -> Option<Pointwise> {
    let Problem { formula, batch, m, n, k, .. } = problem;
    let (rows, columns, inputs) = match (&batch[..], &m[..], &n[..]) {
        ([] | [_], [], []) => (&Mode::UNIT, first(batch), [Operand::A, Operand::B]),
        ([], [] | [_], [n]) if n.out == 1 => (first(m), n, [Operand::A, Operand::B]),
        ([], [m], [] | [_]) => (first(n), m, [Operand::B, Operand::A]),
        _ => return None,
    };
    if matches!(formula.value, Value::Convert | Value::Zero) || !k.is_empty() {
        return None;
    }
    let (accumulator, size) = (formula.accumulator(), formula.accumulator().bytes() as isize);
    let matrix = |operand| {
        let Some(dtype) = problem.dtype(operand) else { return Some(Matrix::NONE) };
        let column = if columns.extent == 1 { 1 } else { columns.stride(operand) };
        let suits = column == 1 || column == 0 && formula.value == Value::Product && operand == inputs[0];
        let (at, row) = (operands.pointer(operand).cast_mut(), rows.stride(operand) * size);
        (suits && dtype == accumulator && !formula.is_conjugated(operand)).then_some(Matrix {
            at,
            row,
            column: column * size,
        })
    };
    let (sizes, inputs) = ([rows.extent, columns.extent], [matrix(inputs[0])?, matrix(inputs[1])?]);
    let (bare, Operands { alpha, beta, .. }) =
        (Pointwise::new(formula.value, sizes, inputs, matrix(Operand::Out)?), *operands);
    // Tiles do better on many short rows.
    let pays = columns.extent >= DENSE_RUN || rows.extent <= TABLE;
    pays.then_some(Pointwise { activation: formula.activation, addend: matrix(Operand::Addend)?, alpha, beta, ..bare })
}
