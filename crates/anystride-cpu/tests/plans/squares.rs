//! Gram products, and products that write one triangle.

use anystride_core::{DType, Triangle};
use anystride_cpu::{PLANS, Queue};

use crate::case::{Case, Random};
use crate::{check, seeds};

const FLOATS: [DType; 6] = [DType::F32, DType::Complex64, DType::F64, DType::Complex128, DType::BF16, DType::F16];

/// The extents of a side, of k and of the batch. The first seven have one mode at most in a side.
const SHAPES: [[&[usize]; 3]; 10] = [
    [&[], &[40], &[3]],
    [&[3], &[3], &[50]],
    [&[30], &[], &[2]],
    [&[7], &[5, 9], &[2]],
    [&[53], &[6], &[]],
    [&[19], &[150], &[]],
    [&[4], &[1500], &[2]],
    [&[2, 2], &[3], &[20]],
    [&[5, 7], &[4, 3], &[]],
    [&[13, 2], &[11], &[2]],
];

#[test]
fn a_gram_product_is_exact_whatever_its_addend() {
    for seed in seeds(60) {
        let (dtype, shape) = (FLOATS[seed as usize / 10 % 6], SHAPES[seed as usize % 10]);
        check(&Case::square(&mut Random(seed), dtype, shape, (true, None), true), seed, PLANS);
    }
}

#[test]
fn a_triangle_is_exact_and_leaves_the_other() {
    for seed in seeds(84) {
        let (random, dtype) = (&mut Random(seed), FLOATS[seed as usize / 7 % 4]);
        let kind = (random.below(3) > 0, Some(random.pick(&[Triangle::Lower, Triangle::Upper])));
        check(&Case::square(random, dtype, SHAPES[seed as usize % 7], kind, true), seed, &["reduce", "packed"]);
    }
}

#[test]
fn a_triangle_in_many_tasks_or_parts_is_exact() {
    let (queue, mut split) = (Queue::with_threads(3).unwrap(), 0);
    for seed in seeds(12) {
        let shape: [&[usize]; 3] = if seed % 2 == 0 { [&[150], &[40], &[]] } else { [&[5], &[12_000], &[2]] };
        let triangle = [None, Some(Triangle::Lower), Some(Triangle::Upper)][seed as usize % 3];
        let case = Case::square(&mut Random(seed), FLOATS[seed as usize / 6 % 6], shape, (true, triangle), true);
        let expected = case.expected();
        for prefer in ["reduce", "packed"] {
            let (out, plan) = case.run(&queue, Some(prefer));
            assert!(out.words == expected.words, "seed {seed}, {plan}\n{:?}", case.problem);
            split += usize::from(plan.contains("parts of"));
        }
    }
    assert!(split >= 6);
}

#[test]
fn a_gram_product_mirrors_bit_for_bit_under_every_plan_and_any_threads() {
    let large: [[&[usize]; 3]; 2] = [[&[5], &[30_000], &[]], [&[140], &[200], &[]]];
    let threads = [1, 3].map(|threads| Queue::with_threads(threads).unwrap());
    for seed in seeds(60) {
        let shape = SHAPES.iter().chain(&large).nth(seed as usize % 12).unwrap();
        let case = Case::square(&mut Random(seed), FLOATS[seed as usize / 12 % 6], *shape, (true, None), false);
        for set in Queue::instruction_sets() {
            for &prefer in PLANS {
                let [(mut one, _), (three, plan)] =
                    threads.each_ref().map(|queue| case.run(&queue.with_instruction_set(set).unwrap(), Some(prefer)));
                assert!(
                    case.mirrors(&mut one) && one.words == three.words,
                    "seed {seed}, {set}, {plan}\n{:?}",
                    case.problem
                );
            }
        }
    }
}
