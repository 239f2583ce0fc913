//! The reduce plan: sums that read a large operand once and write little.
//!
//! Its two kernels each offer several layouts of the work, any of which may use split-K.

mod panel;
mod rounds;
mod staged;
mod stream;
#[cfg(test)]
mod tests;
mod warps;

use anystride_core::{Operand, PartOrder};

use super::{Choice, Composer, Offer, Task, fastest};
use crate::gpu::Gpu;
use crate::tuning::reduce as tuning;
use rounds::Rounds;
use staged::{Staged, Staging};
use stream::{Sharing, Streaming};

pub const NAME: &str = "reduce";

/// A kernel, and its way to lay a task out over threads.
#[derive(Clone, Copy)]
enum Method {
    Stream(Sharing),
    Staged(Staging),
}

struct Reduce {
    /// Whether the inputs are exchanged, so that `a` is the larger.
    swapped: bool,
    method: Method,
    parts: usize,
}

/// Takes any problem with k modes.
pub fn offer(task: &Task, gpu: &Gpu, room: usize) -> Option<Offer> {
    if task.problem.k.is_empty() {
        return None;
    }
    let swapped = task.problem.elements(Operand::B) > task.problem.elements(Operand::A);
    let task = &task.oriented(swapped);
    let staged = staged::layouts(task, gpu).map(|layout| (Method::Staged(layout.staging), layout.rounds(gpu)));
    cheapest(streams(task, gpu).chain(staged), swapped, task, gpu, room)
}

/// The one launch that adds the parts of any plan's split-K.
pub fn total(task: &Task, gpu: &Gpu) -> Option<Offer> {
    cheapest(streams(task, gpu), false, task, gpu, 0)
}

fn streams(task: &Task, gpu: &Gpu) -> impl Iterator<Item = (Method, Rounds)> {
    stream::layouts(task).map(|layout| (Method::Stream(layout.sharing), layout.rounds(gpu)))
}

fn cheapest(
    methods: impl Iterator<Item = (Method, Rounds)>,
    swapped: bool,
    task: &Task,
    gpu: &Gpu,
    room: usize,
) -> Option<Offer> {
    let (choice, cost) = fastest(methods.filter_map(|(method, rounds)| {
        let (parts, cost) = rounds.best_parts(task, gpu, room)?;
        Some((Reduce { swapped, method, parts }, cost))
    }))?;
    Some(Offer::new(NAME, cost, task.split_k_scratch(choice.parts), choice))
}

impl Choice for Reduce {
    fn lower(&self, task: &Task, to: &mut Composer) -> Option<()> {
        let (task, parts) = (&task.oriented(self.swapped), (self.parts, PartOrder::Output));
        match self.method {
            Method::Stream(sharing) => {
                let way = if Streaming::new(task, sharing).along_k() { "along" } else { "across" };
                to.note(format_args!("streams {way} k, {} at a time, {} threads a sum", sharing.length, sharing.lanes));
                to.split_k(task, parts, |task| Streaming::new(task, sharing).launch(self.parts))
            }
            Method::Staged(staging) => {
                let layout = Staged::new(task, to.gpu, staging.tensor, Some(staging.depth))?;
                let ([rows, columns, depth], cores) =
                    (layout.lengths(), if staging.tensor { "tensor" } else { "ordinary" });
                to.note(format_args!("stages {rows}×{columns}×{depth} for the {cores} cores"));
                to.split_k(task, parts, |task| layout.launch(task, self.parts))
            }
        }
    }
}

/// The time of a task whose blocks take `fetched` bytes from the L2 cache, and `a` in ranges of `range` bytes, which
/// are `shared` if they are aligned and other blocks read their neighbours at the same time.
fn memory_time(task: &Task, gpu: &Gpu, fetched: f64, range: usize, shared: bool) -> f64 {
    let range_cost = if shared { tuning::SHARED_RANGE_COST } else { tuning::RANGE_COST };
    let bytes = task.traffic(&Operand::ALL);
    let memory = gpu.memory_time(bytes * (1.0 + range_cost / range as f64));
    let exposed = gpu.memory_time(tuning::EXPOSED * (fetched - bytes).max(0.0));
    (memory.max(gpu.l2_time(fetched) / tuning::L2_EFFICIENCY) + exposed) / tuning::READ_SPEED
}
