//! Numeric rules 6 to 8, and 11: long sums, repeatable bits, error bounds on hard inputs, and 64-bit offsets.

use anystride::{DType, Precision, Tensor, dot, matmul};
use testkit::{Buffer, Case, Data, Family, Layout, Number, Rng, Spacing, Type, Values, normal};

use crate::harness::{Array, Place, Report, assert_writes, seed_of, setting, under_each_plan};

fn a_billion_ones_add_up(place: &Place) {
    let one = Tensor::full(place.first(), &[1], 1f32).unwrap();
    let ones = one.view().broadcast_to(&[1 << 30]).unwrap();
    assert_eq!(dot(&ones, &ones).eval().unwrap().to_vec::<f32>().unwrap(), [(1 << 30) as f32]);
}

fn no_accumulator_takes_a_long_sum_alone(place: &Place) {
    // 2²⁰ fifteens are exact in f32. Later ones count as sixteens, so one accumulator would end 5% too high.
    const K: usize = 1 << 22;
    for (dtype, rows) in [(Type::F32, 2), (Type::BF16, 8)] {
        let [a, b] = [3, 5].map(|x| Array::new(place.first(), dtype, &[rows, K], &[x]));
        let op = matmul(a.view(), b.view().t().unwrap());
        for (plan, sums) in under_each_plan(&op, &Array::guards(place.first(), Type::F32, &[rows, rows])) {
            assert!(sums.iter().all(|sum| (sum.float() / (15 * K) as f64 - 1.0).abs() < 1e-3), "{sums:?} {plan}");
        }
    }
}

fn threads_and_streams_do_not_change_the_bits(place: &Place) {
    let mut report = Report::new(place);
    for family in [Family::Dot, Family::Gemv, Family::AxisSum, Family::TinyOutput, Family::FewRows, Family::SplitK] {
        let case = Case::draw(family, Type::F32, Spacing::Dense, seed_of(family, Type::F32));
        // The seed picks the second queue.
        for seed in 0..3 {
            let case = Case { values: Values::Random, seed, ..case.clone() };
            report.check(&case, &Data::draw(&case), None);
        }
    }
    report.finish();
}

fn an_f32_product_is_as_accurate_as_a_plain_sum(place: &Place) {
    const SIDE: usize = 64;
    let mut rng = Rng::with_seed(setting("ANYSTRIDE_TEST_SEED", 0));
    // The shortest sums that each plan takes, and those at which its bursts grow.
    for (k, shift) in [16, 24, 32, 128, 512, 1024].into_iter().flat_map(|k| [(k, 0.0), (k, 5.0)]) {
        let [a, b] =
            [(); 2].map(|()| (0..SIDE * k).map(|_| Type::F32.round(normal(&mut rng) + shift)).collect::<Vec<_>>());
        let (mut truth, mut plain) = (Vec::new(), Vec::new());
        for (row, column) in a.chunks(k).flat_map(|row| b.chunks(k).map(move |column| (row, column))) {
            truth.push(row.iter().zip(column).map(|(x, y)| x * y).sum::<f64>());
            plain.push(Number::Float(row.iter().zip(column).map(|(&x, &y)| x as f32 * y as f32).sum::<f32>().into()));
        }
        let error = |got: &[Number]| got.iter().zip(&truth).map(|(x, y)| (x.float() - y).powi(2)).sum::<f64>().sqrt();
        for device in place.devices() {
            let [a, b] = [&a, &b].map(|values| Array::new(device, Type::F32, &[SIDE, k], values));
            let op = matmul(a.view(), b.view().t().unwrap());
            for (plan, got) in under_each_plan(&op, &Array::guards(device, Type::F32, &[SIDE, SIDE])) {
                // Two plain sums' errors over this many elements differ by about 2%.
                assert!(
                    error(&got) <= 1.08 * error(&plain),
                    "{} against {} for k {k} {plan}",
                    error(&got),
                    error(&plain)
                );
            }
        }
    }
}

/// Checks an f32 product with each plan, with and without an addend in place. `element` gives an operand's value from
/// whether it is the left one, its index along m or n, and its index along k.
fn check_hard_input(report: &mut Report, element: impl Fn(&mut Rng, bool, usize, usize) -> f64) {
    [24, 256].into_iter().for_each(|k| check_sums_of([k, 1], report, &element));
}

/// The inputs hold k's two modes in opposite orders.
fn check_sums_of(
    [slow, fast]: [usize; 2],
    report: &mut Report,
    element: &impl Fn(&mut Rng, bool, usize, usize) -> f64,
) {
    let (m, n, k) = (136, 144, slow * fast);
    let mut case = Case::einsum("ikl,jlk->ij", &[m, slow, fast, n], Type::F32);
    (case.seed, case.values) = (setting("ANYSTRIDE_TEST_SEED", 0), Values::Random);
    let mut rng = Rng::with_seed(case.seed);
    let inputs = [(true, m), (false, n)].map(|(left, rows)| {
        let term = |place: usize| if left { place } else { place % slow * fast + place / slow };
        let mut values = (0..rows * k).map(|position| element(&mut rng, left, position / k, term(position % k)));
        let shape = if left { [rows, slow, fast] } else { [rows, fast, slow] };
        Some(Buffer::filled(Type::F32, &Layout::dense(&shape), &mut || values.next().unwrap().into()))
    });
    for addend in [None, Some(case.in_place())] {
        case.addend = addend;
        report.check_each_plan(&case, &Data { inputs: inputs.to_vec(), ..Data::draw(&case) });
    }
}

fn graded_inputs_keep_the_error_bound(place: &Place) {
    let grade = |index: usize| ((index % 81) as f64 - 40.0).exp2();
    let mut report = Report::new(place);
    check_hard_input(&mut report, |rng, _, row, _| normal(rng) * grade(row));
    check_hard_input(&mut report, |rng, left, _, k| normal(rng) * if left { grade(k) } else { 1.0 / grade(k) });
    check_hard_input(&mut report, |rng, _, _, _| (6.0 * normal(rng)).exp());
    report.finish();
}

fn spikes_that_meet_a_zero_keep_the_error_bound(place: &Place) {
    let mut report = Report::new(place);
    for rows in [1, 50] {
        check_hard_input(&mut report, |rng, left, row, k| match (left, k) {
            (true, 7) if row % rows == 0 => rng.f64().mul_add(20.0, 20.0).exp2(),
            (false, 7) => 0.0,
            _ => normal(rng),
        });
    }
    report.finish();
}

fn rows_at_the_ends_of_the_range_keep_the_error_bound(place: &Place) {
    let mut report = Report::new(place);
    check_hard_input(&mut report, |rng, left, row, _| {
        (rng.f64() - 0.5) * if left { [6e38, 1e-40, 0.0][row % 3] } else { 1e-3 }
    });
    check_hard_input(&mut report, |rng, left, _, _| (rng.f64() - 0.5) * if left { 1e-40 } else { 1e37 });
    report.finish();
}

fn infinities_and_nans_spread_as_in_ieee_arithmetic(place: &Place) {
    let mut report = Report::new(place);
    check_hard_input(&mut report, |rng, left, row, k| match (left, row % 16, k) {
        (true, 1, 5) | (true, 2, 5 | 200) | (false, 9, 77) => f64::INFINITY,
        (true, 3, 255) | (false, 4, 0) => f64::NAN,
        (false, 5, 5) => 0.0,
        _ => normal(rng),
    });
    report.finish();
}

fn inputs_that_hold_bf16_values_keep_the_error_bound(place: &Place) {
    let mut report = Report::new(place);
    for short in [[true, true], [true, false], [false, true]] {
        check_hard_input(&mut report, |rng, left, row, k| {
            // Some values are so far under their line's largest that even their 8 bits need a low half.
            let value = normal(rng) * if (row % 9, k % 7) == (0, 3) { 2f64.powi(-36) } else { 1.0 };
            if short[usize::from(left)] { Type::BF16.round(value) } else { value }
        });
    }
    report.finish();
}

/// One mode of k is split into parts. Two are not, so several blocks halve a line: a cluster, or any after a survey.
fn what_a_long_line_holds_far_along_it_counts(place: &Place) {
    let mut report = Report::new(place);
    for modes in [[2500, 1], [50, 50], [83, 100]] {
        let length = modes[0] * modes[1];
        check_sums_of(modes, &mut report, &|rng, left, row, k| match (left, row % 50, length - k) {
            (true, 1, 9) => 2f64.powi(30),
            (false, 2, 700) => f64::NAN,
            (_, 3, 1300) => normal(rng),
            (_, 3, _) | (false, _, 9) => 0.0,
            (true, _, 2..) => Type::BF16.round(normal(rng)),
            _ => normal(rng),
        });
    }
    report.finish();
}

fn picking_rows_is_exact_through_the_parts_of_a_sum(place: &Place) {
    const K: usize = 2500;
    let (mut rng, device) = (Rng::with_seed(setting("ANYSTRIDE_TEST_SEED", 0)), place.first());
    let values: Vec<_> = (0..K * 72).map(|_| Type::F32.round((4.0 * normal(&mut rng)).exp())).collect();
    let picks: Vec<_> = (0..64 * K).map(|position| i32::from(position % K == position / K * 39)).collect();
    let picked: Vec<_> = values.chunks(72).step_by(39).take(64).flatten().copied().collect();
    let (p, x) = (Array::new(device, Type::F32, &[64, K], &picks), Array::new(device, Type::F32, &[K, 72], &values));
    assert_writes(&matmul(p.view(), x.view()), &Array::guards(device, Type::F32, &[64, 72]), &picked);
}

test_in!(gpu, gpu_lines_count_to_their_ends, what_a_long_line_holds_far_along_it_counts);
test_in!(gpu, gpu_picks_rows_exactly, picking_rows_is_exact_through_the_parts_of_a_sum);

fn a_product_with_a_permutation_is_exact(place: &Place) {
    const N: usize = 192;
    let mut rng = Rng::with_seed(setting("ANYSTRIDE_TEST_SEED", 0));
    let values: Vec<_> = (0..N * N).map(|_| Type::F32.round((4.0 * normal(&mut rng)).exp())).collect();
    let reversal: Vec<_> = (0..N * N).map(|position| i32::from(position / N + position % N == N - 1)).collect();
    let rows_reversed: Vec<_> = values.chunks(N).rev().flatten().copied().collect();
    let columns_reversed: Vec<_> = values.chunks(N).flat_map(|row| row.iter().rev()).copied().collect();
    for device in place.devices() {
        let (x, p) =
            (Array::new(device, Type::F32, &[N, N], &values), Array::new(device, Type::F32, &[N, N], &reversal));
        let out = Array::guards(device, Type::F32, &[N, N]);
        assert_writes(&matmul(p.view(), x.view()), &out, &rows_reversed);
        assert_writes(&matmul(x.view(), p.view()), &out, &columns_reversed);
    }
}

fn ieee_precision_multiplies_all_24_bits(place: &Place) {
    // Each row has two terms that cancel but for the last bit of one of them.
    let row: Vec<f64> = [8_390_657.0, -8_390_656.0].into_iter().chain([0.0; 126]).collect();
    for device in place.devices() {
        let (a, ones) =
            (Array::new(device, Type::F32, &[128, 128], &row), Array::new(device, Type::F32, &[128, 128], &[1]));
        let op = matmul(a.view(), ones.view()).precision(Precision::Ieee);
        assert_writes(&op, &Array::guards(device, Type::F32, &[128, 128]), &[1]);
    }
}

fn offsets_pass_two_to_the_31(place: &Place) {
    const N: usize = 46341;
    let device = place.first();
    let [column, row] = [[N, 1], [1, N]].map(|shape| Tensor::full(device, &shape, 1u8).unwrap());
    let mut out = Tensor::zeros(device, &[N, N], DType::U8).unwrap();
    matmul(&column, &row).write_to(&mut out).unwrap();
    let ones = vec![1u8; 171 * N];
    for first in (0..N).step_by(171) {
        assert!(out.view().narrow(0, first, 171).unwrap().to_vec::<u8>().unwrap() == ones, "rows from {first}");
    }

    // Its first and last rows, as the operand of a product: the offset of the last element passes 2³¹.
    let ends = out.view().step(0, N - 1).unwrap();
    assert_writes(&matmul(&ends, ends.t().unwrap()), &Array::guards(device, Type::I32, &[2, 2]), &[N as i32]);
}

in_each_place!(
    a_billion_ones_add_up,
    no_accumulator_takes_a_long_sum_alone,
    threads_and_streams_do_not_change_the_bits,
    an_f32_product_is_as_accurate_as_a_plain_sum,
    graded_inputs_keep_the_error_bound,
    spikes_that_meet_a_zero_keep_the_error_bound,
    rows_at_the_ends_of_the_range_keep_the_error_bound,
    infinities_and_nans_spread_as_in_ieee_arithmetic,
    inputs_that_hold_bf16_values_keep_the_error_bound,
    a_product_with_a_permutation_is_exact,
    ieee_precision_multiplies_all_24_bits,
    offsets_pass_two_to_the_31,
);
