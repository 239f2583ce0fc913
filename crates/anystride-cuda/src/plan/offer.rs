//! What a planner offers, and the composer that turns the winning offer into a program.

use std::fmt::{self, Write};

use anystride_core::{Operand, PartOrder, SplitK};

use super::{Task, reduce};
use crate::gpu::Gpu;
use crate::program::{Address, Launch, Program, Scalar, Step};

/// The few decisions that a planner has made, such as a tile and a number of parts.
pub trait Choice: Send + Sync + 'static {
    /// Adds the steps that run a task this way. The choice may have been made for another task of its class, so it
    /// gives `None` if it does not suit this one.
    fn lower(&self, task: &Task, to: &mut Composer) -> Option<()>;
}

/// A planner's choice, with its estimate.
pub struct Offer {
    /// One of [`PLANS`](super::PLANS).
    pub plan: &'static str,
    /// The estimated time in microseconds, by which planners compete. Some lean theirs, as their `tuning` says.
    pub cost: f64,
    /// The bytes of scratch that it needs.
    pub scratch: usize,
    choice: Box<dyn Choice>,
}

impl Offer {
    pub(super) fn new(plan: &'static str, cost: f64, scratch: usize, choice: impl Choice) -> Self {
        Self { plan, cost, scratch, choice: Box::new(choice) }
    }

    /// The program for a task of the class that the offer was made for, if the choice suits it.
    pub fn lower(&self, task: &Task, gpu: &Gpu) -> Option<Program> {
        let mut composer = Composer::new(gpu);
        composer.include(self, task)?;
        let Composer { summary, scratch, steps, .. } = composer;
        Some(Program { name: self.plan, summary, cost: self.cost, scratch, steps })
    }
}

/// The candidate with the least time, and that time.
pub fn fastest<T>(candidates: impl IntoIterator<Item = (T, f64)>) -> Option<(T, f64)> {
    candidates.into_iter().min_by(|(_, one), (_, other)| one.total_cmp(other))
}

/// Gathers a program's steps, scratch and summary, from one plan and those that it is made of.
pub struct Composer<'a> {
    pub gpu: &'a Gpu,
    /// The bytes that have been reserved.
    pub scratch: usize,
    pub steps: Vec<Step>,
    summary: String,
}

impl<'a> Composer<'a> {
    pub fn new(gpu: &'a Gpu) -> Self {
        Self { gpu, scratch: 0, steps: Vec::new(), summary: String::with_capacity(96) }
    }

    /// The bytes of scratch before the next reservation, which starts on a 256-byte boundary.
    pub fn taken(&self) -> usize {
        self.scratch.next_multiple_of(256)
    }

    /// Reserves scratch after all that is taken.
    pub fn reserve(&mut self, bytes: usize) -> Option<Address> {
        let start = self.taken();
        self.scratch = start.checked_add(bytes).filter(|&end| end < isize::MAX as usize)?;
        Some(Address::SCRATCH.plus(start as isize))
    }

    pub fn launch(&mut self, launch: Option<Launch>) -> Option<()> {
        launch.map(|launch| self.steps.push(Step::Launch(Launch { overlaps: self.gpu.capability >= 90, ..launch })))
    }

    /// Adds to the summary.
    pub fn note(&mut self, words: fmt::Arguments<'_>) {
        _ = self.summary.write_fmt(words);
    }

    /// Adds another plan's steps and summary.
    pub fn include(&mut self, offer: &Offer, task: &Task) -> Option<()> {
        self.summary.extend([offer.plan, ": "]);
        offer.choice.lower(task, self)
    }

    /// The same for the plan whose name this one bears.
    pub fn continue_with(&mut self, offer: &Offer, task: &Task) -> Option<()> {
        offer.choice.lower(task, self)
    }

    /// Adds another plan's steps alone.
    pub fn include_quietly(&mut self, offer: &Offer, task: &Task) -> Option<()> {
        let end = self.summary.len();
        offer.choice.lower(task, self).map(|()| self.summary.truncate(end))
    }

    /// Adds a contraction whose sums are cut into `parts`. `launch` gets the task that its kernel is to write.
    pub fn split_k(
        &mut self,
        task: &Task,
        (parts, order): (usize, PartOrder),
        launch: impl FnOnce(&Task) -> Option<Launch>,
    ) -> Option<()> {
        self.split_k_in_steps(task, (parts, order), |task, to| to.launch(launch(task)))
    }

    /// The same where `add` adds any steps.
    pub fn split_k_in_steps(
        &mut self,
        task: &Task,
        (parts, order): (usize, PartOrder),
        add: impl FnOnce(&Task, &mut Self) -> Option<()>,
    ) -> Option<()> {
        if parts == 1 {
            return add(task, self);
        }
        self.note(format_args!(", k in {parts} parts"));
        let SplitK { partial, total } = task.problem.split_k(parts, order);
        let sums = self.reserve(partial.part_bytes().checked_mul(parts)?)?;
        add(&Task { problem: partial, alpha: Scalar::ONE, ..*task }.at(Operand::Out, sums), self)?;
        let total = Task { problem: total, ..*task }.at(Operand::A, sums);
        self.include_quietly(&reduce::total(&total, self.gpu)?, &total)
    }
}
