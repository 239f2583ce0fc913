//! One operand as a matrix over two lists of modes, and copies of its blocks to and from dense buffers.

use anystride_core::{DType, Mode, Operand, OperandType, Storage, Value};

use super::axis::Axis;
use super::buffer::Buffer;
use super::job::{Job, Region, blocks};
use crate::kernels::{Ahead, Indexed, Matrix, Mover, Stores, Transfer};
use crate::threads::Address;
use crate::tuning::{SHORT_ROW, TABLE, TABLES_BELOW};

pub struct Side {
    operand: Operand,
    at: Address,
    /// The bytes of an element where it lies, and in a buffer.
    size: usize,
    buffered: usize,
    rows: Axis,
    columns: Axis,
    /// Whether its buffers hold its elements as they are stored.
    native: bool,
    pub mover: Mover,
}

impl Side {
    /// An operand whose buffers hold the accumulator's type.
    pub fn of(job: &Job, operand: Operand, rows: &[Mode], columns: &[Mode]) -> Self {
        Self::new(job, operand, job.accumulator, rows, columns)
    }

    /// An operand whose buffers hold the dtype `buffered`.
    pub fn new(job: &Job, operand: Operand, buffered: DType, rows: &[Mode], columns: &[Mode]) -> Self {
        let dtype = job.nest.dtype(operand).unwrap_or(buffered);
        let (kernels, conjugated) = (job.machine.kernels, job.nest.formula.is_conjugated(operand));
        // The factors of a product are conjugated by its signs, and all else as it is copied.
        let conjugated = conjugated && (operand == Operand::Addend || job.nest.formula.value != Value::Product);
        let mover = match operand {
            Operand::Out => kernels.mover(buffered, dtype),
            Operand::A | Operand::B | Operand::Addend => kernels.reader(OperandType { dtype, conjugated }, buffered),
        };
        Self {
            operand,
            at: job.pointers[operand as usize],
            size: dtype.bytes(),
            buffered: buffered.bytes(),
            rows: Axis::new(rows, operand, dtype.bytes()),
            columns: Axis::new(columns, operand, dtype.bytes()),
            native: dtype == buffered && !conjugated,
            mover,
        }
    }

    /// Makes every read a copy by these kernels.
    pub fn read_through(&mut self, mover: Mover) {
        (self.mover, self.native) = (mover, false);
    }

    /// A walk through a block's cache lines in at most `steps` steps.
    pub fn ahead(&self, region: &Region, steps: usize) -> Ahead {
        self.view(region).map_or(Ahead::NONE, |view| Ahead::new(view, region.rows.len(), region.columns.len(), steps))
    }

    fn origin(&self, region: &Region) -> *mut u8 {
        self.at.get().wrapping_offset(region.base[self.operand as usize] * self.size as isize)
    }

    /// The block where it lies, if two strides describe it.
    #[inline]
    pub fn view(&self, region: &Region) -> Option<Matrix> {
        let at =
            self.origin(region).wrapping_offset(self.rows.even(&region.rows)? + self.columns.even(&region.columns)?);
        Some(Matrix { at, row: self.rows.stride(), column: self.columns.stride() })
    }

    /// The same, if it also needs no conversion.
    #[inline]
    pub fn native(&self, region: &Region) -> Option<Matrix> {
        if self.native { self.view(region) } else { None }
    }

    /// The block where it lies, in its own dtype, if the elements of a row are adjacent.
    #[inline]
    pub fn adjacent(&self, region: &Region) -> Option<Matrix> {
        let column = self.size as isize;
        let adjacent = self.columns.stride() == column || region.columns.len() == 1;
        if adjacent { self.view(region).map(|matrix| Matrix { column, ..matrix }) } else { None }
    }

    /// The block where it lies, if it is both native and adjacent.
    #[inline]
    pub fn dense(&self, region: &Region) -> Option<Matrix> {
        if self.native { self.adjacent(region) } else { None }
    }

    /// The same, if its rows are also long, or lie end to end.
    #[inline]
    pub fn streaming(&self, region: &Region) -> Option<Matrix> {
        let columns = region.columns.len();
        let streams =
            columns >= SHORT_ROW || region.rows.len() == 1 || self.rows.stride() == (columns * self.size) as isize;
        if streams { self.dense(region) } else { None }
    }

    /// The block where it lies, if it streams, or is native and has long rows that each repeat one element.
    #[inline]
    pub fn streaming_or_repeating(&self, region: &Region) -> Option<Matrix> {
        let repeats = self.columns.stride() == 0 && region.columns.len() >= SHORT_ROW;
        if repeats { self.native(region) } else { self.streaming(region) }
    }

    /// A block of an input where it lies, if `in_place` finds it there, and else staged.
    ///
    /// # Safety
    ///
    /// As for [`Self::stage`].
    pub unsafe fn fetch(
        &self,
        in_place: impl Fn(&Self, &Region) -> Option<Matrix>,
        region: &Region,
        buffer: &mut Buffer,
    ) -> Matrix {
        // SAFETY: by the contract.
        in_place(self, region).unwrap_or_else(|| unsafe { self.stage(region, buffer) })
    }

    /// Copies a block of an input to its buffer, unless that holds it already, as it often does for a broadcast one.
    ///
    /// # Safety
    ///
    /// The region is the calling task's (job invariant 2), and nothing else writes to the buffer.
    pub unsafe fn stage(&self, region: &Region, buffer: &mut Buffer) -> Matrix {
        let (rows, columns) = (region.rows.len(), region.columns.len());
        let (wanted, to) =
            (self.view(region).map(|view| (view.at, rows, columns)), buffer.matrix(rows, columns, self.buffered));
        if wanted.is_none() || wanted != buffer.holds {
            // SAFETY: by the contract, and job invariant 3.
            unsafe { self.copy(region, to, Stores::Cached) };
            buffer.holds = wanted;
        }
        to
    }

    /// Copies a block of an input to `buffer`, or `buffer` to a block of the output.
    ///
    /// # Safety
    ///
    /// The region is the calling task's (job invariant 2). `buffer` has its shape, and is that block or apart from it.
    pub unsafe fn copy(&self, region: &Region, buffer: Matrix, stores: Stores) {
        let gather = self.operand != Operand::Out;
        let transfer = |own: Matrix, buffer: Matrix, rows, columns| {
            let (from, to) = if gather { (own, buffer) } else { (buffer, own) };
            // SAFETY: by the contract, since both lie within the block and the buffer.
            unsafe { (self.mover.transfer)(&Transfer { rows, columns, from, to, stores }) }
        };
        let (rows, columns) = (&region.rows, &region.columns);
        if let Some(own) = self.view(region) {
            return transfer(own, buffer, rows.len(), columns.len());
        }
        let at = self.origin(region);
        if self.rows.run().min(rows.len()) * self.columns.run().min(columns.len()) >= TABLES_BELOW {
            for (row, row_offset) in self.rows.runs(rows.clone()) {
                for (column, offset) in self.columns.runs(columns.clone()) {
                    let at = at.wrapping_offset(row_offset + offset);
                    let own = Matrix { at, row: self.rows.stride(), column: self.columns.stride() };
                    transfer(own, buffer.from(row.start, column.start), row.len(), column.len());
                }
            }
            return;
        }
        let (mut row_table, mut column_table) = ([0; TABLE], [0; TABLE]);
        for row in blocks(rows.clone(), TABLE) {
            let row_offsets = self.rows.list(row.clone(), &mut row_table);
            for column in blocks(columns.clone(), TABLE) {
                let buffer = buffer.from(row.start - rows.start, column.start - columns.start);
                let offsets = self.columns.list(column, &mut column_table);
                // SAFETY: by the contract, since the tables list elements of the block.
                unsafe { (self.mover.indexed)(&Indexed { at, rows: row_offsets, columns: offsets, buffer, gather }) }
            }
        }
    }
}
