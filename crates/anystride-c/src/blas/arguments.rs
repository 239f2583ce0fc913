//! BLAS's ways to describe vectors and matrices.

use std::ffi::{c_char, c_int};
use std::ops::Range;

use anystride::{Complex, Scalar};
use anystride_core::{Layout, Triangle};
use anystride_cpu::Accumulator;

/// `float`, `double`, or a complex number of either.
pub trait Number: Accumulator + Into<Scalar> {}
impl Number for f32 {}
impl Number for f64 {}
impl Number for Complex<f32> {}
impl Number for Complex<f64> {}

/// An argument that CBLAS gives as an enum, and Fortran as a letter.
pub trait Flag: Copy + 'static {
    /// The code and the letter of each choice.
    const SPELLINGS: &[(c_int, u8, Self)];

    #[inline(always)]
    fn by_code(code: c_int) -> Option<Self> {
        Self::SPELLINGS.iter().find(|spelling| spelling.0 == code).map(|spelling| spelling.2)
    }

    #[inline(always)]
    fn by_letter(letter: c_char) -> Option<Self> {
        let letter = letter.to_ne_bytes()[0].to_ascii_uppercase();
        Self::SPELLINGS.iter().find(|spelling| spelling.1 == letter).map(|spelling| spelling.2)
    }
}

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

/// What is done to a matrix before it is multiplied.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Operation {
    pub transposed: bool,
    pub conjugated: bool,
}

impl Operation {
    pub const NONE: Self = Self { transposed: false, conjugated: false };
}

impl Flag for Operation {
    /// The last is OpenBLAS's.
    const SPELLINGS: &[(c_int, u8, Self)] = &[
        (111, b'N', Self::NONE),
        (112, b'T', Self { transposed: true, conjugated: false }),
        (113, b'C', Self { transposed: true, conjugated: true }),
        (114, b'R', Self { transposed: false, conjugated: true }),
    ];
}

impl Flag for Triangle {
    const SPELLINGS: &[(c_int, u8, Self)] = &[(121, b'U', Self::Upper), (122, b'L', Self::Lower)];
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
    /// Whether the product takes their conjugates.
    pub conjugated: bool,
}

impl<T> Vector<T> {
    /// The vector as one row. With a negative increment, index 0 is the element at the highest address.
    pub fn row(self, len: usize) -> Stack<T> {
        let Self(lowest, increment) = self;
        let first = len.saturating_sub(1).wrapping_mul(increment.min(0).unsigned_abs() as usize);
        let (shape, strides) = ([1, 1, len], [0, 0, increment as isize]);
        Stack { pointer: lowest.wrapping_add(first), shape, strides, conjugated: false }
    }

    pub fn column(self, len: usize) -> Stack<T> {
        self.row(len).transposed()
    }
}

impl<T> Matrix<T> {
    /// The matrix that has this shape after the operation, unless the leading dimension is too small.
    pub fn of(self, order: Order, operation: Operation, [rows, columns]: [usize; 2]) -> Option<Stack<T>> {
        let Operation { transposed, conjugated } = operation;
        let (pointer, leading) = (self.0, self.1 as isize);
        let (line, strides) = match (order == Order::RowMajor) != transposed {
            true => (columns, [0, leading, 1]),
            false => (rows, [0, 1, leading]),
        };
        (leading >= line as isize).then_some(Stack { pointer, shape: [1, rows, columns], strides, conjugated })
    }
}

impl<T> Stack<T> {
    pub fn transposed(mut self) -> Self {
        self.shape.swap(1, 2);
        self.strides.swap(1, 2);
        self
    }

    /// Some rows and columns of the first matrix.
    pub fn block(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        let offset = rows.start as isize * self.strides[1] + columns.start as isize * self.strides[2];
        Self { pointer: self.pointer.wrapping_offset(offset), shape: [1, rows.len(), columns.len()], ..self }
    }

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
