//! The one table of result dtypes, for every language.

use std::fmt;

use crate::{Class, DType, Storage};

/// The kinds of number. Each holds the values of those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "they are NumPy's")]
pub enum Kind {
    Bool,
    Integer,
    Float,
    Complex,
}

impl Kind {
    /// The kind of a dtype.
    #[inline]
    pub fn of(dtype: DType) -> Self {
        match dtype.facts().class {
            Class::Bool => Self::Bool,
            Class::Unsigned | Class::Signed => Self::Integer,
            Class::Float => Self::Float,
            Class::Complex => Self::Complex,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["bool", "integer", "float", "complex"][*self as usize])
    }
}

/// The dtype of a product of these factors: NumPy's, with bf16 like f16, and f32 for the two together.
///
/// It must see all factors at once. u8, i8 and f16 give f16, while the i16 of the first two would lead to f32.
#[inline]
pub fn promote(factors: impl IntoIterator<Item = DType>) -> DType {
    let present = factors.into_iter().fold(0u32, |set, dtype| set | 1 << dtype as u32);
    if present.is_power_of_two() { DType::ALL[present.trailing_zeros() as usize] } else { promote_several(present) }
}

fn promote_several(present: u32) -> DType {
    let has = |dtype: DType| present & 1 << dtype as u32 != 0;
    let widest = |class| {
        let of_class = DType::ALL.into_iter().filter(|&dtype| has(dtype) && dtype.facts().class == class);
        of_class.map(|dtype| dtype.real().bits()).max().unwrap_or(0)
    };
    let [unsigned, signed, float, complex] = [Class::Unsigned, Class::Signed, Class::Float, Class::Complex].map(widest);
    let with_bits =
        |class, bits| DType::ALL.into_iter().find(|dtype| (dtype.facts().class, dtype.bits()) == (class, bits));
    if float + complex == 0 {
        return match (unsigned, signed) {
            (0, 0) => Some(DType::Bool),
            (_, 0) => with_bits(Class::Unsigned, unsigned),
            _ => with_bits(Class::Signed, signed.max(2 * unsigned)),
        }
        .unwrap_or(DType::F64);
    }
    // An integer needs a float of twice its width.
    match (float.max(complex).max(2 * unsigned.max(signed)), complex > 0) {
        (64.., true) => DType::Complex128,
        (_, true) => DType::Complex64,
        (64.., false) => DType::F64,
        (32.., false) => DType::F32,
        _ if has(DType::BF16) && has(DType::F16) => DType::F32,
        _ if has(DType::BF16) => DType::BF16,
        _ => DType::F16,
    }
}

/// A result's dtype once it meets an addend, which changes it only if it is of a later kind. A complex scalar counts as
/// an addend of `Complex128`.
#[inline]
pub fn raise(result: DType, addend: DType) -> DType {
    match Kind::of(result) {
        kind if kind >= Kind::of(addend) => result,
        Kind::Float => promote([result, DType::Complex64]),
        _ => promote([result, addend]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use DType::*;

    #[test]
    fn all_factors_are_promoted_at_once() {
        assert_eq!(promote([U8, I8, F16]), F16);
        assert_eq!(promote([U16, I16, Complex64]), Complex64);
        assert_eq!([promote([F16, BF16]), promote([I8, BF16]), promote([I16, BF16])], [F32, BF16, F32]);
    }

    #[test]
    fn an_addend_raises_the_kind_and_never_the_width() {
        assert_eq!([raise(F16, F64), raise(I8, I64), raise(F32, I64)], [F16, I8, F32]);
        assert_eq!([raise(F32, Complex128), raise(F64, Complex64), raise(Bool, I8)], [Complex64, Complex128, I8]);
    }
}
