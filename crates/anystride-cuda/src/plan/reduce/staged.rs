//! The layouts and the launch of `reduce_staged.cu`.

use anystride_core::{DType, Mode, Operand, Storage, count};

use super::panel::{Lines, Panel};
use super::split::{Work, part_stride};
use super::warps::Warps;
use super::{Method, memory_time, pace};
use crate::gpu::Gpu;
use crate::kernel::{Kernel, source};
use crate::plan::chunk::{VECTOR, grid};
use crate::plan::{Task, rank};
use crate::program::{Argument, Launch};
use crate::tuning::reduce::{self as tuning, STAGES};
use crate::tuning::{plain_rate, tensor_rate};

/// One layout. Pairs are for `a` and `b`.
pub struct Staged<'a> {
    task: &'a Task,
    lines: [Lines; 2],
    warps: Warps,
    /// The adjacent elements that one read of shared memory takes.
    reads: [usize; 2],
    /// The steps of k in a round.
    depth: usize,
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
            rest.sort_by_key(|mode| pace(mode, operand));
            (if rest.is_empty() { Mode::UNIT } else { rest.remove(0) }, rest)
        };
        let problem = &task.problem;
        let [(m, other_m), (n, other_n), (k, summed)] =
            [take(&problem.m, Operand::A), take(&problem.n, Operand::B), take(&problem.k, Operand::A)];
        Self { sides: [m, n, k], kept: [&other_n, &other_m, &problem.batch[..]].concat(), summed }
    }
}

/// The layouts worth weighing: on the ordinary cores, and on the tensor cores where they lose no accuracy.
pub fn methods<'a>(task: &'a Task, gpu: &Gpu) -> Vec<Staged<'a>> {
    let [_, m, n, _] = task.problem.sizes();
    let sides = Arrangement::of(task).sides;
    let is_long = sides[2].extent >= tuning::LEAST_STAGED_DEPTH && task.multiply_adds() >= tuning::LEAST_STAGED_WORK;
    if !is_long || m == 1 || n > tuning::MOST_COLUMNS {
        return Vec::new();
    }
    let dtype = task.problem.formula.input();
    let has_tensor = dtype != DType::F32 && tensor_rate(gpu.capability, dtype).is_some();
    let kinds = [false, true].into_iter().filter(|&tensor| has_tensor || !tensor);
    kinds.filter_map(|tensor| Staged::new(task, gpu, sides, tensor)).collect()
}

impl<'a> Staged<'a> {
    fn new(task: &'a Task, gpu: &Gpu, [m, n, k]: [Mode; 3], tensor: bool) -> Option<Self> {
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
        let warps = Warps::new(dtype, tensor, [rows, n.extent], if tensor { [8, 8] } else { reads });

        // Rounds start at the same place in a piece, and each warp takes whole steps.
        let granule = (warps.step * warps.deep).max(VECTOR);
        let room = (gpu.shared - 1024) * warps.count() / tuning::STAGED_WARPS / STAGES;
        let room = room.min(tuning::STAGE_BYTES * warps.count() / 8);
        let panels = |depth| [0, 1].map(|side| lines[side].panel(&warps, depth, reads[side]));
        let size = |depth| panels(depth).iter().map(|panel| panel.size).sum::<usize>();
        let first = size(granule);
        let ample = tuning::AMPLE_STEPS.max(tuning::AMPLE_STAGE_BYTES * warps.count() / 8 / first);
        let mut granules = ample.min(room / first);
        while granules > 1 && size(granules * granule) > room {
            granules -= granules.div_ceil(8);
        }
        if first * STAGES > gpu.shared {
            return None;
        }
        let depth = k.extent.div_ceil(k.extent.div_ceil(granules.max(1) * granule)).next_multiple_of(granule);
        let staged = Self { task, lines, warps, reads, depth, panels: panels(depth) };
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
    fn lengths(&self) -> [usize; 3] {
        let [rows, columns] = self.warps.tile();
        [rows, columns, self.depth]
    }

    /// The blocks before any split, and the rounds of each.
    fn counts(&self, modes: &Arrangement) -> (usize, usize) {
        let [m, n, k] = [0, 1, 2].map(|side| modes.sides[side].extent.div_ceil(self.lengths()[side]));
        (m * n * count(&modes.kept), k * count(&modes.summed))
    }

    /// The cycles of a round: the most of those to issue instructions, to read shared memory and to multiply.
    fn round_cycles(&self, gpu: &Gpu) -> f64 {
        let (dtype, warps, [a, b]) = (self.task.problem.formula.input(), &self.warps, &self.panels);
        let [rows, columns] = warps.each;
        let steps = self.depth / warps.step * warps.across[0] * warps.across[1];
        let reads = warps.reads(0, self.reads[0]) + warps.reads(1, self.reads[1]);
        let (step, products, rate) = if warps.tensor {
            let rate = tensor_rate(gpu.capability, dtype).unwrap_or(1.0) / 2.0;
            (2 * reads + rows * columns / 64, rows.next_multiple_of(16) * columns, rate)
        } else {
            let conversions = if dtype.bytes() < 4 { rows + columns } else { 0 };
            (reads + conversions + rows * columns, rows * columns, plain_rate(gpu.capability, dtype))
        };
        let [_, round, piece] = tuning::STAGED_SETUP;
        let overhead = (32 * warps.count()) as f64 * round + (a.pieces + b.pieces) as f64 * piece;
        let issue = ((32 * steps * (step + 4)) as f64 + overhead) / tuning::ISSUE_RATE;
        issue.max((a.passes + b.passes) as f64 * tuning::PASS_CYCLES).max((steps * warps.step * products) as f64 / rate)
    }
}

impl Method for Staged<'_> {
    fn work(&self, gpu: &Gpu) -> Work {
        let (blocks, rounds) = self.counts(&Arrangement::of(self.task));
        let bytes = ((self.panels[0].pieces + self.panels[1].pieces) * VECTOR) as f64;
        let fetched = blocks as f64 * rounds as f64 * bytes;
        let pace = bytes / (self.warps.count() as f64 * tuning::WARP_SPEED);
        Work {
            blocks,
            resident: (tuning::STAGED_WARPS / self.warps.count()).min((gpu.shared + 1024) / (self.shared() + 1024)),
            rounds,
            round_latency: pace.max(tuning::LATENCY / (STAGES - 1) as f64),
            terms: self.depth / self.warps.deep,
            round_cycles: self.round_cycles(gpu),
            setup_cycles: (32 * self.warps.count()) as f64 * tuning::STAGED_SETUP[0] / tuning::ISSUE_RATE,
            memory: tuning::LATENCY
                + memory_time(
                    self.task,
                    gpu,
                    fetched,
                    self.panels[0].range,
                    blocks == 1 || !self.lines[0].along_k && self.lines[0].alignment == VECTOR,
                ),
        }
    }

    fn launch(&self, task: &Task, splits: usize) -> Option<Launch> {
        let (modes, index, warps) = (Arrangement::of(task), task.index_width(), &self.warps);
        let side = |(mode, length): (Mode, usize)| {
            let fields = index.divisor(mode.extent.div_ceil(length)).into_iter();
            index.values(fields.chain([length as isize, mode.extent as isize]).chain(mode.strides()))
        };
        let mut arguments = task.operand_arguments();
        arguments.extend(modes.sides.into_iter().zip(self.lengths()).map(side));
        arguments.extend([index.group(&modes.kept), index.group(&modes.summed)]);
        arguments.extend([self.panels[0].argument(0), self.panels[1].argument(self.panels[0].size)]);
        arguments.extend([Argument::words(&[self.stage_bytes()]), Argument::longs(&[part_stride(task) as isize])]);
        Some(Launch {
            kernel: Kernel::new(source!("reduce/reduce_staged.cu"))
                .with_formula(&task.problem.formula)
                .with_index(index)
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
                .with("SUMMED", rank(&modes.summed)),
            grid: grid(self.counts(&modes).0, splits)?,
            threads: 32 * warps.count() as u32,
            shared: self.shared(),
            arguments,
        })
    }

    fn summary(&self) -> String {
        let [rows, columns, depth] = self.lengths();
        let cores = if self.warps.tensor { "tensor" } else { "ordinary" };
        format!("stages {rows}×{columns}×{depth} for the {cores} cores")
    }
}
