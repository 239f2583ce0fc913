//! Split-K: a contraction as dense partial sums over parts of k, and a second problem that adds them in order.

use crate::{Formula, MOST_TERMS, Mode, Modes, Operand, Problem, Storage, Value, merge};

/// The order of one part's sums in the scratch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PartOrder {
    /// That of the output, which suits the second problem.
    Output,
    /// That of the modes of n, then m, then batch, which suits a kernel that writes tiles.
    Tiles,
}

/// The two problems of a contraction whose sums are cut into parts.
#[derive(Clone, Debug)]
pub struct SplitK {
    /// Writes one part's sums as accumulators, without gaps. It has the same modes in the same places, and all of k:
    /// a back end gives each part its share of the terms, and moves the output by the output's size for each.
    pub partial: Problem,
    /// Adds the parts, which are its `a`, and applies the rest of the formula. It has no `b`.
    pub total: Problem,
}

impl Problem {
    /// The bytes of one part's sums.
    pub fn part_bytes(&self) -> usize {
        self.elements(Operand::Out).saturating_mul(self.formula.accumulator().bytes())
    }

    /// The fewest parts that keep an accumulator within [`MOST_TERMS`], if it takes `steps` times `terms` terms.
    pub fn least_parts(&self, steps: usize, terms: usize) -> usize {
        if self.formula.accumulator().is_float() { steps.div_ceil(MOST_TERMS / terms) } else { 1 }
    }

    /// Cuts the sums into this many parts, which must be at least 2.
    pub fn split_k(&self, parts: usize, order: PartOrder) -> SplitK {
        let (formula, accumulator) = (self.formula, self.formula.accumulator());
        let mut partial = Self { formula: formula.bare(accumulator), ..self.clone() };
        let mut kept: Vec<_> = partial.n.iter_mut().chain(&mut partial.m).chain(&mut partial.batch).collect();
        if order == PartOrder::Output {
            kept.sort_unstable_by_key(|mode| mode.out);
        }
        let (mut m, mut stride) = (Modes::new(), 1);
        for mode in kept {
            m.push(Mode { a: stride, b: 0, ..*mode });
            (mode.addend, mode.out) = (0, stride);
            stride *= mode.extent as isize;
        }
        m.sort_unstable_by_key(|mode| mode.out);
        merge(&mut m);

        let formula = Formula { value: Value::Product, ..formula.with(Operand::A, accumulator).with(Operand::B, None) };
        let k = Modes::from_slice(&[Mode::new(parts, [stride])]);
        SplitK { partial, total: Self { formula, batch: Modes::new(), m, n: Modes::new(), k, extra: None } }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Activation, Alpha, DType, Precision, normalise};

    /// A column-major 3×2 output with gaps, with a bias along n.
    fn layer() -> Problem {
        let plain = Formula::plain(Value::Product, DType::F16, DType::F16).with(Operand::Addend, DType::F16);
        let formula = Formula { activation: Activation::Relu, precision: Precision::Ieee, ..plain };
        let kept = [Mode::new(3, [100, 0, 0, 1]), Mode::new(2, [0, 100, 1, 4])];
        normalise(formula, Alpha::One, &kept, &[Mode::new(100, [1, 1])]).unwrap().unwrap().0
    }

    #[test]
    fn the_parts_are_bare_sums_and_the_total_has_the_rest_of_the_formula() {
        let SplitK { partial, total } = layer().split_k(5, PartOrder::Tiles);
        let bare = Formula::plain(Value::Product, DType::F16, DType::F32);
        assert_eq!(partial.formula, Formula { precision: Precision::Ieee, ..bare });
        assert_eq!(total.formula.activation, Activation::Relu);
        let dtypes = Operand::ALL.map(|operand| total.dtype(operand));
        assert_eq!(dtypes, [Some(DType::F32), None, Some(DType::F16), Some(DType::F16)]);
    }

    #[test]
    fn the_total_reads_each_sum_where_the_parts_put_it() {
        for (order, [down, across]) in [(PartOrder::Tiles, [2, 1]), (PartOrder::Output, [1, 3])] {
            let SplitK { partial, total } = layer().split_k(5, order);
            assert_eq!(
                [partial.m[0], partial.n[0]],
                [Mode::new(3, [100, 0, 0, down]), Mode::new(2, [0, 100, 0, across])]
            );
            assert_eq!(total.m[..], [Mode::new(3, [down, 0, 0, 1]), Mode::new(2, [across, 0, 1, 4])]);
            assert_eq!(total.k[..], [Mode::new(5, [6])]);
        }
    }
}
