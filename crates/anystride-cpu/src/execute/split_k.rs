//! Split-K: the sums of each part of k into scratch, then the parts, in order, as a problem of their own.

use anystride_core::{Number, Operand, Operands, PartOrder, Problem, Result, SplitK, Storage};

use super::job::Job;
use super::{execute, square};
use crate::memory::{one, with_scratch};
use crate::plan::{plan, split};
use crate::threads::Address;

/// With parts of `part` consecutive terms.
pub fn in_ranges(job: &Job, part: usize) -> Result<()> {
    let [.., k] = job.sizes;
    let parts = k.div_ceil(part);
    let SplitK { mut partial, total } = job.nest.split_k(parts, PartOrder::Tiles);
    (partial.formula.gram, partial.formula.triangle) = (false, None);
    let write = |sums: *mut u8| {
        // The scratch holds every part's sums, as job invariant 1 asks.
        let mut pointers = job.pointers;
        pointers[Operand::Out as usize] = Address::new(sums);
        super::run(&Job { nest: &partial, pointers, alpha: Number::Int(1), ..*job })
    };
    if !job.halved {
        return add_parts(job, total, write);
    }
    with_scratch(job.nest.part_bytes().saturating_mul(parts), |sums| {
        write(sums)?;
        // SAFETY: the parts have just been written.
        unsafe { square::add_parts(job, &partial, parts, sums) }
    })?
}

/// With a part for each step of one mode of k.
pub fn along_a_mode(job: &Job, mode: usize) -> Result<()> {
    let SplitK { partial, total } = split(job.nest, mode);
    add_parts(job, total, |sums| {
        let operands = Operands { out: sums, alpha: Number::Int(1), ..job.operands_at(Default::default()) };
        // SAFETY: it reads the job's inputs (job invariant 1), and writes each element of the scratch once.
        unsafe { plan_and_run(job, &partial, &operands, None) }
    })
}

/// Has `write` fill scratch with every part's sums, and then runs `total` on them.
fn add_parts(job: &Job, mut total: Problem, write: impl FnOnce(*mut u8) -> Result<()>) -> Result<()> {
    // A real 1 leaves each part of a complex sum to itself.
    let real = job.accumulator.real();
    total.formula = total.formula.with(Operand::B, real);
    // A Gram product stays symmetric only if all its elements add their parts in one order.
    let prefer = job.nest.formula.gram.then_some("map");
    total.formula.gram = false;
    with_scratch(job.nest.part_bytes().saturating_mul(total.k[0].extent), |sums| {
        write(sums)?;
        let operands = Operands { a: sums, b: one(real), ..job.operands_at(Default::default()) };
        // SAFETY: every sum has been written, and `total` reads them by the same strides. The rest is job invariant 1.
        unsafe { plan_and_run(job, &total, &operands, prefer) }
    })?
}

/// Runs another problem on a job's threads.
///
/// # Safety
///
/// The operands keep their invariants for it.
unsafe fn plan_and_run(job: &Job, problem: &Problem, operands: &Operands, prefer: Option<&str>) -> Result<()> {
    let plan = plan(problem, &job.machine.target, &|| job.plan.threads, prefer);
    // SAFETY: by the contract.
    unsafe { execute(job.machine, job.threads, problem, &plan, operands) }
}
