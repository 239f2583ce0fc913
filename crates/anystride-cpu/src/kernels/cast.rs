//! Conversions between any two dtypes, as up to three loops over dense buffers.
//!
//! Movers widen and narrow the first nine dtypes as they copy them. These loops cover the way between the buffers.

use anystride_core::{Complex, DType, Storage, Variant, f8e4m3, f8e5m2};

/// Converts `count` adjacent elements between two buffers that share no memory.
type Loop = unsafe fn(from: *const u8, to: *mut u8, count: usize);

/// One step of a conversion.
#[derive(Clone, Copy)]
pub struct Cast {
    pub run: Loop,
    /// What it writes.
    pub dtype: DType,
}

/// The dtype in which a conversion's buffers hold this one.
pub fn buffered(dtype: DType) -> DType {
    use Variant::*;
    match dtype.facts().variant {
        U8 | I8 | I16 | I32 | I64 | F16 | BF16 | F32 | F64 | Complex64 | Complex128 => dtype.accumulator(),
        Bool | U16 | U32 | U64 | F8E4M3 | F8E5M2 => dtype,
    }
}

/// The steps from the [`buffered`] form of one dtype to that of another. Only one of them loses anything that shows.
pub fn casts(from: DType, to: DType) -> impl Iterator<Item = Cast> {
    // A bool that is only copied must still become 0 or 1.
    let first = (from == DType::Bool || buffered(from) != buffered(to)).then(|| step(buffered(from), to));
    std::iter::successors(first, move |last| (last.dtype != buffered(to)).then(|| step(last.dtype, to)))
}

macro_rules! each {
    ($from:ty => $dtype:ident($to:ty), $convert:expr) => {{
        unsafe fn run(from: *const u8, to: *mut u8, count: usize) {
            let (from, to, convert): (*const $from, *mut $to, fn($from) -> $to) = (from.cast(), to.cast(), $convert);
            for i in 0..count {
                // SAFETY: by the contract of `Loop`.
                unsafe { *to.add(i) = convert(*from.add(i)) }
            }
        }
        Cast { run, dtype: DType::$dtype }
    }};
}

/// The next step from a buffered dtype towards `to`.
#[allow(clippy::unnecessary_cast, reason = "the casts serve every dtype")]
fn step(from: DType, to: DType) -> Cast {
    /// To a float, or towards one by way of another. `$to_odd` gives an f32 that rounds to a narrower type as `x` would.
    macro_rules! to_float {
        ($from:ty, $to_odd:expr) => {
            match to.real() {
                DType::F32 => each!($from => F32(f32), |x| x as f32),
                DType::F64 => each!($from => F64(f64), |x| x as f64),
                _ => each!($from => F32(f32), $to_odd),
            }
        };
    }
    /// Floats saturate, so each width has its loop. Integers wrap, and pass a wider way.
    macro_rules! to_integer {
        ($from:ty) => {
            match to.facts().variant {
                U8 => each!($from => I32(i32), |x| i32::from(x as u8)),
                I8 => each!($from => I32(i32), |x| i32::from(x as i8)),
                I16 => each!($from => I32(i32), |x| i32::from(x as i16)),
                I32 => each!($from => I32(i32), |x| x as i32),
                I64 => each!($from => I64(i64), |x| x as i64),
                U16 => each!($from => U16(u16), |x| x as u16),
                U32 => each!($from => U32(u32), |x| x as u32),
                U64 => each!($from => U64(u64), |x| x as u64),
                Bool => each!($from => Bool(u8), |x| u8::from(x != 0.0)),
                F16 | BF16 | F32 | F64 | Complex64 | Complex128 | F8E4M3 | F8E5M2 => unreachable!("it is no integer"),
            }
        };
    }
    use Variant::*;
    let retyped = |cast: Cast| Cast { dtype: buffered(to), ..cast };
    match (from.facts().variant, to.facts().variant) {
        (Bool, Bool) => each!(u8 => Bool(u8), |x| u8::from(x != 0)),
        (Bool, _) => each!(u8 => I32(i32), |x| i32::from(x != 0)),
        (U16, _) => each!(u16 => I32(i32), i32::from),
        (U32, _) => each!(u32 => I64(i64), i64::from),
        (F8E4M3, _) => each!(f8e4m3 => F32(f32), f8e4m3::to_f32),
        (F8E5M2, _) => each!(f8e5m2 => F32(f32), f8e5m2::to_f32),

        (I32, _) if to.is_float() => to_float!(i32, |x| round_to_odd(x.into())),
        (I64, _) if to.is_float() => {
            to_float!(i64, |x| round_to_odd(integer_to_odd(x.unsigned_abs()).copysign(x as f64)))
        }
        (U64, _) if to.is_float() => to_float!(u64, |x| round_to_odd(integer_to_odd(x))),
        (I32, Bool) => each!(i32 => Bool(u8), |x| u8::from(x != 0)),
        (I32, U16) => each!(i32 => U16(u16), |x| x as u16),
        (I32, I64 | U64) => retyped(each!(i32 => I64(i64), i64::from)),
        (I32, _) => retyped(each!(i32 => I32(i32), |x| x)),
        (I64 | U64, Bool) => each!(i64 => Bool(u8), |x| u8::from(x != 0)),
        (I64 | U64, I64 | U64) => retyped(each!(i64 => I64(i64), |x| x)),
        (I64 | U64, U32) => retyped(each!(i64 => I32(i32), |x| x as i32)),
        (I64 | U64, _) => each!(i64 => I32(i32), |x| x as i32),

        (F32, F8E4M3) => each!(f32 => F8E4M3(f8e4m3), f8e4m3::from_f32),
        (F32, F8E5M2) => each!(f32 => F8E5M2(f8e5m2), f8e5m2::from_f32),
        (F32, Complex64) => each!(f32 => Complex64(Complex<f32>), Complex::from),
        (F32, _) if to.is_float() => each!(f32 => F64(f64), f64::from),
        (F32, _) => to_integer!(f32),
        (F64, Complex128) => each!(f64 => Complex128(Complex<f64>), Complex::from),
        (F64, F32 | Complex64) => each!(f64 => F32(f32), |x| x as f32),
        (F64, _) if to.is_float() => each!(f64 => F32(f32), round_to_odd),
        (F64, _) => to_integer!(f64),

        (Complex64, Complex128) => {
            each!(Complex<f32> => Complex128(Complex<f64>), |x| Complex::new(x.re.into(), x.im.into()))
        }
        (Complex128, Complex64) => {
            each!(Complex<f64> => Complex64(Complex<f32>), |x| Complex::new(x.re as f32, x.im as f32))
        }
        (Complex64 | Complex128, _) => unreachable!("a complex number does not convert to a real one"),
        (U8 | I8 | I16 | F16 | BF16, _) => unreachable!("no buffer holds it"),
    }
}

/// Rounds toward zero and sets the last bit if anything was lost. Rounding the result to a type that is at least two
/// bits shorter gives what rounding `x` itself would.
#[inline]
fn round_to_odd(x: f64) -> f32 {
    let nearest = x as f32;
    let (rounded, exact) = (f64::from(nearest).abs(), x.abs());
    let toward_zero = nearest.to_bits() - u32::from(rounded > exact);
    f32::from_bits(toward_zero | u32::from(rounded != exact))
}

/// The same for an integer: the bits that an f64 may not hold leave their trace in the last that it does.
#[inline]
fn integer_to_odd(x: u64) -> f64 {
    const LOST: u64 = (1 << 11) - 1;
    (if x >> 53 == 0 || x & LOST == 0 { x } else { x & !LOST | (LOST + 1) }) as f64
}
