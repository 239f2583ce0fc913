//! Alpha and beta.

use std::fmt;

use anystride_core::{Number, Storage, fail};
use half::{bf16, f16};

use crate::{DType, Result};

/// A value of alpha or beta, made from any integer or float. An `i64` is kept exactly.
///
/// An operation on integers takes only a whole number in its accumulator's range.
///
/// ```
/// # use anystride::{Device, Tensor};
/// let x = Tensor::full(&Device::cpu(), &[], 1i64)?;
/// assert_eq!(anystride::copy(&x).alpha(i64::MAX).eval()?.to_vec::<i64>()?, [i64::MAX]);
/// assert!(anystride::copy(&x).alpha(0.5).eval().is_err());
/// # Ok::<(), anystride::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Scalar(pub(crate) Number, Fidelity);

/// Whether a scalar is the number that the caller wrote, or the nearest float.
#[derive(Clone, Copy, PartialEq)]
enum Fidelity {
    Exact,
    Rounded,
}

/// The nearest float to a number of another language. Floating operands take it, and integer operands refuse it.
pub fn rounded(nearest: f64) -> Scalar {
    Scalar(Number::Float(nearest), Fidelity::Rounded)
}

impl Scalar {
    pub(crate) const ONE: Self = Self(Number::Int(1), Fidelity::Exact);

    /// The value as a back end takes it for operands of `dtype`. `name` is for the error.
    #[inline]
    pub(crate) fn for_dtype(self, dtype: DType, name: &str) -> Result<Number> {
        if dtype.is_float() { Ok(Number::Float(self.0.as_f64())) } else { self.whole(dtype, name) }
    }

    fn whole(self, dtype: DType, name: &str) -> Result<Number> {
        let accumulator = dtype.accumulator();
        let value = match self.0 {
            Number::Int(value) => Some(i128::from(value)),
            Number::Float(value) => (value.fract() == 0.0 && self.1 == Fidelity::Exact).then_some(value as i128),
            Number::Complex(_) => None,
        };
        let bound = 1 << (accumulator.bits() - 1);
        match value.filter(|value| (-bound..bound).contains(value)) {
            Some(value) => Ok(Number::Int(value as i64)),
            None => fail!(Argument, "{name} is {self:?}; {dtype} operands take a whole number that fits {accumulator}"),
        }
    }
}

macro_rules! scalars {
    ($value:ident: $($source:ty),* => $number:expr) => {$(
        impl From<$source> for Scalar {
            #[inline]
            fn from($value: $source) -> Self {
                Self($number, Fidelity::Exact)
            }
        }
    )*};
}

scalars!(value: u8, i8, u16, i16, u32, i32 => Number::Int(value.into()));
scalars!(value: i64 => Number::Int(value));
scalars!(value: u64, usize, isize => i64::try_from(value).map_or(Number::Float(value as f64), Number::Int));
scalars!(value: f16, bf16, f32 => Number::Float(value.into()));
scalars!(value: f64 => Number::Float(value));

impl fmt::Debug for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Number::Int(value) => value.fmt(f),
            Number::Float(value) if self.1 == Fidelity::Rounded => write!(f, "about {value:?}"),
            Number::Float(value) => value.fmt(f),
            Number::Complex(value) => write!(f, "{value}"),
        }
    }
}
