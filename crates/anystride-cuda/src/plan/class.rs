//! Classes of tasks that differ only slightly in their extents, and so share one choice.
//!
//! The choice is made for the class's representative, not for the first member that is met, so that the bits of a
//! result do not depend on the calls before it.

use anystride_core::{Mode, Operand};
use smallvec::SmallVec;

use super::Task;
use crate::tuning;

impl Task {
    /// The largest task of this one's class. Its extents need as many tiles and are as divisible, and its operands are
    /// dense along the same modes. A task whose gaps are too small to grow into is its own.
    pub fn representative(&self) -> Self {
        self.grown().unwrap_or_else(|| self.clone())
    }

    fn grown(&self) -> Option<Self> {
        // Beyond this, a count of elements might overflow as it grows.
        let mut task = (self.multiply_adds() < 1e15 && self.problem.extra.is_none()).then(|| self.clone())?;
        let problem = &mut task.problem;
        // How a tile can interleave several modes of m or n depends on the exact divisors of the first.
        let exact = [&problem.m, &problem.n].map(|role| role.first().filter(|_| role.len() > 1).copied());
        let roles = [&mut problem.batch, &mut problem.m, &mut problem.n, &mut problem.k];
        let mut modes: SmallVec<[(Mode, &mut Mode); 6]> = roles.into_iter().flatten().map(|new| (*new, new)).collect();
        for (old, new) in modes.iter_mut().filter(|(old, _)| !exact.contains(&Some(*old))) {
            new.extent = largest_like(old.extent);
        }
        for operand in Operand::ALL {
            let step = |mode: &Mode| mode.stride(operand).unsigned_abs();
            modes.sort_unstable_by_key(|(old, _)| step(old));
            // A whole run of the last mode, before and after it grew.
            let (mut run, mut grown_run) = (0, 0);
            for (old, new) in modes.iter_mut().filter(|(old, _)| step(old) > 0) {
                if step(old) == run {
                    **new = new.with(operand, grown_run as isize * old.stride(operand).signum());
                } else if (run..=grown_run).contains(&step(old)) {
                    return None;
                }
                (run, grown_run) = (step(old) * old.extent, step(new).checked_mul(new.extent)?);
            }
        }
        drop(modes);
        Some(task)
    }
}

/// The largest extent up to the next multiple of the class's width that is divisible by the same vectors.
fn largest_like(extent: usize) -> usize {
    let (width, divisor) = (tuning::class_width(extent), 1 << extent.trailing_zeros());
    extent.next_multiple_of(width) - if divisor < width.min(16) { divisor } else { 0 }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use anystride_core::DType;

    use super::*;
    use crate::plan::tests::product;

    #[test]
    fn an_extent_grows_within_its_tiles_and_keeps_its_divisors() {
        for extent in 1..20_000 {
            let grown = largest_like(extent);
            assert!(grown >= extent && largest_like(grown) == grown, "{extent} becomes {grown}");
            assert_eq!((grown | 16).trailing_zeros().min(3), (extent | 16).trailing_zeros().min(3));
            assert!(extent > 64 && grown.div_ceil(64) == extent.div_ceil(64) || grown == extent);
        }
    }

    #[test]
    fn a_growing_length_has_few_classes_whether_its_operand_is_dense_or_a_slice() {
        for pitch in [|length| length, |_| 4096] {
            let task = |length| product(DType::BF16, [128, 4, length], [pitch(length), 1], [4, 1]);
            let classes: HashSet<_> = (1025..=2048).map(|length| task(length).representative()).collect();
            assert_eq!(classes.len(), 80);
            assert!(classes.contains(&task(1086)) && !classes.contains(&task(1082)));
        }
    }

    #[test]
    fn a_row_does_not_grow_past_its_pitch() {
        let padded = product(DType::BF16, [128, 4, 1001], [1008, 1], [4, 1]);
        assert_eq!(padded.representative(), padded);
    }
}
