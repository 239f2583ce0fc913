//! Copying a matrix from one layout and dtype to another: all packing, unpacking and transposing.

use std::marker::PhantomData;
use std::ptr::copy_nonoverlapping;

use super::Matrix;
use super::ahead::{L1, distance, prefetch};
use super::bypass::{Stores, store_past};
use super::convert::Convert;
use super::isa::{Isa, Kernel};
use super::transpose::{Row, SQUARE_BYTES, transpose};
use crate::tuning::LINE;

/// Copies `rows` × `columns` elements. `to` is exactly `from`, or apart from it.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub rows: usize,
    pub columns: usize,
    pub from: Matrix,
    pub to: Matrix,
    pub stores: Stores,
}

impl Transfer {
    #[inline]
    pub fn new(rows: usize, columns: usize, from: Matrix, to: Matrix) -> Self {
        Self { rows, columns, from, to, stores: Stores::Cached }
    }

    #[inline(always)]
    fn transposed(self) -> Self {
        Self { rows: self.columns, columns: self.rows, from: self.from.transposed(), to: self.to.transposed(), ..self }
    }

    /// The part that begins at this row and column.
    #[inline(always)]
    fn from(self, row: usize, column: usize) -> Self {
        let (from, to) = (self.from.from(row, column), self.to.from(row, column));
        Self { rows: self.rows - row, columns: self.columns - column, from, to, ..self }
    }
}

pub struct Strided<From, To>(PhantomData<(From, To)>);

impl<From: Convert<To>, To: Copy> Kernel for Strided<From, To> {
    type Arguments = Transfer;

    #[inline(always)]
    unsafe fn run<I: Isa>(isa: I, work: &Transfer) {
        let (from_size, to_size) = (size_of::<From>() as isize, size_of::<To>() as isize);
        // Turn the work so that the destination's rows are dense, if either way makes them so.
        let turn = work.columns == 1 || (work.rows > 1 && work.to.column != to_size && work.to.row == to_size);
        let mut work = if turn { work.transposed() } else { *work };
        let columns = work.columns as isize;
        if work.from.row == work.from.column.wrapping_mul(columns)
            && work.to.row == work.to.column.wrapping_mul(columns)
        {
            (work.rows, work.columns) = (1, work.rows * work.columns);
        }
        let dense = work.to.column == to_size;
        let mut rest = [work, Transfer { rows: 0, ..work }];
        // SAFETY: each function copies a part of the work, whose layout meets what it asks for.
        unsafe {
            if dense && work.columns >= 8 && work.from.column == from_size {
                Self::dense_rows(isa, work);
                return work.stores.end();
            } else if dense && work.columns >= 8 && work.from.column == 0 {
                return Self::fill_rows(isa, work);
            } else if const { size_of::<From>() < SQUARE_BYTES }
                && dense
                && work.from.row == from_size
                && work.rows.min(work.columns) >= SQUARE_BYTES / size_of::<From>()
            {
                let [rows, columns] = Self::squares(isa, work);
                rest = [work.from(rows, 0), Transfer { rows, ..work.from(0, columns) }];
            }
            for part in rest {
                let is_short = part.columns < part.rows.min(8) && part.columns * size_of::<From>() < LINE;
                Self::singly(isa, if is_short { part.transposed() } else { part });
            }
        }
    }
}

impl<From: Convert<To>, To: Copy> Strided<From, To> {
    /// Copies 8 elements at a time, of which the last 8 may overlap those before them.
    ///
    /// # Safety
    ///
    /// As for [`Transfer`], with rows of at least 8 elements that are dense on both sides.
    #[inline(always)]
    unsafe fn dense_rows<I: Isa>(isa: I, work: Transfer) {
        let bytes = work.columns * size_of::<From>();
        let ahead = [distance(work.from, work.rows, bytes), distance(work.to, work.rows, bytes)];
        for row in 0..work.rows {
            let (from, to) = (work.from.from(row, 0).at.cast::<From>(), work.to.from(row, 0).at.cast::<To>());
            let mut column = 0;
            // SAFETY: the chunks lie within the row.
            unsafe {
                if work.stores.bypass(to.cast(), work.columns * size_of::<To>()) && work.columns.is_multiple_of(16) {
                    for column in (0..work.columns).step_by(16) {
                        let eights = from.add(column).cast::<[From; 8]>();
                        store_past(
                            to.add(column).cast(),
                            [From::convert(isa, *eights), From::convert(isa, *eights.add(1))],
                        );
                    }
                    continue;
                }
                while column + 16 <= work.columns {
                    for line in 0..(16 * size_of::<From>().max(size_of::<To>())).div_ceil(LINE) {
                        prefetch::<L1>(
                            from.add(column).cast::<u8>().wrapping_add(line * LINE).wrapping_offset(ahead[0]),
                        );
                        prefetch::<L1>(to.add(column).cast::<u8>().wrapping_add(line * LINE).wrapping_offset(ahead[1]));
                    }
                    From::eight(isa, from.add(column), to.add(column));
                    From::eight(isa, from.add(column + 8), to.add(column + 8));
                    column += 16;
                }
                if const { !From::REPEATABLE } {
                    Self::singly(isa, Transfer { rows: 1, ..work.from(row, column) });
                    continue;
                }
                while column < work.columns {
                    column = column.min(work.columns - 8);
                    From::eight(isa, from.add(column), to.add(column));
                    column += 8;
                }
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Transfer`], into dense rows of at least 8 elements, each of which repeats one.
    #[inline(always)]
    unsafe fn fill_rows<I: Isa>(isa: I, work: Transfer) {
        for row in 0..work.rows {
            // SAFETY: the chunks lie within the row.
            unsafe {
                let values = From::convert(isa, [work.from.from(row, 0).at.cast::<From>().read(); 8]);
                let to = work.to.from(row, 0).at.cast::<To>();
                for chunk in 0..work.columns / 8 {
                    to.cast::<[To; 8]>().add(chunk).write(values);
                }
                to.add(work.columns - 8).cast::<[To; 8]>().write(values);
            }
        }
    }

    /// Returns the rows and columns that whole squares cover.
    ///
    /// # Safety
    ///
    /// As for [`Transfer`], from dense columns into dense rows.
    #[inline(always)]
    unsafe fn squares<I: Isa>(isa: I, work: Transfer) -> [usize; 2] {
        let side = SQUARE_BYTES / size_of::<From>();
        let (rows, columns) = (work.rows / side, work.columns / side);
        for column in 0..columns {
            for row in 0..rows {
                let Transfer { from, to, .. } = work.from(row * side, column * side);
                // SAFETY: the square lies within the work, and any bits are valid in these types.
                unsafe {
                    // Four squares share each cache line. Each asks for a quarter of the lines that come some columns later.
                    for i in 0..side.div_ceil(4) {
                        let later =
                            work.from.from(row / 4 * 4 * side, column * side + side.max(8) + (4 * i + row % 4) % side);
                        prefetch::<L1>(later.at);
                    }
                    let mut square: [Row; 16] = std::mem::zeroed();
                    for i in 0..side {
                        square[i] = from.from(0, i).at.cast::<Row>().read_unaligned();
                    }
                    transpose::<From>(&mut square);
                    for i in 0..side {
                        for chunk in 0..side.div_ceil(8) {
                            let mut values = [From::default(); 8];
                            let row = (&raw const square[i]).cast::<From>();
                            copy_nonoverlapping(row.add(8 * chunk), values.as_mut_ptr(), side.min(8));
                            let to = to.from(i, 0).at.cast::<To>().add(8 * chunk);
                            copy_nonoverlapping(From::convert(isa, values).as_ptr(), to, side.min(8));
                        }
                    }
                }
            }
        }
        [rows * side, columns * side]
    }

    /// # Safety
    ///
    /// As for [`Transfer`], with any strides.
    #[inline(always)]
    unsafe fn singly<I: Isa>(isa: I, work: Transfer) {
        for row in 0..work.rows {
            let (mut from, mut to) = (work.from.from(row, 0).at, work.to.from(row, 0).at);
            for _ in 0..work.columns {
                // SAFETY: both are elements of the work.
                unsafe { Self::one(isa, from, to) };
                from = from.wrapping_offset(work.from.column);
                to = to.wrapping_offset(work.to.column);
            }
        }
    }

    /// # Safety
    ///
    /// Both are valid elements.
    #[inline(always)]
    unsafe fn one<I: Isa>(isa: I, from: *const u8, to: *mut u8) {
        // SAFETY: by the contract.
        unsafe { to.cast::<To>().write(From::one(isa, from.cast::<From>().read())) }
    }
}

/// Copies between a buffer and a matrix whose rows and columns lie at listed offsets. The two share no memory.
pub struct Indexed {
    pub at: *mut u8,
    pub rows: *const [isize],
    pub columns: *const [isize],
    pub buffer: Matrix,
    /// Whether the buffer is the destination.
    pub gather: bool,
}

pub struct Tabled<From, To>(PhantomData<(From, To)>);

impl<From: Convert<To>, To: Copy> Kernel for Tabled<From, To> {
    type Arguments = Indexed;

    #[inline(always)]
    unsafe fn run<I: Isa>(isa: I, &Indexed { at, rows, columns, buffer, gather }: &Indexed) {
        // SAFETY: the tables are valid, and so are the elements that they reach.
        unsafe {
            for (row, &row_offset) in (*rows).iter().enumerate() {
                for (column, &offset) in (*columns).iter().enumerate() {
                    let (listed, buffered) = (at.offset(row_offset + offset), buffer.from(row, column).at);
                    let (from, to) = if gather { (listed, buffered) } else { (buffered, listed) };
                    Strided::<From, To>::one(isa, from, to);
                }
            }
        }
    }
}
