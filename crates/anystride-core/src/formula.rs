//! What is computed for each element of the output.

use std::fmt;

use crate::{DType, Operand, PerOperand, Storage, Triangle};

/// The `value` of `out = activation(alpha * value + beta * addend)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    /// The sum of `a * b` over the k modes; with no k mode, the one product, not added to zero.
    /// Without a `b`, it is the sum of `a`.
    Product,
    /// `a`.
    Identity,
    /// `|a|`, in the accumulator's type. That of a complex number is real, and does not overflow on the way.
    Abs,
    /// `b * sign(a)`, where the sign of zero and of NaN is 0. A complex `a` has the sign `a / |a|`, and a real `b`.
    AbsBackward,
    /// `a`, converted straight to the output's dtype, which may be any but a real one for a complex `a`. There is no
    /// alpha, addend or activation.
    Convert,
    /// Zero. Nothing is read, and there is no alpha, addend or activation.
    Zero,
}

impl Value {
    /// How many of `a` and `b` it reads.
    pub const fn inputs(self) -> usize {
        match self {
            Self::Zero => 0,
            Self::Identity | Self::Abs | Self::Convert => 1,
            Self::Product | Self::AbsBackward => 2,
        }
    }
}

/// The last function of the formula. Integers take only `None` and `Relu`, and complex numbers only `None`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Activation {
    /// The identity.
    None,
    /// Zero where `x < 0`, else `x`, so NaN stays.
    Relu,
    /// `x Φ(x)`, through erf.
    Gelu,
    /// The tanh approximation of GELU.
    GeluTanh,
    /// `x / (1 + exp(-x))`.
    Silu,
}

/// Which methods an `f32` product may use. Other dtypes ignore it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Precision {
    /// Any method that is as accurate as plain arithmetic.
    #[default]
    Full,
    /// Only round-to-nearest multiplies and adds.
    Ieee,
    /// Also TF32, which rounds the inputs to 11 significant bits: the only way to trade accuracy for speed.
    Tf32,
}

/// What an operand's elements are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OperandType {
    /// How they are stored.
    pub dtype: DType,
    /// Whether the formula takes the conjugates of what is stored. It is never set for a real dtype.
    pub conjugated: bool,
}

impl From<DType> for OperandType {
    fn from(dtype: DType) -> Self {
        Self { dtype, conjugated: false }
    }
}

impl fmt::Display for OperandType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.conjugated { "conjugated " } else { "" }, self.dtype)
    }
}

/// The formula of one call, less the values of alpha and beta.
///
/// It runs in [`accumulator`](Self::accumulator) and narrows once. [`Value::Convert`] and [`Value::Zero`] take every
/// dtype, and [`Extra::Scales`](crate::Extra::Scales) has its own rules. In the other values:
///
/// 1. No operand is bool, u16, u32, u64 or a float of 8 bits.
/// 2. Each operand has the formula's accumulator, or is of the real dtype of a complex accumulator's parts. So the last
///    step of a long f16 einsum reads f32 and writes f16.
/// 3. `a` and `b` have one dtype, or are a half type and f32, or are real and complex.
/// 4. Under a complex accumulator, [`Value::Abs`] has a real addend and output, and the others a complex output. A
///    product then has a complex factor, and no value has an activation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Formula {
    /// What alpha multiplies.
    pub value: Value,
    /// `None` for an operand that is not used, such as the addend when beta is 0. The output always is.
    pub types: PerOperand<Option<OperandType>>,
    /// Applied last, before narrowing.
    pub activation: Activation,
    /// Which methods are allowed.
    pub precision: Precision,
    /// Whether `b` holds the elements of `a`, with n for m. The value must then equal its transpose bit for bit, or
    /// its conjugate transpose if [Hermitian](Self::is_hermitian). A caller sets it if both start at one address, and
    /// [`normalise`](crate::normalise) clears it unless their layouts mirror.
    pub gram: bool,
    /// The only part of the output that is written, of a product with one mode each in m and n and a value that is not
    /// absent. If it is Hermitian too, the diagonal's imaginary parts become 0 whatever the addend's, as in `herk`.
    pub triangle: Option<Triangle>,
}

impl Formula {
    /// A value of inputs of one dtype, written as it is: no addend and no activation.
    pub fn plain(value: Value, input: DType, out: DType) -> Self {
        let [a, b] = [1, 2].map(|needed| (value.inputs() >= needed).then_some(input));
        let empty = Self {
            value,
            types: Default::default(),
            activation: Activation::None,
            precision: Precision::Full,
            gram: false,
            triangle: None,
        };
        empty.with(Operand::A, a).with(Operand::B, b).with(Operand::Out, out)
    }

    /// The same formula with one operand of another dtype and not conjugated, or with `None` without it.
    #[must_use]
    pub fn with(mut self, operand: Operand, dtype: impl Into<Option<DType>>) -> Self {
        self.types[operand as usize] = dtype.into().map(OperandType::from);
        self
    }

    /// The same value, written as it is to an output of this dtype.
    #[must_use]
    pub fn bare(self, out: DType) -> Self {
        Self { activation: Activation::None, ..self.with(Operand::Addend, None).with(Operand::Out, out) }
    }

    /// An operand's dtype, or `None` if it is not used.
    #[inline]
    pub fn dtype(&self, operand: Operand) -> Option<DType> {
        self.types[operand as usize].map(|operand| operand.dtype)
    }

    /// The dtype of `a`, or the output's if nothing is read.
    #[inline]
    pub fn input(&self) -> DType {
        self.dtype(Operand::A).unwrap_or_else(|| self.out())
    }

    /// The addend's dtype, if there is one.
    #[inline]
    pub fn addend(&self) -> Option<DType> {
        self.dtype(Operand::Addend)
    }

    /// The output's dtype.
    #[inline]
    pub fn out(&self) -> DType {
        self.dtype(Operand::Out).expect("every formula has an output")
    }

    /// The type in which the formula runs. For a conversion it is that of `a`.
    #[inline]
    pub fn accumulator(&self) -> DType {
        let complex = self.types.iter().flatten().map(|operand| operand.dtype).find(Storage::is_complex);
        match complex {
            _ if self.value == Value::Convert => self.input().accumulator(),
            Some(complex) => complex,
            // A scaled product of i8 runs in f32.
            None if self.input() == DType::I8 => self.out().accumulator(),
            None => self.input().accumulator(),
        }
    }

    /// Whether the formula takes the conjugates of an operand's elements.
    #[inline]
    pub fn is_conjugated(&self, operand: Operand) -> bool {
        self.types[operand as usize].is_some_and(|operand| operand.conjugated)
    }
}
