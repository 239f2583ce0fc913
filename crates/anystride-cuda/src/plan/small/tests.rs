use std::collections::HashMap;

use anystride_core::{DType, Formula, Mode, Operand, Storage, Value};

use super::image::Image;
use super::*;
use crate::gpu::VECTOR;
use crate::plan::tests::{hardware, program, task};
use crate::program::Step;

/// Row-major matrices whose rows have `gap` more elements, and whose operands start `offset` elements in.
fn batch(dtype: DType, [count, m, n, k]: [usize; 4], gap: usize, offset: usize) -> Task {
    let [a, b] = [k + gap, n + gap].map(|pitch| pitch as isize);
    let modes = [
        Mode::new(count, [a * m as isize, b * k as isize, 0, b * m as isize]),
        Mode::new(m, [a, 0, 0, b]),
        Mode::new(n, [0, 1, 0, 1]),
        Mode::new(k, [1, b]),
    ];
    task(Formula::plain(Value::Product, dtype, dtype), &modes, offset * dtype.bytes())
}

#[test]
fn every_small_shape_fits_the_least_shared_memory() {
    let extents = [1, 3, 33, 64];
    for dtype in hardware::COMPUTED {
        for sizes in extents.into_iter().flat_map(|m| extents.map(|n| [[100, m, n, 2], [100, m, n, 64]])).flatten() {
            let program = program(offer, &batch(dtype, sizes, 1, 1), &hardware::RTX_4090, 0).expect("an offer");
            let [Step::Launch(launch)] = &program.steps[..] else { panic!("{program} is not one launch") };
            assert!(launch.shared <= hardware::RTX_4090.shared, "{dtype} {sizes:?}: {program}");
        }
    }
}

#[test]
fn a_product_without_a_short_side_and_a_short_sum_is_declined() {
    for sizes in [[1, 100, 100, 8], [2, 8, 8, 100], [1, 5000, 8, 5000], [9, 8, 8, 1]] {
        assert!(program(offer, &batch(DType::F32, sizes, 0, 0), &hardware::H100, 0).is_none(), "{sizes:?}");
    }
}

#[test]
fn little_work_is_charged_for_its_compile() {
    let program = program(offer, &batch(DType::F16, [12, 20, 20, 64], 0, 0), &hardware::H100, 0).unwrap();
    assert!(program.cost > tuning::WORTH_COMPILING, "{}", program.cost);
}

#[test]
fn a_piece_of_an_image_is_one_piece_of_global_memory() {
    for (dtype, gap, offset) in [(DType::I8, 5, 3), (DType::F16, 1, 0), (DType::F16, 0, 1), (DType::F32, 4, 0)] {
        let shape = Shape::all(&batch(dtype, [3, 5, 2, 20], gap, offset)).remove(0);
        let tile = shape.tile([1; 6], 20, usize::MAX).unwrap();
        for image in Image::choices(&shape, &tile, Operand::A, &[16, 32]) {
            assert!(image.joined > 0);
            let (mut sources, shift) = (HashMap::new(), offset * image.width);
            for (k, row, product) in (0..300).map(|i| (i % 20, i / 20 % 5, i / 100)) {
                let global = shift + (k + (row + 5 * product) * (20 + gap)) * image.width;
                let shared = shift + image.place([k, 0, row, product, 0, 0]);
                assert!(shared < image.bytes && shared % VECTOR == global % VECTOR, "{image:?}");
                assert_eq!(*sources.entry(shared / VECTOR).or_insert(global / VECTOR), global / VECTOR, "{image:?}");
            }
        }
    }
}
