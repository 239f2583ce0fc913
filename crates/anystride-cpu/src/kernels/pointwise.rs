//! The formula, element by element.

use std::marker::PhantomData;

use anystride_core::{Activation, Number, Operand, PerOperand, Value};

use super::Matrix;
use super::accumulator::{Accumulator, Prefix, load, store};
use super::ahead::{distance, prefetch};
use super::isa::{Isa, Kernel};
use crate::tuning::LINE;

/// `out = activation(alpha * value(a, b) + beta * addend)`, on `rows` × `columns` elements of the accumulator's type.
///
/// The elements of each row are adjacent. `addend` may be absent, and so may `b` if `value` does not read it. `out` is
/// exactly one of the others, or apart from it.
pub struct Pointwise {
    pub value: Value,
    pub activation: Activation,
    pub rows: usize,
    pub columns: usize,
    pub a: Matrix,
    pub b: Matrix,
    pub addend: Matrix,
    pub out: Matrix,
    pub alpha: Number,
    pub beta: Number,
}

impl Pointwise {
    /// A value of `a` and `b`, written as it is.
    #[inline]
    pub fn new(value: Value, [rows, columns]: [usize; 2], [a, b]: [Matrix; 2], out: Matrix) -> Self {
        let (activation, one) = (Activation::None, Number::Int(1));
        Self { value, activation, rows, columns, a, b, addend: Matrix::NONE, out, alpha: one, beta: one }
    }

    /// The same work as one long row, if the rows lie end to end in every operand.
    #[must_use]
    pub fn joined(self) -> Self {
        let joins = |matrix: &Matrix| matrix.at.is_null() || matrix.row == self.columns as isize * matrix.column;
        let all = [self.a, self.b, self.addend, self.out].iter().all(joins);
        if all { Self { rows: 1, columns: self.rows * self.columns, ..self } } else { self }
    }
}

pub struct Evaluate<T>(PhantomData<T>);

impl<T: Accumulator> Kernel for Evaluate<T> {
    type Arguments = Pointwise;

    #[inline(always)]
    unsafe fn run<I: Isa>(isa: I, work: &Pointwise) {
        // SAFETY: by the contract of `Pointwise`. Each arm gets a loop of its own, with no branch on the value.
        unsafe {
            match work.value {
                Value::Product => Self::rows(isa, Value::Product, work),
                Value::Abs => Self::rows(isa, Value::Abs, work),
                Value::AbsBackward => Self::rows(isa, Value::AbsBackward, work),
                Value::Identity | Value::Convert | Value::Zero => Self::rows(isa, Value::Identity, work),
            }
        }
        if matches!(work.activation, Activation::Gelu | Activation::GeluTanh) {
            for row in 0..work.rows {
                // SAFETY: the row is the output's, and has just been written.
                let values =
                    unsafe { std::slice::from_raw_parts_mut(work.out.from(row, 0).at.cast::<T>(), work.columns) };
                T::gelu::<I>(work.activation, values);
            }
        }
    }
}

impl<T: Accumulator> Evaluate<T> {
    /// # Safety
    ///
    /// The work meets the contract of [`Pointwise`].
    #[inline(always)]
    unsafe fn rows<I: Isa>(isa: I, value: Value, work: &Pointwise) {
        let (vector, bytes) = (size_of::<T::Vector<I>>(), work.columns * size_of::<T>());
        let scalars = [T::of(work.alpha).splat(isa), T::of(work.beta).splat(isa)];
        let rest = Prefix::new(isa, bytes % vector);
        let relu = work.activation == Activation::Relu;
        let matrices = [work.a, work.b, work.addend, work.out];
        let ahead = matrices.map(|matrix| distance(matrix, work.rows, bytes));
        let (asks, reads_b) = (ahead[Operand::Out as usize] != 0, value != Value::Identity && value != Value::Abs);
        for row in 0..work.rows {
            let at = matrices.map(|matrix| matrix.from(row, 0).at);
            let mut offset = 0;
            // SAFETY: the vectors and the prefix lie within the row.
            unsafe {
                while offset + LINE <= bytes {
                    for i in [Operand::A, Operand::B, Operand::Out].map(|operand| operand as usize) {
                        if asks && (reads_b || i != Operand::B as usize) {
                            prefetch(at[i].add(offset).wrapping_offset(ahead[i]));
                        }
                    }
                    for i in 0..LINE / vector {
                        Self::vector(isa, (value, relu), scalars, at, offset + i * vector, None);
                    }
                    offset += LINE;
                }
                while offset < bytes {
                    let prefix = (offset + vector > bytes).then_some(rest);
                    Self::vector(isa, (value, relu), scalars, at, offset, prefix);
                    offset += vector;
                }
            }
        }
    }

    /// # Safety
    ///
    /// Each operand that is present has that vector or prefix.
    #[inline(always)]
    unsafe fn vector<I: Isa>(
        isa: I,
        (value, relu): (Value, bool),
        [alpha, beta]: [T::Vector<I>; 2],
        [a, b, addend, out]: PerOperand<*mut u8>,
        offset: usize,
        prefix: Option<Prefix<I>>,
    ) {
        // SAFETY: by the contract.
        unsafe {
            let (x, zero) = (load(a.add(offset), prefix), T::ZERO.splat(isa));
            let value = match value {
                Value::Product => T::mul(isa, x, load(b.add(offset), prefix)),
                Value::Abs => T::abs(isa, x),
                Value::AbsBackward => {
                    let negative = T::if_below(isa, [x, zero], [T::MINUS_ONE.splat(isa), zero]);
                    let sign = T::if_below(isa, [zero, x], [T::ONE.splat(isa), negative]);
                    T::mul(isa, load(b.add(offset), prefix), sign)
                }
                Value::Identity | Value::Convert | Value::Zero => x,
            };
            let mut result = T::mul(isa, alpha, value);
            if !addend.is_null() {
                result = T::add(isa, result, T::mul(isa, beta, load(addend.add(offset), prefix)));
            }
            if relu {
                result = T::if_below(isa, [result, zero], [zero, result]);
            }
            store(out.add(offset), prefix, result);
        }
    }
}
