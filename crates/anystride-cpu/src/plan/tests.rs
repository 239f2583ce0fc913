use anystride_core::{Alpha, DType, Formula, Mode, Value, normalise};

use super::*;

const AVX2: Target = Target {
    vector: 32,
    tile_vectors: 2,
    l1: 32 << 10,
    l2: 512 << 10,
    l3: 16 << 20,
    processor: &Processor::USUAL,
    widens_halves: true,
    has_twins: false,
};
const AVX512: Target = Target {
    vector: 64,
    tile_vectors: 4,
    l1: 48 << 10,
    l2: 2 << 20,
    processor: &Processor::ZEN_4,
    has_twins: true,
    ..AVX2
};
const NEON: Target = Target { vector: 16, tile_vectors: 4, l1: 64 << 10, l2: 1 << 20, widens_halves: false, ..AVX2 };

/// An einsum of row-major operands, with these extents for the labels b, m, n and k.
fn product(dtype: DType, equation: &str, extents: [usize; 4]) -> Problem {
    let extent = |label| extents["bmnk".find(label).unwrap()];
    let operands: Vec<_> = equation.split([',', '>']).collect();
    let mode = |label| {
        let stride = |i: usize| {
            let inner = operands[i].split_once(label).map(|(_, inner)| inner);
            inner.map_or(0, |inner| inner.chars().map(extent).product::<usize>() as isize)
        };
        Mode::new(extent(label), [stride(0), stride(1), 0, stride(2)])
    };
    let (kept, summed): (Vec<_>, Vec<_>) = "bmnk".chars().map(mode).partition(|mode| mode.out != 0);
    normalise(Formula::plain(Value::Product, dtype, dtype), Alpha::One, &kept, &summed).unwrap().unwrap().0
}

const KINDS: [(&str, [usize; 4], &str); 15] = [
    ("mk,kn>mn", [1, 900, 1100, 700], "packed"),
    ("km,nk>mn", [1, 900, 1100, 700], "packed"),
    ("km,kn>mn", [1, 40, 40, 300_000], "packed"),
    ("bmk,bkn>mn", [300, 70, 70, 70], "packed"),
    ("mk,kn>mn", [1, 10, 300_000, 5], "packed"),
    ("mk,kn>mn", [1, 5, 6, 7], "small"),
    ("bmk,bkn>bmn", [90_000, 4, 4, 4], "small"),
    ("mk,kn>mn", [1, 3, 5000, 3000], "skinny"),
    ("km,k>m", [1, 5000, 1, 3000], "skinny"),
    ("mk,nk>mn", [1, 3, 5000, 3000], "reduce"),
    ("k,k>", [1, 1, 1, 1 << 30], "reduce"),
    ("bk,bk>b", [5000, 1, 1, 3000], "reduce"),
    ("bk,kb>", [3000, 1, 1, 2000], "reduce"),
    ("kb,kb>b", [5000, 1, 1, 3000], "map"),
    ("m,n>mn", [1, 900, 1100, 1], "map"),
];

#[test]
fn each_kind_of_work_gets_its_plan() {
    for target in [AVX2, AVX512, Target { processor: &Processor::ZEN_5, ..AVX512 }, NEON] {
        for (equation, extents, name) in KINDS {
            for dtype in [DType::F32, DType::F64, DType::BF16, DType::I32] {
                let plan = plan(&product(dtype, equation, extents), &target, &|| 4, None);
                assert_eq!(plan.name(), name, "{dtype} {equation} {extents:?} on {target:?}: {plan}");
            }
        }
    }
}

#[test]
fn threads_change_only_the_size_of_tasks() {
    for (equation, extents, _) in KINDS {
        let problem = product(DType::F32, equation, extents);
        for prefer in PLANS.iter().copied().map(Some).chain([None]) {
            let alone = plan(&problem, &AVX2, &|| 1, prefer);
            for threads in [2, 3, 64] {
                let Plan { method, swapped, depth, part, .. } = plan(&problem, &AVX2, &|| threads, prefer);
                assert_eq!((method, swapped, depth, part), (alone.method, alone.swapped, alone.depth, alone.part));
            }
        }
    }
}

#[test]
fn no_accumulator_takes_too_many_terms_in_sequence() {
    for (equation, extents) in [("k,k>", [1, 1, 1, 1 << 40]), ("mk,kn>mn", [1, 2000, 2000, 1 << 30])] {
        for &name in PLANS {
            let plan = plan(&product(DType::F32, equation, extents), &AVX2, &|| 4, Some(name));
            assert!(plan.part.unwrap().div_ceil(plan.depth).max(plan.depth) <= MOST_TERMS, "{plan}");
        }
    }
}

#[test]
fn blocks_are_bounded_by_the_cache_not_by_the_operands() {
    let plan = plan(&product(DType::F64, "mk,kn>mn", [1, 100_000, 100_000, 100_000]), &AVX2, &|| 1, None);
    assert!(8 * plan.columns * plan.depth <= AVX2.l2 && 8 * plan.rows * plan.columns <= 2 * AVX2.l2, "{plan}");
}

#[test]
fn a_small_call_does_not_ask_for_threads() {
    plan(&product(DType::F32, "mk,nk>mn", [1, 40, 40, 40]), &AVX2, &|| panic!("asked for threads"), None);
}

#[test]
fn short_sums_and_crossed_sums_get_their_own_loops() {
    let method = |equation, extents| plan(&product(DType::F32, equation, extents), &AVX2, &|| 4, None).method;
    assert_eq!(method("bk,bk>b", [100_000, 1, 1, 3]), Method::Tiny);
    assert_eq!(method("mk,kn>mn", [1, 70_000, 3, 4]), Method::Tiny);
    assert_eq!(method("mk,bkn>bmn", [100_000, 2, 2, 2]), Method::Tiny);
    for (rows, columns) in [(1000, 1000), (12, 100_000), (100_000, 12)] {
        assert!(matches!(method("bk,kb>", [rows, 1, 1, columns]), Method::Crossed { .. }));
    }
}
