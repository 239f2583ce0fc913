//! The instruction sets, and how a kernel is compiled for one.

use super::Kernels;

/// A loop that is generic over the instruction set. All that it calls must be inlined, to share its target features.
pub trait Kernel {
    type Arguments;

    /// # Safety
    ///
    /// The arguments meet the contract that is written on their type.
    unsafe fn run<I: Isa>(isa: I, arguments: &Self::Arguments);
}

/// An instruction set. A value proves that the processor has it.
pub trait Isa: Copy {
    type Simd: pulp::Simd;
    /// Whether a multiply and an add are one instruction.
    const FUSED: bool = true;
    /// Whether it includes AVX2 and F16C.
    const AVX2: bool = false;

    fn simd(self) -> Self::Simd;

    /// Runs a kernel with this instruction set enabled.
    ///
    /// # Safety
    ///
    /// The processor has the instruction set, and the arguments meet their contract.
    unsafe fn enter<K: Kernel>(arguments: &K::Arguments);
}

/// Declares an instruction set, with its table of kernels: pulp's vectors, how many of them the widest tile has, the
/// constants that differ from the defaults, and the features that kernels are compiled with.
macro_rules! isa {
    ($name:literal: $isa:ident($simd:ty = $new:expr), $widest:literal $(, $flag:ident: $on:literal)* $(; $features:literal)?) => {{
        #[derive(Clone, Copy)]
        struct $isa($simd);

        impl Isa for $isa {
            type Simd = $simd;
            $(const $flag: bool = $on;)*

            #[inline(always)]
            fn simd(self) -> $simd {
                self.0
            }

            $(#[target_feature(enable = $features)])?
            unsafe fn enter<K: Kernel>(arguments: &K::Arguments) {
                // SAFETY: by the trait's contract.
                unsafe { K::run(Self($new), arguments) }
            }
        }

        static KERNELS: Kernels = Kernels::new::<$isa, $widest>($name);
        &KERNELS
    }};
}

/// The kernels of each instruction set that this processor has, best first.
pub fn detect() -> Vec<&'static Kernels> {
    let mut sets = Vec::new();
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("f16c") {
        use pulp::x86::{V3, V4};
        sets.extend(V4::is_available().then_some(isa!("avx512": Avx512(V4 = V4::new_unchecked()), 4, AVX2: true;
            "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt,avx512f,avx512bw,avx512cd,avx512dq,avx512vl")));
        sets.extend(V3::is_available().then_some(isa!("avx2": Avx2(V3 = V3::new_unchecked()), 2, AVX2: true;
            "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt")));
    }
    #[cfg(target_arch = "aarch64")]
    {
        use pulp::aarch64::Neon;
        sets.extend(Neon::is_available().then_some(isa!("neon": Arm(Neon = Neon::new_unchecked()), 4; "neon")));
    }
    // Plain Rust on 16 bytes at a time, which the compiler vectorises as the target allows.
    sets.extend([isa!("portable": Portable(pulp::Scalar128b = pulp::Scalar128b), 2, FUSED: false)]);
    sets
}
