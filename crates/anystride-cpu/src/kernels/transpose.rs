//! Transposing a square of 16-byte rows in registers.

/// The bytes in a row of a square.
pub const SQUARE_BYTES: usize = size_of::<Row>();

/// Sixteen bytes of elements of any size.
#[cfg(target_arch = "x86_64")]
pub type Row = std::arch::x86_64::__m128i;
/// Sixteen bytes of elements of any size.
#[cfg(not(target_arch = "x86_64"))]
pub type Row = u128;

/// Transposes the first `16 / size_of::<T>()` rows, by interleaving the upper half of them with the lower until every
/// element has gone round.
#[inline(always)]
pub fn transpose<T>(rows: &mut [Row; 16]) {
    let half = 8 / size_of::<T>();
    for _ in 0..=half.ilog2() {
        let before = *rows;
        for i in 0..half {
            [rows[2 * i], rows[2 * i + 1]] = interleave::<T>(before[i], before[i + half]);
        }
    }
}

/// The elements of `x` and `y` in turns.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn interleave<T>(x: Row, y: Row) -> [Row; 2] {
    use std::arch::x86_64::*;
    // SAFETY: every x86-64 processor has SSE2.
    unsafe {
        match size_of::<T>() {
            1 => [_mm_unpacklo_epi8(x, y), _mm_unpackhi_epi8(x, y)],
            2 => [_mm_unpacklo_epi16(x, y), _mm_unpackhi_epi16(x, y)],
            4 => [_mm_unpacklo_epi32(x, y), _mm_unpackhi_epi32(x, y)],
            8 => [_mm_unpacklo_epi64(x, y), _mm_unpackhi_epi64(x, y)],
            _ => unreachable!("a square has at least two rows"),
        }
    }
}

/// The elements of `x` and `y` in turns.
#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn interleave<T>(x: Row, y: Row) -> [Row; 2] {
    let (size, both) = (size_of::<T>(), [x.to_ne_bytes(), y.to_ne_bytes()]);
    let byte = |i: usize| both[i / size % 2][i / (2 * size) * size + i % size];
    [0, 16].map(|first| Row::from_ne_bytes(std::array::from_fn(|i| byte(first + i))))
}
