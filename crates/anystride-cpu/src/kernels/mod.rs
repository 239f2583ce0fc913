//! The innermost loops, each written once and compiled for every dtype and instruction set.
//!
//! Strides here are in bytes. A kernel may be called only on a processor that has its instruction set, which holds for
//! every table that [`detect`] returns.

#![allow(clippy::needless_range_loop, reason = "counted loops over arrays of registers are sure to be unrolled")]

mod accumulator;
mod ahead;
mod bypass;
mod convert;
mod dots;
mod gelu;
mod isa;
mod pairs;
mod pointwise;
mod streams;
mod tiles;
mod tiny;
mod transfer;
mod transpose;
mod twins;

use anystride_core::{self as core, DType, Storage, Variant};
use half::{bf16, f16};

pub use accumulator::Accumulator;
pub use ahead::Ahead;
pub use bypass::Stores;
pub use convert::cast;
pub use dots::Dots;
pub use isa::{detect, detect_twins};
pub use pointwise::Pointwise;
pub use streams::Streams;
pub use tiles::{Tiles, Walk};
pub use tiny::{is_tiny, tiny};
pub use transfer::{Indexed, Transfer};
pub use transpose::SQUARE_BYTES;
pub use twins::{Scan, TwinKernels};

use crate::tuning::{DOT_COLUMNS, DOT_ROWS, TILE_ROWS};
use convert::{Convert, Half, Stored};
use isa::Isa;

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
    arithmetic: [Arithmetic; 4],
    /// For f16 and bf16, where widening takes one instruction or two.
    halves: Option<[Streaming; 2]>,
    movers: fn(Variant) -> Movers,
    /// Copies half-precision floats without their signs.
    pub half_abs: Mover,
}

/// By height less one, then by width: up to one vector, under two, exactly two, and the widest.
pub type TileTable = [[Entry<Tiles>; 4]; TILE_ROWS];

/// The kernels that compute in one accumulator type.
pub struct Arithmetic {
    pub tiles: TileTable,
    pub streaming: Streaming,
    pub pointwise: Entry<Pointwise>,
}

/// The kernels that read `b` once, in one stored type.
pub struct Streaming {
    /// By height less one, then for one column and for [`DOT_COLUMNS`].
    pub dots: [[Entry<Dots>; 2]; DOT_ROWS],
    /// By height less one.
    pub streams: [Entry<Streams>; TILE_ROWS],
}

/// The kernels that copy from one dtype to another.
#[derive(Clone, Copy)]
pub struct Mover {
    pub transfer: Entry<Transfer>,
    pub indexed: Entry<Indexed>,
}

impl Kernels {
    /// `WIDEST` is the number of vectors in a tile's row that the registers hold.
    const fn new<I: Isa, const WIDEST: usize>(name: &'static str) -> Self {
        Self {
            name,
            vector: size_of::<<f32 as Accumulator>::Vector<I>>(),
            tile_vectors: WIDEST,
            arithmetic: [
                Arithmetic::new::<I, i32, WIDEST>(),
                Arithmetic::new::<I, i64, WIDEST>(),
                Arithmetic::new::<I, f32, WIDEST>(),
                Arithmetic::new::<I, f64, WIDEST>(),
            ],
            halves: if I::AVX2 {
                Some([Streaming::new::<I, f32, Half<f16>>(), Streaming::new::<I, f32, Half<bf16>>()])
            } else {
                None
            },
            movers: Movers::of::<I>,
            half_abs: Mover::new::<I, u16, convert::Magnitude>(),
        }
    }

    /// The kernels that compute in `dtype`'s accumulator.
    #[inline]
    pub fn arithmetic(&self, dtype: DType) -> &Arithmetic {
        &self.arithmetic[position(dtype)]
    }

    /// The kernels that stream `dtype` as it is stored, if there are any.
    pub fn streaming(&self, dtype: DType) -> Option<&Streaming> {
        match dtype.facts().variant {
            Variant::I32 | Variant::I64 | Variant::F32 | Variant::F64 => Some(&self.arithmetic(dtype).streaming),
            Variant::F16 => self.halves.as_ref().map(|[f16, _]| f16),
            Variant::BF16 => self.halves.as_ref().map(|[_, bf16]| bf16),
            Variant::U8
            | Variant::I8
            | Variant::I16
            | Variant::Complex64
            | Variant::Complex128
            | Variant::Bool
            | Variant::U16
            | Variant::U32
            | Variant::U64
            | Variant::F8E4M3
            | Variant::F8E5M2 => None,
        }
    }

    /// The kernels that copy `from` to `to`. The two are the same, or one is the other's accumulator.
    #[inline]
    pub fn mover(&self, from: DType, to: DType) -> Mover {
        let movers = |dtype: DType| (self.movers)(dtype.facts().variant);
        match () {
            () if from == to => movers(from).copy,
            () if to == from.accumulator() => movers(from).widen,
            () => movers(to).narrow,
        }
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
        core::Accumulator::C64 | core::Accumulator::C128 => unreachable!("`check_inputs` refuses it"),
    }
}

/// The kernels that copy a dtype as it is, to its accumulator, and from that.
struct Movers {
    copy: Mover,
    widen: Mover,
    narrow: Mover,
}

impl Movers {
    /// Dtypes of one size share the kernels that only move bits.
    fn of<I: Isa>(dtype: Variant) -> Self {
        let new = |copy, widen, narrow| Self { copy, widen, narrow };
        let (byte, short) = (Mover::new::<I, u8, u8>(), Mover::new::<I, i16, i16>());
        let (word, long) = (Mover::new::<I, i32, i32>(), Mover::new::<I, i64, i64>());
        match dtype {
            Variant::U8 => new(byte, Mover::new::<I, u8, i32>(), Mover::new::<I, i32, u8>()),
            Variant::I8 => new(byte, Mover::new::<I, i8, i32>(), Mover::new::<I, i32, u8>()),
            Variant::I16 => new(short, Mover::new::<I, i16, i32>(), Mover::new::<I, i32, i16>()),
            Variant::F16 => new(short, Mover::new::<I, f16, f32>(), Mover::new::<I, f32, f16>()),
            Variant::BF16 => new(short, Mover::new::<I, bf16, f32>(), Mover::new::<I, f32, bf16>()),
            Variant::I32 | Variant::F32 => new(word, word, word),
            Variant::I64 | Variant::F64 => new(long, long, long),
            Variant::Complex64
            | Variant::Complex128
            | Variant::Bool
            | Variant::U16
            | Variant::U32
            | Variant::U64
            | Variant::F8E4M3
            | Variant::F8E5M2 => unreachable!("`check_inputs` refuses it"),
        }
    }
}

/// An array with an entry for each height up to [`TILE_ROWS`].
macro_rules! by_height {
    ($ROWS:ident => $entry:expr) => { by_height!($ROWS => $entry; 1 2 3 4 5 6) };
    ($ROWS:ident => $entry:expr; $($height:literal)*) => { [$({ const $ROWS: usize = $height; $entry }),*] };
}

const fn tile_table<I: Isa, T: Accumulator, const WIDEST: usize>() -> TileTable {
    use tiles::{RAGGED, Tile, WHOLE};
    by_height!(ROWS => [
        I::enter::<Tile<T, ROWS, 1, RAGGED>>,
        I::enter::<Tile<T, ROWS, 2, RAGGED>>,
        I::enter::<Tile<T, ROWS, 2, WHOLE>>,
        I::enter::<Tile<T, ROWS, WIDEST, WHOLE>>,
    ])
}

impl Arithmetic {
    const fn new<I: Isa, T: Accumulator, const WIDEST: usize>() -> Self {
        Self {
            tiles: tile_table::<I, T, WIDEST>(),
            streaming: Streaming::new::<I, T, T>(),
            pointwise: I::enter::<pointwise::Evaluate<T>>,
        }
    }
}

impl Streaming {
    const fn new<I: Isa, T: Accumulator, B: Stored<T>>() -> Self {
        use dots::Dot;
        use streams::Stream;
        Self {
            dots: [
                [I::enter::<Dot<T, B, 1, 1, 4>>, I::enter::<Dot<T, B, 1, DOT_COLUMNS, 2>>],
                [I::enter::<Dot<T, B, 2, 1, 2>>, I::enter::<Dot<T, B, 2, DOT_COLUMNS, 1>>],
                [I::enter::<Dot<T, B, 3, 1, 2>>, I::enter::<Dot<T, B, 3, DOT_COLUMNS, 1>>],
                [I::enter::<Dot<T, B, 4, 1, 2>>, I::enter::<Dot<T, B, 4, DOT_COLUMNS, 1>>],
            ],
            streams: by_height!(ROWS => I::enter::<Stream<T, B, ROWS>>),
        }
    }
}

impl Mover {
    const fn new<I: Isa, From: Convert<To>, To: Copy>() -> Self {
        Self { transfer: I::enter::<transfer::Strided<From, To>>, indexed: I::enter::<transfer::Tabled<From, To>> }
    }
}
