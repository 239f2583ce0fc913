//! The rules for dtypes, and the formula that they give a call.

use anystride_core::{
    Activation, Alpha, Class, Formula, Kind as NumberKind, Operand, Storage, Value, fail, largest_quantized, promote,
    raise,
};

use super::{Call, Expression, Kind, Target};
use crate::form::Form;
use crate::{DType, Precision, Result, environment};

/// A call's formula and its accumulator. The formula has the dtypes of the addend and the output as they are stored,
/// and no factor's: the schedule fits all of them to the back ends.
pub fn formula(call: &Call, expression: &Expression) -> Result<(Formula, DType)> {
    let Call { kind, options, .. } = call;
    let inputs = &call.inputs[..expression.inputs.len()];
    match kind {
        Kind::ScaledMatmul(scaled) if expression.extras.is_some() => {
            return Ok((with_scales(call, *scaled)?, DType::F32));
        }
        Kind::GroupedMatmul if !matches!(call.inputs[2].dtype, DType::I32 | DType::I64) => {
            fail!(DType, "ends is {}; it must be i32 or i64", call.inputs[2].dtype)
        }
        _ => {}
    }
    let factors = || inputs.iter().map(|input| if *kind == Kind::Abs { input.dtype.real() } else { input.dtype });
    let promoted = promote(factors());
    let result = result(call, promoted);
    let mut types = [None; Operand::ALL.len()];
    let out = match call.target {
        Target::Given(ref out) => out.operand_type(),
        Target::Fresh(Some(dtype)) => dtype.into(),
        Target::Fresh(None) if *kind == Kind::Dot => result.accumulator().into(),
        Target::Fresh(None) => result.into(),
    };
    types[Operand::Out as usize] = Some(out);

    // A copy that only clears its output needs no arithmetic either, so it too takes every dtype.
    let is_bare = options.activation == Activation::None && call.addend.is_none();
    let clears = options.alpha == Alpha::Zero && result == out.dtype;
    if *kind == Kind::Copy && is_bare && (options.alpha == Alpha::One || clears) {
        if promoted.is_complex() && !out.dtype.is_complex() {
            fail!(DType, "x is {promoted} and the output is {}; take its real or its imaginary part", out.dtype);
        }
        let formula = Formula { types, ..Formula::plain(Value::Convert, promoted, out.dtype) };
        return Ok((formula, promoted.accumulator()));
    }
    check(call, result, out.dtype)?;

    let addend = call.addend.as_ref().filter(|_| options.beta != Some(Alpha::Zero));
    types[Operand::Addend as usize] = addend.map(|addend| addend.operand_type());
    let accumulator = match promote(factors().chain(addend.map(|addend| addend.dtype)).chain([out.dtype])) {
        // No integer holds both a u64 and a signed one, and integers never pass through floats.
        DType::F64 if !out.dtype.is_float() && promoted.facts().class == Class::Unsigned => DType::U64,
        DType::F64 if !out.dtype.is_float() => DType::I64,
        widest => widest.accumulator(),
    };
    let activation = match (options.activation, accumulator.facts().class) {
        (Activation::None, _) | (Activation::Relu, Class::Unsigned) => Activation::None,
        (activation @ Activation::Relu, Class::Signed) | (activation, Class::Float) => activation,
        (activation, Class::Complex) => {
            fail!(Argument, "the activation is {activation:?}; a {} output takes none", out.dtype)
        }
        (activation, _) => fail!(Argument, "the activation is {activation:?}; {promoted} operands take only Relu"),
    };
    let value = match kind {
        Kind::Abs if matches!(promoted.facts().class, Class::Bool | Class::Unsigned) => Value::Identity,
        Kind::Abs => Value::Abs,
        Kind::AbsBackward => Value::AbsBackward,
        _ if call.inputs.len() == 1 && expression.summed().next().is_none() => Value::Identity,
        _ => Value::Product,
    };
    let precision = match environment::precision(options.precision)? {
        // The intermediates of half types are f32, and must not take what is meant for f32 inputs.
        Precision::Tf32 if promoted.real() != DType::F32 => Precision::Full,
        precision => precision,
    };
    let gram = call.shares_memory && !expression.copies_last;
    Ok((Formula { value, types, activation, precision, gram, triangle: None }, accumulator))
}

/// The formula of a scaled product, whose operands are read as they lie.
fn with_scales(call: &Call, scaled: [bool; 2]) -> Result<Formula> {
    let Call { kind, inputs, options, .. } = call;
    for (index, Form { dtype, .. }) in inputs.iter().enumerate() {
        let rule = match scaled.get(index) {
            None if *dtype != DType::F32 => "it must be f32",
            Some(true) if dtype.is_half() => "a half type takes no scale",
            Some(_) if !dtype.is_half() && largest_quantized(*dtype).is_none() => {
                "it must be f8e4m3, f8e5m2, i8, f16 or bf16"
            }
            _ => continue,
        };
        fail!(DType, "{} is {dtype}; {rule}", kind.input_name(index));
    }
    let out = match call.target {
        Target::Given(Form { dtype, .. }) | Target::Fresh(Some(dtype)) => dtype,
        Target::Fresh(None) => inputs.iter().map(|input| input.dtype).find(Storage::is_half).unwrap_or(DType::BF16),
    };
    let addend = call.addend.as_ref().map(|addend| addend.dtype);
    for (name, dtype) in addend.map(|addend| ("the addend", addend)).into_iter().chain([("the output", out)]) {
        if !dtype.is_half() && dtype != DType::F32 {
            fail!(DType, "{name} is {dtype}; it must be f16, bf16 or f32");
        }
    }
    if options.complex_scalars != [false; 2] {
        fail!(Argument, "alpha or beta is complex; they must be real");
    }
    let addend = addend.filter(|_| options.beta != Some(Alpha::Zero));
    let plain = Formula::plain(Value::Product, DType::F32, out).with(Operand::Addend, addend);
    Ok(Formula { activation: options.activation, ..plain })
}

/// The factors' dtype, raised to the kinds of the addend and the scalars.
fn result(call: &Call, promoted: DType) -> DType {
    let options = &call.options;
    let result = call.addend.as_ref().map_or(promoted, |addend| raise(promoted, addend.dtype));
    if options.complex_scalars != [false; 2] {
        raise(result, DType::Complex128)
    } else if options.alpha == Alpha::Other || options.beta == Some(Alpha::Other) {
        raise(result, DType::I64)
    } else {
        result
    }
}

/// Refuses the dtypes that a formula with arithmetic cannot have.
fn check(call: &Call, result: DType, out: DType) -> Result<()> {
    let kind = &call.kind;
    let refuse_float8 = |dtype: DType, name: &dyn Fn() -> String| match dtype {
        DType::F8E4M3 | DType::F8E5M2 => {
            fail!(DType, "{} is {dtype}, which only a plain `copy`, `quantize` and `scaled_matmul` take", name())
        }
        _ => Ok(()),
    };
    for (index, input) in call.inputs.iter().enumerate() {
        refuse_float8(input.dtype, &|| kind.input_name(index))?;
    }
    if let Some(addend) = &call.addend {
        refuse_float8(addend.dtype, &|| kind.addend_name().to_owned())?;
    }
    refuse_float8(out, &|| "the output".to_owned())?;

    if *kind == Kind::AbsBackward && call.inputs[1].dtype.is_complex() {
        fail!(DType, "grad is {}; it must be real, as the result of `abs` is", call.inputs[1].dtype);
    }
    match NumberKind::of(result) {
        least if NumberKind::of(out) >= least => Ok(()),
        _ if *kind == Kind::Copy && !result.is_complex() => fail!(
            Argument,
            "the result is {result} and the output is {out}; such a converting copy takes no alpha, addend or activation"
        ),
        least => {
            let accepted = ["", "integer, float or complex", "float or complex", "complex"][least as usize];
            fail!(DType, "the result is {result}, so the output must be {accepted}, but it is {out}")
        }
    }
}
