//! The form of the tiled plan that gathers through any modes, and runs on every GPU.

use anystride_core::{Storage, Value};

use super::block::Block;
use super::contiguity::arranged;
use super::epilogue::Epilogue;
use super::schedule::{Parts, Schedule};
use crate::gpu::Gpu;
use crate::plan::{Choice, Composer, Offer, Task, fastest};
use crate::tuning::tiled::{self as tuning, BlockShape};

pub const NAME: &str = "tiled-portable";

struct Portable {
    shape: BlockShape,
    parts: Parts,
}

/// Applies to every real contraction with a k mode, unless its sums need parts that do not fit `room`.
pub fn offer(task: &Task, gpu: &Gpu, room: usize) -> Option<Offer> {
    if task.problem.formula.value != Value::Product
        || task.problem.k.is_empty()
        || task.problem.formula.accumulator().is_complex()
    {
        return None;
    }
    let (task, tensor_cores) = (&arranged(task), task.tensor_rate(gpu).is_some());
    let store = Epilogue::new(task, tensor_cores).cycles;
    let (choice, cost) = fastest(tuning::BLOCK_SHAPES.iter().filter_map(|&shape| {
        let block = Block::new(task, shape, tensor_cores);
        let steps = task.problem.sizes()[3].div_ceil(block.depth);
        let (parts, cost) = Schedule::best_parts(task, gpu, room, &block.cost(gpu, store), steps)?;
        Some((Portable { shape, parts }, cost))
    }))?;
    Some(Offer::new(NAME, cost, choice.parts.scratch(task), choice))
}

impl Choice for Portable {
    fn lower(&self, task: &Task, to: &mut Composer) -> Option<()> {
        let (task, gpu, tile @ [rows, columns]) = (&arranged(task), to.gpu, self.shape.tile);
        let block = Block::new(task, self.shape, task.tensor_rate(gpu).is_some());
        let schedule = Schedule::whole(task, tile, task.problem.sizes()[3].div_ceil(block.depth)).in_parts(self.parts);
        let unit = if block.tensor_cores { "mma" } else { "multiply-adds" };
        to.note(format_args!("{rows}×{columns} tiles gathered in place, {unit}"));
        schedule.lower(task, "tiled/portable.cu", to, |task, kernel| {
            block.launch(task, gpu, &schedule, kernel, tuning::MOST_BLOCKS, ())
        })
    }
}
