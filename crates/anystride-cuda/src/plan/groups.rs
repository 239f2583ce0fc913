//! Grouped products, and batches of pointers: one product whose batch is its members, for the tiled kernels or for
//! `singly.cu`.

use anystride_core::{Cut, Extra, Groups, Mode, Operand, Problem};

use super::task::finest;
use super::tiled::{hopper, portable};
use super::{Choice, Composer, Offer, Task, choose_among, halves, thirds};
use crate::arguments::fields;
use crate::gpu::Gpu;
use crate::kernel::Kernel;
use crate::program::{Address, Launch};
use crate::tuning::{STEP_TIME, groups as tuning};

/// The bytes of a `Span` of `span.cuh`, at most.
const SPAN_BYTES: usize = 24;

/// The plans whose kernels can find members.
const PLANS: &[&str] = &[
    hopper::NAME,
    portable::NAME,
    thirds::hopper::NAME,
    thirds::portable::NAME,
    halves::NAME,
    halves::streamed::NAME,
    singly::NAME,
];

/// How the members of a task's batch are found, where strides alone do not say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Members {
    /// Each has its own part of the role that is cut, which `spans.cu` writes to `table`.
    Groups { groups: Groups, ends: Address, table: Address },
    /// The batch's strides count along arrays of pointers.
    Pointers,
}

impl Members {
    /// The same, once m and n are exchanged.
    pub fn swapped(mut self) -> Self {
        if let Self::Groups { groups: Groups { cut: cut @ (Cut::M | Cut::N), .. }, .. } = &mut self {
            *cut = if *cut == Cut::M { Cut::N } else { Cut::M };
        }
        self
    }
}

impl Task {
    /// The role that is cut into groups.
    pub fn cut(&self) -> Option<Cut> {
        if let Some(Members::Groups { groups, .. }) = self.members { Some(groups.cut) } else { None }
    }

    /// The table of `span.cuh`, or any address if there is none.
    pub fn table(&self) -> Address {
        if let Some(Members::Groups { table, .. }) = self.members { table } else { Address::SCRATCH }
    }

    /// Adds the constants of `span.cuh`.
    pub fn with_members(&self, kernel: Kernel) -> Kernel {
        let cut = ["Cut::M", "Cut::N", "Cut::K", "Cut::None"][self.cut().map_or(3, |cut| cut as usize)];
        kernel.with("CUT", cut).with("POINTERS", self.members == Some(Members::Pointers))
    }
}

/// The most spans of at most `piece` that a role of this length can have, with what lies past the last group.
pub fn most_spans(length: usize, groups: usize, piece: usize) -> usize {
    (length / piece + groups + 1).min(length)
}

/// Adds the launch that fills a grouped task's table, with spans of at most `piece`, or with 0 of whole groups.
pub fn find_spans(task: &Task, piece: usize, to: &mut Composer) -> Option<()> {
    let Some(Members::Groups { groups, ends, table }) = task.members else { return Some(()) };
    let (length, stride) = (task.problem.sizes()[1 + groups.cut as usize], groups.ends_stride as i64);
    let kernel = task
        .with_members(task.kernel("groups/spans.cu", 1))
        .with("End", groups.ends)
        .with("PIECE", piece)
        .asserting(format_args!("sizeof(Span) <= {SPAN_BYTES}"));
    to.launch(kernel.launch([1, 1], 1024, 0, fields! { ends, table, stride, groups: groups.each.extent, length }))
}

struct Grouped(Offer);

/// The cheapest offer for a task with groups or pointers.
pub fn offer(task: &Task, gpu: &Gpu, room: usize, prefer: Option<&str>) -> Option<Offer> {
    let mut trial = Composer::new(gpu);
    let members = members(task, &mut trial)?;
    let product = choose_among(&members, gpu, room.checked_sub(trial.taken())?, prefer, |plan| PLANS.contains(&plan))?;
    let cost = product.cost + members.cut().map_or(0.0, |_| STEP_TIME);
    Some(Offer::new(product.plan, cost, trial.taken() + product.scratch, Grouped(product)))
}

impl Choice for Grouped {
    fn lower(&self, task: &Task, to: &mut Composer) -> Option<()> {
        let members = members(task, to)?;
        to.continue_with(&self.0, &members)
    }
}

/// The task with its members as its batch.
fn members(task: &Task, from: &mut Composer) -> Option<Task> {
    let (each, members) = match **task.problem.extra.as_ref()? {
        Extra::Groups(groups) => {
            let (length, count) = (task.problem.sizes()[1 + groups.cut as usize], groups.each.extent);
            let spans = if groups.cut == Cut::K { 0 } else { most_spans(length, count, tuning::LEAST_PIECE) };
            let table = from.reserve((spans.max(count) + 1).checked_mul(SPAN_BYTES)?)?;
            (groups.each, Members::Groups { groups, ends: task.extra[0], table })
        }
        Extra::Pointers(count) => (Mode::new(count, [1; 4]), Members::Pointers),
        Extra::Scales(_) | Extra::Quantize(_) => return None,
    };
    let problem = Problem { batch: [each].into_iter().collect(), extra: None, ..task.problem.clone() };
    Some(Task { problem, members: Some(members), ..*task })
}

/// The plan in which each thread adds up one element.
pub mod singly {
    use super::*;

    pub const NAME: &str = "singly";
    const THREADS: usize = 256;

    struct Singly;

    pub fn offer(task: &Task, gpu: &Gpu, _room: usize) -> Option<Offer> {
        task.members?;
        let task = &oriented(task);
        let terms = task.multiply_adds() / task.cut().map_or(1, |_| task.problem.sizes()[0]) as f64;
        let elements = task.problem.elements(Operand::Out) as f64;
        // Adjacent threads read one element of a, and a row of b.
        let lines = 1.0 + (task.spread(Operand::B, task.problem.n[0].b.unsigned_abs()) / 4).max(1) as f64;
        let cycles = terms * lines * tuning::CYCLES_A_READ + elements * tuning::CYCLES_AN_ELEMENT;
        let time = gpu.time((cycles / gpu.processors as f64).max(terms / elements * tuning::CYCLES_A_TERM));
        Some(Offer::new(NAME, STEP_TIME + time.max(gpu.memory_time(task.bytes())), 0, Singly))
    }

    fn oriented(task: &Task) -> Task {
        task.oriented(finest(&task.problem.m, Operand::Out) < finest(&task.problem.n, Operand::Out))
    }

    impl Choice for Singly {
        fn lower(&self, task: &Task, to: &mut Composer) -> Option<()> {
            let task = &oriented(task);
            to.note(format_args!("a thread for each element"));
            find_spans(task, 0, to)?;
            to.launch(launch(task))
        }
    }

    fn launch(task: &Task) -> Option<Launch> {
        let (Problem { batch, m, n, k, .. }, count) = (&task.problem, task.problem.elements(Operand::Out));
        let arguments = fields! {
            operands: task, table: task.table(), count, batch: &batch[..], m: &m[..], n: &n[..], k: &k[..],
        };
        let kernel = task.with_members(task.kernel("groups/singly.cu", 1));
        kernel.launch([count.div_ceil(THREADS), 1], THREADS, 0, arguments)
    }
}
