//! Sums in two stages: each part of k into scratch, then the parts, in order, as a problem of their own.

use anystride_core::{Number, Operand, Operands, PartOrder, Result, SplitK};

use super::{Job, execute};
use crate::machine::Machine;
use crate::memory::{one, with_scratch};
use crate::plan::plan;

pub(super) unsafe fn run(machine: &Machine, job: &Job) -> Result<()> {
    let (accumulator, k) = (job.nest.formula.accumulator(), job.sizes[3]);
    let parts = k.div_ceil(job.plan.part.unwrap_or(k));
    let SplitK { partial: first, total: mut second } = job.nest.split_k(parts, PartOrder::Tiles);
    second.formula = second.formula.with(Operand::B, accumulator);
    let second_plan = plan(&second, &machine.target, &|| job.plan.threads, None);

    with_scratch(job.nest.part_bytes().saturating_mul(parts), |partials| {
        let to_partials = Operands { out: partials, alpha: Number::Int(1), ..job.operands };
        let from_partials = Operands { a: partials, b: one(accumulator), ..job.operands };
        // SAFETY: the first stage writes every partial sum, and the second reads them by the same strides.
        unsafe {
            Job { nest: &first, operands: to_partials, ..*job }.run()?;
            execute(machine, job.threads, &second, &second_plan, &from_partials)
        }
    })?
}
