//! GELU, exact and by tanh, and SiLU. The f32 forms have no branches or calls, so that loops over them vectorise.
//!
//! All are written so that nothing cancels where the input is negative: the tail keeps its relative accuracy.
//! Each reads -∞ as the lowest finite number, since the tail is 0 there and their product would be NaN.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, SQRT_2};

use super::isa::Isa;

/// `(1 + tanh u) / 2` is `1 / (1 + exp(-2u))`, and `2u` is `SCALE * (x + CUBIC * x³)`.
const SCALE: f64 = FRAC_2_SQRT_PI * SQRT_2;
const CUBIC: f64 = 0.044715;

#[inline(always)]
pub fn exact_f64(x: f64) -> f64 {
    let x = if x < f64::MIN { f64::MIN } else { x };
    0.5 * x * libm::erfc(-x * FRAC_1_SQRT_2)
}

#[inline(always)]
pub fn tanh_f64(x: f64) -> f64 {
    let x = if x < f64::MIN { f64::MIN } else { x };
    x / (1.0 + (-SCALE * x * (1.0 + CUBIC * x * x)).exp())
}

#[inline(always)]
pub fn exact_f32<I: Isa>(x: f32) -> f32 {
    // A least-squares fit of Φ(-x) exp(x²/2) / t in t = 1 / (1 + x/4), for x up to 15. Its relative error is 1e-8.
    const FIT: [f32; 10] = [
        0.09974406,
        0.09956483,
        0.09493268,
        0.07464977,
        0.07916622,
        0.026382929,
        0.012295804,
        0.063560046,
        -0.067783095,
        0.017486755,
    ];
    let x = if x < f32::MIN { f32::MIN } else { x };
    let t = 4.0 / (4.0 + x.abs());
    let tail = exp_of_negative::<I>(-0.5 * x * x) * (t * polynomial::<I, 10>(FIT, t));
    x * if x < 0.0 { tail } else { 1.0 - tail }
}

#[inline(always)]
pub fn tanh_f32<I: Isa>(x: f32) -> f32 {
    let x = if x < f32::MIN { f32::MIN } else { x };
    let small = exp_of_negative::<I>(-(SCALE as f32) * x.abs() * (1.0 + CUBIC as f32 * x * x));
    x * (if x < 0.0 { small } else { 1.0 }) / (1.0 + small)
}

#[inline(always)]
pub fn silu_f64(x: f64) -> f64 {
    let x = if x < f64::MIN { f64::MIN } else { x };
    x / (1.0 + (-x).exp())
}

#[inline(always)]
pub fn silu_f32<I: Isa>(x: f32) -> f32 {
    let x = if x < f32::MIN { f32::MIN } else { x };
    let small = exp_of_negative::<I>(-x.abs());
    x * (if x < 0.0 { small } else { 1.0 }) / (1.0 + small)
}

/// `exp(x)` for `x ≤ 0`, or 0 where that is not a normal number.
#[inline(always)]
fn exp_of_negative<I: Isa>(x: f32) -> f32 {
    // Adding this leaves the nearest whole number in the low bits.
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    // ln 2 in two parts, the first of which multiplies exactly.
    const LN_2: [f32; 2] = [355.0 / 512.0, -2.1219444e-4];
    const FIT: [f32; 7] = [1.0, 1.0, 0.5, 0.16666576, 0.041666463, 0.008363249, 0.0013933753];
    let shifted = x * std::f32::consts::LOG2_E + ROUNDER;
    let doublings = shifted - ROUNDER;
    let rest = x - doublings * LN_2[0] - doublings * LN_2[1];
    let power = f32::from_bits(shifted.to_bits().wrapping_add(127) << 23);
    if x < -87.3 { 0.0 } else { polynomial::<I, 7>(FIT, rest) * power }
}

#[inline(always)]
fn polynomial<I: Isa, const N: usize>(coefficients: [f32; N], x: f32) -> f32 {
    let mut sum = coefficients[N - 1];
    for &coefficient in coefficients[..N - 1].iter().rev() {
        sum = if I::FUSED { sum.mul_add(x, coefficient) } else { sum * x + coefficient };
    }
    sum
}
