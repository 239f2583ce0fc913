//! Operands of different dtypes, bools, and unsigned integers.

use anystride::{
    Activation, Complex, DType, Device, InPlace, Tensor, abs, abs_backward, add, copy, dot, einsum, einsum_labels,
    matmul,
};
use testkit::Type::{self, Bool, C64, F16, F32, I8, I32, I64, U16, U32, U64};
use testkit::{Case, Data, Family, Number, Spacing, judge};

use crate::harness::{Array, assert_writes, dtype_of, operation};

#[test]
fn the_result_has_the_first_dtype_that_holds_every_factor() {
    let (types, cpu) = (Type::arithmetic(), Device::cpu());
    let tensors: Vec<_> = types.iter().map(|&dtype| Tensor::zeros(&cpu, &[1], dtype_of(dtype)).unwrap()).collect();
    for index in 0..types.len().pow(3) {
        let picks = [index % types.len(), index / types.len() % types.len(), index / types.len().pow(2)];
        let (_, got) = einsum("i,i,i", picks.map(|pick| &tensors[pick])).result().unwrap();
        let factors = picks.map(|pick| types[pick]);
        assert_eq!(got, dtype_of(Type::holding(&factors)), "{factors:?}");
    }
}

#[test]
fn an_addend_or_a_scalar_raises_only_the_kind() {
    use DType::*;
    let [mask, byte, half, single, double] =
        &[Bool, I8, F16, F32, F64].map(|x| Tensor::zeros(&Device::cpu(), &[2], x).unwrap());
    let rows = [
        (add(double, half), F16),
        (add(single, byte), F32),
        (copy(half).alpha(1e9), F16),
        (copy(single).alpha(Complex::new(0.0, 1.0)), Complex64),
        (add(double, double).beta(Complex::new(2f32, 0.0)), Complex128),
        (add(mask, mask).alpha(1), Bool),
        (add(mask, mask).beta(-1), I64),
        (dot(mask, mask), I64),
    ];
    for (op, want) in rows {
        assert_eq!(op.eval().unwrap().dtype(), want, "{op:?}");
    }
}

#[test]
fn a_conversion_keeps_broadcasts_and_counts_bools_in_bytes() {
    let zeros = |shape: &[usize], dtype| Tensor::zeros(&Device::cpu(), shape, dtype).unwrap();
    let (row, x, out) = (zeros(&[64], DType::I32), zeros(&[64, 64], DType::F64), zeros(&[1000, 64], DType::F64));
    let text = matmul(row.view().broadcast_to(&[1000, 64]).unwrap(), &x).explain(&out).unwrap();
    assert!(text.contains("convert a into a temporary f64 [64]") && text.ends_with(" 512 bytes"), "{text}");

    let mask = zeros(&[1024, 1024], DType::Bool);
    let text = dot(&mask, &mask).explain(&zeros(&[], DType::I64)).unwrap();
    assert!(text.contains("u8 Product") && !text.contains("temporary i64 [1"), "{text}");
}

#[test]
fn slices_give_what_the_whole_does_for_any_dtypes() {
    let (cpu, mut sliced) = (Device::cpu(), 0);
    for seed in 0..600 {
        let case =
            Case::draw_mixed([Family::Equation, Family::SmallProduct][seed as usize % 2], &[], Spacing::Wild, seed);
        let data = Data::draw(&case);
        let layouts = case.inputs.iter().map(Some).chain([case.addend.as_ref()]).map(|input| input?.layout.as_ref());
        let buffers = data.inputs.iter().chain([&data.addend]).zip(layouts);
        let arrays: Vec<_> =
            buffers.map(|(buffer, layout)| Array::upload(&cpu, buffer.as_ref()?, layout?).ok()).collect();
        let op = operation(&case, None, arrays.iter().map(|x| x.as_ref().map(Array::view)).collect()).max_bytes(256);
        let mut out = Array::output(&cpu, &case, &data).unwrap();
        // Some cannot be cut so small.
        let Ok(text) = op.explain(out.view()) else { continue };
        sliced += usize::from(text.contains("slices"));
        op.write_to(out.view_mut().unwrap()).unwrap_or_else(|error| panic!("{case}\n{text}\n{error}"));
        judge(&case, &data, &[out.download().unwrap()])
            .remove(0)
            .unwrap_or_else(|fault| panic!("{case}\n{text}\n{fault}"));
    }
    assert!(sliced > 100, "only {sliced} ran in slices");
}

fn factors_are_promoted_once(device: &Device) {
    let (x, y) = (Array::new(device, I8, &[1], &[100]), Array::new(device, I32, &[2], &[1, 2]));
    let product = einsum("i,i,j->j", [x.view(), x.view(), y.view()]).eval().unwrap();
    assert_eq!(product.to_vec::<i32>().unwrap(), [10_000, 20_000]);
}

fn a_mask_and_an_image_multiply_floats(device: &Device) {
    let (x, mask) = (Array::new(device, F32, &[2, 2], &[1, 2, 3, 4]), Array::new(device, Bool, &[2, 2], &[0, 0, 1, 1]));
    assert_writes(&einsum("ij,ij->i", [x.view(), mask.view()]), &Array::guards(device, F32, &[2]), &[0, 7]);
    let (image, weights) = (Array::new(device, U16, &[1, 2], &[40_000, 2]), Array::new(device, F32, &[2], &[0.5, 1.0]));
    assert_writes(&matmul(image.view(), weights.view()), &Array::guards(device, F32, &[1]), &[20_002]);
}

fn a_narrow_output_never_rounds_an_input(device: &Device) {
    // 2049 is no f16, and 2²⁴ + 1 no f32.
    for (dtype, large, out) in [(F32, 2049, F16), (I32, (1 << 24) + 1, F32), (Type::F64, (1 << 24) + 1, C64)] {
        let (x, y) = (Array::new(device, dtype, &[2], &[large, large - 1]), Array::new(device, I8, &[2], &[1, -1]));
        assert_writes(&dot(x.view(), y.view()), &Array::guards(device, out, &[]), &[1]);
    }
}

fn no_count_of_bools_wraps_to_false(device: &Device) {
    // The product of the bytes would be 2³², and the chain has 2⁶⁹ paths.
    let bytes = Tensor::from_bytes(device, &[1 << 18], DType::Bool, &vec![128; 1 << 18]).unwrap();
    assert_writes(&matmul(&bytes, &bytes), &Array::guards(device, Bool, &[]), &[1]);
    assert_writes(&dot(&bytes, &bytes), &Array::guards(device, I64, &[]), &[1 << 18]);
    let ones = Tensor::full(device, &[2, 2], true).unwrap();
    let chain = einsum_labels((0..70).map(|at| (&ones, [at, at + 1])), &[0, 70]);
    assert_writes(&chain, &Array::guards(device, Bool, &[2, 2]), &[1]);
}

fn rust_never_sees_a_bool_that_is_neither(device: &Device) {
    let mask = Tensor::from_bytes(device, &[3], DType::Bool, &[0, 1, 200]).unwrap();
    assert_eq!(mask.to_vec::<bool>().unwrap().into_iter().map(u8::from).collect::<Vec<_>>(), [0, 1, 1]);
    assert!(mask.as_slice::<bool>().is_err());
}

fn unsigned_integers_have_no_sign(device: &Device) {
    for (dtype, bits) in [(U16, 16), (U32, 32), (U64, 64)] {
        let values = [Number::Int((1 << bits) - 3), Number::Int(0)];
        let (x, out) = (Array::new(device, dtype, &[2], &values), Array::guards(device, dtype, &[2]));
        assert_writes(&abs(x.view()), &out, &values);
        assert_writes(&copy(x.view()).activation(Activation::Relu), &out, &values);
        assert_writes(&abs_backward(x.view(), x.view()), &out, &values);
        assert_writes(&add(InPlace, x.view()).alpha(-1), &Array::new(device, dtype, &[2], &[1]), &[4, 1]);
    }
    let one = Array::new(device, U64, &[1], &[1]);
    let greatest = [Number::Int(u64::MAX.into())];
    assert_writes(&copy(one.view()).alpha(u64::MAX), &Array::guards(device, U64, &[1]), &greatest);
    assert!(copy(&Tensor::full(device, &[1], 1u32).unwrap()).alpha(1u64 << 32).eval().is_err());
}

on_each_device!(
    factors_are_promoted_once,
    a_mask_and_an_image_multiply_floats,
    a_narrow_output_never_rounds_an_input,
    no_count_of_bools_wraps_to_false,
    rust_never_sees_a_bool_that_is_neither,
    unsigned_integers_have_no_sign,
);
