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
    turning: Option<Turning>,
}

/// The values of `value.cuh` that multiply by i, or by −i if `negative`.
#[derive(Clone, Copy, Debug)]
pub enum Turning {
    /// In place of a conversion: that multiple is written too, this many elements on.
    Twin { negative: bool, distance: usize },
    /// In place of a product: a, plus that multiple of b.
    Join { negative: bool },
}

/// A map that is a step of another plan.
pub struct Pass {
    pub task: Task,
    pub turning: Option<Turning>,
}

pub fn offer(task: &Task, gpu: &Gpu, _room: usize) -> Option<Offer> {
    let map = task.problem.k.is_empty().then(|| Map::new(task, None))?;
    Some(Offer::new(NAME, map.time(task, gpu), 0, map))
}

/// Adds a map that is a step of another plan.
pub fn include(task: &Task, to: &mut Composer) -> Option<()> {
    to.include_quietly(&offer(task, to.gpu, 0)?, task)
}

impl Pass {
    /// The estimated microseconds.
    pub fn time(&self, gpu: &Gpu) -> f64 {
        Map::new(&self.task, self.turning).time(&self.task, gpu)
    }

    /// Adds its launch.
    pub fn include(&self, to: &mut Composer) -> Option<()> {
        to.include_quietly(&Offer::new(NAME, 0.0, 0, Map::new(&self.task, self.turning)), &self.task)
    }
}

impl Map {
    fn new(task: &Task, turning: Option<Turning>) -> Self {
        let modes = task.problem.output_modes();
        let can_stage = !task.any_straddles();
        Self { wants_tiles: can_stage && count(&modes) >= tuning::LEAST_TILED && !rows_stream(task, &modes), turning }
    }

    fn time(&self, task: &Task, gpu: &Gpu) -> f64 {
        let twin = if self.twin() > 0 { task.traffic(&[Operand::Out]) } else { 0.0 };
        let efficiency = if self.wants_tiles { tuning::TILE_EFFICIENCY } else { 1.0 };
        STEP_TIME + gpu.memory_time(task.traffic(&Operand::ALL) + twin) / efficiency
    }

    /// The kernels' argument of that name.
    fn twin(&self) -> i64 {
        if let Some(Turning::Twin { distance, .. }) = self.turning { distance as i64 } else { 0 }
    }

    /// A kernel with the constants of `value.cuh` and `modes.cuh`.
    fn kernel(&self, file: &'static str, task: &Task) -> Kernel {
        let kernel = task.kernel(file, 1);
        let (kernel, negative) = match self.turning {
            None => (kernel.with_variant("VALUE", task.problem.formula.value), false),
            Some(Turning::Twin { negative, .. }) => (kernel.with("VALUE", "Value::Twin"), negative),
            Some(Turning::Join { negative }) => (kernel.with("VALUE", "Value::Join"), negative),
        };
        kernel.with("TURN", if negative { -1 } else { 1 })
    }
}

impl Choice for Map {
    fn lower(&self, task: &Task, to: &mut Composer) -> Option<()> {
        let modes = task.problem.output_modes();
        match self.wants_tiles.then(|| tiles::Tile::fit(task, to.gpu, &modes)).flatten() {
            Some(tile) => tile.lower(self, task, to),
            None => rows::lower(self, task, &modes, to),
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
