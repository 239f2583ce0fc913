//! The values that the rules allow an element of the output.

use std::fmt;

use crate::Number;

/// The values that an element or one of its parts may have.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Want {
    /// This one; a zero has this sign.
    Exactly(Number),
    /// Any from the first to the second.
    Between(f64, f64),
}

impl Want {
    fn admits(self, got: Number) -> bool {
        match (self, got) {
            (Self::Exactly(Number::Float(x)), Number::Float(got)) => {
                x.to_bits() == got.to_bits() || x.is_nan() && got.is_nan()
            }
            (Self::Exactly(x), _) => x == got,
            (Self::Between(low, high), _) => (low..=high).contains(&got.float()),
        }
    }
}

impl fmt::Display for Want {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exactly(x) => write!(f, "{x}"),
            Self::Between(low, high) if low == high => write!(f, "{low:?}"),
            Self::Between(low, high) => write!(f, "{low:?} to {high:?}"),
        }
    }
}

/// What an element's real part may be, and its imaginary part if it has one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wants(pub(crate) Want, pub(crate) Option<Want>);

impl Wants {
    pub(crate) fn admits(self, got: Number) -> bool {
        self.0.admits(got.real()) && self.1.is_none_or(|imag| imag.admits(got.imag().into()))
    }
}

impl fmt::Display for Wants {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)?;
        self.1.iter().try_for_each(|imag| write!(f, " and an imaginary part of {imag}"))
    }
}
