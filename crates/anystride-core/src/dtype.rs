//! The element types, and the one table of facts about them.

use std::fmt;
use std::str::FromStr;

use half::{bf16, f16};

use crate::{Complex, Error, f8e4m3, f8e5m2, fail};

#[expect(non_camel_case_types, reason = "the table takes a dtype's name from its element's")]
type c64 = Complex<f32>;
#[expect(non_camel_case_types, reason = "as above")]
type c128 = Complex<f64>;

/// Makes [`DType`], [`Variant`] and each dtype's [`Facts`] from one row each. Only append rows: programs cast `DType`.
macro_rules! dtypes {
    ($(#[doc = $doc:literal] $dtype:ident($element:ident): $class:ident in $sums:ident, $dlpack:literal, $one:expr;)*) => {
        /// The type of a tensor's elements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum DType {
            $(#[doc = $doc] $dtype),*
        }

        /// [`DType`] for dispatch. Other crates can match it without a wildcard, so a new dtype fails to compile there.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Variant {
            $(#[doc = $doc] $dtype),*
        }

        /// The number of dtypes.
        pub const DTYPES: usize = [$(DType::$dtype),*].len();
        const ALL: [DType; DTYPES] = [$(DType::$dtype),*];
        const FACTS: &[Facts; DTYPES] = &[$(Facts {
            variant: Variant::$dtype,
            name: stringify!($element),
            bits: 8 * size_of::<$element>(),
            alignment: align_of::<$element>(),
            class: Class::$class,
            accumulator: Accumulator::$sums,
            dlpack_code: $dlpack,
            one: padded($one.to_ne_bytes()),
        }),*];
    };
}

// Each row has the element's type, its class, its accumulator, its DLPack code, and the first bytes of its 1.
dtypes! {
    /// An unsigned 8-bit integer.
    U8(u8): Unsigned in I32, 1, 1u8;
    /// A signed 8-bit integer.
    I8(i8): Signed in I32, 0, 1i8;
    /// A signed 16-bit integer.
    I16(i16): Signed in I32, 0, 1i16;
    /// A signed 32-bit integer.
    I32(i32): Signed in I32, 0, 1i32;
    /// A signed 64-bit integer.
    I64(i64): Signed in I64, 0, 1i64;
    /// An IEEE 754 half-precision float.
    F16(f16): Float in F32, 2, f16::ONE;
    /// A bfloat16: the range of an `f32` with 8 significant bits.
    BF16(bf16): Float in F32, 4, bf16::ONE;
    /// An IEEE 754 single-precision float.
    F32(f32): Float in F32, 2, 1f32;
    /// An IEEE 754 double-precision float.
    F64(f64): Float in F64, 2, 1f64;
    /// A complex number of two `f32`, aligned as they are. It prints as `c64`.
    Complex64(c64): Complex in C64, 5, 1f32;
    /// A complex number of two `f64`, aligned as they are. It prints as `c128`.
    Complex128(c128): Complex in C128, 5, 1f64;
    /// A byte that counts as 1 unless it is 0.
    Bool(bool): Bool in I64, 6, 1u8;
    /// An unsigned 16-bit integer.
    U16(u16): Unsigned in I32, 1, 1u16;
    /// An unsigned 32-bit integer.
    U32(u32): Unsigned in I32, 1, 1u32;
    /// An unsigned 64-bit integer.
    U64(u64): Unsigned in I64, 1, 1u64;
    /// An 8-bit float with 4 significant bits, up to 448: PyTorch's `float8_e4m3fn`.
    F8E4M3(f8e4m3): Float in F32, 10, 0x38u8;
    /// An 8-bit float with 3 significant bits, up to 57,344: PyTorch's `float8_e5m2`.
    F8E5M2(f8e5m2): Float in F32, 12, 0x3cu8;
}

/// What kind of number a dtype holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Zero or not.
    Bool,
    /// Whole numbers from 0, which wrap.
    Unsigned,
    /// Whole numbers in two's complement, which wrap.
    Signed,
    /// Real numbers, which round.
    Float,
    /// Pairs of those, with the real part first.
    Complex,
}

/// The types that arithmetic is done in, for dispatch. Unsigned sums have the bits of signed ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is the dtype of its name")]
pub enum Accumulator {
    I32,
    I64,
    F32,
    F64,
    C64,
    C128,
}

/// One dtype's row of the table.
#[derive(Debug)]
pub struct Facts {
    /// The dtype, for dispatch.
    pub variant: Variant,
    /// Its name in Rust, and in the kernels.
    pub name: &'static str,
    /// The width of one element.
    pub bits: usize,
    /// The bytes that divide an element's address.
    pub alignment: usize,
    /// What kind of number it holds.
    pub class: Class,
    /// The type in which operations on it compute.
    pub accumulator: Accumulator,
    /// Its `DLDataTypeCode`.
    pub dlpack_code: u8,
    /// Its 1, in the first bytes of this word.
    pub one: u128,
}

/// A value's bytes as the first ones of a word that holds, and aligns, any element.
pub(crate) const fn padded<const N: usize>(value: [u8; N]) -> u128 {
    let mut word = [0; 16];
    word.split_at_mut(N).0.copy_from_slice(&value);
    u128::from_ne_bytes(word)
}

impl DType {
    /// The width of one element.
    pub const fn bits(self) -> usize {
        FACTS[self as usize].bits
    }

    /// The type in which operations on this dtype compute: `F32` for the narrow floats, `I32` for `U8`, `I8` and `I16`,
    /// `U32` for `U16`, `I64` for `Bool`, and otherwise the dtype itself.
    pub const fn accumulator(self) -> Self {
        match (self, FACTS[self as usize].accumulator) {
            (Self::U16 | Self::U32, _) => Self::U32,
            (Self::U64, _) => Self::U64,
            (_, Accumulator::I32) => Self::I32,
            (_, Accumulator::I64) => Self::I64,
            (_, Accumulator::F32) => Self::F32,
            (_, Accumulator::F64) => Self::F64,
            (_, Accumulator::C64) => Self::Complex64,
            (_, Accumulator::C128) => Self::Complex128,
        }
    }
}

/// What the back ends know of a dtype. It is a trait so that it stays out of `anystride`'s API.
pub trait Storage: Copy {
    /// Every dtype.
    const ALL: [Self; DTYPES];

    /// Its row of the table.
    fn facts(self) -> &'static Facts;

    /// The size of one element.
    #[inline]
    fn bytes(self) -> usize {
        self.facts().bits / 8
    }

    /// Whether its arithmetic rounds. Otherwise it is exact and wraps, so sums may be of any length and order.
    #[inline]
    fn is_float(&self) -> bool {
        match self.facts().class {
            Class::Float | Class::Complex => true,
            Class::Bool | Class::Unsigned | Class::Signed => false,
        }
    }

    /// Whether it has two parts.
    #[inline]
    fn is_complex(&self) -> bool {
        self.facts().class == Class::Complex
    }

    /// Whether it is f16 or bf16.
    #[inline]
    fn is_half(&self) -> bool {
        (self.facts().class, self.facts().bits) == (Class::Float, 16)
    }

    /// The dtype of its parts. A real dtype is its own.
    fn real(self) -> Self;

    /// Its name in Rust, and in the kernels.
    fn name(self) -> &'static str {
        self.facts().name
    }
}

impl Storage for DType {
    const ALL: [Self; DTYPES] = ALL;

    #[inline]
    fn facts(self) -> &'static Facts {
        &FACTS[self as usize]
    }

    #[inline]
    fn real(self) -> Self {
        match self {
            Self::Complex64 => Self::F32,
            Self::Complex128 => Self::F64,
            real => real,
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for DType {
    type Err = Error;

    /// Reads the name that `Display` prints, such as `bf16`.
    fn from_str(name: &str) -> Result<Self, Error> {
        match Self::ALL.into_iter().find(|dtype| dtype.name() == name) {
            Some(dtype) => Ok(dtype),
            None => fail!(DType, "unknown dtype `{name}`; the dtypes are {}", Self::ALL.map(Self::name).join(", ")),
        }
    }
}

/// Evaluates an expression with a type alias for a dtype's element: `with_element!(dtype, T => size_of::<T>())`.
#[macro_export]
macro_rules! with_element {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::with_element!(@arms $dtype, $T, $body, U8 u8, I8 i8, I16 i16, I32 i32, I64 i64,
            F16 $crate::half::f16, BF16 $crate::half::bf16, F32 f32, F64 f64,
            Complex64 $crate::Complex<f32>, Complex128 $crate::Complex<f64>, Bool bool, U16 u16, U32 u32, U64 u64,
            F8E4M3 $crate::f8e4m3, F8E5M2 $crate::f8e5m2)
    };
    (@arms $dtype:expr, $T:ident, $body:expr, $($variant:ident $element:ty),*) => {
        match $crate::Storage::facts($dtype).variant {
            $($crate::Variant::$variant => {
                type $T = $element;
                $body
            })*
        }
    };
}
