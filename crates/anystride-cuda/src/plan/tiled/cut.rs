//! Cutting a contraction into tiles and its sums into parts, and the time that a cut takes.

use anystride_core::{Formula, MOST_TERMS, Mode, Modes, Operand, Storage, Value, merge};

use crate::gpu::Gpu;
use crate::kernel::{IndexWidth, Kernel, source};
use crate::plan::{Task, rank};
use crate::program::{Address, Argument, Launch, Scale, Step};
use crate::tuning::{CYCLES_A_MICROSECOND, STEP_TIME, tiled as tuning};

/// How fast a kernel gets through one tile, in a multiprocessor's cycles.
pub struct Pace {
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
pub struct Cut {
    down: usize,
    across: usize,
    batches: usize,
    steps: usize,
    part_steps: usize,
    /// The number of parts that each sum is cut into.
    pub parts: usize,
}

impl Cut {
    /// Tiles of this many rows and columns, which each take all the steps of k.
    pub fn whole(task: &Task, [rows, columns]: [usize; 2], steps: usize) -> Self {
        let [batches, m, n, _] = task.problem.sizes();
        Self { down: m.div_ceil(rows), across: n.div_ceil(columns), batches, steps, part_steps: steps, parts: 1 }
    }

    /// The fastest cut whose scratch fits `room`, with its time in microseconds.
    pub fn fastest(task: &Task, gpu: &Gpu, room: usize, pace: &Pace, steps: usize) -> Option<(Self, f64)> {
        let whole = Self::whole(task, pace.tile, steps);
        let needed = if task.problem.formula.input().is_float() { steps.div_ceil(MOST_TERMS / pace.depth) } else { 1 };
        let filling = |blocks: usize| (blocks / whole.count()).min(steps / tuning::LEAST_PART_STEPS);
        let optional =
            [gpu.processors / 2, gpu.processors, gpu.processors * pace.resident, gpu.processors * pace.resident * 2];
        let optional =
            optional.into_iter().map(filling).filter(|&parts| parts > needed).map(|parts| whole.in_parts(parts));
        let cuts = optional.filter(|cut| cut.scratch(task) <= tuning::MOST_PART_BYTES).chain([whole.in_parts(needed)]);
        let timed = cuts.filter(|cut| cut.scratch(task) <= room).map(|cut| (cut, cut.time(task, gpu, pace)));
        timed.min_by(|x, y| x.1.total_cmp(&y.1))
    }

    fn in_parts(self, parts: usize) -> Self {
        let part_steps = self.steps.div_ceil(parts);
        Self { part_steps, parts: self.steps.div_ceil(part_steps), ..self }
    }

    /// The number of tiles, over all parts.
    pub fn count(&self) -> usize {
        self.down * self.across * self.batches * self.parts
    }

    /// The bytes that the parts' sums take.
    pub fn scratch(&self, task: &Task) -> usize {
        let part = task.problem.elements(Operand::Out) * task.problem.formula.accumulator().bytes();
        if self.parts > 1 { part.saturating_mul(self.parts) } else { 0 }
    }

    /// The microseconds that the product takes, combining its parts included.
    pub fn time(&self, task: &Task, gpu: &Gpu, pace: &Pace) -> f64 {
        let [_, m, n, _] = task.problem.sizes();
        let tiles = self.count().div_ceil(gpu.processors);
        let together = tiles.min(pace.resident);
        let sum_width = task.problem.formula.accumulator().bytes() as f64;
        let store = if self.parts > 1 { sum_width / tuning::STORE_BYTES_A_CYCLE } else { pace.store };
        let storing = (pace.tile[0].min(m) * pace.tile[1].min(n)) as f64 * store + tuning::TILE_CYCLES;
        let stepping = self.part_steps as f64 * pace.step;
        // Blocks that share a multiprocessor store while the others multiply.
        let busy = tiles as f64 * (stepping.max(storing) + stepping.min(storing) / (together * together) as f64);
        let alone = tiles.div_ceil(together) as f64 * (self.part_steps as f64 * pace.step_latency + storing);
        let computing = busy.max(alone) / CYCLES_A_MICROSECOND;
        // Nothing hides the stores of the last tile.
        let moving = gpu.memory_time(task.bytes()) + (storing - tuning::TILE_CYCLES) / CYCLES_A_MICROSECOND;
        let last_stores =
            (task.problem.elements(Operand::Out) / gpu.processors) as f64 * pace.store / CYCLES_A_MICROSECOND;
        let combining = STEP_TIME + tuning::COMBINE_TIME + gpu.memory_time(self.scratch(task) as f64) + last_stores;
        let combining = if self.parts > 1 { combining } else { 0.0 };
        STEP_TIME + computing.max(moving) + pace.unhidden * computing.min(moving) + combining
    }

    /// The `Schedule` argument, for tiles of this many rows.
    pub fn argument(&self, index: IndexWidth, rows: usize) -> Argument {
        let band = (tuning::BAND_ROWS / rows).clamp(1, self.down);
        let fields = [self.count(), self.down, self.across, self.batches, band, self.steps, self.part_steps];
        index.values(fields.map(|field| field as isize))
    }

    /// The words on parts for a plan's summary.
    pub fn summary(&self) -> String {
        if self.parts > 1 { format!(", k in {} parts", self.parts) } else { String::new() }
    }

    /// The product's launch and, if it has parts, the one that combines them. `launch` is given the task whose output
    /// the kernel writes, the index width, and the `part_stride` argument.
    pub fn steps(&self, task: &Task, launch: impl FnOnce(&Task, IndexWidth, Argument) -> Launch) -> Vec<Step> {
        let index = if self.scratch(task) >> 30 == 0 { task.index_width() } else { IndexWidth::Wide };
        if self.parts == 1 {
            return vec![Step::Launch(launch(task, index, index.values([0])))];
        }
        let formula = task.problem.formula;
        let mut partial = Task { alpha: Scale::ONE, beta: Scale::ZERO, ..task.clone() };
        partial.problem.formula = Formula {
            precision: formula.precision,
            ..Formula::plain(Value::Product, formula.input(), formula.accumulator())
        };
        partial.addresses[Operand::Out as usize] = Address::SCRATCH;
        let (mut modes, mut stride) = (Modes::new(), 1);
        let problem = &mut partial.problem;
        for mode in problem.n.iter_mut().chain(&mut problem.m).chain(&mut problem.batch) {
            modes.push(Mode { a: 0, b: 0, ..*mode });
            (mode.addend, mode.out) = (0, stride);
            stride *= mode.extent as isize;
        }
        merge(&mut modes);
        let product = launch(&partial, index, index.values([stride]));
        vec![Step::Launch(product), Step::Launch(self.combine(task, index, &modes))]
    }

    fn combine(&self, task: &Task, index: IndexWidth, modes: &[Mode]) -> Launch {
        let formula = task.problem.formula;
        let lanes = if self.parts >= tuning::COMBINE_LANES_FROM { tuning::COMBINE_LANES } else { 1 };
        let elements = task.problem.elements(Operand::Out);
        let each = if lanes == 1 && elements >= tuning::COMBINE_EACH_FROM { tuning::COMBINE_EACH } else { 1 };
        let kernel = Kernel::new(source!("tiled/combine.cu"))
            .with_formula(&formula.with(Operand::A, formula.accumulator()))
            .with_index(index)
            .with("OUT_RANK", rank(modes))
            .with("THREADS", tuning::COMBINE_THREADS)
            .with("LANES", lanes)
            .with("EACH", each);
        let mut arguments = task.operand_arguments();
        arguments[Operand::A as usize] = Argument::Pointer(Address::SCRATCH);
        arguments.extend([index.group(modes), index.values([self.parts as isize])]);
        let blocks = elements.div_ceil(tuning::COMBINE_THREADS * each / lanes);
        Launch { kernel, grid: [blocks as u32, 1, 1], threads: tuning::COMBINE_THREADS as u32, shared: 0, arguments }
    }
}
