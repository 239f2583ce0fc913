//! A bad call gets an error that names the cause, and leaves the output as it was.

use anystride::{
    Activation, Complex, DType, Device, ErrorKind, InPlace, Op, Tensor, abs, abs_backward, add, add_product, addbmm,
    addmm, addmv, addr, baddbmm, copy, dot, einsum, matmul,
};
use testkit::Type::{self, F32, F64, I8, I32};

use crate::harness::Array;

/// Asserts that writing to an output of this dtype and shape fails, with a message that holds each of `words`.
#[track_caller]
fn assert_refused(device: &Device, op: Op<'_>, (dtype, shape): (Type, &[usize]), kind: ErrorKind, words: &[&str]) {
    let mut out = Array::new(device, dtype, shape, &[7]);
    let before = out.download().unwrap();
    let error = op.write_to(out.view_mut().unwrap()).expect_err("the call must be refused");
    assert_eq!(error.kind(), kind, "{error}");
    assert!(words.iter().all(|word| error.to_string().contains(word)), "`{error}` lacks one of {words:?}");
    assert_eq!(out.download().unwrap(), before, "`{error}` changed the output");
    assert_eq!(op.explain(out.view()).err().map(|error| error.kind()), Some(kind), "explain differs from `{error}`");
}

fn zeros(device: &Device, dtype: DType, shape: &[usize]) -> Tensor {
    Tensor::zeros(device, shape, dtype).unwrap()
}

fn shapes_that_do_not_fit_are_named(device: &Device) {
    let shapes: [&[usize]; 7] = [&[], &[5], &[3, 4], &[4, 2], &[5, 2], &[2, 3, 4], &[6, 4, 2]];
    let [scalar, vector, a, b, wrong, stack, other_stack] = &shapes.map(|shape| zeros(device, DType::F32, shape));
    let rows: [(Op, &[usize], &[&str]); 14] = [
        (addmm(InPlace, a, wrong), &[3, 2], &["addmm", "[3, 4]", "[5, 2]"]),
        (addmm(InPlace, a, b), &[2, 3], &["addmm", "[3, 2]", "[2, 3]"]),
        (addmm(vector, a, b), &[3, 2], &["addmm", "[5]", "[3, 2]"]),
        (addmm(InPlace, stack, b), &[2, 3, 2], &["addmm", "[2, 3, 4]"]),
        (addmv(InPlace, a, vector), &[3], &["addmv", "[3, 4]", "[5]"]),
        (addr(InPlace, a, vector), &[3, 5], &["addr", "[3, 4]"]),
        (baddbmm(InPlace, stack, other_stack), &[2, 3, 2], &["baddbmm", "[2, 3, 4]", "[6, 4, 2]"]),
        (addbmm(InPlace, stack, other_stack), &[3, 2], &["addbmm", "[2, 3, 4]", "[6, 4, 2]"]),
        (matmul(stack, other_stack), &[2, 3, 2], &["matmul", "[2, 3, 4]", "[6, 4, 2]"]),
        (matmul(scalar, vector), &[5], &["matmul", "[]"]),
        (dot(a, vector), &[], &["dot", "[3, 4]", "[5]"]),
        (add_product(InPlace, a, b), &[3, 4], &["add_product", "[3, 4]", "[4, 2]"]),
        (add(a, vector), &[3, 4], &["add", "[3, 4]", "[5]"]),
        (abs_backward(a, b), &[3, 4], &["abs_backward", "[3, 4]", "[4, 2]"]),
    ];
    for (op, shape, words) in rows {
        assert_refused(device, op, (F32, shape), ErrorKind::Shape, words);
    }
    assert_refused(device, einsum("ij,jk", [a, wrong]), (F32, &[3, 2]), ErrorKind::Shape, &["einsum", "4", "5"]);
}

fn an_output_of_an_earlier_kind_is_refused(device: &Device) {
    let [mask, whole, real, complex] =
        &[DType::Bool, DType::I32, DType::F32, DType::Complex64].map(|dtype| zeros(device, dtype, &[2, 2]));
    let refused = |op, dtype, words: &[&str]| assert_refused(device, op, (dtype, &[2, 2]), ErrorKind::DType, words);
    refused(matmul(whole, real), I32, &["matmul", "f64", "i32", "float or complex"]);
    refused(einsum("ij,jk,kl", [real, real, complex]), F64, &["einsum", "c64", "f64"]);
    refused(matmul(real, real).alpha(Complex::new(0.0, 1.0)), F32, &["matmul", "c64", "f32"]);
    refused(addmm(real, whole, whole), I32, &["addmm", "f64", "i32"]);
    refused(matmul(mask, mask).alpha(2), Type::Bool, &["matmul", "i64", "bool"]);
    refused(abs(real), I32, &["abs", "f32", "i32"]);
    refused(copy(complex), F32, &["copy", "c64", "f32", "real or its imaginary part"]);
    refused(abs_backward(complex, complex), Type::C64, &["abs_backward", "grad", "real"]);
    let relu = matmul(real, complex).activation(Activation::Relu);
    assert_refused(device, relu, (Type::C64, &[2, 2]), ErrorKind::Argument, &["matmul", "Relu", "c64"]);
}

fn floats_of_8_bits_take_no_arithmetic(device: &Device) {
    let [small, real] = &[DType::F8E4M3, DType::F32].map(|dtype| zeros(device, dtype, &[2, 2]));
    for (op, out) in
        [(matmul(small, real), F32), (copy(small).alpha(2), F32), (add(small, real), F32), (abs(real), Type::F8E4M3)]
    {
        assert_refused(device, op, (out, &[2, 2]), ErrorKind::DType, &["f8e4m3", "scaled_matmul"]);
    }
}

/// The kind of error that an operation gives, when either of two would do.
fn kind_of(op: &Op<'_>, dtype: DType) -> ErrorKind {
    let kind = op.eval_as(dtype).expect_err("the call must be refused").kind();
    assert!(matches!(kind, ErrorKind::Argument | ErrorKind::DType), "{kind:?}");
    kind
}

fn integers_refuse_what_they_cannot_hold(device: &Device) {
    let x = &zeros(device, DType::I8, &[2, 2]);
    let refused = |op, kind, word| assert_refused(device, op, (I8, &[2, 2]), kind, &["addmm", word]);
    for alpha in [0.5, f64::NAN, f64::INFINITY, 2f64.powi(31)] {
        refused(addmm(x, x, x).alpha(alpha), ErrorKind::Argument, "alpha");
    }
    refused(addmm(x, x, x).beta(-(1i64 << 31) - 1), ErrorKind::Argument, "beta");
    let gelu = addmm(x, x, x).activation(Activation::Gelu);
    refused(gelu.clone(), kind_of(&gelu, DType::I8), "i8");
}

fn a_copy_to_an_earlier_kind_takes_no_formula(device: &Device) {
    let x = &zeros(device, DType::F32, &[3]);
    for op in [copy(x).alpha(2), copy(x).plus(x), copy(x).activation(Activation::Relu)] {
        assert_refused(device, op.clone(), (I32, &[3]), kind_of(&op, DType::I32), &["copy", "f32", "i32"]);
    }
}

fn options_without_a_meaning_are_refused(device: &Device) {
    let x = &zeros(device, DType::F32, &[2, 2]);
    assert_refused(device, matmul(x, x).beta(2), (F32, &[2, 2]), ErrorKind::Argument, &["matmul", "beta"]);
    assert_refused(device, addmm(x, x, x).plus(x), (F32, &[2, 2]), ErrorKind::Argument, &["addmm", "addend"]);
    let error = addmm(InPlace, x, x).eval().unwrap_err();
    assert!(error.kind() == ErrorKind::Argument && error.to_string().contains("InPlace"), "{error:?}");
}

fn malformed_equations_are_refused(device: &Device) {
    let x = &zeros(device, DType::F32, &[2, 2]);
    for equation in
        ["ij", "ij,jk,kl", "ij,jk->iz", "ij,jk->ii", "ij,jk->i->k", "i.j,jk", "...i...,jk", "ij,j-", "ijk,jk", ""]
    {
        let op = einsum(equation, [x, x]);
        let kind = op.eval().expect_err(equation).kind();
        assert!(matches!(kind, ErrorKind::Argument | ErrorKind::Shape), "{equation}: {kind:?}");
        assert_refused(device, op, (F32, &[2, 2]), kind, &["einsum"]);
    }
}

fn an_output_that_overlaps_itself_is_refused(device: &Device) {
    let rows: [(&[usize], &[isize]); 3] = [(&[2], &[0]), (&[2, 2], &[1, 1]), (&[3, 2], &[1, 2])];
    for (shape, strides) in rows {
        let mut out = Array::new(device, F32, &[8], &[7]).seen_as(shape, strides, 0);
        assert_eq!(out.view_mut().unwrap_err().kind(), ErrorKind::Layout, "{shape:?} {strides:?}");
    }
}

fn operands_in_different_places_are_refused(device: &Device) {
    let (here, host) = (zeros(device, DType::F32, &[2, 2]), zeros(&Device::cpu(), DType::F32, &[2, 2]));
    if device.to_string().starts_with("cpu") {
        matmul(&here, &host).eval().expect("all CPU devices are one place");
    } else {
        for op in [matmul(&here, &host), matmul(&host, &host), addmm(&host, &here, &here)] {
            assert_refused(device, op, (F32, &[2, 2]), ErrorKind::Placement, &["cpu", "cuda"]);
        }
    }
}

fn a_result_too_large_for_memory_is_an_error(device: &Device) {
    let one = zeros(device, DType::F64, &[1, 1]);
    let outer = |side: usize| {
        let column = one.view().broadcast_to(&[side, 1]).unwrap();
        matmul(&column, column.t().unwrap()).eval().expect_err("no device holds this").kind()
    };
    assert_eq!(outer(1 << 26), ErrorKind::OutOfMemory);
    assert!(matches!(outer(1 << 40), ErrorKind::Shape | ErrorKind::OutOfMemory));
    assert_eq!(abs(&one).eval().unwrap().to_vec::<f64>().unwrap(), [0.0]);
}

on_each_device!(
    shapes_that_do_not_fit_are_named,
    an_output_of_an_earlier_kind_is_refused,
    floats_of_8_bits_take_no_arithmetic,
    integers_refuse_what_they_cannot_hold,
    a_copy_to_an_earlier_kind_takes_no_formula,
    options_without_a_meaning_are_refused,
    malformed_equations_are_refused,
    an_output_that_overlaps_itself_is_refused,
    operands_in_different_places_are_refused,
    a_result_too_large_for_memory_is_an_error,
);
