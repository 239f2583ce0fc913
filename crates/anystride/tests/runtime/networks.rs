//! A long einsum's memory, and the compiling of its kernels.

use anystride::{DType, Device, Op, Result, Tensor, einsum};

use crate::harness::{Job, Scene, is_mock};

on_mock_and_gpu![the_peak_stays_within_max_bytes, a_network_is_sliced_when_memory_is_short];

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
