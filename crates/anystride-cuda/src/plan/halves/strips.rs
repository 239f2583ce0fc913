//! How the blocks that halve the inputs share them: the planner's side of `strips.cuh`.

use anystride_core::Operand;

use crate::gpu::Gpu;
use crate::kernel::Kernel;
use crate::plan::Task;
use crate::plan::tiled::block::Gather;
use crate::tuning::tiled::MOST_CLUSTERED;
use crate::tuning::{STEP_TIME, halves as tuning};

pub const THREADS: usize = 256;

/// The terms that a warp takes of a tile, and those of a step of the product.
const STEP: usize = 64;

/// The terms of all the lines of a tile.
const TILE_TERMS: usize = 4096;

#[derive(Clone, Copy)]
pub struct Strips {
    /// The parts of split-K, whose lines are scaled apart, and the terms of one.
    pub parts: usize,
    pub length: usize,
    /// The lines that a block takes.
    pub lines: usize,
    /// The most tiles that it holds.
    held: usize,
    /// Whether lines are too long for a cluster to hold, so that a pass of their own surveys them.
    pub surveyed: bool,
}

impl Strips {
    /// For k in at most this many parts.
    pub fn new(k: usize, parts: usize) -> Self {
        let length = k.div_ceil(parts).next_multiple_of(STEP);
        let (parts, lines) = (k.div_ceil(length), tuning::held_lines(length));
        let held = Self { parts, length, lines, held: tuning::MOST_HELD, surveyed: false };
        let fits = length <= MOST_CLUSTERED * held.held * held.depth();
        if fits { held } else { Self { lines: tuning::SURVEYED_LINES, held: 1, surveyed: true, ..held } }
    }

    fn depth(self) -> usize {
        TILE_TERMS / self.lines
    }

    pub fn warps_a_line(self) -> usize {
        self.depth() / STEP
    }

    /// The terms of k that a block takes, if an input has this many strips of lines.
    pub fn chunk(self, gpu: &Gpu, down: usize) -> usize {
        let chunks = match self.surveyed {
            true => (gpu.processors * tuning::STRIPS_A_PROCESSOR).div_ceil(down).min(tuning::MOST_CHUNKS),
            false => self.length.div_ceil(self.held * self.depth()),
        };
        self.length.div_ceil(chunks).next_multiple_of(self.depth())
    }

    /// The shared memory for chunks of this length.
    pub fn shared(self, task: &Task, chunk: usize) -> usize {
        let [a, b] = Gather::both(task).map(|gather| gather.tile_bytes(self.lines / task.reals(), self.depth(), 16));
        self.held.min(chunk / self.depth()) * a.max(b)
    }

    /// The microseconds that these inputs take to halve.
    pub fn time(self, task: &Task, gpu: &Gpu, inputs: &[Operand]) -> f64 {
        let passes = if self.surveyed { 2.0 } else { 1.0 };
        let traffic = |&input: &Operand| {
            let read = Gather::new(task, input).traffic(self.lines / task.reals(), self.depth());
            task.problem.elements(input) as f64 * (passes * read + task.width(input) as f64)
        };
        passes * STEP_TIME + gpu.memory_time(inputs.iter().map(traffic).sum())
    }

    pub fn specialise(self, task: &Task, kernel: Kernel) -> Kernel {
        Gather::specialise(task, self.depth(), kernel)
            .with("LINES", self.lines)
            .with("HELD", self.held)
            .with("SURVEYED", self.surveyed)
            .asserting(format_args!("THREADS == {THREADS} && DEPTH == {}", self.depth()))
    }
}
