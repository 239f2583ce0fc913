//! The layouts and the launch of `reduce_stream.cu`.

use anystride_core::{Mode, Modes, Operand};

use super::{Rounds, memory_time};
use crate::arguments::{Divisor, fields};
use crate::gpu::{Gpu, LINE, VECTOR};
use crate::plan::chunk::{self, Access, Chunks};
use crate::plan::task::{Task, finest};
use crate::program::Launch;
use crate::tuning::reduce::{self as tuning, STREAM_THREADS};

const INPUTS: [Operand; 2] = [Operand::A, Operand::B];

/// What is chosen of a layout.
#[derive(Clone, Copy)]
pub struct Sharing {
    /// The position, among the problem's modes, of the one that is read in chunks.
    cut: usize,
    /// The steps in a chunk.
    pub length: usize,
    /// The threads that share a slot.
    pub lanes: usize,
    /// The slots in a block.
    slots: usize,
}

/// One layout.
#[derive(Clone)]
pub struct Streaming<'a> {
    task: &'a Task,
    pub sharing: Sharing,
    /// The mode that is read in chunks, the other kept ones, and the other summed ones.
    along: Mode,
    kept: Modes,
    summed: Modes,
    /// How many chunks a run of `along` takes.
    chunks: usize,
    accesses: [Access; 2],
    /// The chunks that a thread asks for at once.
    unroll: usize,
}

/// The layouts worth weighing: chunks along `a`'s fastest mode or, in case that is short, its fastest kept one.
pub fn layouts(task: &Task) -> impl Iterator<Item = Streaming<'_>> {
    let fastest = |kept_only: bool| {
        let modes = task.problem.modes().enumerate().filter(|(_, mode)| mode.out != 0 || !kept_only);
        modes.min_by_key(|&(_, mode)| finest([mode], Operand::A))
    };
    let wide = VECTOR / task.width(Operand::A);
    let cuts = fastest(false).map_or([None; 3], |(position, mode)| {
        let is_short = mode.extent < 2 * wide;
        // A long mode of stride 1 is always read in vectors, so that its extent does not change the kernel.
        [
            (mode.a == 1).then_some((position, wide)),
            (mode.a != 1 || is_short).then_some((position, 1)),
            fastest(true).filter(|_| mode.out == 0 && is_short).map(|(position, _)| (position, wide.min(4))),
        ]
    });
    let sharings = cuts.into_iter().flatten().map(|(cut, length)| Sharing { cut, length, lanes: 1, slots: 1 });
    sharings.flat_map(|sharing| Streaming::new(task, sharing).shapes())
}

impl<'a> Streaming<'a> {
    pub fn new(task: &'a Task, sharing: Sharing) -> Self {
        let mut others: Modes = task.problem.modes().copied().collect();
        let (along, length) = (others.remove(sharing.cut), sharing.length);
        // Slots that read the same elements of `a` come together.
        others.sort_by_key(|mode| mode.a.unsigned_abs());
        let (kept, summed) = others.iter().copied().partition(|mode| mode.out != 0);
        let chunks = Chunks { task, along, others: &others, length, anchor: (along.out == 0).then_some(Operand::A) };
        let accesses = INPUTS.map(|operand| chunks.access(operand));
        let registers = INPUTS.map(|operand| {
            let words = |elements: usize| (elements * task.width(operand)).div_ceil(4);
            match accesses[operand as usize] {
                Access::Absent => 0,
                Access::Same => words(1),
                Access::Aligned => words(length),
                Access::Shifted => 2 * words(length),
                Access::Strided => length * words(1),
            }
        });
        let most = tuning::MOST_UNROLL[usize::from(length == 1)];
        let unroll = (tuning::FETCH_REGISTERS / (registers[0] + registers[1])).clamp(1, most);
        Self { task, sharing, along, kept, summed, chunks: chunks.count(), accesses, unroll }
    }

    /// This layout with each way to share a block out between slots and lanes.
    fn shapes(self) -> impl Iterator<Item = Self> {
        let (slots, items) = self.counts();
        let powers = (0..=STREAM_THREADS.ilog2()).map(|power| 1 << power);
        powers.filter(move |&lanes| lanes < 2 * items).map(move |lanes| {
            let slots = if self.along_k() { STREAM_THREADS / lanes } else { slots.min(STREAM_THREADS / lanes) };
            let lanes = if self.along_k() { lanes } else { items.min(STREAM_THREADS / slots) };
            Self { sharing: Sharing { lanes, slots, ..self.sharing }, ..self.clone() }
        })
    }

    pub fn along_k(&self) -> bool {
        self.along.out == 0
    }

    /// The slots in all, and the chunks that each of them adds.
    fn counts(&self) -> (usize, usize) {
        let [batch, m, n, k] = self.task.problem.sizes();
        let cut = |steps: usize| steps / self.along.extent * self.chunks;
        if self.along_k() { (batch * m * n, cut(k)) } else { (cut(batch * m * n), k) }
    }

    /// The threads that read neighbouring chunks.
    fn neighbours(&self) -> usize {
        if self.along_k() { self.sharing.lanes } else { self.sharing.slots }
    }

    /// The cycles that a warp takes for one chunk each: to issue instructions, or to look up cache lines.
    fn chunk_cycles(&self, gpu: &Gpu, next: Option<&Mode>) -> f64 {
        let (task, along) = (self.task, self.along);
        let (mut instructions, mut lookups) = (10 + self.sharing.length * task.real_products(), 0);
        for (operand, access) in INPUTS.into_iter().zip(self.accesses) {
            let width = task.width(operand);
            let conversions = if width < 4 { self.sharing.length } else { 0 };
            let vectors = (self.sharing.length * width).div_ceil(VECTOR);
            let (loads, extra) = match access {
                Access::Absent => (0, 0),
                Access::Same => (1, 0),
                Access::Aligned => (vectors, conversions),
                Access::Shifted => (2 * vectors, conversions + 16 * vectors),
                Access::Strided => (self.sharing.length, conversions),
            };
            instructions += 4 * loads + extra;
            let near = self.neighbours().min(self.chunks).min(32);
            let bytes = |mode: &Mode, steps: usize| mode.stride(operand).unsigned_abs().min(LINE) * steps * width;
            let run = (bytes(&along, self.sharing.length).min(LINE) * near).max(1);
            let apart = next.map_or(0, |mode| bytes(mode, 1).min(run.next_multiple_of(LINE)));
            lookups += loads * (run + apart * (32 / near - 1)).div_ceil(LINE);
        }
        let arithmetic = 32.0 * self.sharing.length as f64 / task.plain_rate(gpu);
        (32.0 * instructions as f64 / tuning::ISSUE_RATE).max(lookups as f64 / tuning::LOOKUP_RATE).max(arithmetic)
    }

    /// The bytes of an operand that blocks take from the L2 cache.
    fn fetched(&self, operand: Operand) -> f64 {
        let (task, along) = (self.task, self.along);
        let own = task.traffic(&[operand]);
        if own <= tuning::CACHED_BYTES as f64 {
            return own;
        }
        let still =
            self.kept.iter().take_while(|mode| mode.stride(operand) == 0).map(|mode| mode.extent).product::<usize>();
        let sharing = match along.stride(operand) {
            _ if self.along_k() => still.min(self.sharing.slots),
            0 => (along.extent * still).min(self.sharing.slots * self.sharing.length),
            _ => still.min(self.sharing.slots.div_ceil(self.chunks)),
        };
        let step = if along.extent < 2 * self.sharing.length { 1 } else { along.stride(operand).unsigned_abs() };
        own.max(task.multiply_adds() * task.spread(operand, step) as f64 / sharing as f64)
    }

    pub fn rounds(&self, gpu: &Gpu) -> Rounds {
        let Self { along, kept, summed, sharing: Sharing { length, lanes, .. }, .. } = self;
        let (slots, items) = self.counts();
        let warps = (STREAM_THREADS / 32) as f64;
        let crosses_runs = self.neighbours() > self.chunks;
        let next = if self.along_k() == crosses_runs { summed.first().or(kept.first()) } else { kept.first() };
        let next = next.or(summed.first());

        let width = self.task.width(Operand::A);
        let at_once = self.neighbours() * if self.along_k() { self.unroll } else { 1 };
        let whole = at_once >= self.chunks && next.is_none_or(|mode| mode.a.unsigned_abs() <= along.extent);
        let range = if whole { usize::MAX } else { (at_once * length).min(along.extent) * width };
        let fetched = INPUTS.into_iter().map(|operand| self.fetched(operand)).sum();
        // Across k, few neighbours use little of the lines that they read, and a strided output takes a sector a store.
        let rereads = !self.task.problem.m.is_empty() && !self.task.problem.n.is_empty();
        let is_narrow = rereads && !self.along_k() && self.neighbours() * length * width < LINE / 2;
        let stores = if self.along_k() || along.out.abs() == 1 { 0 } else { self.sharing.slots * length };
        Rounds {
            hidden: tuning::HIDDEN_TIME,
            blocks: slots.div_ceil(self.sharing.slots),
            resident: tuning::STREAM_BLOCKS,
            rounds: items.div_ceil(lanes * self.unroll),
            round_latency: if is_narrow { tuning::NARROW_LATENCY } else { tuning::LATENCY },
            terms: self.unroll * if self.along_k() { *length } else { 1 },
            round_cycles: warps * self.unroll as f64 * self.chunk_cycles(gpu, next),
            setup_cycles: STREAM_THREADS as f64 * tuning::STREAM_SETUP / tuning::ISSUE_RATE
                + stores as f64 * tuning::CYCLES_A_STRIDED_STORE,
            memory: memory_time(self.task, gpu, fetched, range, !self.along_k() && self.accesses[0] != Access::Shifted),
        }
    }

    pub fn launch(&self, parts: usize) -> Option<Launch> {
        let &Self { task, along, ref kept, ref summed, sharing: Sharing { length, lanes, slots, .. }, .. } = self;
        let arguments = fields! {
            operands: task, cut: chunk::fields(along, self.chunks), kept: &kept[..], summed: &summed[..],
            neighbours: Divisor(self.neighbours()), lanes, slots, part_stride: task.problem.elements(Operand::Out) as i64,
        };
        task.kernel("reduce/reduce_stream.cu", 1)
            .with("ALONG_K", self.along_k())
            .with("CHUNK", length)
            .with("THREADS", STREAM_THREADS)
            .with("BLOCKS", tuning::STREAM_BLOCKS)
            .with("UNROLL", self.unroll)
            .with("KEPT", kept.len())
            .with("SUMMED", summed.len())
            .with_variant("ACCESS_A", self.accesses[0])
            .with_variant("ACCESS_B", self.accesses[1])
            .launch([self.counts().0.div_ceil(slots), parts], STREAM_THREADS, 0, arguments)
    }
}
