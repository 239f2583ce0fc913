//! The innermost loops, each written once and compiled for every dtype and instruction set.
//!
//! Strides here are in bytes. A kernel may be called only on a processor that has its instruction set, which holds for
//! every table that [`detect`] returns.

#![allow(clippy::needless_range_loop, reason = "counted loops over arrays of registers are sure to be unrolled")]

mod accumulator;
mod ahead;
mod bypass;
mod cast;
mod complex;
mod convert;
mod dots;
mod gelu;
mod isa;
mod movers;
mod pairs;
mod pointwise;
mod streams;
mod tiles;
mod tiny;
mod transfer;
mod transpose;
mod twins;

use anystride_core::{self as core, Complex, DType, OperandType, Storage};
use half::{bf16, f16};

pub use accumulator::Accumulator;
pub use ahead::{Ahead, Asks, ask_for};
pub use bypass::Stores;
pub use cast::{buffered, casts};
pub use complex::Signs;
pub use dots::Dots;
pub use isa::{detect, detect_twins};
pub use movers::Mover;
pub use pointwise::Pointwise;
pub use streams::Streams;
pub use tiles::{Tiles, Walk};
pub use tiny::{is_tiny, tiny};
pub use transfer::{Indexed, Transfer};
pub use transpose::SQUARE_BYTES;
pub use twins::{Scan, TwinKernels};

use crate::tuning::{DOT_COLUMNS, TILE_ROWS};
use convert::{Half, Stored};
use dots::Dot;
use isa::Isa;
use streams::Stream;

/// A compiled kernel. It is safe to call if its arguments meet the contract written on their type.
pub type Entry<A> = unsafe fn(&A);

/// Where a matrix lies.
#[derive(Clone, Copy)]
pub struct Matrix {
    /// The element of row 0 and column 0.
    pub at: *mut u8,
    /// The bytes from one row to the next.
    pub row: isize,
    /// The bytes from one column to the next.
    pub column: isize,
}

impl Matrix {
    /// Stands for an operand that is absent.
    pub const NONE: Self = Self { at: std::ptr::null_mut(), row: 0, column: 0 };

    /// Rows of adjacent elements of `size` bytes, which begin `pitch` elements apart.
    #[inline]
    pub fn dense(at: *mut u8, pitch: usize, size: usize) -> Self {
        Self { at, row: (pitch * size) as isize, column: size as isize }
    }

    /// The part that begins at this row and column.
    #[inline(always)]
    pub fn from(self, row: usize, column: usize) -> Self {
        Self { at: self.at.wrapping_offset(row as isize * self.row + column as isize * self.column), ..self }
    }

    /// Zeroes the first rows of a buffer.
    ///
    /// # Safety
    ///
    /// They are writable, with the gaps after them.
    #[inline]
    pub unsafe fn clear(self, rows: usize) {
        // SAFETY: by the contract.
        unsafe { self.at.write_bytes(0, rows * self.row as usize) }
    }

    /// The same elements, with rows for columns.
    #[inline(always)]
    pub fn transposed(self) -> Self {
        Self { at: self.at, row: self.column, column: self.row }
    }
}

/// The kernels of one instruction set.
pub struct Kernels {
    pub name: &'static str,
    /// The bytes in a vector register.
    pub vector: usize,
    /// The vectors in a row of the widest tile.
    pub tile_vectors: usize,
    /// By [`position`].
    arithmetic: [Arithmetic; 6],
    /// For f16 and bf16, where widening takes one instruction or two.
    halves: Option<[Streaming; 2]>,
    mover: fn(OperandType, DType) -> Mover,
    /// Copies half-precision floats without their signs.
    pub half_abs: Mover,
}

/// By height less one, then by width: up to one vector, under two, exactly two, and the widest.
///
/// Complex sums take two registers each, so all their tables are half as high.
pub type TileTable = &'static [[Entry<Tiles>; 4]];

/// The kernels that compute in one accumulator type.
pub struct Arithmetic {
    pub tiles: TileTable,
    pub streaming: Streaming,
    pub pointwise: Entry<Pointwise>,
}

/// The kernels that read `b` once, in one stored type.
pub struct Streaming {
    /// By height less one, then for one column and for [`DOT_COLUMNS`].
    pub dots: &'static [[Entry<Dots>; 2]],
    /// By height less one.
    pub streams: &'static [Entry<Streams>],
}

impl Kernels {
    /// `WIDEST` is the number of vectors in a tile's row that the registers hold. Copies go eight elements at a time,
    /// and gain nothing from wider vectors, so they may be those of a narrower set, `Copies`.
    const fn new<I: Isa, Copies: Isa, const WIDEST: usize>(name: &'static str) -> Self {
        Self {
            name,
            vector: size_of::<<f32 as Accumulator>::Vector<I>>(),
            tile_vectors: WIDEST,
            arithmetic: [
                Arithmetic::real::<I, i32, WIDEST>(),
                Arithmetic::real::<I, i64, WIDEST>(),
                Arithmetic::real::<I, f32, WIDEST>(),
                Arithmetic::real::<I, f64, WIDEST>(),
                Arithmetic::complex::<I, Complex<f32>, WIDEST>(),
                Arithmetic::complex::<I, Complex<f64>, WIDEST>(),
            ],
            halves: if I::AVX2 {
                Some([Streaming::real::<I, f32, Half<f16>>(), Streaming::real::<I, f32, Half<bf16>>()])
            } else {
                None
            },
            mover: Mover::between::<Copies>,
            half_abs: Mover::new::<Copies, u16, convert::Magnitude>(),
        }
    }

    /// The kernels that compute in `dtype`'s accumulator.
    #[inline]
    pub fn arithmetic(&self, dtype: DType) -> &Arithmetic {
        &self.arithmetic[position(dtype)]
    }

    /// The kernels that compute in `accumulator` and stream `dtype` as it is stored, if there are any.
    pub fn streaming(&self, dtype: DType, accumulator: DType) -> Option<&Streaming> {
        match dtype {
            DType::F16 => self.halves.as_ref().map(|[f16, _]| f16),
            DType::BF16 => self.halves.as_ref().map(|[_, bf16]| bf16),
            _ => (dtype == accumulator).then(|| &self.arithmetic(dtype).streaming),
        }
    }

    /// The kernels that copy `from` to `to`, under the terms of [`Mover::between`].
    #[inline]
    pub fn mover(&self, from: DType, to: DType) -> Mover {
        (self.mover)(OperandType { dtype: from, conjugated: false }, to)
    }

    /// The same, which may also conjugate.
    #[inline]
    pub fn reader(&self, from: OperandType, to: DType) -> Mover {
        (self.mover)(from, to)
    }
}

/// The place of a dtype's accumulator in a table of kernels.
#[inline]
fn position(dtype: DType) -> usize {
    match dtype.facts().accumulator {
        core::Accumulator::I32 => 0,
        core::Accumulator::I64 => 1,
        core::Accumulator::F32 => 2,
        core::Accumulator::F64 => 3,
        core::Accumulator::C64 => 4,
        core::Accumulator::C128 => 5,
    }
}

/// An array with an entry for each of these heights.
macro_rules! by_height {
    ($ROWS:ident in $($height:literal)* => $entry:expr) => { [$({ const $ROWS: usize = $height; $entry }),*] };
}

const fn widths<I: Isa, T: Accumulator, const ROWS: usize, const WIDEST: usize>() -> [Entry<Tiles>; 4] {
    use tiles::{RAGGED, Tile, WHOLE};
    [
        I::enter::<Tile<T, ROWS, 1, RAGGED>>,
        I::enter::<Tile<T, ROWS, 2, RAGGED>>,
        I::enter::<Tile<T, ROWS, 2, WHOLE>>,
        I::enter::<Tile<T, ROWS, WIDEST, WHOLE>>,
    ]
}

const fn real_tiles<I: Isa, T: Accumulator, const WIDEST: usize>() -> [[Entry<Tiles>; 4]; TILE_ROWS] {
    by_height!(ROWS in 1 2 3 4 5 6 => widths::<I, T, ROWS, WIDEST>())
}

impl Arithmetic {
    const fn real<I: Isa, T: Accumulator, const WIDEST: usize>() -> Self {
        Self {
            tiles: &const { real_tiles::<I, T, WIDEST>() },
            streaming: Streaming::real::<I, T, T>(),
            pointwise: I::enter::<pointwise::Evaluate<T>>,
        }
    }

    const fn complex<I: Isa, T: Accumulator, const WIDEST: usize>() -> Self {
        let dots = &const {
            [
                [I::enter::<Dot<T, T, 1, 1, 2>> as Entry<Dots>, I::enter::<Dot<T, T, 1, DOT_COLUMNS, 1>>],
                [I::enter::<Dot<T, T, 2, 1, 2>>, I::enter::<Dot<T, T, 2, DOT_COLUMNS, 1>>],
            ]
        };
        let streams = &const { by_height!(ROWS in 1 2 3 => I::enter::<Stream<T, T, ROWS>> as Entry<Streams>) };
        Self {
            tiles: &const { by_height!(ROWS in 1 2 3 => widths::<I, T, ROWS, WIDEST>()) },
            streaming: Streaming { dots, streams },
            pointwise: I::enter::<pointwise::Evaluate<T>>,
        }
    }
}

impl Streaming {
    const fn real<I: Isa, T: Accumulator, B: Stored<T>>() -> Self {
        Self {
            dots: &const {
                [
                    [I::enter::<Dot<T, B, 1, 1, 4>> as Entry<Dots>, I::enter::<Dot<T, B, 1, DOT_COLUMNS, 2>>],
                    [I::enter::<Dot<T, B, 2, 1, 2>>, I::enter::<Dot<T, B, 2, DOT_COLUMNS, 1>>],
                    [I::enter::<Dot<T, B, 3, 1, 2>>, I::enter::<Dot<T, B, 3, DOT_COLUMNS, 1>>],
                    [I::enter::<Dot<T, B, 4, 1, 2>>, I::enter::<Dot<T, B, 4, DOT_COLUMNS, 1>>],
                ]
            },
            streams: &const { by_height!(ROWS in 1 2 3 4 5 6 => I::enter::<Stream<T, B, ROWS>> as Entry<Streams>) },
        }
    }
}
