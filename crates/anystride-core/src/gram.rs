//! Products whose m and n mirror each other: Gram products, and those that write one triangle.

use smallvec::SmallVec;

use crate::{Formula, Mode, Modes, Operand, Storage, Value};

/// A triangle of a square output, with its diagonal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Triangle {
    /// The index along m is at least that along n.
    Lower,
    /// The index along m is at most that along n.
    Upper,
}

impl Triangle {
    /// The same elements, once m and n are exchanged.
    #[must_use]
    pub fn flipped(self) -> Self {
        if self == Self::Lower { Self::Upper } else { Self::Lower }
    }
}

impl Formula {
    /// Whether the modes of m and n come in pairs, as [`Problem`](crate::Problem)'s invariant 7 says.
    #[inline]
    pub fn is_square(&self) -> bool {
        self.gram || self.triangle.is_some()
    }

    /// Whether it is a Gram product whose mirror image is its conjugate.
    pub fn is_hermitian(&self) -> bool {
        self.gram && self.is_conjugated(Operand::A) != self.is_conjugated(Operand::B)
    }
}

/// Whether inputs that start at one address make a Gram product that needs care. Exact sums need none, nor do real
/// products without a sum. With one row there is no mirror image, and only a Hermitian value needs care, to be real.
pub(crate) fn is_gram(formula: &Formula, kept: &[Mode], summed: &[Mode]) -> bool {
    let input = formula.input();
    if formula.value != Value::Product || !input.is_float() || formula.dtype(Operand::B) != Some(input) {
        return false;
    }
    let has_rows = kept.iter().any(|mode| mode.extent > 1 && mode.a != mode.b);
    let is_hermitian = input.is_complex() && formula.is_conjugated(Operand::A) != formula.is_conjugated(Operand::B);
    let needs_care = is_hermitian || (has_rows && (input.is_complex() || summed.iter().any(|mode| mode.extent > 1)));
    needs_care && mirrors(kept, summed)
}

/// Whether `b` has the layout of `a`, with n for m.
pub fn mirrors(kept: &[Mode], summed: &[Mode]) -> bool {
    let (mut rows, mut columns) = (SmallVec::<[_; 4]>::new(), SmallVec::<[_; 4]>::new());
    for mode in kept.iter().filter(|mode| mode.extent > 1 && mode.a != mode.b) {
        match (mode.a, mode.b) {
            (stride, 0) => rows.push((stride, mode.extent)),
            (0, stride) => columns.push((stride, mode.extent)),
            _ => return false,
        }
    }
    rows.sort_unstable();
    columns.sort_unstable();
    rows == columns && summed.iter().all(|mode| mode.extent <= 1 || mode.a == mode.b)
}

/// Puts both roles in the order of their inputs' memory, and merges only the pairs that both allow.
pub(crate) fn pair(m: &mut Modes, n: &mut Modes) {
    m.sort_by_key(|mode| (mode.a.unsigned_abs(), mode.a, mode.extent));
    n.sort_by_key(|mode| (mode.b.unsigned_abs(), mode.b, mode.extent));
    for next in (1..m.len()).rev() {
        if m[next - 1].continues_into(&m[next]) && n[next - 1].continues_into(&n[next]) {
            for role in [&mut *m, &mut *n] {
                role[next - 1].extent *= role.remove(next).extent;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Alpha, DType, Problem, normalise};

    fn normal(dtype: DType, kept: &[Mode], summed: &[Mode]) -> Problem {
        let formula = Formula { gram: true, ..Formula::plain(Value::Product, dtype, dtype) };
        normalise(formula, Alpha::One, kept, summed).unwrap().unwrap().0
    }

    #[test]
    fn inputs_at_one_address_are_a_gram_product_only_if_their_layouts_mirror() {
        let square = [Mode::new(3, [8, 0, 0, 3]), Mode::new(3, [0, 8, 0, 1])];
        assert!(normal(DType::F32, &square, &[Mode::new(8, [1, 1])]).formula.gram);
        assert!(!normal(DType::F32, &square, &[Mode::new(4, [1, 2])]).formula.gram);
        assert!(!normal(DType::I32, &square, &[Mode::new(8, [1, 1])]).formula.gram);
        assert!(!normal(DType::F32, &[square[0], Mode::new(2, [0, 8, 0, 1])], &[Mode::new(8, [1, 1])]).formula.gram);
        assert!(!normal(DType::F32, &square, &[]).formula.gram && normal(DType::Complex64, &square, &[]).formula.gram);
        assert!(!normal(DType::Complex64, &[Mode::new(9, [1, 1, 0, 1])], &[]).formula.gram);
    }

    #[test]
    fn the_modes_stay_in_pairs_whatever_the_outputs_order() {
        let rows = [Mode::new(2, [12, 0, 0, 18]), Mode::new(3, [4, 0, 0, 6])];
        let columns = [Mode::new(2, [0, 12, 0, -1]), Mode::new(3, [0, 4, 0, 2])];
        let problem = normal(DType::F64, &[rows, columns].concat(), &[Mode::new(4, [1, 1])]);
        assert_eq!((&problem.m[..], &problem.n[..]), (&[rows[1], rows[0]][..], &[columns[1], columns[0]][..]));
    }
}
