//! The map plan: every problem without k modes, in one launch and with no scratch.

mod lines;
mod rows;
mod shape;
#[cfg(test)]
mod tests;
mod tiles;

use anystride_core::{Mode, Operand, count};

use super::{Choice, Composer, Offer, Task};
use crate::gpu::{Gpu, SECTOR};
use crate::kernel::Kernel;
use crate::tuning::{STEP_TIME, map as tuning};

pub const NAME: &str = "map";

const INPUTS: [Operand; 3] = [Operand::A, Operand::B, Operand::Addend];

/// It works by rows where they stream well, and otherwise by tiles if the inputs are dense enough to stage.
struct Map {
    wants_tiles: bool,
}

pub fn offer(task: &Task, gpu: &Gpu, _room: usize) -> Option<Offer> {
    let modes = task.problem.k.is_empty().then(|| task.problem.output_modes())?;
    let wants_tiles = count(&modes) >= tuning::LEAST_TILED && !rows_stream(task, &modes);
    let efficiency = if wants_tiles { tuning::TILE_EFFICIENCY } else { 1.0 };
    Some(Offer::new(
        NAME,
        STEP_TIME + gpu.memory_time(task.traffic(&Operand::ALL)) / efficiency,
        0,
        Map { wants_tiles },
    ))
}

/// Adds a map that is a step of another plan.
pub fn include(task: &Task, to: &mut Composer) -> Option<()> {
    to.include_quietly(&offer(task, to.gpu, 0)?, task)
}

impl Choice for Map {
    fn lower(&self, task: &Task, to: &mut Composer) -> Option<()> {
        let modes = task.problem.output_modes();
        match self.wants_tiles.then(|| tiles::Tile::fit(task, to.gpu, &modes)).flatten() {
            Some(tile) => tile.lower(task, to),
            None => rows::lower(task, &modes, to),
        }
    }
}

/// Whether the output's fastest mode is long, and no input has a faster one.
fn rows_stream(task: &Task, modes: &[Mode]) -> bool {
    let [row, others @ ..] = modes else { return true };
    let moving = || Operand::ALL.into_iter().filter(|&operand| row.stride(operand) != 0);
    let crosses = |operand| {
        let stride = row.stride(operand).unsigned_abs();
        others.iter().any(|mode| (1..stride).contains(&mode.stride(operand).unsigned_abs()))
    };
    let is_long = |operand| {
        let width = task.width(operand);
        let aligned = task.address(operand).alignment() >= SECTOR
            && others.iter().all(|mode| (mode.stride(operand).unsigned_abs() * width).is_multiple_of(SECTOR));
        row.extent * width >= if aligned { tuning::LONG_ALIGNED_ROW } else { tuning::LONG_ROW }
    };
    let has_inputs = INPUTS.iter().any(|&operand| task.width(operand) > 0);
    others.is_empty() || !has_inputs || moving().all(|operand| is_long(operand) && !crosses(operand))
}

/// A map kernel with the constants of `value.cuh` and `modes.cuh`.
fn kernel(file: &'static str, task: &Task) -> Kernel {
    task.kernel(file, 1).with_variant("VALUE", task.problem.formula.value)
}
