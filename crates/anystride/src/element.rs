//! The Rust types of elements.

use std::fmt::Debug;

use anystride_core::{Complex, f8e4m3, f8e5m2};
use half::{bf16, f16};

use crate::DType;

/// A Rust type that a tensor can hold: `bool`, an integer of 8 to 64 bits, [`f8e4m3`], [`f8e5m2`], [`f16`](struct@f16),
/// [`bf16`], `f32`, `f64`, or a [`Complex`] of the last two. It is sealed.
pub trait Element: Sealed + Copy + Debug + Send + Sync + 'static {
    /// The dtype of a tensor of this type.
    const DTYPE: DType;
}

/// Marks the types that have their dtype's size and alignment, and no padding. Only `bool` has invalid bit patterns, so
/// whoever makes references to a tensor's bytes must look at them first.
pub trait Sealed {}

macro_rules! elements {
    ($($element:ty => $dtype:ident),*) => {$(
        impl Sealed for $element {}

        impl Element for $element {
            const DTYPE: DType = DType::$dtype;
        }
    )*};
}

elements!(u8 => U8, i8 => I8, i16 => I16, i32 => I32, i64 => I64, f16 => F16, bf16 => BF16, f32 => F32, f64 => F64);
elements!(Complex<f32> => Complex64, Complex<f64> => Complex128, bool => Bool, u16 => U16, u32 => U32, u64 => U64);
elements!(f8e4m3 => F8E4M3, f8e5m2 => F8E5M2);
