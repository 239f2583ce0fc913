//! Alpha and beta.

use std::fmt;

use anystride_core::{Class, Complex, Number, Storage, fail};
use half::{bf16, f16};

use crate::{DType, Result};

/// A value of alpha or beta, made from any integer, float or [`Complex`]. An integer is kept exactly.
///
/// An operation on integers takes only a whole number in its accumulator's range; an unsigned one also takes
/// the negative numbers of its width. A complex scalar makes the result complex.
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

/// Whether a scalar is the number that the caller wrote, or stands for it.
#[derive(Clone, Copy, PartialEq)]
enum Fidelity {
    Exact,
    /// It is the nearest float.
    Rounded,
    /// It has the bits of a `u64` that no `i64` holds.
    Wrapped,
}

/// The nearest float to a number of another language. Floating operands take it, and integer operands refuse it.
pub fn rounded(nearest: f64) -> Scalar {
    Scalar(Number::Float(nearest), Fidelity::Rounded)
}

impl Scalar {
    pub(crate) const ONE: Self = Self(Number::Int(1), Fidelity::Exact);

    #[inline]
    pub(crate) fn is_complex(self) -> bool {
        matches!(self.0, Number::Complex(_))
    }

    /// The value as a back end takes it for this accumulator. `input` and `name` are for the error.
    #[inline(always)]
    pub(crate) fn for_accumulator(&self, accumulator: DType, input: DType, name: &str) -> Result<Number> {
        Ok(match self.0 {
            _ if !accumulator.is_float() => Number::Int(self.whole(accumulator, input, name)?),
            Number::Int(bits) if self.1 == Fidelity::Wrapped => Number::Float(bits as u64 as f64),
            Number::Int(value) => Number::Float(value as f64),
            Number::Float(value) => Number::Float(value),
            Number::Complex(value) => Number::Complex(value),
        })
    }

    fn whole(&self, accumulator: DType, input: DType, name: &str) -> Result<i64> {
        let value = match self.0 {
            Number::Int(bits) if self.1 == Fidelity::Wrapped => Some(i128::from(bits as u64)),
            Number::Int(value) => Some(i128::from(value)),
            Number::Float(re) | Number::Complex(Complex { re, im: 0.0 }) => {
                (re.fract() == 0.0 && self.1 == Fidelity::Exact).then_some(re as i128)
            }
            Number::Complex(_) => None,
        };
        let (bound, unused) = (1 << (accumulator.bits() - 1), 64 - accumulator.bits());
        let end = if accumulator.facts().class == Class::Unsigned { 2 * bound } else { bound };
        match value.filter(|value| (-bound..end).contains(value)) {
            Some(value) => Ok((value as i64) << unused >> unused),
            None => fail!(Argument, "{name} is {self:?}; {input} operands take a whole number that fits {accumulator}"),
        }
    }
}

impl From<u64> for Scalar {
    #[inline]
    fn from(value: u64) -> Self {
        Self(Number::Int(value as i64), if i64::try_from(value).is_ok() { Fidelity::Exact } else { Fidelity::Wrapped })
    }
}

impl From<usize> for Scalar {
    #[inline]
    fn from(value: usize) -> Self {
        (value as u64).into()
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

scalars!(value: bool, u8, i8, u16, i16, u32, i32 => Number::Int(value.into()));
scalars!(value: i64 => Number::Int(value));
scalars!(value: isize => Number::Int(value as i64));
scalars!(value: f16, bf16, f32 => Number::Float(value.into()));
scalars!(value: f64 => Number::Float(value));
scalars!(value: Complex<f32> => Number::Complex(Complex::new(value.re.into(), value.im.into())));
scalars!(value: Complex<f64> => Number::Complex(value));

impl fmt::Debug for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Number::Int(bits) if self.1 == Fidelity::Wrapped => (bits as u64).fmt(f),
            Number::Int(value) => value.fmt(f),
            Number::Float(value) if self.1 == Fidelity::Rounded => write!(f, "about {value:?}"),
            Number::Float(value) => value.fmt(f),
            Number::Complex(value) => write!(f, "{value}"),
        }
    }
}
