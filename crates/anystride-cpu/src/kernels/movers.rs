//! Which kernels copy one dtype to another.

use anystride_core::{Complex, DType, OperandType, Storage, Variant};
use half::{bf16, f16};

use super::convert::{Conjugate, Convert, Long};
use super::isa::{Isa, Portable};
use super::transfer::{Strided, Tabled};
use super::{Entry, Indexed, Transfer};

/// The kernels that copy from one dtype to another.
#[derive(Clone, Copy)]
pub struct Mover {
    pub transfer: Entry<Transfer>,
    pub indexed: Entry<Indexed>,
}

impl Mover {
    pub(super) const fn new<I: Isa, From: Convert<To>, To: Copy>() -> Self {
        Self { transfer: I::enter::<Strided<From, To>>, indexed: I::enter::<Tabled<From, To>> }
    }

    /// The two are the same, or one is an accumulator that a formula may have beside the other. A complex number gives
    /// a real one its real part. The rarer copies are compiled once, for all instruction sets.
    pub(super) fn between<I: Isa>(from: OperandType, to: DType) -> Self {
        use Variant::*;
        match (from.dtype.facts().variant, to.facts().variant) {
            (Complex64, _) if from.conjugated => Self::new::<Portable, Complex<f32>, Conjugate<f32>>(),
            (Complex128, _) if from.conjugated => Self::new::<Portable, Complex<f64>, Conjugate<f64>>(),
            (F32, Complex64) => Self::new::<Portable, f32, Complex<f32>>(),
            (F64, Complex128) => Self::new::<Portable, f64, Complex<f64>>(),
            (U8, I32) => Self::new::<I, u8, i32>(),
            (I8, I32) => Self::new::<I, i8, i32>(),
            (I16, I32) => Self::new::<I, i16, i32>(),
            (F16, F32) => Self::new::<I, f16, f32>(),
            (BF16, F32) => Self::new::<I, bf16, f32>(),
            (I32, U8 | I8) => Self::new::<I, i32, u8>(),
            (I32, I16) => Self::new::<I, i32, i16>(),
            (F32, F16) => Self::new::<I, f32, f16>(),
            (F32, BF16) => Self::new::<I, f32, bf16>(),
            // The rest only move bits.
            (_, U8 | I8 | Bool | F8E4M3 | F8E5M2) => Self::new::<I, u8, u8>(),
            (_, I16 | U16 | F16 | BF16) => Self::new::<I, i16, i16>(),
            (_, I32 | U32 | F32) => Self::new::<I, i32, i32>(),
            (_, I64 | U64 | F64 | Complex64) => Self::new::<I, Long, Long>(),
            (_, Complex128) => Self::new::<I, [u64; 2], [u64; 2]>(),
        }
    }
}
