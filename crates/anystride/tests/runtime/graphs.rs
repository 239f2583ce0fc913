//! Calls captured in the caller's CUDA graph.

use std::time::{Duration, Instant};

use anystride::{DType, Device, ErrorKind, InPlace, Result, Tensor, add, copy, einsum, internal};

use crate::harness::{Cuda, Graph, Work, assert_all, each_plan, lent_again};

on_mock_and_gpu![
    every_plan_is_captured_and_replayed,
    a_call_that_was_never_warmed_up_is_captured_too,
    results_and_temporaries_made_in_a_capture_outlive_it,
    the_calls_of_one_capture_share_their_scratch,
    they_share_it_when_each_passes_the_callers_stream_anew,
    a_capture_borrows_only_from_an_allocator_that_knows_graphs,
    a_tensor_whose_address_was_taken_can_be_read_beside_a_capture,
    a_tensor_may_be_dropped_during_a_capture,
    a_capture_comes_after_earlier_work_on_other_streams,
    a_capture_may_span_streams,
    waiting_is_refused_during_a_capture_which_stays_sound,
];

/// The driver lets go of a graph's memory on a thread of its own, some time after the graph is destroyed.
fn assert_all_is_freed(gpu: &Device, graph: Graph) {
    drop(graph);
    let start = Instant::now();
    while gpu.memory().in_use() > 0 {
        assert!(start.elapsed() < Duration::from_secs(10), "{:?}", gpu.memory());
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn every_plan_is_captured_and_replayed(gpu: &Device) -> Result<()> {
    let cuda = Cuda::enter();
    for queue in [gpu.clone(), cuda.lend_stream(gpu)?] {
        for mut work in each_plan(&queue)? {
            work.run(&queue)?;
            let (graph, ()) = cuda.capture(&queue, || work.run(&queue))?;
            // Whatever the graph wrongly shares with the pool is now gone.
            gpu.trim()?;
            for value in [2.0, 3.0] {
                let want = work.fill(value)?;
                graph.replay(&queue)?;
                assert_all(&work.out, want)?;
            }
        }
    }
    Ok(())
}

fn a_call_that_was_never_warmed_up_is_captured_too(gpu: &Device) -> Result<()> {
    let cuda = Cuda::enter();
    // Outside a capture, either would start cuBLASLt.
    for (plan, sizes) in [("repack", [1, 1001, 1003, 1005]), ("vendor", [1, 1024, 1024, 1024])] {
        let mut work = Work::new(gpu, plan, DType::F16, sizes)?;
        let want = work.fill(2.0)?;
        let (graph, ()) = cuda.capture(gpu, || work.run(gpu))?;
        graph.replay(gpu)?;
        assert_all(&work.out, want)?;
    }
    Ok(())
}

fn results_and_temporaries_made_in_a_capture_outlive_it(gpu: &Device) -> Result<()> {
    let cuda = Cuda::enter();
    let mut x = Tensor::full(gpu, &[32, 32], 1f32)?;
    let cube = |x: &Tensor| copy(&einsum("ij,jk,kl->il", [x, x, x]).eval()?).eval();
    cube(&x)?;
    let (graph, result) = cuda.capture(gpu, || cube(&x))?;
    let later = (0..8).map(|_| Tensor::full(gpu, &[32, 32], 5f32)).collect::<Result<Vec<_>>>()?;
    for want in [8.0 * 1024.0, 64.0 * 1024.0] {
        copy(InPlace).alpha(2).write_to(&mut x)?;
        graph.replay(gpu)?;
        assert_all(&result, want)?;
    }
    later.iter().try_for_each(|tensor| assert_all(tensor, 5.0))?;
    drop((x, result, later));
    graph.replay(gpu)?;
    assert_all_is_freed(gpu, graph);
    Ok(())
}

fn the_calls_of_one_capture_share_their_scratch(gpu: &Device) -> Result<()> {
    share_scratch(gpu, gpu, || Ok(gpu.clone()))
}

fn they_share_it_when_each_passes_the_callers_stream_anew(gpu: &Device) -> Result<()> {
    let lent = Cuda::enter().lend_stream(gpu)?;
    share_scratch(gpu, &lent, || lent_again(&lent))
}

fn share_scratch(gpu: &Device, captured: &Device, queue: impl Fn() -> Result<Device>) -> Result<()> {
    let cuda = Cuda::enter();
    let mut work = Work::new(gpu, "tiled", DType::BF16, [1, 128, 128, 1 << 15])?;
    let (want, before) = (work.fill(2.0)?, gpu.memory().in_use());
    let mut in_use = Vec::new();
    let mut call = || work.run(&queue()?).map(|()| in_use.push(gpu.memory().in_use()));
    let (graph, ()) = cuda.capture(captured, || (0..10).try_for_each(|_| call()))?;
    assert!(before < in_use[0] && in_use[0] == in_use[9], "{before}, then {in_use:?}");
    graph.replay(gpu)?;
    assert_all(&work.out, want)?;
    drop(work);
    assert_all_is_freed(gpu, graph);
    Ok(())
}

fn a_capture_borrows_only_from_an_allocator_that_knows_graphs(gpu: &Device) -> Result<()> {
    let (cuda, x) = (Cuda::enter(), Tensor::full(gpu, &[32, 32], 1f32)?);
    let mut work = Work::new(gpu, "tiled", DType::BF16, [1, 128, 128, 1 << 15])?;
    let (want, mut cube) = (work.fill(2.0)?, Tensor::zeros(gpu, &[32, 32], DType::F32)?);
    let (arena, lent) = (cuda.allocate(128 << 20), std::cell::Cell::new(0));
    let allocator = |bytes: usize| -> Result<(*mut u8, Box<dyn Send + Sync>)> {
        Ok((arena.wrapping_add(lent.replace(lent.get() + bytes.next_multiple_of(256))), Box::new(())))
    };
    for knows_graphs in [false, true] {
        let calls = || work.run(gpu).and_then(|()| einsum("ij,jk,kl->il", [&x, &x, &x]).write_to(&mut cube));
        let (graph, ()) = cuda.capture(gpu, || internal::with_allocator(&allocator, knows_graphs, calls))?;
        assert_eq!(lent.get() > 0, knows_graphs);
        graph.replay(gpu)?;
        assert_all(&work.out, want).and(assert_all(&cube, 1024.0))?;
    }
    Ok(())
}

fn a_tensor_whose_address_was_taken_can_be_read_beside_a_capture(gpu: &Device) -> Result<()> {
    let (cuda, other) = (Cuda::enter(), gpu.new_stream()?);
    let (mut x, mut y) = (Tensor::full(gpu, &[100], 3f32)?, Tensor::full(&other, &[100], 0f32)?);
    x.as_mut_ptr();
    let (_, refusal) = cuda.capture(gpu, || Ok(copy(&x).write_to(&mut y).err()))?;
    assert!(refusal.is_some_and(|refusal| refusal.to_string().contains("synchronize")));
    gpu.synchronize()?;
    cuda.capture(gpu, || copy(&x).write_to(&mut y))?;
    assert_all(&y, 3.0)
}

fn a_tensor_may_be_dropped_during_a_capture(gpu: &Device) -> Result<()> {
    let cuda = Cuda::enter();
    let (other, lent) = (gpu.new_stream()?, cuda.lend_stream(gpu)?);
    for queue in [gpu, &lent] {
        let (mut x, used) = (Tensor::full(queue, &[100], 1f32)?, Tensor::full(queue, &[100], 2f32)?);
        let unused = [Tensor::full(queue, &[100], 0f32)?, copy(&x).on(&other).eval()?];
        let (graph, ()) = cuda.capture(queue, || {
            add(InPlace, &used).write_to(&mut x)?;
            drop((used, unused));
            gpu.trim()
        })?;
        let later = Tensor::full(queue, &[100], 7f32)?;
        graph.replay(queue)?;
        graph.replay(queue)?;
        assert_all(&x, 5.0)?;
        drop((x, later));
        assert_all_is_freed(gpu, graph);
    }
    Ok(())
}

fn a_capture_comes_after_earlier_work_on_other_streams(gpu: &Device) -> Result<()> {
    let cuda = Cuda::enter();
    let (lent, mut x) = (cuda.lend_stream(gpu)?, Tensor::full(gpu, &[100], 1f32)?);
    copy(InPlace).alpha(2).write_to(&mut x)?;
    cuda.delay(gpu);
    copy(InPlace).alpha(2).write_to(&mut x)?;
    let (graph, ()) = cuda.capture(&lent, || copy(InPlace).alpha(-1).on(&lent).write_to(&mut x))?;
    graph.replay(&lent)?;
    assert_all(&x, -4.0)
}

fn a_capture_may_span_streams(gpu: &Device) -> Result<()> {
    let (cuda, branch) = (Cuda::enter(), gpu.new_stream()?);
    let mut x = Tensor::full(gpu, &[1 << 22], 1f32)?;
    let (graph, ()) = cuda.capture(gpu, || {
        cuda.follow(&branch, gpu);
        for queue in [gpu, &branch].repeat(3) {
            copy(InPlace).alpha(2).on(queue).write_to(&mut x)?;
        }
        cuda.follow(gpu, &branch);
        Ok(())
    })?;
    graph.replay(gpu)?;
    graph.replay(gpu)?;
    assert_all(&x, 4096.0)
}

fn waiting_is_refused_during_a_capture_which_stays_sound(gpu: &Device) -> Result<()> {
    let (cuda, other) = (Cuda::enter(), gpu.new_stream()?);
    let mut x = Tensor::full(gpu, &[100], 1f32)?;
    let (graph, ()) = cuda.capture(gpu, || {
        let outside = copy(&x).on(&other).eval().err();
        let upload = Tensor::from_slice(gpu, &[2], &[1f32, 2.0]).err();
        for refusal in [x.to_vec::<f32>().err(), gpu.synchronize().err(), upload, outside] {
            let refusal = refusal.expect("it is refused");
            assert!(refusal.kind() == ErrorKind::Argument && refusal.to_string().contains("captured"), "{refusal:?}");
        }
        copy(InPlace).alpha(3).write_to(&mut x)
    })?;
    graph.replay(gpu)?;
    assert_all(&x, 3.0)
}
