//! The packed plan's inputs as twins: bf16 terms two by two, in the place of one f32.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anystride_core::{DType, Modes, Operand, Result, count};

use super::buffer::{Buffer, Buffers};
use super::job::{Job, Region};
use super::side::Side;
use crate::kernels::{Matrix, Scan, Stores, TwinKernels};
use crate::tuning::{CROWDED_STRIDE, SCAN_BLOCK};

/// Both inputs as they are stored, with k along their rows.
pub struct Twins {
    pub kernels: &'static TwinKernels,
    pub a: Side,
    pub b: Side,
}

impl Twins {
    /// The inputs, unless one holds a number so small that the instruction might flush a sum. The whole of both is
    /// read first, so that the choice, and with it the bits, do not depend on how tasks are cut.
    pub fn of(job: &Job) -> Result<Option<Self>> {
        let Some(kernels) = job.machine.twins else { return Ok(None) };
        if has_tiny_numbers(job, kernels, Operand::A)? || has_tiny_numbers(job, kernels, Operand::B)? {
            return Ok(None);
        }
        let side = |operand, rows| Side::new(job, operand, DType::BF16, rows, &job.nest.k);
        Ok(Some(Self { kernels, a: side(Operand::A, &job.nest.m), b: side(Operand::B, &job.nest.n) }))
    }
}

/// A block as a matrix of twins, where it lies or else in `buffer`. The last of an odd number of terms is paired with 0.
///
/// # Safety
///
/// The block is the calling task's (job invariant 2).
pub unsafe fn fetch(side: &Side, block: &Region, buffer: &mut Buffer) -> Matrix {
    let (rows, terms) = (block.rows.len(), block.columns.len());
    if let Some(matrix @ Matrix { at, row, .. }) = side.adjacent(block)
        && terms.is_multiple_of(2)
        && (at.addr() | row.unsigned_abs()).is_multiple_of(size_of::<f32>())
        && !row.unsigned_abs().is_multiple_of(CROWDED_STRIDE)
    {
        return Matrix { column: size_of::<f32>() as isize, ..matrix };
    }
    let twins = buffer.matrix(rows, terms.div_ceil(2), size_of::<f32>());
    let singles = Matrix { column: twins.column / 2, ..twins };
    buffer.holds = None;
    // SAFETY: by the contract, and the buffer has an even number of terms in each row.
    unsafe {
        side.copy(block, singles, Stores::Cached);
        if terms % 2 == 1 {
            (0..rows).for_each(|row| singles.from(row, terms).at.cast::<u16>().write(0));
        }
    }
    twins
}

fn has_tiny_numbers(job: &Job, kernels: &TwinKernels, operand: Operand) -> Result<bool> {
    let mut modes: Modes = job.nest.modes().filter(|mode| mode.stride(operand) != 0).copied().collect();
    modes.sort_unstable_by_key(|mode| mode.stride(operand).unsigned_abs());
    // All its elements as one row, in the order of memory.
    let (side, elements) = (Side::new(job, operand, DType::BF16, &[], &modes), count(&modes));
    // A rehearsal reads nothing, so it takes the answer that needs more scratch.
    let (any, bytes) = (AtomicBool::new(job.threads.rehearse), Buffer::bytes(1, SCAN_BLOCK, size_of::<u16>()));
    job.spread(elements.div_ceil(SCAN_BLOCK), Buffers { a: bytes, ..Buffers::default() }, |tasks, mut buffers| {
        let mut found = false;
        for start in tasks.map(|task| task * SCAN_BLOCK) {
            let block =
                Region { base: Default::default(), rows: 0..1, columns: start..elements.min(start + SCAN_BLOCK) };
            // SAFETY: the block is of an input (job invariant 1), which no task writes.
            unsafe {
                let row = side.fetch(Side::dense, &block, &mut buffers.a);
                let values = std::ptr::slice_from_raw_parts(row.at.cast(), block.columns.len());
                (kernels.scan)(&Scan { values, found: &raw mut found });
            }
        }
        any.fetch_or(found, Relaxed);
    })?;
    Ok(any.into_inner())
}
