use std::collections::HashSet;

use anystride_core::{DType, MOST_TERMS};

use crate::gpu::Gpu;
use crate::plan::Task;
use crate::plan::tests::{hardware, product, program};
use crate::program::Program;
use crate::tuning::MOST_PART_BYTES;

fn plan(task: &Task, gpu: &Gpu, room: usize) -> Option<Program> {
    program(super::offer, task, gpu, room)
}

#[test]
fn with_no_room_a_sum_is_not_split() {
    let dot = product(DType::F32, [1, 1, 1 << 24], [0, 1], [1, 0]);
    assert_eq!(plan(&dot, &hardware::H100, usize::MAX).unwrap().steps.len(), 2);
    let program = plan(&dot, &hardware::H100, 0).unwrap();
    assert_eq!((program.steps.len(), program.scratch), (1, 0));
}

#[test]
fn no_thread_takes_too_many_terms() {
    let dot = product(DType::F32, [1, 1, 1 << 40], [0, 0], [0, 0]);
    let program = plan(&dot, &hardware::H100, usize::MAX).unwrap();
    let first = program.launches().next().unwrap();
    assert!(first.grid[1] as usize * first.threads as usize * MOST_TERMS >= 1 << 40);
    assert!(plan(&dot, &hardware::H100, 0).is_none());
}

#[test]
fn a_tiny_output_is_staged_in_every_dtype_and_layout() {
    let (m, n, k) = (29, 31, 1_000_001);
    for dtype in hardware::COMPUTED {
        // Where f64 is slow, the padding of a complex tile costs more than staging saves.
        for gpu in [hardware::H100, hardware::RTX_4090].into_iter().take(if dtype == DType::Complex128 { 1 } else { 2 })
        {
            for (a, b) in [([k, 1], [1, k]), ([k, 1], [n, 1]), ([1, m], [n, 1])] {
                let program = plan(&product(dtype, [m, n, k], a, b), &gpu, usize::MAX).unwrap();
                assert!(program.summary.starts_with("reduce: stages"), "{dtype} {a:?} {b:?}: {program}");
                assert!(program.scratch <= MOST_PART_BYTES);
                assert!(program.launches().all(|launch| launch.shared <= gpu.shared));
            }
        }
    }
}

#[test]
fn a_growing_extent_needs_few_kernels() {
    let mut kernels = HashSet::new();
    for length in (2..2048).step_by(7) {
        for task in [
            product(DType::F16, [length, 1, 64], [64, 1], [1, 0]),
            product(DType::F16, [64, 1, length], [1, 64], [1, 0]),
        ] {
            kernels.extend(
                plan(&task, &hardware::H100, usize::MAX).unwrap().launches().map(|launch| launch.kernel.clone()),
            );
        }
    }
    assert!(kernels.len() <= 6, "{} kernels", kernels.len());
}
