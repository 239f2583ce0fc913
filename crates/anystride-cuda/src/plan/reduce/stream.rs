//! The layouts and the launch of `reduce_stream.cu`.

use anystride_core::{Mode, Operand, Storage};

use super::split::{Work, part_stride};
use super::{Method, footprint, memory_time, pace};
use crate::gpu::Gpu;
use crate::kernel::{Kernel, source};
use crate::plan::Task;
use crate::plan::chunk::{Access, Chunks, VECTOR, grid, spread};
use crate::program::Launch;
use crate::tuning::reduce::{self as tuning, STREAM_THREADS};

const INPUTS: [Operand; 2] = [Operand::A, Operand::B];

/// The bytes of a cache line.
const LINE: usize = 128;

/// One layout.
#[derive(Clone)]
pub struct Stream<'a> {
    task: &'a Task,
    /// The position, among the problem's modes, of the one that is read in chunks.
    cut: usize,
    /// The steps in a chunk.
    length: usize,
    /// How many chunks a run of that mode takes.
    chunks: usize,
    accesses: [Access; 2],
    /// The chunks that a thread asks for at once.
    unroll: usize,
    /// The threads that share a slot.
    lanes: usize,
    /// The slots in a block.
    slots: usize,
}

/// The layouts worth weighing: chunks along `a`'s fastest mode or, in case that is short, its fastest kept one.
pub fn methods(task: &Task) -> Vec<Stream<'_>> {
    let fastest = |kept_only: bool| {
        let modes = task.problem.modes().enumerate().filter(|(_, mode)| mode.out != 0 || !kept_only);
        modes.min_by_key(|(_, mode)| pace(mode, Operand::A))
    };
    let wide = VECTOR / task.width(Operand::A);
    let mut cuts = Vec::new();
    if let Some((position, mode)) = fastest(false) {
        // A long mode of stride 1 is always read in vectors, so that its extent does not change the kernel.
        cuts.extend((mode.a == 1).then_some((position, wide)));
        cuts.extend((mode.a != 1 || mode.extent < 2 * wide).then_some((position, 1)));
        let is_short_sum = mode.out == 0 && mode.extent < 2 * wide;
        cuts.extend(fastest(true).filter(|_| is_short_sum).map(|(position, _)| (position, wide.min(4))));
    }
    cuts.into_iter().flat_map(|(cut, length)| Stream::new(task, cut, length).shapes()).collect()
}

/// A problem's modes as the kernel takes them: the one that is cut, the other kept ones, and the other summed ones.
fn arrange(task: &Task, cut: usize) -> (Mode, Vec<Mode>, Vec<Mode>) {
    let mut modes: Vec<_> = task.problem.modes().copied().collect();
    let cut = modes.remove(cut);
    // Slots that read the same elements of `a` come together.
    modes.sort_by_key(|mode| mode.a.unsigned_abs());
    let (kept, summed) = modes.into_iter().partition(|mode| mode.out != 0);
    (cut, kept, summed)
}

impl<'a> Stream<'a> {
    fn new(task: &'a Task, cut: usize, length: usize) -> Self {
        let (along, kept, summed) = arrange(task, cut);
        let anchor = (along.out == 0).then_some(Operand::A);
        let chunks = Chunks { task, along, others: &[kept, summed].concat(), length, anchor };
        let accesses = INPUTS.map(|operand| chunks.access(operand));
        let words = |elements: usize| (elements * task.width(Operand::A)).div_ceil(4);
        let registers = accesses.map(|access| match access {
            Access::Absent => 0,
            Access::Same => words(1),
            Access::Aligned => words(length),
            Access::Shifted => 2 * words(length),
            Access::Strided => length * words(1),
        });
        let most = tuning::MOST_UNROLL[usize::from(length == 1)];
        let unroll = (tuning::FETCH_REGISTERS / (registers[0] + registers[1])).clamp(1, most);
        Self { task, cut, length, chunks: chunks.count(), accesses, unroll, lanes: 1, slots: STREAM_THREADS }
    }

    /// This layout with each way to share a block out between slots and lanes.
    fn shapes(self) -> impl Iterator<Item = Self> {
        let (slots, items) = self.counts();
        let powers = (0..=STREAM_THREADS.ilog2()).map(|power| 1 << power);
        powers.filter(move |&lanes| lanes < 2 * items).map(move |lanes| {
            let most = STREAM_THREADS / lanes;
            if self.along_k() {
                return Self { lanes, slots: most, ..self };
            }
            let slots = most.min(slots);
            Self { lanes: (STREAM_THREADS / slots).min(items), slots, ..self }
        })
    }

    fn along(&self) -> Mode {
        self.task.problem.modes().nth(self.cut).copied().unwrap_or(Mode::UNIT)
    }

    fn along_k(&self) -> bool {
        self.along().out == 0
    }

    /// The slots in all, and the chunks that each of them adds.
    fn counts(&self) -> (usize, usize) {
        let [batch, m, n, k] = self.task.problem.sizes();
        let cut = |steps: usize| steps / self.along().extent * self.chunks;
        if self.along_k() { (batch * m * n, cut(k)) } else { (cut(batch * m * n), k) }
    }

    /// The threads that read neighbouring chunks.
    fn neighbours(&self) -> usize {
        if self.along_k() { self.lanes } else { self.slots }
    }

    /// The cycles that a warp takes for one chunk each: to issue instructions, or to look up cache lines.
    fn chunk_cycles(&self, gpu: &Gpu, next: Option<&Mode>) -> f64 {
        let (dtype, along) = (self.task.problem.formula.input(), self.along());
        let conversions = if dtype.bytes() < 4 { self.length } else { 0 };
        let (mut instructions, mut lookups) = (10 + self.length, 0);
        for (operand, access) in INPUTS.into_iter().zip(self.accesses) {
            let (loads, extra) = match access {
                Access::Absent => (0, 0),
                Access::Same => (1, 0),
                Access::Aligned => (1, conversions),
                Access::Shifted => (2, conversions + 16),
                Access::Strided => (self.length, conversions),
            };
            instructions += 4 * loads + extra;
            let near = self.neighbours().min(self.chunks).min(32);
            let bytes =
                |mode: &Mode, steps: usize| mode.stride(operand).unsigned_abs().min(LINE) * steps * dtype.bytes();
            let run = (bytes(&along, self.length).min(LINE) * near).max(1);
            let apart = next.map_or(0, |mode| bytes(mode, 1).min(run.next_multiple_of(LINE)));
            lookups += loads * (run + apart * (32 / near - 1)).div_ceil(LINE);
        }
        let arithmetic = 32.0 * self.length as f64 / crate::tuning::plain_rate(gpu.capability, dtype);
        (32.0 * instructions as f64 / tuning::ISSUE_RATE).max(lookups as f64 / tuning::LOOKUP_RATE).max(arithmetic)
    }

    /// The bytes of an operand that blocks take from the L2 cache.
    fn fetched(&self, operand: Operand, kept: &[Mode]) -> f64 {
        let (task, along) = (self.task, self.along());
        let own = footprint(task, operand);
        if own <= tuning::CACHED_BYTES as f64 {
            return own;
        }
        let still = kept.iter().take_while(|mode| mode.stride(operand) == 0).map(|mode| mode.extent).product::<usize>();
        let sharing = match along.stride(operand) {
            _ if self.along_k() => still.min(self.slots),
            0 => (along.extent * still).min(self.slots * self.length),
            _ => still.min(self.slots.div_ceil(self.chunks)),
        };
        let width = task.width(operand);
        let gaps = if along.extent < 2 * self.length { 1.0 } else { spread(along.stride(operand), width) };
        own.max(task.multiply_adds() * width as f64 * gaps / sharing as f64)
    }
}

impl Method for Stream<'_> {
    fn work(&self, gpu: &Gpu) -> Work {
        let (along, kept, summed) = arrange(self.task, self.cut);
        let (slots, items) = self.counts();
        let warps = (STREAM_THREADS / 32) as f64;
        let crosses_runs = self.neighbours() > self.chunks;
        let next = if self.along_k() == crosses_runs { summed.first().or(kept.first()) } else { kept.first() };
        let next = next.or(summed.first());

        let width = self.task.width(Operand::A);
        let at_once = self.neighbours() * if self.along_k() { self.unroll } else { 1 };
        let whole = at_once >= self.chunks && next.is_none_or(|mode| mode.a.unsigned_abs() <= along.extent);
        let range = if whole { usize::MAX } else { (at_once * self.length).min(along.extent) * width };
        let fetched = INPUTS.into_iter().map(|operand| self.fetched(operand, &kept)).sum();
        Work {
            blocks: slots.div_ceil(self.slots),
            resident: tuning::STREAM_BLOCKS,
            rounds: items.div_ceil(self.lanes * self.unroll),
            round_latency: tuning::LATENCY,
            terms: self.unroll * if self.along_k() { self.length } else { 1 },
            round_cycles: warps * self.unroll as f64 * self.chunk_cycles(gpu, next),
            setup_cycles: STREAM_THREADS as f64 * tuning::STREAM_SETUP / tuning::ISSUE_RATE,
            memory: memory_time(self.task, gpu, fetched, range, !self.along_k() && self.accesses[0] != Access::Shifted),
        }
    }

    fn launch(&self, task: &Task, splits: usize) -> Option<Launch> {
        let (along, kept, summed) = arrange(task, self.cut);
        let (index, anchor) = (task.index_width(), self.along_k().then_some(Operand::A));
        let chunks = Chunks { task, along, others: &[&kept[..], &summed].concat(), length: self.length, anchor };
        let sharing = [self.lanes, self.slots, part_stride(task)].map(|value| value as isize);
        let mut arguments = task.operand_arguments();
        arguments.extend([chunks.argument(), index.group(&kept), index.group(&summed)]);
        arguments.push(index.values(index.divisor(self.neighbours()).into_iter().chain(sharing)));
        Some(Launch {
            kernel: Kernel::new(source!("reduce/reduce_stream.cu"))
                .with_formula(&task.problem.formula)
                .with_index(index)
                .with("ALONG_K", self.along_k())
                .with("CHUNK", self.length)
                .with("THREADS", STREAM_THREADS)
                .with("BLOCKS", tuning::STREAM_BLOCKS)
                .with("UNROLL", self.unroll)
                .with("KEPT", kept.len())
                .with("SUMMED", summed.len())
                .with("ACCESS_A", self.accesses[0])
                .with("ACCESS_B", self.accesses[1]),
            grid: grid(self.counts().0.div_ceil(self.slots), splits)?,
            threads: STREAM_THREADS as u32,
            shared: 0,
            arguments,
        })
    }

    fn summary(&self) -> String {
        let way = if self.along_k() { "along" } else { "across" };
        format!("streams {way} k, {} at a time, {} threads a sum", self.length, self.lanes)
    }
}
