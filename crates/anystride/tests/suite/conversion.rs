//! Numeric rule 9: copies between dtypes.

use anystride::{InPlace, copy};
use testkit::{Case, Data, Operation, Type, Values};

use crate::harness::{Array, Place, Report, assert_writes, setting};

fn converts_to_every_dtype(place: &Place, sources: &[Type]) {
    let mut report = Report::new(place);
    let pairs = sources.iter().flat_map(|&from| Type::ALL.map(|to| (from, to)));
    for (from, out_dtype) in pairs.filter(|(from, to)| to.is_complex() || !from.is_complex()) {
        let (operation, values, seed) = (Operation::Copy, Values::Extreme, setting("ANYSTRIDE_TEST_SEED", 0));
        let case = Case { operation, out_dtype, values, seed, ..Case::einsum("i->i", &[20_003], from) };
        report.check(&case, &Data::draw(&case), None);
    }
    report.finish();
}

fn narrow_integers_convert_to_every_dtype(place: &Place) {
    converts_to_every_dtype(place, &[Type::U8, Type::I8, Type::I16]);
}

fn wide_integers_convert_to_every_dtype(place: &Place) {
    converts_to_every_dtype(place, &[Type::I32, Type::I64]);
}

fn halves_convert_to_every_dtype(place: &Place) {
    converts_to_every_dtype(place, &[Type::F16, Type::BF16]);
}

fn wide_floats_convert_to_every_dtype(place: &Place) {
    converts_to_every_dtype(place, &[Type::F32, Type::F64]);
}

fn unsigned_integers_convert_to_every_dtype(place: &Place) {
    converts_to_every_dtype(place, &[Type::U16, Type::U32, Type::U64]);
}

fn bools_and_the_floats_of_8_bits_convert_to_every_dtype(place: &Place) {
    converts_to_every_dtype(place, &[Type::Bool, Type::F8E4M3, Type::F8E5M2]);
}

fn complex_numbers_convert_to_complex_dtypes(place: &Place) {
    converts_to_every_dtype(place, &[Type::C64, Type::C128]);
}

fn every_dtype_can_be_cleared(place: &Place) {
    for dtype in Type::ALL {
        assert_writes(&copy(InPlace).alpha(0), &Array::guards(place.first(), dtype, &[37]), &[0]);
    }
}

fn e4m3_saturates_and_e5m2_overflows(place: &Place) {
    for device in place.devices() {
        let (least, infinity) = (2f64.powi(-9), f64::INFINITY);
        let x = Array::new(device, Type::F32, &[8], &[448., 465., -1000., infinity, f64::NAN, least, least / 2., 1e5]);
        let want = [448., 448., -448., 448., f64::NAN, least, 0., 448.];
        assert_writes(&copy(x.view()), &Array::guards(device, Type::F8E4M3, &[8]), &want);
        let want = [448., 448., -1024., infinity, f64::NAN, least, least / 2., infinity];
        assert_writes(&copy(x.view()), &Array::guards(device, Type::F8E5M2, &[8]), &want);
    }
}

fn a_copy_to_a_float_rounds_once(place: &Place) {
    for device in place.devices() {
        // Each lies just over a tie, and would become that tie in an f32.
        let x = Array::new(device, Type::F64, &[1], &[2049.000001]);
        assert_writes(&copy(x.view()), &Array::guards(device, Type::F16, &[1]), &[2050]);
        let x = Array::new(device, Type::I64, &[1], &[(257i64 << 52) + 1]);
        assert_writes(&copy(x.view()), &Array::guards(device, Type::BF16, &[1]), &[258i64 << 52]);
    }
}

fn a_copy_to_an_integer_saturates_floats_and_wraps_integers(place: &Place) {
    for device in place.devices() {
        let out = Array::guards(device, Type::I8, &[5]);
        let x = Array::new(device, Type::F32, &[5], &[-1.9, 1.9, 300.0, f64::NEG_INFINITY, f64::NAN]);
        assert_writes(&copy(x.view()), &out, &[-1, 1, 127, -128, 0]);
        let x = Array::new(device, Type::I32, &[5], &[-1, 1, 300, -129, 256]);
        assert_writes(&copy(x.view()), &out, &[-1, 1, 44, 127, 0]);
    }
}

in_each_place!(
    narrow_integers_convert_to_every_dtype,
    wide_integers_convert_to_every_dtype,
    halves_convert_to_every_dtype,
    wide_floats_convert_to_every_dtype,
    unsigned_integers_convert_to_every_dtype,
    bools_and_the_floats_of_8_bits_convert_to_every_dtype,
    complex_numbers_convert_to_complex_dtypes,
    every_dtype_can_be_cleared,
    e4m3_saturates_and_e5m2_overflows,
    a_copy_to_a_float_rounds_once,
    a_copy_to_an_integer_saturates_floats_and_wraps_integers,
);
