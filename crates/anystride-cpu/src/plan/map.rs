//! Plans for maps, and for sums whose operands run fastest along the output.

use anystride_core::{Operand, Problem, Storage, Value};

use super::nest::{first, tiles, transposed};
use super::{Candidate, Method, Plan, Work, accumulator_bytes, cost, even};
use crate::machine::Target;
use crate::tuning::{BLOCK_COST, LONG_TILE, MAP_TILE, PASS_COST, SHORT_ROW, TRANSPOSE_ROWS, TRANSPOSE_TILE};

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

/// Whether a map is a single pass along one dense row of each operand.
fn is_one_stream(nest: &Problem) -> bool {
    let copies = matches!(nest.formula.value, Value::Convert | Value::Abs);
    let streams = |operand| {
        nest.dtype(operand).is_none() || first(&nest.n).stride(operand) == 1 && (copies || cost::native(nest, operand))
    };
    nest.m.is_empty() && nest.k.is_empty() && Operand::ALL.into_iter().all(streams)
}

pub(super) fn blocks(work: &Work, plan: Plan) -> Plan {
    let nest = &work.nest;
    let [_, m, n, _] = nest.sizes();
    let (value, input, out) = (nest.formula.value, nest.formula.input(), nest.formula.out());
    let size = if value == Value::Convert && input == out {
        out.bytes()
    } else {
        input.accumulator().bytes().max(out.accumulator().bytes())
    };
    let (least_rows, elements) = match transposed(&nest.m, &nest.n) {
        Some(operand) => {
            // A tile takes as many rows as lie close together in that operand.
            let step = nest.n[0].stride(operand).unsigned_abs();
            let close = nest.m.iter().filter(|mode| (1..step).contains(&mode.stride(operand).unsigned_abs()));
            let close = close.map(|mode| mode.extent).product::<usize>().max(first(&nest.m).extent);
            (even(close, TRANSPOSE_ROWS, SHORT_ROW), TRANSPOSE_TILE / size)
        }
        None if is_one_stream(nest) => (1, LONG_TILE / size),
        None => (1, MAP_TILE / size),
    };
    let columns = even(n, elements / least_rows, SHORT_ROW);
    let rows = ((elements / columns / least_rows).max(1) * least_rows).min(m);
    Plan { rows, columns, part: work.part(m.div_ceil(rows) * n.div_ceil(columns), 1), ..plan }
}
