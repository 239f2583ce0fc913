//! A long einsum's memory, and the compiling of its kernels.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anystride::{DType, Device, ErrorKind, InPlace, Op, Result, Tensor, einsum, internal};

use crate::harness::{Cuda, Job, Scene, assert_all, is_mock};

on_mock_and_gpu![
    the_peak_stays_within_max_bytes,
    a_network_is_sliced_when_memory_is_short,
    a_graph_of_slices_holds_one_block,
];

#[test]
fn on_the_cpu_too() {
    let both =
        |cpu| the_peak_stays_within_max_bytes(&cpu).and_then(|()| a_network_is_sliced_when_memory_is_short(&cpu));
    Job::new(|| both(Device::cpu())).run(&Scene::default());
}

const SIDE: usize = 128;

/// Its intermediates take 34 MB.
fn clique(x: &Tensor) -> Op<'_> {
    einsum("ab,ac,ad,bc,bd,cd->", [x; 6])
}

fn assert_counts_every_index(op: &Op, device: &Device) -> Result<()> {
    let total = op.eval()?.to_vec::<f64>()?;
    assert!((device.to_string() != "cpu" && is_mock()) || total == [SIDE.pow(4) as f64]);
    Ok(())
}

fn the_peak_stays_within_max_bytes(device: &Device) -> Result<()> {
    let x = Tensor::full(device, &[SIDE, SIDE], 1f64)?;
    assert_counts_every_index(&clique(&x).max_bytes(6_000_000), device)?;
    assert!(device.memory().peak() <= 6_000_000, "{:?}", device.memory());
    Ok(())
}

fn a_network_is_sliced_when_memory_is_short(device: &Device) -> Result<()> {
    let x = Tensor::full(device, &[SIDE, SIDE], 1f64)?;
    assert!(!clique(&x).explain(&Tensor::zeros(device, &[], DType::F64)?)?.contains("slices"));
    device.set_memory_limit(Some(10_000_000));
    assert_counts_every_index(&clique(&x), device)
}

/// A slice that writes partial sums may convert inputs, or an addend, that the whole call reads as they lie.
#[test]
fn conversions_for_partial_sums_stay_within_max_bytes() {
    let job = Job::new(|| {
        let cpu = Device::cpu();
        let (a, v) = (Tensor::full(&cpu, &[100, 100], 1u16)?, Tensor::full(&cpu, &[100], 1u16)?);
        let mut out = Tensor::full(&cpu, &[], 5u16)?;
        let (before, most) = (cpu.memory().in_use(), AtomicUsize::new(0));
        let watch = || {
            most.fetch_max(Device::cpu().memory().in_use(), Relaxed);
            false
        };
        let total = einsum("ij,j,i->", [&a, &v, &v]).plus(InPlace).max_bytes(300);
        internal::interruptible(total, &watch).write_to(&mut out)?;
        assert_eq!(out.as_slice::<u16>()?, [10_005]);
        assert!((1..=300).contains(&(most.load(Relaxed) - before)), "{before} bytes, then {most:?}");
        Ok(())
    });
    job.run(&Scene::default());
}

fn a_graph_of_slices_holds_one_block(gpu: &Device) -> Result<()> {
    const MAX_BYTES: usize = 3000;
    let (x, mut out) = (Tensor::full(gpu, &[64, 64], 1f32)?, Tensor::zeros(gpu, &[64, 64], DType::F32)?);
    let cube = einsum("ij,jk,kl->il", [&x; 3]).max_bytes(MAX_BYTES);
    assert!(cube.explain(&out)?.contains("slices"));
    let (cuda, before) = (Cuda::enter(), gpu.memory().in_use());
    let (graph, ()) = cuda.capture(gpu, || cube.write_to(&mut out))?;
    assert!(gpu.memory().in_use() - before <= MAX_BYTES, "{before} bytes, then {:?}", gpu.memory());
    graph.replay(gpu)?;
    assert_all(&out, 64.0 * 64.0)
}

/// Another thread may take all free memory at any moment. The last slices are shorter than the others.
#[test]
fn memory_that_runs_out_during_slices_leaves_the_output_whole_or_untouched() {
    let job = Job::new(|| {
        let cpu = Device::cpu();
        let x = Tensor::full(&cpu, &[11, 11], 1f32)?;
        let (mut finished, mut refused) = (0, 0);
        for moment in 0.. {
            cpu.set_memory_limit(None);
            let (mut out, now) = (Tensor::full(&cpu, &[11, 11], -7f32)?, AtomicUsize::new(0));
            let take_all = || {
                if now.fetch_add(1, Relaxed) == moment {
                    Device::cpu().set_memory_limit(Some(0));
                }
                false
            };
            let cube = internal::interruptible(einsum("ij,jk,kl->il", [&x; 3]).max_bytes(200), &take_all);
            let (count, want) = match cube.write_to(&mut out) {
                Err(cause) if cause.kind() == ErrorKind::OutOfMemory => (&mut refused, -7.0),
                outcome => outcome.map(|()| (&mut finished, 121.0))?,
            };
            assert_eq!(out.as_slice::<f32>()?, [want; 121], "at moment {moment}");
            if now.load(Relaxed) <= moment {
                break;
            }
            *count += 1;
        }
        assert!(finished > 0 && refused > 0, "{finished} finished, and {refused} were refused");
        Ok(())
    });
    job.run(&Scene::default());
}

#[test]
fn mock_a_networks_kernels_are_all_compiled_before_its_first_step() {
    let job = Job::new(|| {
        let gpu = Device::cuda(0)?;
        let [a, b, v] = [&[40, 3][..], &[3, 3], &[3]].map(|shape| Tensor::from_fn(&gpu, shape, |_| 1f32));
        einsum("ij,jk,k,i->", [&a?, &b?, &v?, &Tensor::from_fn(&gpu, &[40], |_| 1f32)?]).eval().map(drop)
    });
    let (Some(scene), cache) = (Scene::mock(), tempfile::tempdir().unwrap()) else { return };
    let log = job.run(&scene.with("ANYSTRIDE_CACHE_DIR", cache.path()).with("ANYSTRIDE_LOG", "debug"));
    let (before, after) = log.split_once("f32 Product").expect("each step is logged");
    assert!(before.matches("compiled a kernel").count() > 1 && !after.contains("compiled a kernel"), "{log}");
}
