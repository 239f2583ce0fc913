//! The launch of `map_rows.cu`.

use anystride_core::{Mode, Operand, count};

use super::{INPUTS, Map};
use crate::arguments::{fields, rank};
use crate::gpu::VECTOR;
use crate::plan::chunk::{self, Chunks};
use crate::plan::{Composer, Task};
use crate::tuning::map as tuning;

/// Adds the launch over the output's modes.
pub fn lower(map: &Map, task: &Task, modes: &[Mode], to: &mut Composer) -> Option<()> {
    let (&row, rows) = modes.split_first().unwrap_or((&Mode { out: 1, ..Mode::UNIT }, &[]));
    let widest = Operand::ALL.map(|operand| task.width(operand)).into_iter().max()?;
    let fills_a_vector = rows.is_empty() || row.extent * widest >= VECTOR;
    let length = if row.out == 1 && fills_a_vector { VECTOR / widest } else { 1 };
    let chunks = Chunks { task, along: row, others: rows, length, anchor: Some(Operand::Out) };

    let streamed = INPUTS.iter().filter(|&&operand| row.stride(operand) != 0).map(|&operand| task.width(operand));
    let bytes = length * streamed.sum::<usize>().max(widest);
    let unroll = tuning::BYTES_IN_FLIGHT.div_ceil(bytes).min(tuning::MOST_UNROLL);

    let kernel = map
        .kernel("map/map_rows.cu", task)
        .with("CHUNK", length)
        .with("THREADS", tuning::ROW_THREADS)
        .with("UNROLL", unroll)
        .with("ROWS", rank(rows))
        .with_variant("ACCESS_A", chunks.access(Operand::A))
        .with_variant("ACCESS_B", chunks.access(Operand::B))
        .with_variant("ACCESS_ADDEND", chunks.access(Operand::Addend));
    let blocks = (chunks.count() * count(rows)).div_ceil(tuning::ROW_THREADS * unroll);
    to.note(format_args!("rows of {}, {length} at a time", row.extent));
    to.launch(kernel.launch(
        [blocks, 1],
        tuning::ROW_THREADS,
        0,
        fields! { operands: task, twin: map.twin(), row: chunk::fields(row, chunks.count()), rows },
    ))
}
