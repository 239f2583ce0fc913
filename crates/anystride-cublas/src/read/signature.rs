//! The argument lists of cuBLAS's routines, each read as a gemm's.

use std::ffi::c_int;

use anystride_core::{Precision, Storage, Triangle};

use super::arithmetic;
use crate::call::{DataType, Matrices};
use crate::loading::Arguments;
use crate::report::Reason;
use crate::routine::{Batching, Form, Routine, Typing};

/// The values of a `cublasOperation_t`.
const PLAIN: c_int = 0;
const TRANSPOSED: c_int = 1;
const ADJOINT: c_int = 2;

/// How one operand lies in memory.
#[derive(Clone, Copy, Hash)]
pub enum Storing {
    /// Column-major matrices, with a `cublasOperation_t`, a leading dimension and a batch stride.
    Matrices { operation: c_int, leading: i64, stride: i64 },
    /// A vector that is the product's one column, or its one row.
    Vector { increment: i64, is_row: bool, conjugated: bool },
}

#[derive(Clone, Copy)]
pub struct Argument {
    pub address: usize,
    pub data_type: DataType,
    pub storing: Storing,
}

/// A call's arguments after its handle.
pub struct Signature {
    /// batch, m, n and k.
    pub sizes: [i64; 4],
    /// a, b and the output, which is also the addend.
    pub operands: [Argument; 3],
    pub by_pointer: bool,
    pub triangle: Option<Triangle>,
    /// The addresses of alpha and beta. The latter is `None` where beta is always 1.
    pub scalars: (usize, Option<usize>),
    /// The type of alpha and beta, and the methods that are allowed.
    pub arithmetic: Result<(DataType, Precision), Reason>,
    /// Whether cuBLAS has tensor-core kernels for the routine, and so would use TF32 if the handle allows it.
    pub may_round: bool,
}

impl Signature {
    /// # Safety
    /// The arguments must be those of a call to the routine, less its handle.
    #[inline]
    pub unsafe fn read(routine: &Routine, arguments: Arguments) -> Option<Self> {
        let mut cursor = Cursor { arguments, wide: routine.wide };
        Some(match routine.form {
            Form::Gemm(typing, batching) => cursor.gemm(typing, batching),
            Form::Gemv(data_type) => cursor.gemv(data_type),
            Form::Ger(data_type) => cursor.ger(data_type, false),
            Form::Gerc(data_type) => cursor.ger(data_type, true),
            Form::Syrk(data_type) => cursor.rank_k(data_type, TRANSPOSED, false),
            Form::Herk(data_type) => cursor.rank_k(data_type, ADJOINT, false),
            Form::Syrkx(data_type) => cursor.rank_k(data_type, TRANSPOSED, true),
            Form::LtMatmul => return None,
        })
    }
}

/// The arguments that are left.
struct Cursor {
    arguments: Arguments,
    wide: bool,
}

// SAFETY, for each method: a cursor is made only in `Signature::read`, and read in the order of NVIDIA's header.
impl Cursor {
    fn word(&mut self) -> usize {
        // SAFETY: see above.
        unsafe { self.arguments.word() }
    }

    fn int(&mut self) -> c_int {
        // SAFETY: see above.
        unsafe { self.arguments.int() }
    }

    fn size(&mut self) -> i64 {
        if self.wide { self.word() as i64 } else { self.int().into() }
    }

    fn matrices(&mut self, operation: c_int, typing: Typing, strided: bool) -> Argument {
        let address = self.word();
        let data_type = if let Typing::Fixed(fixed) = typing { fixed } else { DataType(self.int()) };
        let (leading, stride) = (self.size(), if strided { self.word() as i64 } else { 0 });
        Argument { address, data_type, storing: Storing::Matrices { operation, leading, stride } }
    }

    fn vector(&mut self, data_type: DataType, is_row: bool, conjugated: bool) -> Argument {
        let (address, increment) = (self.word(), self.size());
        Argument { address, data_type, storing: Storing::Vector { increment, is_row, conjugated } }
    }

    fn gemm(&mut self, typing: Typing, batching: Batching) -> Signature {
        let strided = batching == Batching::Strided;
        let (of_a, of_b, m, n, k) = (self.int(), self.int(), self.size(), self.size(), self.size());
        let (alpha, a, b) = (self.word(), self.matrices(of_a, typing, strided), self.matrices(of_b, typing, strided));
        let (beta, out) = (Some(self.word()), self.matrices(PLAIN, typing, strided));
        let batch = if batching == Batching::Single { 1 } else { self.size() };
        let in_bits = |(bits, precision)| Ok((a.data_type.scalars(bits).ok_or(Reason::Dtype)?, precision));
        let arithmetic = match typing {
            Typing::Fixed(scalars) => Ok((scalars, Precision::Full)),
            Typing::Matrices(scalars) if a.data_type.scalars(32) == Some(scalars) => Ok((scalars, Precision::Full)),
            Typing::Matrices(_) => Err(Reason::Dtype),
            // From Ampere on, cuBLAS only checks that the algorithm is one of its list.
            Typing::Arguments => match (self.int(), self.int()) {
                (compute_type, -1..=23 | 99..=115) => arithmetic(compute_type).and_then(in_bits),
                _ => Err(Reason::Arithmetic),
            },
        };
        let by_pointer = batching == Batching::Pointers;
        Signature { by_pointer, arithmetic, may_round: true, ..plain([batch, m, n, k], [a, b, out], (alpha, beta)) }
    }

    fn gemv(&mut self, data_type: DataType) -> Signature {
        let (operation, rows, columns, alpha) = (self.int(), self.size(), self.size(), self.word());
        let (a, x) = (self.matrices(operation, Typing::Fixed(data_type), false), self.vector(data_type, false, false));
        let (beta, y) = (Some(self.word()), self.vector(data_type, false, false));
        let [m, k] = if operation == PLAIN { [rows, columns] } else { [columns, rows] };
        plain([1, m, 1, k], [a, x, y], (alpha, beta))
    }

    fn ger(&mut self, data_type: DataType, conjugated: bool) -> Signature {
        let (m, n, alpha) = (self.size(), self.size(), self.word());
        let (x, y) = (self.vector(data_type, false, false), self.vector(data_type, true, conjugated));
        let out = self.matrices(PLAIN, Typing::Fixed(data_type), false);
        plain([1, m, n, 1], [x, y, out], (alpha, None))
    }

    /// `syrk`, `herk` or `syrkx`. One factor is as it is stored, and the other has the operation `turned`.
    fn rank_k(&mut self, data_type: DataType, turned: c_int, has_b: bool) -> Signature {
        let (fill, of_a, n, k, alpha) = (self.int(), self.int(), self.size(), self.size(), self.word());
        let (typing, of_b) = (Typing::Fixed(data_type), if of_a == PLAIN { turned } else { PLAIN });
        // Without a b, the arguments of a are read again.
        let mut again = Self { ..*self };
        let (a, b) = (
            self.matrices(of_a, typing, false),
            if has_b { &mut *self } else { &mut again }.matrices(of_b, typing, false),
        );
        let (beta, out) = (Some(self.word()), self.matrices(PLAIN, typing, false));
        let triangle = [Triangle::Lower, Triangle::Upper].get(fill as usize).copied();
        let is_valid = triangle.is_some() && (of_a == PLAIN || of_a == turned || data_type == data_type.real());
        let scalars = if turned == ADJOINT { data_type.real() } else { data_type };
        let arithmetic = if is_valid { Ok((scalars, Precision::Full)) } else { Err(Reason::Arguments) };
        Signature { triangle, arithmetic, ..plain([1, n, n, k], [a, b, out], (alpha, beta)) }
    }
}

/// A whole product, whose scalars have its output's type.
#[inline]
fn plain(sizes: [i64; 4], operands: [Argument; 3], scalars: (usize, Option<usize>)) -> Signature {
    let arithmetic = Ok((operands[2].data_type, Precision::Full));
    Signature { sizes, operands, by_pointer: false, triangle: None, scalars, arithmetic, may_round: false }
}

impl Argument {
    /// The operand, which has so many rows and columns in the product.
    pub fn matrices(self, rows: i64, columns: i64) -> Result<Matrices, Reason> {
        let Self { address, data_type, storing } = self;
        match storing {
            Storing::Matrices { operation, leading, stride } => {
                if leading < (if operation == PLAIN { rows } else { columns }).max(1) {
                    return Err(Reason::Arguments);
                }
                Matrices { address, data_type, strides: [stride, 1, leading], conjugated: false }.operated(operation)
            }
            Storing::Vector { increment: 0, .. } => Err(Reason::Arguments),
            Storing::Vector { increment, is_row, conjugated } => {
                let (length, strides) = if is_row { (columns, [0, 0, increment]) } else { (rows, [0, increment, 0]) };
                // With a negative increment, the pointer is that of the last element.
                let width = data_type.dtype().ok_or(Reason::Dtype)?.bytes() as i64;
                let to_first = increment.min(0).wrapping_mul(1 - length).wrapping_mul(width);
                let address = if address == 0 { 0 } else { address.wrapping_add(to_first as usize) };
                Ok(Matrices { address, data_type, strides, conjugated })
            }
        }
    }
}
