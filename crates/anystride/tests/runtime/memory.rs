//! The pool, its limit, and transfers.

use std::sync::Arc;

use anystride::{Complex, DType, Device, ErrorKind, InPlace, Result, Tensor, internal, matmul, with_scratch};

use crate::harness::{Account, Cuda, Job, Scene, Work, assert_all, each_plan, is_mock, set_mock};

on_mock_and_gpu![
    freed_memory_is_cached_until_a_trim,
    a_live_allocation_is_listed_with_its_callers_line,
    freed_memory_does_not_count_against_the_limit,
    running_out_is_an_error_with_sizes_and_the_device_works_afterwards,
    more_than_the_gpu_has_is_refused,
    every_plan_gives_way_to_one_without_scratch,
    a_gram_product_with_an_addend_runs_without_scratch,
    a_framework_can_supply_results_and_scratch,
    a_caller_can_lend_scratch_alone_or_refuse_it,
    vectors_and_bytes_reach_a_gpu_but_no_slice_does,
    transfers_of_any_size_keep_every_byte,
];

const MB: usize = 1_000_000;

fn bytes(device: &Device, count: usize) -> Result<Tensor> {
    Tensor::zeros(device, &[count], DType::U8)
}

fn freed_memory_is_cached_until_a_trim(gpu: &Device) -> Result<()> {
    let cuda = Cuda::enter();
    for queue in [gpu.clone(), gpu.new_stream()?, cuda.lend_stream(gpu)?] {
        let tensors = [bytes(&queue, 60 * MB)?, bytes(&queue, 40 * MB)?, bytes(&queue, 0)?];
        assert_eq!(gpu.memory().in_use(), 100 * MB);
        drop(tensors);
        queue.synchronize()?;
        let memory = gpu.memory();
        assert!(memory.in_use() == 0 && memory.cached() >= 100 * MB && memory.peak() == 100 * MB, "{memory:?}");

        // Neither kept scratch nor a free that is still queued may outlast the trim.
        let mut work = Work::new(&queue, "reduce", DType::F32, [1, 1, 1, 1 << 20])?;
        work.run(&queue)?;
        cuda.delay(&queue);
        drop(work);
        gpu.trim()?;
        assert_eq!((gpu.memory().in_use(), gpu.memory().cached()), (0, 0));
    }
    Ok(())
}

fn a_live_allocation_is_listed_with_its_callers_line(gpu: &Device) -> Result<()> {
    drop(bytes(gpu, 7)?);
    let (_on_gpu, line) = (Tensor::zeros(&gpu.new_stream()?, &[3, 2], DType::F64)?, line!());
    let _on_cpu = bytes(&Device::cpu(), 7)?;
    let [only] = &gpu.live_allocations()[..] else { panic!("{:?}", gpu.live_allocations()) };
    assert_eq!((only.bytes(), only.shape()), (48, &[3, 2][..]));
    assert_eq!((only.location().file(), only.location().line()), (file!(), line));
    Ok(())
}

fn freed_memory_does_not_count_against_the_limit(device: &Device) -> Result<()> {
    device.set_memory_limit(Some(100 * MB));
    drop(bytes(device, 50 * MB)?);
    drop(bytes(&device.new_stream()?, 80 * MB)?);
    bytes(device, 100 * MB).map(drop)
}

fn running_out_is_an_error_with_sizes_and_the_device_works_afterwards(device: &Device) -> Result<()> {
    device.set_memory_limit(Some(500 * MB));
    let held = bytes(device, 30 * MB)?;
    drop(bytes(device, 400 * MB)?);
    let refusal = bytes(device, 480 * MB).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::OutOfMemory);
    for size in [480 * MB, 30 * MB, 500 * MB] {
        assert!(refusal.to_string().contains(&size.to_string()), "{refusal}");
    }
    assert!(device.memory().in_use() == 30 * MB && device.memory().cached() < 100 * MB, "{:?}", device.memory());
    assert_all(&Tensor::full(device, &[100], 2f32)?, 2.0)?;
    drop(held);
    drop(bytes(device, 480 * MB)?);
    device.set_memory_limit(None);
    bytes(device, 510 * MB).map(drop)
}

#[test]
fn the_cpu_keeps_to_its_limit_too() {
    let job = Job::new(|| {
        freed_memory_does_not_count_against_the_limit(&Device::cpu())?;
        let adopt = || Tensor::from_vec(&Device::cpu(), &[60 * MB], vec![0u8; 60 * MB]);
        assert!(adopt().is_ok_and(|_first| adopt().is_err_and(|cause| cause.kind() == ErrorKind::OutOfMemory)));
        running_out_is_an_error_with_sizes_and_the_device_works_afterwards(&Device::cpu())
    });
    job.run(&Scene::default());
}

#[test]
fn on_the_cpu_a_loop_of_products_is_refused_before_its_first_is_written() {
    let job = Job::new(|| {
        let cpu = Device::cpu().with_threads(2)?;
        let ones = |shape: &[usize]| Tensor::full(&cpu, shape, 1f32);
        let (x, weights, scale) = (ones(&[300, 200])?, ones(&[3, 200, 150])?, ones(&[1, 1])?);
        let ends = Tensor::from_slice(&cpu, &[3], &[1, 30, 300])?;
        let (bytes, weight) = (Tensor::full(&cpu, &[300, 200], 1i8)?, Tensor::full(&cpu, &[200, 150], 1i8)?);
        let scaled = anystride::scaled_matmul(&bytes, &weight, Some(scale.view()), Some(scale.view()));
        // The second of these groups has split-K, whose two blocks of scratch are each smaller than the third's one.
        let halves = |shape: &[usize]| Tensor::full(&cpu, shape, anystride::bf16::ONE);
        let (long, deep) = (halves(&[765, 2048])?, halves(&[3, 2048, 64])?);
        let uneven = Tensor::from_slice(&cpu, &[3], &[1, 65, 765])?;
        let grouped = anystride::grouped_matmul;
        for (op, sum) in
            [(grouped(&x, &weights, &ends), 200.0), (scaled, 200.0), (grouped(&long, &deep, &uneven), 2048.0)]
        {
            let mut ran = Vec::new();
            for room in std::iter::successors(Some(16 * MB), |room| (*room > 1000).then_some(room * 7 / 8)) {
                let mut out = Tensor::full(&cpu, &op.result()?.0, -1f32)?;
                cpu.trim()?;
                cpu.set_memory_limit(Some(cpu.memory().in_use() + room));
                let outcome = op.write_to(&mut out).map_err(|cause| cause.kind());
                cpu.set_memory_limit(None);
                assert!(matches!(outcome, Ok(()) | Err(ErrorKind::OutOfMemory)), "{outcome:?}");
                assert_all(&out, if outcome.is_ok() { sum } else { -1.0 })?;
                ran.push(outcome.is_ok());
            }
            assert!(ran[0] && ran.contains(&false), "{ran:?}");
        }
        Ok(())
    });
    job.run(&Scene::default());
}

fn more_than_the_gpu_has_is_refused(gpu: &Device) -> Result<()> {
    for count in [1 << 42, isize::MAX as usize] {
        let refusal = bytes(gpu, count).unwrap_err();
        assert!(refusal.kind() == ErrorKind::OutOfMemory && refusal.to_string().contains("free of"), "{refusal:?}");
    }
    assert_eq!((gpu.memory().in_use(), gpu.memory().peak()), (0, 0));
    assert_all(&Tensor::full(gpu, &[100], 2f32)?, 2.0)
}

/// It takes all of the GPU's memory for a moment, which would fail other tests.
#[test]
#[ignore = "needs the GPU alone"]
fn gpu_memory_runs_out_only_after_the_cache_is_released() {
    let job = Job::new(|| {
        let (gpu, mut held) = (Device::cuda(0)?, Vec::new());
        let refusal = loop {
            match bytes(&gpu, 1 << 30) {
                Ok(tensor) => held.push(tensor),
                Err(refusal) => break refusal,
            }
        };
        assert!(refusal.kind() == ErrorKind::OutOfMemory && refusal.to_string().contains("free of"), "{refusal:?}");
        let most = held.len() << 30;
        drop(held);
        drop(bytes(&gpu.new_stream()?, most)?);
        assert_all(&Tensor::full(&gpu, &[100], 2f32)?, 2.0)
    });
    job.run(&Scene::gpu());
}

fn every_plan_gives_way_to_one_without_scratch(gpu: &Device) -> Result<()> {
    for mut work in each_plan(gpu)? {
        for (value, room) in [(2.0, 100_000), (3.0, 0)] {
            let want = work.fill(value)?;
            gpu.set_memory_limit(Some(gpu.memory().in_use() + room));
            work.run(gpu)?;
            gpu.set_memory_limit(None);
            assert_all(&work.out, want)?;
        }
    }
    Ok(())
}

fn a_gram_product_with_an_addend_runs_without_scratch(gpu: &Device) -> Result<()> {
    const SIDE: usize = 392;
    const K: usize = 136;
    let mut rng = testkit::Rng::with_seed(1);
    // Small integers, whose sums are exact.
    let mut draw = |count| (0..count).map(|_| Complex::new(rng.i8(-4..5).into(), rng.i8(-4..5).into())).collect();
    let (values, mut want): (Vec<Complex<f32>>, Vec<_>) = (draw(SIDE * K), draw(SIDE * SIDE));
    let (x, mut out) = (Tensor::from_slice(gpu, &[SIDE, K], &values)?, Tensor::from_slice(gpu, &[SIDE, SIDE], &want)?);
    gpu.set_memory_limit(Some(gpu.memory().in_use()));
    matmul(&x, x.view().t()?.conj()).plus(InPlace).write_to(&mut out)?;
    let pairs = values.chunks(K).flat_map(|row| values.chunks(K).map(move |column| row.iter().zip(column)));
    for (sum, terms) in want.iter_mut().zip(pairs) {
        *sum = terms.fold(*sum, |sum, (a, b)| sum + a * b.conj());
    }
    assert!(is_mock() || out.to_vec::<Complex<f32>>()? == want);
    Ok(())
}

#[test]
fn mock_only_the_first_call_that_is_short_of_scratch_makes_room() {
    let job = Job::new(|| {
        let gpu = Device::cuda(0)?;
        let mut work = Work::new(&gpu, "split", DType::F32, [1, 2048, 2048, 2048])?;
        // The mock allocates 79 of its 80 GiB, so it always looks as if there might be room.
        let _rest = bytes(&gpu, (79 << 30) - Account::now().held - (10 << 20))?;
        work.run(&gpu)?;
        let first = Account::now().waits;
        (0..20).try_for_each(|_| work.run(&gpu))?;
        assert_eq!(Account::now().waits, first);
        Ok(())
    });
    Scene::mock().map(|mock| job.run(&mock));
}

#[test]
fn mock_the_log_names_the_plan_that_ran_for_want_of_scratch() {
    let job = Job::new(|| {
        let gpu = Device::cuda(0)?;
        let mut work = Work::new(&gpu, "split", DType::F32, [1, 512, 512, 512])?;
        gpu.set_memory_limit(Some(gpu.memory().in_use()));
        work.run(&gpu)
    });
    let Some(mock) = Scene::mock() else { return };
    let log = job.run(&mock.with("ANYSTRIDE_LOG", "debug"));
    assert!(log.contains("k 512") && !log.contains("split:"), "{log}");
}

#[test]
fn mock_a_framework_that_is_short_of_scratch_is_seldom_asked_again() {
    let job = Job::new(|| {
        let (gpu, asked) = (Device::cuda(0)?, std::cell::Cell::new(0));
        let mut work = Work::new(&gpu, "split", DType::F32, [1, 2048, 2048, 2048])?;
        gpu.trim()?;
        let full = |_| {
            asked.set(asked.get() + 1);
            Err(anystride_core::error(ErrorKind::OutOfMemory, "full".to_owned()))
        };
        let mut asks = |free_megabytes| {
            set_mock("MOCK_FREE_MB", free_megabytes);
            internal::with_allocator(&full, false, || work.run(&gpu)).map(|()| asked.take())
        };
        assert!(asks(0)? > 0 && asks(0)? == 0 && asks(1000)? > 0);
        Ok(())
    });
    Scene::mock().map(|mock| job.run(&mock));
}

fn a_framework_can_supply_results_and_scratch(gpu: &Device) -> Result<()> {
    let cuda = Cuda::enter();
    let mut work = Work::new(gpu, "tiled", DType::BF16, [1, 128, 128, 1 << 15])?;
    let (want, before) = (work.fill(2.0)?, gpu.memory().peak());
    let (owners, asked) = (Arc::new(()), std::cell::Cell::new(0));
    let allocator = |bytes| -> Result<(*mut u8, Box<dyn Send + Sync>)> {
        asked.set(asked.get() + 1);
        Ok((cuda.allocate(bytes), Box::new(owners.clone())))
    };
    let result = internal::with_allocator(&allocator, false, || work.op().eval_as(DType::F32))?;
    assert_eq!((asked.get(), Arc::strong_count(&owners), gpu.memory().peak()), (2, 2, before));
    assert_all(&result, want)?;
    drop(result);
    work.run(gpu)?;
    assert_eq!((asked.get(), Arc::strong_count(&owners)), (2, 1));
    Ok(())
}

fn a_caller_can_lend_scratch_alone_or_refuse_it(gpu: &Device) -> Result<()> {
    let cuda = Cuda::enter();
    let mut work = Work::new(gpu, "tiled", DType::BF16, [1, 128, 128, 1 << 15])?;
    let (want, guards, lent) = (work.fill(2.0)?, Arc::new(()), std::cell::Cell::new(0));
    for (has_room, loans) in [(true, 1), (false, 0)] {
        let allocate =
            |bytes| has_room.then(|| (cuda.allocate(bytes), guards.clone())).inspect(|_| lent.update(|n| n + 1));
        // SAFETY: the memory is never freed or used again.
        let result = unsafe { with_scratch(allocate, || work.op().eval_as(DType::F32)) }?;
        assert_eq!((lent.take(), Arc::strong_count(&guards)), (loans, 1));
        assert_all(&result, want)?;
    }
    Ok(())
}

fn vectors_and_bytes_reach_a_gpu_but_no_slice_does(gpu: &Device) -> Result<()> {
    let from_bytes = Tensor::from_bytes(gpu, &[2], DType::I16, &[9, 1, 0, 2, 0][1..])?;
    for x in [from_bytes, Tensor::from_vec(gpu, &[2], vec![1i16, 2])?] {
        assert_eq!(x.to_vec::<i16>()?, [1, 2]);
        assert_eq!(x.as_slice::<i16>().unwrap_err().kind(), ErrorKind::Placement);
    }
    assert_all(&Tensor::full(gpu, &[100], 2f32)?.try_clone()?, 2.0)
}

fn transfers_of_any_size_keep_every_byte(gpu: &Device) -> Result<()> {
    let mut all = vec![0; (21 << 20) + 3];
    testkit::Rng::with_seed(1).fill(&mut all);
    let round_trips = |queue: Device| {
        for count in [0, 1, 4097, (8 << 20) - 1, 8 << 20, all.len()] {
            let bytes = &all[all.len() - count..];
            assert!(Tensor::from_slice(&queue, &[count], bytes)?.to_vec::<u8>()? == bytes, "{count} bytes");
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let other = scope.spawn(|| round_trips(gpu.new_stream()?));
        round_trips(gpu.clone()).and(other.join().unwrap())
    })
}
