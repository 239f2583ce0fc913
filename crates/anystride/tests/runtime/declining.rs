//! The raw entry under the facade, which runs a problem or declines it.

use anystride::{DType, Device, Result, Tensor};
use anystride_core::{Alpha, Formula, Mode, Number, Operands, Problem, Value, normalise};
use anystride_cuda::{Outcome, Policy, Queue, Reason, Terms, current_gpu};

use crate::harness::{Cuda, assert_all};

on_mock_and_gpu![a_product_is_taken_only_if_its_estimate_wins, only_a_primary_context_names_a_gpu];

/// The square of an f32 matrix of ones.
struct Square {
    _ones: Tensor,
    out: Tensor,
    problem: Problem,
    operands: Operands,
}

impl Square {
    fn new(gpu: &Device, side: usize) -> Result<Self> {
        let (ones, mut out) = (Tensor::full(gpu, &[side, side], 1f32)?, Tensor::zeros(gpu, &[side, side], DType::F32)?);
        let row = side as isize;
        let (kept, summed) = ([[row, 0, 0, row], [0, 1, 0, 1]], [[1, row, 0, 0]]);
        let (formula, mode) = (Formula::plain(Value::Product, DType::F32, DType::F32), |x| Mode::new(side, x));
        let (problem, binding) = normalise(formula, Alpha::One, &kept.map(mode), &summed.map(mode))?.unwrap();
        let (a, one) = (ones.as_ptr(), Number::Float(1.0));
        let operands = Operands { a, b: a, addend: std::ptr::null(), out: out.as_mut_ptr(), alpha: one, beta: one };
        gpu.synchronize()?;
        Ok(Self { _ones: ones, out, problem, operands: binding.apply(operands) })
    }

    fn try_on(&self, queue: &Device, policy: Policy, scratch_cap: usize) -> Result<Outcome> {
        // SAFETY: the stream outlives the call, and the operands are this square's own, which nothing else uses.
        unsafe {
            let terms = Terms { policy, scratch_cap, ..Terms::DEFAULT };
            Queue::lent(0, queue.cuda_stream().unwrap())?.try_run(&[(&self.problem, self.operands)], terms, &[])
        }
    }
}

fn a_product_is_taken_only_if_its_estimate_wins(gpu: &Device) -> Result<()> {
    let (lent, square) = (Cuda::enter().lend_stream(gpu)?, Square::new(gpu, 2048)?);
    // Without scratch we have only plain arithmetic, as the vendor has.
    assert!(matches!(square.try_on(&lent, Policy::Faster, 0)?, Outcome::Declined(Reason::Slower)));
    lent.synchronize()?;
    assert_all(&square.out, 0.0)?;
    assert!(matches!(square.try_on(&lent, Policy::Own, 0)?, Outcome::Ran(plan) if plan != "vendor"));
    let estimate = Queue::open(0)?.estimate(&square.problem, &square.operands, 256 << 20)?;
    let outcome = square.try_on(&lent, Policy::Faster, 256 << 20)?;
    assert!(estimate.wins() && matches!(outcome, Outcome::Ran(plan) if plan == estimate.plan), "{outcome:?}");
    lent.synchronize()?;
    assert_all(&square.out, 2048.0)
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
