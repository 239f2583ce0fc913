//! One thread's scratch, as buffers that hold blocks of matrices.

use crate::kernels::Matrix;
use crate::tuning::{LINE, SHORT_ROW};

/// Something for each of a thread's buffers.
#[derive(Clone, Copy, Default)]
pub struct Buffers<T> {
    pub a: T,
    pub b: T,
    pub addend: T,
    /// Values that have yet to reach the output.
    pub sums: T,
}

impl Buffers<usize> {
    /// The scratch that holds buffers of these numbers of bytes, each from the start of a cache line.
    #[inline]
    pub fn bytes(&self) -> usize {
        let lines = |bytes: usize| bytes.div_ceil(LINE);
        (lines(self.a) + lines(self.b) + lines(self.addend) + lines(self.sums)) * LINE
    }

    /// Deals out that scratch.
    #[inline]
    pub fn within(&self, mut scratch: *mut u8) -> Buffers<Buffer> {
        let mut take = |bytes: usize| {
            let at = scratch;
            scratch = scratch.wrapping_add(bytes.next_multiple_of(LINE));
            Buffer { at, bytes, holds: None }
        };
        Buffers { a: take(self.a), b: take(self.b), addend: take(self.addend), sums: take(self.sums) }
    }
}

/// Memory of one thread's own. It checks each matrix that it gives, so a plan's blocks cannot overrun it.
pub struct Buffer {
    at: *mut u8,
    bytes: usize,
    /// The block that it has a copy of: the address of its first element, and its numbers of rows and columns.
    pub holds: Option<(*mut u8, usize, usize)>,
}

impl Buffer {
    /// The bytes for up to this many rows and columns of elements of `size` bytes.
    pub fn bytes(rows: usize, columns: usize, size: usize) -> usize {
        rows * pitch(columns, size)
    }

    /// Its first `bytes`.
    #[inline]
    pub fn start(&self, bytes: usize) -> *mut u8 {
        assert!(bytes <= self.bytes, "a block of {bytes} bytes does not fit a buffer of {}", self.bytes);
        self.at
    }

    /// The buffer as a matrix with dense rows.
    pub fn matrix(&self, rows: usize, columns: usize, size: usize) -> Matrix {
        let at = self.start(Self::bytes(rows, columns, size));
        Matrix { at, row: pitch(columns, size) as isize, column: size as isize }
    }
}

/// The bytes between rows. Short rows lie end to end, so that kernels can take them as one. Long ones are an odd number
/// of cache lines apart, so that a column spreads over the cache's sets. More columns never give fewer bytes.
fn pitch(columns: usize, size: usize) -> usize {
    if columns <= SHORT_ROW { columns * size } else { ((columns * size).div_ceil(LINE) | 1) * LINE }
}
