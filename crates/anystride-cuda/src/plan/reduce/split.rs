//! Splitting sums over blocks: into how many parts, and the two tasks that result.

use anystride_core::{MOST_TERMS, Operand, PartOrder, SplitK, Storage};

use crate::gpu::Gpu;
use crate::plan::Task;
use crate::program::{Address, Scale};
use crate::tuning::{CYCLES_A_MICROSECOND, STEP_TIME, reduce as tuning};

/// A launch whose blocks go through k in rounds.
pub struct Work {
    /// The blocks, before any split.
    pub blocks: usize,
    /// The blocks that a multiprocessor holds.
    pub resident: usize,
    /// The rounds of each block.
    pub rounds: usize,
    /// The microseconds that a round takes however idle the GPU is.
    pub round_latency: f64,
    /// The terms that one accumulator takes in a round.
    pub terms: usize,
    /// The cycles for which a block's round occupies a multiprocessor.
    pub round_cycles: f64,
    /// The same for the rest of a block.
    pub setup_cycles: f64,
    /// The microseconds that memory needs for all of it.
    pub memory: f64,
}

impl Work {
    /// The number of splits that is fastest, with its time. There is none if a sum is too long for the room.
    pub fn best_split(&self, task: &Task, gpu: &Gpu, room: usize) -> Option<(usize, f64)> {
        let is_float = task.problem.formula.input().is_float();
        let least = if is_float { self.rounds.div_ceil(MOST_TERMS / self.terms) } else { 1 };
        let most = (room / part_bytes(task)).clamp(1, u16::MAX.into()).min(self.rounds);
        let whole_waves = (1..=4).map(|waves| waves * self.resident * gpu.processors / self.blocks);
        let offers = (0..10).map(|power| 1 << power).chain(whole_waves).filter(|_| least <= most);
        let offers =
            offers.map(|splits| splits.clamp(least, most)).map(|splits| (splits, self.time(task, gpu, splits)));
        offers.min_by(|x, y| x.1.total_cmp(&y.1))
    }

    fn time(&self, task: &Task, gpu: &Gpu, splits: usize) -> f64 {
        let (blocks, rounds) = (self.blocks as f64 * splits as f64, self.rounds.div_ceil(splits) as f64);
        let cycles = (blocks / gpu.processors as f64).ceil() * (rounds * self.round_cycles + self.setup_cycles);
        let arithmetic = cycles / CYCLES_A_MICROSECOND;

        // A wave of too few blocks waits for latency, not for bandwidth.
        let capacity = (self.resident * gpu.processors) as f64;
        let latency = rounds * self.round_latency + tuning::BLOCK_LATENCY;
        let wave = |share: f64| if share > 0.0 { latency.max(self.memory * share / blocks) } else { 0.0 };
        let memory = (blocks / capacity).floor() * wave(capacity) + wave(blocks % capacity);

        // Of two layouts that both fill memory's queues, the one with more to spare is the safer.
        let waiting = (blocks / capacity).ceil() * latency;
        let first = STEP_TIME + memory.max(arithmetic) + tuning::EXPOSED * memory.min(arithmetic).max(waiting);
        let second = STEP_TIME + gpu.memory_time(2.0 * splits as f64 * part_bytes(task) as f64);
        if splits > 1 { first + second } else { first }
    }
}

/// The elements from one part's sums to the next.
pub fn part_stride(task: &Task) -> usize {
    task.problem.elements(Operand::Out)
}

/// The bytes of one part's sums.
pub fn part_bytes(task: &Task) -> usize {
    part_stride(task).saturating_mul(task.problem.formula.accumulator().bytes())
}

/// A task whose sums are split.
pub struct Parts {
    /// Writes one part's raw sums to the scratch, without gaps and in the output's order.
    pub first: Task,
    /// Adds the parts and applies the formula. Its value is a sum of `a` alone.
    pub second: Task,
}

impl Parts {
    pub fn new(task: &Task, splits: usize) -> Self {
        let SplitK { partial, total } = task.problem.split_k(splits, PartOrder::Output);
        let [a, b, addend, out] = task.addresses;
        let addresses = [a, b, Address::SCRATCH, Address::SCRATCH];
        let first = Task { problem: partial, addresses, alpha: Scale::ONE, beta: Scale::ZERO };
        let second = Task { problem: total, addresses: [Address::SCRATCH, Address::SCRATCH, addend, out], ..*task };
        Self { first, second }
    }
}
