//! What whole numbers cannot show of complex arithmetic: infinities, and parts of very different sizes.

use anystride_core::{Alpha, Complex, DType, Formula, Mode, Number, Operand, Operands, Value, normalise};
use anystride_cpu::{PLANS, Queue};

type C64 = Complex<f32>;

/// The output of every plan on every instruction set, for a product of dense matrices.
fn outputs<A, B>(formula: Formula, [m, n, k]: [usize; 3], a: &[A], b: &[B], alpha: Number) -> Vec<Vec<C64>> {
    let kept = [Mode::new(m, [k as isize, 0, 0, n as isize]), Mode::new(n, [0, 1, 0, 1])];
    let (problem, _) = normalise(formula, Alpha::Other, &kept, &[Mode::new(k, [1, n as isize])]).unwrap().unwrap();
    let mut outputs = Vec::new();
    for queue in Queue::instruction_sets().into_iter().map(|set| Queue::new().with_instruction_set(set).unwrap()) {
        for &plan in PLANS {
            let (mut out, a, b) = (vec![C64::new(f32::NAN, f32::NAN); m * n], a.as_ptr().cast(), b.as_ptr().cast());
            let operands = Operands {
                a,
                b,
                addend: std::ptr::null(),
                out: out.as_mut_ptr().cast(),
                extra: [std::ptr::null(); 2],
                alpha,
                beta: alpha,
            };
            // SAFETY: the callers' arrays hold whole matrices of the formula's dtypes.
            unsafe { queue.run(&problem, &queue.plan(&problem, Some(plan)).unwrap(), &operands).unwrap() };
            outputs.push(out);
        }
    }
    outputs
}

const SIZES: [[usize; 3]; 6] = [[1, 1, 1], [2, 2, 2], [40, 40, 1], [8, 8, 8], [5, 70, 256], [1, 1, 1 << 17]];

fn product() -> Formula {
    Formula::plain(Value::Product, DType::Complex64, DType::Complex64)
}

#[test]
fn a_small_imaginary_part_keeps_its_own_accuracy() {
    let x = C64::new(1.0, 2f32.powi(-60));
    for sizes @ [m, n, k] in SIZES {
        for out in outputs(product(), sizes, &vec![x; m * k], &vec![x; k * n], Number::Float(1.0)) {
            assert_eq!(out, vec![C64::new(k as f32, k as f32 * 2.0 * x.im); m * n], "{sizes:?}");
        }
    }
}

#[test]
fn a_real_factor_or_scalar_goes_by_parts() {
    let (x, alpha) = (C64::new(f32::INFINITY, 3.0), Number::Complex(2.0.into()));
    for sizes @ [m, n, k] in SIZES {
        let first =
            outputs(product().with(Operand::A, DType::F32), sizes, &vec![0.5f32; m * k], &vec![x; k * n], alpha);
        let second =
            outputs(product().with(Operand::B, DType::F32), sizes, &vec![x; m * k], &vec![0.5f32; k * n], alpha);
        for out in first.into_iter().chain(second) {
            assert_eq!(out, vec![C64::new(f32::INFINITY, 3.0 * k as f32); m * n], "{sizes:?}");
        }
    }
}

#[test]
fn a_modulus_and_a_sign_neither_overflow_nor_underflow_on_the_way() {
    let map = |formula, a: &[Complex<f64>], out: *mut u8| {
        let mode = Mode::new(a.len(), [1, 0, 0, 1]);
        let (problem, _) = normalise(formula, Alpha::One, &[mode], &[]).unwrap().unwrap();
        let (queue, one, b) = (Queue::new(), Number::Float(1.0), std::ptr::from_ref(&5f64).cast());
        let operands = Operands {
            a: a.as_ptr().cast(),
            b,
            addend: std::ptr::null(),
            out,
            extra: [std::ptr::null(); 2],
            alpha: one,
            beta: one,
        };
        // SAFETY: the callers' outputs are as long as `a`, and of the formula's dtype.
        unsafe { queue.run(&problem, &queue.plan(&problem, None).unwrap(), &operands).unwrap() };
    };
    let scales = [1.0, 2f64.powi(1020), f64::from_bits(1), 0.0];
    let (a, mut moduli, mut gradients) = (scales.map(|x| Complex::new(3.0, -4.0) * x), [0.0; 4], [Complex::I; 4]);
    map(Formula::plain(Value::Abs, DType::Complex128, DType::F64), &a, moduli.as_mut_ptr().cast());
    assert_eq!(moduli, scales.map(|x| 5.0 * x));
    let backward =
        Formula::plain(Value::AbsBackward, DType::Complex128, DType::Complex128).with(Operand::B, DType::F64);
    map(backward, &a, gradients.as_mut_ptr().cast());
    assert_eq!(gradients, [a[0], a[0], a[0], Complex::ZERO]);
}

#[test]
fn conjugating_in_place_turns_each_element_once() {
    let mut formula = Formula::plain(Value::Convert, DType::Complex64, DType::Complex64);
    formula.types[Operand::A as usize].as_mut().unwrap().conjugated = true;
    for length in 1..40 {
        let (problem, _) = normalise(formula, Alpha::One, &[Mode::new(length, [1; 4])], &[]).unwrap().unwrap();
        let (queue, one, mut x) = (Queue::new(), Number::Int(1), vec![C64::new(1.0, 2.0); length]);
        let at = x.as_mut_ptr().cast_const().cast();
        // SAFETY: the output is exactly the input, and has the mode's extent.
        unsafe {
            queue.run(&problem, &queue.plan(&problem, None).unwrap(), &Operands::from_fn(|_| at, one, one)).unwrap()
        };
        assert_eq!(x, vec![C64::new(1.0, -2.0); length]);
    }
}
