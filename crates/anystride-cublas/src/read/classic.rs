//! The routines of cuBLAS itself, which take a handle and column-major matrices.

use std::ffi::c_int;
use std::hash::{Hash, Hasher};
use std::ptr;

use anystride_core::{Activation, Number, Precision, Storage};
use rustc_hash::FxHasher;

use super::{Reading, arithmetic, fingerprint_operands};
use crate::call::{Call, DataType, Matrices};
use crate::loading::{Arguments, HandleGetters};
use crate::report::Reason;
use crate::routine::{Form, Routine, Typing};
use crate::settings;

const HOST_POINTERS: c_int = 0;
/// The bits of a `cublasMath_t` that are a mode, and not a flag.
const MATH_MODE_MASK: c_int = 15;

/// How one operand lies in memory.
#[derive(Clone, Copy, Hash)]
enum Storing {
    /// Column-major matrices, with a `cublasOperation_t`, a leading dimension and a batch stride.
    Matrices { operation: c_int, leading: i64, stride: i64 },
    /// A vector that is the product's one column, or its one row.
    Vector { increment: i64, is_row: bool, conjugated: bool },
}

#[derive(Clone, Copy)]
struct Argument {
    address: usize,
    data_type: DataType,
    storing: Storing,
}

/// Any gemm, gemv or ger, as a gemm.
pub struct Classic {
    getters: HandleGetters,
    handle: usize,
    /// batch, m, n and k.
    sizes: [i64; 4],
    /// a, b and the output, which is also the addend.
    operands: [Argument; 3],
    /// alpha and beta.
    scalars: Result<[Number; 2], Reason>,
    precision: Precision,
}

/// What a routine says of its arithmetic. Beta's address is `None` where it is always 1.
struct Scaling {
    alpha: usize,
    beta: Option<usize>,
    arithmetic: Result<(u32, Precision), Reason>,
    /// Whether cuBLAS has tensor-core kernels for the routine, and so would use TF32 if the handle allows it.
    may_round: bool,
}

/// The arguments that are left.
struct Cursor {
    arguments: Arguments,
    wide: bool,
}

// SAFETY, for each method: a cursor is made only in `Classic::new`, and read in the order of NVIDIA's header.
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

    fn gemm(&mut self, typing: Typing, strided: bool) -> ([i64; 4], [Argument; 3], Scaling) {
        let (of_a, of_b, m, n, k) = (self.int(), self.int(), self.size(), self.size(), self.size());
        let (alpha, a, b) = (self.word(), self.matrices(of_a, typing, strided), self.matrices(of_b, typing, strided));
        let (beta, out) = (Some(self.word()), self.matrices(0, typing, strided));
        let batch = if strided { self.size() } else { 1 };
        let arithmetic = match typing {
            Typing::Fixed(scalars) => implied(scalars),
            Typing::Matrices(scalars) if a.data_type.scalars(32) == Some(scalars) => implied(scalars),
            Typing::Matrices(_) => Err(Reason::Dtype),
            // From Ampere on, cuBLAS only checks that the algorithm is one of its list.
            Typing::Arguments => match (self.int(), self.int()) {
                (compute_type, -1..=23 | 99..=115) => arithmetic(compute_type),
                _ => Err(Reason::Arithmetic),
            },
        };
        ([batch, m, n, k], [a, b, out], Scaling { alpha, beta, arithmetic, may_round: true })
    }

    fn gemv(&mut self, data_type: DataType) -> ([i64; 4], [Argument; 3], Scaling) {
        let (operation, rows, columns, alpha) = (self.int(), self.size(), self.size(), self.word());
        let (a, x) = (self.matrices(operation, Typing::Fixed(data_type), false), self.vector(data_type, false, false));
        let (beta, y) = (Some(self.word()), self.vector(data_type, false, false));
        let [m, k] = if operation == 0 { [rows, columns] } else { [columns, rows] };
        ([1, m, 1, k], [a, x, y], Scaling { alpha, beta, arithmetic: implied(data_type), may_round: false })
    }

    fn ger(&mut self, data_type: DataType, conjugated: bool) -> ([i64; 4], [Argument; 3], Scaling) {
        let (m, n, alpha) = (self.size(), self.size(), self.word());
        let (x, y) = (self.vector(data_type, false, false), self.vector(data_type, true, conjugated));
        let out = self.matrices(0, Typing::Fixed(data_type), false);
        ([1, m, n, 1], [x, y, out], Scaling { alpha, beta: None, arithmetic: implied(data_type), may_round: false })
    }
}

/// The arithmetic of a routine whose scalars have this type.
fn implied(scalars: DataType) -> Result<(u32, Precision), Reason> {
    let bits = if scalars == DataType::F16 { Some(16) } else { scalars.sum_bits() };
    Ok((bits.ok_or(Reason::Dtype)?, Precision::Full))
}

impl Classic {
    /// # Safety
    /// The arguments must be those of a call to the routine, and the getters those of its library.
    #[inline]
    pub unsafe fn new(routine: &Routine, getters: HandleGetters, arguments: Arguments) -> Option<Self> {
        let mut cursor = Cursor { arguments, wide: routine.wide };
        let handle = cursor.word();
        let (sizes, operands, scaling) = match routine.form {
            Form::Gemm(typing) => cursor.gemm(typing, false),
            Form::StridedGemm(typing) => cursor.gemm(typing, true),
            Form::Gemv(data_type) => cursor.gemv(data_type),
            Form::Ger(data_type) => cursor.ger(data_type, false),
            Form::Gerc(data_type) => cursor.ger(data_type, true),
            Form::LtMatmul => return None,
        };
        let (mut pointer_mode, mut math_mode) = (0, 0);
        // SAFETY: each writes one integer, or refuses the handle.
        let is_valid = handle != 0
            && unsafe {
                (getters.pointer_mode)(handle, &mut pointer_mode) | (getters.math_mode)(handle, &mut math_mode)
            } == 0;

        let mut precision = Precision::Full;
        let scalars = scaling.arithmetic.and_then(|(bits, asked)| {
            precision = match (asked, math_mode & MATH_MODE_MASK) {
                (Precision::Ieee, _) | (_, 2) => Precision::Ieee,
                (_, 0) => asked,
                (_, 3) if scaling.may_round => Precision::Tf32,
                (_, 1 | 3) if !scaling.may_round || operands[0].data_type != DataType::F32 => asked,
                _ => return Err(Reason::Arithmetic),
            };
            let data_type = operands[0].data_type.scalars(bits).ok_or(Reason::Dtype)?;
            // SAFETY: in this pointer mode they lie in the host's memory.
            let read = |at| unsafe { data_type.read(at) };
            match (is_valid, pointer_mode) {
                (false, _) => Err(Reason::Arguments),
                (true, HOST_POINTERS) => Ok([read(scaling.alpha)?, scaling.beta.map_or(Ok(Number::Float(1.0)), read)?]),
                (true, _) => Err(Reason::DevicePointers),
            }
        });
        Some(Self { getters, handle, sizes, operands, scalars, precision })
    }
}

impl Reading for Classic {
    #[inline]
    fn fingerprint(&self, hasher: &mut FxHasher) {
        // A handle belongs to one GPU.
        (self.handle, self.precision).hash(hasher);
        self.sizes.into_iter().for_each(|size| hasher.write_i64(size));
        self.operands.iter().for_each(|operand| (operand.data_type, operand.storing).hash(hasher));
        let [a, b, out] = self.operands.map(|operand| operand.address);
        fingerprint_operands(hasher, [a, b, out, out], self.scalars);
    }

    fn shape(&self) -> ([DataType; 2], [i64; 4]) {
        ([self.operands[0].data_type, self.operands[2].data_type], self.sizes)
    }

    fn call(&self) -> Result<Call, Reason> {
        let ([alpha, beta], sizes @ [_, m, n, k], [a, b, out]) = (self.scalars?, self.sizes, self.operands);
        let mut stream = ptr::null_mut();
        // SAFETY: it writes one handle.
        if sizes.iter().any(|&size| size < 0) || unsafe { (self.getters.stream)(self.handle, &mut stream) } != 0 {
            return Err(Reason::Arguments);
        }
        let precision = settings::precision(self.precision, a.data_type);
        let (a, b, out) = (a.matrices(m, k)?, b.matrices(k, n)?, out.matrices(m, n)?);
        Ok(Call { sizes, a, b, addend: out, out, alpha, beta, activation: Activation::None, precision, stream })
    }
}

impl Argument {
    /// The operand, which has so many rows and columns in the product.
    fn matrices(self, rows: i64, columns: i64) -> Result<Matrices, Reason> {
        let Self { address, data_type, storing } = self;
        match storing {
            Storing::Matrices { operation, leading, stride } => {
                if leading < (if operation == 0 { rows } else { columns }).max(1) {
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
