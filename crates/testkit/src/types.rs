//! Element types, their promotion, and conversion between them.

use std::fmt;

use crate::Number;

/// An element type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Type {
    U8,
    I8,
    I16,
    I32,
    I64,
    F16,
    BF16,
    F32,
    F64,
    C64,
    C128,
    Bool,
    U16,
    U32,
    U64,
    F8E4M3,
    F8E5M2,
}

impl Type {
    /// Every type, each before all that hold its values.
    pub const ALL: [Self; 17] = {
        use Type::*;
        [Bool, U8, I8, U16, I16, U32, I32, U64, I64, F8E4M3, F8E5M2, F16, BF16, F32, F64, C64, C128]
    };
    /// The integer types.
    pub const INTEGERS: [Self; 8] =
        [Self::U8, Self::I8, Self::U16, Self::I16, Self::U32, Self::I32, Self::U64, Self::I64];
    /// The real floating-point types that every operation takes.
    pub const FLOATS: [Self; 4] = [Self::F16, Self::BF16, Self::F32, Self::F64];

    /// The types that every operation takes.
    pub fn arithmetic() -> Vec<Self> {
        Self::ALL.into_iter().filter(|dtype| !matches!(dtype, Self::F8E4M3 | Self::F8E5M2)).collect()
    }

    /// The size of an element.
    pub fn bytes(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 | Self::F8E4M3 | Self::F8E5M2 => 1,
            Self::U16 | Self::I16 | Self::F16 | Self::BF16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 | Self::C64 => 8,
            Self::C128 => 16,
        }
    }

    /// 0 for bool, 1 for integers, 2 for real floats and 3 for complex ones.
    pub fn kind(self) -> u8 {
        match self {
            Self::Bool => 0,
            Self::U8 | Self::I8 | Self::U16 | Self::I16 | Self::U32 | Self::I32 | Self::U64 | Self::I64 => 1,
            Self::F8E4M3 | Self::F8E5M2 | Self::F16 | Self::BF16 | Self::F32 | Self::F64 => 2,
            Self::C64 | Self::C128 => 3,
        }
    }

    /// Whether it is a floating-point type, real or complex.
    pub fn is_float(self) -> bool {
        self.kind() >= 2
    }

    /// Whether it is a complex type.
    pub fn is_complex(self) -> bool {
        self.kind() == 3
    }

    /// The type of its parts.
    pub fn real(self) -> Self {
        match self {
            Self::C64 => Self::F32,
            Self::C128 => Self::F64,
            real => real,
        }
    }

    /// The type in which a formula of it runs.
    pub fn accumulator(self) -> Self {
        match self {
            Self::U8 | Self::I8 | Self::I16 => Self::I32,
            Self::U16 => Self::U32,
            Self::Bool => Self::I64,
            Self::F8E4M3 | Self::F8E5M2 | Self::F16 | Self::BF16 => Self::F32,
            _ => self,
        }
    }

    /// The least and the greatest value of an integer type or a bool.
    pub(crate) fn range(self) -> (i128, i128) {
        let count = 1 << (8 * self.bytes());
        match self {
            Self::Bool => (0, 1),
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => (0, count - 1),
            _ => (-count / 2, count / 2 - 1),
        }
    }

    /// The first type that holds the values of all of these. As in NumPy, an f64 counts as holding any integer.
    pub fn holding(types: &[Self]) -> Self {
        let holds = |wide: Self, narrow: Self| match (wide.is_float(), narrow.is_float()) {
            _ if wide.kind() < narrow.kind() => false,
            (true, true) => wide.format().0 >= narrow.format().0 && wide.format().1 >= narrow.format().1,
            (true, false) => wide.real() == Self::F64 || narrow.range().1 < 1 << wide.format().0,
            _ => wide.range().0 <= narrow.range().0 && wide.range().1 >= narrow.range().1,
        };
        Self::arithmetic().into_iter().find(|&wide| types.iter().all(|&narrow| holds(wide, narrow))).unwrap()
    }

    /// A float's significant bits, and the exponent of its largest finite values.
    pub(crate) fn format(self) -> (i32, i32) {
        match self.real() {
            Self::F8E4M3 => (4, 8),
            Self::F8E5M2 => (3, 15),
            Self::F16 => (11, 15),
            Self::BF16 => (8, 127),
            Self::F32 => (24, 127),
            _ => (53, 1023),
        }
    }

    /// Half the distance from 1 to the next float.
    pub fn unit_roundoff(self) -> f64 {
        power_of_two(-self.format().0)
    }

    /// The nearest float of this type or its parts, ties to even.
    pub fn round(self, x: f64) -> f64 {
        let (bits, top) = self.format();
        let to_spacing = |x: f64, least: i32| {
            let exponent = ((x.to_bits() >> 52) & 0x7ff) as i32 - 1023;
            let spacing = power_of_two(exponent.max(least) + 1 - bits);
            (x / spacing).round_ties_even() * spacing
        };
        match self.real() {
            Self::F8E4M3 if !x.is_nan() => to_spacing(x.clamp(-448.0, 448.0), -6),
            Self::F8E5M2 | Self::F16 | Self::BF16 if x.is_finite() => {
                let rounded = to_spacing(x, 1 - top);
                if rounded.abs() >= power_of_two(top + 1) { f64::INFINITY.copysign(x) } else { rounded }
            }
            Self::F32 => f64::from(x as f32),
            _ => x,
        }
    }

    /// The integer of this type with the same low bits, or for a bool whether it is not zero.
    pub fn wrap(self, x: i128) -> i128 {
        let (least, greatest) = self.range();
        if self == Self::Bool { (x != 0).into() } else { (x.wrapping_sub(least) & (greatest - least)) + least }
    }

    /// What a copy into this type gives.
    pub fn convert(self, number: Number) -> Number {
        match number {
            _ if self.is_complex() => {
                Number::Complex(self.real().convert(number.real()).float(), self.round(number.imag()))
            }
            Number::Complex(..) => panic!("{number} is not real"),
            Number::Int(x) if self == Self::F64 => Number::Float(x as f64),
            Number::Int(x) if self.is_float() => Number::Float(self.round(with_sticky_bit(x))),
            Number::Int(x) => Number::Int(self.wrap(x)),
            Number::Float(x) if self.is_float() => Number::Float(self.round(x)),
            Number::Float(x) if self == Self::Bool => Number::Int((x != 0.0).into()),
            Number::Float(x) => Number::Int((x as i128).clamp(self.range().0, self.range().1)),
        }
    }
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// An `f64` that rounds to a narrower float as `x` itself does: the bits that do not fit leave one set bit behind.
fn with_sticky_bit(x: i128) -> f64 {
    let magnitude = x.unsigned_abs();
    let exact = if magnitude >> 53 == 0 || magnitude & 0x7ff == 0 { magnitude } else { magnitude & !0x7ff | 0x800 };
    (exact as f64).copysign(x as f64)
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[cfg(test)]
mod tests {
    use half::{bf16, f16};

    use super::*;

    #[test]
    fn rounding_to_halves_agrees_with_the_half_crate_on_f32() {
        for x in (0..=u32::MAX).step_by(0x1000).map(f32::from_bits).filter(|x| !x.is_nan()) {
            assert_eq!(Type::F16.round(x.into()).to_bits(), f16::from_f32(x).to_f64().to_bits(), "{x}");
            assert_eq!(Type::BF16.round(x.into()).to_bits(), bf16::from_f32(x).to_f64().to_bits(), "{x}");
        }
    }

    #[test]
    fn a_value_just_over_a_tie_rounds_up() {
        assert_eq!(Type::F16.round(2049.0 + 1e-9), 2050.0);
        let over = Number::Int((1 << 60) + (1 << 52) + 1);
        assert_eq!(Type::BF16.convert(over), Number::Float(((1i64 << 60) + (1 << 53)) as f64));
    }
}
