//! The layouts and the launch of `reduce_staged.cu`.

use anystride_core::{Mode, Operand, Storage, count};

use super::panel::{Lines, Panel};
use super::warps::Warps;
use super::{Rounds, memory_time};
use crate::arguments::{Divisor, fields, rank};
use crate::gpu::{Gpu, RESERVED_SHARED, VECTOR};
use crate::plan::task::{Task, finest, sort_for};
use crate::program::Launch;
use crate::tuning::reduce::{self as tuning, STAGES};

/// What is chosen of a layout.
#[derive(Clone, Copy)]
pub struct Staging {
    /// Whether it uses the tensor cores.
    pub tensor: bool,
    /// The steps of k in a round.
    pub depth: usize,
}

/// One layout. Pairs are for `a` and `b`.
pub struct Staged<'a> {
    task: &'a Task,
    lines: [Lines; 2],
    warps: Warps,
    /// The adjacent elements that one read of shared memory takes.
    reads: [usize; 2],
    pub staging: Staging,
    panels: [Panel; 2],
}

/// A problem's modes as the kernel takes them.
struct Arrangement {
    /// The m, n and k of a tile.
    sides: [Mode; 3],
    kept: Vec<Mode>,
    summed: Vec<Mode>,
}

impl Arrangement {
    fn of(task: &Task) -> Self {
        let take = |modes: &[Mode], operand| {
            let mut rest = modes.to_vec();
            sort_for(&mut rest, operand);
            (if rest.is_empty() { Mode::UNIT } else { rest.remove(0) }, rest)
        };
        let problem = &task.problem;
        let [(m, other_m), (n, other_n), (k, summed)] =
            [take(&problem.m, Operand::A), take(&problem.n, Operand::B), take(&problem.k, Operand::A)];
        Self { sides: [m, n, k], kept: [&other_n, &other_m, &problem.batch[..]].concat(), summed }
    }
}

/// The layouts worth weighing: on the ordinary cores, and on the tensor cores where they lose no accuracy.
pub fn layouts<'a>(task: &'a Task, gpu: &Gpu) -> impl Iterator<Item = Staged<'a>> {
    let ([_, m, n, _], [.., k]) = (task.problem.sizes(), Arrangement::of(task).sides);
    let is_long = k.extent >= tuning::LEAST_STAGED_DEPTH && task.multiply_adds() >= tuning::LEAST_STAGED_WORK;
    let has_tensor = task.exact_tensor_rate(gpu).is_some();
    let kinds = [false, true].into_iter().filter(move |&tensor| has_tensor || !tensor);
    kinds.filter(move |_| is_long && m > 1 && n <= tuning::MOST_COLUMNS).filter_map(|x| Staged::new(task, gpu, x, None))
}

impl<'a> Staged<'a> {
    /// The layout with rounds of about this depth, or of the best one, if it fits shared memory.
    pub fn new(task: &'a Task, gpu: &Gpu, tensor: bool, depth: Option<usize>) -> Option<Self> {
        let [m, n, k] = Arrangement::of(task).sides;
        let dtype = task.problem.formula.input();
        let lines = [Lines::new(task, Operand::A, m, k)?, Lines::new(task, Operand::B, n, k)?];
        let tall = tuning::TILE_ROWS.max(if lines[0].along_k { 0 } else { tuning::LINE_BYTES / dtype.bytes() });
        let rows = if k.extent >= tuning::LEAST_FITTED_DEPTH { m.extent.min(tall) } else { tall };

        let word = (4 / dtype.bytes()).max(1);
        let in_words = |lines: &Lines| lines.along_k && lines.step == 1 && lines.alignment >= 4 && k.extent % word == 0;
        let reads = match tensor {
            true => [if lines.iter().all(in_words) { word } else { 1 }; 2],
            false => lines.map(|lines| lines.adjacent(8)),
        };
        let warps = Warps::new(&task.problem.formula, tensor, [rows, n.extent], if tensor { [8, 8] } else { reads });

        // Rounds start at the same place in a piece, and each warp takes whole steps.
        let granule = (warps.step * warps.deep).max(VECTOR);
        let room = (gpu.shared - RESERVED_SHARED) * warps.count() / tuning::STAGED_WARPS / STAGES;
        let room = room.min(tuning::STAGE_BYTES * warps.count() / 8);
        let panels = |depth| [0, 1].map(|side| lines[side].panel(&warps, depth, reads[side]));
        let size = |depth| panels(depth).iter().map(|panel| panel.size).sum::<usize>();
        let best = || {
            let first = size(granule);
            let ample = tuning::AMPLE_STEPS.max(tuning::AMPLE_STAGE_BYTES * warps.count() / 8 / first);
            let mut granules = ample.min(room / first);
            while granules > 1 && size(granules * granule) > room {
                granules -= granules.div_ceil(8);
            }
            k.extent.div_ceil(k.extent.div_ceil(granules.max(1) * granule))
        };
        let depth = depth.unwrap_or_else(best).next_multiple_of(granule);
        let staged = Self { task, lines, warps, reads, staging: Staging { tensor, depth }, panels: panels(depth) };
        (staged.shared() <= gpu.shared).then_some(staged)
    }

    fn stage_bytes(&self) -> usize {
        self.panels[0].size + self.panels[1].size
    }

    /// The stages, whose place the warps' totals take at the end.
    fn shared(&self) -> usize {
        let [rows, columns] = self.warps.tile();
        let totals = self.warps.deep * rows * columns * self.task.problem.formula.accumulator().bytes();
        totals.max(STAGES * self.stage_bytes())
    }

    /// The lengths of a tile along m, n and k.
    pub fn lengths(&self) -> [usize; 3] {
        let [rows, columns] = self.warps.tile();
        [rows, columns, self.staging.depth]
    }

    /// The blocks before split-K, and the rounds of each.
    fn counts(&self, modes: &Arrangement) -> (usize, usize) {
        let [m, n, k] = [0, 1, 2].map(|side| modes.sides[side].extent.div_ceil(self.lengths()[side]));
        (m * n * count(&modes.kept), k * count(&modes.summed))
    }

    /// The cycles of a round: the most of those to issue instructions, to read shared memory and to multiply.
    fn round_cycles(&self, gpu: &Gpu) -> f64 {
        let (dtype, warps, [a, b]) = (self.task.problem.formula.input(), &self.warps, &self.panels);
        let [rows, columns] = warps.each;
        let steps = self.staging.depth / warps.step * warps.across[0] * warps.across[1];
        let reads = warps.reads(0, self.reads[0]) + warps.reads(1, self.reads[1]);
        let (step, products, rate) = if warps.tensor {
            let rate = gpu.tensor_rate(dtype).unwrap_or(1.0) / 2.0;
            (2 * reads + rows * columns / 64, rows.next_multiple_of(16) * columns, rate)
        } else {
            let conversions = |input, lines| if self.task.width(input) < 4 { lines } else { 0 };
            let conversions = conversions(Operand::A, rows) + conversions(Operand::B, columns);
            (
                reads + conversions + rows * columns * self.task.real_products(),
                rows * columns,
                self.task.plain_rate(gpu),
            )
        };
        let [_, round, piece] = tuning::STAGED_SETUP;
        let overhead = (32 * warps.count()) as f64 * round + (a.pieces + b.pieces) as f64 * piece;
        let issue = ((32 * steps * (step + 4)) as f64 + overhead) / tuning::ISSUE_RATE;
        issue.max((a.passes + b.passes) as f64 * tuning::PASS_CYCLES).max((steps * warps.step * products) as f64 / rate)
    }

    pub fn rounds(&self, gpu: &Gpu) -> Rounds {
        let (task, modes) = (self.task, Arrangement::of(self.task));
        let (blocks, rounds) = self.counts(&modes);
        let gaps = task.spread(Operand::Out, finest(&modes.sides, Operand::Out)) - task.width(Operand::Out);
        let scattering =
            gpu.memory_time(task.problem.elements(Operand::Out) as f64 * gaps as f64 * tuning::SCATTERED_SLOWDOWN);
        let bytes = ((self.panels[0].pieces + self.panels[1].pieces) * VECTOR) as f64;
        let fetched = blocks as f64 * rounds as f64 * bytes;
        let reading = bytes / (self.warps.count() as f64 * tuning::WARP_SPEED);
        let shared = blocks == 1 || !self.lines[0].along_k && self.lines[0].alignment == VECTOR;
        Rounds {
            hidden: 0.0,
            blocks,
            resident: (tuning::STAGED_WARPS / self.warps.count()).min(gpu.blocks_sharing(self.shared())),
            rounds,
            round_latency: reading.max(tuning::LATENCY / (STAGES - 1) as f64),
            terms: self.staging.depth / self.warps.deep,
            round_cycles: self.round_cycles(gpu),
            setup_cycles: (32 * self.warps.count()) as f64 * tuning::STAGED_SETUP[0] / tuning::ISSUE_RATE,
            memory: tuning::LATENCY + scattering + memory_time(task, gpu, fetched, self.panels[0].range, shared),
        }
    }

    /// The launch for `task`, which is the layout's own or that of its partial sums.
    pub fn launch(&self, task: &Task, parts: usize) -> Option<Launch> {
        let (modes, warps, [a, b]) = (Arrangement::of(task), &self.warps, &self.panels);
        let [m, n, k] = [0, 1, 2].map(|side| {
            let (mode @ Mode { extent, .. }, length) = (modes.sides[side], self.lengths()[side]);
            fields! { tiles: Divisor(extent.div_ceil(length)), length, extent, strides: mode.strides() }
        });
        let arguments = fields! {
            operands: task, m, n, k, kept: &*modes.kept, summed: &*modes.summed, layout_a: a.fields(0), layout_b: b.fields(a.size),
            part_stride: task.problem.elements(Operand::Out) as i64, stage_bytes: self.stage_bytes() as u32,
        };
        task.kernel("reduce/reduce_staged.cu", 1)
            .with("TENSOR", warps.tensor)
            .with("ROWS", warps.each[0])
            .with("COLUMNS", warps.each[1])
            .with("WARPS_M", warps.across[0])
            .with("WARPS_N", warps.across[1])
            .with("WARPS_K", warps.deep)
            .with("STAGES", STAGES)
            .with("BLOCKS", tuning::STAGED_WARPS / warps.count())
            .with("ALONG_K_A", self.lines[0].along_k)
            .with("ALONG_K_B", self.lines[1].along_k)
            .with("STEP_A", self.lines[0].step)
            .with("STEP_B", self.lines[1].step)
            .with("READ_A", self.reads[0])
            .with("READ_B", self.reads[1])
            .with("KEPT", rank(&modes.kept))
            .with("SUMMED", rank(&modes.summed))
            .launch([self.counts(&modes).0, parts], 32 * warps.count(), self.shared(), arguments)
    }
}
