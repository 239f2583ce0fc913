//! The ends of the range of floats: infinities, and subnormal numbers in the caller's floating-point mode.

use anystride_core::{Activation, Alpha, DType, Formula, Mode, Number, Operands, Value, normalise};
use anystride_cpu::Queue;
use half::bf16;

/// Applies a map to `x`, which is both `a` and `b`.
fn map<T: Copy>(queue: &Queue, formula: Formula, x: &[T]) -> Vec<T> {
    let (problem, _) = normalise(formula, Alpha::One, &[Mode::new(x.len(), [1; 4])], &[]).unwrap().unwrap();
    let (mut out, a, one) = (x.to_vec(), x.as_ptr().cast(), Number::Float(1.0));
    let operands = Operands {
        a,
        b: a,
        addend: std::ptr::null(),
        out: out.as_mut_ptr().cast(),
        extra: [std::ptr::null(); 2],
        alpha: one,
        beta: one,
    };
    // SAFETY: both arrays have the mode's extent, and the callers' formulas are of `T`.
    unsafe { queue.run(&problem, &queue.plan(&problem, None).unwrap(), &operands).unwrap() };
    out
}

#[test]
fn gelu_has_its_limits_at_the_infinities_and_keeps_nan() {
    // Enough of them for whole vectors and a rest.
    let inputs = [f64::NEG_INFINITY, -1e30, f64::INFINITY, f64::NAN, 0.0].repeat(15);
    let right = format!("{:?}", [0.0, 0.0, f64::INFINITY, f64::NAN, 0.0].repeat(15));
    let narrow: Vec<_> = inputs.iter().map(|&x| x as f32).collect();
    for set in Queue::instruction_sets() {
        let queue = Queue::new().with_instruction_set(set).unwrap();
        for activation in [Activation::Gelu, Activation::GeluTanh, Activation::Silu] {
            let formula = |dtype| Formula { activation, ..Formula::plain(Value::Identity, dtype, dtype) };
            let widened = map(&queue, formula(DType::F32), &narrow).into_iter().map(f64::from).collect();
            for got in [map(&queue, formula(DType::F64), &inputs), widened] {
                let unsigned_zeros: Vec<_> = got.iter().map(|x| x + 0.0).collect();
                assert_eq!(format!("{unsigned_zeros:?}"), right, "{activation:?} with {set}");
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
fn helpers_flush_subnormal_numbers_when_their_caller_does_and_only_then() {
    const USUAL: u32 = 0x1f80;
    const FLUSHING: u32 = USUAL | 0x8040;
    // SAFETY: both modes mask every exception.
    let enter = |mode: u32| unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &raw const mode) };
    let (queue, x) = (Queue::with_threads(2).unwrap(), vec![1e-20f32; 1 << 20]);
    for (mode, zeros) in [(FLUSHING, x.len()), (USUAL, 0)].repeat(10) {
        enter(mode);
        let squares = map(&queue, Formula::plain(Value::Product, DType::F32, DType::F32), &x);
        enter(USUAL);
        assert_eq!(squares.iter().filter(|square| square.to_bits() == 0).count(), zeros);
    }
}

#[test]
fn a_large_bf16_product_keeps_subnormal_inputs_and_sums() {
    const SIDE: usize = 128;
    let side = SIDE as isize;
    let kept = [Mode::new(SIDE, [side, 0, 0, side]), Mode::new(SIDE, [0, 1, 0, 1])];
    let formula = Formula::plain(Value::Product, DType::BF16, DType::F32);
    let (problem, _) = normalise(formula, Alpha::One, &kept, &[Mode::new(SIDE, [1, side])]).unwrap().unwrap();
    let (queue, one) = (Queue::new().without_l3().unwrap(), Number::Float(1.0));
    for exponents in [[-130, 100], [100, -130], [-70, -70], [-56, -56]] {
        // Only the last element of each input is not zero.
        let [a, b] =
            exponents.map(|x| [vec![bf16::ZERO; SIDE * SIDE - 1], vec![bf16::from_f64(2f64.powi(x))]].concat());
        let (mut sums, [a, b]) = (vec![f32::NAN; SIDE * SIDE], [&a, &b].map(|x| x.as_ptr().cast()));
        let operands = Operands {
            a,
            b,
            addend: std::ptr::null(),
            out: sums.as_mut_ptr().cast(),
            extra: [std::ptr::null(); 2],
            alpha: one,
            beta: one,
        };
        // SAFETY: each array holds a whole matrix.
        unsafe { queue.run(&problem, &queue.plan(&problem, None).unwrap(), &operands).unwrap() };
        assert_eq!(sums.pop().map(f64::from), Some(2f64.powi(exponents[0] + exponents[1])));
        assert!(sums.iter().all(|&sum| sum == 0.0));
    }
}
