//! What plans may depend on, of a call's pointers and scalars.

use anystride_core::{Alpha, Number, Operand, Operands, PerOperand, Problem};

use super::Task;
use crate::program::{Address, Base, Scalar};

/// All that a [`Task`] holds of a call's [`Operands`]. It is cheap to make, for looking plans up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Placement {
    residues: PerOperand<u8>,
    /// Whether each extra pointer is aligned to 16 bytes.
    extra_aligned: [bool; 2],
    in_place: bool,
    beta_is_one: bool,
    /// Whether alpha and beta are.
    real: [bool; 2],
}

impl Placement {
    /// The placement of a call's operands.
    #[inline]
    pub fn of(problem: &Problem, operands: &Operands) -> Self {
        let residue = |operand| match problem.dtype(operand).map_or(0, |_| operands.pointer(operand) as usize as u8) {
            aligned if aligned % 16 == 0 => aligned & aligned.wrapping_neg(),
            other => other % 16,
        };
        let has_addend = problem.formula.addend().is_some();
        Self {
            residues: Operand::ALL.map(residue),
            extra_aligned: operands.extra.map(|pointer| pointer.addr().is_multiple_of(16)),
            in_place: has_addend && operands.addend == operands.out.cast_const(),
            beta_is_one: has_addend && Alpha::of(operands.beta) == Alpha::One,
            real: [operands.alpha.as_complex().im == 0.0, !has_addend || operands.beta.as_complex().im == 0.0],
        }
    }

    /// Operands that lie this many bytes past a 256-byte boundary, with beta = 1: for planning without memory.
    pub fn at(problem: &Problem, addresses: PerOperand<usize>) -> Self {
        let pointer = |operand| std::ptr::without_provenance(addresses[operand as usize]);
        Self::of(problem, &Operands::from_fn(pointer, Number::Int(1), Number::Int(1)))
    }
}

impl Task {
    /// The task of a whole call.
    pub fn new(
        problem: Problem,
        Placement { residues, extra_aligned, in_place, beta_is_one, real }: Placement,
    ) -> Self {
        let mut addresses = Operand::ALL.map(|operand| Address {
            base: Base::Operand(operand),
            offset: 0,
            residue: residues[operand as usize],
        });
        if in_place {
            addresses[Operand::Addend as usize] = addresses[Operand::Out as usize];
        }
        let beta = if beta_is_one { Scalar::ONE } else { Scalar::Beta { is_real: real[1] } };
        let extra = [0, 1].map(|index| Address {
            base: Base::Extra(index),
            offset: 0,
            residue: if extra_aligned[usize::from(index)] { 16 } else { 4 },
        });
        Self { problem, addresses, alpha: Scalar::Alpha { is_real: real[0] }, beta, needed: None, extra, members: None }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use anystride_core::{DType, Formula, Mode, Value};

    use super::*;

    fn copy(modes: &[Mode]) -> Task {
        crate::plan::tests::task(Formula::plain(Value::Identity, DType::U8, DType::U8), modes, 0)
    }

    #[test]
    fn the_rows_of_an_odd_matrix_need_a_plan_for_each_alignment_and_not_for_each_address() {
        let problem = copy(&[Mode::new(1001, [1, 0, 0, 1])]).problem;
        let placements: HashSet<_> = (0..500).map(|row| Placement::at(&problem, [4 * 1001 * row, 0, 0, 0])).collect();
        // 4, 8 and 12 bytes past a vector, and aligned to 16, 32, 64, 128 and 256.
        assert_eq!(placements.len(), 8);
    }

    #[test]
    fn an_address_is_never_taken_to_be_more_aligned_than_it_is() {
        let problem = copy(&[Mode::new(1001, [1, 0, 0, 1])]).problem;
        for (address, bytes) in (256..512).flat_map(|address| (-40..300).map(move |bytes| (address, bytes))) {
            let known =
                Task::new(problem.clone(), Placement::at(&problem, [address; 4])).address(Operand::A).plus(bytes);
            let moved = address.wrapping_add_signed(bytes);
            assert!(moved % known.alignment() == 0 && moved % 16 == usize::from(known.residue % 16));
        }
    }
}
