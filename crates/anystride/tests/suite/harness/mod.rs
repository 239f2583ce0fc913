//! Runs cases on devices, and declares tests.

mod array;
mod call;
mod place;
mod report;
mod sweep;

pub use array::{Array, assert_writes, dtype_of, under_each_plan};
pub use call::{Call, operation, with_formula};
pub use place::{Place, setting};
pub use report::Report;
pub use sweep::{Sweep, seed_of};

/// Declares one test, whose body gets the CPU or the GPU. The GPU's is ignored unless it is asked for.
macro_rules! test_in {
    (cpu, $name:ident, $body:expr) => {
        #[test]
        fn $name() {
            $crate::harness::Place::cpu().run($body);
        }
    };
    (gpu, $name:ident, $body:expr) => {
        #[test]
        #[ignore = "needs a GPU"]
        fn $name() {
            $crate::harness::Place::gpu().run($body);
        }
    };
}

/// Declares `cpu::NAME` and `gpu::NAME` for each function of a `&Place`.
macro_rules! in_each_place {
    ($($name:ident),* $(,)?) => {
        mod cpu { $(test_in!(cpu, $name, super::$name);)* }
        mod gpu { $(test_in!(gpu, $name, super::$name);)* }
    };
}

/// Declares `cpu::NAME` and `gpu::NAME` for each function of a `&Device`. The first runs with each instruction set.
macro_rules! on_each_device {
    ($($name:ident),* $(,)?) => {
        mod cpu { $(test_in!(cpu, $name, |place| place.devices().for_each(super::$name));)* }
        mod gpu { $(test_in!(gpu, $name, |place| place.devices().for_each(super::$name));)* }
    };
}

/// Declares `plan::PLAN::FAMILY::DTYPE` from a table, which must cover the back end's `$plans`. Each row of a plan has
/// dtypes, the number of cases for one test, and families. One test compiles its kernels in turn, so many small tests
/// finish sooner than a few large ones.
///
/// The dtypes are `all` (the nine with real kernels of their own), `complex`, `mixed` (the pairs that are read as they
/// lie), `converted` (bool, the wider unsigned, and any mix), or a list of names that each have one type or several.
/// Parentheses join those.
macro_rules! plan_tests {
    ($place:ident, $plans:path:
        $($module:ident($plan:expr) { $($dtypes:tt, $cases:literal: $($name:ident $family:ident),*;)* })*
    ) => {
        mod plan {
            $(mod $module {
                $($(mod $name {
                    plan_tests!(@dtypes $place, $plan, $family, $cases, $dtypes);
                })*)*
            })*
        }

        #[test]
        fn every_plan_has_tests() {
            for &plan in $plans {
                assert!([$($plan),*].contains(&Some(plan)), "the table has no row for `{plan}`");
            }
        }
    };
    (@dtypes $place:ident, $plan:expr, $family:ident, $cases:expr, ($($group:tt),*)) => {
        $(plan_tests!(@dtypes $place, $plan, $family, $cases, $group);)*
    };
    (@dtypes $place:ident, $plan:expr, $family:ident, $cases:expr, all) => {
        plan_tests!(@dtypes $place, $plan, $family, $cases,
            [u8 U8, i8 I8, i16 I16, i32 I32, i64 I64, f16 F16, bf16 BF16, f32 F32, f64 F64]);
    };
    (@dtypes $place:ident, $plan:expr, $family:ident, $cases:expr, complex) => {
        plan_tests!(@dtypes $place, $plan, $family, $cases, [c64 C64, c128 C128]);
    };
    (@dtypes $place:ident, $plan:expr, $family:ident, $cases:expr, mixed) => {
        plan_tests!(@dtypes $place, $plan, $family, $cases,
            [f16_f32 F16 F32, bf16_f32 BF16 F32, f32_c64 F32 C64, f64_c128 F64 C128]);
    };
    (@dtypes $place:ident, $plan:expr, $family:ident, $cases:expr, converted) => {
        plan_tests!(@dtypes $place, $plan, $family, $cases, [bool Bool, u16 U16, u32 U32, u64 U64, any]);
    };
    (@dtypes $place:ident, $plan:expr, $family:ident, $cases:expr, [$($name:ident $($dtype:ident)*),*]) => {
        $(test_in!($place, $name, |place| {
            let (family, dtypes) = (testkit::Family::$family, &[$(testkit::Type::$dtype),*]);
            $crate::harness::Sweep { plan: $plan, family, dtypes, cases: $cases }.run(place);
        });)*
    };
}
