//! Order across streams and threads, and living beside the caller's own CUDA code.

use std::thread;

use anystride::{DType, Device, InPlace, Result, Tensor, ViewMut, add, copy, dot};

use crate::harness::{Cuda, Work, assert_all, each_plan, set_mock};

on_mock_and_gpu![
    a_tensor_is_written_on_one_stream_read_on_another_and_dropped_on_a_third_thread,
    memory_that_another_stream_still_reads_is_not_reused,
    a_write_waits_for_every_reader,
    calls_on_one_tensor_take_effect_in_call_order,
    streams_do_not_share_scratch,
    threads_on_one_stream_do_not_share_scratch,
    foreign_memory_is_fenced_against_its_queue,
    a_lent_stream_may_be_destroyed_while_tensors_remember_it,
    a_new_stream_with_a_destroyed_ones_handle_waits_for_its_work,
    the_default_streams_can_be_lent,
    a_pointer_is_ready_on_its_tensors_queue,
    the_current_context_is_left_as_it_was,
];

const LENGTH: usize = 1 << 16;

/// Compiles the kernels first, so that compiling does not outlast a delay and hide a race.
fn warmed(gpu: &Device, value: f32) -> Result<Tensor> {
    let mut x = Tensor::full(gpu, &[LENGTH], value)?;
    let y = copy(&x).alpha(2).eval()?;
    add(InPlace, &y).write_to(&mut x)?;
    copy(InPlace).alpha(2).write_to(&mut x)?;
    copy(&x).eval()?;
    Tensor::full(gpu, &[LENGTH], value)
}

fn a_tensor_is_written_on_one_stream_read_on_another_and_dropped_on_a_third_thread(gpu: &Device) -> Result<()> {
    let (cuda, writer, reader) = (Cuda::enter(), gpu.new_stream()?, gpu.new_stream()?);
    let mut x = warmed(gpu, 3.0)?;
    cuda.delay(&writer);
    copy(InPlace).alpha(2).on(&writer).write_to(&mut x)?;
    let y = copy(&x).on(&reader).eval()?;
    thread::spawn(|| drop(x)).join().unwrap();
    let next = Tensor::full(gpu, &[LENGTH], -1f32)?;
    assert_all(&y, 6.0)?;
    assert_all(&next, -1.0)
}

fn memory_that_another_stream_still_reads_is_not_reused(gpu: &Device) -> Result<()> {
    let (cuda, other) = (Cuda::enter(), gpu.new_stream()?);
    let x = warmed(gpu, 2.0)?;
    dot(&x, &x).eval()?;
    cuda.delay(&other);
    let (sum, same) = (dot(&x, &x).on(&other).eval()?, copy(&x).on(&other).eval()?);
    drop(x);
    let next = Tensor::full(gpu, &[LENGTH], 9f32)?;
    assert_all(&sum, 4.0 * LENGTH as f32)?;
    assert_all(&same, 2.0)?;
    assert_all(&next, 9.0)
}

fn a_write_waits_for_every_reader(gpu: &Device) -> Result<()> {
    let cuda = Cuda::enter();
    let mut x = warmed(gpu, 1.0)?;
    // More than an allocation remembers.
    let readers = (0..20).map(|_| gpu.new_stream()).collect::<Result<Vec<_>>>()?;
    for (round, readers) in [&readers[..2], &readers[..]].into_iter().enumerate() {
        cuda.delay(&readers[0]);
        let copies = readers.iter().map(|reader| copy(&x).on(reader).eval()).collect::<Result<Vec<_>>>()?;
        copy(InPlace).alpha(2).write_to(&mut x)?;
        copies.iter().try_for_each(|copy| assert_all(copy, 1.0 + round as f32))?;
    }
    assert_all(&x, 4.0)
}

fn calls_on_one_tensor_take_effect_in_call_order(gpu: &Device) -> Result<()> {
    let cuda = Cuda::enter();
    let queues = [gpu.clone(), gpu.new_stream()?, cuda.lend_stream(gpu)?, cuda.lend_stream(gpu)?];
    let (mut x, one) = (warmed(gpu, 0.0)?, Tensor::full(gpu, &[LENGTH], 1f32)?);
    let (mut rng, mut want, mut seen) = (testkit::Rng::with_seed(7), 0.0, Vec::new());
    for step in 0..300 {
        let queue = &queues[rng.usize(..4)];
        if step % 60 == 0 {
            cuda.delay(queue);
        }
        if rng.bool() {
            want = 1.0 - want + step as f32;
            add(InPlace, &one).alpha(1 + step).beta(-1).on(queue).write_to(&mut x)?;
        } else {
            seen.push((copy(&x).on(queue).eval()?, want));
        }
    }
    seen.iter().try_for_each(|(copy, want)| assert_all(copy, *want))
}

/// Runs each of two works 1,000 times on its queue and its own thread, keeping every result.
fn side_by_side(works: [&mut Work; 2], queues: [&Device; 2]) -> Result<()> {
    let repeat = |work: &mut Work, queue: &Device, value: f32| {
        let want = work.fill(value)?;
        let mut results = Tensor::zeros(queue, &[1000], DType::F32)?;
        for round in 0..1000 {
            work.run(queue)?;
            let last = work.out.view().reshape(&[work.out.shape().iter().product()])?.flip(0)?.select(0, 0)?;
            copy(last).write_to(results.view_mut().select(0, round)?)?;
        }
        assert_all(&results, want)
    };
    let [first, second] = works;
    thread::scope(|scope| {
        let other = scope.spawn(|| repeat(first, queues[0], 2.0));
        repeat(second, queues[1], 3.0).and(other.join().unwrap())
    })
}

fn with_each_plan(queues: [&Device; 2]) -> Result<()> {
    let mut pairs = each_plan(queues[0])?.into_iter().zip(each_plan(queues[1])?);
    pairs.try_for_each(|(mut first, mut second)| side_by_side([&mut first, &mut second], queues))
}

fn streams_do_not_share_scratch(gpu: &Device) -> Result<()> {
    with_each_plan([gpu, &gpu.new_stream()?])
}

fn threads_on_one_stream_do_not_share_scratch(gpu: &Device) -> Result<()> {
    with_each_plan([gpu, gpu])
}

fn foreign_memory_is_fenced_against_its_queue(gpu: &Device) -> Result<()> {
    let cuda = Cuda::enter();
    let (theirs, ones) = (cuda.lend_stream(gpu)?, warmed(gpu, 1.0)?);
    // SAFETY: the memory has this size, and is never freed.
    let mut foreign =
        unsafe { ViewMut::from_raw_parts(&theirs, cuda.allocate(4 * LENGTH), DType::F32, &[LENGTH], &[1]) }?;
    cuda.delay(&theirs);
    copy(&ones).alpha(2).write_to(&mut foreign)?;
    let doubled = copy(foreign.view()).alpha(2).on(gpu).eval()?;
    cuda.delay(gpu);
    add(InPlace, &ones).on(gpu).write_to(&mut foreign)?;
    assert_all(foreign.view(), 3.0)?;
    assert_all(&doubled, 4.0)
}

fn a_lent_stream_may_be_destroyed_while_tensors_remember_it(gpu: &Device) -> Result<()> {
    let cuda = Cuda::enter();
    let (lent, mut x) = (cuda.lend_stream(gpu)?, warmed(gpu, 1.0)?);
    drop(Tensor::full(&lent, &[LENGTH], 0f32)?);
    cuda.delay(&lent);
    copy(InPlace).alpha(2).on(&lent).write_to(&mut x)?;
    cuda.destroy_stream(&lent);
    assert_all(&x, 2.0)?;
    drop((x, lent));
    gpu.trim()
}

fn a_new_stream_with_a_destroyed_ones_handle_waits_for_its_work(gpu: &Device) -> Result<()> {
    set_mock("MOCK_REUSE_HANDLES", 1);
    let (cuda, mut x) = (Cuda::enter(), warmed(gpu, 1.0)?);
    for _ in 0..4 {
        let lent = cuda.lend_stream(gpu)?;
        cuda.delay(&lent);
        copy(InPlace).alpha(2).on(&lent).write_to(&mut x)?;
        cuda.destroy_stream(&lent);
    }
    assert_all(&x, 16.0)
}

fn the_default_streams_can_be_lent(gpu: &Device) -> Result<()> {
    let _cuda = Cuda::enter();
    for handle in [0, 1, 2] {
        // SAFETY: these handles are always valid.
        let queue = unsafe { gpu.on_cuda_stream(std::ptr::without_provenance_mut(handle)) }?;
        let mut x = warmed(&queue, 1.0)?;
        Cuda::enter().delay(&queue);
        copy(InPlace).alpha(2).write_to(&mut x)?;
        // Handle 2 means another stream on this thread.
        let y = thread::spawn(move || copy(&x).alpha(2).eval()).join().unwrap()?;
        assert_all(&y, 4.0)?;
    }
    Ok(())
}

fn a_pointer_is_ready_on_its_tensors_queue(gpu: &Device) -> Result<()> {
    let (cuda, other) = (Cuda::enter(), gpu.new_stream()?);
    let mut x = warmed(gpu, 1.0)?;
    cuda.delay(&other);
    copy(InPlace).alpha(2).on(&other).write_to(&mut x)?;
    // SAFETY: these are the tensor's elements, and it outlives the view. The view stands for the caller's kernel.
    let raw = unsafe { ViewMut::from_raw_parts(gpu, x.as_mut_ptr(), DType::F32, &[LENGTH], &[1]) }?;
    gpu.synchronize()?;
    cuda.delay(gpu);
    copy(InPlace).alpha(2).write_to(raw)?;
    assert_all(&copy(&x).on(&other).eval()?, 4.0)
}

fn the_current_context_is_left_as_it_was(gpu: &Device) -> Result<()> {
    let use_everything = || {
        let before = Cuda::current();
        for mut work in each_plan(&gpu.new_stream()?)? {
            let want = work.fill(2.0)?;
            work.run(gpu)?;
            assert_all(&work.out, want)?;
        }
        assert!(Tensor::zeros(gpu, &[1 << 50], DType::U8).is_err());
        gpu.trim()?;
        assert_eq!(Cuda::current(), before);
        Ok(())
    };
    assert_eq!(Cuda::current(), 0);
    use_everything()?;
    let _private = Cuda::enter_private();
    use_everything()
}
