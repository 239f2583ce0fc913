//! Many rows times a `b` that fits a few registers, with its extents compiled in.
//!
//! One such product is all overhead. So these kernels read the problem itself, and use the instructions that every
//! processor of the target has.

use anystride_core::{Complex, DType, Formula, Mode, Operand, Operands, Problem, count};

use super::accumulator::Accumulator;
use crate::tuning::TINY_SIDE;

/// Computes the problem's n and k for each step of the given mode, in place of its batch and m. Any strides will do.
///
/// The problem has no activation, and its operands hold the accumulator's type and keep their invariants.
pub type Tiny = unsafe fn(&Problem, &Mode, &Operands);

/// Whether there is a kernel for these columns and terms.
#[inline]
pub fn is_tiny(n: &[Mode], k: &[Mode]) -> bool {
    // No extent is under 2, so neither has more than two modes, as `Steps` needs.
    count(n) <= TINY_SIDE && (2..=TINY_SIDE).contains(&count(k))
}

/// The kernel for this many terms and columns, of which [`is_tiny`] holds.
#[inline]
pub fn tiny(dtype: DType, terms: usize, columns: usize) -> Tiny {
    const fn widths<T: Accumulator, const K: usize>() -> [Tiny; TINY_SIDE] {
        [product::<T, K, 1>, product::<T, K, 2>, product::<T, K, 3>, product::<T, K, 4>]
    }
    const fn depths<T: Accumulator>() -> [[Tiny; TINY_SIDE]; TINY_SIDE - 1] {
        [widths::<T, 2>(), widths::<T, 3>(), widths::<T, 4>()]
    }
    static KERNELS: [[[Tiny; TINY_SIDE]; TINY_SIDE - 1]; 6] = [
        depths::<i32>(),
        depths::<i64>(),
        depths::<f32>(),
        depths::<f64>(),
        depths::<Complex<f32>>(),
        depths::<Complex<f64>>(),
    ];
    KERNELS[super::position(dtype)][terms - 2][columns - 1]
}

/// The steps of n or k: from an even index to the next index, and to the next even one.
#[derive(Clone, Copy)]
struct Steps([Mode; 2]);

impl Steps {
    #[inline(always)]
    fn along(mode: &Mode) -> Self {
        Self([*mode, Mode::new(0, mode.strides().map(|stride| stride.wrapping_mul(2)))])
    }

    #[inline(always)]
    fn of(modes: &[Mode]) -> Self {
        if let [first, second] = modes {
            Self([*first, *second])
        } else {
            Self::along(modes.first().unwrap_or(&Mode::UNIT))
        }
    }

    #[inline(always)]
    fn offset(&self, index: usize, operand: Operand) -> isize {
        (index % 2) as isize * self.0[0].stride(operand) + (index / 2) as isize * self.0[1].stride(operand)
    }
}

/// The one mode of k, if the rows of every operand are dense.
#[inline(always)]
fn dense_terms(problem: &Problem) -> Option<&Mode> {
    let dense = |n: &Mode| n.b == 1 && n.out == 1 && (n.addend == 1 || problem.formula.addend().is_none());
    match (&problem.n[..], &problem.k[..]) {
        (n @ ([] | [_]), [k]) if k.a == 1 && n.iter().all(dense) => Some(k),
        _ => None,
    }
}

/// # Safety
///
/// As for [`Tiny`], with `K` terms and `N` columns.
unsafe fn product<T: Accumulator, const K: usize, const N: usize>(problem: &Problem, m: &Mode, operands: &Operands) {
    let formula = &problem.formula;
    // SAFETY: by the contract. Constant strides give a second copy, which uses vectors for real numbers.
    unsafe {
        if const { T::PARTS == 1 }
            && let Some(k) = dense_terms(problem)
        {
            let (n, k) = (Steps::along(&Mode::new(N, [0, 1, 1, 1])), Steps::along(&Mode { a: 1, ..*k }));
            rows::<T, K, N>(m, n, k, formula, operands);
        } else {
            rows::<T, K, N>(m, Steps::of(&problem.n), Steps::of(&problem.k), formula, operands);
        }
    }
}

/// # Safety
///
/// The operands keep their invariants for these modes.
#[inline(always)]
unsafe fn rows<T: Accumulator, const K: usize, const N: usize>(
    &m: &Mode,
    n: Steps,
    k: Steps,
    formula: &Formula,
    operands: &Operands,
) {
    let (alpha, beta, out) = (T::of(operands.alpha), T::of(operands.beta), operands.out.cast::<T>());
    let [a, b, addend] = [operands.a.cast::<T>(), operands.b.cast(), operands.addend.cast()];
    let has_addend = formula.addend().is_some();
    let [conj_a, conj_b, conj_addend] = conjugations(formula);
    // SAFETY: every offset is one that the modes reach (operand invariant 1).
    unsafe {
        let mut ys = [[T::ZERO; N]; K];
        for row in 0..m.extent as isize {
            if row == 0 || m.b != 0 {
                for term in 0..K {
                    for column in 0..N {
                        let at = row * m.b + k.offset(term, Operand::B) + n.offset(column, Operand::B);
                        ys[term][column] = (*b.offset(at)).conjugated_if(conj_b);
                    }
                }
            }
            let mut sums = [T::ZERO; N];
            for term in 0..K {
                let x = (*a.offset(row * m.a + k.offset(term, Operand::A))).conjugated_if(conj_a);
                for column in 0..N {
                    sums[column] = sums[column].plus(x.times(ys[term][column]));
                }
            }
            for column in 0..N {
                sums[column] = alpha.scales(sums[column]);
            }
            if has_addend {
                for column in 0..N {
                    let old = *addend.offset(row * m.addend + n.offset(column, Operand::Addend));
                    sums[column] = sums[column].plus(beta.scales(old.conjugated_if(conj_addend)));
                }
            }
            for column in 0..N {
                *out.offset(row * m.out + n.offset(column, Operand::Out)) = sums[column];
            }
        }
    }
}

#[inline(always)]
fn conjugations(formula: &Formula) -> [bool; 3] {
    [formula.is_conjugated(Operand::A), formula.is_conjugated(Operand::B), formula.is_conjugated(Operand::Addend)]
}
