//! The exact values of elements.

use std::fmt;

/// The exact value of an element of any type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// Of an integer type, or a bool's byte.
    Int(i128),
    /// Of a floating-point type.
    Float(f64),
    /// Of a complex type: the real and the imaginary part.
    Complex(f64, f64),
}

impl Number {
    /// The value or its real part, rounded if it is a large integer.
    pub fn float(self) -> f64 {
        match self {
            Self::Int(x) => x as f64,
            Self::Float(x) | Self::Complex(x, _) => x,
        }
    }

    /// The value, truncated if it is a float.
    pub fn int(self) -> i128 {
        if let Self::Int(x) = self { x } else { self.float() as i128 }
    }

    /// The real part.
    pub fn real(self) -> Self {
        if let Self::Complex(re, _) = self { Self::Float(re) } else { self }
    }

    /// The imaginary part.
    pub fn imag(self) -> f64 {
        if let Self::Complex(_, im) = self { im } else { 0.0 }
    }

    /// The conjugate if `conjugated`, and else itself.
    pub fn conj_if(self, conjugated: bool) -> Self {
        match self {
            Self::Complex(re, im) if conjugated => Self::Complex(re, -im),
            _ => self,
        }
    }

    /// Whether both parts are zero.
    pub fn is_zero(self) -> bool {
        self.float() == 0.0 && self.imag() == 0.0
    }
}

impl From<i64> for Number {
    fn from(x: i64) -> Self {
        Self::Int(x.into())
    }
}

impl<T: Into<f64>> From<[T; 2]> for Number {
    fn from([re, im]: [T; 2]) -> Self {
        Self::Complex(re.into(), im.into())
    }
}

impl From<i32> for Number {
    fn from(x: i32) -> Self {
        Self::Int(x.into())
    }
}

impl From<f64> for Number {
    fn from(x: f64) -> Self {
        Self::Float(x)
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(x) => write!(f, "{x}"),
            Self::Float(x) => write!(f, "{x:?}"),
            Self::Complex(re, im) => write!(f, "{re:?}{im:+?}i"),
        }
    }
}
