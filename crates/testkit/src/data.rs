//! The contents of a case's operands.

use crate::{Buffer, Case, Input, Layout, Number, Rng, Type};

/// A kind of data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Values {
    /// Whole numbers so small that every sum is exact in any order, so one lost term shows however long the sum.
    Whole,
    /// Normal floats, or integers of the type's whole range.
    Random,
    /// Any bits, with many infinities, NaNs, zeros, limits and ties: for maps that do no arithmetic.
    Extreme,
}

/// The buffers of one case. What the call must not read holds guards: gaps, an operand whose factor is zero, and an
/// output that is not used in place.
#[derive(Clone, Debug)]
pub struct Data {
    /// One for each input; `None` where that is `InPlace`.
    pub inputs: Vec<Option<Buffer>>,
    /// `None` if there is no addend or it is `InPlace`.
    pub addend: Option<Buffer>,
    /// The output before the call.
    pub out: Buffer,
}

impl Data {
    /// Fills a case's operands from its seed.
    pub fn draw(case: &Case) -> Self {
        let mut rng = Rng::with_seed(!case.seed);
        let room = f64::from(1 << 18) / case.terms().max(1) as f64;
        let limit = room.powf(1.0 / case.inputs.len() as f64).clamp(1.0, 11.0) as i64;
        // About half of the sums of bools have a term that is true.
        let per_term = if case.out_dtype == Type::Bool { 0.7 / case.terms().max(1) as f64 } else { 0.5 };
        let density = per_term.powf(1.0 / case.inputs.len() as f64);
        let mut fill = |dtype: Type, layout: &Layout, read: bool| {
            if !read {
                return Buffer::guards(dtype, layout.len);
            }
            let part = |rng: &mut Rng| match case.values {
                _ if dtype == Type::Bool => i32::from(rng.f64() < density).into(),
                Values::Whole if !dtype.is_float() && dtype.range().0 == 0 => rng.i64(0..=limit).into(),
                Values::Whole => rng.i64(-limit..=limit).into(),
                Values::Random if dtype.is_float() => Number::Float(normal(rng)),
                Values::Random => rng.i64(..).into(),
                Values::Extreme => extreme(rng, dtype),
            };
            let mut buffer = Buffer::filled(dtype, layout, &mut || match dtype.is_complex() {
                true => Number::Complex(part(&mut rng).float(), part(&mut rng).float()),
                false => part(&mut rng),
            });
            if dtype == Type::Bool {
                // Any byte but 0 is true. Multiples of 16 have products whose low bits are 0.
                buffer
                    .bytes
                    .iter_mut()
                    .for_each(|byte| *byte *= if *byte == 1 { [1, 16, 128, 255][rng.usize(..4)] } else { 1 });
            }
            buffer
        };
        let mut buffer = |input: &Input, read| input.layout.as_ref().map(|layout| fill(input.dtype, layout, read));
        let inputs = case.inputs.iter().map(|input| buffer(input, case.reads_inputs())).collect();
        let addend = case.addend.as_ref().and_then(|addend| buffer(addend, case.read_addend().is_some()));
        let mut read = case.inputs.iter().filter(|_| case.reads_inputs()).chain(case.read_addend());
        let out = fill(case.out_dtype, &case.out, read.any(|input| input.layout.is_none()));
        Self { inputs, addend, out }
    }
}

/// A draw from the standard normal distribution.
pub fn normal(rng: &mut Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos()
}

fn extreme(rng: &mut Rng, dtype: Type) -> Number {
    let sign = if rng.bool() { 1 } else { -1 };
    // A power of two, plus half a unit in the last place of some float, plus or minus a trifle.
    let half_unit = [3, 4, 8, 11, 24, 53][rng.usize(..6)];
    let trifle = rng.i64(-1..=1);
    if !dtype.is_float() {
        let top = rng.u32(..8 * dtype.bytes() as u32);
        let tie = if rng.bool() { 1u64 << top >> half_unit } else { 0 };
        let edge = (((1 << top) + tie) as i64).wrapping_add(trifle).wrapping_mul(sign);
        return (if rng.bool() { edge } else { rng.i64(..) >> rng.u32(..64) }).into();
    }
    let (bits, top) = dtype.format();
    let magnitude = match rng.u8(..6) {
        0 => [0.0, f64::INFINITY, f64::NAN, 0.5, 65504.0, 65520.0, 464.0, 61440.0][rng.usize(..8)],
        1 => 2f64.powi([7, 8, 15, 16, 31, 32, 63, 64][rng.usize(..8)]) + trifle as f64 * 0.75,
        2 => 2f64.powi(rng.i32(-30..30)) * (1.0 + 0.5f64.powi(half_unit) + trifle as f64 * 0.5f64.powi(bits - 1)),
        3 => f64::from(rng.i32(1 - top - bits..=top)).exp2() * (1.0 + rng.f64()),
        _ => 300.0 * rng.f64(),
    };
    Number::Float(magnitude * sign as f64)
}
