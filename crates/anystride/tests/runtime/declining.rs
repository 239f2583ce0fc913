//! The raw entry under the facade, which runs a problem or declines it.

use anystride::{DType, Device, InPlace, Result, Tensor, copy};
use anystride_core::{Alpha, Formula, Mode, Number, Operands, Problem, Value, normalise};
use anystride_cuda::{Outcome, Policy, Queue, Reason, Terms, current_gpu};

use crate::harness::{Account, Cuda, Job, Scene, assert_all, set_mock};

on_mock_and_gpu![
    a_product_is_taken_only_if_its_estimate_wins,
    a_taken_product_is_captured_after_its_warm_up,
    threads_that_take_turns_on_one_stream_share_its_scratch,
    only_a_primary_context_names_a_gpu
];

/// The square of an f32 matrix of ones.
struct Square {
    ones: Tensor,
    out: Tensor,
    problem: Problem,
    operands: Operands,
}

impl Square {
    fn new(gpu: &Device, side: usize) -> Result<Self> {
        Self::of(gpu, Tensor::full(gpu, &[side, side], 1f32)?)
    }

    fn of(gpu: &Device, ones: Tensor) -> Result<Self> {
        let (side, mut out) = (ones.shape()[0], Tensor::zeros(gpu, ones.shape(), DType::F32)?);
        let row = side as isize;
        let (kept, summed) = ([[row, 0, 0, row], [0, 1, 0, 1]], [[1, row, 0, 0]]);
        let (formula, mode) = (Formula::plain(Value::Product, ones.dtype(), DType::F32), |x| Mode::new(side, x));
        let (problem, binding) = normalise(formula, Alpha::One, &kept.map(mode), &summed.map(mode))?.unwrap();
        let (a, one) = (ones.as_ptr(), Number::Float(1.0));
        let operands = Operands {
            a,
            b: a,
            addend: std::ptr::null(),
            out: out.as_mut_ptr(),
            extra: [std::ptr::null(); 2],
            alpha: one,
            beta: one,
        };
        gpu.synchronize()?;
        Ok(Self { ones, out, problem, operands: binding.apply(operands) })
    }

    fn into_tensors(self) -> [Tensor; 2] {
        [self.ones, self.out]
    }

    fn try_on(&self, queue: &Device, policy: Policy, scratch_cap: usize) -> Result<Outcome> {
        // SAFETY: the stream outlives the call, and the operands are this square's own, which nothing else uses.
        unsafe {
            let terms = Terms { policy, scratch_cap, ..Terms::DEFAULT };
            Queue::lent(current_gpu().unwrap(), queue.cuda_stream().unwrap())?.try_run(
                &[(&self.problem, self.operands)],
                terms,
                &[],
            )
        }
    }
}

fn a_product_is_taken_only_if_its_estimate_wins(gpu: &Device) -> Result<()> {
    let (cuda, square) = (Cuda::enter(), Square::new(gpu, 2048)?);
    let lent = cuda.lend_stream(gpu)?;
    // In f16 we have only the arithmetic that the vendor has.
    let halves = Square::of(gpu, Tensor::full(gpu, &[2048, 2048], anystride::f16::ONE)?)?;
    assert!(matches!(halves.try_on(&lent, Policy::Faster, 0)?, Outcome::Declined(Reason::Slower)));
    lent.synchronize()?;
    assert_all(&halves.out, 0.0)?;
    assert!(matches!(halves.try_on(&lent, Policy::Own, 0)?, Outcome::Ran(plan) if plan != "vendor"));
    let estimate = Queue::open(0)?.estimate(&square.problem, &square.operands, 256 << 20)?;
    let outcome = square.try_on(&lent, Policy::Faster, 256 << 20)?;
    assert!(estimate.wins() && matches!(outcome, Outcome::Ran(plan) if plan == estimate.plan), "{outcome:?}");
    lent.synchronize()?;
    assert_all(&square.out, 2048.0)
}

/// Room for the scratch of one 2048² product by its best plan, but not for two.
const CAP: usize = 48 << 20;

/// As PyTorch's forward and backward passes do.
fn threads_that_take_turns_on_one_stream_share_its_scratch(gpu: &Device) -> Result<()> {
    let cuda = Cuda::enter();
    let lent = cuda.lend_stream(gpu)?;
    let turn = || {
        let (_cuda, square) = (Cuda::enter(), Square::new(gpu, 2048)?);
        let outcome = square.try_on(&lent, Policy::Faster, CAP)?;
        assert!(matches!(outcome, Outcome::Ran(_)), "{outcome:?}");
        Ok(square.into_tensors())
    };
    let first = turn()?;
    // The stream then has work that is not known to be finished.
    cuda.delay(&lent);
    copy(&first[0]).on(&lent).eval()?;
    let second = [turn()?, std::thread::scope(|scope| scope.spawn(turn).join().unwrap())?];
    lent.synchronize()?;
    second.iter().chain([&first]).try_for_each(|[_, out]| assert_all(out, 2048.0))
}

fn a_taken_product_is_captured_after_its_warm_up(gpu: &Device) -> Result<()> {
    let (cuda, mut square) = (Cuda::enter(), Square::new(gpu, 2048)?);
    let lent = cuda.lend_stream(gpu)?;
    let Outcome::Ran(warm) = square.try_on(&lent, Policy::Faster, CAP)? else { panic!("it was declined") };
    lent.synchronize()?;
    copy(InPlace).alpha(0).write_to(&mut square.out)?;
    gpu.synchronize()?;
    let calls = || (0..5).map(|_| square.try_on(&lent, Policy::Faster, CAP)).collect::<Result<Vec<_>>>();
    let (graph, outcomes) = cuda.capture(&lent, calls)?;
    assert!(outcomes.iter().all(|outcome| matches!(outcome, Outcome::Ran(plan) if *plan == warm)), "{outcomes:?}");
    graph.replay(&lent)?;
    assert_all(&square.out, 2048.0)
}

#[test]
fn mock_taken_products_keep_to_one_cap_over_all_streams_and_never_wait() {
    let job = Job::new(|| {
        let (gpu, cuda) = (Device::cuda(0)?, Cuda::enter());
        let (square, before) = (Square::new(&gpu, 2048)?, Account::now());
        let streams = (0..6).map(|_| cuda.lend_stream(&gpu)).collect::<Result<Vec<_>>>()?;
        for stream in streams.iter().chain(&streams) {
            assert!(matches!(square.try_on(stream, Policy::Own, CAP)?, Outcome::Ran(_)));
            assert!((1..=CAP).contains(&(Account::now().held - before.held)));
        }
        assert_eq!(Account::now().waits, before.waits);

        // What a stream keeps goes to another once its work is done, though the stream is gone.
        streams.iter().try_for_each(|stream| stream.synchronize().map(|()| cuda.destroy_stream(stream)))?;
        let best = Queue::open(0)?.estimate(&square.problem, &square.operands, CAP)?;
        square.try_on(&cuda.lend_stream(&gpu)?, Policy::Own, CAP)?;
        assert_eq!(Account::now().held - before.held, best.scratch.next_multiple_of(16));
        gpu.trim()?;
        assert_eq!(Account::now().held, before.held);
        Ok(())
    });
    Scene::mock().map(|mock| job.run(&mock));
}

#[test]
fn mock_a_taken_product_gets_scratch_only_while_four_times_as_much_is_free() {
    let job = Job::new(|| {
        let gpu = Device::cuda(0)?;
        let cuda = Cuda::enter();
        let (square, lent) = (Square::new(&gpu, 4096)?, cuda.lend_stream(&gpu)?);
        let before = Account::now().held;
        for (free, most) in [(100, 0), (200, 50), (4000, 256)] {
            set_mock("MOCK_FREE_MB", free);
            assert!(matches!(square.try_on(&lent, Policy::Own, 256 << 20)?, Outcome::Ran(_)));
            assert!(Account::now().held - before <= most << 20, "with {free} MiB free");
        }
        assert!(Account::now().held - before > 50 << 20);
        Ok(())
    });
    Scene::mock().map(|mock| job.run(&mock));
}

#[test]
fn mock_nothing_of_ours_is_used_after_the_program_resets_the_gpu() {
    let job = Job::new(|| {
        let (gpu, _cuda) = (Device::cuda(0)?, Cuda::enter());
        let square = Square::new(&gpu, 8)?;
        // SAFETY: the per-thread stream is always valid.
        let per_thread = unsafe { gpu.on_cuda_stream(std::ptr::without_provenance_mut(2)) }?;
        square.try_on(&per_thread, Policy::Own, 0)?;
        drop(square);
        set_mock("MOCK_RESETS", 1);
        assert_eq!(current_gpu(), None);
        Ok(())
    });
    Scene::mock().map(|mock| job.run(&mock));
}

fn only_a_primary_context_names_a_gpu(_: &Device) -> Result<()> {
    assert_eq!(current_gpu(), None);
    let _primary = Cuda::enter();
    assert_eq!(current_gpu(), Some(0));
    let private = Cuda::enter_private();
    assert_eq!(current_gpu(), None);
    drop(private);
    assert_eq!(current_gpu(), Some(0));
    Ok(())
}
