//! BLAS's ways to describe vectors and matrices.

use std::ffi::{c_char, c_int};

use anystride::Scalar;
use anystride_core::Layout;
use anystride_cpu::Accumulator;

/// `float` or `double`.
pub trait Real: Accumulator + Into<Scalar> {}
impl Real for f32 {}
impl Real for f64 {}

/// Whether a matrix's rows or its columns lie in one piece.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    RowMajor,
    ColumnMajor,
}

/// Reads a `CBLAS_LAYOUT`.
pub fn order(code: c_int) -> Option<Order> {
    match code {
        101 => Some(Order::RowMajor),
        102 => Some(Order::ColumnMajor),
        _ => None,
    }
}

/// Reads a `CBLAS_TRANSPOSE`. Conjugating a real number does nothing.
pub fn transposed(code: c_int) -> Option<bool> {
    match code {
        111 | 114 => Some(false),
        112 | 113 => Some(true),
        _ => None,
    }
}

/// Reads Fortran's `TRANS`, with OpenBLAS's `R` for a conjugate that is not transposed.
pub fn transposed_by_letter(letter: c_char) -> Option<bool> {
    match letter.to_ne_bytes()[0].to_ascii_uppercase() {
        b'N' | b'R' => Some(false),
        b'T' | b'C' => Some(true),
        _ => None,
    }
}

/// The address of a vector's lowest element, and its increment.
#[derive(Clone, Copy)]
pub struct Vector<T>(pub *const T, pub c_int);

/// The address of a matrix, and its leading dimension.
#[derive(Clone, Copy)]
pub struct Matrix<T>(pub *const T, pub c_int);

/// Matrices in host memory, which is not yet known to be valid or aligned.
#[derive(Clone, Copy)]
pub struct Stack<T> {
    pub pointer: *const T,
    /// The numbers of matrices, rows and columns.
    pub shape: [usize; 3],
    pub strides: [isize; 3],
}

impl<T> Vector<T> {
    /// The vector as one row. With a negative increment, index 0 is the element at the highest address.
    pub fn row(self, len: usize) -> Stack<T> {
        let Self(lowest, increment) = self;
        let first = len.saturating_sub(1).wrapping_mul(increment.min(0).unsigned_abs() as usize);
        Stack { pointer: lowest.wrapping_add(first), shape: [1, 1, len], strides: [0, 0, increment as isize] }
    }

    pub fn column(self, len: usize) -> Stack<T> {
        let Stack { pointer, strides: [.., step], .. } = self.row(len);
        Stack { pointer, shape: [1, len, 1], strides: [0, step, 0] }
    }
}

impl<T> Matrix<T> {
    /// The matrix that has this shape after it has been transposed or not, unless the leading dimension is too small.
    pub fn of(self, order: Order, transposed: bool, [rows, columns]: [usize; 2]) -> Option<Stack<T>> {
        let (pointer, leading) = (self.0, self.1 as isize);
        let (line, strides) = match (order == Order::RowMajor) != transposed {
            true => (columns, [0, leading, 1]),
            false => (rows, [0, 1, leading]),
        };
        (leading >= line as isize).then_some(Stack { pointer, shape: [1, rows, columns], strides })
    }
}

impl<T> Stack<T> {
    /// `count` such matrices, `stride` elements apart.
    pub fn repeated(mut self, count: usize, stride: c_int) -> Self {
        (self.shape[0], self.strides[0]) = (count, stride as isize);
        self
    }

    pub fn may_overlap_itself(&self) -> bool {
        Layout::new(&self.shape, &self.strides).is_ok_and(|layout| layout.may_overlap_itself())
    }

    /// Whether its first element is surely one of `other`'s: the first, or any if that is one matrix without gaps.
    /// BLAS forbids such overlap with an output, but it is cheap to see, and a planned call allows for it.
    #[inline(always)]
    pub fn begins_within(&self, other: &Self) -> bool {
        let ([_, rows, columns], [_, down, across]) = (other.shape, other.strides);
        let offset = self.pointer.addr().wrapping_sub(other.pointer.addr()) / size_of::<T>();
        let last = (rows as isize - 1) * down + (columns as isize - 1) * across;
        offset < rows * columns && (offset == 0 || last + 1 == (rows * columns) as isize)
    }
}
