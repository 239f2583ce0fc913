//! The register micro-kernel: sums of outer products, with vectors along the output's rows.

use std::marker::PhantomData;

use anystride_core::Number;

use super::accumulator::{Accumulator, Prefix};
use super::ahead::{Ahead, Asks, ask_for};
use super::complex::Signs;
use super::isa::{Isa, Kernel};
use super::pairs::Pairs;
use super::twins;
use crate::tuning::PAIRS_FROM_DEPTH;

/// One operand's part in a run of tiles.
#[derive(Clone, Copy)]
pub struct Walk {
    /// The first tile's first element, or null if the operand is absent.
    pub at: *mut u8,
    /// The bytes from one row to the next.
    pub row: isize,
    /// The bytes from one tile to the next.
    pub next: isize,
}

/// A run of `count` tiles of one shape: `out = alpha * (a b + earlier) + beta * addend`.
///
/// A tile of `a` is height × `depth`, of `b` `depth` × `width`, and of the others height × `width`. All hold the
/// accumulator's type. The elements of a row are adjacent, except in `a`, where they are `a_column` bytes apart. `out`
/// is exactly `earlier`, exactly `addend`, or apart from all the others. Nothing outside the tiles is touched.
///
/// Each element takes its terms in order, so its bits do not depend on the shape of its tile.
pub struct Tiles {
    pub count: usize,
    pub depth: usize,
    pub width: usize,
    pub a: Walk,
    pub a_column: isize,
    pub b: Walk,
    pub earlier: Walk,
    pub addend: Walk,
    pub out: Walk,
    pub alpha: Number,
    pub beta: Number,
    pub signs: Signs,
    /// Null, or valid and not used by anything else during the call.
    pub ahead: *mut Asks,
}

/// Whether the last vector of a row may be partly outside the tile.
pub const RAGGED: bool = true;
pub const WHOLE: bool = false;

/// The kernel for `ROWS` rows of `VECTORS` vectors, whose `EDGE` is [`RAGGED`] or [`WHOLE`].
pub struct Tile<T, const ROWS: usize, const VECTORS: usize, const EDGE: bool>(PhantomData<T>);

impl<T: Accumulator, const ROWS: usize, const VECTORS: usize, const EDGE: bool> Tile<T, ROWS, VECTORS, EDGE> {
    /// Whether it has a loop for [`Pairs`].
    const fn in_pairs<I: Isa>() -> bool {
        T::EXACT && I::AVX2 && !EDGE && ROWS > 3
    }

    /// Adds the outer product of one column of `a`, whose rows lie at these offsets, and one row of `b`.
    ///
    /// # Safety
    ///
    /// They are a column and a row of a tile.
    #[inline(always)]
    unsafe fn step<I: Isa>(
        isa: I,
        (a, a_rows): (*const u8, &[isize; ROWS]),
        b: *const u8,
        last: Prefix<I>,
        sums: &mut [[T::Parts<I>; VECTORS]; ROWS],
    ) {
        // SAFETY: by the contract.
        unsafe {
            let mut ys = [T::ZERO.splat(isa); VECTORS];
            for v in 0..VECTORS {
                ys[v] = Self::load(b, v, last);
            }
            for r in 0..ROWS {
                let x = a.offset(if r == 0 { 0 } else { a_rows[r] }).cast::<T>().read().spread(isa);
                for v in 0..VECTORS {
                    let sum = sums[r][v];
                    sums[r][v] =
                        if const { I::TWINS } { twins::mul_add(x, ys[v], sum) } else { T::mul_add(isa, x, ys[v], sum) };
                }
            }
        }
    }

    /// Reads one vector of the row that begins at `row`.
    ///
    /// # Safety
    ///
    /// It is a row of a tile.
    #[inline(always)]
    unsafe fn load<I: Isa>(row: *const u8, vector: usize, last: Prefix<I>) -> T::Vector<I> {
        // SAFETY: by the contract, since `last` covers the row's end.
        unsafe {
            let from = row.add(vector * size_of::<T::Vector<I>>());
            if EDGE && vector == VECTORS - 1 { last.load(from) } else { from.cast::<T::Vector<I>>().read_unaligned() }
        }
    }
}

impl<T: Accumulator, const ROWS: usize, const VECTORS: usize, const EDGE: bool> Kernel
    for Tile<T, ROWS, VECTORS, EDGE>
{
    type Arguments = Tiles;

    #[inline(always)]
    unsafe fn run<I: Isa>(isa: I, tiles: &Tiles) {
        let vector = size_of::<T::Vector<I>>();
        let last_bytes = if EDGE { tiles.width * size_of::<T>() - (VECTORS - 1) * vector } else { vector };
        let last = Prefix::new(isa, last_bytes);
        let (alpha, beta, signs) = (T::of(tiles.alpha), T::of(tiles.beta), tiles.signs);
        // If the compiler knew these to be multiples of one stride, it would chain the additions, each waiting for the last.
        let mut a_rows = [0; ROWS];
        for r in 1..ROWS {
            a_rows[r] = r as isize * tiles.a.row;
        }
        let a_rows = if ROWS > 3 { std::hint::black_box(a_rows) } else { a_rows };
        let dense = tiles.a_column == size_of::<T>() as isize;
        let shared = tiles.a.next == 0 && tiles.count > 1;
        let pairs = if const { Self::in_pairs::<I>() } && tiles.depth >= PAIRS_FROM_DEPTH && dense && shared {
            // SAFETY: these are the rows of every tile of `a`, by the contract of `Tiles`.
            Some(unsafe { Pairs::<T, ROWS>::new(tiles.a.at, a_rows, tiles.depth / 2) })
        } else {
            None
        };
        for tile in 0..tiles.count as isize {
            let (mut a, mut b) = (row(&tiles.a, tile, 0), row(&tiles.b, tile, 0));
            // SAFETY: by the contract of `Tiles`.
            if let Some(asks) = unsafe { tiles.ahead.as_mut() } {
                ask(asks, tiles, tile, [ROWS, VECTORS * vector]);
            }
            let mut products = [[T::ZERO.spread(isa); VECTORS]; ROWS];
            // SAFETY: every access is to an element of the tiles, which the contract of `Tiles` makes valid.
            unsafe {
                let mut left = tiles.depth;
                if const { Self::in_pairs::<I>() }
                    && let Some(pairs) = &pairs
                {
                    products = pairs.times(isa, b, tiles.b.row);
                    let done = (left - left % 2) as isize;
                    (a, b, left) = (a.offset(done * tiles.a_column), b.wrapping_offset(done * tiles.b.row), left % 2);
                }
                // Dense rows of `a` are the common case. Unrolled, the loop has few instructions but loads and products.
                if const { I::FUSED && !T::EXACT && !EDGE && ROWS * T::PARTS > 3 } && dense {
                    while left >= 4 {
                        for i in 0..4 {
                            Self::step(isa, (a.add(i * size_of::<T>()), &a_rows), b, last, &mut products);
                            b = b.wrapping_offset(tiles.b.row);
                        }
                        a = a.add(4 * size_of::<T>());
                        left -= 4;
                    }
                }
                for _ in 0..left {
                    Self::step(isa, (a, &a_rows), b, last, &mut products);
                    a = a.wrapping_offset(tiles.a_column);
                    b = b.wrapping_offset(tiles.b.row);
                }
                let mut sums = [[T::ZERO.splat(isa); VECTORS]; ROWS];
                for r in 0..ROWS {
                    for v in 0..VECTORS {
                        sums[r][v] = T::join(isa, products[r][v], signs);
                    }
                }
                if !tiles.earlier.at.is_null() {
                    for r in 0..ROWS {
                        for v in 0..VECTORS {
                            sums[r][v] = T::add(isa, sums[r][v], Self::load(row(&tiles.earlier, tile, r), v, last));
                        }
                    }
                }
                if alpha != T::ONE {
                    for r in 0..ROWS {
                        for v in 0..VECTORS {
                            sums[r][v] = alpha.scale(isa, sums[r][v]);
                        }
                    }
                }
                if !tiles.addend.at.is_null() {
                    for r in 0..ROWS {
                        for v in 0..VECTORS {
                            let addend = Self::load(row(&tiles.addend, tile, r), v, last);
                            sums[r][v] = T::add(isa, sums[r][v], beta.scale(isa, addend));
                        }
                    }
                }
                for r in 0..ROWS {
                    for v in 0..VECTORS {
                        let to = row(&tiles.out, tile, r).cast::<T::Vector<I>>().add(v);
                        if EDGE && v == VECTORS - 1 && last_bytes < vector {
                            last.store(to.cast(), sums[r][v]);
                        } else {
                            to.write_unaligned(sums[r][v]);
                        }
                    }
                }
            }
        }
    }
}

/// Asks for memory before a tile of `rows` of `bytes`. It is compiled once, since it runs beside the last tile's end.
#[inline(never)]
fn ask(Asks { walks, output }: &mut Asks, tiles: &Tiles, tile: isize, [rows, bytes]: [usize; 2]) {
    walks.iter_mut().for_each(Ahead::step);
    if !*output {
        return;
    }
    let old = if tiles.earlier.at.is_null() { &tiles.addend } else { &tiles.earlier };
    for walk in [&tiles.out, old].into_iter().take(if old.at.is_null() || old.at == tiles.out.at { 1 } else { 2 }) {
        (0..rows).for_each(|r| ask_for(row(walk, tile, r), bytes));
    }
}

/// Where the first rows of a tile begin.
#[inline(always)]
pub fn rows<const ROWS: usize>(walk: &Walk, tile: isize) -> [*mut u8; ROWS] {
    let mut rows = [walk.at; ROWS];
    for r in 0..ROWS {
        rows[r] = row(walk, tile, r);
    }
    rows
}

/// Where a row of a tile begins.
#[inline(always)]
pub fn row(walk: &Walk, tile: isize, row: usize) -> *mut u8 {
    walk.at.wrapping_offset(tile * walk.next + row as isize * walk.row)
}
