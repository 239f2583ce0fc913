//! How well an operand's layout suits accesses along one role, and the orders of modes that improve that.

use anystride_core::{Mode, Modes, Operand, Problem, merge};

use crate::gpu::SECTOR;
use crate::plan::task::{Task, finest, sort_for};
use crate::tuning::tiled as tuning;

/// One of the roles of modes that a tile spans.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    M,
    N,
    K,
}

impl Axis {
    /// The role that moves only this input, and the output.
    pub fn own(input: Operand) -> Self {
        if input == Operand::A { Self::M } else { Self::N }
    }

    pub fn of(self, problem: &Problem) -> &Modes {
        match self {
            Self::M => &problem.m,
            Self::N => &problem.n,
            Self::K => &problem.k,
        }
    }
}

/// An operand's elements, as a walk along one role meets them.
#[derive(Clone, Copy, Debug)]
pub struct Contiguity {
    /// How many follow each other in memory.
    pub run: usize,
    /// The longest vector of up to 16 bytes that is aligned wherever the walk has gone a multiple of its length.
    pub aligned: usize,
    /// The longest such vector that also never reaches past the end of the role.
    pub whole: usize,
}

impl Contiguity {
    pub fn along(task: &Task, operand: Operand, axis: Axis) -> Self {
        let (problem, width) = (&task.problem, task.width(operand));
        // The modes merge as far as this operand's strides allow.
        let alone = |mode: &Mode| Mode::new(mode.extent, []).with(operand, mode.stride(operand));
        let mut walk = axis.of(problem).iter().map(alone).collect();
        merge(&mut walk);
        let Some((first, rest)) = walk.split_first().filter(|(first, _)| width > 0 && first.stride(operand) == 1)
        else {
            return Self { run: 1, aligned: 1, whole: 1 };
        };
        let other_axes = [Axis::M, Axis::N, Axis::K].into_iter().filter(|&other| other != axis);
        let others = other_axes.flat_map(|other| other.of(problem)).chain(&problem.batch).chain(rest);
        // A group may start anywhere.
        let is_cut = task.cut().is_some_and(|cut| cut as usize == axis as usize);
        let limit = if is_cut { 1 } else { task.address(operand).alignment().min(16) / width };
        let common = others.fold(limit, |bits, mode| bits | mode.stride(operand).unsigned_abs());
        let whole = 1 << (common | first.extent).trailing_zeros();
        Self { run: first.extent, aligned: if rest.is_empty() { 1 << common.trailing_zeros() } else { whole }, whole }
    }

    /// The bytes of sectors that are touched for each element, when one instruction covers `span` adjacent elements.
    pub fn traffic(&self, width: usize, span: usize) -> f64 {
        let piece = self.run.min(span);
        let spill = if piece == 1 || self.aligned * width == 16 { 0 } else { SECTOR - self.aligned * width };
        (piece * width + spill).max(SECTOR) as f64 / piece as f64
    }
}

/// Whether an input's elements are closest together along k.
pub fn lies_along_k(problem: &Problem, input: Operand) -> bool {
    finest(&problem.k, input) <= finest(Axis::own(input).of(problem), input)
}

/// The input whose order k should take: the larger of those that lie along k.
pub fn leader_of_k(problem: &Problem) -> Operand {
    let claim = |input| (lies_along_k(problem, input), problem.elements(input));
    if claim(Operand::B) > claim(Operand::A) { Operand::B } else { Operand::A }
}

/// [`arranged_as`], with the output's finest mode in n.
pub fn arranged(task: &Task) -> Task {
    arranged_as(task, finest(&task.problem.m, Operand::Out) < finest(&task.problem.n, Operand::Out))
}

/// The same task in the order that suits kernels which gather: each role in that of the operand that gains most by it.
pub fn arranged_as(task: &Task, swapped: bool) -> Task {
    let mut task = task.oriented(swapped);
    let problem = &mut task.problem;
    let long = problem.sizes()[3] >= tuning::INPUT_ORDER_FROM;
    let (leader, a_along_k, b_along_k) =
        (leader_of_k(problem), lies_along_k(problem, Operand::A), lies_along_k(problem, Operand::B));
    sort_for(&mut problem.k, leader);
    merge(&mut problem.k);
    // Output runs are worth shortening only for an input that is about as large.
    let is_large = |input| problem.elements(input) >= problem.elements(Operand::Out) / tuning::INTERLEAVED_FROM;
    let large = [Operand::A, Operand::B].map(is_large);
    let out_along_m = finest(&problem.m, Operand::Out) < finest(&problem.n, Operand::Out);
    for (role, input, along_k, holds_out) in
        [(&mut problem.m, Operand::A, a_along_k, out_along_m), (&mut problem.n, Operand::B, b_along_k, !out_along_m)]
    {
        if !along_k && (!holds_out || long) {
            sort_for(role, input);
        } else if !along_k && large[input as usize] {
            interleave(role, input);
        }
    }
    task
}

/// Where an input and the output are contiguous along different modes of one role, either order would leave one of
/// them an element to a sector. So a few steps of the output's mode come first, then the input's, then the rest.
fn interleave(role: &mut Modes, input: Operand) {
    let (Some(&first), Some(position)) = (role.first(), role.iter().position(|mode| mode.stride(input) == 1)) else {
        return;
    };
    let short = (first.extent < tuning::INTERLEAVED.start).then_some(first.extent);
    let Some(steps) = tuning::INTERLEAVED
        .clone()
        .find(|&steps| first.extent.is_multiple_of(steps))
        .or(short)
        .filter(|_| position > 0)
    else {
        return;
    };
    role[1..=position].rotate_right(1);
    if steps < first.extent {
        role[0].extent = steps;
        role.insert(2, Mode::new(first.extent / steps, first.strides().map(|stride| stride * steps as isize)));
    }
}
