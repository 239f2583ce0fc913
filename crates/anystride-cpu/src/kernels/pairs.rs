//! Integer tiles with half the multiplications, by Winograd's identity.
//!
//! `x₀y₀ + x₁y₁` is `(x₀ + y₁)(x₁ + y₀) - x₀x₁ - y₀y₁`, and each of the last two products serves a whole row or column.
//! In wrapping arithmetic that is exact, and x86 adds integer vectors several times as fast as it multiplies them.

use super::accumulator::Accumulator;
use super::complex::Signs;
use super::isa::Isa;

/// A strip of `a` with dense rows, taken two terms at a time.
pub struct Pairs<T, const ROWS: usize> {
    a: *const u8,
    rows: [isize; ROWS],
    count: usize,
    /// For each row, the sum of `x₀x₁`.
    surplus: [T; ROWS],
}

impl<T: Accumulator, const ROWS: usize> Pairs<T, ROWS> {
    /// # Safety
    ///
    /// The rows at these offsets from `a` have `2 * count` elements, which stay valid while this lives.
    #[inline(always)]
    pub unsafe fn new(a: *const u8, rows: [isize; ROWS], count: usize) -> Self {
        let mut surplus = [T::ZERO; ROWS];
        for (sum, row) in surplus.iter_mut().zip(rows) {
            // SAFETY: by the contract.
            for [x0, x1] in unsafe { std::slice::from_raw_parts(a.offset(row).cast::<[T; 2]>(), count) } {
                *sum = sum.plus(x0.times(*x1));
            }
        }
        Self { a, rows, count, surplus }
    }

    /// The strip times a panel of `b`.
    ///
    /// # Safety
    ///
    /// `b` has `2 * count` rows of `VECTORS` vectors, `pitch` bytes apart.
    #[inline(always)]
    pub unsafe fn times<I: Isa, const VECTORS: usize>(
        &self,
        isa: I,
        mut b: *const u8,
        pitch: isize,
    ) -> [[T::Parts<I>; VECTORS]; ROWS] {
        let mut surplus = [T::ZERO.spread(isa); VECTORS];
        let mut sums = [surplus; ROWS];
        for pair in 0..self.count {
            // SAFETY: by the contracts of this function and of `new`.
            unsafe {
                let [ys0, ys1] = [b.cast::<T::Vector<I>>(), b.offset(pitch).cast()];
                for v in 0..VECTORS {
                    let y0 = T::split(isa, ys0.add(v).read_unaligned());
                    surplus[v] = T::mul_add(isa, y0, ys1.add(v).read_unaligned(), surplus[v]);
                }
                for r in 0..ROWS {
                    let xs = self.a.cast::<T>().add(2 * pair).byte_offset(self.rows[r]);
                    for v in 0..VECTORS {
                        let left = T::add(isa, xs.read().splat(isa), ys1.add(v).read_unaligned());
                        let right = T::add(isa, xs.add(1).read().splat(isa), ys0.add(v).read_unaligned());
                        sums[r][v] = T::mul_add(isa, T::split(isa, left), right, sums[r][v]);
                    }
                }
            }
            b = b.wrapping_offset(2 * pitch);
        }
        for r in 0..ROWS {
            for v in 0..VECTORS {
                let surplus = T::add(isa, self.surplus[r].splat(isa), T::join(isa, surplus[v], Signs::PLAIN));
                sums[r][v] = T::mul_add(isa, T::MINUS_ONE.spread(isa), surplus, sums[r][v]);
            }
        }
        sums
    }
}
