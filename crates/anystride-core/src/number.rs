//! The values of alpha and beta.

use crate::Complex;
use crate::dtype::{Accumulator, padded};

/// Alpha or beta: `Int` for an integer accumulator, in whose range it lies, and `Float` for a floating one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// A whole number.
    Int(i64),
    /// A float, which an f32 accumulator rounds.
    Float(f64),
    /// Only for a complex accumulator, which also takes the other two.
    Complex(Complex<f64>),
}

impl Number {
    /// The value for a real floating accumulator.
    #[inline]
    pub fn as_f64(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Float(value) | Self::Complex(Complex { re: value, .. }) => value,
        }
    }

    /// The value for an integer accumulator.
    #[inline]
    pub fn as_i64(self) -> i64 {
        match self {
            Self::Int(value) => value,
            Self::Float(value) | Self::Complex(Complex { re: value, .. }) => value as i64,
        }
    }

    /// The value for a complex accumulator. Where its imaginary part is 0, it multiplies by parts as a real one does.
    #[inline]
    pub fn as_complex(self) -> Complex<f64> {
        match self {
            Self::Complex(value) => value,
            Self::Int(_) | Self::Float(_) => self.as_f64().into(),
        }
    }

    /// Its conjugate.
    #[inline]
    #[must_use]
    pub fn conj(self) -> Self {
        match self {
            Self::Complex(value) => Self::Complex(value.conj()),
            Self::Int(_) | Self::Float(_) => self,
        }
    }

    /// The value as an accumulator, in the first bytes of a word.
    #[inline]
    pub fn to_word(self, accumulator: Accumulator) -> u128 {
        match accumulator {
            Accumulator::I32 => padded((self.as_i64() as i32).to_ne_bytes()),
            Accumulator::I64 => padded(self.as_i64().to_ne_bytes()),
            Accumulator::F32 => padded((self.as_f64() as f32).to_ne_bytes()),
            Accumulator::F64 => padded(self.as_f64().to_ne_bytes()),
            Accumulator::C64 => pair(self.as_complex(), |part| (part as f32).to_ne_bytes()),
            Accumulator::C128 => pair(self.as_complex(), f64::to_ne_bytes),
        }
    }
}

/// The bytes of both parts as the first ones of a word.
#[inline]
fn pair<const N: usize>(value: Complex<f64>, bytes: impl Fn(f64) -> [u8; N]) -> u128 {
    let mut word = [0; 16];
    word[..2 * N].copy_from_slice([value.re, value.im].map(bytes).as_flattened());
    u128::from_ne_bytes(word)
}
