//! The conversions that happen as elements are copied or read: to an accumulator, and back.

use anystride_core::Complex;
use half::{bf16, f16};

use super::accumulator::{Accumulator, Prefix, load};
use super::isa::Isa;

/// A copy, a widening or a narrowing.
pub trait Convert<To: Copy>: Copy + Default {
    /// Whether an element may be converted twice, even in place.
    const REPEATABLE: bool = true;

    fn convert<I: Isa>(isa: I, values: [Self; 8]) -> [To; 8];

    #[inline(always)]
    fn one<I: Isa>(isa: I, value: Self) -> To {
        Self::convert(isa, [value; 8])[0]
    }

    /// Converts eight elements in memory.
    ///
    /// # Safety
    ///
    /// Each side has eight, and `to` is exactly `from` or apart from it.
    #[inline(always)]
    unsafe fn eight<I: Isa>(isa: I, from: *const Self, to: *mut To) {
        // SAFETY: by the contract.
        unsafe { to.cast::<[To; 8]>().write(Self::convert(isa, from.cast::<[Self; 8]>().read())) }
    }
}

impl<T: Copy + Default> Convert<T> for T {
    #[inline(always)]
    fn convert<I: Isa>(_: I, values: [T; 8]) -> [T; 8] {
        values
    }

    #[inline(always)]
    fn one<I: Isa>(_: I, value: T) -> T {
        value
    }

    #[inline(always)]
    unsafe fn eight<I: Isa>(_: I, from: *const T, to: *mut T) {
        // SAFETY: as in the trait. An array that is only copied would go through the stack.
        unsafe { std::ptr::copy(from, to, 8) }
    }
}

/// A type from which vectors of the accumulator `T` can be read.
pub trait Stored<T: Accumulator> {
    /// Reads as many elements as a vector has.
    ///
    /// # Safety
    ///
    /// They are readable. Only `T` itself takes a prefix.
    unsafe fn load<I: Isa>(isa: I, from: *const Self, prefix: Option<Prefix<I>>) -> T::Vector<I>;
}

impl<T: Accumulator> Stored<T> for T {
    #[inline(always)]
    unsafe fn load<I: Isa>(_: I, from: *const T, prefix: Option<Prefix<I>>) -> T::Vector<I> {
        // SAFETY: by the trait's contract.
        unsafe { load(from.cast(), prefix) }
    }
}

/// A half-precision float, for instruction sets whose vectors hold eight or sixteen f32.
#[repr(transparent)]
pub struct Half<H>(H);

impl<H: Convert<f32>> Stored<f32> for Half<H> {
    #[inline(always)]
    unsafe fn load<I: Isa>(isa: I, from: *const Self, _: Option<Prefix<I>>) -> <f32 as Accumulator>::Vector<I> {
        let mut lanes = [[0f32; 8]; 2];
        // SAFETY: by the trait's contract, and `lanes` is at least as large as one.
        unsafe {
            for i in 0..size_of::<<f32 as Accumulator>::Vector<I>>() / size_of::<[f32; 8]>() {
                lanes[i] = H::convert(isa, from.cast::<[H; 8]>().add(i).read());
            }
            std::mem::transmute_copy(&lanes)
        }
    }
}

/// Eight bytes that are only moved. They may be a complex number, which is aligned to four.
#[derive(Clone, Copy, Default)]
#[repr(C, packed(4))]
pub struct Long(u64);

/// A complex number's conjugate. Converting to it is the whole of conjugating.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Conjugate<T>(Complex<T>);

/// Each line gives a conversion of one element, and whether it is repeatable. Eight would not fit the registers.
macro_rules! complex_conversions {
    ($($from:ty => $to:ty: $one:expr, $repeatable:literal;)*) => {$(
        impl Convert<$to> for $from {
            const REPEATABLE: bool = $repeatable;

            #[inline(always)]
            fn convert<I: Isa>(_: I, values: [Self; 8]) -> [$to; 8] {
                values.map($one)
            }

            #[inline(always)]
            fn one<I: Isa>(_: I, value: Self) -> $to {
                $one(value)
            }

            #[inline(always)]
            unsafe fn eight<I: Isa>(_: I, from: *const Self, to: *mut $to) {
                // SAFETY: as in the trait. Both of a pair are read first, so that they can share a vector.
                unsafe {
                    for i in [0, 2, 4, 6] {
                        to.add(i).cast::<[$to; 2]>().write([$one(*from.add(i)), $one(*from.add(i + 1))]);
                    }
                }
            }
        }
    )*};
}

complex_conversions! {
    Complex<f32> => Conjugate<f32>: |x: Self| Conjugate(x.conj()), false;
    Complex<f64> => Conjugate<f64>: |x: Self| Conjugate(x.conj()), false;
    f32 => Complex<f32>: Complex::from, true;
    f64 => Complex<f64>: Complex::from, true;
}

/// A half-precision float of either kind, without its sign. Converting to it is the whole of a plain `abs`.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Magnitude(u16);

/// Each line gives a conversion of one element, then of eight with AVX2: pulp has none that change the width, and the
/// compiler does not find them.
macro_rules! conversions {
    ($($from:ty => $to:ty: $one:expr, |$x:ident: $register:ty| $eight:expr;)*) => {$(
        impl Convert<$to> for $from {
            #[inline(always)]
            fn convert<I: Isa>(_: I, values: [Self; 8]) -> [$to; 8] {
                #[cfg(target_arch = "x86_64")]
                if I::AVX2 {
                    use std::arch::x86_64::*;
                    // SAFETY: a value of `I` proves the instructions, and any bits are valid in these types.
                    return unsafe {
                        let $x = std::mem::transmute_copy::<[Self; 8], $register>(&values);
                        std::mem::transmute_copy(&$eight)
                    };
                }
                values.map($one)
            }
        }
    )*};
}

conversions! {
    u8 => i32: i32::from, |x: i64| _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(x));
    i8 => i32: i32::from, |x: i64| _mm256_cvtepi8_epi32(_mm_cvtsi64_si128(x));
    i16 => i32: i32::from, |x: __m128i| _mm256_cvtepi16_epi32(x);
    f16 => f32: f16::to_f32, |x: __m128i| _mm256_cvtph_ps(x);
    bf16 => f32: |x| f32::from_bits(u32::from(x.to_bits()) << 16),
        |x: __m128i| _mm256_slli_epi32::<16>(_mm256_cvtepu16_epi32(x));
    i32 => u8: |x| x as u8, |x: __m256i| {
        let low = pack(_mm256_and_si256(x, _mm256_set1_epi32(0xff)));
        _mm_packus_epi16(low, low)
    };
    i32 => i16: |x| x as i16, |x: __m256i| pack(_mm256_and_si256(x, _mm256_set1_epi32(0xffff)));
    f32 => f16: f16::from_f32, |x: __m256| _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(x);
    f32 => bf16: to_bf16, |x: __m256| {
        let bits = _mm256_castps_si256(x);
        let odd = _mm256_and_si256(_mm256_srli_epi32::<16>(bits), _mm256_set1_epi32(1));
        let rounded = _mm256_add_epi32(_mm256_add_epi32(bits, _mm256_set1_epi32(0x7fff)), odd);
        let quiet = _mm256_or_si256(bits, _mm256_set1_epi32(0x0040_0000));
        let is_nan = _mm256_castps_si256(_mm256_cmp_ps::<_CMP_UNORD_Q>(x, x));
        pack(_mm256_srli_epi32::<16>(_mm256_blendv_epi8(rounded, quiet, is_nan)))
    };
    u16 => Magnitude: |x| Magnitude(x & 0x7fff), |x: __m128i| _mm_and_si128(x, _mm_set1_epi16(0x7fff));
}

/// Eight 32-bit lanes that are all below 2¹⁶, as 16-bit lanes.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
#[inline]
fn pack(x: std::arch::x86_64::__m256i) -> std::arch::x86_64::__m128i {
    use std::arch::x86_64::*;
    _mm_packus_epi32(_mm256_castsi256_si128(x), _mm256_extracti128_si256::<1>(x))
}

/// Rounds to nearest even without a branch, so that it vectorises.
#[inline(always)]
fn to_bf16(x: f32) -> bf16 {
    let bits = x.to_bits();
    let rounded = if x.is_nan() { bits | 0x0040_0000 } else { bits.wrapping_add(0x7fff + (bits >> 16 & 1)) };
    bf16::from_bits((rounded >> 16) as u16)
}
