//! Plans for sums whose inputs run fastest along different summed modes, as in the trace of a product.
//!
//! Taken in either order, such a sum would use one element of each cache line of the other input. So it goes by split-K,
//! with a part for each step of the shorter of those modes. Neighbouring parts then share lines, and are staged together.

use anystride_core::{Mode, Operand, PartOrder, Problem, SplitK, count};

use super::{Candidate, Method, best};
use crate::machine::Target;
use crate::tuning::{CROSSED_TERMS, SPLIT_COST};

pub(super) fn candidate(problem: &Problem, target: &Target) -> Option<Candidate> {
    let finest = |operand| {
        let moving = problem.modes().filter(|mode| mode.stride(operand) != 0);
        let stride = moving.map(|mode| mode.stride(operand).unsigned_abs()).min()?;
        problem.k.iter().position(|mode| mode.stride(operand).unsigned_abs() == stride)
    };
    let (of_a, of_b) = (finest(Operand::A)?, finest(Operand::B)?);
    let mode = if problem.k[of_a].extent < problem.k[of_b].extent { of_a } else { of_b };
    if of_a == of_b || count(&problem.k) / problem.k[mode].extent < CROSSED_TERMS {
        return None;
    }
    let SplitK { partial, total } = split(problem, mode);
    let cycles = SPLIT_COST + best(&partial, target, None).cycles + total.elements(Operand::A) as f64;
    Some(Candidate { method: Method::Crossed { mode }, swapped: false, cycles })
}

/// The two problems. The first writes all the parts at once, as a batch of dot products.
pub fn split(problem: &Problem, mode: usize) -> SplitK {
    let SplitK { mut partial, total } = problem.split_k(problem.k[mode].extent, PartOrder::Output);
    let parts = Mode { out: total.k[0].a, ..partial.k.remove(mode) };
    partial.batch.insert(0, parts);
    partial.batch.extend(partial.m.drain(..).chain(partial.n.drain(..)));
    SplitK { partial, total }
}
