//! Plans for products whose matrices fit the first-level cache whole.

use anystride_core::{Activation, Formula, Mode, Operand, Problem, Storage};

use super::nest::{first, nest};
use super::{Candidate, Method, Plan, accumulator_bytes, cost, threads_for};
use crate::machine::Target;
use crate::tuning::*;

/// The plan for small matrices that the tile kernel can take as they are. It is decided in a few comparisons, since
/// a tiny call takes only a few dozen cycles.
#[inline]
pub(super) fn in_place(problem: &Problem, target: &Target, threads: &dyn Fn() -> usize) -> Option<Plan> {
    let Problem { formula, batch, m, n, k, .. } = problem;
    let [k] = &k[..] else { return None };
    if !is_native(formula) || m.len() > 1 || n.len() > 1 {
        return None;
    }
    let (m, n, size) = (first(m), first(n), formula.input().bytes());
    let plan = |method, swapped, columns| Plan { columns, depth: k.extent, ..Plan::new(method, swapped) };
    if batch.is_empty() && m.extent <= TINY_ROWS && n.extent.max(k.extent) <= TINY_SIDE {
        return Some(plan(Method::Single, false, n.extent));
    }
    let work = (m.extent * n.extent).saturating_mul(k.extent);
    if work > SMALL_WORK {
        return None;
    }
    let dense = |mode: &Mode, stride| stride == 1 && mode.out == 1 && (formula.addend().is_none() || mode.addend == 1);
    let one_lane = work <= ONE_LANE_DEPTH * ONE_LANE_DEPTH && k.extent <= ONE_LANE_DEPTH;
    let (swapped, rows, columns) = match () {
        () if dense(n, n.b) => (false, m.extent, n.extent),
        () if dense(m, m.a) => (true, n.extent, m.extent),
        () if one_lane && batch.is_empty() && n.extent == 1 => (false, m.extent, 1),
        () if one_lane && batch.is_empty() && m.extent == 1 => (true, n.extent, 1),
        () => return None,
    };
    if !fits([rows, columns, k.extent], size, target) {
        return None;
    }
    let plan = plan(Method::Small { staged: false }, swapped, columns);
    Some(if batch.is_empty() { plan } else { batched(problem, target, threads, plan) })
}

/// Whether the tile kernel can read and write every operand as it is stored, and apply the whole formula.
#[inline]
fn is_native(formula: &Formula) -> bool {
    let dtype = formula.input();
    let is_same = |operand| formula.dtype(operand).is_none_or(|other| other == dtype);
    dtype == dtype.accumulator()
        && Operand::ALL.into_iter().all(is_same)
        && !formula.is_conjugated(Operand::Addend)
        && formula.activation == Activation::None
        && formula.triangle.is_none()
}

/// A long sum of narrow rows would leave most lanes idle, and a tall matrix may be worth threads.
#[inline]
fn fits([rows, columns, terms]: [usize; 3], size: usize, target: &Target) -> bool {
    let narrow = columns * size < target.vector && terms > NARROW_DEPTH;
    !narrow && terms * columns * size <= target.l1 && rows * (terms + columns) * size <= target.l2 / RESIDENT_SHARE
}

/// The candidate that takes all but the fastest modes of m and n as a batch, as for a small matrix that is applied
/// along a middle axis of a large tensor.
pub(super) fn stacked(problem: &Problem, target: &Target, swapped: bool) -> Option<Candidate> {
    if problem.k.len() != 1 || problem.m.len().max(problem.n.len()) < 2 || !is_native(&problem.formula) {
        return None;
    }
    let method = Method::Small { staged: false };
    let nest = nest(problem, method, swapped);
    let ([batch, m, n, k], size) = (nest.sizes(), accumulator_bytes(&nest));
    let suits = (m * n).saturating_mul(k) <= SMALL_WORK && fits([m, n, k], size, target);
    let calls = (batch / first(&nest.batch).extent) as f64;
    let cycles = batch as f64 * cost::tiles(&nest, target) + calls * BLOCK_COST;
    (suits && cost::direct(&nest) && cost::dense(&nest, Operand::B, &nest.n, usize::MAX)).then_some(Candidate {
        method,
        swapped,
        cycles,
    })
}

fn batched(problem: &Problem, target: &Target, threads: &dyn Fn() -> usize, plan: Plan) -> Plan {
    let (sizes @ [batch, m, n, k], size) = (problem.sizes(), accumulator_bytes(problem));
    let cycles =
        TILE_COST + (m * n * k * size / target.vector / 2) as f64 + (elements(sizes) * size) as f64 / BYTES_PER_CYCLE;
    Plan { rows: matrices(sizes, size), threads: threads_for(batch as f64 * cycles, threads), ..plan }
}

/// The candidate that first copies a run of matrices into dense buffers.
pub(super) fn candidate(nest: &Problem, target: &Target, swapped: bool) -> Option<Candidate> {
    let [batch, m, n, k] = nest.sizes();
    if (m * n).saturating_mul(k) > STAGED_WORK {
        return None;
    }
    let copying = |operand, rows: &[Mode], columns: &[Mode]| {
        let (row, column) = (first(rows), first(columns));
        let whole =
            rows.len() <= 1 && columns.len() <= 1 && (row.extent == 1 || row.stride(operand) == column.extent as isize);
        let dense = column.extent == 1 || column.stride(operand) == 1;
        match nest.dtype(operand) {
            None => 0.0,
            Some(_) if dense && (whole || column.extent >= DENSE_RUN) => DENSE_COST,
            Some(_) => SINGLE_COST,
        }
    };
    let finishing =
        POINTWISE_COST + copying(Operand::Addend, &nest.m, &nest.n) + copying(Operand::Out, &nest.m, &nest.n);
    let cycles = cost::tiles(nest, target)
        + (m * k) as f64 * copying(Operand::A, &nest.m, &nest.k)
        + (k * n) as f64 * copying(Operand::B, &nest.k, &nest.n)
        + (m * n) as f64 * finishing;
    Some(Candidate { method: Method::Small { staged: true }, swapped, cycles: batch as f64 * cycles })
}

/// The number of matrices in one task.
pub(super) fn matrices(sizes: [usize; 4], size: usize) -> usize {
    (SMALL_TASK / (elements(sizes) * size)).clamp(1, sizes[0])
}

/// The elements of one product's three matrices.
fn elements([_, m, n, k]: [usize; 4]) -> usize {
    m * k + k * n + m * n
}
