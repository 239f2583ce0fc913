//! What a call is read as, and what it is cut into, computed on the host and compared with BLAS's definitions.

use std::ffi::{c_int, c_void};

use anystride_core::{Complex, Extra, Mode, Number, Operand, Operands, Problem, Triangle};

use crate::loading::{Arguments, HandleGetters};
use crate::panels::Cut;
use crate::read::{Classic, Reading};
use crate::routine::{ROUTINES, Routine};

/// Computes a problem of f64s, loop by loop.
fn compute(problem: &Problem, operands: &Operands) {
    fn offsets<'a>(modes: impl Iterator<Item = &'a Mode>) -> Vec<Mode> {
        modes.fold(vec![Mode::UNIT], |sums, mode| {
            let step = |sum: Mode, i| Mode::new(1, Operand::ALL.map(|x| sum.stride(x) + i as isize * mode.stride(x)));
            sums.into_iter().flat_map(|sum| (0..mode.extent).map(move |i| step(sum, i))).collect()
        })
    }
    let at = |operand, offset| operands.pointer(operand).cast::<f64>().wrapping_offset(offset);
    let terms = offsets(problem.k.iter());
    for kept in offsets(problem.output_modes().iter()) {
        // SAFETY: the tests' buffers are as long as cuBLAS would need them.
        unsafe {
            let sum: f64 = terms.iter().map(|k| *at(Operand::A, kept.a + k.a) * *at(Operand::B, kept.b + k.b)).sum();
            let addend = problem.dtype(Operand::Addend).map_or(0.0, |_| *at(Operand::Addend, kept.addend));
            *at(Operand::Out, kept.out).cast_mut() = operands.alpha.as_f64() * sum + operands.beta.as_f64() * addend;
        }
    }
}

/// The problem of a call, given its arguments after the handle.
fn read(name: &str, words: &[i64]) -> (Problem, Operands) {
    unsafe extern "C" fn leave<T>(_: usize, _: *mut T) -> c_int {
        0
    }
    let getters = HandleGetters { stream: leave::<*mut c_void>, pointer_mode: leave, math_mode: leave };
    let routine = &ROUTINES[Routine::position(name.as_bytes()).unwrap()];
    // SAFETY: the tests give each routine its own arguments.
    let reading = Arguments::with(&[&[1], words].concat(), |all| unsafe { Classic::new(routine, getters, all) });
    reading.unwrap().call().and_then(|call| call.problem()).map_err(|reason| reason.text()).unwrap()
}

fn numbers(count: i64, seed: i64) -> Vec<f64> {
    (0..count).map(|i| ((i * i + seed * i) % 19 - 9) as f64).collect()
}

fn address(values: &[f64]) -> i64 {
    values.as_ptr() as i64
}

/// Checks a strided gemm with odd pitches and a shared b, in each of some cuts.
fn check_gemm([batch, m, n, k]: [i64; 4], [of_a, of_b]: [i64; 2], beta: f64, cuts: &[Cut]) {
    let (lda, ldb, ldc) = ([m, k, k][of_a as usize] + 1, [k, n, n][of_b as usize] + 2, m + 3);
    let (step_a, step_c) = (lda * m.max(k) + 5, ldc * n + 7);
    let (a, b, start) = (numbers(batch * step_a, 1), numbers(ldb * n.max(k), 2), numbers(batch * step_c, 3));
    let element =
        |operation, leading, row, column| if operation == 0 { row + column * leading } else { column + row * leading };
    let mut expected = start.clone();
    for (p, i, j) in (0..batch).flat_map(|p| (0..m).flat_map(move |i| (0..n).map(move |j| (p, i, j)))) {
        let term = |l| a[(p * step_a + element(of_a, lda, i, l)) as usize] * b[element(of_b, ldb, l, j) as usize];
        let c = &mut expected[(p * step_c + i + j * ldc) as usize];
        *c = 2.0 * (0..k).map(term).sum::<f64>() + beta * *c;
    }
    for cut in cuts {
        let (mut c, scalars) = (start.clone(), [2.0, beta]);
        let factors = [of_a, of_b, m, n, k, address(&scalars), address(&a), lda, step_a, address(&b), ldb, 0];
        let rest = [address(&scalars[1..]), c.as_mut_ptr() as i64, ldc, step_c, batch];
        let (problem, operands) = read("cublasDgemmStridedBatched_64", &[&factors[..], &rest].concat());
        cut.panels(&problem, &operands).iter().for_each(|(panel, operands)| compute(panel, operands));
        assert!(c == expected, "{problem} with the operations {of_a} and {of_b}, cut as {cut:?}");
    }
}

#[test]
fn a_gemm_is_read_with_each_transposition() {
    for operations in (0..9).map(|both| [both / 3, both % 3]) {
        check_gemm([2, 3, 4, 5], operations, -3.0, &[Cut::WHOLE]);
        check_gemm([1, 1, 4, 1], operations, 0.0, &[Cut::WHOLE]);
    }
}

#[test]
fn the_panels_of_any_cut_make_up_the_product() {
    for beta in [0.0, -3.0] {
        check_gemm([5, 2, 2, 900], [0, 1], beta, &[Cut([1, 1, 1, 3]), Cut([1, 2, 1, 2]), Cut([9, 9, 9, 9])]);
        check_gemm([1, 777, 513, 2], [1, 0], beta, &[Cut([1, 3, 2, 1])]);
    }
}

#[test]
fn a_vector_with_a_negative_increment_is_read_from_its_end() {
    let (a, x, scalars) = ([1.0, 2.0, 9.0, 3.0, 4.0, 9.0, 5.0, 6.0], [100.0, 9.0, 10.0, 9.0, 1.0], [2.0, 1.0]);
    let ([alpha, beta], mut y) = ([address(&scalars), address(&scalars[1..])], [0.5, 9.0, 9.0, 0.25]);
    let gemv = [0, 2, 3, alpha, address(&a), 3, address(&x), -2, beta, y.as_mut_ptr() as i64, -3];
    let (problem, operands) = read("cublasDgemv_v2", &gemv);
    compute(&problem, &operands);
    assert_eq!(y, [1284.5, 9.0, 9.0, 1062.25]);

    let mut c = [0.5; 5];
    let (problem, operands) =
        read("cublasDger_v2", &[2, 2, alpha, address(&a), -1, address(&x), -2, c.as_mut_ptr() as i64, 3]);
    compute(&problem, &operands);
    assert_eq!(c, [40.5, 20.5, 0.5, 400.5, 200.5]);
}

#[test]
fn a_gemm_of_a_matrix_and_its_own_transpose_is_a_gram_product_and_stays_square() {
    let (x, y, scalars) = (1 << 20, 2 << 20, [1.0, 0.0]);
    let gemm = |of_b, b| {
        read(
            "cublasDgemm_v2",
            &[0, of_b, 600, 600, 600, address(&scalars), x, 601, b, 601, address(&scalars[1..]), 3 << 20, 600],
        )
    };
    assert_eq!([(1, x), (0, x), (1, y)].map(|(of_b, b)| gemm(of_b, b).0.formula.gram), [true, false, false]);
    let (problem, operands) = gemm(1, x);
    let sizes: Vec<_> = Cut([2; 4]).panels(&problem, &operands).iter().map(|(panel, _)| panel.sizes()).collect();
    assert_eq!(sizes, [[1, 600, 600, 256], [1, 600, 600, 344]]);
}

#[test]
fn the_rank_k_routines_name_their_triangle_their_conjugate_and_their_scalars() {
    let (scalars, [a, b, c]) = ([2.0, 3.0], [1 << 20, 2 << 20, 3 << 20]);
    let (real, complex) = (Number::Float(2.0), Number::Complex(Complex::new(2.0, 3.0)));
    for (name, [fill, operation], more, alpha, conjugated, strides) in [
        ("cublasDsyrk_v2", [0, 0], &[][..], real, [false, false], [1, 1, 7, 7]),
        ("cublasZsyrk_v2_64", [1, 1], &[], complex, [false, false], [7, 7, 1, 1]),
        ("cublasZherk_v2", [0, 0], &[], real, [false, true], [1, 1, 7, 7]),
        ("cublasZherk_v2", [1, 2], &[], real, [true, false], [7, 7, 1, 1]),
        ("cublasZsyrkx", [1, 0], &[b, 9], complex, [false, false], [1, 1, 7, 9]),
    ] {
        let words = [&[fill, operation, 5, 4, address(&scalars), a, 7], more, &[address(&scalars), c, 6]].concat();
        let (Problem { formula, m, n, k, .. }, operands) = read(name, &words);
        assert_eq!(formula.triangle, Some([Triangle::Lower, Triangle::Upper][fill as usize]), "{name}");
        assert_eq!((formula.gram, operands.alpha, operands.beta), (more.is_empty(), alpha, alpha), "{name}");
        assert_eq!([Operand::A, Operand::B].map(|factor| formula.is_conjugated(factor)), conjugated, "{name}");
        assert_eq!(([m[0].a, n[0].b, k[0].a, k[0].b], [m[0].out, n[0].out]), (strides, [1, 6]), "{name}");
    }
}

#[test]
fn a_batch_of_pointers_is_read_as_one_member_and_their_count() {
    let scalars = [2.0, 3.0];
    let words = [1, 0, 5, 4, 1, address(&scalars), 8, 7, 16, 2, address(&scalars[1..]), 24, 6, 1000];
    let (problem, operands) = read("cublasDgemmBatched", &words);
    assert_eq!(problem.extra.as_deref(), Some(&Extra::Pointers(1000)));
    let modes = [Mode::new(5, [7, 0, 1, 1]), Mode::new(4, [0, 2, 6, 6]), Mode::UNIT];
    assert!(problem.modes().eq(&modes), "{problem:?}");
    assert_eq!(Operand::ALL.map(|operand| operands.pointer(operand).addr()), [8, 16, 24, 24]);
}
