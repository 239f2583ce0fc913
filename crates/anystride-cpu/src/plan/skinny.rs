//! Plans for a few rows times a large operand that runs fastest along the output.

use anystride_core::{Operand, Problem};

use super::nest::first;
use super::{Candidate, Method, Plan, Work, accumulator_bytes, cost, even};
use crate::machine::Target;
use crate::tuning::*;

/// Whether `b` is too large for the cache and has enough long dense rows, and few rows of `a` meet it.
pub(super) fn suits(nest: &Problem, target: &Target) -> bool {
    let ([_, m, n, k], size, column) = (nest.sizes(), accumulator_bytes(nest), first(&nest.n));
    let exceeds = |bytes: usize| k.saturating_mul(n) > bytes / size;
    let Processor { skinny_rows, cached_skinny_rows, .. } = *target.processor;
    m * cost::parts(nest) <= if exceeds(target.cached_bytes()) { skinny_rows } else { cached_skinny_rows }
        && exceeds(target.l1)
        && k >= SKINNY_FROM_TERMS
        && column.b == 1
        && column.extent >= SKINNY_WIDTH.start() / size
}

pub(super) fn candidate(nest: &Problem, target: &Target, swapped: bool) -> Candidate {
    let [batch, m, n, k] = nest.sizes().map(|size| size as f64);
    let vectors = n * accumulator_bytes(nest) as f64 / target.vector as f64;
    let staging = if cost::streams(nest, target, &nest.n, usize::MAX) {
        0.0
    } else {
        cost::staging(nest, Operand::B, &nest.k, &nest.n)
    };
    let strip = BLOCK_COST / SKINNY_DEPTH as f64 + n * staging + vectors / 2.0;
    let rows = m * cost::parts(nest) as f64;
    let cycles = k * ((rows / TILE_ROWS as f64).ceil() * strip + rows * vectors / 2.0) + m * n * cost::finishing(nest);
    Candidate { method: Method::Skinny, swapped, cycles: batch * cycles }
}

pub(super) fn blocks(work: &Work, plan: Plan) -> Plan {
    let Work { nest, target, .. } = work;
    let ([batch, m, n, k], size) = (nest.sizes(), accumulator_bytes(nest));
    let (rows, pair) = (even(m, target.processor.skinny_rows, 1), 2 * target.vector / size);
    // Staged rows must stay in L1 until they are used.
    let widest =
        if cost::streams(nest, target, &nest.n, usize::MAX) { *SKINNY_WIDTH.end() } else { target.l1 / SKINNY_DEPTH };
    let most = widest.min(target.l2 / STREAMING_SHARE / rows) / size;
    let part = work.part(batch * m.div_ceil(rows) * n.div_ceil(most), SKINNY_DEPTH);
    let blocks = n.div_ceil(most).next_multiple_of(work.threads.div_ceil(work.items(part)));
    Plan { rows, columns: n.div_ceil(blocks).next_multiple_of(pair).min(n), depth: SKINNY_DEPTH.min(k), part, ..plan }
}
