//! One product whose `b` fits a few registers, with its extents compiled in.
//!
//! Such a call is all overhead. So these kernels read the problem itself, and use the instructions that every
//! processor of the target has.

use anystride_core::{DType, Mode, Operands, Problem};

use super::accumulator::Accumulator;
use crate::tuning::TINY_SIDE;

/// Computes a product with one k mode, at most one each of m and n, no batch and no activation, whose operands hold
/// the accumulator's type and keep their invariants. Any strides will do.
pub type Tiny = unsafe fn(&Problem, &Operands);

/// The kernel for this many terms, from 2, and columns, from 1. Neither exceeds [`TINY_SIDE`].
#[inline]
pub fn tiny(dtype: DType, terms: usize, columns: usize) -> Tiny {
    const fn widths<T: Accumulator, const K: usize>() -> [Tiny; TINY_SIDE] {
        [product::<T, K, 1>, product::<T, K, 2>, product::<T, K, 3>, product::<T, K, 4>]
    }
    const fn depths<T: Accumulator>() -> [[Tiny; TINY_SIDE]; TINY_SIDE - 1] {
        [widths::<T, 2>(), widths::<T, 3>(), widths::<T, 4>()]
    }
    static KERNELS: [[[Tiny; TINY_SIDE]; TINY_SIDE - 1]; 4] =
        [depths::<i32>(), depths::<i64>(), depths::<f32>(), depths::<f64>()];
    KERNELS[super::position(dtype)][terms - 2][columns - 1]
}

/// # Safety
///
/// As for [`Tiny`], with `K` terms and `N` columns.
unsafe fn product<T: Accumulator, const K: usize, const N: usize>(problem: &Problem, operands: &Operands) {
    let [m, n, k] = [&problem.m, &problem.n, &problem.k].map(|modes| modes.first().unwrap_or(&Mode::UNIT));
    let has_addend = problem.formula.addend().is_some();
    // SAFETY: by the contract. Constant strides give a second copy, which uses vectors.
    unsafe {
        if k.a == 1 && n.b == 1 && n.out == 1 && (n.addend == 1 || !has_addend) {
            rows::<T, K, N>(m, &Mode::new(N, [0, 1, 1, 1]), &Mode { a: 1, ..*k }, has_addend, operands);
        } else {
            rows::<T, K, N>(m, n, k, has_addend, operands);
        }
    }
}

/// # Safety
///
/// The operands keep their invariants for these modes.
#[inline(always)]
unsafe fn rows<T: Accumulator, const K: usize, const N: usize>(
    m: &Mode,
    n: &Mode,
    k: &Mode,
    has_addend: bool,
    operands: &Operands,
) {
    let (alpha, beta) = (T::of(operands.alpha), T::of(operands.beta));
    let [a, b, addend] = [operands.a, operands.b, operands.addend].map(<*const u8>::cast::<T>);
    // SAFETY: every offset is one that the modes reach (operand invariant 1).
    unsafe {
        let mut ys = [[T::ZERO; N]; K];
        for term in 0..K {
            for column in 0..N {
                ys[term][column] = *b.offset(term as isize * k.b + column as isize * n.b);
            }
        }
        for row in 0..m.extent as isize {
            let mut sums = [T::ZERO; N];
            for term in 0..K {
                let x = *a.offset(row * m.a + term as isize * k.a);
                for column in 0..N {
                    sums[column] = sums[column].plus(x.times(ys[term][column]));
                }
            }
            sums = sums.map(|sum| alpha.times(sum));
            if has_addend {
                for column in 0..N {
                    sums[column] =
                        sums[column].plus(beta.times(*addend.offset(row * m.addend + column as isize * n.addend)));
                }
            }
            for column in 0..N {
                *operands.out.cast::<T>().offset(row * m.out + column as isize * n.out) = sums[column];
            }
        }
    }
}
