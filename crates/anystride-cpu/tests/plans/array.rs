//! Operands with random layouts, whose elements are read and written as complex f64.

use anystride_core::{Complex, DType, Storage};
use half::{bf16, f16};

use crate::case::Random;

/// An operand's memory, gaps included.
#[derive(Clone)]
pub struct Array {
    dtype: DType,
    pub words: Vec<u64>,
    origin: isize,
    /// The bytes before the first element, so that a complex one is aligned only as its parts are.
    shift: usize,
}

macro_rules! by_dtype {
    ($dtype:expr, $T:ident, $integer:expr, $half:expr, $float:expr) => {
        by_dtype!(@ $dtype, $T, U8 u8 $integer, I8 i8 $integer, I16 i16 $integer, I32 i32 $integer, I64 i64 $integer,
            F16 f16 $half, BF16 bf16 $half, F32 f32 $float, F64 f64 $float)
    };
    (@ $dtype:expr, $T:ident, $($variant:ident $type:ident $body:expr),*) => {
        match $dtype {
            $(DType::$variant => { type $T = $type; $body })*
            _ => unreachable!(),
        }
    };
}

#[allow(clippy::unnecessary_cast, reason = "the casts serve every dtype")]
impl Array {
    /// Lays out the modes that move the operand, in a random order and with random gaps unless `plain`.
    pub fn new(
        random: &mut Random,
        dtype: DType,
        extents: &[usize],
        moves: &[bool],
        plain: bool,
    ) -> (Self, Vec<isize>) {
        let mut order: Vec<usize> = (0..extents.len()).filter(|&i| moves[i]).collect();
        if random.below(2) == 0 {
            (1..order.len()).for_each(|i| order.swap(i, random.below(i + 1)));
        }
        let (mut strides, mut span, mut origin) = (vec![0; extents.len()], 1, 0);
        for i in order {
            span += if plain { 0 } else { random.pick(&[0, 0, 0, 1, 3]) };
            strides[i] = span;
            if !plain && random.below(6) == 0 {
                (strides[i], origin) = (-span, origin + span * (extents[i] as isize - 1));
            }
            span *= extents[i] as isize;
        }
        // All ones is a NaN in every float type.
        let words = vec![u64::MAX; (span as usize * dtype.bytes()).div_ceil(8) + 1];
        (Self { dtype, words, origin, shift: random.below(2) * dtype.facts().alignment }, strides)
    }

    pub fn pointer(&mut self, offset: isize) -> *mut u8 {
        let byte = self.shift + (self.origin + offset) as usize * self.dtype.bytes();
        assert!(byte < 8 * self.words.len());
        self.words.as_mut_ptr().cast::<u8>().wrapping_add(byte)
    }

    pub fn get(&mut self, offset: isize) -> Complex<f64> {
        let at = self.pointer(offset);
        let imaginary = self.dtype.is_complex().then(|| self.read(at.wrapping_add(self.dtype.real().bytes())));
        Complex::new(self.read(at), imaginary.unwrap_or(0.0))
    }

    /// A real dtype keeps the real part.
    pub fn set(&mut self, offset: isize, x: Complex<f64>) {
        let at = self.pointer(offset);
        self.write(at, x.re);
        if self.dtype.is_complex() {
            self.write(at.wrapping_add(self.dtype.real().bytes()), x.im);
        }
    }

    fn read(&self, at: *mut u8) -> f64 {
        // SAFETY: `pointer` checked the offset.
        unsafe {
            by_dtype!(self.dtype.real(), T, *at.cast::<T>() as f64, (*at.cast::<T>()).to_f64(), *at.cast::<T>() as f64)
        }
    }

    /// Integers wrap. A zero is stored as +0, since its sign depends on the order of a sum.
    fn write(&self, at: *mut u8, x: f64) {
        let x = x + 0.0;
        // SAFETY: `pointer` checked the offset.
        unsafe {
            by_dtype!(
                self.dtype.real(),
                T,
                *at.cast() = x as i64 as T,
                *at.cast() = T::from_f32(x as f32),
                *at.cast() = x as T
            )
        }
    }
}
