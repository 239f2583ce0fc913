//! Stores that go past the caches, so that the output's old contents are never read from memory.

use crate::tuning::{LINE, LONG_ROW};

/// How a kernel writes its output. The result is the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stores {
    Cached,
    /// Past the caches, in the rows that allow it.
    Bypassing,
}

/// The bytes in one such store, which must be aligned to as many.
const UNIT: usize = 16;

impl Stores {
    /// Whether a row goes past the caches. A line that is only partly written is slow, so it must have few of those.
    #[inline(always)]
    pub fn bypass(self, row: *mut u8, bytes: usize) -> bool {
        let whole_lines = (row.addr() | bytes).is_multiple_of(LINE);
        self == Self::Bypassing && (whole_lines || bytes >= LONG_ROW && row.addr().is_multiple_of(UNIT))
    }

    /// Ends a kernel's stores, which makes them visible to whatever follows.
    #[inline(always)]
    pub fn end(self) {
        #[cfg(target_arch = "x86_64")]
        if self == Self::Bypassing {
            // SAFETY: every x86-64 processor has the instruction.
            unsafe { std::arch::x86_64::_mm_sfence() }
        }
    }
}

/// Writes a value past the caches.
///
/// # Safety
///
/// `to` is writable, and both its address and the value's size are multiples of 16. Nothing else touches those bytes
/// before [`Stores::end`].
#[inline(always)]
pub unsafe fn store_past<V>(to: *mut u8, value: V) {
    // SAFETY: by the contract.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        for i in 0..size_of::<V>() / UNIT {
            use std::arch::x86_64::{__m128i, _mm_stream_si128};
            _mm_stream_si128(to.cast::<__m128i>().add(i), (&raw const value).cast::<__m128i>().add(i).read_unaligned());
        }
        #[cfg(not(target_arch = "x86_64"))]
        to.cast::<V>().write_unaligned(value);
    }
}
