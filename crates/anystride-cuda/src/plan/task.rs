//! What a planner is asked to do, and its translation into kernel arguments.

use anystride_core::{Alpha, Mode, Number, Operand, Operands, Problem, Storage, count};

use crate::kernel::IndexWidth;
use crate::program::{Address, Argument, Buffer, Scale};

/// A problem, and where its operands lie: a whole call, or one step of a larger plan. Plans are cached by it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Task {
    /// What to compute.
    pub problem: Problem,
    /// The operands, in the order of [`Operand::ALL`]. The addend's is the output's if they are one pointer.
    pub addresses: [Address; 4],
    /// What multiplies the value.
    pub alpha: Scale,
    /// What multiplies the addend.
    pub beta: Scale,
}

/// All that a [`Task`] holds of a call's [`Operands`]. It is cheap to make, for looking plans up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Placement {
    residues: [u8; 4],
    in_place: bool,
    beta_is_one: bool,
}

impl Placement {
    /// The placement of a call's operands.
    #[inline]
    pub fn of(problem: &Problem, operands: &Operands) -> Self {
        let residue = |operand| problem.dtype(operand).map_or(0, |_| operands.pointer(operand) as usize as u8);
        let has_addend = problem.formula.addend().is_some();
        Self {
            residues: Operand::ALL.map(residue),
            in_place: has_addend && operands.addend == operands.out.cast_const(),
            beta_is_one: has_addend && Alpha::of(operands.beta) == Alpha::One,
        }
    }

    /// Operands that lie this many bytes past a 256-byte boundary, with beta = 1: for planning without memory.
    pub fn at(problem: &Problem, [a, b, addend, out]: [usize; 4]) -> Self {
        let pointer = std::ptr::without_provenance_mut::<u8>;
        let (alpha, beta) = (Number::Int(1), Number::Int(1));
        Self::of(
            problem,
            &Operands { a: pointer(a), b: pointer(b), addend: pointer(addend), out: pointer(out), alpha, beta },
        )
    }
}

impl Task {
    /// The task of a whole call.
    pub fn new(problem: Problem, placement: Placement) -> Self {
        let mut addresses = Operand::ALL.map(|operand| Address {
            buffer: Buffer::Operand(operand),
            offset: 0,
            residue: placement.residues[operand as usize],
        });
        if placement.in_place {
            addresses[Operand::Addend as usize] = addresses[Operand::Out as usize];
        }
        Self {
            problem,
            addresses,
            alpha: Scale::Alpha,
            beta: if placement.beta_is_one { Scale::ONE } else { Scale::Beta },
        }
    }

    /// Where an operand's element at index 0 lies.
    pub fn address(&self, operand: Operand) -> Address {
        self.addresses[operand as usize]
    }

    /// The bytes of an operand's element, or 0 if the formula does not use it.
    pub fn width(&self, operand: Operand) -> usize {
        self.problem.dtype(operand).map_or(0, Storage::bytes)
    }

    /// The same product with `a` and `b` exchanged, and so m and n.
    #[must_use]
    pub fn swapped(&self) -> Self {
        let [a, b, addend, out] = self.addresses;
        Self { problem: self.problem.swapped(), addresses: [b, a, addend, out], ..*self }
    }

    /// The bytes that must move: each operand's elements once.
    pub fn bytes(&self) -> f64 {
        Operand::ALL.iter().map(|&operand| self.problem.elements(operand) as f64 * self.width(operand) as f64).sum()
    }

    /// The bytes of memory that the inputs and the output take, which overlaps make fewer than those that move.
    pub fn footprint(&self) -> usize {
        let size = |operand| {
            let (least, most) = self.problem.reach(operand);
            self.problem.elements(operand).min(most.abs_diff(least) + 1) * self.width(operand)
        };
        [Operand::A, Operand::B, Operand::Out].map(size).into_iter().fold(0, usize::saturating_add)
    }

    /// The multiply-adds of a contraction.
    pub fn multiply_adds(&self) -> f64 {
        self.problem.sizes().iter().map(|&size| size as f64).product()
    }

    /// Narrow if every offset, the output's size and k stay under 2³⁰, which leaves room to step past an end.
    /// So must 16 steps of any mode, since a vector may start that far before a short one.
    pub fn index_width(&self) -> IndexWidth {
        let [batch, m, n, k] = self.problem.sizes();
        let spans = Operand::ALL.map(|operand| self.problem.reach(operand)).map(|(least, most)| most.abs_diff(least));
        let strides =
            self.problem.modes().flat_map(Mode::strides).map(|stride| stride.unsigned_abs().saturating_mul(16));
        if spans.into_iter().chain(strides).chain([batch * m * n, k]).all(|size| size < 1 << 30) {
            IndexWidth::Narrow
        } else {
            IndexWidth::Wide
        }
    }

    /// An operand's pointer, as an argument.
    pub fn pointer(&self, operand: Operand) -> Argument {
        Argument::Pointer(self.address(operand))
    }

    /// The arguments for `OPERAND_PARAMETERS` of `formula.cuh`: a, b, addend, out, alpha and beta.
    pub fn operand_arguments(&self) -> Vec<Argument> {
        let scales = [self.alpha, self.beta].map(|scale| Argument::Scale(scale, self.problem.formula.accumulator()));
        Operand::ALL.map(|operand| self.pointer(operand)).into_iter().chain(scales).collect()
    }
}

impl IndexWidth {
    /// An `Index` of `modes.cuh`, or a struct of them.
    pub fn values(self, values: impl IntoIterator<Item = isize>) -> Argument {
        let values = values.into_iter();
        Argument::Data(match self {
            Self::Narrow => values.flat_map(|value| (value as i32).to_ne_bytes()).collect(),
            Self::Wide => values.flat_map(|value| (value as i64).to_ne_bytes()).collect(),
        })
    }

    /// The three values of a `Divisor` of `modes.cuh`.
    pub fn divisor(self, by: usize) -> [isize; 3] {
        let bits = if self == Self::Narrow { 32 } else { 64 };
        let shift = by.next_power_of_two().trailing_zeros();
        let magic = (((1u128 << shift) - by as u128) << bits) / by as u128 + 1;
        [by as isize, magic as isize, shift as isize]
    }

    /// A `Group` of `modes.cuh`, whose rank is [`rank`] of the same modes.
    pub fn group(self, modes: &[Mode]) -> Argument {
        let loops = if modes.is_empty() { &[Mode::UNIT] } else { modes };
        let fields = loops.iter().flat_map(|mode| self.divisor(mode.extent).into_iter().chain(mode.strides()));
        self.values([count(modes) as isize].into_iter().chain(fields))
    }
}

/// The rank of the `Group` that holds these modes. No modes are one loop of extent 1.
pub fn rank(modes: &[Mode]) -> usize {
    modes.len().max(1)
}

#[cfg(test)]
mod tests {
    use anystride_core::{DType, Formula, Value, normalise};

    use super::*;

    fn copy(modes: &[Mode]) -> Task {
        let formula = Formula::plain(Value::Identity, DType::U8, DType::U8);
        let (problem, _) = normalise(formula, Alpha::One, modes, &[]).unwrap().unwrap();
        let placement = Placement::at(&problem, [0; 4]);
        Task::new(problem, placement)
    }

    #[test]
    fn a_short_mode_with_a_huge_stride_takes_wide_indices() {
        assert_eq!(copy(&[Mode::new(3, [200_000_000, 0, 0, 1])]).index_width(), IndexWidth::Wide);
        assert_eq!(copy(&[Mode::new(200, [3_000_000, 0, 0, 1])]).index_width(), IndexWidth::Narrow);
    }

    #[test]
    fn a_sliding_window_takes_only_its_own_memory() {
        let window = copy(&[Mode::new(100, [1, 0, 0, 10]), Mode::new(10, [1, 0, 0, 1])]);
        assert_eq!(window.footprint(), 109 + 1000);
    }

    #[test]
    fn a_divisor_divides_every_index_that_fits() {
        for by in [1, 2, 3, 7, 641, 50257, (1 << 30) - 1] {
            let [_, magic, shift] = IndexWidth::Narrow.divisor(by);
            for index in [0, 1, by - 1, by, by + 1, 1 << 30, (1 << 31) - 1] {
                assert_eq!((((index * magic as u32 as usize) >> 32) + index) >> shift, index / by);
            }
        }
    }
}
