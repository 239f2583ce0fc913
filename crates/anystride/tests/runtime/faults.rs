//! Machines that lack something, and calls that cannot be served.

use anystride::{DType, Device, ErrorKind, Result, Tensor, add, internal, matmul};

use crate::harness::{Job, Scene, Work, assert_all};

on_mock_and_gpu![
    a_device_number_out_of_range_is_refused,
    operands_in_different_places_are_refused,
    cuda_after_a_fork_is_a_clear_error_and_the_cpu_works,
];

/// The body of a test in which the GPU cannot be used. It prints why.
fn falls_back_to_the_cpu() -> Result<()> {
    let refusal = Device::cuda(0).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Unavailable);
    eprintln!("refusal: {refusal}\n{}", internal::devices_report().replace('\n', " | "));
    let best = Device::best()?;
    assert_eq!(best.to_string(), "cpu");
    let x = Tensor::from_slice(&best, &[2, 2], &[1, 2, 3, 4])?;
    assert_eq!(matmul(&x, &x).eval()?.to_vec::<i32>()?, [7, 10, 15, 22]);
    Ok(())
}

/// Both the error and the report of devices must give the cause.
#[track_caller]
fn assert_says(job: &Job, scene: &Scene, cause: &str) {
    let printed = job.run(scene);
    assert_eq!(printed.lines().filter(|line| line.contains(cause)).count(), 2, "`{cause}` in:\n{printed}");
}

#[test]
fn without_a_driver_the_cpu_serves() {
    let job = Job::new(falls_back_to_the_cpu);
    let driver = |file| Scene::default().with("ANYSTRIDE_DRIVER", file);
    assert_says(&job, &driver("/no/libcuda.so.1"), "no NVIDIA driver was found");
    assert_says(&job, &driver("libm.so.6"), "it lacks cuInit");
}

#[test]
fn mock_a_machine_that_falls_short_is_told_why() {
    let job = Job::new(falls_back_to_the_cpu);
    let Some(mock) = Scene::mock() else { return };
    for (name, value, cause) in [
        ("MOCK_VERSION", "11080", "supports CUDA 11.8, but CUDA 12.0"),
        ("MOCK_INIT", "100", "CUDA_ERROR_NO_DEVICE"),
        ("MOCK_INIT", "3", "forked"),
        ("MOCK_INIT", "123456", "(123456)"),
        ("MOCK_GPUS", "0", "the driver sees no GPU"),
        ("MOCK_CAPABILITY", "75", "compute capability 8.0 (Ampere) or later"),
        ("ANYSTRIDE_NVRTC", "/no/libnvrtc.so", "NVRTC cannot be loaded"),
        ("ANYSTRIDE_NVRTC", "libm.so.6", "it lacks nvrtcVersion"),
    ] {
        assert_says(&job, &mock.with(name, value), cause);
    }
}

#[test]
fn mock_a_driver_older_than_nvrtc_is_told_so() {
    let job = Job::new(falls_back_to_the_cpu);
    let Some(mock) = Scene::mock() else { return };
    let (major, path) = anystride_cuda::nvrtc_version().unwrap();
    if major > 12 {
        let scene = mock.with("MOCK_VERSION", "12040").with("ANYSTRIDE_NVRTC", path);
        assert_says(&job, &scene, "but the driver supports only CUDA 12.4");
    }
}

fn multiplies_with_our_own_kernels() -> Result<()> {
    let gpu = Device::cuda(0)?;
    let mut work = Work::new(&gpu, "vendor", DType::BF16, [1, 256, 256, 256])?;
    assert_ne!(internal::plan_name(&work.op(), &work.out.view())?, "vendor");
    let want = work.fill(2.0)?;
    work.run(&gpu)?;
    assert_all(&work.out, want)
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_without_cublaslt_our_kernels_serve() {
    let job = Job::new(multiplies_with_our_own_kernels);
    job.run(&Scene::gpu().with("ANYSTRIDE_CUBLASLT", "/no/libcublasLt.so"));
}

#[test]
fn mock_a_gpu_newer_than_nvrtc_gets_ptx() {
    let job = Job::new(multiplies_with_our_own_kernels);
    Scene::mock().map(|mock| job.run(&mock.with("MOCK_CAPABILITY", "990")));
}

fn a_device_number_out_of_range_is_refused(_: &Device) -> Result<()> {
    for index in [4096, 1 << 32, usize::MAX] {
        let refusal = Device::cuda(index).unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::Unavailable);
        assert!(refusal.to_string().contains(&format!("no cuda:{index}: the driver sees")), "{refusal}");
    }
    Ok(())
}

fn operands_in_different_places_are_refused(gpu: &Device) -> Result<()> {
    let cpu = Device::cpu();
    let (here, there) = (Tensor::full(&cpu, &[4], 1f32)?, Tensor::full(gpu, &[4], 1f32)?);
    let mut out = Tensor::full(gpu, &[4], 5f32)?;
    for op in [add(&here, &there), add(&here, &here), add(&there, &there).on(&cpu)] {
        let refusal = op.write_to(&mut out).unwrap_err();
        assert!(refusal.kind() == ErrorKind::Placement && refusal.to_string().contains("cuda:0"), "{refusal:?}");
    }
    assert_all(&out, 5.0)
}

fn cuda_after_a_fork_is_a_clear_error_and_the_cpu_works(gpu: &Device) -> Result<()> {
    let square = |device: &Device| {
        let x = Tensor::full(device, &[300, 300], 1f32)?;
        assert_all(&matmul(&x, &x).eval()?, 300.0)
    };
    square(&Device::cpu())?;
    let (x, other) = (Tensor::full(gpu, &[4], 1f32)?, gpu.new_stream()?);
    // SAFETY: the child only runs the checks below, and leaves through `_exit`.
    let child = unsafe { libc::fork() };
    if child == 0 {
        let checks = std::panic::AssertUnwindSafe(|| {
            let (new, allocation) = (Device::cuda(0).err(), Tensor::zeros(gpu, &[4], DType::U8).err());
            let (call, read) = (add(&x, &x).eval().err(), x.to_vec::<f32>().err());
            for refusal in
                [new, allocation, call, read, gpu.synchronize().err(), gpu.trim().err(), gpu.new_stream().err()]
            {
                let refusal = refusal.expect("it is refused");
                assert!(
                    refusal.kind() == ErrorKind::Unavailable && refusal.to_string().contains("fork"),
                    "{refusal:?}"
                );
            }
            gpu.set_memory_limit(None);
            assert_eq!(gpu.memory().in_use(), 16);
            drop((x, other));
            square(&Device::best().unwrap()).unwrap();
        });
        // SAFETY: neither call takes a pointer. The alarm ends a child that hangs.
        unsafe {
            libc::alarm(60);
            libc::_exit(std::panic::catch_unwind(checks).is_err().into());
        }
    }
    let mut status = -1;
    // SAFETY: it writes one integer.
    unsafe { libc::waitpid(child, &mut status, 0) };
    assert_eq!(status, 0);
    assert_all(&add(&x, &x).eval()?, 2.0)
}
