//! How kernels read an operand in chunks: the planners' side of `chunk.cuh`.

use anystride_core::{Mode, Operand};

use super::Task;
use crate::arguments::{Divisor, Field, fields};
use crate::gpu::VECTOR;

/// The `Access` of `chunk.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Absent,
    Same,
    Aligned,
    Shifted,
    Strided,
}

/// A mode, cut into chunks.
#[derive(Clone, Copy)]
pub struct Chunks<'a> {
    pub task: &'a Task,
    /// The mode that is cut.
    pub along: Mode,
    /// All the other modes.
    pub others: &'a [Mode],
    /// The steps in a chunk.
    pub length: usize,
    /// The operand, of stride 1, at whose aligned vectors the cuts fall. With none, they count from the first step.
    pub anchor: Option<Operand>,
}

impl Chunks<'_> {
    /// The most chunks that one run of the mode takes.
    pub fn count(&self) -> usize {
        let head = if self.in_step(self.anchor, None) { 0 } else { self.length - 1 };
        (self.along.extent + head).div_ceil(self.length)
    }

    /// The fastest way to read an operand.
    pub fn access(&self, operand: Operand) -> Access {
        match self.along.stride(operand) {
            _ if self.task.width(operand) == 0 => Access::Absent,
            _ if self.length == 1 => Access::Same,
            0 => Access::Same,
            _ if self.task.straddles(operand) => Access::Strided,
            1 if self.in_step(Some(operand), self.anchor) => Access::Aligned,
            1 => Access::Shifted,
            _ => Access::Strided,
        }
    }

    /// Whether two operands' runs always start equally far into one of `x`'s vectors. `None` always starts at 0.
    fn in_step(&self, x: Option<Operand>, y: Option<Operand>) -> bool {
        let start = |operand| (usize::from(self.task.address(operand).residue) / self.task.width(operand)) as isize;
        let vector = x.map_or(1, |x| self.length.min(VECTOR / self.task.width(x))) as isize;
        let agree = |of: &dyn Fn(Operand) -> isize| (x.map_or(0, of) - y.map_or(0, of)) % vector == 0;
        agree(&start) && self.others.iter().all(|mode| agree(&|operand| mode.stride(operand)))
    }
}

/// The `Chunks` of `chunk.cuh`, for a mode whose runs take this many.
pub fn fields(mode: Mode, chunks: usize) -> impl Field {
    fields! { chunks: Divisor(chunks), extent: mode.extent, strides: mode.strides() }
}
