//! The time of a reducing launch, and the number of parts that makes it least.

use crate::gpu::Gpu;
use crate::plan::{Task, fastest};
use crate::tuning::{MOST_PART_BYTES, STEP_TIME, reduce as tuning};

/// A launch whose blocks go through k in rounds.
pub struct Rounds {
    /// The blocks, before split-K.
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
    /// The microseconds of its first wait that pass during the launch, if it has little else to do.
    pub hidden: f64,
}

impl Rounds {
    /// The number of parts that is fastest, with its time. There is none if a sum is too long for the room.
    pub fn best_parts(&self, task: &Task, gpu: &Gpu, room: usize) -> Option<(usize, f64)> {
        let (least, part_bytes) = (task.problem.least_parts(self.rounds, self.terms), task.problem.part_bytes());
        let most = (room.min(MOST_PART_BYTES) / part_bytes).clamp(1, u16::MAX.into()).min(self.rounds);
        let whole_waves = (1..=4).map(|waves| waves * self.resident * gpu.processors / self.blocks);
        let counts = (0..10).map(|power| 1 << power).take_while(|parts| parts / 2 < most).chain(whole_waves);
        let counts = counts.filter(|_| least <= most).map(|parts| parts.clamp(least, most));
        fastest(
            counts.take(if most > 1 { usize::MAX } else { 1 }).map(|parts| (parts, self.time(gpu, parts, part_bytes))),
        )
    }

    fn time(&self, gpu: &Gpu, parts: usize, part_bytes: usize) -> f64 {
        let (blocks, rounds) = (self.blocks as f64 * parts as f64, self.rounds.div_ceil(parts) as f64);
        let cycles = (blocks / gpu.processors as f64).ceil() * (rounds * self.round_cycles + self.setup_cycles);
        let arithmetic = gpu.time(cycles);

        // A wave of too few blocks waits for latency, not for bandwidth.
        let capacity = (self.resident * gpu.processors) as f64;
        let latency = rounds * self.round_latency + tuning::BLOCK_LATENCY;
        let wave = |share: f64| if share > 0.0 { latency.max(self.memory * share / blocks) } else { 0.0 };
        let memory = (blocks / capacity).floor() * wave(capacity) + wave(blocks % capacity);

        // Of two layouts that both fill memory's queues, the one with more to spare is the safer.
        let waiting = (blocks / capacity).ceil() * latency;
        let hidden = self.hidden / (1.0 + arithmetic / tuning::HIDDEN_ARITHMETIC);
        let first = STEP_TIME - hidden + memory.max(arithmetic) + tuning::EXPOSED * memory.min(arithmetic).max(waiting);
        let second = STEP_TIME + gpu.memory_time(2.0 * parts as f64 * part_bytes as f64);
        if parts > 1 { first + second } else { first }
    }
}
