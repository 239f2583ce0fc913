//! Calls so small that setting up tasks would take longer than the work: one product, or one dense row of a map.

use anystride_core::{Activation, DType, Mode, Operand, Operands, Problem, Result, Storage, Value};

use super::sweep::Product;
use crate::kernels::{Kernels, Matrix, Pointwise, Transfer};
use crate::memory::with_scratch;
use crate::plan::first;

/// The first product of a problem whose groups have one mode at most, with its operands as they lie.
#[inline(always)]
pub(super) fn product(problem: &Problem, swapped: bool, operands: &Operands) -> Product {
    let (m, n, k) = (first(&problem.m), first(&problem.n), first(&problem.k));
    let (rows, columns, a, b) = if swapped { (n, m, Operand::B, Operand::A) } else { (m, n, Operand::A, Operand::B) };
    let matrix = |operand, dtype: DType, rows: &Mode, columns: &Mode| {
        let size = dtype.bytes() as isize;
        let column = if columns.extent == 1 { size } else { columns.stride(operand) * size };
        Matrix { at: operands.pointer(operand).cast_mut(), row: rows.stride(operand) * size, column }
    };
    let formula = &problem.formula;
    let addend = formula.addend().map_or(Matrix::NONE, |dtype| matrix(Operand::Addend, dtype, rows, columns));
    let (a, b) = (matrix(a, formula.input(), rows, k), matrix(b, formula.input(), k, columns));
    let plain =
        Product::new([rows.extent, columns.extent, k.extent], a, b, matrix(Operand::Out, formula.out(), rows, columns));
    Product { addend, alpha: operands.alpha, beta: operands.beta, ..plain }
}

/// Runs that product, copying the operands that the tile kernel cannot take as they lie.
pub(super) unsafe fn staged(kernels: &Kernels, problem: &Problem, swapped: bool, operands: &Operands) -> Result<()> {
    let (formula, accumulator) = (&problem.formula, problem.formula.accumulator());
    let mut product = product(problem, swapped, operands);
    let (Product { rows, columns, depth, addend, out, alpha, beta, .. }, size) = (product, accumulator.bytes());
    let is_dense = |matrix: Matrix, dtype| dtype == accumulator && matrix.column == size as isize;
    with_scratch((rows * depth + depth * columns + 2 * rows * columns) * size, |mut free| {
        let mut buffer = |rows: usize, columns: usize| {
            let matrix = Matrix::dense(free, columns, size);
            free = free.wrapping_add(rows * columns * size);
            matrix
        };
        let sums = buffer(rows, columns);
        // SAFETY: each matrix is an operand, for which the caller vouches, or a buffer of its shape.
        unsafe {
            let mut stage = |from, dtype, rows, columns| {
                let to = buffer(rows, columns);
                (kernels.mover(dtype, accumulator).transfer)(&Transfer { rows, columns, from, to });
                to
            };
            if formula.input() != accumulator {
                product.a = stage(product.a, formula.input(), rows, depth);
            }
            if !is_dense(product.b, formula.input()) {
                product.b = stage(product.b, formula.input(), depth, columns);
            }
            if let Some(dtype) = formula.addend().filter(|&dtype| !is_dense(addend, dtype)) {
                product.addend = stage(addend, dtype, rows, columns);
            }
            let (activation, in_place) = (formula.activation, is_dense(out, formula.out()));
            let results = if in_place { out } else { sums };
            if activation == Activation::None {
                Product { out: results, ..product }.run(kernels, accumulator);
            } else {
                Product::new([rows, columns, depth], product.a, product.b, sums).run(kernels, accumulator);
                let (value, a, b, addend) = (Value::Identity, sums, Matrix::NONE, product.addend);
                let work = Pointwise { value, activation, rows, columns, a, b, addend, out: results, alpha, beta };
                (kernels.arithmetic(accumulator).pointwise)(&work.joined());
            }
            if !in_place {
                (kernels.mover(accumulator, formula.out()).transfer)(&Transfer { rows, columns, from: sums, to: out });
            }
        }
    })
}

/// The whole of a problem as one kernel call, if it is a formula on dense rows of the accumulator's type.
#[inline]
pub(super) fn row(problem: &Problem, operands: &Operands) -> Option<Pointwise> {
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
