//! Every routine as one strided product, and the three ways to run it.

use anystride::internal::write_checked;
use anystride::{DType, Device, InPlace, Result, View, ViewMut, baddbmm};
use anystride_cpu::{Allocation, Gemm, Matrix};

use super::arguments::{Number, Stack};

/// `c = alpha * a b + beta * c` for each matrix of the stacks, whose shapes go together. `c` is not empty.
#[derive(Clone, Copy)]
pub struct Product<T> {
    /// Alpha and beta.
    pub scalars: [T; 2],
    /// `a`, `b` and `c`.
    pub stacks: [Stack<T>; 3],
}

impl<T: Number> Product<T> {
    /// Computes it. A small one goes straight to a loop, since planning would take longer than the work.
    ///
    /// # Safety
    ///
    /// The elements are valid, and those of `c` are writable and apart from each other. With an alpha of 0, that is not
    /// asked of `a` and `b`.
    #[inline(always)]
    pub unsafe fn run(self) -> Result<()> {
        let Self { scalars, stacks: [a, b, c] } = self;
        let ([count, m, n], [.., k]) = (c.shape, a.shape);
        let is_plain = count == 1 && k > 0 && scalars[0] != T::ZERO && self.is_aligned();
        if is_plain && !c.begins_within(&a) && !c.begins_within(&b) && !a.begins_within(&c) && !b.begins_within(&c) {
            let gemm = Gemm {
                sizes: [m, n, k],
                scalars,
                matrices: [a, b, c].map(matrix),
                conjugated: [a.conjugated, b.conjugated],
            };
            // SAFETY: by the contract, and by BLAS's, under which `c` shares no element with the others.
            if let Some(outcome) = unsafe { gemm.run_if_small() } {
                return outcome;
            }
        }
        // SAFETY: by the contract.
        unsafe { self.run_planned() }
    }

    #[inline(always)]
    pub fn is_aligned(&self) -> bool {
        self.stacks.iter().all(|stack| stack.pointer.is_aligned())
    }

    /// # Safety
    ///
    /// As for [`Self::run`].
    #[inline(never)]
    unsafe fn run_planned(mut self) -> Result<()> {
        let ([alpha, beta], [a, b, _]) = (self.scalars, &mut self.stacks);
        if alpha == T::ZERO || a.shape[2] == 0 {
            // With no terms, nothing is asked of their pointers.
            (a.shape[2], b.shape[1], a.pointer, b.pointer) = (0, 0, std::ptr::null(), std::ptr::null());
        }
        if !self.is_aligned() {
            // SAFETY: by the contract.
            return unsafe { self.run_on_copies() };
        }
        let ([a, b, c], cpu) = (self.stacks, Device::cpu());
        // SAFETY: by the contract, and `write_checked` allows for overlap.
        unsafe {
            let view = |x: Stack<T>| {
                let stored = View::from_raw_parts(&cpu, x.pointer.cast(), T::DTYPE, &x.shape, &x.strides);
                stored.map(|stored| if x.conjugated { stored.conj() } else { stored })
            };
            let mut out = ViewMut::from_raw_parts(&cpu, c.pointer.cast_mut().cast(), T::DTYPE, &c.shape, &c.strides)?;
            write_checked(&baddbmm(InPlace, view(a)?, view(b)?).alpha(alpha).beta(beta), &mut out)
        }
    }

    /// Computes on aligned copies. Fortran's common blocks and packed records hold doubles at any multiple of 4.
    ///
    /// # Safety
    ///
    /// As for [`Self::run`], and `a` and `b` are empty if alpha is 0.
    #[cold]
    unsafe fn run_on_copies(self) -> Result<()> {
        let cpu = Device::cpu();
        // An element is moved as a row of bytes, which need no alignment.
        let in_bytes = |x: &Stack<T>| {
            let ([count, rows, columns], [next, down, across]) =
                (x.shape, x.strides.map(|x| x * size_of::<T>() as isize));
            ([count, rows, columns, size_of::<T>()], [next, down, across, 1])
        };
        // SAFETY: the callers pass an operand (by the contract) and its copy, which have one shape.
        let copy = |from: &Stack<T>, to: &Stack<T>| unsafe {
            let ((shape, from_strides), (_, to_strides)) = (in_bytes(from), in_bytes(to));
            let from = View::from_raw_parts(&cpu, from.pointer.cast(), DType::U8, &shape, &from_strides)?;
            let to = ViewMut::from_raw_parts(&cpu, to.pointer.cast_mut().cast(), DType::U8, &shape, &to_strides)?;
            anystride::copy(from).write_to(to)
        };
        let (mut aligned, mut allocations) = (self, Vec::new());
        for stack in aligned.stacks.iter_mut().filter(|stack| !stack.pointer.is_aligned()) {
            let [count, rows, columns] = stack.shape;
            let (bytes, zeroed) = (count.saturating_mul(rows * columns).saturating_mul(size_of::<T>()), false);
            let allocation = Allocation::new(bytes, zeroed)?;
            let strides = [rows * columns, columns, 1].map(|stride| stride as isize);
            let dense = Stack { pointer: allocation.pointer().cast_const().cast(), strides, ..*stack };
            copy(stack, &dense)?;
            *stack = dense;
            allocations.push(allocation);
        }
        // SAFETY: by the contract, and the copies live until the end.
        unsafe { aligned.run()? };
        let ([.., result], [.., c]) = (aligned.stacks, self.stacks);
        if result.pointer == c.pointer { Ok(()) } else { copy(&result, &c) }
    }
}

/// The first matrix of a stack.
#[inline(always)]
fn matrix<T>(Stack { pointer, strides: [_, row, column], .. }: Stack<T>) -> Matrix {
    let size = size_of::<T>() as isize;
    Matrix { at: pointer.cast_mut().cast(), row: row * size, column: column * size }
}
