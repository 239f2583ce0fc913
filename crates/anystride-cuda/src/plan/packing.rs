//! Copies of operands in scratch, as plain matrices: their layouts, and the copies in and out.

use anystride_core::{Alpha, DType, Formula, Mode, Modes, Operand, Problem, Storage, Value, count, normalise};

use super::Task;
use super::task::{finest, sort_for};
use super::tiled::contiguity::{leader_of_k, lies_along_k};
use crate::program::Address;
use crate::tuning::{SPARE_BYTES, vendor as tuning};

/// Whether a problem is a contraction whose inputs could be copied. A broadcast input's copy might fit no memory, nor
/// its size a `usize`.
pub fn is_packable(problem: &Problem) -> bool {
    let [batch, m, n, k] = problem.sizes().map(|size| size as f64);
    problem.formula.value == Value::Product && !problem.k.is_empty() && batch * m.max(n) * k < 2f64.powi(40)
}

/// The most scratch that copies may take, so that an input which overlaps itself is not spread out over all of memory.
/// The accumulators of an output of bytes are four times its size.
pub fn room_for_copies(task: &Task, room: usize) -> usize {
    room.min(task.footprint().saturating_mul(4).saturating_add(SPARE_BYTES))
}

/// The modes that copy an operand from its strides in one problem to those in another with the same modes.
pub fn copying(operand: Operand, from: &Problem, to: &Problem) -> Vec<Mode> {
    let mode =
        |(from, to): (&Mode, &Mode)| Mode::new(from.extent, [from.stride(operand), 0, to.addend, to.stride(operand)]);
    from.modes().zip(to.modes()).map(mode).filter(|mode| mode.out != 0).collect()
}

/// A plain copy along these modes.
pub fn copy(task: &Task, dtype: DType, modes: &[Mode], from: Address, to: Address) -> Option<Task> {
    let problem = normal(Formula::plain(Value::Convert, dtype, dtype), modes)?;
    Some(Task { problem, ..*task }.at(Operand::A, from).at(Operand::Out, to))
}

/// The task's whole formula, on a value that lies in scratch as accumulators.
pub fn finish(task: &Task, modes: &[Mode], value: Address) -> Option<Task> {
    let formula = task.problem.formula;
    let problem = normal(
        Formula { value: Value::Identity, ..formula.with(Operand::A, formula.accumulator()).with(Operand::B, None) },
        modes,
    )?;
    Some(Task { problem, ..*task }.at(Operand::A, value))
}

/// The normal form of modes of which none needs turning round, so that no pointer moves.
pub fn normal(formula: Formula, modes: &[Mode]) -> Option<Problem> {
    let (summed, kept): (Vec<_>, Vec<_>) = modes.iter().partition(|mode| mode.out == 0);
    Some(normalise(formula, Alpha::Other, &kept, &summed).ok()??.0)
}

/// A task's formula along these modes in normal form, with its pointers moved where modes turn round.
pub fn normalised(task: &Task, modes: &[Mode]) -> Option<Task> {
    let (summed, kept): (Vec<_>, Vec<_>) = modes.iter().partition(|mode| mode.out == 0);
    let (problem, binding) = normalise(task.problem.formula, Alpha::Other, &kept, &summed).ok()??;
    let addresses = Operand::ALL.map(|operand| task.address(operand).plus(binding.shift(operand)));
    Some(Task { problem, addresses, ..*task })
}

/// The problem with each role in the order of an operand that stays in place, so that copies can merge as it does.
pub fn in_packing_order(problem: &Problem, packed: &[Operand]) -> Problem {
    let leader = leader_of_k(problem);
    let follower = if leader == Operand::A { Operand::B } else { Operand::A };
    let mut problem = problem.clone();
    for (role, operands) in [
        (&mut problem.batch, [Operand::Out, Operand::A]),
        (&mut problem.m, [Operand::A, Operand::Out]),
        (&mut problem.n, [Operand::B, Operand::Out]),
        (&mut problem.k, [leader, follower]),
    ] {
        sort_for(role, operands.into_iter().find(|operand| !packed.contains(operand)).unwrap_or(operands[0]));
    }
    problem
}

/// Gives an operand the strides of a batch of matrices with aligned lines, and returns its size in bytes. The lines
/// run the way that the operand's own do, which spares the copy a transpose. Wide types are turned all the same if
/// only the other way gives whole vectors: cuBLASLt loses more on ragged lines than the transpose costs.
pub fn pack(problem: &mut Problem, operand: Operand, dtype: DType) -> usize {
    // Only halves and wider types can be transposed on their way to the tensor cores.
    let along_k = operand != Operand::Out && (lies_along_k(problem, operand) || dtype.bytes() == 1);
    let Problem { batch, m, n, k, .. } = problem;
    let (inner, outer) = match operand {
        Operand::A if along_k => (k, m),
        Operand::A => (m, k),
        Operand::B if along_k => (k, n),
        Operand::B => (n, k),
        _ if finest(&*m, operand) < finest(&*n, operand) => (m, n),
        _ => (n, m),
    };
    let is_ragged = |modes: &[Mode]| !(count(modes) * dtype.bytes()).is_multiple_of(16);
    let turn = dtype.is_float() && !dtype.is_complex() && dtype.bytes() >= 4 && is_ragged(inner) && !is_ragged(outer);
    let (inner, outer) = if turn { (outer, inner) } else { (inner, outer) };
    lay_out([inner, outer], batch, operand, dtype, 1).1
}

/// Gives an operand aligned lines along `inner`, with room for this many `copies` of each side by side. Returns their
/// pitch in elements, and the size of the whole in bytes.
pub fn lay_out(
    [inner, outer]: [&mut Modes; 2],
    batch: &mut Modes,
    operand: Operand,
    dtype: DType,
    copies: usize,
) -> (usize, usize) {
    let line = count(inner) * dtype.bytes();
    let pitch = line.next_multiple_of(if line > tuning::LONG_LINE { 128 } else { 16 }) / dtype.bytes();
    let place = |stride: usize, mode: &mut Mode| {
        *mode = mode.with(operand, stride as isize);
        stride * mode.extent
    };
    inner.iter_mut().fold(1, place);
    let moving = batch.iter_mut().filter(|mode| mode.stride(operand) != 0);
    (pitch, outer.iter_mut().chain(moving).fold(copies * pitch, place) * dtype.bytes())
}
