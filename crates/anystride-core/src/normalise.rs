//! From an operation's description to its normal form, once for all back ends.

use crate::{
    Activation, Complex, Formula, Mode, Modes, Number, Operand, Operands, PerOperand, Precision, Problem, Result,
    Storage, Value, fail, gram, merge,
};

/// What the normal form depends on, of the values of alpha and beta.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Alpha {
    /// `a` and `b` must not be read.
    Zero,
    /// A copy needs no arithmetic.
    One,
    /// Anything else.
    Other,
}

impl Alpha {
    /// Classifies a value of alpha.
    #[inline]
    pub fn of(alpha: Number) -> Self {
        match alpha.as_complex() {
            Complex { re: 0.0, im: 0.0 } => Self::Zero,
            Complex { re: 1.0, im: 0.0 } => Self::One,
            _ => Self::Other,
        }
    }
}

/// How the operands of a description become those of its normal form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Binding {
    /// The value is absent, so the addend takes `a`'s place and beta takes alpha's.
    addend_is_value: bool,
    /// The output was conjugated, so everything else is instead.
    conjugates: bool,
    /// How far each pointer moves, in bytes, because modes were turned round.
    shifts: PerOperand<isize>,
}

impl Binding {
    /// The normal form's operands.
    #[inline]
    pub fn apply(&self, mut operands: Operands) -> Operands {
        if self.addend_is_value {
            (operands.a, operands.alpha) = (operands.addend, operands.beta);
        }
        if self.conjugates {
            (operands.alpha, operands.beta) = (operands.alpha.conj(), operands.beta.conj());
        }
        let shifted = |operand| operands.pointer(operand).wrapping_offset(self.shifts[operand as usize]);
        Operands { extra: operands.extra, ..Operands::from_fn(shifted, operands.alpha, operands.beta) }
    }

    /// How far an operand's pointer moves, in bytes.
    pub fn shift(&self, operand: Operand) -> isize {
        self.shifts[operand as usize]
    }

    /// The formula whose output is not conjugated, by conjugating both sides if it is, and the binding for that.
    pub(crate) fn unconjugated(mut formula: Formula) -> (Formula, Self) {
        let conjugates = formula.is_conjugated(Operand::Out);
        for operand in formula.types.iter_mut().flatten().filter(|_| conjugates) {
            operand.conjugated ^= operand.dtype.is_complex();
        }
        (formula, Self { addend_is_value: false, conjugates, shifts: PerOperand::default() })
    }
}

/// Gives the normal form of a description, or `None` if the output is empty.
///
/// `kept` are the output's modes and `summed` the others. The caller has already left the addend out of `formula` if
/// beta is 0; the strides of operands that the formula does not use are ignored.
pub fn normalise(formula: Formula, alpha: Alpha, kept: &[Mode], summed: &[Mode]) -> Result<Option<(Problem, Binding)>> {
    if kept.iter().any(|mode| mode.extent == 0) {
        return Ok(None);
    }
    let absent = alpha == Alpha::Zero || summed.iter().any(|mode| mode.extent == 0);
    if absent && formula.triangle.is_some() {
        fail!(Argument, "only a product with terms can write one triangle");
    }
    let summed = if absent { &[] } else { summed };
    if summed.iter().try_fold(1isize, |terms, mode| terms.checked_mul(mode.extent.try_into().ok()?)).is_none() {
        let extents: Vec<_> = summed.iter().map(|mode| mode.extent).collect();
        fail!(Shape, "the summed extents {extents:?} give more than {} terms", isize::MAX);
    }

    let addend_is_value = absent && formula.addend().is_some();
    let (formula, binding) = Binding::unconjugated(formula);
    let mut formula = simplest(formula, alpha, absent);
    formula.gram = formula.gram && gram::is_gram(&formula, kept, summed);
    let mut problem =
        Problem { formula, batch: Modes::new(), m: Modes::new(), n: Modes::new(), k: Modes::new(), extra: None };
    let mut shifts = PerOperand::<isize>::default();

    let kept = kept.iter().map(|mode| if addend_is_value { Mode { a: mode.addend, ..*mode } } else { *mode });
    let summed = summed.iter().map(|mode| Mode { addend: 0, out: 0, ..*mode });
    for mode in kept.chain(summed).filter(|mode| mode.extent > 1) {
        let mut strides = Operand::ALL.map(|operand| formula.dtype(operand).map_or(0, |_| mode.stride(operand)));
        let Mode { a, b, out, .. } = Mode::new(mode.extent, strides);
        let is_paired = formula.is_square() && out != 0 && (a == 0) != (b == 0);
        if (out, a, b) < (0, 0, 0) && !is_paired {
            for ((stride, shift), operand) in strides.iter_mut().zip(&mut shifts).zip(Operand::ALL) {
                *shift += *stride * (mode.extent as isize - 1) * problem.width(operand) as isize;
                *stride = -*stride;
            }
        }
        let group = match (formula.value, a != 0, b != 0) {
            _ if out == 0 => &mut problem.k,
            (Value::Product, true, false) => &mut problem.m,
            (Value::Product, false, true) => &mut problem.n,
            _ => &mut problem.batch,
        };
        group.push(Mode::new(mode.extent, strides));
    }
    if formula.is_square() {
        gram::pair(&mut problem.m, &mut problem.n);
    }
    let roles = [&mut problem.batch, &mut problem.k, &mut problem.m, &mut problem.n];
    for group in roles.into_iter().take(if formula.is_square() { 2 } else { 4 }) {
        group.sort_unstable_by_key(|mode| (mode.out, mode.a, mode.b.unsigned_abs(), mode.b, mode.extent));
        merge(group);
    }
    Ok(Some((problem, Binding { addend_is_value, shifts, ..binding })))
}

/// The formula without the terms that are absent or have no effect.
fn simplest(formula: Formula, alpha: Alpha, absent: bool) -> Formula {
    let unscaled = alpha == Alpha::One && formula.activation == Activation::None;
    let mut types = PerOperand::default();
    types[Operand::Out as usize] = formula.types[Operand::Out as usize];
    match (absent, formula.types[Operand::Addend as usize]) {
        (true, addend @ Some(_)) => {
            types[Operand::A as usize] = addend;
            Formula { value: Value::Identity, types, ..formula }
        }
        // Every activation maps 0 to 0.
        (true, None) => Formula::plain(Value::Zero, formula.out(), formula.out()),
        (false, None) if formula.value == Value::Identity && unscaled => {
            Formula { value: Value::Convert, precision: Precision::Full, ..formula }
        }
        (false, _) => formula,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::DType;

    fn product() -> Formula {
        Formula::plain(Value::Product, DType::F32, DType::F32)
    }

    fn normal(formula: Formula, kept: &[Mode], summed: &[Mode]) -> (Problem, Binding) {
        normalise(formula, Alpha::One, kept, summed).unwrap().unwrap()
    }

    #[test]
    fn a_stack_times_a_shared_matrix_is_one_product() {
        let kept = [Mode::new(5, [12, 0, 0, 6]), Mode::new(3, [4, 0, 0, 2]), Mode::new(2, [0, 1, 0, 1])];
        let (problem, _) = normal(product(), &kept, &[Mode::new(4, [1, 2, 0, 0])]);
        assert_eq!(problem.to_string(), "f32 Product, m 15, n 2, k 4");
    }

    #[test]
    fn a_reversed_mode_is_turned_round_in_every_operand() {
        let (problem, binding) = normal(product(), &[Mode::new(3, [2, -1, 7, -1])], &[]);
        assert_eq!(problem.batch[..], [Mode::new(3, [-2, 1, 0, 1])]);
        assert_eq!(binding.shifts, [16, -8, 0, -8]);
    }

    #[test]
    fn the_strides_of_an_extent_of_one_are_ignored() {
        let (problem, _) = normal(product(), &[Mode::new(1, [isize::MIN; 4])], &[Mode::new(2, [1, 1, 0, 0])]);
        assert_eq!(problem.to_string(), "f32 Product, k 2");
    }

    #[test]
    fn an_empty_sum_leaves_the_addend_as_the_value() {
        let formula = product().with(Operand::Addend, DType::F32);
        let (problem, binding) = normal(formula, &[Mode::new(2, [9, 9, 3, 1])], &[Mode::new(0, [1, 1, 0, 0])]);
        assert_eq!(problem.formula, Formula::plain(Value::Identity, DType::F32, DType::F32));
        assert_eq!(problem.batch[..], [Mode::new(2, [3, 0, 0, 1])]);
        assert!(binding.addend_is_value);
    }

    #[test]
    fn an_operand_keeps_its_dtype_and_conjugation_wherever_it_moves() {
        let mut formula = product().with(Operand::B, DType::F16).with(Operand::Addend, DType::BF16);
        for operand in [Operand::B, Operand::Addend] {
            formula.types[operand as usize].as_mut().unwrap().conjugated = true;
        }
        let kept = [Mode::new(2, [1, 0, 1, 1])];
        assert_eq!(normal(formula, &kept, &[]).0.swapped().formula.types[..2], [formula.types[1], formula.types[0]]);
        assert_eq!(normal(formula, &kept, &[Mode::new(0, [])]).0.formula.types[..3], [formula.types[2], None, None]);
    }

    #[test]
    fn a_conjugated_output_conjugates_the_complex_operands_and_the_scalars() {
        let mut formula =
            Formula::plain(Value::Product, DType::Complex64, DType::Complex64).with(Operand::B, DType::F32);
        formula.types[Operand::Out as usize].as_mut().unwrap().conjugated = true;
        let (problem, binding) = normal(formula, &[], &[]);
        assert_eq!(
            Operand::ALL.into_iter().filter(|&x| problem.formula.is_conjugated(x)).collect::<Vec<_>>(),
            [Operand::A]
        );
        let i = Number::Complex(Complex::I);
        assert_eq!(binding.apply(Operands::from_fn(|_| std::ptr::null(), i, i)).beta, Number::Complex(-Complex::I));
    }

    #[test]
    fn an_empty_output_is_no_work() {
        assert!(normalise(product(), Alpha::One, &[Mode::new(0, [1; 4])], &[]).unwrap().is_none());
    }

    #[test]
    fn a_sum_of_too_many_terms_is_refused() {
        let summed = [Mode::new(1 << 40, [0; 4]); 2];
        assert!(normalise(product(), Alpha::One, &[], &summed).is_err());
    }
}
