//! The handle through which problems are planned and run.

use anystride_core::{Operands, Problem, Result};

use crate::execute::execute;
use crate::machine::{self, Machine};
use crate::plan::{Plan, plan};
use crate::threads::Threads;

/// An instruction set and the threads that run it. A call has finished when it returns.
#[derive(Clone, Default)]
pub struct Queue {
    /// `None` stands for the one that the environment names, or else the best.
    machine: Option<&'static Machine>,
    threads: Threads,
}

impl Queue {
    /// A queue that uses the rayon pool of whoever calls it.
    #[inline]
    pub const fn new() -> Self {
        Self { machine: None, threads: Threads::CALLERS }
    }

    /// A queue with threads of its own. The calling thread counts as one of them.
    pub fn with_threads(count: usize) -> Result<Self> {
        Ok(Self { machine: None, threads: Threads::own(count)? })
    }

    /// The names of the instruction sets that this processor has, best first.
    pub fn instruction_sets() -> Vec<&'static str> {
        machine::available().iter().map(|machine| machine.kernels.name).collect()
    }

    /// The same threads with another instruction set.
    pub fn with_instruction_set(&self, name: &str) -> Result<Self> {
        Ok(Self { machine: Some(machine::named(name)?), threads: self.threads.clone() })
    }

    /// For tests: the same queue, planning as if every operand were too large for the caches. It leaks a few bytes.
    pub fn without_l3(&self) -> Result<Self> {
        Ok(Self { machine: Some(self.machine()?.without_l3()), threads: self.threads.clone() })
    }

    /// The most threads that a call from this thread may use.
    pub fn threads(&self) -> usize {
        self.threads.count()
    }

    /// The instruction set, the number of threads and the cache sizes, for people.
    pub fn describe(&self) -> String {
        let threads = self.threads.count();
        let plural = if threads == 1 { "" } else { "s" };
        match self.machine() {
            Ok(Machine { kernels, target, .. }) => format!(
                "{}, {threads} thread{plural}, {} KiB of L1 and {} KiB of L2 cache a core",
                kernels.name,
                target.l1 >> 10,
                target.l2 >> 10
            ),
            Err(error) => error.to_string(),
        }
    }

    /// Decides how to run a problem. `prefer` names one of [`PLANS`](crate::PLANS), to be used if it applies.
    #[inline]
    pub fn plan(&self, problem: &Problem, prefer: Option<&'static str>) -> Result<Plan> {
        Ok(plan(problem, &self.machine()?.target, &|| self.threads.count(), prefer))
    }

    /// Runs a plan. If memory is short, the output is as it was.
    ///
    /// # Safety
    ///
    /// `plan` was made for `problem` by a queue with this instruction set, and `operands` keep their invariants for it.
    #[inline(always)]
    pub unsafe fn run(&self, problem: &Problem, plan: &Plan, operands: &Operands) -> Result<()> {
        // SAFETY: by the contract.
        unsafe { execute(self.machine()?, &self.threads, problem, plan, operands) }
    }

    /// The same queue, but that its calls only take their scratch, and touch no operand.
    pub(crate) fn rehearsing(&self) -> Self {
        let mut queue = self.clone();
        queue.threads.rehearse = true;
        queue
    }

    #[inline]
    fn machine(&self) -> Result<&'static Machine> {
        self.machine.map_or_else(machine::chosen, Ok)
    }
}
