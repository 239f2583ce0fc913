//! The routines of cuBLAS itself, which take a handle and column-major matrices.

use std::ffi::c_int;
use std::hash::{Hash, Hasher};
use std::ptr;

use anystride_core::{Activation, Number, Precision, Triangle};
use rustc_hash::FxHasher;

use super::signature::{Argument, Signature};
use super::{Reading, fingerprint_operands};
use crate::call::{Call, DataType};
use crate::loading::{Arguments, HandleGetters};
use crate::report::Reason;
use crate::routine::Routine;
use crate::settings;

const HOST_POINTERS: c_int = 0;
/// The bits of a `cublasMath_t` that are a mode, and not a flag.
const MATH_MODE_MASK: c_int = 15;

/// A call of any of them, as a gemm.
pub struct Classic {
    getters: HandleGetters,
    handle: usize,
    /// batch, m, n and k.
    sizes: [i64; 4],
    /// a, b and the output, which is also the addend.
    operands: [Argument; 3],
    by_pointer: bool,
    triangle: Option<Triangle>,
    /// alpha and beta.
    scalars: Result<[Number; 2], Reason>,
    precision: Precision,
}

impl Classic {
    /// # Safety
    /// The arguments must be those of a call to the routine, and the getters those of its library.
    #[inline]
    pub unsafe fn new(routine: &Routine, getters: HandleGetters, mut arguments: Arguments) -> Option<Self> {
        // SAFETY: the caller's promise. Every routine's first argument is the handle.
        let (handle, signature) = unsafe { (arguments.word(), Signature::read(routine, arguments)?) };
        let Signature { sizes, operands, by_pointer, triangle, scalars: (alpha, beta), arithmetic, may_round } =
            signature;
        let (mut pointer_mode, mut math_mode) = (0, 0);
        // SAFETY: each writes one integer, or refuses the handle.
        let is_valid = handle != 0
            && unsafe {
                (getters.pointer_mode)(handle, &mut pointer_mode) | (getters.math_mode)(handle, &mut math_mode)
            } == 0;

        let mut precision = Precision::Full;
        let scalars = arithmetic.and_then(|(data_type, asked)| {
            precision = match (asked, math_mode & MATH_MODE_MASK) {
                (Precision::Ieee, _) | (_, 2) => Precision::Ieee,
                (_, 0) => asked,
                (_, 3) if may_round => Precision::Tf32,
                (_, 1 | 3) if !may_round || operands[0].data_type != DataType::F32 => asked,
                _ => return Err(Reason::Arithmetic),
            };
            // SAFETY: in this pointer mode they lie in the host's memory.
            let read = |at| unsafe { data_type.read(at) };
            match (is_valid, pointer_mode) {
                (false, _) => Err(Reason::Arguments),
                (true, HOST_POINTERS) => Ok([read(alpha)?, beta.map_or(Ok(Number::Float(1.0)), read)?]),
                (true, _) => Err(Reason::DevicePointers),
            }
        });
        Some(Self { getters, handle, sizes, operands, by_pointer, triangle, scalars, precision })
    }
}

impl Reading for Classic {
    #[inline]
    fn fingerprint(&self, hasher: &mut FxHasher) {
        // A handle belongs to one GPU.
        (self.handle, self.precision, self.triangle).hash(hasher);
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
        let (by_pointer, triangle, activation) = (self.by_pointer, self.triangle, Activation::None);
        Ok(Call { sizes, a, b, addend: out, out, by_pointer, alpha, beta, triangle, activation, precision, stream })
    }
}
