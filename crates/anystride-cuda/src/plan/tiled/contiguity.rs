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
        let limit = task.address(operand).alignment().min(16) / width;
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

/// The same task in the order that suits kernels which gather: the output's finest mode in n, and each role in the
/// order of the operand that gains most by it.
pub fn arranged(task: &Task) -> Task {
    let turn = finest(&task.problem.m, Operand::Out) < finest(&task.problem.n, Operand::Out);
    let mut task = task.oriented(turn);
    let problem = &mut task.problem;
    let long = problem.sizes()[3] >= tuning::INPUT_ORDER_FROM;
    let (leader, a_along_k, b_along_k) =
        (leader_of_k(problem), lies_along_k(problem, Operand::A), lies_along_k(problem, Operand::B));
    sort_for(&mut problem.k, leader);
    merge(&mut problem.k);
    if !a_along_k {
        sort_for(&mut problem.m, Operand::A);
    }
    if !b_along_k && long {
        sort_for(&mut problem.n, Operand::B);
    }
    task
}
