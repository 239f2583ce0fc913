//! Property tests of each GPU plan. Nearly every case compiles a kernel, so they are few.
//!
//! With `ANYSTRIDE_TEST_SCALE=0` each test runs only its first two cases, one dense and one wild. That reaches every
//! plan and family, and is quick enough for compute-sanitizer.

use testkit::{Case, Data, Type, Values};

use crate::harness::{Place, Report};

plan_tests! { gpu, anystride_cuda::PLANS:
    map(Some("map")) {
        (all, complex, mixed), 4: small_map SmallMap, large_map LargeMap, transpose Transpose, outer Outer;
        (all, complex, converted), 4: convert Convert;
    }
    reduce(Some("reduce")) {
        (all, complex, mixed), 4: dot Dot, gemv Gemv, axis_sum AxisSum, tiny_output TinyOutput, few_rows FewRows;
    }
    small(Some("small")) {
        (all, complex, mixed), 4: many_tiny ManyTiny, many_small ManySmall, tall_tiny TallTiny;
    }
    tiled(Some("tiled")) {
        [u8 U8, i8 I8, f16 F16, bf16 BF16], 6: tiles Tiles, modes Modes, split_k SplitK;
        [i8 I8, bf16 BF16], 3: many_tiles ManyTiles, few_rows FewRows, many_small ManySmall;
    }
    tiled_portable(Some("tiled-portable")) {
        all, 4: tiles Tiles;
        all, 2: modes Modes, split_k SplitK;
        [f16 F16, f32 F32, f64 F64], 2: many_tiles ManyTiles, small_product SmallProduct;
    }
    repack(Some("repack")) {
        [i8 I8, i32 I32, f16 F16, bf16 BF16, f32 F32, f64 F64, c128 C128], 4: tiles Tiles, modes Modes;
    }
    digits(Some("digits")) {
        [i32 I32], 4: tiles Tiles, modes Modes;
    }
    split(Some("split")) {
        [f32 F32, c64 C64], 4: tiles Tiles, modes Modes, split_k SplitK;
        [f32 F32, c64 C64], 2: many_tiles ManyTiles;
    }
    streamed(Some("streamed")) {
        [f32 F32], 8: tiles Tiles, modes Modes, few_rows FewRows;
        [f32 F32], 3: many_tiles ManyTiles, split_k SplitK;
    }
    thirds(Some("thirds")) {
        [f32 F32, c64 C64], 6: tiles Tiles, modes Modes, split_k SplitK, few_rows FewRows, tall_tiny TallTiny;
        [f32 F32, c64 C64], 3: many_tiles ManyTiles, tiny_output TinyOutput, many_small ManySmall;
    }
    thirds_portable(Some("thirds-portable")) {
        [f32 F32, c64 C64], 4: tiles Tiles, modes Modes, split_k SplitK, few_rows FewRows;
    }
    direct(Some("direct")) {
        [f16 F16, bf16 BF16, f32 F32], 6: tiles Tiles, modes Modes, split_k SplitK;
        [f32 F32], 6: few_rows FewRows, small_product SmallProduct;
        [f32 F32], 3: many_tiles ManyTiles, tiny_output TinyOutput, many_small ManySmall;
    }
    vendor(Some("vendor")) {
        ([f16 F16, bf16 BF16, f32 F32, f64 F64], complex), 8: tiles Tiles, split_k SplitK;
    }
    blocks(Some("blocks")) {
        complex, 4: tiles Tiles, modes Modes, few_rows FewRows, small_product SmallProduct;
    }
    parts(Some("parts")) {
        (complex, [f32_c64 F32 C64, f64_c128 F64 C128]), 4: tiles Tiles, modes Modes, tiny_output TinyOutput;
    }
    widened(Some("widened")) {
        [f16_f32 F16 F32, bf16_f32 BF16 F32], 4: tiles Tiles, modes Modes;
    }
    // These take no ordinary product. The tests of groups and of scales force them.
    singly(Some("singly")) {}
    scaled(Some("scaled")) {}
    dequantized(Some("dequantized")) {}
    quantize(Some("quantize")) {}
    usual(None) {
        (all, complex, mixed, converted), 3: small_product SmallProduct, equation Equation;
        converted, 3: small_map SmallMap, gemv Gemv, tiles Tiles;
    }
}

/// A gate on two distant axes has two modes of k and two short ones. The others have the batch as their fastest mode.
fn small_takes_gates_and_interleaved_batches(place: &Place, dtypes: [Type; 2]) {
    let shapes: [(&str, &[usize]); 5] = [
        ("ijkl,akblc->aibjc", &[2, 2, 2, 2, 5, 37, 24]),
        ("ijkl,akblc->aibjc", &[3, 5, 7, 4, 3, 9, 65]),
        ("ijkl,akbl->aibj", &[2, 2, 2, 2, 33, 300]),
        ("bix,iox->box", &[32, 100, 13, 64]),
        ("bix,iox->box", &[48, 40, 70, 20]),
    ];
    let mut report = Report::new(place);
    for ((equation, extents), dtype) in shapes.into_iter().flat_map(|shape| dtypes.map(|dtype| (shape, dtype))) {
        let case = Case::einsum(equation, extents, dtype);
        assert!(report.check(&case, &Data::draw(&case), Some("small")), "{equation} of {dtype}");
    }
    report.finish();
}

test_in!(gpu, small_takes_real_gates, |place| small_takes_gates_and_interleaved_batches(
    place,
    [Type::BF16, Type::F64]
));
test_in!(gpu, small_takes_complex_gates, |place| {
    small_takes_gates_and_interleaved_batches(place, [Type::C64, Type::C128])
});

/// The guards refuse a few sums of a tile or most of them, and those of a row that has a NaN or only one term.
fn complex_sums_that_a_guard_refuses_are_repaired(place: &Place, plan: &'static str) {
    let (m, n) = (141, 150);
    let mut report = Report::new(place);
    for (spacing, conjugated, k) in [(1, 0, 256), (200, 1, 256), (200, 0, 1300)] {
        let mut case = Case { values: Values::Random, ..Case::einsum("ik,jk->ij", &[m, k, n], Type::C64) };
        (case.inputs[conjugated].conjugated, case.addend) = (true, Some(case.in_place()));
        let mut data = Data::draw(&case);
        for (input, buffer) in data.inputs.iter_mut().flatten().take(2).enumerate() {
            for position in 0..[m, n][input] * k {
                let (row, term, usual) = (position / k, position % k, buffer.get(position));
                let parts = match (input, row, term) {
                    (0, 131, 9) => [1.0, f64::NAN],
                    (_, 77, 20) | (0, 90, 21) => [0.0, usual.imag()],
                    (_, 77, _) | (0, 90, _) | (1, _, 7) => [0.0; 2],
                    (0, _, 7) if row % spacing == 0 => [usual.float(), 1e12],
                    _ => continue,
                };
                buffer.set(position, parts.into());
            }
        }
        report.check(&case, &data, Some(plan));
    }
    report.finish();
}

test_in!(gpu, split_repairs_complex_sums, |place| complex_sums_that_a_guard_refuses_are_repaired(place, "split"));
test_in!(gpu, thirds_repair_complex_sums, |place| complex_sums_that_a_guard_refuses_are_repaired(place, "thirds"));
