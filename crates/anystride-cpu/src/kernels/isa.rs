//! The instruction sets, and how a kernel is compiled for one.

use super::Kernels;
use super::twins::TwinKernels;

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
    /// Whether the elements of `a` and `b` in tiles are twins.
    const TWINS: bool = false;

    fn simd(self) -> Self::Simd;

    /// Runs a kernel with this instruction set enabled.
    ///
    /// # Safety
    ///
    /// The processor has the instruction set, and the arguments meet their contract.
    unsafe fn enter<K: Kernel>(arguments: &K::Arguments);
}

/// Declares an instruction set: pulp's vectors, the constants that differ from the defaults, and the features that
/// kernels are compiled with.
macro_rules! isa {
    ($isa:ident($simd:ty = $new:expr) $(, $flag:ident: $on:literal)* $(; $features:literal)*) => {
        #[derive(Clone, Copy)]
        pub struct $isa($simd);

        impl Isa for $isa {
            type Simd = $simd;
            $(const $flag: bool = $on;)*

            #[inline(always)]
            fn simd(self) -> $simd {
                self.0
            }

            $(#[target_feature(enable = $features)])*
            unsafe fn enter<K: Kernel>(arguments: &K::Arguments) {
                // SAFETY: by the trait's contract.
                unsafe { K::run(Self($new), arguments) }
            }
        }
    };
}

// Plain Rust on 16 bytes at a time, which the compiler vectorises as the target allows.
isa!(Portable(pulp::Scalar128b = pulp::Scalar128b), FUSED: false);

/// The kernels of each instruction set that this processor has, best first.
pub fn detect() -> Vec<&'static Kernels> {
    let mut sets = Vec::new();
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("f16c") {
        use pulp::x86::{V3, V4};
        isa!(Avx2(V3 = V3::new_unchecked()), AVX2: true; "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt");
        isa!(Avx512(V4 = V4::new_unchecked()), AVX2: true; "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt";
            "avx512f,avx512bw,avx512cd,avx512dq,avx512vl");
        sets.extend(V4::is_available().then_some(&const { Kernels::new::<Avx512, Avx2, 4>("avx512") }));
        sets.extend(V3::is_available().then_some(&const { Kernels::new::<Avx2, Avx2, 2>("avx2") }));
    }
    #[cfg(target_arch = "aarch64")]
    {
        use pulp::aarch64::Neon;
        isa!(Arm(Neon = Neon::new_unchecked()); "neon");
        sets.extend(Neon::is_available().then_some(&const { Kernels::new::<Arm, Portable, 4>("neon") }));
    }
    sets.extend([&const { Kernels::new::<Portable, Portable, 2>("portable") }]);
    sets
}

/// The kernels for twins that go with one of those sets, if this processor has any.
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables, reason = "only AVX-512 has them"))]
pub fn detect_twins(kernels: &Kernels) -> Option<&'static TwinKernels> {
    #[cfg(target_arch = "x86_64")]
    if kernels.name == "avx512" && is_x86_feature_detected!("avx512bf16") {
        use pulp::x86::V4;
        isa!(Bf16(V4 = V4::new_unchecked()), AVX2: true, TWINS: true; "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt";
            "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,avx512bf16");
        const TILES: super::TileTable = &super::real_tiles::<Bf16, f32, 4>();
        return Some(&TwinKernels { tiles: TILES, scan: Bf16::enter::<super::Scan> });
    }
    None
}
