//! A packed block of `b`.

use anystride_core::DType;

use super::buffer::Buffer;
use super::job::{Job, Region, blocks};
use super::side::Side;
use super::twins;
use crate::kernels::{Matrix, Stores, Transfer, ask_for};
use crate::tuning::{LINE, ROWS_AHEAD};

/// Panels of `width` columns, each dense, `step` bytes apart.
#[derive(Clone, Copy)]
pub struct Panels {
    pub width: usize,
    pub size: usize,
    pub step: usize,
}

impl Panels {
    pub fn bytes(&self, columns: usize) -> usize {
        columns.div_ceil(self.width) * self.step
    }

    /// # Safety
    ///
    /// The block is the calling task's and no deeper than the panels, and `at` has [`Self::bytes`] for its columns.
    pub unsafe fn pack(&self, b: &Side, block: &Region, at: *mut u8) {
        let first = Matrix::dense(at, self.width, self.size);
        let mut done = 0;
        // SAFETY: by the contract, since each copy is of a piece of the block to its place in the panels.
        unsafe {
            // Where rows are the near way through memory, each is dealt out to all the panels at once.
            if let Some(from) = b.view(block)
                && from.column.unsigned_abs() < from.row.unsigned_abs()
                && block.columns.len() >= 2 * self.width
            {
                done = block.columns.len() / self.width;
                let bytes = block.columns.len() * from.column.unsigned_abs();
                for row in 0..block.rows.len() {
                    // The processor would not foresee the next row's start.
                    if (1..=LINE as isize).contains(&from.column) {
                        ask_for(from.from(row + ROWS_AHEAD as usize, 0).at, bytes);
                    }
                    let from = Matrix { row: self.width as isize * from.column, ..from.from(row, 0) };
                    let to = Matrix { row: self.step as isize, ..first.from(row, 0) };
                    (b.mover.transfer)(&Transfer::new(done, self.width, from, to));
                }
            }
            for (panel, columns) in blocks(block.columns.clone(), self.width).enumerate().skip(done) {
                b.copy(
                    &block.with(&block.rows, &columns),
                    Matrix { at: at.add(panel * self.step), ..first },
                    Stores::Cached,
                );
            }
        }
    }

    /// The same in twins, from `b` transposed.
    ///
    /// # Safety
    ///
    /// As for [`Self::pack`].
    pub unsafe fn pack_twins(&self, job: &Job, b: &Side, block: &Region, through: &mut Buffer, at: *mut u8) {
        let transfer = job.machine.kernels.mover(DType::F32, DType::F32).transfer;
        for (panel, columns) in blocks(block.columns.clone(), self.width).enumerate() {
            // SAFETY: by the contract, since each copy is of a piece of the block to its place in the panels.
            unsafe {
                let from = twins::fetch(b, &block.with(&columns, &block.rows), through).transposed();
                let to = Matrix::dense(at.add(panel * self.step), self.width, self.size);
                transfer(&Transfer::new(block.rows.len().div_ceil(2), columns.len(), from, to));
            }
        }
    }
}
