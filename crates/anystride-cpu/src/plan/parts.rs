//! A real operand times a complex one, as a real product with one more mode: the two parts.
//!
//! The complex kernels take such a product too, but stage the real operand and do twice the multiplications.

use anystride_core::{Alpha, Mode, Modes, Operand, Problem, Storage, Value, normalise};

/// The real problem on the same pointers, which computes the same if alpha and beta are real.
pub(super) fn by_parts(problem: &Problem) -> Option<Problem> {
    let mut formula = problem.formula;
    let [a, b, addend, out] = Operand::ALL.map(|operand| formula.dtype(operand).map(|dtype| dtype.is_complex()));
    let is_plain =
        formula.triangle.is_none() && !Operand::ALL.into_iter().any(|operand| formula.is_conjugated(operand));
    if formula.value != Value::Product || problem.k.is_empty() || a == b || addend == Some(false) || !out? || !is_plain
    {
        return None;
    }
    let parts = Mode::new(2, [a, b, addend, out].map(|is_complex| isize::from(is_complex == Some(true))));
    let in_parts = |mode: &Mode| Mode::new(mode.extent, Operand::ALL.map(|x| mode.stride(x) << parts.stride(x)));
    let (summed, mut kept): (Modes, Modes) = problem.modes().map(in_parts).partition(|mode| mode.out == 0);
    kept.push(parts);
    formula.types.iter_mut().flatten().for_each(|operand| operand.dtype = operand.dtype.real());
    // The modes are in normal form already, so none turns round, and the pointers stay.
    Some(normalise(formula, Alpha::Other, &kept, &summed).ok()??.0)
}
