//! The loop nest of a plan: a problem's modes, regrouped and ordered for its method.
//!
//! A nest is held in a [`Problem`], but need not be in normal form. `m` holds the rows of a block of the output, `n` its
//! columns, `k` the terms, and `batch` the loops round them all; each is listed fastest first.

use anystride_core::{Mode, Modes, Operand, Problem, count};

use super::{Method, Pairing};
use crate::tuning::{JOINED_ROW, LONG_MODE, SHORT_ROW, TINY_RUN};

/// The nest that `method` runs, after exchanging `a` and `b` if `swapped`.
pub fn nest(problem: &Problem, method: Method, swapped: bool) -> Problem {
    if method == Method::Map {
        return tiles(problem);
    }
    let mut nest = if swapped { problem.swapped() } else { problem.clone() };
    match method {
        Method::Tiny => return runs(nest),
        Method::Crossed { .. } => return nest,
        _ => {}
    }
    let [_, m, n, k] = nest.sizes();
    // Where operands disagree on the order of their modes, the larger one decides.
    sort(&mut nest.k, if m >= n { Operand::A } else { Operand::B });
    if method.halves(&nest.formula) {
        // The modes of m and n stay in their pairs.
        return nest;
    }
    sort(&mut nest.m, Operand::A);
    sort(&mut nest.n, if m >= k { Operand::Out } else { Operand::B });
    match method {
        Method::Small { staged } => {
            for modes in [&mut nest.m, &mut nest.n].into_iter().filter(|modes| !staged && modes.len() > 1) {
                nest.batch.extend(modes.drain(1..));
            }
            sort(&mut nest.batch, Operand::Out);
            lead_with_a_long_mode(&mut nest.batch);
        }
        Method::Reduce(Pairing::ByColumn) => {
            lead_with_a_long_mode(&mut nest.batch);
            nest.n = std::mem::take(&mut nest.batch);
        }
        // `a` is read once for each block of columns anyway, and blocks within one mode need no gathering.
        Method::Skinny | Method::Packed(_) if first(&nest.n).extent >= LONG_MODE => {
            let outer: Modes = nest.n.drain(1..).collect();
            nest.batch.insert_many(0, outer);
        }
        _ => {}
    }
    nest
}

/// For short sums: `m` is the output's fastest long mode and then those that are faster, and `batch` has the rest.
fn runs(mut nest: Problem) -> Problem {
    nest.batch.append(&mut nest.m);
    sort(&mut nest.batch, Operand::Out);
    let longest = nest.batch.iter().map(|mode| mode.extent).max().unwrap_or(1);
    if let Some(along) = nest.batch.iter().position(|mode| mode.extent >= longest.min(TINY_RUN)) {
        nest.m = nest.batch.drain(..=along).collect();
        nest.m.rotate_right(1);
    }
    nest
}

/// For maps: the columns follow the operand that is passed over most, and the rows an input that disagrees with it.
pub fn tiles(problem: &Problem) -> Problem {
    let larger = if problem.elements(Operand::A) >= problem.elements(Operand::B) { Operand::A } else { Operand::B };
    let mut rows = problem.output_modes();
    if !problem.k.is_empty() {
        sort(&mut rows, larger);
    }
    let mut columns = Modes::new();
    while rows.first().is_some_and(|mode| columns.is_empty() || count(&columns) * mode.extent <= JOINED_ROW) {
        columns.push(rows.remove(0));
    }
    if let Some(operand) = transposed(&rows, &columns) {
        sort(&mut rows, operand);
    }
    Problem { formula: problem.formula, batch: Modes::new(), m: rows, n: columns, k: problem.k.clone(), extra: None }
}

/// An operand that moves less along one of the rows' modes than along the columns.
pub fn transposed(rows: &[Mode], columns: &[Mode]) -> Option<Operand> {
    let column = columns.first()?;
    Operand::ALL.into_iter().find(|&operand| {
        let nearer = 1..column.stride(operand).unsigned_abs();
        rows.iter().any(|mode| nearer.contains(&mode.stride(operand).unsigned_abs()))
    })
}

/// Orders modes by how far they move an operand. Those that do not move it come last.
fn sort(modes: &mut [Mode], operand: Operand) {
    modes.sort_by_key(|mode| mode.stride(operand).unsigned_abs().wrapping_sub(1));
}

/// Kernels run along the first mode only, so a short one gives way to the longest.
fn lead_with_a_long_mode(modes: &mut [Mode]) {
    if let Some(longest) = (0..modes.len()).max_by_key(|&i| modes[i].extent)
        && modes[0].extent < SHORT_ROW
    {
        modes[..=longest].rotate_right(1);
    }
}

/// The fastest of some modes.
#[inline]
pub fn first(modes: &[Mode]) -> &Mode {
    modes.first().unwrap_or(&Mode::UNIT)
}
