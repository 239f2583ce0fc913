//! Deciding how a problem runs: a pure function of the problem and the processor.
//!
//! The number of threads may change a plan's `rows`, `columns`, `band` and `threads`. It must change nothing else,
//! since the rest decides in what order each element's terms are added.

mod choice;
mod cost;
mod crossed;
mod map;
mod nest;
mod packed;
mod parts;
mod reduce;
mod skinny;
mod small;
#[cfg(test)]
mod tests;
mod tiny;

use anystride_core::{MOST_TERMS, Operand, Problem, Storage, Triangle};

pub use choice::{Method, PLANS, Packs, Pairing, Plan};
pub use crossed::split;
pub use nest::{first, nest, transposed};

use crate::machine::Target;
use crate::tuning::*;

/// Plans a problem. `threads` is asked only if the work is enough for more than one.
#[inline]
pub fn plan(problem: &Problem, target: &Target, threads: &dyn Fn() -> usize, prefer: Option<&str>) -> Plan {
    if prefer.is_none_or(|name| name == "small")
        && let Some(plan) = small::in_place(problem, target, threads)
    {
        return plan;
    }
    cheapest(problem, target, threads, prefer)
}

/// One way to run a problem, with its cost in cycles.
struct Candidate {
    method: Method,
    swapped: bool,
    cycles: f64,
}

impl Candidate {
    /// The lower wins.
    fn rank(&self, prefer: Option<&str>) -> (bool, f64) {
        (Some(self.method.name()) != prefer, self.cycles)
    }
}

/// The chosen candidate's loop nest, and what its blocks depend on.
struct Work<'a> {
    nest: Problem,
    target: &'a Target,
    cycles: f64,
    threads: usize,
}

/// The cheapest candidate, of the preferred plan if it has one.
fn best(problem: &Problem, target: &Target, prefer: Option<&str>) -> Candidate {
    if let Some(triangle) = problem.formula.triangle {
        let swapped = triangle == Triangle::Upper;
        let packed = packed::candidate(&nest(problem, Method::TILED, swapped), target, swapped);
        let reduce = (!problem.k.is_empty()).then(|| reduce::candidate(problem, target, swapped));
        return reduce.filter(|reduce| reduce.rank(prefer) < packed.rank(prefer)).unwrap_or(packed);
    }
    let mut best = map::candidate(problem, target);
    if !problem.k.is_empty() {
        for swapped in [false, true] {
            let tiled = nest(problem, Method::TILED, swapped);
            let suits = skinny::suits(&tiled, target);
            let others = [
                tiny::candidate(problem, swapped),
                if swapped && !problem.formula.gram { crossed::candidate(problem, target) } else { None },
                small::candidate(&tiled, target, swapped),
                small::stacked(problem, target, swapped),
                Some(reduce::candidate(problem, target, swapped)),
                (suits || prefer == Some("skinny")).then(|| skinny::candidate(&tiled, target, swapped)),
                (!suits || prefer == Some("packed")).then(|| packed::candidate(&tiled, target, swapped)),
            ];
            for candidate in others.into_iter().flatten() {
                if candidate.rank(prefer) < best.rank(prefer) {
                    best = candidate;
                }
            }
        }
    }
    best
}

fn cheapest(problem: &Problem, target: &Target, threads: &dyn Fn() -> usize, prefer: Option<&str>) -> Plan {
    let whole = best(problem, target, prefer);
    let by_parts = parts::by_parts(problem).and_then(|real| {
        let candidate = best(&real, target, prefer);
        let plan =
            (candidate.rank(prefer) < whole.rank(prefer)).then(|| with_blocks(&real, target, threads, candidate))?;
        Some(Box::new((real, plan)))
    });
    Plan { by_parts, ..with_blocks(problem, target, threads, whole) }
}

fn with_blocks(problem: &Problem, target: &Target, threads: &dyn Fn() -> usize, candidate: Candidate) -> Plan {
    let Candidate { method, swapped, cycles } = candidate;
    let bytes = |operand| problem.elements(operand) as f64 * problem.width(operand) as f64;
    let cycles = cycles + Operand::ALL.map(bytes).iter().sum::<f64>() / BYTES_PER_CYCLE;
    let threads = threads_for(cycles, threads);
    let work = Work { nest: nest(problem, method, swapped), target, cycles, threads };
    let far = bytes(if swapped { Operand::A } else { Operand::B }) > target.cached_bytes() as f64;
    let plan =
        Plan { threads, ahead: if far { target.processor.stream_ahead } else { 0 }, ..Plan::new(method, swapped) };
    match method {
        Method::Map => map::blocks(&work, plan),
        Method::Single | Method::Tiny => tiny::blocks(&work, plan),
        Method::Crossed { .. } => plan,
        Method::Small { .. } => Plan { rows: small::matrices(work.nest.sizes(), accumulator_bytes(problem)), ..plan },
        Method::Reduce(_) => reduce::blocks(&work, plan),
        Method::Skinny => skinny::blocks(&work, plan),
        Method::Packed(packs) => packed::blocks(&work, plan, packs),
    }
}

impl Work<'_> {
    /// The terms in each part of the sum, if it needs split-K to stay accurate, or because its output
    /// gives only `tasks` tasks. An accumulator takes one addition for every `depth` terms.
    fn part(&self, tasks: usize, depth: usize) -> Option<usize> {
        let [batch, m, n, k] = self.nest.sizes();
        // A power of two, so that a sum of equal terms stays exact.
        let mut part = MOST_TERMS * if depth >= LEAST_DEPTH { LEAST_DEPTH } else { 1 };
        if tasks < FEW_TASKS {
            let room = PARTIAL_BYTES / accumulator_bytes(&self.nest) / (batch * m * n);
            let parts = MOST_PARTS.min(room).min((self.cycles / CYCLES_PER_THREAD) as usize);
            if parts > 1 {
                part = part.min(k.div_ceil(parts).max(LEAST_PART).next_power_of_two());
            }
        }
        (part < k).then_some(part)
    }

    /// The number of independent outputs for one block of rows and columns: the batch times the parts of k.
    fn items(&self, part: Option<usize>) -> usize {
        let [batch, _, _, k] = self.nest.sizes();
        batch.saturating_mul(part.map_or(1, |part| k.div_ceil(part)))
    }
}

/// The threads that this much work pays for.
#[inline]
fn threads_for(cycles: f64, threads: &dyn Fn() -> usize) -> usize {
    let worth = (cycles / CYCLES_PER_THREAD) as usize;
    if worth > 1 { threads().min(worth) } else { 1 }
}

#[inline]
fn accumulator_bytes(problem: &Problem) -> usize {
    problem.formula.accumulator().bytes()
}

/// The size of equal blocks, in whole units, of which as few cover `extent` as of blocks of `most`.
fn even(extent: usize, most: usize, unit: usize) -> usize {
    let most = (most / unit).max(1) * unit;
    extent.div_ceil(extent.div_ceil(most)).next_multiple_of(unit).min(extent)
}
