//! Each routine once, for every type, both orders and both sets of names.
//!
//! A bad argument is given by its position in the CBLAS routine. Every function is unsafe as BLAS is.

use std::ffi::c_int;

use super::arguments::{Matrix, Number, Operation, Order, Vector};
use super::product::Product;
use super::report::Failure::{self, Argument};

pub type Outcome = Result<(), Failure>;

pub fn size(value: c_int, position: c_int) -> Result<usize, Failure> {
    usize::try_from(value).map_err(|_| Argument(position))
}

fn moving<T>(vector: Vector<T>, position: c_int) -> Result<Vector<T>, Failure> {
    if vector.1 == 0 { Err(Argument(position)) } else { Ok(vector) }
}

#[inline(always)]
pub unsafe fn dot<T: Number>(n: c_int, x: Vector<T>, y: Vector<T>, sum: &mut T) -> Outcome {
    let n = n.max(0) as usize;
    if n == 0 {
        *sum = T::ZERO;
        return Ok(());
    }
    let stacks = [x.row(n), y.column(n), Vector((&raw mut *sum).cast_const(), 1).row(1)];
    // SAFETY: BLAS's contract.
    Ok(unsafe { Product { scalars: [T::ONE, T::ZERO], stacks }.run() }?)
}

#[inline(always)]
pub unsafe fn axpy<T: Number>(n: c_int, alpha: T, x: Vector<T>, y: Vector<T>) -> Outcome {
    if n <= 0 || alpha == T::ZERO {
        return Ok(());
    }
    let (n, one) = (n as usize, T::ONE);
    let product = if y.1 == 0 {
        // With no increment, every term goes into y's one element.
        Product { scalars: [alpha, one], stacks: [Vector(&raw const one, 0).row(n), x.column(n), y.row(1)] }
    } else {
        Product { scalars: [one; 2], stacks: [Vector(&raw const alpha, 0).row(1), x.row(n), y.row(n)] }
    };
    // SAFETY: BLAS's contract.
    Ok(unsafe { product.run() }?)
}

#[inline(always)]
pub unsafe fn gemv<T: Number>(
    order: Option<Order>,
    operation: Option<Operation>,
    [m, n]: [c_int; 2],
    scalars: [T; 2],
    a: Matrix<T>,
    [x, y]: [Vector<T>; 2],
) -> Outcome {
    let (order, operation) = (order.ok_or(Argument(1))?, operation.ok_or(Argument(2))?);
    let (m, n) = (size(m, 3)?, size(n, 4)?);
    let [rows, columns] = if operation.transposed { [n, m] } else { [m, n] };
    let a = a.of(order, operation, [rows, columns]).filter(|_| a.1 > 0).ok_or(Argument(7))?;
    let stacks = [a, moving(x, 9)?.column(columns), moving(y, 12)?.column(rows)];
    // Unlike addmv, BLAS leaves y unscaled after an empty sum.
    if m == 0 || n == 0 || scalars == [T::ZERO, T::ONE] {
        return Ok(());
    }
    // SAFETY: BLAS's contract.
    Ok(unsafe { Product { scalars, stacks }.run() }?)
}

#[inline(always)]
pub unsafe fn ger<T: Number>(
    order: Option<Order>,
    [m, n]: [c_int; 2],
    alpha: T,
    [x, y]: [Vector<T>; 2],
    a: Matrix<T>,
) -> Outcome {
    let (order, m, n) = (order.ok_or(Argument(1))?, size(m, 2)?, size(n, 3)?);
    let (x, y) = (moving(x, 6)?.column(m), moving(y, 8)?.row(n));
    let a = a.of(order, Operation::NONE, [m, n]).filter(|_| a.1 > 0).ok_or(Argument(10))?;
    if m == 0 || n == 0 || alpha == T::ZERO {
        return Ok(());
    }
    // SAFETY: BLAS's contract.
    Ok(unsafe { Product { scalars: [alpha, T::ONE], stacks: [x, y, a] }.run() }?)
}

/// The arguments that `gemm_batch_strided` adds to `gemm`.
#[derive(Clone, Copy)]
pub struct Batch {
    pub count: c_int,
    /// The distances between the matrices of a, b and c.
    pub strides: [c_int; 3],
}

#[inline(always)]
pub unsafe fn gemm<T: Number>(
    order: Option<Order>,
    [trans_a, trans_b]: [Option<Operation>; 2],
    [m, n, k]: [c_int; 3],
    scalars: [T; 2],
    [a, b, c]: [Matrix<T>; 3],
    batch: Option<Batch>,
) -> Outcome {
    let (order, trans_a, trans_b) =
        (order.ok_or(Argument(1))?, trans_a.ok_or(Argument(2))?, trans_b.ok_or(Argument(3))?);
    let (m, n, k) = (size(m, 4)?, size(n, 5)?, size(k, 6)?);
    let [ldb, ldc] = if batch.is_some() { [12, 16] } else { [11, 14] };
    let a = a.of(order, trans_a, [m, k]).ok_or(Argument(9))?;
    let b = b.of(order, trans_b, [k, n]).ok_or(Argument(ldb))?;
    let c = c.of(order, Operation::NONE, [m, n]).ok_or(Argument(ldc))?;
    let Batch { count, strides } = batch.unwrap_or(Batch { count: 1, strides: [0; 3] });
    let count = size(count, 18)?;
    let (a, b, c) = (a.repeated(count, strides[0]), b.repeated(count, strides[1]), c.repeated(count, strides[2]));
    let [alpha, beta] = scalars;
    if m == 0 || n == 0 || count == 0 || ((k == 0 || alpha == T::ZERO) && beta == T::ONE) {
        return Ok(());
    }
    if count > 1 && c.may_overlap_itself() {
        return Err(Argument(17));
    }
    // SAFETY: BLAS's contract.
    Ok(unsafe { Product { scalars, stacks: [a, b, c] }.run() }?)
}
