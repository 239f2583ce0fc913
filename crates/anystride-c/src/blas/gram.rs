//! `syrk` and `herk`: the product of a matrix and its transpose, of which one triangle is written.

use std::ffi::c_int;

use anystride::Result;
use anystride_core::{Alpha, Formula, Mode, Operand, OperandType, Operands, Storage, Triangle, Value, normalise};
use anystride_cpu::Queue;

use super::arguments::{Matrix, Number, Operation, Order, Stack};
use super::product::Product;
use super::report::Failure::Argument;
use super::routines::{Outcome, size};

/// Whether the second factor is the first one's transpose, or its conjugate transpose.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Symmetry {
    Plain,
    Hermitian,
}

/// A bad argument is given by its position in the CBLAS routine.
///
/// # Safety
///
/// BLAS's contract.
pub unsafe fn rank_k<T: Number>(
    symmetry: Symmetry,
    (order, triangle, operation): (Option<Order>, Option<Triangle>, Option<Operation>),
    [n, k]: [c_int; 2],
    scalars @ [alpha, beta]: [T; 2],
    [a, c]: [Matrix<T>; 2],
) -> Outcome {
    let (order, triangle, is_hermitian) =
        (order.ok_or(Argument(1))?, triangle.ok_or(Argument(2))?, symmetry == Symmetry::Hermitian);
    let is_legal = |x: &Operation| !T::DTYPE.is_complex() || x.conjugated == (is_hermitian && x.transposed);
    let (operation, n, k) = (operation.filter(is_legal).ok_or(Argument(3))?, size(n, 4)?, size(k, 5)?);
    let a = a.of(order, operation, [n, k]).ok_or(Argument(8))?;
    let c = c.of(order, Operation::NONE, [n, n]).ok_or(Argument(11))?;
    let has_terms = k > 0 && alpha != T::ZERO;
    if n == 0 || !has_terms && beta == T::ONE {
        return Ok(());
    }
    let b = Stack { conjugated: a.conjugated != is_hermitian, ..a.transposed() };
    let product = Product { scalars, stacks: [a, b, c] };
    // SAFETY: BLAS's contract, under which `c` shares no element with `a`.
    Ok(unsafe {
        if has_terms && product.is_aligned() {
            at_once(product, triangle)
        } else {
            by_rows(product, triangle, symmetry)
        }
    }?)
}

/// # Safety
///
/// As for [`Product::run`], on a square product that has terms and is aligned, and whose `c` is apart from the others.
unsafe fn at_once<T: Number>(product: Product<T>, triangle: Triangle) -> Result<()> {
    let Product { scalars: [alpha, beta], stacks: [a, b, c] } = product;
    let addend = (beta != T::ZERO).then_some(T::DTYPE);
    let plain = Formula::plain(Value::Product, T::DTYPE, T::DTYPE).with(Operand::Addend, addend);
    let mut formula = Formula { gram: true, triangle: Some(triangle), ..plain };
    for (operand, stack) in [(Operand::A, a), (Operand::B, b)] {
        let conjugated = stack.conjugated && T::DTYPE.is_complex();
        formula.types[operand as usize] = Some(OperandType { dtype: T::DTYPE, conjugated });
    }
    let ([_, n, k], [_, line, term], [_, down, across]) = (a.shape, a.strides, c.strides);
    let kept = [Mode::new(n, [line, 0, down, down]), Mode::new(n, [0, line, across, across])];
    let normal = normalise(formula, Alpha::of(alpha.number()), &kept, &[Mode::new(k, [term, term])])?;
    let Some((problem, binding)) = normal else { return Ok(()) };
    let pointer = |operand| if matches!(operand, Operand::A | Operand::B) { a.pointer } else { c.pointer }.cast();
    let (operands, queue) =
        (binding.apply(Operands::from_fn(pointer, alpha.number(), beta.number())), Queue::default());
    // SAFETY: by the contract, and the plan is this problem's.
    unsafe { queue.run(&problem, &queue.plan(&problem, None)?, &operands) }
}

/// Makes each row of the triangle a product of its own, which needs neither terms nor alignment.
///
/// # Safety
///
/// As for [`Product::run`], on a square product.
#[cold]
unsafe fn by_rows<T: Number>(product: Product<T>, triangle: Triangle, symmetry: Symmetry) -> Result<()> {
    let Product { scalars, stacks: [a, b, c] } = product;
    let [_, n, k] = a.shape;
    for row in 0..n {
        let (rows, columns) = (row..row + 1, if triangle == Triangle::Lower { 0..row + 1 } else { row..n });
        let stacks = [a.block(rows.clone(), 0..k), b.block(0..k, columns.clone()), c.block(rows.clone(), columns)];
        // SAFETY: by the contract. A Hermitian product is complex, and the second half of an element is its imaginary part.
        unsafe {
            Product { scalars, stacks }.run()?;
            if symmetry == Symmetry::Hermitian {
                let (diagonal, half) =
                    (c.block(rows.clone(), rows).pointer.cast_mut().cast::<u8>(), size_of::<T>() / 2);
                diagonal.add(half).write_bytes(0, half);
            }
        }
    }
    Ok(())
}
