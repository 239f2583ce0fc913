//! A thread's floating-point mode: how it rounds, and whether it flushes subnormal numbers to zero.
//!
//! Frameworks set it on the calling thread alone. Helpers take it over, or the bits would depend on who ran which task.

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use std::arch::asm;

/// The contents of MXCSR or FPCR.
#[derive(Clone, Copy)]
pub struct FloatMode(usize);

impl FloatMode {
    pub fn current() -> Self {
        let mut bits = 0;
        // SAFETY: it copies the register to `bits`.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            asm!("stmxcsr [{}]", in(reg) &raw mut bits, options(nostack));
            #[cfg(target_arch = "aarch64")]
            asm!("mrs {}, fpcr", inout(reg) bits, options(nostack));
        }
        Self(bits)
    }

    /// Runs `work` in this mode, and then gives the thread its own back.
    pub fn during(self, work: &dyn Fn()) {
        let own = Self::current();
        self.enter();
        // The compiler takes the mode for constant, so it must not see the arithmetic that it could move out of here.
        std::hint::black_box(work)();
        own.enter();
    }

    fn enter(self) {
        // SAFETY: the bits are those of a thread that runs this library's code in the same mode.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            asm!("ldmxcsr [{}]", in(reg) &raw const self.0, options(nostack));
            #[cfg(target_arch = "aarch64")]
            asm!("msr fpcr, {}", in(reg) self.0, options(nostack));
        }
    }
}
