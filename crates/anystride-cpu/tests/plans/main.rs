//! Every plan on every instruction set, against plain loops. `ANYSTRIDE_ROUNDS` multiplies the number of cases.

mod array;
mod case;
mod squares;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anystride_core::{DType, Value};
use anystride_cpu::{PLANS, Queue};
use case::{COMPUTING, Case, Random};

fn seeds(count: u64) -> std::ops::Range<u64> {
    0..count * std::env::var("ANYSTRIDE_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap())
}

/// Up to three extents for each of the four groups, whose product is at most `most`.
fn groups(random: &mut Random, most: usize) -> [Vec<usize>; 4] {
    let (mut groups, mut work) = ([const { Vec::new() }; 4], 1);
    for _ in 0..=random.below(7) {
        let bound = random.pick(&[3, 8, 20, 70, 300, 1200]);
        let extent = 2 + random.below(bound);
        if work * extent <= most {
            work *= extent;
            groups[random.pick(&[0, 0, 1, 1, 2, 2, 3])].push(extent);
        }
    }
    groups
}

/// Checks a case under each preference, and returns the plans that ran.
fn check(case: &Case, seed: u64, preferences: &[&'static str]) -> Vec<String> {
    static QUEUES: LazyLock<Vec<Queue>> = LazyLock::new(|| {
        let sets = Queue::instruction_sets().into_iter().map(|set| Queue::new().with_instruction_set(set).unwrap());
        sets.flat_map(|queue| [queue.without_l3().unwrap(), queue]).collect()
    });
    let (expected, mut names) = (case.expected(), Vec::new());
    for (index, queue) in QUEUES.iter().enumerate() {
        for prefer in preferences.iter().copied().map(Some).chain([None]) {
            let (out, plan) = case.run(queue, prefer);
            assert!(out.words == expected.words, "seed {seed}, queue {index}, {plan}\n{:?}", case.problem);
            names.push(plan);
        }
    }
    names
}

#[test]
fn every_plan_gives_the_exact_product_and_leaves_the_gaps() {
    let mut seen = BTreeSet::new();
    for seed in seeds(150) {
        let random = &mut Random(seed);
        let groups = groups(random, if seed < 150 { 6_000 } else { 400_000 });
        let case = Case::new(random, Value::Product, groups.each_ref().map(Vec::as_slice), true);
        seen.extend(check(&case, seed, PLANS).iter().filter_map(|plan| Some(plan.split_once(':')?.0.to_owned())));
    }
    assert_eq!(seen, PLANS.iter().map(ToString::to_string).collect());
}

#[test]
fn products_that_span_several_cache_blocks_are_exact() {
    let shapes: [[&[usize]; 4]; 4] = [
        [&[19], &[270], &[53], &[]],
        [&[1100], &[19], &[7], &[]],
        [&[5], &[9000], &[3], &[]],
        [&[7, 5], &[9, 31], &[13, 2], &[]],
    ];
    for seed in seeds(12) {
        check(&Case::new(&mut Random(seed), Value::Product, shapes[seed as usize % 4], true), seed, &PLANS[2..]);
    }
}

#[test]
fn every_map_is_exact_and_leaves_the_gaps() {
    for seed in seeds(200) {
        let random = &mut Random(seed);
        let extents = groups(random, if seed < 200 { 12_000 } else { 400_000 }).concat();
        let value = random.pick(&[
            Value::Identity,
            Value::Abs,
            Value::AbsBackward,
            Value::Convert,
            Value::Convert,
            Value::Zero,
        ]);
        check(&Case::new(random, value, [&[], &[], &[], &extents], true), seed, &[]);
    }
}

#[test]
fn the_bits_do_not_depend_on_the_number_of_threads() {
    let queues = [1, 2, 7].map(|threads| Queue::with_threads(threads).unwrap());
    let shapes: [[&[usize]; 4]; 7] = [
        [&[], &[600, 700], &[], &[]],
        [&[2, 2], &[2, 2], &[2, 20_000], &[]],
        [&[140], &[300], &[150], &[]],
        [&[90], &[270], &[70], &[]],
        [&[700], &[500], &[2], &[]],
        [&[3], &[70_000], &[2], &[]],
        [&[9], &[11], &[10], &[900]],
    ];
    let mut threaded = 0;
    for seed in seeds(5 * 7) {
        let dtype = [DType::F32, DType::BF16, DType::F64, DType::Complex64, DType::Complex128][seed as usize / 7 % 5];
        let case = Case::of(&mut Random(seed), dtype, Value::Product, shapes[seed as usize % 7], false);
        for &prefer in PLANS {
            let [(one, _), (two, plan), (seven, _)] = queues.each_ref().map(|queue| case.run(queue, Some(prefer)));
            assert!(one.words == two.words && one.words == seven.words, "seed {seed}, {plan}\n{:?}", case.problem);
            threaded += usize::from(plan.ends_with("2 threads"));
        }
    }
    assert!(threaded >= 3 * PLANS.len());
}

#[test]
fn every_tiny_shape_is_exact() {
    for seed in seeds(9 * 5 * 4 * 4) {
        let [m, n, k] = [1 + seed % 9, 1 + seed / 9 % 5, 2 + seed / 45 % 4].map(|extent| [extent as usize]);
        check(&Case::new(&mut Random(seed), Value::Product, [&n, &k, &m, &[]], true), seed, &[]);
    }
}

/// Checks cases of each shape in turn, and gives how many of the plans that ran have these words.
fn count_plans(shapes: &[[&[usize]; 4]], rounds: u64, dtypes: &[DType], prefer: &'static str, words: &str) -> usize {
    let plans = seeds(rounds * shapes.len() as u64).flat_map(|seed| {
        let (random, shape) = (&mut Random(seed), shapes[seed as usize % shapes.len()]);
        let dtype = random.pick(dtypes);
        check(&Case::of(random, dtype, Value::Product, shape, true), seed, &[prefer])
    });
    plans.filter(|plan| plan.contains(words)).count()
}

#[test]
fn tiny_matrices_along_any_axes_and_short_dot_products_are_exact() {
    let shapes: [[&[usize]; 4]; 7] = [
        [&[2, 2], &[2, 2], &[2, 700], &[]],
        [&[3], &[3], &[3, 70, 2], &[]],
        [&[5, 90], &[2], &[2], &[3]],
        [&[], &[3], &[], &[1500]],
        [&[], &[2, 2], &[], &[2, 300]],
        [&[], &[4], &[900], &[]],
        [&[4], &[4], &[], &[400]],
    ];
    assert!(
        count_plans(
            &shapes,
            30,
            &[DType::F32, DType::F64, DType::I32, DType::I64, DType::Complex64, DType::Complex128],
            "small",
            "rows at a time"
        ) > 100
    );
}

#[test]
fn sums_whose_inputs_disagree_on_the_order_of_their_modes_are_exact() {
    let shapes: [[&[usize]; 4]; 3] =
        [[&[], &[150, 170], &[], &[]], [&[], &[33, 9, 70], &[], &[2]], [&[], &[130, 129], &[2], &[]]];
    assert!(count_plans(&shapes, 30, COMPUTING, "reduce", "fastest mode") > 10);
}

#[test]
fn a_real_operand_times_a_complex_one_is_exact_as_a_real_product() {
    let shapes: [[&[usize]; 4]; 3] =
        [[&[], &[90], &[70], &[]], [&[20], &[9, 3], &[19], &[2]], [&[150], &[40], &[], &[]]];
    assert!(count_plans(&shapes, 40, &[DType::Complex64, DType::Complex128], "reduce", "by parts") > 20);
}

#[test]
fn large_bf16_products_are_exact() {
    let shapes: [[&[usize]; 4]; 3] =
        [[&[70], &[65], &[101], &[]], [&[99], &[531], &[98], &[]], [&[9, 13], &[7, 11], &[20, 5], &[2]]];
    // An even number of terms may be read in place, if they are adjacent and aligned.
    let even: [&[usize]; 4] = [&[100], &[66], &[97], &[]];
    let twins = count_plans(&shapes, 3, &[DType::BF16], "packed", "twins")
        + count_plans(&[even], 40, &[DType::BF16], "packed", "twins");
    #[cfg(target_arch = "x86_64")]
    assert_eq!(twins > 0, is_x86_feature_detected!("avx512bf16"));
    #[cfg(not(target_arch = "x86_64"))]
    assert_eq!(twins, 0);
}

#[test]
fn rank_one_updates_and_long_rows_of_maps_are_exact() {
    let shapes: [[&[usize]; 4]; 4] =
        [[&[8], &[], &[8], &[]], [&[70], &[], &[45], &[]], [&[1100], &[], &[17], &[2]], [&[128], &[], &[64], &[]]];
    assert!(count_plans(&shapes, 20, COMPUTING, "map", "map") > 0);
    for seed in seeds(60) {
        let (random, value) = (&mut Random(seed), [Value::Convert, Value::Abs, Value::AbsBackward][seed as usize % 3]);
        let extents = random.pick(&[[2048, 3], [64, 192], [1200, 5]]);
        check(&Case::new(random, value, [&[], &[], &[], &extents], true), seed, &[]);
    }
}
