//! Small products that go straight to a loop, for callers such as LAPACK that make very many, seldom two alike.

use anystride_core::{Formula, Operand, Result, Value};

use super::buffer::Buffers;
use super::reduce::add_dots;
use super::single::run_staged;
use super::sweep::Product;
use crate::kernels::{Accumulator, Dots, Kernels, Matrix, Pointwise, Signs, Transfer, Walk};
use crate::machine;
use crate::memory::with_scratch;
use crate::plan::Pairing;
use crate::tuning::{DENSE_RUN, SCALAR_WORK, SMALL_WORK, UNPLANNED_BYTES};

/// `c = alpha * a b + beta * c`, in one of the accumulators' types. If beta is 0, `c` is not read.
#[derive(Clone, Copy)]
pub struct Gemm<T> {
    /// The rows of `c`, its columns, and the terms of each sum. None is 0.
    pub sizes: [usize; 3],
    /// Alpha and beta.
    pub scalars: [T; 2],
    /// `a`, `b` and `c`.
    pub matrices: [Matrix; 3],
    /// Whether it takes the conjugates of `a`, and of `b`. Real numbers ignore it.
    pub conjugated: [bool; 2],
}

impl<T: Accumulator> Gemm<T> {
    /// Computes it on the calling thread, unless it is large enough to be worth a plan.
    ///
    /// # Safety
    ///
    /// The matrices' elements are valid and aligned. Those of `c` are writable, and apart from all the others.
    #[inline(always)]
    pub unsafe fn run_if_small(self) -> Option<Result<()>> {
        let ([m, n, k], size) = (self.sizes, size_of::<T>());
        let work = m.saturating_mul(n).saturating_mul(k);
        if work > SMALL_WORK || (m * k + k * n + m * n) * size > UNPLANNED_BYTES {
            return None;
        }
        let kernels = machine::chosen().ok()?.kernels;
        // Vectors run along the rows of `c`, so it is turned if its columns are the longer way or the dense one.
        let turn = m > 1 && (n == 1 || self.matrices[2].column != size as isize);
        let gemm = if turn { self.transposed() } else { self };
        let ([m, n, k], [a, b, c]) = (gemm.sizes, gemm.matrices);
        let dense = |stride| stride == size as isize;
        let is_strided_vector =
            m == 1 && (n == 1 && !(dense(a.column) && dense(b.row)) || k == 1 && !(dense(b.column) && dense(c.column)));
        // SAFETY: by the contract. Each arm tests for the layout that it needs.
        unsafe {
            match () {
                () if work <= SCALAR_WORK || is_strided_vector => gemm.singly(),
                () if m * n == 1 => gemm.dot(kernels),
                () if k == 1 && dense(b.column) && dense(c.column) => gemm.rank_one(kernels),
                () if dense(b.row) && (m == 1 && !dense(b.column) || dense(a.column) && k >= DENSE_RUN * m.min(n)) => {
                    return Some(gemm.dots(kernels));
                }
                () if dense(b.column) && dense(c.column) => gemm.product().run(kernels, T::DTYPE),
                () if dense(c.column) => return Some(gemm.with_b_copied(kernels)),
                () => return Some(run_staged(kernels, &gemm.formula(), [Operand::A, Operand::B], &gemm.product())),
            }
        }
        Some(Ok(()))
    }

    #[inline(always)]
    fn transposed(self) -> Self {
        let ([m, n, k], [a, b, c], [conj_a, conj_b]) = (self.sizes, self.matrices, self.conjugated);
        let matrices = [b.transposed(), a.transposed(), c.transposed()];
        Self { sizes: [n, m, k], matrices, conjugated: [conj_b, conj_a], ..self }
    }

    #[inline(always)]
    fn signs(&self) -> Signs {
        if T::PARTS == 1 { Signs::PLAIN } else { Signs::conjugating(self.conjugated) }
    }

    #[inline(always)]
    fn product(&self) -> Product {
        let ([alpha, beta], [a, b, c]) = (self.scalars, self.matrices);
        let addend = if beta == T::ZERO { Matrix::NONE } else { c };
        Product {
            addend,
            alpha: alpha.number(),
            beta: beta.number(),
            signs: self.signs(),
            ..Product::new(self.sizes, a, b, c)
        }
    }

    fn formula(&self) -> Formula {
        let addend = (self.scalars[1] != T::ZERO).then_some(T::DTYPE);
        let mut formula = Formula::plain(Value::Product, T::DTYPE, T::DTYPE).with(Operand::Addend, addend);
        for (input, conjugated) in formula.types.iter_mut().flatten().zip(self.conjugated) {
            input.conjugated = conjugated && T::PARTS == 2;
        }
        formula
    }

    /// Applies the formula to the sum for one element of `c`.
    ///
    /// # Safety
    ///
    /// As for [`Self::run_if_small`], and `c` has that element.
    #[inline(always)]
    unsafe fn finish(&self, row: usize, column: usize, sum: T) {
        let ([alpha, beta], c) = (self.scalars, self.matrices[2].from(row, column).at.cast::<T>());
        // SAFETY: by the contract.
        unsafe { *c = if beta == T::ZERO { alpha.scales(sum) } else { alpha.scales(sum).plus(beta.scales(*c)) } }
    }

    /// # Safety
    ///
    /// As for [`Self::run_if_small`].
    #[inline(always)]
    unsafe fn singly(&self) {
        let ([m, n, k], [a, b, _]) = (self.sizes, self.matrices);
        for row in 0..m {
            for column in 0..n {
                // SAFETY: by the contract.
                unsafe {
                    let read = |at: Matrix, input: usize| (*at.at.cast::<T>()).conjugated_if(self.conjugated[input]);
                    let term = |i| read(a.from(row, i), 0).times(read(b.from(i, column), 1));
                    // Two sums, so that an addition need not wait for the one before it.
                    let mut sums = [term(0), if k % 2 == 0 { term(k - 1) } else { T::ZERO }];
                    for pair in 0..(k - 1) / 2 {
                        sums = [sums[0].plus(term(2 * pair + 1)), sums[1].plus(term(2 * pair + 2))];
                    }
                    self.finish(row, column, if k == 1 { sums[0] } else { sums[0].plus(sums[1]) });
                }
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Self::run_if_small`], with one element in `c`, and with `a` and `b` dense.
    #[inline(always)]
    unsafe fn dot(&self, kernels: &Kernels) {
        let (mut sum, [a, b, _]) = (T::ZERO, self.matrices);
        let [a, b, sums] = [a.at, b.at, (&raw mut sum).cast()].map(|at| Walk { at, row: 0, next: 0 });
        let [kernel, _] = kernels.arithmetic(T::DTYPE).streaming.dots[0];
        // SAFETY: by the contract.
        unsafe {
            kernel(&Dots { count: 1, depth: self.sizes[2], a, b, sums, signs: self.signs(), ahead: 0 });
            self.finish(0, 0, sum);
        }
    }

    /// # Safety
    ///
    /// As for [`Self::run_if_small`], with one term in each sum, and with dense rows in `b` and `c`.
    #[inline(always)]
    unsafe fn rank_one(&self, kernels: &Kernels) {
        let Product { rows, columns, a, b, addend, out, alpha, beta, signs, .. } = self.product();
        let inputs = [Matrix { column: 0, ..a }, Matrix { row: 0, ..b }];
        let work =
            Pointwise { addend, alpha, beta, signs, ..Pointwise::new(Value::Product, [rows, columns], inputs, out) };
        // SAFETY: by the contract.
        unsafe { (kernels.arithmetic(T::DTYPE).pointwise)(&work) }
    }

    /// # Safety
    ///
    /// As for [`Self::run_if_small`], with dense rows in `c`.
    unsafe fn with_b_copied(&self, kernels: &Kernels) -> Result<()> {
        let ([_, n, k], size) = (self.sizes, size_of::<T>());
        // SAFETY: by the contract, and the scratch has the shape of `b`.
        with_scratch(k * n * size, |scratch| unsafe {
            let b = Matrix::dense(scratch, n, size);
            (kernels.mover(T::DTYPE, T::DTYPE).transfer)(&Transfer::new(k, n, self.matrices[1], b));
            Product { b, ..self.product() }.run(kernels, T::DTYPE);
        })
    }

    /// # Safety
    ///
    /// As for [`Self::run_if_small`], with dense columns in `b`.
    unsafe fn dots(&self, kernels: &Kernels) -> Result<()> {
        let ([m, n, k], [mut a, b, _], size) = (self.sizes, self.matrices, size_of::<T>());
        let copies_a = a.column != size as isize;
        let bytes = Buffers { a: if copies_a { m * k * size } else { 0 }, sums: m * n * size, ..Buffers::default() };
        // SAFETY: by the contract, and each buffer has its matrix's shape.
        with_scratch(bytes.bytes(), |scratch| unsafe {
            let buffers = bytes.within(scratch);
            if copies_a {
                let to = Matrix::dense(buffers.a.start(bytes.a), k, size);
                (kernels.mover(T::DTYPE, T::DTYPE).transfer)(&Transfer::new(m, k, a, to));
                a = to;
            }
            let sums = Matrix::dense(buffers.sums.start(bytes.sums), n, size);
            sums.clear(m);
            add_dots(
                &kernels.arithmetic(T::DTYPE).streaming,
                (Pairing::All, self.signs()),
                self.sizes,
                [a, b.transposed(), sums],
                0,
            );
            for row in 0..m {
                (0..n).for_each(|column| self.finish(row, column, *sums.from(row, column).at.cast::<T>()));
            }
        })
    }
}
