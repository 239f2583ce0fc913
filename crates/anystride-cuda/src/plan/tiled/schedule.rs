//! Cutting a contraction into tiles and its sums into parts, and the time that this takes.

use anystride_core::{Cut, Operand, PartOrder, Storage, Triangle};

use crate::arguments::{Divisor, Field, fields};
use crate::gpu::Gpu;
use crate::kernel::Kernel;
use crate::plan::groups::{find_spans, most_spans};
use crate::plan::square::{Needed, Rest};
use crate::plan::task::finest;
use crate::plan::{Composer, Task, fastest};
use crate::program::Launch;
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
    /// The cycles that a tile takes to start and to drain.
    pub start: f64,
    /// The cycles for storing one element.
    pub store: f64,
    /// The share of the shorter of computing and moving that the longer does not hide.
    pub unhidden: f64,
    /// The tiles that the busiest multiprocessor gets beyond its share, where it has room for more.
    pub crowding: f64,
    /// Whether blocks that share a multiprocessor store while the others multiply.
    pub hides_stores: bool,
}

/// How a tile's sums are cut along k.
#[derive(Clone, Copy, Debug)]
pub struct Parts {
    pub count: usize,
    /// Whether they are the blocks of a cluster, which adds them itself. Otherwise a second launch does.
    pub clustered: bool,
}

impl Parts {
    pub const ONE: Self = Self { count: 1, clustered: false };

    pub fn in_scratch(count: usize) -> Self {
        Self { count, clustered: false }
    }

    /// How many go through scratch, where 1 is none.
    fn stored(self) -> usize {
        if self.clustered { 1 } else { self.count }
    }

    /// The same parts, unless they were chosen for another task of the class and are too few for this one's steps.
    pub fn if_enough(self, task: &Task, steps: usize, depth: usize) -> Option<Self> {
        (self.count >= task.problem.least_parts(steps, depth)).then_some(self)
    }

    pub fn scratch(self, task: &Task) -> usize {
        task.split_k_scratch(self.stored())
    }
}

/// The planner's side of `schedule.cuh`.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    down: usize,
    across: usize,
    /// If the tiles cover only a triangle, as in `fold.cuh`, the squares on its side; otherwise 0.
    squares: usize,
    batches: usize,
    /// Where groups are cut along m or n, the tiles are the most that they may need. This share of those is likely.
    likely: f64,
    /// Whether they are cut along k. The steps are then those of an average group.
    ragged: bool,
    tile: [usize; 2],
    steps: usize,
    part_steps: usize,
    parts: Parts,
}

impl Schedule {
    /// Tiles of this many rows and columns, which each take all the steps of k.
    pub fn whole(task: &Task, [rows, columns]: [usize; 2], steps: usize) -> Self {
        let [batches, m, n, _] = task.problem.sizes();
        let (down, across) = (m.div_ceil(rows), n.div_ceil(columns));
        let all = Self {
            down,
            across,
            squares: 0,
            batches,
            likely: 1.0,
            ragged: false,
            tile: [rows, columns],
            steps,
            part_steps: steps,
            parts: Parts::ONE,
        };
        if let Some(cut) = task.cut() {
            return all.in_groups(cut, [m, n]);
        }
        let (side, squares) = (rows.max(columns), m.div_ceil(rows.max(columns)));
        let (down, across) = (squares.div_ceil(2) * (side / rows), (squares | 1) * (side / columns));
        let folded = Self { down, across, squares, ..all };
        let folds = task.needed().is_some() && side.is_multiple_of(rows.min(columns)) && folded.count() < all.count();
        if folds { folded } else { all }
    }

    /// The same tiles, for a kernel that counts this many lines for each row and each column.
    pub fn in_lines(self, lines: usize) -> Self {
        Self { tile: self.tile.map(|length| length * lines), ..self }
    }

    fn in_groups(self, cut: Cut, lengths: [usize; 2]) -> Self {
        if cut == Cut::K {
            let steps = self.steps.div_ceil(self.batches) + 1;
            return Self { steps, part_steps: steps, ragged: true, ..self };
        }
        let (length, piece, groups) = (lengths[cut as usize], self.tile[cut as usize], self.batches);
        let most = most_spans(length, groups, piece);
        // On average a group's last tile is half full.
        let likely = ((length / piece + groups / 2).max(groups) as f64 / most as f64).min(1.0);
        let (down, across) = if cut == Cut::M { (most, self.across) } else { (self.down, most) };
        Self { down, across, batches: 1, likely, ..self }
    }

    /// The fastest parts whose scratch fits `room`, with its time in microseconds.
    pub fn best_parts(task: &Task, gpu: &Gpu, room: usize, cost: &TileCost, steps: usize) -> Option<(Parts, f64)> {
        let (whole, needed) = (Self::whole(task, cost.tile, steps), task.problem.least_parts(steps, cost.depth));
        let wave = gpu.processors * cost.resident;
        let filling = [gpu.processors / 2, gpu.processors, wave, 2 * wave]
            .map(|blocks| (blocks / whole.count()).min(steps / tuning::LEAST_PART_STEPS));
        let room = if task.may_store_parts() { room } else { 0 };
        let stored = |count| whole.in_parts(Parts::in_scratch(count));
        let fits = |room: usize| move |schedule: &Self| schedule.parts.scratch(task) <= room;
        let optional = filling.into_iter().filter(|&parts| parts > needed).map(stored).filter(fits(MOST_PART_BYTES));
        // Groups have no room for stored parts, so clusters also cut the sums that must be cut.
        let useful = (2 * wave / whole.count()).max(if room == 0 { needed } else { 0 });
        let most_clustered = if gpu.is_hopper() { tuning::MOST_CLUSTERED.min(useful).min(steps) } else { 0 };
        let clustered = (needed.max(2)..=most_clustered).map(|count| whole.in_parts(Parts { count, clustered: true }));
        let schedules = optional.chain([stored(needed)]).filter(fits(room)).chain(clustered);
        fastest(schedules.map(|schedule| (schedule.parts, schedule.time(task, gpu, cost))))
    }

    /// The same tiles with split-K into at most these parts.
    pub fn in_parts(self, parts: Parts) -> Self {
        let part_steps = self.steps.div_ceil(parts.count);
        let count = if self.ragged { parts.count } else { self.steps.div_ceil(part_steps) };
        Self { part_steps, parts: Parts { count, clustered: parts.clustered && count > 1 }, ..self }
    }

    /// The number of tiles, over all parts.
    pub fn count(&self) -> usize {
        self.down * self.across * self.batches * self.parts.count
    }

    /// Whether its tiles also write their mirror images.
    fn mirrors(&self, task: &Task) -> bool {
        self.squares > 0 && task.needed().is_some_and(|needed| needed.rest == Rest::Mirrored)
    }

    /// The blocks of a cluster.
    fn cluster(&self) -> usize {
        self.parts.count / self.parts.stored()
    }

    /// The blocks of a launch, of which this many are enough if each may take several tiles.
    pub fn blocks(&self, enough: usize) -> usize {
        if self.parts.clustered { self.count() } else { self.count().min(enough) }
    }

    /// The same for blocks that each take every so many tiles, which would be unfair to those of uneven groups.
    pub fn resident_blocks(&self, resident: usize) -> usize {
        self.blocks(if self.ragged { tuning::MOST_BLOCKS } else { resident })
    }

    /// The shared memory through which a block passes its sums to the others of its cluster.
    pub fn shared(&self, task: &Task, [rows, columns]: [usize; 2]) -> usize {
        usize::from(self.parts.clustered) * rows * columns * task.problem.formula.accumulator().bytes()
    }

    /// The microseconds that the product takes, adding its parts included.
    pub fn time(&self, task: &Task, gpu: &Gpu, cost: &TileCost) -> f64 {
        let [_, m, n, _] = task.problem.sizes();
        let usable = if self.cluster() > 2 { tuning::CLUSTERED_SHARE } else { 1.0 };
        let tiles =
            ((self.count() as f64 * self.likely).ceil() as usize).div_ceil((gpu.processors as f64 * usable) as usize);
        // Clusters start wherever the last launch leaves room, so some multiprocessors fill up.
        let tiles = if self.parts.clustered && tiles > 1 { tiles.max(cost.resident) } else { tiles };
        let together = tiles.min(cost.resident);
        let sum_width = task.problem.formula.accumulator().bytes() as f64;
        let store = if self.parts.stored() > 1 { sum_width / tuning::STORE_BYTES_A_CYCLE } else { cost.store };
        let store = if self.mirrors(task) { store * tuning::MIRRORED_STORES } else { store };
        let storing = (cost.tile[0].min(m) * cost.tile[1].min(n)) as f64 * store / self.cluster() as f64 + cost.start;
        let meeting = tuning::CLUSTER_CYCLES + self.cluster() as f64 * tuning::CYCLES_A_CLUSTERED_PART;
        let joining = meeting + self.shared(task, cost.tile) as f64 / tuning::CLUSTER_BYTES_A_CYCLE;
        let stepping = self.part_steps as f64 * cost.step;
        let crowding = if together < cost.resident { cost.crowding } else { 0.0 };
        let turns = tiles as f64 + crowding * (self.count() as f64 / gpu.processors as f64).min(1.0);
        let overlap = if cost.hides_stores { (together * together) as f64 } else { 1.0 };
        let busy = turns * (stepping.max(storing) + stepping.min(storing) / overlap);
        let alone = tiles.div_ceil(together) as f64 * (self.part_steps as f64 * cost.step_latency + storing);
        let computing = gpu.time(busy.max(alone));
        // Nothing hides the stores of the last tile.
        let moving = gpu.memory_time(task.bytes_by_matrix()) + gpu.time(storing - cost.start);
        let last_stores = gpu.time((task.problem.elements(Operand::Out) / gpu.processors) as f64 * cost.store);
        let transposes = finest(&task.problem.m, Operand::Out) < finest(&task.problem.n, Operand::Out);
        let slowdown = if transposes { tuning::TRANSPOSED_TOTAL } else { 1.0 };
        let adding = tuning::TOTAL_TIME
            + f64::from(self.parts.count.ilog2()) * tuning::TIME_A_DOUBLING
            + slowdown * gpu.memory_time(self.parts.scratch(task) as f64);
        let adding = match self.parts {
            Parts { count: 1, .. } => 0.0,
            Parts { clustered: true, .. } => gpu.time(joining) * tiles.div_ceil(together) as f64,
            Parts { clustered: false, .. } => adding + last_stores,
        };
        STEP_TIME + computing.max(moving) + cost.unhidden * computing.min(moving) + adding
    }

    /// The kernel's `Schedule`, for tiles of this many rows.
    pub fn fields(&self, task: &Task, rows: usize) -> impl Field {
        let Self { down, across, squares, batches, steps, part_steps, .. } = *self;
        let band = (tuning::BAND_ROWS / rows).clamp(1, down);
        let part_stride = if self.parts.clustered { 0 } else { task.problem.elements(Operand::Out) };
        let [batches, matrix_tiles, band, last_band, band_tiles] =
            [batches, down * across, band, (down - 1) % band + 1, band * across].map(Divisor);
        fields! {
            table: task.table(), count: self.count(), down, across, squares,
            batches, matrix_tiles, band, last_band, band_tiles,
            groups: task.problem.sizes()[0], steps, part_steps, part_stride, cluster: self.cluster(),
        }
    }

    /// The `Arguments` of a kernel that gathers tiles of this many rows, with `more` after them.
    pub fn arguments(&self, task: &Task, rows: usize, more: impl Field) -> impl Field {
        let problem = &task.problem;
        fields! {
            operands: task, schedule: self.fields(task, rows),
            batch: &*problem.batch, m: &*problem.m, n: &*problem.n, k: &*problem.k, ..more
        }
    }

    /// A kernel with the constants of `formula.cuh`, `modes.cuh` and `schedule.cuh`.
    pub fn kernel(&self, task: &Task, file: &'static str) -> Kernel {
        let sign = |needed: Option<Needed>| needed.map_or(0, |x| if x.triangle == Triangle::Lower { 1 } else { -1 });
        task.with_members(task.kernel(file, self.parts.stored()))
            .with("TILE_COLUMNS", self.tile[1])
            .with("CLUSTERED", self.parts.clustered)
            .with("FOLDED", sign(task.needed().filter(|_| self.squares > 0)))
            .with("WRITTEN", sign(task.needed().filter(|needed| needed.rest == Rest::Untouched)))
            .with("MIRRORED", self.mirrors(task))
    }

    /// Adds the launch that `launch` makes of the task that it is to write and its [`kernel`](Self::kernel), and any
    /// that adds the parts.
    pub fn lower(
        &self,
        task: &Task,
        file: &'static str,
        to: &mut Composer,
        launch: impl FnOnce(&Task, Kernel) -> Option<Launch>,
    ) -> Option<()> {
        if self.parts.clustered {
            to.note(format_args!(", k in a cluster of {} parts", self.parts.count));
        }
        find_spans(task, task.cut().and_then(|cut| self.tile.get(cut as usize)).copied().unwrap_or(0), to)?;
        to.split_k(task, (self.parts.stored(), PartOrder::Tiles), |task| {
            Some(Launch { cluster: self.cluster() as u32, ..launch(task, self.kernel(task, file))? })
        })
    }
}
