//! Tasks for the planners' tests.

#[path = "../../tests/hardware/mod.rs"]
pub mod hardware;

use anystride_core::{Alpha, DType, Formula, Mode, Value, normalise};

use super::{Placement, Planner, Task};
use crate::gpu::Gpu;
use crate::program::Program;

/// The task of these modes, whose operands all lie `offset` bytes past a 256-byte boundary.
pub fn task(formula: Formula, modes: &[Mode], offset: usize) -> Task {
    let (summed, kept): (Vec<_>, Vec<_>) = modes.iter().partition(|mode| mode.out == 0);
    let (problem, _) = normalise(formula, Alpha::One, &kept, &summed).unwrap().unwrap();
    let placement = Placement::at(&problem, [offset; 4]);
    Task::new(problem, placement)
}

/// A product of an m×k and a k×n matrix with these strides, into a row-major one.
pub fn product(dtype: DType, [m, n, k]: [usize; 3], [a_m, a_k]: [usize; 2], [b_k, b_n]: [usize; 2]) -> Task {
    let mode = |extent, strides: [usize; 4]| Mode::new(extent, strides.map(|stride| stride as isize));
    let modes = [mode(m, [a_m, 0, 0, n]), mode(n, [0, b_n, 0, 1]), mode(k, [a_k, b_k, 0, 0])];
    task(Formula::plain(Value::Product, dtype, dtype), &modes, 0)
}

/// One planner's program, if it makes an offer.
pub fn program(planner: Planner, task: &Task, gpu: &Gpu, room: usize) -> Option<Program> {
    planner(task, gpu, room).map(|offer| offer.lower(task, gpu).expect("an offer suits its own task"))
}
