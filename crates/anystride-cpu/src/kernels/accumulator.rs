//! The types in which formulas run, singly and in vectors.

use std::mem::transmute_copy;

use anystride_core::{Activation, DType, Number};
use pulp::{MemMask, Simd};

use super::complex::Signs;
use super::gelu;
use super::isa::Isa;

/// i32, i64, f32, f64, or a complex number of either float. Integers wrap.
#[expect(missing_docs, reason = "other crates only name it")]
pub trait Accumulator: Copy + PartialEq + 'static {
    type Vector<I: Isa>: Copy;
    /// A vector for each part of a first factor: the factor itself, or its products, or their sums.
    type Parts<I: Isa>: Copy;
    const DTYPE: DType;
    const ZERO: Self;
    const ONE: Self;
    const MINUS_ONE: Self;
    /// Whether arithmetic is exact, so that any rearrangement gives the same bits.
    const EXACT: bool;
    /// 2 for a complex number, and else 1.
    const PARTS: usize;

    fn of(number: Number) -> Self;
    fn number(self) -> Number;
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    /// The same for alpha or beta, which go by parts if they are real.
    fn scales(self, other: Self) -> Self;
    fn conjugated_if(self, conjugated: bool) -> Self;
    /// Applies a GELU or SiLU in place.
    fn gelu<I: Isa>(_: Activation, _: &mut [Self]) {
        unreachable!("only real floats take GELU")
    }

    fn splat<I: Isa>(self, isa: I) -> Self::Vector<I>;
    fn add<I: Isa>(isa: I, x: Self::Vector<I>, y: Self::Vector<I>) -> Self::Vector<I>;
    /// As [`Self::scales`], for each lane.
    fn scale<I: Isa>(self, isa: I, x: Self::Vector<I>) -> Self::Vector<I>;
    /// Itself as the first factor of every lane.
    fn spread<I: Isa>(self, isa: I) -> Self::Parts<I>;
    /// Each lane as the first factor of that lane.
    fn split<I: Isa>(isa: I, x: Self::Vector<I>) -> Self::Parts<I>;
    fn mul<I: Isa>(isa: I, x: Self::Parts<I>, y: Self::Vector<I>) -> Self::Parts<I>;
    /// `x * y + z`, rounded once or twice.
    fn mul_add<I: Isa>(isa: I, x: Self::Parts<I>, y: Self::Vector<I>, z: Self::Parts<I>) -> Self::Parts<I>;
    /// The numbers that products, or sums of them, stand for.
    fn join<I: Isa>(isa: I, products: Self::Parts<I>, signs: Signs) -> Self::Vector<I>;
    fn abs<I: Isa>(isa: I, x: Self::Vector<I>) -> Self::Vector<I>;
    /// `x / |x|`, or 0 for zero and NaN.
    fn sign<I: Isa>(isa: I, x: Self::Vector<I>) -> Self::Vector<I>;
    fn relu<I: Isa>(isa: I, x: Self::Vector<I>) -> Self::Vector<I>;
    /// The sum of the lanes.
    fn total<I: Isa>(isa: I, x: Self::Vector<I>) -> Self;
}

macro_rules! vector_methods {
    ($vector:ident, $splat:ident, $add:ident, $mul:ident, $below:ident, $select:ident) => {
        const ZERO: Self = 0 as Self;
        const ONE: Self = 1 as Self;
        const MINUS_ONE: Self = -1 as Self;
        const PARTS: usize = 1;
        type Vector<I: Isa> = <I::Simd as Simd>::$vector;
        type Parts<I: Isa> = Self::Vector<I>;

        #[inline(always)]
        fn scales(self, other: Self) -> Self {
            self.times(other)
        }
        #[inline(always)]
        fn conjugated_if(self, _: bool) -> Self {
            self
        }
        #[inline(always)]
        fn splat<I: Isa>(self, isa: I) -> Self::Vector<I> {
            isa.simd().$splat(self)
        }
        #[inline(always)]
        fn add<I: Isa>(isa: I, x: Self::Vector<I>, y: Self::Vector<I>) -> Self::Vector<I> {
            isa.simd().$add(x, y)
        }
        #[inline(always)]
        fn scale<I: Isa>(self, isa: I, x: Self::Vector<I>) -> Self::Vector<I> {
            isa.simd().$mul(self.splat(isa), x)
        }
        #[inline(always)]
        fn spread<I: Isa>(self, isa: I) -> Self::Vector<I> {
            self.splat(isa)
        }
        #[inline(always)]
        fn split<I: Isa>(_: I, x: Self::Vector<I>) -> Self::Vector<I> {
            x
        }
        #[inline(always)]
        fn mul<I: Isa>(isa: I, x: Self::Vector<I>, y: Self::Vector<I>) -> Self::Vector<I> {
            isa.simd().$mul(x, y)
        }
        #[inline(always)]
        fn join<I: Isa>(_: I, products: Self::Vector<I>, _: Signs) -> Self::Vector<I> {
            products
        }
        #[inline(always)]
        fn sign<I: Isa>(isa: I, x: Self::Vector<I>) -> Self::Vector<I> {
            let (simd, zero) = (isa.simd(), Self::ZERO.splat(isa));
            let negative = simd.$select(simd.$below(x, zero), Self::MINUS_ONE.splat(isa), zero);
            simd.$select(simd.$below(zero, x), Self::ONE.splat(isa), negative)
        }
        #[inline(always)]
        fn relu<I: Isa>(isa: I, x: Self::Vector<I>) -> Self::Vector<I> {
            let zero = Self::ZERO.splat(isa);
            isa.simd().$select(isa.simd().$below(x, zero), zero, x)
        }
    };
}

macro_rules! integer {
    ($type:ty, $dtype:ident, $($vector:ident),*) => {
        impl Accumulator for $type {
            const DTYPE: DType = DType::$dtype;
            const EXACT: bool = true;
            vector_methods!($($vector),*);

            #[inline(always)]
            fn of(number: Number) -> Self {
                number.as_i64() as Self
            }
            #[inline(always)]
            fn number(self) -> Number {
                Number::Int(self.into())
            }
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }
            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self.wrapping_mul(other)
            }
            #[inline(always)]
            fn abs<I: Isa>(isa: I, x: Self::Vector<I>) -> Self::Vector<I> {
                Self::mul(isa, Self::sign(isa, x), x)
            }
            #[inline(always)]
            fn mul_add<I: Isa>(isa: I, x: Self::Vector<I>, y: Self::Vector<I>, z: Self::Vector<I>) -> Self::Vector<I> {
                Self::add(isa, Self::mul(isa, x, y), z)
            }
            #[inline(always)]
            fn total<I: Isa>(_: I, x: Self::Vector<I>) -> Self {
                pulp::bytemuck::cast_slice::<_, Self>(&[x]).iter().fold(0, |sum, &lane| sum.plus(lane))
            }
        }
    };
}

macro_rules! float {
    ($type:ident, $dtype:ident, $gelu:expr, $gelu_tanh:expr, $silu:expr; $abs:ident, $fused:ident, $total:ident, $($vector:ident),*) => {
        impl Accumulator for $type {
            const DTYPE: DType = DType::$dtype;
            const EXACT: bool = false;
            vector_methods!($($vector),*);

            #[inline(always)]
            fn of(number: Number) -> Self {
                number.as_f64() as Self
            }
            #[inline(always)]
            fn number(self) -> Number {
                Number::Float(self.into())
            }
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self + other
            }
            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self * other
            }
            #[inline(always)]
            fn abs<I: Isa>(isa: I, x: Self::Vector<I>) -> Self::Vector<I> {
                isa.simd().$abs(x)
            }
            #[inline(always)]
            fn gelu<I: Isa>(form: Activation, values: &mut [Self]) {
                if form == Activation::Silu {
                    for x in values {
                        *x = $silu(*x);
                    }
                    return;
                }
                for x in values {
                    *x = if form == Activation::Gelu { $gelu(*x) } else { $gelu_tanh(*x) };
                }
            }
            #[inline(always)]
            fn mul_add<I: Isa>(isa: I, x: Self::Vector<I>, y: Self::Vector<I>, z: Self::Vector<I>) -> Self::Vector<I> {
                if I::FUSED { isa.simd().$fused(x, y, z) } else { Self::add(isa, Self::mul(isa, x, y), z) }
            }
            #[inline(always)]
            fn total<I: Isa>(isa: I, x: Self::Vector<I>) -> Self {
                isa.simd().$total(x)
            }
        }
    };
}

integer!(i32, I32, i32s, splat_i32s, add_i32s, mul_i32s, less_than_i32s, select_i32s);
integer!(i64, I64, i64s, splat_i64s, add_i64s, mul_i64s, less_than_i64s, select_i64s);
float!(f32, F32, gelu::exact_f32::<I>, gelu::tanh_f32::<I>, gelu::silu_f32::<I>;
    abs_f32s, mul_add_f32s, reduce_sum_f32s, f32s, splat_f32s, add_f32s, mul_f32s, less_than_f32s, select_f32s);
float!(f64, F64, gelu::exact_f64, gelu::tanh_f64, gelu::silu_f64;
    abs_f64s, mul_add_f64s, reduce_sum_f64s, f64s, splat_f64s, add_f64s, mul_f64s, less_than_f64s, select_f64s);

/// The first bytes of a vector, for loads and stores that must not touch the rest.
#[derive(Clone, Copy)]
pub struct Prefix<I: Isa> {
    isa: I,
    mask: MemMask<<I::Simd as Simd>::m32s>,
}

impl<I: Isa> Prefix<I> {
    /// `bytes` is a multiple of 4.
    #[inline(always)]
    pub fn new(isa: I, bytes: usize) -> Self {
        Self { isa, mask: isa.simd().mask_between_m32s(0, (bytes / 4) as u32) }
    }

    /// Reads these bytes of a vector, with zeros for the rest.
    ///
    /// # Safety
    ///
    /// They are readable, and `V` is one of `I`'s vectors.
    #[inline(always)]
    pub unsafe fn load<V>(self, from: *const u8) -> V {
        // SAFETY: by the contract. A bare mask selects the masked instruction, where pulp's own would call a routine.
        unsafe { transmute_copy(&self.isa.simd().mask_load_ptr_u32s(MemMask::new(self.mask.mask()), from.cast())) }
    }

    /// Writes these bytes of a vector.
    ///
    /// # Safety
    ///
    /// They are writable, and `V` is one of `I`'s vectors.
    #[inline(always)]
    pub unsafe fn store<V>(self, to: *mut u8, vector: V) {
        // Before AVX-512 the masked store is slow on AMD's processors, so there pulp's routines do better.
        let mask = if size_of::<V>() == 64 { MemMask::new(self.mask.mask()) } else { self.mask };
        // SAFETY: by the contract.
        unsafe { self.isa.simd().mask_store_ptr_u32s(mask, to.cast(), transmute_copy(&vector)) }
    }
}

/// Reads a whole vector, or else its prefix.
///
/// # Safety
///
/// That much is readable, and `V` is one of `I`'s vectors.
#[inline(always)]
pub unsafe fn load<I: Isa, V>(from: *const u8, prefix: Option<Prefix<I>>) -> V {
    // SAFETY: by the contract.
    unsafe { if let Some(prefix) = prefix { prefix.load(from) } else { from.cast::<V>().read_unaligned() } }
}

/// Writes a whole vector, or else its prefix.
///
/// # Safety
///
/// That much is writable, and `V` is one of `I`'s vectors.
#[inline(always)]
pub unsafe fn store<I: Isa, V>(to: *mut u8, prefix: Option<Prefix<I>>, vector: V) {
    // SAFETY: by the contract.
    unsafe { if let Some(prefix) = prefix { prefix.store(to, vector) } else { to.cast::<V>().write_unaligned(vector) } }
}
