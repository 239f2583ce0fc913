//! Complex numbers as accumulators, by the arithmetic of their parts.
//!
//! A vector holds whole numbers, real part first. `x y` is summed as the two real products `x.re y` and `x.im y`, so a
//! complex tile runs the loop of a real one of twice its height. The two meet once, at the end, under their [`Signs`].

use std::mem::transmute_copy;

use anystride_core::{Complex, DType, Formula, Number, Operand, Storage, Value};
use pulp::Simd;
use pulp::bytemuck::cast_slice_mut;

use super::accumulator::Accumulator;
use super::isa::Isa;

/// How the real products of `a b` enter its parts, in the order `a.re b.re`, `a.re b.im`, `a.im b.im`, `a.im b.re`.
///
/// A real operand is staged with imaginary parts of 0. Their products are left out, since one may be `0 * inf`.
#[derive(Clone, Copy, PartialEq)]
pub struct Signs {
    kept: [bool; 4],
    negated: [bool; 4],
}

impl Signs {
    /// Those of two complex numbers as they are stored.
    pub const PLAIN: Self = Self { kept: [true; 4], negated: [false, false, true, false] };

    /// Those of two complex numbers, each of which may be conjugated.
    #[inline(always)]
    pub fn conjugating([a, b]: [bool; 2]) -> Self {
        Self { negated: [false, b, a == b, a], ..Self::PLAIN }
    }

    /// Those of a formula's value, with these operands for `a` and `b`. Real accumulators ignore them.
    #[inline]
    pub fn of(formula: &Formula, inputs: [Operand; 2]) -> Self {
        let [a, b] = inputs.map(|input| formula.dtype(input).is_some_and(|dtype| dtype.is_complex()));
        let [conj_a, conj_b] = inputs.map(|input| formula.value == Value::Product && formula.is_conjugated(input));
        // A product that is left out counts as -0, which changes no sum. The imaginary part of a real value is +0.
        let negated = [false, conj_b || a && !b, conj_a == conj_b || !(a && b), conj_a || !a];
        Self { kept: [true, b, a && b, a], negated }
    }
}

macro_rules! complex {
    ($part:ident, $bits:ident, $dtype:ident, $modulus:ident, $splat:ident, $swap:ident, $total:ident) => {
        impl Accumulator for Complex<$part> {
            type Vector<I: Isa> = <$part as Accumulator>::Vector<I>;
            type Parts<I: Isa> = [Self::Vector<I>; 2];
            const DTYPE: DType = DType::$dtype;
            const ZERO: Self = Self::new(0.0, 0.0);
            const ONE: Self = Self::new(1.0, 0.0);
            const MINUS_ONE: Self = Self::new(-1.0, 0.0);
            const EXACT: bool = false;
            const PARTS: usize = 2;

            #[inline(always)]
            fn of(number: Number) -> Self {
                let Complex { re, im } = number.as_complex();
                Self::new(re as $part, im as $part)
            }
            #[inline(always)]
            fn number(self) -> Number {
                Number::Complex(Complex::new(self.re.into(), self.im.into()))
            }
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self + other
            }
            #[inline(always)]
            fn times(self, other: Self) -> Self {
                other * self.re + Self::new(-other.im, other.re) * self.im
            }
            #[inline(always)]
            fn scales(self, other: Self) -> Self {
                if self.im == 0.0 { other * self.re } else { self.times(other) }
            }
            #[inline(always)]
            fn conjugated_if(self, conjugated: bool) -> Self {
                Self::new(self.re, $part::from_bits(self.im.to_bits() ^ $bits::from(conjugated) << ($bits::BITS - 1)))
            }

            #[inline(always)]
            fn splat<I: Isa>(self, isa: I) -> Self::Vector<I> {
                same_bits(isa.simd().$splat(self))
            }
            #[inline(always)]
            fn add<I: Isa>(isa: I, x: Self::Vector<I>, y: Self::Vector<I>) -> Self::Vector<I> {
                $part::add(isa, x, y)
            }
            #[inline(always)]
            fn scale<I: Isa>(self, isa: I, x: Self::Vector<I>) -> Self::Vector<I> {
                let by_parts = self.re.scale(isa, x);
                if self.im == 0.0 {
                    return by_parts;
                }
                let swapped = same_bits(isa.simd().$swap(same_bits(x)));
                <$part as Accumulator>::mul_add(isa, Self::new(-self.im, self.im).splat(isa), swapped, by_parts)
            }
            #[inline(always)]
            fn spread<I: Isa>(self, isa: I) -> Self::Parts<I> {
                [self.re.splat(isa), self.im.splat(isa)]
            }
            #[inline(always)]
            fn split<I: Isa>(isa: I, x: Self::Vector<I>) -> Self::Parts<I> {
                // Each part alone, and then beside itself.
                let (simd, ones) = (isa.simd(), $part::from_bits(!0));
                let re = simd.and_u32s(same_bits(x), same_bits(Self::new(ones, 0.0).splat(isa)));
                let im = simd.and_u32s(same_bits(x), same_bits(Self::new(0.0, ones).splat(isa)));
                [
                    same_bits(simd.or_u32s(re, same_bits(simd.$swap(same_bits(re))))),
                    same_bits(simd.or_u32s(im, same_bits(simd.$swap(same_bits(im))))),
                ]
            }
            #[inline(always)]
            fn mul<I: Isa>(isa: I, x: Self::Parts<I>, y: Self::Vector<I>) -> Self::Parts<I> {
                [$part::mul(isa, x[0], y), $part::mul(isa, x[1], y)]
            }
            #[inline(always)]
            fn mul_add<I: Isa>(isa: I, x: Self::Parts<I>, y: Self::Vector<I>, z: Self::Parts<I>) -> Self::Parts<I> {
                [
                    <$part as Accumulator>::mul_add(isa, x[0], y, z[0]),
                    <$part as Accumulator>::mul_add(isa, x[1], y, z[1]),
                ]
            }
            #[inline(always)]
            fn join<I: Isa>(isa: I, [by_re, by_im]: Self::Parts<I>, signs: Signs) -> Self::Vector<I> {
                let (simd, Signs { kept, negated }) = (isa.simd(), signs);
                macro_rules! signed {
                    ($products:expr, $first:literal) => {{
                        let mask = |i: usize| $part::from_bits($bits::from(kept[$first + i]).wrapping_neg());
                        let sign = |i: usize| $part::from_bits($bits::from(negated[$first + i]) << ($bits::BITS - 1));
                        let (mask, sign) = (Self::new(mask(0), mask(1)), Self::new(sign(0), sign(1)));
                        let masked = simd.and_u32s(same_bits($products), same_bits(mask.splat(isa)));
                        same_bits(simd.xor_u32s(masked, same_bits(sign.splat(isa))))
                    }};
                }
                $part::add(isa, signed!(by_re, 0), signed!(simd.$swap(same_bits(by_im)), 2))
            }
            #[inline(always)]
            fn abs<I: Isa>(_: I, x: Self::Vector<I>) -> Self::Vector<I> {
                #[inline(never)]
                fn each(values: &mut [Complex<$part>]) {
                    values.iter_mut().for_each(|x| *x = $modulus(*x).into());
                }
                let mut lanes = [x];
                each(cast_slice_mut(&mut lanes));
                lanes[0]
            }
            #[inline(always)]
            fn sign<I: Isa>(_: I, x: Self::Vector<I>) -> Self::Vector<I> {
                #[inline(never)]
                fn each(values: &mut [Complex<$part>]) {
                    for x in values {
                        let Complex { re, im } = direction(Complex::new(x.re.into(), x.im.into()));
                        *x = Complex::new(re as $part, im as $part);
                    }
                }
                let mut lanes = [x];
                each(cast_slice_mut(&mut lanes));
                lanes[0]
            }
            #[inline(always)]
            fn relu<I: Isa>(isa: I, x: Self::Vector<I>) -> Self::Vector<I> {
                // Only a modulus, whose imaginary parts are 0, can meet an activation.
                $part::relu(isa, x)
            }
            #[inline(always)]
            fn total<I: Isa>(isa: I, x: Self::Vector<I>) -> Self {
                isa.simd().$total(same_bits(x))
            }
        }
    };
}

complex!(f32, u32, Complex64, single_modulus, splat_c32s, swap_re_im_c32s, reduce_sum_c32s);
complex!(f64, u64, Complex128, double_modulus, splat_c64s, swap_re_im_c64s, reduce_sum_c64s);

/// A vector as one of another kind of element. pulp gives them types that generic code cannot tell are alike.
#[inline(always)]
fn same_bits<From: Copy, To: Copy>(vector: From) -> To {
    const { assert!(size_of::<From>() == size_of::<To>()) };
    // SAFETY: this file passes only vectors, in which any bits are valid.
    unsafe { transmute_copy(&vector) }
}

/// The squares of any two f32 fit an f64. An infinite part gives infinity, even beside NaN.
#[inline]
fn single_modulus(x: Complex<f32>) -> f32 {
    let (re, im) = (f64::from(x.re), f64::from(x.im));
    if re.is_infinite() || im.is_infinite() { f32::INFINITY } else { (re * re + im * im).sqrt() as f32 }
}

#[inline]
fn double_modulus(x: Complex<f64>) -> f64 {
    let square = x.re * x.re + x.im * x.im;
    if (1e-290..1e290).contains(&square) { square.sqrt() } else { libm::hypot(x.re, x.im) }
}

/// `x / |x|`, or 0 for zero and NaN. It is scaled first, so that the modulus neither overflows nor is subnormal.
#[inline]
fn direction(x: Complex<f64>) -> Complex<f64> {
    let larger = x.re.abs().max(x.im.abs());
    if larger == 0.0 || x.re.is_nan() || x.im.is_nan() {
        return Complex::new(0.0, 0.0);
    }
    let part = |part: f64| if part.is_infinite() { part.signum() } else { part / larger };
    let scaled = Complex::new(part(x.re), part(x.im));
    scaled / double_modulus(scaled)
}
