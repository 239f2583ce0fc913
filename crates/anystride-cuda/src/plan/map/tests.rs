use anystride_core::{DType, Formula, Mode, Value};

use super::shape::{Side, choose, order};
use crate::plan::Task;
use crate::plan::tests::{hardware, program, task};

/// An f16 copy over modes given as an extent, the input's stride and the output's.
fn copy(modes: &[(usize, isize, isize)]) -> Task {
    let modes: Vec<_> = modes.iter().map(|&(extent, a, out)| Mode::new(extent, [a, 0, 0, out])).collect();
    task(Formula::plain(Value::Convert, DType::F16, DType::F16), &modes, 0)
}

fn summary(task: &Task) -> String {
    program(super::offer, task, &hardware::H100, 0).unwrap().summary
}

#[test]
fn long_odd_rows_move_in_vectors() {
    assert_eq!(summary(&copy(&[(3001, 1, 1), (3000, 3001, 3008)])), "map: rows of 3001, 8 at a time");
}

#[test]
fn a_fastest_extent_of_three_goes_through_tiles() {
    assert!(summary(&copy(&[(3, 1 << 20, 1), (1 << 20, 1, 3)])).starts_with("map: tiles of 3×"));
}

#[test]
fn tiles_overlap_by_a_sector_only_where_the_output_is_misaligned() {
    for (extent, halo) in [(4096, 0), (4097, 15)] {
        let task = copy(&[(extent, 4000, 1), (4000, 1, extent as isize)]);
        assert_eq!(choose(&task, &task.problem.output_modes(), 1 << 14)[0].halo, halo);
    }
}

#[test]
fn a_tile_gives_both_operands_long_lines_over_several_modes() {
    let task =
        copy(&[(7, 11 * 13 * 50 * 9, 1), (9, 11 * 13 * 50, 7), (50, 11 * 13, 63), (13, 11, 3150), (11, 1, 40950)]);
    let sides = choose(&task, &task.problem.output_modes(), 1 << 14);
    let lengths: Vec<_> = sides.iter().map(|side| side.length).collect();
    assert!(lengths[0] * lengths[1] * lengths[2] >= 200 && lengths[3] * lengths[4] >= 50, "{lengths:?}");
    assert!(lengths.iter().product::<usize>() <= 5 << 12);
    assert_eq!(order(&task, &sides).len(), sides.iter().map(Side::tiles).filter(|&tiles| tiles > 1).count());
}
