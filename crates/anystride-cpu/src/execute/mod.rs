//! Running plans. Nothing here is generic: dtypes and instruction sets are chosen through the table of kernels.

mod axis;
mod buffer;
mod job;
mod map;
mod output;
mod packed;
mod panels;
mod reduce;
mod side;
mod single;
mod skinny;
mod small;
mod split_k;
mod square;
mod sweep;
mod tiny;
mod twins;
mod unplanned;

use anystride_core::{Operand, Operands, Problem, Result};

use crate::kernels::{self, Signs};
use crate::machine::Machine;
use crate::plan::{Method, Plan, first, nest};
use crate::threads::{Address, Threads};
use job::Job;
pub use unplanned::Gemm;

/// Runs a plan.
///
/// # Safety
///
/// `plan` was made for `problem` and `machine`, and `operands` keep their invariants for it.
#[inline]
pub unsafe fn execute(
    machine: &Machine,
    threads: &Threads,
    problem: &Problem,
    plan: &Plan,
    operands: &Operands,
) -> Result<()> {
    // SAFETY: by operand invariants 1 to 3. The plan found that the kernel takes the problem, or that the real one
    // reaches the parts of the same elements.
    unsafe {
        if plan.method == Method::Single && !threads.rehearse {
            kernels::tiny(problem.formula.input(), plan.depth, plan.columns)(problem, first(&problem.m), operands);
            return Ok(());
        }
        if let Some((real, plan)) = plan.by_parts.as_deref()
            && operands.alpha.as_complex().im == 0.0
            && (operands.beta.as_complex().im == 0.0 || problem.formula.addend().is_none())
        {
            return in_tasks(machine, threads, real, plan, operands);
        }
        let at_once = if threads.rehearse { None } else { single::run(machine.kernels, problem, plan, operands) };
        at_once.unwrap_or_else(|| in_tasks(machine, threads, problem, plan, operands))
    }
}

/// # Safety
///
/// As for [`execute`], which gives job invariant 1: a nest reaches the same elements as its problem.
#[inline(never)]
unsafe fn in_tasks(
    machine: &Machine,
    threads: &Threads,
    problem: &Problem,
    plan: &Plan,
    operands: &Operands,
) -> Result<()> {
    let (nest, Operands { alpha, beta, .. }) = (&nest(problem, plan.method, plan.swapped), *operands);
    let mut pointers = Operand::ALL.map(|operand| Address::new(operands.pointer(operand)));
    if plan.swapped {
        pointers.swap(Operand::A as usize, Operand::B as usize);
    }
    let (accumulator, signs) = (nest.formula.accumulator(), Signs::of(&nest.formula, [Operand::A, Operand::B]));
    let job = Job {
        machine,
        threads,
        nest,
        plan,
        pointers,
        alpha,
        beta,
        sizes: nest.sizes(),
        accumulator,
        signs,
        halved: plan.method.halves(&nest.formula),
    };
    plan.part.map_or_else(|| run(&job), |part| split_k::in_ranges(&job, part))
}

fn run(job: &Job) -> Result<()> {
    match job.plan.method {
        Method::Map => map::run(job),
        Method::Single | Method::Tiny => tiny::run(job),
        Method::Small { staged } => small::run(job, staged),
        Method::Reduce(pairing) => reduce::run(job, pairing),
        Method::Crossed { mode } => split_k::along_a_mode(job, mode),
        Method::Skinny => skinny::run(job),
        Method::Packed(packs) => packed::run(job, packs),
    }
}
