//! The values of alpha and beta.

use crate::dtype::{Accumulator, padded};

/// Alpha or beta: `Int` for an integer accumulator, in whose range it lies, and `Float` for a floating one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// A whole number.
    Int(i64),
    /// A float, which an f32 accumulator rounds.
    Float(f64),
}

impl Number {
    /// The value for a floating accumulator.
    #[inline]
    pub fn as_f64(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    /// The value for an integer accumulator.
    #[inline]
    pub fn as_i64(self) -> i64 {
        match self {
            Self::Int(value) => value,
            Self::Float(value) => value as i64,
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
        }
    }
}
