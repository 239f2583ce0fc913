//! The formula, element by element.

use std::marker::PhantomData;

use anystride_core::{Activation, Number, Value};

use super::Matrix;
use super::accumulator::{Accumulator, Prefix, load, store};
use super::ahead::{L1, distance, prefetch};
use super::bypass::{Stores, store_past};
use super::complex::Signs;
use super::isa::{Isa, Kernel};
use crate::tuning::LINE;

/// `out = activation(alpha * value(a, b) + beta * addend)`, on `rows` × `columns` elements of the accumulator's type.
///
/// The elements of each row are adjacent, but a product's `a` may repeat one. `addend` may be absent, and so may `b` if
/// `value` does not read it. `out` is exactly one of the others, or apart from it. Rows are taken in order, so
/// an output that is the addend may repeat one row, to sum into it.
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
    pub signs: Signs,
    /// A GELU reads its output back, and so needs them cached.
    pub stores: Stores,
}

impl Pointwise {
    /// A value of `a` and `b`, written as it is.
    #[inline]
    pub fn new(value: Value, [rows, columns]: [usize; 2], [a, b]: [Matrix; 2], out: Matrix) -> Self {
        let (activation, one) = (Activation::None, Number::Int(1));
        Self {
            value,
            activation,
            rows,
            columns,
            a,
            b,
            addend: Matrix::NONE,
            out,
            alpha: one,
            beta: one,
            signs: Signs::PLAIN,
            stores: Stores::Cached,
        }
    }

    /// The same work as one long row, if the rows lie end to end in every operand.
    #[must_use]
    pub fn joined(self) -> Self {
        let joins = |matrix: &Matrix| matrix.at.is_null() || matrix.row == self.columns as isize * matrix.column;
        let all = [self.a, self.b, self.addend, self.out].iter().all(joins);
        if all { Self { rows: 1, columns: self.rows * self.columns, ..self } } else { self }
    }
}

/// The values that have loops of their own.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Identity,
    Abs,
    AbsBackward,
    Product,
    /// A product whose `a` is constant along each row.
    Scaled,
}

pub struct Evaluate<T>(PhantomData<T>);

impl<T: Accumulator> Kernel for Evaluate<T> {
    type Arguments = Pointwise;

    #[inline(always)]
    unsafe fn run<I: Isa>(isa: I, work: &Pointwise) {
        let is_unscaled = [T::of(work.alpha), T::of(work.beta)] == [T::ONE; 2] && work.activation == Activation::None;
        let is_update = is_unscaled && work.addend.at == work.out.at;
        // SAFETY: by the contract of `Pointwise`. Each arm gets a loop of its own, with no branch on the value.
        unsafe {
            match work.value {
                Value::Product if work.a.column == 0 && is_update => Self::update(isa, work),
                Value::Product if work.a.column == 0 => Self::rows(isa, Form::Scaled, work),
                Value::Product => Self::rows(isa, Form::Product, work),
                Value::Abs => Self::rows(isa, Form::Abs, work),
                Value::AbsBackward => Self::rows(isa, Form::AbsBackward, work),
                Value::Identity | Value::Convert | Value::Zero => Self::rows(isa, Form::Identity, work),
            }
        }
        work.stores.end();
        if matches!(work.activation, Activation::Gelu | Activation::GeluTanh | Activation::Silu) {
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
    /// `out += a * b`, which is most of what LAPACK asks for. It spares the multiplications by 1 and all tests.
    ///
    /// # Safety
    ///
    /// The work meets the contract of [`Pointwise`]. `a` repeats one element along each row, and the addend is `out`.
    #[inline(always)]
    unsafe fn update<I: Isa>(isa: I, &Pointwise { rows, columns, a, b, out, signs, .. }: &Pointwise) {
        let (vector, bytes) = (size_of::<T::Vector<I>>(), columns * size_of::<T>());
        let (whole, rest) = (bytes - bytes % vector, Some(Prefix::new(isa, bytes % vector)));
        for row in 0..rows {
            let (a, b, out) = (a.from(row, 0).at, b.from(row, 0).at, out.from(row, 0).at);
            // SAFETY: the vectors and the prefix lie within the row.
            unsafe {
                let x = a.cast::<T>().read().spread(isa);
                for offset in (0..bytes / vector).map(|i| i * vector) {
                    let product = T::join(isa, T::mul(isa, x, load::<I, _>(b.add(offset), None)), signs);
                    store::<I, _>(out.add(offset), None, T::add(isa, product, load::<I, _>(out.add(offset), None)));
                }
                if whole < bytes {
                    let product = T::join(isa, T::mul(isa, x, load(b.add(whole), rest)), signs);
                    store(out.add(whole), rest, T::add(isa, product, load(out.add(whole), rest)));
                }
            }
        }
    }

    /// # Safety
    ///
    /// The work meets the contract of [`Pointwise`].
    #[inline(always)]
    unsafe fn rows<I: Isa>(isa: I, form: Form, work: &Pointwise) {
        let (vector, bytes) = (size_of::<T::Vector<I>>(), work.columns * size_of::<T>());
        let (alpha, beta, signs) = (T::of(work.alpha), T::of(work.beta), work.signs);
        let (rest, relu) = (Prefix::new(isa, bytes % vector), work.activation == Activation::Relu);
        let &Pointwise { rows, a, b, addend, out, .. } = work;
        let [a_ahead, b_ahead, out_ahead] =
            [distance(a, rows, bytes), distance(b, rows, bytes), distance(out, rows, bytes)];
        for row in 0..rows {
            let (a, b, addend, out) =
                (a.from(row, 0).at, b.from(row, 0).at, addend.from(row, 0).at, out.from(row, 0).at);
            let (bypass, mut offset) = (work.stores.bypass(out, bytes), 0);
            // SAFETY: the vectors and the prefix lie within the row, and `bypass` has found it aligned.
            unsafe {
                let factor = if form == Form::Scaled { a.cast::<T>().read() } else { T::ZERO }.splat(isa);
                macro_rules! result {
                    ($offset:expr, $prefix:expr) => {{
                        let x = if form == Form::Scaled { factor } else { load(a.add($offset), $prefix) };
                        let mut result =
                            alpha.scale(isa, Self::value(isa, form, x, b.wrapping_add($offset), $prefix, signs));
                        if !addend.is_null() {
                            result = T::add(isa, result, beta.scale(isa, load(addend.add($offset), $prefix)));
                        }
                        if relu { T::relu(isa, result) } else { result }
                    }};
                }
                while bypass && offset + vector <= bytes {
                    store_past(out.add(offset), result!(offset, None::<Prefix<I>>));
                    offset += vector;
                }
                while offset + LINE <= bytes {
                    if out_ahead != 0 {
                        prefetch::<L1>(out.add(offset).wrapping_offset(out_ahead));
                        if form != Form::Scaled {
                            prefetch::<L1>(a.add(offset).wrapping_offset(a_ahead));
                        }
                        if form == Form::Product || form == Form::AbsBackward {
                            prefetch::<L1>(b.add(offset).wrapping_offset(b_ahead));
                        }
                    }
                    for i in 0..LINE / vector {
                        let offset = offset + i * vector;
                        store::<I, _>(out.add(offset), None, result!(offset, None::<Prefix<I>>));
                    }
                    offset += LINE;
                }
                while offset < bytes {
                    let prefix = (offset + vector > bytes).then_some(rest);
                    store(out.add(offset), prefix, result!(offset, prefix));
                    offset += vector;
                }
            }
        }
    }

    /// The value of one vector of `a`.
    ///
    /// # Safety
    ///
    /// If the value reads `b`, that has a vector or this prefix.
    #[inline(always)]
    unsafe fn value<I: Isa>(
        isa: I,
        form: Form,
        x: T::Vector<I>,
        b: *const u8,
        prefix: Option<Prefix<I>>,
        signs: Signs,
    ) -> T::Vector<I> {
        let factor = match form {
            Form::Identity => return x,
            Form::Abs => return T::abs(isa, x),
            Form::Product | Form::Scaled => x,
            Form::AbsBackward => T::sign(isa, x),
        };
        // SAFETY: by the contract.
        T::join(isa, T::mul(isa, T::split(isa, factor), unsafe { load(b, prefix) }), signs)
    }
}
