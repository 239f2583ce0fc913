//! The two floats of 8 bits.

use std::fmt;

/// How one of them spends its 7 bits of magnitude.
struct Format {
    /// The stored bits of the significand.
    fraction: u32,
    bias: i32,
    /// The code of the largest finite number. Those above it are NaN, except for `overflow`.
    largest: u8,
    /// The code of a number that rounds above that.
    overflow: u8,
}

const SIGN: u8 = 0x80;
const NAN: u8 = 0x7f;

impl Format {
    #[inline]
    fn decode(&self, code: u8) -> f32 {
        let bits = code & !SIGN;
        let magnitude = if bits > self.largest {
            if bits == self.overflow { f32::INFINITY } else { f32::NAN }
        } else if bits >> self.fraction == 0 {
            f32::from(bits) * f32::from_bits(((128 - self.bias) as u32 - self.fraction) << 23)
        } else {
            f32::from_bits((u32::from(bits) << (23 - self.fraction)) + (((127 - self.bias) as u32) << 23))
        };
        f32::from_bits(magnitude.to_bits() | u32::from(code & SIGN) << 24)
    }

    #[inline]
    fn encode(&self, x: f64) -> u8 {
        // Subnormals have the spacing of the least exponent, and a significand that rounds up carries into the next.
        let exponent = ((x.abs().to_bits() >> 52) as i32 - 1023).clamp(1 - self.bias, 32);
        let per_step = f64::from_bits(((1023 + self.fraction as i32 - exponent) as u64) << 52);
        let steps = (x.abs() * per_step).round_ties_even() as u16;
        let bits = (((exponent + self.bias - 1) as u32) << self.fraction) + u32::from(steps);
        let bits = if bits > self.largest.into() { self.overflow } else { bits as u8 };
        (if x.is_nan() { NAN } else { bits }) | if x.is_sign_negative() { SIGN } else { 0 }
    }
}

macro_rules! floats {
    ($($(#[doc = $doc:literal])* $name:ident: $format:expr;)*) => {$(
        $(#[doc = $doc])*
        #[derive(Clone, Copy, Default)]
        #[repr(transparent)]
        #[expect(non_camel_case_types, reason = "it is named like the other floats")]
        pub struct $name(u8);

        impl $name {
            /// The number with this encoding.
            #[inline]
            pub const fn from_bits(bits: u8) -> Self {
                Self(bits)
            }

            /// Its encoding.
            #[inline]
            pub const fn to_bits(self) -> u8 {
                self.0
            }

            /// The nearest one, with ties to even.
            #[inline]
            pub fn from_f32(x: f32) -> Self {
                Self($format.encode(x.into()))
            }

            /// Its exact value.
            #[inline]
            pub fn to_f32(self) -> f32 {
                $format.decode(self.0)
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.to_f32() == other.to_f32()
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.to_f32(), f)
            }
        }
    )*};
}

floats! {
    /// An 8-bit float with 4 significant bits and no infinity. What is larger than 448 becomes 448.
    f8e4m3: Format { fraction: 3, bias: 7, largest: 0x7e, overflow: 0x7e };
    /// An 8-bit float with 3 significant bits. What rounds above 57,344 becomes infinity.
    f8e5m2: Format { fraction: 2, bias: 15, largest: 0x7b, overflow: 0x7c };
}

#[cfg(test)]
mod tests {
    use half::f16;

    use super::*;

    #[test]
    fn e5m2_is_the_high_byte_of_an_f16() {
        for bits in 0..=255 {
            let (ours, theirs) = (f8e5m2(bits).to_f32(), f16::from_bits(u16::from(bits) << 8).to_f32());
            assert!(ours.to_bits() == theirs.to_bits() || ours.is_nan() && theirs.is_nan(), "{bits}");
            assert!(ours.is_nan() || f8e5m2::from_f32(ours).0 == bits, "{bits}");
        }
        assert_eq!([61439.0, 61440.0].map(|x| f8e5m2::from_f32(x).to_f32()), [57344.0, f32::INFINITY]);
    }

    #[test]
    fn e4m3_rounds_to_even_and_saturates() {
        let least = 2f32.powi(-9);
        let given = [17.0, 19.0, 15.9, 465.0, f32::NEG_INFINITY, least / 2.0, least * 1.5, least * 7.5];
        let nearest = [16.0, 20.0, 16.0, 448.0, -448.0, 0.0, least * 2.0, least * 8.0];
        assert_eq!(given.map(|x| f8e4m3::from_f32(x).to_f32()), nearest);
        assert!(f8e4m3::from_f32(f32::NAN).to_f32().is_nan());
    }
}
