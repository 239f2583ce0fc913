//! Split-K: the sums of each part of k into scratch, then the parts, in order, as a problem of their own.

use anystride_core::{Number, Operand, Operands, PartOrder, Result, SplitK};

use super::execute;
use super::job::Job;
use crate::memory::{one, with_scratch};
use crate::plan::plan;
use crate::threads::Address;

pub fn run(job: &Job) -> Result<()> {
    let (accumulator, [.., k]) = (job.nest.formula.accumulator(), job.sizes);
    let parts = k.div_ceil(job.plan.part.unwrap_or(k));
    let SplitK { partial, mut total } = job.nest.split_k(parts, PartOrder::Tiles);
    total.formula = total.formula.with(Operand::B, accumulator);
    let total_plan = plan(&total, &job.machine.target, &|| job.plan.threads, None);

    with_scratch(job.nest.part_bytes().saturating_mul(parts), |sums| {
        // The scratch holds every part's sums, as job invariant 1 asks.
        let mut pointers = job.pointers;
        pointers[Operand::Out as usize] = Address::new(sums);
        super::run(&Job { nest: &partial, pointers, alpha: Number::Int(1), ..*job })?;
        let operands = Operands { a: sums, b: one(accumulator), ..job.operands_at(Default::default()) };
        // SAFETY: every sum has been written, and `total` reads them by the same strides. The rest is job invariant 1.
        unsafe { execute(job.machine, job.threads, &total, &total_plan, &operands) }
    })?
}
