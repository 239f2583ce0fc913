//! Plans for many short sums: a tiny matrix applied along some axes of a large tensor, or dot products of short rows.

use anystride_core::{Activation, Operand, Problem};

use super::nest::{first, nest};
use super::{Candidate, Method, Plan, Work, accumulator_bytes, cost, even};
use crate::kernels::is_tiny;
use crate::tuning::*;

pub(super) fn candidate(problem: &Problem, swapped: bool) -> Option<Candidate> {
    let native = Operand::ALL.into_iter().all(|operand| cost::native(problem, operand));
    let columns = if swapped { &problem.m } else { &problem.n };
    if !native || problem.formula.activation != Activation::None || !is_tiny(columns, &problem.k) {
        return None;
    }
    let nest = nest(problem, Method::Tiny, swapped);
    let ([batch, m, n, k], along) = (nest.sizes().map(|size| size as f64), first(&nest.m));
    let cycles =
        batch * m * (BLOCK_COST / along.extent as f64 + n * k * cost::parts(problem).pow(2) as f64 * TINY_COST);
    Some(Candidate { method: Method::Tiny, swapped, cycles })
}

pub(super) fn blocks(work: &Work, plan: Plan) -> Plan {
    let (nest, [_, m, n, k]) = (&work.nest, work.nest.sizes());
    let along = first(&nest.m).extent;
    let bytes = m / along * (n + k) * accumulator_bytes(nest);
    Plan { rows: even(along, (SMALL_TASK / bytes).max(TINY_RUN), 1), columns: n, depth: k, ..plan }
}
