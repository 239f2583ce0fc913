//! The layouts that each plan takes.
//!
//! The suite gives a plan tamer cases when it declines wild ones, and the cheapest other plan takes over in use. So a
//! planner that stopped taking strided operands would lose speed with no wrong result to show it.

use anystride::{DType, Device, Result, Tensor, View, einsum, internal};

use crate::harness::{Job, Scene, each_plan};

/// Ways to lay out an operand of shape [batch, rows, k]: a name, its strides, and the offset of its lowest element.
fn layouts([_, rows, k]: [isize; 3]) -> [(&'static str, [isize; 3], usize); 7] {
    [
        ("dense", [rows * k, k, 1], 0),
        ("transposed", [rows * k, 1, rows], 0),
        ("padded", [rows * (k + 16), k + 16, 1], 0),
        ("misaligned", [rows * (k + 1), k + 1, 1], 1),
        ("stepped", [2 * rows * k, 2 * k, 2], 0),
        ("reversed", [rows * k, -k, -1], 0),
        ("overlapping", [rows + k, 1, 1], 0),
    ]
}

/// The layouts of the left operand for which a plan declines a product, as `PLAN: LAYOUT`.
fn declined(device: &Device, plan: &'static str, dtype: DType, [batch, m, n, k]: [usize; 4]) -> Result<Vec<String>> {
    let buffer = Tensor::zeros(device, &[batch * m * (2 * k + 16) + 1], dtype)?;
    let b = Tensor::zeros(device, &[batch, n, k], dtype)?;
    let out = Tensor::zeros(device, &[batch, m, n], dtype.accumulator())?;
    let (shape, mut declined) = ([batch, m, k], Vec::new());
    for (name, strides, lowest) in layouts(shape.map(|extent| extent as isize)) {
        let below = shape.iter().zip(strides).map(|(extent, stride)| (extent - 1) * stride.min(0).unsigned_abs());
        let first = buffer.view().select(0, lowest + below.sum::<usize>())?.as_ptr();
        // SAFETY: each layout lies within `buffer`, which outlives the view.
        let a = unsafe { View::from_raw_parts(device, first, dtype, &shape, &strides) }?;
        let op = internal::prefer(einsum("bmk,bnk->bmn", [a, b.view()]), plan);
        if internal::plan_name(&op, &out.view())? != plan {
            declined.push(format!("{plan}: {name}"));
        }
    }
    Ok(declined)
}

#[test]
fn every_cpu_plan_takes_every_layout() -> Result<()> {
    let cpu = Device::cpu();
    for &plan in internal::plans(&cpu) {
        let sizes = match plan {
            "map" => [3, 100, 70, 1],
            "reduce" => [1, 300, 1, 500],
            "small" => [500, 3, 3, 3],
            "skinny" => [1, 300, 4, 500],
            _ => [1, 200, 200, 200],
        };
        assert_eq!(declined(&cpu, plan, DType::F32, sizes)?, [""; 0]);
    }
    Ok(())
}

#[test]
fn mock_gpu_plans_decline_only_the_layouts_that_their_hardware_cannot_load() {
    let job = Job::new(|| {
        let (gpu, mut all) = (Device::cuda(0)?, Vec::new());
        for work in each_plan(&gpu)? {
            let (&[batch, m, n], &[.., k]) = (work.out.shape(), work.a.shape()) else { unreachable!() };
            all.extend(declined(&gpu, work.plan, work.a.dtype(), [batch, m, n, k])?);
        }
        // Hopper's tensor maps need a stride of 1, and multiples of 16 bytes for the others. `streamed` needs one input
        // that they can read, and turning k round for the left one reverses the right one.
        assert_eq!(
            all,
            ["tiled: misaligned", "tiled: stepped", "tiled: reversed", "tiled: overlapping", "streamed: reversed"]
        );
        Ok(())
    });
    Scene::mock().map(|scene| job.run(&scene));
}
