//! Cutting a contraction into tiles and its sums into parts, and the time that this takes.

use anystride_core::{Operand, Storage};

use crate::arguments::{Field, fields};
use crate::gpu::Gpu;
use crate::plan::{Task, fastest};
use crate::tuning::{MOST_PART_BYTES, STEP_TIME, tiled as tuning};

/// How fast a kernel gets through one tile, in a multiprocessor's cycles.
pub struct TileCost {
    /// The rows and columns of one block's tile.
    pub tile: [usize; 2],
    /// The terms of k in a step.
    pub depth: usize,
    /// The blocks that fit a multiprocessor.
    pub resident: usize,
    /// For how long a step keeps the multiprocessor busy.
    pub step: f64,
    /// How long a step takes for one block, however idle the multiprocessor is.
    pub step_latency: f64,
    /// The cycles for storing one element.
    pub store: f64,
    /// The share of the shorter of computing and moving that the longer does not hide.
    pub unhidden: f64,
}

/// The planner's side of `schedule.cuh`.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    down: usize,
    across: usize,
    batches: usize,
    steps: usize,
    part_steps: usize,
    /// The number of parts that each sum is cut into.
    pub parts: usize,
}

impl Schedule {
    /// Tiles of this many rows and columns, which each take all the steps of k.
    pub fn whole(task: &Task, [rows, columns]: [usize; 2], steps: usize) -> Self {
        let [batches, m, n, _] = task.problem.sizes();
        Self { down: m.div_ceil(rows), across: n.div_ceil(columns), batches, steps, part_steps: steps, parts: 1 }
    }

    /// The fastest number of parts whose scratch fits `room`, with its time in microseconds.
    pub fn best_parts(task: &Task, gpu: &Gpu, room: usize, cost: &TileCost, steps: usize) -> Option<(usize, f64)> {
        let (whole, needed) = (Self::whole(task, cost.tile, steps), task.problem.least_parts(steps, cost.depth));
        let wave = gpu.processors * cost.resident;
        let filling = [gpu.processors / 2, gpu.processors, wave, 2 * wave]
            .map(|blocks| (blocks / whole.count()).min(steps / tuning::LEAST_PART_STEPS));
        let fits = |room: usize| move |schedule: &Self| task.split_k_scratch(schedule.parts) <= room;
        let optional = filling.into_iter().filter(|&parts| parts > needed).map(|parts| whole.in_parts(parts));
        let schedules = optional.filter(fits(MOST_PART_BYTES)).chain([whole.in_parts(needed)]).filter(fits(room));
        fastest(schedules.map(|schedule| (schedule.parts, schedule.time(task, gpu, cost))))
    }

    /// The same tiles with split-K into at most this many parts.
    pub fn in_parts(self, parts: usize) -> Self {
        let part_steps = self.steps.div_ceil(parts);
        Self { part_steps, parts: self.steps.div_ceil(part_steps), ..self }
    }

    /// The number of tiles, over all parts.
    pub fn count(&self) -> usize {
        self.down * self.across * self.batches * self.parts
    }

    /// The microseconds that the product takes, adding its parts included.
    pub fn time(&self, task: &Task, gpu: &Gpu, cost: &TileCost) -> f64 {
        let [_, m, n, _] = task.problem.sizes();
        let tiles = self.count().div_ceil(gpu.processors);
        let together = tiles.min(cost.resident);
        let sum_width = task.problem.formula.accumulator().bytes() as f64;
        let store = if self.parts > 1 { sum_width / tuning::STORE_BYTES_A_CYCLE } else { cost.store };
        let storing = (cost.tile[0].min(m) * cost.tile[1].min(n)) as f64 * store + tuning::TILE_CYCLES;
        let stepping = self.part_steps as f64 * cost.step;
        // Blocks that share a multiprocessor store while the others multiply.
        let busy = tiles as f64 * (stepping.max(storing) + stepping.min(storing) / (together * together) as f64);
        let alone = tiles.div_ceil(together) as f64 * (self.part_steps as f64 * cost.step_latency + storing);
        let computing = gpu.time(busy.max(alone));
        // Nothing hides the stores of the last tile.
        let moving = gpu.memory_time(task.bytes()) + gpu.time(storing - tuning::TILE_CYCLES);
        let last_stores = gpu.time((task.problem.elements(Operand::Out) / gpu.processors) as f64 * cost.store);
        let adding = STEP_TIME + tuning::TOTAL_TIME + gpu.memory_time(task.split_k_scratch(self.parts) as f64);
        let adding = if self.parts > 1 { adding + last_stores } else { 0.0 };
        STEP_TIME + computing.max(moving) + cost.unhidden * computing.min(moving) + adding
    }

    /// The kernel's `Schedule`, for tiles of this many rows.
    pub fn fields(&self, task: &Task, rows: usize) -> impl Field {
        let Self { down, across, batches, steps, part_steps, .. } = *self;
        let (band, part_stride) = ((tuning::BAND_ROWS / rows).clamp(1, down), task.problem.elements(Operand::Out));
        fields! { count: self.count(), down, across, batches, band, steps, part_steps, part_stride }
    }
}
