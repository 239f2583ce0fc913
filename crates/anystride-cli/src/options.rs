//! An operation's options, as flags and case files spell them.

use anyhow::{Context, Result};
use anystride::{Complex, Scalar, internal};
use clap::ValueEnum;
use serde::Deserialize;

#[derive(Clone, Copy, PartialEq, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Activation {
    Relu,
    Gelu,
    GeluTanh,
    Silu,
}

#[derive(Clone, Copy, PartialEq, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Precision {
    Full,
    Ieee,
    Tf32,
}

impl From<Activation> for anystride::Activation {
    fn from(activation: Activation) -> Self {
        match activation {
            Activation::Relu => Self::Relu,
            Activation::Gelu => Self::Gelu,
            Activation::GeluTanh => Self::GeluTanh,
            Activation::Silu => Self::Silu,
        }
    }
}

impl From<Precision> for anystride::Precision {
    fn from(precision: Precision) -> Self {
        match precision {
            Precision::Full => Self::Full,
            Precision::Ieee => Self::Ieee,
            Precision::Tf32 => Self::Tf32,
        }
    }
}

/// Reads alpha or beta. An f64 cannot hold every i64, so integer operands get the number that was written or none.
pub fn scalar(text: &str) -> Result<Scalar> {
    let digits = |text: &str| {
        let before_exponent = text.chars().take_while(|c| !c.eq_ignore_ascii_case(&'e'));
        before_exponent.filter(char::is_ascii_digit).collect::<String>().trim_matches('0').to_owned()
    };
    if let Ok(large @ 0x8000_0000_0000_0000..) = text.parse::<u64>() {
        return Ok(large.into());
    }
    match (text.parse::<i64>(), text.parse::<f64>()) {
        (Ok(whole), _) => Ok(whole.into()),
        (_, Ok(real)) if real.fract() != 0.0 || digits(text) == digits(&format!("{real:.0}")) => Ok(real.into()),
        (_, Ok(real)) => Ok(internal::rounded(real)),
        _ => Ok(text.parse::<Complex<f64>>().ok().context("expected a number such as 2, -0.5, 1e-3 or 1-2j")?.into()),
    }
}
