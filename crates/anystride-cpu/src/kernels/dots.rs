//! The kernel for dot products, with vectors along k.

use std::marker::PhantomData;

use super::accumulator::{Accumulator, Prefix, load};
use super::ahead::{L2, prefetch};
use super::complex::Signs;
use super::convert::Stored;
use super::isa::{Isa, Kernel};
use super::tiles::{Walk, row, rows};
use crate::tuning::LINE;

/// A run of `count` tiles of one shape: `sums[i][j] += a[i] · b[j]`.
///
/// Each row of `a` and of `b` is `depth` adjacent elements, and those of `sums` are adjacent too. `b` holds the kernel's
/// stored type, in whole vectors if that is not the accumulator's. `sums` shares no memory with the others.
pub struct Dots {
    pub count: usize,
    pub depth: usize,
    pub a: Walk,
    pub b: Walk,
    pub sums: Walk,
    pub signs: Signs,
    /// How many tiles ahead it asks for the rows that change from tile to tile, or 0.
    pub ahead: usize,
}

/// The kernel for `ROWS` rows of `a` and `COLUMNS` rows of `b`, with `CHAINS` vectors of partial sums for each pair.
pub struct Dot<T, B, const ROWS: usize, const COLUMNS: usize, const CHAINS: usize>(PhantomData<(T, B)>);

impl<T: Accumulator, B: Stored<T>, const ROWS: usize, const COLUMNS: usize, const CHAINS: usize>
    Dot<T, B, ROWS, COLUMNS, CHAINS>
{
    /// Adds the products of one vector of each row, or of its prefix, `offset` bytes along.
    ///
    /// # Safety
    ///
    /// That vector or prefix lies within each row.
    #[inline(always)]
    unsafe fn step<I: Isa>(
        isa: I,
        (a, b): (&[*mut u8; ROWS], &[*mut u8; COLUMNS]),
        offset: usize,
        prefix: Option<Prefix<I>>,
        sums: &mut [[T::Parts<I>; COLUMNS]; ROWS],
    ) {
        // SAFETY: by the contract.
        unsafe {
            let mut ys = [T::ZERO.splat(isa); COLUMNS];
            for c in 0..COLUMNS {
                ys[c] = B::load(isa, b[c].cast::<B>().add(offset / size_of::<T>()), prefix);
            }
            for r in 0..ROWS {
                let x = T::split(isa, load(a[r].add(offset), prefix));
                for c in 0..COLUMNS {
                    sums[r][c] = T::mul_add(isa, x, ys[c], sums[r][c]);
                }
            }
        }
    }
}

impl<T: Accumulator, B: Stored<T>, const ROWS: usize, const COLUMNS: usize, const CHAINS: usize> Kernel
    for Dot<T, B, ROWS, COLUMNS, CHAINS>
{
    type Arguments = Dots;

    #[inline(always)]
    unsafe fn run<I: Isa>(isa: I, dots: &Dots) {
        let (vector, bytes) = (size_of::<T::Vector<I>>(), dots.depth * size_of::<T>());
        let (rest, signs) = (Prefix::new(isa, bytes % vector), dots.signs);
        let [later_a, later_b] =
            [dots.a.next.wrapping_mul(dots.ahead as isize), dots.b.next.wrapping_mul(dots.ahead as isize)];
        for tile in 0..dots.count as isize {
            let (a, b) = (rows::<ROWS>(&dots.a, tile), rows::<COLUMNS>(&dots.b, tile));
            let mut chains = [[[T::ZERO.spread(isa); COLUMNS]; ROWS]; CHAINS];
            let mut offset = 0;
            // SAFETY: every access is within a row, which the contract of `Dots` makes valid.
            unsafe {
                while offset + CHAINS * vector <= bytes {
                    if later_b != 0 {
                        for line in 0..(CHAINS * vector).div_ceil(LINE) {
                            let line = offset + line * LINE;
                            for c in 0..COLUMNS {
                                prefetch::<L2>(
                                    b[c].wrapping_offset(later_b).wrapping_add(line * size_of::<B>() / size_of::<T>()),
                                );
                            }
                            if ROWS * COLUMNS == 1 && later_a != 0 {
                                prefetch::<L2>(a[0].wrapping_offset(later_a).wrapping_add(line));
                            }
                        }
                    }
                    for chain in 0..CHAINS {
                        Self::step(isa, (&a, &b), offset + chain * vector, None, &mut chains[chain]);
                    }
                    offset += CHAINS * vector;
                }
                while const { CHAINS > 1 } && offset + vector <= bytes {
                    Self::step(isa, (&a, &b), offset, None, &mut chains[0]);
                    offset += vector;
                }
                if offset < bytes {
                    Self::step(isa, (&a, &b), offset, Some(rest), &mut chains[CHAINS - 1]);
                }
                for r in 0..ROWS {
                    for c in 0..COLUMNS {
                        let mut sum = T::join(isa, chains[0][r][c], signs);
                        for chain in 1..CHAINS {
                            sum = T::add(isa, sum, T::join(isa, chains[chain][r][c], signs));
                        }
                        let to = row(&dots.sums, tile, r).cast::<T>().add(c);
                        *to = (*to).plus(T::total(isa, sum));
                    }
                }
            }
        }
    }
}
