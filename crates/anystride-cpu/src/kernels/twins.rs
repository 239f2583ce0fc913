//! Twins: two neighbouring bf16 terms in the place of one f32, which AVX-512 BF16 multiplies at twice the rate.
//!
//! The instruction flushes subnormal inputs and sums to zero. So it may be used only on numbers that give none.

use super::isa::{Isa, Kernel};
use super::{Entry, TileTable};

/// The kernels of a processor that has the instruction.
pub struct TwinKernels {
    /// As those of f32, where `a` and `b` hold twins.
    pub tiles: TileTable,
    pub scan: Entry<Scan>,
}

/// `z` plus both products of the twins in each lane of `x` and `y`.
///
/// # Safety
///
/// The processor has the instruction, and both types are vectors of 16 f32.
#[inline(always)]
pub unsafe fn mul_add<V, Y>(x: V, y: Y, z: V) -> V {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: by the contract, and any bits are valid in these types.
    unsafe {
        use std::mem::transmute_copy as cast;
        cast(&std::arch::x86_64::_mm512_dpbf16_ps(cast(&z), cast(&x), cast(&y)))
    }
    #[cfg(not(target_arch = "x86_64"))]
    unreachable!("only x86-64 has twins, not vectors of {} bytes", size_of_val(&(x, y, z)) / 3)
}

/// Sets `*found` if the valid bf16 at `values` hold a number below 2⁻⁵⁶ that is not zero. The others are multiples of
/// 2⁻⁶³, so every sum of their products is a multiple of 2⁻¹²⁶, the least normal number.
pub struct Scan {
    pub values: *const [u16],
    pub found: *mut bool,
}

impl Kernel for Scan {
    type Arguments = Self;

    #[inline(always)]
    unsafe fn run<I: Isa>(_: I, &Self { values, found }: &Self) {
        const LEAST_SAFE: u16 = (127 - 56) << 7;
        // SAFETY: by the contract of `Scan`. Less one, a zero is the greatest magnitude.
        unsafe {
            let least = (*values).iter().fold(u16::MAX, |least, bits| least.min((bits & 0x7fff).wrapping_sub(1)));
            *found |= least < LEAST_SAFE - 1;
        }
    }
}
