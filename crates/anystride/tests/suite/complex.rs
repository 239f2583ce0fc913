//! Complex numbers: conjugated views, parts that keep their own accuracy, and complex scalars.

use anystride::{Complex, Device, InPlace, Tensor, abs, abs_backward, add, addmm, copy, dot, internal, matmul};
use testkit::Type::{self, C64, C128, F32};
use testkit::{Case, Data, Input, Number, Values};

use crate::harness::{Array, Place, Report, assert_writes};

const Z: [[i32; 2]; 4] = [[1, 2], [0, 3], [2, 0], [1, -1]];
const I: Complex<f64> = Complex::I;

/// Products that between them reach every plan.
const SHAPES: [(&str, &[usize]); 6] = [
    ("ik,kj->ij", &[144, 160, 136]),
    ("ik,kj->ij", &[6, 300, 200]),
    ("bik,bkj->bij", &[300, 4, 3, 5]),
    ("ik,k->i", &[70, 900]),
    ("k,k->", &[40_000]),
    ("ij,ij->ij", &[30, 50]),
];

fn every_plan_takes_every_combination_of_conjugates(place: &Place, shapes: &[(&str, &[usize])], dtype: Type) {
    let mut report = Report::new(place);
    for (&(equation, extents), flags) in shapes.iter().flat_map(|shape| (0..16).map(move |flags| (shape, flags))) {
        let mut case = Case { seed: flags, values: Values::Whole, ..Case::einsum(equation, extents, dtype) };
        let [a, b, addend, out] = [1, 2, 4, 8].map(|flag| flags & flag != 0);
        (case.inputs[0].conjugated, case.inputs[1].conjugated, case.out_conjugated) = (a, b, out);
        case.addend = Some(Input { conjugated: addend, layout: Some(case.out.clone()), ..case.in_place() });
        (case.alpha, case.beta) = (Some([1, -2].into()), Some([-3, 1].into()));
        report.check_each_plan(&case, &Data::draw(&case));
    }
    report.finish();
}

fn large_complex64_products_take_all_conjugates(place: &Place) {
    every_plan_takes_every_combination_of_conjugates(place, &SHAPES[..2], C64);
}

fn thin_complex64_products_take_all_conjugates(place: &Place) {
    every_plan_takes_every_combination_of_conjugates(place, &SHAPES[2..], C64);
}

fn large_complex128_products_take_all_conjugates(place: &Place) {
    every_plan_takes_every_combination_of_conjugates(place, &SHAPES[..2], C128);
}

fn thin_complex128_products_take_all_conjugates(place: &Place) {
    every_plan_takes_every_combination_of_conjugates(place, &SHAPES[2..], C128);
}

fn a_small_imaginary_part_keeps_its_accuracy_under_every_plan(place: &Place) {
    let mut report = Report::new(place);
    for (equation, extents) in SHAPES.into_iter().chain([("ik,kj->ij", &[512, 512, 512][..])]) {
        let case = Case { values: Values::Random, ..Case::einsum(equation, extents, C64) };
        let mut data = Data::draw(&case);
        for (buffer, input) in data.inputs.iter_mut().flatten().zip(&case.inputs) {
            for offset in input.layout.as_ref().unwrap().offsets() {
                buffer.set(offset, [1.0, 1e-20 * buffer.get(offset).imag()].into());
            }
        }
        report.check_each_plan(&case, &data);
    }
    report.finish();
    for side in [4, 64, 512] {
        let (x, n) = (Array::new(place.first(), C64, &[side, side], &[[1.0, 2f64.powi(-30)]]), side as f64);
        let out = Array::guards(place.first(), C64, &[side, side]);
        assert_writes(&matmul(x.view(), x.view()), &out, &[[n, n * 2f64.powi(-29)]]);
    }
}

mod placed {
    use super::*;

    in_each_place!(
        large_complex64_products_take_all_conjugates,
        thin_complex64_products_take_all_conjugates,
        large_complex128_products_take_all_conjugates,
        thin_complex128_products_take_all_conjugates,
        a_small_imaginary_part_keeps_its_accuracy_under_every_plan,
    );
}

fn a_conjugated_view_is_conjugated_in_a_batch_and_without_a_sum(device: &Device) {
    for dtype in [C64, C128] {
        let (z, out) = (Array::new(device, dtype, &[3, 2, 2], &Z), Array::guards(device, dtype, &[3, 2, 2]));
        assert_writes(&matmul(z.view(), z.view().conj().t().unwrap()), &out, &[[14, 0], [-1, 7], [-1, -7], [6, 0]]);
        assert_writes(&matmul(z.view().conj(), z.view()), &out, &[[5, -6], [3, 0], [4, 6], [2, 6]]);

        let [a, b] =
            [&[[1, 0], [2, 0]][..], &[[0, 1], [0, 2], [0, 3]]].map(|x| Array::new(device, dtype, &[x.len(), 1], x));
        let want = [-1, -2, -3, -2, -4, -6].map(|im| [0, im]);
        assert_writes(&matmul(a.view(), b.view().conj().t().unwrap()), &Array::guards(device, dtype, &[2, 3]), &want);
    }
}

fn dot_conjugates_only_a_conjugated_view(device: &Device) {
    let [x, y] = [&Z[..2], &Z[2..]].map(|values| Array::new(device, C64, &[2], values));
    assert_writes(&dot(x.view(), y.view()), &Array::guards(device, C64, &[]), &[[5, 7]]);
    assert_writes(&dot(x.view().conj(), y.view()), &Array::guards(device, C64, &[]), &[[-1, -7]]);
}

fn real_times_complex_goes_by_parts(device: &Device) {
    let (x, z) = (Array::new(device, F32, &[2, 2], &[1, 2, 3, 4]), Array::new(device, C64, &[2], &[[0, 1], [1, 0]]));
    assert_writes(&matmul(x.view(), z.view()), &Array::guards(device, C64, &[2]), &[[2, 1], [4, 3]]);

    let infinite = [[f64::INFINITY, 0.0]];
    for side in [1, 160] {
        let (two, z) =
            (Array::new(device, F32, &[side, side], &[2]), Array::new(device, C64, &[side, side], &infinite));
        let out = Array::guards(device, C64, &[side, side]);
        for op in [matmul(two.view(), z.view()), matmul(z.view(), two.view()), copy(z.view()).alpha(2)] {
            assert_writes(&op, &out, &infinite);
        }
    }
}

fn imaginary_scalars_are_not_taken_for_zero(device: &Device) {
    let [a, b, c, nan] =
        [[1.0, 2.0], [3.0, 0.0], [1.0, 1.0], [f64::NAN, 0.0]].map(|x| Array::new(device, C128, &[1, 1], &[x]));
    let op = addmm(InPlace, a.view(), b.view()).alpha(I);
    assert_writes(&op.clone().beta(-I), &c, &[[-5, 2]]);
    assert_writes(&op.beta(I), &nan, &[[f64::NAN; 2]]);
}

fn the_modulus_neither_overflows_nor_underflows(device: &Device) {
    for (dtype, exponent) in [(C64, 120), (C64, -120), (C128, 1000), (C128, -1000)] {
        let unit = 2f64.powi(exponent);
        let z = Array::new(device, dtype, &[3], &[[3.0 * unit, -4.0 * unit], [0.0, unit], [0.0, 0.0]]);
        let grad = Array::new(device, dtype.real(), &[3], &[10]);
        let near = |got: Number, want: [f64; 2], unit: f64| {
            (got.float() / unit - want[0]).hypot(got.imag() / unit - want[1]) <= 40.0 * dtype.unit_roundoff()
        };
        let (mut modulus, mut gradient) =
            (Array::guards(device, dtype.real(), &[3]), Array::guards(device, dtype, &[3]));
        abs(z.view()).write_to(modulus.view_mut().unwrap()).unwrap();
        abs_backward(z.view(), grad.view()).write_to(gradient.view_mut().unwrap()).unwrap();
        let (modulus, gradient) = (modulus.elements(), gradient.elements());
        assert!(modulus.iter().zip([5.0, 1.0, 0.0]).all(|(&got, want)| near(got, [want, 0.0], unit)), "{modulus:?}");
        let wanted = [[6.0, -8.0], [0.0, 10.0], [0.0, 0.0]];
        assert!(gradient.iter().zip(wanted).all(|(&got, want)| near(got, want, 1.0)), "{gradient:?}");
    }
}

fn parts_and_conjugates_are_views(device: &Device) {
    let values = |z: &Tensor| z.to_vec::<Complex<f32>>().unwrap().iter().map(|z| [z.re, z.im]).collect::<Vec<_>>();
    let mut z = Tensor::from_slice(device, &[2], &[Complex::new(1f32, 2.0), Complex::new(3.0, -4.0)]).unwrap();
    assert_eq!(values(&z.view().conj().to_device(&Device::cpu()).unwrap()), [[1.0, -2.0], [3.0, 4.0]]);
    assert_eq!(z.view().conj().flip(0).unwrap().real().unwrap().to_vec::<f32>().unwrap(), [3.0, 1.0]);
    assert!(z.view().conj().step(0, 2).unwrap().is_conj() && !z.view().real().unwrap().conj().is_conj());
    assert!(z.view().real().unwrap().imag().is_err() && z.view_mut().conj().imag().is_err());

    copy(InPlace).alpha(10).write_to(z.view_mut().imag().unwrap()).unwrap();
    assert_eq!(values(&z), [[1.0, 20.0], [3.0, -40.0]]);
    add(InPlace, &Tensor::full(device, &[], Complex::new(0f32, 1.0)).unwrap()).write_to(z.view_mut().conj()).unwrap();
    assert_eq!(values(&z), [[1.0, 19.0], [3.0, -41.0]]);
}

fn a_tensor_can_be_overwritten_with_its_own_conjugate(device: &Device) {
    let (mut z, want) = (Array::new(device, C64, &[5000], &[[1, 2]]), Array::new(device, C64, &[5000], &[[1, -2]]));
    let mut out = z.view_mut().unwrap();
    // SAFETY: both views are of `z`, and `write_checked` allows them to overlap.
    unsafe {
        let same = anystride::View::from_raw_parts(device, out.as_mut_ptr(), out.dtype(), &[5000], &[1]).unwrap();
        internal::write_checked(&copy(same.conj()), &mut out).unwrap();
    }
    assert_eq!(z.elements(), want.elements());
}

on_each_device!(
    a_conjugated_view_is_conjugated_in_a_batch_and_without_a_sum,
    dot_conjugates_only_a_conjugated_view,
    real_times_complex_goes_by_parts,
    imaginary_scalars_are_not_taken_for_zero,
    the_modulus_neither_overflows_nor_underflows,
    parts_and_conjugates_are_views,
    a_tensor_can_be_overwritten_with_its_own_conjugate,
);
