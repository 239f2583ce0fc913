//! The normal form that back ends plan for.

use std::fmt;
use std::sync::Arc;

use crate::{DType, Extra, Formula, Mode, Modes, Operand, Storage, Triangle, count, merge};

/// The most terms that one floating accumulator may take in sequence, so that long sums do not stall.
pub const MOST_TERMS: usize = 1 << 20;

/// A call in normal form. It holds no pointer or scalar, so plans are cached by it.
///
/// 1. Every extent is at least 2, and any group may be empty.
/// 2. Modes of `batch`, `m` and `n` have a positive output stride, and each group is sorted by it.
/// 3. Modes of `k` move neither the output nor the addend. They are sorted by `a`'s stride, which is not negative.
/// 4. No mode continues into the next of its group.
/// 5. Only [`Value::Product`](crate::Value::Product) has modes outside `batch`.
/// 6. The element count and the span in bytes of each operand fit an `isize`, as does `count(k)`.
/// 7. If the formula [is square](Formula::is_square), `m[i]` and `n[i]` have one extent, and in a Gram product one
///    stride in their inputs, which they are sorted by. Invariants 2 and 4 then do not hold for them.
/// 8. The output is not conjugated.
///
/// Input and addend strides may be negative or zero, and inputs may overlap themselves. A back end may exchange the
/// inputs and reorder or regroup the modes to suit a kernel. That computes the same, and keeps invariants 1 and 5 to 8.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Problem {
    /// What is computed for each element of the output.
    pub formula: Formula,
    /// The modes that move the output and both inputs, or neither input.
    pub batch: Modes,
    /// The modes that move the output and `a`.
    pub m: Modes,
    /// The modes that move the output and `b`.
    pub n: Modes,
    /// The summed modes.
    pub k: Modes,
    /// Its groups, pointers or scales.
    pub extra: Option<Arc<Extra>>,
}

impl Problem {
    /// The number of steps in batch, m, n and k.
    #[inline]
    pub fn sizes(&self) -> [usize; 4] {
        [count(&self.batch), count(&self.m), count(&self.n), count(&self.k)]
    }

    /// The modes of all four groups.
    pub fn modes(&self) -> impl Iterator<Item = &Mode> {
        self.batch.iter().chain(&self.m).chain(&self.n).chain(&self.k)
    }

    /// The modes that move the output, as one sorted and merged list: the loops of a map.
    pub fn output_modes(&self) -> Modes {
        let mut modes: Modes = self.modes().filter(|mode| mode.out != 0).copied().collect();
        modes.sort_unstable_by_key(|mode| mode.out);
        merge(&mut modes);
        modes
    }

    /// An operand's dtype, or `None` if the formula does not use it.
    pub fn dtype(&self, operand: Operand) -> Option<DType> {
        self.formula.dtype(operand)
    }

    /// The bytes of an operand's element, or 0 if the formula does not use it.
    #[inline]
    pub fn width(&self, operand: Operand) -> usize {
        self.dtype(operand).map_or(0, Storage::bytes)
    }

    /// The number of elements that an operand's moving modes reach, counting overlaps each time.
    pub fn elements(&self, operand: Operand) -> usize {
        self.modes().filter(|mode| mode.stride(operand) != 0).map(|mode| mode.extent).product()
    }

    /// The least and the greatest offset of an operand's elements from its pointer.
    pub fn reach(&self, operand: Operand) -> (isize, isize) {
        self.modes().fold((0, 0), |(least, greatest), mode| {
            let last = mode.stride(operand) * (mode.extent as isize - 1);
            (least + last.min(0), greatest + last.max(0))
        })
    }

    /// The same product with `a` and `b` exchanged, and so m and n. The order of k stays. It must have no extra.
    #[must_use]
    pub fn swapped(&self) -> Self {
        let swap = |modes: &Modes| modes.iter().map(|mode| Mode { a: mode.b, b: mode.a, ..*mode }).collect();
        debug_assert!(self.extra.is_none());
        let mut formula = self.formula;
        formula.types.swap(Operand::A as usize, Operand::B as usize);
        formula.triangle = formula.triangle.map(Triangle::flipped);
        Self { formula, batch: swap(&self.batch), m: swap(&self.n), n: swap(&self.m), k: swap(&self.k), extra: None }
    }
}

impl fmt::Display for Problem {
    /// Prints, for instance, `f32 Product, m 4×2, n 3, k 5`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [a, b] = [Operand::A, Operand::B].map(|input| self.formula.types[input as usize]);
        write!(f, "{}", a.unwrap_or(self.formula.out().into()))?;
        if let Some(b) = b.filter(|&b| Some(b) != a) {
            write!(f, " × {b}")?;
        }
        write!(f, " {:?}", self.formula.value)?;
        for (name, modes) in [("batch", &self.batch), ("m", &self.m), ("n", &self.n), ("k", &self.k)] {
            for (position, mode) in modes.iter().enumerate() {
                if position == 0 { write!(f, ", {name} {}", mode.extent)? } else { write!(f, "×{}", mode.extent)? }
            }
        }
        self.extra.iter().try_for_each(|extra| write!(f, ", {extra}"))?;
        if self.formula.gram { f.write_str(", Gram") } else { Ok(()) }
    }
}
