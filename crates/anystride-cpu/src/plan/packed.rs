//! Plans that run the tile kernel over cache blocks.
//!
//! A block of `b` stays in L2 while strips of `a` pass over it, each from L1. So `a` needs packing only if a strip of
//! it would not stay there, and `b` only if enough strips pass to pay for it.

use anystride_core::{DType, Operand, Problem};

use super::nest::first;
use super::{Candidate, Method, Packs, Plan, Work, accumulator_bytes, cost, even};
use crate::machine::Target;
use crate::tuning::*;

pub(super) fn candidate(nest: &Problem, target: &Target, swapped: bool) -> Candidate {
    let ([_, m, n, k], size) = (nest.sizes(), accumulator_bytes(nest));
    let (row, term) = (first(&nest.m), first(&nest.k));
    let Blocks { depth, task_rows, .. } = *target.processor.blocks(size);
    let reach = |stride: isize| stride.unsigned_abs().saturating_mul(k.min(depth) * size);
    let near = |stride: isize, bytes: usize| stride.unsigned_abs() <= bytes / size;

    // A strip whose rows or columns fall into a few sets of the cache is gone before the next tile.
    let crowded = row.a != 0 && row.a.unsigned_abs().is_multiple_of(CROWDED_STRIDE / size) && n > UNPACKED_WIDTH / size;
    let spread = !near(term.a, LINE) && reach(term.a) > SPREAD_STRIP * target.l1;
    let pack_a = !cost::native(nest, Operand::A) || crowded && target.processor.packs_crowded_rows || spread;
    let compact = reach(term.b) <= target.l1 || near(term.b, COMPACT_STRIDE);
    let worth_packing = m > if compact { FEW_ROWS } else { UNPACKED_ROWS };
    let pack_b = !cost::dense(nest, Operand::B, &nest.n, usize::MAX) || worth_packing;

    let large = |operand| nest.elements(operand) > target.cached_bytes() / nest.width(operand);
    let far = |operand| target.processor.asks_within_l3 || large(operand);
    // Short sums give a tile no time to wait for its own output. Where each strip of tiles is a kernel call, the call's
    // own stores would queue behind those that miss the cache.
    let tile = target.vector * target.tile_vectors / size;
    let writes_far = k < PREFETCH_FROM_DEPTH && m > FEW_ROWS && n > tile && large(Operand::Out);
    let asks = [far(Operand::A), far(Operand::B) || !compact, writes_far];
    let is_bf16 = |operand| nest.dtype(operand) == Some(DType::BF16);
    let twins =
        target.has_twins && is_bf16(Operand::A) && is_bf16(Operand::B) && m > FEW_ROWS && n.min(k) >= TWINS_FROM;

    let [batch, m, n, k] = nest.sizes().map(|size| size as f64);
    let packing =
        |packed, operand, rows, columns| if packed { cost::staging(nest, operand, rows, columns) } else { 0.0 };
    let cycles = 2.0 * BLOCK_COST
        + cost::tiles(nest, target)
        + m * k * (n / depth as f64).ceil() * packing(pack_a || a_is_ragged(nest), Operand::A, &nest.m, &nest.k)
        + k * n * (m / task_rows as f64).ceil() * packing(pack_b, Operand::B, &nest.k, &nest.n)
        + if pack_b { (n / tile as f64).ceil() * (k / depth as f64).ceil() * PANEL_COST } else { 0.0 }
        + m * n * if cost::direct(nest) { 0.0 } else { cost::finishing(nest) };
    Candidate {
        method: Method::Packed(Packs { a: pack_a, b: pack_b, twins, asks }),
        swapped,
        cycles: batch * cost::halved(nest, cycles, BAND / 2),
    }
}

/// Whether two strides will seldom describe a band of `a`, so that it is packed after all.
fn a_is_ragged(nest: &Problem) -> bool {
    nest.k.len() > 1 || nest.m.len() > 1 && nest.m[0].extent < LONG_RUN
}

pub(super) fn blocks(work: &Work, plan: Plan, packs: Packs) -> Plan {
    let Work { nest, target, .. } = work;
    let ([batch, m, n, k], size, term) = (nest.sizes(), accumulator_bytes(nest), first(&nest.k));
    let Blocks { depth: usual_depth, task_rows, percent, widest } = *target.processor.blocks(size);
    let terms_in_one = if packs.twins { 2 } else { 1 };
    let tile = target.vector * target.tile_vectors / size;
    let resident = target.l2 / RESIDENT_SHARE;
    // With few rows, the time goes into reading `b`. Small blocks let the next one be fetched during this one.
    let few = m <= FEW_ROWS && n > tile && k.saturating_mul(batch * (m + n)) > resident / size;
    let room = if few { target.l2 / FEW_ROWS_SHARE } else { target.l2 * percent / 100 } / size;
    let most_depth = if few {
        // Rows whose stride is a multiple of a large power of two compete for the same sets of L2.
        let alignment = (term.b.unsigned_abs().max(1) * nest.width(Operand::B)).trailing_zeros();
        (resident >> alignment).clamp(LEAST_DEPTH, FEW_ROWS_DEPTH)
    } else if !packs.a && term.a.unsigned_abs() <= NEAR_TERMS {
        (resident / size / n).clamp(usual_depth, MOST_DEPTH)
    } else {
        (resident / size / n).min(MOST_PACKED_DEPTH).max(usual_depth) * terms_in_one
    };
    let depth = even(k, most_depth, LEAST_DEPTH);
    // With one block of k no sums are kept, and a thread packs `b` once for all its tasks.
    let mut rows = even(m, if depth == k { task_rows.max(room / (n + k)) } else { task_rows }, TILE_ROWS);
    let mut columns = even(n, (room * terms_in_one / depth).min(widest / size), tile);
    let part = work.part(batch * m.div_ceil(FEW_ROWS) * n.div_ceil(columns), depth);

    // Narrower tasks read `a` again and shorter ones pack `b` again, so they are cut only where `b` is packed once
    // anyway, or while the threads' shares would be uneven.
    let wanted = if work.threads == 1 { 1 } else { work.threads * TASKS_PER_THREAD };
    let (blocks, others) = (n.div_ceil(columns), work.items(part).saturating_mul(m.div_ceil(rows)));
    if nest.formula.is_square() && work.threads > work.items(part) {
        // A thread takes a long strip of the triangle and a short one.
        let strip = n.div_ceil(blocks.next_multiple_of(2 * work.threads)).next_multiple_of(tile);
        columns = columns.min(strip.max(LEAST_STRIP * tile));
    } else if others == 1 && blocks > work.threads {
        columns = n.div_ceil(blocks.next_multiple_of(work.threads)).next_multiple_of(tile);
    }
    let reads_a_cheaply = !packs.a && !a_is_ragged(nest);
    let halve = |extent, size: usize, unit| even(extent, size.div_ceil(2).next_multiple_of(unit), unit);
    loop {
        let tasks = work.items(part).saturating_mul(m.div_ceil(rows) * n.div_ceil(columns));
        let uneven = tasks % work.threads != 0;
        if tasks >= wanted {
            break;
        } else if uneven && packs.twins && columns >= CHEAP_HALVING * tile {
            // Twins of `b` are transposed, which costs more than reading `a` again.
            columns = halve(n, columns, tile);
        } else if rows >= CHEAP_HALVING * BAND && (uneven || depth == k) {
            rows = halve(m, rows, TILE_ROWS);
        } else if uneven && (reads_a_cheaply && columns >= CHEAP_HALVING * tile || columns > tile && columns >= rows) {
            columns = halve(n, columns, tile);
        } else if uneven && rows > TILE_ROWS {
            rows = halve(m, rows, TILE_ROWS);
        } else {
            break;
        }
    }
    // Rows that share cache lines are packed together. Others are packed just before their use.
    let unit = if first(&nest.m).a.unsigned_abs() < term.a.unsigned_abs() { BAND } else { BAND / 2 };
    let band = ((BAND_BYTES / size / depth.max(columns) / unit).max(1) * unit).min(rows);
    Plan { rows, columns, depth, band, part, ..plan }
}
