//! Modes: the loops of an operation.

use smallvec::SmallVec;

use crate::{Mode, Operand};

/// A list of modes, fastest first.
pub type Modes = SmallVec<[Mode; 3]>;

impl Mode {
    /// A loop of one step, which stands in for a group that has no modes.
    pub const UNIT: Self = Self::new(1, []);

    /// One operand's stride.
    #[inline]
    pub const fn stride(&self, operand: Operand) -> isize {
        self.strides()[operand as usize]
    }

    /// The same mode with another stride for one operand.
    #[inline]
    #[must_use]
    pub const fn with(&self, operand: Operand, stride: isize) -> Self {
        let mut strides = self.strides();
        strides[operand as usize] = stride;
        Self::new(self.extent, strides)
    }

    /// Whether one step of `next` equals a whole run of this mode, in every operand.
    #[inline]
    pub fn continues_into(&self, next: &Self) -> bool {
        let run = |stride: isize| stride.checked_mul(self.extent as isize);
        self.strides().into_iter().zip(next.strides()).all(|(stride, step)| run(stride) == Some(step))
    }
}

/// The number of steps that nested modes take: 1 for no modes.
#[inline]
pub fn count(modes: &[Mode]) -> usize {
    modes.iter().map(|mode| mode.extent).product()
}

/// Joins each mode with the next where it continues into it. The result visits the same offsets in the same order.
pub fn merge(modes: &mut Modes) {
    modes.dedup_by(|next, mode| {
        let joins = mode.continues_into(next);
        if joins {
            mode.extent *= next.extent;
        }
        joins
    });
}
