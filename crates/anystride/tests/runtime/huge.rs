//! Every plan on an operand of more than 2³² elements. It needs up to 40 GB, and is skipped on a smaller GPU.
//!
//! Row i of `a` holds (i mod 251) - 125 throughout and `b` holds ones, so a row that is read or written at an offset
//! that wrapped round shows in the result. Every element of the result is checked on the GPU, and its ends on the host.

use anystride::{DType, Device, ErrorKind, InPlace, Result, Tensor, abs, add, copy, einsum, internal};

use crate::harness::{Job, Scene, is_mock, real_plans};

const PERIOD: usize = 251;

/// The dtype, whether each row has a `b` of its own, and n and k.
fn shape_for(plan: &str) -> (DType, bool, usize, usize) {
    match plan {
        "map" => (DType::I8, false, 1, 1),
        "reduce" => (DType::F16, false, 1, 4096),
        "small" => (DType::I8, true, 1, 16),
        "tiled" | "tiled-portable" | "vendor" => (DType::F16, false, 128, 4096),
        "repack" => (DType::F16, false, 128, 4095),
        "digits" => (DType::I32, false, 128, 4096),
        "split" | "streamed" | "thirds" | "thirds-portable" | "direct" => (DType::F32, false, 128, 4096),
        other => panic!("no product is listed for the plan `{other}`"),
    }
}

fn check(gpu: &Device, plan: &'static str) -> Result<()> {
    let (dtype, batched, n, k) = shape_for(plan);
    let periods = ((1 << 32) / (k * PERIOD) + 1usize).next_multiple_of(64);
    let rows = periods * PERIOD;
    let value = |row: usize| (row % PERIOD) as f32 - 125.0;
    let values = Tensor::from_fn(gpu, &[PERIOD, 1], |index| value(index[0]))?;
    let a = copy(values.view().broadcast_to(&[periods, PERIOD, k])?).eval_as(dtype)?;
    let one = Tensor::full(gpu, &[], 1f32)?;
    let ones = |shape: &[usize]| copy(one.view().broadcast_to(shape)?).eval_as(dtype);

    let out_dtype = if plan == "map" { dtype } else { dtype.accumulator() };
    let (b, equation, a_shape) = if batched {
        (ones(&[rows / 4, n + 3, k])?, "bmk,bnk->bmn", vec![rows / 4, 4, k])
    } else {
        (ones(&[n, k])?, "mk,nk->mn", vec![rows, k])
    };
    let op = internal::prefer(einsum(equation, [a.view().reshape(&a_shape)?, b.view()]), plan);
    let mut out = op.eval_as(out_dtype)?;
    assert_eq!(internal::plan_name(&op, &out.view())?, plan);
    drop(op);
    drop((a, b));
    if is_mock() {
        return Ok(());
    }

    let n = out.shape()[out.shape().len() - 1];
    for first in [0, rows - 2 * PERIOD] {
        let part = out.view().reshape(&[rows, n])?.narrow(0, first, 2 * PERIOD)?;
        for (index, got) in copy(part).eval_as(DType::F32)?.to_vec::<f32>()?.into_iter().enumerate() {
            assert_eq!(got, value(first + index / n) * k as f32, "{plan}: row {}", first + index / n);
        }
    }
    let values = copy(&values).eval_as(out_dtype)?;
    let mut errors = out.view_mut().reshape(&[periods, PERIOD, n])?;
    add(InPlace, &values).alpha(-(k as i64)).write_to(&mut errors)?;
    abs(InPlace).write_to(&mut errors)?;
    let total = einsum("prn->", [errors.view()]).eval_as(out_dtype.accumulator())?;
    assert_eq!(copy(&total).eval_as(DType::F64)?.to_vec::<f64>()?, [0.0], "{plan}: the sum of the errors");
    Ok(())
}

fn every_plan() -> Result<()> {
    let gpu = Device::cuda(0)?;
    for plan in real_plans(&gpu) {
        match check(&gpu, plan) {
            Err(refusal) if refusal.kind() == ErrorKind::OutOfMemory => eprintln!("{plan} is skipped: {refusal}"),
            outcome => outcome.map(|()| eprintln!("{plan} passed"))?,
        }
        gpu.trim()?;
    }
    Ok(())
}

#[test]
fn mock_every_plan_launches_within_the_drivers_limits() {
    let job = Job::new(every_plan);
    Scene::mock().map(|scene| job.run(&scene));
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_every_plan_is_right_on_more_than_four_billion_elements() {
    let job = Job::new(every_plan);
    job.run(&Scene::gpu());
}
