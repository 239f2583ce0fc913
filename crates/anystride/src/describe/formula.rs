//! The rules for dtypes, and the formula that they give a call.

use anystride_core::{Activation, Alpha, Formula, Operand, Storage, Value, fail};

use super::{Call, Expression, Kind, Target};
use crate::{DType, Precision, Result, environment};

pub fn formula(call: &Call, expression: &Expression) -> Result<Formula> {
    let Call { kind, options, .. } = call;
    let input = call.inputs[0].dtype;
    if let Some((index, other)) = call.inputs.iter().enumerate().find(|(_, other)| other.dtype != input) {
        let (first, name, other) = (kind.input_name(0), kind.input_name(index), other.dtype);
        fail!(DType, "{first} is {input} and {name} is {other}; they must share a dtype, and `copy` converts one");
    }
    let out = match call.target {
        Target::Given(ref out) => out.dtype,
        Target::Fresh(Some(dtype)) => dtype,
        Target::Fresh(None) if *kind == Kind::Dot => input.accumulator(),
        Target::Fresh(None) => input,
    };
    if *kind == Kind::Copy && out != input {
        if options.alpha != Alpha::One || call.addend.is_some() || options.activation != Activation::None {
            fail!(
                Argument,
                "x is {input} and the output is {out}; a converting copy takes no alpha, addend or activation"
            );
        }
        return Ok(Formula::plain(Value::Convert, input, out));
    }

    check_follows(call, "the output", out)?;
    let addend = call.addend.as_ref().map(|addend| addend.dtype);
    if let Some(addend) = addend {
        check_follows(call, kind.addend_name(), addend)?;
    }
    if !input.is_float() && !matches!(options.activation, Activation::None | Activation::Relu) {
        fail!(Argument, "the activation is {:?}; {input} operands take only Relu", options.activation);
    }
    let value = match kind {
        Kind::Abs => Value::Abs,
        Kind::AbsBackward => Value::AbsBackward,
        _ if call.inputs.len() == 1 && expression.summed().next().is_none() => Value::Identity,
        _ => Value::Product,
    };
    let addend = addend.filter(|_| options.beta_is_zero != Some(true));
    let precision = match environment::precision(options.precision)? {
        // The intermediates of half types are f32, and must not take what is meant for f32 inputs.
        Precision::Tf32 if input != DType::F32 => Precision::Full,
        precision => precision,
    };
    Ok(Formula {
        activation: options.activation,
        precision,
        ..Formula::plain(value, input, out).with(Operand::Addend, addend)
    })
}

/// Checks that the output or the addend has the inputs' dtype or their accumulator's.
fn check_follows(call: &Call, name: &str, dtype: DType) -> Result<()> {
    let input = call.inputs[0].dtype;
    let accumulator = input.accumulator();
    if dtype != input && dtype != accumulator {
        let accepted = if input == accumulator { input.to_string() } else { format!("{input} or {accumulator}") };
        fail!(DType, "{} is {input}, so {name} must be {accepted}, but it is {dtype}", call.kind.input_name(0));
    }
    Ok(())
}
