//! Which dtypes a step can read and write as they lie, and what the others are converted to.
//!
//! The back ends' arithmetic takes few combinations: see [`Formula`](anystride_core::Formula).

use anystride_core::{Activation, Extra, Storage, Value, promote};

use super::network::size;
use crate::DType;
use crate::describe::Description;

/// A sum of fewer zeros and ones than this fits an i32.
const MOST_COUNTED: f64 = i32::MAX as f64;
/// This many products of bytes and one more byte stay below 2³², so their sum is zero only if each is.
const MOST_BYTE_PRODUCTS: f64 = 65536.0;

/// The arithmetic of one step.
#[derive(Clone, Copy, PartialEq)]
pub struct Arithmetic {
    /// The accumulator or its parts' dtype, as the back ends have it.
    parts: DType,
    /// Whether only the low 16 bits of a sum reach the output, so that a u16 may be read as an i16.
    is_modulo_u16: bool,
    /// Whether it matters only if a sum is zero, and a bool may be read as the byte that it is.
    reads_bools: bool,
}

/// The dtype with the same bits that the back ends' arithmetic takes.
pub fn stand_in(dtype: DType) -> DType {
    match dtype {
        DType::Bool => DType::U8,
        DType::U16 => DType::I16,
        DType::U32 => DType::I32,
        DType::U64 => DType::I64,
        other => other,
    }
}

impl Arithmetic {
    /// That of the step that applies alpha, the addend and the activation to sums of so many terms.
    pub fn of_formula(description: &Description, terms: impl Fn() -> f64) -> Self {
        let formula = &description.formula;
        if formula.out() == DType::Bool {
            let terms = terms();
            let parts = if terms < MOST_COUNTED { DType::I32 } else { DType::I64 };
            return Self { parts, is_modulo_u16: false, reads_bools: terms <= MOST_BYTE_PRODUCTS };
        }
        // An unsigned formula has no activation, and takes no absolute value.
        let wraps = description.accumulator == DType::U32 && formula.value != Value::AbsBackward;
        let is_modulo_u16 = wraps && formula.out().bits() <= 16;
        Self { parts: stand_in(description.accumulator.real()), is_modulo_u16, reads_bools: false }
    }

    /// That of a step towards the value. Bools are counted in i32 where that is exact, so they take a byte each.
    pub fn of_value(description: &Description, terms: impl Fn() -> f64) -> Self {
        let (whole, expression) = (Self::of_formula(description, terms), &description.expression);
        let counts = whole.parts == DType::I64
            && description.factors.iter().all(|factor| factor.dtype == DType::Bool)
            && size(&expression.extents, expression.summed()) < MOST_COUNTED;
        if counts { Self { parts: DType::I32, ..whole } } else { whole }
    }

    pub fn accumulator(self, is_complex: bool) -> DType {
        if is_complex { promote([self.parts, DType::Complex64]) } else { self.parts }
    }

    /// Whether a step can write this dtype. `is_complex` says whether any of its operands is, as below.
    pub fn writes(self, out: DType, is_complex: bool) -> bool {
        if is_complex {
            out.real() == self.parts
        } else {
            out != DType::Bool && stand_in(out).accumulator() == self.parts
        }
    }

    /// What an operand must be converted to first, if anything. `partner` is the other factor of a value that has two.
    pub fn conversion(self, dtype: DType, partner: Option<(Value, DType)>, is_complex: bool) -> Option<DType> {
        if is_complex {
            return Some(self.accumulator(dtype.is_complex())).filter(|&wanted| wanted != dtype);
        }
        let other = partner.map_or(dtype, |(_, other)| other);
        let least = match promote([dtype, other]) {
            whole if self.parts.is_float() && !whole.is_float() => promote([dtype, other, DType::F16]),
            DType::Bool => DType::U8,
            common => common,
        };
        let wanted = if self.reads(least) { least } else { self.parts };
        let meets_f32 = wanted == DType::F32 && matches!(partner, Some((Value::Product, other)) if !other.is_half());
        let stays = self.reads(dtype) && (stand_in(dtype) == stand_in(wanted) || meets_f32);
        (!stays).then_some(wanted)
    }

    fn reads(self, dtype: DType) -> bool {
        stand_in(dtype).accumulator() == self.parts
            && (dtype != DType::Bool || self.reads_bools)
            && (dtype != DType::U16 || self.is_modulo_u16)
    }
}

/// Whether the value's last step can apply the rest of the formula. Both must be real or both complex, and complex
/// arithmetic has no activation.
pub fn takes_epilogue(Description { formula, factors, accumulator, .. }: &Description, value: Value) -> bool {
    let reads_complex = factors.iter().any(|factor| factor.dtype.is_complex());
    (reads_complex && value != Value::Abs) == accumulator.is_complex()
        && !(reads_complex && formula.activation != Activation::None)
}

/// Whether a call of at most two factors needs no conversion, or is no more than one.
pub fn is_direct(description: &Description, is_absent: bool) -> bool {
    let Description { formula, expression, accumulator, factors, .. } = description;
    let is_scaled = expression.extras.as_ref().is_some_and(|extras| matches!(extras.extra, Extra::Scales(_)));
    if formula.value == Value::Convert || is_scaled || (is_absent && formula.addend().is_none()) {
        return true;
    }
    let arithmetic = Arithmetic::of_formula(description, || size(&expression.extents, expression.summed()));
    let dtypes = || factors.iter().map(|factor| factor.dtype);
    let has_complex = accumulator.is_complex() || (!is_absent && dtypes().any(|dtype| dtype.is_complex()));
    let stays = |index: usize, dtype| {
        let partner = dtypes().nth(1 - index).map(|other| (formula.value, other));
        arithmetic.conversion(dtype, partner, has_complex).is_none()
    };
    let value_fits = || {
        (formula.value == Value::Identity || takes_epilogue(description, formula.value))
            && !has_unsigned_sign(description)
            && dtypes().enumerate().all(|(index, dtype)| stays(index, dtype))
    };
    (is_absent || value_fits())
        && formula.addend().is_none_or(|addend| arithmetic.conversion(addend, None, has_complex).is_none())
        && arithmetic.writes(formula.out(), has_complex)
}

/// Whether the value needs the sign of a number that the back ends would take for a signed one.
pub fn has_unsigned_sign(description: &Description) -> bool {
    description.formula.value == Value::AbsBackward && matches!(description.factors[0].dtype, DType::U32 | DType::U64)
}
