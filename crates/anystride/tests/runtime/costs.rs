//! What a warm call costs.

use anystride::{DType, Device, InPlace, Result, Tensor, addmm};
use testkit::Counting;

use crate::harness::{Cuda, Work, assert_all, lent_again};

on_mock_and_gpu![a_warm_call_allocates_nothing, nor_does_one_that_passes_its_stream_anew_and_needs_scratch];

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn a_warm_call_allocates_nothing(gpu: &Device) -> Result<()> {
    let (x, mut out) = (Tensor::full(gpu, &[16, 16], 1f32)?, Tensor::full(gpu, &[16, 16], 0f32)?);
    addmm(InPlace, &x, &x).write_to(&mut out)?;
    // With no room, scratch would be refused and the call planned again, which allocates.
    gpu.set_memory_limit(Some(gpu.memory().in_use()));
    let before = ALLOCATOR.count();
    (0..99).try_for_each(|_| addmm(InPlace, &x, &x).write_to(&mut out))?;
    assert_eq!(ALLOCATOR.count(), before);
    assert_all(&out, 1600.0)
}

fn nor_does_one_that_passes_its_stream_anew_and_needs_scratch(gpu: &Device) -> Result<()> {
    let lent = Cuda::enter().lend_stream(gpu)?;
    let mut work = Work::new(gpu, "tiled", DType::BF16, [1, 128, 128, 1 << 15])?;
    let want = work.fill(2.0)?;
    work.run(&lent)?;
    let before = ALLOCATOR.count();
    (0..99).try_for_each(|_| work.run(&lent_again(&lent)?))?;
    assert_eq!(ALLOCATOR.count(), before);
    assert_all(&work.out, want)
}
