//! Inputs that other libraries have got wrong. Each runs with every plan that takes it.

use anystride::{
    DType, Device, InPlace, Order, Tensor, abs, abs_backward, add_product, addbmm, addmm, addmv, addr, blas, einsum,
    matmul,
};
use testkit::Type::{self, BF16, F16, F32, I8, I32, I64};

use crate::harness::{Array, assert_writes};

const X: [i32; 4] = [1, 2, 3, 4];

fn floats(device: &Device, shape: &[usize], values: &[i32]) -> Array {
    Array::new(device, F32, shape, values)
}

fn nans(device: &Device, shape: &[usize]) -> Array {
    Array::guards(device, F32, shape)
}

fn a_stride_may_be_zero(device: &Device) {
    let (a, b) = (floats(device, &[1, 2], &[1, 2]), floats(device, &[2], &[3, 4]).seen_as(&[2, 2], &[1, 0], 0));
    assert_writes(&matmul(a.view(), b.view()), &nans(device, &[1, 2]), &[11, 11]);
}

fn a_batch_may_share_its_left_operand(device: &Device) {
    let (x, b) = (floats(device, &[2, 2], &X), floats(device, &[2, 2, 2], &[1, 0, 0, 1, 2, 0, 0, 2]));
    let op = matmul(x.view().broadcast_to(&[2, 2, 2]).unwrap(), b.view());
    assert_writes(&op, &nans(device, &[2, 2, 2]), &[1, 2, 3, 4, 2, 4, 6, 8]);
}

fn an_inner_batch_axis_broadcasts(device: &Device) {
    let (a, b) = (floats(device, &[2, 3, 1, 4], &[1]), floats(device, &[2, 1, 4, 1], &[1]));
    assert_writes(&matmul(a.view(), b.view()), &nans(device, &[2, 3, 1, 1]), &[4]);
}

fn a_stride_may_be_negative(device: &Device) {
    let (x, v) = (floats(device, &[2, 2], &X), floats(device, &[3], &[5, 6, 7]).seen_as(&[2], &[-1], 2));
    assert_writes(&matmul(x.view(), v.view()), &nans(device, &[2]), &[19, 45]);
}

fn the_stride_of_an_extent_of_one_is_ignored(device: &Device) {
    for stride in [1, 0, -7, 1 << 40] {
        let (a, v) = (floats(device, &[2], &[1, 2]).seen_as(&[1, 2], &[stride, 1], 0), floats(device, &[2], &[3, 4]));
        assert_writes(&matmul(a.view(), v.view()), &nans(device, &[1]), &[11]);
    }
}

fn an_input_may_overlap_itself(device: &Device) {
    let (a, b) = (floats(device, &[4], &X).seen_as(&[3, 2], &[1, 1], 0), floats(device, &[2, 2], &[1, 1, 0, 1]));
    assert_writes(&matmul(a.view(), b.view()), &nans(device, &[3, 2]), &[1, 3, 2, 5, 3, 7]);
}

fn a_new_pitch_gets_a_new_plan(device: &Device) {
    let b = floats(device, &[128, 64], &[1]);
    for pitch in [128, 130] {
        let row: Vec<_> = (0..pitch).map(|column| if column < 128 { 1.0 } else { f64::NAN }).collect();
        let a = Array::new(device, F32, &[64, pitch], &row).seen_as(&[64, 128], &[pitch as isize, 1], 0);
        assert_writes(&matmul(a.view(), b.view()), &nans(device, &[64, 64]), &[128]);
    }
}

fn gemm_follows_its_leading_dimensions(device: &Device) {
    let vector = |values: &[u8]| Tensor::from_fn(device, &[values.len()], |index| f32::from(values[index[0]])).unwrap();
    let counting: Vec<u8> = (0..12).collect();
    let transposed = [0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11];
    for (trans_b, b, offset, ldb) in [(false, vector(&counting), 1, 4), (true, vector(&transposed), 3, 3)] {
        let (a, mut c) = (vector(&counting[..6]), vector(&counting[..8]));
        let b = b.view().narrow(0, offset, 12 - offset).unwrap();
        let mut window = c.view_mut().narrow(0, 1, 7).unwrap();
        blas::gemm(false, trans_b, 2, 3, 3, 1.0, &a, 3, b, ldb, 1.0, &mut window, 4).unwrap();
        assert_eq!(c.to_vec::<f32>().unwrap(), [0., 24., 28., 32., 4., 73., 86., 99.]);
    }
}

fn an_empty_integer_sum_scales_the_addend(device: &Device) {
    let (a, x) = (Array::guards(device, I32, &[2, 0]), Array::guards(device, I32, &[0]));
    assert_writes(&addmv(InPlace, a.view(), x.view()).beta(3), &Array::new(device, I32, &[2], &[1]), &[3]);
}

fn addbmm_of_no_batches_scales_the_addend(device: &Device) {
    let none = nans(device, &[0, 1, 1]);
    assert_writes(&addbmm(InPlace, none.view(), none.view()).beta(2), &floats(device, &[1, 1], &[5]), &[10]);
}

fn an_output_may_be_empty(device: &Device) {
    let (a, b) = (nans(device, &[0, 3]), nans(device, &[3, 2]));
    let result = matmul(a.view(), b.view()).eval().unwrap();
    assert_eq!((result.shape(), result.to_vec::<f32>().unwrap()), (&[0, 2][..], vec![]));
}

fn a_zero_factor_hides_the_nan_of_a_single_element(device: &Device) {
    let (x, y) = (floats(device, &[1], &[2]), floats(device, &[1], &[3]));
    assert_writes(&addr(InPlace, x.view(), y.view()).beta(0), &nans(device, &[1, 1]), &[6]);
    let (a, b) = (nans(device, &[1, 1]), floats(device, &[1, 1], &[1]));
    assert_writes(&addmm(InPlace, a.view(), b.view()).alpha(0).beta(3), &floats(device, &[1, 1], &[2]), &[6]);
}

fn add_product_takes_rank_zero(device: &Device) {
    let (a, b) = (floats(device, &[], &[2]), floats(device, &[], &[3]));
    assert_writes(&add_product(InPlace, a.view(), b.view()).beta(0), &nans(device, &[]), &[6]);
}

fn add_product_sums_the_axes_that_the_output_lacks(device: &Device) {
    let (a, b) = (floats(device, &[2, 1], &[1, 2]), floats(device, &[2], &[10, 20]));
    assert_writes(&add_product(InPlace, a.view(), b.view()), &floats(device, &[2], &[1]), &[31, 61]);
}

fn a_column_major_stack_is_a_matrix(device: &Device) {
    let element = |index: &[usize]| (1 + 2 * index[0] + index[1] + 4 * index[2]) as f32;
    let stack = Tensor::from_fn_in(Order::ColumnMajor, device, &[2, 2, 2], element).unwrap();
    let matrix = stack.view().permute(&[2, 1, 0]).unwrap().reshape(&[2, 4]).unwrap().t().unwrap();
    let identity = floats(device, &[2, 2], &[1, 0, 0, 1]);
    assert_writes(&matmul(matrix, identity.view()), &nans(device, &[4, 2]), &[1, 5, 3, 7, 2, 6, 4, 8]);
}

fn a_batch_may_pass_65535(device: &Device) {
    let a = floats(device, &[65537, 1, 2], &(0..65537).flat_map(|i| [i, 1]).collect::<Vec<_>>());
    let b = floats(device, &[65537, 2, 1], &[1]);
    assert_writes(&matmul(a.view(), b.view()), &nans(device, &[65537, 1, 1]), &(1..=65537).collect::<Vec<_>>());
}

fn any_operand_may_be_misaligned(device: &Device) {
    for odd in 0..4 {
        let ones =
            |operand| Array::new(device, F16, &[257], &[1]).seen_as(&[16, 16], &[16, 1], usize::from(operand == odd));
        let [a, b, t, out] = [0, 1, 2, 3].map(ones);
        assert_writes(&addmm(t.view(), a.view(), b.view()), &out, &[17]);
    }
}

fn halves_are_summed_in_f32(device: &Device) {
    for side in [1, 16] {
        let ones = Array::new(device, BF16, &[side, 4096], &[1]);
        let out = Array::guards(device, BF16, &[side, side]);
        assert_writes(&matmul(ones.view(), ones.view().t().unwrap()), &out, &[4096]);
    }
}

fn the_parts_of_a_split_sum_are_not_halves(device: &Device) {
    for side in [1, 16] {
        let a = Array::new(device, F16, &[side, 8192], &[256]);
        let b = Array::new(device, F16, &[side, 8192], &[[1; 4096], [-1; 4096]].concat());
        assert_writes(&matmul(a.view(), b.view().t().unwrap()), &Array::guards(device, F16, &[side, side]), &[0]);
    }
}

fn f32_is_not_rounded_to_tf32(device: &Device) {
    let (a, identity) =
        (floats(device, &[256, 256], &[2049]), floats(device, &[256, 256], &[&[1], &[0; 256][..]].concat()));
    assert_writes(&matmul(a.view(), identity.view()), &nans(device, &[256, 256]), &[2049]);
}

fn integers_never_pass_through_floats(device: &Device) {
    let big = (1 << 53) + 1;
    let rows: [(Type, i64, i64, i64); 4] =
        [(I32, 4097, 4097, 16_785_409), (I64, big, 1, big), (I64, 1 << 62, 4, 0), (I8, 100, 3, 44)];
    for (dtype, a, b, want) in rows {
        // Alone, and as the only term of a sum that is not zero.
        for side in [1, 16] {
            let row = |first| Array::new(device, dtype, &[side, side], &[&[first], &[0; 15][..]].concat());
            let (a, b) = (row(a), row(b));
            let out = Array::guards(device, dtype, &[side, side]);
            assert_writes(&matmul(a.view(), b.view().t().unwrap()), &out, &[want]);
        }
    }
}

fn abs_wraps_the_minimum_and_clears_the_sign_of_zero(device: &Device) {
    let least = Array::new(device, I8, &[1], &[-128]);
    assert_writes(&abs(least.view()), &Array::guards(device, I8, &[1]), &[-128]);
    assert_writes(&abs(Array::new(device, F32, &[1], &[-0.0]).view()), &nans(device, &[1]), &[0.0]);
    let (x, grad) = (floats(device, &[3], &[-2, 0, 3]), floats(device, &[3], &[5]));
    assert_writes(&abs_backward(x.view(), grad.view()), &nans(device, &[3]), &[-5, 0, 5]);
}

fn einsum_broadcasts_a_label_of_extent_one(device: &Device) {
    let (a, b) = (floats(device, &[2], &[2, 3]), floats(device, &[1], &[4]));
    assert_writes(&einsum("i,i", [a.view(), b.view()]), &nans(device, &[]), &[20]);
}

fn einsum_sums_labels_that_one_operand_has(device: &Device) {
    let x = floats(device, &[2, 2], &X);
    assert_writes(&einsum("ab,cd->ca", [x.view(), x.view()]), &nans(device, &[2, 2]), &[9, 21, 21, 49]);
}

fn einsum_takes_diagonals(device: &Device) {
    let x = floats(device, &[2, 2, 3], &(0..12).collect::<Vec<_>>());
    assert_writes(&einsum("iij->ij", [x.view()]), &nans(device, &[2, 3]), &[0, 1, 2, 9, 10, 11]);
}

fn the_limits_are_rank_64_and_10_000_operands(device: &Device) {
    let shape: Vec<usize> = (0..64).map(|axis| if axis % 8 == 0 { 2 } else { 1 }).collect();
    assert_writes(&abs(floats(device, &shape, &[-1, 2]).view()), &nans(device, &shape), &[1, 2]);
    assert!(Tensor::zeros(device, &[1; 65], DType::F32).is_err());

    let x = floats(device, &[2], &[2, -1]);
    let power = |operands: usize| format!("{}->i", vec!["i"; operands].join(","));
    assert_writes(&einsum(&power(64), (0..64).map(|_| x.view())), &nans(device, &[2]), &[2f64.powi(64), 1.0]);
    assert!(einsum(&power(10_001), (0..10_001).map(|_| x.view())).eval().is_err());
}

on_each_device!(
    a_stride_may_be_zero,
    a_batch_may_share_its_left_operand,
    an_inner_batch_axis_broadcasts,
    a_stride_may_be_negative,
    the_stride_of_an_extent_of_one_is_ignored,
    an_input_may_overlap_itself,
    a_new_pitch_gets_a_new_plan,
    gemm_follows_its_leading_dimensions,
    an_empty_integer_sum_scales_the_addend,
    addbmm_of_no_batches_scales_the_addend,
    an_output_may_be_empty,
    a_zero_factor_hides_the_nan_of_a_single_element,
    add_product_takes_rank_zero,
    add_product_sums_the_axes_that_the_output_lacks,
    a_column_major_stack_is_a_matrix,
    a_batch_may_pass_65535,
    any_operand_may_be_misaligned,
    halves_are_summed_in_f32,
    the_parts_of_a_split_sum_are_not_halves,
    f32_is_not_rounded_to_tf32,
    integers_never_pass_through_floats,
    abs_wraps_the_minimum_and_clears_the_sign_of_zero,
    einsum_broadcasts_a_label_of_extent_one,
    einsum_sums_labels_that_one_operand_has,
    einsum_takes_diagonals,
    the_limits_are_rank_64_and_10_000_operands,
);
