//! Asking for the next block's memory, a few cache lines with each tile, while the present block is computed.

use super::Matrix;
use crate::tuning::{LINE, LONG_ROW, MAP_TILE, MOST_LINES_AHEAD, ROWS_AHEAD, STREAM_AHEAD};

/// The nearest cache that a line is brought to. Requests for L2 do not take the few places that loads wait in.
pub const L1: i32 = 3;
pub const L2: i32 = 2;

/// Asks for the cache line at any address, valid or not. It reads nothing.
#[inline(always)]
pub fn prefetch<const CACHE: i32>(address: *const u8) {
    // SAFETY: every processor of these targets has the instructions, and they never fault.
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::x86_64::_mm_prefetch::<CACHE>(address.cast());
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm #{}, [{}]", const 2 * (L1 - CACHE), in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}

/// Asks for every cache line of these bytes, of which there is at least one.
#[inline(always)]
pub fn ask_for(start: *const u8, bytes: usize) {
    (0..bytes).step_by(LINE).for_each(|offset| prefetch::<L1>(start.wrapping_add(offset)));
    prefetch::<L1>(start.wrapping_add(bytes - 1));
}

/// How far ahead to ask while passing over `rows` rows of `bytes`, or 0 if a long row is best left to the processor.
/// Short rows end before its own prefetching has begun.
#[inline(always)]
pub fn distance(matrix: Matrix, rows: usize, bytes: usize) -> isize {
    match () {
        () if rows > 1 && matrix.row != bytes as isize && bytes <= LONG_ROW => matrix.row.wrapping_mul(ROWS_AHEAD),
        () if rows * bytes <= MAP_TILE => STREAM_AHEAD,
        () => 0,
    }
}

/// What a run of tiles asks for.
pub struct Asks {
    /// Walks that take one step with each tile.
    pub walks: [Ahead; 3],
    /// Whether a tile begins by asking for the memory that it will end in.
    pub output: bool,
}

/// A walk through the cache lines of a matrix.
#[derive(Clone, Copy)]
pub struct Ahead {
    row: *const u8,
    /// How far into the row it has come, and how far it goes.
    offset: usize,
    width: usize,
    pitch: isize,
    /// The lines of each step, and the steps that are left.
    lines: usize,
    steps: usize,
}

impl Ahead {
    pub const NONE: Self = Self { row: std::ptr::null(), offset: 0, width: 0, pitch: 0, lines: 0, steps: 0 };

    /// A walk that covers `rows` × `columns` elements in at most `steps` steps, or none if those would be too long.
    pub fn new(matrix: Matrix, rows: usize, columns: usize, steps: usize) -> Self {
        let across = columns > 1 && (rows == 1 || matrix.column.unsigned_abs() <= matrix.row.unsigned_abs());
        let (matrix, rows, columns) =
            if across { (matrix, rows, columns) } else { (matrix.transposed(), columns, rows) };
        if !(1..=LINE as isize).contains(&matrix.column) {
            return Self::NONE;
        }
        let width = columns * matrix.column as usize;
        let (rows, width) = if matrix.row == width as isize { (1, rows * width) } else { (rows, width) };
        let width = width + (matrix.at.addr() | matrix.row as usize) % LINE;
        let total = rows * width.div_ceil(LINE);
        let lines = total.div_ceil(steps);
        if lines > MOST_LINES_AHEAD {
            return Self::NONE;
        }
        Self { row: matrix.at, offset: 0, width, pitch: matrix.row, lines, steps: total.div_ceil(lines) }
    }

    #[inline(always)]
    pub fn step(&mut self) {
        if self.steps == 0 {
            return;
        }
        self.steps -= 1;
        let (mut row, mut offset) = (self.row, self.offset);
        for _ in 0..self.lines {
            prefetch::<L1>(row.wrapping_add(offset));
            offset += LINE;
            if offset >= self.width {
                (row, offset) = (row.wrapping_offset(self.pitch), 0);
            }
        }
        (self.row, self.offset) = (row, offset);
    }
}
