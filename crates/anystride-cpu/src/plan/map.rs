//! Plans for maps, and for sums whose operands run fastest along the output.

use anystride_core::{Activation, DType, Operand, Problem, Storage, Value};

use super::nest::{first, tiles, transposed};
use super::{Candidate, Method, Plan, Work, accumulator_bytes, cost, even};
use crate::kernels::{Stores, buffered};
use crate::machine::Target;
use crate::tuning::*;

pub(super) fn candidate(problem: &Problem, target: &Target) -> Candidate {
    let nest = tiles(problem);
    let [_, m, n, k] = nest.sizes().map(|size| size as f64);
    let fetching = |operand| match cost::fetching(&nest, operand, &nest.m, &nest.n) {
        0.0 if n < SHORT_ROW as f64 => cost::staging(&nest, operand, &nest.m, &nest.n),
        cycles => cycles,
    };
    let lanes = (target.vector / accumulator_bytes(problem)) as f64;
    let term = PASS_COST / lanes + fetching(Operand::A) + fetching(Operand::B);
    let cycles = k * (BLOCK_COST + m * n * term) + m * n * cost::finishing(&nest);
    Candidate { method: Method::Map, swapped: false, cycles }
}

/// Whether a map takes every operand where it lies, along long rows that are dense or, in a product, repeat an element.
fn stages_nothing(nest: &Problem) -> bool {
    let (value, column) = (nest.formula.value, first(&nest.n));
    let (input, out) = (nest.formula.input(), nest.formula.out());
    let moves_only = input == out && input != DType::Bool || input != out && buffered(input) == buffered(out);
    let copies = matches!(value, Value::Convert | Value::Abs) && nest.m.is_empty() && moves_only;
    let repeats =
        |operand| value == Value::Product && matches!(operand, Operand::A | Operand::B) && column.a + column.b == 1;
    let streams = |operand| {
        let suits = column.stride(operand) == 1 || column.stride(operand) == 0 && repeats(operand);
        nest.dtype(operand).is_none() || suits && (copies || cost::native(nest, operand))
    };
    let long = nest.m.is_empty() || nest.m.len() == 1 && nest.n.len() == 1 && column.extent >= SHORT_ROW;
    long && nest.k.is_empty() && Operand::ALL.into_iter().all(streams)
}

pub(super) fn blocks(work: &Work, plan: Plan) -> Plan {
    let nest = &work.nest;
    let [_, m, n, _] = nest.sizes();
    let (value, input, out) = (nest.formula.value, nest.formula.input(), nest.formula.out());
    let size = if value == Value::Convert && input == out {
        out.bytes()
    } else {
        buffered(input).bytes().max(buffered(out).bytes())
    };
    let (least_rows, elements) = match transposed(&nest.m, &nest.n) {
        Some(operand) => {
            // A tile takes as many rows as lie close together in that operand.
            let step = nest.n[0].stride(operand).unsigned_abs();
            let close = nest.m.iter().filter(|mode| (1..step).contains(&mode.stride(operand).unsigned_abs()));
            let close = close.map(|mode| mode.extent).product::<usize>().max(first(&nest.m).extent);
            (even(close, TRANSPOSE_ROWS, SHORT_ROW), work.target.l2 / TRANSPOSE_SHARE / size)
        }
        None if stages_nothing(nest) => (1, LONG_TILE / size),
        None => (1, MAP_TILE / size),
    };
    let columns = even(n, elements / least_rows, SHORT_ROW);
    let rows = ((elements / columns / least_rows).max(1) * least_rows).min(m);
    // An output that the last cache could not keep beside its inputs need not pass through it.
    let only_written = nest.k.is_empty()
        && nest.formula.addend().is_none()
        && matches!(nest.formula.activation, Activation::None | Activation::Relu);
    let bypasses =
        work.target.processor.bypasses && only_written && m * n * out.bytes() >= work.target.l3 / RESIDENT_SHARE;
    let stores = if bypasses { Stores::Bypassing } else { Stores::Cached };
    Plan { rows, columns, part: work.part(m.div_ceil(rows) * n.div_ceil(columns), 1), stores, ..plan }
}
