//! The skinny plan's kernel: a few long rows of `b` stream past sums that stay in the cache.

use std::marker::PhantomData;

use super::Matrix;
use super::accumulator::Accumulator;
use super::ahead::{L2, prefetch};
use super::complex::Signs;
use super::convert::Stored;
use super::isa::{Isa, Kernel};
use crate::tuning::{LINE, SKINNY_DEPTH};

/// `sums += a b`, where `a` has [`SKINNY_DEPTH`] columns, and the rows of `b` and `sums` are `pairs` pairs of vectors.
///
/// `b` holds the kernel's stored type and the others the accumulator's. `sums` shares no memory with them. The bits are
/// those that [`Tiles`](super::Tiles) gives, which would spend as long on starting each tile as on the tile.
pub struct Streams {
    pub pairs: usize,
    pub a: Matrix,
    pub b: Matrix,
    pub sums: Matrix,
    pub signs: Signs,
    /// Whether it asks for as many rows of `b` again, which follow these.
    pub asks_ahead: bool,
}

pub struct Stream<T, B, const ROWS: usize>(PhantomData<(T, B)>);

impl<T: Accumulator, B: Stored<T>, const ROWS: usize> Kernel for Stream<T, B, ROWS> {
    type Arguments = Streams;

    #[inline(always)]
    unsafe fn run<I: Isa>(isa: I, &Streams { pairs, a, b, sums, signs, asks_ahead }: &Streams) {
        let lanes = size_of::<T::Vector<I>>() / size_of::<T>();
        let bytes = 2 * lanes * size_of::<B>();
        // SAFETY: every access is to an element of the three matrices, which the contract of `Streams` makes valid.
        unsafe {
            let mut xs = [[T::ZERO; ROWS]; SKINNY_DEPTH];
            for term in 0..SKINNY_DEPTH {
                for r in 0..ROWS {
                    xs[term][r] = a.from(r, term).at.cast::<T>().read();
                }
            }
            for pair in 0..pairs {
                // Without this the compiler would keep a vector on the stack for each element of `a`.
                let xs = std::hint::black_box(&xs);
                if asks_ahead {
                    for term in SKINNY_DEPTH..2 * SKINNY_DEPTH {
                        for line in 0..bytes.div_ceil(LINE) {
                            prefetch::<L2>(b.from(term, 0).at.wrapping_add(pair * bytes + line * LINE));
                        }
                    }
                }
                let mut block = [[T::ZERO.spread(isa); 2]; ROWS];
                for term in 0..SKINNY_DEPTH {
                    let row = b.from(term, 0).at.cast::<B>().add(2 * pair * lanes);
                    let ys = [B::load(isa, row, None), B::load(isa, row.add(lanes), None)];
                    for r in 0..ROWS {
                        for v in 0..2 {
                            block[r][v] = T::mul_add(isa, xs[term][r].spread(isa), ys[v], block[r][v]);
                        }
                    }
                }
                for r in 0..ROWS {
                    for v in 0..2 {
                        let sum = sums.from(r, 0).at.cast::<T::Vector<I>>().add(2 * pair + v);
                        sum.write_unaligned(T::add(isa, T::join(isa, block[r][v], signs), sum.read_unaligned()));
                    }
                }
            }
        }
    }
}
