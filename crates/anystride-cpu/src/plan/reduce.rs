//! Plans for sums whose large operand runs fastest along k.

use anystride_core::{Operand, Problem};

use super::nest::nest;
use super::{Candidate, Method, Pairing, Plan, Work, accumulator_bytes, cost, even};
use crate::machine::Target;
use crate::tuning::*;

pub(super) fn candidate(problem: &Problem, target: &Target, swapped: bool) -> Candidate {
    let paired = problem.m.is_empty() && problem.n.is_empty() && problem.formula.triangle.is_none();
    let method = Method::Reduce(if paired { Pairing::ByColumn } else { Pairing::All });
    let nest = nest(problem, method, swapped);
    let [batch, m, n, k] = nest.sizes().map(|size| size as f64);
    let vectors = (k * accumulator_bytes(&nest) as f64 / target.vector as f64).ceil();
    let (a_rows, a_passes) = if paired { (&nest.n, n) } else { (&nest.m, m * (n / DOT_TASK_COLUMNS as f64).ceil()) };
    let b_passes = n * (m / DOT_TASK_ROWS as f64).ceil();
    let product = cost::parts(&nest) as f64 * if n < DOT_COLUMNS as f64 { NARROW_DOT_COST } else { DOT_COST };
    let streams =
        cost::streams(&nest, target, &nest.k, USUAL_WIDTH) && (cost::native(&nest, Operand::B) || k >= LINE as f64);
    let cycles = BLOCK_COST * (m / DOT_TASK_ROWS as f64).ceil()
        + m * n * (vectors * product + TOTAL_COST + cost::finishing(&nest))
        + k * a_passes * cost::fetching(&nest, Operand::A, a_rows, &nest.k)
        + if streams { 0.0 } else { k * b_passes * cost::staging(&nest, Operand::B, &nest.n, &nest.k) };
    Candidate {
        method,
        swapped,
        cycles: batch * if paired { cycles } else { cost::halved(&nest, cycles, DOT_TASK_ROWS) },
    }
}

pub(super) fn blocks(work: &Work, plan: Plan) -> Plan {
    let nest = &work.nest;
    let ([batch, m, n, k], size) = (nest.sizes(), accumulator_bytes(nest));
    let rows = even(m, DOT_TASK_ROWS, DOT_ROWS);
    let a_is_dense = cost::dense(nest, Operand::A, &nest.k, DOT_DEPTH / size);
    let a_keeps_up = plan.method == Method::Reduce(Pairing::All) || a_is_dense;
    let large_streams = cost::streams(nest, work.target, &nest.k, DOT_DEPTH / size) && a_keeps_up;
    let strided = |operand| nest.k[0].stride(operand).unsigned_abs() > LINE / size;
    // Rows that share cache lines must be staged together, in a tile that has long runs both ways.
    let transposes = !large_streams && n > 1 && (strided(Operand::A) || strided(Operand::B));
    let staged = if transposes { work.target.l2 / TRANSPOSE_SHARE } else { STAGED_DOTS };
    let bytes = match () {
        () if large_streams => DOT_DEPTH.min(work.target.l2 / STREAMING_SHARE / rows),
        () if transposes => (staged / n.min(TRANSPOSE_ROWS)).min(STAGED_DOT_DEPTH),
        () => STAGED_DOT_DEPTH,
    };
    let depth = even(k, bytes / size, LINE);
    // Each task stages `a` for itself, so then parts of k serve the threads better than few columns.
    let stages_a = m > 1 && !a_is_dense;
    let least_columns = if transposes || stages_a { TRANSPOSE_ROWS } else { DOT_COLUMNS };
    let part = work.part(batch * m.div_ceil(rows) * n.div_ceil(least_columns), depth);
    // Only whole tiles, so that the same columns are left over for the narrow kernel however the work is cut.
    let wanted = if work.threads == 1 { 1 } else { (work.threads * TASKS_PER_THREAD).div_ceil(work.items(part)) };
    let most = DOT_TASK_COLUMNS.min(n.div_ceil(wanted).next_multiple_of(DOT_COLUMNS));
    let columns = even(n, most, DOT_COLUMNS);
    let band = (staged / (depth * size)).clamp(1, columns).next_multiple_of(DOT_COLUMNS).min(columns);
    Plan { rows, columns, depth, band, part, ..plan }
}
